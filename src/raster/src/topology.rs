//! Which of a draw's vertices each primitive uses.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    Points,
    Lines,
    LineStrip,
    Triangles,
    TriangleStrip,
    TriangleFan,
    LinesWithAdjacency,
    LineStripWithAdjacency,
    TrianglesWithAdjacency,
    TriangleStripWithAdjacency,
    /// With this many vertices each, at least one.
    Patches(u8),
}

impl Topology {
    /// The vertices of one primitive that are drawn.
    pub fn corners(self) -> usize {
        match self {
            Self::Points | Self::Patches(_) => 1,
            Self::Lines | Self::LineStrip => 2,
            Self::LinesWithAdjacency | Self::LineStripWithAdjacency => 2,
            _ => 3,
        }
    }

    /// The vertices that the first primitive takes, and those that each further one adds.
    fn sizes(self) -> (u32, u32) {
        match self {
            Self::Points => (1, 1),
            Self::Lines => (2, 2),
            Self::LineStrip => (2, 1),
            Self::Triangles => (3, 3),
            Self::TriangleStrip | Self::TriangleFan => (3, 1),
            Self::LinesWithAdjacency => (4, 4),
            Self::LineStripWithAdjacency => (4, 1),
            Self::TrianglesWithAdjacency => (6, 6),
            Self::TriangleStripWithAdjacency => (6, 2),
            Self::Patches(size) => (size.into(), size.into()),
        }
    }

    /// The vertices of one primitive that a geometry or a control shader is given.
    pub fn whole_corners(self) -> usize {
        self.sizes().0 as usize
    }

    /// The vertices that each further primitive adds.
    pub fn step(self) -> u32 {
        self.sizes().1
    }

    /// Visits the positions of all a primitive's vertices, in the order that the specification
    /// lists them. `is_last` tells whether no primitive follows in the strip.
    #[inline(always)]
    pub(crate) fn for_each_whole_position(
        self,
        primitive: u32,
        provoking_last: bool,
        is_last: impl FnOnce() -> bool,
        visit: impl FnMut(u32),
    ) {
        let start = primitive * self.step();
        match self {
            Self::TriangleStrip | Self::TriangleFan => {
                let [provoking, second, third] = self.positions(primitive, provoking_last);
                let in_order = if provoking_last {
                    [second, third, provoking]
                } else {
                    [provoking, second, third]
                };
                in_order.into_iter().for_each(visit);
            }
            Self::TriangleStripWithAdjacency => {
                // The vertices across the edges that it shares with its neighbours in the strip.
                let before = if primitive == 0 { 1 } else { start - 2 };
                let after = if is_last() { start + 5 } else { start + 6 };
                let in_order = match (primitive % 2 == 1, provoking_last) {
                    (false, _) => [start, before, start + 2, after, start + 4, start + 3],
                    (true, false) => [start, start + 3, start + 4, after, start + 2, before],
                    (true, true) => [start + 2, before, start, start + 3, start + 4, after],
                };
                in_order.into_iter().for_each(visit);
            }
            _ => (start..start + self.whole_corners() as u32).for_each(visit),
        }
    }

    pub fn is_list(self) -> bool {
        let (first, step) = self.sizes();
        first == step
    }

    pub fn primitives_in(self, vertices: u32) -> u32 {
        let (first, step) = self.sizes();
        vertices.checked_sub(first).map_or(0, |rest| rest / step + 1)
    }

    /// The positions of a primitive's corners. A triangle is turned so that its provoking vertex
    /// comes first.
    #[inline(always)]
    pub(crate) fn positions(self, primitive: u32, provoking_last: bool) -> [u32; 3] {
        let start = primitive * self.sizes().1;
        let odd = primitive & 1;
        let (corners, last) = match self {
            Self::Points | Self::Patches(_) => return [start; 3],
            Self::Lines | Self::LineStrip => return [start, start + 1, start],
            Self::LinesWithAdjacency | Self::LineStripWithAdjacency => {
                return [start + 1, start + 2, start + 1];
            }
            Self::Triangles => ([start, start + 1, start + 2], 2),
            Self::TriangleStrip => ([start, start + 1 + odd, start + 2 - odd], 2 - odd),
            Self::TriangleFan => ([start + 1, start + 2, 0], 1),
            Self::TrianglesWithAdjacency => ([start, start + 2, start + 4], 2),
            Self::TriangleStripWithAdjacency => {
                ([start, start + 2 + 2 * odd, start + 4 - 2 * odd], 2 - odd)
            }
        };
        let [a, b, c] = corners;
        match (provoking_last, last) {
            (false, _) => corners,
            (true, 1) => [b, c, a],
            (true, _) => [c, a, b],
        }
    }
}

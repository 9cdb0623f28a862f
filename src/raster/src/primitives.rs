//! Points, lines or triangles as the binner takes them, whichever stage made them.

/// Primitives of one kind. Their corners are the numbers of shaded vertices.
#[derive(Default)]
pub struct PrimitiveList {
    /// One, two or three.
    pub corner_count: usize,
    pub provoking_last: bool,
    /// A triangle is turned so that its provoking vertex comes first. A line or a point repeats its
    /// first corner.
    pub corners: Vec<[u32; 3]>,
    /// For each line of a strip, whether it is the strip's first. Empty for separate lines.
    pub starts_strip: Vec<bool>,
}

impl PrimitiveList {
    pub fn reset(&mut self, corner_count: usize, provoking_last: bool) {
        self.corner_count = corner_count;
        self.provoking_last = provoking_last;
        self.corners.clear();
        self.starts_strip.clear();
    }

    fn is_turned(&self) -> bool {
        self.provoking_last && self.corner_count == 3
    }

    /// Adds primitives whose corners are in the order that the specification gives them.
    pub fn extend(&mut self, primitives: impl IntoIterator<Item = [u32; 3]>) {
        let is_turned = self.is_turned();
        let turn = |[a, b, c]: [u32; 3]| if is_turned { [c, a, b] } else { [a, b, c] };
        self.corners.extend(primitives.into_iter().map(turn));
    }

    /// Each primitive's corners, back in that order.
    pub fn in_order(&self) -> impl ExactSizeIterator<Item = [u32; 3]> {
        let is_turned = self.is_turned();
        self.corners.iter().map(move |&[a, b, c]| if is_turned { [b, c, a] } else { [a, b, c] })
    }

    /// Adds the primitive that the latest vertex of a strip completes, if there is one. `recent` ends
    /// with that vertex, and `position` is its place in the strip.
    #[inline(always)]
    pub fn extend_strip(&mut self, recent: [u32; 3], position: u32) {
        let [first, second, latest] = recent;
        match (self.corner_count, position) {
            (1, _) => self.corners.push([latest; 3]),
            (2, 1..) => {
                self.corners.push([second, latest, second]);
                self.starts_strip.push(position == 1);
            }
            // Every other triangle is reversed, so that they all face one way.
            (3, 2..) => self.corners.push(match (position % 2 == 1, self.provoking_last) {
                (false, false) => [first, second, latest],
                (true, false) => [first, latest, second],
                (false, true) => [latest, first, second],
                (true, true) => [latest, second, first],
            }),
            _ => {}
        }
    }
}

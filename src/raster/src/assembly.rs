//! Turns part of a draw into primitives, and the list of distinct vertices that they use.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use cranepipe_abi::VERTEX_GROUP;

/// The cache that finds repeated indices has 2^11 entries, a few times the distinct vertices that a
/// span of a typical mesh has.
const CACHE_BITS: u32 = 11;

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
}

impl Topology {
    /// The vertices of one primitive that are drawn.
    pub fn corners(self) -> usize {
        match self {
            Self::Points => 1,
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
    fn positions(self, primitive: u32, provoking_last: bool) -> [u32; 3] {
        let start = primitive * self.sizes().1;
        let odd = primitive & 1;
        let (corners, last) = match self {
            Self::Points => return [start; 3],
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

/// An index buffer. Indices past its end read as zero.
#[derive(Clone, Copy, Debug)]
pub struct Indices<'a> {
    start: *const u8,
    count: u32,
    bytes_each: u32,
    memory: PhantomData<&'a u8>,
}

// SAFETY: the memory is only read.
unsafe impl Sync for Indices<'_> {}

impl Indices<'_> {
    /// # Safety
    /// `bytes` bytes at `start` stay readable for the lifetime. `bytes_each` is 1, 2 or 4.
    pub unsafe fn new(start: *const u8, bytes: u32, bytes_each: u32) -> Self {
        Self { start, count: bytes / bytes_each, bytes_each, memory: PhantomData }
    }

    #[inline(always)]
    fn get(&self, position: u32) -> u32 {
        if position >= self.count {
            return 0;
        }
        let position = position as usize;
        // SAFETY: the position lies within the bytes that `new` was promised.
        unsafe {
            match self.bytes_each {
                1 => self.start.add(position).read().into(),
                2 => self.start.cast::<u16>().add(position).read_unaligned().into(),
                _ => self.start.cast::<u32>().add(position).read_unaligned(),
            }
        }
    }

    fn find_restart(&self, positions: Range<u32>) -> Option<u32> {
        let positions = positions.start..positions.end.min(self.count);
        // SAFETY: the positions were just cut to the buffer, and each type has the indices' size.
        unsafe {
            match self.bytes_each {
                1 => self.find(u8::MAX, positions),
                2 => self.find(u16::MAX, positions),
                _ => self.find(u32::MAX, positions),
            }
        }
    }

    /// A long draw is searched once on a single thread, so whole runs are compared at a time.
    ///
    /// # Safety
    /// `positions` ends within the buffer, whose indices are of this type.
    unsafe fn find<Index: Pod + Eq>(
        &self,
        wanted: Index,
        mut positions: Range<u32>,
    ) -> Option<u32> {
        const RUN: usize = 32;
        let address = |position: u32| self.start.cast::<Index>().wrapping_add(position as usize);
        while positions.len() >= RUN {
            // SAFETY: these positions lie within the bytes that `new` was promised.
            let run = unsafe { address(positions.start).cast::<[Index; RUN]>().read_unaligned() };
            if run.into_iter().fold(false, |found, index| found | (index == wanted)) {
                break;
            }
            positions.start += RUN as u32;
        }
        // SAFETY: as above.
        positions.find(|&position| unsafe { address(position).read_unaligned() } == wanted)
    }
}

/// How a draw names its vertices. Positions count from the draw's first vertex or index.
#[derive(Clone, Copy, Debug)]
pub struct IndexSource<'a> {
    pub topology: Topology,
    pub indices: Option<Indices<'a>>,
    pub restarts: bool,
    pub provoking_last: bool,
    /// Added to each index, or to each position if there are no indices.
    pub base_vertex: u32,
}

/// The primitives of a draw whose last vertex lies at a position from `start` up to `end`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    start: u32,
    pub end: u32,
    /// Where the run of vertices that `start` lies in began, after a restart or at zero.
    run_start: u32,
    /// The number of primitives before this span.
    pub first_primitive: u32,
}

impl Span {
    pub fn first(length: u32) -> Self {
        Self { end: length, ..Self::default() }
    }

    pub fn length(&self) -> u32 {
        self.end - self.start
    }
}

impl IndexSource<'_> {
    /// Visits each run's start and its primitives within the span.
    #[inline(always)]
    fn for_each_run(&self, span: Span, mut visit: impl FnMut(u32, Range<u32>)) {
        let mut run_start = span.run_start;
        let mut start = span.start;
        let restarting = self.indices.filter(|_| self.restarts);
        loop {
            let restart = restarting.and_then(|indices| indices.find_restart(start..span.end));
            let count = |end| self.topology.primitives_in(end - run_start);
            visit(run_start, count(start)..count(restart.unwrap_or(span.end)));
            let Some(restart) = restart else { return };
            run_start = restart + 1;
            start = restart + 1;
        }
    }

    /// The span of `length` positions that follows `span`.
    pub fn span_after(&self, span: Span, length: u32) -> Span {
        let mut next = Span { start: span.end, end: span.end + length, ..span };
        self.for_each_run(span, |run_start, primitives| {
            next.run_start = run_start;
            next.first_primitive += primitives.len() as u32;
        });
        next
    }
}

/// Holds the result of assembling one span.
pub struct Assembler {
    /// The index of each vertex to shade.
    pub vertex_indices: Vec<u32>,
    /// Each primitive's corners, as places in `vertex_indices`.
    pub primitives: Vec<[u32; 3]>,
    /// For each primitive of a line strip, whether it is the first of its run.
    pub starts_run: Vec<bool>,
    /// The indices in the span, without the restarts.
    pub input_vertices: u32,
    /// A direct-mapped cache from an index to its place. A tag is the index and the number of the span,
    /// so that old entries need no clearing.
    tags: Box<[u64; 1 << CACHE_BITS]>,
    places: Box<[u32; 1 << CACHE_BITS]>,
    span_number: u32,
}

impl Default for Assembler {
    fn default() -> Self {
        Self {
            vertex_indices: Vec::new(),
            primitives: Vec::new(),
            starts_run: Vec::new(),
            input_vertices: 0,
            tags: bytemuck::zeroed_box(),
            places: bytemuck::zeroed_box(),
            span_number: 0,
        }
    }
}

impl Assembler {
    pub fn assemble(&mut self, source: &IndexSource<'_>, span: Span) {
        self.primitives.clear();
        self.starts_run.clear();
        self.vertex_indices.clear();
        self.input_vertices = span.length();
        if self.span_number == u32::MAX {
            self.tags.fill(0);
            self.span_number = 0;
        }
        self.span_number += 1;
        // Naming the topology and the index size lets the compiler make a loop for each.
        match (source.topology, source.indices) {
            (Topology::Triangles, None) => self.number_triangles(source, span),
            (Topology::Triangles, Some(indices @ Indices { bytes_each: 2, .. })) => {
                let indices = Indices { bytes_each: 2, ..indices };
                self.look_up(source, Topology::Triangles, span, |position| indices.get(position));
            }
            (Topology::Triangles, Some(indices @ Indices { bytes_each: 4, .. })) => {
                let indices = Indices { bytes_each: 4, ..indices };
                self.look_up(source, Topology::Triangles, span, |position| indices.get(position));
            }
            (topology, indices) => self.look_up(source, topology, span, |position| {
                indices.map_or(position, |indices| indices.get(position))
            }),
        }
    }

    /// Triangles without indices share no vertices.
    fn number_triangles(&mut self, source: &IndexSource<'_>, span: Span) {
        let first = span.start / 3;
        let count = span.end / 3 - span.start / 3;
        let base = source.base_vertex.wrapping_add(3 * first);
        self.vertex_indices.extend((0..3 * count).map(|vertex| base.wrapping_add(vertex)));
        let corners = |triangle| Topology::Triangles.positions(triangle, source.provoking_last);
        self.primitives.extend((0..count).map(corners));
    }

    #[inline(always)]
    fn look_up(
        &mut self,
        source: &IndexSource<'_>,
        topology: Topology,
        span: Span,
        index_at: impl Fn(u32) -> u32,
    ) {
        let Self { vertex_indices, primitives, starts_run, tags, places, .. } = self;
        vertex_indices.reserve(3 * span.length() as usize + VERTEX_GROUP);
        let span_tag = u64::from(self.span_number) << 32;
        let slots = vertex_indices.spare_capacity_mut();
        let mut count = 0;
        let mut runs = 0;
        source.for_each_run(span, |run_start, range| {
            runs += 1;
            if topology.corners() == 2 {
                starts_run.extend(range.clone().map(|line| line == 0 || topology.is_list()));
            }
            let start = primitives.len();
            primitives.resize(start + range.len(), [0; 3]);
            let mut found = count;
            for (corners, primitive) in primitives[start..].iter_mut().zip(range) {
                let positions = topology.positions(primitive, source.provoking_last);
                for (corner, position) in corners.iter_mut().zip(positions) {
                    let index = index_at(run_start + position);
                    let entry = (index ^ index >> CACHE_BITS) as usize % tags.len();
                    let tag = span_tag | u64::from(index);
                    // Hits and misses follow no pattern, so nothing here branches: the index is
                    // always written to the next free slot, which only a miss then keeps.
                    let is_known = std::mem::replace(&mut tags[entry], tag) == tag;
                    *corner = std::hint::select_unpredictable(is_known, places[entry], found);
                    places[entry] = *corner;
                    slots[found as usize].write(index.wrapping_add(source.base_vertex));
                    found += u32::from(!is_known);
                }
            }
            count = found;
        });
        // SAFETY: each slot was written before the count passed it.
        unsafe { vertex_indices.set_len(count as usize) };

        self.input_vertices -= runs - 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assembled(source: &IndexSource<'_>, count: u32, span_length: u32) -> Vec<[u32; 3]> {
        let mut assembler = Assembler::default();
        let mut all = Vec::new();
        let mut span = Span::first(span_length.min(count));
        while span.length() > 0 {
            assert_eq!(span.first_primitive as usize, all.len());
            assembler.assemble(source, span);
            let index = |corner: u32| assembler.vertex_indices[corner as usize];
            all.extend(assembler.primitives.iter().map(|corners| corners.map(index)));
            span = source.span_after(span, span_length.min(count - span.end));
        }
        all
    }

    #[test]
    fn strips_and_fans_restart_wherever_the_spans_are_cut() {
        let bytes = [0, 1, 2, 3, 4, 255, 5, 6, 255, 255, 7, 8, 9, 0];
        // SAFETY: the array outlives the source.
        let indices = Some(unsafe { Indices::new(bytes.as_ptr(), 14, 1) });
        let strip = [[0, 1, 2], [1, 3, 2], [2, 3, 4], [7, 8, 9], [8, 0, 9]];
        let fan = [[1, 2, 0], [2, 3, 0], [3, 4, 0], [8, 9, 7], [9, 0, 7]];
        for (topology, expected) in [(Topology::TriangleStrip, strip), (Topology::TriangleFan, fan)]
        {
            let source = IndexSource {
                topology,
                indices,
                restarts: true,
                provoking_last: false,
                base_vertex: 0,
            };
            for span_length in 1..15 {
                assert_eq!(assembled(&source, 14, span_length), expected);
            }
        }
    }

    #[test]
    fn a_restart_is_found_at_any_position_and_not_past_the_buffer() {
        for (bytes_each, position) in
            [1, 2, 4].into_iter().flat_map(|size| (0..110).map(move |at| (size, at)))
        {
            let mut bytes = [0xfe; 448];
            bytes[1 + (position * bytes_each) as usize..][..bytes_each as usize].fill(0xff);
            // SAFETY: the array outlives the indices.
            let indices =
                unsafe { Indices::new(bytes[1..].as_ptr(), 100 * bytes_each, bytes_each) };
            let expected = (3..100).contains(&position).then_some(position);
            assert_eq!(indices.find_restart(3..200), expected);
            assert_eq!(indices.find_restart(105..200), None);
        }
    }

    #[test]
    fn the_last_vertex_provokes_without_changing_the_winding() {
        let source = IndexSource {
            topology: Topology::TriangleStrip,
            indices: None,
            restarts: false,
            provoking_last: true,
            base_vertex: 10,
        };
        assert_eq!(assembled(&source, 4, 4), [[12, 10, 11], [13, 12, 11]]);
    }
}

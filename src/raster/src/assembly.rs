//! Turns part of a draw into primitives, and the list of distinct vertices that they use.

use cranepipe_abi::VERTEX_GROUP;

use crate::{IndexSource, Indices, PrimitiveList, Span, Topology};

/// The cache that finds repeated indices has 2^11 entries, a few times the distinct vertices that a
/// span of a typical mesh has.
const CACHE_BITS: u32 = 11;

/// A direct-mapped cache from an index to its vertex's place. A tag is the index and the number of
/// the span, so that old entries need no clearing.
struct VertexCache {
    tags: Box<[u64; 1 << CACHE_BITS]>,
    places: Box<[u32; 1 << CACHE_BITS]>,
    span_number: u32,
}

impl Default for VertexCache {
    fn default() -> Self {
        Self { tags: bytemuck::zeroed_box(), places: bytemuck::zeroed_box(), span_number: 0 }
    }
}

impl VertexCache {
    /// Forgets every index, and gives a function that finds an index's place. That is `next` if the
    /// index is new, which the function also tells.
    #[inline(always)]
    fn start_span(&mut self) -> impl FnMut(u32, u32) -> (u32, bool) {
        if self.span_number == u32::MAX {
            self.tags.fill(0);
            self.span_number = 0;
        }
        self.span_number += 1;
        let span_tag = u64::from(self.span_number) << u32::BITS;
        let tags = &mut *self.tags;
        let places = &mut *self.places;
        #[inline(always)]
        move |index, next| {
            let entry = (index ^ index >> CACHE_BITS) as usize % tags.len();
            let tag = span_tag | u64::from(index);
            let is_known = std::mem::replace(&mut tags[entry], tag) == tag;
            // Hits and misses follow no pattern, so this must not branch.
            places[entry] = std::hint::select_unpredictable(is_known, places[entry], next);
            (places[entry], !is_known)
        }
    }
}

/// Holds the result of assembling one span.
#[derive(Default)]
pub struct Assembler {
    /// The index of each vertex to shade.
    pub vertex_indices: Vec<u32>,
    /// From [`Self::assemble`]. Corners are places in `vertex_indices`.
    pub primitives: PrimitiveList,
    /// From [`Self::assemble_whole`]: all the corners of one primitive after another.
    pub whole_corners: Vec<u32>,
    /// The indices in the span, without the restarts.
    pub input_vertices: u32,
    pub input_primitives: u32,
    cache: VertexCache,
}

impl Assembler {
    /// Lists the primitives as they are drawn, without their adjacent vertices.
    pub fn assemble(&mut self, source: &IndexSource<'_>, span: Span) {
        self.primitives.reset(source.topology.corners(), source.provoking_last);
        self.vertex_indices.clear();
        self.input_vertices = span.length();
        // Naming the topology and the index size lets the compiler make a loop for each.
        let triangles = source.indices.filter(|_| source.topology == Topology::Triangles);
        if let Some(indices) = triangles.and_then(Indices::if_of_size::<2>) {
            self.look_up(source, Topology::Triangles, span, |position| indices.get(position));
        } else if let Some(indices) = triangles.and_then(Indices::if_of_size::<4>) {
            self.look_up(source, Topology::Triangles, span, |position| indices.get(position));
        } else if source.indices.is_none()
            && matches!(source.topology, Topology::Triangles | Topology::Points)
        {
            self.number_in_order(source, span);
        } else {
            self.look_up(source, source.topology, span, |position| source.index_at(position));
        }
        self.input_primitives = self.primitives.corners.len() as u32;
    }

    /// Lists the primitives or patches with all their vertices, for a shader to read.
    pub fn assemble_whole(&mut self, source: &IndexSource<'_>, span: Span) {
        let Self { vertex_indices, whole_corners, cache, .. } = self;
        vertex_indices.clear();
        whole_corners.clear();
        let topology = source.topology;
        let mut place_of = cache.start_span();
        let mut runs = 0;
        source.for_each_run(span, |run_start, primitives| {
            runs += 1;
            for primitive in primitives {
                let end = run_start + primitive * topology.step() + topology.whole_corners() as u32;
                let is_last =
                    || !source.continues_through(end..end.saturating_add(topology.step()));
                topology.for_each_whole_position(
                    primitive,
                    source.provoking_last,
                    is_last,
                    |position| {
                        let index = source.index_at(run_start + position);
                        let (place, is_new) = place_of(index, vertex_indices.len() as u32);
                        if is_new {
                            vertex_indices.push(index.wrapping_add(source.base_vertex));
                        }
                        whole_corners.push(place);
                    },
                );
            }
        });
        self.input_vertices = span.length() - (runs - 1);
        self.input_primitives = (self.whole_corners.len() / topology.whole_corners()) as u32;
    }

    /// Separate points and triangles without indices share no vertices.
    fn number_in_order(&mut self, source: &IndexSource<'_>, span: Span) {
        let size = source.topology.step();
        let first = span.start / size;
        let count = span.end / size - first;
        let base = source.base_vertex.wrapping_add(size * first);
        self.vertex_indices.extend((0..size * count).map(|vertex| base.wrapping_add(vertex)));
        let corners = &mut self.primitives.corners;
        if source.topology == Topology::Points {
            corners.extend((0..count).map(|point| [point; 3]));
        } else {
            corners
                .extend((0..count).map(|triangle| {
                    Topology::Triangles.positions(triangle, source.provoking_last)
                }));
        }
    }

    #[inline(always)]
    fn look_up(
        &mut self,
        source: &IndexSource<'_>,
        topology: Topology,
        span: Span,
        index_at: impl Fn(u32) -> u32,
    ) {
        let Self { vertex_indices, primitives, cache, .. } = self;
        let PrimitiveList { corners: primitives, starts_strip, .. } = primitives;
        vertex_indices.reserve(3 * span.length() as usize + VERTEX_GROUP);
        let slots = vertex_indices.spare_capacity_mut();
        let mut place_of = cache.start_span();
        let mut count = 0;
        let mut runs = 0;
        source.for_each_run(span, |run_start, range| {
            runs += 1;
            if topology.corners() == 2 && !topology.is_list() {
                starts_strip.extend(range.clone().map(|line| line == 0));
            }
            let start = primitives.len();
            primitives.resize(start + range.len(), [0; 3]);
            let mut found = count;
            for (corners, primitive) in primitives[start..].iter_mut().zip(range) {
                let positions = topology.positions(primitive, source.provoking_last);
                for (corner, position) in corners.iter_mut().zip(positions) {
                    let index = index_at(run_start + position);
                    let (place, is_new) = place_of(index, found);
                    *corner = place;
                    // The index always goes to the next free slot, which only a new one keeps.
                    slots[found as usize].write(index.wrapping_add(source.base_vertex));
                    found += u32::from(is_new);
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
            all.extend(assembler.primitives.corners.iter().map(|corners| corners.map(index)));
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
                count: 14,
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
    fn a_strip_with_adjacency_knows_its_ends_wherever_the_spans_are_cut() {
        let bytes = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 255, 20, 21, 22, 23, 24, 25];
        // SAFETY: the array outlives the source.
        let indices = Some(unsafe { Indices::new(bytes.as_ptr(), 18, 1) });
        let topology = Topology::TriangleStripWithAdjacency;
        let source = IndexSource {
            topology,
            indices,
            restarts: true,
            provoking_last: false,
            base_vertex: 0,
            count: 18,
        };
        let expected =
            [[0, 1, 2, 6, 4, 3], [2, 5, 6, 8, 4, 0], [4, 2, 6, 9, 8, 7], [20, 21, 22, 25, 24, 23]];
        for span_length in 1..19 {
            let mut assembler = Assembler::default();
            let mut all = Vec::new();
            let mut span = Span::first(span_length);
            while span.length() > 0 {
                assembler.assemble_whole(&source, span);
                all.extend(
                    assembler
                        .whole_corners
                        .iter()
                        .map(|&place| assembler.vertex_indices[place as usize]),
                );
                span = source.span_after(span, span_length.min(18 - span.end));
            }
            assert_eq!(all, expected.as_flattened());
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
            count: 4,
        };
        assert_eq!(assembled(&source, 4, 4), [[12, 10, 11], [13, 12, 11]]);
    }
}

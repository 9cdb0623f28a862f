//! Cuts a dispatch into chunks for the workers, and each chunk into spans for the generated code.

use cranepipe_shader::check::{Permutation, Variation};

use crate::stage::{Span, Traversal};

/// Along each axis, base included. With at most 1,024 invocations a workgroup, global ids fit 31 bits.
pub const MAX_WORKGROUP_COUNT: u32 = (1 << 21) - 1;

/// Enough to balance uneven work over many cores, and few enough to cost nothing on a light shader.
const CHUNKS_PER_DISPATCH: u64 = 256;
/// Rows of invocations are cut at multiples of this, so that no batch straddles two chunks.
const INVOCATIONS_PER_UNIT: u32 = 64;
/// Generated code looks at the cancel flag only in loops that may not end, so a span has at most this
/// many invocations. That is still enough to hide the cost of a call in the lightest shader.
const INVOCATIONS_PER_SPAN: u32 = 1 << 14;

/// A dispatch as a sequence of units, the least that a chunk holds, which run along its rows.
pub struct Grid {
    workgroup_count: [u32; 3],
    /// These two count what the traversal steps over: workgroups or invocations.
    start: [u32; 3],
    extent: [u32; 3],
    /// How many steps along x make a unit.
    unit: u32,
    units: u64,
    units_per_row: u64,
    units_per_chunk: u64,
    units_per_span: u64,
    /// The order of the units, if it is not their own.
    order: Option<Permutation>,
}

impl Grid {
    /// Counts and bases are capped at [`MAX_WORKGROUP_COUNT`].
    pub fn new(
        traversal: Traversal,
        workgroup_size: [u32; 3],
        base: [u32; 3],
        count: [u32; 3],
    ) -> Self {
        let (scale, unit, invocations_per_unit) = match traversal {
            Traversal::Workgroups => ([1; 3], 1, workgroup_size.iter().product()),
            Traversal::Invocations => (workgroup_size, INVOCATIONS_PER_UNIT, INVOCATIONS_PER_UNIT),
        };
        let base = base.map(|base| base.min(MAX_WORKGROUP_COUNT));
        let extent =
            [0, 1, 2].map(|axis| count[axis].min(MAX_WORKGROUP_COUNT - base[axis]) * scale[axis]);
        let units_per_row = u64::from(extent[0].div_ceil(unit));
        let units = (units_per_row * u64::from(extent[1])).saturating_mul(extent[2].into());
        Self {
            workgroup_count: count,
            start: [0, 1, 2].map(|axis| base[axis] * scale[axis]),
            extent,
            unit,
            units,
            units_per_row,
            units_per_chunk: units.div_ceil(CHUNKS_PER_DISPATCH).max(1),
            units_per_span: (INVOCATIONS_PER_SPAN / invocations_per_unit).into(),
            order: None,
        }
    }

    pub fn varied(self, variation: Option<Variation>) -> Self {
        let Some(variation) = variation else { return self };
        Self { units_per_span: 1, order: Some(variation.permutation(self.units)), ..self }
    }

    pub fn chunks(&self) -> usize {
        self.units.div_ceil(self.units_per_chunk) as usize
    }

    pub fn spans(&self, chunk: usize) -> impl Iterator<Item = Span> {
        let mut next = chunk as u64 * self.units_per_chunk;
        let end = next.saturating_add(self.units_per_chunk).min(self.units);
        std::iter::from_fn(move || {
            if next >= end {
                return None;
            }
            let unit = self.order.map_or(next, |order| order.at(next));
            let row = unit / self.units_per_row;
            let column = unit % self.units_per_row;
            let units = (self.units_per_row - column).min(end - next).min(self.units_per_span);
            next += units;
            let rows = u64::from(self.extent[1]);
            let at = [column as u32 * self.unit, (row % rows) as u32, (row / rows) as u32];
            Some(Span {
                workgroup_count: self.workgroup_count,
                start: [0, 1, 2].map(|axis| self.start[axis] + at[axis]),
                length: (units as u32 * self.unit).min(self.extent[0] - at[0]),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKGROUP_SIZES: [[u32; 3]; 5] =
        [[1, 1, 1], [7, 3, 1], [1024, 1, 1], [1, 1024, 1], [4, 4, 64]];

    /// For each traversal and workgroup size: the grid, how many steps a workgroup is along each axis,
    /// and how many invocations a step is.
    fn grids(base: [u32; 3], count: [u32; 3]) -> impl Iterator<Item = (Grid, [u32; 3], u32)> {
        WORKGROUP_SIZES.into_iter().flat_map(move |size| {
            let grid = |traversal| Grid::new(traversal, size, base, count);
            [
                (grid(Traversal::Workgroups), [1; 3], size.iter().product()),
                (grid(Traversal::Invocations), size, 1),
            ]
        })
    }

    #[test]
    fn a_dispatch_of_any_shape_can_be_cancelled_after_a_bounded_number_of_invocations() {
        let most = MAX_WORKGROUP_COUNT;
        for count in [[most, 1, 1], [1, most, 1], [1, 1, most], [65535, 256, 1], [u32::MAX; 3]] {
            for (grid, _, invocations_per_step) in grids([0; 3], count) {
                for span in [0, grid.chunks() - 1].into_iter().flat_map(|at| grid.spans(at).take(4))
                {
                    let invocations = u64::from(span.length) * u64::from(invocations_per_step);
                    assert!((1..=INVOCATIONS_PER_SPAN.into()).contains(&invocations), "{count:?}");
                }
            }
        }
    }

    #[test]
    fn the_spans_cover_a_dispatch_once_and_in_order() {
        let base = [5, 2, 1];
        for count in [[9001, 2, 1], [3, 5, 2], [0, 4, 4]] {
            for (grid, scale, _) in grids(base, count) {
                let start = [0, 1, 2].map(|axis| base[axis] * scale[axis]);
                let end = [0, 1, 2].map(|axis| (base[axis] + count[axis]) * scale[axis]);
                let mut spans = (0..grid.chunks()).flat_map(|chunk| grid.spans(chunk));
                for z in start[2]..end[2] {
                    for y in start[1]..end[1] {
                        let mut x = start[0];
                        while x < end[0] {
                            let span = spans.next().unwrap();
                            assert_eq!(span.start, [x, y, z]);
                            x += span.length;
                        }
                        assert_eq!(x, end[0]);
                    }
                }
                assert!(spans.next().is_none());
            }
        }
    }
}

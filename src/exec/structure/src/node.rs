//! Encodes a node.

use std::ops::Range;

use cranepipe_ir::ray::slot::{AXES_SHIFT, CHILDREN, FIRST_CHILD_SHIFT, IS_NODE, MARGIN};

use crate::Slot;
use crate::bounds::{Bounds, combine, greater};

/// Stands for the axis of a gap that has no child after it.
const NO_AXIS: u32 = 3;
const LOW_HALF: u32 = 0xffff;
/// Smaller offsets become zero, or this, so that traversal meets no subnormal number.
const LEAST_OFFSET: f32 = 1.0 / (1u64 << 60) as f32;
/// The low plane is as far as it can be, and the high one as near.
const NO_CHILD: u32 = f32::MAX.to_bits() >> 16 | LEAST_OFFSET.to_bits();

/// A node's first word, which places its children.
#[derive(Clone, Copy)]
pub struct Link(pub u32);

impl Link {
    /// There is an axis for each gap between two children.
    pub fn new(first_child: usize, axes: &[usize]) -> Self {
        let axis = |gap: usize| axes.get(gap).map_or(NO_AXIS, |&axis| axis as u32) << (2 * gap);
        Self(IS_NODE | (axis(0) | axis(1) | axis(2)) << AXES_SHIFT).moved_by(first_child)
    }

    pub fn moved_by(self, slots: usize) -> Self {
        Self(self.0 + ((slots as u32) << FIRST_CHILD_SHIFT))
    }

    pub fn children(self) -> Range<usize> {
        let has_axis = |gap: &usize| self.0 >> AXES_SHIFT >> (2 * gap) & NO_AXIS != NO_AXIS;
        let first = (self.0 >> FIRST_CHILD_SHIFT) as usize;
        first..first + 1 + (0..CHILDREN - 1).filter(has_axis).count()
    }

    /// The node's slot and its box.
    #[inline]
    pub fn encode(self, children: &[Bounds]) -> (Slot, Bounds) {
        let bounds = children.iter().fold(Bounds::EMPTY, |bounds, &child| bounds.union(child));
        let [x, y, z, _] = bounds.extent();
        let margin = greater(greater(x, y), greater(z, LEAST_OFFSET)) * MARGIN;
        // The second term outweighs the rounding of the difference.
        let origin = bounds.low.map(|low| low - (margin + low.abs() * f32::EPSILON));
        let mut slot = [[NO_CHILD; 4]; 4];
        slot[0] = [self.0, origin[0].to_bits(), origin[1].to_bits(), origin[2].to_bits()];
        for (index, child) in children.iter().enumerate().filter(|(_, child)| !child.is_empty()) {
            let low = combine(child.low, origin, |low, origin| low - origin - margin);
            let high = combine(child.high, origin, |high, origin| high - origin + margin);
            for axis in 0..3 {
                let low = if low[axis] < LEAST_OFFSET { 0 } else { low[axis].to_bits() >> 16 };
                let high = (greater(high[axis], LEAST_OFFSET).to_bits() + LOW_HALF) & !LOW_HALF;
                slot[1 + axis][index] = high | low;
            }
        }
        (slot, bounds)
    }
}

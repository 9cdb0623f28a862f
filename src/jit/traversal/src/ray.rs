//! A ray, in the form that the tests of boxes need.

use cranepipe_ir::ray::{Vector, slot};
use cranepipe_ir::{Bool, Float, Int};

/// A smaller component of a direction counts as this share of the largest, so that its inverse is finite.
/// That moves the ray by far less than the boxes' margin.
const LEAST_SLOPE: f32 = 1.0 / (1u64 << 40) as f32;
/// Leaves that share a normal number.
const SHORTEST_DIRECTION: f32 = f32::MIN_POSITIVE / LEAST_SLOPE;

#[derive(Clone, Copy)]
pub struct Ray<'b> {
    pub origin: Vector<'b>,
    pub direction: Vector<'b>,
    pub inverse: Vector<'b>,
    pub t_min: Float<'b>,
    /// A bit for each axis along which it runs backwards.
    pub octant: Int<'b>,
    /// A ray that is not finite, or has no direction, meets nothing.
    pub is_valid: Bool<'b>,
}

pub fn largest(vector: Vector<'_>) -> Float<'_> {
    let [x, y, z] = vector.map(Float::abs);
    x.max(y).max(z)
}

impl<'b> Ray<'b> {
    pub fn new(origin: Vector<'b>, direction: Vector<'b>, t_min: Float<'b>) -> Self {
        let length = largest(direction);
        let mut is_valid = length.ge(SHORTEST_DIRECTION) & !t_min.is_nan();
        for component in origin.into_iter().chain(direction) {
            is_valid = is_valid & component.abs().le(f32::MAX);
        }
        let inverse = direction.map(|component| {
            let size = component.abs().max(length * LEAST_SLOPE);
            1.0 / component.lt(0.0).select(-size, size)
        });
        let [x, y, z] =
            [0, 1, 2].map(|axis| direction[axis].lt(0.0).select(t_min.0.u32(1 << axis), 0));
        Self { origin, direction, inverse, t_min, octant: x | y | z, is_valid }
    }

    /// For each axis, the distances at which the ray crosses a point's planes: a little early, and a little late.
    pub fn crossings(&self, point: Vector<'b>) -> [[Float<'b>; 2]; 3] {
        let offset = [0, 1, 2].map(|axis| point[axis] - self.origin[axis]);
        let reach = largest(offset);
        [0, 1, 2].map(|axis| {
            let exact = offset[axis] * self.inverse[axis];
            let margin = self.inverse[axis].abs() * slot::MARGIN;
            [reach.mul_add(-margin, exact), reach.mul_add(margin, exact)]
        })
    }

    /// Whether any of the ray, up to `t_max`, lies between each axis's entry and exit.
    pub fn passes(&self, [x, y, z]: [[Float<'b>; 2]; 3], t_max: Float<'b>) -> Bool<'b> {
        let entry = x[0].max(y[0]).max(z[0].max(self.t_min));
        let exit = x[1].min(y[1]).min(z[1].min(t_max));
        entry.le(exit)
    }
}

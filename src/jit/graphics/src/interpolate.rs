//! Interpolates varyings straight from a primitive's vertices, with barycentric weights.

use std::mem::offset_of;

use cranepipe_abi::{Setup, Vertex};
use cranepipe_ir::{Float, Interpolation};

use crate::Varying;
use crate::batch::{Four, Primitive};

/// A primitive's data, loaded before the shader starts. What goes unused is dropped later.
pub(crate) struct Interpolator<'b> {
    varyings: &'b [Varying],
    /// For each four varyings: their values at the first vertex, and the steps to the other two.
    groups: Vec<[Four<'b>; 3]>,
    origin_and_inverse_w: Four<'b>,
    perspective: Four<'b>,
    linear: Four<'b>,
}

impl<'b> Interpolator<'b> {
    pub fn new(primitive: Primitive<'b>, varyings: &'b [Varying]) -> Self {
        let group = |index: usize| {
            let [first, second, third] = [0, 1, 2]
                .map(|vertex| primitive.at_vertex(vertex, (1 + index) * size_of::<Vertex>()));
            [first, second.minus(first), third.minus(first)]
        };
        Self {
            varyings,
            groups: (0..varyings.len().div_ceil(4)).map(group).collect(),
            origin_and_inverse_w: primitive.four(offset_of!(Setup, origin)),
            perspective: primitive.four(offset_of!(Setup, perspective_gradients)),
            linear: primitive.four(offset_of!(Setup, linear_gradients)),
        }
    }

    /// 1/w at a distance from the first vertex, as a multiple of that vertex's.
    pub fn relative_inverse_w(&self, [x, y]: [Float<'b>; 2]) -> Float<'b> {
        x.mul_add(
            self.origin_and_inverse_w.get(2),
            y.mul_add(self.origin_and_inverse_w.get(3), 1.0),
        )
    }

    pub fn linear_weights(&self, point: [Float<'b>; 2]) -> [Float<'b>; 2] {
        weights(self.linear, point)
    }

    pub fn perspective_weights(&self, point: [Float<'b>; 2]) -> [Float<'b>; 2] {
        let w = 1.0 / self.relative_inverse_w(point);
        weights(self.perspective, point).map(|weight| weight * w)
    }

    /// `weights` gives the second and third vertices' weights, with or without perspective.
    pub fn value(
        &self,
        varying: Varying,
        weights: impl FnOnce(bool) -> [Float<'b>; 2],
    ) -> Option<Float<'b>> {
        let index = self.varyings.iter().position(|&other| other == varying)?;
        let part = |part: usize| self.groups[index / 4][part].get(index % 4);
        if varying.interpolation() == Interpolation::Flat {
            return Some(part(0));
        }
        let [second, third] = weights(varying.interpolation() == Interpolation::Perspective);
        Some(third.mul_add(part(2), second.mul_add(part(1), part(0))))
    }
}

fn weights<'b>(gradients: Four<'b>, [x, y]: [Float<'b>; 2]) -> [Float<'b>; 2] {
    [0, 2].map(|first| x.mul_add(gradients.get(first), y * gradients.get(first + 1)))
}

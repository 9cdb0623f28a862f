//! What the translator, the traversal, the builder of structures and the ray stages agree on.

pub mod call;
pub mod query;
pub mod slot;

use crate::Float;

pub type Vector<'b> = [Float<'b>; 3];

/// The flags of a ray, as SPIR-V numbers them.
pub mod flags {
    pub const OPAQUE: u32 = 1;
    pub const NO_OPAQUE: u32 = 2;
    pub const TERMINATE_ON_FIRST_HIT: u32 = 4;
    pub const SKIP_CLOSEST_HIT: u32 = 8;
    pub const CULL_BACK_FACING: u32 = 16;
    pub const CULL_FRONT_FACING: u32 = 32;
    pub const CULL_OPAQUE: u32 = 64;
    pub const CULL_NO_OPAQUE: u32 = 128;
    pub const SKIP_TRIANGLES: u32 = 256;
    pub const SKIP_BOXES: u32 = 512;
}

/// A matrix of three rows, whose last column is a translation.
#[derive(Clone, Copy)]
pub struct Transform<'b>(pub [[Float<'b>; 4]; 3]);

impl<'b> Transform<'b> {
    pub fn point(self, [x, y, z]: Vector<'b>) -> Vector<'b> {
        self.0.map(|row| row[0].mul_add(x, row[1].mul_add(y, row[2].mul_add(z, row[3]))))
    }

    pub fn direction(self, [x, y, z]: Vector<'b>) -> Vector<'b> {
        self.0.map(|row| row[0].mul_add(x, row[1].mul_add(y, row[2] * z)))
    }
}

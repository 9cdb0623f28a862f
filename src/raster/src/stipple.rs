//! Applies a line's stipple pattern to its coverage.

use cranepipe_abi::{BLOCK_PIXELS, Block, MAX_SAMPLES, pixel_in_block};

use crate::shapes::Shape;
use crate::{Coverage, PIXEL, Stipple};

/// The covered samples of a block that fall on the pattern's set bits.
#[inline(never)]
pub(crate) fn stippled<C: Coverage>(
    block: &Block<C>,
    shape: &Shape,
    stipple: Stipple,
    tile: [i32; 2],
    sample_offsets: &[[i32; 2]; MAX_SAMPLES],
) -> C {
    let origin = shape.stipple_origin();
    let corner = [block.place.x, block.place.y];
    let is_drawn = |bit: u32| {
        let pixel = pixel_in_block(bit % BLOCK_PIXELS);
        let offset = sample_offsets[(bit / BLOCK_PIXELS) as usize];
        let part = |axis: usize| {
            let pixels = tile[axis] + i32::from(corner[axis]) + pixel[axis] as i32 - origin[axis];
            shape.stipple_gradient[axis] * (pixels as f32 + offset[axis] as f32 / PIXEL as f32)
        };
        let step = ((shape.stipple_distance + part(0) + part(1)) / stipple.factor) as u32;
        stipple.pattern >> (step % u16::BITS) & 1 != 0
    };
    let mut kept = C::NONE;
    for bit in 0..C::SAMPLES as u32 * BLOCK_PIXELS {
        let sample = block.coverage & C::from(1) << bit;
        if !sample.is_empty() && is_drawn(bit) {
            kept = kept | sample;
        }
    }
    kept
}

//! Decodes and encodes rows of texels: the codec's results, with quick loops for common formats.

use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::{Format, Numeric, Texel, srgb};

/// Adding this to a float in [0, 2^23) leaves its nearest integer in the low bits.
const ROUNDER: f32 = 8_388_608.0;
/// Texels converted at a time through a buffer of halves.
const HALF_BATCH: usize = 64;

#[inline]
fn unorm_byte(value: f32) -> u8 {
    let positive = if value > 0.0 { value } else { 0.0 };
    let clamped = if positive < 1.0 { positive } else { 1.0 };
    (clamped * 255.0 + ROUNDER).to_bits() as u8
}

#[inline]
fn swap_red_and_blue<T>([red, green, blue, alpha]: [T; 4], swaps: bool) -> [T; 4] {
    if swaps { [blue, green, red, alpha] } else { [red, green, blue, alpha] }
}

impl Format {
    /// The numeric type and channel width, if there are four channels of one width.
    fn four_channels(&self) -> Option<(Numeric, u32)> {
        let [Some(red), Some(_), Some(_), Some(alpha)] = self.channels else { return None };
        (red.bits == alpha.bits).then_some((self.numeric, red.bits))
    }

    fn starts_with_blue(&self) -> bool {
        self.channels[2].is_some_and(|blue| blue.offset == 0)
    }

    pub fn decode_row(&self, bytes: &[u8], texels: &mut [Texel]) {
        let swaps = self.starts_with_blue();
        let words = bytes.as_chunks::<4>().0;
        match self.four_channels() {
            Some((Numeric::Unorm, 8)) => {
                for (texel, &word) in texels.iter_mut().zip(words) {
                    *texel = swap_red_and_blue(word, swaps)
                        .map(|byte| (f32::from(byte) / 255.0).to_bits());
                }
            }
            Some((Numeric::Srgb, 8)) => {
                let tables = srgb::tables();
                for (texel, &word) in texels.iter_mut().zip(words) {
                    *texel =
                        swap_red_and_blue(word, swaps).map(|byte| tables.to_linear(byte).to_bits());
                    texel[3] = (f32::from(word[3]) / 255.0).to_bits();
                }
            }
            Some((Numeric::Sfloat, 16)) => {
                let mut halves = [f16::ZERO; 4 * HALF_BATCH];
                for (texels, bytes) in
                    texels.chunks_mut(HALF_BATCH).zip(bytes.chunks(8 * HALF_BATCH))
                {
                    let halves = &mut halves[..4 * texels.len()];
                    bytemuck::cast_slice_mut(halves).copy_from_slice(bytes);
                    halves.convert_to_f32_slice(bytemuck::cast_slice_mut(texels));
                }
            }
            Some((_, 32)) => bytemuck::cast_slice_mut(texels).copy_from_slice(bytes),
            _ => {
                for (texel, bytes) in texels.iter_mut().zip(bytes.chunks_exact(self.bytes as usize))
                {
                    *texel = self.decode(bytes);
                }
            }
        }
    }

    pub fn encode_row(&self, texels: &[Texel], bytes: &mut [u8]) {
        let swaps = self.starts_with_blue();
        match self.four_channels() {
            Some((Numeric::Unorm, 8)) => {
                for (&texel, word) in texels.iter().zip(bytes.as_chunks_mut::<4>().0) {
                    *word = swap_red_and_blue(
                        texel.map(|bits| unorm_byte(f32::from_bits(bits))),
                        swaps,
                    );
                }
            }
            Some((Numeric::Srgb, 8)) => {
                let tables = srgb::tables();
                for (&texel, word) in texels.iter().zip(bytes.as_chunks_mut::<4>().0) {
                    let [red, green, blue, alpha] = texel.map(f32::from_bits);
                    let codes = [
                        tables.to_code(red),
                        tables.to_code(green),
                        tables.to_code(blue),
                        unorm_byte(alpha),
                    ];
                    *word = swap_red_and_blue(codes, swaps);
                }
            }
            Some((Numeric::Sfloat, 16)) => {
                let mut halves = [f16::ZERO; 4 * HALF_BATCH];
                for (texels, bytes) in
                    texels.chunks(HALF_BATCH).zip(bytes.chunks_mut(8 * HALF_BATCH))
                {
                    let halves = &mut halves[..4 * texels.len()];
                    halves.convert_from_f32_slice(bytemuck::cast_slice(texels));
                    bytes.copy_from_slice(bytemuck::cast_slice(halves));
                }
            }
            Some((_, 32)) => bytes.copy_from_slice(bytemuck::cast_slice(texels)),
            _ => {
                for (&texel, bytes) in
                    texels.iter().zip(bytes.chunks_exact_mut(self.bytes as usize))
                {
                    self.encode(texel, bytes);
                }
            }
        }
    }
}

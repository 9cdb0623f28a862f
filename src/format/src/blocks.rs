//! Decodes one block of a compressed format into texels of its decoded format.

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;

use crate::{Compression, Format, Kind};

/// Room for the largest decoded block, twelve texels a side.
pub type DecodedBlock = [u32; 12 * 12];

/// A BC, ETC or EAC block is four texels a side.
const BLOCK_TEXELS: usize = 16;
/// The bytes in one row of such a block, once it is decoded to RGBA.
const ROW_BYTES: usize = 16;
const OPAQUE_ALPHA: u32 = 0xff00_0000;

impl Format {
    /// Writes the block's texels, row after row, at the start of `decoded`.
    pub fn decode_block(&self, block: &[u8], decoded: &mut DecodedBlock) {
        let Kind::Compressed { scheme, .. } = self.kind else { return };
        match scheme {
            Compression::Bc1 { alpha } => {
                bcdec_rs::bc1(block, cast_slice_mut(decoded), ROW_BYTES);
                if !alpha {
                    for texel in &mut decoded[..BLOCK_TEXELS] {
                        *texel |= OPAQUE_ALPHA;
                    }
                }
            }
            Compression::Bc2 => bcdec_rs::bc2(block, cast_slice_mut(decoded), ROW_BYTES),
            Compression::Bc3 => bcdec_rs::bc3(block, cast_slice_mut(decoded), ROW_BYTES),
            Compression::Bc7 => bcdec_rs::bc7(block, cast_slice_mut(decoded), ROW_BYTES),
            Compression::Bc4 { signed } | Compression::Bc5 { signed } => {
                decode_channels(block, decoded, |half| bc4_channel(half, signed));
            }
            Compression::EacR { signed } | Compression::EacRg { signed } => {
                decode_channels(block, decoded, |half| eac_channel(half, signed));
            }
            Compression::Bc6h { signed } => {
                let mut colors = [0; BLOCK_TEXELS * 3];
                bcdec_rs::bc6h_half(block, &mut colors, 4 * 3, signed);
                let texels: &mut [[u16; 4]] = cast_slice_mut(decoded);
                for (texel, &[red, green, blue]) in
                    texels.iter_mut().zip(cast_slice::<_, [u16; 3]>(&colors))
                {
                    *texel = [red, green, blue, f16::ONE.to_bits()];
                }
            }
            Compression::Etc2Rgb => {
                decode_etc(texture2ddecoder::decode_etc2_rgb_block, block, decoded)
            }
            Compression::Etc2Rgba => {
                decode_etc(texture2ddecoder::decode_etc2_rgba8_block, block, decoded)
            }
            Compression::Etc2PunchThrough => {
                decode_etc(texture2ddecoder::decode_etc2_rgba1_block, block, decoded);
                // The decoder leaves a colour in transparent texels, which must be black.
                for texel in decoded[..BLOCK_TEXELS].iter_mut().filter(|texel| **texel >> 24 == 0) {
                    *texel = 0;
                }
            }
            Compression::Astc => {
                let texels = &mut decoded[..(self.block[0] * self.block[1]) as usize];
                crate::astc::decode(block, self.block, texels);
                bgra_to_rgba(texels);
            }
        }
    }
}

fn decode_etc(decoder: fn(&[u8], &mut [u32]), block: &[u8], decoded: &mut DecodedBlock) {
    decoder(block, &mut decoded[..BLOCK_TEXELS]);
    bgra_to_rgba(&mut decoded[..BLOCK_TEXELS]);
}

fn bgra_to_rgba(texels: &mut [u32]) {
    for texel in texels {
        let [blue, green, red, alpha] = texel.to_le_bytes();
        *texel = u32::from_le_bytes([red, green, blue, alpha]);
    }
}

/// Interleaves the 16-bit channels that each eight bytes of the block give.
fn decode_channels(block: &[u8], decoded: &mut DecodedBlock, channel: impl Fn(&[u8]) -> [u16; 16]) {
    let count = block.len() / 8;
    let values: &mut [u16] = cast_slice_mut(decoded);
    for (index, half) in block.chunks_exact(8).enumerate() {
        for (texel, value) in channel(half).into_iter().enumerate() {
            values[texel * count + index] = value;
        }
    }
}

fn bc4_channel(block: &[u8], signed: bool) -> [u16; 16] {
    let mut values = [0.0; 16];
    bcdec_rs::bc4_float(block, &mut values, 4, signed);
    let largest = if signed { 32767.0 } else { 65535.0 };
    values.map(|value| (value.max(-1.0) * largest + 0.5f32.copysign(value)) as i32 as u16)
}

/// The decoder's own EAC routines keep only eight of the eleven bits. Its alpha routine has the same
/// modifiers, and gives them unchanged for a base of 128 and a multiplier of one.
fn eac_channel(block: &[u8], signed: bool) -> [u16; 16] {
    let mut probe: [u8; 8] = bytemuck::pod_read_unaligned(block);
    probe[0] = 128;
    probe[1] = 1 << 4 | block[1] & 0xf;
    let mut alphas = [0; BLOCK_TEXELS];
    texture2ddecoder::decode_etc2_a8_block(&probe, &mut alphas);
    let multiplier = (i32::from(block[1] >> 4) * 8).max(1);
    alphas.map(|alpha| {
        let step = ((alpha >> 24) as i32 - 128) * multiplier;
        // The eleven-bit result is widened to sixteen bits by repeating its top bits.
        if signed {
            let value = (i32::from(block[0] as i8).max(-127) * 8 + step).clamp(-1023, 1023);
            ((value.abs() << 5 | value.abs() >> 5) * value.signum()) as u16
        } else {
            let value = (i32::from(block[0]) * 8 + 4 + step).clamp(0, 2047);
            (value << 5 | value >> 6) as u16
        }
    })
}

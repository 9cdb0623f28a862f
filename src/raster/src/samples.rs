//! Where a pixel's samples are, and the bits that say which samples of a block are covered.

use std::ops::{BitAnd, BitOr, Not, Shl, Shr};

use cranepipe_abi::{BLOCK_PIXELS, MAX_SAMPLES};

use crate::PIXEL;

/// Samples lie on a grid with 2^4 steps across a pixel.
pub const SAMPLE_LOCATION_BITS: u32 = 4;
const GRID_STEPS: i32 = 1 << SAMPLE_LOCATION_BITS;

/// Each sample's place on the grid, from the pixel's corner.
pub type SampleLocations = [[u8; 2]; MAX_SAMPLES];

/// The step of the grid that is nearest to a fraction of a pixel.
pub fn snap_sample_location(fraction: f32) -> u8 {
    ((fraction * GRID_STEPS as f32).round() as i32).clamp(0, GRID_STEPS - 1) as u8
}

/// The specification's standard locations.
fn standard_locations(count: u32) -> &'static [[u8; 2]] {
    match count {
        1 => &[[8, 8]],
        2 => &[[12, 12], [4, 4]],
        4 => &[[6, 2], [14, 6], [2, 10], [10, 14]],
        _ => &[[9, 5], [7, 11], [13, 9], [5, 3], [3, 13], [1, 7], [11, 15], [15, 1]],
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SamplePattern {
    pub count: u32,
    /// In subpixels from the pixel's centre. The first `count` repeat to fill the array.
    pub offsets: [[i32; 2]; MAX_SAMPLES],
    /// How near the pixel's edge its outermost sample is, in subpixels.
    pub(crate) margin: i32,
}

impl SamplePattern {
    /// `count` is 1, 2, 4 or 8. A single sample is always at the centre.
    pub fn new(count: u32, custom: Option<&SampleLocations>) -> Self {
        let locations = match custom {
            Some(custom) if count > 1 => &custom[..count as usize],
            _ => standard_locations(count),
        };
        let offsets: [[i32; 2]; MAX_SAMPLES] = std::array::from_fn(|sample| {
            let location = locations[sample % locations.len()];
            location.map(|steps| i32::from(steps) * PIXEL / GRID_STEPS - PIXEL / 2)
        });
        let farthest = offsets.as_flattened().iter().map(|offset| offset.abs()).max();
        Self { count, offsets, margin: PIXEL / 2 - farthest.unwrap_or(0) }
    }

    pub fn is_multisampled(&self) -> bool {
        self.count > 1
    }
}

/// The coverage of a block in which every pixel has the samples of `mask`.
pub fn coverage_of_samples(mask: u32, count: u32) -> u128 {
    let samples = (0..count).filter(|sample| mask >> sample & 1 != 0);
    samples.map(|sample| u128::from(u16::MAX) << (sample * BLOCK_PIXELS)).sum()
}

/// Sixteen bits for each sample, one for each pixel of a block. Up to four samples fit the machine's
/// word, and only more than that pay for two.
pub trait Coverage:
    Copy
    + Default
    + Eq
    + Send
    + From<u64>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    const SAMPLES: usize;
    const NONE: Self;

    /// Drops the samples that it has no room for.
    fn truncated(all: u128) -> Self;
    /// Gives every further four samples the same bits as these four.
    fn repeated(four_samples: u64) -> Self;
    /// The reverse: a bit is set if it is in any four samples.
    fn folded(self) -> u64;
    fn count(self) -> u32;

    #[inline(always)]
    fn is_empty(self) -> bool {
        self == Self::NONE
    }
}

impl Coverage for u64 {
    const SAMPLES: usize = 4;
    const NONE: Self = 0;

    #[inline(always)]
    fn truncated(all: u128) -> Self {
        all as Self
    }

    #[inline(always)]
    fn repeated(four_samples: u64) -> Self {
        four_samples
    }

    #[inline(always)]
    fn folded(self) -> u64 {
        self
    }

    #[inline(always)]
    fn count(self) -> u32 {
        self.count_ones()
    }
}

impl Coverage for u128 {
    const SAMPLES: usize = 8;
    const NONE: Self = 0;

    #[inline(always)]
    fn truncated(all: u128) -> Self {
        all
    }

    #[inline(always)]
    fn repeated(four_samples: u64) -> Self {
        Self::from(four_samples) << u64::BITS | Self::from(four_samples)
    }

    #[inline(always)]
    fn folded(self) -> u64 {
        (self >> u64::BITS) as u64 | self as u64
    }

    #[inline(always)]
    fn count(self) -> u32 {
        self.count_ones()
    }
}

//! Compares and saves RGBA8 pictures.

use std::path::Path;

use anyhow::{Context, Result};

/// The side in pixels of the squares among which the worst region is found.
const REGION: usize = 64;
const LEAST_OVERALL: f64 = 46.0;
const LEAST_IN_REGION: f64 = 36.0;

/// Peak signal-to-noise ratios of the colour channels, in decibels. Equal pictures give infinity.
#[derive(Clone, Copy, Debug)]
pub struct Likeness {
    pub overall: f64,
    pub worst_region: f64,
}

impl Likeness {
    pub fn between(left: &[u8], right: &[u8], width: u32) -> Self {
        let width = width as usize;
        let columns = width.div_ceil(REGION);
        let rows = (left.len() / 4 / width).div_ceil(REGION);
        // The sum of squared errors and the number of values, for each region.
        let mut regions = vec![(0u64, 0u64); columns * rows];
        for (index, (left, right)) in left.chunks(4).zip(right.chunks(4)).enumerate() {
            let region = &mut regions[index / width / REGION * columns + index % width / REGION];
            region.0 += (0..3)
                .map(|channel| u64::from(left[channel].abs_diff(right[channel])).pow(2))
                .sum::<u64>();
            region.1 += 3;
        }
        let decibels = |(error, count): (u64, u64)| {
            10.0 * (255.0 * 255.0 * count as f64 / error as f64).log10()
        };
        Self {
            overall: decibels(
                regions.iter().fold((0, 0), |sum, region| (sum.0 + region.0, sum.1 + region.1)),
            ),
            worst_region: regions.into_iter().map(decibels).fold(f64::INFINITY, f64::min),
        }
    }

    /// By how many decibels the nearer of the two limits is met; negative if one is missed.
    pub fn margin(self) -> f64 {
        (self.overall - LEAST_OVERALL).min(self.worst_region - LEAST_IN_REGION)
    }
}

pub fn save(path: &Path, pixels: &[u8], [width, height]: [u32; 2]) -> Result<()> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header()?.write_image_data(pixels).context("encoding the picture")?;
    cranepipe_harness::write_atomically(path, &file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_of_one_everywhere_is_48_decibels() {
        let likeness = Likeness::between(&[7; 400], &[8; 400], 10);
        assert!((likeness.overall - 20.0 * 255f64.log10()).abs() < 1e-9);
        assert!(likeness.margin() > 0.0);
    }

    #[test]
    fn a_small_blemish_fails_its_region_but_not_the_whole() {
        let clean = vec![0; 512 * 512 * 4];
        let mut blemished = clean.clone();
        blemished[..8].fill(255);
        let likeness = Likeness::between(&clean, &blemished, 512);
        assert!(likeness.overall > LEAST_OVERALL && likeness.margin() < 0.0, "{likeness:?}");
    }
}

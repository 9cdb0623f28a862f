//! Compares and saves RGBA8 pictures.

use std::path::Path;

use anyhow::{Context, Result};

/// The side in pixels of the squares among which the worst region is found.
const REGION: usize = 64;
/// The least likeness of a right picture, in decibels. An error of 1 in every value is 48.
const LEAST_OVERALL: f64 = 46.0;
const LEAST_IN_REGION: f64 = 36.0;

/// Peak signal-to-noise ratios of the colour channels, in decibels. Equal pictures give infinity.
#[derive(Clone, Copy, Debug)]
pub struct Likeness {
    pub overall: f64,
    pub worst_region: f64,
}

/// How far the colour channels of some pixels are from those of others.
#[derive(Clone, Copy, Default)]
struct Error {
    sum_of_squares: u64,
    values: u64,
}

impl Error {
    fn add_pixel(&mut self, left: &[u8], right: &[u8]) {
        for channel in 0..3 {
            self.sum_of_squares += u64::from(left[channel].abs_diff(right[channel])).pow(2);
            self.values += 1;
        }
    }

    fn decibels(self) -> f64 {
        let mean_square = self.sum_of_squares as f64 / self.values as f64;
        10.0 * (f64::from(u8::MAX).powi(2) / mean_square).log10()
    }
}

impl Likeness {
    pub fn between(left: &[u8], right: &[u8], width: u32) -> Self {
        let width = width as usize;
        let columns = width.div_ceil(REGION);
        let rows = (left.len() / 4 / width).div_ceil(REGION);
        let mut regions = vec![Error::default(); columns * rows];
        let mut overall = Error::default();
        for (index, (left, right)) in left.chunks(4).zip(right.chunks(4)).enumerate() {
            let column = index % width / REGION;
            let row = index / width / REGION;
            regions[row * columns + column].add_pixel(left, right);
            overall.add_pixel(left, right);
        }
        Self {
            overall: overall.decibels(),
            worst_region: regions.into_iter().map(Error::decibels).fold(f64::INFINITY, f64::min),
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

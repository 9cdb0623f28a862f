//! The multisample resolve: combines the samples of each pixel, for render passes and for images.

use std::cmp::{Ordering, max_by, min_by};

use ash::vk;
use cranepipe_format::{Format, Numeric};

use cranepipe_raster::InstructionSet;

/// Pixels are compared this many at a time, one for each bit of a mask.
pub const PIXEL_GROUP: usize = u32::BITS as usize;
/// Pixels that are decoded at a time, in buffers on the stack.
const DECODED_RUN: usize = 64;
const WORD_BYTES: usize = size_of::<u32>();

/// The samples of some pixels, in planes that hold one word for each pixel.
///
/// A texel takes as many planes as it has words, and one of less than a word lies in the low bytes.
/// The first sample's planes come first, then the second's, and so on.
pub struct SamplePlanes<'a> {
    pub words: &'a mut [u32],
    /// The words from the start of one plane to the start of the next.
    pub pitch: usize,
    /// A multiple of [`PIXEL_GROUP`].
    pub pixels: usize,
    pub samples: u32,
}

/// Combines the samples, and leaves the result in the first sample's planes.
///
/// The minimum and the maximum are for depth and stencil. Integers cannot be averaged, and keep
/// their first sample.
pub fn resolve_planes(mut planes: SamplePlanes<'_>, format: &Format, mode: vk::ResolveModeFlags) {
    assert!(planes.pixels.is_multiple_of(PIXEL_GROUP));
    let is_float = format.numeric == Numeric::Sfloat;
    match mode {
        _ if planes.samples < 2 => {}
        vk::ResolveModeFlags::MIN if is_float => {
            planes.choose(format, |left, right| min_by(left, right, by_float_value))
        }
        vk::ResolveModeFlags::MAX if is_float => {
            planes.choose(format, |left, right| max_by(left, right, by_float_value))
        }
        vk::ResolveModeFlags::MIN => planes.choose(format, u32::min),
        vk::ResolveModeFlags::MAX => planes.choose(format, u32::max),
        vk::ResolveModeFlags::AVERAGE if averages_bytes(format, planes.samples) => {
            match planes.samples {
                2 => planes.average_bytes::<2>(),
                4 => planes.average_bytes::<4>(),
                _ => planes.average_bytes::<8>(),
            }
        }
        vk::ResolveModeFlags::AVERAGE if !format.is_integer() => match format.bytes {
            1 => planes.average_texels::<1>(format),
            2 => planes.average_texels::<2>(format),
            4 => planes.average_texels::<4>(format),
            8 => planes.average_texels::<8>(format),
            12 => planes.average_texels::<12>(format),
            16 => planes.average_texels::<16>(format),
            // No format of another size can be multisampled.
            _ => {}
        },
        _ => {}
    }
}

/// Orders two floats by their bits, so that the two zeros, and NaNs, give one result on every CPU.
fn by_float_value(left: &u32, right: &u32) -> Ordering {
    f32::from_bits(*left).total_cmp(&f32::from_bits(*right))
}

/// Whether an average treats each byte alike, wherever the texels start.
pub(crate) fn averages_bytes(format: &Format, samples: u32) -> bool {
    format.has_byte_channels() && format.numeric == Numeric::Unorm && matches!(samples, 2 | 4 | 8)
}

/// The rounded average of each of the words' four bytes. `COUNT` is a power of two.
#[inline(always)]
pub(crate) fn average_words<const COUNT: usize>(words: [u32; COUNT]) -> u32 {
    // Every other byte has room above it for a sum, so one addition serves two channels.
    const EVEN_BYTES: u32 = 0x00ff_00ff;
    const ONE_IN_EACH: u32 = 0x0001_0001;
    let rounding = COUNT as u32 / 2 * ONE_IN_EACH;
    let average = |shift: u32| {
        let sum = words.into_iter().fold(rounding, |sum, word| sum + (word >> shift & EVEN_BYTES));
        (sum >> COUNT.ilog2() & EVEN_BYTES) << shift
    };
    average(0) | average(u8::BITS)
}

impl SamplePlanes<'_> {
    fn choose(&mut self, format: &Format, choose: impl Fn(u32, u32) -> u32) {
        let mask = format.channels[0].map_or(u32::MAX, |channel| channel.mask());
        let (first, others) = self.words.split_at_mut(self.pitch);
        for other in others.chunks(self.pitch).take(self.samples as usize - 1) {
            for (kept, word) in first[..self.pixels].iter_mut().zip(other) {
                *kept = choose(*kept & mask, word & mask);
            }
        }
    }

    fn average_bytes<const SAMPLES: usize>(&mut self) {
        let Self { pitch, pixels, .. } = *self;
        let words = &mut *self.words;
        InstructionSet::host().vectorise(
            #[inline(always)]
            || {
                for start in (0..pixels).step_by(PIXEL_GROUP) {
                    // Groups of a fixed size let the compiler drop the bounds checks and use vectors.
                    let mut groups = [&[0; PIXEL_GROUP]; SAMPLES];
                    for (sample, group) in groups.iter_mut().enumerate() {
                        *group = group_at(words, sample * pitch + start);
                    }
                    let mut averages = [0; PIXEL_GROUP];
                    for (pixel, average) in averages.iter_mut().enumerate() {
                        let mut samples = [0; SAMPLES];
                        for (word, group) in samples.iter_mut().zip(groups) {
                            *word = group[pixel];
                        }
                        *average = average_words(samples);
                    }
                    words[start..][..PIXEL_GROUP].copy_from_slice(&averages);
                }
            },
        );
    }

    /// The pixels whose samples differ. Inside a triangle all samples agree, so these are few.
    #[inline(always)]
    fn find_edges(&self, texel_words: usize) -> Vec<u32> {
        let mut edges = Vec::new();
        for start in (0..self.pixels).step_by(PIXEL_GROUP) {
            let mut differences = [0; PIXEL_GROUP];
            for plane in texel_words..texel_words * self.samples as usize {
                let first = group_at(self.words, plane % texel_words * self.pitch + start);
                let other = group_at(self.words, plane * self.pitch + start);
                for pixel in 0..PIXEL_GROUP {
                    differences[pixel] |= first[pixel] ^ other[pixel];
                }
            }
            let mut differing = 0;
            for (pixel, &difference) in differences.iter().enumerate() {
                differing |= u32::from(difference != 0) << pixel;
            }
            while differing != 0 {
                edges.push(start as u32 + differing.trailing_zeros());
                differing &= differing - 1;
            }
        }
        edges
    }

    /// Decodes and averages only the pixels whose samples differ.
    fn average_texels<const BYTES: usize>(&mut self, format: &Format) {
        let edges = InstructionSet::host().vectorise(
            #[inline(always)]
            || self.find_edges(BYTES.div_ceil(WORD_BYTES)),
        );
        // Scaling each sample before the sum keeps the largest floats from overflowing.
        let share = 1.0 / self.samples as f32;
        let mut packed = [[0; BYTES]; DECODED_RUN];
        let mut texels = [[0; 4]; DECODED_RUN];
        for pixels in edges.chunks(DECODED_RUN) {
            let packed = &mut packed[..pixels.len()];
            let texels = &mut texels[..pixels.len()];
            let totals = &mut [[0.0; 4]; DECODED_RUN][..pixels.len()];
            for sample in 0..self.samples as usize {
                for (texel, &pixel) in packed.iter_mut().zip(pixels) {
                    *texel = self.texel(sample, pixel as usize);
                }
                format.decode_row(packed.as_flattened(), texels);
                for (total, &bits) in
                    totals.as_flattened_mut().iter_mut().zip(texels.as_flattened())
                {
                    *total += f32::from_bits(bits) * share;
                }
            }
            format.encode_row(bytemuck::cast_slice(totals), packed.as_flattened_mut());
            for (&texel, &pixel) in packed.iter().zip(pixels) {
                self.set_texel(0, pixel as usize, texel);
            }
        }
    }

    #[inline(always)]
    pub(crate) fn texel<const BYTES: usize>(&self, sample: usize, pixel: usize) -> [u8; BYTES] {
        let first_plane = sample * BYTES.div_ceil(WORD_BYTES);
        let mut texel = [0; BYTES];
        for (plane, part) in (first_plane..).zip(texel.chunks_mut(WORD_BYTES)) {
            let word = self.words[plane * self.pitch + pixel];
            part.copy_from_slice(&word.to_le_bytes()[..part.len()]);
        }
        texel
    }

    #[inline(always)]
    pub(crate) fn set_texel<const BYTES: usize>(
        &mut self,
        sample: usize,
        pixel: usize,
        texel: [u8; BYTES],
    ) {
        let first_plane = sample * BYTES.div_ceil(WORD_BYTES);
        for (plane, part) in (first_plane..).zip(texel.chunks(WORD_BYTES)) {
            let mut bytes = [0; WORD_BYTES];
            bytes[..part.len()].copy_from_slice(part);
            self.words[plane * self.pitch + pixel] = u32::from_le_bytes(bytes);
        }
    }
}

#[inline(always)]
fn group_at(words: &[u32], start: usize) -> &[u32; PIXEL_GROUP] {
    words[start..].first_chunk().expect("every plane holds whole groups of pixels")
}

#[cfg(test)]
mod tests {
    use super::*;

    const PITCH: usize = 2 * PIXEL_GROUP + 5;
    const PIXELS: usize = 2 * PIXEL_GROUP;

    /// Resolves planes whose words are `word(plane, pixel)`.
    fn resolved(
        format: vk::Format,
        mode: vk::ResolveModeFlags,
        samples: u32,
        word: impl Fn(u32, u32) -> u32,
    ) -> Vec<u32> {
        let format = Format::of(format).unwrap();
        let count = format.bytes.div_ceil(4) * samples * PITCH as u32;
        let mut words: Vec<_> =
            (0..count).map(|index| word(index / PITCH as u32, index % PITCH as u32)).collect();
        resolve_planes(
            SamplePlanes { words: &mut words, pitch: PITCH, pixels: PIXELS, samples },
            format,
            mode,
        );
        words
    }

    fn noise(plane: u32, pixel: u32) -> u32 {
        (plane * 97 + pixel + 1).pow(2).wrapping_mul(0x9e37_79b9)
    }

    #[test]
    fn bytes_are_averaged_to_the_nearest_at_each_sample_count() {
        for samples in [1, 2, 4, 8] {
            let words =
                resolved(vk::Format::R8G8B8A8_UNORM, vk::ResolveModeFlags::AVERAGE, samples, noise);
            for (pixel, word) in (0..).zip(&words[..PIXELS]) {
                let expected = [0, 1, 2, 3].map(|channel| {
                    let byte = |sample| f32::from(noise(sample, pixel).to_le_bytes()[channel]);
                    ((0..samples).map(byte).sum::<f32>() / samples as f32).round() as u8
                });
                assert_eq!(word.to_le_bytes(), expected, "{samples} samples");
            }
        }
    }

    #[test]
    fn each_word_of_a_wide_texel_is_averaged_with_its_own_kind() {
        for samples in [2, 4, 8] {
            // Red is the same in all samples. Green differs only in the odd pixels.
            let word = |plane: u32, pixel: u32| match plane % 2 {
                0 => f32::MAX.to_bits(),
                _ => ((pixel % 2 * (plane / 2) + pixel) as f32).to_bits(),
            };
            let words =
                resolved(vk::Format::R32G32_SFLOAT, vk::ResolveModeFlags::AVERAGE, samples, word);
            for pixel in 0..PIXELS {
                let green = pixel as f32 + (pixel % 2) as f32 * (samples - 1) as f32 / 2.0;
                assert!(f32::from_bits(words[pixel]) / f32::MAX > 0.999_999);
                assert!(f32::from_bits(words[pixel]).is_finite());
                assert_eq!(f32::from_bits(words[PITCH + pixel]), green, "{samples} samples");
            }
        }
    }

    #[test]
    fn the_extremes_of_depth_ignore_the_bits_above_it() {
        for samples in [2, 4, 8] {
            let [least, most] = [vk::ResolveModeFlags::MIN, vk::ResolveModeFlags::MAX]
                .map(|mode| resolved(vk::Format::D16_UNORM, mode, samples, noise));
            for pixel in 0..PIXELS {
                let depths = (0..samples).map(|sample| noise(sample, pixel as u32) & 0xffff);
                assert_eq!(Some(least[pixel]), depths.clone().min());
                assert_eq!(Some(most[pixel]), depths.max());
            }
        }
    }
}

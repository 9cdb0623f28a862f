//! Fills buffers and clears images.

use ash::vk;
use cranepipe_format::{Format, Numeric, Texel};
use cranepipe_host::Pool;
use cranepipe_memory::{Image, MemoryRange, Surface};

use crate::place::{aspects, layers_of};
use crate::rows::{CHUNK_BYTES, Rows, clip_rect, for_each_band, size_of};

/// A multiple of every texel size (whose only factors are two and three), and small enough to stay
/// in the first-level cache.
const PATTERN_BYTES: usize = 3072;
const WORD_BYTES: usize = u32::BITS as usize / 8;

/// One texel, repeated.
struct Pattern {
    bytes: [u8; PATTERN_BYTES],
    length: usize,
}

impl Pattern {
    /// Long enough to fill runs of `run` bytes quickly.
    fn new(texel: &[u8], run: usize) -> Self {
        let length = run.clamp(texel.len(), PATTERN_BYTES);
        let mut bytes = [0; PATTERN_BYTES];
        bytes[..texel.len()].copy_from_slice(texel);
        let mut filled = texel.len();
        while filled < length {
            let count = filled.min(length - filled);
            bytes.copy_within(..count, filled);
            filled += count;
        }
        Self { bytes, length }
    }

    fn of(format: &Format, texel: Texel, run: usize) -> Self {
        // A clear keeps the low bits of an unsigned integer, where a blit clamps it.
        let texel = std::array::from_fn(|index| match (format.numeric, format.channels[index]) {
            (Numeric::Uint, Some(channel)) => texel[index] & channel.mask(),
            _ => texel[index],
        });
        Self::new(&format.pack(texel).to_le_bytes()[..format.bytes as usize], run)
    }

    fn fill(&self, memory: &MemoryRange, offset: u64, size: usize) {
        for done in (0..size).step_by(self.length) {
            memory.write_bytes(offset + done as u64, &self.bytes[..self.length.min(size - done)]);
        }
    }
}

/// Fills the first `size` bytes of a row.
fn fill_row(rows: &Rows<'_>, row: u32, layer: u32, size: usize, pattern: &Pattern) {
    rows.for_each_run([row, layer], 0, size, |offset, part| {
        pattern.fill(rows.memory, offset, part.len())
    });
}

/// Fills every whole word of `range`.
pub fn fill_buffer(pool: &Pool, range: &MemoryRange, word: u32) {
    let size = range.size() as usize / WORD_BYTES * WORD_BYTES;
    let pattern = Pattern::new(&word.to_ne_bytes(), size);
    pool.for_each(size.div_ceil(CHUNK_BYTES), |_, chunk| {
        let offset = chunk * CHUNK_BYTES;
        pattern.fill(range, offset as u64, CHUNK_BYTES.min(size - offset));
    });
}

/// Clears every sample of a rectangle of one slice, on the calling thread.
pub fn clear_rect(surface: &Surface, rect: vk::Rect2D, slice: u32, texel: Texel) {
    let (origin, extent) = clip_rect(surface, rect, slice);
    let rows = Rows::of(surface, origin);
    let size = size_of(surface, extent);
    let pattern = Pattern::of(surface.format(), texel, size.row_bytes);
    for layer in 0..size.layers {
        for row in 0..size.rows {
            fill_row(&rows, row, layer, size.row_bytes, &pattern);
        }
    }
}

pub(crate) fn cleared_surfaces(
    image: &Image,
    aspect: vk::ImageAspectFlags,
    range: &vk::ImageSubresourceRange,
) -> impl Iterator<Item = Surface> {
    let levels = (range.base_mip_level..image.shape().levels).take(range.level_count as usize);
    let surfaces = levels.filter_map(move |level| {
        layers_of(image, image.surface(aspect, level)?, range.base_array_layer, range.layer_count)
    });
    surfaces.filter(|surface| surface.format().is_plain())
}

fn clear_aspect(
    pool: &Pool,
    image: &Image,
    aspect: vk::ImageAspectFlags,
    texel: Texel,
    range: &vk::ImageSubresourceRange,
) {
    for surface in cleared_surfaces(image, aspect, range) {
        let layout = surface.layout();
        let rows = Rows::of(&surface, [0; 3]);
        let size = size_of(&surface, [layout.width, layout.height, layout.slices]);
        let pattern = Pattern::of(surface.format(), texel, size.row_bytes);
        for_each_band(pool, size, |band, layer| {
            for row in band {
                fill_row(&rows, row, layer, size.row_bytes, &pattern);
            }
        });
    }
}

pub fn clear_color_image(
    pool: &Pool,
    image: &Image,
    color: Texel,
    range: &vk::ImageSubresourceRange,
) {
    clear_aspect(pool, image, vk::ImageAspectFlags::COLOR, color, range);
}

pub fn clear_depth_stencil_image(
    pool: &Pool,
    image: &Image,
    value: vk::ClearDepthStencilValue,
    range: &vk::ImageSubresourceRange,
) {
    for aspect in aspects(range.aspect_mask & image.shape().format.aspects()) {
        let word = match aspect {
            vk::ImageAspectFlags::DEPTH => value.depth.to_bits(),
            _ => value.stencil,
        };
        clear_aspect(pool, image, aspect, [word, 0, 0, 0], range);
    }
}

//! Copies among buffers and images, which move bytes unchanged.

use ash::vk;
use cranepipe_host::Pool;
use cranepipe_memory::{Image, MemoryRange};

use crate::bytes::{Stores, copy_runs};
use crate::decompress::decode_region;
use crate::place::{Place, aspect_pairs};
use crate::rows::{CHUNK_BYTES, Rows, copy_rows, size_of};

pub fn copy_buffer(
    pool: &Pool,
    source: &MemoryRange,
    destination: &MemoryRange,
    region: &vk::BufferCopy,
) {
    let source = source.slice(region.src_offset, region.size);
    let destination = destination.slice(region.dst_offset, region.size);
    let stores = Stores::for_copy_of(source.size());
    pool.for_each((source.size() as usize).div_ceil(CHUNK_BYTES), |_, chunk| {
        let offset = (chunk * CHUNK_BYTES) as u64;
        copy_runs([((&source, offset), (&destination, offset))], CHUNK_BYTES as u64, stores);
    });
}

pub fn copy_image(pool: &Pool, source: &Image, destination: &Image, region: &vk::ImageCopy) {
    for (from, to) in aspect_pairs(&region.src_subresource, &region.dst_subresource) {
        let from = Place::new(source, from, &region.src_subresource, region.src_offset);
        let to = Place::new(destination, to, &region.dst_subresource, region.dst_offset);
        let Some((from, to)) = from.zip(to) else { continue };
        let extent = to.clip(from.clip(from.blocks(source, region.extent)));
        let read = from.surface.layout();
        let written = to.surface.layout();
        if (read.texel_bytes, read.samples) == (written.texel_bytes, written.samples) {
            copy_rows(pool, from.rows(), to.rows(), size_of(&to.surface, extent));
            decode_region(pool, destination, &region.dst_subresource, to.origin, extent);
        }
    }
}

/// A copy between an image and rows in a buffer or in the application's memory.
pub(crate) struct Staged {
    pub place: Place,
    /// In blocks, and within the image.
    pub extent: [u32; 3],
    /// Of the side that is not the image.
    pub row_pitch: u64,
    pub layer_pitch: u64,
}

impl Staged {
    pub fn rows_in<'a>(&self, buffer: &'a MemoryRange, offset: u64) -> Rows<'a> {
        Rows {
            memory: buffer,
            offset,
            row_pitch: self.row_pitch,
            layer_pitch: self.layer_pitch,
            tiles: None,
        }
    }
}

pub(crate) fn locate(image: &Image, region: &vk::BufferImageCopy) -> Option<Staged> {
    let layers = &region.image_subresource;
    let place = Place::new(image, layers.aspect_mask, layers, region.image_offset)?;
    let or_extent = |length, extent| if length == 0 { extent } else { length };
    let pitches = vk::Extent3D {
        width: or_extent(region.buffer_row_length, region.image_extent.width),
        height: or_extent(region.buffer_image_height, region.image_extent.height),
        depth: 1,
    };
    let [row_blocks, layer_rows, _] = place.blocks(image, pitches);
    let row_pitch = u64::from(row_blocks) * u64::from(place.surface.format().bytes);
    let layer_pitch = row_pitch.saturating_mul(layer_rows.into());
    let extent = place.clip(place.blocks(image, region.image_extent));
    Some(Staged { place, extent, row_pitch, layer_pitch })
}

pub fn copy_buffer_to_image(
    pool: &Pool,
    buffer: &MemoryRange,
    image: &Image,
    region: &vk::BufferImageCopy,
) {
    if let Some(staged) = locate(image, region) {
        let Staged { place, extent, .. } = &staged;
        let rows = staged.rows_in(buffer, region.buffer_offset);
        copy_rows(pool, rows, place.rows(), size_of(&place.surface, *extent));
        decode_region(pool, image, &region.image_subresource, place.origin, *extent);
    }
}

pub fn copy_image_to_buffer(
    pool: &Pool,
    image: &Image,
    buffer: &MemoryRange,
    region: &vk::BufferImageCopy,
) {
    if let Some(staged) = locate(image, region) {
        let Staged { place, extent, .. } = &staged;
        let rows = staged.rows_in(buffer, region.buffer_offset);
        copy_rows(pool, place.rows(), rows, size_of(&place.surface, *extent));
    }
}

//! Keeps the decoded copy of a compressed image, which is what gets sampled, in step with its blocks.

use ash::vk;
use cranepipe_format::{DecodedBlock, Format, Kind};
use cranepipe_host::Pool;
use cranepipe_memory::{Image, ImageView, Surface};

use crate::place::layers_of;
use crate::rows::{Rows, Size, clip, for_each_band};

/// Decoding a byte takes about this many times as long as copying one.
const DECODING_COST: usize = 8;

/// Decodes the blocks that an uncompressed view covers, or those in `area`, after they may have been
/// written through it.
pub fn refresh_decoded(pool: &Pool, view: &ImageView, area: Option<vk::Rect2D>) {
    let origin = area.map_or([0; 3], |area| [area.offset.x as u32, area.offset.y as u32, 0]);
    let extent =
        area.map_or([u32::MAX; 3], |area| [area.extent.width, area.extent.height, u32::MAX]);
    let layers = vk::ImageSubresourceLayers {
        aspect_mask: vk::ImageAspectFlags::COLOR,
        // A view of blocks has only one level.
        mip_level: view.range.base_mip_level,
        base_array_layer: view.range.base_array_layer,
        layer_count: view.range.layer_count,
    };
    decode_region(pool, view.image(), &layers, origin, extent);
}

/// Decodes whole subresources, if `image` is compressed. Blocks of zeros do not stand for texels of
/// zeros, so an image that starts out zeroed needs this.
pub fn decode_range(pool: &Pool, image: &Image, range: &vk::ImageSubresourceRange) {
    for mip_level in (range.base_mip_level..image.shape().levels).take(range.level_count as usize) {
        let layers = vk::ImageSubresourceLayers {
            aspect_mask: range.aspect_mask,
            mip_level,
            base_array_layer: range.base_array_layer,
            layer_count: range.layer_count,
        };
        decode_region(pool, image, &layers, [0; 3], [u32::MAX; 3]);
    }
}

/// Decodes a box of blocks, if `image` is compressed.
pub(crate) fn decode_region(
    pool: &Pool,
    image: &Image,
    layers: &vk::ImageSubresourceLayers,
    origin: [u32; 3],
    extent: [u32; 3],
) {
    let surface = |plane| {
        let level = image.plane_surface(plane, layers.mip_level)?;
        layers_of(image, level, layers.base_array_layer, layers.layer_count)
    };
    for (index, plane) in image.layout().planes.iter().enumerate() {
        if let Some(scheme) = plane.decodes
            && let Some((blocks, texels)) = surface(0).zip(surface(index))
        {
            let kind = Kind::Compressed { scheme, decoded: plane.format.vk };
            let format = Format { kind, ..*blocks.format() };
            decode_blocks(pool, &format, &blocks, &texels, origin, clip(&blocks, origin, extent));
        }
    }
}

fn decode_blocks(
    pool: &Pool,
    format: &Format,
    blocks: &Surface,
    texels: &Surface,
    origin: [u32; 3],
    extent: [u32; 3],
) {
    if extent.contains(&0) {
        return;
    }
    let [block_width, block_height] = format.block;
    let corner = [origin[0] * block_width, origin[1] * block_height, origin[2]];
    let [width, height, _] =
        clip(texels, corner, [extent[0] * block_width, extent[1] * block_height, 1]);
    let source = Rows::of(blocks, origin);
    let destination = Rows::of(texels, corner);
    let block_row_bytes = block_width as usize * texels.layout().texel_bytes;
    let pitch = extent[0] as usize * block_row_bytes;
    let size = Size {
        row_bytes: pitch * block_height as usize * DECODING_COST,
        rows: extent[1],
        layers: extent[2],
    };
    for_each_band(pool, size, |rows, layer| {
        let mut encoded = vec![0; (extent[0] * format.bytes) as usize];
        let mut strip = vec![0; pitch * block_height as usize];
        let mut decoded: DecodedBlock = [0; _];
        for row in rows {
            source.read(row, layer, &mut encoded);
            for (column, block) in encoded.chunks_exact(format.bytes as usize).enumerate() {
                format.decode_block(block, &mut decoded);
                let block_rows = bytemuck::cast_slice(&decoded).chunks_exact(block_row_bytes);
                for (line, block_row) in strip.chunks_exact_mut(pitch).zip(block_rows) {
                    line[column * block_row_bytes..][..block_row_bytes].copy_from_slice(block_row);
                }
            }
            for (y, line) in (row * block_height..height).zip(strip.chunks_exact(pitch)) {
                destination.write(y, layer, &line[..width as usize * texels.layout().texel_bytes]);
            }
        }
    });
}

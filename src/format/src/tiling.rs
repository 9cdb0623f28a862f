//! The layout of an image that can be partly resident.
//!
//! Each of Vulkan's standard block shapes is a tile, which fills one block of memory with its slices or
//! samples, and those with rows. A layer holds its levels' tiles row by row, and then its mip tail.

use ash::vk;

use crate::{Format, ImageShape, Kind, LevelLayout, MAX_IMAGE_BYTES};

/// The unit of sparse binding. It is whole pages on every system.
pub const SPARSE_BLOCK_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// The base-two logarithms of the bytes in a tile's row, of its height and of its depth.
    pub shifts: [u8; 3],
    /// That of a tile's bytes. A tile of a decoded copy is larger than its block of memory.
    pub tile_shift: u8,
    /// What to add to a slice's number, since no offset leads into the middle of a tile's depth.
    pub first_slice: u32,
}

/// The levels that are smaller than one tile, which are bound together.
#[derive(Clone, Copy, Debug)]
pub struct MipTail {
    pub first_level: u32,
    /// Of the first layer's, from the start of the plane.
    pub offset: usize,
    pub size: usize,
    /// From one layer's to the next.
    pub stride: usize,
}

impl Tiling {
    /// The standard shape, if `format` has one.
    fn standard(format: &Format, is_volume: bool, samples: u32) -> Option<Self> {
        let is_regular = [format.bytes, samples, format.block[0], format.block[1]]
            .iter()
            .all(|count| count.is_power_of_two());
        if !is_regular || samples > 16 || (is_volume && samples > 1) {
            return None;
        }
        let tile_shift = SPARSE_BLOCK_BYTES.ilog2();
        let texels = tile_shift - format.bytes.ilog2();
        let samples = samples.ilog2();
        // The axes share the texels as evenly as they can, and the samples take from them in turn.
        let [width, height, depth] = match is_volume {
            true => [texels.div_ceil(3), (texels + 1) / 3, texels / 3],
            false => [texels.div_ceil(2) - samples.div_ceil(2), texels / 2 - samples / 2, 0],
        };
        let shifts = [width + format.bytes.ilog2(), height, depth].map(|shift| shift as u8);
        Some(Self { shifts, tile_shift: tile_shift as u8, first_slice: 0 })
    }

    /// The offset from the start of the plane of byte `column` of a row.
    pub fn offset_in(
        self,
        level: &LevelLayout,
        column: usize,
        y: u32,
        slice: u32,
        sample: u32,
    ) -> usize {
        let [across, down, deep] = self.shifts;
        let split = |index: usize, shift: u8| (index >> shift, index & ((1 << shift) - 1));
        let (tile_x, x) = split(column, across);
        let (tile_y, y) = split(y as usize, down);
        let (tile_z, z) = split(slice as usize + self.first_slice as usize, deep);
        let tile =
            tile_z * level.slice_pitch + tile_y * level.row_pitch + (tile_x << self.tile_shift);
        let within = sample as usize * level.sample_pitch + (((z << down) + y) << across) + x;
        level.offset + tile + within
    }

    /// How many bytes of a row lie side by side from byte `column` on.
    pub fn run_from(self, column: usize) -> usize {
        let row_bytes = 1 << self.shifts[0];
        row_bytes - column % row_bytes
    }
}

/// The tiles of each aspect, in the order of the planes. Empty if such an image cannot be partly
/// resident.
pub fn sparse_format_properties(
    format: &'static Format,
    is_volume: bool,
    samples: u32,
) -> Vec<vk::SparseImageFormatProperties> {
    use vk::ImageAspectFlags as Aspect;
    let aspects: &[Aspect] = match format.kind {
        _ if format.is_ycbcr() => &[],
        Kind::DepthStencil { .. } => &[Aspect::DEPTH, Aspect::STENCIL],
        _ => &[format.aspects()],
    };
    let properties = |&aspect_mask: &Aspect| {
        let stored = format.aspect_format(aspect_mask);
        let tiling = Tiling::standard(stored, is_volume, samples)?;
        let [row_bytes, rows, depth] = tiling.shifts.map(|shift| 1 << shift);
        let width = row_bytes / stored.bytes * stored.block[0];
        let image_granularity = vk::Extent3D { width, height: rows * stored.block[1], depth };
        Some(vk::SparseImageFormatProperties {
            aspect_mask,
            image_granularity,
            ..Default::default()
        })
    };
    aspects.iter().filter_map(properties).collect()
}

impl ImageShape {
    /// The levels, size and mip tail of a plane of `format`.
    ///
    /// A decoded copy has the layout of its blocks with every offset multiplied by one power of two, so
    /// that its tiles have the same numbers.
    pub(crate) fn lay_out_tiles(
        &self,
        format: &Format,
        is_decoded: bool,
    ) -> Option<(Vec<LevelLayout>, usize, MipTail)> {
        let stored = if is_decoded { self.format } else { format };
        let mut tiling = Tiling::standard(stored, self.is_volume, self.samples)?;
        let has_one_kind_of_slice =
            if self.is_volume { self.layers == 1 } else { self.extent[2] == 1 };
        if self.format.is_ycbcr() || !has_one_kind_of_slice || !format.bytes.is_power_of_two() {
            return None;
        }
        // What one texel or block of the stored format is in this plane.
        let unit = if is_decoded { stored.block } else { [1, 1] };
        let wider = (unit[0] * format.bytes / stored.bytes).checked_ilog2()? as u8;
        let taller = unit[1].ilog2() as u8;
        tiling.shifts[0] += wider;
        tiling.shifts[1] += taller;
        tiling.tile_shift += wider + taller;
        let tile = tiling.shifts.map(|shift| 1usize << shift);
        let tile_bytes = 1usize << tiling.tile_shift;

        let mut levels = Vec::new();
        let mut tail = None;
        let mut size = 0;
        for level in 0..self.levels {
            let extent = self.level_extent(level);
            let [width, height] = [0, 1].map(|axis| extent[axis].div_ceil(format.block[axis]));
            let row_bytes = width.next_multiple_of(unit[0]) * format.bytes;
            let sizes = [row_bytes, height.next_multiple_of(unit[1]), extent[2]];
            let sizes = sizes.map(|size| size as usize);
            let [across, down, deep] = [0, 1, 2].map(|axis| sizes[axis].div_ceil(tile[axis]));
            let tiles = across * down * deep;
            if tiles == 1 && sizes != tile {
                tail.get_or_insert((level, size));
            }
            levels.push(LevelLayout {
                offset: size,
                width,
                height,
                slices: extent[2] * self.layers,
                samples: self.samples,
                texel_bytes: format.bytes as usize,
                row_pitch: across * tile_bytes,
                sample_pitch: tile_bytes / self.samples as usize,
                slice_pitch: across * down * tile_bytes,
                tiling: Some(tiling),
            });
            // A level of one tile leaves the slices or rows that it lacks to the next.
            size += match tiles {
                1 if self.is_volume => sizes[2] * tile[1] * tile[0],
                1 if self.samples == 1 => sizes[1] * tile[0],
                _ => tiles * tile_bytes,
            };
        }
        let stride = size.next_multiple_of(tile_bytes);
        if !self.is_volume {
            for level in &mut levels {
                level.slice_pitch = stride;
            }
        }
        let (first_level, offset) = tail.unwrap_or((self.levels, stride));
        let tail = MipTail { first_level, offset, size: stride - offset, stride };
        let size = stride.checked_mul(self.layers as usize)?;
        (size as u64 <= MAX_IMAGE_BYTES).then_some((levels, size, tail))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_texel_has_bytes_of_its_own_and_a_decoded_one_is_in_its_blocks_tile() {
        for (format, extent, layers, samples) in [
            (vk::Format::R32G32B32A32_SFLOAT, [150, 70, 1], 2, 1),
            (vk::Format::R32G32B32A32_SFLOAT, [40, 33, 17], 1, 1),
            (vk::Format::R32G32_SFLOAT, [70, 33, 1], 2, 8),
            (vk::Format::BC7_UNORM_BLOCK, [530, 258, 1], 1, 1),
        ] {
            let shape = ImageShape {
                format: Format::of(format).unwrap(),
                extent,
                levels: if samples == 1 { 6 } else { 1 },
                layers,
                samples,
                usage: vk::ImageUsageFlags::SAMPLED,
                flags: vk::ImageCreateFlags::SPARSE_RESIDENCY,
                is_volume: extent[2] > 1,
            };
            let planes = shape.layout().unwrap().planes;
            let plane = planes.last().unwrap();
            let mut is_taken = vec![false; plane.size];
            for (level, blocks) in plane.levels.iter().zip(&planes[0].levels) {
                let tile_of =
                    |level: &LevelLayout, offset| offset >> level.tiling.unwrap().tile_shift;
                let side = planes[0].format.block[0];
                for (x, y) in (0..level.height).flat_map(|y| (0..level.width).map(move |x| (x, y)))
                {
                    for layer in 0..level.slices * samples {
                        let offset = level.texel_offset(x, y, layer / samples, layer % samples);
                        assert!(!std::mem::replace(&mut is_taken[offset], true), "{format:?}");
                        let block = blocks.texel_offset(x / side, y / side, layer / samples, 0);
                        assert_eq!(tile_of(level, offset), tile_of(blocks, block), "{format:?}");
                    }
                }
            }
        }
    }
}

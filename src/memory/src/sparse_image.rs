//! What a sparse image needs of its memory, and which blocks a bind names.

use ash::vk;
use cranepipe_format::{LevelLayout, SPARSE_BLOCK_BYTES, sparse_format_properties};

use crate::{Image, MemoryRange, SparseBind};

impl Image {
    /// One for each aspect, if the image can be partly resident.
    pub fn sparse_requirements(&self) -> Vec<vk::SparseImageMemoryRequirements> {
        let shape = self.shape();
        let aspects = sparse_format_properties(shape.format, shape.is_volume, shape.samples);
        let requirements = aspects.into_iter().zip(&self.layout().planes);
        requirements
            .filter_map(|(format_properties, plane)| {
                let tail = plane.mip_tail?;
                Some(vk::SparseImageMemoryRequirements {
                    format_properties,
                    image_mip_tail_first_lod: tail.first_level,
                    image_mip_tail_size: tail.size as u64,
                    image_mip_tail_offset: (plane.offset + tail.offset) as u64,
                    image_mip_tail_stride: tail.stride as u64,
                })
            })
            .collect()
    }

    /// Adds the changes that bind a range of the image's addresses to `source`.
    pub fn bind_range(
        &self,
        offset: u64,
        size: u64,
        source: Option<MemoryRange>,
        binds: &mut Vec<SparseBind>,
    ) {
        let Some(blocks) = self.plane_memory(0) else { return };
        let target = blocks.whole().slice(offset, size);
        if source.is_none() {
            // A decoded copy is the driver's own memory, which goes back to the system with its blocks.
            for (index, plane) in self.layout().planes.iter().enumerate() {
                if let Some(decoded) = self.plane_memory(index).filter(|_| plane.is_private()) {
                    let growth = decoded.size() / blocks.size();
                    let target =
                        decoded.slice(offset.saturating_mul(growth), target.size() * growth);
                    binds.push(SparseBind { target, source: None });
                }
            }
        }
        binds.push(SparseBind { target, source });
    }

    /// Adds the changes that bind a box of tiles, row by row, to consecutive blocks of `source`. What
    /// lies outside the image, or in its mip tail, is left out.
    pub fn bind_tiles(
        &self,
        bind: &vk::SparseImageMemoryBind,
        source: Option<MemoryRange>,
        binds: &mut Vec<SparseBind>,
    ) {
        let subresource = bind.subresource;
        let plane = &self.layout().planes[self.shape().format.plane_of(subresource.aspect_mask)];
        let has_tiles = plane.mip_tail.is_some_and(|tail| subresource.mip_level < tail.first_level);
        if !has_tiles || subresource.array_layer >= self.shape().layers {
            return;
        }
        let level: &LevelLayout = &plane.levels[subresource.mip_level as usize];
        let Some(tile) = level.tile_extent() else { return };
        let block = [plane.format.block[0], plane.format.block[1], 1];
        let limits = [level.width, level.height, level.slices / self.shape().layers];
        let origin = [bind.offset.x, bind.offset.y, bind.offset.z].map(|texel| texel as u32);
        let extent = [bind.extent.width, bind.extent.height, bind.extent.depth];
        // The first texel of each tile along each axis.
        let [columns, rows, slabs] = [0, 1, 2].map(|axis| {
            let start = origin[axis] / block[axis] / tile[axis] * tile[axis];
            let end = origin[axis].saturating_add(extent[axis]).div_ceil(block[axis]);
            (start..end.min(limits[axis])).step_by(tile[axis] as usize)
        });
        let Some(x) = columns.clone().next() else { return };
        let size = columns.len() as u64 * SPARSE_BLOCK_BYTES;
        let corners = slabs.flat_map(|z| rows.clone().map(move |y| (y, z)));
        for (index, (y, z)) in (0..).zip(corners) {
            let offset = plane.offset + level.texel_offset(x, y, z + subresource.array_layer, 0);
            let source = source.as_ref().map(|source| source.slice(index * size, size));
            self.bind_range(offset as u64, size, source, binds);
        }
    }
}

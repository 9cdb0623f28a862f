//! Images: a layout, and the memory bound to each of its planes.

use std::sync::OnceLock;

use ash::vk;
use cranepipe_format::{
    Format, IMAGE_ALIGNMENT, ImageLayout, ImageShape, LevelLayout, SPARSE_BLOCK_BYTES,
};

use crate::{Allocation, MemoryRange, OutOfMemory};

/// The shape and layout are private, because views turn them into addresses.
#[derive(Debug)]
pub struct Image {
    pub image_type: vk::ImageType,
    shape: ImageShape,
    layout: ImageLayout,
    /// For each plane of the layout. A range is only ever set if the plane fits in it.
    memory: Vec<OnceLock<MemoryRange>>,
}

/// Some layers of one level of one plane. Only an [`Image`] makes one, so every texel of its layout
/// lies in its memory.
#[derive(Clone, Debug)]
pub struct Surface {
    memory: MemoryRange,
    format: &'static Format,
    layout: LevelLayout,
    /// With tiles, the plane whose bindings count: this one, or the one that it is decoded from.
    blocks: Option<MemoryRange>,
}

impl Surface {
    /// The whole plane.
    #[inline]
    pub fn memory(&self) -> &MemoryRange {
        &self.memory
    }

    /// Plain, unless the plane holds blocks.
    #[inline]
    pub fn format(&self) -> &'static Format {
        self.format
    }

    /// Its `offset` and `slices` are those of the chosen layers.
    #[inline]
    pub fn layout(&self) -> &LevelLayout {
        &self.layout
    }

    /// The same texels in another format, if that has their size.
    pub(crate) fn read_as(self, format: &'static Format) -> Option<Self> {
        (self.format.bytes == format.bytes).then_some(Self { format, ..self })
    }

    /// The address of a texel. It is only valid for coordinates within the layout.
    pub fn texel(&self, x: u32, y: u32, slice: u32, sample: u32) -> *mut u8 {
        self.memory.as_ptr().wrapping_add(self.layout.texel_offset(x, y, slice, sample))
    }

    /// Whether the byte at this offset in a plane of tiles is resident.
    pub fn has_memory_at(&self, offset: u64) -> bool {
        let Some((tiling, blocks)) = self.layout.tiling.zip(self.blocks.as_ref()) else {
            return true;
        };
        blocks.is_resident((offset >> tiling.tile_shift) * SPARSE_BLOCK_BYTES)
    }

    /// The address of the first of the words that say which of the plane's tiles are resident.
    pub(crate) fn residency(&self) -> Option<u64> {
        Some(self.blocks.as_ref()?.residency()?.0)
    }

    /// At most `count` slices from `first` on, unless there are none.
    pub fn slices(mut self, first: u32, count: u32) -> Option<Self> {
        self.layout.slices = self.layout.slices.checked_sub(first)?.min(count);
        self.layout.skip_slices(first);
        (self.layout.slices > 0).then_some(self)
    }
}

impl Image {
    /// `stencil_usage` is the separate usage of the stencil aspect, or empty.
    pub fn new(
        info: &vk::ImageCreateInfo<'_>,
        stencil_usage: vk::ImageUsageFlags,
    ) -> Result<Self, vk::Result> {
        let shape = ImageShape {
            format: Format::of(info.format).ok_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)?,
            extent: [info.extent.width, info.extent.height, info.extent.depth],
            levels: info.mip_levels,
            layers: info.array_layers,
            samples: info.samples.as_raw(),
            usage: info.usage | stencil_usage,
            flags: info.flags,
            is_volume: info.image_type == vk::ImageType::TYPE_3D,
        };
        let layout = shape.layout().ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        Ok(Self {
            image_type: info.image_type,
            shape,
            memory: layout.planes.iter().map(|_| OnceLock::new()).collect(),
            layout,
        })
    }

    /// Gives a sparse image its addresses, so that views can be made before any memory is bound.
    pub fn reserve(&self) -> Result<(), OutOfMemory> {
        if !self.is_sparse() {
            return Ok(());
        }
        let reserve = |size: usize| Allocation::sparse(size as u64).map(MemoryRange::new);
        let addresses = reserve(self.layout.size)?;
        for (memory, plane) in self.memory.iter().zip(&self.layout.planes) {
            let range = match plane.is_private() {
                true => reserve(plane.size)?,
                false => addresses.slice(plane.offset as u64, plane.size as u64),
            };
            memory.get_or_init(|| range);
        }
        Ok(())
    }

    pub fn is_sparse(&self) -> bool {
        let flags = vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY;
        self.shape.flags.intersects(flags)
    }

    pub(crate) fn plane_memory(&self, plane: usize) -> Option<&MemoryRange> {
        self.memory.get(plane)?.get()
    }

    pub fn shape(&self) -> &ImageShape {
        &self.shape
    }

    pub fn layout(&self) -> &ImageLayout {
        &self.layout
    }

    /// The one plane that `aspect` names, if the image binds its planes separately.
    fn disjoint_plane(&self, aspect: vk::ImageAspectFlags) -> Option<usize> {
        (self.is_disjoint() && !aspect.is_empty()).then(|| self.shape.format.plane_of(aspect))
    }

    fn is_disjoint(&self) -> bool {
        let format = self.shape.format;
        self.shape.flags.contains(vk::ImageCreateFlags::DISJOINT) && format.is_ycbcr()
    }

    /// The size and alignment of the image's memory. `plane` is empty unless the image is disjoint.
    pub fn memory_requirements(&self, plane: vk::ImageAspectFlags) -> (u64, u64) {
        let size = match self.disjoint_plane(plane) {
            Some(plane) => self.layout.planes[plane].size,
            None => self.layout.size,
        };
        match self.is_sparse() {
            true => ((size as u64).next_multiple_of(SPARSE_BLOCK_BYTES), SPARSE_BLOCK_BYTES),
            false => (size as u64, IMAGE_ALIGNMENT),
        }
    }

    /// `plane` is empty unless the image is disjoint. A second binding, or memory that is too small,
    /// is ignored: an image without memory reads as null and is never written.
    pub fn bind(&self, plane: vk::ImageAspectFlags, memory: &MemoryRange) {
        let only = self.disjoint_plane(plane);
        for (index, plane) in self.layout.planes.iter().enumerate() {
            let offset = if only.is_some() { 0 } else { plane.offset as u64 };
            if only.is_none_or(|only| only == index) && memory.contains(offset, plane.size as u64) {
                let memory =
                    self.memory[index].get_or_init(|| memory.slice(offset, plane.size as u64));
                let usage = self.shape.usage;
                // Such attachments mostly live in the workers' tiles, and filling would waste their pages.
                if self.shape.samples > 1
                    || usage.contains(vk::ImageUsageFlags::TRANSIENT_ATTACHMENT)
                {
                    memory.leave_unfilled();
                } else if usage.contains(vk::ImageUsageFlags::HOST_TRANSFER_EXT) {
                    memory.expose_to_host();
                } else {
                    memory.expose();
                }
            }
        }
    }

    pub fn subresource_layout(&self, subresource: vk::ImageSubresource) -> vk::SubresourceLayout {
        let plane = &self.layout.planes[self.shape.format.plane_of(subresource.aspect_mask)];
        let Some(level) = plane.levels.get(subresource.mip_level as usize) else {
            return vk::SubresourceLayout::default();
        };
        let start = if self.is_disjoint() { 0 } else { plane.offset };
        let depth = (level.slices / self.shape.layers) as usize;
        vk::SubresourceLayout {
            offset: (start + level.texel_offset(0, 0, subresource.array_layer, 0)) as u64,
            size: (level.slice_pitch * depth) as u64,
            row_pitch: level.row_pitch as u64,
            array_pitch: level.slice_pitch as u64,
            depth_pitch: level.slice_pitch as u64,
        }
    }

    /// The bytes of a subresource as tightly packed rows.
    pub fn packed_size(&self, subresource: vk::ImageSubresource) -> u64 {
        let plane = &self.layout.planes[self.shape.format.plane_of(subresource.aspect_mask)];
        plane.levels.get(subresource.mip_level as usize).map_or(0, |level| {
            let depth = level.slices / self.shape.layers;
            let counts = [level.width, level.height, depth, level.samples];
            counts.map(u64::from).iter().product::<u64>() * level.texel_bytes as u64
        })
    }

    /// Every slice of a level of a plane of the layout, if it exists and has memory.
    pub fn plane_surface(&self, plane: usize, level: u32) -> Option<Surface> {
        let layout = self.layout.planes.get(plane)?;
        Some(Surface {
            memory: self.memory[plane].get()?.clone(),
            format: layout.format,
            layout: *layout.levels.get(level as usize)?,
            blocks: layout.mip_tail.and_then(|_| {
                self.plane_memory(if layout.is_private() { 0 } else { plane }).cloned()
            }),
        })
    }

    /// Every slice of a level of one aspect, if it exists and has memory.
    pub fn surface(&self, aspect: vk::ImageAspectFlags, level: u32) -> Option<Surface> {
        self.plane_surface(self.shape.format.plane_of(aspect), level)
    }

    /// The plane that holds the texels of compressed `format`, decoded.
    pub fn decoded_plane(&self, format: &Format) -> Option<usize> {
        let cranepipe_format::Kind::Compressed { scheme, .. } = format.kind else {
            return None;
        };
        self.layout.planes.iter().position(|plane| plane.decodes == Some(scheme))
    }
}

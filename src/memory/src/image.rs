//! Images: a layout, and the memory bound to each of its planes.

use std::sync::OnceLock;

use ash::vk;
use cranepipe_format::{Format, IMAGE_ALIGNMENT, ImageLayout, ImageShape, LevelLayout};

use crate::MemoryRange;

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

    /// At most `count` slices from `first` on, unless there are none.
    pub fn slices(mut self, first: u32, count: u32) -> Option<Self> {
        self.layout.slices = self.layout.slices.checked_sub(first)?.min(count);
        self.layout.offset += first as usize * self.layout.slice_pitch;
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
        };
        let layout = shape.layout().ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        Ok(Self {
            image_type: info.image_type,
            shape,
            memory: layout.planes.iter().map(|_| OnceLock::new()).collect(),
            layout,
        })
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
        (size as u64, IMAGE_ALIGNMENT)
    }

    /// `plane` is empty unless the image is disjoint. A second binding, or memory that is too small,
    /// is ignored: an image without memory reads as null and is never written.
    pub fn bind(&self, plane: vk::ImageAspectFlags, memory: &MemoryRange) {
        let only = self.disjoint_plane(plane);
        for (index, plane) in self.layout.planes.iter().enumerate() {
            let offset = if only.is_some() { 0 } else { plane.offset as u64 };
            if only.is_none_or(|only| only == index) && memory.contains(offset, plane.size as u64) {
                self.memory[index].get_or_init(|| memory.slice(offset, plane.size as u64));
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

    /// Every slice of a level of a plane of the layout, if it exists and has memory.
    pub fn plane_surface(&self, plane: usize, level: u32) -> Option<Surface> {
        let layout = self.layout.planes.get(plane)?;
        Some(Surface {
            memory: self.memory[plane].get()?.clone(),
            format: layout.format,
            layout: *layout.levels.get(level as usize)?,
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

//! Image views and buffer views, each of which owns the descriptor that shaders read.

use std::sync::Arc;

use ash::vk;
use bytemuck::Zeroable;
use cranepipe_abi::{ImageDescriptor, ViewKey};
use cranepipe_format::{Format, Kind, MAX_TEXEL_BUFFER_ELEMENTS};

use crate::{Image, MemoryRange, Surface, YcbcrConversion};

const CUBE_FACES: u32 = 6;

/// Keep it in an `Arc`: generated code holds the address of its descriptor.
#[derive(Debug)]
pub struct ImageView {
    /// Private, because it keeps alive the memory that the descriptor points to.
    image: Arc<Image>,
    pub view_type: vk::ImageViewType,
    pub format: &'static Format,
    /// With its counts resolved.
    pub range: vk::ImageSubresourceRange,
    /// `None` if the view does not fit its image, or the image has no memory.
    descriptor: Option<ImageDescriptor>,
    can_write_blocks: bool,
    /// What storage descriptors see instead, if that is only some slices of a volume.
    sliced: Option<Arc<Self>>,
}

/// The source of each component, as [`ViewKey::swizzle`] has it.
pub(crate) fn swizzle(mapping: vk::ComponentMapping) -> [u8; 4] {
    let swizzles = [mapping.r, mapping.g, mapping.b, mapping.a];
    std::array::from_fn(|index| match swizzles[index] {
        vk::ComponentSwizzle::ZERO => ViewKey::ZERO,
        vk::ComponentSwizzle::ONE => ViewKey::ONE,
        vk::ComponentSwizzle::R => 0,
        vk::ComponentSwizzle::G => 1,
        vk::ComponentSwizzle::B => 2,
        vk::ComponentSwizzle::A => 3,
        _ => index as u8,
    })
}

impl ImageView {
    /// `info.image` is ignored in favour of `image`.
    pub fn new(
        image: Arc<Image>,
        info: &vk::ImageViewCreateInfo<'_>,
        conversion: Option<&YcbcrConversion>,
    ) -> Result<Self, vk::Result> {
        let format = Format::of(info.format).ok_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)?;
        let mut range = info.subresource_range;
        let slices = image.shape().level_extent(range.base_mip_level)[2] * image.shape().layers;
        range.level_count =
            range.level_count.min(image.shape().levels.saturating_sub(range.base_mip_level));
        range.layer_count = range.layer_count.min(slices.saturating_sub(range.base_array_layer));
        if info.view_type == vk::ImageViewType::TYPE_3D {
            range.base_array_layer = 0;
            range.layer_count = 1;
        }
        let writing = vk::ImageUsageFlags::STORAGE | vk::ImageUsageFlags::COLOR_ATTACHMENT;
        let can_write_blocks = image.shape().format.is_compressed()
            && !format.is_compressed()
            && image.shape().usage.intersects(writing);
        let mut view = Self {
            image,
            view_type: info.view_type,
            format,
            range,
            descriptor: None,
            can_write_blocks,
            sliced: None,
        };
        view.descriptor = view.describe(info.components, conversion);
        Ok(view)
    }

    /// Hides the levels below `min_lod`, which counts from the image's first.
    pub fn set_min_lod(&mut self, min_lod: f32) {
        let Some(descriptor) = &mut self.descriptor else { return };
        let min_lod = min_lod - self.range.base_mip_level as f32;
        if min_lod > 0.0 && descriptor.levels > 1 {
            descriptor.min_lod = min_lod.min((descriptor.levels - 1) as f32);
            descriptor.key.flags |= ViewKey::MIN_LOD;
        }
    }

    /// Lets storage descriptors see at most `count` slices of a volume's first level, from `first` on.
    pub fn set_storage_slices(&mut self, first: u32, count: u32) {
        let descriptor = self.descriptor.and_then(|mut descriptor| {
            let depth = descriptor.extent[2].saturating_sub(first).min(count);
            (depth > 0).then(|| {
                descriptor.extent[2] = depth;
                if descriptor.key.has(ViewKey::SPARSE) {
                    descriptor.first_slice += first;
                } else {
                    descriptor.level_offsets[0] += first * descriptor.slice_pitches[0];
                }
                descriptor.levels = 1;
                descriptor.key.flags &= !(ViewKey::MIPMAPPED | ViewKey::MIN_LOD);
                descriptor
            })
        });
        let sliced = Self { image: self.image.clone(), descriptor, sliced: None, ..*self };
        self.sliced = Some(Arc::new(sliced));
    }

    /// The view that a descriptor of this type shows.
    pub fn seen_as(self: &Arc<Self>, kind: vk::DescriptorType) -> &Arc<Self> {
        self.sliced.as_ref().filter(|_| kind == vk::DescriptorType::STORAGE_IMAGE).unwrap_or(self)
    }

    pub fn image(&self) -> &Image {
        &self.image
    }

    /// Whether this is an uncompressed view of a compressed image. A write through one leaves the
    /// image's decoded copy out of date.
    pub fn can_write_blocks(&self) -> bool {
        self.can_write_blocks
    }

    /// What goes in a descriptor set: the address of the descriptor, or zero.
    pub fn descriptor_address(&self) -> u64 {
        self.descriptor.as_ref().map_or(0, |descriptor| std::ptr::from_ref(descriptor) as u64)
    }

    pub fn descriptor(&self) -> Option<&ImageDescriptor> {
        self.descriptor.as_ref()
    }

    /// The view's layers at its first level, in the view's format. `aspect` picks depth or stencil,
    /// whichever aspects the view was made with; `None` if the image lacks it or has no memory.
    pub fn attachment(&self, aspect: vk::ImageAspectFlags) -> Option<Surface> {
        if !self.format.aspects().contains(aspect) {
            return None;
        }
        let is_color = aspect == vk::ImageAspectFlags::COLOR;
        let stored = if is_color { self.range.aspect_mask } else { aspect };
        let plane = self.image.shape().format.plane_of(stored);
        let surface = self.surface(plane, 0, self.format.aspect_format(aspect))?;
        surface.format().is_plain().then_some(surface)
    }

    /// The view's layers at one of its levels, read as `format` if that has the plane's texel size.
    fn surface(&self, plane: usize, level: u32, format: &'static Format) -> Option<Surface> {
        let level = self.range.base_mip_level.checked_add(level)?;
        let surface = self.image.plane_surface(plane, level)?.read_as(format)?;
        match self.view_type {
            vk::ImageViewType::TYPE_3D => Some(surface),
            _ => surface.slices(self.range.base_array_layer, self.range.layer_count),
        }
    }

    /// The format that shaders decode, and a surface for each entry of the descriptor's tables.
    fn sampled_surfaces(&self) -> Option<(&'static Format, Vec<Surface>)> {
        let stored = self.image.shape().format;
        if self.format.is_ycbcr() {
            let planes = 0..self.format.plane_count();
            let surfaces =
                planes.map(|plane| self.surface(plane, 0, self.format.plane_format(plane)));
            return (stored.kind == self.format.kind)
                .then_some((self.format, surfaces.collect::<Option<_>>()?));
        }
        let (plane, format) = match self.format.kind {
            Kind::Compressed { .. } => {
                (self.image.decoded_plane(self.format)?, self.format.decoded())
            }
            _ => (
                stored.plane_of(self.range.aspect_mask),
                self.format.aspect_format(self.range.aspect_mask),
            ),
        };
        // Generated code finds a level's size by halving the first level's. That is wrong for counts
        // of blocks, and for the slices of a volume seen as layers, so such views get one level.
        let halves = self.image.layout().planes[plane].format.block == [1, 1] && !stored.is_ycbcr();
        let is_slices = self.image.image_type == vk::ImageType::TYPE_3D
            && self.view_type != vk::ImageViewType::TYPE_3D;
        let levels = if halves && !is_slices { self.range.level_count } else { 1 };
        let surfaces = (0..levels).map(|level| self.surface(plane, level, format));
        Some((format, surfaces.collect::<Option<_>>()?))
    }

    fn describe(
        &self,
        components: vk::ComponentMapping,
        conversion: Option<&YcbcrConversion>,
    ) -> Option<ImageDescriptor> {
        use vk::ImageViewType as View;
        let (format, surfaces) = self.sampled_surfaces()?;
        let first = *surfaces.first()?.layout();
        let is_volume = self.view_type == View::TYPE_3D;
        let is_sound = match self.view_type {
            View::CUBE | View::CUBE_ARRAY => {
                first.slices >= CUBE_FACES && first.width == first.height
            }
            View::TYPE_3D => self.image.shape().layers == 1,
            other => (0..i32::from(ViewKey::BUFFER)).contains(&other.as_raw()),
        };
        let mut descriptor = ImageDescriptor {
            extent: [first.width, first.height, if is_volume { first.slices } else { 1 }],
            layers: if is_volume { 1 } else { first.slices },
            levels: surfaces.len() as u32,
            samples: first.samples,
            sample_pitch: first.sample_pitch as u32,
            size: surfaces[0].memory().size() as u32,
            ..ImageDescriptor::zeroed()
        };
        if format.is_ycbcr() {
            descriptor.extent[0] = self.image.shape().level_extent(self.range.base_mip_level)[0];
            descriptor.levels = 1;
        }
        for (address, surface) in descriptor.planes.iter_mut().zip(&surfaces) {
            *address = surface.memory().address();
        }
        for (entry, surface) in surfaces.iter().enumerate() {
            descriptor.level_offsets[entry] = surface.layout().offset as u32;
            descriptor.row_pitches[entry] = surface.layout().row_pitch as u32;
            descriptor.slice_pitches[entry] = surface.layout().slice_pitch as u32;
        }
        let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
        descriptor.key = ViewKey {
            format: format.index,
            view_type: self.view_type.as_raw() as u8,
            swizzle: conversion
                .map_or_else(|| swizzle(components), |conversion| conversion.swizzle),
            flags: flag(descriptor.levels > 1, ViewKey::MIPMAPPED)
                | flag(first.samples > 1, ViewKey::MULTISAMPLED),
            conversion: conversion.map_or(0, |conversion| conversion.bits),
        };
        if let Some(tiling) = first.tiling {
            descriptor.key.flags |= ViewKey::SPARSE;
            descriptor.residency = surfaces[0].residency()?;
            descriptor.first_slice = tiling.first_slice;
            descriptor.tile_shifts = tiling.shifts.map(u32::from);
            descriptor.tile_shift = tiling.tile_shift.into();
        }
        is_sound.then_some(descriptor)
    }
}

/// Keep it in an `Arc`: generated code holds the address of its descriptor.
#[derive(Debug)]
pub struct BufferView {
    /// Held so that the descriptor's address stays valid.
    _memory: MemoryRange,
    descriptor: ImageDescriptor,
}

impl BufferView {
    /// `memory` is the view's part of the buffer.
    pub fn new(memory: MemoryRange, format: vk::Format) -> Result<Self, vk::Result> {
        let format = Format::of(format)
            .filter(|format| format.is_plain())
            .ok_or(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)?;
        let elements =
            (memory.size() / u64::from(format.bytes)).min(MAX_TEXEL_BUFFER_ELEMENTS.into()) as u32;
        let mut descriptor = ImageDescriptor {
            key: ViewKey {
                format: format.index,
                view_type: ViewKey::BUFFER,
                swizzle: ViewKey::IDENTITY,
                ..ViewKey::default()
            },
            planes: [memory.address(), 0, 0],
            extent: [elements, 1, 1],
            layers: 1,
            levels: 1,
            samples: 1,
            size: elements * format.bytes,
            ..ImageDescriptor::zeroed()
        };
        if let Some((residency, start)) = memory.residency() {
            // Offsets count from the start of a block, so that they also find its word.
            descriptor.key.flags |= ViewKey::SPARSE;
            descriptor.residency = residency;
            descriptor.tile_shift = cranepipe_format::SPARSE_BLOCK_BYTES.ilog2();
            descriptor.planes[0] -= u64::from(start);
            descriptor.level_offsets[0] = start;
            descriptor.size += start;
        }
        Ok(Self { _memory: memory, descriptor })
    }

    /// What goes in a descriptor set.
    pub fn descriptor_address(&self) -> u64 {
        std::ptr::from_ref(&self.descriptor) as u64
    }

    pub fn descriptor(&self) -> &ImageDescriptor {
        &self.descriptor
    }
}

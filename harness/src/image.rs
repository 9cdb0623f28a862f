//! Images, their views, and samplers. Between commands, every image is in the general layout.

use anyhow::{Context, Result};
use ash::vk;
use bytemuck::Pod;

use crate::{Gpu, Owned, format};

/// The shape of an image. Start from [`Self::new`] and change what differs.
#[derive(Clone, Copy, Debug)]
pub struct ImageDescription {
    pub format: vk::Format,
    /// The type of the whole-image view, which decides the image's own type.
    pub view_type: vk::ImageViewType,
    pub extent: [u32; 3],
    pub levels: u32,
    pub layers: u32,
    pub samples: vk::SampleCountFlags,
    /// Empty means every usage that the format supports. Transfers are always allowed.
    pub usage: vk::ImageUsageFlags,
    pub flags: vk::ImageCreateFlags,
}

impl ImageDescription {
    /// A 2D image of one level, layer and sample.
    pub fn new(format: vk::Format, width: u32, height: u32) -> Self {
        Self {
            format,
            view_type: vk::ImageViewType::TYPE_2D,
            extent: [width, height, 1],
            levels: 1,
            layers: 1,
            samples: vk::SampleCountFlags::TYPE_1,
            usage: vk::ImageUsageFlags::empty(),
            flags: vk::ImageCreateFlags::empty(),
        }
    }

    /// The same image with every mip level.
    pub fn mipmapped(self) -> Self {
        let longest_side = self.extent.into_iter().fold(1, u32::max);
        Self { levels: longest_side.ilog2() + 1, ..self }
    }

    pub fn level_extent(&self, level: u32) -> vk::Extent3D {
        let [width, height, depth] = self.extent.map(|size| (size >> level).max(1));
        vk::Extent3D { width, height, depth }
    }

    fn check(&self, limits: &vk::ImageFormatProperties) -> Result<(), vk::Result> {
        let vk::Extent3D { width, height, depth } = limits.max_extent;
        let mut sizes = self.extent.into_iter().zip([width, height, depth]);
        let fits = sizes.all(|(size, most)| size <= most)
            && self.levels <= limits.max_mip_levels
            && self.layers <= limits.max_array_layers
            && limits.sample_counts.contains(self.samples);
        if fits { Ok(()) } else { Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED) }
    }

    /// Every aspect, level and layer.
    pub fn whole_range(&self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default()
            .aspect_mask(format::aspects(self.format))
            .level_count(self.levels)
            .layer_count(self.layers)
    }

    /// Every layer of one level.
    pub fn level_layers(
        &self,
        aspect: vk::ImageAspectFlags,
        level: u32,
    ) -> vk::ImageSubresourceLayers {
        vk::ImageSubresourceLayers::default()
            .aspect_mask(aspect)
            .mip_level(level)
            .layer_count(self.layers)
    }

    /// The colour aspect, else the depth aspect, else the stencil aspect.
    pub fn main_aspect(&self) -> vk::ImageAspectFlags {
        let aspects = format::aspects(self.format);
        if aspects.contains(vk::ImageAspectFlags::DEPTH) {
            vk::ImageAspectFlags::DEPTH
        } else {
            aspects
        }
    }
}

/// An optimally tiled image in memory of its own. Clones share it.
#[derive(Clone)]
pub struct Image {
    handle: Owned<vk::Image>,
    /// `None` for a sparse image, which the caller binds.
    _memory: Option<Owned<vk::DeviceMemory>>,
    description: ImageDescription,
}

#[derive(Clone)]
pub struct ImageView {
    handle: Owned<vk::ImageView>,
    image: Image,
    format: vk::Format,
    range: vk::ImageSubresourceRange,
}

pub type Sampler = Owned<vk::Sampler>;

impl Gpu {
    /// An image with undefined contents.
    pub fn image(&self, description: &ImageDescription) -> Result<Image> {
        use vk::ImageViewType as View;
        let (image_type, flags) = match description.view_type {
            View::TYPE_1D | View::TYPE_1D_ARRAY => (vk::ImageType::TYPE_1D, description.flags),
            View::TYPE_3D => (vk::ImageType::TYPE_3D, description.flags),
            View::CUBE | View::CUBE_ARRAY => {
                (vk::ImageType::TYPE_2D, description.flags | vk::ImageCreateFlags::CUBE_COMPATIBLE)
            }
            _ => (vk::ImageType::TYPE_2D, description.flags),
        };
        let usage = if description.usage.is_empty() {
            self.supported_usage(description)
        } else {
            description.usage
        };
        let info = vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(image_type)
            .format(description.format)
            .extent(description.level_extent(0))
            .mip_levels(description.levels)
            .array_layers(description.layers)
            .samples(description.samples)
            .usage(usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        let device = self.raw();
        // SAFETY: the query rejects formats that the device lacks, and the memory meets the
        // image's requirements.
        let image = unsafe {
            self.instance()
                .get_physical_device_image_format_properties(
                    self.physical_device(),
                    info.format,
                    image_type,
                    info.tiling,
                    info.usage,
                    flags,
                )
                .and_then(|limits| description.check(&limits))
                .with_context(|| format!("the device cannot make {description:?}"))?;
            let handle = self.adopt(
                "vkCreateImage",
                device.create_image(&info, None),
                ash::Device::destroy_image,
            )?;
            let mut memory = None;
            if !flags.contains(vk::ImageCreateFlags::SPARSE_BINDING) {
                let requirements = device.get_image_memory_requirements(handle.raw());
                let memory =
                    memory.insert(self.allocate(requirements, vk::MemoryAllocateFlags::empty())?);
                device
                    .bind_image_memory(handle.raw(), memory.raw(), 0)
                    .context("vkBindImageMemory")?;
            }
            Image { handle, _memory: memory, description: *description }
        };
        self.run(|commands| {
            commands.change_layout(
                &image,
                0..description.levels,
                vk::ImageLayout::UNDEFINED,
                vk::ImageLayout::GENERAL,
            );
        })?;
        Ok(image)
    }

    /// An image whose first level holds `texels`, tightly packed.
    pub fn image_with<T: Pod>(
        &self,
        description: &ImageDescription,
        texels: &[T],
    ) -> Result<Image> {
        let image = self.image(description)?;
        image.write_level(description.main_aspect(), 0, texels)?;
        Ok(image)
    }

    pub fn sampler(&self, info: &vk::SamplerCreateInfo) -> Result<Sampler> {
        // SAFETY: ash's builder ties any chained structure to `info`.
        unsafe {
            self.adopt(
                "vkCreateSampler",
                self.raw().create_sampler(info, None),
                ash::Device::destroy_sampler,
            )
        }
    }

    /// A sampler that uses one filter within and between all levels, and one address mode.
    pub fn simple_sampler(
        &self,
        filter: vk::Filter,
        address: vk::SamplerAddressMode,
    ) -> Result<Sampler> {
        let between_levels = match filter {
            vk::Filter::NEAREST => vk::SamplerMipmapMode::NEAREST,
            _ => vk::SamplerMipmapMode::LINEAR,
        };
        self.sampler(
            &vk::SamplerCreateInfo::default()
                .mag_filter(filter)
                .min_filter(filter)
                .mipmap_mode(between_levels)
                .address_mode_u(address)
                .address_mode_v(address)
                .address_mode_w(address)
                .max_lod(vk::LOD_CLAMP_NONE),
        )
    }

    fn supported_usage(&self, description: &ImageDescription) -> vk::ImageUsageFlags {
        use vk::{FormatFeatureFlags as Feature, ImageUsageFlags as Usage};
        let mut features = self.format_properties(description.format).optimal_tiling_features;
        if !self.properties().limits.storage_image_sample_counts.contains(description.samples) {
            features &= !Feature::STORAGE_IMAGE;
        }
        let usages = [
            (Feature::SAMPLED_IMAGE, Usage::SAMPLED),
            (Feature::STORAGE_IMAGE, Usage::STORAGE),
            (Feature::COLOR_ATTACHMENT, Usage::COLOR_ATTACHMENT | Usage::INPUT_ATTACHMENT),
            (
                Feature::DEPTH_STENCIL_ATTACHMENT,
                Usage::DEPTH_STENCIL_ATTACHMENT | Usage::INPUT_ATTACHMENT,
            ),
        ];
        let mut supported = Usage::empty();
        for (feature, usage) in usages {
            if features.contains(feature) {
                supported |= usage;
            }
        }
        supported
    }
}

impl Image {
    pub fn raw(&self) -> vk::Image {
        self.handle.raw()
    }

    pub fn description(&self) -> &ImageDescription {
        &self.description
    }

    /// A view of the whole image, with all its aspects.
    pub fn view(&self) -> Result<ImageView> {
        self.view_with(|info| info)
    }

    /// A view that differs from the whole-image one: in type, format, swizzle or range.
    pub fn view_with<'a>(
        &self,
        change: impl FnOnce(vk::ImageViewCreateInfo<'a>) -> vk::ImageViewCreateInfo<'a>,
    ) -> Result<ImageView> {
        let whole = vk::ImageViewCreateInfo::default()
            .view_type(self.description.view_type)
            .format(self.description.format)
            .subresource_range(self.description.whole_range());
        let info = change(whole).image(self.raw());
        let gpu = self.handle.gpu();
        // SAFETY: the view keeps the image alive.
        let handle = unsafe {
            gpu.adopt(
                "vkCreateImageView",
                gpu.raw().create_image_view(&info, None),
                ash::Device::destroy_image_view,
            )
        }?;
        Ok(ImageView {
            handle,
            image: self.clone(),
            format: info.format,
            range: info.subresource_range,
        })
    }

    /// Uploads every layer of one level from tightly packed texels or blocks.
    pub fn write_level<T: Pod>(
        &self,
        aspect: vk::ImageAspectFlags,
        level: u32,
        texels: &[T],
    ) -> Result<()> {
        if let Some(size) = self.level_size(aspect, level) {
            let given = size_of_val(texels);
            anyhow::ensure!(
                given >= size,
                "level {level} of the image takes {size} bytes, not {given}"
            );
        }
        let gpu = self.handle.gpu();
        let staging = gpu.buffer_with(texels)?;
        gpu.run(|commands| commands.copy_buffer_to_image(&staging, self, aspect, level))
    }

    /// Reads back every layer of one level, tightly packed.
    pub fn read_level<T: Pod>(&self, aspect: vk::ImageAspectFlags, level: u32) -> Result<Vec<T>> {
        let size = (self.level_size(aspect, level))
            .with_context(|| format!("{:?} has no texel size", self.description.format))?;
        let gpu = self.handle.gpu();
        let staging = gpu.buffer(size)?;
        gpu.run(|commands| commands.copy_image_to_buffer(self, aspect, level, &staging))?;
        Ok(staging.read())
    }

    /// Reads back the first level's colour or depth.
    pub fn read<T: Pod>(&self) -> Result<Vec<T>> {
        self.read_level(self.description.main_aspect(), 0)
    }

    fn level_size(&self, aspect: vk::ImageAspectFlags, level: u32) -> Option<usize> {
        let extent = self.description.level_extent(level);
        let counts = [extent.width, extent.height, extent.depth, self.description.layers];
        let texels: usize = counts.iter().map(|&count| count as usize).product();
        Some(texels * format::texel_size(self.description.format, aspect)?)
    }
}

impl ImageView {
    pub fn raw(&self) -> vk::ImageView {
        self.handle.raw()
    }

    pub fn image(&self) -> &Image {
        &self.image
    }

    pub fn format(&self) -> vk::Format {
        self.format
    }

    pub fn range(&self) -> vk::ImageSubresourceRange {
        self.range
    }
}

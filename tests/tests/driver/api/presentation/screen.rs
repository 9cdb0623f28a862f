//! A surface and a swapchain on it, for the tests of every platform.

use std::ffi::CStr;

use ash::prelude::VkResult;
use ash::{ext, khr};

use super::*;

pub const FOREVER: u64 = u64::MAX;

/// A device that can present to the surfaces of `platform`.
pub fn gpu_for(platform: &CStr) -> TestGpu {
    let instance_extensions = [
        khr::surface::NAME,
        khr::get_surface_capabilities2::NAME,
        ext::surface_maintenance1::NAME,
        ext::swapchain_colorspace::NAME,
        platform,
    ];
    let extensions = [
        khr::swapchain::NAME,
        khr::incremental_present::NAME,
        khr::present_id::NAME,
        khr::present_wait::NAME,
        ext::swapchain_maintenance1::NAME,
        ext::hdr_metadata::NAME,
    ];
    gpu_with(Options {
        validation: true,
        instance_extensions: instance_extensions.map(Into::into).into(),
        extensions: extensions.map(Into::into).into(),
        ..Options::default()
    })
}

pub struct Surface<'a> {
    pub gpu: &'a Gpu,
    pub raw: vk::SurfaceKHR,
    pub commands: khr::surface::Instance,
}

impl<'a> Surface<'a> {
    /// # Safety
    /// `raw` must be a surface of this instance that nothing else destroys, and its window system
    /// connection must outlive the result.
    pub unsafe fn own(gpu: &'a Gpu, raw: vk::SurfaceKHR) -> Self {
        Self { gpu, raw, commands: khr::surface::Instance::new(gpu.entry(), gpu.instance()) }
    }

    pub fn headless(gpu: &'a Gpu) -> Self {
        let platform = ext::headless_surface::Instance::new(gpu.entry(), gpu.instance());
        // SAFETY: the surface is new.
        unsafe {
            Self::own(gpu, platform.create_headless_surface(&Default::default(), None).unwrap())
        }
    }

    pub fn is_supported(&self) -> VkResult<bool> {
        // SAFETY: the surface is alive.
        unsafe {
            self.commands.get_physical_device_surface_support(
                self.gpu.physical_device(),
                0,
                self.raw,
            )
        }
    }

    pub fn capabilities(&self) -> VkResult<vk::SurfaceCapabilitiesKHR> {
        // SAFETY: the surface is alive.
        unsafe {
            self.commands
                .get_physical_device_surface_capabilities(self.gpu.physical_device(), self.raw)
        }
    }

    pub fn formats(&self) -> Vec<vk::Format> {
        // SAFETY: the surface is alive.
        let formats = unsafe {
            self.commands.get_physical_device_surface_formats(self.gpu.physical_device(), self.raw)
        };
        formats.unwrap().iter().map(|format| format.format).collect()
    }

    /// For an opaque FIFO swapchain with the fewest images.
    pub fn swapchain_info(
        &self,
        format: vk::Format,
        [width, height]: [u32; 2],
    ) -> vk::SwapchainCreateInfoKHR<'static> {
        vk::SwapchainCreateInfoKHR::default()
            .surface(self.raw)
            .min_image_count(self.capabilities().unwrap().min_image_count)
            .image_format(format)
            .image_extent(vk::Extent2D { width, height })
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .pre_transform(vk::SurfaceTransformFlagsKHR::IDENTITY)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(vk::PresentModeKHR::FIFO)
    }

    pub fn swapchain(&self, info: &vk::SwapchainCreateInfoKHR) -> Swapchain<'_> {
        let commands = khr::swapchain::Device::new(self.gpu.instance(), self.gpu.raw());
        // SAFETY: the swapchain borrows its surface, and is destroyed when it is dropped.
        unsafe {
            let raw = commands.create_swapchain(info, None).unwrap();
            let images = commands.get_swapchain_images(raw).unwrap();
            Swapchain { gpu: self.gpu, raw, commands, images, extent: info.image_extent }
        }
    }
}

impl Drop for Surface<'_> {
    fn drop(&mut self) {
        // SAFETY: its swapchains borrowed it, so they are gone.
        unsafe { self.commands.destroy_surface(self.raw, None) };
    }
}

pub struct Swapchain<'a> {
    gpu: &'a Gpu,
    pub raw: vk::SwapchainKHR,
    commands: khr::swapchain::Device,
    pub images: Vec<vk::Image>,
    extent: vk::Extent2D,
}

impl Swapchain<'_> {
    pub fn acquire(&self, timeout: u64) -> VkResult<u32> {
        let acquired = fence(self.gpu);
        // SAFETY: the fence lives until it is signalled.
        let (index, _) = unsafe {
            self.commands.acquire_next_image(self.raw, timeout, Default::default(), acquired.raw())
        }?;
        wait(self.gpu, &acquired, LONG)?;
        Ok(index)
    }

    /// Fills an acquired image with `pixels`, which are in its format.
    pub fn paint<T: bytemuck::Pod>(&self, index: u32, pixels: &[T]) {
        use vk::ImageLayout as Layout;
        let image = self.images[index as usize];
        let buffer = self.gpu.buffer_with(pixels).unwrap();
        let color = vk::ImageAspectFlags::COLOR;
        let range =
            vk::ImageSubresourceRange::default().aspect_mask(color).level_count(1).layer_count(1);
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(color).layer_count(1);
        let copy = vk::BufferImageCopy::default()
            .image_subresource(layers)
            .image_extent(self.extent.into());
        let change = vk::ImageMemoryBarrier::default().image(image).subresource_range(range);
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let record = |commands: &mut Commands| {
            let (device, handle) = commands.raw();
            // SAFETY: the command buffer is recording, and the image is acquired.
            unsafe {
                let barrier = |change| {
                    device.cmd_pipeline_barrier(
                        handle,
                        all,
                        all,
                        Default::default(),
                        &[],
                        &[],
                        &[change],
                    )
                };
                barrier(change.new_layout(Layout::TRANSFER_DST_OPTIMAL));
                device.cmd_copy_buffer_to_image(
                    handle,
                    buffer.raw(),
                    image,
                    Layout::TRANSFER_DST_OPTIMAL,
                    &[copy],
                );
                barrier(
                    change
                        .old_layout(Layout::TRANSFER_DST_OPTIMAL)
                        .new_layout(Layout::PRESENT_SRC_KHR),
                );
            }
        };
        self.gpu.run(record).unwrap();
    }

    /// Adds the image to `info` and presents it. Says whether the swapchain is suboptimal.
    pub fn present(&self, index: u32, info: vk::PresentInfoKHR) -> VkResult<bool> {
        let swapchains = [self.raw];
        let indices = [index];
        let info = info.swapchains(&swapchains).image_indices(&indices);
        // SAFETY: each test presents only images that it has acquired.
        unsafe { self.commands.queue_present(*self.gpu.queue(), &info) }
    }

    /// Takes one frame all the way, and lets the queue finish with it.
    pub fn show_with<T: bytemuck::Pod>(
        &self,
        pixels: &[T],
        info: vk::PresentInfoKHR,
    ) -> VkResult<bool> {
        let index = self.acquire(FOREVER)?;
        self.paint(index, pixels);
        let result = self.present(index, info);
        // SAFETY: only this thread uses the device.
        unsafe { self.gpu.raw().device_wait_idle() }?;
        result
    }

    pub fn show<T: bytemuck::Pod>(&self, pixels: &[T]) -> VkResult<bool> {
        self.show_with(pixels, vk::PresentInfoKHR::default())
    }
}

impl Drop for Swapchain<'_> {
    fn drop(&mut self) {
        // SAFETY: the work that painted its images has finished.
        unsafe { self.commands.destroy_swapchain(self.raw, None) };
    }
}

/// Red, green, blue and alpha that differ from pixel to pixel.
pub fn pattern([width, height]: [u32; 2], seed: u64) -> Vec<[u8; 4]> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..width * height).map(|_| random.u32(..).to_le_bytes()).collect()
}

/// The pixels as integers, with each channel rounded to the width of its mask.
pub fn packed(pixels: &[[u8; 4]], masks: [u32; 4]) -> Vec<u32> {
    let channel = |value: u8, mask: u32| {
        let shift = mask.trailing_zeros() % u32::BITS;
        ((f64::from(value) / 255.0 * f64::from(mask >> shift)).round() as u32) << shift
    };
    let pack =
        |pixel: &[u8; 4]| pixel.iter().zip(masks).map(|(&value, mask)| channel(value, mask)).sum();
    pixels.iter().map(pack).collect()
}

pub const XRGB8888: [u32; 4] = [0xff_0000, 0xff00, 0xff, 0];
pub const ARGB8888: [u32; 4] = [0xff_0000, 0xff00, 0xff, 0xff00_0000];
pub const XRGB2101010: [u32; 4] = [0x3ff0_0000, 0xf_fc00, 0x3ff, 0];
pub const RGB565: [u32; 4] = [0xf800, 0x7e0, 0x1f, 0];

pub fn halves(words: &[u32]) -> Vec<u16> {
    words.iter().map(|&word| word as u16).collect()
}

/// The pixels of a picture whose rows may be padded.
pub fn unpadded(bytes: &[u8], pixel_size: usize, [width, height]: [u32; 2]) -> Vec<u32> {
    let rows = bytes.chunks_exact(bytes.len() / height as usize);
    let pixels = rows.flat_map(|row| row.chunks_exact(pixel_size).take(width as usize));
    pixels.map(|pixel| pixel.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte))).collect()
}

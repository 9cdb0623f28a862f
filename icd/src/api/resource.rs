//! Buffers, images, their views, and samplers.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::Buffer;
use cranepipe_memory::{BufferView, Image, ImageView, Sampler, YcbcrConversion};

use super::device::Device;
use super::physical_device::stencil_usage;
use super::{Allocator, hand_out};
use crate::handle::Handle;
use crate::pointers::find;

pub fn create_buffer(
    _: vk::Device,
    info: &vk::BufferCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::Buffer,
) -> VkResult<()> {
    hand_out(out, allocator, Buffer::new(info.size)?)
}

pub unsafe fn create_buffer_view(
    _: vk::Device,
    info: &vk::BufferViewCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::BufferView,
) -> VkResult<()> {
    hand_out(
        out,
        allocator,
        BufferView::new(info.buffer.get().range(info.offset, info.range), info.format)?,
    )
}

pub unsafe fn new_image(info: &vk::ImageCreateInfo<'_>) -> VkResult<Image> {
    Image::new(info, stencil_usage(info.format, info.p_next))
}

pub unsafe fn create_image(
    _: vk::Device,
    info: &vk::ImageCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::Image,
) -> VkResult<()> {
    hand_out(out, allocator, new_image(info)?)
}

pub fn subresource_layout(
    _: vk::Device,
    image: &Arc<Image>,
    subresource: &vk::ImageSubresource,
    out: &mut vk::SubresourceLayout,
) {
    *out = image.subresource_layout(*subresource);
}

pub fn subresource_layout2(
    _: vk::Device,
    image: &Arc<Image>,
    subresource: &vk::ImageSubresource2KHR<'_>,
    out: &mut vk::SubresourceLayout2KHR<'_>,
) {
    out.subresource_layout = image.subresource_layout(subresource.image_subresource);
}

pub unsafe fn device_subresource_layout(
    _: vk::Device,
    info: &vk::DeviceImageSubresourceInfoKHR<'_>,
    out: &mut vk::SubresourceLayout2KHR<'_>,
) {
    let subresource = (*info.p_subresource).image_subresource;
    let layout = new_image(&*info.p_create_info).map(|image| image.subresource_layout(subresource));
    out.subresource_layout = layout.unwrap_or_default();
}

pub unsafe fn create_image_view(
    device: &Device,
    info: &vk::ImageViewCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::ImageView,
) -> VkResult<()> {
    let conversion = find::<vk::SamplerYcbcrConversionInfo>(info.p_next);
    let conversion = conversion.and_then(|info| info.conversion.try_get());
    let mut view = ImageView::new(info.image.get().clone(), info, conversion)?;
    if let Some(clamp) = find::<vk::ImageViewMinLodCreateInfoEXT>(info.p_next) {
        view.set_min_lod(clamp.min_lod);
    }
    if let Some(slices) = find::<vk::ImageViewSlicedCreateInfoEXT>(info.p_next) {
        view.set_storage_slices(slices.slice_offset, slices.slice_count);
    }
    device.engine.add_view(&view);
    hand_out(out, allocator, view)
}

pub unsafe fn create_sampler(
    _: vk::Device,
    info: &vk::SamplerCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::Sampler,
) -> VkResult<()> {
    let reduction = find::<vk::SamplerReductionModeCreateInfo>(info.p_next);
    let reduction = reduction.map(|info| info.reduction_mode).unwrap_or_default();
    let border = find::<vk::SamplerCustomBorderColorCreateInfoEXT>(info.p_next);
    let border = border.map(|info| info.custom_border_color.uint32).unwrap_or_default();
    hand_out(out, allocator, Sampler::new(info, reduction, border))
}

pub fn create_ycbcr_conversion(
    _: vk::Device,
    info: &vk::SamplerYcbcrConversionCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::SamplerYcbcrConversion,
) -> VkResult<()> {
    hand_out(out, allocator, YcbcrConversion::new(info))
}

//! Buffers, images, their views, and samplers.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::{Buffer, BufferShape};
use cranepipe_memory::{BufferView, Image, ImageView, Sampler, YcbcrConversion};

use super::device::Device;
use super::physical_device::stencil_usage;
use super::{Allocator, hand_out};
use crate::handle::Handle;
use crate::pointers::{find, find_mut};

pub unsafe fn buffer_shape(info: &vk::BufferCreateInfo<'_>) -> BufferShape {
    let external = find::<vk::ExternalMemoryBufferCreateInfo>(info.p_next);
    let handle_types = external.map(|external| external.handle_types).unwrap_or_default();
    let usage = match find::<vk::BufferUsageFlags2CreateInfoKHR>(info.p_next) {
        Some(wide) => wide.usage,
        None => vk::BufferUsageFlags2KHR::from_raw(info.usage.as_raw().into()),
    };
    BufferShape {
        size: info.size,
        is_sparse: info.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING),
        needs_slack: handle_types.contains(vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT)
            && usage.contains(vk::BufferUsageFlags2KHR::VERTEX_BUFFER),
        holds_structures: usage.contains(vk::BufferUsageFlags2KHR::ACCELERATION_STRUCTURE_STORAGE),
    }
}

pub unsafe fn create_buffer(
    _: vk::Device,
    info: &vk::BufferCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::Buffer,
) -> VkResult<()> {
    hand_out(out, allocator, Buffer::new(buffer_shape(info))?)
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
    let image = new_image(info)?;
    image.reserve().map_err(|_| vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
    hand_out(out, allocator, image)
}

pub fn subresource_layout(
    _: vk::Device,
    image: &Arc<Image>,
    subresource: &vk::ImageSubresource,
    out: &mut vk::SubresourceLayout,
) {
    *out = image.subresource_layout(*subresource);
}

pub unsafe fn subresource_layout2(
    _: vk::Device,
    image: &Arc<Image>,
    subresource: &vk::ImageSubresource2KHR<'_>,
    out: &mut vk::SubresourceLayout2KHR<'_>,
) {
    fill_layout(out, Some(image), subresource.image_subresource);
}

unsafe fn fill_layout(
    out: &mut vk::SubresourceLayout2KHR<'_>,
    image: Option<&Image>,
    subresource: vk::ImageSubresource,
) {
    out.subresource_layout =
        image.map(|image| image.subresource_layout(subresource)).unwrap_or_default();
    if let Some(copied) = find_mut::<vk::SubresourceHostMemcpySizeEXT>(out.p_next) {
        copied.size = image.map_or(0, |image| image.packed_size(subresource));
    }
}

pub unsafe fn device_subresource_layout(
    _: vk::Device,
    info: &vk::DeviceImageSubresourceInfoKHR<'_>,
    out: &mut vk::SubresourceLayout2KHR<'_>,
) {
    let subresource = (*info.p_subresource).image_subresource;
    fill_layout(out, new_image(&*info.p_create_info).ok().as_ref(), subresource);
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

//! Device memory, and what resources need of it.

use std::ffi::c_void;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::physical::{MEMORY_TYPE_COUNT, SPARSE_MEMORY};
use cranepipe_device::{Buffer, BufferShape, DeviceMemory};
use cranepipe_memory::{Allocation, Image};

use super::device::Device;
use super::resource::{buffer_shape, new_image};
use super::{Allocator, external, hand_out};
use crate::handle::Handle;
use crate::pointers::{array, find, find_mut};

pub unsafe fn allocate(
    device: &Device,
    info: &vk::MemoryAllocateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::DeviceMemory,
) -> VkResult<()> {
    let flags = find::<vk::MemoryAllocateFlagsInfo>(info.p_next).map(|info| info.flags);
    let flags = flags.unwrap_or_default();
    let memory = match external::allocate(device, info, flags)? {
        Some(memory) => memory,
        None if info.memory_type_index == SPARSE_MEMORY => {
            let allocation = Allocation::shareable(info.allocation_size).map_err(|error| {
                device
                    .messengers
                    .report(&format!("cannot allocate memory for sparse resources: {error}"));
                vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
            })?;
            DeviceMemory::of(allocation, flags)?
        }
        None => DeviceMemory::new(info.allocation_size, flags, &device.engine)?,
    };
    hand_out(out, allocator, memory)?;
    external::finish_allocation(info);
    Ok(())
}

pub unsafe fn free(device: &Device, handle: vk::DeviceMemory, allocator: Allocator) {
    if let Some(memory) = handle.try_get() {
        memory.retire(&device.engine);
    }
    handle.destroy_with(allocator);
}

pub fn map(
    _: vk::Device,
    memory: &DeviceMemory,
    offset: u64,
    size: u64,
    _: vk::MemoryMapFlags,
    out: &mut *mut c_void,
) -> VkResult<()> {
    let range = memory.range(offset, size);
    range.expose_to_host();
    *out = range.as_ptr().cast();
    Ok(())
}

pub unsafe fn map2(
    device: vk::Device,
    info: &vk::MemoryMapInfoKHR<'_>,
    out: &mut *mut c_void,
) -> VkResult<()> {
    map(device, info.memory.get(), info.offset, info.size, info.flags, out)
}

/// All memory is always mapped, and coherent, so there is nothing to undo or flush.
pub fn unmap(_: vk::Device, _: vk::DeviceMemory) {}

pub fn unmap2(_: vk::Device, _: *const vk::MemoryUnmapInfoKHR<'_>) -> VkResult<()> {
    Ok(())
}

pub fn synchronize_ranges(
    _: vk::Device,
    _: u32,
    _: *const vk::MappedMemoryRange<'_>,
) -> VkResult<()> {
    Ok(())
}

/// The system alone decides what is paged out.
pub fn set_priority(_: vk::Device, _: vk::DeviceMemory, _: f32) {}

pub fn commitment(_: vk::Device, memory: &DeviceMemory, out: &mut u64) {
    *out = memory.range(0, vk::WHOLE_SIZE).size();
}

pub fn peer_features(_: vk::Device, _: u32, _: u32, _: u32, out: &mut vk::PeerMemoryFeatureFlags) {
    use vk::PeerMemoryFeatureFlags as Peer;
    *out = Peer::COPY_SRC | Peer::COPY_DST | Peer::GENERIC_SRC | Peer::GENERIC_DST;
}

/// Addresses cannot be captured and replayed, which Vulkan reports as zero.
pub fn capture_address<Info>(_: vk::Device, _: *const Info) -> u64 {
    0
}

pub fn bind_buffer(
    device: &Device,
    buffer: &Buffer,
    memory: &DeviceMemory,
    offset: u64,
) -> VkResult<()> {
    let range = memory.buffer_range(buffer, offset);
    if range.size() < memory.range(offset, buffer.size()).size() {
        device.messengers.report("cannot bind a vertex buffer to the very end of imported host memory: it needs the size that vkGetBufferMemoryRequirements gives");
        return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
    }
    buffer.bind(&range);
    Ok(())
}

pub fn bind_image(
    _: vk::Device,
    image: &Arc<Image>,
    memory: &DeviceMemory,
    offset: u64,
) -> VkResult<()> {
    image.bind(vk::ImageAspectFlags::empty(), &memory.range(offset, vk::WHOLE_SIZE));
    Ok(())
}

unsafe fn report_bound(next: *const c_void) {
    if let Some(status) = find::<vk::BindMemoryStatusKHR>(next) {
        status.p_result.write(vk::Result::SUCCESS);
    }
}

pub unsafe fn bind_buffers(
    device: &Device,
    count: u32,
    infos: *const vk::BindBufferMemoryInfo<'_>,
) -> VkResult<()> {
    for info in array(infos, count) {
        bind_buffer(device, info.buffer.get(), info.memory.get(), info.memory_offset)?;
        report_bound(info.p_next);
    }
    Ok(())
}

pub unsafe fn bind_images(
    _: vk::Device,
    count: u32,
    infos: *const vk::BindImageMemoryInfo<'_>,
) -> VkResult<()> {
    for info in array(infos, count) {
        let plane = find::<vk::BindImagePlaneMemoryInfo>(info.p_next).map(|info| info.plane_aspect);
        let presentable = find::<vk::BindImageMemorySwapchainInfoKHR>(info.p_next)
            .and_then(|info| info.swapchain.try_get()?.memory(info.image_index));
        let memory = presentable
            .unwrap_or_else(|| info.memory.get().range(info.memory_offset, vk::WHOLE_SIZE));
        info.image.get().bind(plane.unwrap_or_default(), &memory);
        report_bound(info.p_next);
    }
    Ok(())
}

fn requirements((size, alignment): (u64, u64), is_sparse: bool) -> vk::MemoryRequirements {
    let memory_type_bits =
        if is_sparse { 1 << SPARSE_MEMORY } else { (1 << MEMORY_TYPE_COUNT) - 1 };
    vk::MemoryRequirements { size, alignment, memory_type_bits }
}

fn of_buffer(shape: BufferShape) -> vk::MemoryRequirements {
    requirements(shape.memory_requirements(), shape.is_sparse)
}

fn of_image(image: &Image, plane: vk::ImageAspectFlags) -> vk::MemoryRequirements {
    requirements(image.memory_requirements(plane), image.is_sparse())
}

unsafe fn fill_requirements(out: &mut vk::MemoryRequirements2<'_>, needs: vk::MemoryRequirements) {
    out.memory_requirements = needs;
    if let Some(dedicated) = find_mut::<vk::MemoryDedicatedRequirements>(out.p_next) {
        dedicated.prefers_dedicated_allocation = vk::FALSE;
        dedicated.requires_dedicated_allocation = vk::FALSE;
    }
}

pub fn buffer_requirements(_: vk::Device, buffer: &Buffer, out: &mut vk::MemoryRequirements) {
    *out = of_buffer(buffer.shape());
}

pub unsafe fn buffer_requirements2(
    _: vk::Device,
    info: &vk::BufferMemoryRequirementsInfo2<'_>,
    out: &mut vk::MemoryRequirements2<'_>,
) {
    fill_requirements(out, of_buffer(info.buffer.get().shape()));
}

pub unsafe fn device_buffer_requirements(
    _: vk::Device,
    info: &vk::DeviceBufferMemoryRequirements<'_>,
    out: &mut vk::MemoryRequirements2<'_>,
) {
    fill_requirements(out, of_buffer(buffer_shape(&*info.p_create_info)));
}

pub fn image_requirements(_: vk::Device, image: &Arc<Image>, out: &mut vk::MemoryRequirements) {
    *out = of_image(image, vk::ImageAspectFlags::empty());
}

pub unsafe fn image_requirements2(
    _: vk::Device,
    info: &vk::ImageMemoryRequirementsInfo2<'_>,
    out: &mut vk::MemoryRequirements2<'_>,
) {
    let plane =
        find::<vk::ImagePlaneMemoryRequirementsInfo>(info.p_next).map(|info| info.plane_aspect);
    fill_requirements(out, of_image(info.image.get(), plane.unwrap_or_default()));
}

pub unsafe fn device_image_requirements(
    _: vk::Device,
    info: &vk::DeviceImageMemoryRequirements<'_>,
    out: &mut vk::MemoryRequirements2<'_>,
) {
    // An image that cannot be made asks for more than can be allocated.
    const TOO_LARGE: u64 = 1 << 62;
    let impossible = requirements((TOO_LARGE, cranepipe_format::IMAGE_ALIGNMENT), false);
    let image = new_image(&*info.p_create_info);
    fill_requirements(out, image.map_or(impossible, |image| of_image(&image, info.plane_aspect)));
}

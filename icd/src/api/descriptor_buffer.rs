//! Descriptor buffers: getting descriptors' bytes, binding them, and ending them with their resources.

use std::ffi::c_void;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, DescriptorType as Type, Handle as _};
use cranepipe_device::{CommandBuffer, PipelineLayout};
use cranepipe_memory::{Directory, OutOfMemory, SealedDescriptor, SetLayout, TABLE_ENTRIES};

use super::Allocator;
use super::binding::stages_of;
use super::device::Device;
use crate::handle::Handle;
use crate::pointers::array;

pub fn layout_size(_: vk::Device, layout: &Arc<SetLayout>, out: &mut u64) {
    *out = layout.size().into();
}

pub fn binding_offset(_: vk::Device, layout: &Arc<SetLayout>, binding: u32, out: &mut u64) {
    *out = layout.offset_of(binding).into();
}

unsafe fn describe(
    directory: &Directory,
    info: &vk::DescriptorGetInfoEXT<'_>,
) -> Result<SealedDescriptor, OutOfMemory> {
    // These members of the union are pointers, which are null for a null descriptor.
    let range = || info.data.p_uniform_buffer.as_ref().copied().unwrap_or_default();
    let image = || info.data.p_sampled_image.as_ref().copied().unwrap_or_default();
    match info.ty {
        Type::UNIFORM_BUFFER | Type::STORAGE_BUFFER => {
            directory.describe_buffer(range().address, range().range)
        }
        Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => {
            directory.describe_texel_buffer(range().address, range().range, range().format)
        }
        Type::ACCELERATION_STRUCTURE_KHR => {
            directory.describe_structure(info.data.acceleration_structure)
        }
        Type::SAMPLER => {
            let sampler = info.data.p_sampler.as_ref().and_then(|sampler| sampler.try_get());
            directory.describe_image(info.ty, None, sampler)
        }
        Type::COMBINED_IMAGE_SAMPLER => directory.describe_image(
            info.ty,
            image().image_view.try_get(),
            image().sampler.try_get(),
        ),
        Type::SAMPLED_IMAGE | Type::STORAGE_IMAGE | Type::INPUT_ATTACHMENT => {
            directory.describe_image(info.ty, image().image_view.try_get(), None)
        }
        _ => Ok(SealedDescriptor::default()),
    }
}

pub unsafe fn get(
    device: &Device,
    info: &vk::DescriptorGetInfoEXT<'_>,
    size: usize,
    out: *mut c_void,
) {
    let descriptor =
        describe(&device.engine.set_gate.directory, info).unwrap_or_else(|OutOfMemory| {
            device.engine.lose(format_args!(
            "vkGetDescriptorEXT ran out of memory, or of its {TABLE_ENTRIES} entries for views, \
             samplers, allocations and texel buffer ranges"
        ));
            SealedDescriptor::default()
        });
    let size = size.min(size_of_val(&descriptor));
    out.copy_from_nonoverlapping((&raw const descriptor).cast(), size);
}

/// Descriptors cannot be captured and replayed, so the data has no bytes.
pub fn capture_data<Info>(_: vk::Device, _: *const Info, _: *mut c_void) -> VkResult<()> {
    Ok(())
}

/// Only a buffer whose address the program has asked for can be named by one.
pub unsafe fn buffer_address(device: &Device, info: &vk::BufferDeviceAddressInfo<'_>) -> u64 {
    let buffer = info.buffer.get();
    device.engine.set_gate.directory.add_buffer(info.buffer.as_raw(), &buffer.memory());
    buffer.device_address()
}

pub unsafe fn destroy_buffer(device: &Device, buffer: vk::Buffer, allocator: Allocator) {
    device.engine.set_gate.directory.forget_buffer(buffer.as_raw());
    if let Some(buffer) = buffer.try_get() {
        buffer.retire(&device.engine);
    }
    buffer.destroy_with(allocator);
}

pub unsafe fn destroy_image_view(device: &Device, handle: vk::ImageView, allocator: Allocator) {
    if let Some(view) = handle.try_get() {
        device.engine.set_gate.directory.forget_view(view);
    }
    handle.destroy_with(allocator);
}

pub unsafe fn destroy_sampler(device: &Device, handle: vk::Sampler, allocator: Allocator) {
    if let Some(sampler) = handle.try_get() {
        device.engine.set_gate.directory.forget_sampler(sampler);
    }
    handle.destroy_with(allocator);
}

pub unsafe fn bind_buffers(
    commands: &mut CommandBuffer,
    count: u32,
    infos: *const vk::DescriptorBufferBindingInfoEXT<'_>,
) {
    commands.bind_descriptor_buffers(array(infos, count).iter().map(|info| info.address));
}

pub unsafe fn set_offsets(
    commands: &mut CommandBuffer,
    bind_point: vk::PipelineBindPoint,
    layout: &Arc<PipelineLayout>,
    first: u32,
    count: u32,
    buffers: *const u32,
    offsets: *const u64,
) {
    commands.bind_buffered_sets(
        stages_of(bind_point),
        layout,
        first,
        places(count, buffers, offsets),
    );
}

pub unsafe fn set_offsets2(
    commands: &mut CommandBuffer,
    info: &vk::SetDescriptorBufferOffsetsInfoEXT<'_>,
) {
    let places = places(info.set_count, info.p_buffer_indices, info.p_offsets);
    commands.bind_buffered_sets(info.stage_flags, info.layout.get(), info.first_set, places);
}

unsafe fn places(
    count: u32,
    buffers: *const u32,
    offsets: *const u64,
) -> impl Iterator<Item = (u32, u64)> {
    array(buffers, count).iter().copied().zip(array(offsets, count).iter().copied())
}

pub fn bind_embedded_samplers(
    commands: &mut CommandBuffer,
    bind_point: vk::PipelineBindPoint,
    layout: &Arc<PipelineLayout>,
    number: u32,
) {
    commands.bind_embedded_samplers(stages_of(bind_point), layout, number);
}

pub unsafe fn bind_embedded_samplers2(
    commands: &mut CommandBuffer,
    info: &vk::BindDescriptorBufferEmbeddedSamplersInfoEXT<'_>,
) {
    commands.bind_embedded_samplers(info.stage_flags, info.layout.get(), info.set);
}

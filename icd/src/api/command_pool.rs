//! Command pools, and the life of a command buffer.

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::CommandBuffer;

use super::device::Device;
use super::rendering::set_color_locations;
use super::{Allocator, hand_out};
use crate::children::Children;
use crate::handle::Handle;
use crate::pointers::{array, array_mut, find};

pub struct CommandPool {
    buffers: Children<vk::CommandBuffer>,
}

pub fn create(
    _: vk::Device,
    _: *const vk::CommandPoolCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::CommandPool,
) -> VkResult<()> {
    hand_out(out, allocator, CommandPool { buffers: Children::new(allocator) })
}

pub fn reset(
    _: vk::Device,
    pool: &mut CommandPool,
    flags: vk::CommandPoolResetFlags,
) -> VkResult<()> {
    let release = flags.contains(vk::CommandPoolResetFlags::RELEASE_RESOURCES);
    for commands in pool.buffers.objects() {
        commands.reset(release);
    }
    Ok(())
}

/// The memory of freed command buffers is the device's, so that it outlives their pools.
pub fn trim(device: &Device, _: vk::CommandPool, _: vk::CommandPoolTrimFlags) {
    device.spare_lists.trim();
}

pub unsafe fn allocate(
    device: &Device,
    info: &vk::CommandBufferAllocateInfo<'_>,
    out: *mut vk::CommandBuffer,
) -> VkResult<()> {
    let pool = info.command_pool.get_mut();
    let is_secondary = info.level == vk::CommandBufferLevel::SECONDARY;
    let new = if is_secondary { CommandBuffer::secondary } else { CommandBuffer::new };
    let make = |_| Ok(new(device.spare_lists.clone()));
    pool.buffers.add_all(array_mut(out, info.command_buffer_count), make)
}

pub unsafe fn free(
    _: vk::Device,
    pool: &mut CommandPool,
    count: u32,
    handles: *const vk::CommandBuffer,
) {
    for &handle in array(handles, count) {
        pool.buffers.remove(handle);
    }
}

pub unsafe fn begin(
    commands: &mut CommandBuffer,
    info: &vk::CommandBufferBeginInfo<'_>,
) -> VkResult<()> {
    commands.reset(false);
    // All else that a secondary command buffer inherits, it finds in place when it runs.
    if commands.is_secondary
        && info.flags.contains(vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE)
        && let Some(inherited) = info.p_inheritance_info.as_ref()
        && inherited.render_pass == vk::RenderPass::null()
        && let Some(locations) = find::<vk::RenderingAttachmentLocationInfoKHR>(inherited.p_next)
    {
        set_color_locations(commands, locations);
    }
    Ok(())
}

pub fn reset_buffer(
    commands: &mut CommandBuffer,
    flags: vk::CommandBufferResetFlags,
) -> VkResult<()> {
    commands.reset(flags.contains(vk::CommandBufferResetFlags::RELEASE_RESOURCES));
    Ok(())
}

pub unsafe fn cmd_execute(
    commands: &mut CommandBuffer,
    count: u32,
    secondaries: *const vk::CommandBuffer,
) {
    for secondary in array(secondaries, count) {
        commands.execute(secondary.get());
    }
}

/// The group has one device, which every valid mask names.
pub fn cmd_set_device_mask(_: vk::CommandBuffer, _: u32) {}

//! The entry points, by subject. Each turns pointers into slices and references, and calls safe code.
//!
//! Every `unsafe fn` here has the same contract: its arguments follow the rules of valid usage of
//! the Vulkan command that `commands` lists it under. That contract is the one reason why each
//! pointer and handle in these bodies may be followed, so they do not repeat it.
#![allow(unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]

pub mod binding;
pub mod command_pool;
pub mod debug;
pub mod descriptor;
pub mod descriptor_buffer;
pub mod descriptor_update;
pub mod device;
pub mod draw;
pub mod dynamic_state;
pub mod external;
pub mod feedback;
pub mod graphics_pipeline;
pub mod host_copy;
pub mod instance;
pub mod memory;
pub mod physical_device;
pub mod pipeline;
pub mod private_data;
pub mod properties;
pub mod query;
pub mod rays;
pub mod render_pass;
pub mod rendering;
pub mod resource;
pub mod shader_object;
pub mod sparse;
pub mod structure;
pub mod submit;
pub mod surface;
pub mod swapchain;
pub mod sync;
pub mod transfer;

use ash::prelude::VkResult;
use ash::vk;

use crate::boundary::AsIs;
use crate::handle::Handle;
use crate::host_memory::Allocator;

/// Gives the application a handle to a new object.
fn hand_out<H: Handle>(
    out: &mut H,
    allocator: Allocator,
    object: impl Into<H::Object>,
) -> VkResult<()> {
    *out = H::new(object.into(), allocator)?;
    Ok(())
}

/// Every `vkDestroy*` of a device's child.
pub unsafe fn destroy<H: Handle>(_: vk::Device, AsIs(handle): AsIs<H>, allocator: Allocator) {
    handle.destroy_with(allocator);
}

/// Every query for a list that is always empty, such as the tools.
pub fn empty_list<Subject, Item>(_: AsIs<Subject>, count: &mut u32, _: *mut Item) -> VkResult<()> {
    *count = 0;
    Ok(())
}

fn device_lost(_: cranepipe_queue::DeviceLost) -> vk::Result {
    vk::Result::ERROR_DEVICE_LOST
}

fn out_of_memory(_: cranepipe_memory::OutOfMemory) -> vk::Result {
    vk::Result::ERROR_OUT_OF_HOST_MEMORY
}

//! Ray-tracing pipelines, their launches, and deferred operations.

use std::ffi::c_void;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, PipelineCreateFlags2KHR as Flags};
use cranepipe_device::{
    CommandBuffer, Pipeline, PipelineCache, PipelineDescription, RayDescription,
};
use cranepipe_queue::Rays;

use super::device::Device;
use super::pipeline::{Request, create_flags, create_pipelines, stage};
use super::{Allocator, hand_out};
use crate::handle::Handle;
use crate::pointers::array;

type Region = vk::StridedDeviceAddressRegionKHR;

/// Nothing is ever deferred, since a command uses all the cores by itself.
pub struct DeferredOperation;

pub fn create_operation(
    _: vk::Device,
    allocator: Allocator,
    out: &mut vk::DeferredOperationKHR,
) -> VkResult<()> {
    hand_out(out, allocator, DeferredOperation)
}

/// Joining an operation, and asking for its result.
pub fn finished_operation(_: vk::Device, _: vk::DeferredOperationKHR) -> VkResult<()> {
    Ok(())
}

pub fn operation_concurrency(_: vk::Device, _: vk::DeferredOperationKHR) -> u32 {
    0
}

fn stages_of_group(group: &vk::RayTracingShaderGroupCreateInfoKHR<'_>) -> Vec<u32> {
    let indices: &[u32] = match group.ty {
        vk::RayTracingShaderGroupTypeKHR::GENERAL => &[group.general_shader],
        _ => &[group.closest_hit_shader, group.any_hit_shader, group.intersection_shader],
    };
    indices.iter().copied().filter(|&index| index != vk::SHADER_UNUSED_KHR).collect()
}

unsafe fn describe(
    device: &Device,
    info: &vk::RayTracingPipelineCreateInfoKHR<'_>,
) -> RayDescription {
    let flags = create_flags(info.p_next, info.flags);
    let linked = info.p_library_info.as_ref().copied().unwrap_or_default();
    let libraries = array(linked.p_libraries, linked.library_count).iter();
    let library = |handle: &vk::Pipeline| match handle.try_get()? {
        Pipeline::Rays(library) => Some(library.clone()),
        _ => None,
    };
    RayDescription {
        layout: Arc::clone(info.layout.get()),
        stages: array(info.p_stages, info.stage_count)
            .iter()
            .map(|it| stage(device, it, info.p_next))
            .collect(),
        groups: array(info.p_groups, info.group_count).iter().map(stages_of_group).collect(),
        libraries: libraries.filter_map(library).collect(),
        skips_triangles: flags.contains(Flags::RAY_TRACING_SKIP_TRIANGLES),
        skips_boxes: flags.contains(Flags::RAY_TRACING_SKIP_AABBS),
    }
}

pub unsafe fn create(
    device: &Device,
    operation: Option<&DeferredOperation>,
    cache: Option<&PipelineCache>,
    count: u32,
    infos: *const vk::RayTracingPipelineCreateInfoKHR<'_>,
    allocator: Allocator,
    out: *mut vk::Pipeline,
) -> vk::Result {
    let requests = array(infos, count).iter().map(|info| {
        Request::new(info.p_next, info.flags, PipelineDescription::Rays(describe(device, info)))
    });
    match create_pipelines(device, cache, requests.collect(), allocator, out) {
        Err(code) => code,
        Ok(()) if operation.is_some() => vk::Result::OPERATION_NOT_DEFERRED_KHR,
        Ok(()) => vk::Result::SUCCESS,
    }
}

/// Serves capture and replay too, since a group's handle is the same in every run.
pub unsafe fn group_handles(
    _: vk::Device,
    pipeline: &Pipeline,
    first: u32,
    count: u32,
    size: usize,
    out: *mut c_void,
) -> VkResult<()> {
    let Pipeline::Rays(pipeline) = pipeline else { return Err(vk::Result::ERROR_UNKNOWN) };
    let bytes: Vec<u8> =
        pipeline.handles().skip(first as usize).take(count as usize).flatten().collect();
    out.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len().min(size));
    Ok(())
}

/// The driver finds the stack that shaders need as they run, so a program has none to provide.
pub fn stack_size(_: vk::Device, _: vk::Pipeline, _: u32, _: vk::ShaderGroupShaderKHR) -> u64 {
    0
}

pub fn set_stack_size(_: vk::CommandBuffer, _: u32) {}

pub fn trace(
    commands: &mut CommandBuffer,
    generation: &Region,
    miss: &Region,
    hit: &Region,
    callable: &Region,
    width: u32,
    height: u32,
    depth: u32,
) {
    commands
        .trace_rays(Rays::Direct([*generation, *miss, *hit, *callable], [width, height, depth]));
}

pub fn trace_indirect(
    commands: &mut CommandBuffer,
    generation: &Region,
    miss: &Region,
    hit: &Region,
    callable: &Region,
    address: u64,
) {
    commands.trace_rays(Rays::IndirectSize([*generation, *miss, *hit, *callable], address));
}

pub fn trace_indirect2(commands: &mut CommandBuffer, address: u64) {
    commands.trace_rays(Rays::Indirect(address));
}

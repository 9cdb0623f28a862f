//! Records the binding of pipelines, descriptors, push constants, and vertex and index buffers.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, ShaderStageFlags as Stages};
use cranepipe_device::{Buffer, CommandBuffer, Pipeline, PipelineLayout};
use cranepipe_memory::MemoryRange;

use super::descriptor_update::{Template, write};
use crate::handle::Handle;
use crate::pointers::{array, bytes};

pub(super) fn stages_of(bind_point: vk::PipelineBindPoint) -> Stages {
    match bind_point {
        vk::PipelineBindPoint::COMPUTE => Stages::COMPUTE,
        vk::PipelineBindPoint::RAY_TRACING_KHR => Stages::RAYGEN_KHR,
        _ => Stages::ALL_GRAPHICS,
    }
}

pub fn bind_pipeline(
    commands: &mut CommandBuffer,
    _: vk::PipelineBindPoint,
    pipeline: Option<&Pipeline>,
) {
    // A program that overlooks a failed creation binds a null pipeline.
    match pipeline {
        Some(pipeline) => commands.bind_pipeline(pipeline),
        None => commands.fail(vk::Result::ERROR_UNKNOWN),
    }
}

pub unsafe fn bind_sets(
    commands: &mut CommandBuffer,
    bind_point: vk::PipelineBindPoint,
    _: vk::PipelineLayout,
    first: u32,
    count: u32,
    sets: *const vk::DescriptorSet,
    offset_count: u32,
    offsets: *const u32,
) {
    let sets = array(sets, count).iter().map(|set| set.try_get());
    commands.bind_sets(stages_of(bind_point), first, sets, array(offsets, offset_count));
}

pub unsafe fn bind_sets2(commands: &mut CommandBuffer, info: &vk::BindDescriptorSetsInfoKHR<'_>) {
    let sets =
        array(info.p_descriptor_sets, info.descriptor_set_count).iter().map(|set| set.try_get());
    let offsets = array(info.p_dynamic_offsets, info.dynamic_offset_count);
    commands.bind_sets(info.stage_flags, info.first_set, sets, offsets);
}

pub unsafe fn push_set(
    commands: &mut CommandBuffer,
    bind_point: vk::PipelineBindPoint,
    layout: vk::PipelineLayout,
    number: u32,
    count: u32,
    writes: *const vk::WriteDescriptorSet<'_>,
) {
    let info = vk::PushDescriptorSetInfoKHR::default().stage_flags(stages_of(bind_point));
    push_set2(commands, &info.layout(layout).set(number).descriptor_writes(array(writes, count)));
}

pub unsafe fn push_set2(commands: &mut CommandBuffer, info: &vk::PushDescriptorSetInfoKHR<'_>) {
    let writes = array(info.p_descriptor_writes, info.descriptor_write_count);
    commands.push_set(info.stage_flags, info.layout.get(), info.set, |set| {
        for info in writes {
            write(set, info);
        }
    });
}

pub unsafe fn push_set_with_template(
    commands: &mut CommandBuffer,
    template: &Template,
    layout: &Arc<PipelineLayout>,
    number: u32,
    data: *const c_void,
) {
    commands
        .push_set(stages_of(template.bind_point), layout, number, |set| template.apply(set, data));
}

pub unsafe fn push_set_with_template2(
    commands: &mut CommandBuffer,
    info: &vk::PushDescriptorSetWithTemplateInfoKHR<'_>,
) {
    let template = info.descriptor_update_template.get();
    push_set_with_template(commands, template, info.layout.get(), info.set, info.p_data);
}

pub unsafe fn push_constants(
    commands: &mut CommandBuffer,
    _: vk::PipelineLayout,
    stages: Stages,
    offset: u32,
    size: u32,
    values: *const c_void,
) {
    commands.push_constants(stages, offset, bytes(values, size as usize));
}

pub unsafe fn push_constants2(commands: &mut CommandBuffer, info: &vk::PushConstantsInfoKHR<'_>) {
    push_constants(commands, info.layout, info.stage_flags, info.offset, info.size, info.p_values);
}

fn range_of(buffer: Option<&Buffer>, offset: u64, size: u64) -> MemoryRange {
    buffer.map_or(MemoryRange::EMPTY, |buffer| buffer.range(offset, size))
}

pub fn bind_index_buffer(
    commands: &mut CommandBuffer,
    buffer: Option<&Buffer>,
    offset: u64,
    index_type: vk::IndexType,
) {
    bind_index_buffer2(commands, buffer, offset, vk::WHOLE_SIZE, index_type);
}

pub fn bind_index_buffer2(
    commands: &mut CommandBuffer,
    buffer: Option<&Buffer>,
    offset: u64,
    size: u64,
    index_type: vk::IndexType,
) {
    commands.bind_index_buffer(range_of(buffer, offset, size), index_type);
}

pub unsafe fn bind_vertex_buffers(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
) {
    bind_vertex_buffers2(
        commands,
        first,
        count,
        buffers,
        offsets,
        std::ptr::null(),
        std::ptr::null(),
    );
}

/// Without `offsets` each range starts its buffer, and without `sizes` it ends it.
pub(super) unsafe fn ranges_of(
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
    sizes: *const u64,
) -> impl Iterator<Item = MemoryRange> {
    array(buffers, count).iter().enumerate().map(move |(index, buffer)| {
        let offset = array(offsets, count).get(index).copied().unwrap_or(0);
        let size = array(sizes, count).get(index).copied().unwrap_or(vk::WHOLE_SIZE);
        range_of(buffer.try_get(), offset, size)
    })
}

pub unsafe fn bind_vertex_buffers2(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
    sizes: *const u64,
    strides: *const u64,
) {
    for (binding, range) in (first as usize..).zip(ranges_of(count, buffers, offsets, sizes)) {
        commands.bind_vertex_buffer(binding, range);
    }
    for (index, &stride) in array(strides, count).iter().enumerate() {
        commands.set_vertex_stride(first as usize + index, stride as u32);
    }
}

//! Writes to descriptor sets. A write structure and a template entry both become a [`Write`].

use std::ffi::c_void;
use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{self, DescriptorType as Type};
use cranepipe_memory::{Descriptor, DescriptorSet, SetWriter};

use super::device::Device;
use super::{Allocator, hand_out};
use crate::handle::Handle;
use crate::pointers::{array, bytes, find, strided};

pub struct Template {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    /// Where a template for push descriptors pushes them.
    pub bind_point: vk::PipelineBindPoint,
}

/// Consecutive descriptors of one type, in the application's memory.
struct Write {
    binding: u32,
    element: u32,
    count: u32,
    kind: Type,
    source: *const c_void,
    stride: usize,
}

impl Write {
    unsafe fn apply(&self, set: &SetWriter<'_>) {
        if self.kind == Type::INLINE_UNIFORM_BLOCK {
            return set.write_bytes(
                self.binding,
                self.element,
                bytes(self.source, self.count as usize),
            );
        }
        // Handles that Vulkan says are ignored may hold any bits, so they must not be followed.
        let takes_sampler = matches!(self.kind, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER)
            && !set.has_immutable_samplers(self.binding, self.element);
        let descriptors =
            (0..self.count as usize).map(|index| self.descriptor(index, takes_sampler));
        set.write(self.binding, self.element, descriptors);
    }

    unsafe fn read<T>(&self, index: usize) -> T {
        strided(self.source.cast(), self.stride, index)
    }

    unsafe fn descriptor(&self, index: usize, takes_sampler: bool) -> Descriptor {
        match source_of(self.kind) {
            _ if self.source.is_null() => Descriptor::Null,
            Source::Buffer => {
                let info: vk::DescriptorBufferInfo = self.read(index);
                info.buffer.try_get().map_or(Descriptor::Null, |buffer| Descriptor::Buffer {
                    memory: buffer.range(info.offset, vk::WHOLE_SIZE),
                    range: info.range,
                })
            }
            Source::Structure => {
                let structure = self.read::<vk::AccelerationStructureKHR>(index).try_get();
                structure.map_or(Descriptor::Null, |structure| Descriptor::Buffer {
                    memory: structure.memory(),
                    range: vk::WHOLE_SIZE,
                })
            }
            Source::TexelBuffer => {
                let view = self.read::<vk::BufferView>(index).try_get().cloned();
                view.map_or(Descriptor::Null, Descriptor::TexelBuffer)
            }
            Source::Image => {
                let info: vk::DescriptorImageInfo = self.read(index);
                let view = (self.kind != Type::SAMPLER).then_some(info.image_view);
                let sampler = takes_sampler.then_some(info.sampler);
                Descriptor::Image {
                    view: view.and_then(|view| Some(view.try_get()?.seen_as(self.kind).clone())),
                    sampler: sampler.and_then(|sampler| sampler.try_get().cloned()),
                }
            }
        }
    }
}

enum Source {
    Buffer,
    Structure,
    TexelBuffer,
    Image,
}

fn source_of(kind: Type) -> Source {
    match kind {
        Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER => Source::TexelBuffer,
        Type::UNIFORM_BUFFER
        | Type::STORAGE_BUFFER
        | Type::UNIFORM_BUFFER_DYNAMIC
        | Type::STORAGE_BUFFER_DYNAMIC => Source::Buffer,
        Type::ACCELERATION_STRUCTURE_KHR => Source::Structure,
        _ => Source::Image,
    }
}

fn with_stride<T>(start: *const T) -> (*const c_void, usize) {
    (start.cast(), size_of::<T>())
}

/// Applies a write structure to `set`, whichever set the structure names.
pub unsafe fn write(set: &SetWriter<'_>, info: &vk::WriteDescriptorSet<'_>) {
    let kind = info.descriptor_type;
    let (source, stride) = match source_of(kind) {
        _ if kind == Type::INLINE_UNIFORM_BLOCK => {
            let block = find::<vk::WriteDescriptorSetInlineUniformBlock>(info.p_next);
            (block.map_or(std::ptr::null(), |block| block.p_data), 1)
        }
        Source::Buffer => with_stride(info.p_buffer_info),
        Source::Structure => {
            let list = find::<vk::WriteDescriptorSetAccelerationStructureKHR>(info.p_next);
            with_stride(list.map_or(std::ptr::null(), |list| list.p_acceleration_structures))
        }
        Source::TexelBuffer => with_stride(info.p_texel_buffer_view),
        Source::Image => with_stride(info.p_image_info),
    };
    let binding = info.dst_binding;
    let element = info.dst_array_element;
    let count = info.descriptor_count;
    Write { binding, element, count, kind, source, stride }.apply(set);
}

pub unsafe fn update_sets(
    device: &Device,
    write_count: u32,
    writes: *const vk::WriteDescriptorSet<'_>,
    copy_count: u32,
    copies: *const vk::CopyDescriptorSet<'_>,
) {
    let updates = device.engine.set_gate.start_updating();
    for info in array(writes, write_count) {
        write(&updates.writer(info.dst_set.get()), info);
    }
    for copy in array(copies, copy_count) {
        let to = (copy.dst_binding, copy.dst_array_element);
        let from = (copy.src_binding, copy.src_array_element);
        updates.writer(copy.dst_set.get()).copy(
            to,
            copy.src_set.get(),
            from,
            copy.descriptor_count,
        );
    }
}

pub unsafe fn create_template(
    _: vk::Device,
    info: &vk::DescriptorUpdateTemplateCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::DescriptorUpdateTemplate,
) -> VkResult<()> {
    let entries =
        array(info.p_descriptor_update_entries, info.descriptor_update_entry_count).to_vec();
    hand_out(out, allocator, Template { entries, bind_point: info.pipeline_bind_point })
}

impl Template {
    pub unsafe fn apply(&self, set: &SetWriter<'_>, data: *const c_void) {
        for entry in &self.entries {
            let write = Write {
                binding: entry.dst_binding,
                element: entry.dst_array_element,
                count: entry.descriptor_count,
                kind: entry.descriptor_type,
                source: data.wrapping_byte_add(entry.offset),
                stride: entry.stride,
            };
            write.apply(set);
        }
    }
}

pub unsafe fn update_with_template(
    device: &Device,
    set: &Arc<DescriptorSet>,
    template: &Template,
    data: *const c_void,
) {
    template.apply(&device.engine.set_gate.start_updating().writer(set), data);
}

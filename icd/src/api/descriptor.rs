//! Descriptor set layouts, pools and sets.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::physical::{MAX_DESCRIPTORS, MAX_INLINE_UNIFORM_BLOCK_SIZE};
use cranepipe_memory::{DescriptorSet, SetBinding, SetLayout};

use super::device::Device;
use super::{Allocator, hand_out, out_of_memory};
use crate::children::Children;
use crate::handle::Handle;
use crate::pointers::{array, array_mut, find, find_mut};

/// Sets take their memory from the system, so only their number is limited.
pub struct DescriptorPool {
    sets: Children<vk::DescriptorSet>,
    max_sets: usize,
}

unsafe fn bindings(info: &vk::DescriptorSetLayoutCreateInfo<'_>) -> Vec<SetBinding> {
    use vk::DescriptorType as Type;
    let flags = find::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>(info.p_next);
    let flags = flags.map_or(&[][..], |flags| array(flags.p_binding_flags, flags.binding_count));
    let convert = |(index, binding): (usize, &vk::DescriptorSetLayoutBinding<'_>)| {
        let has_samplers =
            matches!(binding.descriptor_type, Type::SAMPLER | Type::COMBINED_IMAGE_SAMPLER);
        let sampler_count = if has_samplers { binding.descriptor_count } else { 0 };
        let samplers = array(binding.p_immutable_samplers, sampler_count).iter();
        let flags = flags.get(index).copied().unwrap_or_default();
        SetBinding {
            number: binding.binding,
            kind: binding.descriptor_type,
            count: binding.descriptor_count,
            has_variable_count: flags
                .contains(vk::DescriptorBindingFlags::VARIABLE_DESCRIPTOR_COUNT),
            immutable_samplers: samplers.filter_map(|sampler| sampler.try_get().cloned()).collect(),
        }
    };
    array(info.p_bindings, info.binding_count).iter().enumerate().map(convert).collect()
}

fn lay_out(
    device: &Device,
    flags: vk::DescriptorSetLayoutCreateFlags,
    bindings: Vec<SetBinding>,
) -> VkResult<SetLayout> {
    use vk::DescriptorSetLayoutCreateFlags as Create;
    // The program never sees the bytes of embedded samplers or of push descriptors.
    let layout = if flags.contains(Create::EMBEDDED_IMMUTABLE_SAMPLERS_EXT) {
        SetLayout::embedding(bindings)
    } else if flags.contains(Create::DESCRIPTOR_BUFFER_EXT)
        && !flags.contains(Create::PUSH_DESCRIPTOR_KHR)
    {
        SetLayout::in_buffers(bindings, device.engine.set_gate.directory.clone())
    } else {
        SetLayout::new(bindings)
    };
    layout.map_err(out_of_memory)
}

pub unsafe fn create_layout(
    device: &Device,
    info: &vk::DescriptorSetLayoutCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::DescriptorSetLayout,
) -> VkResult<()> {
    hand_out(out, allocator, lay_out(device, info.flags, bindings(info))?)
}

pub unsafe fn layout_support(
    device: &Device,
    info: &vk::DescriptorSetLayoutCreateInfo<'_>,
    out: &mut vk::DescriptorSetLayoutSupport<'_>,
) {
    let bindings = bindings(info);
    let variable = bindings.iter().find(|binding| binding.has_variable_count);
    let limit = variable.map_or(0, |binding| {
        if binding.is_inline() { MAX_INLINE_UNIFORM_BLOCK_SIZE } else { MAX_DESCRIPTORS }
    });
    let within_limit = variable.is_none_or(|binding| binding.count <= limit);
    out.supported = (within_limit && lay_out(device, info.flags, bindings).is_ok()).into();
    if let Some(support) =
        find_mut::<vk::DescriptorSetVariableDescriptorCountLayoutSupport>(out.p_next)
    {
        support.max_variable_descriptor_count = limit;
    }
}

pub fn create_pool(
    _: vk::Device,
    info: &vk::DescriptorPoolCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::DescriptorPool,
) -> VkResult<()> {
    hand_out(
        out,
        allocator,
        DescriptorPool { sets: Children::new(allocator), max_sets: info.max_sets as usize },
    )
}

pub fn reset_pool(
    _: vk::Device,
    pool: &mut DescriptorPool,
    _: vk::DescriptorPoolResetFlags,
) -> VkResult<()> {
    pool.sets.reset();
    Ok(())
}

pub unsafe fn allocate_sets(
    _: vk::Device,
    info: &vk::DescriptorSetAllocateInfo<'_>,
    out: *mut vk::DescriptorSet,
) -> VkResult<()> {
    let pool = info.descriptor_pool.get_mut();
    let out = array_mut(out, info.descriptor_set_count);
    out.fill(vk::DescriptorSet::null());
    if pool.sets.len() + out.len() > pool.max_sets {
        return Err(vk::Result::ERROR_OUT_OF_POOL_MEMORY);
    }
    let counts = find::<vk::DescriptorSetVariableDescriptorCountAllocateInfo>(info.p_next);
    let counts =
        counts.map_or(&[][..], |info| array(info.p_descriptor_counts, info.descriptor_set_count));
    let layouts = array(info.p_set_layouts, info.descriptor_set_count);
    pool.sets.add_all(out, |index| {
        let count = counts.get(index).copied().unwrap_or(0);
        DescriptorSet::new(layouts[index].get().clone(), count).map(Arc::new).map_err(out_of_memory)
    })
}

pub unsafe fn free_sets(
    _: vk::Device,
    pool: &mut DescriptorPool,
    count: u32,
    sets: *const vk::DescriptorSet,
) -> VkResult<()> {
    for &set in array(sets, count) {
        pool.sets.remove(set);
    }
    Ok(())
}

//! The sizes and limits of descriptor buffers.

use ash::vk;
use cranepipe_abi::{DESCRIPTOR_BYTES, MAX_BOUND_SETS};
use cranepipe_memory::MAX_ALLOCATION_SIZE;

use super::limits::MAX_SAMPLERS;

/// Descriptor buffers are ordinary memory, so this is merely more than any program has.
const ADDRESS_SPACE: u64 = 1 << 40;

pub fn descriptor_buffer_properties() -> vk::PhysicalDeviceDescriptorBufferPropertiesEXT<'static> {
    let bindings = MAX_BOUND_SETS as u32;
    let size = DESCRIPTOR_BYTES as usize;
    vk::PhysicalDeviceDescriptorBufferPropertiesEXT {
        combined_image_sampler_descriptor_single_array: vk::TRUE,
        bufferless_push_descriptors: vk::TRUE,
        allow_sampler_image_view_post_submit_creation: vk::TRUE,
        descriptor_buffer_offset_alignment: DESCRIPTOR_BYTES.into(),
        max_descriptor_buffer_bindings: bindings,
        max_resource_descriptor_buffer_bindings: bindings,
        max_sampler_descriptor_buffer_bindings: bindings,
        max_embedded_immutable_sampler_bindings: bindings,
        max_embedded_immutable_samplers: MAX_SAMPLERS,
        sampler_descriptor_size: size,
        combined_image_sampler_descriptor_size: size,
        sampled_image_descriptor_size: size,
        storage_image_descriptor_size: size,
        uniform_texel_buffer_descriptor_size: size,
        robust_uniform_texel_buffer_descriptor_size: size,
        storage_texel_buffer_descriptor_size: size,
        robust_storage_texel_buffer_descriptor_size: size,
        uniform_buffer_descriptor_size: size,
        robust_uniform_buffer_descriptor_size: size,
        storage_buffer_descriptor_size: size,
        robust_storage_buffer_descriptor_size: size,
        input_attachment_descriptor_size: size,
        acceleration_structure_descriptor_size: size,
        max_sampler_descriptor_buffer_range: MAX_ALLOCATION_SIZE,
        max_resource_descriptor_buffer_range: MAX_ALLOCATION_SIZE,
        sampler_descriptor_buffer_address_space_size: ADDRESS_SPACE,
        resource_descriptor_buffer_address_space_size: ADDRESS_SPACE,
        descriptor_buffer_address_space_size: ADDRESS_SPACE,
        ..Default::default()
    }
}

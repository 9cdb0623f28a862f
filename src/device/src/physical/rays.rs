//! The limits of acceleration structures and ray-tracing pipelines.

use ash::vk;
use cranepipe_rays::{ATTRIBUTE_BYTES, HANDLE_BYTES, MAX_INVOCATIONS, MAX_RECURSION};

use super::limits::MAX_DESCRIPTORS;

/// Vulkan requires this of a structure's address.
pub const STRUCTURE_ALIGNMENT: u64 = 256;

pub fn structure_properties() -> vk::PhysicalDeviceAccelerationStructurePropertiesKHR<'static> {
    vk::PhysicalDeviceAccelerationStructurePropertiesKHR {
        // The least that Vulkan allows. The size of an allocation is the limit that a program meets first.
        max_geometry_count: (1 << 24) - 1,
        max_instance_count: (1 << 24) - 1,
        max_primitive_count: (1 << 29) - 1,
        max_per_stage_descriptor_acceleration_structures: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
        max_descriptor_set_acceleration_structures: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_acceleration_structures: MAX_DESCRIPTORS,
        min_acceleration_structure_scratch_offset_alignment: 8,
        ..Default::default()
    }
}

pub fn ray_pipeline_properties() -> vk::PhysicalDeviceRayTracingPipelinePropertiesKHR<'static> {
    vk::PhysicalDeviceRayTracingPipelinePropertiesKHR {
        shader_group_handle_size: HANDLE_BYTES as u32,
        max_ray_recursion_depth: MAX_RECURSION,
        max_shader_group_stride: 1 << 14,
        shader_group_base_alignment: HANDLE_BYTES as u32,
        shader_group_handle_capture_replay_size: HANDLE_BYTES as u32,
        max_ray_dispatch_invocation_count: MAX_INVOCATIONS,
        shader_group_handle_alignment: 16,
        max_ray_hit_attribute_size: ATTRIBUTE_BYTES,
        ..Default::default()
    }
}

pub const RAY_STAGES: vk::ShaderStageFlags = {
    use vk::ShaderStageFlags as Stages;
    Stages::from_raw(
        Stages::RAYGEN_KHR.as_raw()
            | Stages::INTERSECTION_KHR.as_raw()
            | Stages::ANY_HIT_KHR.as_raw()
            | Stages::CLOSEST_HIT_KHR.as_raw()
            | Stages::MISS_KHR.as_raw()
            | Stages::CALLABLE_KHR.as_raw(),
    )
};

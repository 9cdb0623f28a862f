//! The device's identity, its properties by Vulkan version, its queues and its memory.

use cranepipe_host::sync::Lazy;
use cranepipe_host::{CAN_ALIAS_PAGES, build_id, memory_limit, setting, system_memory_size};
use cranepipe_memory::MAX_ALLOCATION_SIZE;
use cranepipe_queue::QUEUE_COUNT;

use super::limits::*;
use crate::registry::vk;

/// Manifests state it too.
pub const API_VERSION: u32 = vk::make_api_version(0, 1, 4, 315);
/// The project has no vendor ID, and uses nobody else's.
pub const VENDOR_ID: u32 = 0;
pub const DEVICE_ID: u32 = 0;
/// The memory type for every resource that is not sparse.
pub const ORDINARY_MEMORY: u32 = 0;
/// The type that sparse resources can use too. It has the same properties, but no huge pages.
pub const SPARSE_MEMORY: u32 = 1;
pub const MEMORY_TYPE_COUNT: u32 = if CAN_ALIAS_PAGES { 2 } else { 1 };

const VERSION: &str = env!("CARGO_PKG_VERSION");

fn driver_version() -> u32 {
    let part = |text: &str| text.parse().unwrap_or(0);
    let major = part(env!("CARGO_PKG_VERSION_MAJOR"));
    let minor = part(env!("CARGO_PKG_VERSION_MINOR"));
    vk::make_api_version(0, major, minor, part(env!("CARGO_PKG_VERSION_PATCH")))
}

/// Names this build of the driver.
pub fn build_uuid() -> [u8; vk::UUID_SIZE] {
    cranepipe_codegen::digest((VERSION, build_id())).to_le_bytes()
}

fn c_string<const N: usize>(text: &str) -> [std::ffi::c_char; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).map_or(0, |&byte| byte as _))
}

/// 0.0.0.0, as the driver is not certified, unless the user chooses otherwise for a program that
/// hides such drivers.
fn conformance_version() -> vk::ConformanceVersion {
    static VERSION: Lazy<[u8; 4]> = Lazy::new(|| {
        let parse = |text: &str| {
            let parts: Option<Vec<u8>> = text.split('.').map(|part| part.parse().ok()).collect();
            parts?.try_into().ok()
        };
        let valid = "four numbers up to 255, such as 1.3.0.0";
        setting("CRANEPIPE_CONFORMANCE_VERSION", valid, parse).unwrap_or_default()
    });
    let [major, minor, subminor, patch] = *VERSION;
    vk::ConformanceVersion { major, minor, subminor, patch }
}

pub fn properties() -> vk::PhysicalDeviceProperties {
    vk::PhysicalDeviceProperties {
        api_version: API_VERSION,
        driver_version: driver_version(),
        vendor_id: VENDOR_ID,
        device_id: DEVICE_ID,
        device_type: vk::PhysicalDeviceType::CPU,
        device_name: c_string("cranepipe"),
        pipeline_cache_uuid: build_uuid(),
        limits: limits(),
        sparse_properties: vk::PhysicalDeviceSparseProperties::default()
            .residency_standard2_d_block_shape(CAN_ALIAS_PAGES)
            .residency_standard2_d_multisample_block_shape(CAN_ALIAS_PAGES)
            .residency_standard3_d_block_shape(CAN_ALIAS_PAGES),
    }
}

/// All but `subgroup_size`, which is each instance's own: see [`super::default_subgroup_size`].
pub fn properties_1_1() -> vk::PhysicalDeviceVulkan11Properties<'static> {
    use vk::SubgroupFeatureFlags as Subgroup;
    vk::PhysicalDeviceVulkan11Properties {
        device_uuid: *b"cranepipe device",
        driver_uuid: build_uuid(),
        subgroup_supported_stages: vk::ShaderStageFlags::ALL_GRAPHICS
            | vk::ShaderStageFlags::TASK_EXT
            | vk::ShaderStageFlags::MESH_EXT
            | vk::ShaderStageFlags::COMPUTE
            | super::RAY_STAGES,
        subgroup_supported_operations: Subgroup::BASIC
            | Subgroup::VOTE
            | Subgroup::ARITHMETIC
            | Subgroup::BALLOT
            | Subgroup::SHUFFLE
            | Subgroup::SHUFFLE_RELATIVE
            | Subgroup::CLUSTERED
            | Subgroup::QUAD
            | Subgroup::PARTITIONED_NV
            | Subgroup::ROTATE_KHR
            | Subgroup::ROTATE_CLUSTERED_KHR,
        subgroup_quad_operations_in_all_stages: vk::TRUE,
        point_clipping_behavior: vk::PointClippingBehavior::ALL_CLIP_PLANES,
        max_multiview_view_count: MAX_MULTIVIEW_VIEWS,
        max_multiview_instance_index: i32::MAX as u32,
        max_per_set_descriptors: MAX_DESCRIPTORS,
        max_memory_allocation_size: MAX_ALLOCATION_SIZE,
        ..Default::default()
    }
}

pub fn properties_1_2() -> vk::PhysicalDeviceVulkan12Properties<'static> {
    use vk::ResolveModeFlags as Resolve;
    let stencil_resolves = Resolve::SAMPLE_ZERO | Resolve::MIN | Resolve::MAX;
    vk::PhysicalDeviceVulkan12Properties {
        driver_name: c_string("cranepipe"),
        driver_info: c_string(VERSION),
        conformance_version: conformance_version(),
        denorm_behavior_independence: vk::ShaderFloatControlsIndependence::ALL,
        rounding_mode_independence: vk::ShaderFloatControlsIndependence::ALL,
        shader_signed_zero_inf_nan_preserve_float16: vk::TRUE,
        shader_signed_zero_inf_nan_preserve_float32: vk::TRUE,
        shader_signed_zero_inf_nan_preserve_float64: vk::TRUE,
        shader_denorm_preserve_float16: vk::TRUE,
        shader_denorm_preserve_float32: vk::TRUE,
        shader_denorm_preserve_float64: vk::TRUE,
        shader_rounding_mode_rte_float16: vk::TRUE,
        shader_rounding_mode_rte_float32: vk::TRUE,
        shader_rounding_mode_rte_float64: vk::TRUE,
        max_update_after_bind_descriptors_in_all_pools: u32::MAX,
        robust_buffer_access_update_after_bind: vk::TRUE,
        max_per_stage_descriptor_update_after_bind_samplers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_uniform_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_storage_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_sampled_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_storage_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_update_after_bind_input_attachments: MAX_DESCRIPTORS,
        max_per_stage_update_after_bind_resources: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_samplers: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_uniform_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_uniform_buffers_dynamic: MAX_DYNAMIC_BUFFERS_OF_A_TYPE,
        max_descriptor_set_update_after_bind_storage_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_storage_buffers_dynamic: MAX_DYNAMIC_BUFFERS_OF_A_TYPE,
        max_descriptor_set_update_after_bind_sampled_images: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_storage_images: MAX_DESCRIPTORS,
        max_descriptor_set_update_after_bind_input_attachments: MAX_DESCRIPTORS,
        supported_depth_resolve_modes: stencil_resolves | Resolve::AVERAGE,
        supported_stencil_resolve_modes: stencil_resolves,
        independent_resolve_none: vk::TRUE,
        independent_resolve: vk::TRUE,
        filter_minmax_single_component_formats: vk::TRUE,
        filter_minmax_image_component_mapping: vk::TRUE,
        max_timeline_semaphore_value_difference: u64::MAX,
        framebuffer_integer_color_sample_counts: cranepipe_format::SAMPLE_COUNTS,
        ..Default::default()
    }
}

pub fn properties_1_3() -> vk::PhysicalDeviceVulkan13Properties<'static> {
    vk::PhysicalDeviceVulkan13Properties {
        min_subgroup_size: MIN_SUBGROUP_SIZE,
        max_subgroup_size: MAX_SUBGROUP_SIZE,
        max_compute_workgroup_subgroups: MAX_WORKGROUP_INVOCATIONS / MIN_SUBGROUP_SIZE,
        required_subgroup_size_stages: properties_1_1().subgroup_supported_stages,
        max_inline_uniform_block_size: MAX_INLINE_UNIFORM_BLOCK_SIZE,
        max_per_stage_descriptor_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
        max_per_stage_descriptor_update_after_bind_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
        max_descriptor_set_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
        max_descriptor_set_update_after_bind_inline_uniform_blocks: MAX_INLINE_UNIFORM_BLOCKS,
        integer_dot_product4x8_bit_packed_unsigned_accelerated: vk::TRUE,
        integer_dot_product4x8_bit_packed_signed_accelerated: vk::TRUE,
        integer_dot_product4x8_bit_packed_mixed_signedness_accelerated: vk::TRUE,
        max_inline_uniform_total_size: MAX_INLINE_UNIFORM_BLOCK_SIZE * MAX_INLINE_UNIFORM_BLOCKS,
        storage_texel_buffer_offset_alignment_bytes: BUFFER_OFFSET_ALIGNMENT,
        storage_texel_buffer_offset_single_texel_alignment: vk::TRUE,
        uniform_texel_buffer_offset_alignment_bytes: BUFFER_OFFSET_ALIGNMENT,
        uniform_texel_buffer_offset_single_texel_alignment: vk::TRUE,
        max_buffer_size: MAX_ALLOCATION_SIZE,
        ..Default::default()
    }
}

/// All but those of host image copies, some of which point to the application's memory.
pub fn properties_1_4() -> vk::PhysicalDeviceVulkan14Properties {
    let buffers = vk::PipelineRobustnessBufferBehaviorEXT::ROBUST_BUFFER_ACCESS_2;
    vk::PhysicalDeviceVulkan14Properties {
        line_sub_pixel_precision_bits: limits().sub_pixel_precision_bits,
        max_vertex_attrib_divisor: u32::MAX,
        supports_non_zero_first_instance: vk::TRUE,
        max_push_descriptors: MAX_PUSH_DESCRIPTORS,
        dynamic_rendering_local_read_depth_stencil_attachments: vk::TRUE,
        dynamic_rendering_local_read_multisampled_attachments: vk::TRUE,
        depth_stencil_swizzle_one_support: vk::TRUE,
        polygon_mode_point_size: vk::TRUE,
        block_texel_view_compatible_multiple_layers: vk::TRUE,
        max_combined_image_sampler_descriptor_count: 1,
        default_robustness_storage_buffers: buffers,
        default_robustness_uniform_buffers: buffers,
        default_robustness_vertex_inputs: buffers,
        default_robustness_images: vk::PipelineRobustnessImageBehaviorEXT::ROBUST_IMAGE_ACCESS_2,
        ..Default::default()
    }
}

pub fn maintenance7_properties() -> vk::PhysicalDeviceMaintenance7PropertiesKHR {
    let of_a_type = MAX_DYNAMIC_BUFFERS_OF_A_TYPE;
    vk::PhysicalDeviceMaintenance7PropertiesKHR {
        separate_depth_stencil_attachment_access: vk::TRUE,
        max_descriptor_set_total_uniform_buffers_dynamic: of_a_type,
        max_descriptor_set_total_storage_buffers_dynamic: of_a_type,
        max_descriptor_set_total_buffers_dynamic: 2 * of_a_type,
        max_descriptor_set_update_after_bind_total_uniform_buffers_dynamic: of_a_type,
        max_descriptor_set_update_after_bind_total_storage_buffers_dynamic: of_a_type,
        max_descriptor_set_update_after_bind_total_buffers_dynamic: 2 * of_a_type,
        ..Default::default()
    }
}

/// A queue may ask for any of them, and all are scheduled alike.
pub const GLOBAL_PRIORITIES: [vk::QueueGlobalPriorityKHR; 4] = [
    vk::QueueGlobalPriorityKHR::LOW,
    vk::QueueGlobalPriorityKHR::MEDIUM,
    vk::QueueGlobalPriorityKHR::HIGH,
    vk::QueueGlobalPriorityKHR::REALTIME,
];

pub fn queue_family() -> vk::QueueFamilyProperties {
    let sparse =
        if CAN_ALIAS_PAGES { vk::QueueFlags::SPARSE_BINDING } else { vk::QueueFlags::empty() };
    vk::QueueFamilyProperties {
        queue_flags: vk::QueueFlags::GRAPHICS
            | vk::QueueFlags::COMPUTE
            | vk::QueueFlags::TRANSFER
            | sparse,
        queue_count: QUEUE_COUNT as u32,
        timestamp_valid_bits: 64,
        min_image_transfer_granularity: vk::Extent3D { width: 1, height: 1, depth: 1 },
    }
}

/// The memory that the process may have, less a quarter for everything else.
pub fn heap_size() -> u64 {
    static SIZE: Lazy<u64> = Lazy::new(|| heap_size_within(system_memory_size(), memory_limit()));
    *SIZE
}

fn heap_size_within(machine: u64, limit: Option<u64>) -> u64 {
    let share = |bytes: u64| bytes / 4 * 3;
    // A small machine can swap to hold one allocation of the largest size. A limit kills the process.
    let unlimited = share(machine).max(MAX_ALLOCATION_SIZE);
    limit.map_or(unlimited, |limit| unlimited.min(share(limit)))
}

pub fn memory_properties() -> vk::PhysicalDeviceMemoryProperties {
    use vk::MemoryPropertyFlags as Memory;
    let property_flags =
        Memory::DEVICE_LOCAL | Memory::HOST_VISIBLE | Memory::HOST_COHERENT | Memory::HOST_CACHED;
    let heap = vk::MemoryHeap { size: heap_size(), flags: vk::MemoryHeapFlags::DEVICE_LOCAL };
    let types = [vk::MemoryType { property_flags, heap_index: 0 }; MEMORY_TYPE_COUNT as usize];
    vk::PhysicalDeviceMemoryProperties::default().memory_types(&types).memory_heaps(&[heap])
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    #[test]
    fn the_heap_is_three_quarters_of_the_machine_or_of_a_lower_limit() {
        assert_eq!(heap_size_within(16 * GIB, None), 12 * GIB);
        assert_eq!(heap_size_within(16 * GIB, Some(64 * GIB)), 12 * GIB);
        assert_eq!(heap_size_within(16 * GIB, Some(4 * GIB)), 3 * GIB);
        assert_eq!(heap_size_within(16 * GIB, Some(GIB)), 768 << 20);
        assert_eq!(heap_size_within(GIB, None), MAX_ALLOCATION_SIZE);
    }
}

//! The extensions that the driver lists.

use std::ffi::CStr;

use crate::registry::{self, vk};

pub struct Extension {
    pub name: &'static CStr,
    revision: u32,
}

impl Extension {
    pub fn properties(&self) -> vk::ExtensionProperties {
        let properties = vk::ExtensionProperties::default().spec_version(self.revision);
        properties.extension_name(self.name).expect("the registry's names fit")
    }
}

macro_rules! extensions {
    ($($(#[$platform:meta])? $vendor:ident::$name:ident,)*) => {
        &[$($(#[$platform])? Extension {
            name: registry::$vendor::$name::NAME,
            revision: registry::$vendor::$name::SPEC_VERSION,
        }),*]
    };
}

pub static INSTANCE_EXTENSIONS: &[Extension] = extensions! {
    khr::get_physical_device_properties2, khr::device_group_creation,
    khr::external_fence_capabilities, khr::external_memory_capabilities,
    khr::external_semaphore_capabilities, ext::debug_utils,
    khr::surface, khr::get_surface_capabilities2, khr::surface_protected_capabilities,
    ext::headless_surface,
    #[cfg(unix)] khr::xcb_surface, #[cfg(unix)] khr::xlib_surface, #[cfg(unix)] khr::wayland_surface,
    #[cfg(windows)] khr::win32_surface,
    ext::surface_maintenance1, ext::swapchain_colorspace,
};

pub static DEVICE_EXTENSIONS: &[Extension] = extensions! {
    // Promoted to Vulkan 1.1.
    khr::_16bit_storage, khr::bind_memory2, khr::dedicated_allocation,
    khr::descriptor_update_template, khr::device_group, khr::external_fence, khr::external_memory,
    khr::external_semaphore, khr::get_memory_requirements2, khr::maintenance1, khr::maintenance2,
    khr::maintenance3, khr::multiview, khr::relaxed_block_layout, khr::sampler_ycbcr_conversion,
    khr::shader_draw_parameters, khr::storage_buffer_storage_class, khr::variable_pointers,
    // Promoted to Vulkan 1.2.
    khr::_8bit_storage, khr::buffer_device_address, khr::create_renderpass2,
    khr::depth_stencil_resolve, khr::draw_indirect_count, khr::driver_properties,
    khr::image_format_list, khr::imageless_framebuffer, khr::sampler_mirror_clamp_to_edge,
    khr::separate_depth_stencil_layouts, khr::shader_atomic_int64, khr::shader_float16_int8,
    khr::shader_float_controls, khr::shader_subgroup_extended_types, khr::spirv_1_4,
    khr::timeline_semaphore, khr::uniform_buffer_standard_layout, khr::vulkan_memory_model,
    ext::descriptor_indexing, ext::host_query_reset, ext::sampler_filter_minmax,
    ext::scalar_block_layout, ext::separate_stencil_usage, ext::shader_viewport_index_layer,
    // Promoted to Vulkan 1.3.
    khr::copy_commands2, khr::dynamic_rendering, khr::format_feature_flags2, khr::maintenance4,
    khr::shader_integer_dot_product, khr::shader_non_semantic_info,
    khr::shader_terminate_invocation, khr::synchronization2, khr::zero_initialize_workgroup_memory,
    ext::_4444_formats, ext::extended_dynamic_state, ext::extended_dynamic_state2,
    ext::image_robustness, ext::inline_uniform_block, ext::pipeline_creation_cache_control,
    ext::pipeline_creation_feedback, ext::private_data, ext::shader_demote_to_helper_invocation,
    ext::subgroup_size_control, ext::texel_buffer_alignment, ext::tooling_info,
    ext::ycbcr_2plane_444_formats,
    // Presentation.
    khr::swapchain, khr::swapchain_mutable_format, khr::incremental_present,
    khr::present_id, khr::present_wait, ext::swapchain_maintenance1, ext::hdr_metadata,
    // Fragment operations.
    khr::dynamic_rendering_local_read, ext::rasterization_order_attachment_access,
    arm::rasterization_order_attachment_access, ext::fragment_shader_interlock,
    ext::post_depth_coverage, ext::blend_operation_advanced, ext::depth_range_unrestricted,
    ext::depth_clamp_zero_one, ext::depth_bias_control, ext::multisampled_render_to_single_sampled,
    // Memory.
    ext::host_image_copy, ext::pageable_device_local_memory, ext::queue_family_foreign,
    ext::zero_initialize_device_memory, ext::external_memory_host,
    #[cfg(unix)] khr::external_memory_fd, #[cfg(unix)] khr::external_fence_fd,
    #[cfg(unix)] khr::external_semaphore_fd,
    // Ray tracing.
    khr::acceleration_structure, khr::deferred_host_operations, khr::ray_query,
    khr::ray_tracing_pipeline, khr::ray_tracing_maintenance1, khr::ray_tracing_position_fetch,
    ext::pipeline_library_group_handles,
    // Beyond Vulkan 1.3.
    ext::shader_atomic_float, ext::shader_atomic_float2, khr::shader_subgroup_rotate,
    khr::push_descriptor, ext::robustness2, ext::custom_border_color, ext::depth_clip_control,
    ext::depth_clip_enable, ext::line_rasterization, khr::line_rasterization, ext::provoking_vertex,
    ext::multi_draw, ext::vertex_attribute_divisor, khr::vertex_attribute_divisor,
    ext::index_type_uint8, khr::index_type_uint8, ext::vertex_input_dynamic_state,
    ext::extended_dynamic_state3, ext::color_write_enable, ext::conditional_rendering,
    khr::maintenance5, khr::maintenance6, khr::map_memory2, ext::load_store_op_none,
    khr::load_store_op_none, ext::calibrated_timestamps, khr::calibrated_timestamps,
    ext::memory_budget, ext::primitive_topology_list_restart,
    ext::pipeline_robustness,
    ext::border_color_swizzle, ext::image_2d_view_of_3d, ext::shader_image_atomic_int64,
    ext::shader_stencil_export, ext::image_view_min_lod, ext::non_seamless_cube_map,
    ext::image_sliced_view_of_3d, ext::ycbcr_image_arrays, ext::descriptor_buffer,
    khr::workgroup_memory_explicit_layout, khr::shader_subgroup_uniform_control_flow,
    khr::shader_maximal_reconvergence, khr::shader_expect_assume, ext::shader_subgroup_ballot,
    ext::shader_subgroup_vote, google::decorate_string, google::hlsl_functionality1,
    google::user_type,
    khr::shader_float_controls2, khr::shader_quad_control, khr::compute_shader_derivatives,
    khr::shader_clock, nv::shader_subgroup_partitioned, ext::shader_replicated_composites,
    khr::shader_relaxed_extended_instruction, khr::cooperative_matrix, nv::cooperative_matrix2,
    ext::mutable_descriptor_type, ext::nested_command_buffer, ext::memory_priority,
    ext::dynamic_rendering_unused_attachments, ext::attachment_feedback_loop_layout,
    ext::transform_feedback, ext::primitives_generated_query, ext::mesh_shader,
    ext::shader_object, khr::maintenance7, khr::maintenance8, khr::robustness2,
    ext::global_priority, ext::global_priority_query, khr::global_priority,
    ext::pipeline_protected_access, ext::legacy_vertex_attributes,
    ext::attachment_feedback_loop_dynamic_state, ext::conservative_rasterization,
    ext::sample_locations, khr::pipeline_library, ext::graphics_pipeline_library,
};

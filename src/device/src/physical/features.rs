//! The one feature table, which serves both the queries and device creation.

use std::mem::offset_of;

use cranepipe_host::CAN_ALIAS_PAGES;

use crate::registry::vk::{self, TaggedStructure};

/// One `VkBool32` of a feature structure.
pub struct Feature {
    pub name: &'static str,
    /// In bytes from the start of the structure.
    pub offset: usize,
    pub supported: bool,
}

/// The features that a structure of type `structure` holds. Those of Vulkan 1.0 are found under
/// `VkPhysicalDeviceFeatures2`.
pub fn features_of(structure: vk::StructureType) -> impl Iterator<Item = &'static Feature> {
    let rows = FEATURES.iter().filter(move |(ty, _)| *ty == structure);
    rows.flat_map(|(_, features)| *features)
}

/// Turns a list of field names into [`Feature`]s, moving one name at a time into the brackets.
macro_rules! fields {
    ($structure:ident [$($done:expr,)*]) => { &[$($done),*] };
    ($structure:ident [$($done:expr,)*] !$name:ident $(, $($rest:tt)*)?) => {
        fields!($structure [$($done,)* fields!($structure.$name = false),] $($($rest)*)?)
    };
    ($structure:ident [$($done:expr,)*] ?$name:ident $(, $($rest:tt)*)?) => {
        fields!($structure [$($done,)* fields!($structure.$name = CAN_ALIAS_PAGES),] $($($rest)*)?)
    };
    ($structure:ident [$($done:expr,)*] $name:ident $(, $($rest:tt)*)?) => {
        fields!($structure [$($done,)* fields!($structure.$name = true),] $($($rest)*)?)
    };
    (PhysicalDeviceFeatures.$name:ident = $supported:expr) => {
        fields!($name, offset_of!(vk::PhysicalDeviceFeatures2, features.$name), $supported)
    };
    ($structure:ident.$name:ident = $supported:expr) => {
        fields!($name, offset_of!(vk::$structure, $name), $supported)
    };
    ($name:ident, $offset:expr, $supported:expr) => {
        Feature { name: stringify!($name), offset: $offset, supported: $supported }
    };
}

macro_rules! structure_type {
    (PhysicalDeviceFeatures) => {
        vk::PhysicalDeviceFeatures2::STRUCTURE_TYPE
    };
    ($structure:ident) => {
        vk::$structure::STRUCTURE_TYPE
    };
}

/// Each row lists the structures that hold the same features. `!` marks one that the device lacks, and
/// `?` one that it has only where the system allows sparse resources.
macro_rules! feature_table {
    ($($($structure:ident),+ = $fields:tt)*) => {
        &[$($(feature_table!(@row $structure $fields),)+)*]
    };
    (@row $structure:ident { $($fields:tt)* }) => {
        (structure_type!($structure), fields!($structure [] $($fields)*))
    };
}

static FEATURES: &[(vk::StructureType, &[Feature])] = feature_table! {
    PhysicalDeviceFeatures = {
        robust_buffer_access, full_draw_index_uint32, image_cube_array, independent_blend,
        geometry_shader, tessellation_shader, sample_rate_shading, dual_src_blend, logic_op,
        multi_draw_indirect, draw_indirect_first_instance, depth_clamp, depth_bias_clamp,
        fill_mode_non_solid, depth_bounds, wide_lines, large_points, alpha_to_one, multi_viewport,
        sampler_anisotropy, texture_compression_etc2, texture_compression_astc_ldr,
        texture_compression_bc, occlusion_query_precise, pipeline_statistics_query,
        vertex_pipeline_stores_and_atomics, fragment_stores_and_atomics,
        shader_tessellation_and_geometry_point_size, shader_image_gather_extended,
        shader_storage_image_extended_formats, shader_storage_image_multisample,
        shader_storage_image_read_without_format, shader_storage_image_write_without_format,
        shader_uniform_buffer_array_dynamic_indexing, shader_sampled_image_array_dynamic_indexing,
        shader_storage_buffer_array_dynamic_indexing, shader_storage_image_array_dynamic_indexing,
        shader_clip_distance, shader_cull_distance, shader_float64, shader_int64, shader_int16,
        ?shader_resource_residency, shader_resource_min_lod, ?sparse_binding,
        ?sparse_residency_buffer, ?sparse_residency_image2_d, ?sparse_residency_image3_d,
        ?sparse_residency2_samples, ?sparse_residency4_samples, ?sparse_residency8_samples,
        !sparse_residency16_samples, ?sparse_residency_aliased, variable_multisample_rate,
        inherited_queries,
    }
    PhysicalDevicePresentIdFeaturesKHR = { present_id }
    PhysicalDevicePresentWaitFeaturesKHR = { present_wait }
    PhysicalDeviceSwapchainMaintenance1FeaturesEXT = { swapchain_maintenance1 }
    PhysicalDeviceVulkan12Features = {
        sampler_mirror_clamp_to_edge, draw_indirect_count, descriptor_indexing,
        sampler_filter_minmax, shader_output_viewport_index, shader_output_layer,
        subgroup_broadcast_dynamic_id,
    }
    PhysicalDevice16BitStorageFeatures, PhysicalDeviceVulkan11Features = {
        storage_buffer16_bit_access, uniform_and_storage_buffer16_bit_access,
        storage_push_constant16, storage_input_output16,
    }
    PhysicalDeviceMultiviewFeatures, PhysicalDeviceVulkan11Features = {
        multiview, multiview_geometry_shader, multiview_tessellation_shader,
    }
    PhysicalDeviceProtectedMemoryFeatures, PhysicalDeviceVulkan11Features = { !protected_memory }
    PhysicalDeviceSamplerYcbcrConversionFeatures, PhysicalDeviceVulkan11Features = {
        sampler_ycbcr_conversion,
    }
    PhysicalDeviceShaderDrawParametersFeatures, PhysicalDeviceVulkan11Features = {
        shader_draw_parameters,
    }
    PhysicalDeviceVariablePointersFeatures, PhysicalDeviceVulkan11Features = {
        variable_pointers_storage_buffer, variable_pointers,
    }
    PhysicalDevice8BitStorageFeatures, PhysicalDeviceVulkan12Features = {
        storage_buffer8_bit_access, uniform_and_storage_buffer8_bit_access, storage_push_constant8,
    }
    PhysicalDeviceBufferDeviceAddressFeatures, PhysicalDeviceVulkan12Features = {
        buffer_device_address, !buffer_device_address_capture_replay,
        !buffer_device_address_multi_device,
    }
    PhysicalDeviceDescriptorIndexingFeatures, PhysicalDeviceVulkan12Features = {
        shader_input_attachment_array_dynamic_indexing,
        shader_uniform_texel_buffer_array_dynamic_indexing,
        shader_storage_texel_buffer_array_dynamic_indexing,
        shader_uniform_buffer_array_non_uniform_indexing,
        shader_sampled_image_array_non_uniform_indexing,
        shader_storage_buffer_array_non_uniform_indexing,
        shader_storage_image_array_non_uniform_indexing,
        shader_input_attachment_array_non_uniform_indexing,
        shader_uniform_texel_buffer_array_non_uniform_indexing,
        shader_storage_texel_buffer_array_non_uniform_indexing,
        descriptor_binding_uniform_buffer_update_after_bind,
        descriptor_binding_sampled_image_update_after_bind,
        descriptor_binding_storage_image_update_after_bind,
        descriptor_binding_storage_buffer_update_after_bind,
        descriptor_binding_uniform_texel_buffer_update_after_bind,
        descriptor_binding_storage_texel_buffer_update_after_bind,
        descriptor_binding_update_unused_while_pending, descriptor_binding_partially_bound,
        descriptor_binding_variable_descriptor_count, runtime_descriptor_array,
    }
    PhysicalDeviceHostQueryResetFeatures, PhysicalDeviceVulkan12Features = { host_query_reset }
    PhysicalDeviceImagelessFramebufferFeatures, PhysicalDeviceVulkan12Features = {
        imageless_framebuffer,
    }
    PhysicalDeviceScalarBlockLayoutFeatures, PhysicalDeviceVulkan12Features = {
        scalar_block_layout,
    }
    PhysicalDeviceSeparateDepthStencilLayoutsFeatures, PhysicalDeviceVulkan12Features = {
        separate_depth_stencil_layouts,
    }
    PhysicalDeviceShaderAtomicInt64Features, PhysicalDeviceVulkan12Features = {
        shader_buffer_int64_atomics, shader_shared_int64_atomics,
    }
    PhysicalDeviceShaderFloat16Int8Features, PhysicalDeviceVulkan12Features = {
        shader_float16, shader_int8,
    }
    PhysicalDeviceShaderSubgroupExtendedTypesFeatures, PhysicalDeviceVulkan12Features = {
        shader_subgroup_extended_types,
    }
    PhysicalDeviceTimelineSemaphoreFeatures, PhysicalDeviceVulkan12Features = { timeline_semaphore }
    PhysicalDeviceUniformBufferStandardLayoutFeatures, PhysicalDeviceVulkan12Features = {
        uniform_buffer_standard_layout,
    }
    PhysicalDeviceVulkanMemoryModelFeatures, PhysicalDeviceVulkan12Features = {
        vulkan_memory_model, vulkan_memory_model_device_scope,
        vulkan_memory_model_availability_visibility_chains,
    }
    PhysicalDeviceDynamicRenderingFeatures, PhysicalDeviceVulkan13Features = { dynamic_rendering }
    PhysicalDeviceImageRobustnessFeatures, PhysicalDeviceVulkan13Features = { robust_image_access }
    PhysicalDeviceInlineUniformBlockFeatures, PhysicalDeviceVulkan13Features = {
        inline_uniform_block, descriptor_binding_inline_uniform_block_update_after_bind,
    }
    PhysicalDeviceMaintenance4Features, PhysicalDeviceVulkan13Features = { maintenance4 }
    PhysicalDevicePipelineCreationCacheControlFeatures, PhysicalDeviceVulkan13Features = {
        pipeline_creation_cache_control,
    }
    PhysicalDevicePrivateDataFeatures, PhysicalDeviceVulkan13Features = { private_data }
    PhysicalDeviceShaderDemoteToHelperInvocationFeatures, PhysicalDeviceVulkan13Features = {
        shader_demote_to_helper_invocation,
    }
    PhysicalDeviceShaderIntegerDotProductFeatures, PhysicalDeviceVulkan13Features = {
        shader_integer_dot_product,
    }
    PhysicalDeviceShaderTerminateInvocationFeatures, PhysicalDeviceVulkan13Features = {
        shader_terminate_invocation,
    }
    PhysicalDeviceSubgroupSizeControlFeatures, PhysicalDeviceVulkan13Features = {
        subgroup_size_control, compute_full_subgroups,
    }
    PhysicalDeviceSynchronization2Features, PhysicalDeviceVulkan13Features = { synchronization2 }
    PhysicalDeviceTextureCompressionASTCHDRFeatures, PhysicalDeviceVulkan13Features = {
        !texture_compression_astc_hdr,
    }
    PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures, PhysicalDeviceVulkan13Features = {
        shader_zero_initialize_workgroup_memory,
    }
    PhysicalDeviceGlobalPriorityQueryFeaturesKHR, PhysicalDeviceVulkan14Features = {
        global_priority_query,
    }
    PhysicalDeviceShaderSubgroupRotateFeaturesKHR, PhysicalDeviceVulkan14Features = {
        shader_subgroup_rotate, shader_subgroup_rotate_clustered,
    }
    PhysicalDeviceShaderFloatControls2FeaturesKHR, PhysicalDeviceVulkan14Features = {
        shader_float_controls2,
    }
    PhysicalDeviceShaderExpectAssumeFeaturesKHR, PhysicalDeviceVulkan14Features = {
        shader_expect_assume,
    }
    PhysicalDeviceLineRasterizationFeaturesKHR, PhysicalDeviceVulkan14Features = {
        rectangular_lines, bresenham_lines, smooth_lines, stippled_rectangular_lines,
        stippled_bresenham_lines, stippled_smooth_lines,
    }
    PhysicalDeviceVertexAttributeDivisorFeaturesKHR, PhysicalDeviceVulkan14Features = {
        vertex_attribute_instance_rate_divisor, vertex_attribute_instance_rate_zero_divisor,
    }
    PhysicalDeviceIndexTypeUint8FeaturesKHR, PhysicalDeviceVulkan14Features = { index_type_uint8 }
    PhysicalDeviceDynamicRenderingLocalReadFeaturesKHR, PhysicalDeviceVulkan14Features = {
        dynamic_rendering_local_read,
    }
    PhysicalDeviceMaintenance5FeaturesKHR, PhysicalDeviceVulkan14Features = { maintenance5 }
    PhysicalDeviceMaintenance6FeaturesKHR, PhysicalDeviceVulkan14Features = { maintenance6 }
    PhysicalDevicePipelineProtectedAccessFeaturesEXT, PhysicalDeviceVulkan14Features = {
        pipeline_protected_access,
    }
    PhysicalDevicePipelineRobustnessFeaturesEXT, PhysicalDeviceVulkan14Features = {
        pipeline_robustness,
    }
    PhysicalDeviceHostImageCopyFeaturesEXT, PhysicalDeviceVulkan14Features = { host_image_copy }
    PhysicalDeviceVulkan14Features = { push_descriptor }
    PhysicalDevice4444FormatsFeaturesEXT = { format_a4r4g4b4, format_a4b4g4r4 }
    PhysicalDeviceColorWriteEnableFeaturesEXT = { color_write_enable }
    PhysicalDeviceConditionalRenderingFeaturesEXT = {
        conditional_rendering, inherited_conditional_rendering,
    }
    PhysicalDeviceCustomBorderColorFeaturesEXT = {
        custom_border_colors, custom_border_color_without_format,
    }
    PhysicalDeviceDepthClipControlFeaturesEXT = { depth_clip_control }
    PhysicalDeviceDepthClipEnableFeaturesEXT = { depth_clip_enable }
    PhysicalDeviceExtendedDynamicState2FeaturesEXT = {
        extended_dynamic_state2, extended_dynamic_state2_logic_op,
        extended_dynamic_state2_patch_control_points,
    }
    PhysicalDeviceExtendedDynamicState3FeaturesEXT = {
        extended_dynamic_state3_tessellation_domain_origin,
        extended_dynamic_state3_depth_clamp_enable, extended_dynamic_state3_polygon_mode,
        extended_dynamic_state3_rasterization_samples, extended_dynamic_state3_sample_mask,
        extended_dynamic_state3_alpha_to_coverage_enable,
        extended_dynamic_state3_alpha_to_one_enable, extended_dynamic_state3_logic_op_enable,
        extended_dynamic_state3_color_blend_enable, extended_dynamic_state3_color_blend_equation,
        extended_dynamic_state3_color_write_mask, extended_dynamic_state3_rasterization_stream,
        extended_dynamic_state3_conservative_rasterization_mode,
        extended_dynamic_state3_extra_primitive_overestimation_size,
        extended_dynamic_state3_depth_clip_enable, extended_dynamic_state3_sample_locations_enable,
        extended_dynamic_state3_color_blend_advanced,
        extended_dynamic_state3_provoking_vertex_mode,
        extended_dynamic_state3_line_rasterization_mode,
        extended_dynamic_state3_line_stipple_enable,
        extended_dynamic_state3_depth_clip_negative_one_to_one,
        !extended_dynamic_state3_viewport_w_scaling_enable,
        !extended_dynamic_state3_viewport_swizzle,
        !extended_dynamic_state3_coverage_to_color_enable,
        !extended_dynamic_state3_coverage_to_color_location,
        !extended_dynamic_state3_coverage_modulation_mode,
        !extended_dynamic_state3_coverage_modulation_table_enable,
        !extended_dynamic_state3_coverage_modulation_table,
        !extended_dynamic_state3_coverage_reduction_mode,
        !extended_dynamic_state3_representative_fragment_test_enable,
        !extended_dynamic_state3_shading_rate_image_enable,
    }
    PhysicalDeviceExtendedDynamicStateFeaturesEXT = { extended_dynamic_state }
    PhysicalDeviceMaintenance7FeaturesKHR = { maintenance7 }
    PhysicalDeviceMaintenance8FeaturesKHR = { maintenance8 }
    PhysicalDeviceLegacyVertexAttributesFeaturesEXT = { legacy_vertex_attributes }
    PhysicalDeviceShaderObjectFeaturesEXT = { shader_object }
    PhysicalDeviceAttachmentFeedbackLoopDynamicStateFeaturesEXT = {
        attachment_feedback_loop_dynamic_state,
    }
    PhysicalDeviceMultiDrawFeaturesEXT = { multi_draw }
    PhysicalDevicePrimitiveTopologyListRestartFeaturesEXT = {
        primitive_topology_list_restart, primitive_topology_patch_list_restart,
    }
    PhysicalDeviceProvokingVertexFeaturesEXT = {
        provoking_vertex_last, transform_feedback_preserves_provoking_vertex,
    }
    PhysicalDeviceRobustness2FeaturesEXT = {
        robust_buffer_access2, robust_image_access2, null_descriptor,
    }
    PhysicalDeviceShaderAtomicFloat2FeaturesEXT = {
        !shader_buffer_float16_atomics, !shader_buffer_float16_atomic_add,
        !shader_buffer_float16_atomic_min_max, shader_buffer_float32_atomic_min_max,
        shader_buffer_float64_atomic_min_max, !shader_shared_float16_atomics,
        !shader_shared_float16_atomic_add, !shader_shared_float16_atomic_min_max,
        shader_shared_float32_atomic_min_max, shader_shared_float64_atomic_min_max,
        shader_image_float32_atomic_min_max, ?sparse_image_float32_atomic_min_max,
    }
    PhysicalDeviceShaderAtomicFloatFeaturesEXT = {
        shader_buffer_float32_atomics, shader_buffer_float32_atomic_add,
        shader_buffer_float64_atomics, shader_buffer_float64_atomic_add,
        shader_shared_float32_atomics, shader_shared_float32_atomic_add,
        shader_shared_float64_atomics, shader_shared_float64_atomic_add,
        shader_image_float32_atomics, shader_image_float32_atomic_add,
        ?sparse_image_float32_atomics, ?sparse_image_float32_atomic_add,
    }
    PhysicalDeviceTexelBufferAlignmentFeaturesEXT = { texel_buffer_alignment }
    PhysicalDeviceVertexInputDynamicStateFeaturesEXT = { vertex_input_dynamic_state }
    PhysicalDeviceYcbcr2Plane444FormatsFeaturesEXT = { ycbcr2plane444_formats }
    PhysicalDeviceBorderColorSwizzleFeaturesEXT = {
        border_color_swizzle, border_color_swizzle_from_image,
    }
    PhysicalDeviceImage2DViewOf3DFeaturesEXT = { image2_d_view_of3_d, sampler2_d_view_of3_d }
    PhysicalDeviceDescriptorBufferFeaturesEXT = {
        descriptor_buffer, !descriptor_buffer_capture_replay,
        descriptor_buffer_image_layout_ignored, descriptor_buffer_push_descriptors,
    }
    PhysicalDeviceImageSlicedViewOf3DFeaturesEXT = { image_sliced_view_of3_d }
    PhysicalDeviceImageViewMinLodFeaturesEXT = { min_lod }
    PhysicalDeviceNonSeamlessCubeMapFeaturesEXT = { non_seamless_cube_map }
    PhysicalDeviceYcbcrImageArraysFeaturesEXT = { ycbcr_image_arrays }
    PhysicalDeviceShaderImageAtomicInt64FeaturesEXT = {
        shader_image_int64_atomics, ?sparse_image_int64_atomics,
    }
    PhysicalDeviceShaderQuadControlFeaturesKHR = { shader_quad_control }
    PhysicalDeviceComputeShaderDerivativesFeaturesKHR = {
        compute_derivative_group_quads, compute_derivative_group_linear,
    }
    PhysicalDeviceShaderClockFeaturesKHR = { shader_subgroup_clock, shader_device_clock }
    PhysicalDeviceShaderReplicatedCompositesFeaturesEXT = { shader_replicated_composites }
    PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR = {
        shader_relaxed_extended_instruction,
    }
    PhysicalDeviceCooperativeMatrixFeaturesKHR = {
        cooperative_matrix, cooperative_matrix_robust_buffer_access,
    }
    PhysicalDeviceCooperativeMatrix2FeaturesNV = {
        !cooperative_matrix_workgroup_scope, !cooperative_matrix_flexible_dimensions,
        cooperative_matrix_reductions, cooperative_matrix_conversions,
        cooperative_matrix_per_element_operations, !cooperative_matrix_tensor_addressing,
        !cooperative_matrix_block_loads,
    }
    PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR = { shader_maximal_reconvergence }
    PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR = {
        shader_subgroup_uniform_control_flow,
    }
    PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR = {
        workgroup_memory_explicit_layout, workgroup_memory_explicit_layout_scalar_block_layout,
        workgroup_memory_explicit_layout8_bit_access, workgroup_memory_explicit_layout16_bit_access,
    }
    PhysicalDeviceAttachmentFeedbackLoopLayoutFeaturesEXT = { attachment_feedback_loop_layout }
    PhysicalDeviceDynamicRenderingUnusedAttachmentsFeaturesEXT = {
        dynamic_rendering_unused_attachments,
    }
    PhysicalDeviceTransformFeedbackFeaturesEXT = { transform_feedback, geometry_streams }
    PhysicalDevicePrimitivesGeneratedQueryFeaturesEXT = {
        primitives_generated_query, primitives_generated_query_with_rasterizer_discard,
        primitives_generated_query_with_non_zero_streams,
    }
    PhysicalDeviceMeshShaderFeaturesEXT = {
        task_shader, mesh_shader, multiview_mesh_shader,
        !primitive_fragment_shading_rate_mesh_shader, mesh_shader_queries,
    }
    PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT = { graphics_pipeline_library }
    PhysicalDeviceBlendOperationAdvancedFeaturesEXT = { advanced_blend_coherent_operations }
    PhysicalDeviceDepthBiasControlFeaturesEXT = {
        depth_bias_control, least_representable_value_force_unorm_representation,
        float_representation, depth_bias_exact,
    }
    PhysicalDeviceDepthClampZeroOneFeaturesEXT = { depth_clamp_zero_one }
    PhysicalDeviceFragmentShaderInterlockFeaturesEXT = {
        fragment_shader_sample_interlock, fragment_shader_pixel_interlock,
        !fragment_shader_shading_rate_interlock,
    }
    PhysicalDeviceMultisampledRenderToSingleSampledFeaturesEXT = {
        multisampled_render_to_single_sampled,
    }
    PhysicalDeviceRasterizationOrderAttachmentAccessFeaturesEXT = {
        rasterization_order_color_attachment_access, rasterization_order_depth_attachment_access,
        rasterization_order_stencil_attachment_access,
    }
    PhysicalDeviceAccelerationStructureFeaturesKHR = {
        acceleration_structure, !acceleration_structure_capture_replay,
        acceleration_structure_indirect_build, !acceleration_structure_host_commands,
        descriptor_binding_acceleration_structure_update_after_bind,
    }
    PhysicalDeviceRayQueryFeaturesKHR = { ray_query }
    PhysicalDeviceRayTracingPipelineFeaturesKHR = {
        ray_tracing_pipeline, ray_tracing_pipeline_shader_group_handle_capture_replay,
        ray_tracing_pipeline_shader_group_handle_capture_replay_mixed,
        ray_tracing_pipeline_trace_rays_indirect, ray_traversal_primitive_culling,
    }
    PhysicalDeviceRayTracingMaintenance1FeaturesKHR = {
        ray_tracing_maintenance1, ray_tracing_pipeline_trace_rays_indirect2,
    }
    PhysicalDeviceRayTracingPositionFetchFeaturesKHR = { ray_tracing_position_fetch }
    PhysicalDevicePipelineLibraryGroupHandlesFeaturesEXT = { pipeline_library_group_handles }
    PhysicalDeviceMemoryPriorityFeaturesEXT = { memory_priority }
    PhysicalDevicePageableDeviceLocalMemoryFeaturesEXT = { pageable_device_local_memory }
    PhysicalDeviceZeroInitializeDeviceMemoryFeaturesEXT = { zero_initialize_device_memory }
    PhysicalDeviceMutableDescriptorTypeFeaturesEXT = { mutable_descriptor_type }
    PhysicalDeviceNestedCommandBufferFeaturesEXT = {
        nested_command_buffer, nested_command_buffer_rendering,
        nested_command_buffer_simultaneous_use,
    }
};

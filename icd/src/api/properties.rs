//! Fills in the physical device's property structures.

use std::ffi::c_void;

use cranepipe_device::physical;
use cranepipe_device::registry::vk::{self, TaggedStructure};
use cranepipe_draw::Conservative;

use super::instance::PhysicalDevice;
use crate::pointers::{chain, find_mut};

pub fn properties(_: vk::PhysicalDevice, out: &mut vk::PhysicalDeviceProperties) {
    *out = physical::properties();
}

pub unsafe fn properties2(device: &PhysicalDevice, out: &mut vk::PhysicalDeviceProperties2<'_>) {
    out.properties = physical::properties();
    for (structure, start) in chain(out.p_next) {
        fill(device, structure, start);
    }
    if let Some(copies) =
        crate::pointers::find_mut::<vk::PhysicalDeviceHostImageCopyPropertiesEXT>(out.p_next)
    {
        super::host_copy::fill_properties!(copies);
    }
    if let Some(out) = find_mut::<vk::PhysicalDeviceVulkan14Properties>(out.p_next) {
        *out = vk::PhysicalDeviceVulkan14Properties {
            p_next: out.p_next,
            copy_src_layout_count: out.copy_src_layout_count,
            p_copy_src_layouts: out.p_copy_src_layouts,
            copy_dst_layout_count: out.copy_dst_layout_count,
            p_copy_dst_layouts: out.p_copy_dst_layouts,
            ..physical::properties_1_4()
        };
        super::host_copy::fill_properties!(out);
    }
    // The driver is layered on no other. The structure's pointer is the application's, and stays.
    if let Some(list) = find_mut::<vk::PhysicalDeviceLayeredApiPropertiesListKHR>(out.p_next) {
        list.layered_api_count = 0;
    }
}

pub fn multisample_properties(
    _: vk::PhysicalDevice,
    samples: vk::SampleCountFlags,
    out: &mut vk::MultisamplePropertiesEXT<'_>,
) {
    let locations = physical::sample_locations_properties();
    out.max_sample_location_grid_size =
        match locations.sample_location_sample_counts.contains(samples) {
            true => locations.max_sample_location_grid_size,
            false => vk::Extent2D::default(),
        };
}

/// Overwrites the structure at `start` with the row for its type, and keeps its `pNext`. A field is
/// copied from the row's source unless it has a value of its own, and is zero if it is not listed.
macro_rules! fill_structure {
    ($structure:ident, $start:ident;
        $($name:ident $(from $source:ident)? { $($field:ident $(: $value:expr)?,)* $(..$rest:ident)? })*
    ) => {
        match $structure {
            $(<vk::$name>::STRUCTURE_TYPE => {
                let out = &mut *$start.cast::<vk::$name>();
                *out = vk::$name { p_next: out.p_next, ..fill_structure!(@base $($rest)?) };
                let _source = ($(physical::$source(),)?);
                $(out.$field = fill_structure!(@value _source $field $($value)?);)*
            })*
            _ => {}
        }
    };
    (@base) => { Default::default() };
    (@base $rest:ident) => { physical::$rest() };
    (@value $source:ident $field:ident) => { $source.0.$field };
    (@value $source:ident $field:ident $value:expr) => { $value };
}

unsafe fn fill(device: &PhysicalDevice, structure: vk::StructureType, start: *mut c_void) {
    let subgroup = physical::properties_1_1();
    fill_structure! { structure, start;
        PhysicalDeviceVulkan11Properties { subgroup_size: device.subgroup_size, ..properties_1_1 }
        PhysicalDeviceVulkan12Properties { ..properties_1_2 }
        PhysicalDeviceVulkan13Properties { ..properties_1_3 }
        PhysicalDeviceDescriptorBufferPropertiesEXT { ..descriptor_buffer_properties }
        PhysicalDeviceAccelerationStructurePropertiesKHR { ..structure_properties }
        PhysicalDeviceRayTracingPipelinePropertiesKHR { ..ray_pipeline_properties }
        PhysicalDeviceDescriptorBufferDensityMapPropertiesEXT {
            combined_image_sampler_density_map_descriptor_size:
                physical::descriptor_buffer_properties().combined_image_sampler_descriptor_size,
        }
        PhysicalDeviceSubgroupProperties {
            subgroup_size: device.subgroup_size,
            supported_stages: subgroup.subgroup_supported_stages,
            supported_operations: subgroup.subgroup_supported_operations,
            quad_operations_in_all_stages: subgroup.subgroup_quad_operations_in_all_stages,
        }
        PhysicalDeviceIDProperties from properties_1_1 {
            device_uuid, driver_uuid, device_luid, device_node_mask, device_luid_valid,
        }
        PhysicalDeviceMaintenance3Properties from properties_1_1 {
            max_per_set_descriptors, max_memory_allocation_size,
        }
        PhysicalDeviceMultiviewProperties from properties_1_1 {
            max_multiview_view_count, max_multiview_instance_index,
        }
        PhysicalDevicePointClippingProperties from properties_1_1 { point_clipping_behavior, }
        PhysicalDeviceProtectedMemoryProperties from properties_1_1 { protected_no_fault, }
        PhysicalDeviceDepthStencilResolveProperties from properties_1_2 {
            supported_depth_resolve_modes, supported_stencil_resolve_modes,
            independent_resolve_none, independent_resolve,
        }
        PhysicalDeviceDescriptorIndexingProperties from properties_1_2 {
            max_update_after_bind_descriptors_in_all_pools,
            shader_uniform_buffer_array_non_uniform_indexing_native,
            shader_sampled_image_array_non_uniform_indexing_native,
            shader_storage_buffer_array_non_uniform_indexing_native,
            shader_storage_image_array_non_uniform_indexing_native,
            shader_input_attachment_array_non_uniform_indexing_native,
            robust_buffer_access_update_after_bind, quad_divergent_implicit_lod,
            max_per_stage_descriptor_update_after_bind_samplers,
            max_per_stage_descriptor_update_after_bind_uniform_buffers,
            max_per_stage_descriptor_update_after_bind_storage_buffers,
            max_per_stage_descriptor_update_after_bind_sampled_images,
            max_per_stage_descriptor_update_after_bind_storage_images,
            max_per_stage_descriptor_update_after_bind_input_attachments,
            max_per_stage_update_after_bind_resources,
            max_descriptor_set_update_after_bind_samplers,
            max_descriptor_set_update_after_bind_uniform_buffers,
            max_descriptor_set_update_after_bind_uniform_buffers_dynamic,
            max_descriptor_set_update_after_bind_storage_buffers,
            max_descriptor_set_update_after_bind_storage_buffers_dynamic,
            max_descriptor_set_update_after_bind_sampled_images,
            max_descriptor_set_update_after_bind_storage_images,
            max_descriptor_set_update_after_bind_input_attachments,
        }
        PhysicalDeviceDriverProperties from properties_1_2 {
            driver_id, driver_name, driver_info, conformance_version,
        }
        PhysicalDeviceFloatControlsProperties from properties_1_2 {
            denorm_behavior_independence, rounding_mode_independence,
            shader_signed_zero_inf_nan_preserve_float16,
            shader_signed_zero_inf_nan_preserve_float32,
            shader_signed_zero_inf_nan_preserve_float64, shader_denorm_preserve_float16,
            shader_denorm_preserve_float32, shader_denorm_preserve_float64,
            shader_denorm_flush_to_zero_float16, shader_denorm_flush_to_zero_float32,
            shader_denorm_flush_to_zero_float64, shader_rounding_mode_rte_float16,
            shader_rounding_mode_rte_float32, shader_rounding_mode_rte_float64,
            shader_rounding_mode_rtz_float16, shader_rounding_mode_rtz_float32,
            shader_rounding_mode_rtz_float64,
        }
        PhysicalDeviceSamplerFilterMinmaxProperties from properties_1_2 {
            filter_minmax_single_component_formats, filter_minmax_image_component_mapping,
        }
        PhysicalDeviceTimelineSemaphoreProperties from properties_1_2 {
            max_timeline_semaphore_value_difference,
        }
        PhysicalDeviceInlineUniformBlockProperties from properties_1_3 {
            max_inline_uniform_block_size, max_per_stage_descriptor_inline_uniform_blocks,
            max_per_stage_descriptor_update_after_bind_inline_uniform_blocks,
            max_descriptor_set_inline_uniform_blocks,
            max_descriptor_set_update_after_bind_inline_uniform_blocks,
        }
        PhysicalDeviceMaintenance4Properties from properties_1_3 { max_buffer_size, }
        PhysicalDeviceShaderIntegerDotProductProperties from properties_1_3 {
            integer_dot_product4x8_bit_packed_unsigned_accelerated,
            integer_dot_product4x8_bit_packed_signed_accelerated,
            integer_dot_product4x8_bit_packed_mixed_signedness_accelerated,
        }
        PhysicalDeviceSubgroupSizeControlProperties from properties_1_3 {
            min_subgroup_size, max_subgroup_size, max_compute_workgroup_subgroups,
            required_subgroup_size_stages,
        }
        PhysicalDeviceTexelBufferAlignmentProperties from properties_1_3 {
            storage_texel_buffer_offset_alignment_bytes,
            storage_texel_buffer_offset_single_texel_alignment,
            uniform_texel_buffer_offset_alignment_bytes,
            uniform_texel_buffer_offset_single_texel_alignment,
        }
        PhysicalDeviceBlendOperationAdvancedPropertiesEXT {
            advanced_blend_max_color_attachments: physical::limits().max_color_attachments,
            advanced_blend_independent_blend: vk::TRUE,
            advanced_blend_non_premultiplied_src_color: vk::TRUE,
            advanced_blend_non_premultiplied_dst_color: vk::TRUE,
            advanced_blend_correlated_overlap: vk::TRUE,
            advanced_blend_all_operations: vk::TRUE,
        }
        PhysicalDeviceComputeShaderDerivativesPropertiesKHR {
            mesh_and_task_shader_derivatives: vk::TRUE,
        }
        PhysicalDeviceCooperativeMatrixPropertiesKHR {
            cooperative_matrix_supported_stages: vk::ShaderStageFlags::COMPUTE,
        }
        PhysicalDeviceCooperativeMatrix2PropertiesNV {
            cooperative_matrix_workgroup_scope_max_workgroup_size: 0,
            cooperative_matrix_flexible_dimensions_max_dimension: 0,
            cooperative_matrix_workgroup_scope_reserved_shared_memory: 0,
        }
        PhysicalDeviceConservativeRasterizationPropertiesEXT {
            primitive_overestimation_size: Conservative::OVERESTIMATION,
            max_extra_primitive_overestimation_size: Conservative::MAX_EXTRA_OVERESTIMATION,
            extra_primitive_overestimation_size_granularity: Conservative::OVERESTIMATION,
            primitive_underestimation: vk::TRUE,
        }
        PhysicalDeviceCustomBorderColorPropertiesEXT {
            max_custom_border_color_samplers: physical::MAX_SAMPLERS,
        }
        PhysicalDeviceExternalMemoryHostPropertiesEXT {
            min_imported_host_pointer_alignment: cranepipe_host::page_size() as u64,
        }
        PhysicalDeviceExtendedDynamicState3PropertiesEXT {
            dynamic_primitive_topology_unrestricted: vk::TRUE,
        }
        PhysicalDeviceLineRasterizationPropertiesKHR from properties_1_4 {
            line_sub_pixel_precision_bits,
        }
        PhysicalDeviceMaintenance5PropertiesKHR from properties_1_4 {
            early_fragment_multisample_coverage_after_sample_counting,
            early_fragment_sample_mask_test_before_sample_counting,
            depth_stencil_swizzle_one_support, polygon_mode_point_size,
            non_strict_single_pixel_wide_lines_use_parallelogram,
            non_strict_wide_lines_use_parallelogram,
        }
        PhysicalDeviceMaintenance6PropertiesKHR from properties_1_4 {
            block_texel_view_compatible_multiple_layers,
            max_combined_image_sampler_descriptor_count,
            fragment_shading_rate_clamp_combiner_inputs,
        }
        PhysicalDeviceMaintenance7PropertiesKHR { ..maintenance7_properties }
        PhysicalDeviceLegacyVertexAttributesPropertiesEXT { native_unaligned_performance: vk::TRUE, }
        PhysicalDeviceShaderObjectPropertiesEXT {
            shader_binary_uuid: cranepipe_device::BINARY_UUID,
            shader_binary_version: cranepipe_device::BINARY_VERSION,
        }
        PhysicalDeviceMultiDrawPropertiesEXT {
            max_multi_draw_count: physical::MAX_MULTI_DRAW_COUNT,
        }
        PhysicalDeviceNestedCommandBufferPropertiesEXT {
            max_command_buffer_nesting_level: physical::MAX_COMMAND_BUFFER_NESTING,
        }
        PhysicalDevicePipelineRobustnessPropertiesEXT from properties_1_4 {
            default_robustness_storage_buffers, default_robustness_uniform_buffers,
            default_robustness_vertex_inputs, default_robustness_images,
        }
        PhysicalDeviceMeshShaderPropertiesEXT { ..mesh_shader_properties }
        PhysicalDeviceSampleLocationsPropertiesEXT { ..sample_locations_properties }
        PhysicalDeviceTransformFeedbackPropertiesEXT { ..transform_feedback_properties }
        PhysicalDeviceGraphicsPipelineLibraryPropertiesEXT {
            graphics_pipeline_library_fast_linking: vk::FALSE,
            graphics_pipeline_library_independent_interpolation_decoration: vk::TRUE,
        }
        PhysicalDeviceProvokingVertexPropertiesEXT {
            provoking_vertex_mode_per_pipeline: vk::TRUE,
            transform_feedback_preserves_triangle_fan_provoking_vertex: vk::TRUE,
        }
        PhysicalDevicePushDescriptorPropertiesKHR from properties_1_4 { max_push_descriptors, }
        PhysicalDeviceRobustness2PropertiesEXT {
            robust_storage_buffer_access_size_alignment: 1,
            robust_uniform_buffer_access_size_alignment: 1,
        }
        PhysicalDeviceVertexAttributeDivisorPropertiesEXT from properties_1_4 {
            max_vertex_attrib_divisor,
        }
        PhysicalDeviceVertexAttributeDivisorPropertiesKHR from properties_1_4 {
            max_vertex_attrib_divisor, supports_non_zero_first_instance,
        }
    }
}

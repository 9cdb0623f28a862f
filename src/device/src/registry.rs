//! Khronos's registry: all that ash has, which ends at Vulkan 1.3.281, and what the driver needs of
//! later versions. The paths are ash's, so `registry::vk` and `registry::khr` stand in for its modules.

/// Declares structures that start with `sType` and `pNext`, each with its structure type.
macro_rules! structures {
    ($($name:ident = $structure_type:literal { $($field:ident: $type:ty,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $name {
                pub s_type: StructureType,
                pub p_next: *mut std::ffi::c_void,
                $(pub $field: $type,)*
            }

            // SAFETY: the structure has the layout that the registry gives to this structure type.
            #[allow(unsafe_code)]
            unsafe impl TaggedStructure for $name {
                const STRUCTURE_TYPE: StructureType = StructureType::from_raw($structure_type);
            }

            impl Default for $name {
                fn default() -> Self {
                    Self {
                        s_type: Self::STRUCTURE_TYPE,
                        p_next: std::ptr::null_mut(),
                        $($field: Default::default(),)*
                    }
                }
            }
        )*
    };
}

/// Declares values of ash's enumerations and flags, under their C names less `VK_`.
macro_rules! constants {
    ($($name:ident: $type:ident = $value:expr;)*) => {
        $(pub const $name: $type = $type::from_raw($value);)*
    };
}

/// Declares a module for each extension, as ash does.
macro_rules! extensions {
    ($($module:ident = $name:literal revision $revision:literal;)*) => {
        $(pub mod $module {
            pub const NAME: &std::ffi::CStr = $name;
            pub const SPEC_VERSION: u32 = $revision;
        })*
    };
}

pub mod vk {
    pub use ash::vk::*;

    pub const API_VERSION_1_4: u32 = make_api_version(0, 1, 4, 0);

    pub type PhysicalDeviceComputeShaderDerivativesFeaturesKHR<'a> =
        PhysicalDeviceComputeShaderDerivativesFeaturesNV<'a>;

    #[allow(non_camel_case_types)]
    pub type PFN_vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV =
        unsafe extern "system" fn(PhysicalDevice, *mut u32, *mut BaseOutStructure<'_>) -> Result;

    constants! {
        IMAGE_LAYOUT_ZERO_INITIALIZED_EXT: ImageLayout = 1_000_620_000;
        MEMORY_ALLOCATE_ZERO_INITIALIZE_BIT_EXT: MemoryAllocateFlags = 1 << 3;
    }

    structures! {
        PhysicalDeviceVulkan14Features = 55 {
            global_priority_query: Bool32,
            shader_subgroup_rotate: Bool32,
            shader_subgroup_rotate_clustered: Bool32,
            shader_float_controls2: Bool32,
            shader_expect_assume: Bool32,
            rectangular_lines: Bool32,
            bresenham_lines: Bool32,
            smooth_lines: Bool32,
            stippled_rectangular_lines: Bool32,
            stippled_bresenham_lines: Bool32,
            stippled_smooth_lines: Bool32,
            vertex_attribute_instance_rate_divisor: Bool32,
            vertex_attribute_instance_rate_zero_divisor: Bool32,
            index_type_uint8: Bool32,
            dynamic_rendering_local_read: Bool32,
            maintenance5: Bool32,
            maintenance6: Bool32,
            pipeline_protected_access: Bool32,
            pipeline_robustness: Bool32,
            host_image_copy: Bool32,
            push_descriptor: Bool32,
        }
        PhysicalDeviceVulkan14Properties = 56 {
            line_sub_pixel_precision_bits: u32,
            max_vertex_attrib_divisor: u32,
            supports_non_zero_first_instance: Bool32,
            max_push_descriptors: u32,
            dynamic_rendering_local_read_depth_stencil_attachments: Bool32,
            dynamic_rendering_local_read_multisampled_attachments: Bool32,
            early_fragment_multisample_coverage_after_sample_counting: Bool32,
            early_fragment_sample_mask_test_before_sample_counting: Bool32,
            depth_stencil_swizzle_one_support: Bool32,
            polygon_mode_point_size: Bool32,
            non_strict_single_pixel_wide_lines_use_parallelogram: Bool32,
            non_strict_wide_lines_use_parallelogram: Bool32,
            block_texel_view_compatible_multiple_layers: Bool32,
            max_combined_image_sampler_descriptor_count: u32,
            fragment_shading_rate_clamp_combiner_inputs: Bool32,
            default_robustness_storage_buffers: PipelineRobustnessBufferBehaviorEXT,
            default_robustness_uniform_buffers: PipelineRobustnessBufferBehaviorEXT,
            default_robustness_vertex_inputs: PipelineRobustnessBufferBehaviorEXT,
            default_robustness_images: PipelineRobustnessImageBehaviorEXT,
            copy_src_layout_count: u32,
            p_copy_src_layouts: *mut ImageLayout,
            copy_dst_layout_count: u32,
            p_copy_dst_layouts: *mut ImageLayout,
            optimal_tiling_layout_uuid: [u8; UUID_SIZE],
            identical_memory_type_requirements: Bool32,
        }
        PhysicalDeviceComputeShaderDerivativesPropertiesKHR = 1_000_511_000 {
            mesh_and_task_shader_derivatives: Bool32,
        }
        PhysicalDeviceCooperativeMatrix2FeaturesNV = 1_000_593_000 {
            cooperative_matrix_workgroup_scope: Bool32,
            cooperative_matrix_flexible_dimensions: Bool32,
            cooperative_matrix_reductions: Bool32,
            cooperative_matrix_conversions: Bool32,
            cooperative_matrix_per_element_operations: Bool32,
            cooperative_matrix_tensor_addressing: Bool32,
            cooperative_matrix_block_loads: Bool32,
        }
        PhysicalDeviceCooperativeMatrix2PropertiesNV = 1_000_593_002 {
            cooperative_matrix_workgroup_scope_max_workgroup_size: u32,
            cooperative_matrix_flexible_dimensions_max_dimension: u32,
            cooperative_matrix_workgroup_scope_reserved_shared_memory: u32,
        }
        PhysicalDeviceLayeredApiPropertiesListKHR = 1_000_562_002 {
            layered_api_count: u32,
            p_layered_apis: *mut BaseOutStructure<'static>,
        }
        PhysicalDeviceLegacyVertexAttributesFeaturesEXT = 1_000_495_000 {
            legacy_vertex_attributes: Bool32,
        }
        PhysicalDeviceLegacyVertexAttributesPropertiesEXT = 1_000_495_001 {
            native_unaligned_performance: Bool32,
        }
        PhysicalDeviceMaintenance7FeaturesKHR = 1_000_562_000 { maintenance7: Bool32, }
        PhysicalDeviceMaintenance7PropertiesKHR = 1_000_562_001 {
            robust_fragment_shading_rate_attachment_access: Bool32,
            separate_depth_stencil_attachment_access: Bool32,
            max_descriptor_set_total_uniform_buffers_dynamic: u32,
            max_descriptor_set_total_storage_buffers_dynamic: u32,
            max_descriptor_set_total_buffers_dynamic: u32,
            max_descriptor_set_update_after_bind_total_uniform_buffers_dynamic: u32,
            max_descriptor_set_update_after_bind_total_storage_buffers_dynamic: u32,
            max_descriptor_set_update_after_bind_total_buffers_dynamic: u32,
        }
        PhysicalDeviceMaintenance8FeaturesKHR = 1_000_574_000 { maintenance8: Bool32, }
        PhysicalDeviceShaderRelaxedExtendedInstructionFeaturesKHR = 1_000_558_000 {
            shader_relaxed_extended_instruction: Bool32,
        }
        PhysicalDeviceShaderReplicatedCompositesFeaturesEXT = 1_000_564_000 {
            shader_replicated_composites: Bool32,
        }
        PhysicalDeviceZeroInitializeDeviceMemoryFeaturesEXT = 1_000_620_000 {
            zero_initialize_device_memory: Bool32,
        }
    }
}

pub mod khr {
    pub use ash::khr::*;

    extensions! {
        compute_shader_derivatives = c"VK_KHR_compute_shader_derivatives" revision 1;
        depth_clamp_zero_one = c"VK_KHR_depth_clamp_zero_one" revision 1;
        maintenance7 = c"VK_KHR_maintenance7" revision 1;
        maintenance8 = c"VK_KHR_maintenance8" revision 1;
        robustness2 = c"VK_KHR_robustness2" revision 1;
        shader_relaxed_extended_instruction = c"VK_KHR_shader_relaxed_extended_instruction" revision 1;
    }
}

pub mod ext {
    pub use ash::ext::*;

    extensions! {
        legacy_vertex_attributes = c"VK_EXT_legacy_vertex_attributes" revision 1;
        shader_replicated_composites = c"VK_EXT_shader_replicated_composites" revision 1;
        zero_initialize_device_memory = c"VK_EXT_zero_initialize_device_memory" revision 1;
    }
}

pub mod nv {
    pub use ash::nv::*;

    extensions! {
        cooperative_matrix2 = c"VK_NV_cooperative_matrix2" revision 1;
    }
}

pub use ash::{amd, arm, google};

//! The device's limits.

use ash::vk;
use cranepipe_abi::{self as abi, MAX_BOUND_SETS, MAX_DYNAMIC_BUFFERS, MAX_PUSH_CONSTANT_BYTES};
use cranepipe_format as format;
use cranepipe_shader::SUBGROUP_SIZES;

pub const MIN_SUBGROUP_SIZE: u32 = SUBGROUP_SIZES[0];
pub const MAX_SUBGROUP_SIZE: u32 = SUBGROUP_SIZES[SUBGROUP_SIZES.len() - 1];
/// Of any one type, in a stage or a pipeline layout, and of all types in a set.
pub const MAX_DESCRIPTORS: u32 = 1 << 20;
pub const MAX_PUSH_DESCRIPTORS: u32 = 32;
pub const MAX_INLINE_UNIFORM_BLOCK_SIZE: u32 = 4096;
pub const MAX_INLINE_UNIFORM_BLOCKS: u32 = 32;
pub const MAX_WORKGROUP_INVOCATIONS: u32 = 1024;
pub const MAX_MULTIVIEW_VIEWS: u32 = 8;
pub const MAX_MULTI_DRAW_COUNT: u32 = 2048;
/// Freeing a command buffer recurses this deep.
pub const MAX_COMMAND_BUFFER_NESTING: u32 = 64;
pub const MAX_SAMPLERS: u32 = 1 << 20;
/// Of buffer descriptors and buffer views.
pub const BUFFER_OFFSET_ALIGNMENT: u64 = 16;
/// Of a buffer in its memory: a cache line, and the widest vector.
pub const BUFFER_ALIGNMENT: u64 = 64;
/// Uniform and storage buffers each get half of the dynamic offsets.
pub const MAX_DYNAMIC_BUFFERS_OF_A_TYPE: u32 = MAX_DYNAMIC_BUFFERS as u32 / 2;

/// Of the inputs or the outputs of a vertex: four at each of 32 locations.
pub(super) const COMPONENTS: u32 = 128;

pub fn limits() -> vk::PhysicalDeviceLimits {
    let dimension = format::MAX_IMAGE_DIMENSION;
    let samples = format::SAMPLE_COUNTS;
    vk::PhysicalDeviceLimits {
        max_image_dimension1_d: dimension,
        max_image_dimension2_d: dimension,
        max_image_dimension3_d: format::MAX_IMAGE_DIMENSION_3D,
        max_image_dimension_cube: dimension,
        max_image_array_layers: format::MAX_ARRAY_LAYERS,
        max_texel_buffer_elements: format::MAX_TEXEL_BUFFER_ELEMENTS,
        max_uniform_buffer_range: 1 << 16,
        max_storage_buffer_range: 1 << 30,
        max_push_constants_size: MAX_PUSH_CONSTANT_BYTES as u32,
        max_memory_allocation_count: u32::MAX,
        max_sampler_allocation_count: MAX_SAMPLERS,
        buffer_image_granularity: 1,
        max_bound_descriptor_sets: MAX_BOUND_SETS as u32,
        max_per_stage_descriptor_samplers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_uniform_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_buffers: MAX_DESCRIPTORS,
        max_per_stage_descriptor_sampled_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_storage_images: MAX_DESCRIPTORS,
        max_per_stage_descriptor_input_attachments: MAX_DESCRIPTORS,
        max_per_stage_resources: MAX_DESCRIPTORS,
        max_descriptor_set_samplers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_uniform_buffers_dynamic: MAX_DYNAMIC_BUFFERS_OF_A_TYPE,
        max_descriptor_set_storage_buffers: MAX_DESCRIPTORS,
        max_descriptor_set_storage_buffers_dynamic: MAX_DYNAMIC_BUFFERS_OF_A_TYPE,
        max_descriptor_set_sampled_images: MAX_DESCRIPTORS,
        max_descriptor_set_storage_images: MAX_DESCRIPTORS,
        max_descriptor_set_input_attachments: MAX_DESCRIPTORS,
        max_vertex_input_attributes: abi::MAX_VERTEX_ATTRIBUTES as u32,
        max_vertex_input_bindings: abi::MAX_VERTEX_BINDINGS as u32,
        max_vertex_input_attribute_offset: 2047,
        max_vertex_input_binding_stride: 2048,
        max_vertex_output_components: COMPONENTS,
        max_tessellation_generation_level: cranepipe_draw::MAX_TESSELLATION_LEVEL,
        max_tessellation_patch_size: cranepipe_draw::MAX_PATCH_SIZE,
        max_tessellation_control_per_vertex_input_components: COMPONENTS,
        max_tessellation_control_per_vertex_output_components: COMPONENTS,
        max_tessellation_control_per_patch_output_components: COMPONENTS,
        max_tessellation_control_total_output_components: COMPONENTS
            * cranepipe_draw::MAX_PATCH_SIZE,
        max_tessellation_evaluation_input_components: COMPONENTS,
        max_tessellation_evaluation_output_components: COMPONENTS,
        max_geometry_shader_invocations: 32,
        max_geometry_input_components: COMPONENTS,
        max_geometry_output_components: COMPONENTS,
        max_geometry_output_vertices: 1024,
        max_geometry_total_output_components: 4096,
        max_fragment_input_components: COMPONENTS,
        max_fragment_output_attachments: abi::MAX_COLOR_ATTACHMENTS as u32,
        max_fragment_dual_src_attachments: 1,
        max_fragment_combined_output_resources: MAX_DESCRIPTORS,
        max_compute_shared_memory_size: 64 << 10,
        max_compute_work_group_count: [65535; 3],
        max_compute_work_group_invocations: MAX_WORKGROUP_INVOCATIONS,
        max_compute_work_group_size: [MAX_WORKGROUP_INVOCATIONS; 3],
        sub_pixel_precision_bits: 8,
        sub_texel_precision_bits: 8,
        mipmap_precision_bits: 8,
        max_draw_indexed_index_value: u32::MAX,
        max_draw_indirect_count: u32::MAX,
        max_sampler_lod_bias: format::MAX_SAMPLER_LOD_BIAS,
        max_sampler_anisotropy: format::MAX_SAMPLER_ANISOTROPY,
        max_viewports: abi::MAX_VIEWPORTS as u32,
        max_viewport_dimensions: [dimension; 2],
        viewport_bounds_range: [-2.0 * dimension as f32, 2.0 * dimension as f32 - 1.0],
        viewport_sub_pixel_bits: 8,
        min_memory_map_alignment: 64,
        min_texel_buffer_offset_alignment: BUFFER_OFFSET_ALIGNMENT,
        min_uniform_buffer_offset_alignment: BUFFER_OFFSET_ALIGNMENT,
        min_storage_buffer_offset_alignment: BUFFER_OFFSET_ALIGNMENT,
        min_texel_offset: -32,
        max_texel_offset: 31,
        min_texel_gather_offset: -32,
        max_texel_gather_offset: 31,
        min_interpolation_offset: -0.5,
        max_interpolation_offset: 0.4375,
        sub_pixel_interpolation_offset_bits: 4,
        max_framebuffer_width: dimension,
        max_framebuffer_height: dimension,
        max_framebuffer_layers: format::MAX_ARRAY_LAYERS,
        framebuffer_color_sample_counts: samples,
        framebuffer_depth_sample_counts: samples,
        framebuffer_stencil_sample_counts: samples,
        framebuffer_no_attachments_sample_counts: samples,
        max_color_attachments: abi::MAX_COLOR_ATTACHMENTS as u32,
        sampled_image_color_sample_counts: samples,
        sampled_image_integer_sample_counts: samples,
        sampled_image_depth_sample_counts: samples,
        sampled_image_stencil_sample_counts: samples,
        storage_image_sample_counts: samples,
        max_sample_mask_words: 1,
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: 1.0,
        max_clip_distances: 8,
        max_cull_distances: 8,
        max_combined_clip_and_cull_distances: 8,
        discrete_queue_priorities: 2,
        point_size_range: [1.0, 1023.0],
        line_width_range: [1.0, 255.0],
        point_size_granularity: 1.0 / 128.0,
        line_width_granularity: 1.0 / 128.0,
        strict_lines: vk::TRUE,
        standard_sample_locations: vk::TRUE,
        optimal_buffer_copy_offset_alignment: 16,
        optimal_buffer_copy_row_pitch_alignment: 16,
        non_coherent_atom_size: 64,
        // Sparse resources take only addresses, of which every 64-bit system has this many to spare.
        sparse_address_space_size: if cranepipe_host::CAN_ALIAS_PAGES { 1 << 38 } else { 0 },
    }
}

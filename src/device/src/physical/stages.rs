//! The limits of transform feedback, mesh shaders and sample locations.

use ash::vk;
use cranepipe_abi::{MAX_MESH_WORKGROUP_COUNT, MAX_MESH_WORKGROUP_TOTAL};
use cranepipe_draw::{MAX_FEEDBACK_BUFFERS, MAX_STREAMS, SAMPLE_LOCATION_BITS};
use cranepipe_memory::MAX_ALLOCATION_SIZE;

use super::limits::{COMPONENTS, MAX_MULTIVIEW_VIEWS, MAX_WORKGROUP_INVOCATIONS, limits};

pub fn transform_feedback_properties() -> vk::PhysicalDeviceTransformFeedbackPropertiesEXT<'static>
{
    let vertex_bytes = COMPONENTS * 4;
    vk::PhysicalDeviceTransformFeedbackPropertiesEXT {
        max_transform_feedback_streams: MAX_STREAMS as u32,
        max_transform_feedback_buffers: MAX_FEEDBACK_BUFFERS as u32,
        max_transform_feedback_buffer_size: MAX_ALLOCATION_SIZE,
        max_transform_feedback_stream_data_size: vertex_bytes * MAX_FEEDBACK_BUFFERS as u32,
        max_transform_feedback_buffer_data_size: vertex_bytes,
        max_transform_feedback_buffer_data_stride: limits().max_vertex_input_binding_stride,
        transform_feedback_queries: vk::TRUE,
        transform_feedback_streams_lines_triangles: vk::TRUE,
        transform_feedback_rasterization_stream_select: vk::TRUE,
        transform_feedback_draw: vk::TRUE,
        ..Default::default()
    }
}

pub fn mesh_shader_properties() -> vk::PhysicalDeviceMeshShaderPropertiesEXT<'static> {
    const PAYLOAD_BYTES: u32 = 16 << 10;
    const SHARED_BYTES: u32 = 32 << 10;
    const OUTPUT_BYTES: u32 = 64 << 10;
    const OUTPUTS: u32 = 256;
    /// A few batches of lanes, at any width.
    const PREFERRED_INVOCATIONS: u32 = 64;
    vk::PhysicalDeviceMeshShaderPropertiesEXT {
        max_task_work_group_total_count: MAX_MESH_WORKGROUP_TOTAL,
        max_task_work_group_count: [MAX_MESH_WORKGROUP_COUNT; 3],
        max_task_work_group_invocations: MAX_WORKGROUP_INVOCATIONS,
        max_task_work_group_size: [MAX_WORKGROUP_INVOCATIONS; 3],
        max_task_payload_size: PAYLOAD_BYTES,
        max_task_shared_memory_size: SHARED_BYTES,
        max_task_payload_and_shared_memory_size: PAYLOAD_BYTES + SHARED_BYTES,
        max_mesh_work_group_total_count: MAX_MESH_WORKGROUP_TOTAL,
        max_mesh_work_group_count: [MAX_MESH_WORKGROUP_COUNT; 3],
        max_mesh_work_group_invocations: MAX_WORKGROUP_INVOCATIONS,
        max_mesh_work_group_size: [MAX_WORKGROUP_INVOCATIONS; 3],
        max_mesh_shared_memory_size: SHARED_BYTES,
        max_mesh_payload_and_shared_memory_size: PAYLOAD_BYTES + SHARED_BYTES,
        max_mesh_output_memory_size: OUTPUT_BYTES,
        max_mesh_payload_and_output_memory_size: PAYLOAD_BYTES + OUTPUT_BYTES,
        max_mesh_output_components: COMPONENTS,
        max_mesh_output_vertices: OUTPUTS,
        max_mesh_output_primitives: OUTPUTS,
        max_mesh_output_layers: limits().max_framebuffer_layers,
        max_mesh_multiview_view_count: MAX_MULTIVIEW_VIEWS,
        mesh_output_per_vertex_granularity: 1,
        mesh_output_per_primitive_granularity: 1,
        max_preferred_task_work_group_invocations: PREFERRED_INVOCATIONS,
        max_preferred_mesh_work_group_invocations: PREFERRED_INVOCATIONS,
        // Lanes that write consecutive records store them with whole vectors.
        prefers_local_invocation_vertex_output: vk::TRUE,
        prefers_local_invocation_primitive_output: vk::TRUE,
        prefers_compact_vertex_output: vk::TRUE,
        ..Default::default()
    }
}

pub fn sample_locations_properties() -> vk::PhysicalDeviceSampleLocationsPropertiesEXT<'static> {
    let step = 1.0 / (1 << SAMPLE_LOCATION_BITS) as f32;
    vk::PhysicalDeviceSampleLocationsPropertiesEXT {
        sample_location_sample_counts: cranepipe_format::SAMPLE_COUNTS
            & !vk::SampleCountFlags::TYPE_1,
        max_sample_location_grid_size: vk::Extent2D { width: 1, height: 1 },
        sample_location_coordinate_range: [0.0, 1.0 - step],
        sample_location_sub_pixel_bits: SAMPLE_LOCATION_BITS,
        variable_sample_locations: vk::TRUE,
        ..Default::default()
    }
}

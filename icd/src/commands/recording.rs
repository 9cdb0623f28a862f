//! The commands of command buffers.

use cranepipe_device::CommandBuffer;

use super::command_groups;
use crate::api::*;
use crate::boundary::entry_point;

command_groups! {
    Device [(1, 0)] {
        PFN_vkBeginCommandBuffer / 2 => command_pool::begin,
        PFN_vkEndCommandBuffer / 1 => CommandBuffer::end,
        PFN_vkResetCommandBuffer / 2 => command_pool::reset_buffer,
        PFN_vkCmdBindPipeline / 3 => binding::bind_pipeline,
        PFN_vkCmdSetViewport / 4 => dynamic_state::viewport,
        PFN_vkCmdSetScissor / 4 => dynamic_state::scissor,
        PFN_vkCmdSetLineWidth / 2 => dynamic_state::line_width,
        PFN_vkCmdSetDepthBias / 4 => dynamic_state::depth_bias,
        PFN_vkCmdSetBlendConstants / 2 => dynamic_state::blend_constants,
        PFN_vkCmdSetDepthBounds / 3 => dynamic_state::depth_bounds,
        PFN_vkCmdSetStencilCompareMask / 3 => dynamic_state::stencil_compare_mask,
        PFN_vkCmdSetStencilWriteMask / 3 => dynamic_state::stencil_write_mask,
        PFN_vkCmdSetStencilReference / 3 => dynamic_state::stencil_reference,
        PFN_vkCmdBindDescriptorSets / 8 => binding::bind_sets,
        PFN_vkCmdBindIndexBuffer / 4 => binding::bind_index_buffer,
        PFN_vkCmdBindVertexBuffers / 5 => binding::bind_vertex_buffers,
        PFN_vkCmdDraw / 5 => draw::draw,
        PFN_vkCmdDrawIndexed / 6 => draw::draw_indexed,
        PFN_vkCmdDrawIndirect / 5 => draw::draw_indirect::<false>,
        PFN_vkCmdDrawIndexedIndirect / 5 => draw::draw_indirect::<true>,
        PFN_vkCmdDispatch / 4 => draw::dispatch,
        PFN_vkCmdDispatchIndirect / 3 => draw::dispatch_indirect,
        PFN_vkCmdCopyBuffer / 5 => transfer::copy_buffer,
        PFN_vkCmdCopyImage / 7 => transfer::copy_image,
        PFN_vkCmdBlitImage / 8 => transfer::blit_image,
        PFN_vkCmdCopyBufferToImage / 6 => transfer::copy_buffer_to_image,
        PFN_vkCmdCopyImageToBuffer / 6 => transfer::copy_image_to_buffer,
        PFN_vkCmdUpdateBuffer / 5 => transfer::update_buffer,
        PFN_vkCmdFillBuffer / 5 => transfer::fill_buffer,
        PFN_vkCmdClearColorImage / 6 => transfer::clear_color_image,
        PFN_vkCmdClearDepthStencilImage / 6 => transfer::clear_depth_stencil_image,
        PFN_vkCmdClearAttachments / 5 => rendering::clear_attachments,
        PFN_vkCmdResolveImage / 7 => transfer::resolve_image,
        PFN_vkCmdSetEvent / 3 => sync::cmd_set_event,
        PFN_vkCmdResetEvent / 3 => sync::cmd_reset_event,
        PFN_vkCmdWaitEvents / 11 => sync::cmd_wait_events,
        PFN_vkCmdPipelineBarrier / 10 => sync::cmd_barrier,
        PFN_vkCmdBeginQuery / 4 => query::cmd_begin,
        PFN_vkCmdEndQuery / 3 => CommandBuffer::end_query,
        PFN_vkCmdResetQueryPool / 4 => query::cmd_reset,
        PFN_vkCmdWriteTimestamp / 4 => query::cmd_write_timestamp,
        PFN_vkCmdCopyQueryPoolResults / 8 => query::cmd_copy_results,
        PFN_vkCmdPushConstants / 6 => binding::push_constants,
        PFN_vkCmdBeginRenderPass / 3 => rendering::begin_render_pass,
        PFN_vkCmdNextSubpass / 2 => rendering::next_subpass,
        PFN_vkCmdEndRenderPass / 1 => CommandBuffer::end_render_pass,
        PFN_vkCmdExecuteCommands / 3 => command_pool::cmd_execute,
    }
    Device [(1, 1), khr::device_group] {
        PFN_vkCmdSetDeviceMask / 2 => command_pool::cmd_set_device_mask,
        PFN_vkCmdDispatchBase / 7 => draw::dispatch_base,
    }
    Device [(1, 2), khr::draw_indirect_count] {
        PFN_vkCmdDrawIndirectCount / 7 => draw::draw_indirect_count::<false>,
        PFN_vkCmdDrawIndexedIndirectCount / 7 => draw::draw_indirect_count::<true>,
    }
    Device [(1, 2), khr::create_renderpass2] {
        PFN_vkCmdBeginRenderPass2 / 3 => rendering::begin_render_pass,
        PFN_vkCmdNextSubpass2 / 3 => rendering::next_subpass2,
        PFN_vkCmdEndRenderPass2 / 2 => rendering::end_render_pass2,
    }
    Device [(1, 3), khr::synchronization2] {
        PFN_vkCmdSetEvent2 / 3 => sync::cmd_set_event,
        PFN_vkCmdResetEvent2 / 3 => sync::cmd_reset_event,
        PFN_vkCmdWaitEvents2 / 4 => sync::cmd_wait_events2,
        PFN_vkCmdPipelineBarrier2 / 2 => sync::cmd_barrier2,
        PFN_vkCmdWriteTimestamp2 / 4 => query::cmd_write_timestamp,
    }
    Device [(1, 3), khr::copy_commands2] {
        PFN_vkCmdCopyBuffer2 / 2 => transfer::copy_buffer2,
        PFN_vkCmdCopyImage2 / 2 => transfer::copy_image2,
        PFN_vkCmdCopyBufferToImage2 / 2 => transfer::copy_buffer_to_image2,
        PFN_vkCmdCopyImageToBuffer2 / 2 => transfer::copy_image_to_buffer2,
        PFN_vkCmdBlitImage2 / 2 => transfer::blit_image2,
        PFN_vkCmdResolveImage2 / 2 => transfer::resolve_image2,
    }
    Device [(1, 3), khr::dynamic_rendering] {
        PFN_vkCmdBeginRendering / 2 => rendering::begin_rendering,
        PFN_vkCmdEndRendering / 1 => CommandBuffer::end_rendering,
    }
    Device [(1, 3), ext::extended_dynamic_state, ext::shader_object] {
        PFN_vkCmdSetCullMode / 2 => dynamic_state::cull_mode,
        PFN_vkCmdSetFrontFace / 2 => dynamic_state::front_face,
        PFN_vkCmdSetPrimitiveTopology / 2 => dynamic_state::primitive_topology,
        PFN_vkCmdSetViewportWithCount / 3 => dynamic_state::viewport_with_count,
        PFN_vkCmdSetScissorWithCount / 3 => dynamic_state::scissor_with_count,
        PFN_vkCmdBindVertexBuffers2 / 7 => binding::bind_vertex_buffers2,
        PFN_vkCmdSetDepthTestEnable / 2 => dynamic_state::depth_test_enable,
        PFN_vkCmdSetDepthWriteEnable / 2 => dynamic_state::depth_write_enable,
        PFN_vkCmdSetDepthCompareOp / 2 => dynamic_state::depth_compare_op,
        PFN_vkCmdSetDepthBoundsTestEnable / 2 => dynamic_state::depth_bounds_test_enable,
        PFN_vkCmdSetStencilTestEnable / 2 => dynamic_state::stencil_test_enable,
        PFN_vkCmdSetStencilOp / 6 => dynamic_state::stencil_op,
    }
    Device [(1, 3), ext::extended_dynamic_state2, ext::shader_object] {
        PFN_vkCmdSetRasterizerDiscardEnable / 2 => dynamic_state::rasterizer_discard_enable,
        PFN_vkCmdSetDepthBiasEnable / 2 => dynamic_state::depth_bias_enable,
        PFN_vkCmdSetPrimitiveRestartEnable / 2 => dynamic_state::primitive_restart_enable,
    }
    Device [(1, 4), khr::push_descriptor] {
        PFN_vkCmdPushDescriptorSetKHR / 6 => binding::push_set,
        PFN_vkCmdPushDescriptorSetWithTemplateKHR / 5 => binding::push_set_with_template,
    }
    Device [ext::conditional_rendering] {
        PFN_vkCmdBeginConditionalRenderingEXT / 2 => draw::begin_conditional,
        PFN_vkCmdEndConditionalRenderingEXT / 1 => CommandBuffer::end_conditional,
    }
    Device [ext::debug_utils] {
        PFN_vkCmdBeginDebugUtilsLabelEXT / 2 => debug::put_label,
        PFN_vkCmdEndDebugUtilsLabelEXT / 1 => debug::end_label,
        PFN_vkCmdInsertDebugUtilsLabelEXT / 2 => debug::put_label,
    }
    Device [(1, 4), ext::line_rasterization, khr::line_rasterization] {
        PFN_vkCmdSetLineStippleKHR / 3 => dynamic_state::line_stipple,
    }
    Device [ext::vertex_input_dynamic_state, ext::shader_object] {
        PFN_vkCmdSetVertexInputEXT / 5 => dynamic_state::vertex_input,
    }
    Device [ext::extended_dynamic_state2, ext::shader_object] {
        PFN_vkCmdSetPatchControlPointsEXT / 2 => dynamic_state::patch_control_points,
        PFN_vkCmdSetLogicOpEXT / 2 => dynamic_state::logic_op,
    }
    Device [ext::shader_object] {
        PFN_vkCmdBindShadersEXT / 4 => shader_object::bind,
        PFN_vkCmdSetCoverageModulationModeNV / 2 => dynamic_state::unsupported,
        PFN_vkCmdSetCoverageModulationTableEnableNV / 2 => dynamic_state::unsupported,
        PFN_vkCmdSetCoverageModulationTableNV / 3 => dynamic_state::unsupported_table,
        PFN_vkCmdSetCoverageReductionModeNV / 2 => dynamic_state::unsupported,
        PFN_vkCmdSetCoverageToColorEnableNV / 2 => dynamic_state::unsupported,
        PFN_vkCmdSetCoverageToColorLocationNV / 2 => dynamic_state::unsupported,
        PFN_vkCmdSetRepresentativeFragmentTestEnableNV / 2 => dynamic_state::unsupported,
        PFN_vkCmdSetShadingRateImageEnableNV / 2 => dynamic_state::unsupported,
        PFN_vkCmdSetViewportSwizzleNV / 4 => dynamic_state::unsupported_swizzles,
        PFN_vkCmdSetViewportWScalingEnableNV / 2 => dynamic_state::unsupported,
    }
    Device [(1, 4), khr::dynamic_rendering_local_read] {
        PFN_vkCmdSetRenderingAttachmentLocationsKHR / 2 => rendering::set_color_locations,
        PFN_vkCmdSetRenderingInputAttachmentIndicesKHR / 2 => rendering::set_input_indices,
    }
    Device [ext::depth_bias_control] {
        PFN_vkCmdSetDepthBias2EXT / 2 => dynamic_state::depth_bias2,
    }
    Device [ext::attachment_feedback_loop_dynamic_state] {
        PFN_vkCmdSetAttachmentFeedbackLoopEnableEXT / 2 => dynamic_state::feedback_loop_enable,
    }
    Device [ext::color_write_enable] {
        PFN_vkCmdSetColorWriteEnableEXT / 3 => dynamic_state::color_write_enable,
    }
    Device [ext::sample_locations] {
        PFN_vkCmdSetSampleLocationsEXT / 2 => dynamic_state::sample_locations,
    }
    Device [ext::transform_feedback] {
        PFN_vkCmdBindTransformFeedbackBuffersEXT / 6 => feedback::bind_buffers,
        PFN_vkCmdBeginTransformFeedbackEXT / 5 => feedback::begin,
        PFN_vkCmdEndTransformFeedbackEXT / 5 => feedback::end,
        PFN_vkCmdBeginQueryIndexedEXT / 5 => query::cmd_begin_indexed,
        PFN_vkCmdEndQueryIndexedEXT / 4 => query::cmd_end_indexed,
        PFN_vkCmdDrawIndirectByteCountEXT / 7 => feedback::draw_byte_count,
    }
    Device [ext::mesh_shader] {
        PFN_vkCmdDrawMeshTasksEXT / 4 => draw::draw_meshes,
        PFN_vkCmdDrawMeshTasksIndirectEXT / 5 => draw::draw_meshes_indirect,
        PFN_vkCmdDrawMeshTasksIndirectCountEXT / 7 => draw::draw_meshes_indirect_count,
    }
    Device [ext::multi_draw] {
        PFN_vkCmdDrawMultiEXT / 6 => draw::draw_multi,
        PFN_vkCmdDrawMultiIndexedEXT / 7 => draw::draw_multi_indexed,
    }
    Device [ext::extended_dynamic_state3, ext::shader_object] {
        PFN_vkCmdSetDepthClampEnableEXT / 2 => dynamic_state::depth_clamp_enable,
        PFN_vkCmdSetPolygonModeEXT / 2 => dynamic_state::polygon_mode,
        PFN_vkCmdSetRasterizationSamplesEXT / 2 => dynamic_state::rasterization_samples,
        PFN_vkCmdSetSampleMaskEXT / 3 => dynamic_state::sample_mask,
        PFN_vkCmdSetAlphaToCoverageEnableEXT / 2 => dynamic_state::alpha_to_coverage_enable,
        PFN_vkCmdSetAlphaToOneEnableEXT / 2 => dynamic_state::alpha_to_one_enable,
        PFN_vkCmdSetLogicOpEnableEXT / 2 => dynamic_state::logic_op_enable,
        PFN_vkCmdSetColorBlendEnableEXT / 4 => dynamic_state::color_blend_enable,
        PFN_vkCmdSetColorBlendEquationEXT / 4 => dynamic_state::color_blend_equation,
        PFN_vkCmdSetColorWriteMaskEXT / 4 => dynamic_state::color_write_mask,
        PFN_vkCmdSetTessellationDomainOriginEXT / 2 => dynamic_state::tessellation_origin,
        PFN_vkCmdSetRasterizationStreamEXT / 2 => dynamic_state::rasterization_stream,
        PFN_vkCmdSetConservativeRasterizationModeEXT / 2 => dynamic_state::conservative_mode,
        PFN_vkCmdSetExtraPrimitiveOverestimationSizeEXT / 2 =>
            dynamic_state::extra_overestimation,
        PFN_vkCmdSetDepthClipEnableEXT / 2 => dynamic_state::depth_clip_enable,
        PFN_vkCmdSetSampleLocationsEnableEXT / 2 => dynamic_state::sample_locations_enable,
        PFN_vkCmdSetColorBlendAdvancedEXT / 4 => dynamic_state::color_blend_advanced,
        PFN_vkCmdSetProvokingVertexModeEXT / 2 => dynamic_state::provoking_vertex_mode,
        PFN_vkCmdSetLineRasterizationModeEXT / 2 => dynamic_state::line_rasterization_mode,
        PFN_vkCmdSetLineStippleEnableEXT / 2 => dynamic_state::line_stipple_enable,
        PFN_vkCmdSetDepthClipNegativeOneToOneEXT / 2 =>
            dynamic_state::depth_clip_negative_one_to_one,
    }
    Device [(1, 4), khr::maintenance5] {
        PFN_vkCmdBindIndexBuffer2KHR / 5 => binding::bind_index_buffer2,
    }
    Device [(1, 4), khr::maintenance6] {
        PFN_vkCmdBindDescriptorSets2KHR / 2 => binding::bind_sets2,
        PFN_vkCmdPushConstants2KHR / 2 => binding::push_constants2,
        PFN_vkCmdPushDescriptorSet2KHR / 2 => binding::push_set2,
        PFN_vkCmdPushDescriptorSetWithTemplate2KHR / 2 => binding::push_set_with_template2,
    }
}

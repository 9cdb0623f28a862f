//! Reads the description of a graphics pipeline.
//!
//! A pointer to state that is dynamic or unused may hold any bits, so it must not be followed.

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk::{
    self, DynamicState as Dynamic, GraphicsPipelineLibraryFlagsEXT as Parts,
    PipelineCreateFlags2KHR as Flags, ShaderStageFlags as Stages,
};
use cranepipe_device::{
    AttachmentFormats, DynamicStates, GraphicsDescription, Pipeline, PipelineCache,
    PipelineDescription, StageDescription,
};
use cranepipe_draw::{AdvancedBlend, GraphicsState, MAX_COLOR_ATTACHMENTS, VertexAttribute};

use super::Allocator;
use super::device::Device;
use super::dynamic_state::{
    copy_each, set_attribute, set_binding, set_depth_bias_representation, set_sample_locations,
    write_enable_mask,
};
use super::pipeline::{Request, create_flags, create_pipelines, stage};
use super::rendering::color_locations;
use crate::handle::Handle;
use crate::pointers::{array, find};

pub unsafe fn create(
    device: &Device,
    cache: Option<&PipelineCache>,
    count: u32,
    infos: *const vk::GraphicsPipelineCreateInfo<'_>,
    allocator: Allocator,
    out: *mut vk::Pipeline,
) -> VkResult<()> {
    let requests = array(infos, count).iter().map(|info| {
        let flags = create_flags(info.p_next, info.flags);
        let description = describe(device, info, flags);
        let description = match flags.contains(Flags::LIBRARY) {
            true => PipelineDescription::Library(Arc::new(description)),
            false => PipelineDescription::Graphics(Box::new(description)),
        };
        Request::new(info.p_next, info.flags, description)
    });
    create_pipelines(device, cache, requests.collect(), allocator, out)
}

/// Merges the parts that libraries supply with those that `info` gives itself.
unsafe fn describe(
    device: &Device,
    info: &vk::GraphicsPipelineCreateInfo<'_>,
    flags: Flags,
) -> GraphicsDescription {
    let libraries = find::<vk::PipelineLibraryCreateInfoKHR>(info.p_next)
        .map_or(&[][..], |linked| array(linked.p_libraries, linked.library_count));
    let mut whole = GraphicsDescription::default();
    for library in libraries {
        if let Pipeline::Library(library) = library.get() {
            whole.include(library);
        }
    }

    let parts = match find::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.p_next) {
        Some(chosen) => chosen.flags,
        None if flags.contains(Flags::LIBRARY) || !libraries.is_empty() => Parts::empty(),
        None => !Parts::empty(),
    };
    let own = read_parts(device, info, flags, parts, &whole);
    whole.include(&own);
    whole.drop_unused_fragment_parts();
    whole
}

/// What the libraries have, in `linked`, may make some of the parts unused.
unsafe fn read_parts(
    device: &Device,
    info: &vk::GraphicsPipelineCreateInfo<'_>,
    flags: Flags,
    parts: Parts,
    linked: &GraphicsDescription,
) -> GraphicsDescription {
    let dynamic = info.p_dynamic_state.as_ref();
    let dynamic =
        dynamic.map_or(&[][..], |info| array(info.p_dynamic_states, info.dynamic_state_count));
    let mut own = GraphicsDescription {
        parts,
        layout: info.layout.try_get().cloned().unwrap_or_default(),
        dynamic: DynamicStates::new(dynamic),
        ..GraphicsDescription::default()
    };
    let hides_view = flags.contains(Flags::VIEW_INDEX_FROM_DEVICE_INDEX);
    own.state.hides_view_from_vertices = hides_view;
    own.state.hides_view_from_fragments = hides_view;

    if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
        own.stages = read_stages(device, info, !Stages::FRAGMENT);
        read_pre_rasterization(&mut own, info);
    }
    let has_meshes = has_stage(&own, Stages::MESH_EXT) || has_stage(linked, Stages::MESH_EXT);
    if parts.contains(Parts::VERTEX_INPUT_INTERFACE) && !has_meshes {
        read_input_interface(&mut own, info);
    }
    if !own.may_rasterize() || !linked.may_rasterize() {
        return own;
    }
    if parts.intersects(Parts::FRAGMENT_SHADER | Parts::FRAGMENT_OUTPUT_INTERFACE)
        && let Some(info) = info.p_multisample_state.as_ref()
    {
        read_multisample(&mut own.state, info, &own.dynamic);
    }
    let has_outputs = parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE);
    // Without a render pass, only the output interface says which attachments there are.
    let knows_formats = has_outputs || info.render_pass.try_get().is_some();
    if knows_formats {
        own.formats = formats(info);
    }
    if parts.contains(Parts::FRAGMENT_SHADER) {
        own.stages.extend(read_stages(device, info, Stages::FRAGMENT));
        let lacks_depth = [own.formats.depth, own.formats.stencil] == [vk::Format::UNDEFINED; 2];
        if !(knows_formats && lacks_depth)
            && let Some(info) = info.p_depth_stencil_state.as_ref()
        {
            read_depth_stencil(&mut own.state, info);
        }
    }
    if has_outputs
        && info.render_pass == vk::RenderPass::null()
        && let Some(locations) = find::<vk::RenderingAttachmentLocationInfoKHR>(info.p_next)
    {
        own.state.color_locations = color_locations(locations);
    }
    if has_outputs
        && own.formats.colors.iter().any(|&format| format != vk::Format::UNDEFINED)
        && let Some(info) = info.p_color_blend_state.as_ref()
    {
        read_blend(&mut own.state, info, &own.dynamic);
    }
    own
}

fn has_stage(description: &GraphicsDescription, stage: Stages) -> bool {
    description.stages.iter().any(|each| each.stage == stage)
}

unsafe fn read_stages(
    device: &Device,
    info: &vk::GraphicsPipelineCreateInfo<'_>,
    wanted: Stages,
) -> Vec<StageDescription> {
    let stages = array(info.p_stages, info.stage_count).iter();
    let stages = stages.filter(|each| wanted.contains(each.stage));
    stages.map(|each| stage(device, each, info.p_next)).collect()
}

unsafe fn read_input_interface(
    GraphicsDescription { state, dynamic, .. }: &mut GraphicsDescription,
    info: &vk::GraphicsPipelineCreateInfo<'_>,
) {
    if !dynamic.has(Dynamic::VERTEX_INPUT_EXT)
        && let Some(info) = info.p_vertex_input_state.as_ref()
    {
        read_vertex_input(state, info);
    }
    if let Some(assembly) = info.p_input_assembly_state.as_ref() {
        state.topology = assembly.topology;
        state.primitive_restart = assembly.primitive_restart_enable != vk::FALSE;
    }
}

unsafe fn read_pre_rasterization(
    own: &mut GraphicsDescription,
    info: &vk::GraphicsPipelineCreateInfo<'_>,
) {
    if has_stage(own, Stages::TESSELLATION_CONTROL)
        && let Some(tessellation) = info.p_tessellation_state.as_ref()
    {
        own.state.patch_control_points = tessellation.patch_control_points;
        if let Some(origin) =
            find::<vk::PipelineTessellationDomainOriginStateCreateInfo>(tessellation.p_next)
        {
            own.state.tessellation_origin = origin.domain_origin;
        }
    }
    if let Some(info) = info.p_rasterization_state.as_ref() {
        read_rasterization(&mut own.state, info);
    }
    if own.may_rasterize()
        && let Some(info) = info.p_viewport_state.as_ref()
    {
        read_viewports(&mut own.state, info, &own.dynamic);
    }
}

unsafe fn formats(info: &vk::GraphicsPipelineCreateInfo<'_>) -> AttachmentFormats {
    if let Some(pass) = info.render_pass.try_get() {
        return pass.formats(info.subpass);
    }
    let rendering =
        find::<vk::PipelineRenderingCreateInfo>(info.p_next).copied().unwrap_or_default();
    AttachmentFormats {
        colors: array(rendering.p_color_attachment_formats, rendering.color_attachment_count)
            .to_vec(),
        depth: rendering.depth_attachment_format,
        stencil: rendering.stencil_attachment_format,
    }
}

unsafe fn read_vertex_input(
    state: &mut GraphicsState,
    info: &vk::PipelineVertexInputStateCreateInfo<'_>,
) {
    let divisors = find::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>(info.p_next)
        .copied()
        .unwrap_or_default();
    let divisors = array(divisors.p_vertex_binding_divisors, divisors.vertex_binding_divisor_count);
    for binding in array(info.p_vertex_binding_descriptions, info.vertex_binding_description_count)
    {
        let divisor = divisors
            .iter()
            .find(|each| each.binding == binding.binding)
            .map_or(1, |each| each.divisor);
        set_binding(state, binding.binding, binding.stride, binding.input_rate, divisor);
    }
    let attributes =
        array(info.p_vertex_attribute_descriptions, info.vertex_attribute_description_count);
    for &vk::VertexInputAttributeDescription { location, binding, format, offset } in attributes {
        set_attribute(state, location, VertexAttribute { binding, format, offset });
    }
}

unsafe fn read_rasterization(
    state: &mut GraphicsState,
    info: &vk::PipelineRasterizationStateCreateInfo<'_>,
) {
    state.rasterizer_discard = info.rasterizer_discard_enable != vk::FALSE;
    state.depth_clamp = info.depth_clamp_enable != vk::FALSE;
    state.polygon_mode = info.polygon_mode;
    state.cull_mode = info.cull_mode;
    state.front_face = info.front_face;
    state.depth_bias_enable = info.depth_bias_enable != vk::FALSE;
    state.depth_bias_constant = info.depth_bias_constant_factor;
    state.depth_bias_clamp = info.depth_bias_clamp;
    state.depth_bias_slope = info.depth_bias_slope_factor;
    set_depth_bias_representation(state, info.p_next);
    state.line_width = info.line_width;
    state.depth_clip = find::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>(info.p_next)
        .map(|clip| clip.depth_clip_enable != vk::FALSE);
    state.provoking_vertex_last =
        find::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>(info.p_next)
            .is_some_and(|info| {
                info.provoking_vertex_mode == vk::ProvokingVertexModeEXT::LAST_VERTEX
            });
    if let Some(conservative) =
        find::<vk::PipelineRasterizationConservativeStateCreateInfoEXT>(info.p_next)
    {
        state.conservative_mode = conservative.conservative_rasterization_mode;
        state.extra_overestimation = conservative.extra_primitive_overestimation_size;
    }
    if let Some(stream) = find::<vk::PipelineRasterizationStateStreamCreateInfoEXT>(info.p_next) {
        state.rasterization_stream = stream.rasterization_stream;
    }
    if let Some(lines) = find::<vk::PipelineRasterizationLineStateCreateInfoKHR>(info.p_next) {
        state.line_mode = lines.line_rasterization_mode;
        state.line_stipple_enable = lines.stippled_line_enable != vk::FALSE;
        state.line_stipple_factor = lines.line_stipple_factor;
        state.line_stipple_pattern = lines.line_stipple_pattern;
    }
}

unsafe fn read_viewports(
    state: &mut GraphicsState,
    info: &vk::PipelineViewportStateCreateInfo<'_>,
    dynamic: &DynamicStates,
) {
    state.viewport_count = info.viewport_count;
    if !dynamic.has(Dynamic::VIEWPORT) && !dynamic.has(Dynamic::VIEWPORT_WITH_COUNT) {
        copy_each(&mut state.viewports, 0, array(info.p_viewports, info.viewport_count));
    }
    if !dynamic.has(Dynamic::SCISSOR) && !dynamic.has(Dynamic::SCISSOR_WITH_COUNT) {
        copy_each(&mut state.scissors, 0, array(info.p_scissors, info.scissor_count));
    }
    state.depth_negative_one_to_one =
        find::<vk::PipelineViewportDepthClipControlCreateInfoEXT>(info.p_next)
            .is_some_and(|control| control.negative_one_to_one != vk::FALSE);
}

unsafe fn read_multisample(
    state: &mut GraphicsState,
    info: &vk::PipelineMultisampleStateCreateInfo<'_>,
    dynamic: &DynamicStates,
) {
    state.samples = info.rasterization_samples.as_raw();
    if !dynamic.has(Dynamic::SAMPLE_MASK_EXT) {
        state.sample_mask = info.p_sample_mask.as_ref().copied().unwrap_or(u32::MAX);
    }
    if info.sample_shading_enable != vk::FALSE {
        state.min_sample_shading = info.min_sample_shading;
    }
    if let Some(custom) = find::<vk::PipelineSampleLocationsStateCreateInfoEXT>(info.p_next) {
        state.sample_locations_enable = custom.sample_locations_enable != vk::FALSE;
        let may_be_used =
            state.sample_locations_enable || dynamic.has(Dynamic::SAMPLE_LOCATIONS_ENABLE_EXT);
        if may_be_used && !dynamic.has(Dynamic::SAMPLE_LOCATIONS_EXT) {
            set_sample_locations(state, &custom.sample_locations_info);
        }
    }
    state.alpha_to_coverage = info.alpha_to_coverage_enable != vk::FALSE;
    state.alpha_to_one = info.alpha_to_one_enable != vk::FALSE;
}

fn read_depth_stencil(
    state: &mut GraphicsState,
    info: &vk::PipelineDepthStencilStateCreateInfo<'_>,
) {
    state.depth_test = info.depth_test_enable != vk::FALSE;
    state.depth_write = info.depth_write_enable != vk::FALSE;
    state.depth_compare = info.depth_compare_op;
    state.depth_bounds_test = info.depth_bounds_test_enable != vk::FALSE;
    state.depth_bounds = [info.min_depth_bounds, info.max_depth_bounds];
    state.stencil_test = info.stencil_test_enable != vk::FALSE;
    state.stencil = [info.front, info.back];
    use vk::PipelineDepthStencilStateCreateFlags as Order;
    state.orders_depth_reads =
        info.flags.contains(Order::RASTERIZATION_ORDER_ATTACHMENT_DEPTH_ACCESS_EXT);
    state.orders_stencil_reads =
        info.flags.contains(Order::RASTERIZATION_ORDER_ATTACHMENT_STENCIL_ACCESS_EXT);
}

unsafe fn read_blend(
    state: &mut GraphicsState,
    info: &vk::PipelineColorBlendStateCreateInfo<'_>,
    dynamic: &DynamicStates,
) {
    state.logic_op_enable = info.logic_op_enable != vk::FALSE;
    state.logic_op = info.logic_op;
    state.blend_constants = info.blend_constants;
    state.orders_color_reads = info.flags.contains(
        vk::PipelineColorBlendStateCreateFlags::RASTERIZATION_ORDER_ATTACHMENT_ACCESS_EXT,
    );
    if let Some(advanced) = find::<vk::PipelineColorBlendAdvancedStateCreateInfoEXT>(info.p_next) {
        let mode = AdvancedBlend {
            source_is_premultiplied: advanced.src_premultiplied != vk::FALSE,
            destination_is_premultiplied: advanced.dst_premultiplied != vk::FALSE,
            overlap: advanced.blend_overlap,
            clamps_result: false,
        };
        state.advanced_blend = [mode; MAX_COLOR_ATTACHMENTS];
    }
    let parts = [
        Dynamic::COLOR_BLEND_ENABLE_EXT,
        Dynamic::COLOR_BLEND_EQUATION_EXT,
        Dynamic::COLOR_WRITE_MASK_EXT,
    ];
    if !parts.into_iter().all(|part| dynamic.has(part)) {
        copy_each(&mut state.blend, 0, array(info.p_attachments, info.attachment_count));
    }
    if !dynamic.has(Dynamic::COLOR_WRITE_ENABLE_EXT)
        && let Some(writes) = find::<vk::PipelineColorWriteCreateInfoEXT>(info.p_next)
    {
        state.color_write_enable =
            write_enable_mask(array(writes.p_color_write_enables, writes.attachment_count));
    }
}

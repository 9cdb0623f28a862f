//! Records dynamic state.

use std::ffi::c_void;

use ash::vk;
use cranepipe_device::CommandBuffer;
use cranepipe_draw::{
    AdvancedBlend, GraphicsState, VertexAttribute, VertexBinding, snap_sample_location,
};

use crate::boundary::AsIs;
use crate::pointers::{array, find};

/// Defines the commands whose parameters go straight into fields of the state.
macro_rules! setters {
    ($($command:ident($($field:ident: $type:ty),+);)*) => {$(
        pub fn $command(commands: &mut CommandBuffer, $($field: $type),+) {
            let state = commands.dynamic_state();
            $(state.$field = $field;)+
        }
    )*};
}

setters! {
    primitive_topology(topology: vk::PrimitiveTopology);
    primitive_restart_enable(primitive_restart: bool);
    patch_control_points(patch_control_points: u32);
    tessellation_origin(tessellation_origin: vk::TessellationDomainOrigin);
    rasterization_stream(rasterization_stream: u32);
    sample_locations_enable(sample_locations_enable: bool);
    depth_clip_negative_one_to_one(depth_negative_one_to_one: bool);
    rasterizer_discard_enable(rasterizer_discard: bool);
    depth_clamp_enable(depth_clamp: bool);
    polygon_mode(polygon_mode: vk::PolygonMode);
    conservative_mode(conservative_mode: vk::ConservativeRasterizationModeEXT);
    extra_overestimation(extra_overestimation: f32);
    cull_mode(cull_mode: vk::CullModeFlags);
    front_face(front_face: vk::FrontFace);
    depth_bias_enable(depth_bias_enable: bool);

    line_width(line_width: f32);
    line_rasterization_mode(line_mode: vk::LineRasterizationModeKHR);
    line_stipple_enable(line_stipple_enable: bool);
    line_stipple(line_stipple_factor: u32, line_stipple_pattern: u16);
    alpha_to_coverage_enable(alpha_to_coverage: bool);
    alpha_to_one_enable(alpha_to_one: bool);
    depth_test_enable(depth_test: bool);
    depth_write_enable(depth_write: bool);
    depth_compare_op(depth_compare: vk::CompareOp);
    depth_bounds_test_enable(depth_bounds_test: bool);
    stencil_test_enable(stencil_test: bool);
    logic_op_enable(logic_op_enable: bool);
    logic_op(logic_op: vk::LogicOp);
}

/// Applies `set` to each element from `first` on that has a value.
pub fn set_each<Element, Value>(
    elements: &mut [Element],
    first: u32,
    values: &[Value],
    set: impl Fn(&mut Element, &Value),
) {
    for (element, value) in elements.iter_mut().skip(first as usize).zip(values) {
        set(element, value);
    }
}

pub fn copy_each<T: Copy>(elements: &mut [T], first: u32, values: &[T]) {
    set_each(elements, first, values, |element, value| *element = *value);
}

pub fn set_attribute(state: &mut GraphicsState, location: u32, attribute: VertexAttribute) {
    copy_each(&mut state.vertex_attributes, location, &[attribute]);
}

pub fn set_binding(
    state: &mut GraphicsState,
    binding: u32,
    stride: u32,
    rate: vk::VertexInputRate,
    divisor: u32,
) {
    let instance_divisor = (rate == vk::VertexInputRate::INSTANCE).then_some(divisor);
    copy_each(&mut state.vertex_bindings, binding, &[VertexBinding { stride, instance_divisor }]);
}

pub fn write_enable_mask(enables: &[vk::Bool32]) -> u32 {
    let disabled = (0..u32::BITS).zip(enables).filter(|(_, enable)| **enable == vk::FALSE);
    disabled.fold(u32::MAX, |mask, (attachment, _)| mask & !(1 << attachment))
}

pub unsafe fn vertex_input(
    commands: &mut CommandBuffer,
    binding_count: u32,
    bindings: *const vk::VertexInputBindingDescription2EXT<'_>,
    attribute_count: u32,
    attributes: *const vk::VertexInputAttributeDescription2EXT<'_>,
) {
    let state = commands.dynamic_state();
    state.vertex_attributes = Default::default();
    for binding in array(bindings, binding_count) {
        set_binding(state, binding.binding, binding.stride, binding.input_rate, binding.divisor);
    }
    for &vk::VertexInputAttributeDescription2EXT { location, binding, format, offset, .. } in
        array(attributes, attribute_count)
    {
        set_attribute(state, location, VertexAttribute { binding, format, offset });
    }
}

pub unsafe fn viewport(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    viewports: *const vk::Viewport,
) {
    copy_each(&mut commands.dynamic_state().viewports, first, array(viewports, count));
}

pub unsafe fn viewport_with_count(
    commands: &mut CommandBuffer,
    count: u32,
    viewports: *const vk::Viewport,
) {
    commands.dynamic_state().viewport_count = count;
    viewport(commands, 0, count, viewports);
}

pub unsafe fn scissor(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    scissors: *const vk::Rect2D,
) {
    copy_each(&mut commands.dynamic_state().scissors, first, array(scissors, count));
}

pub unsafe fn scissor_with_count(
    commands: &mut CommandBuffer,
    count: u32,
    scissors: *const vk::Rect2D,
) {
    scissor(commands, 0, count, scissors);
}

pub fn depth_clip_enable(commands: &mut CommandBuffer, enable: bool) {
    commands.dynamic_state().depth_clip = Some(enable);
}

pub fn provoking_vertex_mode(commands: &mut CommandBuffer, mode: vk::ProvokingVertexModeEXT) {
    commands.dynamic_state().provoking_vertex_last =
        mode == vk::ProvokingVertexModeEXT::LAST_VERTEX;
}

pub fn rasterization_samples(commands: &mut CommandBuffer, samples: vk::SampleCountFlags) {
    commands.dynamic_state().samples = samples.as_raw();
}

pub fn sample_mask(commands: &mut CommandBuffer, _: vk::SampleCountFlags, mask: Option<&u32>) {
    commands.dynamic_state().sample_mask = mask.copied().unwrap_or(u32::MAX);
}

/// The grid is one pixel, so the locations are those of its samples.
pub unsafe fn set_sample_locations(
    state: &mut GraphicsState,
    info: &vk::SampleLocationsInfoEXT<'_>,
) {
    let locations = array(info.p_sample_locations, info.sample_locations_count);
    set_each(&mut state.sample_locations, 0, locations, |snapped, location| {
        *snapped = [location.x, location.y].map(snap_sample_location)
    });
}

pub unsafe fn sample_locations(
    commands: &mut CommandBuffer,
    info: &vk::SampleLocationsInfoEXT<'_>,
) {
    set_sample_locations(commands.dynamic_state(), info);
}

pub unsafe fn set_depth_bias_representation(state: &mut GraphicsState, next: *const c_void) {
    let info = find::<vk::DepthBiasRepresentationInfoEXT>(next).copied().unwrap_or_default();
    state.depth_bias_representation = info.depth_bias_representation;
    state.depth_bias_is_exact = info.depth_bias_exact != vk::FALSE;
}

pub unsafe fn depth_bias(commands: &mut CommandBuffer, constant: f32, clamp: f32, slope: f32) {
    let info = vk::DepthBiasInfoEXT::default()
        .depth_bias_constant_factor(constant)
        .depth_bias_clamp(clamp)
        .depth_bias_slope_factor(slope);
    depth_bias2(commands, &info);
}

pub unsafe fn depth_bias2(commands: &mut CommandBuffer, info: &vk::DepthBiasInfoEXT<'_>) {
    let state = commands.dynamic_state();
    state.depth_bias_constant = info.depth_bias_constant_factor;
    state.depth_bias_clamp = info.depth_bias_clamp;
    state.depth_bias_slope = info.depth_bias_slope_factor;
    set_depth_bias_representation(state, info.p_next);
}

pub fn depth_bounds(commands: &mut CommandBuffer, min: f32, max: f32) {
    commands.dynamic_state().depth_bounds = [min, max];
}

fn faces(
    commands: &mut CommandBuffer,
    chosen: vk::StencilFaceFlags,
) -> impl Iterator<Item = &mut vk::StencilOpState> {
    let faces = [vk::StencilFaceFlags::FRONT, vk::StencilFaceFlags::BACK];
    let states = commands.dynamic_state().stencil.iter_mut().zip(faces);
    states.filter(move |(_, face)| chosen.contains(*face)).map(|(state, _)| state)
}

pub fn stencil_compare_mask(commands: &mut CommandBuffer, chosen: vk::StencilFaceFlags, mask: u32) {
    for face in faces(commands, chosen) {
        face.compare_mask = mask;
    }
}

pub fn stencil_write_mask(commands: &mut CommandBuffer, chosen: vk::StencilFaceFlags, mask: u32) {
    for face in faces(commands, chosen) {
        face.write_mask = mask;
    }
}

pub fn stencil_reference(
    commands: &mut CommandBuffer,
    chosen: vk::StencilFaceFlags,
    reference: u32,
) {
    for face in faces(commands, chosen) {
        face.reference = reference;
    }
}

pub fn stencil_op(
    commands: &mut CommandBuffer,
    chosen: vk::StencilFaceFlags,
    fail_op: vk::StencilOp,
    pass_op: vk::StencilOp,
    depth_fail_op: vk::StencilOp,
    compare_op: vk::CompareOp,
) {
    for face in faces(commands, chosen) {
        *face = vk::StencilOpState { fail_op, pass_op, depth_fail_op, compare_op, ..*face };
    }
}

pub fn blend_constants(commands: &mut CommandBuffer, constants: &[f32; 4]) {
    commands.dynamic_state().blend_constants = *constants;
}

pub unsafe fn color_write_enable(
    commands: &mut CommandBuffer,
    count: u32,
    enables: *const vk::Bool32,
) {
    commands.dynamic_state().color_write_enable = write_enable_mask(array(enables, count));
}

pub unsafe fn color_blend_enable(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    enables: *const vk::Bool32,
) {
    let blend = &mut commands.dynamic_state().blend;
    set_each(blend, first, array(enables, count), |blend, &enable| blend.blend_enable = enable);
}

pub unsafe fn color_write_mask(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    masks: *const vk::ColorComponentFlags,
) {
    let blend = &mut commands.dynamic_state().blend;
    set_each(blend, first, array(masks, count), |blend, &mask| blend.color_write_mask = mask);
}

pub unsafe fn color_blend_equation(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    equations: *const vk::ColorBlendEquationEXT,
) {
    set_each(
        &mut commands.dynamic_state().blend,
        first,
        array(equations, count),
        |blend, equation| {
            blend.src_color_blend_factor = equation.src_color_blend_factor;
            blend.dst_color_blend_factor = equation.dst_color_blend_factor;
            blend.color_blend_op = equation.color_blend_op;
            blend.src_alpha_blend_factor = equation.src_alpha_blend_factor;
            blend.dst_alpha_blend_factor = equation.dst_alpha_blend_factor;
            blend.alpha_blend_op = equation.alpha_blend_op;
        },
    );
}

/// Any attachment may be in a feedback loop, with no notice.
pub fn feedback_loop_enable(_: vk::CommandBuffer, _: vk::ImageAspectFlags) {}

/// Programs that use shader objects look these commands up, though the device lacks the extensions
/// that would give their state a meaning.
pub fn unsupported<Value>(_: vk::CommandBuffer, _: AsIs<Value>) {}

pub fn unsupported_table(_: vk::CommandBuffer, _: u32, _: *const f32) {}

pub fn unsupported_swizzles(_: vk::CommandBuffer, _: u32, _: u32, _: *const vk::ViewportSwizzleNV) {
}

pub unsafe fn color_blend_advanced(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    settings: *const vk::ColorBlendAdvancedEXT,
) {
    let state = commands.dynamic_state();
    let settings = array(settings, count);
    set_each(&mut state.blend, first, settings, |blend, setting| {
        blend.color_blend_op = setting.advanced_blend_op;
    });
    set_each(&mut state.advanced_blend, first, settings, |mode, setting| {
        *mode = AdvancedBlend {
            source_is_premultiplied: setting.src_premultiplied != vk::FALSE,
            destination_is_premultiplied: setting.dst_premultiplied != vk::FALSE,
            overlap: setting.blend_overlap,
            clamps_result: setting.clamp_results != vk::FALSE,
        };
    });
}

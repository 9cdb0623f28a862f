//! Which parts of the graphics state a pipeline leaves to the command buffer.

use ash::vk::{DynamicState as State, GraphicsPipelineLibraryFlagsEXT as Parts};
use cranepipe_draw::{AdvancedBlend, GraphicsState};

/// The states of each part of a pipeline that a library can hold.
#[rustfmt::skip]
const STATES_OF_PARTS: [(Parts, &[State]); 4] = [
    (Parts::VERTEX_INPUT_INTERFACE, &[
        State::VERTEX_INPUT_EXT, State::VERTEX_INPUT_BINDING_STRIDE, State::PRIMITIVE_TOPOLOGY,
        State::PRIMITIVE_RESTART_ENABLE,
    ]),
    (Parts::PRE_RASTERIZATION_SHADERS, &[
        State::PATCH_CONTROL_POINTS_EXT, State::TESSELLATION_DOMAIN_ORIGIN_EXT,
        State::RASTERIZATION_STREAM_EXT, State::VIEWPORT, State::VIEWPORT_WITH_COUNT, State::SCISSOR,
        State::SCISSOR_WITH_COUNT, State::DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT,
        State::RASTERIZER_DISCARD_ENABLE, State::DEPTH_CLAMP_ENABLE_EXT, State::DEPTH_CLIP_ENABLE_EXT,
        State::POLYGON_MODE_EXT, State::CULL_MODE, State::FRONT_FACE, State::PROVOKING_VERTEX_MODE_EXT,
        State::CONSERVATIVE_RASTERIZATION_MODE_EXT, State::EXTRA_PRIMITIVE_OVERESTIMATION_SIZE_EXT,
        State::DEPTH_BIAS_ENABLE, State::DEPTH_BIAS, State::LINE_WIDTH,
        State::LINE_RASTERIZATION_MODE_EXT, State::LINE_STIPPLE_ENABLE_EXT, State::LINE_STIPPLE_KHR,
    ]),
    (Parts::FRAGMENT_SHADER, &[
        State::DEPTH_TEST_ENABLE, State::DEPTH_WRITE_ENABLE, State::DEPTH_COMPARE_OP,
        State::DEPTH_BOUNDS_TEST_ENABLE, State::DEPTH_BOUNDS, State::STENCIL_TEST_ENABLE,
        State::STENCIL_OP, State::STENCIL_COMPARE_MASK, State::STENCIL_WRITE_MASK,
        State::STENCIL_REFERENCE,
    ]),
    (Parts::FRAGMENT_OUTPUT_INTERFACE, &[
        State::RASTERIZATION_SAMPLES_EXT, State::SAMPLE_MASK_EXT, State::SAMPLE_LOCATIONS_ENABLE_EXT,
        State::SAMPLE_LOCATIONS_EXT, State::ALPHA_TO_COVERAGE_ENABLE_EXT,
        State::ALPHA_TO_ONE_ENABLE_EXT, State::LOGIC_OP_ENABLE_EXT, State::LOGIC_OP_EXT,
        State::COLOR_BLEND_ENABLE_EXT, State::COLOR_BLEND_EQUATION_EXT, State::COLOR_WRITE_MASK_EXT,
        State::COLOR_WRITE_ENABLE_EXT, State::BLEND_CONSTANTS, State::COLOR_BLEND_ADVANCED_EXT,
    ]),
];

#[derive(Clone, Default)]
pub struct DynamicStates(Vec<State>);

impl DynamicStates {
    pub fn new(states: &[State]) -> Self {
        Self(states.to_vec())
    }

    pub fn has(&self, state: State) -> bool {
        self.0.contains(&state)
    }

    pub(crate) fn all_in(parts: Parts) -> Self {
        let rows = STATES_OF_PARTS.iter().filter(|(part, _)| parts.contains(*part));
        Self(rows.flat_map(|(_, states)| *states).copied().collect())
    }

    /// Adds those of `other` that belong to these parts.
    pub(crate) fn include(&mut self, other: &Self, parts: Parts) {
        let all = Self::all_in(parts);
        self.0.extend(other.0.iter().filter(|&&state| all.has(state)));
    }

    /// Whether the pipeline's own state is likely to be all that its compiled code depends on.
    pub(crate) fn leave_code_unchanged(&self) -> bool {
        self.0.iter().all(|&state| {
            (State::VIEWPORT..=State::STENCIL_REFERENCE).contains(&state)
                || matches!(
                    state,
                    State::VIEWPORT_WITH_COUNT
                        | State::SCISSOR_WITH_COUNT
                        | State::CULL_MODE
                        | State::FRONT_FACE
                        | State::CONSERVATIVE_RASTERIZATION_MODE_EXT
                        | State::EXTRA_PRIMITIVE_OVERESTIMATION_SIZE_EXT
                        | State::DEPTH_BIAS_ENABLE
                        | State::LINE_STIPPLE_KHR
                        | State::PATCH_CONTROL_POINTS_EXT
                        | State::TESSELLATION_DOMAIN_ORIGIN_EXT
                        | State::RASTERIZATION_STREAM_EXT
                        | State::SAMPLE_LOCATIONS_EXT
                        | State::SAMPLE_LOCATIONS_ENABLE_EXT
                )
        })
    }

    /// Overwrites the dynamic parts of a pipeline's state with what the command buffer has set.
    pub(crate) fn apply(&self, to: &mut GraphicsState, from: &GraphicsState) {
        macro_rules! copy {
            (each of $array:ident: $($field:ident),+) => {
                for (to, from) in to.$array.iter_mut().zip(&from.$array) {
                    $(to.$field = from.$field;)+
                }
            };
            ($($field:ident),+) => {{ $(to.$field = from.$field;)+ }};
        }
        for &state in &self.0 {
            match state {
                State::VERTEX_INPUT_EXT => copy!(vertex_attributes, vertex_bindings),
                State::VERTEX_INPUT_BINDING_STRIDE => copy!(each of vertex_bindings: stride),
                State::PRIMITIVE_TOPOLOGY => copy!(topology),
                State::PRIMITIVE_RESTART_ENABLE => copy!(primitive_restart),
                State::PATCH_CONTROL_POINTS_EXT => copy!(patch_control_points),
                State::TESSELLATION_DOMAIN_ORIGIN_EXT => copy!(tessellation_origin),
                State::RASTERIZATION_STREAM_EXT => copy!(rasterization_stream),
                State::SAMPLE_LOCATIONS_ENABLE_EXT => copy!(sample_locations_enable),
                State::SAMPLE_LOCATIONS_EXT => copy!(sample_locations),
                State::VIEWPORT => copy!(viewports),
                State::VIEWPORT_WITH_COUNT => copy!(viewports, viewport_count),
                State::SCISSOR | State::SCISSOR_WITH_COUNT => copy!(scissors),
                State::DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT => copy!(depth_negative_one_to_one),
                State::RASTERIZER_DISCARD_ENABLE => copy!(rasterizer_discard),
                State::DEPTH_CLAMP_ENABLE_EXT => copy!(depth_clamp),
                State::DEPTH_CLIP_ENABLE_EXT => copy!(depth_clip),
                State::POLYGON_MODE_EXT => copy!(polygon_mode),
                State::CONSERVATIVE_RASTERIZATION_MODE_EXT => copy!(conservative_mode),
                State::EXTRA_PRIMITIVE_OVERESTIMATION_SIZE_EXT => copy!(extra_overestimation),
                State::CULL_MODE => copy!(cull_mode),
                State::FRONT_FACE => copy!(front_face),
                State::PROVOKING_VERTEX_MODE_EXT => copy!(provoking_vertex_last),
                State::DEPTH_BIAS_ENABLE => copy!(depth_bias_enable),
                State::DEPTH_BIAS => copy!(
                    depth_bias_constant,
                    depth_bias_clamp,
                    depth_bias_slope,
                    depth_bias_representation,
                    depth_bias_is_exact
                ),
                State::LINE_WIDTH => copy!(line_width),
                State::LINE_RASTERIZATION_MODE_EXT => copy!(line_mode),
                State::LINE_STIPPLE_ENABLE_EXT => copy!(line_stipple_enable),
                State::LINE_STIPPLE_KHR => copy!(line_stipple_factor, line_stipple_pattern),
                State::RASTERIZATION_SAMPLES_EXT => copy!(samples),
                State::SAMPLE_MASK_EXT => copy!(sample_mask),
                State::ALPHA_TO_COVERAGE_ENABLE_EXT => copy!(alpha_to_coverage),
                State::ALPHA_TO_ONE_ENABLE_EXT => copy!(alpha_to_one),
                State::DEPTH_TEST_ENABLE => copy!(depth_test),
                State::DEPTH_WRITE_ENABLE => copy!(depth_write),
                State::DEPTH_COMPARE_OP => copy!(depth_compare),
                State::DEPTH_BOUNDS_TEST_ENABLE => copy!(depth_bounds_test),
                State::DEPTH_BOUNDS => copy!(depth_bounds),
                State::STENCIL_TEST_ENABLE => copy!(stencil_test),
                State::STENCIL_OP => {
                    copy!(each of stencil: fail_op, pass_op, depth_fail_op, compare_op)
                }
                State::STENCIL_COMPARE_MASK => copy!(each of stencil: compare_mask),
                State::STENCIL_WRITE_MASK => copy!(each of stencil: write_mask),
                State::STENCIL_REFERENCE => copy!(each of stencil: reference),
                State::LOGIC_OP_ENABLE_EXT => copy!(logic_op_enable),
                State::LOGIC_OP_EXT => copy!(logic_op),
                State::COLOR_BLEND_ENABLE_EXT => copy!(each of blend: blend_enable),
                State::COLOR_BLEND_EQUATION_EXT => copy!(each of blend:
                    src_color_blend_factor, dst_color_blend_factor, color_blend_op,
                    src_alpha_blend_factor, dst_alpha_blend_factor, alpha_blend_op
                ),
                State::COLOR_BLEND_ADVANCED_EXT => {
                    copy!(advanced_blend);
                    for (to, from) in to.blend.iter_mut().zip(&from.blend) {
                        if AdvancedBlend::applies_to(from.color_blend_op) {
                            to.color_blend_op = from.color_blend_op;
                        }
                    }
                }
                State::COLOR_WRITE_MASK_EXT => copy!(each of blend: color_write_mask),
                State::COLOR_WRITE_ENABLE_EXT => copy!(color_write_enable),
                State::BLEND_CONSTANTS => copy!(blend_constants),
                _ => {}
            }
        }
    }
}

//! The state of a draw, all of it dynamic, as plain data.

use ash::vk;
pub use cranepipe_graphics::AdvancedBlend;
use cranepipe_ir::Stage;
pub use cranepipe_raster::{Conservative, SampleLocations, snap_sample_location};

pub use cranepipe_abi::{
    MAX_COLOR_ATTACHMENTS, MAX_VERTEX_ATTRIBUTES, MAX_VERTEX_BINDINGS, MAX_VIEWPORTS,
};

/// Draws that share one value of this, by address, share the work of preparing it.
#[derive(Clone, Debug)]
pub struct GraphicsState {
    /// By location.
    pub vertex_attributes: [VertexAttribute; MAX_VERTEX_ATTRIBUTES],
    pub vertex_bindings: [VertexBinding; MAX_VERTEX_BINDINGS],
    pub topology: vk::PrimitiveTopology,
    pub primitive_restart: bool,
    pub patch_control_points: u32,
    pub tessellation_origin: vk::TessellationDomainOrigin,
    /// The geometry shader's stream that is drawn.
    pub rasterization_stream: u32,
    /// Whether those stages get the device's index in place of the view's.
    pub hides_view_from_vertices: bool,
    pub hides_view_from_fragments: bool,

    pub viewport_count: u32,
    pub viewports: [vk::Viewport; MAX_VIEWPORTS],
    pub scissors: [vk::Rect2D; MAX_VIEWPORTS],
    pub depth_negative_one_to_one: bool,

    pub rasterizer_discard: bool,
    pub depth_clamp: bool,
    /// `None` clips unless `depth_clamp` is set.
    pub depth_clip: Option<bool>,
    pub polygon_mode: vk::PolygonMode,
    pub conservative_mode: vk::ConservativeRasterizationModeEXT,
    /// In pixels.
    pub extra_overestimation: f32,
    pub cull_mode: vk::CullModeFlags,
    pub front_face: vk::FrontFace,
    pub provoking_vertex_last: bool,
    pub depth_bias_enable: bool,
    pub depth_bias_constant: f32,
    pub depth_bias_clamp: f32,
    pub depth_bias_slope: f32,
    pub depth_bias_representation: vk::DepthBiasRepresentationEXT,
    pub depth_bias_is_exact: bool,
    pub line_width: f32,
    pub line_mode: vk::LineRasterizationModeKHR,
    pub line_stipple_enable: bool,
    pub line_stipple_factor: u32,
    pub line_stipple_pattern: u16,

    /// 1, 2, 4 or 8.
    pub samples: u32,
    pub sample_locations_enable: bool,
    pub sample_locations: SampleLocations,
    pub sample_mask: u32,
    /// `minSampleShading`, or zero when sample shading is off.
    pub min_sample_shading: f32,
    pub alpha_to_coverage: bool,
    pub alpha_to_one: bool,

    pub depth_test: bool,
    pub depth_write: bool,
    pub depth_compare: vk::CompareOp,
    pub depth_bounds_test: bool,
    pub depth_bounds: [f32; 2],
    pub stencil_test: bool,
    /// Front, then back.
    pub stencil: [vk::StencilOpState; 2],
    /// Whether input attachments are read in rasterisation order.
    pub orders_depth_reads: bool,
    pub orders_stencil_reads: bool,
    pub orders_color_reads: bool,

    pub logic_op_enable: bool,
    pub logic_op: vk::LogicOp,
    pub blend: [vk::PipelineColorBlendAttachmentState; MAX_COLOR_ATTACHMENTS],
    pub advanced_blend: [AdvancedBlend; MAX_COLOR_ATTACHMENTS],
    pub color_locations: ColorLocations,
    /// A bit for each colour attachment.
    pub color_write_enable: u32,
    pub blend_constants: [f32; 4],
}

/// For each colour attachment, the location of the shader's output that goes to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColorLocations(pub [Option<u8>; MAX_COLOR_ATTACHMENTS]);

impl Default for ColorLocations {
    fn default() -> Self {
        Self(std::array::from_fn(|attachment| Some(attachment as u8)))
    }
}

/// A location whose format is `UNDEFINED` reads as (0, 0, 0, 1).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VertexAttribute {
    pub binding: u32,
    pub format: vk::Format,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VertexBinding {
    pub stride: u32,
    /// `None` advances with each vertex; `Some(n)` with every `n`th instance, or never for zero.
    pub instance_divisor: Option<u32>,
}

impl GraphicsState {
    /// What a shader is told of a view. The only device has the index zero.
    pub(crate) fn view_index(&self, stage: Stage, view: u32) -> u32 {
        let is_hidden = match stage {
            Stage::Fragment => self.hides_view_from_fragments,
            _ => self.hides_view_from_vertices,
        };
        if is_hidden { 0 } else { view }
    }
}

impl Default for GraphicsState {
    fn default() -> Self {
        let blend = vk::PipelineColorBlendAttachmentState::default()
            .color_write_mask(vk::ColorComponentFlags::RGBA);
        Self {
            vertex_attributes: Default::default(),
            vertex_bindings: Default::default(),
            topology: vk::PrimitiveTopology::TRIANGLE_LIST,
            primitive_restart: false,
            patch_control_points: 1,
            tessellation_origin: vk::TessellationDomainOrigin::UPPER_LEFT,
            rasterization_stream: 0,
            hides_view_from_vertices: false,
            hides_view_from_fragments: false,
            viewport_count: 1,
            viewports: Default::default(),
            scissors: Default::default(),
            depth_negative_one_to_one: false,
            rasterizer_discard: false,
            depth_clamp: false,
            depth_clip: None,
            polygon_mode: vk::PolygonMode::FILL,
            conservative_mode: vk::ConservativeRasterizationModeEXT::DISABLED,
            extra_overestimation: 0.0,
            cull_mode: vk::CullModeFlags::NONE,
            front_face: vk::FrontFace::COUNTER_CLOCKWISE,
            provoking_vertex_last: false,
            depth_bias_enable: false,
            depth_bias_constant: 0.0,
            depth_bias_clamp: 0.0,
            depth_bias_slope: 0.0,
            depth_bias_representation: vk::DepthBiasRepresentationEXT::default(),
            depth_bias_is_exact: false,
            line_width: 1.0,
            line_mode: vk::LineRasterizationModeKHR::DEFAULT,
            line_stipple_enable: false,
            line_stipple_factor: 1,
            line_stipple_pattern: u16::MAX,
            samples: 1,
            sample_locations_enable: false,
            sample_locations: SampleLocations::default(),
            sample_mask: u32::MAX,
            min_sample_shading: 0.0,
            alpha_to_coverage: false,
            alpha_to_one: false,
            depth_test: false,
            depth_write: false,
            depth_compare: vk::CompareOp::NEVER,
            depth_bounds_test: false,
            depth_bounds: [0.0, 1.0],
            stencil_test: false,
            stencil: Default::default(),
            orders_depth_reads: false,
            orders_stencil_reads: false,
            orders_color_reads: false,
            logic_op_enable: false,
            logic_op: vk::LogicOp::COPY,
            blend: [blend; MAX_COLOR_ATTACHMENTS],
            advanced_blend: Default::default(),
            color_locations: ColorLocations::default(),
            color_write_enable: u32::MAX,
            blend_constants: [0.0; 4],
        }
    }
}

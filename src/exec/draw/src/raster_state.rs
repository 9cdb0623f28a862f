//! Turns a draw's state into what the rasteriser takes.

use std::sync::Arc;

use ash::vk;
use cranepipe_abi::{MAX_VIEWPORTS, Projection, SUBPIXEL_BITS};
use cranepipe_format::{Format, Numeric};
use cranepipe_raster::{
    Conservative, DepthBias, LineMode, MAX_LINE_WIDTH, PolygonMode, RasterState, Rect,
    SamplePattern, Stipple, Topology, VertexOutputs, Viewport, coverage_of_samples,
};

use crate::GraphicsState;
use crate::framebuffer::{DEPTH, Framebuffer, rect_of};

pub(crate) fn topology_of(state: &GraphicsState) -> Topology {
    use vk::PrimitiveTopology as Vk;
    match state.topology {
        Vk::POINT_LIST => Topology::Points,
        Vk::LINE_LIST => Topology::Lines,
        Vk::LINE_STRIP => Topology::LineStrip,
        Vk::TRIANGLE_STRIP => Topology::TriangleStrip,
        Vk::TRIANGLE_FAN => Topology::TriangleFan,
        Vk::LINE_LIST_WITH_ADJACENCY => Topology::LinesWithAdjacency,
        Vk::LINE_STRIP_WITH_ADJACENCY => Topology::LineStripWithAdjacency,
        Vk::TRIANGLE_LIST_WITH_ADJACENCY => Topology::TrianglesWithAdjacency,
        Vk::TRIANGLE_STRIP_WITH_ADJACENCY => Topology::TriangleStripWithAdjacency,
        _ => Topology::Triangles,
    }
}

pub(crate) fn raster_state(
    outputs: &Arc<VertexOutputs>,
    state: &GraphicsState,
    framebuffer: &Framebuffer,
    samples: u32,
) -> RasterState {
    let viewports = if outputs.has_viewport { state.viewport_count as usize } else { 1 };
    let viewports =
        (0..viewports.clamp(1, MAX_VIEWPORTS)).map(|index| viewport(state, index, framebuffer));
    let locations = Some(&state.sample_locations).filter(|_| state.sample_locations_enable);
    let pattern = SamplePattern::new(samples, locations);
    let conservative = match state.conservative_mode {
        vk::ConservativeRasterizationModeEXT::OVERESTIMATE => {
            Some(Conservative::overestimate(state.extra_overestimation))
        }
        vk::ConservativeRasterizationModeEXT::UNDERESTIMATE => Some(Conservative::UNDERESTIMATE),
        _ => None,
    };
    RasterState {
        conservative,
        triangle_margin: Conservative::margin(conservative, &pattern),
        viewports: viewports.collect(),
        outputs: outputs.clone(),
        // OpenGL ignores the layer unless the framebuffer has several, and Zink counts on the same.
        has_layers: framebuffer.grid.layers > 1,
        clips_depth: state.depth_clip.unwrap_or(!state.depth_clamp),
        culls: [vk::CullModeFlags::FRONT, vk::CullModeFlags::BACK]
            .map(|face| state.cull_mode.contains(face)),
        front_is_clockwise: state.front_face == vk::FrontFace::CLOCKWISE,
        polygon_mode: match state.polygon_mode {
            vk::PolygonMode::LINE => PolygonMode::Line,
            vk::PolygonMode::POINT => PolygonMode::Point,
            _ => PolygonMode::Fill,
        },
        provoking_vertex_last: state.provoking_vertex_last,
        depth_bias: state.depth_bias_enable.then(|| DepthBias {
            constant: state.depth_bias_constant,
            slope: state.depth_bias_slope,
            clamp: state.depth_bias_clamp,
            resolution: depth_resolution(state, framebuffer.formats.formats[DEPTH]),
        }),
        line_width: if state.line_width > 1.0 { state.line_width.min(MAX_LINE_WIDTH) } else { 1.0 },
        line_mode: match state.line_mode {
            vk::LineRasterizationModeKHR::BRESENHAM => LineMode::Bresenham,
            vk::LineRasterizationModeKHR::RECTANGULAR_SMOOTH => LineMode::Smooth,
            _ => LineMode::Rectangular,
        },
        stipple: state.line_stipple_enable.then(|| Stipple {
            factor: state.line_stipple_factor.max(1) as f32,
            pattern: state.line_stipple_pattern,
        }),
        samples: pattern,
        sample_mask: coverage_of_samples(state.sample_mask, samples),
    }
}

/// The unit of a constant depth bias, or `None` if that depends on each primitive's depth.
fn depth_resolution(state: &GraphicsState, format: Option<&Format>) -> Option<f32> {
    use vk::DepthBiasRepresentationEXT as Representation;
    let fixed_point = format.filter(|format| format.numeric == Numeric::Unorm);
    let bits = match (state.depth_bias_representation, fixed_point) {
        (Representation::FLOAT, _) => return Some(1.0),
        (_, Some(format)) => format.channels[0]?.bits,
        // The spacing of floats just under one.
        (Representation::LEAST_REPRESENTABLE_VALUE_FORCE_UNORM, None) => {
            return Some(f32::EPSILON / 2.0);
        }
        (_, None) => return None,
    };
    let steps = (1u32 << bits) as f32;
    // Unless it must be exact, it is a whole step, and one that can be added to a depth near one.
    Some(if state.depth_bias_is_exact {
        1.0 / steps
    } else {
        (1.0 / (steps - 1.0)).max(f32::EPSILON)
    })
}

fn viewport(state: &GraphicsState, index: usize, framebuffer: &Framebuffer) -> Viewport {
    let vk::Viewport { x, y, width, height, min_depth, max_depth } = state.viewports[index];
    let subpixels = (1 << SUBPIXEL_BITS) as f32;
    let (near, depth_scale, depth_offset) = match state.depth_negative_one_to_one {
        true => (-1.0, (max_depth - min_depth) / 2.0, (max_depth + min_depth) / 2.0),
        false => (0.0, max_depth - min_depth, min_depth),
    };
    let first_centre_from = |edge: f32| (edge - 0.5).ceil() as i32;
    let sides = Rect {
        start: [x, y.min(y + height)].map(first_centre_from),
        end: [x + width, y.max(y + height)].map(first_centre_from),
    };
    let scissor = rect_of(state.scissors[index]).intersection(framebuffer.area);
    let [least, most] =
        if framebuffer.has_unrestricted_depth { [f32::MIN, f32::MAX] } else { [0.0, 1.0] };
    let clamped = [min_depth.min(max_depth), min_depth.max(max_depth)];
    let clamped = clamped.map(|depth| depth.max(least).min(most));
    Viewport {
        projection: Projection {
            scale: [width / 2.0 * subpixels, height / 2.0 * subpixels, depth_scale],
            offset: [(x + width / 2.0) * subpixels, (y + height / 2.0) * subpixels, depth_offset],
            near,
        },
        depth_range: if state.depth_clamp { clamped } else { [least, most] },
        scissor,
        inner_scissor: scissor.intersection(sides),
    }
}

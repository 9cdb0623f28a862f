//! The state that turns vertices into fragments.

use std::sync::Arc;

use cranepipe_abi::{Projection, SUBPIXEL_BITS};

use crate::{Rect, SamplePattern};

pub const POINT_SIZE_RANGE: [f32; 2] = [1.0, 1023.0];
pub const MAX_LINE_WIDTH: f32 = 255.0;

/// Subpixels in a pixel.
pub(crate) const PIXEL: i32 = 1 << SUBPIXEL_BITS;

#[derive(Clone, Debug)]
pub struct RasterState {
    /// At least one.
    pub viewports: Vec<Viewport>,
    pub outputs: Arc<VertexOutputs>,
    /// False if all layers are drawn as one.
    pub has_layers: bool,
    pub clips_depth: bool,
    /// Whether front faces, and then back faces, are dropped.
    pub culls: [bool; 2],
    pub front_is_clockwise: bool,
    pub polygon_mode: PolygonMode,
    /// Applies only to filled triangles.
    pub conservative: Option<Conservative>,
    /// How near a pixel's edge a triangle may end and still cover it: see [`Conservative::margin`].
    pub triangle_margin: i32,
    pub provoking_vertex_last: bool,
    pub depth_bias: Option<DepthBias>,
    pub line_width: f32,
    pub line_mode: LineMode,
    pub stipple: Option<Stipple>,
    pub samples: SamplePattern,
    /// The bits of a block's coverage that the sample mask keeps.
    pub sample_mask: u128,
}

/// What a program's vertices hold.
#[derive(Clone, Debug, Default)]
pub struct VertexOutputs {
    /// For each word of the varyings.
    pub varyings: Vec<Variation>,
    pub has_point_size: bool,
    pub has_layer: bool,
    pub has_viewport: bool,
    /// Otherwise primitives are numbered as they are binned.
    pub has_primitive_id: bool,
}

impl VertexOutputs {
    /// The size of a vertex with its varyings, in units of a bare vertex.
    pub fn stride(&self) -> usize {
        1 + self.varyings.len().div_ceil(4)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variation {
    Flat,
    Perspective,
    Linear,
}

#[derive(Clone, Copy, Debug)]
pub struct Viewport {
    pub projection: Projection,
    /// What depth is clamped to.
    pub depth_range: [f32; 2],
    /// Within the bins' grid.
    pub scissor: Rect,
    /// The scissor within the viewport, which stands in for clipping to its sides.
    pub inner_scissor: Rect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PolygonMode {
    Fill,
    Line,
    Point,
}

/// Covers all of a pixel's samples or none, by how a triangle meets the pixel's square.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conservative {
    /// How far each edge moves outwards along both axes, in subpixels, before the centre is tested.
    pub(crate) reach: i32,
}

impl Conservative {
    /// In pixels. Snapping moves a vertex by less than this.
    pub const OVERESTIMATION: f32 = 1.0 / PIXEL as f32;
    pub const MAX_EXTRA_OVERESTIMATION: f32 = 0.75;
    /// Only the pixels that lie wholly inside, however the vertices were snapped.
    pub const UNDERESTIMATE: Self = Self { reach: -PIXEL / 2 - 1 };

    /// The pixels that come within `extra` pixels.
    pub fn overestimate(extra: f32) -> Self {
        let growth = Self::OVERESTIMATION + extra.clamp(0.0, Self::MAX_EXTRA_OVERESTIMATION);
        Self { reach: PIXEL / 2 + ((growth * PIXEL as f32).ceil() as i32).max(1) }
    }

    /// In subpixels, and negative if a triangle covers pixels that it stops short of.
    pub fn margin(mode: Option<Self>, samples: &SamplePattern) -> i32 {
        mode.map_or(samples.margin, |mode| PIXEL / 2 - mode.reach.max(0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineMode {
    Rectangular,
    Bresenham,
    Smooth,
}

#[derive(Clone, Copy, Debug)]
pub struct Stipple {
    pub factor: f32,
    pub pattern: u16,
}

#[derive(Clone, Copy, Debug)]
pub struct DepthBias {
    pub constant: f32,
    pub slope: f32,
    pub clamp: f32,
    /// The unit of `constant`, unless that depends on the depth.
    pub resolution: Option<f32>,
}

impl DepthBias {
    #[inline(always)]
    pub(crate) fn of(&self, gradient: [f32; 2], depths: [f32; 3]) -> f32 {
        let resolution = self.resolution.unwrap_or_else(|| {
            let largest = depths.into_iter().map(f32::abs).fold(0.0, f32::max);
            let power_of_two = f32::from_bits(largest.to_bits() & f32::INFINITY.to_bits());
            power_of_two * f32::EPSILON
        });
        let steepness = gradient[0].abs().max(gradient[1].abs());
        let bias = steepness * self.slope + resolution * self.constant;
        match self.clamp {
            clamp if clamp > 0.0 => bias.min(clamp),
            clamp if clamp < 0.0 => bias.max(clamp),
            _ => bias,
        }
    }
}

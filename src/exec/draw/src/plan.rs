//! Everything that the draws with one program and one state have in common.

use std::sync::Arc;

use ash::vk;
use cranepipe_abi::{
    BLOCK_PIXELS, MAX_COLOR_ATTACHMENTS, MAX_VIEWPORTS, OutputConstants, Projection, SUBPIXEL_BITS,
    StencilConstants,
};
use cranepipe_codegen::{Code, Request};
use cranepipe_format::{Format, Numeric};
use cranepipe_graphics::{
    DepthStencilKey, FragmentKey, FragmentStage, depth_stencil_test, vertex_stage,
};
use cranepipe_raster::{
    DepthBias, LineMode, MAX_LINE_WIDTH, PolygonMode, RasterState, Rect, Stipple, Topology,
    Viewport,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use typed_arena::Arena;

use crate::framebuffer::{DEPTH, Framebuffer, STENCIL, rect_of};
use crate::{Draw, DrawError, GraphicsProgram, GraphicsState};

/// A draw of at most this many vertices has its instances shaded together.
const SMALL_MESH: u32 = 96;

/// Holds the plans of one render pass, so that its queued draws can borrow them.
#[derive(Default)]
pub struct PlanArena(Arena<Plan>);

/// The plans of a render pass so far.
pub(crate) struct Plans<'a> {
    arena: &'a PlanArena,
    latest: Option<&'a Plan>,
    earlier: FxHashMap<Identity, &'a Plan>,
}

pub(crate) struct Plan {
    identity: Identity,
    pub topology: Topology,
    pub vertex: Arc<Code>,
    pub mixes_instances: bool,
    pub attributes: SmallVec<[Fetch; 8]>,
    pub raster: RasterState,
    pub constants: OutputConstants,
    pub early_tests: Option<(Arc<Code>, Uses)>,
    pub shading: Option<Shading>,
    /// Whether fragments could have any effect.
    pub rasterizes: bool,
}

/// Programs and states are borrowed for the whole pass, so their addresses identify them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Identity {
    program: usize,
    state: usize,
    is_counted: bool,
    has_small_instances: bool,
}

/// How one attribute lies in its vertex buffer.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fetch {
    pub binding: usize,
    pub offset: u32,
    pub bytes: u32,
    pub stride: u32,
    pub divisor: u32,
}

/// Sets of attachments.
#[derive(Clone, Copy, Default)]
pub(crate) struct Uses {
    /// Those that it reads or writes.
    pub touched: u32,
    pub written: u32,
}

pub(crate) struct Shading {
    pub stage: Arc<FragmentStage>,
    pub uses: Uses,
    pub has_late_tests: bool,
    pub counts_samples: bool,
    pub shades_each_sample: bool,
    /// Whether what it stores depends on what was there.
    pub reads_tile: bool,
    /// Whether it replaces every colour of each sample that passes the early tests.
    pub hides_others: bool,
    /// Whether samples that are hidden later may go unshaded.
    pub may_be_hidden: bool,
}

impl Identity {
    fn of(draw: &Draw<'_>) -> Self {
        Self {
            program: std::ptr::from_ref(draw.program).addr(),
            state: std::ptr::from_ref(draw.state).addr(),
            is_counted: draw.counted,
            has_small_instances: draw.instance_count > 1 && draw.count <= SMALL_MESH,
        }
    }
}

impl<'a> Plans<'a> {
    pub fn new(arena: &'a PlanArena) -> Self {
        Self { arena, latest: None, earlier: FxHashMap::default() }
    }

    pub fn get(
        &mut self,
        framebuffer: &Framebuffer,
        draw: &Draw<'a>,
    ) -> Result<&'a Plan, DrawError> {
        let identity = Identity::of(draw);
        if let Some(plan) = self.latest.filter(|plan| plan.identity == identity) {
            return Ok(plan);
        }
        let plan = match self.earlier.get(&identity) {
            Some(&plan) => plan,
            None => self.arena.0.alloc(Plan::new(framebuffer, draw)?),
        };
        if let Some(previous) = self.latest.replace(plan) {
            self.earlier.insert(previous.identity, previous);
        }
        Ok(plan)
    }
}

impl Plan {
    fn new(framebuffer: &Framebuffer, draw: &Draw<'_>) -> Result<Self, DrawError> {
        let Draw { program, state, .. } = *draw;
        let identity = Identity::of(draw);
        let vertex_key = program.vertex_key(state, identity.has_small_instances);
        let mut keys = program.fragment_keys(state, &framebuffer.formats, draw.counted);
        if state.rasterizer_discard {
            keys.early_tests = None;
            keys.fragment = None;
        }
        let early_tests = keys.early_tests.map(|key| {
            depth_stencil_test(&key, &Request::default()).map(|code| (code, uses_of(&key)))
        });
        let shading = keys.fragment.and_then(|key| Shading::new(draw, &key, framebuffer));
        let has_effect = shading.is_some() || keys.early_tests.is_some() || draw.counted;
        let attributes = program.attributes(state).map(|attribute| {
            attribute.map_or_else(Fetch::default, |(format, attribute, binding)| Fetch {
                binding: attribute.binding as usize,
                offset: attribute.offset,
                bytes: format.bytes,
                stride: binding.stride,
                divisor: binding
                    .instance_divisor
                    .filter(|&divisor| divisor != 0)
                    .unwrap_or(u32::MAX),
            })
        });
        let stencil = state.stencil.map(|face| StencilConstants {
            reference: face.reference,
            compare_mask: face.compare_mask,
            write_mask: face.write_mask,
        });
        Ok(Self {
            identity,
            topology: topology_of(state),
            vertex: vertex_stage(&program.linkage, &vertex_key, &Request::default())?,
            mixes_instances: vertex_key.mixes_instances,
            attributes: attributes.collect(),
            raster: raster_state(program, state, framebuffer, keys.samples),
            constants: OutputConstants {
                blend: state.blend_constants,
                depth_bounds: state.depth_bounds,
                stencil,
            },
            early_tests: early_tests.transpose()?,
            shading,
            rasterizes: has_effect && !state.rasterizer_discard && framebuffer.grid.tiles() > 0,
        })
    }
}

impl Shading {
    fn new(draw: &Draw<'_>, key: &FragmentKey, framebuffer: &Framebuffer) -> Option<Self> {
        let traits = &draw.program.linkage.traits;
        let colors =
            key.colors.iter().enumerate().map(|(index, color)| u32::from(color.is_some()) << index);
        let colors = colors.sum::<u32>();
        let tests = key.late_tests.as_ref().map(uses_of).unwrap_or_default();
        let has_late_tests = key.late_tests.is_some();
        let overwrites = key.colors.iter().flatten().all(|color| color.overwrites());
        let attached = framebuffer.targets[..MAX_COLOR_ATTACHMENTS].iter().flatten().count();
        let drops_samples = traits.drops_samples || key.alpha_to_coverage;
        let sees_samples = key.samples > 1 && traits.reads_centroid;
        let sees_coverage = sees_samples || traits.reads_sample_mask || traits.observes_helpers;
        Some(Self {
            stage: FragmentStage::get(&draw.program.linkage, key)?,
            uses: Uses { touched: colors | tests.touched, written: colors | tests.written },
            has_late_tests,
            counts_samples: key.counts_samples,
            shades_each_sample: key.shades_each_sample,
            reads_tile: has_late_tests || !overwrites,
            hides_others: overwrites
                && colors.count_ones() as usize == attached
                && !drops_samples
                && !has_late_tests,
            may_be_hidden: !(traits.writes_memory
                || sees_coverage
                || has_late_tests
                || key.counts_samples),
        })
    }
}

fn uses_of(key: &DepthStencilKey) -> Uses {
    let set =
        |depth: bool, stencil: bool| u32::from(depth) << DEPTH | u32::from(stencil) << STENCIL;
    Uses {
        touched: set(key.depth.is_some(), key.stencil.is_some()),
        written: set(key.writes_depth(), key.writes_stencil()),
    }
}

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

fn raster_state(
    program: &GraphicsProgram,
    state: &GraphicsState,
    framebuffer: &Framebuffer,
    samples: u32,
) -> RasterState {
    let viewports = if program.outputs.has_viewport { state.viewport_count as usize } else { 1 };
    let viewports = (0..viewports.clamp(1, MAX_VIEWPORTS))
        .map(|index| viewport(state, index, framebuffer.area));
    let kept_samples = (0..samples).filter(|sample| state.sample_mask >> sample & 1 != 0);
    RasterState {
        viewports: viewports.collect(),
        outputs: program.outputs.clone(),
        has_layers: framebuffer.formats.samples.is_some(),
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
            resolution: framebuffer.formats.formats[DEPTH].and_then(depth_resolution),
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
        is_multisampled: samples > 1,
        sample_mask: kept_samples
            .map(|sample| u64::from(u16::MAX) << (sample * BLOCK_PIXELS))
            .sum(),
    }
}

/// No finer than what single precision can add to a depth near one.
fn depth_resolution(format: &Format) -> Option<f32> {
    let channel = format.channels[0].filter(|_| format.numeric == Numeric::Unorm)?;
    Some((channel.mask() as f32).recip().max(f32::EPSILON))
}

fn viewport(state: &GraphicsState, index: usize, area: Rect) -> Viewport {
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
    let scissor = rect_of(state.scissors[index]).intersection(area);
    let clamped = [min_depth.min(max_depth).max(0.0), min_depth.max(max_depth).min(1.0)];
    Viewport {
        projection: Projection {
            scale: [width / 2.0 * subpixels, height / 2.0 * subpixels, depth_scale],
            offset: [(x + width / 2.0) * subpixels, (y + height / 2.0) * subpixels, depth_offset],
            near,
        },
        depth_range: if state.depth_clamp { clamped } else { [0.0, 1.0] },
        scissor,
        inner_scissor: scissor.intersection(sides),
    }
}

//! Everything that the draws with one program and one state have in common.

use std::sync::Arc;

use ash::vk;
use cranepipe_abi::{
    MAX_COLOR_ATTACHMENTS, OutputConstants, SUBPIXEL_BITS, StencilConstants, has_wide_coverage,
};
use cranepipe_codegen::{Code, Request};

use cranepipe_graphics::{
    Chain, DepthStencilKey, FragmentKey, FragmentStage, Linkage, depth_stencil_test,
};
use cranepipe_ir::MAX_STREAMS;
use cranepipe_raster::{RasterState, TessellationMode, Topology};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use typed_arena::Arena;

use crate::framebuffer::{DEPTH, Framebuffer, STENCIL};
use crate::raster_state::{raster_state, topology_of};
use crate::{Draw, DrawError};

/// A draw of at most this many vertices has its instances shaded together.
const SMALL_MESH: u32 = 96;
pub const MAX_PATCH_SIZE: u32 = 32;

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
    pub linkage: Arc<Linkage>,
    pub chain: Chain,
    pub tessellation: Option<TessellationMode>,
    /// Whether transform feedback takes its primitives.
    pub captures: bool,
    /// `None` if primitives are discarded.
    pub rasterized_stream: Option<usize>,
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
    captures: bool,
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
    /// Whether it tests or reads depth or stencil when it is shaded.
    pub uses_depth_late: bool,
    pub counts_samples: bool,
    pub shades_each_sample: bool,
    /// Whether what it stores depends on what was there.
    pub reads_tile: bool,
    /// Whether its invocations for one pixel must run one after another, whatever their samples.
    pub orders_pixels: bool,
    /// Whether it sees what earlier draws left, which later ones must then not hide.
    pub sees_earlier_draws: bool,
    /// Whether it replaces every colour of each sample that passes the early tests.
    pub hides_others: bool,
    /// Whether samples that are hidden later may go unshaded.
    pub may_be_hidden: bool,
}

impl Identity {
    fn of(draw: &Draw<'_>, captures: bool) -> Self {
        Self {
            program: std::ptr::from_ref(draw.program).addr(),
            state: std::ptr::from_ref(draw.state).addr(),
            is_counted: draw.counted,
            has_small_instances: draw.range.instance_count > 1 && draw.range.count <= SMALL_MESH,
            captures,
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
        captures: bool,
    ) -> Result<&'a Plan, DrawError> {
        let identity = Identity::of(draw, captures);
        if let Some(plan) = self.latest.filter(|plan| plan.identity == identity) {
            return Ok(plan);
        }
        let plan = match self.earlier.get(&identity) {
            Some(&plan) => plan,
            None => self.arena.0.alloc(Plan::new(framebuffer, draw, identity)?),
        };
        if let Some(previous) = self.latest.replace(plan) {
            self.earlier.insert(previous.identity, previous);
        }
        Ok(plan)
    }
}

impl Plan {
    pub fn has_wide_coverage(&self) -> bool {
        has_wide_coverage(self.raster.samples.count)
    }

    fn new(
        framebuffer: &Framebuffer,
        draw: &Draw<'_>,
        identity: Identity,
    ) -> Result<Self, DrawError> {
        let state = draw.state;
        let program = draw.program.linked();
        let linkage = &program.linkage;
        let vertex_key = program.vertex_key(state, identity.has_small_instances);
        let mut keys = program.fragment_keys(state, &framebuffer.formats, draw.counted);
        if state.rasterizer_discard {
            keys.early_tests = None;
            keys.fragment = None;
        }
        let early_tests = keys.early_tests.map(|key| {
            depth_stencil_test(&key, &Request::default()).map(|code| (code, uses_of(&key)))
        });
        let shading = keys.fragment.and_then(|key| Shading::new(linkage, &key, framebuffer));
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
        let tessellation = linkage.tessellation.as_ref().map(|tessellation| TessellationMode {
            domain: tessellation.domain,
            spacing: tessellation.spacing,
            // Clockwise is a positive area where v runs downwards.
            is_reversed: tessellation.is_clockwise
                == (state.tessellation_origin == vk::TessellationDomainOrigin::LOWER_LEFT),
            makes_points: tessellation.makes_points,
        });
        let patches = Topology::Patches(state.patch_control_points.clamp(1, MAX_PATCH_SIZE) as u8);
        let captures = identity.captures && linkage.meshes.is_none();
        let sees_instances = vertex_key.mixes_instances;
        let chain = Chain::new(linkage, vertex_key, captures, &Request::default())?;
        // Instances that look alike need mixing only to share the stages after the vertex shader.
        let feeds_records = chain.projection.is_some() || tessellation.is_some();
        let streams = if linkage.geometry.is_some() { MAX_STREAMS } else { 1 };
        let rasterized_stream = Some(state.rasterization_stream as usize)
            .filter(|&stream| stream < streams && !state.rasterizer_discard);
        let raster = raster_state(&program.outputs, state, framebuffer, keys.samples);
        let sample_offsets = [0, 1].map(|axis| {
            raster.samples.offsets.map(|offset| offset[axis] as f32 / (1 << SUBPIXEL_BITS) as f32)
        });
        Ok(Self {
            identity,
            topology: if tessellation.is_some() { patches } else { topology_of(state) },
            linkage: linkage.clone(),
            chain,
            tessellation,
            captures,
            rasterized_stream,
            mixes_instances: sees_instances || (feeds_records && identity.has_small_instances),
            attributes: attributes.collect(),
            raster,
            constants: OutputConstants {
                blend: state.blend_constants,
                depth_bounds: state.depth_bounds,
                stencil,
                sample_offsets,
                attachments: framebuffer.addresses(),
            },
            early_tests: early_tests.transpose()?,
            shading,
            rasterizes: has_effect && rasterized_stream.is_some() && framebuffer.grid.tiles() > 0,
        })
    }
}

impl Shading {
    fn new(linkage: &Linkage, key: &FragmentKey, framebuffer: &Framebuffer) -> Option<Self> {
        let traits = &linkage.traits;
        let colors =
            key.colors.iter().enumerate().map(|(index, color)| u32::from(color.is_some()) << index);
        let colors = colors.sum::<u32>();
        let tests = key.late_tests.as_ref().map(uses_of).unwrap_or_default();
        let has_late_tests = key.late_tests.is_some();
        let inputs: u32 = key.tile_inputs.iter().map(|input| 1 << input.attachment).sum();
        let overwrites = key.colors.iter().flatten().all(|color| color.overwrites());
        let attached = framebuffer.targets[..MAX_COLOR_ATTACHMENTS].iter().flatten().count();
        let drops_samples = traits.drops_samples || key.alpha_to_coverage;
        let sees_samples = key.samples > 1 && traits.reads_centroid;
        let sees_coverage = sees_samples || traits.reads_sample_mask || traits.observes_helpers;
        Some(Self {
            stage: FragmentStage::get(linkage, key)?,
            uses: Uses {
                touched: colors | tests.touched | inputs,
                written: colors | tests.written,
            },
            uses_depth_late: has_late_tests || inputs >> DEPTH != 0,
            counts_samples: key.counts_samples,
            shades_each_sample: key.shades_each_sample,
            reads_tile: has_late_tests || !overwrites,
            orders_pixels: traits.interlocks || inputs != 0,
            sees_earlier_draws: inputs != 0,
            hides_others: overwrites
                && inputs == 0
                && colors.count_ones() as usize == attached
                && !drops_samples
                && !has_late_tests,
            may_be_hidden: !(traits.writes_memory
                || inputs != 0
                || sees_coverage
                || has_late_tests
                || key.counts_samples
                // What is hidden depends on the width, and counts must not.
                || cranepipe_shader::check::counting::is_on()),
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

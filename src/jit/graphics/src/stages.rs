//! Compiles and caches what follows the rasteriser, and chooses among a fragment stage's functions.
//!
//! A fragment stage starts with one general function. Others, which are specialised to the bound
//! textures or to large primitives, give the same bits and are compiled once they would pay.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use cranepipe_abi::{BLOCK_PIXELS, Bindings};
use cranepipe_codegen::{
    Cache, Code, CodeCache, Error, LazyCode, Request, Target, compile_faster, host_width,
};
use cranepipe_host::{Tuning, debug_settings, stats};
use cranepipe_ir::{Function, SUBGROUP_LANES, Stage};
use cranepipe_shader::{Shader, Variant};

use crate::fragment::Recipe;
use crate::{
    DepthStencilKey, FragmentKey, FragmentTraits, Linkage, Packing, Varying, depth_stencil,
    fragment,
};

pub(crate) const CACHED_STAGES: usize = 512;
const MAX_VARIANTS: usize = 8;
/// A costlier shader would take too long to compile with twice the lanes.
const LARGEST_DOUBLED: u32 = 50_000;
/// The costs at which a shader without textures is worth doubling again.
const LONG_ARITHMETIC: Range<u32> = 200..LARGEST_DOUBLED / 2;
/// A function is compiled once this many quads have gone without it.
const HOT_QUADS: u32 = 1 << 16;

const QUADS_IN_BLOCK: u64 = 4;

/// A rough count of instructions, which grows with the varyings. Only speed depends on these.
struct Cost {
    fixed: u64,
    each_four_varyings: u64,
}

impl Cost {
    fn with(&self, groups_of_four: u64) -> u64 {
        self.fixed + self.each_four_varyings * groups_of_four
    }
}

/// What sixteen pixels cost beyond the shader: finding them, interpolating, and storing colours.
const SHADING_OVERHEAD: Cost = Cost { fixed: 40, each_four_varyings: 8 };
/// Loading a primitive's set-up and vertices, which a function for blocks does once for each.
const PRIMITIVE_LOADS: Cost = Cost { fixed: 40, each_four_varyings: 30 };
/// The same for four quads, each of which may belong to another primitive.
const QUAD_LOADS: Cost = Cost { fixed: 130, each_four_varyings: 40 };

type Compiled = Result<Arc<Code>, Error>;

static FRAGMENT_STAGES: Cache<(u128, FragmentKey), Arc<FragmentStage>> = Cache::new(CACHED_STAGES);
static TESTS: CodeCache<DepthStencilKey> = Cache::new(CACHED_STAGES);

pub(crate) fn target(lanes: u32) -> Target {
    Target { width: host_width(), lanes }
}

pub(crate) fn natural_lanes(shader: &Shader) -> u32 {
    if shader.ir.observes_subgroup { SUBGROUP_LANES } else { host_width().lanes() }
}

/// Its parameters are as [`cranepipe_abi::FragmentCall`] says. It takes blocks of any primitives.
pub fn depth_stencil_test(key: &DepthStencilKey, request: &Request<'_>) -> Compiled {
    TESTS.code(*key, request, target(BLOCK_PIXELS), || depth_stencil::build(key))
}

/// What is waiting to be shaded.
#[derive(Clone, Copy, Debug, Default)]
pub struct Workload {
    pub primitives: u32,
    pub blocks: u32,
    pub quads: u32,
}

/// A function that is compiled once it is hot.
#[derive(Default)]
struct Optional {
    quads_missed: AtomicU32,
    is_claimed: AtomicBool,
    /// `None` if it failed to compile, which leaves the general function to serve.
    code: OnceLock<Option<Arc<Code>>>,
}

impl Optional {
    fn ready(&self) -> Option<&Code> {
        self.code.get()?.as_deref()
    }

    /// Whether the caller, who has `quads` to shade, is to compile it now.
    fn is_due(&self, quads: u32) -> bool {
        match debug_settings().tuning {
            // One worker compiles while the others carry on with what there is.
            Tuning::WhenHot => {
                !self.is_claimed.load(Ordering::Relaxed)
                    && self.quads_missed.fetch_add(quads, Ordering::Relaxed) >= HOT_QUADS
                    && !self.is_claimed.swap(true, Ordering::Relaxed)
            }
            Tuning::AtOnce => true,
            Tuning::Never => false,
        }
    }
}

fn count_tuned_run(packing: Packing) {
    stats::count_run(match packing {
        Packing::Quads => stats::Code::TunedQuads,
        Packing::Blocks => stats::Code::TunedBlocks,
    });
}

/// The functions for one [`Variant`], or for any.
#[derive(Default)]
struct Specialisation {
    variant: Option<Variant>,
    quads: Optional,
    blocks: Optional,
}

pub struct FragmentStage {
    shader: Arc<Shader>,
    varyings: Arc<[Varying]>,
    traits: FragmentTraits,
    key: FragmentKey,
    general: LazyCode,
    unspecialised: Specialisation,
    variants: [OnceLock<Specialisation>; MAX_VARIANTS],
}

impl FragmentStage {
    /// `None` without a fragment shader. Nothing is compiled yet.
    pub fn get(linkage: &Linkage, key: &FragmentKey) -> Option<Arc<Self>> {
        let shader = linkage.shaders.get(Stage::Fragment)?;
        Some(FRAGMENT_STAGES.get_or_insert_with((shader.key, key.clone()), || {
            Arc::new(Self {
                shader: shader.clone(),
                varyings: linkage.varyings().clone(),
                traits: linkage.traits,
                key: key.clone(),
                general: LazyCode::default(),
                unspecialised: Specialisation::default(),
                variants: Default::default(),
            })
        }))
    }

    /// The function that takes quads and any bindings.
    pub fn general(&self, request: &Request<'_>) -> Result<&Code, Error> {
        let lanes = natural_lanes(&self.shader);
        Ok(self.general.get(request, target(lanes), || self.build(None, Packing::Quads, lanes))?)
    }

    /// A number that stands for the variant that `bindings` give.
    ///
    /// # Safety
    /// As for [`Shader::variant`].
    pub unsafe fn specialise(&self, bindings: &Bindings<'_>) -> u8 {
        if !self.shader.has_variants() {
            return MAX_VARIANTS as u8;
        }
        // SAFETY: the caller promises the same.
        let variant = Some(unsafe { self.shader.variant(bindings) });
        let fresh = || Specialisation { variant: variant.clone(), ..Specialisation::default() };
        let found =
            self.variants.iter().position(|slot| slot.get_or_init(fresh).variant == variant);
        found.unwrap_or(MAX_VARIANTS) as u8
    }

    /// The best function that is ready, or worth compiling now, for bindings of that variant.
    pub fn choose(&self, variant: u8, workload: Workload) -> Result<(&Code, Packing), Error> {
        let functions = self.variants.get(usize::from(variant)).and_then(OnceLock::get);
        let functions = functions.unwrap_or(&self.unspecialised);
        let best = self.best_packing(workload);
        let (wanted, other) = match best {
            Packing::Quads => (&functions.quads, (&functions.blocks, Packing::Blocks)),
            Packing::Blocks => (&functions.blocks, (&functions.quads, Packing::Quads)),
        };
        let is_general = best == Packing::Quads && functions.variant.is_none();
        if !is_general && wanted.is_due(workload.quads) {
            wanted.code.get_or_init(|| self.generate(functions.variant.as_ref(), best));
        }

        if let Some(code) = wanted.ready() {
            count_tuned_run(best);
            return Ok((code, best));
        }
        // Specialised sampling gains more than the wrong packing loses.
        if functions.variant.is_some()
            && let Some(code) = other.0.ready()
        {
            count_tuned_run(other.1);
            return Ok((code, other.1));
        }
        stats::count_run(stats::Code::GeneralFragment);
        Ok((self.general(&Request::default())?, Packing::Quads))
    }

    /// Weighs, in instructions, the lanes that blocks leave empty against what quads must load.
    fn best_packing(&self, Workload { primitives, blocks, quads }: Workload) -> Packing {
        if self.traits.observes_subgroup {
            return Packing::Quads;
        }
        let groups = self.varyings.len().div_ceil(4) as u64;
        let shading = u64::from(self.traits.cost) + SHADING_OVERHEAD.with(groups);
        // A primitive's last batch is on average half full.
        let spare_blocks = u64::from(self.hot_lanes(Packing::Blocks) / BLOCK_PIXELS - 1);
        let each_primitive = PRIMITIVE_LOADS.with(groups) + spare_blocks * shading / 2;
        let as_blocks = u64::from(blocks) * shading + u64::from(primitives) * each_primitive;
        let as_quads = u64::from(quads) * (shading + QUAD_LOADS.with(groups)) / QUADS_IN_BLOCK;
        if as_blocks <= as_quads { Packing::Blocks } else { Packing::Quads }
    }

    /// Two registers' worth hides the latency of sampling and of long chains of arithmetic.
    fn hot_lanes(&self, packing: Packing) -> u32 {
        let is_doubled = !self.traits.observes_subgroup && self.traits.cost < LARGEST_DOUBLED;
        let lanes = natural_lanes(&self.shader) << u32::from(is_doubled);
        // Long arithmetic without textures has little else to overlap with, and gains from four.
        let is_arithmetic = is_doubled
            && !self.shader.has_variants()
            && LONG_ARITHMETIC.contains(&self.traits.cost);
        match packing {
            Packing::Blocks if is_arithmetic => (2 * lanes).min(2 * BLOCK_PIXELS),
            Packing::Blocks => lanes.max(BLOCK_PIXELS),
            Packing::Quads => lanes,
        }
    }

    fn generate(&self, variant: Option<&Variant>, packing: Packing) -> Option<Arc<Code>> {
        let lanes = self.hot_lanes(packing);
        compile_faster(target(lanes), || self.build(variant, packing, lanes)).map(Arc::new)
    }

    fn build(&self, variant: Option<&Variant>, packing: Packing, lanes: u32) -> Function {
        fragment::build(Recipe {
            shader: &self.shader,
            varyings: &self.varyings,
            key: &self.key,
            variant,
            packing,
            lanes,
        })
    }
}

//! Compiles and caches the stages, and chooses among a fragment stage's functions.
//!
//! A fragment stage starts with one general function. Others, which are specialised to the bound
//! textures or to large primitives, give the same bits and are compiled once they would pay.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use cranepipe_abi::{BLOCK_PIXELS, Bindings};
use cranepipe_codegen::{Cache, Code, Error, Target, compile, guarded, host_width};
use cranepipe_ir::{Function, SUBGROUP_SIZE};
use cranepipe_shader::{Shader, Variant};

use crate::fragment::Recipe;
use crate::{
    DepthStencilKey, FragmentKey, FragmentTraits, Linkage, Packing, Varying, VertexKey,
    depth_stencil, fragment, vertex,
};

const CACHED_STAGES: usize = 512;
const MAX_VARIANTS: usize = 8;
/// A costlier shader would take too long to compile with twice the lanes.
const LARGEST_DOUBLED: u32 = 50_000;
/// A function is compiled once this many quads have gone without it.
const HOT_QUADS: u32 = 1 << 16;

type Compiled = Result<Arc<Code>, Error>;
type VertexCacheKey = (u128, Arc<[Varying]>, VertexKey);

static VERTEX_STAGES: Cache<VertexCacheKey, Compiled> = Cache::new(CACHED_STAGES);
static FRAGMENT_STAGES: Cache<(u128, FragmentKey), Arc<FragmentStage>> = Cache::new(CACHED_STAGES);
static TESTS: Cache<DepthStencilKey, Compiled> = Cache::new(CACHED_STAGES);

fn generate(lanes: u32, build: impl FnOnce() -> Function) -> Compiled {
    compile(guarded(build)?, Target { width: host_width(), lanes }).map(Arc::new)
}

fn natural_lanes(shader: &Shader) -> u32 {
    if shader.ir.observes_subgroup { SUBGROUP_SIZE } else { host_width().lanes() }
}

/// Its parameters are as [`cranepipe_abi::VertexCall`] says.
pub fn vertex_stage(linkage: &Linkage, key: &VertexKey) -> Compiled {
    let lanes = natural_lanes(&linkage.vertex);
    VERTEX_STAGES
        .get_or_insert_with((linkage.vertex.key, linkage.varyings.clone(), key.clone()), || {
            generate(lanes, || vertex::build(linkage, key, lanes))
        })
}

/// Its parameters are as [`cranepipe_abi::FragmentCall`] says. It takes blocks of any primitives.
pub fn depth_stencil_test(key: &DepthStencilKey) -> Compiled {
    TESTS.get_or_insert_with(*key, || generate(BLOCK_PIXELS, || depth_stencil::build(key)))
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
    general: OnceLock<Compiled>,
    unspecialised: Specialisation,
    variants: [OnceLock<Specialisation>; MAX_VARIANTS],
}

impl FragmentStage {
    /// `None` without a fragment shader. Nothing is compiled yet.
    pub fn get(linkage: &Linkage, key: &FragmentKey) -> Option<Arc<Self>> {
        let shader = linkage.fragment.as_ref()?;
        Some(FRAGMENT_STAGES.get_or_insert_with((shader.key, key.clone()), || {
            Arc::new(Self {
                shader: shader.clone(),
                varyings: linkage.varyings.clone(),
                traits: linkage.traits,
                key: key.clone(),
                general: OnceLock::new(),
                unspecialised: Specialisation::default(),
                variants: Default::default(),
            })
        }))
    }

    /// The function that takes quads and any bindings.
    pub fn general(&self) -> Result<&Code, Error> {
        let compiled = self.general.get_or_init(|| self.generate(None, Packing::Quads));
        compiled.as_deref().map_err(Error::clone)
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
        // One worker compiles while the others carry on with what there is.
        if !is_general
            && !wanted.is_claimed.load(Ordering::Relaxed)
            && wanted.quads_missed.fetch_add(workload.quads, Ordering::Relaxed) >= HOT_QUADS
            && !wanted.is_claimed.swap(true, Ordering::Relaxed)
        {
            wanted.code.get_or_init(|| self.generate(functions.variant.as_ref(), best).ok());
        }
        // Specialised sampling gains more than the wrong packing loses.
        let choices = [Some((wanted, best)), functions.variant.as_ref().map(|_| other)];
        let ready = choices
            .into_iter()
            .flatten()
            .find_map(|(function, packing)| Some((function.code.get()?.as_deref()?, packing)));
        ready.map_or_else(|| Ok((self.general()?, Packing::Quads)), Ok)
    }

    /// Weighs, in instructions, the lanes that blocks leave empty against what quads must load.
    fn best_packing(&self, Workload { primitives, blocks, quads }: Workload) -> Packing {
        if self.traits.observes_subgroup {
            return Packing::Quads;
        }
        let groups = self.varyings.len().div_ceil(4) as u64;
        let shading = u64::from(self.traits.cost) + 40 + 8 * groups;
        let padding = u64::from(self.hot_lanes(Packing::Blocks) / BLOCK_PIXELS - 1) * shading / 2;
        let as_blocks =
            u64::from(blocks) * shading + u64::from(primitives) * (40 + 30 * groups + padding);
        let as_quads = u64::from(quads) * (shading + 130 + 40 * groups) / 4;
        if as_blocks <= as_quads { Packing::Blocks } else { Packing::Quads }
    }

    /// Two registers' worth hides the latency of sampling and of long chains of arithmetic.
    fn hot_lanes(&self, packing: Packing) -> u32 {
        let is_doubled = !self.traits.observes_subgroup && self.traits.cost < LARGEST_DOUBLED;
        let lanes = natural_lanes(&self.shader) << u32::from(is_doubled);
        if packing == Packing::Blocks { lanes.max(BLOCK_PIXELS) } else { lanes }
    }

    fn generate(&self, variant: Option<&Variant>, packing: Packing) -> Compiled {
        let is_general = variant.is_none() && packing == Packing::Quads;
        let lanes = if is_general { natural_lanes(&self.shader) } else { self.hot_lanes(packing) };
        let recipe = Recipe {
            shader: &self.shader,
            varyings: &self.varyings,
            key: &self.key,
            variant,
            packing,
            lanes,
        };
        generate(lanes, || fragment::build(recipe))
    }
}

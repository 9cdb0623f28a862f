//! A compute pipeline's code.
//!
//! A program starts with code that is quick to compile. Once it has run for long enough to repay the
//! effort, it is compiled again with more lanes in flight and its textures' formats built in. Both
//! give the same bits, so a dispatch may change over between any two chunks.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use cranepipe_codegen::{
    Cache, Code, CodeCache, Request, Target, Width, compile_faster, host_width,
};
use cranepipe_host::sync::Mutex;
use cranepipe_host::{Tuning, debug_settings};
use cranepipe_ir::{Binding, Block, Function, Node, SUBGROUP_LANES};

use crate::stage::{self, Traversal};
use crate::sums::{put_off_sums, summed_buffers};
use crate::tallies::Tally;
use crate::workgroup_lanes;
use cranepipe_shader::{Error, Shader, Variant, check};

const CACHED_PROGRAMS: usize = 512;
const MAX_VARIANTS: usize = 8;
/// The quick code runs for this many times as long as it took to compile, before it is tuned.
const PATIENCE: u64 = 3;

/// Vector registers that a loop needs beside those of the values that it carries.
const WORKING_REGISTERS: u32 = 4;
/// Smaller code has so few values alive that AVX2 gains from four registers for each.
const SMALL_CODE_BYTES: usize = 12 << 10;
/// Larger code may have had its registers allocated in haste.
const LARGE_CODE_BYTES: usize = 192 << 10;

static QUICK_CODE: CodeCache<u128> = Cache::new(CACHED_PROGRAMS);
static PROGRAMS: Cache<u128, Arc<ComputeProgram>> = Cache::new(CACHED_PROGRAMS);

pub struct ComputeProgram {
    shader: Arc<Shader>,
    pub(crate) traversal: Traversal,
    pub(crate) quick: Arc<Code>,
    tally: OnceLock<Option<Tally>>,
    summed_buffers: OnceLock<Vec<Binding>>,
    /// Running time that `quick` may still use up before a tuned variant is worth compiling.
    patience_nanos: u64,
    spent_nanos: AtomicU64,
    tuned: Mutex<Vec<Arc<Tuned>>>,
}

/// What tuned code gathers in each worker's own memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Copying {
    Nothing,
    Tally,
    Sums,
}

pub(crate) struct Tuned {
    variant: Variant,

    copying: Copying,
    pub is_claimed: AtomicBool,
    /// `None` if it would be the same as the quick code, or failed to compile.
    code: OnceLock<Option<Code>>,
}

impl Tuned {
    pub fn ready(&self) -> Option<&Code> {
        self.code.get()?.as_ref()
    }
}

impl ComputeProgram {
    pub fn new(shader: Arc<Shader>, request: &Request<'_>) -> Result<Arc<Self>, Error> {
        let started = Instant::now();
        let traversal = Traversal::of(&shader);
        // Which access meets which in check mode depends on the lanes, so neither the CPU nor tuning
        // may change them.
        let fewest_lanes = if check::enabled() { SUBGROUP_LANES } else { 1 };
        let lanes = workgroup_lanes(&shader).max(fewest_lanes);
        let build = || stage::build(&shader, traversal, lanes, None, None);
        let quick = QUICK_CODE.code(shader.key, request, target(lanes), build)?;
        Ok(PROGRAMS.get_or_insert_with(shader.key, || {
            Arc::new(Self {
                shader,
                traversal,
                quick,
                tally: OnceLock::new(),
                summed_buffers: OnceLock::new(),
                patience_nanos: PATIENCE * started.elapsed().as_nanos() as u64,
                spent_nanos: AtomicU64::new(0),
                tuned: Mutex::default(),
            })
        }))
    }

    /// About how much scratch each worker needs.
    pub fn scratch_bytes(&self) -> usize {
        self.quick.scratch_bytes() + self.shader.ir.workgroup_memory_bytes as usize
    }

    pub fn shader(&self) -> &Shader {
        &self.shader
    }

    pub(crate) fn tally(&self) -> Option<Tally> {
        *self.tally.get_or_init(|| Tally::find(&self.shader))
    }

    pub(crate) fn summed_buffers(&self) -> &[Binding] {
        self.summed_buffers.get_or_init(|| summed_buffers(&self.shader))
    }

    /// The place for this variant's tuned code, which may be empty yet. `None` if it is to have none.
    pub(crate) fn tuned_for(&self, variant: Variant, copying: Copying) -> Option<Arc<Tuned>> {
        match debug_settings().tuning {
            Tuning::WhenHot => self.place_for(variant, copying),
            Tuning::AtOnce => self.place_for(variant, copying).inspect(|tuned| self.tune(tuned)),
            Tuning::Never => None,
        }
    }

    fn place_for(&self, variant: Variant, copying: Copying) -> Option<Arc<Tuned>> {
        let mut tuned = self.tuned.lock();
        if let Some(found) =
            tuned.iter().find(|tuned| tuned.variant == variant && tuned.copying == copying)
        {
            return Some(found.clone());
        }
        // A variant that never became hot gives up its place.
        tuned.retain(|tuned| tuned.is_claimed.load(Relaxed));
        if tuned.len() >= MAX_VARIANTS {
            return None;
        }
        let place =
            Arc::new(Tuned { variant, copying, is_claimed: false.into(), code: OnceLock::new() });
        tuned.push(place.clone());
        Some(place)
    }

    /// Counts time spent in the quick code. The worker that uses up the patience compiles `tuned`.
    pub(crate) fn spend(&self, nanos: u64, tuned: &Tuned) {
        let spent = self.spent_nanos.fetch_add(nanos, Relaxed) + nanos;
        if spent >= self.patience_nanos && !tuned.is_claimed.swap(true, Relaxed) {
            self.spent_nanos.store(0, Relaxed);
            self.tune(tuned);
        }
    }

    /// Compiles `tuned`, or waits for the thread that is doing so.
    fn tune(&self, tuned: &Tuned) {
        tuned.is_claimed.store(true, Relaxed);
        tuned.code.get_or_init(|| {
            let lanes = self.tuned_lanes();
            let tally = self.tally().filter(|_| tuned.copying == Copying::Tally);
            let would_differ = lanes != self.quick.target().lanes
                || tuned.copying != Copying::Nothing
                || self.shader.has_variants()
                || self.quick.size() > LARGE_CODE_BYTES;
            if !would_differ {
                return None;
            }
            let binding = tally.map(|tally| tally.binding);
            let build = || {
                let function = stage::build(
                    &self.shader,
                    self.traversal,
                    lanes,
                    Some(&tuned.variant),
                    binding,
                );
                match tuned.copying {
                    Copying::Sums => {
                        put_off_sums(&function, stage::OWN_COPY, self.summed_buffers().len())
                    }
                    _ => function,
                }
            };
            compile_faster(target(lanes), build)
        });
    }

    fn tuned_lanes(&self) -> u32 {
        if check::enabled() {
            return self.quick.target().lanes;
        }
        let is_small = self.quick.size() < SMALL_CODE_BYTES && !self.shader.has_variants();
        let most = if is_small && host_width() == Width::Bits256 { 4 } else { 2 };
        widened_lanes(&self.shader, self.traversal, most)
    }
}

impl std::fmt::Display for ComputeProgram {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.shader.identity.fmt(formatter)
    }
}

fn target(lanes: u32) -> Target {
    Target { width: host_width(), lanes }
}

/// Up to `most` times the fewest lanes, as far as workgroups fill them and loops have the registers.
fn widened_lanes(shader: &Shader, traversal: Traversal, most: u32) -> u32 {
    let lanes = workgroup_lanes(shader);
    let invocations: u32 = shader.ir.workgroup_size.iter().product();
    let carried = most_carried_floats(&shader.ir.function, &shader.ir.function.body);
    let suits = |&factor: &u32| {
        !shader.ir.observes_subgroup
            && (traversal == Traversal::Invocations || invocations.is_multiple_of(factor * lanes))
            && factor * carried <= host_width().registers() - WORKING_REGISTERS
    };
    [most, 2].into_iter().find(suits).unwrap_or(1) * lanes
}

/// The most floats that any loop takes from one turn to the next. A loop with many has enough
/// independent work to hide latency, and with twice the lanes would keep its sums in memory.
fn most_carried_floats(function: &Function, block: &Block) -> u32 {
    let of_node = |node: &Node| {
        let own = match node {
            Node::Loop { parameters, .. } => {
                parameters.iter().filter(|&&value| function.type_of(value).is_float()).count()
            }
            _ => 0,
        };
        node.blocks().map(|inner| most_carried_floats(function, inner)).fold(own as u32, u32::max)
    };
    block.nodes.iter().map(of_node).max().unwrap_or(0)
}

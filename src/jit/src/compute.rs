//! A compute pipeline's code, and the cutting of a dispatch into chunks that workers run.
//!
//! A program starts with code that is quick to compile. Once it has run for long enough to repay the
//! effort, it is compiled again with more lanes in flight and its textures' formats built in. Both
//! give the same bits, so a dispatch may change over between any two chunks.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use cranepipe_abi::{Bindings, SCRATCH_ALIGNMENT, Worker};
use cranepipe_codegen::{Cache, Code, Target, guarded, host_width};
use cranepipe_ir::SUBGROUP_SIZE;
use parking_lot::Mutex;

use crate::compute_stage::{self, CLEAR_STEP, Span, Traversal};
use crate::{Error, Shader, Variant};

/// Along each axis, base included. With at most 1,024 invocations a workgroup, global ids fit 31 bits.
pub const MAX_WORKGROUP_COUNT: u32 = (1 << 21) - 1;

const CACHED_PROGRAMS: usize = 512;
const MAX_VARIANTS: usize = 8;
/// Enough to balance uneven work over many cores, and few enough to cost nothing on a light shader.
const CHUNKS_PER_DISPATCH: u64 = 256;
/// Rows of invocations are cut at multiples of this, so that no batch straddles two chunks.
const INVOCATIONS_PER_UNIT: u32 = 64;

static PROGRAMS: Cache<u128, Result<Arc<ComputeProgram>, Error>> = Cache::new(CACHED_PROGRAMS);

pub struct ComputeProgram {
    shader: Arc<Shader>,
    traversal: Traversal,
    quick: Code,
    /// Running time that `quick` may still use up before a tuned variant is worth compiling.
    patience_nanos: u64,
    spent_nanos: AtomicU64,
    tuned: Mutex<Vec<Arc<Tuned>>>,
}

struct Tuned {
    variant: Variant,
    is_claimed: AtomicBool,
    code: OnceLock<Code>,
}

impl ComputeProgram {
    pub fn new(shader: Arc<Shader>) -> Result<Arc<Self>, Error> {
        PROGRAMS.get_or_insert_with(shader.key, || {
            let started = Instant::now();
            let traversal = Traversal::of(&shader);
            let quick = compile(&shader, traversal, quick_lanes(&shader), None)?;
            Ok(Arc::new(Self {
                shader,
                traversal,
                quick,
                patience_nanos: 3 * started.elapsed().as_nanos() as u64,
                spent_nanos: AtomicU64::new(0),
                tuned: Mutex::default(),
            }))
        })
    }

    pub fn shader(&self) -> &Shader {
        &self.shader
    }

    /// Counts and bases are capped at [`MAX_WORKGROUP_COUNT`].
    ///
    /// # Safety
    /// Each set in `bindings` is null, or is laid out as the shader's layout says. The sets and all
    /// that they name stay alive, and the descriptors in use unchanged, while the dispatch runs.
    pub unsafe fn dispatch<'a>(
        &'a self,
        bindings: &'a Bindings,
        base: [u32; 3],
        count: [u32; 3],
    ) -> Dispatch<'a> {
        let (scale, unit) = match self.traversal {
            Traversal::Workgroups => ([1; 3], 1),
            Traversal::Invocations => (self.shader.ir.workgroup_size, INVOCATIONS_PER_UNIT),
        };
        let base = base.map(|base| base.min(MAX_WORKGROUP_COUNT));
        let start = [0, 1, 2].map(|axis| base[axis] * scale[axis]);
        let extent =
            [0, 1, 2].map(|axis| count[axis].min(MAX_WORKGROUP_COUNT - base[axis]) * scale[axis]);
        let units_per_row = u64::from(extent[0].div_ceil(unit));
        let units = (units_per_row * u64::from(extent[1])).saturating_mul(extent[2].into());
        // SAFETY: the caller's promise.
        let variant = unsafe { self.shader.variant(bindings) };
        Dispatch {
            program: self,
            bindings,
            tuned: self.tuned_for(variant),
            workgroup_count: count,
            start,
            extent,
            unit,
            units_per_row,
            units,
            units_per_chunk: units.div_ceil(CHUNKS_PER_DISPATCH).max(1),
        }
    }

    fn tuned_for(&self, variant: Variant) -> Option<Arc<Tuned>> {
        let mut tuned = self.tuned.lock();
        if let Some(found) = tuned.iter().find(|tuned| tuned.variant == variant) {
            return Some(found.clone());
        }
        // A variant that never became hot gives up its place.
        tuned.retain(|tuned| tuned.is_claimed.load(Relaxed));
        (tuned.len() < MAX_VARIANTS).then(|| {
            tuned.push(Arc::new(Tuned {
                variant,
                is_claimed: false.into(),
                code: OnceLock::new(),
            }));
            tuned[tuned.len() - 1].clone()
        })
    }

    /// Counts time spent in the quick code. The worker that uses up the patience compiles `tuned`.
    fn spend(&self, nanos: u64, tuned: &Tuned) {
        let spent = self.spent_nanos.fetch_add(nanos, Relaxed) + nanos;
        if spent < self.patience_nanos || tuned.is_claimed.swap(true, Relaxed) {
            return;
        }
        self.spent_nanos.store(0, Relaxed);
        let lanes = tuned_lanes(&self.shader, self.traversal);
        if (lanes != quick_lanes(&self.shader) || self.shader.has_variants())
            && let Ok(code) = compile(&self.shader, self.traversal, lanes, Some(&tuned.variant))
        {
            tuned.code.get_or_init(|| code);
        }
    }
}

fn compile(
    shader: &Shader,
    traversal: Traversal,
    lanes: u32,
    variant: Option<&Variant>,
) -> Result<Code, Error> {
    let function = guarded(|| compute_stage::build(shader, traversal, lanes, variant))?;
    Ok(cranepipe_codegen::compile(function, Target { width: host_width(), lanes })?)
}

fn quick_lanes(shader: &Shader) -> u32 {
    if shader.ir.observes_subgroup { SUBGROUP_SIZE } else { host_width().lanes() }
}

fn tuned_lanes(shader: &Shader, traversal: Traversal) -> u32 {
    let lanes = quick_lanes(shader);
    let invocations: u32 = shader.ir.workgroup_size.iter().product();
    let is_filled = traversal == Traversal::Invocations || invocations.is_multiple_of(2 * lanes);
    if shader.ir.observes_subgroup || !is_filled { lanes } else { 2 * lanes }
}

pub struct Dispatch<'a> {
    program: &'a ComputeProgram,
    bindings: &'a Bindings,
    tuned: Option<Arc<Tuned>>,
    workgroup_count: [u32; 3],
    /// These two count what the traversal steps over: workgroups or invocations.
    start: [u32; 3],
    extent: [u32; 3],
    /// How many steps along x make a unit, the least that a chunk holds.
    unit: u32,
    units_per_row: u64,
    units: u64,
    units_per_chunk: u64,
}

impl Dispatch<'_> {
    pub fn chunks(&self) -> usize {
        self.units.div_ceil(self.units_per_chunk) as usize
    }

    /// Runs one chunk, or as much of it as comes before the worker is cancelled.
    ///
    /// # Safety
    /// `worker` gives a context with a live cancel flag and that many bytes of scratch, which stay
    /// this thread's alone until the call returns.
    pub unsafe fn run(
        &self,
        chunk: usize,
        worker: impl FnOnce(usize) -> Option<Worker>,
    ) -> Result<(), Error> {
        let program = self.program;
        let tuned = self.tuned.as_deref();
        let code = tuned.and_then(|tuned| tuned.code.get()).unwrap_or(&program.quick);
        let undecided = tuned.filter(|tuned| !tuned.is_claimed.load(Relaxed));
        let timed = undecided.map(|tuned| (tuned, Instant::now()));

        let own_bytes = code.scratch_bytes().next_multiple_of(SCRATCH_ALIGNMENT);
        let shared_bytes = program.shader.ir.workgroup_memory_bytes.next_multiple_of(CLEAR_STEP);
        let bytes = own_bytes + shared_bytes as usize;
        let worker = worker(bytes).ok_or(Error::OutOfScratch(bytes))?;
        // SAFETY: the caller's promise.
        let cancel = unsafe { &*(worker.cancel as *const AtomicU32) };
        for span in self.spans(chunk as u64).take_while(|_| cancel.load(Relaxed) == 0) {
            let (bindings, span) = (&raw const *self.bindings as u64, &raw const span as u64);
            let shared = worker.scratch + own_bytes as u64;
            // SAFETY: these are the parameters that `compute_stage` reads, and the promises made to
            // `dispatch` and to this function cover what they point to.
            unsafe { code.call(&worker, [bindings, span, shared, 0]) };
        }
        if let Some((tuned, started)) = timed {
            program.spend(started.elapsed().as_nanos() as u64, tuned);
        }
        Ok(())
    }

    fn spans(&self, chunk: u64) -> impl Iterator<Item = Span> {
        let mut next = chunk * self.units_per_chunk;
        let end = next.saturating_add(self.units_per_chunk).min(self.units);
        std::iter::from_fn(move || {
            (next < end).then(|| {
                let (row, column) = (next / self.units_per_row, next % self.units_per_row);
                let units = (self.units_per_row - column).min(end - next);
                next += units;
                let rows = u64::from(self.extent[1]);
                let at = [column as u32 * self.unit, (row % rows) as u32, (row / rows) as u32];
                Span {
                    workgroup_count: self.workgroup_count,
                    start: [0, 1, 2].map(|axis| self.start[axis] + at[axis]),
                    length: (units as u32 * self.unit).min(self.extent[0] - at[0]),
                }
            })
        })
    }
}

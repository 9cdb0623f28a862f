//! Cuts a dispatch into chunks that workers run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use cranepipe_abi::{Bindings, SCRATCH_ALIGNMENT, Worker};

use crate::ComputeProgram;
use crate::program::Tuned;
use crate::stage::{CLEAR_STEP, Span, Traversal};
use crate::tallies::Copies;
use cranepipe_shader::Error;

/// Along each axis, base included. With at most 1,024 invocations a workgroup, global ids fit 31 bits.
pub const MAX_WORKGROUP_COUNT: u32 = (1 << 21) - 1;

/// Enough to balance uneven work over many cores, and few enough to cost nothing on a light shader.
const CHUNKS_PER_DISPATCH: u64 = 256;
/// Rows of invocations are cut at multiples of this, so that no batch straddles two chunks.
const INVOCATIONS_PER_UNIT: u32 = 64;

impl ComputeProgram {
    /// Counts and bases are capped at [`MAX_WORKGROUP_COUNT`].
    ///
    /// # Safety
    /// Each set in `bindings` is null, or is laid out as the shader's layout says. The sets and all
    /// that they name stay alive, and the descriptors in use unchanged, while the dispatch runs.
    pub unsafe fn dispatch<'a>(
        &'a self,
        bindings: &'a Bindings<'a>,
        base: [u32; 3],
        count: [u32; 3],
    ) -> Dispatch<'a> {
        let (scale, unit) = match self.traversal {
            Traversal::Workgroups => ([1; 3], 1),
            Traversal::Invocations => (self.shader().ir.workgroup_size, INVOCATIONS_PER_UNIT),
        };
        let base = base.map(|base| base.min(MAX_WORKGROUP_COUNT));
        let start = [0, 1, 2].map(|axis| base[axis] * scale[axis]);
        let extent =
            [0, 1, 2].map(|axis| count[axis].min(MAX_WORKGROUP_COUNT - base[axis]) * scale[axis]);
        let units_per_row = u64::from(extent[0].div_ceil(unit));
        let units = (units_per_row * u64::from(extent[1])).saturating_mul(extent[2].into());
        // SAFETY: the caller's promise.
        let variant = unsafe { self.shader().variant(bindings) };
        let invocations = count
            .into_iter()
            .chain(self.shader().ir.workgroup_size)
            .map(u64::from)
            .fold(1, u64::saturating_mul);
        // SAFETY: the caller's promise.
        let copies = self
            .tally()
            .and_then(|tally| unsafe { Copies::new(tally, self.shader(), bindings, invocations) });
        Dispatch {
            program: self,
            bindings,
            tuned: self.tuned_for(variant, copies.is_some()),
            copies,
            workgroup_count: count,
            start,
            extent,
            unit,
            units_per_row,
            units,
            units_per_chunk: units.div_ceil(CHUNKS_PER_DISPATCH).max(1),
        }
    }
}

/// Its results are complete once every chunk has run and it has been dropped.
pub struct Dispatch<'a> {
    program: &'a ComputeProgram,
    bindings: &'a Bindings<'a>,
    tuned: Option<Arc<Tuned>>,
    copies: Option<Copies>,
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
        let tuned_code = tuned.and_then(|tuned| tuned.code.get());
        let code = tuned_code.unwrap_or(&program.quick);
        let undecided = tuned.filter(|tuned| !tuned.is_claimed.load(Relaxed));
        let timed = undecided.map(|tuned| (tuned, Instant::now()));

        let own_bytes = code.scratch_bytes().next_multiple_of(SCRATCH_ALIGNMENT);
        let shared_bytes = program.shader().ir.workgroup_memory_bytes.next_multiple_of(CLEAR_STEP);
        let bytes = own_bytes + shared_bytes as usize;
        let worker = worker(bytes).ok_or(Error::OutOfScratch(bytes))?;
        // SAFETY: the caller's promise.
        let cancel = unsafe { &*(worker.cancel as *const AtomicU32) };
        let run_spans = |copy: u64| {
            for span in self.spans(chunk as u64).take_while(|_| cancel.load(Relaxed) == 0) {
                let bindings = &raw const *self.bindings as u64;
                let span = &raw const span as u64;
                let shared = worker.scratch + own_bytes as u64;
                // SAFETY: these are the parameters that `stage` reads, and the promises made to
                // `dispatch` and to this function cover what they point to.
                unsafe { code.call(&worker, [bindings, span, shared, copy]) };
            }
        };
        match self.copies.as_ref().filter(|_| tuned_code.is_some()) {
            Some(copies) => copies.lend(run_spans),
            None => run_spans(0),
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
                let row = next / self.units_per_row;
                let column = next % self.units_per_row;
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

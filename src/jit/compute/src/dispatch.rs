//! Runs a dispatch's chunks, each with the best code that is ready.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use cranepipe_abi::{Bindings, SCRATCH_ALIGNMENT, Worker};
use cranepipe_host::stats;

use crate::ComputeProgram;
use crate::grid::Grid;
use crate::program::{Copying, Tuned};
use crate::sums::PartialSums;
use crate::tallies::Copies;
use crate::workgroup_memory_bytes;
use cranepipe_shader::{Error, check};

impl ComputeProgram {
    /// Counts and bases are capped at [`crate::MAX_WORKGROUP_COUNT`].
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
        let workgroup_size = self.shader().ir.workgroup_size;
        // SAFETY: the caller's promise.
        let variant = unsafe { self.shader().variant(bindings) };
        let invocations =
            count.into_iter().chain(workgroup_size).map(u64::from).fold(1, u64::saturating_mul);
        // SAFETY: the caller's promise.
        let copies = unsafe { OwnCopies::new(self, bindings, invocations) };
        let copying = match copies {
            None => Copying::Nothing,
            Some(OwnCopies::Tally(_)) => Copying::Tally,
            Some(OwnCopies::Sums(_)) => Copying::Sums,
        };
        Dispatch {
            program: self,
            bindings,
            tuned: self.tuned_for(variant, copying),
            copies,
            grid: Grid::new(self.traversal, workgroup_size, base, count).varied(check::variation()),
        }
    }
}

enum OwnCopies {
    Tally(Copies),
    Sums(PartialSums),
}

impl OwnCopies {
    /// # Safety
    /// As for [`ComputeProgram::dispatch`].
    unsafe fn new(
        program: &ComputeProgram,
        bindings: &Bindings<'_>,
        invocations: u64,
    ) -> Option<Self> {
        // Checks must see the buffer itself.
        if check::enabled() {
            return None;
        }
        let shader = program.shader();
        // SAFETY: the caller's promise.
        unsafe {
            match PartialSums::new(program.summed_buffers(), shader, bindings, invocations) {
                Some(sums) => Some(Self::Sums(sums)),
                None => {
                    Copies::new(program.tally()?, shader, bindings, invocations).map(Self::Tally)
                }
            }
        }
    }
}

/// Its results are complete once every chunk has run and it has been dropped.
pub struct Dispatch<'a> {
    program: &'a ComputeProgram,
    bindings: &'a Bindings<'a>,
    tuned: Option<Arc<Tuned>>,
    copies: Option<OwnCopies>,
    grid: Grid,
}

impl Dispatch<'_> {
    pub fn chunks(&self) -> usize {
        self.grid.chunks()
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
        let tuned_code = tuned.and_then(Tuned::ready);
        let code = tuned_code.unwrap_or(&program.quick);
        let undecided = tuned.filter(|tuned| !tuned.is_claimed.load(Relaxed));
        let timed = undecided.map(|tuned| (tuned, Instant::now()));

        let own_bytes = code.scratch_bytes().next_multiple_of(SCRATCH_ALIGNMENT);
        let shared_bytes = workgroup_memory_bytes(program.shader());
        let bytes = own_bytes + shared_bytes;
        let worker = worker(bytes).ok_or(Error::OutOfScratch(bytes))?;
        // SAFETY: the caller's promise.
        let cancel = unsafe { &*(worker.cancel as *const AtomicU32) };
        let run_spans = |copy: u64| {
            for span in self.grid.spans(chunk).take_while(|_| cancel.load(Relaxed) == 0) {
                let bindings = &raw const *self.bindings as u64;
                let span = &raw const span as u64;
                let shared = worker.scratch + own_bytes as u64;
                // SAFETY: these are the parameters that `stage` reads, and the promises made to
                // `dispatch` and to this function cover what they point to.
                unsafe { code.call(&worker, [bindings, span, shared, copy]) };
            }
        };
        let copies = self.copies.as_ref().filter(|_| tuned_code.is_some());
        match copies {
            Some(OwnCopies::Tally(copies)) => copies.lend(run_spans),
            Some(OwnCopies::Sums(sums)) => sums.lend(run_spans),
            None => run_spans(0),
        }
        stats::count_run(match (tuned_code, copies) {
            (None, _) => stats::Code::GeneralCompute,
            (Some(_), None) => stats::Code::TunedCompute,
            (Some(_), Some(_)) => stats::Code::TallyingCompute,
        });
        // A cancelled dispatch must not stay to compile.
        if let Some((tuned, started)) = timed
            && cancel.load(Relaxed) == 0
        {
            program.spend(started.elapsed().as_nanos() as u64, tuned);
        }
        Ok(())
    }
}

//! Spreads a compute dispatch over the workers.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use cranepipe_abi::Bindings;
use cranepipe_compute::ComputeProgram;
use cranepipe_host::Pool;
use cranepipe_host::stats::{self, Activity};
use cranepipe_shader::Error;

use crate::Named;

/// Runs the workgroups, and gives the number of their invocations.
pub(crate) fn dispatch(
    pool: &Pool,
    pipeline: &Named<Arc<ComputeProgram>>,
    bindings: &Bindings<'_>,
    base: [u32; 3],
    count: [u32; 3],
) -> Result<u64, Error> {
    let started = stats::enabled().then(Instant::now);
    // SAFETY: a finished list keeps its sets alive, and they have the pipeline's layout. The replay
    // holds the gate that keeps their descriptors alive.
    let dispatch = unsafe { pipeline.program.dispatch(bindings, base, count) };
    let failure = OnceLock::new();
    pool.for_each(dispatch.chunks(), |worker, chunk| {
        let context = |bytes| cranepipe_codegen::context(worker, bytes);
        // SAFETY: the context is this worker's own, and has the scratch that is asked for.
        if let Err(error) = unsafe { dispatch.run(chunk, context) } {
            failure.get_or_init(|| error);
        }
    });
    if let Some(time) = started.map(|started| started.elapsed()) {
        stats::add(Activity::Compute, time);
        let name = pipeline.name.lock();
        stats::add_to_pipeline(if name.is_empty() { "unnamed compute" } else { &name }, time);
    }
    if let Some(error) = failure.into_inner() {
        return Err(error);
    }
    let sizes = count.into_iter().chain(pipeline.program.shader().ir.workgroup_size);
    Ok(sizes.map(u64::from).fold(1, u64::wrapping_mul))
}

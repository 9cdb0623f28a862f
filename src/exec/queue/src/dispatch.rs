//! Spreads a compute dispatch over the workers.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use cranepipe_abi::Bindings;
use cranepipe_compute::ComputeProgram;
use cranepipe_host::stats::{self, Activity};
use cranepipe_host::{Alone, Pool};
use cranepipe_shader::check::tracking::leaves_stamps;
use cranepipe_shader::{Error, check};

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
    let shader = pipeline.program.shader();
    let needs_order = (shader.writes_memory && leaves_stamps()) || check::variation().is_some();
    let alone = needs_order.then(Alone::begin);
    pool.for_each(dispatch.chunks(), |worker, chunk| {
        let timed = shader.account.map(|account| (account, Instant::now()));
        let context = |bytes| cranepipe_codegen::context(worker, bytes);
        // SAFETY: the context is this worker's own, and has the scratch that is asked for.
        if let Err(error) = unsafe { dispatch.run(chunk, context) } {
            failure.get_or_init(|| error);
        }
        if let Some((account, started)) = timed {
            account.charge(started.elapsed());
        }
    });
    drop(alone);
    if let Some(time) = started.map(|started| started.elapsed()) {
        stats::add(Activity::Compute, time);
        stats::add_to_pipeline(&pipeline.name.lock(), &shader.identity, time);
    }
    if let Some(error) = failure.into_inner() {
        return Err(error);
    }
    let sizes = count.into_iter().chain(shader.ir.workgroup_size);
    Ok(sizes.map(u64::from).fold(1, u64::wrapping_mul))
}

//! Starts the driver's threads, and lets them wait briefly without sleeping.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use crate::sync::PerProcess;
use crate::{DriverFloatMode, os};

/// Enough for the compiler and for generated code's spills. Untouched pages cost nothing.
const STACK_SIZE: usize = 16 << 20;
/// A few times the cost of sleeping and being woken.
const SPIN_TIME: Duration = Duration::from_micros(60);
/// Polling is far cheaper than reading the clock and yielding, so it is done several times between.
const POLLS_PER_YIELD: u32 = 16;

/// The threads that are inside the body that [`spawn_thread`] gave them.
static DRIVER_THREADS: PerProcess<AtomicUsize> = PerProcess::new(AtomicUsize::default);

/// Starts a thread that has the driver's floating-point mode and takes none of the
/// application's asynchronous signals.
pub fn spawn_thread(
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    // A new thread inherits its creator's signal mask.
    os::with_signals_blocked(|| {
        Builder::new().name(name.into()).stack_size(STACK_SIZE).spawn(|| {
            let _mode = DriverFloatMode::enter();
            DRIVER_THREADS.fetch_add(1, Ordering::SeqCst);
            body();
            DRIVER_THREADS.fetch_sub(1, Ordering::SeqCst);
        })
    })
}

/// Whether it is certain that all the process's threads but the caller are the driver's.
pub fn is_only_application_thread() -> bool {
    let before = DRIVER_THREADS.load(Ordering::SeqCst);
    os::thread_count() == Some(before + 1) && DRIVER_THREADS.load(Ordering::SeqCst) == before
}

/// Polls `ready` for a few tens of microseconds, and says whether it came true. Call it before
/// sleeping: work tends to come in bursts.
pub fn spin_until(mut ready: impl FnMut() -> bool) -> bool {
    if ready() {
        return true;
    }
    let start = Instant::now();
    while start.elapsed() < SPIN_TIME {
        for _ in 0..POLLS_PER_YIELD {
            std::hint::spin_loop();
            if ready() {
                return true;
            }
        }
        // The thread that we wait for may need this very core.
        std::thread::yield_now();
    }
    ready()
}

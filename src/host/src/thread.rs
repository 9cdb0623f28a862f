//! Starts the driver's threads, and lets them wait briefly without sleeping.

use std::io;
use std::mem::MaybeUninit;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use crate::DriverFloatMode;

/// Enough for the compiler and for generated code's spills. Untouched pages cost nothing.
const STACK_SIZE: usize = 16 << 20;
/// A few times the cost of sleeping and being woken.
const SPIN_TIME: Duration = Duration::from_micros(60);

/// Starts a thread that has the driver's floating-point mode and takes none of the
/// application's asynchronous signals.
pub fn spawn_thread(
    name: &str,
    body: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let (mut blocked, mut saved) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: `sigfillset` initialises one set, and `pthread_sigmask` the other.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        // Crash reporters, sandboxes and profilers need these on every thread.
        for signal in [
            libc::SIGSEGV,
            libc::SIGBUS,
            libc::SIGILL,
            libc::SIGFPE,
            libc::SIGTRAP,
            libc::SIGSYS,
            libc::SIGPROF,
        ] {
            libc::sigdelset(blocked.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), saved.as_mut_ptr());
    }
    let thread = Builder::new().name(name.into()).stack_size(STACK_SIZE).spawn(|| {
        let _mode = DriverFloatMode::enter();
        body();
    });
    // SAFETY: `saved` was initialised above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, saved.as_ptr(), std::ptr::null_mut()) };
    thread
}

/// Polls `ready` for a few tens of microseconds, and says whether it came true. Call it before
/// sleeping: work tends to come in bursts.
pub fn spin_until(mut ready: impl FnMut() -> bool) -> bool {
    if ready() {
        return true;
    }
    let start = Instant::now();
    while start.elapsed() < SPIN_TIME {
        for _ in 0..16 {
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

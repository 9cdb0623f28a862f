//! Notices each `fork`, and holds one back for a moment where it must not happen.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::thread::yield_now;

use crate::os;

static GENERATION: AtomicU64 = AtomicU64::new(0);
/// Threads that are forking, and threads that are inside [`without_fork`]. Each kind counts itself
/// in before it looks at the other's count, so one of two that arrive together sees the other.
static FORKING: AtomicU32 = AtomicU32::new(0);
static SHELTERED: AtomicU32 = AtomicU32::new(0);

/// Differs from what it gave in any ancestor of this process, after that called [`watch`]. The
/// process's id would do the same, at the price of a system call.
#[inline]
pub(super) fn generation() -> u64 {
    GENERATION.load(Relaxed)
}

pub(super) fn watch() {
    extern "C" fn before() {
        FORKING.fetch_add(1, SeqCst);
        while SHELTERED.load(SeqCst) != 0 {
            yield_now();
        }
    }
    extern "C" fn in_parent() {
        FORKING.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
        FORKING.store(0, SeqCst);
        SHELTERED.store(0, SeqCst);
    }
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    // Threads that race here each add the handlers, which is harmless. Waiting for one another is not.
    if !IS_WATCHING.load(Acquire) {
        os::around_fork(before, in_parent, in_child);
        IS_WATCHING.store(true, Release);
    }
}

/// Runs `task` while no thread forks. It is for a lock that a child must inherit, or another
/// library's. `task` must be brief, and must neither fork nor call this again.
pub fn without_fork<T>(task: impl FnOnce() -> T) -> T {
    watch();
    loop {
        SHELTERED.fetch_add(1, SeqCst);
        if FORKING.load(SeqCst) == 0 {
            break;
        }
        SHELTERED.fetch_sub(1, SeqCst);
        while FORKING.load(SeqCst) != 0 {
            yield_now();
        }
    }
    scopeguard::defer! {
        SHELTERED.fetch_sub(1, SeqCst);
    }
    task()
}

//! What is particular to Linux: every call to its C library.

#[path = "linux/cgroup.rs"]
mod cgroup;
#[path = "linux/sharing.rs"]
pub mod sharing;

use std::io::{Error, ErrorKind};
use std::mem::MaybeUninit;
use std::path::PathBuf;

pub use buildid::build_id;
use memmap2::{Advice, MmapRaw, UncheckedAdvice};

/// Crash reporters, sandboxes and profilers need these signals on every thread.
const NEVER_BLOCKED: [libc::c_int; 7] = [
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGPROF,
];

/// Runs `task` with the application's asynchronous signals blocked on this thread.
pub fn with_signals_blocked<T>(task: impl FnOnce() -> T) -> T {
    let mut blocked = MaybeUninit::uninit();
    let mut saved = MaybeUninit::uninit();
    // SAFETY: `sigfillset` initialises one set, and `pthread_sigmask` the other.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for signal in NEVER_BLOCKED {
            libc::sigdelset(blocked.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), saved.as_mut_ptr());
    }
    scopeguard::defer! {
        // SAFETY: `saved` was initialised above.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, saved.as_ptr(), std::ptr::null_mut()) };
    }
    task()
}

/// Has these called at every later `fork`.
pub fn around_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the handlers are plain functions, and the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// The linker has seen to it, with `-z nodelete`.
pub fn stay_loaded() {}

pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a plain function, and the library is never unloaded.
    unsafe { libc::atexit(handler) };
}

/// Takes no lock, unlike `std::io::stderr`, whose lock the child of a `fork` may find held.
pub fn write_to_standard_error(mut bytes: &[u8]) {
    while !bytes.is_empty() {
        // SAFETY: the pointer and the length are those of a slice.
        let written =
            unsafe { libc::write(libc::STDERR_FILENO, bytes.as_ptr().cast(), bytes.len()) };
        match usize::try_from(written) {
            Ok(count @ 1..) => bytes = &bytes[count..],
            Err(_) if Error::last_os_error().kind() == ErrorKind::Interrupted => {}
            // Nothing can be done about a closed standard error.
            _ => return,
        }
    }
}

/// `perf` looks here and nowhere else.
pub fn perf_map_path(process_id: u32) -> PathBuf {
    format!("/tmp/perf-{process_id}.map").into()
}

/// The clock that applications can read too, in its own units: here `CLOCK_MONOTONIC`.
pub fn system_clock() -> u64 {
    monotonic_nanoseconds()
}

pub fn monotonic_nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The machine's physical memory, in bytes.
pub fn system_memory_size() -> u64 {
    // SAFETY: `sysconf` only reads.
    let read = |name| unsafe { libc::sysconf(name) }.max(0) as u64;
    read(libc::_SC_PHYS_PAGES) * read(libc::_SC_PAGESIZE)
}

/// The bytes of memory past which the system stops this process, if it has such a limit.
pub fn memory_limit() -> Option<u64> {
    cgroup::memory_limit(&|path| std::fs::read_to_string(path).ok())
}

pub fn prefer_huge_pages(mapping: &MmapRaw) {
    // This is advice, and a refusal changes nothing.
    let _ = mapping.advise(Advice::HugePage);
}

/// Gives a private mapping's pages back. They read as zeros afterwards.
pub fn discard_pages(mapping: &MmapRaw) {
    // SAFETY: a raw mapping lends no slice, whose contents this would change.
    // After a refusal the pages merely stay until they are unmapped.
    let _ = unsafe { mapping.unchecked_advise(UncheckedAdvice::DontNeed) };
}

/// How many threads the process has, if the system says.
pub fn thread_count() -> Option<usize> {
    Some(std::fs::read_dir("/proc/self/task").ok()?.count())
}

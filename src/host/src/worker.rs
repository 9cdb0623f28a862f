//! What a task knows of the thread that runs it.

use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, Ordering};

/// Scratch grows in steps of at least this. Untouched pages cost nothing.
pub(crate) const MIN_SCRATCH_SIZE: usize = 256 << 10;
/// Readable bytes past the requested size, so that a vector load may overhang it.
const SCRATCH_SLACK: usize = 256;

/// One thread's part in one parallel loop.
pub struct Worker<'a> {
    index: usize,
    cancel: &'a AtomicU32,
    scratch: &'a mut Scratch,
}

impl<'a> Worker<'a> {
    pub(crate) fn new(index: usize, cancel: &'a AtomicU32, scratch: &'a mut Scratch) -> Self {
        Self { index, cancel, scratch }
    }

    /// Unique among the threads in this loop, and below `Pool::threads`.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Non-zero once the device is lost.
    pub fn cancel_flag(&self) -> &'a AtomicU32 {
        self.cancel
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.load(Ordering::Relaxed) != 0
    }

    /// At least `size` page-aligned bytes that are this worker's alone, or `None` if the system
    /// has none. They hold whatever was last written, and move when a later call asks for more.
    pub fn scratch(&mut self, size: usize) -> Option<NonNull<u8>> {
        let size = size.checked_add(SCRATCH_SLACK)?;
        if size > self.scratch.size {
            *self.scratch = Scratch::map(size.checked_next_multiple_of(MIN_SCRATCH_SIZE)?)?;
        }
        self.scratch.start
    }

    /// What generated code takes as its first argument, with [`Worker::scratch`] of `size` bytes.
    pub fn context(&mut self, size: usize) -> Option<cranepipe_abi::Worker> {
        let scratch = self.scratch(size)?.as_ptr() as u64;
        Some(cranepipe_abi::Worker { cancel: self.cancel.as_ptr() as u64, scratch })
    }
}

#[derive(Default)]
pub(crate) struct Scratch {
    start: Option<NonNull<u8>>,
    size: usize,
}

// SAFETY: the pages belong to this value alone.
unsafe impl Send for Scratch {}

impl Scratch {
    pub(crate) fn map(size: usize) -> Option<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: an anonymous mapping at an address that the kernel picks disturbs nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, protection, flags, -1, 0) };
        (start != libc::MAP_FAILED).then(|| Self { start: NonNull::new(start.cast()), size })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let Some(start) = self.start {
            // SAFETY: `map` mapped exactly this range.
            unsafe { libc::munmap(start.as_ptr().cast(), self.size) };
        }
    }
}

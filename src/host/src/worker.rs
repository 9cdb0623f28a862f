//! What a task knows of the thread that runs it.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::Pages;

/// Scratch grows in steps of at least this. Untouched pages cost nothing.
pub(crate) const MIN_SCRATCH_SIZE: usize = 256 << 10;
/// Readable bytes past the requested size, so that a vector load may overhang it.
const SCRATCH_SLACK: usize = 256;

/// A thread's own pages, once it has asked for some.
pub(crate) type Scratch = Option<Pages>;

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

    /// Non-zero once the device is lost. Generated code polls it.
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
        if self.scratch.as_ref().is_none_or(|pages| pages.size() < size) {
            *self.scratch = Some(Pages::new(size.checked_next_multiple_of(MIN_SCRATCH_SIZE)?)?);
        }
        self.scratch.as_ref().map(Pages::start)
    }
}

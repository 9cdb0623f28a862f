//! A timeline in a file that other devices and processes map too.
//!
//! Each holder marks the file with a number, and the system takes the mark away when the holder dies.
//! Nothing in the file is an address or a size, so no value that a peer writes can do harm.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use cranepipe_host::{FileHandle, Pages, Purpose, SharedFile, sleep_on, wake_sleepers};

use crate::timeline::Counters;

/// The number of a holder that could not mark the file, and so is never taken for dead.
const UNMARKED: u32 = 0;

#[repr(C)]
struct Contents {
    counters: Counters,
    /// The value of the latest signal that was submitted, and the holder that submitted it.
    promised: AtomicU64,
    promiser: AtomicU32,
    holders_so_far: AtomicU32,
    /// What sleepers wait to change.
    raises: AtomicU32,
}

#[derive(Debug)]
pub(crate) struct SharedTimeline {
    pages: Pages,
    file: SharedFile,
    holder: u32,
}

impl SharedTimeline {
    pub fn create(purpose: Purpose, value: u64) -> io::Result<Self> {
        let timeline = Self::hold(SharedFile::create(purpose, size_of::<Contents>())?)?;
        timeline.counters().value.store(value, SeqCst);
        Ok(timeline)
    }

    pub fn open(handle: FileHandle, purpose: Purpose) -> io::Result<Self> {
        Self::hold(SharedFile::open(handle, purpose, size_of::<Contents>())?)
    }

    fn hold(file: SharedFile) -> io::Result<Self> {
        let mut timeline = Self { pages: file.map()?, file, holder: UNMARKED };
        let number = timeline.contents().holders_so_far.fetch_add(1, SeqCst).wrapping_add(1);
        if timeline.file.mark(number) {
            timeline.holder = number;
        }
        Ok(timeline)
    }

    fn contents(&self) -> &Contents {
        // SAFETY: the file cannot shrink below this size, and any bits are valid atomics.
        unsafe { self.pages.start().cast().as_ref() }
    }

    pub fn counters(&self) -> &Counters {
        &self.contents().counters
    }

    pub fn export(&self) -> io::Result<FileHandle> {
        self.file.export()
    }

    /// Notes that this holder has submitted a signal of `value`.
    pub fn promise(&self, value: u64) {
        self.contents().promiser.store(self.holder, SeqCst);
        self.contents().promised.store(value, SeqCst);
    }

    /// Whether a holder has gone without finishing a signal that it submitted.
    pub fn is_abandoned(&self) -> bool {
        let contents = self.contents();
        let promise = || (contents.promised.load(SeqCst), contents.promiser.load(SeqCst));
        let (promised, promiser) = promise();
        let is_owed = || self.counters().value.load(SeqCst) < promised;
        // A holder may keep its promise and go between any two of these readings.
        is_owed()
            && ![UNMARKED, self.holder].contains(&promiser)
            && self.file.lacks_mark(Some(promiser))
            && is_owed()
            && promise() == (promised, promiser)
    }

    pub fn may_have_other_holders(&self) -> bool {
        !self.file.lacks_mark(None)
    }

    pub fn wake(&self) {
        self.contents().raises.fetch_add(1, SeqCst);
        wake_sleepers(&self.contents().raises);
    }

    /// Sleeps until the timeline is raised, or for `time`, unless it has reached `value`.
    pub fn sleep(&self, value: u64, time: Duration) {
        let raises = &self.contents().raises;
        let seen = raises.load(SeqCst);
        if self.counters().value.load(SeqCst) < value {
            sleep_on(raises, seen, time);
        }
    }
}

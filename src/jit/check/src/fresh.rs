//! What check mode and `--vary` do with new device memory: fill it, and follow its accesses.

use std::ops::Range;
use std::sync::Arc;

use cranepipe_host::print_message;
use cranepipe_host::sync::Mutex;
use rangemap::RangeSet;

use crate::tracking::{Region, Tracker, leaves_stamps};
use crate::{Kind, variation};

/// What memory holds until something writes it. It is a NaN as a single and as two halves, and no likely index.
pub const UNWRITTEN: u32 = 0xffc5_7d93;

/// Watches one allocation. Drop it before the memory is freed.
#[derive(Debug)]
pub struct Watch {
    region: Option<Arc<Region>>,
    filling: Option<u32>,
    /// The addresses that the program has mapped or bound. Filling only those spares the rest of a large block.
    exposed: Mutex<RangeSet<u64>>,
}

impl Watch {
    /// `None` if there is nothing to do. `must_be_zero` says that the program asked for zeros.
    pub fn new(bytes: Range<u64>, tracker: Option<&Tracker>, must_be_zero: bool) -> Option<Self> {
        let filling = match Kind::Uninitialised.is_on() {
            _ if must_be_zero => None,
            true => Some(UNWRITTEN),
            false => variation().map(|variation| variation.filling),
        };
        let tracker = tracker.filter(|_| leaves_stamps() || Kind::Uninitialised.is_on());
        let region = tracker.and_then(|tracker| {
            let size = bytes.end - bytes.start;
            let region = Region::register(bytes.start, size);
            match &region {
                Some(region) => tracker.add_region(region),
                None => print_message(format_args!(
                    "check mode has no memory to follow an allocation of {size} bytes"
                )),
            }
            region
        });
        (region.is_some() || filling.is_some()).then(|| Self {
            region,
            filling,
            exposed: Mutex::default(),
        })
    }

    /// Fills those of the bytes that the program could not reach before.
    ///
    /// # Safety
    /// The bytes lie in the allocation.
    pub unsafe fn expose(&self, bytes: Range<u64>) {
        let Some(filling) = self.filling.filter(|_| !bytes.is_empty()) else { return };
        let mut exposed = self.exposed.lock();
        for gap in exposed.gaps(&bytes) {
            let length = (gap.end - gap.start) as usize;
            // SAFETY: the gap lies in the allocation, and nothing else can reach it yet. Any bytes are a word.
            let (before, words, after) = unsafe {
                std::slice::from_raw_parts_mut(gap.start as *mut u8, length).align_to_mut::<u32>()
            };
            let pattern = filling.to_ne_bytes();
            let into_word = gap.start as usize % pattern.len();
            before.copy_from_slice(&pattern[into_word..][..before.len()]);
            words.fill(filling);
            after.copy_from_slice(&pattern[..after.len()]);
        }
        exposed.insert(bytes);
    }

    /// Keeps bytes that are in use from ever being filled.
    pub fn leave_unfilled(&self, bytes: Range<u64>) {
        if !bytes.is_empty() {
            self.exposed.lock().insert(bytes);
        }
    }

    pub fn expect_writes_by_host(&self) {
        if let Some(region) = &self.region {
            region.expect_unstamped_writes();
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(region) = &self.region {
            region.retire();
        }
    }
}

//! The stamps of one allocation, and the search for them by address.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use cranepipe_abi::MAX_RANGE_BYTES;
use cranepipe_host::Pages;
use cranepipe_host::sync::{PerProcess, RwLock};

use super::stamp::WORD_BYTES;

/// Room for a vector load to overhang the stamps. It also keeps the two arrays out of each other's cache sets.
const SLACK_BYTES: usize = 320;
/// From this size up, huge pages save more in faults than they waste.
const HUGE_PAGE_THRESHOLD: usize = 8 << 20;

static REGIONS: PerProcess<RwLock<BTreeMap<u64, Arc<Region>>>> = PerProcess::new(RwLock::default);

/// What generated code reads of a region.
#[repr(C)]
#[derive(Debug)]
pub struct Header {
    pub start: u64,
    /// The addresses of the two arrays of stamps, each as large as the memory.
    pub writes: u64,
    pub reads: u64,
    pub size: u32,
    /// Not zero once a word may have been written without getting a stamp.
    pub has_unstamped_writes: AtomicU32,
}

/// Stands for all memory that is not followed.
static NOWHERE: Header =
    Header { start: 0, writes: 0, reads: 0, size: 0, has_unstamped_writes: AtomicU32::new(1) };

#[derive(Debug)]
pub struct Region {
    header: Header,
    stamps: Pages,
}

impl Region {
    /// Follows the memory until [`Self::retire`]. `None` if there is no memory for the stamps.
    pub fn register(start: u64, size: u64) -> Option<Arc<Self>> {
        let size = size.next_multiple_of(WORD_BYTES.into()).min((MAX_RANGE_BYTES & !3).into());
        let array_bytes = (size as usize).next_multiple_of(64) + SLACK_BYTES;
        let stamps = Pages::reserve(2 * array_bytes)?;
        if stamps.size() >= HUGE_PAGE_THRESHOLD {
            stamps.prefer_huge();
        }
        let writes = stamps.start().as_ptr() as u64;
        let header = Header {
            start,
            writes,
            reads: writes + array_bytes as u64,
            size: size as u32,
            has_unstamped_writes: AtomicU32::new((!super::leaves_stamps()).into()),
        };
        let region = Arc::new(Self { header, stamps });
        REGIONS.write().insert(start, region.clone());
        Some(region)
    }

    /// Call it before the memory's addresses can be given to anything else.
    pub fn retire(&self) {
        REGIONS.write().remove(&self.header.start);
    }

    pub fn at(address: u64) -> Option<Arc<Self>> {
        holder(&REGIONS.read(), address).cloned()
    }

    pub fn expect_unstamped_writes(&self) {
        self.header.has_unstamped_writes.store(1, Ordering::Relaxed);
    }

    pub fn forget(&self) {
        self.expect_unstamped_writes();
        self.stamps.discard();
    }

    /// The stamps of the writes and of the reads of each word that has some of these bytes.
    pub fn stamps(&self, bytes: Range<u64>) -> [&[AtomicU32]; 2] {
        let Header { start, writes, reads, size, .. } = self.header;
        let [first, end] = [bytes.start, bytes.end]
            .map(|address| address.saturating_sub(start).min(size.into()) as usize);
        let words = first / WORD_BYTES as usize..end.div_ceil(WORD_BYTES as usize);
        let length = (size / WORD_BYTES) as usize;
        // SAFETY: each array has that many words, and lives as long as `self`.
        [writes, reads].map(|array| unsafe {
            &std::slice::from_raw_parts(array as *const AtomicU32, length)[words.clone()]
        })
    }
}

fn holder(regions: &BTreeMap<u64, Arc<Region>>, address: u64) -> Option<&Arc<Region>> {
    let (&start, region) = regions.range(..=address).next_back()?;
    (address - start < region.header.size.into()).then_some(region)
}

cranepipe_abi::shader_abi! {
    /// Called by generated code, whose submission keeps the memory at `address`, and so its region, alive.
    pub(super) fn header_at(address: u64) -> *const Header {
        holder(&REGIONS.read(), address).map_or(&raw const NOWHERE, |region| &raw const region.header)
    }
}

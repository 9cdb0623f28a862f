//! Memory that comes straight from the system.

use std::ptr::NonNull;

use memmap2::{MmapMut, MmapRaw};

use crate::os;

/// Whole pages that start out zeroed, and cost nothing until they are touched.
///
/// Other threads and generated code may write to them at any time, so they are reached only by raw
/// pointer.
#[derive(Debug)]
pub struct Pages(MmapRaw);

impl Pages {
    /// `None` if the system refuses.
    pub fn new(size: usize) -> Option<Self> {
        MmapMut::map_anon(size).ok().map(|mapping| Self(mapping.into()))
    }

    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        NonNull::new(self.0.as_mut_ptr()).expect("nothing is mapped at address zero")
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Asks for larger pages, which save faults and TLB misses but waste more when partly used.
    pub fn prefer_huge(&self) {
        os::prefer_huge_pages(&self.0);
    }

    /// Gives the memory back to the system. The addresses stay safe to use, and read as zeros.
    pub fn discard(&self) {
        os::discard_pages(&self.0);
    }
}

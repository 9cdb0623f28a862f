//! Memory that comes straight from the system.

use std::fs::File;
use std::io::{self, Write};
use std::ptr::NonNull;
use std::sync::OnceLock;

use memmap2::{MmapMut, MmapOptions, MmapRaw};

use crate::os::{self, sharing};
use crate::sync::{Mutex, PerProcess};
use crate::{MappingQuota, process_id};

/// Whole pages that start out zeroed, and cost nothing until they are touched.
///
/// Other threads and generated code may write to them at any time, so they are reached only by raw
/// pointer.
#[derive(Debug)]
pub struct Pages {
    mapping: MmapRaw,
    /// Set once the pages can be shown at other addresses too.
    sharing: OnceLock<Sharing>,
}

#[derive(Debug)]
struct Sharing {
    /// The process that may discard the pages, which a `fork` does not copy. A file's have none.
    owner: Option<u32>,
    /// The system never merges such a mapping with its neighbours.
    _quota: MappingQuota,
}

impl Pages {
    /// `None` if the system refuses.
    pub fn new(size: usize) -> Option<Self> {
        MmapMut::map_anon(size).ok().map(Self::private)
    }

    /// Addresses at which to [`show`](Self::show) other pages. The system sets no memory aside for them.
    pub fn reserve(size: usize) -> Option<Self> {
        MmapOptions::new().len(size).no_reserve_swap().map_anon().ok().map(Self::private)
    }

    /// Pages that can be shown elsewhere. Most systems do not make huge pages of these.
    pub fn shareable(size: usize) -> io::Result<Self> {
        let sharing = Sharing { owner: Some(process_id()), _quota: MappingQuota::of(1)? };
        let mapping = Self::reserve(size).ok_or(io::ErrorKind::OutOfMemory)?.mapping;
        // SAFETY: the mapping is new.
        unsafe { sharing::replace_with_shareable(mapping.as_mut_ptr(), size)? };
        Ok(Self { mapping, sharing: sharing.into() })
    }

    /// The start of a file that cannot shrink.
    pub(crate) fn of_file(file: &File, size: usize) -> io::Result<Self> {
        let sharing = Sharing { owner: None, _quota: MappingQuota::of(1)? };
        Ok(Self { mapping: MmapOptions::new().len(size).map_raw(file)?, sharing: sharing.into() })
    }

    /// New zeros at the end of a file, whose length must be whole pages.
    pub fn appended_to(file: &mut File, size: usize) -> io::Result<Self> {
        let start = file.metadata()?.len();
        // Writing them makes a full disk an error now, and not a signal later.
        file.write_all(&vec![0; size])?;
        let mapping = MmapOptions::new().offset(start).len(size).map_raw(&*file)?;
        Ok(Self { mapping, sharing: OnceLock::new() })
    }

    fn private(mapping: MmapMut) -> Self {
        Self { mapping: mapping.into(), sharing: OnceLock::new() }
    }

    #[inline]
    pub fn start(&self) -> NonNull<u8> {
        NonNull::new(self.mapping.as_mut_ptr()).expect("nothing is mapped at address zero")
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.mapping.len()
    }

    pub fn is_shareable(&self) -> bool {
        self.sharing.get().is_some()
    }

    /// Asks for larger pages, which save faults and TLB misses but waste more when partly used.
    pub fn prefer_huge(&self) {
        os::prefer_huge_pages(&self.mapping);
    }

    /// Gives the memory back to the system, unless another process may still want it. The addresses
    /// stay safe to use.
    pub fn discard(&self) {
        match self.sharing.get() {
            None => os::discard_pages(&self.mapping),
            // SAFETY: the pages are this mapping's, which lends no slice.
            Some(sharing) if sharing.owner == Some(process_id()) => unsafe {
                sharing::discard_shared_pages(self.start().as_ptr(), self.size());
            },
            Some(_) => {}
        }
    }

    /// The address of `size` bytes, if they are whole pages of this mapping.
    fn locate(&self, offset: usize, size: usize) -> io::Result<*mut u8> {
        let page = sharing::page_size();
        let is_inside =
            offset.checked_add(size).is_some_and(|end| end <= self.size().next_multiple_of(page));
        if !is_inside || !(offset | size).is_multiple_of(page) {
            return Err(io::Error::other("the range is not whole pages of its memory"));
        }
        Ok(self.start().as_ptr().wrapping_add(offset))
    }

    /// Makes `size` bytes at `offset` the very pages that `source` has at `source_offset`. They stay
    /// so after `source` is dropped.
    pub fn show(
        &self,
        offset: usize,
        source: &Self,
        source_offset: usize,
        size: usize,
    ) -> io::Result<()> {
        let target = self.locate(offset, size)?;
        let shown = source.locate(source_offset, size)?;
        source.make_shareable()?;
        // SAFETY: both ranges lie in their mappings, which lend no slices, and the source is shared.
        unsafe { sharing::alias_pages(shown, target, size) }
    }

    /// Puts new zeros in place of whatever a reservation has or shows in this range.
    pub fn hide(&self, offset: usize, size: usize) -> io::Result<()> {
        let target = self.locate(offset, size)?;
        // SAFETY: the range lies in the mapping, which lends no slice.
        unsafe { sharing::replace_with_holes(target, size) }
    }

    /// Moves private contents into shareable pages at the same addresses. What another thread writes
    /// meanwhile may be lost.
    fn make_shareable(&self) -> io::Result<()> {
        static MOVING: PerProcess<Mutex<()>> = PerProcess::new(Mutex::default);
        const PIECE: usize = 4096;
        let _turn = MOVING.lock();
        if self.is_shareable() {
            return Ok(());
        }
        let Self { mapping: copy, sharing: state } = Self::shareable(self.size())?;
        let start = self.start().as_ptr();
        for offset in (0..self.size()).step_by(PIECE) {
            // SAFETY: no page is smaller than a piece, and both mappings have the same pages.
            unsafe {
                let piece = start.add(offset).cast::<[u8; PIECE]>().read();
                // Pages that were never touched go on costing nothing.
                if piece != [0; PIECE] {
                    copy.as_mut_ptr().add(offset).cast::<[u8; PIECE]>().write(piece);
                }
            }
        }
        // SAFETY: the copy is shared and as large as this mapping, which lends no slice.
        unsafe { sharing::alias_pages(copy.as_mut_ptr(), start, self.size())? };
        self.sharing.get_or_init(|| state.into_inner().expect("the copy is shareable"));
        Ok(())
    }
}

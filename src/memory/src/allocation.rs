//! Blocks of zeroed memory, and shared ranges of them.
//!
//! The application and generated code may write to an allocation at any time, so nothing here
//! hands out a Rust slice of one: access is by raw pointer or by copying.

use std::alloc::Layout;
use std::io;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use cranepipe_check::Watch;
use cranepipe_check::tracking::Tracker;
use cranepipe_format::SPARSE_BLOCK_BYTES;
use cranepipe_host::{Pages, SharedFile};

use crate::sparse::Reservation;

/// The largest allocation. Every offset into one fits a signed 32-bit gather index.
pub const MAX_ALLOCATION_SIZE: u64 = 1 << 31;
/// Readable bytes after the end of every allocation, so that a vector load may overhang it.
pub const ALLOCATION_SLACK: usize = 256;
/// Every allocation starts at a multiple of this.
pub const ALLOCATION_ALIGNMENT: usize = 256;

/// From this size up, pages come from the kernel, which zeroes them when first touched.
const MAPPING_THRESHOLD: usize = 64 << 10;
/// From this size up, huge pages save more in faults and TLB misses than they waste.
const HUGE_PAGE_THRESHOLD: usize = 4 << 20;

/// The system refused an allocation, or it was larger than [`MAX_ALLOCATION_SIZE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory;

impl From<OutOfMemory> for io::Error {
    fn from(_: OutOfMemory) -> Self {
        io::ErrorKind::OutOfMemory.into()
    }
}

/// A block of memory that starts out zeroed and never moves.
#[derive(Debug)]
pub struct Allocation {
    start: NonNull<u8>,
    size: usize,
    backing: Backing,
    watch: OnceLock<Box<Watch>>,
}

#[derive(Debug)]
enum Backing {
    /// For a small block.
    Heap,
    Pages(Pages),
    Sparse(Box<Reservation>),
    /// The application's own memory.
    Borrowed,
}

// SAFETY: the block is plain bytes, reached only through raw pointers; Vulkan makes the
// application order the accesses.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    fn of(start: NonNull<u8>, size: usize, backing: Backing) -> Self {
        Self { start, size, backing, watch: OnceLock::new() }
    }

    pub fn new(size: u64) -> Result<Arc<Self>, OutOfMemory> {
        if size > MAX_ALLOCATION_SIZE {
            return Err(OutOfMemory);
        }
        let size = size as usize;
        if size < MAPPING_THRESHOLD {
            // SAFETY: the slack makes the layout's size non-zero.
            let start = unsafe { std::alloc::alloc_zeroed(heap_layout(size)) };
            let start = NonNull::new(start).ok_or(OutOfMemory)?;
            return Ok(Arc::new(Self::of(start, size, Backing::Heap)));
        }
        let pages = Pages::new(size + ALLOCATION_SLACK).ok_or(OutOfMemory)?;
        if pages.size() >= HUGE_PAGE_THRESHOLD {
            pages.prefer_huge();
        }
        Ok(Self::in_pages(pages))
    }

    /// All of `pages` but the slack.
    fn in_pages(pages: Pages) -> Arc<Self> {
        let size = pages.size() - ALLOCATION_SLACK;
        Arc::new(Self::of(pages.start(), size, Backing::Pages(pages)))
    }

    /// The bytes that an allocation of `size` takes, unless it is too large.
    pub fn size_with_slack(size: u64) -> Result<usize, OutOfMemory> {
        (size <= MAX_ALLOCATION_SIZE).then(|| size as usize + ALLOCATION_SLACK).ok_or(OutOfMemory)
    }

    /// Memory that sparse resources can be bound to.
    pub fn shareable(size: u64) -> io::Result<Arc<Self>> {
        Pages::shareable(Self::size_with_slack(size)?).map(Self::in_pages)
    }

    /// The memory of a file whose size came from [`Self::size_with_slack`].
    pub fn in_file(file: &SharedFile) -> io::Result<Arc<Self>> {
        let pages = file.map()?;
        let size = pages.size().checked_sub(ALLOCATION_SLACK).ok_or(OutOfMemory)?;
        Self::size_with_slack(size as u64)?;
        Ok(Self::in_pages(pages))
    }

    /// The addresses of a sparse resource, with nothing bound to them yet.
    pub fn sparse(size: u64) -> Result<Arc<Self>, OutOfMemory> {
        let size = size.checked_next_multiple_of(SPARSE_BLOCK_BYTES).ok_or(OutOfMemory)?;
        let pages = Pages::reserve(Self::size_with_slack(size)?).ok_or(OutOfMemory)?;
        let start = pages.start();
        let backing = Backing::Sparse(Box::new(Reservation::new(pages)));
        Ok(Arc::new(Self::of(start, size as usize, backing)))
    }

    /// # Safety
    /// The bytes must stay readable and writable for as long as they are used, and the slack after any
    /// range of vertices must be readable.
    pub unsafe fn borrowed(start: NonNull<u8>, size: u64) -> Result<Arc<Self>, OutOfMemory> {
        Self::size_with_slack(size)?;
        Ok(Arc::new(Self::of(start, size as usize, Backing::Borrowed)))
    }

    /// Lets check mode and `--vary` act on the block, which nothing has used yet.
    pub fn watch(&self, tracker: Option<&Tracker>, must_be_zero: bool) {
        let start = self.as_ptr() as u64;
        if let Some(watch) = Watch::new(start..start + self.size(), tracker, must_be_zero) {
            self.watch.get_or_init(|| Box::new(watch));
        }
    }

    pub(crate) fn pages(&self) -> Option<&Pages> {
        match &self.backing {
            Backing::Pages(pages) => Some(pages),
            _ => None,
        }
    }

    pub(crate) fn reservation(&self) -> Option<&Reservation> {
        match &self.backing {
            Backing::Sparse(reservation) => Some(reservation),
            _ => None,
        }
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn size(&self) -> u64 {
        self.size as u64
    }

    /// Gives the pages back to the system if a stale descriptor or command, or a sparse resource, could
    /// otherwise keep them after the memory was freed. They stay safe to use.
    pub fn discard(self: &Arc<Self>) {
        if let Some(pages) = self.pages()
            && (pages.is_shareable() || Arc::strong_count(self) > 1)
        {
            pages.discard();
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        drop(self.watch.take());
        if let Backing::Heap = self.backing {
            // SAFETY: `new` allocated this block with the same layout.
            unsafe { std::alloc::dealloc(self.as_ptr(), heap_layout(self.size)) };
        }
    }
}

fn heap_layout(size: usize) -> Layout {
    Layout::from_size_align(size + ALLOCATION_SLACK, ALLOCATION_ALIGNMENT)
        .expect("a small size with a power-of-two alignment")
}

/// What an empty range points at, so that it too has readable slack.
#[repr(align(256))]
struct Zeros([u8; ALLOCATION_SLACK]);
static ZEROS: Zeros = Zeros([0; ALLOCATION_SLACK]);

/// Bytes of an allocation, which it keeps alive. A bound buffer is one of these.
///
/// Every method clamps to the range. The default is empty, and stands for a null or unbound
/// resource.
#[derive(Clone, Debug, Default)]
pub struct MemoryRange {
    allocation: Option<Arc<Allocation>>,
    offset: u32,
    size: u32,
}

impl MemoryRange {
    pub const EMPTY: Self = Self { allocation: None, offset: 0, size: 0 };

    /// All of `allocation`.
    pub fn new(allocation: Arc<Allocation>) -> Self {
        let size = allocation.size as u32;
        Self { allocation: Some(allocation), offset: 0, size }
    }

    /// All of a new allocation.
    pub fn allocate(size: u64) -> Result<Self, OutOfMemory> {
        Allocation::new(size).map(Self::new)
    }

    /// The part that starts at `offset` and is at most `size` long, so `VK_WHOLE_SIZE` works.
    pub fn slice(&self, offset: u64, size: u64) -> Self {
        let (offset, size) = self.clamp(offset, size);
        Self {
            allocation: self.allocation.clone(),
            offset: self.offset + offset as u32,
            size: size as u32,
        }
    }

    /// All of the allocation that this lies in.
    pub fn whole(&self) -> Self {
        self.allocation.clone().map_or(Self::EMPTY, Self::new)
    }

    /// The first byte. It is never null, and [`ALLOCATION_SLACK`] bytes past the end are readable.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        match &self.allocation {
            Some(allocation) => allocation.as_ptr().wrapping_add(self.offset as usize),
            None => ZEROS.0.as_ptr().cast_mut(),
        }
    }

    /// The allocation, and where in it the range starts.
    pub(crate) fn place(&self) -> Option<(&Allocation, usize)> {
        Some((self.allocation.as_deref()?, self.offset as usize))
    }

    /// The first byte as a device address.
    pub fn address(&self) -> u64 {
        self.as_ptr() as u64
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address()..self.address() + self.size()
    }

    fn watch(&self) -> Option<&Watch> {
        self.allocation.as_ref()?.watch.get().map(Box::as_ref)
    }

    /// Call it before the program can first reach the range, so that it holds what fresh memory should.
    pub fn expose(&self) {
        if let Some(watch) = self.watch() {
            // SAFETY: a range lies in its allocation.
            unsafe { watch.expose(self.addresses()) };
        }
    }

    /// As [`Self::expose`], for memory that the host will write.
    pub fn expose_to_host(&self) {
        self.expose();
        self.watch().inspect(|watch| watch.expect_writes_by_host());
    }

    /// In place of [`Self::expose`], for memory that may never be touched.
    pub fn leave_unfilled(&self) {
        self.watch().inspect(|watch| watch.leave_unfilled(self.addresses()));
    }

    pub fn size(&self) -> u64 {
        self.size.into()
    }

    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// Whether `size` bytes at `offset` lie within the range.
    #[inline]
    pub fn contains(&self, offset: u64, size: u64) -> bool {
        offset.checked_add(size).is_some_and(|end| end <= self.size())
    }

    /// Copies bytes out. Those past the end read as zero.
    pub fn read_bytes(&self, offset: u64, bytes: &mut [u8]) {
        let (offset, size) = self.clamp(offset, bytes.len() as u64);
        // SAFETY: the source was clamped to the range, and no slice of an allocation exists.
        unsafe { ptr::copy_nonoverlapping(self.as_ptr().add(offset), bytes.as_mut_ptr(), size) };
        bytes[size..].fill(0);
    }

    /// Copies bytes in. Those past the end are dropped.
    pub fn write_bytes(&self, offset: u64, bytes: &[u8]) {
        let (offset, size) = self.clamp(offset, bytes.len() as u64);
        // SAFETY: the destination was clamped to the range, and no slice of an allocation exists.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.as_ptr().add(offset), size) };
    }

    #[inline]
    pub fn read<T: Pod>(&self, offset: u64) -> T {
        if self.contains(offset, size_of::<T>() as u64) {
            // SAFETY: the value lies in the range, and any bits will do for it.
            return unsafe { self.as_ptr().add(offset as usize).cast::<T>().read_unaligned() };
        }
        let mut value = T::zeroed();
        self.read_bytes(offset, bytemuck::bytes_of_mut(&mut value));
        value
    }

    #[inline]
    pub fn write<T: Pod>(&self, offset: u64, value: T) {
        if self.contains(offset, size_of::<T>() as u64) {
            // SAFETY: the value lies in the range, and no slice of an allocation exists.
            return unsafe {
                self.as_ptr().add(offset as usize).cast::<T>().write_unaligned(value)
            };
        }
        self.write_bytes(offset, bytemuck::bytes_of(&value));
    }

    fn clamp(&self, offset: u64, size: u64) -> (usize, usize) {
        let offset = offset.min(self.size());
        (offset as usize, size.min(self.size() - offset) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accesses_stay_inside_a_range() {
        let whole = MemoryRange::allocate(16).unwrap();
        let part = whole.slice(4, 6);
        part.write(4, u32::MAX);
        part.write(u64::MAX, 7u8);
        assert_eq!(whole.read::<[u32; 4]>(0), [0, 0, 0xffff, 0]);
        whole.write(10, 0xffu8);
        assert_eq!(part.read::<u32>(4), 0xffff);
        assert_eq!(part.slice(2, u64::MAX).size(), 4);
        assert!(part.slice(100, 1).is_empty());
    }

    #[test]
    fn the_largest_allocation_is_zeroed_to_its_end() {
        let range = MemoryRange::allocate(MAX_ALLOCATION_SIZE).unwrap();
        assert_eq!(range.size(), MAX_ALLOCATION_SIZE);
        assert_eq!(range.read::<u64>(MAX_ALLOCATION_SIZE - 8), 0);
        assert!(Allocation::new(MAX_ALLOCATION_SIZE + 1).is_err());
    }
}

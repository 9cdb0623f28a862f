//! Moves runs of bytes, through the caches or past them.

use cranepipe_format::CACHE_LINE;

use crate::rows::Row;

/// A copy this large pushes its own start out of most caches before anything reads it.
const STREAMED_BYTES: u64 = 8 << 20;

/// How a destination is written.
#[derive(Clone, Copy)]
pub enum Stores {
    Cached,
    /// Straight to memory, which saves reading the destination first.
    Streamed,
}

impl Stores {
    /// The C library would choose in the same way, but it sees only one worker's chunk.
    pub(crate) fn for_copy_of(total_bytes: u64) -> Self {
        if total_bytes < STREAMED_BYTES { Self::Cached } else { Self::Streamed }
    }

    /// # Safety
    /// As many bytes at `to` may be written, and lie apart from `bytes`. Streamed ones are whole
    /// cache lines, and [`Self::finish`] follows.
    #[inline(always)]
    pub unsafe fn write(self, to: *mut u8, bytes: &[u8]) {
        // Arm's cores notice a long run of stores, and pass the caches by themselves.
        #[cfg(target_arch = "x86_64")]
        if let Self::Streamed = self {
            use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_stream_si128};

            for (index, part) in bytes.chunks_exact(size_of::<__m128i>()).enumerate() {
                // SAFETY: the caller vouches for the room and its alignment.
                unsafe {
                    let to = to.cast::<__m128i>().add(index);
                    _mm_stream_si128(to, _mm_loadu_si128(part.as_ptr().cast()));
                }
            }
            return;
        }
        // SAFETY: the caller vouches for the room.
        unsafe { to.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    /// Nothing else orders streamed stores before the signal that the work is done.
    #[inline]
    pub fn finish(self) {
        #[cfg(target_arch = "x86_64")]
        if let Self::Streamed = self {
            // SAFETY: x86-64 has SSE.
            unsafe { std::arch::x86_64::_mm_sfence() };
        }
    }
}

/// Copies runs of `size` bytes, each from a source to a destination.
pub(crate) fn copy_runs<'a>(
    runs: impl IntoIterator<Item = (Row<'a>, Row<'a>)>,
    size: u64,
    stores: Stores,
) {
    for (from, to) in runs {
        copy_run(from, to, size, stores);
    }
    stores.finish();
}

/// Copies as many of `size` bytes as lie in both ranges, which may overlap.
fn copy_run((source, from): Row<'_>, (destination, to): Row<'_>, size: u64, stores: Stores) {
    let size = size.min(source.size().saturating_sub(from));
    let size = size.min(destination.size().saturating_sub(to)) as usize;
    if size == 0 {
        return;
    }
    // SAFETY: both runs were clamped to their ranges, and only `copy` is given an overlap.
    unsafe {
        let from = source.as_ptr().add(from as usize);
        let to = destination.as_ptr().add(to as usize);
        match stores {
            Stores::Streamed if from.addr().abs_diff(to.addr()) >= size => stream(from, to, size),
            _ => std::ptr::copy(from, to, size),
        }
    }
}

/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`], and [`Stores::finish`] must follow.
unsafe fn stream(from: *const u8, to: *mut u8, size: usize) {
    // Streaming part of a cache line is slow, and so is mixing the two kinds of store closely.
    const SHORTEST: usize = 2 << 10;
    const LINE: usize = CACHE_LINE as usize;
    // SAFETY: every access lies in the first `size` bytes, and the streamed ones are whole lines.
    unsafe {
        if size < SHORTEST {
            return std::ptr::copy_nonoverlapping(from, to, size);
        }
        let start = to.addr().wrapping_neg() % LINE;
        let end = size - (size - start) % LINE;
        std::ptr::copy_nonoverlapping(from, to, start);
        let lines = std::slice::from_raw_parts(from.add(start), end - start);
        Stores::Streamed.write(to.add(start), lines);
        std::ptr::copy_nonoverlapping(from.add(end), to.add(end), size - end);
    }
}

#[cfg(test)]
mod tests {
    use cranepipe_memory::MemoryRange;

    use super::*;

    #[test]
    fn a_copy_at_any_alignment_or_overlap_moves_its_bytes_and_no_others() {
        const SIZE: usize = 128 << 10;
        let original: Vec<u8> = (0..SIZE).map(|index| (index * index / 7) as u8).collect();
        let memory = MemoryRange::allocate(SIZE as u64).unwrap();
        for stores in [Stores::Cached, Stores::Streamed] {
            for (from, to) in [(0, 65536), (3, 65537), (70000, 63), (5, 70), (70, 5), (1, 90001)] {
                for size in [0, 1, 100, 2048, 2049, 40063, 60000] {
                    memory.write_bytes(0, &original);
                    let run = ((&memory, from as u64), (&memory, to as u64));
                    copy_runs([run], size as u64, stores);
                    let mut expected = original.clone();
                    expected.copy_within(from..from + size.min(SIZE - from.max(to)), to);
                    assert!(memory.read::<[u8; SIZE]>(0)[..] == expected, "{from} {to} {size}");
                }
            }
        }
    }
}

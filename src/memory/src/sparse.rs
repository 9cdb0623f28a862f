//! The addresses of a sparse resource, and the binding of memory to them.
//!
//! Binding maps the memory's own pages into the resource's addresses. A block without memory has
//! private zeros, so every address can be read and written at every moment.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use cranepipe_abi::{NOT_RESIDENT, RESIDENT};
use cranepipe_format::SPARSE_BLOCK_BYTES;
use cranepipe_host::sync::Mutex;
use cranepipe_host::{MappingQuota, Pages};

use crate::MemoryRange;

const BLOCK: usize = SPARSE_BLOCK_BYTES as usize;
/// The source of a block without memory.
const HOLE: usize = 0;

#[derive(Debug)]
pub(crate) struct Reservation {
    pages: Pages,
    /// What generated code reads: a word for each block, and one for the slack.
    residency: Box<[AtomicU32]>,
    mappings: Mutex<Mappings>,
}

#[derive(Debug)]
struct Mappings {
    /// For each word of the residency, the address of the memory that is bound there, or [`HOLE`].
    sources: Box<[usize]>,
    /// One for each seam between blocks.
    quota: MappingQuota,
}

/// The places where one mapping ends and another starts. The system merges the rest.
fn seams(sources: &[usize]) -> usize {
    let continues = |pair: &[usize]| match pair[0] {
        HOLE => pair[1] == HOLE,
        source => pair[1] == source + BLOCK,
    };
    sources.windows(2).filter(|pair| !continues(pair)).count()
}

impl Mappings {
    /// Notes that `blocks` will show the memory from address `source` on, if the quota allows it.
    fn assign(&mut self, blocks: Range<usize>, source: Option<usize>) -> io::Result<()> {
        let around = blocks.start.saturating_sub(1)..blocks.end + 1;
        let old = &mut self.sources[around.clone()];
        let mut new = old.to_vec();
        for (step, block) in blocks.enumerate() {
            new[block - around.start] = source.map_or(HOLE, |source| source + step * BLOCK);
        }
        self.quota.resize(self.quota.count() + seams(&new) - seams(old))?;
        old.copy_from_slice(&new);
        Ok(())
    }
}

impl Reservation {
    /// `pages` are whole blocks and some slack.
    pub(crate) fn new(pages: Pages) -> Self {
        let words = pages.size() / BLOCK + 1;
        let mappings = Mappings { sources: vec![HOLE; words].into(), quota: Default::default() };
        let residency = (0..words).map(|_| AtomicU32::new(NOT_RESIDENT)).collect();
        Self { pages, residency, mappings: mappings.into() }
    }

    /// Gives `blocks` the memory at an offset in some pages, or none.
    fn bind(&self, blocks: Range<usize>, source: Option<(&Pages, usize)>) -> io::Result<()> {
        let mut mappings = self.mappings.lock();
        let address = source.map(|(pages, offset)| pages.start().addr().get() + offset);
        mappings.assign(blocks.clone(), address)?;
        let offset = blocks.start * BLOCK;
        let size = blocks.len() * BLOCK;
        match source {
            Some((pages, from)) => self.pages.show(offset, pages, from, size)?,
            None => self.pages.hide(offset, size)?,
        }
        for word in &self.residency[blocks] {
            word.store(if source.is_some() { RESIDENT } else { NOT_RESIDENT }, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl MemoryRange {
    fn reservation(&self) -> Option<(&Reservation, usize)> {
        let (allocation, start) = self.place()?;
        Some((allocation.reservation()?, start))
    }

    /// Whether the byte at `offset` has memory behind it.
    pub fn is_resident(&self, offset: u64) -> bool {
        self.reservation().is_none_or(|(reservation, start)| {
            let word = reservation.residency.get((start + offset as usize) / BLOCK);
            word.is_some_and(|word| word.load(Ordering::Relaxed) == RESIDENT)
        })
    }

    /// For a sparse resource, the address of the word that says whether the range's first block is
    /// resident, and how far into that block the range starts. The other blocks' words follow.
    pub(crate) fn residency(&self) -> Option<(u64, u32)> {
        let (reservation, start) = self.reservation()?;
        Some((reservation.residency[start / BLOCK].as_ptr() as u64, (start % BLOCK) as u32))
    }
}

/// One change to a sparse resource, which a queue makes in its turn.
#[derive(Debug)]
pub struct SparseBind {
    /// Its last block counts in full.
    pub target: MemoryRange,
    /// The memory from its offset on. `None` unbinds.
    pub source: Option<MemoryRange>,
}

impl SparseBind {
    pub fn apply(&self) -> io::Result<()> {
        if self.target.is_empty() {
            return Ok(());
        }
        let refuse = io::Error::other;
        let (reservation, start) =
            self.target.reservation().ok_or_else(|| refuse("the resource is not sparse"))?;
        if !start.is_multiple_of(BLOCK) {
            return Err(refuse("its offset in the resource is not a multiple of the block size"));
        }
        let count = (self.target.size() as usize).div_ceil(BLOCK);
        let source = self.source.as_ref().map(|source| {
            let (memory, offset) = source
                .place()
                .filter(|_| source.contains(0, (count * BLOCK) as u64))
                .ok_or_else(|| refuse("it runs past the end of the memory"))?;
            let pages = memory.pages().ok_or_else(|| refuse("the memory is the host's own"))?;
            io::Result::Ok((pages, offset))
        });
        reservation.bind(start / BLOCK..start / BLOCK + count, source.transpose()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_scattered_blocks_take_mappings() {
        let mut mappings = Mappings { sources: vec![HOLE; 9].into(), quota: Default::default() };
        let mut seams_after = |blocks, source: Option<usize>| {
            mappings.assign(blocks, source.map(|block| block * BLOCK)).unwrap();
            mappings.quota.count()
        };
        assert_eq!(seams_after(2..4, Some(10)), 2);
        assert_eq!(seams_after(4..8, Some(12)), 2);
        assert_eq!(seams_after(5..6, Some(40)), 4);
        assert_eq!(seams_after(0..1, Some(50)), 5);
        assert_eq!(seams_after(0..8, None), 0);
    }
}

//! The bytes of a descriptor set. Programs allocate sets by the thousand, so this is one small block.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::OutOfMemory;

const WORD_BYTES: u32 = 8;
/// Readable words after the end, so that a vector load may overhang it.
const SLACK_WORDS: u32 = 8;

/// Atomic, since a set may be updated while a shader reads its other descriptors.
#[derive(Debug)]
pub(crate) struct SetMemory {
    words: Vec<AtomicU64>,
    size: u32,
}

impl SetMemory {
    pub(crate) fn new(size: u32) -> Result<Self, OutOfMemory> {
        let count = (size.div_ceil(WORD_BYTES) + SLACK_WORDS) as usize;
        let mut words = Vec::new();
        words.try_reserve_exact(count).map_err(|_| OutOfMemory)?;
        words.resize_with(count, AtomicU64::default);
        Ok(Self { words, size })
    }

    pub(crate) fn duplicate(&self) -> Result<Self, OutOfMemory> {
        let mut copy = Self::new(self.size)?;
        for (to, from) in copy.words.iter_mut().zip(&self.words) {
            *to.get_mut() = from.load(Relaxed);
        }
        Ok(copy)
    }

    pub(crate) fn address(&self) -> u64 {
        self.words.as_ptr() as u64
    }

    pub(crate) fn size(&self) -> u32 {
        self.size
    }

    pub(crate) fn write_slots(&self, offset: u32, slots: &[[u64; 2]]) {
        let words = &self.words[(offset / WORD_BYTES) as usize..];
        for (word, &value) in words.iter().zip(slots.as_flattened()) {
            word.store(value, Relaxed);
        }
    }

    /// The word that holds a byte, and the byte's shift in it.
    fn locate(&self, offset: u32) -> (&AtomicU64, u32) {
        (&self.words[(offset / WORD_BYTES) as usize], offset % WORD_BYTES * u8::BITS)
    }

    pub(crate) fn read_byte(&self, offset: u32) -> u8 {
        let (word, shift) = self.locate(offset);
        (word.load(Relaxed) >> shift) as u8
    }

    pub(crate) fn write_byte(&self, offset: u32, byte: u8) {
        let (word, shift) = self.locate(offset);
        // Flipping only the bits that differ leaves the word's other bytes to other writers.
        let changed_bits = self.read_byte(offset) ^ byte;
        word.fetch_xor(u64::from(changed_bits) << shift, Relaxed);
    }
}

//! The host's view of the words of a [call](cranepipe_ir::ray::call): a row for each, with a column for each lane.

use std::cell::Cell;

use cranepipe_ir::ray::call::PAYLOAD;

use crate::{LANES, Lanes};

type Row = [u32; LANES];
pub const ROW_BYTES: u32 = size_of::<Row>() as u32;

/// Those before the payload, which every call has.
pub type FixedWords = [Cell<Row>; PAYLOAD as usize];

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Words<'a> {
    pub rows: &'a FixedWords,
    /// With the payload.
    pub bytes: u32,
}

impl Words<'_> {
    pub fn address(self) -> u64 {
        self.rows.as_ptr() as u64
    }

    #[inline]
    fn cell(&self, word: u32, lane: usize) -> &Cell<u32> {
        &self.rows[word as usize].as_array_of_cells()[lane]
    }

    #[inline]
    pub fn get(self, word: u32, lane: usize) -> u32 {
        self.cell(word, lane).get()
    }

    #[inline]
    pub fn set(self, word: u32, lane: usize, value: u32) {
        self.cell(word, lane).set(value);
    }

    #[inline]
    pub fn pointer(self, word: u32, lane: usize) -> *const u32 {
        (u64::from(self.get(word, lane)) | u64::from(self.get(word + 1, lane)) << u32::BITS)
            as *const u32
    }

    #[inline]
    pub fn lanes_where(self, word: u32, test: impl Fn(u32) -> bool) -> Lanes {
        let row = self.rows[word as usize].get();
        (0..LANES).fold(0, |lanes, lane| lanes | if test(row[lane]) { 1 << lane } else { 0 })
    }

    #[inline]
    fn blend(self, word: u32, lanes: Lanes, new: Row) {
        let row = &self.rows[word as usize];
        let old = row.get();
        row.set(std::array::from_fn(
            |lane| if lanes & 1 << lane == 0 { old[lane] } else { new[lane] },
        ));
    }

    #[inline]
    pub fn fill(self, word: u32, lanes: Lanes, value: u32) {
        self.blend(word, lanes, [value; LANES]);
    }

    #[inline]
    pub fn copy(self, from: u32, to: u32, count: u32, lanes: Lanes) {
        for word in 0..count {
            self.blend(to + word, lanes, self.rows[(from + word) as usize].get());
        }
    }
}

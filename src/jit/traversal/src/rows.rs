//! The words of the lanes' queries, in the caller's private array.

use cranepipe_ir::ray::{Vector, query};
use cranepipe_ir::{Alu, Bool, Float, Int, Memory, Sharing, Type, Typed};

pub const WORD_BYTES: u32 = 4;

#[derive(Clone, Copy)]
pub struct Rows<'b> {
    memory: Memory<'b>,
    row_bytes: u32,
    lanes: u32,
}

impl<'b> Rows<'b> {
    /// Where the queries from `first_lane` on start.
    pub fn start(queries: Int<'b>, first_lane: Int<'b>) -> Int<'b> {
        queries + (first_lane * WORD_BYTES).resize(Type::I64)
    }

    /// The words of a single lane are uniform.
    pub fn new(start: Int<'b>, batch_lanes: u32, lanes: u32) -> Self {
        Self {
            memory: Memory::trusted(start, Sharing::Worker),
            row_bytes: batch_lanes * WORD_BYTES,
            lanes,
        }
    }

    pub fn is_single(self) -> bool {
        self.lanes == 1
    }

    fn offset(self, word: Int<'b>) -> Int<'b> {
        let lane = if self.is_single() { word.0.u32(0) } else { word.0.lane_index() };
        word * self.row_bytes + lane * WORD_BYTES
    }

    pub fn load(self, word: u32) -> Int<'b> {
        self.load_at(self.memory.base.0.u32(word))
    }

    /// `word` must be one of the query's in every lane.
    pub fn load_at(self, word: Int<'b>) -> Int<'b> {
        self.memory.load_u32(self.offset(word))
    }

    pub fn float(self, word: u32) -> Float<'b> {
        self.load(word).as_float()
    }

    pub fn vector(self, first: u32) -> Vector<'b> {
        [0, 1, 2].map(|axis| self.float(first + axis))
    }

    pub fn address(self, word: u32) -> Int<'b> {
        self.load(word).resize(Type::I64) | self.load(word + 1).resize(Type::I64) << u32::BITS
    }

    pub fn set(self, lanes: Bool<'b>, word: u32, value: Int<'b>) {
        self.set_at(lanes, lanes.0.u32(word), value);
    }

    pub fn set_at(self, lanes: Bool<'b>, word: Int<'b>, value: Int<'b>) {
        self.memory.store(self.offset(word), &[lanes.select(value, self.load_at(word)).1]);
    }

    pub fn set_address(self, lanes: Bool<'b>, word: u32, address: Int<'b>) {
        self.set(lanes, word, address.resize(Type::I32));
        self.set(lanes, word + 1, address.convert(Alu::HighWord, Type::I32));
    }

    /// The stack that all the lanes share winds through their part of its rows.
    fn shared_offset(self, depth: Int<'b>) -> Int<'b> {
        (depth / self.lanes + query::SHARED_STACK) * self.row_bytes
            + depth % self.lanes * WORD_BYTES
    }

    pub fn load_shared(self, depth: Int<'b>) -> Int<'b> {
        self.memory.load_u32(self.shared_offset(depth))
    }

    pub fn store_shared(self, depth: Int<'b>, entry: Int<'b>) {
        self.memory.store(self.shared_offset(depth), &[entry.1]);
    }
}

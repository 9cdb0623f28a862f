//! Values in memory as rows, each with one word for every lane, and loops that visit lanes one by one.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Value, types};
use cranepipe_ir::Type;

use crate::emit::{Emitter, Pointer, Registers};
use crate::value::Lanes;

impl Emitter<'_> {
    /// The byte offset of a register within a row that has a word for every lane.
    pub fn part_offset(&self, row: u32, part: usize) -> u32 {
        row * self.target.lanes * 4 + part as u32 * self.target.width.bytes()
    }

    pub fn store_row(&self, rows: Pointer, row: u32, registers: &[Value]) {
        for (part, &register) in registers.iter().enumerate() {
            self.store(register, rows.plus(self.part_offset(row, part)));
        }
    }

    pub fn load_row(&self, rows: Pointer, row: u32) -> Registers {
        let load =
            |part| self.load(self.target.width.words(), rows.plus(self.part_offset(row, part)));
        (0..self.target.parts()).map(load).collect()
    }

    /// Stores the lanes that are on, in memory that no other worker uses.
    pub fn blend_row(&self, rows: Pointer, row: u32, registers: &[Value], mask: &[Value]) {
        let mut blended = self.load_row(rows, row);
        for (part, register) in blended.iter_mut().enumerate() {
            *register = self.select(mask[part], registers[part], *register);
        }
        self.store_row(rows, row, &blended);
    }

    /// Puts a value in the spill area, from this row on.
    pub fn spill(&self, first_row: u32, value: &Lanes) {
        let rows = self.spill_area(first_row + value.ty.words());
        for (row, registers) in (first_row..).zip(self.rows(value)) {
            self.store_row(rows, row, &registers);
        }
    }

    /// The bits of one lane of a value that was spilled from this row on.
    pub fn load_lane(&self, lane: Pointer, row: u32, ty: Type) -> Value {
        let word = |word| self.load(types::I32, lane.plus(self.part_offset(row + word, 0)));
        if ty.words() == 2 { self.join_words(word(0), word(1)) } else { word(0) }
    }

    pub fn store_lane(&self, lane: Pointer, row: u32, bits: Value) {
        let words =
            if self.type_of(bits) == types::I64 { &self.split_words(bits)[..] } else { &[bits] };
        for (row, &word) in (row..).zip(words) {
            self.store(word, lane.plus(self.part_offset(row, 0)));
        }
    }

    /// Runs `body` on each lane that is on, lowest first. It gets a pointer to that lane's word in
    /// the first of `rows`.
    pub fn for_each_lane(&self, mask: &[Value], rows: Pointer, body: impl FnOnce(Pointer)) {
        let bits = self.bits(mask);
        let end = self.block([]);
        self.require(self.compare_with(IntCC::NotEqual, bits, 0), end, &[]);
        self.repeat(&[bits], |bits| {
            let lane = self.resize(self.unary(Opcode::Ctz, bits[0]), types::I64);
            let offset = self.scalar_with(Opcode::Ishl, lane, 2);
            body(Pointer { address: self.scalar(Opcode::Iadd, rows.address, offset), ..rows });
            // `bits & (bits - 1)` clears the lowest bit that is set.
            let rest =
                self.scalar(Opcode::Band, bits[0], self.scalar_with(Opcode::Isub, bits[0], 1));
            (self.compare_with(IntCC::NotEqual, rest, 0), Registers::from_slice(&[rest]))
        });
        self.jump(end, &[]);
        self.enter(end);
    }
}

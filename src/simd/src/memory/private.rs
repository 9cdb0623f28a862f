//! Private arrays. Each word is a row with a place for every lane, so a uniform index is one vector
//! move. Two more rows stand in for what is out of bounds.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Value};
use cranepipe_ir::{Alu, Bounds, Type};
use smallvec::smallvec;

use crate::Intrinsic;
use crate::emit::{Emitter, Pointer, Registers};
use crate::value::Lanes;

const SPARE_ROWS: usize = 2;
/// Up to this length, comparing a varying index with each row's beats a gather or a scatter.
const LONGEST_SEARCHED: u32 = 16;

pub struct PrivateMemory<'a, 'f> {
    pub emitter: &'a Emitter<'f>,
    pub start: Value,
    pub words: u32,
}

impl PrivateMemory<'_, '_> {
    pub fn bytes(words: u32, lanes: u32) -> usize {
        (words as usize + SPARE_ROWS) * lanes as usize * 4
    }

    /// The indices below this are in bounds for a value of this type.
    fn limit(&self, ty: Type) -> u32 {
        (self.words + 1).saturating_sub(ty.words())
    }

    fn row_shift(&self) -> u32 {
        (self.emitter.target.lanes * 4).ilog2()
    }

    /// A uniform boolean.
    fn is_inside(&self, ty: Type, index: Value, bounds: Bounds) -> Value {
        let emitter = self.emitter;
        let limit = self.limit(ty).into();
        match emitter.integer_of(index) {
            Some(index) => emitter.word((index < limit).into()),
            None if bounds == Bounds::Trusted => emitter.word(1),
            None => {
                emitter.truth_value(emitter.compare_with(IntCC::UnsignedLessThan, index, limit))
            }
        }
    }

    /// The row at a uniform index, or the first spare row.
    fn row(&self, ty: Type, index: Value, bounds: Bounds) -> Pointer {
        let emitter = self.emitter;
        if bounds == Bounds::Trusted
            && let Some((rest, term)) = emitter.without_small_term(index)
        {
            let offset = emitter.scalar_with(Opcode::Ishl, rest, self.row_shift().into());
            let first = Pointer::to(emitter.address(self.start, Opcode::Sextend, offset));
            return first.plus(term << self.row_shift());
        }
        let is_inside = self.is_inside(ty, index, bounds);
        let spare = emitter.word(self.words);
        let index = match emitter.integer_of(is_inside) {
            Some(0) => spare,
            Some(_) => index,
            None => emitter.scalar_operation(
                Alu::Select,
                Type::I32,
                Type::Bool,
                &[is_inside, index, spare],
            ),
        };
        let offset = emitter.scalar_with(Opcode::Ishl, index, self.row_shift().into());
        Pointer::to(emitter.address(self.start, Opcode::Uextend, offset))
    }

    /// For each part, its lanes' byte offsets and whether they are active and in bounds.
    fn places(
        &self,
        ty: Type,
        indices: &[Value],
        mask: &[Value],
    ) -> impl Iterator<Item = (Value, Value)> {
        let emitter = self.emitter;
        let limit = self.limit(ty);
        indices.iter().zip(mask).enumerate().map(move |(part, (&index, &mask))| {
            let own = emitter.vector_from(|lane| emitter.part_offset(0, part) + 4 * lane);
            let offsets = emitter.add(emitter.shift_by(Opcode::Ishl, index, self.row_shift()), own);
            (
                offsets,
                emitter
                    .and(mask, emitter.test(IntCC::UnsignedLessThan, index, emitter.vector(limit))),
            )
        })
    }

    fn lanes_at(&self, indices: &[Value], row: u32) -> Registers {
        indices
            .iter()
            .map(|&index| self.emitter.test(IntCC::Equal, index, self.emitter.vector(row)))
            .collect()
    }

    pub fn load(&self, ty: Type, index: &Lanes, bounds: Bounds, mask: &[Value]) -> Lanes {
        let emitter = self.emitter;
        let mut rows: Registers = if emitter.is_uniform(index.shape) {
            let row = self.row(ty, index.scalars[0], bounds);
            let is_inside =
                emitter.splat_part(Type::Bool, self.is_inside(ty, index.scalars[0], bounds))[0];
            let held = (0..ty.words()).flat_map(|word| emitter.load_row(row, word));
            held.map(|register| emitter.select(is_inside, register, emitter.vector(0))).collect()
        } else if self.words <= LONGEST_SEARCHED {
            let indices = emitter.row(index);
            let mut found =
                Registers::from_elem(emitter.vector(0), ty.words() as usize * mask.len());
            for row in 0..self.limit(ty) {
                let held = (0..ty.words())
                    .flat_map(|word| emitter.load_row(Pointer::to(self.start), row + word));
                let is_here = self.lanes_at(&indices, row);
                for ((found, held), &is_here) in
                    found.iter_mut().zip(held).zip(is_here.iter().cycle())
                {
                    *found = emitter.select(is_here, held, *found);
                }
            }
            found
        } else {
            let places: Vec<_> = self.places(ty, &emitter.row(index), mask).collect();
            let word = |word| {
                let base =
                    emitter.address_of(Pointer::to(self.start).plus(emitter.part_offset(word, 0)));
                places.iter().map(move |&(offsets, mask)| {
                    emitter.intrinsic(Intrinsic::Gather, &[base, offsets, mask])
                })
            };
            (0..ty.words()).flat_map(word).collect()
        };
        if ty == Type::Bool {
            for register in &mut rows {
                *register = emitter.is_set(*register);
            }
        }
        Lanes::varying(ty, emitter.parts_from_rows(ty, &rows))
    }

    pub fn store(&self, index: &Lanes, value: &Lanes, bounds: Bounds, mask: &[Value]) {
        let emitter = self.emitter;
        let ty = value.ty;
        let rows = emitter.rows(value);
        let start = Pointer::to(self.start);
        let blend = |first: Pointer, mask: &[Value]| {
            for (word, row) in (0..).zip(&rows) {
                emitter.blend_row(first, word, row, mask);
            }
        };
        if emitter.is_uniform(index.shape) {
            blend(self.row(ty, index.scalars[0], bounds), mask);
        } else if self.words <= LONGEST_SEARCHED {
            let indices = emitter.row(index);
            for row in 0..self.limit(ty) {
                let is_here = emitter.both(mask, &self.lanes_at(&indices, row));
                blend(start.plus(emitter.part_offset(row, 0)), &is_here);
            }
        } else {
            for (part, (offsets, mask)) in self.places(ty, &emitter.row(index), mask).enumerate() {
                for (word, row) in (0..).zip(&rows) {
                    let base = emitter.address_of(start.plus(emitter.part_offset(word, 0)));
                    emitter.call_intrinsic(Intrinsic::Scatter, &[base, offsets, row[part], mask]);
                }
            }
        }
    }

    pub fn clear(&self, mask: &[Value]) {
        let emitter = self.emitter;
        let end =
            emitter.address_of(Pointer::to(self.start).plus(emitter.part_offset(self.words, 0)));
        emitter.repeat(&[self.start], |row| {
            let zeros = Registers::from_elem(emitter.vector(0), mask.len());
            emitter.blend_row(Pointer::to(row[0]), 0, &zeros, mask);
            let next = emitter.address_of(Pointer::to(row[0]).plus(emitter.part_offset(1, 0)));
            (emitter.compare(IntCC::UnsignedLessThan, next, end), smallvec![next])
        });
    }
}

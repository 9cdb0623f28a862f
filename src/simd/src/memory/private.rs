//! Private arrays. Each word is a row with a place for every lane, so a uniform index is one vector
//! move. Two more rows stand in for what is out of bounds.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Value};
use cranepipe_ir::{Alu, Type};
use smallvec::smallvec;

use crate::Intrinsic;
use crate::emit::{Emitter, Pointer, Registers};
use crate::value::Lanes;

const SPARE_ROWS: usize = 2;
/// Up to this length, comparing a varying index with each row's beats a gather or a scatter.
const LONGEST_SEARCHED: u32 = 16;

pub struct PrivateMemory<'a, 'f> {
    pub e: &'a Emitter<'f>,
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
        (self.e.target.lanes * 4).ilog2()
    }

    /// A uniform boolean.
    fn is_inside(&self, ty: Type, index: Value) -> Value {
        let (e, limit) = (self.e, self.limit(ty).into());
        match e.integer_of(index) {
            Some(index) => e.word((index < limit).into()),
            None => e.truth_value(e.compare_with(IntCC::UnsignedLessThan, index, limit)),
        }
    }

    /// The row at a uniform index, or the first spare row.
    fn row(&self, ty: Type, index: Value) -> Pointer {
        let e = self.e;
        let (is_inside, spare) = (self.is_inside(ty, index), e.word(self.words));
        let index = match e.integer_of(is_inside) {
            Some(0) => spare,
            Some(_) => index,
            None => {
                e.scalar_operation(Alu::Select, Type::I32, Type::Bool, &[is_inside, index, spare])
            }
        };
        let offset = e.scalar_with(Opcode::Ishl, index, self.row_shift().into());
        Pointer(e.address(self.start, Opcode::Uextend, offset), 0)
    }

    /// For each part, its lanes' byte offsets and whether they are active and in bounds.
    fn places(
        &self,
        ty: Type,
        indices: &[Value],
        mask: &[Value],
    ) -> impl Iterator<Item = (Value, Value)> {
        let e = self.e;
        let limit = self.limit(ty);
        indices.iter().zip(mask).enumerate().map(move |(part, (&index, &mask))| {
            let own = e.vector_from(|lane| e.part_offset(0, part) + 4 * lane);
            let offsets = e.add(e.shift_by(Opcode::Ishl, index, self.row_shift()), own);
            (offsets, e.and(mask, e.test(IntCC::UnsignedLessThan, index, e.vector(limit))))
        })
    }

    fn lanes_at(&self, indices: &[Value], row: u32) -> Registers {
        indices.iter().map(|&index| self.e.test(IntCC::Equal, index, self.e.vector(row))).collect()
    }

    pub fn load(&self, ty: Type, index: &Lanes, mask: &[Value]) -> Lanes {
        let e = self.e;
        let mut rows: Registers = if e.is_uniform(index.shape) {
            let row = self.row(ty, index.scalars[0]);
            let is_inside = e.splat_part(Type::Bool, self.is_inside(ty, index.scalars[0]))[0];
            let held = (0..ty.words()).flat_map(|word| e.load_row(row, word));
            held.map(|register| e.select(is_inside, register, e.vector(0))).collect()
        } else if self.words <= LONGEST_SEARCHED {
            let indices = e.row(index);
            let mut found = Registers::from_elem(e.vector(0), ty.words() as usize * mask.len());
            for row in 0..self.limit(ty) {
                let held =
                    (0..ty.words()).flat_map(|word| e.load_row(Pointer(self.start, 0), row + word));
                for ((found, held), &is_here) in
                    found.iter_mut().zip(held).zip(self.lanes_at(&indices, row).iter().cycle())
                {
                    *found = e.select(is_here, held, *found);
                }
            }
            found
        } else {
            let places: Vec<_> = self.places(ty, &e.row(index), mask).collect();
            let word = |word| {
                let base = e.address_of(Pointer(self.start, 0).plus(e.part_offset(word, 0)));
                places.iter().map(move |&(offsets, mask)| {
                    e.intrinsic(Intrinsic::Gather, &[base, offsets, mask])
                })
            };
            (0..ty.words()).flat_map(word).collect()
        };
        if ty == Type::Bool {
            rows.iter_mut().for_each(|register| *register = e.is_set(*register));
        }
        Lanes::varying(ty, e.parts_from_rows(ty, &rows))
    }

    pub fn store(&self, index: &Lanes, value: &Lanes, mask: &[Value]) {
        let (e, ty) = (self.e, value.ty);
        let rows = e.rows(value);
        let start = Pointer(self.start, 0);
        let blend = |first: Pointer, mask: &[Value]| {
            (0..).zip(&rows).for_each(|(word, row)| e.blend_row(first, word, row, mask))
        };
        if e.is_uniform(index.shape) {
            blend(self.row(ty, index.scalars[0]), mask);
        } else if self.words <= LONGEST_SEARCHED {
            let indices = e.row(index);
            for row in 0..self.limit(ty) {
                blend(
                    start.plus(e.part_offset(row, 0)),
                    &e.both(mask, &self.lanes_at(&indices, row)),
                );
            }
        } else {
            for (part, (offsets, mask)) in self.places(ty, &e.row(index), mask).enumerate() {
                for (word, row) in (0..).zip(&rows) {
                    let base = e.address_of(start.plus(e.part_offset(word, 0)));
                    e.call_intrinsic(Intrinsic::Scatter, &[base, offsets, row[part], mask]);
                }
            }
        }
    }

    pub fn clear(&self, mask: &[Value]) {
        let e = self.e;
        let end = e.address_of(Pointer(self.start, 0).plus(e.part_offset(self.words, 0)));
        e.repeat(&[self.start], |row| {
            e.blend_row(
                Pointer(row[0], 0),
                0,
                &Registers::from_elem(e.vector(0), mask.len()),
                mask,
            );
            let next = e.address_of(Pointer(row[0], 0).plus(e.part_offset(1, 0)));
            (e.compare(IntCC::UnsignedLessThan, next, end), smallvec![next])
        });
    }
}

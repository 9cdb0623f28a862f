//! Shifts, bitwise logic, bit fields and bit counts, at every width.

use cranepipe_ir::{Alu, Int, Operand, Type, Typed, Values};
use rspirv::spirv::Op;

use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::operands::Class;
use crate::translator::{Operation, Translator};

/// The low and high words of an `I64`.
pub fn halves(value: Int<'_>) -> [Int<'_>; 2] {
    [value.resize(Type::I32), value.convert(Alu::HighWord, Type::I32)]
}

/// How many bits are set, as an `I32`.
pub fn count_ones(value: Int<'_>) -> Int<'_> {
    if value.ty() == Type::I64 {
        let [low, high] = halves(value);
        return count_ones(low) + count_ones(high);
    }
    value.resize(Type::I32).unary(Alu::PopCount)
}

/// The index of the highest bit that is set, or -1, as an `I32`.
pub fn highest_bit(value: Int<'_>) -> Int<'_> {
    if value.ty() == Type::I64 {
        let [low, high] = halves(value);
        return high.ne(0).select(highest_bit(high) + 32, highest_bit(low));
    }
    31 - value.resize(Type::I32).unary(Alu::LeadingZeros)
}

/// The index of the lowest bit that is set, or -1, as an `I32`.
pub fn lowest_bit(value: Int<'_>) -> Int<'_> {
    // A number and its negation share only their lowest set bit.
    highest_bit(value & -value)
}

/// The low `count` bits, in the type of `like`.
fn low_bits<'b>(like: Int<'b>, count: Int<'b>) -> Int<'b> {
    let ones = u64::MAX.like(like);
    count.lt(like.ty().bits()).select(!(ones << count), ones)
}

/// Reverses the bits by swapping neighbouring bits, then pairs, and so on up to the two halves.
fn reverse(mut value: Int<'_>) -> Int<'_> {
    let bits = value.ty().bits();
    for step in (0..bits.ilog2() - 1).map(|level| 1_u32 << level) {
        // The lower group of each pair: 0x5555…, 0x3333…, 0x0f0f… and so on.
        let lower = u64::MAX / ((1 << step) + 1);
        value = ((value >> step) & lower) | ((value & lower) << step);
    }
    (value >> (bits / 2)) | (value << (bits / 2))
}

impl Translator<'_> {
    pub fn bit_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        let Operation { op, args, .. } = operation;
        match op {
            Op::BitwiseAnd => self.each_integer(args, |[a, b]| (a & b).value()),
            Op::BitwiseOr => self.each_integer(args, |[a, b]| (a | b).value()),
            Op::BitwiseXor => self.each_integer(args, |[a, b]| (a ^ b).value()),
            Op::Not => self.each_integer(args, |[a]| (!a).value()),
            Op::ShiftLeftLogical => self.shift(Alu::Shl, args),
            Op::ShiftRightLogical => self.shift(Alu::UShr, args),
            Op::ShiftRightArithmetic => self.shift(Alu::SShr, args),
            Op::BitReverse => self.each_integer(args, |[a]| reverse(a).value()),
            Op::BitCount => {
                let ty = self.result_component(operation, Class::Integer)?;
                self.each_integer(args, |[a]| count_ones(a).resize(ty).value())
            }
            Op::BitFieldInsert => {
                let [_, _, offset, count] = take(args)?;
                let offset = self.word(offset)?;
                let count = self.word(count)?;
                self.each_integer(args, |[base, insert]| {
                    let field = low_bits(base, count) << offset;
                    ((base & !field) | ((insert << offset) & field)).value()
                })
            }
            Op::BitFieldUExtract | Op::BitFieldSExtract => {
                let [_, offset, count] = take(args)?;
                let offset = self.word(offset)?;
                let count = self.word(count)?;
                self.each_integer(args, |[base]| {
                    if op == Op::BitFieldUExtract {
                        return ((base >> offset) & low_bits(base, count)).value();
                    }
                    let unused = base.ty().bits() as i32 - count;
                    count.ne(0).select((base << (unused - offset)).signed_shr(unused), 0).value()
                })
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn shift(&self, op: Alu, args: &[u32]) -> Outcome<Values> {
        let [base, count] = take(args)?;
        let bases = self.components(base, Class::Integer)?;
        let counts = self.components(count, Class::Integer)?;
        require(
            bases.len() == counts.len(),
            Problem::Expected(count, "as long as the first operand"),
        )?;
        let shift = |(base, count)| {
            self.builder.alu(op, &[base, Int(self.builder, count).resize(Type::I32).value()])
        };
        Ok(bases.into_iter().zip(counts).map(shift).collect())
    }
}

//! Operations on 64-bit integers, held as a vector of low words and one of high words. That keeps one
//! mask layout for every type.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Value, types};
use cranepipe_ir::{Alu, Type};

use super::shift_opcode;
use crate::Intrinsic;
use crate::emit::Emitter;
use crate::value::Part;

impl Emitter<'_> {
    pub fn add_long(&self, a: Part, b: Part) -> Part {
        let low = self.add(a[0], b[0]);
        // A mask is minus one where it is on.
        let carries = self.test(IntCC::UnsignedLessThan, low, a[0]);
        [low, self.sub(self.add(a[1], b[1]), carries)]
    }

    /// An operation with one operand ignores `b`.
    pub(super) fn long_operation(&self, op: Alu, a: Part, b: Part) -> Part {
        if let Some(opcode) = shift_opcode(op) {
            return self.shift_long(opcode, a, b[0]);
        }
        let signed = IntCC::SignedLessThan;
        let unsigned = IntCC::UnsignedLessThan;
        let pick = |mask| self.select_part(Type::I64, mask, a, b);
        let is_equal =
            || self.and(self.test(IntCC::Equal, a[0], b[0]), self.test(IntCC::Equal, a[1], b[1]));
        match op {
            Alu::Add => self.add_long(a, b),
            Alu::Sub => {
                let low = self.sub(a[0], b[0]);
                let high = self.sub(a[1], b[1]);
                // A mask is minus one where it is on.
                let borrows = self.test(unsigned, a[0], b[0]);
                [low, self.add(high, borrows)]
            }
            Alu::Mul => {
                let crossed = self.add(self.mul(a[0], b[1]), self.mul(a[1], b[0]));
                let carried = self.intrinsic(Intrinsic::MulHighUnsigned, &[a[0], b[0]]);
                [self.mul(a[0], b[0]), self.add(crossed, carried)]
            }
            Alu::And | Alu::Or | Alu::Xor | Alu::Not => {
                [0, 1].map(|word| self.word_operation(op, a[word], b[word]))
            }
            Alu::UMin => pick(self.is_less(unsigned, a, b)),
            Alu::UMax => pick(self.is_less(unsigned, b, a)),
            Alu::SMin => pick(self.is_less(signed, a, b)),
            Alu::SMax => pick(self.is_less(signed, b, a)),
            Alu::Equal => [is_equal(); 2],
            Alu::NotEqual => [self.not(is_equal()); 2],
            Alu::ULess => [self.is_less(unsigned, a, b); 2],
            Alu::SLess => [self.is_less(signed, a, b); 2],
            Alu::ULessEqual => [self.not(self.is_less(unsigned, b, a)); 2],
            Alu::SLessEqual => [self.not(self.is_less(signed, b, a)); 2],
            Alu::UConvert | Alu::SConvert => a,
            Alu::HighWord => [a[1]; 2],
            Alu::UDiv | Alu::SDiv | Alu::URem | Alu::SRem => self.lane_by_lane(op, a, b),
            _ => unreachable!("{op:?} on 64-bit integers should have been expanded"),
        }
    }

    fn is_less(&self, high_order: IntCC, a: Part, b: Part) -> Value {
        let by_low = self.and(
            self.test(IntCC::Equal, a[1], b[1]),
            self.test(IntCC::UnsignedLessThan, a[0], b[0]),
        );
        self.or(self.test(high_order, a[1], b[1]), by_low)
    }

    fn shift_long(&self, opcode: Opcode, [low, high]: Part, counts: Value) -> Part {
        // Bits leave the `source` word and enter the `sink` word.
        let (source, sink, along, against) = match opcode {
            Opcode::Ishl => (low, high, Opcode::Ishl, Opcode::Ushr),
            _ => (high, low, Opcode::Ushr, Opcode::Ishl),
        };
        // Shifts count modulo 32, so `!count` is `31 - count`. A far shift is one by 32 or more.
        let (complement, is_far) = match self.word_of(counts) {
            Some(count) => (self.vector(!count), self.mask_from(|_| count & 32 != 0)),
            None => (self.not(counts), self.is_set(self.and(counts, self.vector(32)))),
        };
        let shifted = self.shift(opcode, source, counts);
        // In two steps, since a count of zero must move none of the 32 bits across.
        let crossing = self.shift(against, self.shift_by(against, source, 1), complement);
        let near = self.or(self.shift(along, sink, counts), crossing);
        let fill =
            if opcode == Opcode::Sshr { self.shift_by(opcode, source, 31) } else { self.vector(0) };
        let source = self.select(is_far, fill, shifted);
        let sink = self.select(is_far, shifted, near);
        if opcode == Opcode::Ishl { [source, sink] } else { [sink, source] }
    }

    /// For an operation with no vector form: both operands go to memory, and each lane is done in turn.
    fn lane_by_lane(&self, op: Alu, a: Part, b: Part) -> Part {
        let rows = self.spill_area(4);
        let word = |row| self.part_offset(row, 0);
        for (row, register) in (0..).zip([a, b].concat()) {
            self.store(register, rows.plus(word(row)));
        }
        let mut first_part = self.all_on();
        first_part[1..].fill(self.vector(0));
        self.for_each_lane(&first_part, rows, |lane| {
            let operands = [0, 2].map(|row| self.load_lane(lane, row, Type::I64));
            self.store_lane(lane, 0, self.scalar_operation(op, Type::I64, Type::I64, &operands));
        });
        [0, 1].map(|row| self.load(self.target.width.vector_of(types::I32), rows.plus(word(row))))
    }
}

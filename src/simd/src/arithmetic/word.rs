//! Operations on vectors of 32-bit integers and on masks.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, Opcode, Value, types};
use cranepipe_ir::{Alu, Type};

use super::{integer_condition, integer_opcode, shift_opcode};
use crate::Intrinsic;
use crate::emit::Emitter;
use crate::value::Part;

const SIGN: u32 = 1 << 31;

impl Emitter<'_> {
    /// An operation with one operand ignores `b`.
    pub fn word_operation(&self, op: Alu, a: Value, b: Value) -> Value {
        if let Some(opcode) = integer_opcode(op) {
            return self.binary(opcode, self.words(a), self.words(b));
        }
        if let Some(opcode) = shift_opcode(op) {
            return self.shift(opcode, a, b);
        }
        if let Some(condition) = integer_condition(op) {
            return self.test(condition, a, b);
        }
        let as_lanes =
            |element: ir::Type, register| self.cast(register, self.target.width.vector_of(element));
        let packed =
            |opcode, element| self.binary(opcode, as_lanes(element, a), as_lanes(element, b));
        let constant = || self.word_of(b).expect("the operand is a constant");
        let shift_halves =
            |opcode| self.binary(opcode, as_lanes(types::I16, a), self.word(constant()));
        match op {
            Alu::Not => self.not(a),
            Alu::UConvert | Alu::SConvert => a,
            Alu::UMulHigh => self.intrinsic(Intrinsic::MulHighUnsigned, &[a, b]),
            Alu::SMulHigh => self.intrinsic(Intrinsic::MulHighSigned, &[a, b]),
            Alu::UDiv | Alu::SDiv => self.divide_words(op == Alu::SDiv, a, b),
            Alu::URem | Alu::SRem => {
                self.sub(a, self.mul(self.divide_words(op == Alu::SRem, a, b), b))
            }
            Alu::PopCount => self.intrinsic(Intrinsic::PopCount, &[a]),
            Alu::LeadingZeros => self.intrinsic(Intrinsic::LeadingZeros, &[a]),
            Alu::Add16x2 => packed(Opcode::Iadd, types::I16),
            Alu::Sub16x2 => packed(Opcode::Isub, types::I16),
            Alu::Mul16x2 => packed(Opcode::Imul, types::I16),
            Alu::UAddSaturate8x4 => packed(Opcode::UaddSat, types::I8),
            Alu::Shl16x2 => shift_halves(Opcode::Ishl),
            Alu::UShr16x2 => shift_halves(Opcode::Ushr),
            Alu::UMulHigh16x2 => self.intrinsic(Intrinsic::UMulHigh16x2, &[a, b]),
            Alu::MulRound16x2 => self.intrinsic(Intrinsic::MulRound16x2, &[a, b]),
            Alu::Dot16x2 => self.intrinsic(Intrinsic::Dot16x2, &[a, b]),
            Alu::ShuffleBytes => {
                // Each selector keeps its byte number and its "give zero" bit. The intrinsic counts
                // bytes from the start of 128 bits, so each lane adds the place of its own first byte.
                let selectors = constant() & 0x8383_8383;
                let selectors = self.vector_from(|lane| selectors + lane % 4 * 0x0404_0404);
                self.intrinsic(Intrinsic::ShuffleBytes, &[a, selectors])
            }
            _ => unreachable!("{op:?} does not take words to words"),
        }
    }

    pub(super) fn convert_word(&self, op: Alu, ty: Type, a: Value) -> Part {
        match (op, ty) {
            (Alu::UConvert, _) => [a, self.vector(0)],
            (Alu::SConvert, _) => [a, self.shift_by(Opcode::Sshr, a, 31)],
            (Alu::SToFloat, Type::F64) => self.words_to_doubles(a),
            (Alu::SToFloat, _) => {
                [self.unary_to(Opcode::FcvtFromSint, self.target.width.floats(), self.words(a)); 2]
            }
            (Alu::HalfBitsToFloat, _) => [self.intrinsic(Intrinsic::HalfBitsToFloat, &[a]); 2],
            _ => unreachable!("{op:?} to {ty:?} should have been expanded"),
        }
    }

    fn words_to_doubles(&self, a: Value) -> Part {
        [Intrinsic::LowerWordsToDoubles, Intrinsic::UpperWordsToDoubles]
            .map(|half| self.intrinsic(half, &[a]))
    }

    /// A double's quotient of two 32-bit integers never rounds up to the next integer, so its integer
    /// part is exact. Unsigned values go through the signed conversions with a bias of 2^31.
    fn divide_words(&self, is_signed: bool, a: Value, b: Value) -> Value {
        let bias = || self.constant(Type::F64, f64::from(SIGN).to_bits()).parts[0];
        let double = |op, args: &[Part]| self.float_operation(op, Type::F64, args);
        let widen = |words| match is_signed {
            true => self.words_to_doubles(words),
            false => double(
                Alu::FAdd,
                &[self.words_to_doubles(self.xor(words, self.vector(SIGN))), bias()],
            ),
        };
        let exact = double(Alu::FDiv, &[widen(a), widen(b)]);
        let quotient = if is_signed {
            double(Alu::TruncToWord, &[exact])[0]
        } else {
            let biased = double(Alu::FSub, &[double(Alu::Floor, &[exact]), bias()]);
            self.xor(double(Alu::TruncToWord, &[biased])[0], self.vector(SIGN))
        };
        self.select(self.test(IntCC::Equal, b, self.vector(0)), self.vector(u32::MAX), quotient)
    }
}

//! Integer and boolean operations in scalar registers.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Opcode, Value};
use cranepipe_ir::{Alu, Type};

use super::{integer_condition, integer_opcode, shift_opcode};
use crate::emit::Emitter;

impl Emitter<'_> {
    pub fn scalar_operation(&self, op: Alu, ty: Type, operand: Type, args: &[Value]) -> Value {
        let a = args[0];
        let b = args[args.len() - 1];
        if let Some(opcode) = integer_opcode(op).or(shift_opcode(op)) {
            return self.scalar(opcode, a, b);
        }
        if let Some(condition) = integer_condition(op) {
            return self.truth_value(self.compare(condition, a, b));
        }
        match op {
            Alu::Not if ty == Type::Bool => self.scalar_with(Opcode::Bxor, a, 1),
            Alu::Not => self.unary(Opcode::Bnot, a),
            Alu::UMulHigh => self.binary(Opcode::Umulhi, a, b),
            Alu::SMulHigh => self.binary(Opcode::Smulhi, a, b),
            Alu::UDiv | Alu::SDiv => self.divide(op == Alu::SDiv, a, b),
            Alu::URem | Alu::SRem => {
                let quotient = self.divide(op == Alu::SRem, a, b);
                self.binary(Opcode::Isub, a, self.binary(Opcode::Imul, quotient, b))
            }
            Alu::PopCount => self.unary(Opcode::Popcnt, a),
            Alu::LeadingZeros => self.unary(Opcode::Clz, a),
            Alu::Select => match self.condition(a) {
                (condition, false) => self.choose(condition, args[1], args[2]),
                (condition, true) => self.choose(condition, args[2], args[1]),
            },
            Alu::UConvert | Alu::SConvert | Alu::Bitcast if ty == operand => a,
            Alu::UConvert if ty == Type::I64 => self.extend(Opcode::Uextend, a),
            Alu::SConvert if ty == Type::I64 => self.extend(Opcode::Sextend, a),
            Alu::UConvert | Alu::SConvert => self.split_words(a)[0],
            Alu::HighWord => self.split_words(a)[1],
            _ => unreachable!("{op:?} has no scalar form"),
        }
    }

    /// The processor traps on a zero divisor and on overflow, so those never reach it.
    fn divide(&self, is_signed: bool, a: Value, b: Value) -> Value {
        let constant = |bits| self.integer(self.type_of(a), bits);
        let is = |bits| self.compare_with(IntCC::Equal, b, bits);
        let divisor = self.choose(is(0), constant(1), b);
        let quotient = if is_signed {
            let quotient =
                self.binary(Opcode::Sdiv, a, self.choose(is(u64::MAX), constant(1), divisor));
            let negated = self.binary(Opcode::Isub, constant(0), a);
            self.choose(is(u64::MAX), negated, quotient)
        } else {
            self.binary(Opcode::Udiv, a, divisor)
        };
        self.choose(is(0), constant(u64::MAX), quotient)
    }
}

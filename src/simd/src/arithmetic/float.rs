//! Operations on vectors of floats and of doubles.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{InstBuilder, Opcode, Value};
use cranepipe_ir::{Alu, Type, Typing};

use crate::Intrinsic;
use crate::emit::{Emitter, Registers};
use crate::value::Part;

impl Emitter<'_> {
    pub fn float_operation(&self, op: Alu, operand: Type, args: &[Part]) -> Part {
        let is_double = operand == Type::F64;
        let a = args[0];
        let one = |intrinsic, args: &[Value]| [self.intrinsic(intrinsic, args); 2];
        match op {
            _ if op.typing() == Typing::FloatCompare => {
                [self.compare_floats(op, is_double, a, args[1]); 2]
            }
            Alu::FConvert if is_double => one(Intrinsic::DoublesToFloats, &a),
            Alu::FConvert => [Intrinsic::LowerFloatsToDoubles, Intrinsic::UpperFloatsToDoubles]
                .map(|half| self.intrinsic(half, &a[..1])),
            Alu::TruncToWord if is_double => one(Intrinsic::TruncDoublesToWords, &a),
            Alu::TruncToWord => one(Intrinsic::TruncFloatToWord, &a[..1]),
            Alu::FloatToS | Alu::FloatToU => {
                let width = self.target.width;
                let opcode =
                    if op == Alu::FloatToS { Opcode::FcvtToSintSat } else { Opcode::FcvtToUintSat };
                [self.unary_to(opcode, width.words(), self.cast(a[0], width.floats())); 2]
            }
            Alu::RoundToWord => one(Intrinsic::RoundFloatToWord, &a[..1]),
            Alu::FloatToHalfBits => one(Intrinsic::FloatToHalfBits, &a[..1]),
            _ => {
                let lower = self.float_arithmetic(op, is_double, args, 0);
                let halves_differ = is_double && args.iter().any(|part| part[0] != part[1]);
                let upper = if halves_differ {
                    self.float_arithmetic(op, is_double, args, 1)
                } else {
                    lower
                };
                [lower, upper]
            }
        }
    }

    fn float_arithmetic(&self, op: Alu, is_double: bool, args: &[Part], half: usize) -> Value {
        let width = self.target.width;
        let ty = if is_double { width.doubles() } else { width.floats() };
        let args: Registers = args.iter().map(|part| self.cast(part[half], ty)).collect();
        let opcode = match op {
            Alu::FMin if is_double => return self.intrinsic(Intrinsic::MinDouble, &args),
            Alu::FMax if is_double => return self.intrinsic(Intrinsic::MaxDouble, &args),
            Alu::FMin => return self.intrinsic(Intrinsic::MinFloat, &args),
            Alu::FMax => return self.intrinsic(Intrinsic::MaxFloat, &args),
            Alu::Fma => return self.with(|builder| builder.ins().fma(args[0], args[1], args[2])),
            Alu::FAdd => Opcode::Fadd,
            Alu::FSub => Opcode::Fsub,
            Alu::FMul => Opcode::Fmul,
            Alu::FDiv => Opcode::Fdiv,
            Alu::FNeg => Opcode::Fneg,
            Alu::FAbs => Opcode::Fabs,
            Alu::Sqrt => Opcode::Sqrt,
            Alu::Floor => Opcode::Floor,
            Alu::Ceil => Opcode::Ceil,
            Alu::Trunc => Opcode::Trunc,
            Alu::RoundEven => Opcode::Nearest,
            _ => unreachable!("{op:?} on floats should have been expanded"),
        };
        match args[..] {
            [a, b] => self.binary(opcode, a, b),
            _ => self.unary(opcode, args[0]),
        }
    }

    fn compare_floats(&self, op: Alu, is_double: bool, a: Part, b: Part) -> Value {
        let (condition, on_doubles) = match op {
            Alu::FEqual => (FloatCC::Equal, Intrinsic::DoublesEqual),
            Alu::FLess => (FloatCC::LessThan, Intrinsic::DoublesLess),
            Alu::FLessEqual => (FloatCC::LessThanOrEqual, Intrinsic::DoublesLessEqual),
            _ => (FloatCC::Unordered, Intrinsic::DoublesUnordered),
        };
        if is_double {
            return self.intrinsic(on_doubles, &[a[0], a[1], b[0], b[1]]);
        }
        let [a, b] = [a, b].map(|part| self.cast(part[0], self.target.width.floats()));
        self.with(|builder| builder.ins().fcmp(condition, a, b))
    }
}

//! The per-lane operations of the shader IR, by the registers that they run in.

mod float;
mod long;
mod scalar;
mod word;

use cranelift_codegen::ir::Opcode;
use cranelift_codegen::ir::condcodes::IntCC;
use cranepipe_ir::{Alu, Type};

use crate::emit::Emitter;
use crate::value::Part;

impl Emitter<'_> {
    /// `operand` is the first operand's type, and `ty` the result's.
    pub fn vector_operation(&self, op: Alu, ty: Type, operand: Type, args: &[Part]) -> Part {
        match (op, operand) {
            (Alu::Select, _) => self.select_part(ty, args[0][0], args[1], args[2]),
            (Alu::Bitcast, _) => self.part_from_words(ty, self.part_to_words(operand, args[0])),
            (_, Type::F32 | Type::F64) => self.float_operation(op, operand, args),
            (_, Type::I64) => self.long_operation(op, args[0], args[args.len() - 1]),
            _ if ty != Type::I32 && ty != Type::Bool => self.convert_word(op, ty, args[0][0]),
            _ => [self.word_operation(op, args[0][0], args[args.len() - 1][0]); 2],
        }
    }
}

/// The Cranelift opcode that does the same to scalars and to vectors of words.
fn integer_opcode(op: Alu) -> Option<Opcode> {
    Some(match op {
        Alu::Add => Opcode::Iadd,
        Alu::Sub => Opcode::Isub,
        Alu::Mul => Opcode::Imul,
        Alu::UMin => Opcode::Umin,
        Alu::UMax => Opcode::Umax,
        Alu::SMin => Opcode::Smin,
        Alu::SMax => Opcode::Smax,
        Alu::And => Opcode::Band,
        Alu::Or => Opcode::Bor,
        Alu::Xor => Opcode::Bxor,
        _ => return None,
    })
}

fn shift_opcode(op: Alu) -> Option<Opcode> {
    Some(match op {
        Alu::Shl => Opcode::Ishl,
        Alu::UShr => Opcode::Ushr,
        Alu::SShr => Opcode::Sshr,
        _ => return None,
    })
}

fn integer_condition(op: Alu) -> Option<IntCC> {
    Some(match op {
        Alu::Equal => IntCC::Equal,
        Alu::NotEqual => IntCC::NotEqual,
        Alu::ULess => IntCC::UnsignedLessThan,
        Alu::ULessEqual => IntCC::UnsignedLessThanOrEqual,
        Alu::SLess => IntCC::SignedLessThan,
        Alu::SLessEqual => IntCC::SignedLessThanOrEqual,
        _ => return None,
    })
}

//! Simplifies operations as they are built.

use crate::{Alu, Builder, Type, Value};

/// A value that equals the operation's result for all operands, if a simpler one is known.
pub(crate) fn simplify(builder: &Builder, op: Alu, ty: Type, args: &[Value]) -> Option<Value> {
    match op {
        Alu::Select => builder
            .constant_of(args[0])
            .map(|taken| args[2 - taken as usize]),
        Alu::Bitcast | Alu::UConvert | Alu::SConvert | Alu::FConvert => {
            (builder.type_of(args[0]) == ty).then_some(args[0])
        }
        _ => None,
    }
}

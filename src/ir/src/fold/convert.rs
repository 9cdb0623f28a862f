//! Folds conversions.

use super::float::bounds;
use super::logic::within;
use crate::facts::Facts;
use crate::{Alu, Builder, Type, Value};

const HIGH_WORD: u64 = 0xffff_ffff_0000_0000;

pub(super) fn conversion(
    builder: &Builder,
    op: Alu,
    from: Type,
    to: Type,
    value: Value,
) -> Option<Value> {
    let definition = builder.definition(value);
    let inner = definition.args[0];
    let convert = |op, value| Some(builder.convert(op, value, to));
    let is_natural = definition.facts.is_natural(from);
    let narrows = to.bits() < from.bits();
    let shifted_by_word =
        |op| builder.with_constant(value, op).is_some_and(|(_, count)| count == 32);
    match (op, definition.op) {
        (Alu::Bitcast | Alu::UConvert | Alu::SConvert | Alu::FConvert, _) if from == to => {
            Some(value)
        }
        (Alu::Bitcast, Some(Alu::Bitcast)) => convert(op, inner),
        (Alu::SConvert, _) if narrows || is_natural => convert(Alu::UConvert, value),
        (Alu::UConvert | Alu::SConvert, Some(earlier @ (Alu::UConvert | Alu::SConvert))) => {
            let extended = builder.type_of(inner).bits() < from.bits();
            (narrows || extended && earlier == op).then(|| builder.convert(earlier, inner, to))
        }
        (Alu::UConvert, _) if to == Type::I32 && shifted_by_word(Alu::UShr) => {
            convert(Alu::HighWord, inner)
        }
        (Alu::UConvert, _) if narrows => convert(op, within(builder, value, to.mask())?),
        (Alu::HighWord, _) if shifted_by_word(Alu::Shl) => convert(Alu::UConvert, inner),
        (Alu::HighWord, _) => convert(op, within(builder, value, HIGH_WORD)?),
        (Alu::FConvert, Some(Alu::FConvert)) if builder.type_of(inner).bits() < from.bits() => {
            convert(op, inner)
        }
        (Alu::UToFloat, _) if is_natural => convert(Alu::SToFloat, value),
        (Alu::SToFloat, _) if from == Type::I64 && definition.facts.is_natural(Type::I32) => {
            convert(op, builder.convert(Alu::UConvert, value, Type::I32))
        }
        (Alu::HalfBitsToFloat, _) => convert(op, within(builder, value, 0xffff)?),
        (Alu::FloatToU | Alu::FloatToS, _) if to == Type::I32 && from != Type::F16 => {
            let (low, high) = bounds(builder, value)?;
            let lowest = if op == Alu::FloatToU { 0.0 } else { i32::MIN.into() };
            if low < lowest || high > i32::MAX.into() {
                return None;
            }
            let whole = convert(Alu::TruncToWord, value)?;
            if low >= 0.0 {
                builder.learn(whole, Facts::between(low as u64, high as u64));
            }
            Some(whole)
        }
        _ => None,
    }
}

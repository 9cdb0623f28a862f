//! Spells out the operations that lowering does not implement. No type here is narrow.

use crate::{Alu, Builder, Float, Int, Type, Typed, Value};

const TWO_TO_31: f64 = 2_147_483_648.0;
const TWO_TO_32: f64 = 2.0 * TWO_TO_31;

pub(super) fn unsupported(
    builder: &Builder,
    op: Alu,
    from: Type,
    to: Type,
    a: Value,
    b: Value,
) -> Option<Value> {
    let (int, float) = (Int(builder, a), Float(builder, a));
    Some(match (op, from, to) {
        (Alu::UMulHigh, Type::I64, _) => unsigned_high_product(int, Int(builder, b)).1,
        (Alu::SMulHigh, Type::I64, _) => {
            let other = Int(builder, b);
            let corrections = (int.signed_shr(63) & other) + (other.signed_shr(63) & int);
            (unsigned_high_product(int, other) - corrections).1
        }
        (Alu::UToFloat, Type::I32, Type::F32) => {
            (int >> 16).signed_to_f32().mul_add(65536.0, (int & 0xffff).signed_to_f32()).1
        }
        (Alu::UToFloat, Type::I32, _) => {
            ((int ^ i32::MIN).convert::<Float>(Alu::SToFloat, to) + TWO_TO_31).1
        }
        (Alu::UToFloat | Alu::SToFloat, Type::I64, _) => long_to_float(op, int, to).1,
        (Alu::FloatToS, _, Type::I32) => {
            let saturated =
                float.ge(TWO_TO_31).select(builder.i32(i32::MAX), float.trunc_to_word());
            float.is_nan().select(builder.u32(0), saturated).1
        }
        (Alu::FloatToU, _, Type::I32) => to_unsigned_word(float.max(0.0)).1,
        (Alu::FloatToU | Alu::FloatToS, _, _) => {
            to_long(op, float.convert(Alu::FConvert, Type::F64)).1
        }
        _ => return None,
    })
}

fn unsigned_high_product<'b>(a: Int<'b>, b: Int<'b>) -> Int<'b> {
    let (a_low, a_high, b_low, b_high) = (a & u32::MAX, a >> 32, b & u32::MAX, b >> 32);
    let first = a_high * b_low + ((a_low * b_low) >> 32);
    let second = a_low * b_high + (first & u32::MAX);
    a_high * b_high + (first >> 32) + (second >> 32)
}

fn long_to_float(op: Alu, mut value: Int<'_>, to: Type) -> Float<'_> {
    if to == Type::F32 {
        // Beyond a double's 53 digits, round to odd so that only the last rounding counts.
        const LOST: u64 = 0x7ff;
        let high: Int = value.convert(Alu::HighWord, Type::I32);
        let is_large =
            if op == Alu::UToFloat { high.ge(1 << 21) } else { (high + (1 << 21)).ge(1 << 22) };
        value = is_large.select((value | ((value & LOST) + LOST)) & !LOST, value);
    }
    let high: Float = value.convert::<Int>(Alu::HighWord, Type::I32).convert(op, Type::F64);
    let low: Float = value.resize(Type::I32).convert(Alu::UToFloat, Type::F64);
    high.mul_add(TWO_TO_32, low).convert(Alu::FConvert, to)
}

/// `value` is neither negative nor a NaN.
fn to_unsigned_word(value: Float<'_>) -> Int<'_> {
    // From 2^31 the plain conversion gives just the top bit, and the second gives the rest.
    let plain = value.trunc_to_word();
    let whole = plain | ((value - TWO_TO_31).trunc_to_word() & plain.signed_shr(31));
    value.ge(TWO_TO_32).select(value.0.u32(u32::MAX), whole)
}

fn to_long(op: Alu, value: Float<'_>) -> Int<'_> {
    let builder = value.0;
    let (lowest, limit, largest) = match op {
        Alu::FloatToU => (0.0, TWO_TO_32 * TWO_TO_32, u64::MAX),
        _ => (-TWO_TO_31 * TWO_TO_32, TWO_TO_31 * TWO_TO_32, i64::MAX as u64),
    };
    let whole = value.max(lowest).trunc();
    let high = (whole / TWO_TO_32).floor();
    let low = high.mul_add(-TWO_TO_32, whole);
    let high = if op == Alu::FloatToU { to_unsigned_word(high) } else { high.trunc_to_word() };
    let joined = (high.resize(Type::I64) << 32) | to_unsigned_word(low).resize(Type::I64);
    value.is_nan().select(builder.u64(0), value.ge(limit).select(builder.u64(largest), joined))
}

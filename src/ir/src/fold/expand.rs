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
    let int = Int(builder, a);
    let float = Float(builder, a);
    Some(match (op, from, to) {
        (Alu::UMulHigh, Type::I64, _) => unsigned_high_product(int, Int(builder, b)).value(),
        (Alu::SMulHigh, Type::I64, _) => {
            let other = Int(builder, b);
            let corrections = (int.signed_shr(63) & other) + (other.signed_shr(63) & int);
            (unsigned_high_product(int, other) - corrections).value()
        }
        // Each half converts exactly as a signed number, and the sum is rounded once.
        (Alu::UToFloat, Type::I32, Type::F32) => {
            (int >> 16).signed_to_f32().mul_add(65536.0, (int & 0xffff).signed_to_f32()).value()
        }
        // Flipping the top bit subtracts 2^31 and gives a signed number, which a double holds exactly.
        (Alu::UToFloat, Type::I32, _) => {
            ((int ^ i32::MIN).convert::<Float>(Alu::SToFloat, to) + TWO_TO_31).value()
        }
        (Alu::UToFloat | Alu::SToFloat, Type::I64, _) => long_to_float(op, int, to).value(),
        // AArch64 has an instruction for exactly these.
        (Alu::FloatToS | Alu::FloatToU, Type::F32, Type::I32) if cfg!(target_arch = "aarch64") => {
            return None;
        }
        (Alu::FloatToS, _, Type::I32) => {
            let saturated =
                float.ge(TWO_TO_31).select(builder.i32(i32::MAX), float.trunc_to_word());
            float.is_nan().select(builder.u32(0), saturated).value()
        }
        (Alu::FloatToU, _, Type::I32) => to_unsigned_word(float.max(0.0)).value(),
        (Alu::FloatToU | Alu::FloatToS, _, _) => {
            to_long(op, float.convert(Alu::FConvert, Type::F64)).value()
        }
        _ => return None,
    })
}

/// Long multiplication, with 32-bit digits.
fn unsigned_high_product<'b>(a: Int<'b>, b: Int<'b>) -> Int<'b> {
    let a_low = a & u32::MAX;
    let a_high = a >> 32;
    let b_low = b & u32::MAX;
    let b_high = b >> 32;
    let first = a_high * b_low + ((a_low * b_low) >> 32);
    let second = a_low * b_high + (first & u32::MAX);
    a_high * b_high + (first >> 32) + (second >> 32)
}

fn long_to_float(op: Alu, mut value: Int<'_>, to: Type) -> Float<'_> {
    if to == Type::F32 {
        // The value goes through a double, which has 53 digits, and rounding twice could go the wrong
        // way. So a larger value first loses its low 11 bits, and sets the next if any of them was set.
        const LOST: u64 = 0x7ff;
        /// The high word of 2^53.
        const LARGE: u32 = 1 << 21;
        let high: Int = value.convert(Alu::HighWord, Type::I32);
        let is_large =
            if op == Alu::UToFloat { high.ge(LARGE) } else { (high + LARGE).ge(2 * LARGE) };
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
    value.ge(TWO_TO_32).select(value.builder().u32(u32::MAX), whole)
}

/// Converts a double to an `I64`, a word at a time.
fn to_long(op: Alu, value: Float<'_>) -> Int<'_> {
    let builder = value.builder();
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

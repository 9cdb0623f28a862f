//! What each [`Alu`] operation computes. The folder and the interpreter share this one definition.

use half::f16;

use crate::{Alu, Type, Typing};

/// The bits of the result, of type `result`, for operands whose first has type `operand`. Unused
/// operands are ignored. Needs the default floating-point mode.
pub fn evaluate(op: Alu, operand: Type, result: Type, [a, b, c]: [u64; 3]) -> u64 {
    let bits = match op.typing() {
        Typing::Select => {
            if a & 1 != 0 {
                b
            } else {
                c
            }
        }
        Typing::Float => float(op, operand, [a, b, c]),
        Typing::FloatCompare => compare(op, to_f64(operand, a), to_f64(operand, b)).into(),
        Typing::Convert => convert(op, operand, result, a),
        Typing::Word => word(op, a as u32, b as u32).into(),
        _ => integer(op, operand, a, b),
    };
    bits & result.mask()
}

pub(crate) fn to_signed(ty: Type, bits: u64) -> i64 {
    let unused = 64 - ty.bits();
    (bits << unused) as i64 >> unused
}

pub(crate) fn to_f64(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => f16::from_bits(bits as u16).to_f64(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of the nearest float of type `ty`.
pub(crate) fn from_f64(ty: Type, number: f64) -> u64 {
    let single = number as f32;
    match ty {
        Type::F16 => {
            // Rounding to nearest twice can go the wrong way, where the first rounding makes a tie. So
            // the first one truncates, and sets the lowest bit if anything was lost: "rounding to odd".
            let overshot = f64::from(single).abs() > number.abs();
            let inexact = f64::from(single) != number;
            let odd = (single.to_bits() - u32::from(overshot)) | u32::from(inexact);
            f16::from_f32(f32::from_bits(odd)).to_bits().into()
        }
        Type::F32 => single.to_bits().into(),
        _ => number.to_bits(),
    }
}

fn integer(op: Alu, ty: Type, a: u64, b: u64) -> u64 {
    let signed_a = to_signed(ty, a);
    let signed_b = to_signed(ty, b);
    let count = b as u32 % ty.bits();
    match op {
        Alu::Add => a.wrapping_add(b),
        Alu::Sub => a.wrapping_sub(b),
        Alu::Mul => a.wrapping_mul(b),
        Alu::UMulHigh => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
        Alu::SMulHigh => ((i128::from(signed_a) * i128::from(signed_b)) >> ty.bits()) as u64,
        Alu::UDiv | Alu::SDiv if b == 0 => u64::MAX,
        Alu::URem | Alu::SRem if b == 0 => a,
        Alu::UDiv => a / b,
        Alu::URem => a % b,
        Alu::SDiv => signed_a.wrapping_div(signed_b) as u64,
        Alu::SRem => signed_a.wrapping_rem(signed_b) as u64,
        Alu::UMin => a.min(b),
        Alu::UMax => a.max(b),
        Alu::SMin => signed_a.min(signed_b) as u64,
        Alu::SMax => signed_a.max(signed_b) as u64,
        Alu::And => a & b,
        Alu::Or => a | b,
        Alu::Xor => a ^ b,
        Alu::Not => !a,
        Alu::Shl => a << count,
        Alu::UShr => a >> count,
        Alu::SShr => (signed_a >> count) as u64,
        Alu::Equal => (a == b).into(),
        Alu::NotEqual => (a != b).into(),
        Alu::ULess => (a < b).into(),
        Alu::ULessEqual => (a <= b).into(),
        Alu::SLess => (signed_a < signed_b).into(),
        Alu::SLessEqual => (signed_a <= signed_b).into(),
        _ => unreachable!("{op:?} is not an integer operation"),
    }
}

fn word(op: Alu, a: u32, b: u32) -> u32 {
    let halves = |each: fn(u32, u32) -> u32| {
        (each(a & 0xffff, b & 0xffff) & 0xffff) | (each(a >> 16, b >> 16) << 16)
    };
    let bytes = |each: &dyn Fn(usize) -> u8| u32::from_le_bytes(std::array::from_fn(each));
    fn product(a: u32, b: u32) -> i32 {
        i32::from(a as i16) * i32::from(b as i16)
    }
    let a_bytes = a.to_le_bytes();
    let b_bytes = b.to_le_bytes();
    let count = b % 16;
    match op {
        Alu::PopCount => a.count_ones(),
        Alu::LeadingZeros => a.leading_zeros(),
        Alu::Add16x2 => halves(|a, b| a + b),
        Alu::Sub16x2 => halves(u32::wrapping_sub),
        Alu::Mul16x2 => halves(|a, b| a * b),
        Alu::UMulHigh16x2 => halves(|a, b| (a * b) >> 16),
        Alu::MulRound16x2 => halves(|a, b| ((product(a, b) + 0x4000) >> 15) as u32),
        Alu::Dot16x2 => product(a, b).wrapping_add(product(a >> 16, b >> 16)) as u32,
        Alu::Shl16x2 => ((a << count) & 0xffff) | ((a & 0xffff_0000) << count),
        Alu::UShr16x2 => ((a & 0xffff) >> count) | ((a >> count) & 0xffff_0000),
        Alu::UAddSaturate8x4 => bytes(&|i| a_bytes[i].saturating_add(b_bytes[i])),
        Alu::ShuffleBytes => {
            bytes(&|i| a_bytes.get(usize::from(b_bytes[i])).map_or(0, |&byte| byte))
        }
        _ => unreachable!("{op:?} is not an operation on words"),
    }
}

/// A double has more than twice the digits of the narrower types, so computing in it and rounding
/// again is correct for all but a single-precision `Fma`.
fn float(op: Alu, ty: Type, bits: [u64; 3]) -> u64 {
    let [a, b, c] = bits.map(|bits| to_f64(ty, bits));
    let number = match op {
        Alu::FNeg => return bits[0] ^ ty.sign_bit(),
        Alu::FAbs => return bits[0] & !ty.sign_bit(),
        Alu::FMin => return if a < b { bits[0] } else { bits[1] },
        Alu::FMax => return if a > b { bits[0] } else { bits[1] },
        Alu::FAdd => a + b,
        Alu::FSub => a - b,
        Alu::FMul => a * b,
        Alu::FDiv => a / b,
        // MinGW's own `fma` rounds twice.
        Alu::Fma if ty == Type::F32 => libm::fmaf(a as f32, b as f32, c as f32).into(),
        Alu::Fma => libm::fma(a, b, c),
        Alu::Sqrt => a.sqrt(),
        Alu::Floor => a.floor(),
        Alu::Ceil => a.ceil(),
        Alu::Trunc => a.trunc(),
        Alu::RoundEven => a.round_ties_even(),
        _ => unreachable!("{op:?} is not float arithmetic"),
    };
    from_f64(ty, number)
}

fn compare(op: Alu, a: f64, b: f64) -> bool {
    match op {
        Alu::FEqual => a == b,
        Alu::FLess => a < b,
        Alu::FLessEqual => a <= b,
        _ => a.is_nan() || b.is_nan(),
    }
}

fn convert(op: Alu, from: Type, to: Type, bits: u64) -> u64 {
    let number = to_f64(from, bits);
    let signed = to_signed(from, bits);
    let largest = (to.mask() >> 1) as i64;
    let to_word = |whole: f64| {
        let fits = (f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&whole);
        (if fits { whole as i32 } else { i32::MIN }) as u64
    };
    match op {
        Alu::Bitcast | Alu::UConvert => bits,
        Alu::SConvert => signed as u64,
        Alu::FConvert => from_f64(to, number),
        Alu::UToFloat if to == Type::F32 => (bits as f32).to_bits().into(),
        Alu::SToFloat if to == Type::F32 => (signed as f32).to_bits().into(),
        Alu::UToFloat => from_f64(to, bits as f64),
        Alu::SToFloat => from_f64(to, signed as f64),
        Alu::FloatToU => (number as u64).min(to.mask()),
        Alu::FloatToS => (number as i64).clamp(-largest - 1, largest) as u64,
        Alu::TruncToWord => to_word(number.trunc()),
        Alu::RoundToWord => to_word(number.round_ties_even()),
        Alu::HalfBitsToFloat => f16::from_bits(bits as u16).to_f32().to_bits().into(),
        Alu::FloatToHalfBits => f16::from_f32(f32::from_bits(bits as u32)).to_bits().into(),
        Alu::HighWord => bits >> 32,
        _ => unreachable!("{op:?} is not a conversion"),
    }
}

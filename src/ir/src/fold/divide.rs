//! Turns division by a constant, or by a value that a loop does not change, into multiplication. The
//! method is Granlund and Montgomery's.

use crate::builder::Goal;
use crate::evaluate::to_signed;
use crate::{Alu, Int, Type, Typed};

pub(super) fn simplify<'b>(op: Alu, dividend: Int<'b>, divisor: Int<'b>) -> Option<Int<'b>> {
    let builder = dividend.builder();
    let ty = dividend.ty();
    let of_dividend = builder.definition(dividend.value());
    let of_divisor = builder.definition(divisor.value());
    let natural = of_dividend.facts.or(of_divisor.facts).is_natural(ty);
    let constant = builder.constant_of(divisor.value());
    let is_invariant = ty == Type::I32
        && of_divisor.uniform
        && !of_dividend.uniform
        && of_divisor.level < of_dividend.level;
    Some(match (op, constant) {
        (Alu::SDiv, _) if natural => dividend / divisor,
        (Alu::SRem, _) if natural => dividend % divisor,
        (Alu::UDiv | Alu::SDiv, Some(0)) => !divisor,
        (Alu::URem | Alu::SRem, Some(0)) => dividend,
        (Alu::URem, _) if of_dividend.facts.max < of_divisor.facts.min => dividend,
        (Alu::UDiv, Some(power)) if power.is_power_of_two() => dividend >> power.trailing_zeros(),
        (Alu::URem, Some(power)) if power.is_power_of_two() => dividend & (power - 1),
        _ if builder.goal() != Goal::Final => return None,
        (Alu::URem, _) => dividend - dividend / divisor * divisor,
        (Alu::SRem, _) => dividend - dividend.binary::<Int>(Alu::SDiv, divisor) * divisor,
        (Alu::UDiv, Some(divisor)) => {
            unsigned_by_constant(dividend, of_dividend.facts.max, divisor)
        }
        (_, Some(divisor)) => signed_by_constant(dividend, to_signed(ty, divisor)),
        (Alu::UDiv, None) if is_invariant => {
            unsigned_by_invariant(dividend, divisor) | ones_if_zero(divisor)
        }
        (_, None) if is_invariant => {
            let magnitude = |value: Int<'b>| value.signed_max(-value);
            let quotient = unsigned_by_invariant(magnitude(dividend), magnitude(divisor));
            let sign = (dividend ^ divisor).signed_shr(31);
            ((quotient ^ sign) - sign) | ones_if_zero(divisor)
        }
        (_, None) => return None,
    })
}

fn ones_if_zero(divisor: Int<'_>) -> Int<'_> {
    divisor.eq(0).select(divisor.builder().i32(-1), 0)
}

/// The dividend is at most `largest`, and the divisor is not a power of two.
fn unsigned_by_constant(dividend: Int<'_>, largest: u64, divisor: u64) -> Int<'_> {
    let ty = dividend.ty();
    let largest = u128::from(largest);
    let wide = u128::from(divisor);
    let digits = divisor.ilog2() + 1;
    // Looks for the smallest shift at which `dividend * factor >> shift` is exact. Rounding the factor
    // up adds an error, which must stay below one for the largest dividend.
    for shift in digits..ty.bits() + digits {
        let factor = (1u128 << shift).div_ceil(wide);
        let excess = factor * wide - (1 << shift);
        if (excess * largest) >> shift != 0 {
            continue;
        }
        if shift < ty.bits() && factor * largest <= ty.mask().into() {
            return (dividend * factor as u64) >> shift;
        }
        if shift >= ty.bits() {
            return dividend.binary::<Int>(Alu::UMulHigh, factor as u64) >> (shift - ty.bits());
        }
    }
    // The factor needs one bit more than the type has.
    let factor = (((1u128 << digits) - wide) << ty.bits()) / wide + 1;
    let high: Int = dividend.binary(Alu::UMulHigh, factor as u64);
    (high + ((dividend - high) >> 1)) >> (digits - 1)
}

fn signed_by_constant(dividend: Int<'_>, divisor: i64) -> Int<'_> {
    let bits = dividend.ty().bits();
    let magnitude = divisor.unsigned_abs();
    let shift = magnitude.ilog2();
    let sign = dividend.signed_shr(bits - 1);
    let quotient = if magnitude == 1 {
        dividend
    } else if magnitude.is_power_of_two() {
        (dividend + (sign >> (bits - shift))).signed_shr(shift)
    } else {
        let factor = (1u128 << (bits + shift)) / u128::from(magnitude) + 1;
        (dividend + dividend.binary::<Int>(Alu::SMulHigh, factor as u64)).signed_shr(shift) - sign
    };
    if divisor < 0 { -quotient } else { quotient }
}

/// All that depends only on the divisor is hoisted. A zero divisor gives an arbitrary result.
fn unsigned_by_invariant<'b>(dividend: Int<'b>, divisor: Int<'b>) -> Int<'b> {
    let digits = 32 - (divisor - 1).unary(Alu::LeadingZeros);
    let wide = divisor.resize(Type::I64);
    let factor = (((dividend.builder().u64(1) << digits) - wide) << 32) / wide + 1;
    let high: Int = dividend.binary(Alu::UMulHigh, factor.resize(Type::I32));
    let first_shift = digits.min(1);
    (high + ((dividend - high) >> first_shift)) >> (digits - first_shift)
}

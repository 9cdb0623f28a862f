//! Folds float arithmetic where the result is exactly the same, signed zeros included.

use crate::evaluate::{from_f64, to_f64};
use crate::{Alu, Builder, Float, Type, Typed, Value};

/// How many operations [`bounds`] looks through.
const DEPTH: u32 = 6;

pub(super) fn arithmetic(
    builder: &Builder,
    op: Alu,
    ty: Type,
    [a, b, c]: [Value; 3],
) -> Option<Value> {
    let float = |value| Float(builder, value);
    let is = |value, number: f64| {
        builder
            .constant_of(value)
            .is_some_and(|bits| to_f64(ty, bits).to_bits() == number.to_bits())
    };
    let negated = |value| builder.operands_of(value, Alu::FNeg).map(|[x, ..]| float(x));
    let is_constant = |value| builder.constant_of(value).is_some();
    let x = float(a);
    let y = float(b);
    let z = float(c);
    let simpler = match op {
        Alu::FAdd if is(b, -0.0) => x,
        Alu::FAdd => negated(b).map(|y| x - y).or_else(|| negated(a).map(|x| y - x))?,
        Alu::FSub if is(b, 0.0) => x,
        Alu::FSub => x + negated(b)?,
        Alu::FMul if is(b, 1.0) => x,
        Alu::FMul if is(b, -1.0) => -x,
        Alu::FMul if is_constant(b) || negated(b).is_some() => negated(a)? * -y,
        Alu::FDiv => x * exact_reciprocal(ty, builder.constant_of(b)?)?,
        Alu::Fma if is(b, 1.0) => x + z,
        Alu::Fma if is(b, -1.0) => z - x,
        Alu::Fma if is(c, -0.0) => x * y,
        Alu::Fma if is_constant(b) || negated(b).is_some() => negated(a)?.mul_add(-y, z),
        Alu::FNeg => negated(a)?,
        Alu::FAbs if builder.operands_of(a, Alu::FAbs).is_some() => x,
        Alu::FAbs => negated(a)?.abs(),
        Alu::FMin | Alu::FMax if a == b => x,
        Alu::FMin | Alu::FMax => {
            let limit = to_f64(ty, builder.constant_of(b)?);
            let (low, high) = bounds(builder, a)?;
            let never_reached = if op == Alu::FMin { high < limit } else { low > limit };
            (never_reached || builder.operands_of(a, op).is_some_and(|inner| inner[1] == b))
                .then_some(x)?
        }
        Alu::Floor | Alu::Ceil | Alu::Trunc | Alu::RoundEven => {
            is_whole(builder, a).then_some(x)?
        }
        Alu::FUnordered if a == b => {
            return bounds(builder, a).map(|_| builder.bool(false).value());
        }
        _ => return None,
    };
    Some(simpler.value())
}

/// `1 / x`, if `x` is a power of two whose reciprocal the type holds.
fn exact_reciprocal(ty: Type, bits: u64) -> Option<f64> {
    let number = to_f64(ty, bits);
    let is_power_of_two =
        number.is_normal() && number.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1;
    let reciprocal = number.recip();
    (is_power_of_two && to_f64(ty, from_f64(ty, reciprocal)) == reciprocal).then_some(reciprocal)
}

fn is_whole(builder: &Builder, value: Value) -> bool {
    use Alu::{Ceil, Floor, RoundEven, SToFloat, Trunc, UToFloat};
    matches!(
        builder.definition(value).op,
        Some(Floor | Ceil | Trunc | RoundEven | SToFloat | UToFloat)
    )
}

/// Limits, possibly infinite, on a value that is known never to be a NaN.
pub(super) fn bounds(builder: &Builder, value: Value) -> Option<(f64, f64)> {
    bounds_within(builder, value, DEPTH)
}

fn bounds_within(builder: &Builder, value: Value, depth: u32) -> Option<(f64, f64)> {
    let ty = builder.type_of(value);
    let number = |value| {
        builder.constant_of(value).map(|bits| to_f64(ty, bits)).filter(|number| !number.is_nan())
    };
    let definition = builder.definition(value);
    let [a, b, c] = definition.args;
    let first = || bounds_within(builder, a, depth.checked_sub(1)?);
    let everything = (f64::NEG_INFINITY, f64::INFINITY);
    match definition.op? {
        Alu::FMax => {
            let limit = number(b)?;
            let (_, high) = first().unwrap_or(everything);
            Some((limit, high.max(limit)))
        }
        Alu::FMin => {
            let limit = number(b)?;
            let (low, _) = first().unwrap_or(everything);
            Some((low.min(limit), limit))
        }
        Alu::SToFloat if builder.facts(a).is_natural(builder.type_of(a)) => {
            let ends = [builder.facts(a).min, builder.facts(a).max];
            let end =
                |bits| to_f64(ty, crate::evaluate(Alu::SToFloat, Type::I64, ty, [bits, 0, 0]));
            Some((end(ends[0]), end(ends[1])))
        }
        // With finite constants for their other operands, these are monotonic in the first.
        op @ (Alu::FAdd
        | Alu::FSub
        | Alu::FMul
        | Alu::Fma
        | Alu::Floor
        | Alu::Ceil
        | Alu::Trunc
        | Alu::RoundEven) => {
            let mut bits = [0; 3];
            for (index, other) in [a, b, c].into_iter().enumerate().take(op.arity()).skip(1) {
                bits[index] = from_f64(ty, number(other).filter(|number| number.is_finite())?);
            }
            let (low, high) = first()?;
            let at = |end| {
                to_f64(ty, crate::evaluate(op, ty, ty, [from_f64(ty, end), bits[1], bits[2]]))
            };
            let low = at(low);
            let high = at(high);
            (!low.is_nan() && !high.is_nan()).then(|| (low.min(high), low.max(high)))
        }
        _ => None,
    }
}

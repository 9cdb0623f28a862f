//! Folds integer arithmetic and comparisons.

use super::divide;
use crate::{Alu, Builder, Int, Type, Typed, Value, evaluate};

pub(super) fn arithmetic(
    builder: &Builder,
    op: Alu,
    ty: Type,
    a: Value,
    b: Value,
) -> Option<Value> {
    let int = |value| Int(builder, value);
    let constant = builder.constant_of(b);
    let simpler = match (op, constant) {
        (Alu::Add | Alu::Sub, Some(0)) | (Alu::Mul, Some(1)) => int(a),
        (Alu::Add, Some(addend)) => match builder.with_constant(a, Alu::Add) {
            Some((x, earlier)) => int(x) + earlier.wrapping_add(addend),
            None => {
                let [minuend, x, _] = builder.operands_of(a, Alu::Sub)?;
                builder.constant_of(minuend)?;
                (int(minuend) + addend) - int(x)
            }
        },
        (Alu::Add, None) => return sum(builder, a, b).or_else(|| sum(builder, b, a)),
        (Alu::Sub, Some(subtrahend)) => int(a) + subtrahend.wrapping_neg(),
        (Alu::Sub, None) if a == b => int(builder.constant(ty, 0)),
        (Alu::Sub, None) => match (builder.operands_of(a, Alu::Add), negated(builder, b)) {
            (Some([x, y, _] | [y, x, _]), _) if y == b => int(x),
            (_, Some(x)) => int(a) + int(x),
            (Some(sum), _) => difference_of_sums(builder, sum, builder.operands_of(b, Alu::Add)?)?,
            _ => return None,
        },
        (Alu::Mul, Some(factor)) if factor == ty.mask() => -int(a),
        (Alu::Mul, Some(factor)) => match scaled(builder, a) {
            Some((x, earlier)) if !factor.is_power_of_two() => {
                int(x) * earlier.wrapping_mul(factor)
            }
            _ if factor.is_power_of_two() => int(a) << factor.trailing_zeros(),
            _ => return None,
        },
        (Alu::UDiv | Alu::SDiv | Alu::URem | Alu::SRem, _) => divide::simplify(op, int(a), int(b))?,
        (Alu::UMin | Alu::UMax | Alu::SMin | Alu::SMax, _) => {
            return extreme(builder, op, ty, a, b);
        }
        _ => return None,
    };
    Some(simpler.value())
}

/// `(x + a) - (x + b)` as `a - b`.
fn difference_of_sums(
    builder: &Builder,
    [a, b, _]: [Value; 3],
    [c, d, _]: [Value; 3],
) -> Option<Int<'_>> {
    let pairings = [(a, c, b, d), (a, d, b, c), (b, c, a, d), (b, d, a, c)];
    let (.., minuend, subtrahend) = pairings.into_iter().find(|(x, y, ..)| x == y)?;
    (!builder.is_deep_in_folds()).then(|| Int(builder, minuend) - Int(builder, subtrahend))
}

/// `x`, if the value is `0 - x`.
fn negated(builder: &Builder, value: Value) -> Option<Value> {
    let [zero, x, _] = builder.operands_of(value, Alu::Sub)?;
    (builder.constant_of(zero)? == 0).then_some(x)
}

/// `(x, factor)`, if the value is a constant multiple of `x`.
fn scaled(builder: &Builder, value: Value) -> Option<(Value, u64)> {
    let shifted = builder.with_constant(value, Alu::Shl).map(|(x, count)| (x, 1 << count));
    shifted.or_else(|| builder.with_constant(value, Alu::Mul))
}

/// `(x - b) + b` as `x`, and `-x + b` as `b - x`.
fn sum(builder: &Builder, a: Value, b: Value) -> Option<Value> {
    let [minuend, subtrahend, _] = builder.operands_of(a, Alu::Sub)?;
    if subtrahend == b {
        return Some(minuend);
    }
    negated(builder, a).map(|x| builder.alu(Alu::Sub, &[b, x]))
}

/// A minimum or maximum, which is one of its operands if their ranges do not overlap.
fn extreme(builder: &Builder, op: Alu, ty: Type, a: Value, b: Value) -> Option<Value> {
    let first = builder.facts(a);
    let second = builder.facts(b);
    let comparable = matches!(op, Alu::UMin | Alu::UMax) || first.or(second).is_natural(ty);
    let (low, high) = if a == b || comparable && first.max <= second.min {
        (a, b)
    } else if comparable && second.max <= first.min {
        (b, a)
    } else {
        return reassociate(builder, op, ty, a, b);
    };
    Some(if matches!(op, Alu::UMin | Alu::SMin) { low } else { high })
}

/// `op(op(x, c), d)` as `op(x, op(c, d))`, for constants `c` and `d`.
pub(super) fn reassociate(
    builder: &Builder,
    op: Alu,
    ty: Type,
    a: Value,
    b: Value,
) -> Option<Value> {
    let second = builder.constant_of(b)?;
    let (x, first) = builder.with_constant(a, op)?;
    Some(builder.alu(op, &[x, builder.constant(ty, evaluate(op, ty, ty, [first, second, 0]))]))
}

pub(super) fn comparison(
    builder: &Builder,
    op: Alu,
    ty: Type,
    a: Value,
    b: Value,
) -> Option<Value> {
    if a == b {
        return Some(builder.bool(evaluate(op, ty, Type::Bool, [0; 3]) != 0).value());
    }
    // Comparing a choice between two constants gives a choice between two outcomes. This recovers a
    // Boolean that was turned into an integer, as one is when it is stored.
    let against = builder.constant_of(b)?;
    let [condition, then, otherwise] = builder.operands_of(a, Alu::Select)?;
    let outcome = |arm| {
        let bits = evaluate(op, ty, Type::Bool, [builder.constant_of(arm)?, against, 0]);
        Some(builder.constant(Type::Bool, bits))
    };
    Some(builder.alu(Alu::Select, &[condition, outcome(then)?, outcome(otherwise)?]))
}

//! Folds bitwise operations and selects.

use super::integer::reassociate;
use crate::{Alu, Bool, Builder, Int, Type, Typed, Value};

pub(super) fn bitwise(builder: &Builder, op: Alu, ty: Type, a: Value, b: Value) -> Option<Value> {
    match (op, builder.constant_of(b)) {
        (Alu::Not, _) => complement(builder, a),
        (Alu::Xor, _) if a == b => Some(builder.constant(ty, 0)),
        (_, _) if a == b => Some(a),
        (Alu::Or | Alu::Xor, Some(0)) => Some(a),
        (Alu::Or, Some(bits)) if builder.facts(a).ones & !bits == 0 => Some(b),
        (Alu::Xor, Some(bits)) if bits == ty.mask() => Some(builder.alu(Alu::Not, &[a])),
        (Alu::And, Some(mask)) => {
            masked(builder, a, mask).or_else(|| reassociate(builder, op, ty, a, b))
        }
        _ => reassociate(builder, op, ty, a, b),
    }
}

fn complement(builder: &Builder, value: Value) -> Option<Value> {
    let definition = builder.definition(value);
    let [a, b, _] = definition.args;
    let opposite = match definition.op? {
        Alu::Not => return Some(a),
        Alu::Equal => Alu::NotEqual,
        Alu::NotEqual => Alu::Equal,
        Alu::ULess => Alu::ULessEqual,
        Alu::ULessEqual => Alu::ULess,
        Alu::SLess => Alu::SLessEqual,
        Alu::SLessEqual => Alu::SLess,
        _ => return None,
    };
    Some(builder.alu(opposite, &[b, a]))
}

/// The two parts of a value whose bits come from one or the other, never both.
pub(crate) fn fields(builder: &Builder, value: Value) -> Option<[Value; 2]> {
    let definition = builder.definition(value);
    let [a, b, _] = definition.args;
    let joins = matches!(definition.op?, Alu::Add | Alu::Or | Alu::Xor);
    (joins && builder.facts(a).ones & builder.facts(b).ones == 0).then_some([a, b])
}

/// A simpler value that has the same bits as this one within `wanted`.
pub(super) fn within(builder: &Builder, value: Value, wanted: u64) -> Option<Value> {
    let definition = builder.definition(value);
    let [a, b, _] = definition.args;
    // An operand that has none of these bits set cannot change the wanted ones.
    let ignored = match definition.op? {
        _ if builder.is_deep_in_folds() => return None,
        Alu::And => return (builder.constant_of(b)? & wanted == wanted).then_some(a),
        Alu::Or | Alu::Xor => wanted,
        Alu::Add if fields(builder, value).is_some() => wanted,
        // A carry only moves up.
        Alu::Add => crate::facts::smear(wanted),
        _ => return None,
    };
    let is_silent = |part| builder.facts(part).ones & ignored == 0;
    if is_silent(b) { Some(a) } else { is_silent(a).then_some(b) }
}

fn masked(builder: &Builder, value: Value, mask: u64) -> Option<Value> {
    if builder.facts(value).ones & !mask == 0 {
        return Some(value);
    }
    within(builder, value, mask).map(|part| (Int(builder, part) & mask).value())
}

pub(super) fn select(
    builder: &Builder,
    ty: Type,
    condition: Value,
    then: Value,
    otherwise: Value,
) -> Option<Value> {
    if let Some(taken) = builder.constant_of(condition) {
        return Some(if taken != 0 { then } else { otherwise });
    }
    if then == otherwise {
        return Some(then);
    }
    if let Some([opposite, ..]) = builder.operands_of(condition, Alu::Not) {
        return Some(builder.alu(Alu::Select, &[opposite, otherwise, then]));
    }
    // An arm that selects on the same condition always takes the same side.
    let decided = |arm, side: usize| {
        builder
            .operands_of(arm, Alu::Select)
            .filter(|inner| inner[0] == condition)
            .map_or(arm, |inner| inner[side])
    };
    let arms = [decided(then, 1), decided(otherwise, 2)];
    if arms != [then, otherwise] {
        return Some(builder.alu(Alu::Select, &[condition, arms[0], arms[1]]));
    }
    if ty != Type::Bool {
        return None;
    }
    let known = |arm, if_condition| {
        if arm == condition { Some(if_condition) } else { builder.constant_of(arm) }
    };
    let first = known(then, 1);
    let second = known(otherwise, 0);
    let [condition, then, otherwise] =
        [condition, then, otherwise].map(|value| Bool(builder, value));
    let simpler = match (first, second) {
        (Some(1), _) => condition | otherwise,
        (_, Some(0)) => condition & then,
        (Some(_), _) => !condition & otherwise,
        (_, Some(_)) => !condition | then,
        (None, None) => return None,
    };
    Some(simpler.value())
}

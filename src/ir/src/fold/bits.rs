//! Folds shifts and the operations on packed words.

use super::logic::within;
use crate::{Alu, Builder, Int, Type, Typed, Value};

/// The selectors of a `ShuffleBytes` that leaves each byte in its place.
const SAME_BYTES: u64 = 0x0302_0100;

pub(super) fn shift(builder: &Builder, op: Alu, ty: Type, a: Value, b: Value) -> Option<Value> {
    let int = |value| Int(builder, value);
    let width = u64::from(ty.bits());
    if op == Alu::SShr && builder.facts(a).is_natural(ty) {
        return Some(builder.alu(Alu::UShr, &[a, b]));
    }
    let Some(count) = builder.constant_of(b) else {
        // Lowering masks the count itself, so a mask here would be a second one.
        return within(builder, b, width - 1).map(|count| builder.alu(op, &[a, count]));
    };
    let shifted = |value, count: u64| builder.alu(op, &[value, builder.constant(Type::I32, count)]);
    if count == 0 {
        return Some(a);
    }
    if count >= width {
        return Some(shifted(a, count % width));
    }
    if let Some((x, earlier)) = builder.with_constant(a, op) {
        return Some(match earlier + count {
            total if total < width || op == Alu::SShr => shifted(x, total.min(width - 1)),
            _ => builder.constant(ty, 0),
        });
    }
    let kept_by_left = |count| ty.mask() >> count;
    let kept_by_right = ty.mask() & (u64::MAX << count);
    let simpler = match op {
        Alu::Shl => match (builder.with_constant(a, Alu::Mul), builder.with_constant(a, Alu::UShr))
        {
            (Some((x, factor)), _) => int(x) * (factor << count),
            (_, Some((x, earlier))) if earlier == count => int(x) & kept_by_right,
            _ => int(shifted(within(builder, a, kept_by_left(count))?, count)),
        },
        Alu::UShr => match builder.with_constant(a, Alu::Shl) {
            Some((x, earlier)) if earlier == count => int(x) & kept_by_left(count),
            Some((x, earlier)) if builder.facts(x).max <= kept_by_left(earlier) => {
                (int(x) << earlier.saturating_sub(count)) >> count.saturating_sub(earlier)
            }
            _ => int(shifted(within(builder, a, kept_by_right)?, count)),
        },
        _ => return None,
    };
    Some(simpler.value())
}

pub(super) fn packed(builder: &Builder, op: Alu, a: Value, b: Value) -> Option<Value> {
    match (op, builder.constant_of(b)?) {
        (Alu::Add16x2 | Alu::Sub16x2 | Alu::Shl16x2 | Alu::UShr16x2 | Alu::UAddSaturate8x4, 0)
        | (Alu::Mul16x2, 0x0001_0001)
        | (Alu::ShuffleBytes, SAME_BYTES) => Some(a),
        (Alu::Mul16x2 | Alu::UMulHigh16x2 | Alu::MulRound16x2 | Alu::Dot16x2, 0) => Some(b),
        (Alu::ShuffleBytes, second) => {
            let (x, first) = builder.with_constant(a, op)?;
            let first = (first as u32).to_le_bytes();
            let through =
                |selector: u8| first.get(usize::from(selector)).copied().unwrap_or(selector);
            let selectors = u32::from_le_bytes((second as u32).to_le_bytes().map(through));
            Some(builder.alu(op, &[x, builder.u32(selectors).value()]))
        }
        _ => None,
    }
}

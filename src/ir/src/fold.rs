//! Simplifies operations as they are built. Every rule keeps the result's bits, but for NaN payloads.

mod bits;
mod convert;
mod divide;
mod expand;
mod float;
mod integer;
mod logic;

use crate::builder::Goal;
use crate::{Alu, Builder, LaneOp, Reduction, Type, Typing, Value, alu_is_well_typed, evaluate};

/// The folds of a plain builder, which knows only the operands' types and constants.
pub(crate) fn trivial(builder: &Builder, op: Alu, ty: Type, args: &[Value]) -> Option<Value> {
    let (&first, _) = args.split_first()?;
    if let Alu::Bitcast | Alu::UConvert | Alu::SConvert | Alu::FConvert = op
        && builder.type_of(first) == ty
    {
        return Some(first);
    }
    let first_bits = builder.constant_of(first)?;
    if op == Alu::Select {
        return args.get(if first_bits != 0 { 1 } else { 2 }).copied();
    }
    let mut bits = [0; 3];
    let mut types = [ty; 3];
    for (index, &arg) in args.iter().enumerate().take(3) {
        bits[index] = builder.constant_of(arg)?;
        types[index] = builder.type_of(arg);
    }
    // An ill-typed operation is left for the verifier to report.
    alu_is_well_typed(op, types.get(..args.len())?, ty)
        .then(|| builder.constant(ty, evaluate(op, types[0], ty, bits)))
}

/// A simpler way to the result, in a simplifying builder. A constant operand of a commuting operation
/// comes second, and `operand` is the first's type.
pub(crate) fn simplify(
    builder: &Builder,
    op: Alu,
    operand: Type,
    ty: Type,
    args: [Value; 3],
) -> Option<Value> {
    let [a, b, c] = args;
    let simpler = match op.typing() {
        Typing::Integer => integer::arithmetic(builder, op, ty, a, b),
        Typing::IntegerCompare => integer::comparison(builder, op, operand, a, b),
        Typing::Logic => logic::bitwise(builder, op, ty, a, b),
        Typing::Select => logic::select(builder, ty, a, b, c),
        Typing::Shift => bits::shift(builder, op, ty, a, b),
        Typing::Word => bits::packed(builder, op, a, b),
        Typing::Float | Typing::FloatCompare => float::arithmetic(builder, op, operand, args),
        Typing::Convert => convert::conversion(builder, op, operand, ty, a),
    };
    if simpler.is_some() || builder.goal() == Goal::Shader {
        return simpler;
    }
    expand::unsupported(builder, op, operand, ty, a, b)
}

/// Folds an operation across lanes whose operand is a constant.
pub(crate) fn lanes(builder: &Builder, op: LaneOp, args: &[Value]) -> Option<Value> {
    let &value = args.first()?;
    let bits = builder.constant_of(value)?;
    match op {
        LaneOp::Permute(_) | LaneOp::First | LaneOp::Any | LaneOp::All => Some(value),
        // When the operand is the identity, it does not matter which lanes are active.
        LaneOp::Reduce { op, kind: Reduction::Total, cluster } if args[1] == value => {
            let ty = builder.type_of(value);
            let steps = builder.lane_count()?.min(cluster.into()).ilog2();
            let total = (0..steps).fold(bits, |bits, _| evaluate(op, ty, ty, [bits; 3]));
            (ty != Type::F16).then(|| builder.constant(ty, total))
        }
        _ => None,
    }
}

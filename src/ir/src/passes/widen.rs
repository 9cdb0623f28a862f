//! Rewrites instructions on narrow types. Each narrow value, a half included, becomes its bits in an
//! `I32` whose upper bits are zero.

use smallvec::SmallVec;

use crate::{Alu, Builder, Float, Int, LaneOp, Op, Type, Typed, Typing, Value, Values, math};

pub(super) fn widened(ty: Type) -> Type {
    if ty.is_narrow() { Type::I32 } else { ty }
}

/// `operands` and `results` are the types before widening, at least one of them narrow.
pub(super) fn instruction(
    builder: &Builder,
    op: Op,
    args: &[Value],
    operands: &[Type],
    results: &[Type],
) -> Values {
    let result = match op {
        Op::Alu(op) if op != Alu::Select => alu(builder, op, args, operands[0], results[0]),
        Op::Math(function) => {
            let args: Values = args.iter().map(|&arg| unpack(builder, arg).value()).collect();
            pack(Float(builder, math::expand(builder, function, &args)))
        }
        Op::Lane(LaneOp::Reduce { op: combine, .. }) => {
            let ty = results[0];
            let prepare = |arg| match ty {
                Type::F16 => unpack(builder, arg).value(),
                _ => extend(builder, arg, ty, is_signed(combine)).value(),
            };
            let args = [prepare(args[0]), prepare(args[1])];
            let total = builder.emit_one(op, &args, builder.type_of(args[0]));
            if ty == Type::F16 {
                pack(Float(builder, total))
            } else {
                (Int(builder, total) & ty.mask()).value()
            }
        }
        _ => {
            let types: SmallVec<[Type; 4]> = results.iter().map(|&ty| widened(ty)).collect();
            return builder.emit(op, args, &types);
        }
    };
    Values::from_slice(&[result])
}

fn is_signed(op: Alu) -> bool {
    use Alu::{SConvert, SDiv, SLess, SLessEqual, SMax, SMin, SMulHigh, SRem, SShr, SToFloat};
    matches!(
        op,
        SMulHigh | SDiv | SRem | SMin | SMax | SShr | SLess | SLessEqual | SConvert | SToFloat
    )
}

fn extend(builder: &Builder, value: Value, ty: Type, signed: bool) -> Int<'_> {
    let value = Int(builder, value);
    if !signed || !ty.is_narrow() || builder.facts(value.value()).is_natural(ty) {
        return value;
    }
    (value << (32 - ty.bits())).signed_shr(32 - ty.bits())
}

fn unpack(builder: &Builder, bits: Value) -> Float<'_> {
    Int(builder, bits).convert(Alu::HalfBitsToFloat, Type::F32)
}

/// The nearest half to a single or a double.
fn pack(value: Float<'_>) -> Value {
    let mut single: Float = value.convert(Alu::FConvert, Type::F32);
    if value.ty() == Type::F64 {
        // Rounding to nearest twice can go the wrong way, so the first rounding is to odd: it
        // truncates, and sets the lowest bit if anything was lost.
        let back: Float = single.convert(Alu::FConvert, Type::F64);
        let bits = single.as_int();
        let truncated = back.abs().gt(value.abs()).select(bits - 1, bits);
        single = back.eq(value).select(bits, truncated | 1).as_float();
    }
    value.builder().convert(Alu::FloatToHalfBits, single.value(), Type::I32)
}

fn alu(builder: &Builder, op: Alu, args: &[Value], from: Type, to: Type) -> Value {
    let first = Int(builder, args[0]);
    let singles = || args.iter().map(|&arg| unpack(builder, arg));
    let extended = |arg| extend(builder, arg, from, is_signed(op));
    let result = match (op, op.typing()) {
        (_, Typing::Convert) => return conversion(builder, op, args[0], from, to),
        (Alu::FNeg, _) => first ^ from.sign_bit(),
        (Alu::FAbs, _) => first & !from.sign_bit(),
        (Alu::Fma, _) => {
            let doubles: Values = singles()
                .map(|arg| builder.convert(Alu::FConvert, arg.value(), Type::F64))
                .collect();
            return pack(Float(builder, builder.alu(op, &doubles)));
        }
        // A single has more than twice a half's digits, so rounding twice does no harm.
        (_, typing @ (Typing::Float | Typing::FloatCompare)) => {
            let result = builder.alu(op, &singles().map(|arg| arg.value()).collect::<Values>());
            return if typing == Typing::Float { pack(Float(builder, result)) } else { result };
        }
        (Alu::UMulHigh | Alu::SMulHigh, _) => {
            (extended(args[0]) * extended(args[1])) >> from.bits()
        }
        (_, Typing::Shift) => {
            extended(args[0]).binary(op, Int(builder, args[1]) & (from.bits() - 1))
        }
        _ => {
            let args: Values = args.iter().map(|&arg| extended(arg).value()).collect();
            Int(builder, builder.alu(op, &args))
        }
    };
    (result & to.mask()).value()
}

fn conversion(builder: &Builder, op: Alu, value: Value, from: Type, to: Type) -> Value {
    let source = match from {
        _ if op == Alu::Bitcast => return value,
        Type::F16 => unpack(builder, value).value(),
        _ => extend(builder, value, from, is_signed(op)).value(),
    };
    match (op, to) {
        (Alu::FConvert, Type::F16) => pack(Float(builder, source)),
        // Any integer that a single must round is beyond a half's range.
        (_, Type::F16) => pack(Float(builder, builder.convert(op, source, Type::F32))),
        (_, Type::I8 | Type::I16) => {
            let word = Int(builder, builder.convert(op, source, Type::I32));
            let saturated = match op {
                Alu::FloatToU => word.min(to.mask()),
                Alu::FloatToS => {
                    word.signed_min(to.sign_bit() - 1).signed_max(to.sign_bit().wrapping_neg())
                }
                _ => word,
            };
            (saturated & to.mask()).value()
        }
        _ => builder.convert(op, source, to),
    }
}

//! Random expressions.

use cranepipe_ir::{
    Alu, Bounds, Float, Int, LaneOp, LanePattern, MOST_LANES, Math, Op, Reduction, Type, Value,
};
use fastrand::Rng;

use super::{EDGES, Generator, Place, SIGNATURES, pick};
use crate::edges::{self, Signature};
use crate::execute::host_function_address;

/// What indices are made of, and so what most folds are about.
const INDEX_OPERATIONS: [Alu; 13] = {
    use Alu::*;
    [Add, Add, Sub, Mul, And, And, Or, Shl, UShr, UDiv, URem, UMin, SMax]
};

impl<'b> Generator<'b> {
    /// A `uniform` expression is built only from what is likely to be uniform.
    pub(super) fn expression(
        &self,
        rng: &mut Rng,
        place: &Place<'b>,
        ty: Type,
        uniform: bool,
        depth: u32,
    ) -> Value {
        let Some(rng) = &mut self.part(rng) else {
            return self.builder.load_variable(self.variables[ty as usize][usize::from(!uniform)]);
        };
        if depth == 0 {
            return self.leaf(rng, place, ty, uniform);
        }
        let builder = self.builder;
        match rng.u32(0..32) {
            0..=4 => self.leaf(rng, place, ty, uniform),
            5..=6 if !self.is_routine => self.across_lanes(rng, place, ty, depth - 1),
            7..=8 if !self.is_routine && !uniform => {
                match self.arrays.iter().find(|array| array.1 == ty) {
                    Some(&(array, ..)) => builder.emit_one(
                        Op::LoadPrivate(array, Bounds::Checked),
                        &[self.private_index(rng, place, ty)],
                        ty,
                    ),
                    None => self.leaf(rng, place, ty, uniform),
                }
            }
            9..=11 => self.gather(rng, place, ty, uniform, depth - 1),
            12 if !self.is_routine && !uniform && matches!(ty, Type::I32 | Type::F32) => {
                self.call(rng, place, ty)
            }
            13 if ty.is_float() && rng.u32(0..4) == 0 => {
                let operand = Float(builder, self.expression(rng, place, ty, uniform, depth - 1));
                operand
                    .math(pick(rng, &[Math::Exp2, Math::Log2, Math::Sin, Math::InverseSqrt]), &[])
                    .1
            }
            14..=22 if ty.is_integer() => {
                let op = pick(rng, &INDEX_OPERATIONS);
                let second = if matches!(op, Alu::Shl | Alu::UShr) { Type::I32 } else { ty };
                self.operation(
                    rng,
                    place,
                    &Signature { op, operands: vec![ty, second], result: ty },
                    uniform,
                    depth - 1,
                )
            }
            _ => {
                let suits = |signature: &&Signature| {
                    signature.result == ty
                        && (signature.operands[0] == ty
                            || self.types.contains(&signature.operands[0]))
                };
                let signatures: Vec<&Signature> = SIGNATURES.iter().filter(suits).collect();
                let signature = pick(rng, &signatures);
                self.operation(rng, place, signature, uniform, depth - 1)
            }
        }
    }

    fn operation(
        &self,
        rng: &mut Rng,
        place: &Place<'b>,
        signature: &Signature,
        uniform: bool,
        depth: u32,
    ) -> Value {
        let Signature { op, ref operands, result } = *signature;
        let operand = |(index, &ty): (usize, &Type)| match (index, edges::required_constants(op)) {
            (1, Some(constants)) => self.builder.constant(ty, pick(rng, constants)),
            (1.., _) if rng.u32(0..3) == 0 => self.constant(rng, ty),
            _ => {
                let uniform = uniform || rng.u32(0..6) == 0;
                self.expression(rng, place, ty, uniform, depth)
            }
        };
        let mut args: Vec<Value> = operands.iter().enumerate().map(operand).collect();
        if matches!(op, Alu::Bitcast | Alu::FloatToHalfBits) {
            args[0] = self.without_nan(args[0]);
        }
        self.builder.emit_one(Op::Alu(op), &args, result)
    }

    pub(super) fn without_nan(&self, value: Value) -> Value {
        let ty = self.builder.type_of(value);
        let float = Float(self.builder, value);
        if !ty.is_float() {
            return value;
        }
        float.is_nan().select(Float(self.builder, self.builder.float_constant(ty, 42.0)), float).1
    }

    pub(super) fn constant(&self, rng: &mut Rng, ty: Type) -> Value {
        match rng.u32(0..4) {
            0 => self.builder.constant(ty, pick(rng, &EDGES[ty as usize])),
            _ if ty.is_float() => self.builder.float_constant(ty, f64::from(rng.i32(-8..=8)) / 4.0),
            1 => self.builder.constant(ty, (1 << rng.u32(0..9)) - rng.u64(0..2)),
            _ => self.builder.constant(ty, rng.u64(0..12)),
        }
    }

    fn leaf(&self, rng: &mut Rng, place: &Place<'b>, ty: Type, uniform: bool) -> Value {
        let builder = self.builder;
        let index = match rng.u32(0..16) {
            0 => return self.constant(rng, ty),
            1 => return self.input(rng, place, ty, uniform),
            2..=3 if !place.counters.is_empty() => pick(rng, &place.counters),
            4..=5 if !uniform => self.id(place),
            6 if !uniform => builder.lane_pattern(self.pattern(rng)),
            7 if !self.is_routine => {
                let args = [
                    builder.u64(host_function_address()).1,
                    builder.parameter(3).1,
                    place.batch.resize(Type::I64).1,
                ];
                Int(builder, builder.emit_one(Op::CallHost { pure: rng.bool() }, &args, Type::I64))
            }
            _ if self.types.contains(&ty) => {
                let variables = &self.variables[ty as usize];
                return builder.load_variable(if uniform {
                    variables[0]
                } else {
                    pick(rng, variables)
                });
            }
            _ => return self.input(rng, place, ty, uniform),
        };
        match ty {
            Type::Bool => (index & 1).eq(0).1,
            _ if ty.is_float() => builder.convert(Alu::UToFloat, index.1, ty),
            _ => index.resize(ty).1,
        }
    }

    fn pattern(&self, rng: &mut Rng) -> LanePattern {
        let entries: [u32; 16] = std::array::from_fn(|_| rng.u32(0..self.lanes.min(16)));
        match rng.u32(0..3) {
            0 => LanePattern::quad(std::array::from_fn(|lane| entries[lane] & 3)),
            1 => LanePattern::from_fn(|lane| lane ^ entries[0]),
            _ => LanePattern::from_fn(|lane| entries[lane as usize]),
        }
    }

    fn across_lanes(&self, rng: &mut Rng, place: &Place<'b>, ty: Type, depth: u32) -> Value {
        let operand = |rng: &mut Rng, ty| {
            let uniform = rng.u32(0..8) == 0;
            self.expression(rng, place, ty, uniform, depth)
        };
        let (op, args) = match (rng.u32(0..6), ty) {
            (0, _) => (LaneOp::First, vec![operand(rng, ty)]),
            (1, _) => (LaneOp::Shuffle, vec![operand(rng, ty), operand(rng, Type::I32)]),
            (2, _) if place.converged => {
                (LaneOp::Permute(self.pattern(rng)), vec![operand(rng, ty)])
            }
            (3, Type::I32 | Type::I64) => (LaneOp::Ballot, vec![operand(rng, Type::Bool)]),
            (3, Type::Bool) => (LaneOp::FromBallot, vec![operand(rng, Type::I32)]),
            (4, Type::Bool) => (pick(rng, &[LaneOp::Any, LaneOp::All]), vec![operand(rng, ty)]),
            _ => {
                let (op, identity) = self.reduction(rng, ty);
                let kind =
                    pick(rng, &[Reduction::Total, Reduction::Inclusive, Reduction::Exclusive]);
                (
                    LaneOp::Reduce { op, kind, cluster: 1 << rng.u32(0..=MOST_LANES.ilog2()) },
                    vec![operand(rng, ty), identity],
                )
            }
        };
        self.builder.emit_one(Op::Lane(op), &args, ty)
    }

    /// An operation and its identity.
    fn reduction(&self, rng: &mut Rng, ty: Type) -> (Alu, Value) {
        if ty.is_float() {
            let infinity = f64::INFINITY;
            let (op, identity) = pick(
                rng,
                &[
                    (Alu::FAdd, -0.0),
                    (Alu::FMul, 1.0),
                    (Alu::FMin, infinity),
                    (Alu::FMax, -infinity),
                ],
            );
            return (op, self.builder.float_constant(ty, identity));
        }
        let all = [
            (Alu::And, u64::MAX),
            (Alu::Or, 0),
            (Alu::Xor, 0),
            (Alu::Add, 0),
            (Alu::Mul, 1),
            (Alu::UMin, u64::MAX),
            (Alu::UMax, 0),
            (Alu::SMin, ty.sign_bit() - 1),
            (Alu::SMax, ty.sign_bit()),
        ];
        let (op, identity) = pick(rng, if ty == Type::Bool { &all[..3] } else { &all });
        (op, self.builder.constant(ty, identity))
    }

    fn call(&self, rng: &mut Rng, place: &Place<'b>, ty: Type) -> Value {
        let types = [Type::I32, Type::F32];
        let fixed = [2, 0, 1, 2, 3].map(|index| self.builder.parameter(index).1);
        let args =
            [&fixed[..], &types.map(|ty| self.expression(rng, place, ty, false, 0))].concat();
        self.builder.emit(Op::Call { pure: rng.bool() }, &args, &types)
            [usize::from(ty == Type::F32)]
    }

    /// The first word of an element, now and then past the end.
    pub(super) fn private_index(&self, rng: &mut Rng, place: &Place<'b>, ty: Type) -> Value {
        let builder = self.builder;
        let element = match rng.u32(0..8) {
            0..=1 => {
                let uniform = rng.bool();
                Int(builder, self.expression(rng, place, Type::I32, uniform, 1))
                    & pick(rng, &[3, 7, 31, u32::MAX])
            }
            2..=5 if !place.counters.is_empty() => pick(rng, &place.counters),
            _ => builder.u32(rng.u32(0..8)),
        };
        (element * ty.words()).1
    }
}

//! Float and integer arithmetic, comparisons and logic.

use cranepipe_ir::{self as ir, Alu, Bool, Float, Int, ShaderOp, Stage, Type, Typed, Values};
use rspirv::spirv::Op;

use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::operands::Class;
use crate::translator::{Operation, Translator};

/// With `flushes`, a test of equality takes subnormal singles for zero.
fn compare_floats<'b>(op: Op, a: Float<'b>, b: Float<'b>, flushes: bool) -> Bool<'b> {
    let is_tiny = |value: Float<'b>| value.abs().lt(f32::MIN_POSITIVE);
    let both_flush =
        || if flushes && a.ty() == Type::F32 { is_tiny(a) & is_tiny(b) } else { a.0.bool(false) };
    let are_equal = || a.eq(b) | both_flush();
    let are_ordered_apart = || (a.lt(b) | a.gt(b)) & !both_flush();
    match op {
        Op::FOrdEqual => are_equal(),
        Op::FUnordNotEqual => !are_equal(),
        Op::FOrdNotEqual => are_ordered_apart(),
        Op::FUnordEqual => !are_ordered_apart(),
        Op::FOrdLessThan => a.lt(b),
        Op::FUnordGreaterThanEqual => !a.lt(b),
        Op::FOrdGreaterThan => a.gt(b),
        Op::FUnordLessThanEqual => !a.gt(b),
        Op::FOrdLessThanEqual => a.le(b),
        Op::FUnordGreaterThan => !a.le(b),
        Op::FOrdGreaterThanEqual => a.ge(b),
        _ => !a.ge(b),
    }
}

/// The remainder with the sign of the divisor.
fn signed_modulo<'b>(a: Int<'b>, b: Int<'b>) -> Int<'b> {
    let remainder: Int<'b> = a.binary(Alu::SRem, b);
    (remainder.ne(0) & (remainder ^ b).signed_lt(0)).select(remainder + b, remainder)
}

pub fn saturating_add<'b>(a: Int<'b>, b: Int<'b>, signed: bool) -> Int<'b> {
    let sum = a + b;
    let ty = a.ty();
    if !signed {
        // `!a` is the room that is left above `a`.
        return a + b.min(!a);
    }
    // The sum has overflowed if its sign differs from that of both operands.
    let overflows = ((sum ^ a) & (sum ^ b)).signed_lt(0);
    let nearest_limit = a.signed_shr(ty.bits() - 1) ^ (ty.mask() >> 1);
    overflows.select(nearest_limit, sum)
}

impl<'a> Translator<'a> {
    pub fn float_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        let Operation { op, args, .. } = operation;
        match op {
            Op::FAdd => self.each_real(operation, |[a, b]| a + b),
            Op::FSub => self.each_real(operation, |[a, b]| a - b),
            Op::FMul => self.each_real(operation, |[a, b]| a * b),
            Op::FDiv => self.each_float(args, |[a, b]| (a / b).value()),
            Op::FNegate => self.each_float(args, |[a]| (-a).value()),
            Op::FRem => self.each_float(args, |[a, b]| (a - b * (a / b).trunc()).value()),
            Op::FMod => self.each_float(args, |[a, b]| (a - b * (a / b).floor()).value()),
            Op::FmaKHR => self.each_float(args, |[a, b, c]| a.mul_add(b, c).value()),
            Op::IsNan => self.each_float(args, |[a]| a.is_nan().value()),
            Op::IsInf => self.each_float(args, |[a]| a.abs().eq(f64::INFINITY).value()),
            _ if (Op::FOrdEqual..=Op::FUnordGreaterThanEqual).contains(&op) => {
                // Graphics shaders are written for GPUs, which flush. Compute shaders are often
                // checked against the same arithmetic on a CPU, which does not.
                let flushes = self.shader.stage != Stage::Compute
                    && !self.float_controls.preserves_subnormals;
                self.each_float(args, |[a, b]| compare_floats(op, a, b, flushes).value())
            }
            _ if (Op::DPdx..=Op::FwidthCoarse).contains(&op) => self.derivatives(op, args),
            _ => return Ok(None),
        }
        .map(Some)
    }

    pub fn integer_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        let Operation { op, args, .. } = operation;
        let builder = self.builder;
        let binary = |alu| self.each(args, Class::Integer, &|[a, b]| builder.alu(alu, &[a, b]));
        let swapped = |alu| self.each(args, Class::Integer, &|[a, b]| builder.alu(alu, &[b, a]));
        let pair = |first: Outcome<Values>, second: Outcome<Values>| {
            Ok(first?.into_iter().chain(second?).collect())
        };
        let as_number = |truth: Bool<'a>, like: Int<'a>| {
            truth.select(Int(builder, builder.constant(like.ty(), 1)), 0).value()
        };
        match op {
            Op::IAdd => binary(Alu::Add),
            Op::ISub => binary(Alu::Sub),
            Op::IMul => binary(Alu::Mul),
            Op::UDiv => binary(Alu::UDiv),
            Op::SDiv => binary(Alu::SDiv),
            Op::UMod => binary(Alu::URem),
            Op::SRem => binary(Alu::SRem),
            Op::SMod => self.each_integer(args, |[a, b]| signed_modulo(a, b).value()),
            Op::SNegate => self.each_integer(args, |[a]| (-a).value()),
            Op::IAddCarry => pair(
                binary(Alu::Add),
                self.each_integer(args, |[a, b]| as_number((a + b).lt(a), a)),
            ),
            Op::ISubBorrow => {
                pair(binary(Alu::Sub), self.each_integer(args, |[a, b]| as_number(a.lt(b), a)))
            }
            Op::UMulExtended => pair(binary(Alu::Mul), binary(Alu::UMulHigh)),
            Op::SMulExtended => pair(binary(Alu::Mul), binary(Alu::SMulHigh)),
            Op::IEqual => binary(Alu::Equal),
            Op::INotEqual => binary(Alu::NotEqual),
            Op::ULessThan => binary(Alu::ULess),
            Op::ULessThanEqual => binary(Alu::ULessEqual),
            Op::SLessThan => binary(Alu::SLess),
            Op::SLessThanEqual => binary(Alu::SLessEqual),
            Op::UGreaterThan => swapped(Alu::ULess),
            Op::UGreaterThanEqual => swapped(Alu::ULessEqual),
            Op::SGreaterThan => swapped(Alu::SLess),
            Op::SGreaterThanEqual => swapped(Alu::SLessEqual),
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.integer_dot(operation)
            }
            _ => return self.logical_operation(operation),
        }
        .map(Some)
    }

    fn logical_operation(
        &self,
        Operation { op, args, .. }: Operation<'_>,
    ) -> Outcome<Option<Values>> {
        let builder = self.builder;
        match op {
            Op::LogicalAnd => self.each_bool(args, |[a, b]| (a & b).value()),
            Op::LogicalOr => self.each_bool(args, |[a, b]| (a | b).value()),
            Op::LogicalEqual => self.each_bool(args, |[a, b]| (!(a ^ b)).value()),
            Op::LogicalNotEqual => self.each_bool(args, |[a, b]| (a ^ b).value()),
            Op::LogicalNot => self.each_bool(args, |[a]| (!a).value()),
            Op::Any | Op::All => {
                let alu = if op == Op::Any { Alu::Or } else { Alu::And };
                let [components] = self.alike(args, Class::Bool)?;
                let combined = components.into_iter().reduce(|a, b| builder.alu(alu, &[a, b]));
                Ok(Values::from_iter(combined))
            }
            Op::IsHelperInvocationEXT => {
                self.require_stage(Stage::Fragment)?;
                Ok(builder.emit(ir::Op::Shader(ShaderOp::IsHelper), &[], &[Type::Bool]))
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    fn integer_dot(&self, operation: Operation<'_>) -> Outcome<Values> {
        let Operation { op, args, .. } = operation;
        let builder = self.builder;
        let ty = self.result_component(operation, Class::Integer)?;
        let left_signed = !matches!(op, Op::UDot | Op::UDotAccSat);
        let right_signed = matches!(op, Op::SDot | Op::SDotAccSat);
        let [left, right] = self.alike(args, Class::Integer)?;
        let mut sum = if let (&[left], &[right]) = (&left[..], &right[..]) {
            let pairs =
                |packed, is_signed| byte_pairs(Int(builder, packed).resize(Type::I32), is_signed);
            let [even, odd] = [0, 1].map(|index| {
                let right = pairs(right, right_signed)[index];
                pairs(left, left_signed)[index].binary::<Int<'_>>(Alu::Dot16x2, right)
            });
            (even + odd).signed_resize(ty)
        } else {
            let widen = |component, is_signed| match is_signed {
                true => Int(builder, component).signed_resize(ty),
                false => Int(builder, component).resize(ty),
            };
            let products = left
                .iter()
                .zip(&right)
                .map(|(&a, &b)| widen(a, left_signed) * widen(b, right_signed));
            products.fold(Int(builder, builder.constant(ty, 0)), |sum, product| sum + product)
        };
        if matches!(op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            let [_, _, id] = take(args)?;
            let accumulator = self.integer(id)?;
            require(accumulator.ty() == ty, Problem::Expected(id, "of the result's type"))?;
            sum = saturating_add(sum, accumulator, left_signed);
        }
        Ok(Values::from_slice(&[sum.value()]))
    }
}

/// The even and the odd bytes of a word, each extended to 16 bits.
fn byte_pairs(word: Int<'_>, is_signed: bool) -> [Int<'_>; 2] {
    // Flipping a byte's sign bit adds 128 to it, and makes it unsigned.
    let unsigned = if is_signed { word ^ 0x8080_8080u32 } else { word };
    let pairs = [unsigned & 0x00ff_00ff, unsigned.binary(Alu::UShr16x2, 8)];
    if is_signed { pairs.map(|pair| pair.binary(Alu::Sub16x2, 0x0080_0080)) } else { pairs }
}

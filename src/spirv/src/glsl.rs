//! The GLSL.std.450 instruction set.

use std::f64::consts::{LN_2, LOG2_E, PI};

use cranepipe_ir::{Alu, Float, Int, Math, Operand, Type, Typed, Values};
use rspirv::spirv::{FPFastMathMode, GlslStd450Op as Glsl};

use crate::bits::{highest_bit, lowest_bit};
use crate::error::{Outcome, Problem};
use crate::instruction::take;
use crate::operands::Class;
use crate::real::{Real, Reals, dot, values};
use crate::translator::{Operation, Translator};

fn elementary_function(op: Glsl) -> Option<Math> {
    Some(match op {
        Glsl::Sin => Math::Sin,
        Glsl::Cos => Math::Cos,
        Glsl::Tan => Math::Tan,
        Glsl::Asin => Math::Asin,
        Glsl::Acos => Math::Acos,
        Glsl::Atan => Math::Atan,
        Glsl::Sinh => Math::Sinh,
        Glsl::Cosh => Math::Cosh,
        Glsl::Tanh => Math::Tanh,
        Glsl::Asinh => Math::Asinh,
        Glsl::Acosh => Math::Acosh,
        Glsl::Atanh => Math::Atanh,
        Glsl::Exp => Math::Exp,
        Glsl::Exp2 => Math::Exp2,
        Glsl::Log => Math::Log,
        Glsl::Log2 => Math::Log2,
        Glsl::InverseSqrt => Math::InverseSqrt,
        _ => return None,
    })
}

/// `FMin` or `FMax`. A NaN gives the second operand, so a constant goes there: programs count on
/// `max(0.0, x)` to get rid of a NaN, as it does on GPUs.
fn extreme<'b>(op: Alu, a: Float<'b>, b: Float<'b>) -> Float<'b> {
    if a.builder().constant_of(a.value()).is_some() { b.binary(op, a) } else { a.binary(op, b) }
}

/// `FMin` or `FMax` in which a NaN always loses to a number.
fn extreme_number<'b>(op: Alu, a: Float<'b>, b: Float<'b>) -> Float<'b> {
    let (a, b) = if a.builder().constant_of(a.value()).is_some() { (b, a) } else { (a, b) };
    b.is_nan().select(a, a.binary::<Float<'b>>(op, b))
}

/// Corrects the `FMin` or `FMax` of two operands, where they are zeros of different signs.
fn with_zeros_ordered<'b>(op: Alu, [a, b]: [Float<'b>; 2], extreme: Float<'b>) -> Float<'b> {
    let bits = if op == Alu::FMin { a.as_int() | b.as_int() } else { a.as_int() & b.as_int() };
    a.eq(b).select(bits.as_float(), extreme)
}

fn length<'b>(vector: &[Real<'b>]) -> Real<'b> {
    match *vector {
        [scalar] => scalar.with(scalar.float.abs()),
        _ => dot(vector, vector).sqrt(),
    }
}

impl<'a> Translator<'a> {
    pub fn glsl(&mut self, number: u32, operation: Operation<'_>) -> Outcome<Values> {
        let op = Glsl::from_u32(number)
            .ok_or(Problem::Unsupported("GLSL.std.450 instruction", number))?;
        let args = operation.args;
        if self.float_controls.preserves_subnormals
            && self.types[operation.ty].component == Some(Type::F32)
        {
            let exp2 = |x: Float<'a>| x.math(Math::GradualExp2, &[]);
            let log2 = |x: Float<'a>| x.math(Math::GradualLog2, &[]);
            match op {
                Glsl::Exp => return self.each_float(args, |[x]| exp2(x * LOG2_E).value()),
                Glsl::Exp2 => return self.each_float(args, |[x]| exp2(x).value()),
                Glsl::Log => return self.each_float(args, |[x]| (log2(x) * LN_2).value()),
                Glsl::Log2 => return self.each_float(args, |[x]| log2(x).value()),
                Glsl::Pow => {
                    return self.each_float(args, |[x, y]| x.math(Math::GradualPow, &[y]).value());
                }
                _ => {}
            }
        }
        if let Some(function) = elementary_function(op) {
            return self.each_float(args, |[x]| x.math(function, &[]).value());
        }
        let ordered = |op, operands, result| {
            if self.allows(operation, FPFastMathMode::NSZ) {
                result
            } else {
                with_zeros_ordered(op, operands, result)
            }
        };
        let plain = |op, a, b| ordered(op, [a, b], extreme(op, a, b));
        let number = |op, a, b| ordered(op, [a, b], extreme_number(op, a, b));
        match op {
            Glsl::Round | Glsl::RoundEven => self.each_float(args, |[x]| x.round_even().value()),
            Glsl::Trunc => self.each_float(args, |[x]| x.trunc().value()),
            Glsl::Floor => self.each_float(args, |[x]| x.floor().value()),
            Glsl::Ceil => self.each_float(args, |[x]| x.ceil().value()),
            Glsl::Fract => self.each_float(args, |[x]| (x - x.floor()).value()),
            Glsl::FAbs => self.each_float(args, |[x]| x.abs().value()),
            Glsl::FSign => self.each_float(args, |[x]| {
                let may_ignore_nan = self.allows(operation, FPFastMathMode::NOT_NAN);
                let zero =
                    if may_ignore_nan { x } else { (x.as_int() & x.ty().sign_bit()).as_float() };
                x.gt(0.0).select(1.0.like(x), x.lt(0.0).select((-1.0).like(x), zero)).value()
            }),
            Glsl::Sqrt => self.each_float(args, |[x]| x.sqrt().value()),
            Glsl::Radians => self.each_real(operation, |[x]| x * x.with(PI / 180.0)),
            Glsl::Degrees => self.each_real(operation, |[x]| x * x.with(180.0 / PI)),
            Glsl::Atan2 => self.each_float(args, |[y, x]| y.math(Math::Atan2, &[x]).value()),
            Glsl::Pow => self.each_float(args, |[x, y]| x.math(Math::Pow, &[y]).value()),
            Glsl::FMin => self.each_float(args, |[a, b]| plain(Alu::FMin, a, b).value()),
            Glsl::FMax => self.each_float(args, |[a, b]| plain(Alu::FMax, a, b).value()),
            Glsl::FClamp => self.each_float(args, |[x, low, high]| {
                let raised = ordered(Alu::FMax, [x, low], x.max(low));
                ordered(Alu::FMin, [raised, high], raised.min(high)).value()
            }),
            Glsl::NMin => self.each_float(args, |[a, b]| number(Alu::FMin, a, b).value()),
            Glsl::NMax => self.each_float(args, |[a, b]| number(Alu::FMax, a, b).value()),
            Glsl::NClamp => self.each_float(args, |[x, low, high]| {
                number(Alu::FMin, number(Alu::FMax, x, low), high).value()
            }),
            // This form gives each end exactly.
            Glsl::FMix => self.each_real(operation, |[x, y, weight]| {
                (y * weight).accumulate(x * (weight.with(1.0) - weight))
            }),
            Glsl::Step => {
                self.each_float(args, |[edge, x]| x.lt(edge).select(0.0.like(x), 1.0).value())
            }
            Glsl::SmoothStep => self.each_real(operation, |[low, high, x]| {
                let t = x.with(((x - low) / (high - low)).float.clamp(0.0, 1.0));
                t * t * (t.with(3.0) - t.with(2.0) * t)
            }),
            Glsl::Fma => self.each_float(args, |[a, b, c]| a.mul_add(b, c).value()),
            Glsl::Determinant => self.matrix(operation, take::<1>(args)?[0])?.determinant(),
            Glsl::MatrixInverse => self.matrix(operation, take::<1>(args)?[0])?.inverse(),
            Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => {
                self.interpolate(op, args)
            }
            _ if (Glsl::Length..=Glsl::Refract).contains(&op) => self.geometry(op, operation),
            _ => self.integer_glsl(op, operation),
        }
    }

    fn integer_glsl(&mut self, op: Glsl, operation: Operation<'_>) -> Outcome<Values> {
        let args = operation.args;
        let find = |search: fn(Int<'a>) -> Int<'a>| {
            let ty = self.result_component(operation, Class::Integer)?;
            self.each_integer(args, |[x]| search(x).signed_resize(ty).value())
        };
        match op {
            Glsl::SAbs => self.each_integer(args, |[x]| x.signed_max(-x).value()),
            Glsl::SSign => self.each_integer(args, |[x]| x.signed_max(-1).signed_min(1).value()),
            Glsl::UMin => self.each_integer(args, |[a, b]| a.min(b).value()),
            Glsl::UMax => self.each_integer(args, |[a, b]| a.max(b).value()),
            Glsl::SMin => self.each_integer(args, |[a, b]| a.signed_min(b).value()),
            Glsl::SMax => self.each_integer(args, |[a, b]| a.signed_max(b).value()),
            Glsl::UClamp => self.each_integer(args, |[x, low, high]| x.max(low).min(high).value()),
            Glsl::SClamp => {
                self.each_integer(args, |[x, low, high]| x.signed_max(low).signed_min(high).value())
            }
            Glsl::FindILsb => find(lowest_bit),
            Glsl::FindUMsb => find(highest_bit),
            Glsl::FindSMsb => find(|x| highest_bit(x ^ x.signed_shr(x.ty().bits() - 1))),
            _ => self.packing_operation(op, operation),
        }
    }

    fn geometry(&self, op: Glsl, operation: Operation<'_>) -> Outcome<Values> {
        Ok(match op {
            Glsl::Length => values([length(&self.reals::<1>(operation)?[0])]),
            Glsl::Distance => {
                let [from, to] = self.reals(operation)?;
                let difference: Reals<'a> =
                    from.into_iter().zip(to).map(|(from, to)| from - to).collect();
                values([length(&difference)])
            }
            Glsl::Cross => {
                let [a, b] = self.reals(operation)?;
                if a.len() != 3 {
                    return Err(Problem::Invalid("needs vectors of three components"));
                }
                // Never contracted, so that the product of a vector with itself is exactly zero.
                let component = |(i, j): (usize, usize)| {
                    (a[i].float * b[j].float - b[i].float * a[j].float).value()
                };
                [(1, 2), (2, 0), (0, 1)].into_iter().map(component).collect()
            }
            Glsl::Normalize => {
                let [vector] = self.reals(operation)?;
                let squared = dot(&vector, &vector);
                let scale = squared.with(squared.float.math(Math::InverseSqrt, &[]));
                values(vector.into_iter().map(|component| component * scale))
            }
            Glsl::FaceForward => {
                let [normal, incident, reference] = self.reals(operation)?;
                let facing = dot(&reference, &incident).float.lt(0.0);
                normal
                    .iter()
                    .map(|component| facing.select(component.float, -component.float).value())
                    .collect()
            }
            Glsl::Reflect => {
                let [incident, normal] = self.reals(operation)?;
                let cosine = dot(&normal, &incident);
                let twice = cosine.with(2.0) * cosine;
                values(
                    incident
                        .into_iter()
                        .zip(normal)
                        .map(|(incident, normal)| incident - twice * normal),
                )
            }
            _ => self.refract(operation)?,
        })
    }

    fn refract(&self, operation: Operation<'_>) -> Outcome<Values> {
        let [incident, normal] = self.reals(operation)?;
        let cosine = dot(&normal, &incident);
        let ratio = Float(self.builder, self.scalar(take::<3>(operation.args)?[2], Class::Float)?);
        let ratio = cosine.with(ratio.convert::<Float<'a>>(Alu::FConvert, cosine.float.ty()));
        let one = cosine.with(1.0);
        let discriminant = one - ratio * ratio * (one - cosine * cosine);
        // Below zero, all the light is reflected.
        let refracts = !discriminant.float.lt(0.0);
        let bend = ratio * cosine + discriminant.sqrt();
        let component = |(incident, normal): (Real<'a>, Real<'a>)| {
            refracts.select((ratio * incident - bend * normal).float, 0.0).value()
        };
        Ok(incident.into_iter().zip(normal).map(component).collect())
    }
}

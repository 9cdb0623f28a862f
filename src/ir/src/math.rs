//! Operations that one pass expands into primitives, so that the folder, the interpreter and
//! generated code share one definition of each.
//!
//! Fitted coefficients minimise the largest relative error over the stated range: Lawson's
//! reweighted least squares on 2,000 Chebyshev nodes, rounded to single precision. Each comment gives
//! the error of the fit; the tests bound that of the whole function.

mod exponential;
#[cfg(test)]
mod tests;
mod trigonometric;

use crate::{Alu, Builder, Float, Operand, Type, Typed, Value};

/// Operands and result share one float type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    /// A shader's arithmetic that may be contracted to a fused multiply-add.
    LooseAdd,
    LooseSub,
    LooseMul,
    /// A `LooseAdd` within a long dot product, a matrix product or a blend, where speed counts most. It
    /// fuses even the first two products, unless they are written with opposite signs.
    LooseAccumulate,
    /// Between a half and a single, within a chain of arithmetic. It is only well typed, and changes nothing,
    /// once [halves are kept in singles](crate::passes::keep_halves_in_singles).
    Unrounded,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Exp,
    Exp2,
    Log,
    Log2,
    Pow,
    InverseSqrt,
    /// As `Exp2`, `Log2` and `Pow`, with subnormals honoured. They cost twice as much.
    GradualExp2,
    GradualLog2,
    GradualPow,
}

impl Math {
    pub const fn is_loose(self) -> bool {
        matches!(self, Self::LooseAdd | Self::LooseSub | Self::LooseMul | Self::LooseAccumulate)
    }

    pub const fn arity(self) -> usize {
        match self {
            _ if self.is_loose() => 2,
            Self::Atan2 | Self::Pow | Self::GradualPow => 2,
            _ => 1,
        }
    }
}

/// The operation in primitives, without branches. The `Loose` operations are left uncontracted.
/// Elementary functions are computed in single precision, the most that Vulkan has them in.
pub fn expand(builder: &Builder, function: Math, args: &[Value]) -> Value {
    let ty = builder.type_of(args[0]);
    let single =
        |index: usize| Float(builder, builder.convert(Alu::FConvert, args[index], Type::F32));
    let result = match function {
        Math::LooseAdd | Math::LooseAccumulate => return builder.alu(Alu::FAdd, args),
        Math::LooseSub => return builder.alu(Alu::FSub, args),
        Math::LooseMul => return builder.alu(Alu::FMul, args),
        Math::Unrounded => return args[0],
        Math::InverseSqrt if ty == Type::F64 => 1.0 / Float(builder, args[0]).sqrt(),
        Math::InverseSqrt => 1.0 / single(0).sqrt(),
        Math::Sin => trigonometric::sin(single(0)),
        Math::Cos => trigonometric::cos(single(0)),
        Math::Tan => trigonometric::sin(single(0)) / trigonometric::cos(single(0)),
        Math::Asin => trigonometric::asin(single(0)),
        Math::Acos => trigonometric::acos(single(0)),
        Math::Atan => trigonometric::atan(single(0)),
        Math::Atan2 => trigonometric::atan2(single(0), single(1)),
        Math::Sinh => exponential::sinh(single(0)),
        Math::Cosh => exponential::cosh(single(0)),
        Math::Tanh => exponential::tanh(single(0)),
        Math::Asinh => exponential::asinh(single(0)),
        Math::Acosh => exponential::acosh(single(0)),
        Math::Atanh => exponential::atanh(single(0)),
        Math::Exp => exponential::exp(single(0)),
        Math::Exp2 => exponential::exp2(single(0)),
        Math::Log => exponential::log(single(0)),
        Math::Log2 => exponential::log2(single(0)),
        Math::Pow => exponential::pow(single(0), single(1)),
        Math::GradualExp2 => exponential::gradual_exp2(single(0)),
        Math::GradualLog2 => exponential::gradual_log2(single(0)),
        Math::GradualPow => exponential::gradual_pow(single(0), single(1)),
    };
    builder.convert(Alu::FConvert, result.value(), ty)
}

/// Coefficients run from the constant term up.
fn polynomial<'b>(x: Float<'b>, coefficients: &[f32]) -> Float<'b> {
    let terms = coefficients.iter().rev().map(|&coefficient| coefficient.like(x));
    terms.reduce(|sum, coefficient| sum.mul_add(x, coefficient)).unwrap_or(x)
}

/// `x + x^3 * polynomial(x^2)`, which is exact near zero.
fn odd_series<'b>(x: Float<'b>, coefficients: &[f32]) -> Float<'b> {
    let square = x * x;
    (square * x).mul_add(polynomial(square, coefficients), x)
}

/// Unlike [`Float::clamp`], this keeps a NaN.
fn confine(x: Float<'_>, low: f32, high: f32) -> Float<'_> {
    high.like(x).min(low.like(x).max(x))
}

/// Negates `value` if the sign bit of `source` is set.
fn with_sign_of<'b>(value: Float<'b>, source: Float<'b>) -> Float<'b> {
    (value.as_int() ^ (source.as_int() & i32::MIN)).as_float()
}

//! Operators and named operations on typed values.

use std::ops;

use super::{Bool, Float, Int, Operand, Typed};
use crate::{Alu, LaneOp, Math, Op, Type, Values};

macro_rules! operators {
    ($name:ident: $($operator:ident $method:ident $op:ident),*) => {$(
        impl<'b, R: Operand<'b, Self>> ops::$operator<R> for $name<'b> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                self.binary(Alu::$op, other)
            }
        }
    )*};
}

operators!(Bool: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
operators!(Int: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);
operators!(Int: Add add Add, Sub sub Sub, Mul mul Mul, Div div UDiv, Rem rem URem);
operators!(Float: Add add FAdd, Sub sub FSub, Mul mul FMul, Div div FDiv);

macro_rules! literal_first {
    ($literal:ty, $name:ident: $($operator:ident $method:ident),*) => {$(
        impl<'b> ops::$operator<$name<'b>> for $literal {
            type Output = $name<'b>;

            fn $method(self, other: $name<'b>) -> $name<'b> {
                ops::$operator::$method(self.like(other), other)
            }
        }
    )*};
}

literal_first!(f64, Float: Add add, Sub sub, Mul mul, Div div);
literal_first!(i32, Int: Sub sub);

macro_rules! unary_operators {
    ($($name:ident $operator:ident $method:ident $op:ident),*) => {$(
        impl ops::$operator for $name<'_> {
            type Output = Self;

            fn $method(self) -> Self {
                self.unary(Alu::$op)
            }
        }
    )*};
}

unary_operators!(Bool Not not Not, Int Not not Not, Float Neg neg FNeg);

impl ops::Neg for Int<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        0 - self
    }
}

impl<'b, R: Operand<'b, Self>> ops::Shl<R> for Int<'b> {
    type Output = Self;

    fn shl(self, count: R) -> Self {
        self.shift(Alu::Shl, count)
    }
}

impl<'b, R: Operand<'b, Self>> ops::Shr<R> for Int<'b> {
    type Output = Self;

    fn shr(self, count: R) -> Self {
        self.shift(Alu::UShr, count)
    }
}

macro_rules! methods {
    ($result:ident: $($method:ident $op:ident),*) => {$(
        pub fn $method(self, other: impl Operand<'b, Self>) -> $result<'b> {
            self.binary(Alu::$op, other)
        }
    )*};
}

macro_rules! swapped_comparisons {
    ($($method:ident $op:ident),*) => {$(
        pub fn $method(self, other: impl Operand<'b, Self>) -> Bool<'b> {
            other.like(self).binary(Alu::$op, self)
        }
    )*};
}

macro_rules! unary_methods {
    ($($method:ident $op:ident),*) => {$(
        pub fn $method(self) -> Self {
            self.unary(Alu::$op)
        }
    )*};
}

impl<'b> Bool<'b> {
    pub fn select<T: Typed<'b>>(self, then: T, otherwise: impl Operand<'b, T>) -> T {
        let args = [self.value(), then.value(), otherwise.like(then).value()];
        T::new(self.builder(), self.builder().alu(Alu::Select, &args))
    }

    pub fn any(self) -> Self {
        self.across_lanes(LaneOp::Any, Type::Bool)
    }

    pub fn all(self) -> Self {
        self.across_lanes(LaneOp::All, Type::Bool)
    }

    /// For batches of up to 32 lanes.
    pub fn ballot(self) -> Int<'b> {
        self.across_lanes(LaneOp::Ballot, Type::I32)
    }

    /// In how many active lanes it is true, in a batch of any size.
    pub fn count_lanes(self) -> Int<'b> {
        let ballot: Int<'b> = self.across_lanes(LaneOp::Ballot, Type::I64);
        let high: Int<'b> = ballot.convert(Alu::HighWord, Type::I32);
        ballot.resize(Type::I32).unary(Alu::PopCount) + high.unary(Alu::PopCount)
    }
}

impl<'b> Int<'b> {
    methods!(Int: min UMin, max UMax, signed_min SMin, signed_max SMax);
    methods!(Bool: eq Equal, ne NotEqual, lt ULess, le ULessEqual);
    methods!(Bool: signed_lt SLess, signed_le SLessEqual);
    swapped_comparisons!(gt ULess, ge ULessEqual, signed_gt SLess, signed_ge SLessEqual);

    fn shift(self, op: Alu, count: impl Operand<'b, Self>) -> Self {
        Self(
            self.builder(),
            self.builder().alu(
                op,
                &[self.value(), count.like(self.builder().u32(0)).resize(Type::I32).value()],
            ),
        )
    }

    pub fn signed_shr(self, count: impl Operand<'b, Self>) -> Self {
        self.shift(Alu::SShr, count)
    }

    /// Truncates, or extends with zeros.
    pub fn resize(self, ty: Type) -> Self {
        self.convert(Alu::UConvert, ty)
    }

    pub fn signed_resize(self, ty: Type) -> Self {
        self.convert(Alu::SConvert, ty)
    }

    /// The same bits as a float.
    pub fn as_float(self) -> Float<'b> {
        self.convert(Alu::Bitcast, self.ty().as_float())
    }

    /// The nearest `F32` to the signed value. Cheaper than the unsigned conversion.
    pub fn signed_to_f32(self) -> Float<'b> {
        self.convert(Alu::SToFloat, Type::F32)
    }

    /// Whether this lane's bit is set.
    pub fn lane_bit(self) -> Bool<'b> {
        self.across_lanes(LaneOp::FromBallot, Type::Bool)
    }
}

impl<'b> Float<'b> {
    methods!(Float: min FMin, max FMax);
    methods!(Bool: eq FEqual, lt FLess, le FLessEqual);
    swapped_comparisons!(gt FLess, ge FLessEqual);
    unary_methods!(abs FAbs, sqrt Sqrt, floor Floor, ceil Ceil, trunc Trunc, round_even RoundEven);

    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: impl Operand<'b, Self>, addend: impl Operand<'b, Self>) -> Self {
        Self(
            self.builder(),
            self.builder().alu(
                Alu::Fma,
                &[self.value(), factor.like(self).value(), addend.like(self).value()],
            ),
        )
    }

    /// A NaN gives `low`.
    pub fn clamp(self, low: impl Operand<'b, Self>, high: impl Operand<'b, Self>) -> Self {
        self.max(low).min(high)
    }

    pub fn is_nan(self) -> Bool<'b> {
        self.binary(Alu::FUnordered, self)
    }

    /// A function of this value and any further operands.
    pub fn math(self, function: Math, others: &[Self]) -> Self {
        let args: Values = [self].iter().chain(others).map(|operand| operand.value()).collect();
        Self(self.builder(), self.builder().emit_one(Op::Math(function), &args, self.ty()))
    }

    /// The same bits as an integer.
    pub fn as_int(self) -> Int<'b> {
        self.convert(Alu::Bitcast, self.ty().as_integer())
    }

    pub fn trunc_to_word(self) -> Int<'b> {
        self.convert(Alu::TruncToWord, Type::I32)
    }

    pub fn round_to_word(self) -> Int<'b> {
        self.convert(Alu::RoundToWord, Type::I32)
    }
}

//! Typed values over the builder, so that generated code reads as the formula it computes.

mod control;
mod memory;
mod operations;

pub use control::Var;
pub use memory::Memory;

use crate::{Alu, Builder, LaneOp, LanePattern, MOST_LANES, Op, Reduction, Type, Value};

/// What [`Bool`], [`Int`] and [`Float`] share.
pub trait Typed<'b>: Copy {
    fn new(builder: &'b Builder, value: Value) -> Self;
    fn builder(self) -> &'b Builder;
    fn value(self) -> Value;

    fn ty(self) -> Type {
        self.builder().type_of(self.value())
    }

    /// A two-operand operation on this value and another of its type.
    fn binary<R: Typed<'b>>(self, op: Alu, other: impl Operand<'b, Self>) -> R {
        R::new(self.builder(), self.builder().alu(op, &[self.value(), other.like(self).value()]))
    }

    fn unary(self, op: Alu) -> Self {
        Self::new(self.builder(), self.builder().alu(op, &[self.value()]))
    }

    fn convert<R: Typed<'b>>(self, op: Alu, ty: Type) -> R {
        R::new(self.builder(), self.builder().convert(op, self.value(), ty))
    }

    /// A lane operation on this value alone.
    fn across_lanes<R: Typed<'b>>(self, op: LaneOp, ty: Type) -> R {
        R::new(self.builder(), self.builder().emit_one(Op::Lane(op), &[self.value()], ty))
    }

    fn permute(self, pattern: LanePattern) -> Self {
        self.across_lanes(LaneOp::Permute(pattern), self.ty())
    }

    /// The value in the lowest active lane.
    fn first(self) -> Self {
        self.across_lanes(LaneOp::First, self.ty())
    }
}

/// A typed value, or a literal that takes the type of the value beside it.
pub trait Operand<'b, T> {
    fn like(self, other: T) -> T;
}

macro_rules! typed_values {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'b>(pub &'b Builder, pub Value);

        impl<'b> Typed<'b> for $name<'b> {
            fn new(builder: &'b Builder, value: Value) -> Self {
                Self(builder, value)
            }

            fn builder(self) -> &'b Builder {
                self.0
            }

            fn value(self) -> Value {
                self.1
            }
        }

        impl<'b> Operand<'b, Self> for $name<'b> {
            fn like(self, _: Self) -> Self {
                self
            }
        }
    )*};
}

typed_values! {
    Bool;
    /// An integer of any width. Operators and plain names are unsigned.
    Int;
    /// A float of any width. Operators are never contracted; ask for [`Float::mul_add`].
    Float;
}

macro_rules! literals {
    ($name:ident: $($literal:ty),* => $make:ident as $raw:ty) => {$(
        impl<'b> Operand<'b, $name<'b>> for $literal {
            fn like(self, other: $name<'b>) -> $name<'b> {
                $name(other.0, other.0.$make(other.ty(), self as $raw))
            }
        }
    )*};
}

literals!(Bool: bool => constant as u64);
literals!(Int: i32, u32, i64, u64, usize => constant as u64);
literals!(Float: f32, f64 => float_constant as f64);

impl Builder {
    pub fn bool(&self, truth: bool) -> Bool<'_> {
        Bool(self, self.constant(Type::Bool, truth.into()))
    }

    pub fn u32(&self, number: u32) -> Int<'_> {
        Int(self, self.constant(Type::I32, number.into()))
    }

    pub fn i32(&self, number: i32) -> Int<'_> {
        self.u32(number as u32)
    }

    pub fn u64(&self, number: u64) -> Int<'_> {
        Int(self, self.constant(Type::I64, number))
    }

    pub fn f32(&self, number: f32) -> Float<'_> {
        Float(self, self.constant(Type::F32, number.to_bits().into()))
    }

    pub fn parameter(&self, index: u8) -> Int<'_> {
        Int(self, self.emit_one(Op::Parameter(index), &[], Type::I64))
    }

    pub fn lane_index(&self) -> Int<'_> {
        Int(self, self.emit_one(Op::Lane(LaneOp::Index), &[], Type::I32))
    }

    /// How many lanes a batch has, active or not. It folds to a constant once a stage has chosen.
    pub fn batch_lanes(&self) -> Int<'_> {
        let sum =
            LaneOp::Reduce { op: Alu::Add, kind: Reduction::Total, cluster: MOST_LANES as u8 };
        let one = self.u32(1).value();
        Int::new(self, self.emit_one(Op::Lane(sum), &[one, one], Type::I32)).first()
    }

    pub fn lane_pattern(&self, pattern: LanePattern) -> Int<'_> {
        Int(self, self.emit_one(Op::Lane(LaneOp::Pattern(pattern)), &[], Type::I32))
    }
}

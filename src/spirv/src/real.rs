//! A shader's float arithmetic, which may be contracted unless its instruction forbids that.

use std::ops;

use cranepipe_ir::{Alu, Float, Math, Operand, Typed, Value, Values};

use smallvec::SmallVec;

use crate::error::Outcome;
use crate::operands::Class;
use crate::translator::{Operation, Translator};

#[derive(Clone, Copy)]
pub struct Real<'b> {
    pub float: Float<'b>,
    /// Whether its instruction forbids contraction.
    exact: bool,
}

pub type Reals<'b> = SmallVec<[Real<'b>; 4]>;

impl<'b> Real<'b> {
    pub fn value(self) -> Value {
        self.float.value()
    }

    /// Another float or a literal, to be used in the same formula.
    pub fn with(self, other: impl Operand<'b, Float<'b>>) -> Self {
        Self { float: other.like(self.float), ..self }
    }

    /// As `+`, for products that are not expected to cancel. See [`Math::LooseAccumulate`].
    pub fn accumulate(self, other: Self) -> Self {
        if self.exact {
            self + other
        } else {
            self.with(self.float.math(Math::LooseAccumulate, &[other.float]))
        }
    }

    pub fn sqrt(self) -> Self {
        self.with(self.float.sqrt())
    }
}

macro_rules! contractible {
    ($($operator:ident $method:ident $exact:ident $loose:ident),*) => {$(
        impl ops::$operator for Real<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.with(if self.exact {
                    self.float.binary(Alu::$exact, other.float)
                } else {
                    self.float.math(Math::$loose, &[other.float])
                })
            }
        }
    )*};
}

contractible!(Add add FAdd LooseAdd, Sub sub FSub LooseSub, Mul mul FMul LooseMul);

impl ops::Div for Real<'_> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.with(self.float / other.float)
    }
}

impl ops::Neg for Real<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.with(-self.float)
    }
}

/// Both have the same length, which is not zero.
pub fn dot<'b>(left: &[Real<'b>], right: &[Real<'b>]) -> Real<'b> {
    let mut sum = left[0] * right[0];
    for index in 1..left.len() {
        let product = left[index] * right[index];
        // With two components this is a determinant in all but name, which should cancel exactly.
        sum = if left.len() == 2 { product + sum } else { product.accumulate(sum) };
    }
    sum
}

pub fn values<'b>(reals: impl IntoIterator<Item = Real<'b>>) -> Values {
    reals.into_iter().map(Real::value).collect()
}

impl<'a> Translator<'a> {
    /// Wraps values for use in this operation's formula.
    pub fn real_maker(
        &self,
        operation: Operation<'_>,
    ) -> impl Fn(Value) -> Real<'a> + Copy + use<'a> {
        let exact = !self.may_contract(operation);
        let builder = self.builder;
        move |value| Real { float: Float(builder, value), exact }
    }

    /// The components of the first `N` operands, which must be floats and alike.
    pub fn reals<const N: usize>(&self, operation: Operation<'_>) -> Outcome<[Reals<'a>; N]> {
        let real = self.real_maker(operation);
        let operands = self.alike::<N>(operation.args, Class::Float)?;
        Ok(operands.map(|operand| operand.into_iter().map(real).collect()))
    }
}

//! Contraction: fuses a multiplication and an addition that a shader allows to be rounded once.
//!
//! Programs count on `a * s - b * s` being zero when `a == b`. Fusing one product would leave the
//! other's rounding error in its place, so a product is not fused where it may be meant to cancel
//! other products.
//!
//! The decision looks only at the expression as the shader wrote it, so neither folding nor other uses
//! of a product change how it rounds.

use crate::{Alu, Builder, Float, Function, Instruction, Math, Op, Type, Typed, Value};

/// What an expression is made of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Form {
    #[default]
    Other,
    /// The constant, or a product with it.
    Zero,
    Product,
    /// A value times itself.
    Square,
    /// A sum of nothing but products, all written with the same sign.
    Sum,
    /// A sum of nothing but products, written with both signs.
    Difference,
}

#[derive(Clone, Copy, Default)]
struct Term {
    form: Form,
    /// Whether it is written with an odd number of minus signs, negative constants included.
    negated: bool,
}

impl Term {
    fn negate(self) -> Self {
        Self { negated: !self.negated, ..self }
    }

    fn has_only_products(self) -> bool {
        !matches!(self.form, Form::Other | Form::Zero)
    }

    fn times(self, other: Self, is_square: bool) -> Self {
        let form = match (self.form, other.form) {
            (Form::Zero, _) | (_, Form::Zero) => Form::Zero,
            _ if is_square => Form::Square,
            _ => Form::Product,
        };
        Self { form, negated: self.negated != other.negated }
    }

    fn plus(self, other: Self) -> Self {
        match (self.form, other.form) {
            (Form::Zero, _) => other,
            (_, Form::Zero) => self,
            (Form::Other, _) | (_, Form::Other) => Self::default(),
            _ if self.opposes(other) => Self { form: Form::Difference, negated: false },
            _ => Self { form: Form::Sum, ..self },
        }
    }

    /// Whether the two hold products of both signs between them.
    fn opposes(self, other: Self) -> bool {
        self.negated != other.negated
            || self.form == Form::Difference
            || other.form == Form::Difference
    }

    /// Whether the sum of the two must keep its products rounded.
    fn may_cancel(self, other: Self, op: Math) -> bool {
        if !self.has_only_products() || !other.has_only_products() {
            return false;
        }
        // A minus sign may also hide in a buffer or behind a branch, so two lone products count as a
        // difference however they are written. Two squares have no sign to hide.
        let is_pair = matches!(
            (self.form, other.form),
            (Form::Product, Form::Product | Form::Square) | (Form::Square, Form::Product)
        );
        self.opposes(other) || is_pair && op != Math::LooseAccumulate
    }
}

/// Both lists are indexed by the values of the old function.
pub(super) struct Contraction<'a> {
    function: &'a Function,
    terms: Vec<Term>,
    /// For each product that may be fused: its factors, as new values.
    factors: Vec<Option<[Value; 2]>>,
}

impl<'a> Contraction<'a> {
    pub fn new(function: &'a Function) -> Self {
        let count = function.values.len();
        Self { function, terms: vec![Term::default(); count], factors: vec![None; count] }
    }

    fn term(&self, old: Value) -> Term {
        let Some(bits) = self.function.constant(old) else {
            return self.terms[old.index()];
        };
        let sign = self.function.type_of(old).sign_bit();
        let form = if bits & !sign == 0 { Form::Zero } else { Form::Other };
        Term { form, negated: bits & sign != 0 }
    }

    /// Notes the form of an old instruction's result. Exact operations count too: a product that
    /// is `precise` can still be cancelled by one that is not.
    pub fn observe(&mut self, old: &Instruction) {
        let operand = |index: usize| self.term(old.args[index]);
        let term = match old.op {
            Op::Alu(Alu::FNeg) => operand(0).negate(),
            Op::Alu(Alu::FConvert) => operand(0),
            Op::Alu(Alu::FDiv) => {
                Term { form: Form::Other, negated: operand(0).negated != operand(1).negated }
            }
            Op::Alu(Alu::FMul) | Op::Math(Math::LooseMul) => {
                operand(0).times(operand(1), old.args[0] == old.args[1])
            }
            Op::Alu(Alu::FAdd) | Op::Math(Math::LooseAdd | Math::LooseAccumulate) => {
                operand(0).plus(operand(1))
            }
            Op::Alu(Alu::FSub) | Op::Math(Math::LooseSub) => operand(0).plus(operand(1).negate()),
            _ => return,
        };
        self.terms[old.results[0].index()] = term;
    }

    /// Builds the `Loose` operation `old`, whose operands have become `args`.
    pub fn build(
        &mut self,
        builder: &Builder,
        op: Math,
        old: &Instruction,
        args: [Value; 2],
    ) -> Value {
        self.observe(old);
        let float = |value| Float(builder, value);
        let [left, right] = args.map(float);
        if op == Math::LooseMul {
            // A fused operation on halves is far slower than two plain ones.
            if left.ty() != Type::F16 {
                self.factors[old.results[0].index()] = Some(args);
            }
            return (left * right).value();
        }
        let subtracts = op == Math::LooseSub;
        let left_term = self.term(old.args[0]);
        let right_term = self.term(old.args[1]);
        let addend = if subtracts { right_term.negate() } else { right_term };
        let may_cancel = left_term.may_cancel(addend, op);
        let factors = |side: usize| {
            let factors = self.factors[old.args[side].index()].filter(|_| !may_cancel)?;
            Some(factors.map(float))
        };
        let result = match (subtracts, factors(0), factors(1)) {
            (false, _, Some([x, y])) => x.mul_add(y, left),
            (false, Some([x, y]), None) => x.mul_add(y, right),
            (false, None, None) => left + right,
            (true, _, Some([x, y])) => (-x).mul_add(y, left),
            (true, Some([x, y]), None) => x.mul_add(y, -right),
            (true, None, None) => left - right,
        };
        result.value()
    }
}

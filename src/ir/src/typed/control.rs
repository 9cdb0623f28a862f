//! Variables and control flow written with closures.

use std::marker::PhantomData;

use super::{Bool, Int, Operand, Typed};
use crate::{Builder, Label, Variable};

/// A mutable typed value, for carrying results out of control flow.
#[derive(Clone, Copy)]
pub struct Var<'b, T> {
    builder: &'b Builder,
    variable: Variable,
    holds: PhantomData<T>,
}

impl<'b, T: Typed<'b>> Var<'b, T> {
    pub fn new(initial: T) -> Self {
        let builder = initial.builder();
        let variable =
            Self { builder, variable: builder.variable(initial.ty()), holds: PhantomData };
        variable.set(initial);
        variable
    }

    pub fn get(self) -> T {
        T::new(self.builder, self.builder.load_variable(self.variable))
    }

    pub fn set(self, value: T) {
        self.builder.store_variable(self.variable, value.value());
    }
}

impl Builder {
    pub fn if_then(&self, condition: Bool<'_>, then: impl FnOnce()) {
        self.if_else(condition, then, || {});
    }

    pub fn if_else(&self, condition: Bool<'_>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        match self.constant_of(condition.value()) {
            Some(0) => otherwise(),
            Some(_) => then(),
            None => {
                self.begin_if(condition.value());
                then();
                self.begin_else(&[]);
                otherwise();
                self.end(&[]);
            }
        }
    }

    pub fn scope(&self, body: impl FnOnce(Label)) {
        body(self.begin_scope());
        self.end(&[]);
    }

    /// A loop that the caller knows will end soon.
    pub fn repeat(&self, body: impl FnOnce(Label)) {
        let (label, _) = self.begin_loop(&[], true);
        body(label);
        self.end(&[]);
    }

    pub fn break_if(&self, condition: Bool<'_>, label: Label) {
        self.if_then(condition, || self.break_to(label, &[]));
    }

    /// Runs `body` for `start`, `start + step`... while that is below `end`, unsigned.
    pub fn for_range<'b>(
        &'b self,
        start: Int<'b>,
        end: impl Operand<'b, Int<'b>>,
        step: impl Operand<'b, Int<'b>>,
        body: impl FnOnce(Int<'b>),
    ) {
        let (label, parameters) = self.begin_loop(&[start.value()], true);
        let counter = Int(self, parameters[0]);
        self.break_if(counter.ge(end), label);
        body(counter);
        self.end(&[(counter + step).value()]);
    }
}

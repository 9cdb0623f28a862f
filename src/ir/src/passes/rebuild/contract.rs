//! Contraction: fuses a multiplication and an addition that a shader allows to be rounded once.
//!
//! It looks only at the expression as the shader wrote it, so neither folding nor other uses of a
//! product change how it rounds.

use crate::{Builder, Float, Function, Instruction, Math, Type, Typed, Value};

/// The default fuses nothing.
#[derive(Default)]
pub(super) struct Contraction {
    /// For each old value that a contractible multiplication made: its factors, as new values.
    products: Vec<Option<[Value; 2]>>,
}

impl Contraction {
    pub fn new(function: &Function) -> Self {
        Self { products: vec![None; function.values.len()] }
    }

    /// Builds the `Loose` operation `old`, whose operands have become `args`.
    pub fn build(
        &mut self,
        builder: &Builder,
        op: Math,
        old: &Instruction,
        args: [Value; 2],
    ) -> Value {
        let float = |value| Float(builder, value);
        let [a, b] = args.map(float);
        if op == Math::LooseMul {
            // A fused operation on halves is far slower than two plain ones.
            if let Some(product) = self.products.get_mut(old.results[0].index())
                && a.ty() != Type::F16
            {
                *product = Some(args);
            }
            return (a * b).value();
        }
        let product = |side: usize| {
            let factors = self.products.get(old.args[side].index()).copied().flatten()?;
            Some(factors.map(float))
        };
        let result = match (op, product(0), product(1)) {
            (Math::LooseAdd, _, Some([x, y])) => x.mul_add(y, a),
            (Math::LooseAdd, Some([x, y]), None) => x.mul_add(y, b),
            (Math::LooseAdd, None, None) => a + b,
            (_, _, Some([x, y])) => (-x).mul_add(y, a),
            (_, Some([x, y]), None) => x.mul_add(y, -b),
            (_, None, None) => a - b,
        };
        result.value()
    }
}

//! Builds an instruction for a pass: folds it if it can, and otherwise shares it or places it.

use super::{Builder, list};
use crate::facts::Facts;
use crate::{Alu, Op, Type, Value, Values, evaluate, fold};

impl Builder {
    /// Operands that `op` does not take repeat the first.
    pub(crate) fn simplified_alu(&self, op: Alu, mut args: [Value; 3], ty: Type) -> Value {
        let (facts, operand) = {
            let state = self.state.borrow();
            let function = &state.function;
            let definitions = &state.knowledge.definitions;
            // One order for the operands, with a constant last, lets `a + b` share `b + a`.
            let rank = |value: Value| (function.constant(value).is_some(), value);
            if op.commutes() && rank(args[0]) > rank(args[1]) {
                args = [args[1], args[0], args[if op == Alu::Fma { 2 } else { 1 }]];
            }
            let operand = function.type_of(args[0]);
            let facts = match args.map(|arg| function.constant(arg)) {
                [Some(a), Some(b), Some(c)] => Facts::exactly(evaluate(op, operand, ty, [a, b, c])),
                _ if ty.is_float() || operand.is_float() && ty == Type::Bool => Facts::any(ty),
                _ => Facts::of(op, operand, ty, args.map(|arg| definitions[arg.index()].facts)),
            };
            (facts, operand)
        };
        if let Some(bits) = facts.constant() {
            return self.constant(ty, bits);
        }
        self.fold_depth.update(|depth| depth + 1);
        let simpler = fold::simplify(self, op, operand, ty, args);
        self.fold_depth.update(|depth| depth - 1);
        if let Some(simpler) = simpler {
            // The multiplications that replace a division do not show its range.
            if matches!(op, Alu::UDiv | Alu::URem) {
                self.learn(simpler, facts);
            }
            return simpler;
        }
        self.state.borrow_mut().share_or_place(op, args, ty, facts)
    }

    /// Any operation but an `Alu`. A memory access's `displacement` is added to its offset just before
    /// it, so that the sum is never kept in a register or across a barrier.
    pub(crate) fn simplified(
        &self,
        op: Op,
        args: &[Value],
        displacement: u32,
        types: &[Type],
    ) -> Values {
        if let Op::Lane(op) = op
            && let Some(simpler) = fold::lanes(self, op, args)
        {
            return list(&[simpler]);
        }
        let addend = (displacement != 0).then(|| self.constant(Type::I32, displacement.into()));
        let state = &mut *self.state.borrow_mut();
        let key = state.key_for(op, args, displacement, types);
        if let Some(earlier) = key.as_ref().and_then(|key| state.earlier_results(key, types)) {
            return earlier;
        }
        let level = state.level_for(op.effect(), args);
        let mut args = list(args);
        if let Some(addend) = addend {
            args[1] =
                state.place(level, Op::Alu(Alu::Add), &[args[1], addend], &[Type::I32], None)[0];
        }
        let facts = types.first().and_then(|&ty| state.facts_of(op, ty));
        let results = state.place(level, op, &args, types, facts);
        if let Some(key) = key {
            state.knowledge.shared.others.insert(key, results[0]);
        }
        results
    }
}

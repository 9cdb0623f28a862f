//! Marks the module's probes in the IR, when executions are to be counted.

use cranepipe_ir::{self as ir, Bool, ShaderOp};

use crate::error::Outcome;
use crate::operands::Class;
use crate::structure::Choice;
use crate::translator::Translator;

impl<'a> Translator<'a> {
    /// Before the instruction at `offset`, of a block that ends by making `choice`.
    #[inline(never)]
    pub fn count(&mut self, offset: u32, choice: &Choice) -> Outcome {
        let builder = self.builder;
        let probes = self.module.probes();
        let count = |counter: usize, condition: Bool<'a>| {
            builder.emit(ir::Op::Shader(ShaderOp::Count(counter as u32)), &[condition.1], &[]);
        };
        if let Some(stretch) = probes.stretch_from(offset) {
            count(stretch.counter, builder.bool(true));
        }
        let Some(branch) = probes.branch_at(offset) else { return Ok(()) };
        let mut outcomes = match choice {
            Choice::None => return Ok(()),
            Choice::Condition(id) => vec![Bool(builder, self.scalar(*id, Class::Bool)?)],
            Choice::Switch { selector, literals } => {
                let is_chosen = |&literal: &u64| self.among(*selector, &[(literal, literal)]);
                literals.iter().map(is_chosen).collect::<Outcome<_>>()?
            }
        };
        outcomes.push(builder.bool(true));
        for (counter, outcome) in branch.counters.clone().zip(outcomes) {
            count(counter, outcome);
        }
        Ok(())
    }
}

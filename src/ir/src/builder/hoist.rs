//! Hoisting: places each operation outside every loop that does not change its operands.
//!
//! A *level* is a number of enclosing loops. The blocks around the one being built are still open, so
//! an operation is hoisted just by appending it to the block of a lower level.

use super::Goal;
use super::{OpenBlock, State, list};
use crate::effect::Effect;
use crate::facts::Facts;
use crate::{Instruction, LaneOp, Node, Op, Type, Value, Values};

impl State {
    /// The level at which an operation on these operands belongs.
    pub(super) fn level_for(&self, effect: Effect, args: &[Value]) -> usize {
        let known = &self.knowledge;
        if effect != Effect::Movable || known.goal == Goal::Shader {
            return known.loops.len();
        }
        args.iter().map(|arg| known.definitions[arg.index()].level).max().unwrap_or(0) as usize
    }

    /// Appends an instruction at this level.
    pub(super) fn place(
        &mut self,
        level: usize,
        op: Op,
        args: &[Value],
        types: &[Type],
        facts: Option<Facts>,
    ) -> Values {
        let results = self.new_values(types);
        let block = self.block_at(level).id;
        let known = &mut self.knowledge;
        let uniform = match op {
            Op::Alu(_) | Op::Load(_) => {
                args.iter().all(|arg| known.definitions[arg.index()].uniform)
            }
            Op::Lane(op) => {
                matches!(op, LaneOp::First | LaneOp::Ballot | LaneOp::Any | LaneOp::All)
            }
            _ => matches!(op, Op::Table(_) | Op::Parameter(_) | Op::Worker | Op::CallHost { .. }),
        };
        for result in &results {
            let definition = &mut known.definitions[result.index()];
            definition.level = level as u32;
            definition.block = block;
            definition.uniform = uniform;
            definition.facts = facts.unwrap_or(definition.facts);
        }
        let args = list(args);
        let source = self.source;
        self.block_at(level).nodes.push(Node::Instruction(Instruction {
            op,
            args,
            results: list(&results),
            source,
        }));
        results
    }

    /// The innermost open block of this level.
    pub(super) fn block_at(&mut self, level: usize) -> &mut OpenBlock {
        match self.knowledge.loops.get(level) {
            Some(&position) => &mut self.enclosing[position].1,
            None => &mut self.current,
        }
    }
}

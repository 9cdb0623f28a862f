//! Keeps a shader's halves in singles, and rounds them only where that could be told from a more
//! precise result.
//!
//! CPUs have no arithmetic on halves, so rounding after each operation costs more than the operation.
//! Here every half becomes a single, and is rounded as it leaves a chain of arithmetic: when it is
//! stored, converted, compared, or used by an operation that may not be contracted.

use crate::evaluate::{from_f64, to_f64};
use crate::{Alu, Block, Function, Instruction, LaneOp, Node, Op, Type, Typing, Value, Values};

/// Runs before any other pass, so that where a value is rounded depends on the shader's text alone.
pub fn keep_halves_in_singles(function: &mut Function) {
    let was_half: Vec<bool> = function.values.iter().map(|data| data.ty == Type::F16).collect();
    if !was_half.contains(&true) {
        return;
    }
    for data in function.values.iter_mut().filter(|data| data.ty == Type::F16) {
        data.ty = Type::F32;
        data.constant = data.constant.map(|bits| from_f64(Type::F32, to_f64(Type::F16, bits)));
    }
    for ty in function.variables.iter_mut().filter(|ty| **ty == Type::F16) {
        *ty = Type::F32;
    }
    let mut body = std::mem::take(&mut function.body);
    Rounder { function, was_half }.block(&mut body);
    function.body = body;
}

/// Whether the operation may take and give singles in place of halves.
fn works_unrounded(op: Op) -> bool {
    match op {
        // The front end gives these only where contraction is forbidden.
        Op::Alu(Alu::FAdd | Alu::FSub | Alu::FMul) => false,
        // The least excess could change their result by a whole number.
        Op::Alu(Alu::Floor | Alu::Ceil | Alu::Trunc | Alu::RoundEven) => false,
        Op::Alu(op) => matches!(op.typing(), Typing::Float | Typing::Select),
        Op::Lane(op) => matches!(
            op,
            LaneOp::Permute(_) | LaneOp::Shuffle | LaneOp::First | LaneOp::Reduce { .. }
        ),
        Op::Math(_) | Op::LoadVariable(_) | Op::StoreVariable(_) => true,
        Op::LoadPrivate(..) | Op::StorePrivate(..) => true,
        _ => false,
    }
}

struct Rounder<'a> {
    function: &'a mut Function,
    was_half: Vec<bool>,
}

impl Rounder<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut node in std::mem::take(&mut block.nodes) {
            for inner in node.blocks_mut() {
                self.block(inner);
            }
            match node {
                Node::Instruction(instruction) if !works_unrounded(instruction.op) => {
                    self.run_on_halves(instruction, &mut block.nodes)
                }
                other => block.nodes.push(other),
            }
        }
    }

    /// Adds the instruction to `nodes`, with conversions before and after it.
    fn run_on_halves(&mut self, mut instruction: Instruction, nodes: &mut Vec<Node>) {
        let source = instruction.source;
        let conversion = |from: Value, to: Value| {
            let [args, results] = [from, to].map(|value| Values::from_slice(&[value]));
            Node::Instruction(Instruction { op: Op::Alu(Alu::FConvert), args, results, source })
        };
        for arg in instruction.args.iter_mut().filter(|arg| self.was_half[arg.index()]) {
            let half = self.function.add_value(Type::F16);
            nodes.push(conversion(std::mem::replace(arg, half), half));
        }
        let mut widenings = Vec::new();
        for result in instruction.results.iter_mut().filter(|result| self.was_half[result.index()])
        {
            let half = self.function.add_value(Type::F16);
            widenings.push(conversion(half, std::mem::replace(result, half)));
        }
        nodes.push(Node::Instruction(instruction));
        nodes.append(&mut widenings);
    }
}

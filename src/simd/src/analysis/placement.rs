//! Decides where values live: which scalars get their vectors early, and which values need a place
//! in memory because a barrier comes between their definition and a use.

use cranepipe_ir::{Block, Function, Node, Op, Value};

use super::Analysis;
use crate::lower::CALL_SCALARS;
use crate::memory::ADDRESS_OPERANDS;
use crate::value::has_scalars;

/// A value with one scalar is spread where it is used, unless that is in a deeper loop. One with
/// several is costly to spread, so if any use wants vectors it is computed in vectors as well.
pub fn find_early_vectors(function: &Function, analysis: &Analysis, lanes: u32) -> Vec<bool> {
    let count = function.values.len();
    let mut walk = Spreading {
        function,
        analysis,
        lanes,
        deepest_use: vec![None; count],
        is_early: vec![false; count],
    };
    walk.block(&function.body, 0);
    walk.is_early
}

struct Spreading<'a> {
    function: &'a Function,
    analysis: &'a Analysis,
    lanes: u32,
    /// The greatest loop depth at which the value's vectors are wanted.
    deepest_use: Vec<Option<u16>>,
    is_early: Vec<bool>,
}

impl Spreading<'_> {
    fn define(&mut self, values: &[Value], depth: u16) {
        for &value in values {
            let has_groups = self.analysis.shape(value).group < self.lanes;
            self.is_early[value.index()] = self.deepest_use[value.index()]
                .is_some_and(|deepest| has_groups || deepest > depth);
        }
    }

    /// Walks backwards, so that all of a value's uses are seen before its definition.
    fn block(&mut self, block: &Block, depth: u16) {
        for node in block.nodes.iter().rev() {
            self.define(node.results(), depth);
            let Node::Instruction(instruction) = node else {
                let inner =
                    depth + u16::from(matches!(node, Node::Loop { .. } | Node::Batches { .. }));
                for block in node.blocks() {
                    self.block(block, inner);
                }
                if let Node::Loop { parameters, .. } = node {
                    self.define(parameters, inner);
                }
                continue;
            };
            let first_vector_operand = match instruction.op {
                Op::Alu(_) if self.runs_on_vectors(instruction.results[0]) => 0,
                Op::Store(_) | Op::Atomic(..)
                    if !self.analysis.shape(instruction.args[1]).is_uniform(self.lanes) =>
                {
                    ADDRESS_OPERANDS
                }
                Op::Call { .. } => CALL_SCALARS,
                _ => continue,
            };
            for arg in &instruction.args[first_vector_operand..] {
                self.deepest_use[arg.index()] = self.deepest_use[arg.index()].max(Some(depth));
            }
        }
    }

    fn runs_on_vectors(&self, result: Value) -> bool {
        let shape = self.analysis.shape(result);
        !has_scalars(self.function.type_of(result), shape)
            || (shape.group < self.lanes && self.is_early[result.index()])
    }
}

/// Cuts the function into stretches at the points where the lowering forgets what is in registers:
/// at a barrier, and at each entry and exit of a block inside a construct that has one.
pub fn find_barrier_crossings(function: &Function, analysis: &Analysis) -> Vec<bool> {
    let count = function.values.len();
    let mut walk = Stretches {
        analysis,
        is_in_batches: false,
        current: 0,
        defined_in: vec![None; count],
        crosses: vec![false; count],
    };
    walk.block(&function.body);
    walk.crosses
}

struct Stretches<'a> {
    analysis: &'a Analysis,
    is_in_batches: bool,
    /// The number of the stretch that the walk is in.
    current: u32,
    /// `None` for a value from outside the batches, which stays in its register.
    defined_in: Vec<Option<u32>>,
    crosses: Vec<bool>,
}

impl Stretches<'_> {
    fn define(&mut self, values: &[Value]) {
        for value in values {
            self.defined_in[value.index()] = self.is_in_batches.then_some(self.current);
        }
    }

    fn use_all(&mut self, values: &[Value]) {
        for value in values {
            self.crosses[value.index()] |=
                self.defined_in[value.index()].is_some_and(|stretch| stretch != self.current);
        }
    }

    fn block(&mut self, block: &Block) {
        for node in &block.nodes {
            let cut = u32::from(self.analysis.has_barrier(node));
            let mut parameters: &[Value] = &[];
            match node {
                Node::Instruction(instruction) => {
                    self.use_all(&instruction.args);
                    self.current += u32::from(instruction.op == Op::Barrier);
                }
                Node::If { condition, .. } => self.use_all(&[*condition]),
                Node::Loop { initial, parameters: own, .. } => {
                    self.use_all(initial);
                    parameters = own;
                }
                Node::Batches { index, .. } => parameters = std::slice::from_ref(index),
                Node::Scope { .. } => {}
            }
            let was_in_batches = self.is_in_batches;
            self.is_in_batches |= matches!(node, Node::Batches { count: 2.., .. });
            for inner in node.blocks() {
                self.current += cut;
                self.define(parameters);
                self.block(inner);
            }
            self.is_in_batches = was_in_batches;
            self.current += cut;
            self.define(node.results());
        }
        self.use_all(block.exit.values());
    }
}

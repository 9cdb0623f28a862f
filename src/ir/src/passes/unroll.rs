//! Decides which loops to unroll. The rebuild does the unrolling, as it alone knows the trip count of
//! a loop whose bounds come from an unrolled loop around it.

use super::{private, trips};
use crate::{Block, Function, Label, Node, Op, PrivateArray, Value};

/// The largest cost, after unrolling, of a loop that gains only speed.
const ORDINARY_BUDGET: u32 = 400;
const ORDINARY_TRIPS: u32 = 32;
/// The same for a loop whose unrolling frees a private array from memory.
const PROMOTING_BUDGET: u32 = 4000;
/// What a function may grow by in all, beyond a multiple of its size.
const GROWTH_ALLOWANCE: u32 = 32_000;
/// How often a loop of unknown length is counted, in case unrolling an outer one reveals its length.
const ASSUMED_TRIPS: u32 = 4;

#[derive(Clone, Copy, Default)]
struct Candidate {
    /// The cost of one iteration as it stands.
    cost: u32,
    /// The cost of one iteration with its inner loops unrolled.
    expanded_cost: u32,
    indexes_private: bool,
    has_barrier: bool,
}

impl Candidate {
    fn is_worthwhile(self, trips: u32) -> bool {
        let total = self.expanded_cost.saturating_mul(trips);
        trips <= 1
            || self.indexes_private && total <= PROMOTING_BUDGET
            || !self.has_barrier && trips <= ORDINARY_TRIPS && total <= ORDINARY_BUDGET
    }
}

pub(super) struct Plan {
    candidates: Vec<Candidate>,
    allowance: u32,
}

impl Plan {
    /// `None` if no loop would be unrolled.
    pub fn new(function: &Function) -> Option<Self> {
        let candidates = vec![Candidate::default(); function.label_count as usize];
        let mut plan =
            Self { candidates, allowance: GROWTH_ALLOWANCE + function.values.len() as u32 };
        if !function.private_arrays.is_empty() {
            for label in indexing_loops(function) {
                plan.candidates[label.index()].indexes_private = true;
            }
        }
        let mut any = false;
        plan.measure(function, &function.body, &mut any);
        any.then_some(plan)
    }

    /// Whether to unroll this loop now.
    pub fn approve(&mut self, label: Label, trips: u32) -> bool {
        let candidate = self.candidates[label.index()];
        let growth = candidate.cost.saturating_mul(trips);
        let approved = growth <= self.allowance && candidate.is_worthwhile(trips);
        if approved {
            self.allowance -= growth;
        }
        approved
    }

    /// Gives the block's costs, and records those of each loop in it. Sets `any` if one is worth unrolling.
    fn measure(&mut self, function: &Function, block: &Block, any: &mut bool) -> Candidate {
        let mut total = Candidate::default();
        for node in &block.nodes {
            let cost =
                if let Node::Instruction(instruction) = node { instruction.op.cost() } else { 1 };
            total.cost += cost;
            total.expanded_cost = total.expanded_cost.saturating_add(cost);
            total.has_barrier |=
                matches!(node, Node::Instruction(instruction) if instruction.op == Op::Barrier);
            for block in node.blocks() {
                let mut inner = self.measure(function, block, any);
                let mut copies = 1;
                if let Node::Loop { label, .. } = node {
                    inner.indexes_private = self.candidates[label.index()].indexes_private;
                    self.candidates[label.index()] = inner;
                    let known = trips::count(function, node, &|value| function.constant(value));
                    let unrolled =
                        known.map(|trips| trips.count).filter(|&trips| inner.is_worthwhile(trips));
                    *any |= unrolled.is_some();
                    copies = unrolled.unwrap_or(ASSUMED_TRIPS).max(1);
                }
                total.cost += inner.cost;
                total.expanded_cost =
                    total.expanded_cost.saturating_add(inner.expanded_cost.saturating_mul(copies));
                total.has_barrier |= inner.has_barrier;
            }
        }
        total
    }
}

/// The loops whose counters index a small private array that nothing else indexes.
fn indexing_loops(function: &Function) -> Vec<Label> {
    let mut tracer = Tracer {
        needs: function.values.iter().map(|data| data.constant.map(|_| 0)).collect(),
        loops: Vec::new(),
        arrays: function
            .private_arrays
            .iter()
            .map(|&words| (words <= private::MOST_PROMOTED_WORDS).then(Vec::new))
            .collect(),
    };
    tracer.block(&function.body);
    tracer.arrays.into_iter().flatten().flatten().collect()
}

struct Tracer {
    /// For each value, the enclosing loops whose unrolling would make it constant, as one bit for each
    /// depth. `None` if no unrolling would.
    needs: Vec<Option<u64>>,
    /// The loops around the current block, the outermost first.
    loops: Vec<Label>,
    /// For each private array, the loops to unroll to make all its indices constant, if that can be done.
    arrays: Vec<Option<Vec<Label>>>,
}

impl Tracer {
    fn needs(&self, values: &[Value]) -> Option<u64> {
        values.iter().try_fold(0, |loops, value| Some(loops | self.needs[value.index()]?))
    }

    fn trace_index(&mut self, array: PrivateArray, index: Value) {
        let Some(needed) = self.needs(&[index]) else {
            self.arrays[array.index()] = None;
            return;
        };
        if let Some(labels) = &mut self.arrays[array.index()] {
            for (depth, &label) in (0..u64::BITS).zip(&self.loops) {
                if needed >> depth & 1 != 0 {
                    labels.push(label);
                }
            }
        }
    }

    fn block(&mut self, block: &Block) {
        for node in &block.nodes {
            match node {
                Node::Instruction(instruction) => match instruction.op {
                    Op::Alu(_) => {
                        self.needs[instruction.results[0].index()] = self.needs(&instruction.args)
                    }
                    Op::LoadPrivate(array, _) | Op::StorePrivate(array, _) => {
                        self.trace_index(array, instruction.args[0])
                    }
                    _ => {}
                },
                Node::Loop { label, parameters, initial, body, .. } => {
                    let own = 1u64.checked_shl(self.loops.len() as u32);
                    for (parameter, &start) in parameters.iter().zip(initial) {
                        self.needs[parameter.index()] =
                            self.needs(&[start]).zip(own).map(|(outer, own)| outer | own);
                    }
                    self.loops.push(*label);
                    self.block(body);
                    self.loops.pop();
                }
                _ => node.blocks().for_each(|block| self.block(block)),
            }
        }
    }
}

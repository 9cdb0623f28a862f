//! Ends constructs for the passes: flattens cheap ifs, dissolves scopes that nothing leaves early, and
//! bypasses results that are the same on every path.

use super::knowledge::BlockState;
use super::{Builder, Construct, State};
use crate::effect::Effect;
use crate::{Alu, Block, Exit, Instruction, Node, Op, Value, Values};

/// The most work that is done in every lane to save a branch.
const FLATTENING_BUDGET: u32 = 14;
/// The same where all lanes agree, so that the branch is a plain jump.
const UNIFORM_FLATTENING_BUDGET: u32 = 4;

/// The paths that leave a scope or loop.
#[derive(Clone, Default)]
pub(super) struct Departures {
    count: u32,
    /// Each result's value, where all paths so far agree on it.
    agreed: Vec<Option<Value>>,
}

impl Departures {
    pub fn add(&mut self, values: &[Value]) {
        if self.count == 0 {
            self.agreed = values.iter().copied().map(Some).collect();
        }
        self.count += 1;
        for (agreed, &value) in self.agreed.iter_mut().zip(values) {
            agreed.take_if(|agreed| *agreed != value);
        }
    }
}

impl State {
    /// Moves the nodes of the closed block `id` into the current one.
    fn splice(&mut self, id: u32, mut nodes: Vec<Node>) {
        self.knowledge.blocks[id as usize] = BlockState::Merged(self.current.id);
        self.current.nodes.append(&mut nodes);
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.knowledge.definitions[value.index()].uniform
    }

    /// `None` if the nodes must not run, or should not, in lanes that did not ask for them.
    fn speculation_cost(&self, nodes: &[Node]) -> Option<u32> {
        let cost = |node: &Node| match node {
            Node::Instruction(Instruction { op, results, .. })
                if op.effect() == Effect::Movable =>
            {
                let is_gather = matches!(op, Op::Load(_)) && !self.is_uniform(results[0]);
                (!is_gather).then(|| op.cost())
            }
            _ => None,
        };
        // Few operations cost nothing, so a block this long is over the budget without counting.
        if nodes.len() > 2 * FLATTENING_BUDGET as usize {
            return None;
        }
        nodes.iter().map(cost).sum()
    }

    fn should_flatten(&self, condition: Value, then: &Block, yielded: &[Value]) -> bool {
        let (Exit::Yield(first), None) = (&then.exit, &self.current.exit) else {
            return false;
        };
        let selects = first.iter().zip(yielded).filter(|(a, b)| a != b).count() as u32;
        let costs =
            self.speculation_cost(&then.nodes).zip(self.speculation_cost(&self.current.nodes));
        costs.is_some_and(|(first, second)| match self.is_uniform(condition) {
            true => first + second + selects <= UNIFORM_FLATTENING_BUDGET,
            // A divergent branch needs the selects too.
            false => first + second <= FLATTENING_BUDGET,
        })
    }
}

impl Builder {
    /// As [`Self::end`], for a simplifying builder.
    pub(crate) fn end_tidily(&self, yielded: &[Value]) -> Values {
        let mut state = self.state.borrow_mut();
        let id = state.current.id;
        let falls_out = state.current.exit.is_none();
        let mut departures = Departures::default();
        match state.enclosing.last().expect("a construct is open").0 {
            Construct::Else { condition, ref then, .. }
                if state.should_flatten(condition, then, yielded) =>
            {
                let (Construct::Else { condition, then, then_id }, otherwise) =
                    state.close(yielded)
                else {
                    unreachable!("the construct was just matched");
                };
                state.splice(then_id, then.nodes);
                state.splice(id, otherwise.nodes);
                drop(state);
                let pairs = then.exit.values().iter().zip(yielded);
                return pairs.map(|(&a, &b)| self.alu(Alu::Select, &[condition, a, b])).collect();
            }
            Construct::Else { ref then, .. } => {
                if let Exit::Yield(values) = &then.exit {
                    departures.add(values);
                }
                if falls_out {
                    departures.add(yielded);
                }
            }
            Construct::Scope(label) => {
                departures = std::mem::take(&mut state.departures[label.index()]);
                let last_break = state
                    .current
                    .exit
                    .take_if(|exit| matches!(exit, Exit::Break(to, _) if *to == label));
                let yielded = last_break.as_ref().map_or(yielded, Exit::values);
                // With no break but one at its very end, the scope is just its body.
                if departures.count == u32::from(last_break.is_some()) {
                    let (_, body) = state.close(yielded);
                    state.splice(id, body.nodes);
                    state.current.exit =
                        Some(body.exit).filter(|exit| !matches!(exit, Exit::Yield(_)));
                    return Values::from_slice(yielded);
                }
                if falls_out {
                    departures.add(yielded);
                }
                drop(state);
                return self.end_bypassing(yielded, &departures);
            }
            Construct::Loop { label, .. } => {
                departures = std::mem::take(&mut state.departures[label.index()]);
            }
            Construct::Then { .. } | Construct::Batches { .. } => {}
        }
        drop(state);
        self.end_bypassing(yielded, &departures)
    }

    /// Ends a construct. A result that is the same outer value on every path is replaced by it.
    fn end_bypassing(&self, yielded: &[Value], departures: &Departures) -> Values {
        let mut results = self.end(yielded);
        let known = &self.state.borrow().knowledge;
        for (result, agreed) in results.iter_mut().zip(&departures.agreed) {
            *result = agreed.filter(|&value| known.is_visible(value)).unwrap_or(*result);
        }
        results
    }
}

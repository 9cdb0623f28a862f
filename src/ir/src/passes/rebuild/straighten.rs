//! Rebuilds ifs and scopes with as little control flow as they need.
//!
//! A shader's early returns and continues arrive as breaks from scopes. Written as plain ifs, they
//! need fewer lane masks, and the cheap ones can become selects.

use super::Rebuilder;
use crate::{Alu, Block, Exit, Label, Node, Value, Values};

/// A scope with more breaks keeps them, as each one that becomes an else nests the rest deeper.
const MOST_ABSORBED_BREAKS: u32 = 8;

/// Adds up the breaks to each label.
pub(super) fn count_breaks(block: &Block, breaks: &mut [u32]) {
    if let Exit::Break(label, _) = block.exit {
        breaks[label.index()] += 1;
    }
    for inner in block.nodes.iter().flat_map(Node::blocks) {
        count_breaks(inner, breaks);
    }
}

/// What remains to run of a scope: the end of a block, and of each block around it.
#[derive(Clone, Copy)]
struct Rest<'a> {
    nodes: &'a [Node],
    exit: &'a Exit,
    /// The results that a yield defines, and what follows them.
    outer: Option<(&'a [Value], &'a Rest<'a>)>,
}

impl Rest<'_> {
    /// Whether nothing more runs before `scope` ends.
    fn is_empty(&self, scope: Label) -> bool {
        self.nodes.is_empty()
            && match self.exit {
                Exit::Yield(_) => self.outer.is_none_or(|(_, outer)| outer.is_empty(scope)),
                Exit::Break(label, _) => *label == scope,
                Exit::Unreachable => true,
            }
    }
}

impl Rebuilder<'_> {
    pub(super) fn if_else(&mut self, condition: Value, then: &Block, otherwise: &Block) -> Values {
        if then.yields() && otherwise.yields() {
            return self.branch(condition, &mut |this, side| {
                this.block(if side { then } else { otherwise })
            });
        }
        // Only an arm that leaves stays in the if; the other follows it.
        let leaving_side = !then.yields();
        let (leaving, staying) = if leaving_side { (then, otherwise) } else { (otherwise, then) };
        self.branch(condition, &mut |this, side| {
            if side == leaving_side { this.block(leaving) } else { Values::new() }
        });
        if self.builder.is_reachable() { self.block(staying) } else { Values::new() }
    }

    /// Builds an if; `arm` builds the side for each value of the old condition.
    fn branch(
        &mut self,
        condition: Value,
        arm: &mut dyn FnMut(&mut Self, bool) -> Values,
    ) -> Values {
        let builder = self.builder;
        let condition = self.value(condition);
        if let Some(taken) = builder.constant_of(condition) {
            return arm(self, taken != 0);
        }
        // `if !c` becomes `if c` with its arms swapped.
        let opposite = builder.operands_of(condition, Alu::Not);
        builder.begin_if(opposite.map_or(condition, |[opposite, ..]| opposite));
        builder.begin_else(&arm(self, opposite.is_none()));
        builder.end_tidily(&arm(self, opposite.is_some()))
    }

    pub(super) fn scope(&mut self, label: Label, body: &Block) -> Values {
        let breaks = self.breaks[label.index()];
        if breaks == 0 {
            return self.block(body);
        }
        self.labels[label.index()] = self.builder.begin_scope();
        let yielded = match breaks {
            ..=MOST_ABSORBED_BREAKS => {
                self.tail(label, Rest { nodes: &body.nodes, exit: &body.exit, outer: None })
            }
            _ => self.block(body),
        };
        self.builder.end_tidily(&yielded)
    }

    /// Builds the rest of a scope, turning `if c { break }; more` into `if c {} else { more }`. Gives
    /// the scope's results.
    fn tail(&mut self, scope: Label, rest: Rest<'_>) -> Values {
        let leaves = |block: &Block| matches!(block.exit, Exit::Break(label, _) if label == scope);
        for (at, node) in rest.nodes.iter().enumerate() {
            let after = Rest { nodes: &rest.nodes[at + 1..], ..rest };
            if let Node::If { condition, then, otherwise, results } = node
                && (leaves(then)
                    || leaves(otherwise)
                    || then.yields() && otherwise.yields() && after.is_empty(scope))
            {
                return self.branch(*condition, &mut |this, side| {
                    let Block { nodes, exit } = if side { &**then } else { &**otherwise };
                    this.tail(scope, Rest { nodes, exit, outer: Some((results, &after)) })
                });
            }
            if !self.nodes(std::slice::from_ref(node)) {
                return Values::new();
            }
        }
        match (rest.exit, rest.outer) {
            (Exit::Break(label, values), _) if *label == scope => self.values(values),
            (Exit::Yield(values), Some((results, outer))) => {
                let values = self.values(values);
                self.define(results, &values);
                self.tail(scope, *outer)
            }
            (exit, _) => self.exit(exit),
        }
    }
}

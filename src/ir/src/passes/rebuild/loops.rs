//! Rebuilds a loop: unrolled if the plan approves, and otherwise with only the parameters that change
//! and with the ranges of its counters known.

use super::{Rebuilder, UNDEFINED};
use crate::builder::Goal;
use crate::passes::trips::{self, Trips};
use crate::{Block, Label, Node, Value, Values};

fn has_loop(block: &Block) -> bool {
    block.nodes.iter().any(|node| matches!(node, Node::Loop { .. }) || node.blocks().any(has_loop))
}

impl Rebuilder<'_> {
    pub(super) fn repeat(&mut self, node: &Node) -> Values {
        let Node::Loop { label, parameters, initial, body, bounded, .. } = node else {
            unreachable!("only a loop repeats");
        };
        let trips = if body.yields() { self.trips(node) } else { None };
        let starts = self.values(initial);
        self.define(parameters, &starts);
        // A body that never reaches its end runs only once.
        if !body.yields() {
            return self.scope(*label, body);
        }
        if let Some(plan) = &mut self.unrolling
            && let Some(trips) = &trips
            && plan.approve(*label, trips.count)
        {
            return self.unroll(*label, parameters, body, trips.count);
        }

        // A parameter that is passed on unchanged stays mapped to its first value.
        let mut changing = Values::new();
        let mut changing_starts = Values::new();
        let mut next = Values::new();
        for (index, &yielded) in body.exit.values().iter().enumerate() {
            if yielded != parameters[index] && yielded != initial[index] {
                changing.push(parameters[index]);
                changing_starts.push(starts[index]);
                next.push(yielded);
            }
        }
        let bounded = *bounded || trips.is_some() && !has_loop(body);
        let (new_label, new_parameters) = self.builder.begin_loop(&changing_starts, bounded);
        self.labels[label.index()] = new_label;
        self.define(&changing, &new_parameters);
        if self.loop_body(body, trips, &changing) {
            next = self.values(&next);
        }
        self.builder.end_tidily(&next)
    }

    /// How often the loop runs, if that is constant and this rebuild has a use for it.
    fn trips(&self, node: &Node) -> Option<Trips> {
        if self.unrolling.is_none() && self.goal != Goal::Final {
            return None;
        }
        let constant = |old: Value| match self.values[old.index()] {
            UNDEFINED => self.function.constant(old),
            new => self.builder.constant_of(new),
        };
        trips::count(self.function, node, &constant)
    }

    /// Copies the body for each trip, and once more for the exit test that ends the loop. The
    /// parameters must hold their first values.
    fn unroll(&mut self, label: Label, parameters: &[Value], body: &Block, trips: u32) -> Values {
        let builder = self.builder;
        self.labels[label.index()] = builder.begin_scope();
        for _ in 0..=trips {
            if builder.is_reachable() {
                let next = self.block(body);
                self.define(parameters, &next);
            }
        }
        assert!(!builder.is_reachable(), "the exit test folds in the last iteration");
        builder.end_tidily(&[])
    }

    /// Copies the body's nodes, and gives whether its end is reached. A counter's range is narrower
    /// after the exit test than before it, which is what proves an array index to be in bounds.
    fn loop_body(&mut self, body: &Block, trips: Option<Trips>, changing: &[Value]) -> bool {
        let Some(Trips { test, mut counters, .. }) = trips else {
            return self.nodes(&body.nodes);
        };
        let builder = self.builder;
        let (through_test, after_test) = body.nodes.split_at(test + 1);
        counters.retain(|counter| changing.contains(&counter.parameter));
        for counter in &counters {
            builder.learn(self.value(counter.parameter), counter.before_test);
        }
        let passes_test = self.nodes(through_test);
        for counter in &counters {
            let range = counter.after_test.unwrap_or(counter.before_test);
            builder.learn(self.value(counter.parameter), range);
        }
        passes_test && self.nodes(after_test)
    }
}

//! Gives probes that always count together one meter, so that unrolled code updates memory once.

use std::collections::BTreeMap;

use cranepipe_ir::{Block, Instruction, Node, Op, ShaderOp, Value, Values};

/// The counters of the probes that one step of a meter stands for, each with how many times.
pub type Meter = BTreeMap<u32, u64>;

/// Afterwards each [`ShaderOp::Count`] holds the index of a meter.
pub fn combine(block: &mut Block, meters: &mut Vec<Meter>) {
    let mut pending = Pending::default();
    for mut node in std::mem::take(&mut block.nodes) {
        match &mut node {
            Node::Instruction(instruction) => match instruction.op {
                Op::Shader(ShaderOp::Count(counter)) => {
                    pending.add(instruction.args[0], counter);
                    continue;
                }
                // A demotion changes who counts, and a condition is dear to keep across a barrier.
                Op::Shader(ShaderOp::Demote) | Op::Barrier => pending.flush(block, meters),
                _ => {}
            },
            Node::If { then, otherwise, .. } => {
                pending.flush(block, meters);
                combine(then, meters);
                combine(otherwise, meters);
            }
            Node::Scope { body, .. } | Node::Loop { body, .. } | Node::Batches { body, .. } => {
                pending.flush(block, meters);
                combine(body, meters);
            }
        }
        block.nodes.push(node);
    }
    pending.flush(block, meters);
}

/// The probes since the active lanes last changed, by their conditions.
#[derive(Default)]
struct Pending(Vec<(Value, Meter)>);

impl Pending {
    fn add(&mut self, condition: Value, counter: u32) {
        match self.0.iter_mut().find(|(known, _)| *known == condition) {
            Some((_, meter)) => *meter.entry(counter).or_default() += 1,
            None => self.0.push((condition, Meter::from([(counter, 1)]))),
        }
    }

    fn flush(&mut self, block: &mut Block, meters: &mut Vec<Meter>) {
        for (condition, meter) in self.0.drain(..) {
            block.nodes.push(Node::Instruction(Instruction {
                op: Op::Shader(ShaderOp::Count(meters.len() as u32)),
                args: Values::from_slice(&[condition]),
                results: Values::new(),
                source: 0,
            }));
            meters.push(meter);
        }
    }
}

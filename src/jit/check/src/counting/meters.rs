//! Gives probes that always count together one meter, so that unrolled code updates memory once.

use std::collections::BTreeMap;

use cranepipe_ir::{Block, Exit, Function, Instruction, Node, Op, ShaderOp, Value, Values};

/// The counters of the probes that one step of a meter stands for, each with how many times.
pub type Meter = BTreeMap<u32, u64>;

/// Afterwards each [`ShaderOp::Count`] holds an index into the result.
pub fn combine(function: &mut Function) -> Vec<Meter> {
    let mut always = None;
    function.body.for_each_instruction(&mut |instruction| {
        if let Op::Shader(ShaderOp::Count(_)) = instruction.op
            && function.constant(instruction.args[0]) == Some(1)
        {
            always = Some(instruction.args[0]);
        }
    });
    let mut combiner = Combiner { always, meters: Vec::new() };
    combiner.block(&mut function.body);
    combiner.meters
}

/// The probes since the active lanes last changed, by their conditions.
type Pending = BTreeMap<Value, Meter>;

struct Combiner {
    /// The condition of the probes that have none.
    always: Option<Value>,
    meters: Vec<Meter>,
}

impl Combiner {
    fn block(&mut self, block: &mut Block) {
        let mut pending = Pending::new();
        for mut node in std::mem::take(&mut block.nodes) {
            match &mut node {
                Node::Instruction(instruction) => match instruction.op {
                    Op::Shader(ShaderOp::Count(counter)) => {
                        let meter = pending.entry(instruction.args[0]).or_default();
                        *meter.entry(counter).or_default() += 1;
                        continue;
                    }
                    // A demotion changes who counts, and a condition is dear to keep across a barrier.
                    Op::Shader(ShaderOp::Demote) | Op::Barrier => self.flush(&mut pending, block),
                    _ => {}
                },
                Node::If { condition, then, otherwise, .. } => {
                    // After a loop's test, the lanes that passed it are all that are left.
                    let is_test = then.nodes.is_empty()
                        && matches!(
                            (&then.exit, &otherwise.exit),
                            (Exit::Yield(_), Exit::Break(..))
                        );
                    let always = self.always.filter(|_| is_test);
                    let passed =
                        always.and_then(|always| Some((always, pending.remove(condition)?)));
                    self.flush(&mut pending, block);
                    pending.extend(passed);
                    self.block(then);
                    self.block(otherwise);
                }
                Node::Scope { body, .. } | Node::Loop { body, .. } | Node::Batches { body, .. } => {
                    self.flush(&mut pending, block);
                    self.block(body);
                }
            }
            block.nodes.push(node);
        }
        self.flush(&mut pending, block);
    }

    fn flush(&mut self, pending: &mut Pending, block: &mut Block) {
        for (condition, meter) in std::mem::take(pending) {
            block.nodes.push(Node::Instruction(Instruction {
                op: Op::Shader(ShaderOp::Count(self.meters.len() as u32)),
                args: Values::from_slice(&[condition]),
                results: Values::new(),
                source: 0,
            }));
            self.meters.push(meter);
        }
    }
}

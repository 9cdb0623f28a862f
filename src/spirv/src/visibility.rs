//! Carries values out of the blocks that define them, through variables.
//!
//! SPIR-V lets a value be used wherever its definition dominates, such as after the loop that
//! computed it, but an IR value is visible only inside its block. A use that is not dominated, which
//! is invalid, reads an earlier value or zero.

use cranepipe_ir::{Block, Function, Instruction, Node, Op, Value, Values, Variable};

struct Repair<'f> {
    function: &'f mut Function,
    visible: Vec<bool>,
    carriers: Vec<Option<Variable>>,
}

pub fn carry_values_out_of_blocks(function: &mut Function) {
    let mut body = std::mem::take(&mut function.body);
    let variables = function.variables.len();
    let mut repair = Repair {
        visible: function.values.iter().map(|value| value.constant.is_some()).collect(),
        carriers: vec![None; function.values.len()],
        function,
    };
    repair.load_carried(&mut body);
    if repair.function.variables.len() > variables {
        repair.store_carried(&mut body);
    }
    function.body = body;
}

fn for_each_block(node: &mut Node, mut visit: impl FnMut(&mut Block)) {
    match node {
        Node::Instruction(_) => {}
        Node::If { then, otherwise, .. } => {
            visit(then);
            visit(otherwise);
        }
        Node::Scope { body, .. } | Node::Loop { body, .. } | Node::Batches { body, .. } => {
            visit(body)
        }
    }
}

fn instruction(op: Op, args: &[Value], results: &[Value]) -> Node {
    Node::Instruction(Instruction {
        op,
        args: Values::from_slice(args),
        results: Values::from_slice(results),
        source: 0,
    })
}

/// Puts each node before the one that is now at its position. The positions must not decrease.
fn insert(block: &mut Block, additions: Vec<(usize, Node)>) {
    if additions.is_empty() {
        return;
    }
    let capacity = block.nodes.len() + additions.len();
    let mut old = std::mem::replace(&mut block.nodes, Vec::with_capacity(capacity)).into_iter();
    let mut moved = 0;
    for (position, node) in additions {
        block.nodes.extend(old.by_ref().take(position - moved));
        block.nodes.push(node);
        moved = position;
    }
    block.nodes.extend(old);
}

impl Repair<'_> {
    /// Replaces each use of a value that is not visible by a load of its carrier. The translator
    /// passes no such value to a loop or a yield, so only operands and conditions need a look.
    fn load_carried(&mut self, block: &mut Block) {
        let mut loads = Vec::new();
        for (position, node) in block.nodes.iter_mut().enumerate() {
            let uses = match node {
                Node::Instruction(instruction) => &mut instruction.args[..],
                Node::If { condition, .. } => std::slice::from_mut(condition),
                _ => &mut [],
            };
            for value in uses {
                if !self.visible[value.index()] {
                    let op = Op::LoadVariable(self.carrier(*value));
                    let values = &mut self.function.values;
                    values.push(values[value.index()]);
                    *value = Value(values.len() as u32 - 1);
                    loads.push((position, instruction(op, &[], &[*value])));
                }
            }
            if let Node::Loop { parameters, .. } = node {
                for parameter in parameters {
                    self.visible[parameter.index()] = true;
                }
            }
            for_each_block(node, |inner| self.load_carried(inner));
            for result in node.results() {
                self.visible[result.index()] = true;
            }
        }
        for result in block.nodes.iter().flat_map(Node::results) {
            self.visible[result.index()] = false;
        }
        insert(block, loads);
    }

    fn carrier(&mut self, value: Value) -> Variable {
        *self.carriers[value.index()].get_or_insert_with(|| {
            let ty = self.function.type_of(value);
            self.function.variables.push(ty);
            Variable(self.function.variables.len() as u32 - 1)
        })
    }

    /// Stores each value that has a carrier, right after its definition.
    fn store_carried(&self, block: &mut Block) {
        let mut stores = Vec::new();
        for (position, node) in block.nodes.iter_mut().enumerate() {
            for_each_block(node, |inner| self.store_carried(inner));
            for &result in node.results() {
                if let Some(&Some(variable)) = self.carriers.get(result.index()) {
                    stores.push((
                        position + 1,
                        instruction(Op::StoreVariable(variable), &[result], &[]),
                    ));
                }
            }
        }
        insert(block, stores);
    }
}

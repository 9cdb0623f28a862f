//! Copies a function into a builder, letting the caller replace instructions on the way. This is how
//! a stage inlines a shader and how most passes work.

use smallvec::SmallVec;

use crate::builder::list;
use crate::{
    Block, Builder, Exit, Function, Instruction, Label, Node, Op, PrivateArray, Table, Type, Value,
    Values, Variable,
};

/// Gets an instruction's operation, its operands as the builder's values, and its result types. Gives
/// the results of whatever it built in its place, or `None` to have it copied.
pub type Expansion<'a> = dyn FnMut(Op, &[Value], &[Type]) -> Option<Values> + 'a;

/// A new function in which `expand` has replaced some instructions.
pub fn rewrite(
    function: &Function,
    mut expand: impl FnMut(&Builder, Op, &[Value], &[Type]) -> Option<Values>,
) -> Function {
    let builder = Builder::new(&function.name);
    builder.inline(function, &mut |op, args, types| expand(&builder, op, args, types));
    Function {
        is_routine: function.is_routine,
        lane_count: function.lane_count,
        ..builder.finish()
    }
}

impl Builder {
    /// Builds a copy of `function`'s body here, with variables and private arrays of its own.
    pub fn inline(&self, function: &Function, expand: &mut Expansion<'_>) {
        let arrays = function.private_arrays.iter();
        Copier {
            builder: self,
            function,
            expand,
            values: vec![None; function.values.len()],
            labels: vec![Label(0); function.label_count as usize],
            variables: function.variables.iter().map(|&ty| self.variable(ty)).collect(),
            tables: function.tables.iter().map(|table| self.add_table(table.clone())).collect(),
            arrays: arrays.map(|&words| self.private_array(words)).collect(),
        }
        .block(&function.body);
        self.set_source(0);
    }
}

struct Copier<'a, 'e> {
    builder: &'a Builder,
    function: &'a Function,
    expand: &'a mut Expansion<'e>,
    values: Vec<Option<Value>>,
    labels: Vec<Label>,
    variables: Vec<Variable>,
    arrays: Vec<PrivateArray>,
    tables: Vec<Table>,
}

impl Copier<'_, '_> {
    fn value(&mut self, value: Value) -> Value {
        *self.values[value.index()].get_or_insert_with(|| {
            let bits = self.function.constant(value).expect("a value is defined before its use");
            self.builder.constant(self.function.type_of(value), bits)
        })
    }

    fn values(&mut self, values: &[Value]) -> Values {
        let mut values = list(values);
        for value in &mut values {
            *value = self.value(*value);
        }
        values
    }

    fn define(&mut self, old: &[Value], new: &[Value]) {
        for (old, &new) in old.iter().zip(new) {
            self.values[old.index()] = Some(new);
        }
    }

    /// Gives the values that the block yields.
    fn block(&mut self, block: &Block) -> Values {
        self.builder.reserve(block.nodes.len());
        for node in &block.nodes {
            let results = self.node(node);
            if !self.builder.is_reachable() {
                return Values::new();
            }
            self.define(node.results(), &results);
        }
        let values = self.values(block.exit.values());
        if let Exit::Break(label, _) = block.exit {
            self.builder.break_to(self.labels[label.index()], &values);
        }
        values
    }

    fn node(&mut self, node: &Node) -> Values {
        let builder = self.builder;
        let body = match node {
            Node::Instruction(instruction) => return self.instruction(instruction),
            Node::If { condition, then, otherwise, .. } => {
                let condition = self.value(*condition);
                if let Some(taken) = builder.constant_of(condition) {
                    return self.block(if taken != 0 { then } else { otherwise });
                }
                builder.begin_if(condition);
                builder.begin_else(&self.block(then));
                otherwise
            }
            Node::Scope { label, body, .. } => {
                self.labels[label.index()] = builder.begin_scope();
                body
            }
            Node::Loop { label, parameters, initial, body, bounded, .. } => {
                let (new_label, new) = builder.begin_loop(&self.values(initial), *bounded);
                self.labels[label.index()] = new_label;
                self.define(parameters, &new);
                body
            }
            Node::Batches { count, index, body } => {
                self.define(&[*index], &[builder.begin_batches(*count)]);
                body
            }
        };
        builder.end(&self.block(body))
    }

    fn instruction(&mut self, instruction: &Instruction) -> Values {
        let op = match instruction.op {
            Op::LoadVariable(variable) => Op::LoadVariable(self.variables[variable.index()]),
            Op::StoreVariable(variable) => Op::StoreVariable(self.variables[variable.index()]),
            Op::LoadPrivate(array, bounds) => Op::LoadPrivate(self.arrays[array.index()], bounds),
            Op::StorePrivate(array, bounds) => Op::StorePrivate(self.arrays[array.index()], bounds),
            Op::ClearPrivate(array) => Op::ClearPrivate(self.arrays[array.index()]),
            Op::PrivateAddress(array) => Op::PrivateAddress(self.arrays[array.index()]),
            Op::Table(table) => Op::Table(self.tables[table.index()]),
            other => other,
        };
        let args = self.values(&instruction.args);
        let results = instruction.results.iter();
        let types: SmallVec<[Type; 8]> =
            results.map(|&result| self.function.type_of(result)).collect();
        self.builder.set_source(instruction.source);
        (self.expand)(op, &args, &types).unwrap_or_else(|| self.builder.emit(op, &args, &types))
    }
}

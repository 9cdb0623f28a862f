//! Turns variables into SSA values, in place.
//!
//! A construct gains a result only for a variable that it stores and that may be loaded later, so the
//! many temporaries of an unoptimised shader cost nothing.

use std::ops::Range;

use crate::{Block, Exit, Function, Node, Op, Type, Value, Variable};

pub(super) fn promote(function: &mut Function) {
    if function.variables.is_empty() {
        return;
    }
    let types = std::mem::take(&mut function.variables);
    let mut survey = Survey {
        live_until: vec![0; types.len()],
        stored_at: vec![0; types.len()],
        ..Survey::default()
    };
    survey.block(&function.body);

    let mut zeros = [None; Type::ALL.len()];
    let zero = |&ty: &Type| *zeros[ty as usize].get_or_insert_with(|| function.add_constant(ty, 0));
    let current = types.iter().map(zero).collect();
    let mut body = std::mem::take(&mut function.body);
    Renamer {
        replacements: (0..function.values.len() as u32).map(Value).collect(),
        carried: vec![Vec::new(); function.label_count as usize],
        seen_by: vec![usize::MAX; types.len()],
        next_construct: 0,
        function,
        survey,
        types,
        current,
    }
    .block(&mut body, &[]);
    function.body = body;
}

/// Where each variable is stored and how long it matters, by a clock that ticks in program order.
#[derive(Default)]
struct Survey {
    clock: u32,
    live_until: Vec<u32>,
    /// The time of the latest store that every path to this point passes.
    stored_at: Vec<u32>,
    /// The earlier entries of `stored_at`, which come back when a block ends.
    undo: Vec<(Variable, u32)>,
    /// When each open loop began, and the variables that may be read from its previous iteration.
    loops: Vec<(u32, Vec<Variable>)>,
    /// Every store, in program order.
    stores: Vec<Variable>,
    constructs: Vec<Extent>,
}

/// A construct's share of [`Survey::stores`], and the time at which it ends.
#[derive(Default)]
struct Extent {
    stores: Range<usize>,
    end: u32,
}

impl Survey {
    fn block(&mut self, block: &Block) {
        let undo_start = self.undo.len();
        for node in &block.nodes {
            self.clock += 1;
            match node {
                Node::Instruction(instruction) => self.instruction(instruction.op),
                _ => self.construct(node),
            }
        }
        for (variable, time) in self.undo.drain(undo_start..).rev() {
            self.stored_at[variable.index()] = time;
        }
    }

    fn instruction(&mut self, op: Op) {
        match op {
            Op::StoreVariable(variable) => {
                self.stores.push(variable);
                let before = std::mem::replace(&mut self.stored_at[variable.index()], self.clock);
                self.undo.push((variable, before));
            }
            Op::LoadVariable(variable) => {
                self.live_until[variable.index()] = self.clock;
                let stored_at = self.stored_at[variable.index()];
                // In a loop that began after that store, the value may come from the last iteration.
                let outermost = self.loops.partition_point(|(start, _)| *start < stored_at);
                if let Some((_, exposed)) = self.loops.get_mut(outermost) {
                    exposed.push(variable);
                }
            }
            _ => {}
        }
    }

    fn construct(&mut self, node: &Node) {
        let index = self.constructs.len();
        let first_store = self.stores.len();
        self.constructs.push(Extent::default());
        let is_loop = matches!(node, Node::Loop { .. });
        if is_loop {
            self.loops.push((self.clock, Vec::new()));
        }
        node.blocks().for_each(|block| self.block(block));
        self.clock += 1;
        if let Some((_, exposed)) = self.loops.pop_if(|_| is_loop) {
            for variable in exposed {
                self.live_until[variable.index()] = self.clock;
            }
        }
        self.constructs[index] = Extent { stores: first_store..self.stores.len(), end: self.clock };
    }
}

struct Renamer<'a> {
    function: &'a mut Function,
    survey: Survey,
    types: Vec<Type>,
    /// What each variable holds at this point.
    current: Vec<Value>,
    /// For the result of each load, the value that it read; for any other value, itself.
    replacements: Vec<Value>,
    /// The variables that a break to each label passes on.
    carried: Vec<Vec<Variable>>,
    /// The last construct that listed each variable.
    seen_by: Vec<usize>,
    next_construct: usize,
}

impl Renamer<'_> {
    fn rename(&self, values: &mut [Value]) {
        for value in values {
            *value = self.replacements[value.index()];
        }
    }

    fn read<'s>(&'s self, variables: &'s [Variable]) -> impl Iterator<Item = Value> + 's {
        variables.iter().map(|variable| self.current[variable.index()])
    }

    /// Gives each variable a fresh value, which is appended to `values`.
    fn redefine(&mut self, variables: &[Variable], values: &mut impl Extend<Value>) {
        values.extend(variables.iter().map(|variable| {
            let value = self.function.add_value(self.types[variable.index()]);
            self.current[variable.index()] = value;
            value
        }));
    }

    fn block(&mut self, block: &mut Block, yielded: &[Variable]) {
        block.nodes.retain_mut(|node| {
            let Node::Instruction(instruction) = node else {
                self.construct(node);
                return true;
            };
            self.rename(&mut instruction.args);
            match instruction.op {
                Op::LoadVariable(variable) => {
                    self.replacements[instruction.results[0].index()] =
                        self.current[variable.index()];
                }
                Op::StoreVariable(variable) => self.current[variable.index()] = instruction.args[0],
                _ => return true,
            }
            false
        });
        let (values, variables) = match &mut block.exit {
            Exit::Yield(values) => (values, yielded),
            Exit::Break(label, values) => (values, &self.carried[label.index()][..]),
            Exit::Unreachable => return,
        };
        self.rename(values);
        values.extend(self.read(variables));
    }

    /// Renames a block whose stores must not be seen by what is renamed next.
    fn side_block(&mut self, block: &mut Block, stored: &[Variable], yielded: &[Variable]) {
        let before: Vec<Value> = self.read(stored).collect();
        self.block(block, yielded);
        for (variable, value) in stored.iter().zip(before) {
            self.current[variable.index()] = value;
        }
    }

    fn construct(&mut self, node: &mut Node) {
        let index = self.next_construct;
        self.next_construct += 1;
        let Extent { stores, end } = &self.survey.constructs[index];
        let mut stored = self.survey.stores[stores.clone()].to_vec();
        // Lists each variable once.
        stored.retain(|variable| {
            std::mem::replace(&mut self.seen_by[variable.index()], index) != index
        });
        let live_at = |time: u32| -> Vec<Variable> {
            let is_live = |variable: &Variable| self.survey.live_until[variable.index()] >= time;
            stored.iter().copied().filter(is_live).collect()
        };
        let leaving = live_at(end + 1);
        let results = match node {
            Node::If { condition, then, otherwise, results } => {
                self.rename(std::slice::from_mut(condition));
                self.side_block(then, &stored, &leaving);
                self.block(otherwise, &leaving);
                results
            }
            Node::Scope { label, body, results } => {
                self.carried[label.index()].clone_from(&leaving);
                self.block(body, &leaving);
                results
            }
            Node::Loop { label, parameters, initial, body, results, .. } => {
                let looping = live_at(*end);
                self.carried[label.index()].clone_from(&leaving);
                self.rename(initial);
                initial.extend(self.read(&looping));
                self.redefine(&looping, parameters);
                self.block(body, &looping);
                results
            }
            Node::Batches { body, .. } => return self.side_block(body, &stored, &[]),
            Node::Instruction(_) => return,
        };
        self.redefine(&leaving, results);
    }
}

//! Builds a function in program order, simplifying as it goes.
//!
//! Methods take `&self` so that typed values can hold the builder and overload operators. After a
//! break, whatever is built in the same block is dropped.

mod hoist;
mod knowledge;
mod share;
mod simplify;
mod tidy;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::evaluate::from_f64;
use crate::function::TableContents;
use crate::{
    Alu, Block, Exit, Function, Instruction, Label, Node, Op, PrivateArray, Table, Type, Typing,
    Value, ValueData, Values, Variable, fold,
};

pub(crate) use knowledge::Goal;
use knowledge::{BlockState, Knowledge};
use tidy::Departures;

pub struct Builder {
    state: RefCell<State>,
    fold_depth: Cell<u32>,
}

#[derive(Default)]
struct State {
    function: Function,
    current: OpenBlock,
    /// Each open construct, with the block that it will be appended to.
    enclosing: Vec<(Construct, OpenBlock)>,
    constants: FxHashMap<(Type, u64), Value>,
    /// The result types of each label, once something reachable leaves through it.
    label_types: Vec<Option<Types>>,
    source: u32,
    /// Whether a pass is building; only then are `knowledge` and `departures` kept.
    simplifies: bool,
    knowledge: Knowledge,
    departures: Vec<Departures>,
}

type Types = SmallVec<[Type; 8]>;

#[derive(Default)]
struct OpenBlock {
    id: u32,
    nodes: Vec<Node>,
    exit: Option<Exit>,
}

enum Construct {
    Then { condition: Value },
    Else { condition: Value, then: Block, then_id: u32 },
    Scope(Label),
    Loop { label: Label, parameters: Vec<Value>, initial: Vec<Value>, bounded: bool },
    Batches { count: u32, index: Value },
}

/// As `Values::from_slice`, but a short list is copied inline, which is quicker than `memcpy`.
#[inline]
pub(crate) fn list(values: &[Value]) -> Values {
    if values.len() > 4 {
        return Values::from_slice(values);
    }
    let padded = std::array::from_fn(|index| values.get(index).copied().unwrap_or(Value(0)));
    Values::from_buf_and_len(padded, values.len())
}

impl State {
    fn new_value(&mut self, ty: Type, constant: Option<u64>) -> Value {
        if self.simplifies {
            self.knowledge.define(ty, constant, self.current.id);
        }
        self.function.values.push(ValueData { ty, constant });
        Value(self.function.values.len() as u32 - 1)
    }

    fn new_values(&mut self, types: &[Type]) -> Values {
        match *types {
            [ty] => list(&[self.new_value(ty, None)]),
            _ => types.iter().map(|&ty| self.new_value(ty, None)).collect(),
        }
    }

    fn types_of(&self, values: &[Value]) -> Types {
        values.iter().map(|&value| self.function.type_of(value)).collect()
    }

    fn yielded_types(&self, block: &Block) -> Option<Types> {
        match &block.exit {
            Exit::Yield(values) => Some(self.types_of(values)),
            _ => None,
        }
    }

    fn new_label(&mut self) -> Label {
        self.label_types.push(None);
        if self.simplifies {
            self.departures.push(Departures::default());
        }
        self.function.label_count += 1;
        Label(self.function.label_count - 1)
    }

    fn open(&mut self, construct: Construct) {
        let known = &mut self.knowledge;
        let id = known.blocks.len() as u32;
        known.blocks.push(BlockState::Open);
        known.lanes_epoch += 1;
        if let Construct::Loop { .. } | Construct::Batches { .. } = construct {
            known.loops.push(self.enclosing.len());
            known.memory_epoch += 1;
        }
        // A block inside one that has already ended is unreachable too.
        let exit = self.current.exit.as_ref().map(|_| Exit::Unreachable);
        let outer = std::mem::replace(&mut self.current, OpenBlock { id, nodes: Vec::new(), exit });
        self.enclosing.push((construct, outer));
    }

    fn close(&mut self, yielded: &[Value]) -> (Construct, Block) {
        let (construct, outer) = self.enclosing.pop().expect("a construct is open");
        let OpenBlock { id, nodes, exit } = std::mem::replace(&mut self.current, outer);
        let known = &mut self.knowledge;
        known.blocks[id as usize] = BlockState::Closed;
        known.lanes_epoch += 1;
        known.loops.pop_if(|position| *position == self.enclosing.len());
        let exit = exit.unwrap_or_else(|| Exit::Yield(yielded.into()));
        (construct, Block { nodes, exit })
    }

    /// Appends a construct; `types` is `None` if it never completes.
    fn push(&mut self, types: Option<Types>, node: impl FnOnce(Values) -> Node) -> Values {
        let results: Values = types.iter().flatten().map(|&ty| self.new_value(ty, None)).collect();
        if self.current.exit.is_none() {
            self.current.nodes.push(node(results.clone()));
            if types.is_none() {
                self.current.exit = Some(Exit::Unreachable);
            }
        }
        results
    }
}

impl Builder {
    pub fn new(name: &str) -> Self {
        let mut state = State::default();
        state.function.name = name.into();
        state.knowledge.blocks.push(BlockState::Open);
        Self { state: RefCell::new(state), fold_depth: Cell::new(0) }
    }

    /// Starts a function that is entered through [`Op::Call`].
    pub fn new_routine(name: &str) -> Self {
        let builder = Self::new(name);
        builder.state.borrow_mut().function.is_routine = true;
        builder
    }

    pub fn finish(self) -> Function {
        let State { mut function, current, enclosing, .. } = self.state.into_inner();
        assert!(enclosing.is_empty(), "a construct is still open");
        function.body = Block { nodes: current.nodes, exit: current.exit.unwrap_or_default() };
        function
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.state.borrow().function.type_of(value)
    }

    #[inline]
    pub fn constant_of(&self, value: Value) -> Option<u64> {
        self.state.borrow().function.constant(value)
    }

    /// How many values exist so far, as a measure of the function's size.
    pub fn value_count(&self) -> usize {
        self.state.borrow().function.values.len()
    }

    /// Whether what is built now can run.
    pub fn is_reachable(&self) -> bool {
        self.state.borrow().current.exit.is_none()
    }

    /// What [`Self::set_source`] last set.
    pub fn source(&self) -> u32 {
        self.state.borrow().source
    }

    /// Sets [`Instruction::source`] for the instructions that follow.
    #[inline]
    pub fn set_source(&self, source: u32) {
        self.state.borrow_mut().source = source;
    }

    pub fn constant(&self, ty: Type, bits: u64) -> Value {
        let state = &mut *self.state.borrow_mut();
        let bits = bits & ty.mask();
        if let Some(&value) = state.constants.get(&(ty, bits)) {
            return value;
        }
        let value = state.new_value(ty, Some(bits));
        state.constants.insert((ty, bits), value);
        value
    }

    /// The float of type `ty` that is nearest to `number`.
    pub fn float_constant(&self, ty: Type, number: f64) -> Value {
        self.constant(ty, from_f64(ty, number))
    }

    pub fn variable(&self, ty: Type) -> Variable {
        let variables = &mut self.state.borrow_mut().function.variables;
        variables.push(ty);
        Variable(variables.len() as u32 - 1)
    }

    pub fn load_variable(&self, variable: Variable) -> Value {
        let ty = self.state.borrow().function.variables[variable.index()];
        self.emit_one(Op::LoadVariable(variable), &[], ty)
    }

    pub fn store_variable(&self, variable: Variable, value: Value) {
        self.emit(Op::StoreVariable(variable), &[value], &[]);
    }

    pub fn private_array(&self, words: u32) -> PrivateArray {
        let arrays = &mut self.state.borrow_mut().function.private_arrays;
        arrays.push(words);
        PrivateArray(arrays.len() as u32 - 1)
    }

    pub fn table(&self, words: Arc<[u32]>) -> Table {
        self.add_table(TableContents::Words(words))
    }

    pub(crate) fn add_table(&self, contents: TableContents) -> Table {
        let tables = &mut self.state.borrow_mut().function.tables;
        tables.push(contents);
        Table(tables.len() as u32 - 1)
    }

    pub(crate) fn words_in(&self, array: PrivateArray) -> u32 {
        self.state.borrow().function.private_arrays[array.index()]
    }

    /// An `I64` that differs between processes, such as the address of one of the driver's own
    /// functions. As a constant it would keep the code out of use in any other process.
    pub fn host_address(&self, address: u64) -> Value {
        let is_same = |contents: &TableContents| matches!(contents, TableContents::Host { address: known } if *known == address);
        let known = self.state.borrow().function.tables.iter().position(is_same);
        let table = match known {
            Some(index) => Table(index as u32),
            None => self.add_table(TableContents::Host { address }),
        };
        self.emit_one(Op::Table(table), &[], Type::I64)
    }

    /// Any operation but a conversion, whose result type does not follow from its operands.
    pub fn alu(&self, op: Alu, args: &[Value]) -> Value {
        let ty = match op.typing() {
            Typing::IntegerCompare | Typing::FloatCompare => Type::Bool,
            Typing::Select => self.type_of(args[1]),
            _ => self.type_of(args[0]),
        };
        self.emit_one(Op::Alu(op), args, ty)
    }

    pub fn convert(&self, op: Alu, value: Value, ty: Type) -> Value {
        self.emit_one(Op::Alu(op), &[value], ty)
    }

    pub fn emit_one(&self, op: Op, args: &[Value], ty: Type) -> Value {
        let Op::Alu(alu) = op else {
            return self.emit(op, args, &[ty])[0];
        };
        if self.state.borrow().simplifies {
            let operands = std::array::from_fn(|index| *args.get(index).unwrap_or(&args[0]));
            return self.simplified_alu(alu, operands, ty);
        }
        fold::trivial(self, alu, ty, args).unwrap_or_else(|| self.append(op, args, &[ty])[0])
    }

    /// Appends an instruction with results of these types.
    pub fn emit(&self, op: Op, args: &[Value], types: &[Type]) -> Values {
        if let Op::Alu(_) = op {
            list(&[self.emit_one(op, args, types[0])])
        } else if self.state.borrow().simplifies {
            self.simplified(op, args, 0, types)
        } else {
            self.append(op, args, types)
        }
    }

    fn append(&self, op: Op, args: &[Value], types: &[Type]) -> Values {
        let state = &mut *self.state.borrow_mut();
        let results = state.new_values(types);
        if state.current.exit.is_none() {
            let args = list(args);
            let source = state.source;
            state.current.nodes.push(Node::Instruction(Instruction {
                op,
                args,
                results: list(&results),
                source,
            }));
        }
        results
    }

    /// Followed by [`Self::begin_else`] and then [`Self::end`].
    pub fn begin_if(&self, condition: Value) {
        self.state.borrow_mut().open(Construct::Then { condition });
    }

    /// Ends the first arm, which yields these values.
    pub fn begin_else(&self, yielded: &[Value]) {
        let state = &mut *self.state.borrow_mut();
        let then_id = state.current.id;
        let (Construct::Then { condition }, then) = state.close(yielded) else {
            panic!("an else needs an open if");
        };
        state.open(Construct::Else { condition, then, then_id });
    }

    pub fn begin_scope(&self) -> Label {
        let state = &mut *self.state.borrow_mut();
        let label = state.new_label();
        state.open(Construct::Scope(label));
        label
    }

    /// Gives the loop's label and parameters.
    pub fn begin_loop(&self, initial: &[Value], bounded: bool) -> (Label, Vec<Value>) {
        let state = &mut *self.state.borrow_mut();
        let label = state.new_label();
        let types = state.types_of(initial);
        let first = state.function.values.len() as u32;
        let parameters: Vec<Value> = (first..).take(types.len()).map(Value).collect();
        let initial = initial.to_vec();
        state.open(Construct::Loop { label, parameters: parameters.clone(), initial, bounded });
        // The parameters are made after the body opens, as they belong to it.
        for ty in types {
            state.new_value(ty, None);
        }
        (label, parameters)
    }

    /// Gives the batch's index.
    pub fn begin_batches(&self, count: u32) -> Value {
        let state = &mut *self.state.borrow_mut();
        let index = Value(state.function.values.len() as u32);
        state.open(Construct::Batches { count, index });
        state.new_value(Type::I32, None)
    }

    /// Ends the innermost construct, whose block yields these values if its end is reachable. Gives
    /// the construct's results, or none if it never completes. An `if` may end without an else.
    pub fn end(&self, yielded: &[Value]) -> Values {
        let state = &mut *self.state.borrow_mut();
        let (construct, body) = state.close(yielded);
        let yielded_types = state.yielded_types(&body);
        let body = Box::new(body);
        match construct {
            Construct::Then { condition } => state.push(Some(Types::new()), |results| Node::If {
                condition,
                then: body,
                otherwise: Box::default(),
                results,
            }),
            Construct::Else { condition, then, .. } => {
                let types = yielded_types.or_else(|| state.yielded_types(&then));
                let then = Box::new(then);
                state.push(types, |results| Node::If { condition, then, otherwise: body, results })
            }
            Construct::Scope(label) => {
                let types = yielded_types.or_else(|| state.label_types[label.index()].take());
                state.push(types, |results| Node::Scope { label, body, results })
            }
            Construct::Loop { label, parameters, initial, bounded } => {
                let types = state.label_types[label.index()].take();
                state.push(types, |results| Node::Loop {
                    label,
                    parameters,
                    initial,
                    body,
                    results,
                    bounded,
                })
            }
            Construct::Batches { count, index } => {
                state.push(Some(Types::new()), |_| Node::Batches { count, index, body })
            }
        }
    }

    /// Ends the current block by leaving the scope or loop `label` with these results.
    pub fn break_to(&self, label: Label, results: &[Value]) {
        let state = &mut *self.state.borrow_mut();
        if state.current.exit.is_none() {
            state.label_types[label.index()] = Some(state.types_of(results));
            state.current.exit = Some(Exit::Break(label, results.into()));
            if state.simplifies {
                state.departures[label.index()].add(results);
            }
        }
    }

    pub(crate) fn mark_unreachable(&self) {
        self.state.borrow_mut().current.exit.get_or_insert(Exit::Unreachable);
    }
}

//! Copies a function that has no variables into a simplifying builder, and changes it on the way.
//!
//! Several jobs share this one walk, since a walk for each would multiply the compile time, and since
//! each job uncovers work for the others. This file holds the walk and the map from old values to
//! new. The jobs are elsewhere:
//!
//! | Job | Where |
//! |---|---|
//! | Folding, sharing repeated operations, hoisting out of loops | [`crate::fold`], and the builder |
//! | Straightening ifs and scopes | [`straighten`] |
//! | Unrolling loops, and dropping parameters that never change | [`loops`] |
//! | Fusing multiplications with additions | [`contract`] |
//! | Reading tables at constant offsets | [`lookups`] |
//! | Widening 8 and 16-bit types | [`widen`] |
//! | Expanding elementary functions | [`math`] |
//! | Regrouping offsets, and dropping needless bounds checks | [`addresses`] |

mod contract;
mod lookups;
mod loops;
mod straighten;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::unroll::Plan;
use super::{addresses, widen};
use crate::builder::{Goal, list};
use crate::facts::Facts;
use crate::{
    Block, Builder, Exit, Function, Instruction, Label, Node, Op, PrivateArray, Table, Type, Value,
    Values, math,
};
use contract::Contraction;

/// In the map of values: not copied yet.
const UNDEFINED: Value = Value(u32::MAX);

pub(super) fn rebuild(function: &Function, goal: Goal, unrolling: Option<Plan>) -> Function {
    let builder =
        Builder::simplifying(&function.name, goal, function.lane_count, function.values.len());
    let mut breaks = vec![0; function.label_count as usize];
    if function.label_count > 0 {
        straighten::count_breaks(&function.body, &mut breaks);
    }
    Rebuilder {
        builder: &builder,
        function,
        goal,
        widens: goal == Goal::Legal && function.values.iter().any(|data| data.ty.is_narrow()),
        unrolling,
        breaks,
        values: vec![UNDEFINED; function.values.len()],
        contraction: (goal == Goal::Shader).then(|| Contraction::new(function)),
        labels: vec![Label(0); function.label_count as usize],
        tables: FxHashMap::default(),
        arrays: vec![None; function.private_arrays.len()],
    }
    .block(&function.body);
    Function {
        is_routine: function.is_routine,
        tables: function.tables.clone(),
        ..builder.finish()
    }
}

struct Rebuilder<'a> {
    builder: &'a Builder,
    function: &'a Function,
    goal: Goal,
    /// Whether there are narrow values to widen.
    widens: bool,
    unrolling: Option<Plan>,
    /// How many breaks leave through each old label.
    breaks: Vec<u32>,
    /// Only a shader is contracted, before any stage sees it.
    contraction: Option<Contraction<'a>>,
    /// What each old value, label and private array has become.
    values: Vec<Value>,
    labels: Vec<Label>,
    arrays: Vec<Option<PrivateArray>>,
    /// The table at each new value that is the address of one.
    tables: FxHashMap<Value, Table>,
}

impl Rebuilder<'_> {
    #[inline]
    fn value(&mut self, old: Value) -> Value {
        match self.values[old.index()] {
            UNDEFINED => self.constant(old),
            new => new,
        }
    }

    fn constant(&mut self, old: Value) -> Value {
        let bits = self.function.constant(old).expect("a value is defined before its use");
        let new = self.new_constant(self.function.type_of(old), bits);
        self.values[old.index()] = new;
        new
    }

    fn new_constant(&self, ty: Type, bits: u64) -> Value {
        self.builder.constant(if self.widens { widen::widened(ty) } else { ty }, bits)
    }

    fn values(&mut self, old: &[Value]) -> Values {
        let mut values = list(old);
        for value in &mut values {
            *value = self.value(*value);
        }
        values
    }

    fn define(&mut self, old: &[Value], new: &[Value]) {
        for (old, &new) in old.iter().zip(new) {
            self.values[old.index()] = new;
        }
    }

    /// Copies nodes, and gives whether their end is reached.
    fn nodes(&mut self, nodes: &[Node]) -> bool {
        self.builder.reserve(nodes.len());
        for node in nodes {
            let results = match node {
                Node::Instruction(instruction) => {
                    self.instruction(instruction);
                    continue;
                }
                Node::If { condition, then, otherwise, .. } => {
                    self.if_else(*condition, then, otherwise)
                }
                Node::Scope { label, body, .. } => self.scope(*label, body),
                Node::Loop { .. } => self.repeat(node),
                Node::Batches { count, index, body } => self.batches(*count, *index, body),
            };
            self.define(node.results(), &results);
            if !self.builder.is_reachable() {
                return false;
            }
        }
        true
    }

    /// Gives the values that the block yields.
    fn block(&mut self, block: &Block) -> Values {
        if self.nodes(&block.nodes) { self.exit(&block.exit) } else { Values::new() }
    }

    fn exit(&mut self, exit: &Exit) -> Values {
        let values = self.values(exit.values());
        match exit {
            Exit::Yield(_) => {}
            Exit::Break(label, _) => self.builder.break_to(self.labels[label.index()], &values),
            Exit::Unreachable => self.builder.mark_unreachable(),
        }
        values
    }

    fn batches(&mut self, count: u32, index: Value, body: &Block) -> Values {
        let builder = self.builder;
        let new_index = builder.begin_batches(count);
        builder.learn(new_index, Facts::between(0, count.saturating_sub(1).into()));
        self.define(&[index], &[new_index]);
        builder.end_tidily(&self.block(body))
    }

    /// An array is made when it is first used, so those that are no longer used disappear.
    fn array(&mut self, old: PrivateArray) -> PrivateArray {
        let words = self.function.private_arrays[old.index()];
        *self.arrays[old.index()].get_or_insert_with(|| self.builder.private_array(words))
    }

    /// Arithmetic is most of a function, so it takes a path that builds no lists.
    fn instruction(&mut self, instruction: &Instruction) {
        let Instruction { op, args, results, source } = instruction;
        let builder = self.builder;
        let function = self.function;
        builder.set_source(*source);
        let is_narrow = |value: &Value| function.type_of(*value).is_narrow();
        let widens = self.widens && (args.iter().any(is_narrow) || results.iter().any(is_narrow));
        let result = match *op {
            Op::Alu(op) if !widens => {
                if let Some(contraction) = &mut self.contraction {
                    contraction.observe(instruction);
                }
                let first = self.value(args[0]);
                let args =
                    [0, 1, 2].map(|index| args.get(index).map_or(first, |&arg| self.value(arg)));
                builder.simplified_alu(op, args, function.type_of(results[0]))
            }
            Op::Math(op) if op.is_loose() && !widens => {
                let args = [self.value(args[0]), self.value(args[1])];
                match &mut self.contraction {
                    Some(contraction) => contraction.build(builder, op, instruction, args),
                    None => math::expand(builder, op, &args),
                }
            }
            _ => return self.other_instruction(instruction, widens),
        };
        self.values[results[0].index()] = result;
    }

    fn other_instruction(&mut self, instruction: &Instruction, widens: bool) {
        let builder = self.builder;
        let function = self.function;
        let types_of = |values: &[Value]| -> SmallVec<[Type; 8]> {
            values.iter().map(|&value| function.type_of(value)).collect()
        };
        let op = match instruction.op {
            Op::LoadPrivate(array, bounds) => Op::LoadPrivate(self.array(array), bounds),
            Op::StorePrivate(array, bounds) => Op::StorePrivate(self.array(array), bounds),
            Op::PrivateAddress(array) => Op::PrivateAddress(self.array(array)),
            Op::ClearPrivate(array) => Op::ClearPrivate(self.array(array)),
            other => other,
        };
        let args = self.values(&instruction.args);
        let types = types_of(&instruction.results);
        let results = match op {
            Op::Table(table) => list(&[self.table(table)]),
            Op::Load(access) if let Some(elements) = self.table_entries(access, &args, &types) => {
                elements
            }
            _ if widens => {
                widen::instruction(builder, op, &args, &types_of(&instruction.args), &types)
            }
            Op::Math(op) if self.goal == Goal::Final => list(&[math::expand(builder, op, &args)]),
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) if self.goal == Goal::Final => {
                addresses::access(builder, op, &args, &types)
            }
            Op::LoadPrivate(..) | Op::StorePrivate(..) if self.goal == Goal::Final => {
                addresses::private_access(builder, op, &args, &types)
            }
            _ => builder.emit(op, &args, &types),
        };
        self.define(&instruction.results, &results);
    }
}

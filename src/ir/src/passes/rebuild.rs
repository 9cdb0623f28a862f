//! Copies a function without variables through a simplifying builder, which folds, shares and hoists.
//! On the way it straightens control flow, contracts, unrolls, widens and expands.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::trips::{self, Trips};
use super::unroll::Plan;
use super::{addresses, widen};
use crate::builder::{Goal, list};
use crate::facts::Facts;
use crate::function::read_table;
use crate::{
    Access, Alu, Block, Builder, Exit, Float, Function, Instruction, Label, Math, Node, Op,
    PrivateArray, Table, Type, Value, Values, math,
};

/// A scope with more breaks keeps them, as each one that becomes an else nests the rest deeper.
const MOST_ABSORBED_BREAKS: u32 = 8;
const UNDEFINED: Value = Value(u32::MAX);

pub(super) fn rebuild(function: &Function, goal: Goal, unrolling: Option<Plan>) -> Function {
    let builder =
        Builder::simplifying(&function.name, goal, function.lane_count, function.values.len());
    let mut breaks = vec![0; function.label_count as usize];
    if function.label_count > 0 {
        count_breaks(&function.body, &mut breaks);
    }
    Rebuilder {
        builder: &builder,
        function,
        goal,
        widens: goal == Goal::Legal && function.values.iter().any(|data| data.ty.is_narrow()),
        unrolling,
        breaks,
        values: vec![UNDEFINED; function.values.len()],
        products: vec![None; if goal == Goal::Shader { function.values.len() } else { 0 }],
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

fn count_breaks(block: &Block, breaks: &mut [u32]) {
    if let Exit::Break(label, _) = block.exit {
        breaks[label.index()] += 1;
    }
    block.nodes.iter().flat_map(Node::blocks).for_each(|inner| count_breaks(inner, breaks));
}

fn yields(block: &Block) -> bool {
    matches!(block.exit, Exit::Yield(_))
}

fn has_loop(block: &Block) -> bool {
    block.nodes.iter().any(|node| matches!(node, Node::Loop { .. }) || node.blocks().any(has_loop))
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
    fn is_empty(&self, scope: Label) -> bool {
        self.nodes.is_empty()
            && match self.exit {
                Exit::Yield(_) => self.outer.is_none_or(|(_, outer)| outer.is_empty(scope)),
                Exit::Break(label, _) => *label == scope,
                Exit::Unreachable => true,
            }
    }
}

struct Rebuilder<'a> {
    builder: &'a Builder,
    function: &'a Function,
    goal: Goal,
    /// Whether there are narrow values to widen.
    widens: bool,
    unrolling: Option<Plan>,
    breaks: Vec<u32>,
    values: Vec<Value>,
    /// The factors of each old value that a contractible multiplication made.
    products: Vec<Option<[Value; 2]>>,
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
        values.iter_mut().for_each(|value| *value = self.value(*value));
        values
    }

    fn define(&mut self, old: &[Value], new: &[Value]) {
        for (old, &new) in old.iter().zip(new) {
            self.values[old.index()] = new;
        }
    }

    /// Whether the end is reached.
    fn nodes(&mut self, nodes: &[Node]) -> bool {
        self.builder.reserve(nodes.len());
        nodes.iter().all(|node| {
            let results = match node {
                Node::Instruction(instruction) => {
                    self.instruction(instruction);
                    return true;
                }
                _ => self.construct(node),
            };
            self.define(node.results(), &results);
            self.builder.is_reachable()
        })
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

    fn construct(&mut self, node: &Node) -> Values {
        let builder = self.builder;
        match node {
            Node::If { condition, then, otherwise, .. } if yields(then) && yields(otherwise) => {
                self.branch(*condition, &mut |this, side| {
                    this.block(if side { then } else { otherwise })
                })
            }
            // Only an arm that leaves stays in the if; the other follows it.
            Node::If { condition, then, otherwise, .. } => {
                let (leaving_side, leaving, staying) =
                    if yields(then) { (false, otherwise, then) } else { (true, then, otherwise) };
                self.branch(*condition, &mut |this, side| {
                    if side == leaving_side { this.block(leaving) } else { Values::new() }
                });
                if builder.is_reachable() { self.block(staying) } else { Values::new() }
            }
            Node::Loop { body, .. } if yields(body) => self.repeat(node),
            Node::Loop { label, parameters, initial, body, .. } => {
                let initial = self.values(initial);
                self.define(parameters, &initial);
                self.scope(*label, body)
            }
            Node::Scope { label, body, .. } => self.scope(*label, body),
            Node::Batches { count, index, body } => {
                let new = builder.begin_batches(*count);
                builder.learn(new, Facts::between(0, count.saturating_sub(1).into()));
                self.define(&[*index], &[new]);
                builder.end_tidily(&self.block(body))
            }
            Node::Instruction(_) => unreachable!("an instruction is no construct"),
        }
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
        let opposite = builder.operands_of(condition, Alu::Not);
        builder.begin_if(opposite.map_or(condition, |[opposite, ..]| opposite));
        builder.begin_else(&arm(self, opposite.is_none()));
        builder.end_tidily(&arm(self, opposite.is_some()))
    }

    fn scope(&mut self, label: Label, body: &Block) -> Values {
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
                    || yields(then) && yields(otherwise) && after.is_empty(scope))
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

    fn trips(&self, node: &Node) -> Option<Trips> {
        let constant = |old: Value| match self.values[old.index()] {
            UNDEFINED => self.function.constant(old),
            new => self.builder.constant_of(new),
        };
        let wanted = self.unrolling.is_some() || self.goal == Goal::Final;
        wanted.then(|| trips::count(self.function, node, &constant))?
    }

    fn repeat(&mut self, node: &Node) -> Values {
        let Node::Loop { label, parameters, initial, body, bounded, .. } = node else {
            unreachable!("only a loop repeats");
        };
        let builder = self.builder;
        let trips = self.trips(node);
        let mut current = self.values(initial);
        if let (Some(plan), Some(trips)) = (&mut self.unrolling, &trips)
            && plan.approve(*label, trips.count)
        {
            self.labels[label.index()] = builder.begin_scope();
            for _ in 0..=trips.count {
                if builder.is_reachable() {
                    self.define(parameters, &current);
                    current = self.block(body);
                }
            }
            assert!(!builder.is_reachable(), "the exit test folds in the last iteration");
            return builder.end_tidily(&[]);
        }

        self.define(parameters, &current);
        let (mut changing, mut starts, mut next) = (Values::new(), Values::new(), Values::new());
        for (index, &yielded) in body.exit.values().iter().enumerate() {
            if yielded != parameters[index] && yielded != initial[index] {
                changing.push(parameters[index]);
                starts.push(current[index]);
                next.push(yielded);
            }
        }
        let bounded = *bounded || trips.is_some() && !has_loop(body);
        let (new_label, new) = builder.begin_loop(&starts, bounded);
        self.labels[label.index()] = new_label;
        self.define(&changing, &new);

        let (test, mut counters) =
            trips.map_or((0, SmallVec::new()), |trips| (trips.test + 1, trips.counters));
        counters.retain(|counter| changing.contains(&counter.parameter));
        for counter in &counters {
            builder.learn(self.value(counter.parameter), counter.before_test);
        }
        let reaches_rest = self.nodes(&body.nodes[..test]);
        for counter in &counters {
            builder.learn(
                self.value(counter.parameter),
                counter.after_test.unwrap_or(counter.before_test),
            );
        }
        if reaches_rest && self.nodes(&body.nodes[test..]) {
            next = self.values(&next);
        }
        builder.end_tidily(&next)
    }

    fn array(&mut self, old: PrivateArray) -> PrivateArray {
        let words = self.function.private_arrays[old.index()];
        *self.arrays[old.index()].get_or_insert_with(|| self.builder.private_array(words))
    }

    fn table(&mut self, table: Table) -> Value {
        let address = match self.goal {
            Goal::Final => {
                self.builder
                    .u64(self.function.tables[table.index()].as_ptr().expose_provenance() as u64)
                    .1
            }
            _ => self.builder.emit_one(Op::Table(table), &[], Type::I64),
        };
        self.tables.insert(address, table);
        address
    }

    /// What a load gives, if it reads a table at a constant offset.
    fn table_entries(&self, access: Access, args: &[Value], types: &[Type]) -> Option<Values> {
        let words = &self.function.tables[self.tables.get(&args[0])?.index()];
        let (offset, size) =
            (self.builder.constant_of(args[1])?, self.builder.constant_of(args[2])?);
        let element = |(index, &ty): (u64, &Type)| {
            let start = offset + index * u64::from(access.bytes);
            let end = Some(start + u64::from(access.bytes)).filter(|&end| end <= size)?;
            Some(self.new_constant(ty, read_table(words, start as usize..end as usize)?))
        };
        (0..).zip(types).map(element).collect()
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let Instruction { op, args, results, source } = instruction;
        let (builder, function) = (self.builder, self.function);
        builder.set_source(*source);
        let is_narrow = |value: &Value| function.type_of(*value).is_narrow();
        let widens = self.widens && (args.iter().any(is_narrow) || results.iter().any(is_narrow));
        let result = match *op {
            Op::Alu(op) if !widens => {
                let first = self.value(args[0]);
                let args =
                    [0, 1, 2].map(|index| args.get(index).map_or(first, |&arg| self.value(arg)));
                builder.simplified_alu(op, args, function.type_of(results[0]))
            }
            Op::Math(op @ (Math::LooseAdd | Math::LooseSub | Math::LooseMul)) if !widens => {
                self.contract(op, instruction)
            }
            _ => return self.other_instruction(instruction, widens),
        };
        self.values[results[0].index()] = result;
    }

    fn other_instruction(&mut self, instruction: &Instruction, widens: bool) {
        let (builder, function) = (self.builder, self.function);
        let types_of = |values: &[Value]| -> SmallVec<[Type; 8]> {
            values.iter().map(|&value| function.type_of(value)).collect()
        };
        let op = match instruction.op {
            Op::LoadPrivate(array) => Op::LoadPrivate(self.array(array)),
            Op::StorePrivate(array) => Op::StorePrivate(self.array(array)),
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
            _ => builder.emit(op, &args, &types),
        };
        self.define(&instruction.results, &results);
    }

    /// Looks only at the old expression, so neither folding nor other uses change how it rounds.
    fn contract(&mut self, op: Math, old: &Instruction) -> Value {
        let args = [self.value(old.args[0]), self.value(old.args[1])];
        let float = |value| Float(self.builder, value);
        let [a, b] = args.map(float);
        if op == Math::LooseMul {
            // A fused operation on halves is far slower than two plain ones.
            if self.goal == Goal::Shader && self.builder.type_of(a.1) != Type::F16 {
                self.products[old.results[0].index()] = Some(args);
            }
            return (a * b).1;
        }
        let product =
            |side: usize| Some(self.products.get(old.args[side].index()).copied()??.map(float));
        let result = match (op, product(0), product(1)) {
            (Math::LooseAdd, _, Some([x, y])) => x.mul_add(y, a),
            (Math::LooseAdd, Some([x, y]), None) => x.mul_add(y, b),
            (Math::LooseAdd, None, None) => a + b,
            (_, _, Some([x, y])) => (-x).mul_add(y, a),
            (_, Some([x, y]), None) => x.mul_add(y, -b),
            (_, None, None) => a - b,
        };
        result.1
    }
}

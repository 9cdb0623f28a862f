//! The builder as the passes use it: it knows how each value was made, shares repeated operations,
//! and places each one outside every loop that does not change it.

use rustc_hash::FxHashMap;

use super::{Builder, OpenBlock, State, list};
use crate::effect::Effect;
use crate::facts::Facts;
use crate::{Alu, Function, Instruction, LaneOp, Node, Op, Type, Value, Values, evaluate, fold};

const MOST_LANES: u32 = 32;
const DEEPEST_FOLD: u32 = 8;
const MOST_LISTED_USERS: usize = 8;
const NO_USER: Value = Value(u32::MAX);

/// What a simplifying builder does beyond folding and sharing.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Goal {
    /// Nothing: the function is a shader that a stage has yet to inline.
    #[default]
    Shader,
    /// Hoists, and expands the operations that lowering lacks.
    Legal,
    /// Also makes what a later pass would only be slowed or blinded by: expanded `Math`, and
    /// multiplications in place of divisions.
    Final,
}

#[derive(Clone, Copy)]
pub(crate) struct Definition {
    pub op: Option<Alu>,
    pub args: [Value; 3],
    pub facts: Facts,
    /// How many loops and batches enclose it.
    pub level: u32,
    /// Certainly the same in every lane. Only a guide to cost; lowering does the full analysis.
    pub uniform: bool,
    block: u32,
    /// The `Alu` operations whose newest operand is this value form a short list. Looking there stays
    /// in cache, which a hash table of the whole function does not.
    first_user: Value,
    next_user: Value,
}

#[derive(Clone, Copy)]
pub(super) enum BlockState {
    Open,
    Closed,
    /// Its nodes now belong to this block.
    Merged(u32),
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    args: Values,
    displacement: u32,
    ty: Type,
    count: usize,
    epoch: u32,
}

#[derive(Default)]
pub(super) struct Knowledge {
    pub goal: Goal,
    pub definitions: Vec<Definition>,
    pub blocks: Vec<BlockState>,
    /// The position in `State::enclosing` of each open loop or batches.
    pub loops: Vec<usize>,
    /// Advances whenever the active lanes may change.
    pub lanes_epoch: u32,
    /// Advances whenever memory may change.
    pub memory_epoch: u32,
    /// The `Alu` operations that found their list of users full.
    arithmetic: FxHashMap<(Alu, Type, [Value; 3]), Value>,
    /// The first result of every other instruction that may be shared; the rest follow it.
    others: FxHashMap<Key, Value>,
}

impl Knowledge {
    pub fn define(&mut self, ty: Type, constant: Option<u64>, block: u32) {
        self.definitions.push(Definition {
            op: None,
            args: [Value(0); 3],
            facts: constant.map_or(Facts::any(ty), Facts::exactly),
            level: if constant.is_some() { 0 } else { self.loops.len() as u32 },
            uniform: constant.is_some(),
            block: if constant.is_some() { 0 } else { block },
            first_user: NO_USER,
            next_user: NO_USER,
        });
    }

    /// An equal operation that is visible here. Otherwise files this one as `fresh`, and gives the
    /// user that follows it in its list.
    fn find_or_file(
        &mut self,
        op: Alu,
        args: [Value; 3],
        ty: Type,
        fresh: Value,
        function: &Function,
    ) -> Result<Value, Value> {
        let newest = args[0].max(args[1]).max(args[2]).index();
        let mut user = self.definitions[newest].first_user;
        for _ in 0..MOST_LISTED_USERS {
            let Some(listed) = self.definitions.get(user.index()) else {
                return Err(std::mem::replace(&mut self.definitions[newest].first_user, fresh));
            };
            if listed.op == Some(op)
                && listed.args == args
                && function.type_of(user) == ty
                && self.is_visible(user)
            {
                return Ok(user);
            }
            user = listed.next_user;
        }
        let entry = self.arithmetic.entry((op, ty, args)).or_insert(fresh);
        if *entry != fresh && is_open(&self.blocks, self.definitions[entry.index()].block) {
            return Ok(*entry);
        }
        *entry = fresh;
        Err(NO_USER)
    }

    pub fn is_visible(&self, value: Value) -> bool {
        is_open(&self.blocks, self.definitions[value.index()].block)
    }
}

fn is_open(blocks: &[BlockState], mut block: u32) -> bool {
    loop {
        match blocks[block as usize] {
            BlockState::Open => return true,
            BlockState::Closed => return false,
            BlockState::Merged(parent) => block = parent,
        }
    }
}

impl State {
    /// The level at which an operation on these operands belongs.
    fn level_for(&self, effect: Effect, args: &[Value]) -> usize {
        let known = &self.knowledge;
        if effect != Effect::Movable || known.goal == Goal::Shader {
            return known.loops.len();
        }
        args.iter().map(|arg| known.definitions[arg.index()].level).max().unwrap_or(0) as usize
    }

    /// Appends an instruction at this level.
    fn place(
        &mut self,
        level: usize,
        op: Op,
        args: &[Value],
        types: &[Type],
        facts: Option<Facts>,
    ) -> Values {
        let results = self.new_values(types);
        let block = self.block_at(level).id;
        let known = &mut self.knowledge;
        let uniform = match op {
            Op::Alu(_) | Op::Load(_) => {
                args.iter().all(|arg| known.definitions[arg.index()].uniform)
            }
            Op::Lane(op) => {
                matches!(op, LaneOp::First | LaneOp::Ballot | LaneOp::Any | LaneOp::All)
            }
            _ => matches!(op, Op::Table(_) | Op::Parameter(_) | Op::Worker | Op::CallHost { .. }),
        };
        for result in &results {
            let definition = &mut known.definitions[result.index()];
            definition.level = level as u32;
            definition.block = block;
            definition.uniform = uniform;
            definition.facts = facts.unwrap_or(definition.facts);
        }
        let (args, source) = (list(args), self.source);
        self.block_at(level).nodes.push(Node::Instruction(Instruction {
            op,
            args,
            results: list(&results),
            source,
        }));
        results
    }

    /// As [`Self::place`] for an `Alu` operation, unless it was computed before. Nearly every
    /// instruction comes through here, so it avoids lists.
    fn share_or_place(&mut self, op: Alu, args: [Value; 3], ty: Type, facts: Facts) -> Value {
        let fresh = Value(self.function.values.len() as u32);
        let next_user = match self.knowledge.find_or_file(op, args, ty, fresh, &self.function) {
            Ok(earlier) => {
                let known = &mut self.knowledge.definitions[earlier.index()].facts;
                *known = known.and(facts);
                return earlier;
            }
            Err(next_user) => next_user,
        };
        let level = self.level_for(Effect::Movable, &args);
        let uniform = args.iter().all(|arg| self.knowledge.definitions[arg.index()].uniform);
        let instruction = Instruction {
            op: Op::Alu(op),
            args: Values::from_buf_and_len([args[0], args[1], args[2], fresh], op.arity()),
            results: Values::from_buf_and_len([fresh; 4], 1),
            source: self.source,
        };
        let block = self.block_at(level);
        block.nodes.push(Node::Instruction(instruction));
        let (block, level) = (block.id, level as u32);
        self.function.add_value(ty);
        self.knowledge.definitions.push(Definition {
            op: Some(op),
            args,
            facts,
            level,
            uniform,
            block,
            first_user: NO_USER,
            next_user,
        });
        fresh
    }

    /// The innermost open block of this level.
    fn block_at(&mut self, level: usize) -> &mut OpenBlock {
        match self.knowledge.loops.get(level) {
            Some(&position) => &mut self.enclosing[position].1,
            None => &mut self.current,
        }
    }

    fn facts_of(&self, op: Op, ty: Type) -> Option<Facts> {
        let lanes = self.function.lane_count.unwrap_or(MOST_LANES);
        let max = match op {
            Op::Lane(LaneOp::Index) => u64::from(lanes) - 1,
            Op::Lane(LaneOp::Ballot) => (1 << lanes) - 1,
            Op::Lane(LaneOp::Pattern(pattern)) => {
                let entries = (0..lanes).map(|lane| Facts::exactly(pattern.entry(lane).into()));
                return entries.reduce(Facts::or);
            }
            Op::Load(access) if u32::from(access.bytes) < ty.bytes() => {
                (1 << (8 * access.bytes)) - 1
            }
            _ => return None,
        };
        Some(Facts::between(0, max))
    }
}

impl Builder {
    /// `size` is a guess at the number of values.
    pub(crate) fn simplifying(
        name: &str,
        goal: Goal,
        lane_count: Option<u32>,
        size: usize,
    ) -> Self {
        let mut builder = Self::new(name);
        let state = builder.state.get_mut();
        state.simplifies = true;
        state.function.lane_count = lane_count;
        state.function.values.reserve(size);
        state.knowledge.goal = goal;

        state.knowledge.definitions.reserve(size);

        builder
    }

    pub(crate) fn lane_count(&self) -> Option<u32> {
        self.state.borrow().function.lane_count
    }

    /// Whether folds have led to further folds for so long that a chain should not be followed.
    pub(crate) fn is_deep_in_folds(&self) -> bool {
        self.fold_depth.get() > DEEPEST_FOLD
    }

    #[inline]
    pub(crate) fn goal(&self) -> Goal {
        self.state.borrow().knowledge.goal
    }

    #[inline]
    pub(crate) fn definition(&self, value: Value) -> Definition {
        self.state.borrow().knowledge.definitions[value.index()]
    }

    #[inline]
    pub(crate) fn facts(&self, value: Value) -> Facts {
        self.state.borrow().knowledge.definitions[value.index()].facts
    }

    /// Adds to what is known of `value` in everything that is built from now on.
    pub(crate) fn learn(&self, value: Value, facts: Facts) {
        let known = &mut self.state.borrow_mut().knowledge.definitions[value.index()].facts;
        *known = known.and(facts);
    }

    /// The operands, if `op` made this value.
    #[inline]
    pub(crate) fn operands_of(&self, value: Value, op: Alu) -> Option<[Value; 3]> {
        let state = self.state.borrow();
        let definition = &state.knowledge.definitions[value.index()];
        (definition.op == Some(op)).then_some(definition.args)
    }

    /// `(x, c)`, if this value is `op(x, c)` with `c` a constant.
    #[inline]
    pub(crate) fn with_constant(&self, value: Value, op: Alu) -> Option<(Value, u64)> {
        let [first, second, _] = self.operands_of(value, op)?;
        Some((first, self.constant_of(second)?))
    }

    /// Makes room in the current block.
    pub(crate) fn reserve(&self, nodes: usize) {
        self.state.borrow_mut().current.nodes.reserve(nodes);
    }

    /// Operands that `op` does not take repeat the first.
    pub(crate) fn simplified_alu(&self, op: Alu, mut args: [Value; 3], ty: Type) -> Value {
        let (facts, operand) = {
            let state = self.state.borrow();
            let (function, definitions) = (&state.function, &state.knowledge.definitions);
            let rank = |value: Value| (function.constant(value).is_some(), value);
            if op.commutes() && rank(args[0]) > rank(args[1]) {
                args = [args[1], args[0], args[if op == Alu::Fma { 2 } else { 1 }]];
            }
            let operand = function.type_of(args[0]);
            let facts = match args.map(|arg| function.constant(arg)) {
                [Some(a), Some(b), Some(c)] => Facts::exactly(evaluate(op, operand, ty, [a, b, c])),
                _ if ty.is_float() || operand.is_float() && ty == Type::Bool => Facts::any(ty),
                _ => Facts::of(op, operand, ty, args.map(|arg| definitions[arg.index()].facts)),
            };
            (facts, operand)
        };
        if let Some(bits) = facts.constant() {
            return self.constant(ty, bits);
        }
        self.fold_depth.update(|depth| depth + 1);
        let simpler = fold::simplify(self, op, operand, ty, args);
        self.fold_depth.update(|depth| depth - 1);
        if let Some(simpler) = simpler {
            if matches!(op, Alu::UDiv | Alu::URem) {
                self.learn(simpler, facts);
            }
            return simpler;
        }
        self.state.borrow_mut().share_or_place(op, args, ty, facts)
    }

    /// Any operation but an `Alu`. A memory access's `displacement` is added to its offset just before
    /// it, so that the sum is never kept in a register or across a barrier.
    pub(crate) fn simplified(
        &self,
        op: Op,
        args: &[Value],
        displacement: u32,
        types: &[Type],
    ) -> Values {
        if let Op::Lane(op) = op
            && let Some(simpler) = fold::lanes(self, op, args)
        {
            return list(&[simpler]);
        }
        let addend = (displacement != 0).then(|| self.u32(displacement).1);
        let state = &mut *self.state.borrow_mut();
        let effect = op.effect();
        let epoch = match effect {
            Effect::Movable | Effect::Pinned => Some(0),
            Effect::ReadsLanes => Some(state.knowledge.lanes_epoch),
            Effect::ReadsMemory => Some(state.knowledge.memory_epoch),
            Effect::Writes => {
                state.knowledge.memory_epoch += 1;
                None
            }
        };
        let key = epoch.zip(types.first()).map(|(epoch, &ty)| Key {
            op,
            args: list(args),
            displacement,
            ty,
            count: types.len(),
            epoch,
        });
        if let Some(&first) = key.as_ref().and_then(|key| state.knowledge.others.get(key))
            && state.knowledge.is_visible(first)
        {
            let earlier: Values = (first.0..).take(types.len()).map(Value).collect();
            if state.types_of(&earlier)[..] == *types {
                return earlier;
            }
        }
        let level = state.level_for(effect, args);
        let mut args = list(args);
        if let Some(addend) = addend {
            args[1] =
                state.place(level, Op::Alu(Alu::Add), &[args[1], addend], &[Type::I32], None)[0];
        }
        let facts = types.first().and_then(|&ty| state.facts_of(op, ty));
        let results = state.place(level, op, &args, types, facts);
        if let Some(key) = key {
            state.knowledge.others.insert(key, results[0]);
        }
        results
    }
}

//! What the builder knows when a pass uses it: how each value was made, its range, and where it is
//! visible. Folding, sharing and hoisting all consult this.

use super::share::{NO_USER, Shared};
use super::{Builder, State};
use crate::facts::Facts;
use crate::{Alu, LaneOp, Op, Type, Value};

/// A fold may build operations that fold in turn. This bounds that recursion.
const DEEPEST_FOLD: u32 = 8;

/// What a simplifying builder does beyond folding and sharing.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Goal {
    /// Nothing: the function is a shader that a stage has yet to inline.
    #[default]
    Shader,
    /// Hoists, and expands the operations that lowering lacks.
    Legal,
    /// Also expands `Math` into polynomials, and turns divisions into multiplications. Both wait for
    /// the last pass: they make the function much longer, which would slow an earlier pass, and they
    /// hide which operation was meant, so that its range would no longer be known.
    Final,
}

#[derive(Clone, Copy)]
pub(crate) struct Definition {
    /// `None` unless an `Alu` operation made the value.
    pub op: Option<Alu>,
    /// Operands that `op` does not take repeat the first.
    pub args: [Value; 3],
    pub facts: Facts,
    /// How many loops and batches enclose it.
    pub level: u32,
    /// Certainly the same in every lane. Only a guide to cost; lowering does the full analysis.
    pub uniform: bool,
    pub(super) block: u32,
    /// Starts the list of the `Alu` operations whose newest operand is this value.
    pub(super) first_user: Value,
    /// Continues the list that this value is itself in.
    pub(super) next_user: Value,
}

impl Definition {
    /// A value can be used for as long as the block that holds it is open.
    pub(super) fn is_visible(&self, blocks: &[BlockState]) -> bool {
        let mut block = self.block;
        loop {
            match blocks[block as usize] {
                BlockState::Open => return true,
                BlockState::Closed => return false,
                BlockState::Merged(parent) => block = parent,
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum BlockState {
    Open,
    Closed,
    /// Its nodes now belong to this block.
    Merged(u32),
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
    pub shared: Shared,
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

    pub fn is_visible(&self, value: Value) -> bool {
        self.definitions[value.index()].is_visible(&self.blocks)
    }
}

impl State {
    /// The range of the result of an operation that is not an `Alu` one, where it is limited.
    pub(super) fn facts_of(&self, op: Op, ty: Type) -> Option<Facts> {
        let lanes = self.function.lane_count.unwrap_or(crate::MOST_LANES);
        let max = match op {
            Op::Lane(LaneOp::Index) => u64::from(lanes) - 1,
            Op::Lane(LaneOp::Ballot) => u64::MAX >> (u64::BITS - lanes.min(ty.bits())),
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
}

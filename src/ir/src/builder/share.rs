//! Sharing: gives an operation that was computed before, and is still visible, its earlier result.
//!
//! An `Alu` operation is filed in a short list under its newest operand. That operand was probably
//! made just now, so the search stays in cache, as one in a table of the whole function would not.

use rustc_hash::FxHashMap;

use super::knowledge::{Definition, Knowledge};
use super::{State, list};
use crate::effect::Effect;
use crate::facts::Facts;
use crate::{Alu, Function, Instruction, Node, Op, Type, Value, Values};

/// Further users of one value go in a hash table, which keeps each search short.
const MOST_LISTED_USERS: usize = 8;
/// Ends a list of users.
pub(super) const NO_USER: Value = Value(u32::MAX);

/// Equal for two instructions, other than `Alu` ones, that give the same results.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    op: Op,
    args: Values,
    displacement: u32,
    ty: Type,
    count: usize,
    /// When the lanes or the memory that it depends on last changed.
    epoch: u32,
}

#[derive(Default)]
pub(super) struct Shared {
    /// The `Alu` operations that found their list of users full.
    arithmetic: FxHashMap<(Alu, Type, [Value; 3]), Value>,
    /// The first result of every other instruction that may be shared; the rest follow it.
    pub others: FxHashMap<Key, Value>,
}

enum Search {
    Found(Value),
    /// The operation is new, and has been filed ahead of this one.
    Filed {
        next_user: Value,
    },
}

impl Knowledge {
    /// Looks for an equal operation that is visible here. If there is none, files this one as `fresh`.
    fn find_or_file(
        &mut self,
        op: Alu,
        args: [Value; 3],
        ty: Type,
        fresh: Value,
        function: &Function,
    ) -> Search {
        let newest = args[0].max(args[1]).max(args[2]).index();
        let mut user = self.definitions[newest].first_user;
        for _ in 0..MOST_LISTED_USERS {
            let Some(listed) = self.definitions.get(user.index()) else {
                let next_user = std::mem::replace(&mut self.definitions[newest].first_user, fresh);
                return Search::Filed { next_user };
            };
            if listed.op == Some(op)
                && listed.args == args
                && function.type_of(user) == ty
                && self.is_visible(user)
            {
                return Search::Found(user);
            }
            user = listed.next_user;
        }
        let entry = self.shared.arithmetic.entry((op, ty, args)).or_insert(fresh);
        if *entry != fresh && self.definitions[entry.index()].is_visible(&self.blocks) {
            return Search::Found(*entry);
        }
        *entry = fresh;
        Search::Filed { next_user: NO_USER }
    }
}

impl State {
    /// As [`Self::place`] for an `Alu` operation, unless it was computed before. Nearly every
    /// instruction comes through here, so it works on fixed arrays.
    pub(super) fn share_or_place(
        &mut self,
        op: Alu,
        args: [Value; 3],
        ty: Type,
        facts: Facts,
    ) -> Value {
        let fresh = Value(self.function.values.len() as u32);
        let next_user = match self.knowledge.find_or_file(op, args, ty, fresh, &self.function) {
            Search::Found(earlier) => {
                let known = &mut self.knowledge.definitions[earlier.index()].facts;
                *known = known.and(facts);
                return earlier;
            }
            Search::Filed { next_user } => next_user,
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
        let block = block.id;
        let level = level as u32;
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

    /// `None` for an instruction that is never shared. One that writes starts a new epoch of memory.
    pub(super) fn key_for(
        &mut self,
        op: Op,
        args: &[Value],
        displacement: u32,
        types: &[Type],
    ) -> Option<Key> {
        let epoch = match op.effect() {
            Effect::Movable | Effect::Pinned => 0,
            Effect::ReadsLanes => self.knowledge.lanes_epoch,
            Effect::ReadsMemory => self.knowledge.memory_epoch,
            Effect::Writes => {
                self.knowledge.memory_epoch += 1;
                return None;
            }
        };
        let &ty = types.first()?;
        Some(Key { op, args: list(args), displacement, ty, count: types.len(), epoch })
    }

    /// The results of an equal instruction that is visible here.
    pub(super) fn earlier_results(&self, key: &Key, types: &[Type]) -> Option<Values> {
        let &first = self.knowledge.shared.others.get(key)?;
        if !self.knowledge.is_visible(first) {
            return None;
        }
        let earlier: Values = (first.0..).take(types.len()).map(Value).collect();
        (self.types_of(&earlier)[..] == *types).then_some(earlier)
    }
}

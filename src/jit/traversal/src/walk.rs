//! Each lane walks a tree by itself, with a stack of its own.
//!
//! The newest entries are kept in registers, which shift as a whole, since reaching memory at a different
//! depth in each lane is slow. Older entries overflow into the query's words.

use cranepipe_ir::ray::query::RECENT_ENTRIES;
use cranepipe_ir::ray::slot::MOST_DEPTH;
use cranepipe_ir::{Bool, Float, Int, Var};

use crate::node::{self, Entry};
use crate::ray::Ray;
use crate::rows::Rows;
use crate::tree::{Quad, Tree};
use crate::until_done;

/// One stack among a query's words.
#[derive(Clone, Copy)]
pub struct Stack<'b> {
    pub rows: Rows<'b>,
    pub first_word: u32,
}

impl<'b> Stack<'b> {
    fn count_word(self) -> u32 {
        self.first_word + RECENT_ENTRIES
    }

    /// The word of an older entry. Only a damaged tree is deep enough to lose any.
    pub fn older_word(self, depth: Int<'b>) -> Int<'b> {
        depth.min(MOST_DEPTH - 1) + (self.count_word() + 1)
    }

    /// Leaves `newest`, or zero for none, on top of the first `older` entries. Those may be empty.
    pub fn reset(self, lanes: Bool<'b>, newest: Int<'b>, older: Int<'b>) {
        self.rows.set(lanes, self.first_word, newest);
        for word in self.first_word + 1..self.count_word() {
            self.rows.set(lanes, word, lanes.0.u32(0));
        }
        self.rows.set(lanes, self.count_word(), older);
    }

    pub fn start_at_root(self, lanes: Bool<'b>) {
        self.reset(lanes, lanes.0.u32(Entry::ROOT), lanes.0.u32(0));
    }
}

/// A stack while it is in use. A vacant place among the recent entries holds zero, and no other is empty.
struct Registers<'b> {
    stack: Stack<'b>,
    recent: [Var<'b, Int<'b>>; RECENT_ENTRIES as usize],
    older: Var<'b, Int<'b>>,
}

impl<'b> Registers<'b> {
    fn load(stack: Stack<'b>) -> Self {
        let load = |word| Var::new(stack.rows.load(word));
        let recent = std::array::from_fn(|index| load(stack.first_word + index as u32));
        Self { stack, recent, older: load(stack.count_word()) }
    }

    fn save(&self, lanes: Bool<'b>) {
        for (word, variable) in
            (self.stack.first_word..).zip(self.recent.iter().chain([&self.older]))
        {
            self.stack.rows.set(lanes, word, variable.get());
        }
    }

    /// Brings back an older entry in those of `lanes` that have no recent one.
    fn refill(&self, lanes: Bool<'b>) {
        let builder = lanes.0;
        let needs = || lanes & self.recent[0].get().eq(0) & self.older.get().ne(0);
        builder.if_then(needs().any(), || {
            builder.repeat(|done| {
                let is_needed = needs();
                self.older
                    .set(is_needed.select(self.older.get().min(MOST_DEPTH) - 1, self.older.get()));
                let entry = Entry(self.stack.rows.load_at(self.stack.older_word(self.older.get())));
                self.recent[0]
                    .set((is_needed & !entry.is_empty()).select(entry.0, self.recent[0].get()));
                builder.break_if(!needs().any(), done);
            });
        });
    }

    /// Gives the slot to visit next in `lanes`: the first of `found`, or else of the newest entry.
    fn take(&self, lanes: Bool<'b>, found: Entry<'b>) -> Int<'b> {
        let recent = self.recent.map(Var::get);
        let is_new = !found.is_empty();
        let entry = Entry(is_new.select(found.0, recent[0]));
        let (bit, slot) = entry.next();
        let rest = Entry(entry.0 ^ bit);
        let is_kept = lanes & !rest.is_empty();
        let pushes = is_kept & is_new;
        let pops = lanes & !is_kept & !is_new;

        let oldest = recent[recent.len() - 1];
        let overflows = pushes & oldest.ne(0);
        lanes.0.if_then(overflows.any(), || {
            let older = self.older.get();
            self.stack.rows.set_at(overflows, self.stack.older_word(older), oldest);
            self.older.set(overflows.select(older + 1, older));
        });
        for (index, variable) in self.recent.iter().enumerate() {
            let below = recent.get(index + 1).copied().unwrap_or(lanes.0.u32(0));
            let unless_pushed = pops.select(below, recent[index]);
            variable.set(match index {
                0 => is_kept.select(rest.0, unless_pushed),
                _ => pushes.select(recent[index - 1], unless_pushed),
            });
        }
        slot
    }
}

/// A slot that some lanes have reached.
pub struct Visit<'b> {
    pub lanes: Bool<'b>,
    pub address: Int<'b>,
    pub quads: [Quad<'b>; 4],
}

pub struct Walk<'a, 'b> {
    pub tree: &'a Tree<'b>,
    pub ray: &'a Ray<'b>,
    pub t_max: Var<'b, Float<'b>>,
    pub stack: Stack<'b>,
}

impl<'b> Walk<'_, 'b> {
    /// Goes on until each of `lanes` has nothing left to visit, or `at_leaf` has stopped it. Gives those
    /// that were stopped.
    pub fn run(
        &self,
        lanes: Bool<'b>,
        read: impl Fn(Bool<'b>, Int<'b>) -> [Quad<'b>; 4],
        at_leaf: impl FnOnce(&Visit<'b>) -> Bool<'b>,
    ) -> Bool<'b> {
        let builder = lanes.0;
        let registers = Registers::load(self.stack);
        let walking = Var::new(lanes);
        let stopped = Var::new(builder.bool(false));
        let found = Var::new(builder.u32(0));
        until_done(builder, |done| {
            let children = Entry(found.get());
            registers.refill(walking.get() & children.is_empty());
            let lanes = walking.get() & (!children.is_empty() | registers.recent[0].get().ne(0));
            builder.break_if(!lanes.any(), done);
            // A lane that has finished reads the header, which is sure to be in the cache.
            let slot = lanes.select(registers.take(lanes, children), 0);
            let address = self.tree.address_of(slot);
            let quads = read(lanes, address);
            let word = quads[0][0];

            let at_nodes = lanes & node::is_node(word, slot);
            node::prefetch_children(self.tree, at_nodes.select(word, 0));
            let passed = node::bits(node::test(&quads, self.ray, self.t_max.get()));
            let entry = Entry::new(word, self.ray.octant, passed);
            found.set(at_nodes.select(entry.0, 0));
            walking.set(lanes);
            let at_leaves = lanes & node::is_leaf(word);
            builder.if_then(at_leaves.any(), || {
                let stops = at_leaf(&Visit { lanes: at_leaves, address, quads });
                stopped.set(stopped.get() | stops);
                walking.set(lanes & !stops);
            });
        });
        builder.if_then(stopped.get().any(), || registers.save(lanes));
        stopped.get()
    }
}

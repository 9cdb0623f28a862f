//! Each lane walks a tree with a stack of its own.
//!
//! The recent entries are kept in registers, which shift as a whole, since reaching memory at a different
//! depth in each lane is slow.

use cranepipe_ir::ray::query::RECENT_ENTRIES;
use cranepipe_ir::ray::slot::MOST_DEPTH;
use cranepipe_ir::{Bool, Int, Var};

use super::{Outcome, Visit, Walk};
use crate::node::{self, Entry};
use crate::stack::Stack;
use crate::tree::Quad;
use crate::{count, until_done};

/// A stack while it is in use.
struct Registers<'b> {
    stack: Stack<'b>,
    newest: Var<'b, Int<'b>>,
    recent: [Var<'b, Int<'b>>; RECENT_ENTRIES as usize],
    older: Var<'b, Int<'b>>,
}

impl<'b> Registers<'b> {
    fn load(stack: Stack<'b>) -> Self {
        let load = |word| Var::new(stack.rows.load(word));
        Self {
            stack,
            newest: load(stack.newest_word),
            recent: stack.recent_words().map(load),
            older: load(stack.depth_word()),
        }
    }

    fn save(&self, lanes: Bool<'b>) {
        let Self { stack, newest, recent, older } = self;
        stack.rows.set(lanes, stack.newest_word, newest.get());
        for (word, entry) in stack.recent_words().into_iter().zip(recent) {
            stack.rows.set(lanes, word, entry.get());
        }
        stack.rows.set(lanes, stack.depth_word(), older.get());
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

    /// Gives the slot to visit next in `lanes`. What is left of the newest entry becomes a recent one.
    fn take(&self, lanes: Bool<'b>) -> Int<'b> {
        let recent = self.recent.map(Var::get);
        let is_new = !Entry(self.newest.get()).is_empty();
        let entry = Entry(is_new.select(self.newest.get(), recent[0]));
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

/// Goes on while more than `few` of `lanes` have something to visit, and `at_leaf` has not stopped them.
pub fn run<'b>(
    walk: &Walk<'b>,
    lanes: Bool<'b>,
    few: u32,
    read: impl Fn(Bool<'b>, Int<'b>) -> [Quad<'b>; 4],
    at_leaf: impl FnOnce(&Visit<'b>) -> Bool<'b>,
) -> Outcome<'b> {
    let builder = lanes.0;
    let Walk { tree, ray, t_max, stack } = walk;
    let registers = Registers::load(*stack);
    let walking = Var::new(lanes);
    let stopped = Var::new(builder.bool(false));
    until_done(builder, |done| {
        let has_children = !Entry(registers.newest.get()).is_empty();
        registers.refill(walking.get() & !has_children);
        let lanes = walking.get() & (has_children | registers.recent[0].get().ne(0));
        walking.set(lanes);
        builder.break_if(count(lanes).le(few), done);
        // A lane that has finished reads the header, which is sure to be in the cache.
        let slot = lanes.select(registers.take(lanes), 0);
        let address = tree.address_of(slot);
        let quads = read(lanes, address);
        let word = quads[0][0];

        let at_nodes = lanes & node::is_node(word, slot);
        node::prefetch_children(tree, at_nodes.select(word, 0));
        let passed = node::bits(node::test(&quads, ray, t_max.get()));
        registers.newest.set(at_nodes.select(Entry::new(word, ray.octant, passed).0, 0));
        let at_leaves = lanes & node::is_leaf(word);
        builder.if_then(at_leaves.any(), || {
            let stops = at_leaf(&Visit { lanes: at_leaves, address, quads });
            stopped.set(stopped.get() | stops);
            walking.set(lanes & !stops);
        });
    });
    builder.if_then((stopped.get() | walking.get()).any(), || registers.save(lanes));
    Outcome { stopped: stopped.get(), unfinished: walking.get() }
}

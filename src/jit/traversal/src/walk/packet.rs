//! Rays that start in one tree with the same octant walk it together, a slot at a time.
//!
//! The slot is then read once, and the stack is one scalar for each level. Beside it each lane notes its own
//! children, in the form of its stack's older entries, so it can leave the packet at any step.

use cranepipe_ir::ray::slot::MOST_DEPTH;
use cranepipe_ir::{Bool, Var};

use super::{Outcome, Visit, Walk};
use crate::node::{self, Entry};
use crate::tree::read;
use crate::{count, until_done};

/// A step together costs about this much less than one apart, so a packet pays while one in so many of its
/// rays takes part.
const ADVANTAGE: u32 = 4;
/// How many poor steps a packet may take before it breaks up, for each ray.
const PATIENCE: u32 = 12;

/// The walk's tree and octant must be uniform, and `lanes` at its root.
pub fn run<'b>(
    walk: &Walk<'b>,
    lanes: Bool<'b>,
    at_leaf: impl FnOnce(&Visit<'b>) -> Bool<'b>,
) -> Outcome<'b> {
    let builder = lanes.0;
    let Walk { tree, ray, t_max, stack } = walk;
    let members = Var::new(lanes);
    let stopped = Var::new(builder.bool(false));
    // What any member has yet to visit at this level, and what each one has.
    let shared = Var::new(builder.u32(Entry::ROOT));
    let own = Var::new(builder.u32(Entry::ROOT));
    let depth = Var::new(builder.u32(0));
    let most_credit = count(lanes) * PATIENCE;
    let credit = Var::new(most_credit);
    let leave = |leavers| stack.reset(leavers, Entry(shared.get()).only(own.get()).0, depth.get());
    until_done(builder, |done| {
        builder.if_then(Entry(shared.get()).is_empty(), || {
            builder.if_then(depth.get().eq(0), || {
                members.set(builder.bool(false));
                builder.break_to(done, &[]);
            });
            depth.set(depth.get() - 1);
            shared.set(stack.rows.load_shared(depth.get()));
            own.set(stack.rows.load_at(stack.older_word(depth.get())));
        });
        builder.break_if(credit.get().signed_lt(0) | depth.get().ge(MOST_DEPTH), done);

        let (bit, slot) = Entry(shared.get()).next();
        let rest = Entry(shared.get() ^ bit);
        shared.set(rest.0);
        let lanes = members.get() & (own.get() & bit).ne(0);
        let gain = count(lanes) * ADVANTAGE - count(members.get());
        credit.set((credit.get() + gain).signed_min(most_credit));
        let address = tree.address_of(slot);
        // A leaf reads the rest itself, which would otherwise crowd the scalar registers.
        let [[word, ..]] = read(address, 0);

        builder.if_then(node::is_node(word, slot), || {
            node::prefetch_children(tree, word);
            let passed = node::test_shared(address, ray, t_max.get()).map(|passes| lanes & passes);
            let children = node::bits(passed.map(Bool::any));
            builder.if_then(children.ne(0), || {
                builder.if_then(!rest.is_empty(), || {
                    stack.rows.store_shared(depth.get(), rest.0);
                    let word = stack.older_word(depth.get());
                    stack.rows.set_at(members.get(), word, rest.only(own.get()).0);
                    depth.set(depth.get() + 1);
                });
                shared.set(Entry::new(word, ray.octant, children).0);
                own.set(node::bits(passed));
            });
        });
        builder.if_then(node::is_leaf(word), || {
            let stops = at_leaf(&Visit { lanes, address, quads: read(address, 0) });
            builder.if_then(stops.any(), || {
                leave(stops);
                stopped.set(stopped.get() | stops);
                members.set(members.get() & !stops);
                builder.break_if(!members.get().any(), done);
            });
        });
    });
    builder.if_then(members.get().any(), || leave(members.get()));
    Outcome { stopped: stopped.get(), unfinished: members.get() }
}

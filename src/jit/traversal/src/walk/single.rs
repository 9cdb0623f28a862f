//! One ray walks a tree, and the lanes test a node's children side by side.

use cranepipe_ir::ray::slot::MOST_DEPTH;
use cranepipe_ir::{Bool, Int, Var};

use super::{Visit, Walk};
use crate::node::{self, Entry};
use crate::stack::Stack;
use crate::tree::read;
use crate::until_done;

/// Makes an entry the last of the older ones, unless it is empty.
fn push<'b>(stack: Stack<'b>, depth: Var<'b, Int<'b>>, entry: Entry<'b>) {
    stack.rows.set_at(entry.0.0.bool(true), stack.older_word(depth.get()), entry.0);
    depth.set(depth.get() + entry.children().min(1));
}

/// All of the walk must be uniform. Gives whether `at_leaf` stopped it before its end.
pub fn run<'b>(walk: &Walk<'b>, at_leaf: impl FnOnce(&Visit<'b>) -> Bool<'b>) -> Bool<'b> {
    let Walk { tree, ray, t_max, stack } = walk;
    let builder = ray.t_min.0;
    let newest = Var::new(stack.rows.load(stack.newest_word));
    let depth = Var::new(stack.rows.load(stack.depth_word()).min(MOST_DEPTH));
    let recent_words = stack.recent_words();
    builder.if_then(stack.rows.load(recent_words[0]).ne(0), || {
        for word in recent_words.into_iter().rev() {
            push(*stack, depth, Entry(stack.rows.load(word)));
        }
    });

    let is_stopped = Var::new(builder.bool(false));
    until_done(builder, |done| {
        builder.repeat(|found| {
            builder.break_if(!Entry(newest.get()).is_empty(), found);
            builder.break_if(depth.get().eq(0), done);
            depth.set(depth.get() - 1);
            newest.set(stack.rows.load_at(stack.older_word(depth.get())));
        });
        let (bit, slot) = Entry(newest.get()).next();
        let rest = Entry(newest.get() ^ bit);
        newest.set(rest.0);
        let address = tree.address_of(slot);
        let [[word, ..]] = read(address, 0);

        let at_node = || {
            builder.if_then(node::is_node(word, slot), || {
                node::prefetch_children(tree, word);
                let children = node::test_single(address, ray, t_max.get());
                builder.if_then(children.ne(0), || {
                    push(*stack, depth, rest);
                    newest.set(Entry::new(word, ray.octant, children).0);
                });
            });
        };
        let at_leaf = || {
            let visit = Visit { lanes: builder.bool(true), address, quads: read(address, 0) };
            builder.if_then(at_leaf(&visit), || {
                stack.reset(visit.lanes, rest.0, depth.get());
                is_stopped.set(builder.bool(true));
                builder.break_to(done, &[]);
            });
        };
        builder.if_else(!node::is_leaf(word), at_node, at_leaf);
    });
    is_stopped.get()
}

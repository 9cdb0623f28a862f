//! Takes a register's rays on together, for as long as enough of them have the same thing to do.

use cranepipe_ir::ray::query::{self, phase};
use cranepipe_ir::{Bool, Builder, Function, Op, Type, Var};

use crate::bottom::Instance;
use crate::ray::Ray;
use crate::rows::Rows;
use crate::top::Scene;
use crate::tree::{Tree, read, read_often_alike};
use crate::walk::{Outcome, Walk, apart, packet};
use crate::{ADDRESS_BOOK, MORE_FLAGS, QUERIES, Unseal, WANTED, agreed, count, until_done};

/// Once just one lane in this many has a ray, it is faster to take them one after another.
const LEAST_SHARE: u32 = 4;

/// The function that takes each query of a batch of `batch_lanes` to its next candidate, or to its end. It
/// runs with `lanes`, all of them on, and so takes the batch in as many turns as it needs. `for_stragglers` is
/// the address of the code from [`build_for_stragglers`](crate::build_for_stragglers).
pub fn build(batch_lanes: u32, lanes: u32, unseal: Unseal, for_stragglers: u64) -> Function {
    let owner = Builder::new("traversal");
    let builder = &owner;
    let few = lanes / LEAST_SHARE;
    builder.for_range(builder.u32(0), batch_lanes, lanes, |first_lane| {
        let queries = Rows::start(builder.parameter(QUERIES), first_lane);
        let rows = Rows::new(queries, batch_lanes, lanes);
        let is_wanted = (builder.parameter(WANTED) >> first_lane).resize(Type::I32).lane_bit();
        let running = is_wanted & rows.load(query::PHASE).ne(phase::DONE);
        builder.if_then(running.any(), || {
            let stragglers = advance(rows, running, few, unseal).ballot();
            builder.if_then(stragglers.ne(0), || {
                let [book, flags] =
                    [ADDRESS_BOOK, MORE_FLAGS].map(|index| builder.parameter(index));
                let routine = builder.host_address(for_stragglers);
                let operands =
                    [routine, queries.1, stragglers.resize(Type::I64).1, book.1, flags.1];
                builder.emit(Op::Call { pure: false }, &operands, &[]);
            });
        });
    });
    owner.finish()
}

/// Searches among the instances and within them by turns. Once just `few` are left in one search, they wait
/// for others to join them. Gives the lanes that are left when neither has more.
fn advance<'b>(rows: Rows<'b>, running: Bool<'b>, few: u32, unseal: Unseal) -> Bool<'b> {
    let builder = running.0;
    let is_fresh = rows.load(query::PHASE).eq(phase::FRESH);
    rows.set(running, query::PHASE, builder.u32(phase::DONE));
    Scene::stack(rows).start_at_root(running & is_fresh);
    let scene = Scene::open(rows, running);
    let seeking = Var::new(scene.exists & is_fresh);
    let inside = Var::new(scene.exists & !is_fresh);
    until_done(builder, |done| {
        let arrived = Var::new(builder.bool(false));
        builder.if_then(count(seeking.get()).gt(few), || {
            let read = |lanes, address| read_often_alike(rows, lanes, address, 0);
            let Outcome { stopped, unfinished } =
                apart::run(&scene.walk(), seeking.get(), few, read, |visit| scene.meet(visit));
            Instance::stack(rows).start_at_root(stopped);
            arrived.set(stopped);
            inside.set(inside.get() | stopped);
            seeking.set(unfinished);
        });
        builder.break_if(count(inside.get()).le(few), done);
        let instance = Instance::enter(rows, inside.get(), unseal);
        let Outcome { stopped, unfinished } = search(&instance, arrived.get(), few);
        seeking.set(seeking.get() | (inside.get() & !stopped & !unfinished));
        inside.set(unfinished);
    });
    let stragglers = seeking.get() | inside.get();
    let phase = seeking.get().select(builder.u32(phase::SEEKING), phase::WAITING);
    rows.set(stragglers, query::PHASE, phase);
    stragglers
}

/// The rays that have just `arrived` start as a packet, if they can.
fn search<'b>(instance: &Instance<'b>, arrived: Bool<'b>, few: u32) -> Outcome<'b> {
    let builder = arrived.0;
    let walk = &instance.walk;
    let unfinished = Var::new(walk.tree.exists);
    let stopped = Var::new(builder.bool(false));
    let note = |lanes: Bool<'b>, outcome: Outcome<'b>| {
        stopped.set(stopped.get() | outcome.stopped);
        unfinished.set((unfinished.get() & !lanes) | outcome.unfinished);
    };

    let members = arrived & walk.tree.exists;
    let (has_one_base, base) = agreed(members, walk.tree.base);
    let (has_one_size, last_slot) = agreed(members, walk.tree.last_slot);
    let (has_one_octant, octant) = agreed(members, walk.ray.octant);
    builder.if_then(count(members).gt(few) & has_one_base & has_one_size & has_one_octant, || {
        let tree = Tree { base, last_slot, ..walk.tree };
        let walk = Walk { tree, ray: Ray { octant, ..walk.ray }, ..*walk };
        note(members, packet::run(&walk, members, |visit| instance.meet(visit)));
    });

    let rest = unfinished.get();
    builder.if_then(count(rest).gt(few), || {
        let read = |_, address| read(address, 0);
        note(rest, apart::run(walk, rest, few, read, |visit| instance.meet(visit)));
    });
    Outcome { stopped: stopped.get(), unfinished: unfinished.get() }
}

//! Takes the rays that a batch has left behind on, one after another.

use cranepipe_ir::ray::query::{self, phase};
use cranepipe_ir::{Builder, Function, Type, Var};

use crate::bottom::Instance;
use crate::rows::Rows;
use crate::top::Scene;
use crate::walk::single;
use crate::{QUERIES, Unseal, WANTED, lowest_bit, until_done};

/// The function that [`build`](crate::build)'s calls, with the same parameters. It uses only four lanes.
pub fn build_for_stragglers(batch_lanes: u32, unseal: Unseal) -> Function {
    let owner = Builder::new("traversal of stragglers");
    let builder = &owner;
    let left = Var::new(builder.parameter(WANTED).resize(Type::I32));
    builder.repeat(|done| {
        let query = Rows::start(builder.parameter(QUERIES), lowest_bit(left.get()));
        advance(builder, Rows::new(query, batch_lanes, 1), unseal);
        left.set(left.get() & (left.get() - 1));
        builder.break_if(left.get().eq(0), done);
    });
    owner.finish()
}

fn advance<'b>(builder: &'b Builder, rows: Rows<'b>, unseal: Unseal) {
    let only_lane = builder.bool(true);
    let is_seeking = Var::new(rows.load(query::PHASE).eq(phase::SEEKING));
    rows.set(only_lane, query::PHASE, builder.u32(phase::DONE));
    let scene = Scene::open(rows, only_lane);
    until_done(builder, |done| {
        builder.if_then(is_seeking.get(), || {
            builder.break_if(!single::run(&scene.walk(), |visit| scene.meet(visit)), done);
            Instance::stack(rows).start_at_root(only_lane);
        });
        let instance = Instance::enter(rows, only_lane, unseal);
        builder.if_then(instance.walk.tree.exists, || {
            builder.break_if(single::run(&instance.walk, |visit| instance.meet(visit)), done);
        });
        is_seeking.set(builder.bool(true));
    });
}

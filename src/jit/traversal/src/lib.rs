//! Takes rays through acceleration structures, one in each lane. It is all shader IR.
//!
//! A ray visits a node's children in an order that follows from the signs of its direction alone. So it meets
//! the same primitives in the same order, whether it walks by itself (`walk`) or with its neighbours (`packet`).
//!
//! A structure lies in the program's memory, so nothing in it is trusted. Every slot is clamped to that
//! memory, a child must come after its parent, and the loops poll for cancellation.

#![deny(unsafe_code)]

mod bottom;
mod node;
mod packet;
mod primitive;
mod ray;
mod rows;
mod top;
mod tree;
mod walk;

use cranepipe_ir::ray::query::{self, phase};
use cranepipe_ir::{Bool, Builder, Function, Int, Type, Var};

use bottom::Instance;
use rows::Rows;
use top::Scene;
pub use tree::nowhere;

/// Takes the address book and the words of a sealed descriptor, and gives the base and the size of its memory.
pub type Unseal = for<'b> fn(Int<'b>, [Int<'b>; 4]) -> (Int<'b>, Int<'b>);

// The function's parameters.
const QUERIES: u8 = 0;
/// A bit for each lane of the caller's batch whose query is to go on.
const WANTED: u8 = 1;
const ADDRESS_BOOK: u8 = 2;
/// Flags that every ray has beside its own.
const MORE_FLAGS: u8 = 3;

/// The function that takes each query of a batch of `batch_lanes` to its next candidate, or to its end. It
/// runs with `lanes`, all of them on, and so takes the batch in as many turns as it needs.
pub fn build(batch_lanes: u32, lanes: u32, unseal: Unseal) -> Function {
    let owner = Builder::new("traversal");
    let builder = &owner;
    builder.for_range(builder.u32(0), batch_lanes, lanes, |first_lane| {
        let start = builder.parameter(QUERIES) + (first_lane * size_of::<u32>()).resize(Type::I64);
        let rows = Rows::new(start, batch_lanes, lanes);
        let is_wanted = (builder.parameter(WANTED) >> first_lane).resize(Type::I32).lane_bit();
        let running = is_wanted & rows.load(query::PHASE).ne(phase::DONE);
        builder.if_then(running.any(), || advance(rows, running, unseal));
    });
    owner.finish()
}

fn advance<'b>(rows: Rows<'b>, running: Bool<'b>, unseal: Unseal) {
    let builder = running.0;
    let is_fresh = rows.load(query::PHASE).eq(phase::FRESH);
    rows.set(running, query::PHASE, builder.u32(phase::DONE));
    let scene = Scene::open(rows, running, is_fresh);
    let running = Var::new(scene.exists);
    let is_resuming = Var::new(!is_fresh);
    until_done(builder, |done| {
        let is_seeking = running.get() & !is_resuming.get();
        builder.if_then(is_seeking.any(), || {
            running.set(running.get() & (is_resuming.get() | scene.find_instance(is_seeking)));
        });
        builder.break_if(!running.get().any(), done);
        let more_flags = builder.parameter(MORE_FLAGS).resize(Type::I32);
        let unseal = |descriptor| unseal(builder.parameter(ADDRESS_BOOK), descriptor);
        let instance = Instance::enter(rows, running.get(), more_flags, unseal);
        running.set(running.get() & !instance.search(!is_resuming.get()));
        is_resuming.set(builder.bool(false));
    });
}

/// A loop that ends when the device is lost, if not before.
fn until_done(builder: &Builder, body: impl FnOnce(cranepipe_ir::Label)) {
    let (label, _) = builder.begin_loop(&[], false);
    body(label);
    builder.end(&[]);
}

/// Whether the value is the same in all of `lanes`, and that of the first of them as a uniform one.
fn agreed<'b>(lanes: Bool<'b>, value: Int<'b>) -> (Bool<'b>, Int<'b>) {
    use cranepipe_ir::{Alu, LaneOp, Op, Typed};
    let builder = lanes.0;
    let ballot = lanes.ballot();
    let first_lane = (!ballot & (ballot - 1)).unary(Alu::PopCount);
    let first = builder.emit_one(Op::Lane(LaneOp::Shuffle), &[value.1, first_lane.1], value.ty());
    let first = Int(builder, first);
    ((!lanes | value.eq(first)).all(), first)
}

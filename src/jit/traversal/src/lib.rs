//! Takes rays through acceleration structures, one in each lane. It is all shader IR.
//!
//! A ray visits a node's children in an order that follows from the signs of its direction alone. So it meets
//! the same primitives in the same order, whichever way it [walks](walk), and may change between them.
//!
//! A structure lies in the program's memory, so nothing in it is trusted. Every slot is clamped to that
//! memory, a child must come after its parent, and the loops poll for cancellation.

#![deny(unsafe_code)]

mod batch;
mod bottom;
mod node;
mod primitive;
mod ray;
mod rows;
mod stack;
mod stragglers;
mod top;
mod tree;
mod walk;

use cranepipe_ir::{Alu, Bool, Builder, Int, Label, LaneOp, Op, Typed};

pub use batch::build;
pub use stragglers::build_for_stragglers;
pub use tree::nowhere;

/// Takes the address book and the words of a sealed descriptor, and gives the base and the size of its memory.
pub type Unseal = for<'b> fn(Int<'b>, [Int<'b>; 4]) -> (Int<'b>, Int<'b>);

// The functions' parameters.
const QUERIES: u8 = 0;
/// A bit for each lane of the caller's batch whose query is to go on.
const WANTED: u8 = 1;
const ADDRESS_BOOK: u8 = 2;
/// Flags that every ray has beside its own.
const MORE_FLAGS: u8 = 3;

/// A loop that ends when the device is lost, if not before.
fn until_done(builder: &Builder, body: impl FnOnce(Label)) {
    let (label, _) = builder.begin_loop(&[], false);
    body(label);
    builder.end(&[]);
}

fn count(lanes: Bool<'_>) -> Int<'_> {
    lanes.ballot().unary(Alu::PopCount)
}

/// The index of the lowest bit that is set.
fn lowest_bit(bits: Int<'_>) -> Int<'_> {
    (!bits & (bits - 1)).unary(Alu::PopCount)
}

/// Whether the value is the same in all of `lanes`, and that of the first of them as a uniform one.
fn agreed<'b>(lanes: Bool<'b>, value: Int<'b>) -> (Bool<'b>, Int<'b>) {
    let builder = lanes.0;
    let first_lane = lowest_bit(lanes.ballot());
    let first = builder.emit_one(Op::Lane(LaneOp::Shuffle), &[value.1, first_lane.1], value.ty());
    let first = Int(builder, first);
    ((!lanes | value.eq(first)).all(), first)
}

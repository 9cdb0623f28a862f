//! The lane builder: lowers shader IR to Cranelift IR that runs a batch of invocations at a time.
//!
//! # Terms
//!
//! | Term | Meaning |
//! |---|---|
//! | Lane | One invocation's place in a vector |
//! | Batch | The lanes that run together, which may be more than one register holds |
//! | Part | One register's worth of a batch's lanes |
//! | Row | One 32-bit word for every lane of a batch |
//! | Mask | Which lanes are running (*on* or *active*); the others are *idle* |
//! | Uniform | The same in every lane, so that it can be computed once |
//! | Group | A run of lanes whose values follow from one scalar; see `analysis::Shape` |
//! | Spread | To make a value's vectors from its scalars |
//! | Divergent | Control flow on which the lanes of a batch may disagree |
//!
//! # The Cranelift IR that it writes
//!
//! The function has the signature of [`cranepipe_abi::Entry`]. Control flow may be irreducible, and
//! rare paths are in cold blocks. Dead instructions and dead block parameters are left for the code
//! generator to drop, and constants are written again wherever they are used. Loads are `notrap`,
//! and free to drop when unused.
//!
//! - Scalars are `i32` and `i64`, with `i8` only as the result of a comparison or test that feeds
//!   `brif`, `select` or `uextend`. There are no scalar floats. Opcodes: `iconst`, `iadd`, `isub`,
//!   `imul`, `umulhi`, `smulhi`, `udiv`, `sdiv`, `band`, `bor`, `bxor`, `bnot`, `ishl`, `ushr`, `sshr`,
//!   `umin`, `umax`, `smin`, `smax`, `clz`, `ctz`, `popcnt`, `icmp`, `select`, `uextend`, `sextend`,
//!   `ireduce`, `load`, `uload8`, `uload16`, `store`, `istore8`, `istore16`, `stack_addr`,
//!   `atomic_rmw` (add and exchange), `atomic_cas`, `fence`, `call_indirect` (System V, up to six
//!   `i64` arguments and one result), `symbol_value` (see [`table_named`]), `jump`, `brif`,
//!   `br_table` and `return`.
//! - Vectors fill one register. Opcodes: `vconst`, `splat` (of an `i32`, often just loaded),
//!   `extractlane` (of an `i32`), `bitcast`, `load`, `store`, `select` (on a scalar), `band`, `bor`,
//!   `bxor`, `bnot`, `band_not`, `iadd`, `isub`, `imul` (32 and 16-bit lanes), `uadd_sat` (8-bit),
//!   `ishl`, `ushr`, `sshr` (by a scalar; 32 and 16-bit lanes), `umin`, `umax`, `smin`, `smax`, `icmp`
//!   (32-bit), `fcmp` (32-bit; `eq`, `lt`, `le`, `uno`), `vany_true`, `vall_true` (of masks),
//!   `fcvt_from_sint` (32-bit; on AArch64 also `fcvt_to_sint_sat` and `fcvt_to_uint_sat`),
//!   and on floats and doubles `fadd`, `fsub`, `fmul`, `fdiv`, `fma`, `sqrt`,
//!   `fneg`, `fabs`, `floor`, `ceil`, `trunc` and `nearest`; and calls to an [`Intrinsic`].
//! - A mask is a vector of 32-bit lanes that are all ones or all zeros: the result of a comparison, of
//!   bitwise logic on masks, of an intrinsic that gives one, a `vconst`, or a block parameter that only
//!   receives masks. A mask may also be used as an ordinary vector.

#![deny(unsafe_code)]

mod analysis;
mod arithmetic;
mod batches;
mod control;
mod cross_lane;
mod emit;
mod intrinsic;
mod lower;
mod memory;
mod narrow;
mod register;
mod rows;
mod table;
mod target;
mod value;

pub use intrinsic::Intrinsic;
pub use lower::{Lowered, lower};
pub use narrow::replace_stand_ins;
pub use table::table_named;
pub use target::{Architecture, Target, Width};

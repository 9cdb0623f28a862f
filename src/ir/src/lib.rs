//! The shader IR: structured, scalarised SSA that describes one invocation.
//!
//! Shaders are translated into it, and the driver writes its own generated code (stages, sampling,
//! blending) in it too, so that one set of passes, one interpreter and one lane builder serve all.

#![deny(unsafe_code)]

mod alu;
mod builder;
mod effect;
mod evaluate;
mod facts;
mod fold;
mod function;
mod image;
pub mod interpret;
pub mod math;
mod modes;
mod op;
pub mod passes;
mod print;
pub mod ray;
mod records;
mod rewrite;
mod shader;
mod typed;
mod types;
mod verify;

pub use alu::{Alu, Typing};
pub use builder::Builder;
pub use evaluate::evaluate;
pub use function::{
    Block, Exit, Function, Instruction, Label, Node, PrivateArray, Table, TableContents, Value,
    ValueData, Values, Variable,
};
pub use image::*;
pub use math::Math;
pub use modes::*;
pub use op::{Access, AtomicOp, Bounds, LaneOp, LanePattern, MOST_LANES, Op, Reduction, Sharing};
pub use records::*;
pub use rewrite::{Expansion, rewrite};
pub use shader::*;
pub use typed::{Bool, Float, Int, Memory, Operand, Typed, Var};
pub use types::Type;
pub use verify::{VerifyError, alu_is_well_typed, verify};

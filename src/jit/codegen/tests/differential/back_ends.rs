//! Runs Cranelift IR through the code generator of each width, against plain Rust.

mod control;
mod intrinsics;
mod kernel;
mod opcodes;
mod programs;

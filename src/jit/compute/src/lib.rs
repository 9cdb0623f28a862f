//! The compute stage: a shader's code, and the dispatches that run it.

mod dispatch;
mod grid;
mod program;
mod stage;
mod sums;
mod tallies;
mod workgroup;

pub use dispatch::Dispatch;
pub use grid::MAX_WORKGROUP_COUNT;
pub use program::ComputeProgram;
pub use workgroup::{Invocation, run_workgroup, workgroup_lanes, workgroup_memory_bytes};

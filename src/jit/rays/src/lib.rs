//! Ray-tracing pipelines.
//!
//! Each shader is a function of its own, which runs the chosen lanes of one batch. To trace a ray it calls the
//! host, which advances the traversal, looks the lanes' shaders up, and runs each for the lanes that want it.

mod frame;
mod launch;
mod program;
mod stage;
mod table;
mod trace;
mod words;

pub use cranepipe_ir::ray::call::ATTRIBUTE_BYTES;
pub use launch::{Launch, MAX_INVOCATIONS};
pub use program::{Group, HANDLE_BYTES, Handle, RayProgram};
pub use stage::RayStage;
pub use table::Region;

/// How deeply rays may be traced from the shaders of other rays.
pub const MAX_RECURSION: u32 = 31;
/// How deeply shaders of any kind may call each other.
const MAX_NESTING: u32 = 128;

/// In every batch on every CPU, so that the shaders of a batch's rays run in the same order.
const LANES: usize = cranepipe_ir::SUBGROUP_LANES as usize;

/// A bit for each lane of a batch.
type Lanes = u32;

fn each_lane(mut lanes: Lanes) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then_some(lanes.trailing_zeros() as usize % LANES)?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

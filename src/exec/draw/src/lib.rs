//! Runs the draws of a render pass, tile by tile.

mod command;
mod framebuffer;
mod geometry;
mod packing;
mod pass;
mod plan;
mod planes;
mod program;
mod state;
mod tile;
mod tile_store;
mod work;

pub use command::*;
pub use pass::{RenderPass, Renderer};
pub use program::GraphicsProgram;
pub use state::*;

/// For the driver's own loops, as wide as the generated code.
fn instruction_set() -> cranepipe_raster::InstructionSet {
    cranepipe_raster::InstructionSet::within(cranepipe_codegen::host_width().bytes())
}

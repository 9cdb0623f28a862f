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
pub use plan::PlanArena;
pub use program::GraphicsProgram;
pub use state::*;

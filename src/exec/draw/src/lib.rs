//! Runs the draws of a render pass, tile by tile.

mod command;
mod counters;
mod feedback;
mod footprint;
mod framebuffer;
mod geometry;
mod implicit_samples;
mod packing;
mod pass;
mod plan;
mod planes;
mod program;
mod raster_state;
mod state;
mod tile;
mod tile_store;
mod work;

pub use command::*;
pub use counters::{Counters, Statistic};
pub use cranepipe_graphics::Shaders;
pub use cranepipe_ir::{MAX_FEEDBACK_BUFFERS, MAX_STREAMS};
pub use cranepipe_raster::{MAX_TESSELLATION_LEVEL, SAMPLE_LOCATION_BITS};
pub use feedback::FeedbackOffsets;

pub use footprint::WrittenAttachments;
pub use pass::{RenderPass, Renderer};
pub use plan::{MAX_PATCH_SIZE, PlanArena};
pub use program::GraphicsProgram;
pub use state::*;

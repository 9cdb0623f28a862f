//! Vulkan objects and command recording.

#![deny(unsafe_code)]

mod dynamic_state;
mod library;
mod memory;
pub mod physical;
mod pipeline;
mod pipeline_cache;
mod ray_pipeline;
mod record;
pub mod registry;
mod render_pass;
mod shader_object;

pub use dynamic_state::DynamicStates;
pub use library::GraphicsDescription;
pub use memory::{Buffer, BufferShape, DeviceMemory, Structure, heap_usage};
pub use pipeline::*;
pub use pipeline_cache::PipelineCache;
pub use ray_pipeline::{RayDescription, RayPipeline};
pub use record::{CommandBuffer, SpareLists};
pub use render_pass::{
    Framebuffer, PassAttachment, PassInstance, RenderPass, Subpass, clear_value,
};
pub use shader_object::{BINARY_UUID, BINARY_VERSION, ShaderObject, ShaderSource};

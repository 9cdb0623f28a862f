//! A small Vulkan client for tools and tests, on any driver.
//!
//! It takes care of lifetimes, memory, image layouts and barriers, and every submission waits, so
//! its callers need no `unsafe`. It does not check Vulkan's other valid-usage rules: turn on
//! [`Options::validation`] for that. Vulkan structures that a caller fills in go to the driver as
//! they are, so chain others to them only with ash's `push_next`, which checks their lifetimes.
//! Each object's `raw` method leads to ash.
//!
//! ```text
//! let gpu = Gpu::open(&Options { manifest: Some(path), ..Options::default() })?;
//! let stage = vk::ShaderStageFlags::COMPUTE;
//! let shader = Shader::new(stage, Source::glsl(stage, text).compile()?);
//! let numbers = gpu.buffer_with(&[1u32, 2, 3])?;
//! let set = gpu.descriptor_set(&[Binding::storage_buffer(0, &numbers)])?;
//! let pipeline = gpu.compute_pipeline(&shader, &[&set])?;
//! gpu.run(|commands| {
//!     commands.bind(&pipeline, &[&set]);
//!     commands.dispatch([3, 1, 1]);
//! })?;
//! let results: Vec<u32> = numbers.read();
//! ```

mod buffer;
mod commands;
mod descriptor;
mod environment;
mod features;
mod feedback;
mod files;
pub mod format;
mod gpu;
mod graphics;
mod image;
mod instance;
mod library;
mod loader;
mod matrices;
mod mesh;
mod newer_assembly;
mod pass;
mod pipeline;
mod query;
mod rays;
mod source;
mod structure;
mod transfer;

pub use ash::{self, vk};
pub use buffer::{Buffer, BufferView};
pub use commands::{Commands, Recording};
pub use descriptor::{Binding, DescriptorSet, Resource};
pub use environment::{Variable, driver_environment, wgpu_opt_in};
pub use features::Features;
pub use feedback::FeedbackTarget;
pub use files::{
    DRIVER_LIBRARY, build_folder, built_driver_manifest, driver_manifest, library_of,
    write_atomically,
};
pub use gpu::{Destructor, Gpu, Options, Owned};
pub use graphics::GraphicsState;
pub use image::{Image, ImageDescription, ImageView, Sampler};
pub use instance::MessageLog;
pub use loader::{
    LOADER_LIBRARY, entry_for, has_usable_loader, loader, loader_ignores_environment,
    loader_version,
};
pub use pass::{Attachment, Pass, SampleLocations};
pub use pipeline::{MAX_PUSH_CONSTANT_BYTES, Pipeline, Shader};
pub use query::{Query, QueryKind};
pub use rays::{RECORD_BYTES, RayPipeline};
pub use source::{Language, RAY_STAGES, Source, stage_of_suffix, words};
pub use structure::{Geometry, Instance, Shape, Structure};

//! Parses one AmberScript file, and runs it on the device that the Vulkan loader offers.

mod bindings;
mod commands;
mod draw;
mod engine;
mod error;
mod expect;
mod layout;
mod memory;
mod outcome;
mod parse;
mod pictures;
mod requirements;
mod script;
mod settings;
mod shaders;

pub(crate) use outcome::{Outcome, run};
pub use parse::parse;
pub(crate) use settings::{Settings, spirv_version};

/// How the names of scripts end. One in the older VkScript format is found, and skipped.
pub(crate) const EXTENSIONS: [&str; 2] = ["amber", "vkscript"];

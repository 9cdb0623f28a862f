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

use std::path::Path;

pub(crate) use outcome::{Outcome, run};
pub use parse::parse;
pub(crate) use settings::{Settings, spirv_version};

/// Whether a file's name ends as a script's does, in any case. One in the older VkScript format is
/// found too, and then skipped.
pub(crate) fn is_script(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    extension.eq_ignore_ascii_case("amber") || extension.eq_ignore_ascii_case("vkscript")
}

//! What the caller chooses about how a script is run.

use anyhow::{Result, bail};

pub struct Settings {
    /// The target environment of the shaders that name none. With none, each gets the oldest that
    /// it is valid in.
    pub default_target: Option<String>,
    /// Whether to run under the Khronos validation layer, whose messages fail the script.
    pub validation_layer: bool,
    /// Whether to check hand-written SPIR-V with `spirv-val`.
    pub validate_spirv: bool,
}

/// The minor version of SPIR-V that a target environment gives.
pub fn spirv_version(target: &str) -> Result<u32> {
    Ok(match target {
        "spv1.0" | "vulkan1.0" => 0,
        "spv1.1" => 1,
        "spv1.2" => 2,
        "spv1.3" | "vulkan1.1" => 3,
        "spv1.4" | "vulkan1.1spv1.4" => 4,
        "spv1.5" | "vulkan1.2" => 5,
        "spv1.6" | "vulkan1.3" | "vulkan1.4" => 6,
        _ => bail!("`{target}` is not a target: use spv1.0 to spv1.6, or vulkan1.0 to vulkan1.4"),
    })
}

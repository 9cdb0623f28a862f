//! Defaults that the user may set, and that differ for a few programs with known faults.
//!
//! This is the only place that knows a program's name. A row is here to make results right, never to
//! make them faster, and each is listed in `docs/settings.md`.

use std::ffi::CStr;

use cranepipe_shader::{DEFAULT_SUBGROUP_SIZE, check};

struct Workaround {
    /// The whole of `VkApplicationInfo::pApplicationName`.
    application: &'static CStr,
    subgroup_size: u32,
}

const WORKAROUNDS: &[Workaround] = &[
    // ggml, in llama.cpp and others. Its smallest matrix product has 32 invocations and one tile, and
    // gives a tile to each subgroup. With subgroups of 16, the second overwrites the next workgroup's.
    Workaround { application: c"ggml-vulkan", subgroup_size: 32 },
];

/// The subgroup size that the device reports to this application, and that its shaders get unless
/// they require another.
pub fn default_subgroup_size(application: &CStr) -> u32 {
    let chosen = check::variation().map(|it| it.subgroup_size).or(check::chosen_subgroup_size());
    let workaround = WORKAROUNDS.iter().find(|row| row.application == application);
    chosen.or(workaround.map(|row| row.subgroup_size)).unwrap_or(DEFAULT_SUBGROUP_SIZE)
}

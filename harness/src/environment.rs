//! The environment variables that keep a program on one Vulkan driver.

use std::ffi::OsStr;
use std::path::Path;

/// A variable and its value. One with no value is to be removed.
pub type Variable<'a> = (&'static str, Option<&'a OsStr>);

/// Makes cranepipe report a conformance version, for the programs that ignore wgpu's own opt-in.
pub fn wgpu_opt_in() -> Variable<'static> {
    ("CRANEPIPE_CONFORMANCE_VERSION", Some("1.3.0.0".as_ref()))
}

/// Makes one driver the only one that the loader offers, and keeps wgpu on Vulkan.
pub fn driver_environment(manifest: &Path) -> Vec<Variable<'_>> {
    vec![
        ("VK_DRIVER_FILES", Some(manifest.as_os_str())),
        ("VK_ICD_FILENAMES", Some(manifest.as_os_str())),
        ("VK_ADD_DRIVER_FILES", None),
        ("VK_LOADER_DRIVERS_SELECT", None),
        ("VK_LOADER_DRIVERS_DISABLE", None),
        // wgpu otherwise hides a driver that reports no conformance version.
        ("WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER", Some("1".as_ref())),
        // The choice of a back end, as wgpu, wgpu-py and Deno each read it.
        ("WGPU_BACKEND", Some("vulkan".as_ref())),
        ("WGPU_BACKEND_TYPE", Some("Vulkan".as_ref())),
        ("DENO_WEBGPU_BACKEND", Some("vulkan".as_ref())),
        // An adapter that is chosen by its name, such as llvmpipe, may be of any back end.
        ("WGPU_ADAPTER_NAME", None),
        ("WGPUPY_WGPU_ADAPTER_NAME", None),
        ("PYGFX_WGPU_ADAPTER_NAME", None),
    ]
}

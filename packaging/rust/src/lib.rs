//! The cranepipe Vulkan driver for a Rust project's tests, built by Cargo as a dev-dependency.
//!
//! With ash, call [`entry`]. With wgpu, or anything else that opens the system's Vulkan loader
//! itself, call [`select`] first.

use std::io;
use std::path::PathBuf;

use cranepipe_harness::{driver_environment, wgpu_opt_in};

/// The driver, linked into this program. It needs no Vulkan loader, and so offers no layers.
pub fn entry() -> ash::Entry {
    let get_instance_proc_addr = cranepipe_icd::vk_icdGetInstanceProcAddr;
    // SAFETY: the function behaves as `vkGetInstanceProcAddr`, and returns every command.
    unsafe { ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }) }
}

/// The path of a manifest for the driver that Cargo built beside this program, to pass to a child
/// process as `VK_DRIVER_FILES`.
pub fn manifest() -> io::Result<PathBuf> {
    cranepipe_harness::built_driver_manifest()
        .map_err(|error| io::Error::other(format!("{error:#}")))
}

/// Makes cranepipe the only driver that the Vulkan loader offers to this process and its children,
/// and the one that wgpu takes. Only the first call changes anything.
///
/// # Safety
/// The first call sets environment variables, so no other thread may be reading the environment
/// from C code. It is enough that every test calls this before it uses Vulkan or another C library.
pub unsafe fn select() -> io::Result<()> {
    static SELECTED: std::sync::Once = std::sync::Once::new();
    let manifest = manifest()?;
    // SAFETY: the caller's promise. Other callers wait here until the variables are set.
    SELECTED.call_once(|| unsafe {
        for (name, value) in driver_environment(&manifest).into_iter().chain([wgpu_opt_in()]) {
            match value {
                Some(value) => std::env::set_var(name, value),
                None => std::env::remove_var(name),
            }
        }
    });
    Ok(())
}

//! The ways to a driver: through the system's Vulkan loader, or straight into its library.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use ash::vk;

use crate::library_of;

/// The file name under which programs open the Vulkan loader.
pub const LOADER_LIBRARY: &str = if cfg!(windows) { "vulkan-1.dll" } else { "libvulkan.so.1" };
const LOADER_SOURCE: &str = match cfg!(windows) {
    true => "LunarG's Vulkan Runtime has it",
    false => "libvulkan1 on Debian and Ubuntu, vulkan-loader on Fedora",
};

/// Opens a library for the rest of the process. `symbol` behaves as `vkGetInstanceProcAddr`.
fn open(library: &OsStr, symbol: &[u8]) -> Result<ash::Entry, libloading::Error> {
    // SAFETY: the initialisers of a loader or a driver are harmless, the symbol has the type that
    // Vulkan specifies, and the library is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library)?));
        let get_instance_proc_addr = *library.get(symbol)?;
        Ok(ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }))
    }
}

/// The system's Vulkan loader, which stays loaded for the rest of the process.
pub fn loader() -> Result<&'static ash::Entry> {
    static LOADER: OnceLock<Option<ash::Entry>> = OnceLock::new();
    let loaded =
        LOADER.get_or_init(|| open(LOADER_LIBRARY.as_ref(), b"vkGetInstanceProcAddr").ok());
    loaded.as_ref().ok_or_else(|| {
        anyhow!("cannot open the Vulkan loader, {LOADER_LIBRARY}: install it ({LOADER_SOURCE})")
    })
}

/// The packed Vulkan version of the system's loader.
pub fn loader_version() -> Result<u32> {
    // SAFETY: the command has no preconditions.
    let version = unsafe { loader()?.try_enumerate_instance_version() }?;
    Ok(version.unwrap_or(vk::API_VERSION_1_0))
}

/// Whether the loader would offer only the drivers in the registry, as it does to an elevated process
/// on Windows.
pub fn loader_ignores_environment() -> bool {
    #[cfg(windows)]
    // SAFETY: this only asks.
    return unsafe { windows_sys::Win32::UI::Shell::IsUserAnAdmin() } != 0;
    #[cfg(not(windows))]
    false
}

/// Whether a chosen driver can be opened through the loader, and so under layers.
pub fn has_usable_loader() -> bool {
    !loader_ignores_environment() && loader().is_ok()
}

/// The loader, if it can be made to offer the manifest's driver, and else that driver itself.
pub fn entry_for(manifest: &Path) -> Result<ash::Entry> {
    let manifest = dunce::canonicalize(manifest).context("cannot find the manifest")?;
    if has_usable_loader() {
        select_driver(&manifest);
        return loader().cloned();
    }
    let library = library_of(&manifest)?;
    open(library.as_os_str(), b"vk_icdGetInstanceProcAddr")
        .with_context(|| format!("cannot open {}", library.display()))
}

fn select_driver(manifest: &Path) {
    let settings = [
        ("VK_DRIVER_FILES", manifest.as_os_str()),
        ("VK_ICD_FILENAMES", manifest.as_os_str()),
        // Mesa's implicit layer has nothing to choose from, and it slows start-up.
        ("NODEVICE_SELECT", "1".as_ref()),
    ];
    for (name, value) in settings {
        if std::env::var_os(name).as_deref() != Some(value) {
            // SAFETY: Rust's own readers take a lock. C code reads the environment only inside
            // Vulkan calls, and `Options::manifest` rules those out while the value changes.
            unsafe { std::env::set_var(name, value) };
        }
    }
}

//! The Vulkan driver library: the three functions through which a loader finds everything else.

mod api;
mod boundary;
mod children;
mod commands;
mod handle;
mod host_memory;
mod pointers;
mod present;
mod use_log;
mod wgpu;

use std::ffi::c_char;

use ash::vk;

/// From version 5 on, the loader checks the application's Vulkan version. Version 6 lets it sort
/// the adapters of Windows, among which this device is not.
const LOADER_INTERFACE_VERSION: u32 = 6;

/// Agrees on the newest loader interface that both sides know.
///
/// # Safety
/// `version` must be null or valid to read and write.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(
    version: *mut u32,
) -> vk::Result {
    // SAFETY: passed on to the caller.
    let Some(version) = (unsafe { version.as_mut() }) else {
        return vk::Result::ERROR_INCOMPATIBLE_DRIVER;
    };
    *version = LOADER_INTERFACE_VERSION.min(*version);
    vk::Result::SUCCESS
}

/// `vkGetInstanceProcAddr`. Given an instance, it finds every command, device-level ones too.
///
/// # Safety
/// `name` must be null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetInstanceProcAddr(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: passed on to the caller.
    unsafe { commands::instance_proc_addr(instance, name) }
}

/// Finds only the commands that take a physical device, for a loader that does not know them all.
///
/// # Safety
/// `name` must be null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetPhysicalDeviceProcAddr(
    _: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: passed on to the caller.
    unsafe { commands::physical_device_proc_addr(name) }
}

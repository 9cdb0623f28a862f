//! What the command does its own way on Windows.
//!
//! A user's folders are private by the rights that they inherit, so none are set or checked here.

#![expect(unsafe_code, reason = "calls to the system")]

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cranepipe_harness::{library_of, loader_ignores_environment};
use cranepipe_host::path_setting;
use windows_registry::{CURRENT_USER, LOCAL_MACHINE};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::LibraryLoader::{GetModuleFileNameW, GetModuleHandleW};

use crate::embedded;
use crate::unpack::{MANIFEST, Readers};

/// Each value's name is a manifest, which counts if the value is zero.
const DRIVERS_KEY: &str = r"SOFTWARE\Khronos\Vulkan\Drivers";
const LONGEST_PATH: usize = 32_768;

/// No process can replace itself here.
pub fn hand_over(command: &mut Command) -> io::Result<i32> {
    wait_for(command)
}

/// Gives the program's exit status. Stopping this process, as a cancelled CI job does, stops the program too.
pub fn wait_for(command: &mut Command) -> io::Result<i32> {
    extern "system" fn leave_to_the_program(_event: u32) -> i32 {
        1
    }
    // SAFETY: the handler is a plain function. The program shares the console, so it gets Ctrl-C too.
    unsafe { SetConsoleCtrlHandler(Some(leave_to_the_program), 1) };
    let mut limits = win32job::ExtendedLimitInfo::new();
    let job = win32job::Job::create_with_limit_info(limits.limit_kill_on_job_close())?;
    job.assign_current_process()?;
    let status = command.status();
    // What the program leaves running may stay, and this process has yet to report.
    job.set_extended_limit_info(limits.clear_limits())?;
    Ok(status?.code().unwrap_or(1))
}

fn registered_manifests(key: &windows_registry::Key) -> Vec<String> {
    let names = key.values().into_iter().flatten().map(|(name, _)| name);
    names.filter(|name| Path::new(name).ends_with(MANIFEST)).collect()
}

/// Fails if a program that this process starts would not get this build of the driver.
pub fn require_selectable() -> Result<()> {
    let is_this_build = |manifest: &String| {
        let library = library_of(manifest.as_ref()).and_then(|path| Ok(std::fs::read(path)?));
        library.is_ok_and(|bytes| bytes == embedded::library())
    };
    let is_registered = || {
        let key = LOCAL_MACHINE.open(DRIVERS_KEY);
        key.is_ok_and(|key| registered_manifests(&key).iter().any(is_this_build))
    };
    ensure!(
        !loader_ignores_environment() || is_registered(),
        "the Vulkan loader offers an administrator only the drivers in the registry: run \
         `cranepipe install --prefix FOLDER` first, or use a prompt that is not elevated"
    );
    Ok(())
}

/// Lists the manifest in the registry, in place of any earlier one of this driver's.
pub fn register(manifest: &Path) -> Result<()> {
    let root = if loader_ignores_environment() { LOCAL_MACHINE } else { CURRENT_USER };
    let name = manifest.to_str().context("the registry takes only Unicode paths")?;
    let write = || {
        let key = root.create(DRIVERS_KEY)?;
        registered_manifests(&key).iter().try_for_each(|earlier| key.remove_value(earlier))?;
        key.set_u32(name, 0)
    };
    write().with_context(|| format!("cannot write to the registry key {DRIVERS_KEY}"))
}

/// The file that the system chose, once the loader is loaded.
pub fn loader_path() -> Result<String> {
    let mut path = vec![0; LONGEST_PATH];
    // SAFETY: the name ends with a zero, and the buffer has the length given.
    let length = unsafe {
        let module = GetModuleHandleW(windows_sys::w!("vulkan-1.dll"));
        GetModuleFileNameW(module, path.as_mut_ptr(), LONGEST_PATH as u32)
    };
    Ok(String::from_utf16_lossy(&path[..length as usize]))
}

pub fn cache_folders() -> Vec<PathBuf> {
    let folders = path_setting("LOCALAPPDATA").into_iter().chain([std::env::temp_dir()]);
    folders.map(|folder| folder.join("cranepipe")).collect()
}

pub fn create_folders(folder: &Path, _: Readers) -> io::Result<()> {
    std::fs::create_dir_all(folder)
}

pub fn let_everyone_read(_: &File) -> io::Result<()> {
    Ok(())
}

pub fn check_cache(_: &Path) -> Result<()> {
    Ok(())
}

pub fn is_safe_from_others(_: &Path) -> bool {
    true
}

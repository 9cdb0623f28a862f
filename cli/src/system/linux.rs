//! What the command does its own way on Linux.

use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cranepipe_host::path_setting;
use rustix::fs::{Mode, StatVfsMountFlags};
use rustix::process::{Signal, Uid, set_parent_process_death_signal};

use crate::unpack::Readers;

/// Shells add this to the number of the signal that ended a program.
const KILLED: i32 = 128;

/// The program replaces this process, so its exit status and signals are its own.
pub fn hand_over(command: &mut Command) -> io::Result<i32> {
    Err(command.exec())
}

/// Gives the program's exit status. Stopping this process, as a cancelled CI job does, stops the program too.
#[expect(unsafe_code)]
pub fn wait_for(command: &mut Command) -> io::Result<i32> {
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
    let status = command.status()?;
    Ok(status.code().or(status.signal().map(|signal| KILLED + signal)).unwrap_or(1))
}

/// The loader takes its driver from the environment, for root too.
pub fn require_selectable() -> Result<()> {
    Ok(())
}

/// The loader finds an installed manifest by its folder.
pub fn register(_: &Path) -> Result<()> {
    Ok(())
}

/// The file that the dynamic linker chose, once the loader is loaded.
pub fn loader_path() -> Result<String> {
    let maps = std::fs::read("/proc/self/maps").context("cannot read /proc/self/maps")?;
    let maps = String::from_utf8_lossy(&maps);
    let line = maps.lines().find(|line| line.contains("/libvulkan.so"));
    let path = line.and_then(|line| Some(&line[line.find('/')?..]));
    Ok(path.unwrap_or(cranepipe_harness::LOADER_LIBRARY).into())
}

pub fn cache_folders() -> Vec<PathBuf> {
    let home = path_setting("HOME").filter(|home| home.is_dir()).map(|home| home.join(".cache"));
    let temporary =
        std::env::temp_dir().join(format!("cranepipe-{}", rustix::process::geteuid().as_raw()));
    let personal = [path_setting("XDG_CACHE_HOME"), home]
        .into_iter()
        .flatten()
        .filter(|path| path.is_absolute());
    personal.map(|cache| cache.join("cranepipe")).chain([temporary]).collect()
}

pub fn create_folders(folder: &Path, readers: Readers) -> io::Result<()> {
    let mode = match readers {
        Readers::Owner => 0o700,
        Readers::Everyone => 0o755,
    };
    DirBuilder::new().recursive(true).mode(mode).create(folder)
}

pub fn let_everyone_read(file: &File) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(0o644))
}

pub fn check_cache(folder: &Path) -> Result<()> {
    check_private(folder)?;
    let mount = rustix::fs::statvfs(folder)?.f_flag;
    ensure!(!mount.contains(StatVfsMountFlags::NOEXEC), "its file system is mounted noexec");
    Ok(())
}

pub fn is_safe_from_others(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(|file| is_trusted(file.uid()) && !is_shared(file.mode()))
}

/// Checks that no other user can change what is in `folder`, or swap a folder on the way to it.
fn check_private(folder: &Path) -> Result<()> {
    for step in folder.ancestors() {
        let metadata = step.symlink_metadata()?;
        ensure!(is_trusted(metadata.uid()), "{} belongs to another user", step.display());
        // In a sticky folder such as /tmp, others can add entries but not replace ours.
        let sticky = step != folder && Mode::from_raw_mode(metadata.mode()).contains(Mode::SVTX);
        ensure!(
            metadata.is_dir() && (sticky || !is_shared(metadata.mode())),
            "other users can write to {}",
            step.display()
        );
    }
    Ok(())
}

fn is_trusted(owner: u32) -> bool {
    owner == Uid::ROOT.as_raw() || owner == rustix::process::geteuid().as_raw()
}

fn is_shared(mode: u32) -> bool {
    Mode::from_raw_mode(mode).intersects(Mode::WGRP | Mode::WOTH)
}

//! Puts the embedded driver and its manifest in files, where the Vulkan loader can open them.

use std::fs::{DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cranepipe_harness::{DRIVER_LIBRARY, driver_manifest};
use rustix::fs::{Mode, StatVfsMountFlags};
use rustix::process::Uid;

use crate::embedded;

const MANIFEST: &str = "cranepipe_icd.json";
const CACHE_VARIABLE: &str = "CRANEPIPE_CACHE_DIR";

/// Unpacks the driver into the first usable cache folder, if it is not there yet, and returns its
/// manifest. Each build has a folder named after its contents, so versions never meet.
pub fn cached_manifest() -> Result<PathBuf> {
    let hash = xxhash_rust::xxh3::xxh3_64(embedded::library());
    let build = format!("{}-{hash:016x}", env!("CARGO_PKG_VERSION"));
    let mut refusals = String::new();
    for cache in cache_folders() {
        match unpack_into(&cache.join(&build)) {
            Ok(manifest) => return Ok(manifest),
            Err(error) => refusals += &format!("\n  {}: {error:#}", cache.display()),
        }
    }
    bail!("cannot unpack the driver; set {CACHE_VARIABLE} to a folder of your own{refusals}")
}

/// Installs the library under `prefix`, with a manifest where the loader looks, and returns both.
pub fn install(prefix: &Path) -> Result<[PathBuf; 2]> {
    let prefix = std::path::absolute(prefix)?;
    let library = prefix.join("lib").join(DRIVER_LIBRARY);
    let manifest = prefix.join("share/vulkan/icd.d").join(MANIFEST);
    // A relative path lets a package be staged in one place and unpacked in another.
    let text = driver_manifest(&format!("../../../lib/{DRIVER_LIBRARY}"));
    for (path, contents) in [(&library, embedded::library()), (&manifest, text.as_bytes())] {
        create_folders(path.parent().unwrap_or(&prefix), 0o755)?;
        ensure_contents(path, contents)?;
    }
    Ok([library, manifest])
}

fn cache_folders() -> Vec<PathBuf> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(chosen) = variable(CACHE_VARIABLE) {
        return vec![chosen];
    }
    let home = variable("HOME").filter(|home| home.is_dir()).map(|home| home.join(".cache"));
    let temporary =
        std::env::temp_dir().join(format!("cranepipe-{}", rustix::process::geteuid().as_raw()));
    let personal =
        [variable("XDG_CACHE_HOME"), home].into_iter().flatten().filter(|path| path.is_absolute());
    personal.map(|cache| cache.join("cranepipe")).chain([temporary]).collect()
}

fn unpack_into(folder: &Path) -> Result<PathBuf> {
    create_folders(folder, 0o700)?;
    // From here on the path holds no link that someone could point elsewhere.
    let folder = folder.canonicalize()?;
    check_private(&folder)?;
    let mount = rustix::fs::statvfs(&folder)?.f_flag;
    ensure!(!mount.contains(StatVfsMountFlags::NOEXEC), "its file system is mounted noexec");
    ensure!(
        !folder.as_os_str().as_encoded_bytes().contains(&b':'),
        "the Vulkan loader splits paths at a colon"
    );
    ensure_contents(&folder.join(DRIVER_LIBRARY), embedded::library())?;
    ensure_contents(
        &folder.join(MANIFEST),
        driver_manifest(&format!("./{DRIVER_LIBRARY}")).as_bytes(),
    )?;
    Ok(folder.join(MANIFEST))
}

fn create_folders(folder: &Path, mode: u32) -> Result<()> {
    (DirBuilder::new().recursive(true).mode(mode).create(folder))
        .with_context(|| format!("cannot create {}", folder.display()))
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

/// Unless the file is already right, replaces it in one step: programs may have it open.
fn ensure_contents(path: &Path, contents: &[u8]) -> Result<()> {
    let sound =
        path.symlink_metadata().is_ok_and(|file| is_trusted(file.uid()) && !is_shared(file.mode()));
    if sound && std::fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    let replace = || -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
        file.write_all(contents)?;
        file.as_file().set_permissions(Permissions::from_mode(0o644))?;
        file.persist(path)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

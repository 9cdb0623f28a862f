//! Puts the embedded driver and its manifest in files, where the Vulkan loader can open them.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cranepipe_harness::{DRIVER_LIBRARY, driver_manifest};
use cranepipe_host::path_setting;

use crate::{embedded, system};

pub const MANIFEST: &str = "cranepipe_icd.json";
const CACHE_VARIABLE: &str = "CRANEPIPE_CACHE_DIR";

/// Who may look into a new folder.
#[derive(Clone, Copy)]
pub enum Readers {
    Owner,
    Everyone,
}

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
    let manifest = prefix.join(PathBuf::from_iter(["share", "vulkan", "icd.d", MANIFEST]));
    // A relative path lets a package be staged in one place and unpacked in another.
    let text = driver_manifest(&format!("../../../lib/{DRIVER_LIBRARY}"));
    for (path, contents) in [(&library, embedded::library()), (&manifest, text.as_bytes())] {
        create_folders(path.parent().unwrap_or(&prefix), Readers::Everyone)?;
        ensure_contents(path, contents)?;
    }
    system::register(&manifest)?;
    Ok([library, manifest])
}

fn cache_folders() -> Vec<PathBuf> {
    match path_setting(CACHE_VARIABLE) {
        Some(chosen) => vec![chosen],
        None => system::cache_folders(),
    }
}

fn unpack_into(folder: &Path) -> Result<PathBuf> {
    create_folders(folder, Readers::Owner)?;
    // From here on the path holds no link that someone could point elsewhere.
    let folder = dunce::canonicalize(folder)?;
    system::check_cache(&folder)?;
    ensure!(
        std::env::join_paths([&folder]).is_ok_and(|list| list == folder.as_os_str()),
        "the Vulkan loader splits paths at a {}",
        if cfg!(windows) { "semicolon" } else { "colon" }
    );
    ensure_contents(&folder.join(DRIVER_LIBRARY), embedded::library())?;
    ensure_contents(
        &folder.join(MANIFEST),
        driver_manifest(&format!("./{DRIVER_LIBRARY}")).as_bytes(),
    )?;
    Ok(folder.join(MANIFEST))
}

fn create_folders(folder: &Path, readers: Readers) -> Result<()> {
    system::create_folders(folder, readers)
        .with_context(|| format!("cannot create {}", folder.display()))
}

/// Unless the file is already right, replaces it in one step: programs may have it open.
fn ensure_contents(path: &Path, contents: &[u8]) -> Result<()> {
    let is_right = || {
        system::is_safe_from_others(path)
            && std::fs::read(path).is_ok_and(|present| present == contents)
    };
    if is_right() {
        return Ok(());
    }
    let replace = || -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
        file.write_all(contents)?;
        system::let_everyone_read(file.as_file())?;
        file.persist(path)?;
        Ok(())
    };
    // Windows refuses to replace a library that another first run has just unpacked and loaded.
    let outcome = replace().or_else(|error| if is_right() { Ok(()) } else { Err(error) });
    outcome.with_context(|| format!("cannot write {}", path.display()))
}

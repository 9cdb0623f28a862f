//! Files that several processes share: driver manifests, and atomic writes.

use std::env::consts::DLL_SUFFIX;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};

/// The file name of cranepipe's driver library.
pub const DRIVER_LIBRARY: &str =
    if cfg!(windows) { "cranepipe_icd.dll" } else { "libcranepipe_icd.so" };

/// The text of a manifest. `library` is relative to it, with `/` between its parts.
pub fn driver_manifest(library: &str) -> String {
    // The loader knows a relative path from a bare name only by the system's own separator.
    let library = serde_json::Value::from(library.replace('/', std::path::MAIN_SEPARATOR_STR));
    include_str!("../../packaging/cranepipe_icd.json").replace("\"LIBRARY\"", &library.to_string())
}

/// The library that a manifest names.
pub fn library_of(manifest: &Path) -> Result<PathBuf> {
    let contents: serde_json::Value = serde_json::from_slice(&std::fs::read(manifest)?)?;
    let library =
        Path::new(contents["ICD"]["library_path"].as_str().context("it names no library")?);
    // A bare name is for the system to search for.
    let is_bare = library.components().count() == 1;
    Ok(if is_bare { library.into() } else { manifest.with_file_name("").join(library) })
}

/// The manifest of the driver that Cargo built for this executable, whose package must depend on
/// `cranepipe-icd`.
pub fn built_driver_manifest() -> Result<PathBuf> {
    let folder = build_folder()?.join("deps");
    let missing = || format!("there is no {DRIVER_LIBRARY} in {}", folder.display());
    // Cargo adds a hash to the name when the driver comes from another repository.
    let stem = DRIVER_LIBRARY.trim_end_matches(DLL_SUFFIX);
    let is_driver = |name: &str| name.starts_with(stem) && name.ends_with(DLL_SUFFIX);
    let mut builds = Vec::new();
    for file in std::fs::read_dir(&folder).with_context(missing)?.flatten() {
        if let Ok(name) = file.file_name().into_string()
            && is_driver(&name)
            && let Ok(modified) = file.metadata().and_then(|metadata| metadata.modified())
        {
            builds.push((modified, name));
        }
    }
    let (_, library) = builds.into_iter().max().with_context(missing)?;
    let manifest = folder.join("cranepipe_icd.json");
    let text = driver_manifest(&format!("./{library}"));
    // Windows refuses to replace a file that another process is reading.
    if !std::fs::read(&manifest).is_ok_and(|present| present == text.as_bytes()) {
        write_atomically(&manifest, text.as_bytes())?;
    }
    Ok(manifest)
}

/// The folder of the Cargo profile that built this executable, such as `target/debug`.
pub fn build_folder() -> Result<PathBuf> {
    let mut folder = std::env::current_exe()?;
    folder.pop();
    if folder.ends_with("deps") || folder.ends_with("examples") {
        folder.pop();
    }
    Ok(folder)
}

/// Writes a file, and its folder if need be, so that no reader ever sees part of it.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    static WRITES: AtomicU32 = AtomicU32::new(0);
    let count = WRITES.fetch_add(1, Ordering::Relaxed);
    let partial = path.with_added_extension(format!("{}-{count}", std::process::id()));
    let write = || {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        std::fs::write(&partial, contents)?;
        std::fs::rename(&partial, path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

//! Files that several processes share: driver manifests, and atomic writes.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};

/// The file name of cranepipe's driver library.
pub const DRIVER_LIBRARY: &str = "libcranepipe_icd.so";

/// The text of a manifest. `library` is relative to it, and has no character that JSON escapes.
pub fn driver_manifest(library: &str) -> String {
    format!(
        r#"{{
    "file_format_version": "1.0.0",
    "ICD": {{
        "library_path": "{library}",
        "api_version": "1.4.315"
    }}
}}
"#
    )
}

/// The manifest of the driver that Cargo built for this executable, whose package must depend on
/// `cranepipe-icd`.
pub fn built_driver_manifest() -> Result<PathBuf> {
    let folder = build_folder()?.join("deps");
    let missing = || format!("there is no {DRIVER_LIBRARY} in {}", folder.display());
    // Cargo adds a hash to the name when the driver comes from another repository.
    let is_driver = |name: &str| name.starts_with("libcranepipe_icd") && name.ends_with(".so");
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
    write_atomically(&manifest, driver_manifest(&format!("./{library}")).as_bytes())?;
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

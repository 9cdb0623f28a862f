//! Files that several processes share: driver manifests, and atomic writes.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result, ensure};

/// The file name of cranepipe's driver library.
pub const DRIVER_LIBRARY: &str = "libcranepipe_icd.so";

/// The manifest of a driver library that lies in the same folder.
pub fn driver_manifest() -> String {
    format!(
        r#"{{
    "file_format_version": "1.0.0",
    "ICD": {{
        "library_path": "./{DRIVER_LIBRARY}",
        "api_version": "1.3.281"
    }}
}}
"#
    )
}

/// The manifest of the driver that Cargo built for this executable, whose package must depend on
/// `cranepipe-icd`.
pub fn built_driver_manifest() -> Result<PathBuf> {
    let folder = build_folder()?.join("deps");
    let library = folder.join(DRIVER_LIBRARY);
    ensure!(library.exists(), "the driver has not been built: there is no {}", library.display());
    let manifest = folder.join("cranepipe_icd.json");
    write_atomically(&manifest, driver_manifest().as_bytes())?;
    Ok(manifest)
}

/// The folder of the Cargo profile that built this executable, such as `target/debug`.
pub fn build_folder() -> Result<PathBuf> {
    let mut folder = std::env::current_exe()?;
    folder.pop();
    if folder.ends_with("deps") {
        folder.pop();
    }
    Ok(folder)
}

/// Writes a file, and its folder if need be, so that no reader ever sees part of it.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    static WRITES: AtomicU32 = AtomicU32::new(0);
    let count = WRITES.fetch_add(1, Ordering::Relaxed);
    let partial = path.with_added_extension(format!("{}-{count}", std::process::id()));
    (path.parent().map_or(Ok(()), std::fs::create_dir_all))
        .and_then(|()| std::fs::write(&partial, contents))
        .and_then(|()| std::fs::rename(&partial, path))
        .with_context(|| format!("cannot write {}", path.display()))
}

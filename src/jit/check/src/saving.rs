//! Saves shader modules under their hashes.

use std::io;
use std::path::{Path, PathBuf};

use cranepipe_host::sync::Lazy;
use cranepipe_host::{path_setting, print_message, replace_file};
use cranepipe_spirv::ModuleHash;

/// Saves the module in the folder that `CRANEPIPE_SAVE_SHADERS` names, if that is set.
pub fn save_if_asked(hash: ModuleHash, words: &[u32]) {
    static FOLDER: Lazy<Option<PathBuf>> = Lazy::new(|| path_setting("CRANEPIPE_SAVE_SHADERS"));
    if let Some(folder) = &*FOLDER
        && let Err(error) = save(folder, hash, words)
    {
        print_message(format_args!("cannot save shader {hash} in {}: {error}", folder.display()));
    }
}

pub(crate) fn module_path(folder: &Path, hash: &str) -> PathBuf {
    folder.join(format!("{hash}.spv"))
}

pub(crate) fn save(folder: &Path, hash: ModuleHash, words: &[u32]) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    replace_file(&module_path(folder, &hash.to_string()), bytemuck::cast_slice(words))
}

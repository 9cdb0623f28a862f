//! A job's temporary folder.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

/// More than a program holds back in its buffers, so a write that failed leaves less room than this.
const LEAST_ROOM: usize = 64 * 1024;

/// Dropping it removes the folder.
pub struct Scratch {
    _folder: TempDir,
    /// Absolute, since a child may run in another folder.
    path: PathBuf,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("cts-runner-").tempdir().with_context(unusable)?;
        Ok(Self { path: std::path::absolute(folder.path())?, _folder: folder })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A program that cannot write its temporary files fails in any number of ways, none of which
    /// is the result of a test. So this is asked before a failure is believed.
    pub fn check_room(&self) -> Result<()> {
        let probe = tempfile::tempfile_in(&self.path);
        probe.and_then(|mut file| file.write_all(&[0; LEAST_ROOM])).with_context(unusable)
    }
}

/// The context of any error in writing a temporary file.
pub fn unusable() -> String {
    format!("cannot write in {}; make room there, or set TMPDIR", std::env::temp_dir().display())
}

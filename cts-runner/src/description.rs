//! The file `run.json`, which says what run an output folder belongs to.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::shard::Shard;

const DESCRIPTION_FILE: &str = "run.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunDescription {
    /// `deqp` or `amber`.
    pub suite: String,
    pub device: String,
    /// A digest of the cases of all shards together.
    pub selection: String,
    /// A digest of what else decides the results on this machine: programs, options, expectations.
    /// A merged report has none.
    pub settings: Option<String>,
    pub shard: Shard,
    /// The number of cases in this shard.
    pub cases: usize,
    pub finished: bool,
}

impl RunDescription {
    /// Returns nothing if the folder holds no run.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(DESCRIPTION_FILE);
        let description = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        description.with_context(|| format!("cannot read {}", path.display()))
    }

    /// Renames a whole file into place, so that being killed cannot leave half of one.
    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(DESCRIPTION_FILE);
        let draft = path.with_added_extension("new");
        fs::write(&draft, serde_json::to_vec_pretty(self)?)
            .and_then(|()| fs::rename(&draft, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Why this run cannot carry on from `earlier`.
    pub fn conflict(&self, earlier: &Self) -> Option<&'static str> {
        if earlier.settings.is_none() {
            Some("a merged report")
        } else if earlier.finished {
            Some("a finished run")
        } else if (&earlier.selection, earlier.shard) != (&self.selection, self.shard) {
            Some("an interrupted run of other cases")
        } else if (&earlier.settings, &earlier.device) != (&self.settings, &self.device) {
            Some("an interrupted run with another driver, other tests or other expectations")
        } else {
            None
        }
    }
}

/// FNV-1a, which unlike the standard hasher is the same in every build.
pub fn digest(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x0100_0000_01b3;
    let mut hash = OFFSET_BASIS;
    for line in lines {
        for byte in line.as_ref().bytes().chain([b'\n']) {
            hash = (hash ^ u64::from(byte)).wrapping_mul(PRIME);
        }
    }
    format!("{hash:016x}")
}

//! An output folder: which run it belongs to, and the journal that lets that run resume.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::options::Shard;
use crate::output;
use crate::record::Record;

const DESCRIPTION_FILE: &str = "run.json";
/// One record a line, appended as cases finish. A later record of a case replaces an earlier one.
const JOURNAL_FILE: &str = "journal.jsonl";

pub type Records = BTreeMap<String, Record>;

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

    /// Why this run cannot carry on from `earlier`.
    fn conflict(&self, earlier: &Self) -> Option<&'static str> {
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
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for line in lines {
        for byte in line.as_ref().bytes().chain([b'\n']) {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        }
    }
    format!("{hash:016x}")
}

/// An output folder that this process has locked for writing.
pub struct Store {
    folder: PathBuf,
    description: RunDescription,
    journal: File,
    records: Records,
}

impl Store {
    /// Starts a run, or resumes the same run if it was interrupted. Anything else that the folder
    /// holds is replaced only with `overwrite`.
    pub fn open(folder: &Path, description: RunDescription, overwrite: bool) -> Result<Self> {
        let name = folder.display();
        fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {name}"))?;
        let reports = output::FILES.map(|file| folder.join(file));
        let mut resuming = false;
        if !overwrite {
            let conflict = match RunDescription::read(folder)? {
                Some(earlier) => {
                    resuming = true;
                    description.conflict(&earlier)
                }
                None => (reports.iter().any(|path| path.exists())).then_some("earlier results"),
            };
            if let Some(conflict) = conflict {
                bail!("{name} holds {conflict}; choose another --output, or add --overwrite");
            }
        }
        let journal = (File::options().create(true).append(true))
            .open(folder.join(JOURNAL_FILE))
            .with_context(|| format!("cannot write in {name}"))?;
        ensure!(
            !matches!(journal.try_lock(), Err(fs::TryLockError::WouldBlock)),
            "another cts-runner is writing to {name}"
        );
        let (records, length) = if resuming { parse_journal(folder)? } else { (Records::new(), 0) };
        journal.set_len(length)?;
        for path in reports.iter().filter(|path| path.exists()) {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        let store = Self { folder: folder.to_owned(), description, journal, records };
        store.write_description()?;
        Ok(store)
    }

    pub fn records(&self) -> &Records {
        &self.records
    }

    /// Saves a record, and returns the one that it replaces.
    pub fn add(&mut self, record: Record) -> Result<Option<Record>> {
        let mut line = serde_json::to_vec(&record)?;
        line.push(b'\n');
        (self.journal.write_all(&line))
            .with_context(|| format!("cannot save a result in {}", self.folder.display()))?;
        Ok(self.records.insert(record.name.clone(), record))
    }

    /// Writes the reports. A run with `gaps` stays open, and the reports say what is lacking.
    pub fn close(mut self, gaps: &[String]) -> Result<Records> {
        output::write_reports(&self.folder, &self.description, &self.records, gaps)?;
        self.description.finished = gaps.is_empty();
        self.write_description()?;
        Ok(self.records)
    }

    /// Renames a whole file into place, so that being killed cannot leave half of one.
    fn write_description(&self) -> Result<()> {
        let path = self.folder.join(DESCRIPTION_FILE);
        let draft = path.with_added_extension("new");
        fs::write(&draft, serde_json::to_vec_pretty(&self.description)?)
            .and_then(|()| fs::rename(&draft, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

pub fn read_records(folder: &Path) -> Result<Records> {
    Ok(parse_journal(folder)?.0)
}

/// Also returns the length of the whole lines: a killed run may leave part of one after them.
fn parse_journal(folder: &Path) -> Result<(Records, u64)> {
    let path = folder.join(JOURNAL_FILE);
    let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut records = Records::new();
    let mut length = 0;
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    for (number, line) in (1..).zip(lines.filter(|line| line.ends_with(b"\n"))) {
        let record: Record = serde_json::from_slice(line)
            .with_context(|| format!("{}:{number} is damaged", path.display()))?;
        records.insert(record.name.clone(), record);
        length += line.len() as u64;
    }
    Ok((records, length))
}

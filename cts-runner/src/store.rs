//! An output folder, and the journal in it that lets a run resume.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::description::RunDescription;
use crate::output;
use crate::record::{Record, Records};

/// One record a line, appended as cases finish. A later record of a case replaces an earlier one.
const JOURNAL_FILE: &str = "journal.jsonl";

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
        // Windows can neither lock nor cut a file that is open only for appending.
        let mut journal = (File::options().create(true).read(true).write(true).truncate(false))
            .open(folder.join(JOURNAL_FILE))
            .with_context(|| format!("cannot write in {name}"))?;
        ensure!(
            !matches!(journal.try_lock(), Err(fs::TryLockError::WouldBlock)),
            "another cts-runner is writing to {name}"
        );
        let (records, length) =
            if resuming { parse_journal(folder, &journal)? } else { (Records::new(), 0) };
        journal.set_len(length)?;
        journal.seek(SeekFrom::End(0))?;
        for path in reports.iter().filter(|path| path.exists()) {
            fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        let store = Self { folder: folder.to_owned(), description, journal, records };
        store.description.write(folder)?;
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
        self.description.write(&self.folder)?;
        Ok(self.records)
    }
}

pub fn read_records(folder: &Path) -> Result<Records> {
    let path = folder.join(JOURNAL_FILE);
    let journal = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let (records, _) = parse_journal(folder, &journal)?;
    Ok(records)
}

/// Also returns the length of the whole lines: a killed run may leave part of one after them.
fn parse_journal(folder: &Path, mut journal: &File) -> Result<(Records, u64)> {
    let path = folder.join(JOURNAL_FILE);
    let mut bytes = Vec::new();
    journal.read_to_end(&mut bytes).with_context(|| format!("cannot read {}", path.display()))?;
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

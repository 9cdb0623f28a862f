//! Collects what check mode finds in every process of a program, and gives the verdict.

mod sarif;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use cranepipe_check::{
    Kinds, RECORDS_SETTING, Record, SUPPRESSIONS_SETTING, Suppression, Suppressions,
};
use cranepipe_host::path_setting;
use cranepipe_spirv::OneLine;
use tempfile::NamedTempFile;

use crate::run::require_writable;

const USE_LOG: &str = "CRANEPIPE_CHECK_USE_LOG";
/// The lines that the driver adds to that log.
const DEVICE_MADE: &str = "device";
const PASSED_OVER: &str = "passed over by wgpu";

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Reports faults in shaders and commands, and fails if there is one, or if nothing used the driver
    #[arg(long)]
    check: bool,
    /// Checks, and accepts the reports that this file lists
    #[arg(long, value_name = "FILE")]
    suppressions: Option<PathBuf>,
    /// Checks, and accepts every report by adding it to this suppressions file
    #[arg(long, value_name = "FILE", conflicts_with = "suppressions")]
    write_suppressions: Option<PathBuf>,
    /// Checks, and writes the reports to this file as SARIF
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
}

pub struct Check<'a> {
    arguments: &'a Arguments,
    suppressions: Option<(PathBuf, Suppressions)>,
    /// A line for each fault.
    records: NamedTempFile,
    /// A line for each time that a process used the driver, or turned it down.
    uses: NamedTempFile,
}

impl<'a> Check<'a> {
    /// Turns check mode on for the command, if the arguments ask for it.
    pub fn attach(arguments: &'a Arguments, command: &mut Command) -> Result<Option<Self>> {
        let Arguments { check, suppressions, write_suppressions, sarif } = arguments;
        if !check && [suppressions, write_suppressions, sarif].iter().all(|path| path.is_none()) {
            return Ok(None);
        }
        // The driver would go on with its defaults, which a gate must not.
        let kinds = std::env::var_os("CRANEPIPE_CHECK_KINDS").unwrap_or_default();
        kinds.to_string_lossy().parse::<Kinds>().context("in CRANEPIPE_CHECK_KINDS")?;
        for path in [write_suppressions, sarif].into_iter().flatten() {
            require_writable(path)?;
        }
        let path = suppressions.clone().or(write_suppressions.clone());
        let suppressions = match path.or_else(|| path_setting(SUPPRESSIONS_SETTING)) {
            Some(path) => {
                let entries = Suppressions::read(&path).map_err(|faults| anyhow!(faults))?;
                command.env(SUPPRESSIONS_SETTING, std::path::absolute(&path)?);
                Some((path, entries))
            }
            None => None,
        };
        let new_log = || NamedTempFile::new().context("cannot create the logs of check mode");
        let check = Self { arguments, suppressions, records: new_log()?, uses: new_log()? };
        command.env("CRANEPIPE_CHECK", "1");
        command.env(RECORDS_SETTING, check.records.path());
        command.env(USE_LOG, check.uses.path());
        Ok(Some(check))
    }

    /// Says what is wrong, and returns whether something was checked and nothing new was found.
    pub fn conclude(self) -> Result<bool> {
        let records = self.read_records()?;
        let uses = std::fs::read_to_string(&self.uses)?;
        pass_on(&uses)?;
        if let Some(path) = &self.arguments.sarif {
            let log =
                serde_json::to_string_pretty(&sarif::log(&records, &std::env::current_dir()?))?;
            std::fs::write(path, log + "\n")
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        self.tell_of_suppressions(&records);
        let new: Vec<_> = records.iter().filter(|record| !record.is_suppressed).collect();
        let has = |event| uses.lines().any(|line| line == event);
        let mut faults = Vec::new();
        match &self.arguments.write_suppressions {
            _ if new.is_empty() => {}
            Some(path) => add_suppressions(path, &new)
                .with_context(|| format!("cannot write {}", path.display()))?,
            None => faults.push(format!("check mode made {}", reports(new.len()))),
        }
        if !has(DEVICE_MADE) {
            faults.push("nothing was checked, since no process made a Vulkan device".into());
        } else if has(PASSED_OVER) {
            // wgpu's look at OpenGL alone makes a device, through Zink.
            faults.push("a process turned the driver down, so its work was not checked".into());
        }
        for fault in &faults {
            eprintln!("cranepipe: {fault}");
        }
        Ok(faults.is_empty())
    }

    /// In an order that does not depend on which process was first.
    fn read_records(&self) -> Result<Vec<Record>> {
        let text = std::fs::read_to_string(&self.records)?;
        let records = text.lines().map(serde_json::from_str).collect::<Result<Vec<Record>, _>>();
        let mut records = records.context("cannot read the reports of check mode")?;
        records.sort();
        Ok(records)
    }

    fn tell_of_suppressions(&self, records: &[Record]) {
        let Some((path, Suppressions(entries))) = &self.suppressions else { return };
        let path = path.display();
        for entry in entries.iter().filter(|entry| !records.iter().any(|it| entry.covers(it))) {
            let text = OneLine(&entry.text);
            eprintln!("cranepipe: {path}:{}: unused suppression: {text}", entry.line_number);
        }
        let suppressed = records.iter().filter(|record| record.is_suppressed).count();
        if suppressed > 0 {
            eprintln!("cranepipe: {path} suppressed {}", reports(suppressed));
        }
    }
}

fn reports(count: usize) -> String {
    format!("{count} report{}", if count == 1 { "" } else { "s" })
}

/// Keeps what the file has, since people explain their entries there.
fn add_suppressions(path: &Path, records: &[&Record]) -> Result<()> {
    let entries: BTreeMap<_, _> =
        records.iter().rev().map(|record| (Suppression::text_for(record), &record.text)).collect();
    let mut text = String::new();
    if std::fs::metadata(path)?.len() == 0 {
        text += "# Reports that are accepted, as KIND SHADER FILE:LINE. * and ? are wildcards.\n";
    }
    for (entry, report) in entries {
        text += &format!("\n# {report}\n{entry}\n");
    }
    std::fs::File::options().append(true).open(path)?.write_all(text.as_bytes())?;
    eprintln!("cranepipe: added {} to {}", reports(records.len()), path.display());
    Ok(())
}

/// Tells a `run --check` above this one, whose own log the program could not see.
fn pass_on(uses: &str) -> Result<()> {
    if let Some(outer) = path_setting(USE_LOG) {
        let log = std::fs::File::options().create(true).append(true).open(outer);
        log.and_then(|mut log| log.write_all(uses.as_bytes()))
            .with_context(|| format!("cannot write to {USE_LOG}"))?;
    }
    Ok(())
}

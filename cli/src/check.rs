//! Collects what check mode finds in every process of a program, and gives the verdict.

use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

const USE_LOG: &str = "CRANEPIPE_CHECK_USE_LOG";
/// The lines that the driver adds to that log.
const DEVICE_MADE: &str = "device";
const PASSED_OVER: &str = "passed over by wgpu";

pub struct Logs {
    /// A line for each fault.
    reports: NamedTempFile,
    /// A line for each time that a process used the driver, or turned it down.
    uses: NamedTempFile,
}

impl Logs {
    /// Turns check mode on for the command, with new logs.
    pub fn attach(command: &mut Command) -> Result<Self> {
        let new_log = || NamedTempFile::new().context("cannot create the logs of check mode");
        let logs = Self { reports: new_log()?, uses: new_log()? };
        command.env("CRANEPIPE_CHECK", "1");
        command.env("CRANEPIPE_CHECK_LOG", logs.reports.path());
        command.env(USE_LOG, logs.uses.path());
        Ok(logs)
    }

    /// Says what is wrong, and returns whether something was checked and nothing was found.
    pub fn conclude(self) -> Result<bool> {
        let reports = std::fs::read(&self.reports)?.iter().filter(|&&byte| byte == b'\n').count();
        let uses = std::fs::read_to_string(&self.uses)?;
        pass_on(&uses)?;
        let has = |event| uses.lines().any(|line| line == event);
        let mut faults = Vec::new();
        if reports > 0 {
            let plural = if reports == 1 { "" } else { "s" };
            faults.push(format!("check mode made {reports} report{plural}"));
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
}

/// Tells a `run --check` above this one, whose own log the program could not see.
fn pass_on(uses: &str) -> Result<()> {
    if let Some(outer) = std::env::var_os(USE_LOG).filter(|path| !path.is_empty()) {
        let log = std::fs::File::options().create(true).append(true).open(outer);
        log.and_then(|mut log| log.write_all(uses.as_bytes()))
            .with_context(|| format!("cannot write to {USE_LOG}"))?;
    }
    Ok(())
}

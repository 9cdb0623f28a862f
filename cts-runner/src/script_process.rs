//! The process of one Amber script, which leaves its outcome in a file for the runner.

use anyhow::{Context, Result};

use crate::options::RunScriptOptions;
use crate::terminal::say;
use crate::verdict::Verdict;
use crate::{amber, scratch};

/// Starts the line that takes the place of an outcome, when the fault is the machine's. It is
/// printed and not saved, since the fault may be that nothing can be saved.
const CANNOT_RUN: &str = "cts-runner cannot run this script: ";

pub fn run(options: &RunScriptOptions) -> Result<Verdict> {
    if let Err(error) = run_and_save(options) {
        // The driver may have left a line unfinished.
        say(&format!("\n{CANNOT_RUN}{error:#}"));
    }
    Ok(Verdict::AsExpected)
}

fn run_and_save(options: &RunScriptOptions) -> Result<()> {
    let outcome = amber::run(&options.script_file, &options.script.settings(), &say)?;
    std::fs::write(&options.outcome_file, serde_json::to_vec(&outcome)?)
        .with_context(scratch::unusable)
}

/// Why the process that printed `output` could not run its script, if it says so.
pub fn obstacle(output: &str) -> Option<&str> {
    output.lines().find_map(|line| line.strip_prefix(CANNOT_RUN))
}

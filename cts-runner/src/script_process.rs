//! The process of one Amber script, which leaves its outcome in a file for the runner.

use anyhow::Result;

use crate::amber;
use crate::options::RunScriptOptions;
use crate::terminal::say;
use crate::verdict::Verdict;

pub fn run(options: &RunScriptOptions) -> Result<Verdict> {
    let outcome = amber::run(&options.script_file, &options.script.settings(), &say);
    std::fs::write(&options.outcome_file, serde_json::to_vec(&outcome)?)?;
    Ok(Verdict::AsExpected)
}

//! The `amber` command: finds scripts, and runs each in a child process under the time limit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use deqp_runner::TestStatus;

use crate::amber::{Outcome, is_script};
use crate::child::{Child, Ending, quote};
use crate::description::digest;
use crate::options::{AmberOptions, ScriptOptions};
use crate::record::Record;
use crate::session::{self, Job, Suite};
use crate::verdict::Verdict;
use crate::{scratch, script_process, text};

pub fn run(options: &AmberOptions) -> Result<Verdict> {
    let mut files = Vec::new();
    let mut visited = BTreeSet::new();
    for path in &options.scripts {
        ensure!(path.exists(), "there is no file or folder {}", path.display());
        if path.is_dir() {
            find_scripts(path, &mut visited, &mut files)?;
        } else {
            files.push(path.clone());
        }
    }
    let names = options.scripts.iter().map(|path| path.to_string_lossy());
    ensure!(
        !files.is_empty(),
        "the selection is empty: there is no .amber file in {}",
        names.collect::<Vec<_>>().join(" or ")
    );

    let here = std::env::current_dir()?;
    let mut scripts = BTreeMap::new();
    for file in files {
        let path: PathBuf = here.join(file).components().collect();
        let path = path.strip_prefix(&here).unwrap_or(&path).to_owned();
        scripts.insert(case_name(&path), path);
    }
    let names = scripts.keys().cloned().collect();
    session::run(&Amber { scripts, options: &options.script }, names, &options.run)
}

/// Follows links, but enters each folder once.
fn find_scripts(
    folder: &Path,
    visited: &mut BTreeSet<PathBuf>,
    files: &mut Vec<PathBuf>,
) -> Result<()> {
    if !visited.insert(folder.canonicalize()?) {
        return Ok(());
    }
    let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
    let paths: BTreeSet<PathBuf> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    for path in paths {
        if path.is_dir() {
            find_scripts(&path, visited, files)?;
        } else if is_script(&path) {
            files.push(path);
        }
    }
    Ok(())
}

/// The script's path, with whatever would break a row of `results.csv` or is not UTF-8 written as
/// in a URL. No two paths have the same name.
fn case_name(path: &Path) -> String {
    let mut escaped = Vec::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b',' | b'#' | b'"' | b'%' | ..b' ' => escaped.extend(text::escape(byte).bytes()),
            _ => escaped.push(byte),
        }
    }
    text::decode(&escaped)
}

struct Amber<'a> {
    scripts: BTreeMap<String, PathBuf>,
    options: &'a ScriptOptions,
}

impl Suite for Amber<'_> {
    const NAME: &'static str = "amber";

    fn settings(&self) -> Vec<String> {
        // A script that cannot be read gets its message when it is run.
        let text = |path: &PathBuf| std::fs::read_to_string(path).unwrap_or_default();
        let mut settings = self.options.arguments();
        settings.push(digest(self.scripts.values().map(text)));
        settings
    }

    fn batches<'a>(&self, cases: &'a [String], _jobs: usize) -> Vec<&'a [String]> {
        cases.chunks(1).collect()
    }

    fn run_batch(&self, batch: &[String], job: &Job<'_>) -> Result<()> {
        for name in batch {
            job.report(self.run_script(name, job)?)?;
        }
        Ok(())
    }
}

impl Amber<'_> {
    fn run_script(&self, name: &str, job: &Job<'_>) -> Result<Record> {
        let outcome_file =
            tempfile::NamedTempFile::new_in(job.scratch.path()).with_context(scratch::unusable)?;
        let mut command = job.driver.command(std::env::current_exe()?);
        command.arg("run-script").args(self.options.arguments());
        command.arg("--").arg(&self.scripts[name]).arg(outcome_file.path());
        // What a killed child leaves behind then goes with the job's own folder.
        command.env("TMPDIR", job.scratch.path());

        let start = Instant::now();
        let (ending, output) = Child::run(command, job.timeout)?;
        if let Some(obstacle) = script_process::obstacle(&output) {
            job.scratch.check_room()?;
            bail!("{obstacle}");
        }
        let outcome = serde_json::from_reader(std::io::BufReader::new(&outcome_file)).ok();
        let (status, message, log, pictures) = match outcome.filter(|_| ending.code() == Some(0)) {
            Some(Outcome::Pass) => (TestStatus::Pass, String::new(), output, Vec::new()),
            Some(Outcome::Skip(reason)) => (TestStatus::Skip, reason, String::new(), Vec::new()),
            Some(Outcome::Fail { messages, pictures }) => {
                let first = messages.first().and_then(|message| message.lines().next());
                let message = quote(first.unwrap_or_default(), output.lines().next());
                (TestStatus::Fail, message, format!("{}\n{output}", messages.join("\n")), pictures)
            }

            None => {
                let status = match ending {
                    Ending::TimedOut => TestStatus::Timeout,
                    Ending::Exited(_) => TestStatus::Crash,
                };
                let cause = format!("the script's process {}", ending.describe());
                (status, quote(&cause, output.lines().next()), output, Vec::new())
            }
        };
        if !matches!(status, TestStatus::Pass | TestStatus::Skip) {
            job.scratch.check_room()?;
        }
        let status = job.expectations.judge(name, status);
        let seconds = start.elapsed().as_secs_f32();
        Ok(Record { seconds, log, pictures, ..Record::new(name, status, message) })
    }
}

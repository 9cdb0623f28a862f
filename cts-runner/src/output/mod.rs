//! Writes a run's reports, and its summary on the terminal.

mod html;
mod junit;
mod shared;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use deqp_runner::{RunnerResult, RunnerResults, RunnerStatus};

use crate::description::RunDescription;
use crate::record::{self, Record, Records};
use crate::terminal::say;
use crate::verdict::Verdict;
use shared::is_notable;

pub const RESULTS_FILE: &str = "results.csv";
const FAILURES_FILE: &str = "failures.csv";
const LOGS_FILE: &str = "failures.log";
const JUNIT_FILE: &str = "junit.xml";
const PAGE_FILE: &str = "report.html";
pub const FILES: [&str; 5] = [RESULTS_FILE, FAILURES_FILE, LOGS_FILE, JUNIT_FILE, PAGE_FILE];

/// `gaps` says what the results lack, if they are not those of a whole run.
pub fn write_reports(
    folder: &Path,
    run: &RunDescription,
    records: &Records,
    gaps: &[String],
) -> Result<()> {
    let write = |name: &str, content: &dyn Fn(&mut BufWriter<File>) -> Result<()>| {
        let path = folder.join(name);
        let attempt = || {
            let mut file = BufWriter::new(File::create(&path)?);
            content(&mut file)?;
            anyhow::Ok(file.flush()?)
        };
        attempt().with_context(|| format!("cannot write {}", path.display()))
    };
    let mut rows = RunnerResults::new();
    for record in records.values() {
        rows.record_result(RunnerResult {
            test: record.name.clone(),
            status: record.status,
            duration: record.seconds,
            subtest: false,
        });
    }
    write(RESULTS_FILE, &|file| rows.write_results(file))?;
    write(FAILURES_FILE, &|file| rows.write_failures(file, false))?;
    write(LOGS_FILE, &|file| Ok(write_logs(file, records)?))?;
    write(JUNIT_FILE, &|file| Ok(junit::write(file, run, records, gaps)?))?;
    write(PAGE_FILE, &|file| Ok(html::write(file, run, records, gaps)?))
}

fn write_logs(file: &mut impl Write, records: &Records) -> std::io::Result<()> {
    for record in records.values().filter(|record| is_notable(record)) {
        let status = record.status;
        let name = &record.name;
        let message = &record.message;
        writeln!(file, "=== {status} {name}: {message}\n{}", record.log)?;
    }
    Ok(())
}

/// Prints at most `limit` cases under each heading.
pub fn print_summary(records: &Records, folder: &Path, limit: usize) -> Verdict {
    let list = |heading: &str, belongs: &dyn Fn(RunnerStatus) -> bool| {
        let listed: Vec<&Record> =
            records.values().filter(|record| belongs(record.status)).collect();
        if !listed.is_empty() {
            say(&format!("\n{heading}:"));
        }
        for record in listed.iter().take(limit) {
            let line = format!("  {} {}: {}", record.status, record.name, record.message);
            say(line.trim_end_matches([':', ' ']));
        }
        if listed.len() > limit {
            let more = listed.len() - limit;
            say(&format!("  and {more} more, in {LOGS_FILE}"));
        }
        listed.len()
    };
    list("Flakes", &|status| matches!(status, RunnerStatus::Flake | RunnerStatus::KnownFlake));
    let unexpected = list("Unexpected results", &|status| !status.is_success());
    say(&format!("\n{}", record::count(records.values())));
    say(&format!("Report: {}", folder.join(PAGE_FILE).display()));
    match unexpected {
        0 => Verdict::AsExpected,
        _ => Verdict::Unexpected,
    }
}

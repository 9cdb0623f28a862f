//! Writes a run's reports, and its summary on the terminal.

mod html;
mod junit;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use deqp_runner::{RunnerResult, RunnerResults, RunnerStatus};

use crate::Verdict;
use crate::options::SummaryOptions;
use crate::record::{self, Record};
use crate::store::{Records, RunDescription};

pub const RESULTS_FILE: &str = "results.csv";
const FAILURES_FILE: &str = "failures.csv";
const LOGS_FILE: &str = "failures.log";
const JUNIT_FILE: &str = "junit.xml";
const PAGE_FILE: &str = "report.html";
pub const FILES: [&str; 5] = [RESULTS_FILE, FAILURES_FILE, LOGS_FILE, JUNIT_FILE, PAGE_FILE];

/// Prints a line. A reader that has gone, such as `head`, is no reason to lose a run.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{}", printable(line));
}

pub fn complain(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", printable(line));
}

pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Replaces the characters that drive a terminal, and those that XML cannot hold.
fn printable(text: &str) -> String {
    let is_barred = |letter: char| match letter {
        '\n' | '\t' => false,
        _ => letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'),
    };
    text.replace(is_barred, "\u{fffd}")
}

/// Makes text safe in an element or a quoted attribute, of XML or HTML.
fn escape(text: &str) -> String {
    // Escaping for an attribute also hides the line ends, which a log is better off keeping.
    let text = printable(text);
    let lines = text.split('\n').map(xml::escape::escape_str_attribute);
    lines.collect::<Vec<_>>().join("\n")
}

/// Whether a result is worth showing with its log.
fn is_notable(record: &Record) -> bool {
    !matches!(record.status, RunnerStatus::Pass | RunnerStatus::Skip)
}

fn by_group(records: &Records) -> std::collections::BTreeMap<&str, Vec<&Record>> {
    let mut groups = std::collections::BTreeMap::<_, Vec<_>>::new();
    for record in records.values() {
        groups.entry(record.group()).or_default().push(record);
    }
    groups
}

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
        let (status, name, message) = (record.status, &record.name, &record.message);
        writeln!(file, "=== {status} {name}: {message}\n{}", record.log)?;
    }
    Ok(())
}

pub fn print_summary(records: &Records, folder: &Path, options: SummaryOptions) -> Verdict {
    let list = |heading: &str, belongs: &dyn Fn(RunnerStatus) -> bool| {
        let listed: Vec<&Record> = records.values().filter(|r| belongs(r.status)).collect();
        if !listed.is_empty() {
            say(&format!("\n{heading}:"));
        }
        for record in listed.iter().take(options.limit()) {
            let line = format!("  {} {}: {}", record.status, record.name, record.message);
            say(line.trim_end_matches([':', ' ']));
        }
        if listed.len() > options.limit() {
            let more = listed.len() - options.limit();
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

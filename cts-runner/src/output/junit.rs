//! The JUnit XML report, with one test suite for each group.

use std::io::{Result, Write};

use deqp_runner::RunnerStatus;

use super::shared::{by_group, escape, is_notable};
use crate::description::RunDescription;
use crate::record::{Record, Records};

pub fn write(
    file: &mut impl Write,
    run: &RunDescription,
    records: &Records,
    gaps: &[String],
) -> Result<()> {
    // A CI system that reads only this file must not take part of a run for a pass.
    let gaps: Vec<Record> =
        (gaps.iter()).map(|gap| Record::new(gap, RunnerStatus::Missing, gap)).collect();
    let mut groups = by_group(records);
    if !gaps.is_empty() {
        groups.insert("incomplete run", gaps.iter().collect());
    }

    let name = escape(&format!("{} on {}", run.suite, run.device));
    let everything: Vec<&Record> = records.values().chain(&gaps).collect();
    writeln!(file, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(file, r#"<testsuites name="{name}" {}>"#, totals(&everything))?;
    for (group, records) in groups {
        let group = escape(group);
        writeln!(file, r#"<testsuite name="{group}" {}>"#, totals(&records))?;
        for record in records {
            write_case(file, &group, record)?;
        }
        writeln!(file, "</testsuite>")?;
    }
    writeln!(file, "</testsuites>")
}

/// The element that marks a case which did not pass.
fn marker(status: RunnerStatus) -> Option<&'static str> {
    match status {
        RunnerStatus::Skip => Some("skipped"),
        _ if status.is_success() => None,
        _ => Some("failure"),
    }
}

fn totals(records: &[&Record]) -> String {
    let markers = records.iter().map(|record| marker(record.status));
    let count = |wanted| markers.clone().filter(|marker| *marker == Some(wanted)).count();
    let seconds: f64 = records.iter().map(|record| f64::from(record.seconds)).sum();
    format!(
        r#"tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3}""#,
        records.len(),
        count("failure"),
        count("skipped"),
        // The sum of no numbers is -0.
        seconds.abs(),
    )
}

fn write_case(file: &mut impl Write, group: &str, record: &Record) -> Result<()> {
    let [name, message, log] =
        [&record.name, &record.message, &record.log].map(|text| escape(text));
    let Record { status, seconds, .. } = record;
    let content = match marker(*status) {
        Some("skipped") => format!(r#"<skipped message="{message}"/>"#),
        Some(_) => format!(r#"<failure type="{status}" message="{message}">{log}</failure>"#),
        None if is_notable(record) => {
            format!("<system-out>{status}: {message}\n{log}</system-out>")
        }
        None => String::new(),
    };
    writeln!(
        file,
        r#"<testcase classname="{group}" name="{name}" time="{seconds:.3}">{content}</testcase>"#
    )
}

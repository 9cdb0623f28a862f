//! The HTML report: one file with no script, which holds its own style and pictures.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{Result, Write};

use deqp_runner::{RunnerStatus, TestStatus};

use super::shared::{by_group, escape, is_notable};
use crate::description::RunDescription;
use crate::record::{self, Record, Records};
use crate::shard::Shard;
use crate::terminal::counted;

/// Passes and skips are named up to this many a heading; `results.csv` has them all.
const MAX_NAMED_CASES: usize = 200;
/// A group with more unexpected results than this starts with their logs folded.
const MAX_UNFOLDED_CASES: usize = 5;

/// Each stands for all the statuses that are counted with it.
const COLUMNS: [(&str, RunnerStatus); 10] = [
    ("Pass", RunnerStatus::Pass),
    ("Fail", RunnerStatus::Fail),
    ("Crash", RunnerStatus::Crash),
    ("Timeout", RunnerStatus::Timeout),
    ("Missing", RunnerStatus::Missing),
    ("Improved", RunnerStatus::UnexpectedImprovement(TestStatus::Pass)),
    ("Flake", RunnerStatus::Flake),
    ("Expected fail", RunnerStatus::ExpectedFail),
    ("Warn", RunnerStatus::Warn),
    ("Skip", RunnerStatus::Skip),
];

fn class(status: RunnerStatus) -> &'static str {
    match status {
        RunnerStatus::Pass => "good",
        RunnerStatus::Skip => "skip",
        _ if status.is_success() => "warn",
        _ => "bad",
    }
}

fn unexpected(records: &[&Record]) -> usize {
    records.iter().filter(|record| !record.status.is_success()).count()
}

pub fn write(
    file: &mut impl Write,
    run: &RunDescription,
    records: &Records,
    gaps: &[String],
) -> Result<()> {
    let mut title = escape(&format!("{} on {}", run.suite, run.device));
    if run.shard != Shard::WHOLE {
        title += &format!(", shard {}", run.shard);
    }
    let style = include_str!("report.css");
    writeln!(
        file,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{style}</style>
<h1>{title}</h1>"#
    )?;
    for gap in gaps {
        writeln!(file, r#"<p class="verdict bad">{}</p>"#, escape(gap))?;
    }
    let everything: Vec<&Record> = records.values().collect();
    let cases = counted(everything.len(), "case");
    match unexpected(&everything) {
        0 if !gaps.is_empty() => {}
        0 => writeln!(file, r#"<p class="verdict good">{cases}, as expected</p>"#)?,
        number => {
            let results = counted(number, "unexpected result");
            writeln!(file, r#"<p class="verdict bad">{results} in {cases}</p>"#)?;
        }
    }

    let mut groups = Vec::from_iter(by_group(records));
    groups.sort_by_key(|(_, records)| unexpected(records) == 0);
    write_table(file, &groups, &everything)?;
    for (index, (name, records)) in groups.iter().enumerate() {
        write_group(file, index, name, records)?;
    }
    writeln!(file, "</html>")
}

fn write_table(
    file: &mut impl Write,
    groups: &[(&str, Vec<&Record>)],
    everything: &[&Record],
) -> Result<()> {
    let totals = record::count(everything.iter().copied());
    let columns = || COLUMNS.iter().filter(|&&(_, status)| totals.get_count(status) > 0);
    let cells = |records: &[&Record]| -> String {
        let counts = record::count(records.iter().copied());
        let cells = columns().map(|&(_, status)| match counts.get_count(status) {
            0 => "<td>".to_owned(),
            count => format!(r#"<td class="{}">{count}"#, class(status)),
        });
        cells.chain([format!("<td>{}", counts.total)]).collect()
    };
    let headings: String = columns().flat_map(|&(heading, _)| ["<th>", heading]).collect();
    writeln!(file, "<table><thead><tr><th>Group{headings}<th>Total<tbody>")?;
    for (index, (name, records)) in groups.iter().enumerate() {
        let name = escape(name);
        let cells = cells(records);
        writeln!(file, r##"<tr><th><a href="#g{index}">{name}</a>{cells}"##)?;
    }
    writeln!(file, "<tfoot><tr><th>All{}</table>", cells(everything))
}

fn write_group(file: &mut impl Write, index: usize, name: &str, records: &[&Record]) -> Result<()> {
    let counts = record::count(records.iter().copied());
    let name = escape(name);
    writeln!(file, r#"<section id="g{index}"><h2>{name} <small>{counts}</small></h2>"#)?;
    let unfold = unexpected(records) <= MAX_UNFOLDED_CASES;
    let mut notable: Vec<_> = records.iter().filter(|record| is_notable(record)).collect();
    notable.sort_by_key(|record| record.status.is_success());
    for record in notable {
        write_case(file, record, unfold && !record.status.is_success())?;
    }

    let with_status =
        |status| records.iter().copied().filter(move |record| record.status == status);
    let passes = Vec::from_iter(with_status(RunnerStatus::Pass));
    if !passes.is_empty() {
        let cases = counted(passes.len(), "case");
        write_names(file, &format!("{} {cases}", badge(RunnerStatus::Pass)), &passes)?;
    }
    let mut reasons = BTreeMap::<_, Vec<&Record>>::new();
    for record in with_status(RunnerStatus::Skip) {
        reasons.entry(record.reason()).or_default().push(record);
    }
    if !reasons.is_empty() {
        let badge = badge(RunnerStatus::Skip);
        let cases = counted(counts.skip as usize, "case");
        writeln!(file, "<details><summary>{badge} {cases}</summary>")?;
        let mut reasons = Vec::from_iter(reasons);
        reasons.sort_by_key(|(_, records)| Reverse(records.len()));
        for (reason, records) in reasons {
            write_names(file, &format!("{} <i>{}</i>", records.len(), escape(reason)), &records)?;
        }
        writeln!(file, "</details>")?;
    }
    writeln!(file, "</section>")
}

fn write_names(file: &mut impl Write, heading: &str, records: &[&Record]) -> Result<()> {
    writeln!(file, "<details><summary>{heading}</summary><pre>")?;
    for record in records.iter().take(MAX_NAMED_CASES) {
        writeln!(file, "{}", escape(&record.name))?;
    }
    if records.len() > MAX_NAMED_CASES {
        writeln!(file, "and {} more", records.len() - MAX_NAMED_CASES)?;
    }
    writeln!(file, "</pre></details>")
}

fn badge(status: RunnerStatus) -> String {
    format!(r#"<b class="{}">{status}</b>"#, class(status))
}

fn write_case(file: &mut impl Write, record: &Record, unfolded: bool) -> Result<()> {
    writeln!(
        file,
        "<details{}><summary>{} <code>{}</code> <small>{:.2} s</small> <i>{}</i></summary>",
        if unfolded { " open" } else { "" },
        badge(record.status),
        escape(&record.name),
        record.seconds,
        escape(&record.message),
    )?;
    for picture in &record.pictures {
        let title = escape(&picture.title);
        let png = escape(&picture.png);
        writeln!(
            file,
            r#"<figure><img alt="{title}" src="data:image/png;base64,{png}"><figcaption>{title}</figcaption></figure>"#
        )?;
    }
    if !record.log.is_empty() {
        writeln!(file, "<pre>{}</pre>", escape(&record.log))?;
    }
    writeln!(file, "</details>")
}

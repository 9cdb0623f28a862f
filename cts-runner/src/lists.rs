//! Reads the line-based files: case lists, baselines, and lists of patterns.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use deqp_runner::RunnerStatus;
use regex::RegexSet;

use crate::text::read_text;

/// Deeper than any real nest of lists, so a list that names itself ends here.
const MAX_NESTING: usize = 8;

/// The lines that hold something besides a comment, trimmed, with their numbers.
fn entries(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines()).filter_map(|(number, line)| {
        // Joining two files can leave a byte order mark in the middle.
        let line = line.trim_start_matches('\u{feff}').trim();
        // A `#` within a word is part of it.
        let starts_a_word =
            |&position: &usize| position == 0 || line[..position].ends_with(char::is_whitespace);
        let comment = line.match_indices('#').map(|(position, _)| position).find(starts_a_word);
        let entry = line[..comment.unwrap_or(line.len())].trim_end();
        (!entry.is_empty()).then_some((number, entry))
    })
}

/// Reads case lists, and the lists that they name, into one sorted set.
pub fn read_cases(paths: &[PathBuf]) -> Result<BTreeSet<String>> {
    let mut cases = BTreeSet::new();
    for path in paths {
        add_cases(path, 0, &mut cases)?;
    }
    Ok(cases)
}

fn add_cases(path: &Path, depth: usize, cases: &mut BTreeSet<String>) -> Result<()> {
    let compressed = path.with_added_extension("zst");
    let is_compressed = path.extension().is_some_and(|extension| extension == "zst");
    let text = if is_compressed || (!path.exists() && compressed.exists()) {
        deqp_runner::read_lines([path])?.join("\n")
    } else {
        read_text(path)?
    };
    for (number, entry) in entries(&text) {
        let place = || format!("{}:{number}", path.display());
        if entry.ends_with(".txt") || entry.ends_with(".txt.zst") {
            ensure!(
                depth < MAX_NESTING,
                "{}: the case lists include one another in a circle",
                place()
            );
            let nested = path.parent().unwrap_or(Path::new("")).join(entry);
            add_cases(&nested, depth + 1, cases)?;
        } else if let Some(name) = case_name(entry).with_context(place)? {
            cases.insert(name.to_owned());
        }
    }
    Ok(())
}

/// The case that a line names: alone, as `deqp-vk` lists it, or as a row of earlier results.
fn case_name(entry: &str) -> Result<Option<&str>> {
    if entry.starts_with("GROUP:") {
        return Ok(None);
    }
    let name = match entry.strip_prefix("TEST:") {
        Some(name) => name.trim(),
        None if entry.contains(',') => parse_row(entry)?.name,
        None => entry,
    };
    ensure!(
        !name.contains('*'),
        "`{name}` is a pattern, and a case list holds whole names; select with --filter"
    );
    let is_foreign = |letter: char| letter.is_whitespace() || letter.is_control() || letter == ',';
    ensure!(
        !name.contains(is_foreign) && name.split('.').all(|part| !part.is_empty()),
        "{name:?} is not the name of a case"
    );
    Ok(Some(name))
}

/// One `name,Status[,seconds]` row.
struct Row<'a> {
    name: &'a str,
    status: RunnerStatus,
}

fn parse_row(entry: &str) -> Result<Row<'_>> {
    let mut fields = entry.split(',').map(|field| field.trim().trim_matches('"'));
    let name = fields.next().filter(|name| !name.is_empty());
    let Some((name, status)) = name.zip(fields.next()) else {
        bail!("expected `name,Status`, found {entry:?}");
    };
    let status = status.parse().map_err(|_| {
        anyhow!("{status:?} is not a status, such as Pass, Fail, Crash, Timeout, Warn or Skip")
    })?;
    Ok(Row { name, status })
}

/// Reads baselines or results. A case may be named again only with the same status.
pub fn read_statuses(paths: &[PathBuf]) -> Result<BTreeMap<String, RunnerStatus>> {
    let mut statuses = BTreeMap::new();
    for path in paths {
        for (number, entry) in entries(&read_text(path)?) {
            let place = || format!("{}:{number}", path.display());
            let Row { name, status } = parse_row(entry).with_context(place)?;
            let earlier = statuses.insert(name.to_owned(), status).unwrap_or(status);
            ensure!(
                earlier == status,
                "{}: {name} is listed as both {earlier} and {status}",
                place()
            );
        }
    }
    Ok(statuses)
}

/// Reads lists of skips or flakes, in which a line is a name or a regular expression.
pub fn read_patterns(paths: &[PathBuf]) -> Result<RegexSet> {
    let mut patterns = Vec::new();
    for path in paths {
        let text = read_text(path)?;
        for (number, entry) in entries(&text) {
            // Compiled alone first, so that an error can name the line.
            deqp_runner::parse_regex_set([entry])
                .with_context(|| format!("{}:{number}", path.display()))?;
            patterns.push(entry.to_owned());
        }
    }
    deqp_runner::parse_regex_set(patterns)
}

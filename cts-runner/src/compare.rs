//! The `compare` command: lists the cases whose status differs between two runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};
use deqp_runner::{RunnerStatus, TestStatus};

use crate::description::RunDescription;
use crate::options::CompareOptions;
use crate::record::{self, Record, Records};
use crate::terminal::{complain, counted, say};
use crate::verdict::Verdict;
use crate::{lists, output, store};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Regression,
    Improvement,
    Other,
}

pub fn run(options: &CompareOptions) -> Result<Verdict> {
    let mut before = read(&options.before)?;
    let mut after = read(&options.after)?;
    if options.common {
        before.retain(|name, _| after.contains_key(name));
        after.retain(|name, _| before.contains_key(name));
        ensure!(!before.is_empty(), "the two runs have no case in common");
    }
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let mut changes = BTreeMap::<_, Vec<&Record>>::new();
    for &name in &names {
        let old = before.get(name);
        let new = after.get(name);
        let statuses = [old, new].map(|record| record.map(|record| record.status));
        if statuses[0] != statuses[1] {
            let [from, to] = statuses
                .map(|status| status.map_or("absent".to_owned(), |status| status.to_string()));
            // A pass has no message, so the other side's says what the change is about.
            let telling = new.filter(|new| !new.message.is_empty()).or(old).or(new);
            let key = (classify(statuses), format!("{from} -> {to}"));
            changes.entry(key).or_default().extend(telling);
        }
    }

    for ((change, transition), records) in &changes {
        let kind = match change {
            Change::Regression => "Regression",
            Change::Improvement => "Improvement",
            Change::Other => "Change",
        };
        say(&format!("{kind}, {transition} ({}):", records.len()));
        if options.by_message {
            print_messages(records);
        } else {
            for record in records {
                let line = format!("  {}: {}", record.name, record.message);
                say(line.trim_end_matches([':', ' ']));
            }
        }
        say("");
    }
    let total = |wanted: Option<Change>| -> usize {
        let chosen =
            (changes.iter()).filter(|((change, _), _)| wanted.is_none_or(|kind| *change == kind));
        chosen.map(|(_, records)| records.len()).sum()
    };
    say(&format!("A: {}", record::count(before.values())));
    say(&format!("B: {}", record::count(after.values())));
    let regressions = total(Some(Change::Regression));
    say(&format!(
        "{} of {} changed: {}, {}",
        total(None),
        counted(names.len(), "case"),
        counted(regressions, "regression"),
        counted(total(Some(Change::Improvement)), "improvement"),
    ));
    Ok(match regressions {
        0 => Verdict::AsExpected,
        _ => Verdict::Unexpected,
    })
}

fn print_messages(records: &[&Record]) {
    let mut counts = BTreeMap::<&str, usize>::new();
    for record in records {
        *counts.entry(record.reason()).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    for (message, count) in counts {
        say(&format!("{count:7}  {message}"));
    }
}

/// What a case did, whatever a baseline made of it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Worked,
    NotRun,
    Unsteady,
    Failed,
}

fn outcome(status: RunnerStatus) -> Outcome {
    use RunnerStatus as Status;
    match status {
        Status::Pass
        | Status::Warn
        | Status::UnexpectedImprovement(TestStatus::Pass | TestStatus::Warn) => Outcome::Worked,
        Status::Skip | Status::UnexpectedImprovement(TestStatus::Skip) => Outcome::NotRun,
        Status::Flake | Status::KnownFlake => Outcome::Unsteady,
        _ => Outcome::Failed,
    }
}

fn classify(statuses: [Option<RunnerStatus>; 2]) -> Change {
    use Outcome::{Failed, NotRun, Worked};
    match statuses.map(|status| status.map(outcome)) {
        [Some(Failed), Some(Failed)] => Change::Other,
        [_, Some(Failed)] => Change::Regression,
        [Some(Failed | NotRun), Some(Worked)] => Change::Improvement,
        _ => Change::Other,
    }
}

/// Reads our output folder, deqp-runner's, or a file of `name,Status` rows.
fn read(path: &Path) -> Result<Records> {
    let run = if path.is_dir() { RunDescription::read(path)? } else { None };
    let records = if let Some(run) = run {
        if !run.finished {
            complain(&format!("note: {} is unfinished", path.display()));
        }
        store::read_records(path)?
    } else {
        let file = if path.is_dir() { path.join(output::RESULTS_FILE) } else { path.to_owned() };
        (lists::read_statuses(&[file])?.into_iter())
            .map(|(name, status)| (name.clone(), Record::new(&name, status, "")))
            .collect()
    };
    ensure!(!records.is_empty(), "{} has no results", path.display());
    Ok(records)
}

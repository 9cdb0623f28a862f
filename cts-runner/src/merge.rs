//! The `report` command: merges the shards of a run, and says what is missing from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::description::RunDescription;
use crate::options::ReportOptions;
use crate::output;
use crate::shard::Shard;
use crate::store::{self, Store};
use crate::terminal::{counted, say};
use crate::verdict::Verdict;

pub fn run(options: &ReportOptions) -> Result<Verdict> {
    let merged_folder = options.output.canonicalize().ok();
    let mut found = Vec::new();
    for folder in &options.shards {
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        ensure!(
            folder.canonicalize().ok() != merged_folder || RunDescription::read(folder)?.is_none(),
            "{} is both a shard and the output; choose another --output",
            folder.display()
        );
        find_runs(folder, merged_folder.as_deref(), &mut found)?;
    }
    let Some((first_folder, first)) = found.first() else {
        bail!("no output of cts-runner was found in the given folders");
    };

    let mut shards = BTreeMap::new();
    for (folder, run) in &found {
        let one = first_folder.display();
        let other = folder.display();
        ensure!(
            (&run.selection, run.shard.count) == (&first.selection, first.shard.count),
            "{one} (shard {}) and {other} (shard {}) are not parts of one run: \
             their selections or numbers of shards differ",
            first.shard,
            run.shard
        );
        if let Some((twin, _)) = shards.insert(run.shard.index, (folder, run)) {
            let twin = twin.display();
            bail!("shard {} is in both {twin} and {other}", run.shard);
        }
    }

    let count = first.shard.count;
    let mut gaps = Vec::new();
    let mut records = Vec::new();
    for index in 1..=count {
        let shard = Shard { index, count };
        let Some((folder, run)) = shards.get(&index) else {
            gaps.push(format!("Shard {shard} is missing."));
            continue;
        };
        let results = store::read_records(folder)?;
        if !run.finished || results.len() != run.cases {
            let done = results.len();
            let total = run.cases;
            gaps.push(format!("Shard {shard} is unfinished: it has {done} of {total} results."));
        }
        records.extend(results.into_values());
    }

    // The machines of one CI system may differ, and a CPU driver's name often shows it.
    let mut devices: Vec<&str> = found.iter().map(|(_, run)| run.device.as_str()).collect();
    devices.sort_unstable();
    devices.dedup();
    let description = RunDescription {
        device: devices.join(" and "),
        settings: None,
        shard: Shard::WHOLE,
        cases: found.iter().map(|(_, run)| run.cases).sum(),
        finished: false,
        ..first.clone()
    };
    say(&format!(
        "Merging {} of {} on {}",
        shards.len(),
        counted(count, "shard"),
        description.device
    ));
    let mut store = Store::open(&options.output, description, options.overwrite)?;
    for record in records {
        store.add(record)?;
    }
    let records = store.close(&gaps)?;
    let verdict = output::print_summary(&records, &options.output, options.summary.limit());
    ensure!(gaps.is_empty(), "the run is not whole. {}", gaps.join(" "));
    Ok(verdict)
}

fn find_runs(
    folder: &Path,
    merged_folder: Option<&Path>,
    found: &mut Vec<(PathBuf, RunDescription)>,
) -> Result<()> {
    if let Some(run) = RunDescription::read(folder)? {
        if folder.canonicalize().ok().as_deref() != merged_folder {
            found.push((folder.to_owned(), run));
        }
        return Ok(());
    }
    let entries = (folder.read_dir()).with_context(|| format!("cannot read {}", folder.display()));
    for entry in entries? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            find_runs(&entry.path(), merged_folder, found)?;
        }
    }
    Ok(())
}

//! Output folders and baselines that the first version of the runner wrote still serve.
//!
//! `tests/version-1` holds them as commit 1654ca9 left them. Never write them anew.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use cranepipe_harness::{DRIVER_LIBRARY, build_folder, driver_manifest};

use crate::support::{Folder, Ran, table};

const SCRIPTS: [(&str, &str); 6] = [
    ("scripts/a%2C passes.amber", "Pass"),
    ("scripts/b_fails.amber", "Fail"),
    ("scripts/c_skips.amber", "Skip"),
    ("scripts/d_known.amber", "ExpectedFail"),
    ("scripts/e_passes.amber", "Pass"),
    ("scripts/f_late.amber", "Pass"),
];

const CASES: [(&str, &str); 10] = [
    ("a.0.pass", "Pass"),
    ("a.1.fail", "Fail"),
    ("a.2.crash", "Crash"),
    ("a.3.skip", "Skip"),
    ("a.4.flake", "Flake"),
    ("a.5.warn", "Warn"),
    ("b.0.unknown", "Missing"),
    ("b.1.fail", "ExpectedFail"),
    ("b.2.pass", "UnexpectedImprovement(Pass)"),
    ("b.3.hang", "Timeout"),
];

fn copy_of_fixture() -> Folder {
    let folder = Folder::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-1/.");
    assert!(
        Command::new("cp").arg("-R").arg(fixture).arg(folder.path("")).status().unwrap().success()
    );
    folder
}

/// A run resumes only with the manifest's path and the library's date that it began with. So the
/// path is one that is the same on every machine, and the date is that of an empty file beside the
/// manifest, while the loader finds the real library of that name on its search path.
fn run_second_shard(folder: &Folder, baseline: &str) -> Ran {
    folder.write("driver.json", driver_manifest(DRIVER_LIBRARY));
    let date = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    File::create(folder.path(DRIVER_LIBRARY)).unwrap().set_modified(date).unwrap();
    let mut command = folder.command(&format!("amber scripts --icd /proc/self/cwd/driver.json --baseline {baseline} --shard 2/2 -o amber/2"));
    command.env("LD_LIBRARY_PATH", build_folder().unwrap().join("deps"));
    Ran::of(command)
}

#[test]
fn an_interrupted_shard_is_resumed_and_merged_with_a_finished_one() {
    let folder = copy_of_fixture();
    let saved = folder.read("amber/2/journal.jsonl");
    folder.run("report -o early amber").expect(2, &["Shard 2/2 is unfinished: it has 2 of 3"]);
    run_second_shard(&folder, "deqp-baseline.txt").expect(2, &["other expectations"]);
    run_second_shard(&folder, "amber-baseline.txt").expect(1, &["Resuming: 2"]);
    let journal = folder.read("amber/2/journal.jsonl");
    assert_eq!(journal.strip_prefix(&saved).unwrap().lines().count(), 1);

    folder.run("report -o merged amber").expect(1, &["b_fails.amber:3: `picture` at pixel (1, 0)"]);
    assert_eq!(folder.statuses("merged"), table(&SCRIPTS));
}

#[test]
fn a_merge_keeps_every_status_time_message_log_and_picture() {
    let folder = copy_of_fixture();
    folder.run("report -o merged deqp").expect(1, &[]);
    assert_eq!(folder.statuses("merged"), table(&CASES));

    let rows = |file: &str| Vec::from_iter(folder.read(file).lines().map(str::to_owned));
    let mut before = [rows("deqp/1/results.csv"), rows("deqp/2/results.csv")].concat();
    before.sort();
    assert_eq!(rows("merged/results.csv"), before);

    // The last record of each case is the one that counts.
    let records = |files: &[&str]| {
        let mut records = serde_json::Map::new();
        for line in files.iter().flat_map(|file| rows(file)) {
            let record: serde_json::Value = serde_json::from_str(&line).unwrap();
            records.insert(record["name"].to_string(), record);
        }
        records
    };
    assert_eq!(
        records(&["merged/journal.jsonl"]),
        records(&["deqp/1/journal.jsonl", "deqp/2/journal.jsonl"])
    );
}

#[test]
fn todays_run_has_the_same_results_by_the_same_baseline() {
    let folder = copy_of_fixture();
    folder.list(&CASES.map(|(name, _)| name));
    for (shard, old) in [(1, "deqp/1"), (2, "deqp/2/results.csv")] {
        folder
            .deqp(&format!(
                "-o new/{shard} --shard {shard}/2 --timeout 3 --baseline deqp-baseline.txt"
            ))
            .expect(1, &[]);
        folder.run(&format!("compare {old} new/{shard}")).expect(0, &["0 of 5 cases changed"]);
    }
    folder.run("report -o mixed deqp/1 new/2").expect(1, &[]);
    assert_eq!(folder.statuses("mixed"), table(&CASES));
}

//! Shards, and the `report` and `compare` commands.

use crate::support::Folder;

#[test]
fn shards_together_cover_each_case_once() {
    let folder = Folder::new();
    let mut cases: Vec<String> =
        (0..23).map(|index| format!("g{}.c{index}.pass", index % 4)).collect();
    for shard in 1..=3 {
        // Each job may have the list in another order.
        fastrand::Rng::with_seed(shard).shuffle(&mut cases);
        folder.list(&cases);
        folder.deqp(&format!("-o shards/{shard} --shard {shard}/3")).expect(0, &[]);
    }
    assert!(cases.iter().all(|case| folder.starts(case) == 1));

    folder.run("report -o merged shards").expect(0, &["Pass: 23"]);
    cases.sort();
    assert_eq!(Vec::from_iter(folder.statuses("merged").into_keys()), cases);
}

#[test]
fn a_report_says_what_is_wrong_with_its_shards() {
    let folder = Folder::new();
    folder.list(&["a.pass", "b.pass", "c.fail"]);
    for (shard, code) in [(1, 0), (2, 0), (3, 1)] {
        folder.deqp(&format!("-o {shard} --shard {shard}/3")).expect(code, &[]);
    }
    folder.run("report -o merged 1 3").expect(2, &["Shard 2/3 is missing"]);
    for report in ["merged/report.html", "merged/junit.xml"] {
        assert!(folder.read(report).contains("Shard 2/3 is missing"));
    }
    folder.run("report -o merged --overwrite 1 2 3").expect(1, &["Fail dEQP-VK.c.fail"]);
    assert!(folder.read("merged/report.html").contains("<img"));

    folder.run("report -o other 1 2 2").expect(2, &["shard 2/3 is in both"]);
    folder.run("report -o 1 --overwrite 1 2 3").expect(2, &["both a shard and the output"]);
    folder.deqp("-o filtered --shard 2/3 --filter pass").expect(0, &[]);
    folder.run("report -o other 1 filtered 3").expect(2, &["not parts of one run"]);
    folder.write("2/journal.jsonl", "");
    folder.run("report -o other 1 2 3").expect(2, &["Shard 2/3 is unfinished"]);
}

#[test]
fn compare_lists_what_changed() {
    let folder = Folder::new();
    folder.list(&["a.fail", "b.pass", "c.pass", "d.skip"]);
    folder.deqp("-o after").expect(1, &[]);
    let before = ["a.fail,Pass", "b.pass,Crash", "c.pass,Pass", "d.skip,Pass", "e.pass,Pass"];
    folder.write("before/results.csv", before.map(|row| format!("dEQP-VK.{row},0.1\n")).concat());

    folder.run("compare before after").expect(
        1,
        &[
            "Regression, Pass -> Fail (1):\n  dEQP-VK.a.fail: got",
            "Improvement, Crash -> Pass (1):\n  dEQP-VK.b.pass\n",
            "Change, Pass -> absent (1):\n  dEQP-VK.e.pass\n",
            "4 of 5 cases changed",
        ],
    );
    folder
        .run("compare --common --by-message before after")
        .expect(1, &["1  needs a feature", "3 of 4"]);
    folder.run("compare after after/results.csv").expect(0, &["0 of 4 cases changed"]);
    folder.run("compare after absent").expect(2, &["cannot read absent"]);
}

//! The `deqp` command, with a stand-in `deqp-vk` that crashes, hangs and flakes.

use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use xml::reader::XmlEvent;

use crate::support::{Folder, MANIFEST, Ran, stand_in, table, untidy, wait_until};

fn list_rows(folder: &Folder, rows: &[(&str, &str)]) {
    folder.list(&Vec::from_iter(rows.iter().map(|row| row.0)));
}

#[test]
fn a_crash_or_a_hang_costs_one_case() {
    let rows = [
        ("a.0.pass", "Pass"),
        ("a.1.crash", "Crash"),
        ("a.2.crash", "Crash"),
        ("a.3.skip", "Skip"),
        ("a.4.hang", "Timeout"),
        ("a.5.flake", "Flake"),
        ("a.6.lost", "Crash"),
        ("a.7.noise", "Pass"),
        ("a.8.aftershock", "Crash"),
        ("b.0.unknown", "Missing"),
        ("b.1.fail", "Fail"),
        ("b.2.warn", "Warn"),
        ("b.3.poison", "Crash"),
        ("b.4.worsen", "Fail"),
        ("b.5.pass", "Pass"),
    ];
    for options in ["-j 1", "-j 3 --batch-size 4"] {
        let folder = Folder::new();
        list_rows(&folder, &rows);
        folder.deqp(&format!("-o out --timeout 1.5 {options}")).expect(
            1,
            &[
                "Crash dEQP-VK.a.1.crash: deqp-vk was killed by SIGABRT [the driver's last words]",
                "Missing dEQP-VK.b.0.unknown",
                "Fail, then Pass when run again",
            ],
        );
        assert_eq!(folder.statuses("out"), table(&rows));
        assert_eq!(folder.starts("a.4.hang"), 2);
    }
}

#[test]
fn a_failure_that_needs_its_neighbours_is_no_flake() {
    let folder = Folder::new();
    folder.list(&["a.0.taint", "a.1.tainted"]);
    folder.deqp("-o out -j 1").expect(1, &["Fail dEQP-VK.a.1.tainted: only after other cases"]);
}

#[test]
fn a_crash_on_the_way_out_is_not_lost() {
    let folder = Folder::new();
    folder.list(&["a.0.pass", "a.1.dirty_exit"]);
    folder.deqp("-o out -j 1").expect(1, &["SIGABRT after this case"]);
}

#[test]
fn mesas_files_set_the_expectations_however_they_are_saved() {
    let rows = [
        ("a.0.fail", "ExpectedFail"),
        ("a.1.crash", "ExpectedFail"),
        ("a.2.hang", "Skip"),
        ("a.3.fail", "KnownFlake"),
        ("a.4.pass", "Pass"),
    ];
    for save in [str::to_owned, untidy] {
        let folder = Folder::new();
        list_rows(&folder, &rows);
        folder.write("lists/inner.txt", save(&folder.read("cases.txt")));
        folder.write("cases.txt", save("lists/inner.txt\nTEST: dEQP-VK.a.4.pass\n"));
        folder.write("fails", save("dEQP-VK.a.0.fail,Fail\ndEQP-VK.a.1.crash, Crash # why\n"));
        folder.write("skips", save(".*\\.hang$\n"));
        folder.write("flakes", save("dEQP-VK.a.3\n"));
        folder.deqp("-o out --baseline fails --skips skips --flakes flakes").expect(0, &[]);
        assert_eq!(folder.statuses("out"), table(&rows));
        assert_eq!(folder.starts("a.2.hang"), 0);
    }
}

#[test]
fn a_stale_baseline_is_unexpected() {
    let folder = Folder::new();
    folder.list(&["a.pass"]);
    folder.write("fails", "dEQP-VK.a.pass,Fail\n");
    folder
        .deqp("-o out --baseline fails")
        .expect(1, &["UnexpectedImprovement(Pass) dEQP-VK.a.pass"]);
}

#[test]
fn a_filter_selects_by_pattern() {
    let folder = Folder::new();
    folder.list(&["a.pass", "b.fail", "c.pass", "d.pass"]);
    folder.deqp("-o out --filter ^dEQP-VK.[ab].p --filter VK.d").expect(0, &[]);
    assert_eq!(folder.statuses("out"), table(&[("a.pass", "Pass"), ("d.pass", "Pass")]));
}

#[test]
fn an_interrupted_run_keeps_what_it_finished_and_resumes() {
    for signal in [Signal::INT, Signal::KILL] {
        let folder = Folder::new();
        let rows = [
            ("a.0.pass", "Pass"),
            ("a.1.fail", "Fail"),
            ("a.2.gate", "Pass"),
            ("a.3.pass", "Pass"),
        ];
        list_rows(&folder, &rows);
        let mut command = folder.deqp_command("-o out -j 1");
        let mut runner = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the run reaches its gate", || {
            folder.starts("a.2.gate") > 0 && folder.read("out/journal.jsonl").contains("a.1.fail")
        });
        folder.deqp("-o out --overwrite").expect(2, &["another cts-runner is writing"]);
        kill_process(Pid::from_child(&runner), signal).unwrap();
        let code = runner.wait().unwrap().code();
        folder.write("open", "");
        if signal == Signal::INT {
            assert_eq!(code, Some(2));
            assert_eq!(folder.statuses("out"), table(&rows[..2]));
        } else {
            folder
                .write("out/journal.jsonl", folder.read("out/journal.jsonl") + "{\"name\":\"half");
        }

        folder.deqp("-o out --filter pass").expect(2, &["an interrupted run of other cases"]);
        folder.deqp("-o out").expect(1, &["Resuming: 2"]);
        assert_eq!(folder.statuses("out"), table(&rows));
        assert_eq!(folder.starts("a.0.pass"), 1);
    }
}

#[test]
fn earlier_results_are_replaced_only_on_request() {
    let folder = Folder::new();
    folder.list(&["a.pass"]);
    folder.deqp("-o out").expect(0, &[]);
    folder.list(&["b.pass"]);
    folder.deqp("-o out").expect(2, &["out holds a finished run", "--overwrite"]);
    assert_eq!(folder.statuses("out"), table(&[("a.pass", "Pass")]));
    folder.deqp("-o out --overwrite").expect(0, &[]);
    assert_eq!(folder.statuses("out"), table(&[("b.pass", "Pass")]));

    folder.write("foreign/results.csv", "kept");
    folder.deqp("-o foreign").expect(2, &["foreign holds earlier results"]);
    assert_eq!(folder.read("foreign/results.csv"), "kept");
}

#[test]
fn what_cannot_be_run_is_named() {
    let folder = Folder::new();
    folder.deqp("-o out").expect(2, &["cannot read cases.txt"]);
    folder.write("cases.txt", "# nothing\n");
    folder.deqp("-o out").expect(2, &["no case in cases.txt"]);
    folder.write("cases.txt", "cases.txt\n");
    folder.deqp("-o out").expect(2, &["in a circle"]);
    folder.list(&["a.pass", "a.*"]);
    folder.deqp("-o out").expect(2, &["cases.txt:2", "--filter"]);
    folder.list(&["a.unknown"]);
    folder.deqp("-o unknown").expect(2, &["dEQP-VK.a.unknown", "none of the selected cases"]);

    folder.list(&["a.pass"]);
    folder.deqp("-o out --filter nothing").expect(2, &["selection is empty", "nothing"]);
    folder.deqp("-o out --shard 2/2").expect(2, &["shard 2/2 is empty"]);
    folder.deqp("-o out --shard 0/2").expect(2, &["from 1 to N"]);
    folder.write("file", "a.pass\n(\n");
    folder.deqp("-o out --skips file").expect(2, &["file:2"]);
    folder.deqp("-o out --baseline file").expect(2, &["file:1", "name,Status"]);
    folder.write("file", "a.pass\n");
    folder.deqp("-o out --skips file").expect(2, &["--skips leaves none"]);

    let mut broken = folder.deqp_command("-o broken");
    broken.arg("--broken=yes");
    Ran::of(broken).expect(2, &["before it ran any case", "cannot find the test data"]);

    let run = |deqp: &std::path::Path, manifest: &std::path::Path| {
        let mut command = folder.command("deqp --caselist cases.txt -o out");
        command.arg("--deqp").arg(deqp).arg("--icd").arg(manifest);
        Ran::of(command)
    };
    run("absent".as_ref(), &MANIFEST).expect(2, &["there is no deqp-vk at absent"]);
    run(&stand_in(), "absent.json".as_ref()).expect(2, &["no driver manifest", "absent.json"]);
    folder.write("lost.json", cranepipe_harness::driver_manifest("./absent.so"));
    run(&stand_in(), "lost.json".as_ref()).expect(2, &["lost.json does not load"]);
    assert!(!folder.path("out").exists());
}

#[test]
fn names_and_logs_stay_text_in_the_reports() {
    let folder = Folder::new();
    folder.list(&["<i>&\"'.fail", "a.skip", "a.pass"]);
    folder.deqp("-o out").expect(1, &[]);

    let junit = folder.read("out/junit.xml");
    let mut elements = Vec::new();
    let mut texts = Vec::new();
    for event in xml::EventReader::from_str(&junit) {
        match event.unwrap() {
            XmlEvent::StartElement { name, attributes, .. } => {
                elements.push(name.local_name);
                texts.extend(attributes.into_iter().map(|attribute| attribute.value));
            }
            XmlEvent::Characters(text) => texts.push(text.trim().to_owned()),
            _ => {}
        }
    }
    let expected = "testsuites testsuite testcase failure testsuite testcase testcase skipped";
    assert_eq!(elements.join(" "), expected);
    for text in
        ["dEQP-VK.<i>&\"'.fail", "got <b> & \"\u{fffd}[31m\" ]]>", "the log of this case <script>"]
    {
        assert!(texts.iter().any(|found| found == text), "no {text:?} in {texts:?}");
    }

    let page = folder.read("out/report.html");
    assert!(
        page.contains("the log of this case &lt;script&gt;")
            && page.contains("dEQP-VK.&lt;i&gt;&amp;")
    );
    assert!(!page.contains("<script") && !page.contains("got <b>") && !page.contains("VK.<i>"));
    for title in ["Expected", "Actual", "Difference"] {
        assert!(page.contains(&format!(r#"<img alt="{title}" src="data:image/png;base64,iVBOR"#)));
    }
}

//! What the machine does to a run: signals, a full disk, and file names in other encodings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Folder, MANIFEST, Ran, table, wait_until};

const PASSING: &str = "#!amber\nBUFFER one DATA_TYPE int8 DATA 1 END\nEXPECT one IDX 0 EQ 1\n";

/// The same command, started by a shell that first runs `prelude`.
fn after_shell(prelude: &str, command: &Command) -> Command {
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(format!(r#"{prelude}; exec "$@""#)).arg("sh");
    shell.arg(command.get_program()).args(command.get_args());
    shell.current_dir(command.get_current_dir().unwrap());
    shell
}

fn start(mut command: Command) -> Child {
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// A process that nobody has waited for yet counts as ended.
fn is_running(id: &str) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{id}/status"));
    status.is_ok_and(|status| !status.contains("(zombie)"))
}

#[test]
fn a_signal_that_the_caller_ignores_does_not_end_the_run() {
    let folder = Folder::new();
    folder.list(&["a.0.gate", "a.1.pass"]);
    let mut runner = start(after_shell("trap '' HUP TERM", &folder.deqp_command("-o out -j 1")));
    wait_until("the run reaches its gate", || folder.starts("a.0.gate") > 0);
    for signal in [Signal::HUP, Signal::TERM] {
        kill_process(Pid::from_child(&runner), signal).unwrap();
    }
    folder.write("open", "");
    assert_eq!(runner.wait().unwrap().code(), Some(0));
    assert_eq!(folder.statuses("out"), table(&[("a.0.gate", "Pass"), ("a.1.pass", "Pass")]));
}

#[test]
fn nothing_that_a_killed_runner_started_lives_on() {
    let folder = Folder::new();
    folder.list(&["a.spawn"]);
    let mut command = folder.deqp_command("-o out");
    command.env("TMPDIR", folder.path(""));
    let mut runner = start(command);
    wait_until("the case has started its child", || folder.read("processes.txt").ends_with('\n'));
    let processes = folder.read("processes.txt");
    assert!(processes.split_whitespace().all(is_running));
    runner.kill().unwrap();
    runner.wait().unwrap();
    wait_until("both have ended", || !processes.split_whitespace().any(is_running));
}

#[test]
fn a_script_whose_outcome_cannot_be_saved_has_no_result_and_is_resumed() {
    let folder = Folder::new();
    // The pictures of the failure are too large for the limit below, and the reports of no result are not.
    folder.write(
        "noise.amber",
        "#!amber\nIMAGE noise FORMAT R8G8B8A8_UNORM DIM_2D WIDTH 128 HEIGHT 128 FILE BINARY noise.bin
        EXPECT noise IDX 0 0 SIZE 128 128 EQ_RGB 0 0 0\n",
    );
    let mut random = fastrand::Rng::with_seed(1);
    folder.write("noise.bin", Vec::from_iter((0..128 * 128 * 4).map(|_| random.u8(..))));
    let mut command = folder.command("amber -o out noise.amber --icd");
    command.arg(&*MANIFEST);
    Ran::of(after_shell("trap '' XFSZ; ulimit -f 32", &command))
        .expect(2, &["set TMPDIR", "0 of 1 results are saved"]);
    assert_eq!(folder.statuses("out"), table(&[]));
    Ran::of(command).expect(1, &["Fail noise.amber"]);
}

#[test]
fn a_case_that_fails_for_want_of_room_has_no_result_and_is_resumed() {
    let folder = Folder::new();
    folder.list(&["a.0.pass", "a.1.cramped"]);
    folder.deqp("-o out -j 1").expect(2, &["set TMPDIR", "1 of 2 results are saved"]);
    folder.write("open", "");
    folder.deqp("-o out -j 1").expect(0, &["Resuming: 1", "Pass: 2"]);
}

#[test]
fn a_missing_temporary_folder_is_named() {
    let folder = Folder::new();
    folder.list(&["a.pass"]);
    let mut command = folder.deqp_command("-o out");
    command.env("TMPDIR", "absent");
    Ran::of(command).expect(2, &["cannot write in absent", "set TMPDIR"]);
}

#[test]
fn scripts_whose_names_are_not_utf8_stay_apart() {
    let folder = Folder::new();
    let write = |name: &[u8], text: &str| {
        std::fs::write(folder.path("").join(OsStr::from_bytes(name)), text).unwrap()
    };
    write(b"caf\xe8.amber", &PASSING.replace("EQ 1", "EQ 2"));
    write(b"caf\xe9.amber", PASSING);
    write(b"caf%E9.amber", PASSING);
    write("café.amber".as_bytes(), PASSING);
    folder.amber(".").expect(1, &["Fail caf%E8.amber"]);
    let rows = [
        ("caf%E8.amber", "Fail"),
        ("caf%E9.amber", "Pass"),
        ("caf%25E9.amber", "Pass"),
        ("café.amber", "Pass"),
    ];
    assert_eq!(folder.statuses("out"), table(&rows));

    for row in [&b"caf%E8.amber,Fail"[..], b"caf\xe8.amber,Fail"] {
        folder.write("fails.txt", row);
        folder.amber("--baseline fails.txt .").expect(0, &["ExpectedFail: 1"]);
    }
}

#[test]
fn listed_cases_whose_names_are_not_utf8_stay_apart() {
    let folder = Folder::new();
    folder.write("cases.txt", b"dEQP-VK.\xe8.pass\ndEQP-VK.\xe9.pass\n");
    folder.deqp("-o out").expect(0, &[]);
    assert_eq!(folder.statuses("out"), table(&[("%E8.pass", "Pass"), ("%E9.pass", "Pass")]));
}

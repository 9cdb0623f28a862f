//! Runs a test's body in child processes, because the driver reads its settings once per process.
//!
//! A child is this test binary, run again on the current test. It repeats whatever the test does
//! before the call and exits after the body, so a test makes one such call, and makes it early.

use std::cell::Cell;
use std::fmt;
use std::io::Read;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use cranepipe_harness::{build_folder, write_atomically};

/// Each value of `CRANEPIPE_SIMD`, with the number of threads that it is tried with.
const WIDTHS_AND_THREADS: [(u32, u32); 3] = [(128, 1), (256, 2), (512, 7)];

/// Marks a process as a child, and names the file for what its body returns.
const RESULT_VARIABLE: &str = "CRANEPIPE_TEST_RESULT";

/// The environment and limits of a child.
#[derive(Clone, Debug)]
pub struct Settings {
    variables: Vec<(String, String)>,
    time_limit: Duration,
    memory_limit: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { variables: Vec::new(), time_limit: Duration::from_secs(120), memory_limit: None }
    }
}

impl Settings {
    pub fn variable(mut self, name: &str, value: impl ToString) -> Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    pub fn width(self, bits: u32) -> Self {
        self.variable("CRANEPIPE_SIMD", bits)
    }

    pub fn threads(self, count: u32) -> Self {
        self.variable("CRANEPIPE_THREADS", count)
    }

    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Caps the child's private writable memory, on Linux.
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the child")?;
        for (name, value) in &self.variables {
            write!(formatter, " {name}={value}")?;
        }
        Ok(())
    }
}

/// What a child that succeeded left behind.
#[derive(Debug)]
pub struct Outcome {
    /// What its body returned.
    pub bytes: Vec<u8>,
    pub stderr: String,
}

/// Whether the CPU has vectors of this width. If not, the test is reported as not run at it.
fn can_run(bits: u32) -> bool {
    let is_present = bits <= cranepipe_host::cpu_vector_bytes() * u8::BITS;
    if !is_present && std::env::var_os(RESULT_VARIABLE).is_none() {
        let thread = std::thread::current();
        let test = thread.name().unwrap_or("a test");
        // The test runner hides what a passing test prints with `eprintln!`, but not this.
        cranepipe_host::print_text(&format!(
            "NOT RUN at {bits} bits, which this CPU lacks: {test}\n"
        ));
    }
    is_present
}

/// The values of `CRANEPIPE_SIMD` that this CPU can run.
pub fn widths() -> impl Iterator<Item = u32> {
    WIDTHS_AND_THREADS.into_iter().map(|(bits, _)| bits).filter(|&bits| can_run(bits))
}

/// Settings that between them have each width that this CPU can run, and 1, 2 and 7 threads.
pub fn widths_and_threads() -> [Settings; 3] {
    WIDTHS_AND_THREADS.map(|(bits, threads)| {
        let settings = Settings::default().threads(threads);
        if can_run(bits) { settings.width(bits) } else { settings }
    })
}

/// Runs `body` at each vector width.
#[track_caller]
pub fn at_each_width(body: impl FnOnce()) {
    let settings: Vec<_> = widths().map(|bits| Settings::default().width(bits)).collect();
    in_children(&settings, without_result(body));
}

/// Runs `body` with each number of threads.
#[track_caller]
pub fn at_thread_counts(counts: &[u32], body: impl FnOnce()) {
    let settings: Vec<_> = counts.iter().map(|&count| Settings::default().threads(count)).collect();
    in_children(&settings, without_result(body));
}

/// Checks that `body` returns the same bytes at each width and with 1, 2 and 7 threads.
#[track_caller]
pub fn assert_same_bits_everywhere(body: impl FnOnce() -> Vec<u8>) {
    let settings = widths_and_threads();
    assert_same_bytes(&settings, &in_children(&settings, body));
}

/// Checks that the children that ran with `settings` all returned the same bytes.
#[track_caller]
pub fn assert_same_bytes(settings: &[Settings], outcomes: &[Outcome]) {
    let first = &outcomes[0].bytes;
    assert!(!first.is_empty(), "the body returned nothing to compare");
    for (other, outcome) in settings.iter().zip(outcomes) {
        let common =
            first.iter().zip(&outcome.bytes).take_while(|(left, right)| left == right).count();
        assert!(outcome.bytes == *first, "{other} differs from {} at byte {common}", settings[0]);
    }
}

/// Runs `body` in one child, and returns its standard error.
#[track_caller]
pub fn in_child(settings: Settings, body: impl FnOnce()) -> String {
    in_children(&[settings], without_result(body)).remove(0).stderr
}

/// Runs `body` in one child for each of `settings`. Panics if one fails, crashes or overruns.
#[track_caller]
pub fn in_children(settings: &[Settings], body: impl FnOnce() -> Vec<u8>) -> Vec<Outcome> {
    if let Some(path) = std::env::var_os(RESULT_VARIABLE) {
        write_atomically(path.as_ref(), &body()).expect("saving the result");
        std::process::exit(0);
    }
    thread_local!(static CALLED: Cell<bool> = const { Cell::new(false) });
    assert!(
        !CALLED.replace(true),
        "a test may start children once: list all the settings in one call"
    );
    let mut outcomes = Vec::new();
    for each in settings {
        outcomes.push(run_child(each));
    }
    outcomes
}

fn without_result(body: impl FnOnce()) -> impl FnOnce() -> Vec<u8> {
    || {
        body();
        Vec::new()
    }
}

#[track_caller]
fn run_child(settings: &Settings) -> Outcome {
    let thread = std::thread::current();
    let test = thread.name().expect("children are started from a test's own thread");
    let name = format!("{}-{}", std::process::id(), test.replace("::", "-"));
    let result = build_folder().expect("the build folder").join(name);
    let executable = std::env::current_exe().expect("the test binary");
    let mut command = match settings.memory_limit.filter(|_| cfg!(unix)) {
        None => Command::new(executable),
        Some(bytes) => {
            let mut command = Command::new("prlimit");
            command.arg(format!("--data={bytes}")).arg(executable);
            command
        }
    };
    command.args([test, "--exact", "--nocapture"]);
    command.env(RESULT_VARIABLE, &result).envs(settings.variables.iter().cloned());

    let (status, stderr) = run_with_limit(&mut command, settings.time_limit);
    match status {
        None => panic!("{settings} ran past {:?}:\n{stderr}", settings.time_limit),
        Some(status) => assert!(status.success(), "{settings} ended with {status}:\n{stderr}"),
    }
    let bytes = std::fs::read(&result).expect("the child reached its body");
    std::fs::remove_file(&result).expect("removing the child's result");
    Outcome { bytes, stderr }
}

/// The exit status, or none if the limit was reached, and the standard error.
fn run_with_limit(command: &mut Command, limit: Duration) -> (Option<ExitStatus>, String) {
    let mut child =
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().expect("starting the child");
    let mut pipe = child.stderr.take().expect("a pipe");
    let (closed, on_close) = mpsc::channel();
    let reader = std::thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).expect("reading from the child");
        closed.send(()).expect("the parent waits");
        bytes
    });
    let in_time = on_close.recv_timeout(limit).is_ok();
    if !in_time {
        child.kill().expect("stopping the child");
    }
    let status = child.wait().expect("waiting for the child");
    let stderr = reader.join().expect("the reader");
    (in_time.then_some(status), String::from_utf8_lossy(&stderr).into_owned())
}

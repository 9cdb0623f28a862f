//! A scratch folder in which to run the command, and ways to read what it leaves.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Our driver, or the one that `CRANEPIPE_TEST_ICD` names.
pub static MANIFEST: LazyLock<PathBuf> = LazyLock::new(|| {
    let named = std::env::var_os("CRANEPIPE_TEST_ICD").map(PathBuf::from);
    named.unwrap_or_else(|| cranepipe_harness::built_driver_manifest().unwrap())
});

pub const RUNNER: &str = env!("CARGO_BIN_EXE_cts-runner");

pub fn stand_in() -> PathBuf {
    let path = Path::new(RUNNER).with_file_name("examples/stand_in_deqp");
    assert!(path.exists(), "build the stand-in: cargo build -p cts-runner --examples");
    path
}

pub struct Folder(tempfile::TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub output: String,
}

impl Ran {
    pub fn of(mut command: Command) -> Self {
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { code: output.status.code(), output: text }
    }

    /// Checks the exit status, and that each piece of text was printed.
    #[track_caller]
    pub fn expect(&self, code: i32, pieces: &[&str]) {
        assert_eq!(self.code, Some(code), "{}", self.output);
        for piece in pieces {
            assert!(self.output.contains(piece), "no {piece:?} in:\n{}", self.output);
        }
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("with space ").tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        cranepipe_harness::write_atomically(&self.path(name), contents.as_ref()).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Writes `cases.txt`, with `dEQP-VK.` before each name.
    pub fn list(&self, cases: &[impl AsRef<str>]) {
        let lines = cases.iter().map(|case| format!("dEQP-VK.{}\n", case.as_ref()));
        self.write("cases.txt", lines.collect::<String>());
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(RUNNER);
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(self.command(arguments))
    }

    pub fn deqp_command(&self, arguments: &str) -> Command {
        let mut command = self.command(&format!("deqp --caselist cases.txt {arguments}"));
        command.arg("--deqp").arg(stand_in()).arg("--icd").arg(&*MANIFEST);
        command.arg("--").arg(format!("--state={}", self.0.path().display()));
        command
    }

    pub fn deqp(&self, arguments: &str) -> Ran {
        Ran::of(self.deqp_command(arguments))
    }

    pub fn amber(&self, arguments: &str) -> Ran {
        let mut command = self.command(&format!("amber --overwrite -o out {arguments}"));
        command.arg("--icd").arg(&*MANIFEST);
        Ran::of(command)
    }

    /// The statuses in an output folder's `results.csv`, by names without `dEQP-VK.`.
    pub fn statuses(&self, output: &str) -> BTreeMap<String, String> {
        let mut statuses = BTreeMap::new();
        for row in self.read(&format!("{output}/results.csv")).lines() {
            let [name, status, seconds] = row.split(',').collect::<Vec<_>>()[..] else {
                panic!("not a row: {row}");
            };
            assert!(seconds.parse::<f32>().unwrap() >= 0.0);
            let name = name.trim_start_matches("dEQP-VK.").to_owned();
            assert_eq!(statuses.insert(name, status.to_owned()), None, "{row} is repeated");
        }
        statuses
    }

    /// How often the stand-in has started a case.
    pub fn starts(&self, case: &str) -> usize {
        self.read("started.txt").lines().filter(|line| *line == format!("dEQP-VK.{case}")).count()
    }
}

/// Waits for another process to do something. The limit only turns a hang into a failure.
#[track_caller]
pub fn wait_until(what: &str, has_happened: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_happened() {
        assert!(Instant::now() < deadline, "still waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn table(rows: &[(&str, &str)]) -> BTreeMap<String, String> {
    rows.iter().map(|&(name, status)| (name.to_owned(), status.to_owned())).collect()
}

/// The text as an editor on Windows may save it.
pub fn untidy(text: &str) -> String {
    let lines = text.lines().map(|line| format!(" {line} \t\r\n\r\n"));
    format!("\u{feff}# A comment that ends in notes.txt\r\n{}", lines.collect::<String>())
}

//! One `deqp-vk` process: its command line, and the results read from its output as they come.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use deqp_runner::{RunnerStatus, TestStatus};
use regex::Regex;

use super::qpa;
use crate::child::{Child, Ending, Event, append_line, quote};
use crate::record::{Record, shorten_log};
use crate::scratch;
use crate::session::Job;

/// Between cases `deqp-vk` builds whole groups of tests, which is no one case's time.
const TIMEOUTS_BETWEEN_CASES: u32 = 5;
const MIN_LIMIT_BETWEEN_CASES: Duration = Duration::from_secs(60);

/// `deqp-vk`'s result codes (`qpTestLog.c`), with the status that deqp-runner gives each.
const RESULT_CODES: [(&str, TestStatus); 12] = [
    ("Pass", TestStatus::Pass),
    ("NotSupported", TestStatus::Skip),
    ("Fail", TestStatus::Fail),
    ("Pending", TestStatus::Fail),
    ("ResourceError", TestStatus::Fail),
    ("InternalError", TestStatus::Fail),
    ("QualityWarning", TestStatus::Warn),
    ("CompatibilityWarning", TestStatus::Warn),
    ("Waiver", TestStatus::Warn),
    ("Crash", TestStatus::Crash),
    ("DeviceLost", TestStatus::Crash),
    ("Timeout", TestStatus::Timeout),
];

/// Not anchored, because a driver may have written part of a line just before.
static RESULT_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let codes = RESULT_CODES.map(|(code, _)| code).join("|");
    Regex::new(&format!(r"  ({codes}) \((.*?)\)?$")).expect("the pattern is valid")
});

/// Whether an argument would take over what the runner must control.
pub fn is_reserved(argument: &str) -> bool {
    let name = argument.split('=').next().unwrap_or_default();
    name.starts_with("--deqp-case")
        || matches!(name, "-n" | "-f" | "-q" | "--quiet" | "--deqp-runmode")
        || matches!(name, "--deqp-log-filename" | "--deqp-stdin-caselist")
}

/// How much `deqp-vk` logs. Pictures are slow to write, so only a failure's second run has them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Brief,
    Full,
}

pub struct Invocation<'a> {
    pub program: &'a Path,
    pub arguments: &'a [String],
    pub detail: Detail,
    pub job: &'a Job<'a>,
}

/// How a process ended.
pub struct Exit {
    pub ending: Ending,
    /// Whether it reached the end of its list.
    pub completed: bool,
    /// What it printed after its last case.
    pub output: String,
}

impl Exit {
    /// The result of a case that the process died trying to reach.
    pub fn blame(self, name: &str, job: &Job<'_>) -> Record {
        let status = if is_orderly(self.ending) {
            RunnerStatus::Missing
        } else {
            job.expectations.judge(name, fatal_status(self.ending))
        };
        let cause = format!("deqp-vk {} before the case began", self.ending.describe());
        let message = quote(&cause, self.output.lines().last());
        Record { log: self.output, ..Record::new(name, status, message) }
    }
}

/// Whether `deqp-vk` ended of its own accord: with 0 if every case passed, and else with 1.
fn is_orderly(ending: Ending) -> bool {
    matches!(ending.code(), Some(0 | 1))
}

fn fatal_status(ending: Ending) -> TestStatus {
    match ending {
        Ending::Exited(_) => TestStatus::Crash,
        Ending::TimedOut => TestStatus::Timeout,
    }
}

struct RunningCase {
    name: String,
    start: Instant,
}

impl Invocation<'_> {
    /// Runs one process on `remaining`, and takes out the cases that get a result.
    pub fn run(
        &self,
        remaining: &mut BTreeSet<String>,
        report: &mut dyn FnMut(Record) -> Result<()>,
    ) -> Result<Exit> {
        let log_path = self.job.scratch.path().join("log.qpa");
        let mut child = Child::spawn(self.command(remaining, &log_path)?)?;
        let mut explained: HashMap<String, Record> = HashMap::new();
        let mut finish = |record: Record| {
            if !matches!(record.status, RunnerStatus::Pass | RunnerStatus::Skip) {
                self.job.scratch.check_room()?;
            }
            if record.status.should_save_logs(true) || record.status == RunnerStatus::Warn {
                explained.insert(record.name.clone(), record.clone());
            }
            report(record)
        };

        let between_cases =
            (TIMEOUTS_BETWEEN_CASES * self.job.timeout).max(MIN_LIMIT_BETWEEN_CASES);
        let mut deadline = Instant::now() + between_cases;
        let mut running: Option<RunningCase> = None;
        let mut last: Option<RunningCase> = None;
        let mut output = String::new();
        let mut completed = false;
        let ending = loop {
            let line = match child.next(deadline)? {
                Event::Line(line) => line,
                Event::Ended(ending) => break ending,
            };
            if let Some(name) = started_case(&line) {
                if let Some(case) = running.take() {
                    let message = "deqp-vk printed no result";
                    finish(self.record(&case, TestStatus::Crash, message, &output))?;
                }
                output.clear();
                let start = Instant::now();
                running = remaining.take(name).map(|name| RunningCase { name, start });
                deadline = start + self.job.timeout;
            } else if let Some((status, message)) = parse_result(&line)
                && let Some(case) = running.take()
            {
                finish(self.record(&case, status, message, &output))?;
                output.clear();
                last = Some(case);
                let limit = if remaining.is_empty() { self.job.timeout } else { between_cases };
                deadline = Instant::now() + limit;
            } else if line == "DONE!" && running.is_none() {
                completed = true;
                deadline = Instant::now() + self.job.timeout;
            } else {
                append_line(&mut output, &line);
            }
        };

        if let Some(case) = running {
            let message = format!("deqp-vk {}", ending.describe());
            finish(self.record(&case, fatal_status(ending), &message, &output))?;
        } else if let Some(case) = last
            && !is_orderly(ending)
        {
            // A crash between cases must not be lost, and the last case is the best suspect.
            let message = format!("deqp-vk {} after this case", ending.describe());
            finish(self.record(&case, fatal_status(ending), &message, &output))?;
        }

        if !completed {
            self.job.scratch.check_room()?;
        }

        // The log is whole only now, so the cases that need it are reported again.
        let is_wanted = |name: &str| explained.contains_key(name);
        let logs = if explained.is_empty() { Vec::new() } else { qpa::read(&log_path, is_wanted)? };
        for (name, log) in logs {
            if let Some(mut record) = explained.remove(&name) {
                record.log += &log.text;
                shorten_log(&mut record.log);
                record.pictures = log.pictures;
                report(record)?;
            }
        }
        Ok(Exit { ending, completed, output })
    }

    fn record(&self, case: &RunningCase, status: TestStatus, text: &str, output: &str) -> Record {
        let (message, log) = match status {
            TestStatus::Pass => (String::new(), ""),
            TestStatus::Skip => (text.to_owned(), ""),
            _ => {
                let first = output.lines().next().filter(|&line| line != "Test run totals:");
                (quote(text, first), output)
            }
        };
        let status = self.job.expectations.judge(&case.name, status);
        Record {
            seconds: case.start.elapsed().as_secs_f32(),
            log: log.to_owned(),
            ..Record::new(&case.name, status, message)
        }
    }

    fn command(&self, cases: &BTreeSet<String>, log_path: &Path) -> Result<Command> {
        let list_path = self.job.scratch.path().join("cases.txt");
        let list: String = cases.iter().flat_map(|name| [name, "\n"]).collect();
        std::fs::write(&list_path, list)
            .and_then(|()| std::fs::write(log_path, ""))
            .with_context(scratch::unusable)?;

        let detailed = match self.detail {
            Detail::Brief => "disable",
            Detail::Full => "enable",
        };
        // The cache of compiled shaders cannot be shared by processes that run at once.
        let cache_path = self.job.scratch.path().join("shaders.cache");
        let defaults = [
            ("--deqp-caselist-file", list_path.as_os_str()),
            ("--deqp-log-filename", log_path.as_os_str()),
            ("--deqp-log-images", detailed.as_ref()),
            ("--deqp-log-shader-sources", detailed.as_ref()),
            ("--deqp-log-flush", detailed.as_ref()),
            ("--deqp-shadercache-filename", cache_path.as_os_str()),
            ("--deqp-shadercache-truncate", "disable".as_ref()),
        ];
        let mut command = self.job.driver.command(self.program);
        command.args(self.arguments);
        for (option, value) in defaults {
            let mut given = self.arguments.iter();
            if !given.any(|argument| argument.split('=').next() == Some(option)) {
                command.arg([option.as_ref(), value].join("=".as_ref()));
            }
        }
        if let Some(folder) = self.program.parent() {
            command.current_dir(folder);
        }
        Ok(command)
    }
}

fn started_case(line: &str) -> Option<&str> {
    line.strip_prefix("Test case '")?.strip_suffix("'..")
}

fn parse_result(line: &str) -> Option<(TestStatus, &str)> {
    let (_, [code, message]) = RESULT_LINE.captures(line)?.extract();
    let &(_, status) = RESULT_CODES.iter().find(|&&(known, _)| known == code)?;
    Some((status, message))
}

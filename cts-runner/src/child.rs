//! Runs a child process under a deadline, and reads its output line by line.

use std::io::{BufRead, BufReader, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::interrupt;
use crate::process_group::{ProcessGroup, cause_of_death};
use crate::record::shorten_log;

/// How soon an interruption, or the death of a child whose output stays open, is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long to wait for the rest of a dead process's output, if something else holds its pipe open.
const LAST_WORDS_LIMIT: Duration = Duration::from_secs(1);
const MAX_LINE_BYTES: u64 = 64 * 1024;
const BUFFERED_LINES: usize = 256;

pub enum Event {
    Line(String),
    Ended(Ending),
}

#[derive(Clone, Copy)]
pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
}

impl Ending {
    pub fn code(self) -> Option<i32> {
        match self {
            Self::Exited(status) if cause_of_death(status).is_none() => status.code(),
            _ => None,
        }
    }

    /// Completes a sentence whose subject is the process.
    pub fn describe(self) -> String {
        let Self::Exited(status) = self else {
            return "ran past the time limit".to_owned();
        };
        match cause_of_death(status) {
            Some(cause) => format!("was killed by {cause}"),
            None => format!("exited with status {}", status.code().unwrap_or_default()),
        }
    }
}

/// A running process. Dropping it kills the process and all that it started.
pub struct Child {
    process: std::process::Child,
    lines: Receiver<String>,
    group: ProcessGroup,
}

impl Child {
    /// Both output streams share one pipe, so that a driver's message stays with its case.
    pub fn spawn(mut command: Command) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        // In a group of its own, the child does not take our Ctrl-C for a crash.
        let group = ProcessGroup::new()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        let process = group
            .spawn(&mut command)
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let (sender, lines) = sync_channel(BUFFERED_LINES);
        std::thread::spawn(move || {
            let mut reader = BufReader::new(reader);
            let mut bytes = Vec::new();
            while let Ok(1..) = (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes) {
                let line = String::from_utf8_lossy(&bytes).trim_end().to_owned();
                bytes.clear();
                if sender.send(line).is_err() {
                    break;
                }
            }
        });
        Ok(Self { process, lines, group })
    }

    /// Waits for the next line or the end. Fails if the run is interrupted.
    pub fn next(&mut self, deadline: Instant) -> Result<Event> {
        loop {
            interrupt::check()?;
            let Some(remaining) = deadline.checked_duration_since(Instant::now()) else {
                self.stop()?;
                return Ok(Event::Ended(Ending::TimedOut));
            };
            match self.lines.recv_timeout(remaining.min(POLL_INTERVAL)) {
                Ok(line) => return Ok(Event::Line(line)),
                Err(_) if self.process.try_wait()?.is_some() => {
                    let status = self.stop()?;
                    // The last words may still be on their way from the pipe.
                    return Ok(match self.lines.recv_timeout(LAST_WORDS_LIMIT) {
                        Ok(line) => Event::Line(line),
                        Err(_) => Event::Ended(Ending::Exited(status)),
                    });
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    }

    /// Runs a command to its end, and returns its output.
    pub fn run(command: Command, limit: Duration) -> Result<(Ending, String)> {
        let mut child = Self::spawn(command)?;
        let deadline = Instant::now() + limit;
        let mut output = String::new();
        loop {
            match child.next(deadline)? {
                Event::Line(line) => append_line(&mut output, &line),
                Event::Ended(ending) => return Ok((ending, output)),
            }
        }
    }

    fn stop(&mut self) -> Result<ExitStatus> {
        self.group.kill();
        // In case it has left the group. This fails only when it has already ended.
        let _ = self.process.kill();
        Ok(self.process.wait()?)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

/// Adds a line to a log that may not grow without bound. Blank lines are dropped.
pub fn append_line(log: &mut String, line: &str) {
    if !line.is_empty() {
        log.push_str(line);
        log.push('\n');
        shorten_log(log);
    }
}

/// Adds a line that the process printed, which is often the driver saying what is wrong.
pub fn quote(message: &str, line: Option<&str>) -> String {
    const MAX_CHARACTERS: usize = 240;
    let Some(line) = line else { return message.to_owned() };
    let line: String = line.trim().chars().take(MAX_CHARACTERS).collect();
    format!("{message} [{line}]")
}

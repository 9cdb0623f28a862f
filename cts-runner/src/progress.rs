//! Shows how far a run has come: a bar on a terminal, and a plain line now and then in a log.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use deqp_runner::{ResultCounts, RunnerStatus};
use indicatif::{FormattedDuration, ProgressBar, ProgressStyle};

use crate::terminal::say;

pub struct Progress {
    bar: Option<ProgressBar>,
    /// Only the statuses that occur, so a dozen entries at most.
    statuses: Vec<(RunnerStatus, u32)>,
    total: usize,
    done: usize,
    /// Cases that took none of this process's time, and so say nothing of its pace.
    done_at_start: usize,
    start: Instant,
    next_line: Duration,
}

impl Progress {
    const FIRST_LINE: Duration = Duration::from_secs(10);
    const LINE_INTERVAL: Duration = Duration::from_secs(30);

    pub fn new(total: usize, finished: impl Iterator<Item = RunnerStatus>) -> Self {
        let bar = std::io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{bar:24} {wide_msg}");
            ProgressBar::new(total as u64)
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        let mut progress = Self {
            bar: bar.filter(|bar| !bar.is_hidden()),
            statuses: Vec::new(),
            total,
            done: 0,
            done_at_start: 0,
            start: Instant::now(),
            next_line: Self::FIRST_LINE,
        };
        for status in finished {
            progress.count(status, None);
        }
        progress.done_at_start = progress.done;
        progress
    }

    pub fn count(&mut self, status: RunnerStatus, replaced: Option<RunnerStatus>) {
        *self.tally(status) += 1;
        match replaced {
            Some(replaced) => *self.tally(replaced) -= 1,
            None => self.done += 1,
        }
    }

    fn tally(&mut self, status: RunnerStatus) -> &mut u32 {
        let known = self.statuses.iter().position(|&(counted, _)| counted == status);
        let index = known.unwrap_or_else(|| {
            self.statuses.push((status, 0));
            self.statuses.len() - 1
        });
        let (_, count) = &mut self.statuses[index];
        count
    }

    /// Called several times a second, whether or not a case has finished.
    pub fn show(&mut self) {
        if let Some(bar) = &self.bar {
            bar.set_position(self.done as u64);
            bar.set_message(self.line());
        } else if self.start.elapsed() >= self.next_line {
            self.next_line = self.start.elapsed() + Self::LINE_INTERVAL;
            say(&self.line());
        }
    }

    fn line(&self) -> String {
        let mut counts = ResultCounts::new();
        for &(status, number) in &self.statuses {
            for _ in 0..number {
                counts.increment(status);
            }
        }
        let elapsed = self.start.elapsed();
        let mut times = FormattedDuration(elapsed).to_string();
        if self.done > self.done_at_start {
            let ratio = (self.total - self.done) as f64 / (self.done - self.done_at_start) as f64;
            times += &format!(", {} left", FormattedDuration(elapsed.mul_f64(ratio)));
        }
        format!("{}/{} in {times}. {counts}", self.done, self.total)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

//! What every run does, whatever its tests are: select the cases, resume, spread the work over
//! jobs, save each result as it comes, and report.

use std::collections::BTreeSet;

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use deqp_runner::RunnerStatus;

use crate::description::{RunDescription, digest};
use crate::driver::Driver;
use crate::expectations::Expectations;
use crate::options::RunOptions;
use crate::progress::Progress;
use crate::record::Record;
use crate::scratch::Scratch;
use crate::shard::Shard;
use crate::store::Store;
use crate::terminal::{counted, say};
use crate::verdict::Verdict;
use crate::{interrupt, output};

const REFRESH_INTERVAL: Duration = Duration::from_millis(200);

/// A kind of test.
pub trait Suite: Sync {
    const NAME: &str;

    /// Whatever must be unchanged for an interrupted run to carry on.
    fn settings(&self) -> Vec<String>;

    /// Cuts sorted cases into the pieces that one job runs in one go.
    fn batches<'a>(&self, cases: &'a [String], jobs: usize) -> Vec<&'a [String]>;

    /// Reports every case of the batch to the job, or fails, which ends the run.
    fn run_batch(&self, batch: &[String], job: &Job<'_>) -> Result<()>;
}

/// One of the threads that run batches.
pub struct Job<'a> {
    pub driver: &'a Driver,
    pub expectations: &'a Expectations,
    pub timeout: Duration,
    /// A folder of this job's own, removed at the end of the run.
    pub scratch: Scratch,
    results: Sender<Record>,
}

impl Job<'_> {
    pub fn report(&self, record: Record) -> Result<()> {
        // The receiver goes only when the run is being stopped.
        (self.results.send(record)).map_err(|_| anyhow!("interrupted"))
    }
}

pub fn run<S: Suite>(suite: &S, listed: BTreeSet<String>, options: &RunOptions) -> Result<Verdict> {
    let start = Instant::now();
    let expectations = Expectations::read(options)?;
    let selected = select(listed, options, &expectations)?;
    let selection = digest(&selected);
    let selected_count = selected.len();
    let cases = options.shard.take(selected);
    ensure!(
        !cases.is_empty(),
        "shard {} is empty: the selection has only {selected_count} cases",
        options.shard
    );

    interrupt::catch_signals()?;
    let driver = Driver::load(options.icd.as_deref())?;
    let mut settings = suite.settings();
    settings.push(driver.identity());
    let description = RunDescription {
        suite: S::NAME.to_owned(),
        device: driver.device.clone(),
        selection,
        settings: Some(digest(settings.into_iter().chain(expectations.describe()))),
        shard: options.shard,
        cases: cases.len(),
        finished: false,
    };
    let mut store = Store::open(&options.output, description, options.overwrite)?;
    let total = cases.len();
    announce(total, store.records().len(), options.shard, &driver);

    let mut pending = Vec::new();
    for name in cases {
        if (store.records().get(&name)).is_some_and(|record| !record.unconfirmed) {
            continue;
        }
        if expectations.skips(&name) {
            store.add(Record::new(&name, RunnerStatus::Skip, "listed in --skips"))?;
        } else {
            pending.push(name);
        }
    }

    let work = Work { options, driver: &driver, expectations: &expectations };
    let outcome = work.run(suite, &pending, total, &mut store);
    let done = store.records().len();
    let mut gaps = Vec::new();
    if outcome.is_err() {
        gaps.push(format!("The run stopped after {done} of {total} cases."));
    }
    let records = store.close(&gaps)?;
    let verdict = output::print_summary(&records, &options.output, options.summary.limit());
    outcome.map_err(|error| {
        anyhow!(
            "{error:#}\n{done} of {total} results are saved; run the same command again to resume"
        )
    })?;
    say(&format!("Took {:.1} s.", start.elapsed().as_secs_f32()));
    ensure!(
        (records.values()).any(|record| record.status != RunnerStatus::Missing),
        "the test program has none of the selected cases"
    );
    Ok(verdict)
}

fn select(
    listed: BTreeSet<String>,
    options: &RunOptions,
    expectations: &Expectations,
) -> Result<Vec<String>> {
    let listed_count = listed.len();
    let filter = deqp_runner::parse_regex_set(&options.filter).context("bad --filter")?;
    let selected: Vec<String> =
        (listed.into_iter()).filter(|name| filter.is_empty() || filter.is_match(name)).collect();
    ensure!(
        !selected.is_empty(),
        "the selection is empty: none of the {listed_count} cases matches --filter {}",
        options.filter.join(" or ")
    );
    ensure!(
        !selected.iter().all(|name| expectations.skips(name)),
        "the selection is empty: --skips leaves none of its {} cases",
        selected.len()
    );
    Ok(selected)
}

fn announce(total: usize, saved: usize, shard: Shard, driver: &Driver) {
    let part = match shard {
        Shard::WHOLE => String::new(),
        _ => format!(" (shard {shard})"),
    };
    let cases = counted(total, "case");
    say(&format!("Running {cases}{part} on {}", driver.device));
    if saved > 0 {
        say(&format!("Resuming: {saved} already have a result"));
    }
}

struct Work<'a> {
    options: &'a RunOptions,
    driver: &'a Driver,
    expectations: &'a Expectations,
}

impl Work<'_> {
    /// Runs the batches on several jobs, while this thread saves the results.
    fn run(
        &self,
        suite: &impl Suite,
        cases: &[String],
        total: usize,
        store: &mut Store,
    ) -> Result<()> {
        let batches = suite.batches(cases, self.options.jobs());
        let jobs = self.options.jobs().min(batches.len());
        let queue = Mutex::new(batches.into_iter());
        let next_batch = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        // Only the first error is the cause; it makes the other jobs fail as interrupted.
        let first_error = std::sync::OnceLock::new();
        let stop = |error: anyhow::Error| {
            let _ = first_error.set(error);
            interrupt::request();
        };
        let run_job = |results| -> Result<()> {
            let job = Job {
                driver: self.driver,
                expectations: self.expectations,
                timeout: self.options.timeout,
                scratch: Scratch::new()?,
                results,
            };
            while let Some(batch) = next_batch() {
                suite.run_batch(batch, &job)?;
            }
            Ok(())
        };

        let saved = store.records().values().map(|record| record.status);
        let mut progress = Progress::new(total, saved);
        let (sender, receiver) = channel::<Record>();
        std::thread::scope(|scope| {
            for results in vec![sender; jobs] {
                scope.spawn(|| run_job(results).map_err(stop));
            }
            let mut shown = Instant::now();
            loop {
                match receiver.recv_timeout(REFRESH_INTERVAL) {
                    Ok(record) => {
                        let status = record.status;
                        match store.add(record) {
                            Ok(old) => progress.count(status, old.map(|old| old.status)),
                            Err(error) => break stop(error),
                        }
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
                if shown.elapsed() >= REFRESH_INTERVAL {
                    shown = Instant::now();
                    progress.show();
                }
            }
        });
        first_error.into_inner().map_or(Ok(()), Err)
    }
}

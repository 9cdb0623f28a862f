//! The `deqp` command: runs `deqp-vk` in batches, so that a crash or a hang costs one case, and
//! runs failures again to tell them from flakes.

mod process;
mod qpa;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use deqp_runner::RunnerStatus;

use crate::lists;
use crate::options::DeqpOptions;
use crate::record::Record;
use crate::session::{self, Job, Suite};
use crate::verdict::Verdict;
use process::{Detail, Invocation};

/// Enough batches that no job is left with much to do after the others have finished.
const BATCHES_PER_JOB: usize = 6;
/// Below this, starting processes takes longer than running cases.
const MIN_BATCH_SIZE: usize = 16;
const MAX_BATCH_SIZE: usize = 2000;
/// A case that every `deqp-vk` has, and that needs nothing of the driver.
const TRIVIAL_CASE: &str = "dEQP-VK.info.build";

pub fn run(options: &DeqpOptions) -> Result<Verdict> {
    ensure!(options.deqp.is_file(), "there is no deqp-vk at {}", options.deqp.display());
    if let Some(argument) = options.arguments.iter().find(|given| process::is_reserved(given)) {
        bail!("{argument} cannot be passed to deqp-vk: the runner chooses its cases and output");
    }
    let cases = lists::read_cases(&options.caselist)?;
    let names = options.caselist.iter().map(|path| path.to_string_lossy());
    ensure!(
        !cases.is_empty(),
        "the selection is empty: there is no case in {}",
        names.collect::<Vec<_>>().join(" or ")
    );
    // Unlike the runner's own processes, deqp-vk cannot open a driver directly.
    cranepipe_harness::loader()?;
    ensure!(
        !cranepipe_harness::loader_ignores_environment(),
        "the Vulkan loader lets no elevated process choose its driver: use a prompt that is not elevated"
    );
    let suite = Deqp {
        // Through any link, because it runs in the folder that holds its data.
        program: dunce::canonicalize(&options.deqp)?,
        arguments: &options.arguments,
        batch_size: options.batch_size,
    };
    session::run(&suite, cases, &options.run)
}

struct Deqp<'a> {
    program: PathBuf,
    arguments: &'a [String],
    batch_size: Option<NonZeroUsize>,
}

impl Suite for Deqp<'_> {
    const NAME: &'static str = "deqp";

    fn settings(&self) -> Vec<String> {
        [&[self.program.display().to_string()], self.arguments].concat()
    }

    /// A process spends up to many seconds building each top-level group that it enters. So a
    /// batch is a run of neighbours, and ends with a group where it can.
    fn batches<'a>(&self, mut cases: &'a [String], jobs: usize) -> Vec<&'a [String]> {
        let share = match jobs {
            1 => cases.len(),
            _ => cases.len().div_ceil(jobs.saturating_mul(BATCHES_PER_JOB)),
        };
        let smallest = MIN_BATCH_SIZE.min(cases.len().div_ceil(jobs)).max(1);
        let size = (self.batch_size).map_or(share.clamp(smallest, MAX_BATCH_SIZE), usize::from);
        let mut batches = Vec::new();
        while cases.len() > size {
            let group = |index: usize| cases[index].split('.').nth(1);
            // Ending with a group is worth a batch as small as a third of the size.
            let mut ends = (size.div_ceil(3)..=size).rev();
            let end = ends.find(|&end| group(end - 1) != group(end));
            let (batch, rest) = cases.split_at(end.unwrap_or(size));
            batches.push(batch);
            cases = rest;
        }
        if !cases.is_empty() {
            batches.push(cases);
        }
        batches
    }

    fn run_batch(&self, batch: &[String], job: &Job<'_>) -> Result<()> {
        let mut failures = BTreeMap::new();
        let mut fatal = BTreeSet::new();
        self.run_all(batch, Detail::Brief, job, &mut |mut record| {
            record.unconfirmed =
                !record.status.is_success() && record.status != RunnerStatus::Missing;
            if record.unconfirmed {
                failures.insert(record.name.clone(), record.clone());
            }
            job.report(record)
        })?;

        let names: Vec<String> = failures.keys().cloned().collect();
        let mut recovered = BTreeMap::new();
        self.run_all(&names, Detail::Full, job, &mut |second| {
            let Some(first) = failures.get(&second.name) else { return Ok(()) };
            if second.status.is_success() {
                recovered.insert(second.name, second.status);
                return Ok(());
            }
            recovered.remove(&second.name);
            if matches!(second.status, RunnerStatus::Crash | RunnerStatus::Timeout) {
                fatal.insert(second.name.clone());
            }
            job.report(confirm(first, second))
        })?;
        if recovered.is_empty() {
            return Ok(());
        }

        // A case that fails whenever it follows certain others is no flake.
        let company = Vec::from_iter(batch.iter().filter(|name| !fatal.contains(*name)).cloned());
        self.run_all(&company, Detail::Brief, job, &mut |third| {
            let name = &third.name;
            let Some((first, again)) = failures.get(name).zip(recovered.get(name)) else {
                return Ok(());
            };
            let (status, story) = if third.status.is_success() {
                (RunnerStatus::Flake, format!("{}, then {again} when run again", first.status))
            } else {
                (first.status, "only after other cases of its batch".to_owned())
            };
            let message = format!("{story}: {}", first.message);
            job.report(Record { status, message, unconfirmed: false, ..first.clone() })
        })
    }
}

impl Deqp<'_> {
    /// Starts processes until each case has a result. A case may be reported more than once, as
    /// more becomes known of it.
    fn run_all(
        &self,
        cases: &[String],
        detail: Detail,
        job: &Job<'_>,
        report: &mut dyn FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let mut remaining: BTreeSet<String> = cases.iter().cloned().collect();
        while !remaining.is_empty() {
            let before = remaining.len();
            let exit = self.invocation(detail, job).run(&mut remaining, report)?;
            if remaining.len() < before {
                continue;
            }
            if exit.completed {
                for name in &remaining {
                    report(Record::new(name, RunnerStatus::Missing, "deqp-vk has no such case"))?;
                }
                return Ok(());
            }
            // It died before its first case. Unless it always does, halving finds the culprits.
            self.check_that_it_starts(job)?;
            let remaining = Vec::from_iter(remaining);
            if let [name] = &remaining[..] {
                return report(exit.blame(name, job));
            }
            let (first, second) = remaining.split_at(remaining.len() / 2);
            self.run_all(first, detail, job, report)?;
            return self.run_all(second, detail, job, report);
        }
        Ok(())
    }

    fn check_that_it_starts(&self, job: &Job<'_>) -> Result<()> {
        let mut cases = BTreeSet::from([TRIVIAL_CASE.to_owned()]);
        let exit = (self.invocation(Detail::Brief, job)).run(&mut cases, &mut |_| Ok(()))?;
        ensure!(
            exit.completed || cases.is_empty(),
            "{} {} before it ran any case:\n{}",
            self.program.display(),
            exit.ending.describe(),
            exit.output.trim_end()
        );
        Ok(())
    }

    fn invocation<'a>(&'a self, detail: Detail, job: &'a Job<'a>) -> Invocation<'a> {
        Invocation { program: &self.program, arguments: self.arguments, detail, job }
    }
}

/// Joins two unexpected results of one case. Failing in two ways is no reason to excuse it.
fn confirm(first: &Record, second: Record) -> Record {
    if second.status == first.status {
        return second;
    }
    let status = first.status;
    let again = second.status;
    let message = format!("{status}, then {again} when run again: {}", first.message);
    Record { message, pictures: second.pictures, unconfirmed: false, ..first.clone() }
}

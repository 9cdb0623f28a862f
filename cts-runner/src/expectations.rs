//! What the user expects of each case: the baseline, the skips and the known flakes.

use std::collections::BTreeMap;

use anyhow::Result;
use deqp_runner::{RunnerStatus, TestStatus};
use regex::RegexSet;

use crate::lists;
use crate::options::RunOptions;

pub struct Expectations {
    baseline: BTreeMap<String, RunnerStatus>,
    skips: RegexSet,
    flakes: RegexSet,
}

impl Expectations {
    pub fn read(options: &RunOptions) -> Result<Self> {
        Ok(Self {
            baseline: lists::read_statuses(&options.baseline)?,
            skips: lists::read_patterns(&options.skips)?,
            flakes: lists::read_patterns(&options.flakes)?,
        })
    }

    pub fn skips(&self, name: &str) -> bool {
        self.skips.is_match(name)
    }

    pub fn judge(&self, name: &str, status: TestStatus) -> RunnerStatus {
        let expected = self.baseline.get(name).copied();
        let status = RunnerStatus::from_deqp(status).with_baseline(expected);
        if !status.is_success() && self.flakes.is_match(name) {
            RunnerStatus::KnownFlake
        } else {
            status
        }
    }

    /// Everything that decides a status, as text, to tell whether two runs expect the same.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        let rows = self.baseline.iter();
        let skips = self.skips.patterns().iter();
        let flakes = self.flakes.patterns().iter();
        rows.map(|(name, status)| format!("{name},{status}"))
            .chain(skips.map(|pattern| format!("skip {pattern}")))
            .chain(flakes.map(|pattern| format!("flake {pattern}")))
    }
}

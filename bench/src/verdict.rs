//! Decides whether a driver's output is right.

use std::fmt;

use anyhow::Result;

use crate::child::Run;
use crate::need::Skipped;
use crate::picture::Likeness;
use crate::workloads::Check;

#[derive(Clone)]
pub enum Verdict {
    Right,
    /// How near the picture is to the nearest of the other drivers'.
    Picture(Likeness),
    /// A picture with nothing to compare it to.
    Unchecked,
    Skipped(Skipped),
    Wrong(String),
}

impl Verdict {
    pub fn is_wrong(&self) -> bool {
        match self {
            Self::Right | Self::Unchecked | Self::Skipped(_) => false,
            Self::Picture(likeness) => likeness.margin() < 0.0,
            Self::Wrong(_) => true,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Right => write!(formatter, "right"),
            Self::Picture(Likeness { overall, worst_region }) => {
                let warning = if self.is_wrong() { "WRONG: " } else { "" };
                write!(formatter, "{warning}{overall:.1} dB, worst region {worst_region:.1}")
            }
            Self::Unchecked => write!(formatter, "unchecked: no peer"),
            Self::Skipped(skipped) => write!(formatter, "{skipped}"),
            Self::Wrong(reason) => write!(formatter, "WRONG: {reason}"),
        }
    }
}

/// The verdict on the run at `index`, among the runs of all drivers.
pub fn judge(check: Check, runs: &[Result<Run>], index: usize) -> Verdict {
    let output = match &runs[index] {
        Ok(run) => &run.output,
        Err(error) => {
            return match error.downcast_ref() {
                Some(&skipped) => Verdict::Skipped(skipped),
                None => Verdict::Wrong(format!("{error:#}")),
            };
        }
    };
    match check {
        Check::Reference(check) => check(output)
            .map_or_else(|error| Verdict::Wrong(format!("{error:#}")), |()| Verdict::Right),
        Check::Picture([width, _]) => (runs.iter().enumerate())
            .filter_map(|(other, run)| run.as_ref().ok().filter(|_| other != index))
            .map(|other| Likeness::between(output, &other.output, width))
            .max_by(|left, right| left.margin().total_cmp(&right.margin()))
            .map_or(Verdict::Unchecked, Verdict::Picture),
    }
}

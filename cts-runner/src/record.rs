//! The result of one case, with the evidence that explains it.

use std::collections::BTreeMap;

use deqp_runner::{ResultCounts, RunnerStatus};
use serde::{Deserialize, Serialize};

use crate::amber;
use crate::picture::Picture;

/// The results of a run, by the names of their cases.
pub type Records = BTreeMap<String, Record>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    #[serde(with = "status_text")]
    pub status: RunnerStatus,
    pub seconds: f32,
    /// One line that says why the case has this status.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pictures: Vec<Picture>,
    /// A failure that is still to be run again, to see whether it is a flake.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
}

impl Record {
    pub fn new(name: &str, status: RunnerStatus, message: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            status,
            seconds: 0.0,
            message: message.into(),
            log: String::new(),
            pictures: Vec::new(),
            unconfirmed: false,
        }
    }

    /// The message without the ` at file.cpp:123` that `deqp-vk` adds, to count like with like.
    pub fn reason(&self) -> &str {
        match self.message.rsplit_once(" at ") {
            Some((reason, place)) if place.contains("pp:") && !place.contains(' ') => reason,
            _ => &self.message,
        }
    }

    /// A script's folder, or the first two parts of a dEQP case's name.
    pub fn group(&self) -> &str {
        let name = self.name.as_str();
        if name.contains('/') || amber::is_script(name.as_ref()) {
            return name.rsplit_once('/').map_or(".", |(folder, _)| folder);
        }
        let dots = name.match_indices('.').take(2);
        dots.last().map_or(name, |(end, _)| &name[..end])
    }
}

pub fn count<'a>(records: impl IntoIterator<Item = &'a Record>) -> ResultCounts {
    let mut counts = ResultCounts::new();
    for record in records {
        counts.increment(record.status);
        counts.total += 1;
    }
    counts
}

/// Keeps the start and the end of a long log, where the set-up and the fault are.
pub fn shorten_log(log: &mut String) {
    const KEPT_AT_EACH_END: usize = 16 * 1024;
    if log.len() > 3 * KEPT_AT_EACH_END {
        let start = log.floor_char_boundary(KEPT_AT_EACH_END);
        let end = log.ceil_char_boundary(log.len() - KEPT_AT_EACH_END);
        log.replace_range(start..end, "\n[the middle of the log is left out]\n");
    }
}

mod status_text {
    use deqp_runner::RunnerStatus;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(status: &RunnerStatus, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(status)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<RunnerStatus, D::Error> {
        String::deserialize(input)?.parse().map_err(Error::custom)
    }
}

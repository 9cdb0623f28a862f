//! The process-wide times and counts that `CRANEPIPE_DEBUG=stats` prints at exit.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::sync::{Mutex, PerProcess};
use crate::{debug_settings, os, print_text};

/// What time is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Compiling,
    Compute,
    VertexWork,
    Rasterising,
    Shading,
    Transfers,
}

const ACTIVITY_NAMES: [&str; 6] =
    ["compiling", "compute", "vertex work", "rasterising", "shading", "transfers"];

/// Which of a shader's functions ran. A run is a chunk of a dispatch, or a list of fragments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    GeneralCompute,
    TunedCompute,
    /// Tuned code that accumulates into each worker's own copy of a buffer.
    TallyingCompute,
    GeneralFragment,
    TunedQuads,
    TunedBlocks,
}

const CODE_NAMES: [&str; 6] = [
    "general compute code",
    "tuned compute code",
    "tuned compute code with private tallies",
    "general fragment code",
    "tuned fragment code for quads",
    "tuned fragment code for blocks",
];
const PIPELINES_SHOWN: usize = 40;

static TOTALS: PerProcess<Totals> = PerProcess::new(Totals::default);

#[derive(Default)]
struct Totals {
    /// By [`Activity`].
    nanoseconds: [AtomicU64; ACTIVITY_NAMES.len()],
    /// By [`Code`].
    runs: [AtomicU64; CODE_NAMES.len()],
    functions: AtomicU64,
    code_bytes: AtomicU64,
    pipelines: Mutex<BTreeMap<String, Duration>>,
}

#[inline]
pub fn enabled() -> bool {
    debug_settings().stats
}

pub fn add(activity: Activity, time: Duration) {
    TOTALS.nanoseconds[activity as usize].fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
}

/// Charges time to a pipeline, known by its shaders and by its debug name unless that is empty. This takes
/// a lock, so sum small times first.
pub fn add_to_pipeline(name: &str, shaders: impl Display, time: Duration) {
    let label = match name {
        "" => shaders.to_string(),
        name => format!("{name:?}: {shaders}"),
    };
    *TOTALS.pipelines.lock().entry(label).or_default() += time;
}

/// Runs `task`, and charges its time to `activity` if statistics are on.
#[inline]
pub fn timed<T>(activity: Activity, task: impl FnOnce() -> T) -> T {
    let start = enabled().then(Instant::now);
    let result = task();
    if let Some(start) = start {
        add(activity, start.elapsed());
    }
    result
}

/// Counts a run of `code`, if statistics are on.
#[inline]
pub fn count_run(code: Code) {
    if enabled() {
        TOTALS.runs[code as usize].fetch_add(1, Ordering::Relaxed);
    }
}

/// Counts a function that has been installed.
pub fn count_function(bytes: usize) {
    TOTALS.functions.fetch_add(1, Ordering::Relaxed);
    TOTALS.code_bytes.fetch_add(bytes as u64, Ordering::Relaxed);
}

pub(crate) fn report_at_exit() {
    extern "C" fn print() {
        print_text(&TOTALS.report());
    }
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    if !REGISTERED.swap(true, Ordering::Relaxed) {
        os::at_exit(print);
    }
}

impl Totals {
    fn report(&self) -> String {
        let line = |name: &str, time: Duration| {
            format!("  {:>10.3} ms  {name}\n", time.as_secs_f64() * 1e3)
        };
        let mut text = String::from(
            "cranepipe: time by activity: elapsed for compute and transfers, else summed over threads\n",
        );
        for (name, nanoseconds) in ACTIVITY_NAMES.iter().zip(&self.nanoseconds) {
            text += &line(name, Duration::from_nanos(nanoseconds.load(Ordering::Relaxed)));
        }
        let functions = self.functions.load(Ordering::Relaxed);
        let bytes = self.code_bytes.load(Ordering::Relaxed);
        text += &format!("cranepipe: compiled {functions} functions into {bytes} bytes\n");
        for (name, runs) in CODE_NAMES.iter().zip(&self.runs) {
            text += &format!("  {:>8} runs  {name}\n", runs.load(Ordering::Relaxed));
        }

        let pipelines = self.pipelines.lock();
        let mut pipelines: Vec<_> = pipelines.iter().collect();
        pipelines.sort_by_key(|(_, time)| std::cmp::Reverse(**time));
        if !pipelines.is_empty() {
            text += "cranepipe: the most expensive pipelines\n";
        }
        let (shown, others) = pipelines.split_at(pipelines.len().min(PIPELINES_SHOWN));
        for (name, time) in shown {
            text += &line(name, **time);
        }
        if !others.is_empty() {
            let time = others.iter().map(|(_, time)| **time).sum();
            text += &line(&format!("{} more", others.len()), time);
        }
        text
    }
}

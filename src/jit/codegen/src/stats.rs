//! The process-wide times that `CRANEPIPE_DEBUG=stats` prints at exit.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::debug_settings;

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
const PIPELINES_SHOWN: usize = 10;

static NANOSECONDS: [AtomicU64; ACTIVITY_NAMES.len()] = [const { AtomicU64::new(0) }; _];
static FUNCTIONS: AtomicU64 = AtomicU64::new(0);
static CODE_BYTES: AtomicU64 = AtomicU64::new(0);
static PIPELINES: Mutex<BTreeMap<String, Duration>> = Mutex::new(BTreeMap::new());

#[inline]
pub fn enabled() -> bool {
    debug_settings().stats
}

pub fn add(activity: Activity, time: Duration) {
    NANOSECONDS[activity as usize].fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
}

/// Charges time to a pipeline's debug name. This takes a lock, so sum small times first.
pub fn add_to_pipeline(name: &str, time: Duration) {
    *PIPELINES.lock().entry(name.into()).or_default() += time;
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

pub(crate) fn count_function(bytes: usize) {
    FUNCTIONS.fetch_add(1, Ordering::Relaxed);
    CODE_BYTES.fetch_add(bytes as u64, Ordering::Relaxed);
}

pub(crate) fn report_at_exit() {
    extern "C" fn print() {
        // Nothing can be done about a closed standard error.
        let _ = std::io::stderr().write_all(report().as_bytes());
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler is a plain function, and the library is never unloaded.
    REGISTERED.call_once(|| unsafe {
        libc::atexit(print);
    });
}

fn report() -> String {
    let line = |text: &mut String, name: &str, time: Duration| {
        let _ = writeln!(text, "  {:>10.3} ms  {name}", time.as_secs_f64() * 1e3);
    };
    let mut text = String::from(
        "cranepipe: time by activity: elapsed for compute and transfers, else summed over threads\n",
    );
    for (name, time) in ACTIVITY_NAMES.iter().zip(&NANOSECONDS) {
        line(&mut text, name, Duration::from_nanos(time.load(Ordering::Relaxed)));
    }
    let [functions, bytes] = [&FUNCTIONS, &CODE_BYTES].map(|count| count.load(Ordering::Relaxed));
    let _ = writeln!(text, "cranepipe: compiled {functions} functions into {bytes} bytes");
    let pipelines = PIPELINES.lock();
    let mut pipelines: Vec<_> = pipelines.iter().collect();
    pipelines.sort_by_key(|(_, time)| std::cmp::Reverse(**time));
    if !pipelines.is_empty() {
        text.push_str("cranepipe: the most expensive pipelines\n");
    }
    for (name, time) in pipelines.into_iter().take(PIPELINES_SHOWN) {
        line(&mut text, name, *time);
    }
    text
}

//! Reads settings from the environment, and prints messages.

use std::fmt::Display;
use std::io::Write;
use std::num::NonZero;
use std::sync::OnceLock;

const MAX_THREADS: usize = 1024;

/// Writes one line to standard error. Unlike `eprintln!`, it survives a closed pipe.
pub fn print_message(text: impl Display) {
    let _ = std::io::stderr().write_all(format!("cranepipe: {text}\n").as_bytes());
}

/// The value of the environment variable `name`, if it is set and `parse` accepts it.
/// A value that it refuses gets one message, which says what is `valid`.
pub fn setting<T>(name: &str, valid: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let text = std::env::var_os(name)?;
    let text = text.to_string_lossy();
    if text.trim().is_empty() {
        return None;
    }
    let value = parse(text.trim());
    if value.is_none() {
        print_message(format_args!("ignoring {name}={text:?}: it must be {valid}"));
    }
    value
}

/// The cores that this process may use, by its affinity mask and its cgroup quota.
pub(crate) fn usable_cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZero::get))
}

pub(crate) fn thread_count() -> usize {
    let valid = format!("a whole number from 1 to {MAX_THREADS}");
    let parse = |text: &str| text.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
    setting("CRANEPIPE_THREADS", &valid, parse).unwrap_or_else(|| usable_cores().min(MAX_THREADS))
}

//! Reads settings from the environment.

use std::num::NonZero;
use std::path::PathBuf;

use crate::print_message;
use crate::sync::Lazy;

const MAX_THREADS: usize = 1024;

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

/// The path in the environment variable `name`, if it is set and not empty.
pub fn path_setting(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Reads the settings now, so that a bad one is reported at start-up. Each is reported once.
pub fn check_settings() {
    crate::vector_bytes();
    if debug_settings().stats {
        crate::stats::report_at_exit();
    }
}

/// The cores that this process may use, by its affinity mask and its cgroup quota.
fn usable_cores() -> usize {
    static CORES: Lazy<usize> =
        Lazy::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}

pub(crate) fn thread_count() -> usize {
    let valid = format!("a whole number from 1 to {MAX_THREADS}");
    let parse = |text: &str| text.parse().ok().filter(|count| (1..=MAX_THREADS).contains(count));
    setting("CRANEPIPE_THREADS", &valid, parse).unwrap_or_else(|| usable_cores().min(MAX_THREADS))
}

/// When a shader is compiled a second time, for speed. Its results are the same in each case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tuning {
    /// Once it has done enough work to repay the effort.
    #[default]
    WhenHot,
    /// Before it first runs.
    AtOnce,
    Never,
}

/// The words of `CRANEPIPE_DEBUG`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DebugSettings {
    /// Print each function's shader IR, after the passes.
    pub ir: bool,
    /// Print each function's Cranelift IR.
    pub clif: bool,
    /// Print each function's machine code.
    pub asm: bool,
    /// Name generated code for Linux `perf`.
    pub perf: bool,
    /// Print where the time went, at exit.
    pub stats: bool,
    pub tuning: Tuning,
}

impl DebugSettings {
    fn parse(text: &str) -> Option<Self> {
        let mut settings = Self::default();
        for word in text.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            match word.to_ascii_lowercase().as_str() {
                "ir" => settings.ir = true,
                "clif" => settings.clif = true,
                "asm" => settings.asm = true,
                "perf" => settings.perf = true,
                "stats" => settings.stats = true,
                "tuned" => settings.tuning = Tuning::AtOnce,
                "untuned" => settings.tuning = Tuning::Never,
                _ => return None,
            }
        }
        Some(settings)
    }
}

#[inline]
pub fn debug_settings() -> DebugSettings {
    const VALID: &str = "a comma-separated list of ir, clif, asm, perf, stats, tuned and untuned";
    static SETTINGS: Lazy<DebugSettings> =
        Lazy::new(|| setting("CRANEPIPE_DEBUG", VALID, DebugSettings::parse).unwrap_or_default());
    *SETTINGS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_words_may_have_spaces_and_capitals() {
        let expected = DebugSettings { ir: true, asm: true, ..Default::default() };
        assert_eq!(DebugSettings::parse("ir, ASM,"), Some(expected));
        assert_eq!(DebugSettings::parse("ir,assembly"), None);
    }
}

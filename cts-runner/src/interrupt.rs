//! One flag that asks every job to stop, raised by a signal or by an error that ends the run.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};

static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn catch_signals() -> Result<()> {
    let ignored = ignored_signals();
    let signals = [
        SIGINT,
        SIGTERM,
        #[cfg(unix)]
        signal_hook::consts::SIGHUP,
    ];
    for signal in signals {
        // A signal that the caller chose to ignore, as `nohup` does, stays ignored. That says nothing of
        // SIGINT, which a shell ignores unasked for every command that a script puts in the background.
        if signal != SIGINT && ignored & (1 << (signal - 1)) != 0 {
            continue;
        }
        signal_hook::flag::register(signal, Arc::clone(&STOP))
            .context("cannot install a signal handler")?;
    }
    Ok(())
}

/// A bit for each signal that this process ignores, from signal 1 up.
fn ignored_signals() -> u64 {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}

pub fn request() {
    STOP.store(true, Ordering::Relaxed);
}

/// Fails once a stop has been asked for.
pub fn check() -> Result<()> {
    ensure!(!STOP.load(Ordering::Relaxed), "interrupted");
    Ok(())
}

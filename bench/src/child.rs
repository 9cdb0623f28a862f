//! Runs one workload on one driver in this process, for a parent or a profiler.

use std::ffi::CString;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use cpu_time::ProcessTime;
use cranepipe_harness::{Gpu, Options};

use crate::need::{Need, Skipped};
use crate::workloads::{Timing, Workload};

/// How long a child may overrun before its driver counts as hung.
const PATIENCE: Duration = Duration::from_secs(120);

/// The exit status of a child whose driver lacks what the workload needs, as in Automake.
pub const SKIPPED_STATUS: i32 = 77;

pub struct Run {
    pub seconds: f64,
    /// The process's CPU time over the wall time, while the step is repeated. Else zero.
    pub busy_cores: f64,
    pub peak_bytes: u64,
    pub output: Vec<u8>,
}

impl Run {
    pub fn peak_mebibytes(&self) -> u64 {
        self.peak_bytes >> 20
    }
}

/// Repeats the step for `duration` and gives its median time. `on_first_result` is called between
/// the first step and the rest.
pub fn run(
    workload: &Workload,
    manifest: &Path,
    duration: Duration,
    validation: bool,
    on_first_result: impl FnOnce(),
) -> Result<Run> {
    // Programs that care for speed leave robustness off, and the peers are faster so.
    let gpu = Gpu::open(&Options {
        manifest: Some(manifest.into()),
        validation,
        robustness: false,
        known_extensions: false,
        extensions: Vec::from_iter(workload.need.and_then(Need::extension).map(CString::from)),
        ..Options::default()
    })?;
    if let Some(need) = workload.need
        && !need.is_met(&gpu)
    {
        bail!(Skipped(need));
    }
    let job = (workload.prepare)(&gpu)?;
    let timed_step = || {
        let start = Instant::now();
        (job.step)().map(|()| start.elapsed())
    };
    let mut time = timed_step()?;
    on_first_result();
    let mut busy_cores = 0.0;
    if workload.timing == Timing::Steady && !duration.is_zero() {
        let start = Instant::now();
        let cpu_start = ProcessTime::now();
        let mut times = Vec::new();
        while times.is_empty() || start.elapsed() < duration {
            times.push(timed_step()?);
        }
        busy_cores = cpu_start.elapsed().div_duration_f64(start.elapsed());
        times.sort();
        time = times[(times.len() - 1) / 2];
    }
    let peak_bytes = peak_resident_bytes()?;
    let output = (job.output)()?;
    let log = gpu.messages();
    drop((job, gpu));
    let messages = log.take();
    ensure!(messages.is_empty(), "the validation layer says:\n{}", messages.join("\n"));
    Ok(Run { seconds: time.as_secs_f64(), busy_cores, peak_bytes, output })
}

/// Reports to the parent on standard output: an empty line at the first result, then a line with
/// the seconds, the busy cores and the peak memory, then the output's bytes.
pub fn serve(
    workload: &Workload,
    manifest: &Path,
    duration: Duration,
    validation: bool,
) -> Result<()> {
    // A run that is not timed may be under an emulator.
    let patience = if duration.is_zero() { 30 * PATIENCE } else { PATIENCE };
    std::thread::spawn(move || {
        std::thread::sleep(duration + patience);
        eprintln!("no result after {patience:?}");
        std::process::exit(1);
    });
    let run = match run(workload, manifest, duration, validation, || println!()) {
        Err(error) if error.is::<Skipped>() => std::process::exit(SKIPPED_STATUS),
        result => result?,
    };
    println!("{} {} {}", run.seconds, run.busy_cores, run.peak_bytes);
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(&run.output)?;
    Ok(stdout.flush()?)
}

#[cfg(unix)]
fn peak_resident_bytes() -> Result<u64> {
    use anyhow::Context;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let field = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
    Ok(field.trim_end_matches("kB").trim().parse::<u64>()? * 1024)
}

#[cfg(windows)]
#[expect(unsafe_code, reason = "a call to the system")]
fn peak_resident_bytes() -> Result<u64> {
    use windows_sys::Win32::System::ProcessStatus::{
        GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS,
    };
    use windows_sys::Win32::System::Threading::GetCurrentProcess;
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the buffer has the size given.
    let has_worked = unsafe { GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size) } != 0;
    ensure!(has_worked, std::io::Error::last_os_error());
    Ok(counters.PeakWorkingSetSize as u64)
}

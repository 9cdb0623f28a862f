//! Measures a workload on several drivers, each in child processes of its own, in turns.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::child::{Run, SKIPPED_STATUS};
use crate::need::Skipped;
use crate::workloads::{Timing, Workload};

/// A start is short, and the first finds its files cold, so it is measured more often.
const STARTS_PER_ROUND: u32 = 5;

/// A driver, with settings for it.
#[derive(Clone, Debug)]
pub struct Driver {
    pub name: String,
    pub manifest: PathBuf,
    pub variables: Vec<(&'static str, String)>,
}

impl Driver {
    pub fn with(&self, variable: &'static str, value: usize) -> Self {
        let mut driver = self.clone();
        driver.variables.push((variable, value.to_string()));
        driver
    }
}

/// Parses `NAME=MANIFEST`, or a manifest alone, which is then named after its file.
impl FromStr for Driver {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, path) = match text.split_once('=') {
            Some((name, path)) if !name.contains('/') => (name, path),
            _ => (text.rsplit('/').next().unwrap_or(text).trim_end_matches(".json"), text),
        };
        let manifest = PathBuf::from(path);
        ensure!(manifest.is_file(), "there is no manifest at {path}");
        Ok(Self { name: name.into(), manifest, variables: Vec::new() })
    }
}

#[derive(Clone, Copy)]
pub struct Effort {
    /// How many processes each driver gets.
    pub rounds: u32,
    /// How long each process repeats the step. Zero runs it once.
    pub duration: Duration,
    pub validation: bool,
    /// Whether Mesa may keep compiled shaders on disk.
    pub shader_cache: bool,
}

/// For each driver, the least time and the most busy cores and memory of any round, or why it failed.
pub fn measure(workload: &Workload, drivers: &[Driver], effort: Effort) -> Vec<Result<Run>> {
    let rounds = match workload.timing {
        Timing::ProcessStart => effort.rounds * STARTS_PER_ROUND,
        _ => effort.rounds,
    };
    let mut results: Vec<_> =
        drivers.iter().map(|driver| run_child(workload, driver, effort)).collect();
    for _ in 1..rounds {
        for (driver, result) in drivers.iter().zip(&mut results) {
            let Ok(best) = result else { continue };
            match run_child(workload, driver, effort) {
                Ok(run) => {
                    best.seconds = best.seconds.min(run.seconds);
                    best.busy_cores = best.busy_cores.max(run.busy_cores);
                    best.peak_bytes = best.peak_bytes.max(run.peak_bytes);
                    best.output = run.output;
                }
                Err(error) => *result = Err(error),
            }
        }
    }
    results
}

fn run_child(workload: &Workload, driver: &Driver, effort: Effort) -> Result<Run> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([
        "child",
        workload.name,
        "--seconds",
        &effort.duration.as_secs_f64().to_string(),
        "--driver",
    ]);
    command
        .arg(std::path::absolute(&driver.manifest)?)
        .args(effort.validation.then_some("--validate"));
    command
        .env("MESA_SHADER_CACHE_DISABLE", (!effort.shader_cache).to_string())
        .envs(driver.variables.iter().cloned());

    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let mut reader = BufReader::new(child.stdout.take().context("no pipe")?);
    let mut figures = String::new();
    let mut output = Vec::new();
    reader.skip_until(b'\n')?;
    let until_first_result = start.elapsed();
    reader.read_line(&mut figures)?;
    reader.read_to_end(&mut output)?;
    let status = child.wait()?;
    if let Some(need) = workload.need
        && status.code() == Some(SKIPPED_STATUS)
    {
        bail!(Skipped(need));
    }
    ensure!(status.success(), "its process ended with {status}");

    let [seconds, busy_cores, peak_bytes] = figures.split_whitespace().collect::<Vec<_>>()[..]
    else {
        bail!("its process gave no figures");
    };
    let seconds = match workload.timing {
        Timing::ProcessStart => until_first_result.as_secs_f64(),
        _ => seconds.parse()?,
    };
    Ok(Run { seconds, busy_cores: busy_cores.parse()?, peak_bytes: peak_bytes.parse()?, output })
}

//! Runs the same workloads on several Vulkan drivers, checks the results and compares the times.

#![deny(unsafe_code)]

mod child;
mod compare;
mod embree;
mod machine;
mod measure;
mod need;
mod picture;
mod ray_rates;
mod shaders;
mod studies;
mod table;
mod verdict;
mod workloads;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};

use measure::{Driver, Effort};
use workloads::Group::{Compute, Latency, Programs, Rays, Render, Stages};
use workloads::{WORKLOADS, select};

/// Runs the same workloads on several Vulkan drivers.
///
/// The exit status is 1 if a result of the driver under test is wrong, and 2 if it could not run.
#[derive(Parser)]
struct Arguments {
    #[command(subcommand)]
    action: Action,
    /// The driver under test [default: the cranepipe that was built with this program]
    #[arg(long, global = true, value_name = "[NAME=]MANIFEST")]
    driver: Option<Driver>,
    /// A driver to compare with; may be repeated
    #[arg(long = "peer", global = true, value_name = "[NAME=]MANIFEST")]
    peers: Vec<Driver>,
    /// One short round in place of three
    #[arg(long, global = true)]
    quick: bool,
    /// How many processes each driver gets for each workload
    #[arg(long, global = true, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// How long each process repeats its workload
    #[arg(long, global = true, value_parser = parse_seconds)]
    seconds: Option<Duration>,
    /// Fails on any message from the Khronos validation layer, which spoils the times
    #[arg(long, global = true)]
    validate: bool,
    /// Leaves Mesa's shader cache on, so that lavapipe finds it warm after the first round
    #[arg(long, global = true)]
    shader_cache: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Times, speed ratios to the peers, peak memory and a check of each result
    Compare {
        /// Workloads or groups [default: compute, render, stages, programs, rays and latency]
        names: Vec<String>,
        /// Saves each driver's pictures in this folder
        #[arg(long, value_name = "FOLDER")]
        save: Option<PathBuf>,
    },
    /// The speed-up from one thread to all cores, and the serial fraction
    Threads { names: Vec<String> },
    /// Checks that outputs are identical at each vector width and with 1, 2 and 7 threads
    Bits { names: Vec<String> },
    /// Prints the whole hash of each output, to compare with another machine's
    Hashes { names: Vec<String> },
    /// The cost of ten times the shader, triangles, draws and pixels
    Scaling,
    /// The matrix products and streaming against this machine's peak rates
    Limits,
    /// Rays a second, beside those of the installed Embree 3
    Rays,
    /// Runs one workload in this very process, for a profiler or debugger
    Profile { name: String },
    /// Lists the workloads and their groups
    List,
    #[command(hide = true)]
    Child { name: String },
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Arguments {
    fn effort(&self) -> Effort {
        let (rounds, milliseconds) = if self.quick { (1, 150) } else { (3, 200) };
        Effort {
            rounds: self.rounds.unwrap_or(rounds),
            duration: self.seconds.unwrap_or(Duration::from_millis(milliseconds)),
            validation: self.validate,
            shader_cache: self.shader_cache,
        }
    }

    /// The driver under test, then its peers.
    fn drivers(&self) -> Result<Vec<Driver>> {
        let subject = match &self.driver {
            Some(driver) => driver.clone(),
            None => {
                ensure!(
                    cfg!(feature = "driver"),
                    "this build has no driver of its own: use --driver"
                );
                let manifest = cranepipe_harness::built_driver_manifest()?;
                Driver { name: "cranepipe".into(), manifest, variables: Vec::new() }
            }
        };
        Ok([subject].into_iter().chain(self.peers.iter().cloned()).collect())
    }
}

/// Returns whether every result was right.
fn run(arguments: &Arguments) -> Result<bool> {
    let effort = arguments.effort();
    let drivers = arguments.drivers()?;
    let subject = &drivers[0];
    let cores =
        || std::thread::available_parallelism().map(usize::from).context("counting the cores");
    match &arguments.action {
        Action::Compare { names, save } => {
            return compare::compare(
                &select(names, &[Compute, Render, Stages, Programs, Rays, Latency])?,
                &drivers,
                effort,
                save.as_deref(),
            );
        }
        Action::Bits { names } => {
            return studies::bits(
                &select(names, &[Compute, Render, Stages, Programs, Rays])?,
                subject,
                arguments.quick,
                effort,
            );
        }
        Action::Hashes { names } => studies::hashes(
            &select(names, &[Compute, Render, Stages, Programs, Rays])?,
            subject,
            effort,
        )?,
        Action::Threads { names } => studies::threads(
            &select(names, &[Compute, Render, Stages, Programs, Rays])?,
            subject,
            cores()?.max(2),
            effort,
        )?,
        Action::Scaling => studies::scaling(&drivers, effort)?,
        Action::Limits => studies::limits(&drivers, cores()?, effort)?,
        Action::Rays => ray_rates::ray_rates(&drivers, cores()?, effort)?,
        Action::Profile { name } => {
            let run = child::run(
                workloads::find(name)?,
                &subject.manifest,
                effort.duration,
                effort.validation,
                || (),
            )?;
            println!(
                "{name}: {} ms, {} MiB",
                table::figure(Some(run.seconds * 1e3)),
                run.peak_mebibytes()
            );
        }
        Action::List => {
            for workload in WORKLOADS {
                println!("{:16} {}", workload.name, workload.group.name());
            }
        }
        Action::Child { name } => child::serve(
            workloads::find(name)?,
            &subject.manifest,
            effort.duration,
            effort.validation,
        )?,
    }
    Ok(true)
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(right) => ExitCode::from(u8::from(!right)),
        Err(error) => {
            eprintln!("cranepipe-bench: {error:#}");
            ExitCode::from(2)
        }
    }
}

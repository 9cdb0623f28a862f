//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser};

use crate::amber;
use crate::shard::Shard;

/// Runs conformance tests on any Vulkan driver.
#[derive(Parser)]
#[command(
    name = "cts-runner",
    version,
    after_help = "Exit status: 0 when all is as expected, 1 for an unexpected result, \
                  2 when the tests could not be run."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Subcommand,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Run cases of Khronos's deqp-vk
    Deqp(DeqpOptions),
    /// Run AmberScript files
    Amber(AmberOptions),
    /// Merge the shards of a run into one report
    Report(ReportOptions),
    /// List what changed between two runs or two drivers
    Compare(CompareOptions),
    /// Print the name of the selected driver's device (the runner calls this in a child process)
    #[command(hide = true)]
    DescribeDevice,
    /// Run one script on the selected driver (the runner calls this in a child process)
    #[command(hide = true)]
    RunScript(RunScriptOptions),
}

/// What the two ways of running tests have in common.
#[derive(Args)]
pub struct RunOptions {
    /// Folder for the results; an interrupted run found there is resumed
    #[arg(long, short, value_name = "DIR")]
    pub output: PathBuf,
    /// Replace the results that the output folder holds
    #[arg(long)]
    pub overwrite: bool,
    /// The driver's ICD manifest [default: cranepipe's]
    #[arg(long, value_name = "MANIFEST")]
    pub icd: Option<PathBuf>,
    /// Time limit of one case
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    pub timeout: Duration,
    /// Processes to run at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Expected failures, as `name,Status` rows
    #[arg(long, value_name = "FILE")]
    pub baseline: Vec<PathBuf>,
    /// Patterns of cases that are not run, one a line
    #[arg(long, value_name = "FILE", num_args = 1)]
    pub skips: Vec<PathBuf>,
    /// Patterns of cases whose failures are excused, one a line
    #[arg(long, value_name = "FILE", num_args = 1)]
    pub flakes: Vec<PathBuf>,
    /// Run only the cases that contain a match of one of these regular expressions
    #[arg(long, value_name = "PATTERN")]
    pub filter: Vec<String>,
    /// Run every Nth case, starting at the Ith (counted from 1)
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    pub shard: Shard,
    #[command(flatten)]
    pub summary: SummaryOptions,
}

impl RunOptions {
    pub fn jobs(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}

#[derive(Args, Clone, Copy)]
pub struct SummaryOptions {
    /// Cases to print under each heading of the summary; 0 prints all
    #[arg(long, value_name = "N", default_value_t = 25)]
    summary_limit: usize,
}

impl SummaryOptions {
    pub fn limit(self) -> usize {
        NonZeroUsize::new(self.summary_limit).map_or(usize::MAX, NonZeroUsize::get)
    }
}

#[derive(Args)]
pub struct DeqpOptions {
    /// The deqp-vk program, in the folder that holds its data
    #[arg(long, value_name = "DEQP_VK")]
    pub deqp: PathBuf,
    /// Files that name one case a line
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    pub caselist: Vec<PathBuf>,
    /// Most cases to give to one process [default: chosen to keep all jobs busy]
    #[arg(long, value_name = "N")]
    pub batch_size: Option<NonZeroUsize>,
    #[command(flatten)]
    pub run: RunOptions,
    /// Further arguments for deqp-vk
    #[arg(last = true, value_name = "DEQP_ARGUMENT")]
    pub arguments: Vec<String>,
}

#[derive(Args)]
pub struct AmberOptions {
    /// Scripts, and folders to search for them
    #[arg(required = true, value_name = "FILE_OR_FOLDER")]
    pub scripts: Vec<PathBuf>,
    #[command(flatten)]
    pub run: RunOptions,
    #[command(flatten)]
    pub script: ScriptOptions,
}

/// The options that reach the process of each script.
#[derive(Args)]
pub struct ScriptOptions {
    /// Target of shaders that name none, such as spv1.4 [default: the oldest that the shader suits]
    #[arg(long, value_name = "ENVIRONMENT", value_parser = parse_target)]
    pub target_env: Option<String>,
    /// Run under the Khronos validation layer, and fail a script that raises a message
    #[arg(long)]
    pub validation: bool,
    /// Do not check hand-written SPIR-V with spirv-val
    #[arg(long)]
    pub no_spirv_validation: bool,
}

impl ScriptOptions {
    pub fn settings(&self) -> amber::Settings {
        amber::Settings {
            default_target: self.target_env.clone(),
            validation_layer: self.validation,
            validate_spirv: !self.no_spirv_validation,
        }
    }

    /// The same options, as the command line of a script's process.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        if let Some(target) = &self.target_env {
            arguments.push(format!("--target-env={target}"));
        }
        if self.validation {
            arguments.push("--validation".to_owned());
        }
        if self.no_spirv_validation {
            arguments.push("--no-spirv-validation".to_owned());
        }
        arguments
    }
}

#[derive(Args)]
pub struct RunScriptOptions {
    pub script_file: PathBuf,
    pub outcome_file: PathBuf,
    #[command(flatten)]
    pub script: ScriptOptions,
}

#[derive(Args)]
pub struct ReportOptions {
    /// Folder for the merged results
    #[arg(long, short, value_name = "DIR")]
    pub output: PathBuf,
    /// Replace the results that the output folder holds
    #[arg(long)]
    pub overwrite: bool,
    /// The shards' output folders, or a folder that holds them
    #[arg(required = true, value_name = "SHARD_DIR")]
    pub shards: Vec<PathBuf>,
    #[command(flatten)]
    pub summary: SummaryOptions,
}

#[derive(Args)]
pub struct CompareOptions {
    /// The earlier run: an output folder or a results.csv
    #[arg(value_name = "A")]
    pub before: PathBuf,
    /// The later run
    #[arg(value_name = "B")]
    pub after: PathBuf,
    /// Compare only the cases that both runs have
    #[arg(long)]
    pub common: bool,
    /// Count the changes by their message instead of listing the cases
    #[arg(long)]
    pub by_message: bool,
}

fn parse_target(text: &str) -> anyhow::Result<String> {
    amber::spirv_version(text).map(|_| text.to_owned())
}

fn parse_seconds(text: &str) -> Result<Duration, String> {
    // Longer than any run, and short enough to add to the clock without overflow.
    const YEAR: f64 = 365.0 * 24.0 * 3600.0;
    text.parse::<f64>()
        .ok()
        .filter(|&seconds| seconds > 0.0)
        .map(|seconds| Duration::from_secs_f64(seconds.min(YEAR)))
        .ok_or_else(|| "expected a number of seconds above 0".to_owned())
}

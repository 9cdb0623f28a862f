//! Runs Khronos's conformance suite and Amber scripts on any Vulkan driver.
//!
//! The modules form layers, and each uses only those before it:
//!
//! 1. `text`, `picture`, `terminal`, `verdict`, `shard`, `interrupt`, `process_group` and `scratch`,
//!    which stand alone;
//! 2. `amber`, which parses and runs one script, and `lists`;
//! 3. `record`, `description`, `output` and `store`: results, and the folder that holds them;
//! 4. `options`, `child`, `driver`, `expectations`, `progress` and `session`: a run of any suite;
//! 5. the commands: `deqp`, `script_process`, `scripts`, `merge` and `compare`.

#![forbid(unsafe_code)]

pub mod amber;
mod child;
mod compare;
mod deqp;
mod description;
mod driver;
mod expectations;
mod interrupt;
pub mod lists;
mod merge;
mod options;
mod output;
mod picture;
#[cfg_attr(unix, path = "process_group/linux.rs")]
#[cfg_attr(windows, path = "process_group/windows.rs")]
mod process_group;
mod progress;
mod record;
mod scratch;
mod script_process;
mod scripts;
mod session;
mod shard;
mod store;
mod terminal;
mod text;
mod verdict;

use std::process::ExitCode;

use clap::Parser;

use options::{Arguments, Subcommand};
use verdict::Verdict;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let verdict = match Arguments::parse().command {
        Subcommand::Deqp(options) => deqp::run(&options),
        Subcommand::Amber(options) => scripts::run(&options),
        Subcommand::RunScript(options) => script_process::run(&options),
        Subcommand::Report(options) => merge::run(&options),
        Subcommand::Compare(options) => compare::run(&options),
        Subcommand::DescribeDevice => driver::describe_device(),
    };
    match verdict {
        Ok(Verdict::AsExpected) => ExitCode::SUCCESS,
        Ok(Verdict::Unexpected) => ExitCode::from(1),
        Err(error) => {
            terminal::complain(&format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

//! Runs Khronos's conformance suite and Amber scripts on any Vulkan driver.

#![forbid(unsafe_code)]

pub mod amber;
mod child;
mod compare;
mod deqp;
mod driver;
mod expectations;
mod interrupt;
pub mod lists;
mod merge;
mod options;
mod output;
mod progress;
mod record;
mod session;
mod store;

use std::process::ExitCode;

use clap::Parser;

use options::{Arguments, Subcommand};

/// How a command that was able to run came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    AsExpected,
    Unexpected,
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let verdict = match Arguments::parse().command {
        Subcommand::Deqp(options) => deqp::run(&options),
        Subcommand::Amber(options) => amber::run(&options),
        Subcommand::RunScript(options) => amber::single::run(&options),
        Subcommand::Report(options) => merge::run(&options),
        Subcommand::Compare(options) => compare::run(&options),
        Subcommand::DescribeDevice => driver::describe_device(),
    };
    match verdict {
        Ok(Verdict::AsExpected) => ExitCode::SUCCESS,
        Ok(Verdict::Unexpected) => ExitCode::from(1),
        Err(error) => {
            output::complain(&format!("error: {error:#}"));
            ExitCode::from(2)
        }
    }
}

//! Runs a program with cranepipe as its only Vulkan driver.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

/// The exit statuses that shells use for a program that cannot be started.
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;

#[derive(clap::Args)]
pub struct Arguments {
    /// Saves the frames that the program presents in this folder, as PNG files
    #[arg(long, value_name = "FOLDER")]
    frames: Option<PathBuf>,
    /// Which frames to save, counted from 0, such as 0,10-20,100- [default: all]
    #[arg(long, value_name = "LIST", requires = "frames")]
    frame_list: Option<String>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Replaces this process with the program, so that its exit status and signals are its own.
/// Returns only if the program cannot be started.
pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let manifest = crate::unpack::cached_manifest()?;
    let program = &arguments.command[0];
    let mut command = Command::new(program);
    command.args(&arguments.command[1..]);
    for (name, value) in cranepipe_harness::driver_environment(&manifest) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if let Some(folder) = &arguments.frames {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        command.env("CRANEPIPE_FRAMES", folder.canonicalize()?);
    }
    if let Some(list) = &arguments.frame_list {
        command.env("CRANEPIPE_FRAME_LIST", list);
    }
    let error = command.exec();
    eprintln!("cranepipe: cannot run {}: {error}", program.display());
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE }))
}

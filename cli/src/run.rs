//! Runs a program with cranepipe as its only Vulkan driver.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use rustix::process::{Signal, set_parent_process_death_signal};

/// The exit statuses that shells use for a program that cannot be started.
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;
/// Shells add this to the number of the signal that ended a program.
const KILLED: i32 = 128;

#[derive(clap::Args)]
pub struct Arguments {
    /// Reports faults in shaders, and fails if there is one
    #[arg(long)]
    check: bool,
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

/// Outside check mode, the program replaces this process, so its exit status and signals are its own.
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
    if arguments.check { run_checked(command) } else { Ok(not_started(&command.exec(), program)) }
}

/// Waits for the program, since any process below it may add a report to the log.
#[expect(unsafe_code)]
fn run_checked(mut command: Command) -> Result<ExitCode> {
    let log = tempfile::NamedTempFile::new().context("cannot create the log of reports")?;
    // Stopping this process, as a cancelled CI job does, must stop the program too.
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
    let status =
        match command.env("CRANEPIPE_CHECK", "1").env("CRANEPIPE_CHECK_LOG", log.path()).status() {
            Ok(status) => status,
            Err(error) => return Ok(not_started(&error, command.get_program())),
        };
    let reports = std::fs::read(log.path())?.iter().filter(|&&byte| byte == b'\n').count();
    if reports > 0 {
        eprintln!(
            "cranepipe: check mode made {reports} report{}",
            if reports == 1 { "" } else { "s" }
        );
    }
    let code = status.code().or(status.signal().map(|signal| KILLED + signal)).unwrap_or(1);
    Ok(if code == 0 && reports > 0 { ExitCode::FAILURE } else { ExitCode::from(code as u8) })
}

fn not_started(error: &std::io::Error, program: &OsStr) -> ExitCode {
    eprintln!("cranepipe: cannot run {}: {error}", program.display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE })
}

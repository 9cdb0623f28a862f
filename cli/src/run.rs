//! Runs a program with cranepipe as its only Vulkan driver.

use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use cranepipe_harness::{driver_environment, wgpu_opt_in};

use crate::check::{self, Check};
use crate::counts::{self, Counting};
use crate::system;

/// The exit statuses that shells use for a program that cannot be started.
const NOT_FOUND: u8 = 127;
const NOT_EXECUTABLE: u8 = 126;

/// Mesa's OpenGL then runs on the Vulkan driver, and not on llvmpipe or a GPU, so a program that
/// falls back to OpenGL is still on cranepipe.
const OPENGL_THROUGH_ZINK: [(&str, &str); 3] = [
    ("LIBGL_ALWAYS_SOFTWARE", "1"),
    ("GALLIUM_DRIVER", "zink"),
    ("MESA_LOADER_DRIVER_OVERRIDE", "zink"),
];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    check: check::Arguments,
    #[command(flatten)]
    counts: counts::Arguments,
    /// Changes what Vulkan leaves open: the subgroup size, the order of work and fresh memory
    #[arg(long, value_name = "SEED")]
    vary: Option<u64>,
    /// Saves each shader module in this folder, under its hash
    #[arg(long, value_name = "FOLDER")]
    save_shaders: Option<PathBuf>,
    /// Reports conformance version 1.3.0.0, since wgpu hides a driver that reports none
    #[arg(long)]
    wgpu: bool,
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

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    system::require_selectable()?;
    let manifest = crate::unpack::cached_manifest()?;
    let program = &arguments.command[0];
    let mut command = Command::new(program);
    command.args(&arguments.command[1..]);
    let mut variables = driver_environment(&manifest);
    if arguments.wgpu {
        variables.push(wgpu_opt_in());
    }
    command.envs(OPENGL_THROUGH_ZINK);
    for (name, value) in variables {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let folders = [
        ("CRANEPIPE_FRAMES", &arguments.frames),
        ("CRANEPIPE_SAVE_SHADERS", &arguments.save_shaders),
    ];
    for (name, folder) in folders {
        if let Some(folder) = folder {
            std::fs::create_dir_all(folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
            command.env(name, dunce::canonicalize(folder)?);
        }
    }
    if let Some(seed) = arguments.vary {
        command.env("CRANEPIPE_VARY", seed.to_string());
    }
    if let Some(list) = &arguments.frame_list {
        command.env("CRANEPIPE_FRAME_LIST", list);
    }
    let check = Check::attach(&arguments.check, &mut command)?;
    let counting = Counting::attach(&arguments.counts, &mut command)?;
    // Any process below the program may add to the logs, so they are read when it has ended.
    let collects = check.is_some() || counting.is_some();
    let outcome =
        if collects { system::wait_for(&mut command) } else { system::hand_over(&mut command) };
    let status = match outcome {
        Ok(status) => status,
        Err(error) => return Ok(not_started(&error, program)),
    };
    counting.map(Counting::conclude).transpose()?;
    let is_clean = check.map(Check::conclude).transpose()?.unwrap_or(true);
    if status != 0 {
        // An `ExitCode` has eight bits, and a status on Windows has 32.
        std::process::exit(status);
    }
    Ok(if is_clean { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Fails now, and not after a long run. It keeps what the file holds.
pub fn require_writable(path: &Path) -> Result<()> {
    let file = std::fs::File::options().create(true).append(true).open(path);
    file.map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// Prints what a process must change in its own environment to use the driver: `NAME=VALUE` to set
/// a variable and `NAME` to remove it, each ended by a zero byte.
pub fn print_environment() -> Result<()> {
    system::require_selectable()?;
    let manifest = crate::unpack::cached_manifest()?;
    let mut text = OsString::new();
    for (name, value) in driver_environment(&manifest).into_iter().chain([wgpu_opt_in()]) {
        text.push(name);
        if let Some(value) = value {
            text.push("=");
            text.push(value);
        }
        text.push("\0");
    }
    Ok(std::io::stdout().write_all(text.as_encoded_bytes())?)
}

fn not_started(error: &std::io::Error, program: &OsStr) -> ExitCode {
    eprintln!("cranepipe: cannot run {}: {error}", program.display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { NOT_EXECUTABLE })
}

//! The `cranepipe` command, which carries the driver inside it.

#![deny(unsafe_code)]

mod check;
mod compile;
mod counts;
mod demo;
mod embedded;
mod info;
mod run;
#[cfg_attr(unix, path = "system/linux.rs")]
#[cfg_attr(windows, path = "system/windows.rs")]
mod system;
mod unpack;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use cranepipe_harness::{Gpu, Options};

/// A Vulkan driver that needs no GPU.
#[derive(Parser)]
#[command(name = "cranepipe", version)]
enum Action {
    /// Runs a program on this driver alone, and passes its exit status on
    Run(Box<run::Arguments>),
    /// Prints the path of the driver's manifest, for VK_DRIVER_FILES or VK_ICD_FILENAMES
    Manifest,
    /// Prints the variables that select the driver (the Python package calls this)
    #[command(hide = true)]
    Environment,
    /// Renders a picture with this driver
    Demo {
        /// The PNG file to write
        #[arg(short, long, default_value = "demo.png")]
        output: PathBuf,
        #[arg(long, default_value = "1600x800", value_name = "WIDTHxHEIGHT", value_parser = parse_size)]
        size: [u32; 2],
    },
    /// Shows the version, the loader, and the CPU features and threads in use
    Info,
    /// Prints the IR, Cranelift IR or assembly that the driver makes of a shader
    Compile(compile::Arguments),
    /// Installs the driver's library and manifest where the Vulkan loader looks
    Install {
        /// Such as /usr, /usr/local or ~/.local; on Windows, any folder
        #[arg(long, value_name = "FOLDER")]
        prefix: PathBuf,
    },
}

fn parse_size(text: &str) -> Result<[u32; 2]> {
    const LARGEST: u32 = 8192;
    let (width, height) = text.split_once('x').context("expected a size such as 1600x800")?;
    let size = [width.trim().parse()?, height.trim().parse()?];
    ensure!(
        size.iter().all(|side| (1..=LARGEST).contains(side)),
        "each side must be from 1 to {LARGEST}"
    );
    Ok(size)
}

fn open_driver(manifest: PathBuf) -> Result<Gpu> {
    // A validation layer that the user turns on may be older than some of the extensions.
    Gpu::open(&Options { manifest: Some(manifest), known_extensions: false, ..Options::default() })
}

fn save_demo(output: &Path, [width, height]: [u32; 2]) -> Result<()> {
    let gpu = open_driver(unpack::cached_manifest()?)?;
    let start = Instant::now();
    let pixels = demo::render(&gpu, [width, height])?;
    let milliseconds = start.elapsed().as_millis();

    let opaque: Vec<u8> = pixels.chunks(4).flat_map(|pixel| &pixel[..3]).copied().collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&opaque)?;
    std::fs::write(output, file).with_context(|| format!("cannot write {}", output.display()))?;
    eprintln!(
        "Wrote {}, compiled and rendered in {milliseconds} ms by {}",
        output.display(),
        gpu.name()
    );
    Ok(())
}

/// Prints the path's own bytes, so that a shell can use whatever name it has.
fn print_path(path: &Path) -> Result<()> {
    Ok(std::io::stdout().write_all(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())?)
}

fn perform(action: Action) -> Result<ExitCode> {
    match action {
        Action::Run(arguments) => return run::run(&arguments),
        Action::Manifest => print_path(&unpack::cached_manifest()?)?,
        Action::Environment => run::print_environment()?,
        Action::Demo { output, size } => save_demo(&output, size)?,
        Action::Compile(arguments) => compile::compile(&arguments)?,
        Action::Info => info::print()?,
        Action::Install { prefix } => {
            for path in unpack::install(&prefix)? {
                print_path(&path)?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    perform(Action::parse()).unwrap_or_else(|error| {
        eprintln!("cranepipe: {error:#}");
        ExitCode::FAILURE
    })
}

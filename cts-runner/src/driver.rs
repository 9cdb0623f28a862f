//! Finds the driver under test, checks that it loads, and selects it for child processes.

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use cranepipe_harness::{Gpu, Options, library_of};

use crate::child::Child;
use crate::terminal::say;
use crate::verdict::Verdict;

const DEVICE_PREFIX: &str = "device: ";
const LOAD_LIMIT: Duration = Duration::from_secs(120);

pub struct Driver {
    pub manifest: PathBuf,
    pub device: String,
}

impl Driver {
    /// Loads the driver once in a child process, since a broken one may crash or hang.
    pub fn load(manifest: Option<&Path>) -> Result<Self> {
        let manifest = match manifest {
            Some(path) => path.to_owned(),
            None => cranepipe_manifest()?,
        };
        // Not canonical: a manifest names its library relative to where it was found.
        let manifest = std::path::absolute(&manifest)?;
        ensure!(manifest.is_file(), "there is no driver manifest at {}", manifest.display());
        let mut driver = Self { manifest, device: String::new() };
        let mut command = driver.command(std::env::current_exe()?);
        command.arg("describe-device").env("VK_LOADER_DEBUG", "error");
        let (ending, output) = Child::run(command, LOAD_LIMIT)?;
        let mut lines = output.lines();
        match lines.find_map(|line| line.strip_prefix(DEVICE_PREFIX)) {
            Some(device) => driver.device = device.to_owned(),
            None => bail!(
                "the driver of {} does not load; the process that tried it {}:\n{}",
                driver.manifest.display(),
                ending.describe(),
                output.trim_end()
            ),
        }
        Ok(driver)
    }

    /// Changes when the driver is rebuilt, so that a resumed run does not mix two builds.
    pub fn identity(&self) -> String {
        let built = || library_of(&self.manifest).ok()?.metadata().ok()?.modified().ok();
        format!("{} {:?}", self.manifest.display(), built())
    }

    /// A command whose process sees this driver and no other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env("VK_DRIVER_FILES", &self.manifest)
            .env("VK_ICD_FILENAMES", &self.manifest)
            .env_remove("VK_ADD_DRIVER_FILES")
            .env_remove("VK_LOADER_DRIVERS_SELECT")
            .env_remove("VK_LOADER_DRIVERS_DISABLE");
        command
    }
}

/// Asks the `cranepipe` command, beside this program or on the search path.
fn cranepipe_manifest() -> Result<PathBuf> {
    let beside = std::env::current_exe()?.with_file_name(format!("cranepipe{EXE_SUFFIX}"));
    let program = if beside.is_file() { beside } else { PathBuf::from("cranepipe") };
    let output = Command::new(&program).arg("manifest").output().context(
        "the `cranepipe` command is neither beside cts-runner nor on PATH; \
         build it, or name a driver with --icd",
    )?;
    ensure!(
        output.status.success(),
        "`{} manifest` failed: {}",
        program.display(),
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    let path = output.stdout.trim_ascii_end();
    #[cfg(unix)]
    return Ok(<OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path).into());
    #[cfg(windows)]
    Ok(str::from_utf8(path)?.into())
}

/// In a child process, what opens the driver that [`Driver::command`] chose.
pub fn chosen_driver() -> Options {
    Options {
        manifest: std::env::var_os("VK_DRIVER_FILES").map(PathBuf::from),
        ..Options::default()
    }
}

/// The child's half of [`Driver::load`].
pub fn describe_device() -> Result<Verdict> {
    let name = Gpu::open(&chosen_driver())?.name();
    say(&format!("{DEVICE_PREFIX}{name}"));
    Ok(Verdict::AsExpected)
}

//! A group of processes that cannot outlive the runner, even if the runner is killed: a job object.

use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

use anyhow::{Context, Result};
use win32job::{ExtendedLimitInfo, Job};

/// Keeps Ctrl-C from the process.
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
/// The top bits of a status that names an unhandled exception.
const SEVERITY_ERROR: u32 = 0xc000_0000;

/// Dropping it kills its members, as closing the job's only handle does however the runner ends.
pub struct ProcessGroup(Option<Job>);

impl ProcessGroup {
    pub fn new() -> Result<Self> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close());
        Ok(Self(Some(job.context("cannot make a job object")?)))
    }

    /// Starts a member.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
        if let Some(job) = &self.0 {
            // This fails when the process has already ended.
            let _ = job.assign_process(child.as_raw_handle() as isize);
        }
        Ok(child)
    }

    pub fn kill(&mut self) {
        self.0 = None;
    }
}

/// What ended a process, unless it did so itself.
pub fn cause_of_death(status: ExitStatus) -> Option<String> {
    let code = status.code()? as u32;
    // A program that exits with a small negative number has its next bits set too.
    (code & 0xf000_0000 == SEVERITY_ERROR).then(|| format!("exception {code:#x}"))
}

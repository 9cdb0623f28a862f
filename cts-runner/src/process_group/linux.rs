//! A group of processes that cannot outlive the runner, even if the runner is killed.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal};

/// Waits for the end of its input, and then kills its own group. Only the runner holds the other
/// end of that pipe, and the system closes it however the runner ends. A parent-death signal would
/// reach the child alone, and not the compilers or wrapped programs that the child has started.
const GUARD_SCRIPT: &str = "read -r nothing; kill -s KILL 0";

/// Dropping it kills its members.
pub struct ProcessGroup {
    /// The group's leader. Until it is waited for, its id cannot come to name another group.
    guard: Child,
}

impl ProcessGroup {
    pub fn new() -> Result<Self> {
        let guard = Command::new("/bin/sh")
            .args(["-c", GUARD_SCRIPT])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot start /bin/sh")?;
        // Under qemu, spawning returns before the child has made its group. Elsewhere this is too late, and fails.
        let leader = Some(Pid::from_child(&guard));
        let _ = rustix::process::setpgid(leader, leader);
        Ok(Self { guard })
    }

    /// Starts a member.
    pub fn spawn(&self, command: &mut Command) -> std::io::Result<Child> {
        command.process_group(self.id().as_raw_pid()).spawn()
    }

    pub fn kill(&mut self) {
        // This fails only when there is nothing left to kill.
        let _ = rustix::process::kill_process_group(self.id(), Signal::KILL);
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.guard)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
        let _ = self.guard.wait();
    }
}

/// What ended a process, unless it did so itself.
pub fn cause_of_death(status: ExitStatus) -> Option<String> {
    let signal = status.signal()?;
    let name = signal_hook::low_level::signal_name(signal);
    Some(name.map_or_else(|| format!("signal {signal}"), String::from))
}

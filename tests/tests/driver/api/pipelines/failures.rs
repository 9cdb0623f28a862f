//! Where code cannot be made, the driver says so in one line and gives no wrong result.

use std::io::Write;

use super::*;

/// The test runner hides what a passing test prints with `eprintln!`, but not this.
fn report_not_run(reason: &str) {
    let thread = std::thread::current();
    let line = format!("NOT RUN, since {reason}: {}\n", thread.name().unwrap());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

#[test]
fn an_image_routine_that_cannot_be_compiled_loses_the_device() {
    // SAFETY: this only asks.
    if unsafe { libc::prctl(libc::PR_GET_MDWE, 0u64, 0u64, 0u64, 0u64) } < 0 {
        return report_not_run("this kernel cannot deny executable memory");
    }
    let stderr = in_child(Settings::default(), || {
        let gpus = STAGES.map(|_| gpu_without_validation());
        let mut ready = Vec::new();
        for (gpu, stage) in gpus.iter().zip(STAGES) {
            let (job, _) = Textured::new(stage).job(gpu, 0);
            ready.push((job.create_one(vk::PipelineCache::null(), Ask::default()).unwrap(), job));
        }
        let refusal = u64::from(libc::PR_MDWE_REFUSE_EXEC_GAIN);
        // SAFETY: from here on, this child cannot make memory executable.
        let status = unsafe { libc::prctl(libc::PR_SET_MDWE, refusal, 0u64, 0u64, 0u64) };
        assert_eq!(status, 0);
        for (made, job) in &ready {
            job.run(made).unwrap_err();
            // SAFETY: no other thread uses the device.
            let status = unsafe { job.gpu.raw().device_wait_idle() };
            assert_eq!(status, Err(vk::Result::ERROR_DEVICE_LOST));
        }
    });
    assert_eq!(stderr.lines().count(), STAGES.len(), "{stderr}");
    for line in stderr.lines() {
        assert!(line.starts_with("cranepipe: "), "{line}");
        assert!(line.contains("cannot compile an image operation: no executable memory"), "{line}");
    }
}

/// Runs `body` on an emulated CPU, and gives its standard error. `None` if there is no emulator.
#[cfg(target_arch = "x86_64")]
fn on_cpu(model: &str, body: impl FnOnce()) -> Option<String> {
    const MARK: &str = "CRANEPIPE_TEST_EMULATED";
    if std::env::var_os(MARK).is_some() {
        body();
        std::process::exit(0);
    }
    let mut command = std::process::Command::new("qemu-x86_64");
    command.args(["-cpu", model]).arg(std::env::current_exe().unwrap()).env(MARK, "1");
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
    let Ok(output) = command.output() else {
        report_not_run("qemu-x86_64 is not installed");
        return None;
    };
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{stderr}");
    Some(stderr)
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_cpu_without_sse41_is_refused_at_the_start() {
    let options = Options { manifest: Some(manifest().into()), ..Options::default() };
    let refuse = || {
        let error = Gpu::open(&options).err().expect("a refusal");
        assert_eq!(error.downcast_ref(), Some(&vk::Result::ERROR_INCOMPATIBLE_DRIVER));
    };
    let Some(stderr) = on_cpu("qemu64", refuse) else { return };
    let lines: Vec<_> = stderr.lines().filter(|line| line.starts_with("cranepipe: ")).collect();
    assert!(matches!(lines[..], [line] if line.contains("this CPU lacks SSE4.1")), "{stderr}");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_first_cpu_with_sse41_is_enough() {
    on_cpu("Penryn", || {
        for stage in STAGES {
            Textured::new(stage).check(&gpu_without_validation(), 0);
        }
    });
}

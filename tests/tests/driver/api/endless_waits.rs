//! Waits that can never end, waits that only seem so, and time that must not count.

use std::time::Duration;

use super::queries::{of_type, pool};
use super::sync::{event, wait_for_host};
use super::*;

const LOST: vk::Result = vk::Result::ERROR_DEVICE_LOST;
const LIMIT: Duration = Duration::from_millis(200);

fn impatient() -> Settings {
    Settings::default().variable("CRANEPIPE_TIMEOUT", LIMIT.as_secs_f64())
}

#[track_caller]
fn assert_lines(stderr: &str, expected: &[&str]) {
    assert_eq!(stderr.lines().count(), expected.len(), "{stderr}");
    for (line, part) in stderr.lines().zip(expected) {
        assert!(line.contains(part) && line.contains("CRANEPIPE_TIMEOUT"), "{stderr}");
    }
}

fn wait_for_query(gpu: &Gpu, queries: &Owned<vk::QueryPool>) -> Result<(), vk::Result> {
    // SAFETY: there is room for the result.
    unsafe {
        gpu.raw().get_query_pool_results(queries.raw(), 0, &mut [0u32], vk::QueryResultFlags::WAIT)
    }
}

#[test]
fn a_wait_for_a_query_that_nothing_writes_loses_the_device() {
    let stderr = in_child(impatient(), || {
        let gpu = gpu_without_validation();
        let queries = pool(&gpu, of_type(vk::QueryType::TIMESTAMP, 1));
        assert_eq!(wait_for_query(&gpu, &queries), Err(LOST));

        let gpu = gpu_without_validation();
        let queries = pool(&gpu, of_type(vk::QueryType::TIMESTAMP, 1));
        let copy = gpu.buffer(4).unwrap();
        // SAFETY: the command buffer is recording. The wait breaks the rules on purpose.
        let outcome = gpu.run(|commands| unsafe {
            let (device, handle) = commands.raw();
            let flags = vk::QueryResultFlags::WAIT;
            device.cmd_copy_query_pool_results(
                handle,
                queries.raw(),
                0,
                1,
                copy.raw(),
                0,
                4,
                flags,
            );
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&LOST));
    });
    assert_lines(
        &stderr,
        &["device lost: the program waited", "device lost: vkCmdCopyQueryPoolResults waited"],
    );
    assert_eq!(stderr.matches("a query").count(), 2, "{stderr}");
}

#[test]
fn a_wait_that_another_thread_ends_late_keeps_the_device() {
    let stderr = in_child(impatient(), || {
        let gpu = gpu_without_validation();
        let queries = pool(&gpu, of_type(vk::QueryType::TIMESTAMP, 1));
        let gate = event(&gpu);
        let done = fence(&gpu);
        let device = gpu.raw();
        // SAFETY: everything outlives the submission.
        unsafe {
            let recording = gpu.record(|commands| {
                wait_for_host(commands, gate.raw());
                let stage = vk::PipelineStageFlags::TOP_OF_PIPE;
                device.cmd_write_timestamp(commands.raw().1, stage, queries.raw(), 0);
            });
            let recording = recording.unwrap();
            start(&gpu, &recording, &done);
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    std::thread::sleep(5 * LIMIT);
                    device.set_event(gate.raw()).unwrap();
                });
                assert_eq!(wait_for_query(&gpu, &queries), Ok(()));
            });
            wait(&gpu, &done, LONG).unwrap();
        }
    });
    assert!(stderr.lines().count() <= 1, "{stderr}");
    assert!(stderr.lines().all(|line| line.ends_with("can end the wait")), "{stderr}");
}

/// Runs `body` in a process that has no other thread, which a test's own never is.
#[cfg(unix)]
fn as_only_thread(body: impl FnOnce() -> bool) {
    // SAFETY: the test runner's thread is asleep and holds no lock, and the copy never returns.
    unsafe {
        let copy = libc::fork();
        if copy == 0 {
            libc::alarm((LONG / 1000) as u32);
            libc::_exit(if body() { 0 } else { 1 });
        }
        let mut status = -1;
        libc::waitpid(copy, &mut status, 0);
        assert_eq!(status, 0);
    }
}

#[cfg(unix)]
#[test]
fn a_wait_that_no_other_thread_could_end_loses_the_device() {
    let stderr = in_child(impatient(), || {
        // SAFETY: everything outlives the submission.
        as_only_thread(|| unsafe {
            let gpu = gpu_without_validation();
            let unsubmitted = fence(&gpu);
            let first = gpu.raw().wait_for_fences(&[unsubmitted.raw()], true, u64::MAX);

            let gpu = gpu_without_validation();
            let gate = event(&gpu);
            let done = fence(&gpu);
            let recording = gpu.record(|commands| wait_for_host(commands, gate.raw())).unwrap();
            start(&gpu, &recording, &done);
            [first, gpu.raw().device_wait_idle()] == [Err(LOST); 2]
        });
    });
    assert_lines(&stderr, &["a fence", "itself waiting"]);
}

#[cfg(unix)]
#[test]
fn a_pause_does_not_count_towards_the_time_out() {
    let stderr = in_child(Settings::default().variable("CRANEPIPE_TIMEOUT", 2), || {
        let gpu = gpu_without_validation();
        let spinner = Spinner::new(&gpu);
        spinner.start(&gpu);
        let pause = "kill -STOP $PPID; sleep 3; kill -CONT $PPID";
        assert!(std::process::Command::new("sh").args(["-c", pause]).status().unwrap().success());
        assert_eq!(wait(&gpu, &spinner.done, BRIEF), Err(vk::Result::TIMEOUT));
        spinner.finish(&gpu);
    });
    assert_eq!(stderr, "");
}

#[test]
fn one_transfer_of_terabytes_is_stopped() {
    let stderr = in_child(impatient(), || {
        let gpu = gpu_without_validation();
        let size = 32 << 20;
        let [from, to] = [size; 2].map(|size| gpu.buffer(size).unwrap());
        let regions = vec![vk::BufferCopy::default().size(size as u64); 1 << 20];
        // SAFETY: the command buffer is recording, and the buffers outlive it.
        let outcome = gpu.run(|commands| unsafe {
            gpu.raw().cmd_copy_buffer(commands.raw().1, from.raw(), to.raw(), &regions);
        });
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&LOST));
    });
    assert_lines(&stderr, &["a submission ran"]);
}

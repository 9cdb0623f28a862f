//! The child of a `fork` can make and use a device of its own, whatever its parent was doing.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use super::*;

/// Only a child that hangs gets this far.
const ALARM_SECONDS: u32 = 60;

/// Gives the child's wait status, which is zero if `task` returned.
fn forked(task: impl FnOnce()) -> i32 {
    let mut status = 0;
    // SAFETY: the child runs `task`, and leaves without returning to the test runner.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(ALARM_SECONDS);
            libc::_exit(catch_unwind(AssertUnwindSafe(task)).is_err().into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    status
}

fn use_own_device(shaders: &[Textured], addend: u32) {
    let gpu = gpu_without_validation();
    for shader in shaders {
        shader.check(&gpu, addend);
    }
}

#[test]
fn a_parents_sleeping_workers_do_not_hold_up_its_children() {
    in_child(Settings::default().threads(32), || {
        let wide = glsl(
            COMPUTE,
            "#version 450\nlayout(binding = 0) buffer B { uint n; }; void main() { atomicAdd(n, 1); }",
        );
        let wake_all_workers = |gpu: &TestGpu| {
            for _ in 0..8 {
                let mut count = [0u32];
                gpu.compute(&wide, [256, 1, 1], &mut [&mut count]);
                assert_eq!(count, [256]);
                // The workers poll for a moment before they sleep.
                std::thread::sleep(Duration::from_millis(2));
            }
        };
        let gpu = gpu_without_validation();
        wake_all_workers(&gpu);
        for _ in 0..10 {
            assert_eq!(
                forked(|| (0..3).for_each(|_| wake_all_workers(&gpu_without_validation()))),
                0
            );
        }
    });
}

#[test]
fn a_child_compiles_what_its_parent_was_in_the_middle_of() {
    let plain = Settings::default().threads(4).variable("CRANEPIPE_DEBUG", "stats");
    in_children(&[plain.clone(), plain.variable("CRANEPIPE_CHECK", 1)], || {
        let shaders = STAGES.map(Textured::new);
        let gpus = STAGES.map(|_| gpu_without_validation());
        // What each of the parent's threads is now compiling or running.
        let addends = STAGES.map(|_| AtomicU32::new(0));
        let is_over = AtomicBool::new(false);
        // This fills the tests' cache of SPIR-V, which the threads would otherwise race to write.
        glsl(VERTEX, FULL_SCREEN_VERTEX);
        let statuses: Vec<_> = std::thread::scope(|scope| {
            for ((shader, gpu), addend) in shaders.iter().zip(&gpus).zip(&addends) {
                let is_over = &is_over;
                scope.spawn(move || {
                    while !is_over.load(Relaxed) {
                        shader.check(gpu, addend.fetch_add(1, Relaxed) + 1);
                    }
                });
            }
            let child = |turn: usize| {
                forked(|| use_own_device(&shaders, addends[turn % STAGES.len()].load(Relaxed)))
            };
            let statuses = (0..8).map(child).collect();
            is_over.store(true, Relaxed);
            statuses
        });
        assert_eq!(statuses, [0; 8]);
        Vec::new()
    });
}

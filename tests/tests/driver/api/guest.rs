//! The driver leaves its host process as it found it.

use std::arch::asm;

use super::*;

#[cfg(target_arch = "x86_64")]
mod float_mode {
    use super::asm;

    /// Flush to zero, denormals are zero, and round up.
    pub const ODD: u64 = 0xdfc0;
    const EXCEPTION_FLAGS: u32 = 0x3f;

    pub fn read() -> u64 {
        let mut mode = 0u32;
        // SAFETY: this writes four bytes to a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &mut mode) };
        (mode & !EXCEPTION_FLAGS).into()
    }

    pub unsafe fn make_odd() {
        // SAFETY: passed on to the caller.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &ODD) };
    }
}

#[cfg(target_arch = "aarch64")]
mod float_mode {
    use super::asm;

    /// Flush to zero, one NaN for all, and round up.
    pub const ODD: u64 = 0x340_0000;

    pub fn read() -> u64 {
        let mode;
        // SAFETY: this only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode) };
        mode
    }

    pub unsafe fn make_odd() {
        // SAFETY: passed on to the caller.
        unsafe { asm!("msr fpcr, {}", in(reg) ODD) };
    }
}

#[test]
fn the_callers_floating_point_mode_is_neither_used_nor_changed() {
    in_child(capped(), || {
        let text = "#version 450
            layout(constant_id = 0) const float ONE = 1.0;
            layout(binding = 0) buffer Data { float data[4]; };
            void main() { data = float[](data[0] * 0.5, data[1] + 1e-10, ONE * 1e-38 * 0.5, ONE + 1e-10); }";
        let shader = glsl(COMPUTE, text);
        let tiny = 1e-38f32;
        let expected = [tiny * 0.5, 1.0, tiny * 0.5, 1.0].map(f32::to_bits);
        let mut data = [tiny, 1.0, 0.0, 0.0].map(f32::to_bits);
        // SAFETY: the test does no floating-point arithmetic of its own from here on.
        unsafe { float_mode::make_odd() };
        gpu_without_validation().compute(&shader, [1, 1, 1], &mut [&mut data]);
        assert_eq!((data, float_mode::read()), (expected, float_mode::ODD));
    });
}

/// The lines of a `status` file under `/proc` that start with one of `names`.
#[cfg(unix)]
fn status(folder: &str, names: &[&str]) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{folder}/status")).unwrap();
    text.lines()
        .filter(|line| names.iter().any(|name| line.starts_with(name)))
        .map(Into::into)
        .collect()
}

#[cfg(unix)]
#[test]
fn no_signal_is_caught_ignored_or_left_blocked() {
    in_child(capped(), || {
        let signals = || status("/proc/thread-self", &["SigBlk", "SigIgn", "SigCgt"]);
        let before = signals();
        let gpu = gpu_without_validation();
        let adder = Adder::new(&gpu);
        gpu.run(|commands| {
            adder.add(commands, 1);
            commands.dispatch([999, 1, 1]);
        })
        .unwrap();
        assert_eq!((adder.total(), signals()), (1000, before));
    });
}

#[test]
fn a_thread_with_a_small_stack_can_compile_deep_nesting() {
    in_child(capped(), || {
        let nest: String =
            (0..100).map(|level| format!("if (value > {level}) {{ value += 2;")).collect();
        let text = format!(
            "#version 450
            layout(binding = 0) buffer Data {{ uint value; }};
            void main() {{ {nest} {} }}",
            "}".repeat(100)
        );
        let shader = glsl(COMPUTE, &text);
        let gpu = gpu_without_validation();
        let mut value = [1u32];
        std::thread::scope(|scope| {
            let work = || gpu.compute(&shader, [1, 1, 1], &mut [&mut value]);
            std::thread::Builder::new().stack_size(64 << 10).spawn_scoped(scope, work).unwrap();
        });
        assert_eq!(value, [201]);
    });
}

#[cfg(unix)]
#[test]
fn instances_that_come_and_go_leave_no_key_or_code_page() {
    in_child(capped(), || {
        let cycle = || {
            let gpu = gpu_without_validation();
            let adder = Adder::new(&gpu);
            gpu.run(|commands| adder.add(commands, 1)).unwrap();
        };
        let in_use = || {
            let mut key = 0;
            // SAFETY: the key is deleted at once. The lowest free one tells how many are taken.
            unsafe {
                assert_eq!(libc::pthread_key_create(&mut key, None), 0);
                libc::pthread_key_delete(key);
            }
            let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
            (
                key,
                maps.lines().filter(|line| line.contains(" r-xp ")).count(),
                maps.contains(" rwx"),
            )
        };
        cycle();
        let (keys, code, _) = in_use();
        (0..50).for_each(|_| cycle());
        let (keys_after, code_after, is_writable_code) = in_use();
        // A program may be compiled a second time once it has run for long enough.
        assert!(keys_after == keys && code_after <= code + 1 && !is_writable_code);
    });
}

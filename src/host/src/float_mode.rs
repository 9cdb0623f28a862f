//! Runs driver code in one floating-point mode, whatever the application has set.

use std::arch::asm;
use std::marker::PhantomData;

/// While this lives, the thread rounds to nearest even, keeps denormals and traps on nothing.
/// Dropping it brings back the thread's own mode and exception flags.
pub struct DriverFloatMode {
    saved: u32,
    _bound_to_thread: PhantomData<*const ()>,
}

impl DriverFloatMode {
    #[inline]
    pub fn enter() -> Self {
        let saved = read_control();
        if saved & !FLAGS != DEFAULT {
            write_control(DEFAULT);
        }
        Self { saved, _bound_to_thread: PhantomData }
    }
}

impl Drop for DriverFloatMode {
    #[inline]
    fn drop(&mut self) {
        if read_control() != self.saved {
            write_control(self.saved);
        }
    }
}

/// MXCSR with every exception masked.
const DEFAULT: u32 = 0x1f80;
/// The bits of MXCSR that record exceptions.
const FLAGS: u32 = 0x3f;

#[cfg(target_arch = "x86_64")]
#[inline]
fn read_control() -> u32 {
    let mut control = 0u32;
    // SAFETY: this writes four bytes to a local.
    unsafe { asm!("stmxcsr [{}]", in(reg) &mut control, options(nostack)) };
    control
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn write_control(control: u32) {
    // SAFETY: the value is the mode that Rust assumes, or the one that the caller came in with.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &control, options(nostack)) };
}

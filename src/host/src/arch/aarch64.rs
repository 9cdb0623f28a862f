//! What is particular to AArch64: its floating-point control and status registers.

use std::arch::asm;

/// FPCR in the low word, and FPSR in the high one.
pub type FloatControl = u64;

/// Round to nearest even, keep denormals and the payloads of NaNs, and trap on nothing.
pub const DEFAULT_FLOAT_CONTROL: FloatControl = 0;
/// The bits that only record which exceptions have happened.
pub const FLOAT_EXCEPTION_FLAGS: FloatControl = !(u32::MAX as u64);

#[inline]
pub fn read_float_control() -> FloatControl {
    let control: u64;
    let status: u64;
    // SAFETY: this only reads two registers.
    unsafe {
        asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack));
    }
    status << u32::BITS | control
}

/// # Safety
/// `both` is the default, or is what the application's thread came in with.
#[inline]
pub unsafe fn write_float_control(both: FloatControl) {
    let control = both & !FLOAT_EXCEPTION_FLAGS;
    let status = both >> u32::BITS;
    // SAFETY: the caller's promise.
    unsafe {
        asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) control, in(reg) status, options(nostack));
    }
}

/// NEON, fused multiply-adds and half conversions are part of every AArch64 CPU that Linux runs on.
pub fn missing_feature() -> Option<&'static str> {
    None
}

pub fn widest_vector_bytes() -> u32 {
    16
}

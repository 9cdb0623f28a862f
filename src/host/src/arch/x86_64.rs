//! What is particular to x86-64: its vector extensions, and the MXCSR register.

use std::arch::asm;

/// The register that holds the floating-point mode.
pub type FloatControl = u32;

/// Round to nearest even, keep denormals, and mask every exception.
pub const DEFAULT_FLOAT_CONTROL: FloatControl = 0x1f80;
/// The bits that only record which exceptions have happened.
pub const FLOAT_EXCEPTION_FLAGS: FloatControl = 0x3f;

#[inline]
pub fn read_float_control() -> FloatControl {
    let mut control = 0;
    // SAFETY: this writes four bytes to a local.
    unsafe { asm!("stmxcsr [{}]", in(reg) &mut control, options(nostack)) };
    control
}

/// # Safety
/// `control` is the default, or is what the application's thread came in with.
#[inline]
pub unsafe fn write_float_control(control: FloatControl) {
    // SAFETY: the caller's promise.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &control, options(nostack)) };
}

macro_rules! has {
    ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
}

/// What even the narrowest code needs, if this CPU lacks it.
pub fn missing_feature() -> Option<&'static str> {
    (!has!("ssse3" "sse4.1")).then_some("SSE4.1")
}

pub fn widest_vector_bytes() -> u32 {
    if !has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt") {
        16
    } else if !has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl") {
        32
    } else {
        64
    }
}

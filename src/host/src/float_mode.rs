//! Runs driver code in one floating-point mode, whatever the application has set.

use std::marker::PhantomData;

use crate::arch::{
    DEFAULT_FLOAT_CONTROL, FLOAT_EXCEPTION_FLAGS, FloatControl, read_float_control,
    write_float_control,
};

/// While this lives, the thread rounds to nearest even, keeps denormals and traps on nothing.
/// Dropping it brings back the thread's own mode and exception flags.
pub struct DriverFloatMode {
    saved: FloatControl,
    _bound_to_thread: PhantomData<*const ()>,
}

impl DriverFloatMode {
    #[inline]
    pub fn enter() -> Self {
        let saved = read_float_control();
        if saved & !FLOAT_EXCEPTION_FLAGS != DEFAULT_FLOAT_CONTROL {
            // SAFETY: this is the default.
            unsafe { write_float_control(DEFAULT_FLOAT_CONTROL) };
        }
        Self { saved, _bound_to_thread: PhantomData }
    }
}

impl Drop for DriverFloatMode {
    #[inline]
    fn drop(&mut self) {
        if read_float_control() != self.saved {
            // SAFETY: this is what the thread came in with.
            unsafe { write_float_control(self.saved) };
        }
    }
}

//! How generated functions are called.

use bytemuck::{Pod, Zeroable};

pub const SCRATCH_ALIGNMENT: usize = 64;

/// What each thread hands to the generated code that it runs.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Worker {
    /// The address of an `AtomicU32`. Once it is not zero, every loop that might not end returns
    /// from its function.
    pub cancel: u64,
    /// The address of memory that only this thread uses, aligned to [`SCRATCH_ALIGNMENT`] and as
    /// large as the function asks for. Its contents need not survive between calls.
    pub scratch: u64,
}

/// Declares a function that generated code calls, or the type of a pointer to one.
///
/// On x86-64 generated code follows the System V convention even on Windows, so that one back end serves both.
#[macro_export]
macro_rules! shader_abi {
    ($(#[$attribute:meta])* $visibility:vis type $name:ident = unsafe fn $($rest:tt)*) => {
        $crate::shader_abi!(@ [$(#[$attribute])* $visibility type $name = unsafe] fn $($rest)*);
    };
    ($(#[$attribute:meta])* $visibility:vis unsafe fn $($rest:tt)*) => {
        $crate::shader_abi!(@ [$(#[$attribute])* $visibility unsafe] fn $($rest)*);
    };
    ($(#[$attribute:meta])* $visibility:vis fn $($rest:tt)*) => {
        $crate::shader_abi!(@ [$(#[$attribute])* $visibility] fn $($rest)*);
    };
    (@ [$($before:tt)*] $($after:tt)*) => {
        #[cfg(windows)]
        $($before)* extern "sysv64" $($after)*
        #[cfg(not(windows))]
        $($before)* extern "C" $($after)*
    };
}

shader_abi! {
    /// Every generated function, and any host function that is called as a routine.
    ///
    /// `lanes` is null except for a routine. There it points to rows of one `u32` for each lane: row 0
    /// is all ones in the active lanes and zero in the others, and row `1 + i` is argument `i` on entry
    /// and result `i` on return.
    pub type Entry = unsafe fn(
        worker: *const Worker,
        lanes: *mut u32,
        parameter0: u64,
        parameter1: u64,
        parameter2: u64,
        parameter3: u64,
    );
}

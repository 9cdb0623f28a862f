//! Which process this is, and which build of the driver it holds.

use crate::os;
use crate::sync::{Lazy, without_fork};

pub fn process_id() -> u32 {
    std::process::id()
}

/// The linker's mark on the library or program that holds the driver. Empty if it made none.
pub fn build_id() -> &'static [u8] {
    // The search holds a lock of the dynamic linker, which a child would find held.
    static BUILD_ID: Lazy<&[u8]> = Lazy::new(|| without_fork(os::build_id).unwrap_or_default());
    &BUILD_ID
}

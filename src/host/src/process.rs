//! Which process this is, and which build of the driver it holds.

use crate::sync::Lazy;

pub fn process_id() -> u32 {
    std::process::id()
}

/// The linker's digest of the library or program that holds the driver. Empty if it made none.
pub fn build_id() -> &'static [u8] {
    static BUILD_ID: Lazy<&[u8]> = Lazy::new(|| buildid::build_id().unwrap_or_default());
    &BUILD_ID
}

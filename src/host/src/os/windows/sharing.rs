//! What Windows has in place of shared pages and file descriptors: for the most part, a refusal.
//!
//! It cannot swap one mapping for another in a single step, which a sparse resource needs under a running
//! shader. The device reports nothing that leads to a refusal here.

use std::fs::File;
use std::io::{Error, ErrorKind, Result};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEMORY_BASIC_INFORMATION, PAGE_GUARD, PAGE_NOACCESS, VirtualQuery,
};

/// The type of a file descriptor in Vulkan's commands.
pub type FileHandle = std::ffi::c_int;

pub const CAN_ALIAS_PAGES: bool = false;
pub const HAS_FILE_DESCRIPTORS: bool = false;

pub const MAPPING_LIMIT_NAME: &str = "the address space";

pub fn mapping_limit() -> usize {
    usize::MAX
}

pub fn page_size() -> usize {
    4096
}

/// Whether the byte at `address` can be read at the moment.
pub fn is_readable(address: *const u8) -> bool {
    let mut region = MEMORY_BASIC_INFORMATION::default();
    // SAFETY: any address may be asked about, and the buffer has the size given.
    unsafe { VirtualQuery(address.cast(), &mut region, size_of::<MEMORY_BASIC_INFORMATION>()) };
    region.State == MEM_COMMIT && region.Protect & (PAGE_NOACCESS | PAGE_GUARD) == 0
}

/// Each takes what its twin for Linux does, and fails.
macro_rules! refusals {
    ($($($word:ident)+ ($($parameter:ty),*) -> $value:ty;)*) => {$(
        pub $($word)+($(_: $parameter),*) -> Result<$value> {
            Err(Error::new(ErrorKind::Unsupported, "this is not supported on Windows"))
        }
    )*};
}

refusals! {
    unsafe fn replace_with_shareable(*mut u8, usize) -> ();
    unsafe fn replace_with_holes(*mut u8, usize) -> ();
    unsafe fn alias_pages(*mut u8, *mut u8, usize) -> ();
    fn create_sealed_file(u64) -> File;
    fn borrow_sealed_file(FileHandle) -> File;
    fn reopen(&File) -> File;
    fn read_at(&File, u64, &mut [u8]) -> ();
    fn lock_byte(&File, u32) -> ();
    fn is_locked_elsewhere(&File, Option<u32>) -> bool;
    fn wait_for_sync_file(FileHandle, Duration) -> bool;
}

/// # Safety
/// None: no shared page can be made.
pub unsafe fn discard_shared_pages(_: *mut u8, _: usize) {}

/// # Safety
/// None: no handle is ever taken over.
pub unsafe fn close_handle(_: FileHandle) {}

pub fn into_handle(_: File) -> FileHandle {
    unreachable!("no shared file can be made")
}

pub fn sleep_on(_: &AtomicU32, _: u32, _: Duration) {
    unreachable!("no shared file can be made")
}

pub fn wake_sleepers(_: &AtomicU32) {}

//! What is particular to Windows: every call to its API.

#[path = "windows/sharing.rs"]
pub mod sharing;

use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::windows::io::FromRawHandle;
use std::path::PathBuf;
use std::ptr::null_mut;

use memmap2::MmapRaw;
use windows_sys::Win32::Foundation::{HMODULE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Console::{GetStdHandle, STD_ERROR_HANDLE};
use windows_sys::Win32::System::Diagnostics::Debug::IMAGE_NT_HEADERS64;
use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    QueryInformationJobObject,
};
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::Memory::{MEM_RESET, PAGE_READWRITE, VirtualAlloc};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::SystemServices::IMAGE_DOS_HEADER;

/// Windows delivers no signal to a thread of the driver's.
pub fn with_signals_blocked<T>(task: impl FnOnce() -> T) -> T {
    task()
}

/// Windows has no `fork`.
pub fn around_fork(_: extern "C" fn(), _: extern "C" fn(), _: extern "C" fn()) {}

/// The library or program that holds the driver, which can no longer be unloaded after this.
fn pinned_module() -> HMODULE {
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    let mut module = null_mut();
    // SAFETY: with this flag the name is any address in the module, and the result is a local.
    unsafe { GetModuleHandleExW(flags, pinned_module as *const u16, &mut module) };
    module
}

/// Threads that exit later run the destructors of the driver's thread-local values.
pub fn stay_loaded() {
    pinned_module();
}

/// The module's PE header, which has the time of its linking, its checksum and its sizes. The
/// `buildid` crate would read the program's instead.
pub fn build_id() -> Option<&'static [u8]> {
    let start = pinned_module().cast::<IMAGE_DOS_HEADER>();
    // SAFETY: a module's handle is the address of its headers, which are mapped as long as it is.
    let mut header = unsafe {
        start.byte_offset(start.as_ref()?.e_lfanew as isize).cast::<IMAGE_NT_HEADERS64>().read()
    };
    // The system writes here where it put the module.
    header.OptionalHeader.ImageBase = 0;
    let header: *const IMAGE_NT_HEADERS64 = Box::leak(Box::new(header));
    // SAFETY: the copy is never freed, and has no padding.
    Some(unsafe { std::slice::from_raw_parts(header.cast(), size_of::<IMAGE_NT_HEADERS64>()) })
}

pub fn at_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    stay_loaded();
    atexit(handler);
}

/// Takes no lock, unlike `std::io::stderr`, whose lock may belong to a thread that exiting has killed.
pub fn write_to_standard_error(bytes: &[u8]) {
    // SAFETY: this only asks.
    let handle = unsafe { GetStdHandle(STD_ERROR_HANDLE) };
    if !handle.is_null() && handle != INVALID_HANDLE_VALUE {
        // SAFETY: the handle is open, and is not closed here.
        let mut file = ManuallyDrop::new(unsafe { std::fs::File::from_raw_handle(handle) });
        // Nothing can be done about a closed standard error.
        let _ = file.write_all(bytes);
    }
}

pub fn perf_map_path(process_id: u32) -> PathBuf {
    std::env::temp_dir().join(format!("perf-{process_id}.map"))
}

/// The clock that applications can read too, in its own units: here `QueryPerformanceCounter`.
pub fn system_clock() -> u64 {
    let mut ticks = 0;
    // SAFETY: the pointer is to a local.
    unsafe { QueryPerformanceCounter(&mut ticks) };
    ticks as u64
}

pub fn monotonic_nanoseconds() -> u64 {
    let mut ticks_per_second = 1;
    // SAFETY: the pointer is to a local.
    unsafe { QueryPerformanceFrequency(&mut ticks_per_second) };
    (u128::from(system_clock()) * 1_000_000_000 / ticks_per_second as u128) as u64
}

/// The machine's physical memory, in bytes.
pub fn system_memory_size() -> u64 {
    let mut status =
        MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the pointer is to a local, which states its length.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys
}

/// The bytes of memory that the process's job allows it, as in a container.
pub fn memory_limit() -> Option<u64> {
    let mut job = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    let size = size_of_val(&job) as u32;
    // SAFETY: a null handle names the process's own job, and the buffer has the size given. Outside
    // a job the call fails, which leaves no flag set.
    unsafe {
        let class = JobObjectExtendedLimitInformation;
        QueryInformationJobObject(null_mut(), class, (&raw mut job).cast(), size, null_mut());
    }
    let limits = [
        (JOB_OBJECT_LIMIT_PROCESS_MEMORY, job.ProcessMemoryLimit),
        (JOB_OBJECT_LIMIT_JOB_MEMORY, job.JobMemoryLimit),
    ];
    let is_set = |(flag, _): &(u32, usize)| job.BasicLimitInformation.LimitFlags & flag != 0;
    limits.into_iter().filter(is_set).map(|(_, bytes)| bytes as u64).min()
}

/// Large pages need a privilege that programs rarely have.
pub fn prefer_huge_pages(_: &MmapRaw) {}

/// Gives a private mapping's pages back. They read as zeros afterwards.
pub fn discard_pages(mapping: &MmapRaw) {
    // SAFETY: a raw mapping lends no slice, whose contents this would change. A page that is reset
    // either keeps its contents or becomes zeros, so it is cleared first.
    unsafe {
        mapping.as_mut_ptr().write_bytes(0, mapping.len());
        VirtualAlloc(mapping.as_ptr().cast(), mapping.len(), MEM_RESET, PAGE_READWRITE);
    }
}

/// Windows starts threads of its own in every process, so a count would say nothing.
pub fn thread_count() -> Option<usize> {
    None
}

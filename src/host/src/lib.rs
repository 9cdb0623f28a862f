//! The operating system and the CPU: threads, locks, mapped memory, settings and output.
//!
//! No other crate under `src` calls the system. What differs between systems is in `os`, and what
//! differs between CPUs is in `arch`.

#[cfg_attr(target_arch = "x86_64", path = "arch/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arch/aarch64.rs")]
mod arch;
mod cpu;
mod current;
mod float_mode;
mod helpers;
mod mapping_quota;
#[cfg_attr(target_os = "linux", path = "os/linux.rs")]
#[cfg_attr(target_os = "windows", path = "os/windows.rs")]
mod os;
mod output;
mod pages;
mod pool;
mod process;
mod settings;
mod shared_file;
pub mod stats;
pub mod sync;
mod thread;
mod untimed;
mod worker;

pub use cpu::{check_cpu, cpu_vector_bytes, vector_bytes};
pub use current::{fail_work, is_work_cancelled, untimed};
pub use float_mode::DriverFloatMode;
pub use mapping_quota::MappingQuota;
pub use os::sharing::{
    CAN_ALIAS_PAGES, FileHandle, HAS_FILE_DESCRIPTORS, close_handle, is_readable, page_size,
    sleep_on, wait_for_sync_file, wake_sleepers,
};
pub use os::{
    at_exit, memory_limit, monotonic_nanoseconds, stay_loaded, system_clock, system_memory_size,
};
pub use output::{add_to_perf_map, append_line, print_message, print_text, replace_file};
pub use pages::Pages;
pub use pool::{Alone, Pool};
pub use process::{build_id, process_id};
pub use settings::{DebugSettings, Tuning, check_settings, debug_settings, path_setting, setting};
pub use shared_file::{Purpose, SharedFile};
pub use thread::{is_only_application_thread, spawn_thread, spin_until};
pub use worker::Worker;

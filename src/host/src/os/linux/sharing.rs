//! Linux's ways to show the same pages at two addresses, or in two processes.

use std::fs::File;
use std::io::{Error, Result};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use libc::{c_int, c_void};

/// How the application and the driver hand a shared file to each other.
pub type FileHandle = c_int;

pub const CAN_ALIAS_PAGES: bool = true;
pub const HAS_FILE_DESCRIPTORS: bool = true;

const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
const DEFAULT_MAPPING_LIMIT: usize = 65530;

/// Names the setting behind [`mapping_limit`], for messages.
pub const MAPPING_LIMIT_NAME: &str = "vm.max_map_count";

/// How many mappings the process may have.
pub fn mapping_limit() -> usize {
    let setting = std::fs::read_to_string("/proc/sys/vm/max_map_count").ok();
    setting.and_then(|text| text.trim().parse().ok()).unwrap_or(DEFAULT_MAPPING_LIMIT)
}

pub fn page_size() -> usize {
    // SAFETY: `sysconf` only reads.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn checked(result: c_int) -> Result<c_int> {
    if result < 0 { Err(Error::last_os_error()) } else { Ok(result) }
}

fn mapped(address: *mut c_void) -> Result<()> {
    if address == libc::MAP_FAILED { Err(Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// The pages must be the caller's own, and lent as no Rust reference.
unsafe fn replace_pages(start: *mut u8, size: usize, flags: c_int) -> Result<()> {
    let flags = flags | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
    // SAFETY: passed on to the caller.
    mapped(unsafe { libc::mmap(start.cast(), size, READ_WRITE, flags, -1, 0) })
}

/// Replaces pages with zeros that [`alias_pages`] can show elsewhere. They take no file descriptor.
///
/// # Safety
/// As for [`replace_with_holes`].
pub unsafe fn replace_with_shareable(start: *mut u8, size: usize) -> Result<()> {
    // SAFETY: passed on to the caller.
    unsafe { replace_pages(start, size, libc::MAP_SHARED) }
}

/// Replaces pages with zeros that cost nothing until they are written. No thread ever finds the
/// addresses unmapped.
///
/// # Safety
/// The pages must be the caller's own, and lent as no Rust reference.
pub unsafe fn replace_with_holes(start: *mut u8, size: usize) -> Result<()> {
    // SAFETY: passed on to the caller.
    unsafe { replace_pages(start, size, libc::MAP_PRIVATE | libc::MAP_NORESERVE) }
}

/// Replaces the pages at `target` with the shared ones at `source`, which stay where they are too.
///
/// # Safety
/// As for [`replace_with_holes`], and `source` must be one shared mapping of at least `size` bytes.
pub unsafe fn alias_pages(source: *mut u8, target: *mut u8, size: usize) -> Result<()> {
    let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
    // SAFETY: passed on to the caller. An old size of zero asks for a second mapping.
    mapped(unsafe { libc::mremap(source.cast(), 0, size, flags, target) }).inspect_err(|_| {
        // SAFETY: as above. The kernel may have unmapped the target before it failed.
        let _ = unsafe { replace_with_holes(target, size) };
    })
}

/// Gives shared pages back, wherever they are shown. They read as zeros afterwards.
///
/// # Safety
/// As for [`replace_with_holes`].
pub unsafe fn discard_shared_pages(start: *mut u8, size: usize) {
    // SAFETY: passed on to the caller. After a refusal the pages merely stay until they are unmapped.
    unsafe { libc::madvise(start.cast(), size, libc::MADV_REMOVE) };
}

/// Whether the byte at `address` can be read at the moment.
pub fn is_readable(address: *const u8) -> bool {
    let Ok((_reader, writer)) = std::io::pipe() else { return false };
    // SAFETY: the kernel checks the address, and fails where the process would fault.
    unsafe { libc::write(writer.as_raw_fd(), address.cast(), 1) == 1 }
}

/// A file in memory whose size can never change, so that no process can make a mapping of it fault.
pub fn create_sealed_file(size: u64) -> Result<File> {
    let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
    // SAFETY: the name is a C string, and the descriptor is new.
    let file =
        unsafe { File::from_raw_fd(checked(libc::memfd_create(c"cranepipe".as_ptr(), flags))?) };
    file.set_len(size)?;
    let seals = libc::F_SEAL_SHRINK | libc::F_SEAL_GROW | libc::F_SEAL_SEAL;
    // SAFETY: this command takes an integer.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, seals) })?;
    Ok(file)
}

/// A second descriptor for a writable file that cannot shrink. `handle` may be any number.
pub fn borrow_sealed_file(handle: FileHandle) -> Result<File> {
    // SAFETY: the kernel checks the number, these commands take an integer or nothing, and the
    // descriptor is new.
    unsafe {
        let file = File::from_raw_fd(checked(libc::fcntl(handle, libc::F_DUPFD_CLOEXEC, 0))?);
        let seals = checked(libc::fcntl(file.as_raw_fd(), libc::F_GET_SEALS)).unwrap_or(0);
        if seals & libc::F_SEAL_SHRINK == 0 {
            return Err(Error::other("it is not a sealed memory file"));
        }
        let status = checked(libc::fcntl(file.as_raw_fd(), libc::F_GETFL))?;
        if status & libc::O_ACCMODE != libc::O_RDWR {
            return Err(Error::other("it is not open for reading and writing"));
        }
        Ok(file)
    }
}

/// The same file, with locks of its own.
pub fn reopen(file: &File) -> Result<File> {
    File::options().read(true).write(true).open(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

/// Leaves alone the file's position, which another process may share.
pub fn read_at(file: &File, offset: u64, bytes: &mut [u8]) -> Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset)
}

pub fn into_handle(file: File) -> FileHandle {
    file.into_raw_fd()
}

/// # Safety
/// The caller must own `handle`.
pub unsafe fn close_handle(handle: FileHandle) {
    // SAFETY: passed on to the caller.
    unsafe { libc::close(handle) };
}

/// Gives the type of lock that the kernel answers with. A `length` of zero has no end.
fn lock_command(file: &File, command: c_int, start: u32, length: u32) -> Result<c_int> {
    // SAFETY: all zeros is a valid `flock`, and the lock commands take a pointer to one.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        lock.l_type = libc::F_WRLCK as _;
        lock.l_start = start.into();
        lock.l_len = length.into();
        checked(libc::fcntl(file.as_raw_fd(), command, &mut lock))?;
        Ok(lock.l_type.into())
    }
}

/// Locks a byte until the file is closed and unmapped, as it is when the process dies.
pub fn lock_byte(file: &File, byte: u32) -> Result<()> {
    lock_command(file, libc::F_OFD_SETLK, byte, 1).map(drop)
}

/// Whether another opening of the file has locked `byte`, or any byte at all.
pub fn is_locked_elsewhere(file: &File, byte: Option<u32>) -> Result<bool> {
    let kind = lock_command(file, libc::F_OFD_GETLK, byte.unwrap_or(0), byte.is_some().into())?;
    Ok(kind != libc::F_UNLCK)
}

/// Sleeps for at most `time`, unless `word` is no longer `seen`. Any process can end the sleep.
pub fn sleep_on(word: &AtomicU32, seen: u32, time: Duration) {
    let time = libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() };
    // SAFETY: both pointers are live, and the kernel only reads through them.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, seen, &time) };
}

/// Wakes all that [`sleep_on`] the word, in every process.
pub fn wake_sleepers(word: &AtomicU32) {
    // SAFETY: the pointer is live, and only names the word.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, c_int::MAX) };
}

/// Waits for at most `time` for a kernel driver's sync file, and says whether it has signalled.
/// `handle` may be any number.
pub fn wait_for_sync_file(handle: FileHandle, time: Duration) -> Result<bool> {
    // `struct sync_file_info` is seven words, and zeros ask for no details of its fences.
    type Info = [u64; 7];
    const FILE_INFO: libc::Ioctl = libc::_IOWR::<Info>(b'>' as u32, 4);
    let mut info = Info::default();
    // SAFETY: the kernel checks the number, and the request names the size of what it may write.
    checked(unsafe { libc::ioctl(handle, FILE_INFO, &mut info) })
        .map_err(|error| Error::other(format!("it is not a sync file: {error}")))?;
    let mut request = libc::pollfd { fd: handle, events: libc::POLLIN, revents: 0 };
    let milliseconds = time.as_millis().try_into().unwrap_or(c_int::MAX);
    // SAFETY: the pointer is to one request.
    match checked(unsafe { libc::poll(&mut request, 1, milliseconds) }) {
        Err(error) if error.kind() == std::io::ErrorKind::Interrupted => Ok(false),
        outcome => outcome.map(|ready| ready > 0),
    }
}

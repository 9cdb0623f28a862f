//! Canvases that a window system on Linux maps into its own process.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};

use cranepipe_host::{Purpose, SharedFile};
use cranepipe_memory::{Allocation, MemoryRange};

/// Memory for a canvas, and the file through which another process maps it.
pub fn shared_memory(size: u64) -> io::Result<(MemoryRange, OwnedFd)> {
    let file = SharedFile::create(Purpose::Memory, Allocation::size_with_slack(size)?)?;
    let memory = MemoryRange::new(Allocation::in_file(&file)?);
    // SAFETY: an exported handle is open, and is the caller's own.
    Ok((memory, unsafe { OwnedFd::from_raw_fd(file.export()?) }))
}

//! Memory that processes share by passing a handle to each other.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

use crate::Pages;
use crate::os::sharing::{self, FileHandle};

/// What a shared file holds. Its name ends the file, so that none is taken for another kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Memory,
    Fence,
    BinarySemaphore,
    TimelineSemaphore,
}

const TAG_BYTES: usize = 32;

impl Purpose {
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "device memory",
            Self::Fence => "a fence",
            Self::BinarySemaphore => "a binary semaphore",
            Self::TimelineSemaphore => "a timeline semaphore",
        }
    }

    fn tag(self) -> String {
        format!("{:TAG_BYTES$}", format!("cranepipe: {}", self.name()))
    }
}

/// Zeroed bytes whose number no process can change.
#[derive(Debug)]
pub struct SharedFile {
    file: File,
    size: usize,
    /// Whether the system tells this opening's locks from those of the others.
    has_own_locks: bool,
}

impl SharedFile {
    pub fn create(purpose: Purpose, size: usize) -> io::Result<Self> {
        let mut file = sharing::create_sealed_file((size + TAG_BYTES) as u64)?;
        file.seek(SeekFrom::Start(size as u64))?;
        file.write_all(purpose.tag().as_bytes())?;
        Ok(Self { file, size, has_own_locks: true })
    }

    /// Opens a file of at least `size` bytes. The caller keeps `handle`, which need not be valid.
    pub fn open(handle: FileHandle, purpose: Purpose, size: usize) -> io::Result<Self> {
        let borrowed = sharing::borrow_sealed_file(handle)?;
        let own = sharing::reopen(&borrowed);
        let has_own_locks = own.is_ok();
        let file = own.unwrap_or(borrowed);
        let length = file.metadata()?.len();
        let mut tag = [0; TAG_BYTES];
        let found = length.checked_sub(TAG_BYTES as u64).filter(|&found| {
            sharing::read_at(&file, found, &mut tag).is_ok() && tag == purpose.tag().as_bytes()
        });
        match found {
            None => Err(io::Error::other(format!("it was not exported from {}", purpose.name()))),
            Some(found) if found < size as u64 => {
                Err(io::Error::other(format!("it is {} bytes too small", size as u64 - found)))
            }
            Some(_) => Ok(Self { file, size, has_own_locks }),
        }
    }

    pub fn map(&self) -> io::Result<Pages> {
        Pages::of_file(&self.file, self.size)
    }

    /// A new handle, which the caller owns. It carries no [mark](Self::mark).
    pub fn export(&self) -> io::Result<FileHandle> {
        sharing::reopen(&self.file).or_else(|_| self.file.try_clone()).map(sharing::into_handle)
    }

    /// Lets other users of the file see `number` until this one is dropped, or its process dies. Says
    /// whether the system allows that.
    pub fn mark(&self, number: u32) -> bool {
        self.has_own_locks && sharing::lock_byte(&self.file, number).is_ok()
    }

    /// Whether it is certain that no other user has the mark `number`, or any mark if that is `None`.
    pub fn lacks_mark(&self, number: Option<u32>) -> bool {
        self.has_own_locks && matches!(sharing::is_locked_elsewhere(&self.file, number), Ok(false))
    }
}

//! Builds, updates and copies acceleration structures, in the layout of [`cranepipe_ir::ray::slot`].
//!
//! A structure's bytes follow from its input alone, whatever the CPU and the number of threads.

#![deny(unsafe_code)]

mod bounds;
mod build;
mod copy;
mod fit;
mod geometry;
mod header;
mod instance;
mod node;
mod split;
mod topology;

use std::ops::Range;

use bytemuck::Pod;
use cranepipe_host::Pool;
use cranepipe_memory::{Directory, MemoryRange, OutOfMemory};

pub use build::{Build, Ranges};
pub use copy::{Version, property};
pub use geometry::{Geometry, Shape, Triangles};
pub use header::largest_size;

type Slot = [[u32; 4]; 4];
const SLOT_BYTES: u64 = cranepipe_ir::ray::slot::BYTES as u64;

/// Each completes "vkCmdSomething ...".
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("was given the address {1:#x} for {0}, which is in no buffer")]
    StrayAddress(&'static str, u64),
    #[error("needs {needed} bytes for its result, and was given {given}")]
    TooSmall { needed: u64, given: u64 },
    #[error("was given a source that {0}")]
    WrongSource(&'static str),
    #[error("was given vertices of the format {0:?}, which structures cannot have")]
    VertexFormat(ash::vk::Format),
    #[error("ran out of memory")]
    OutOfMemory,
}

impl From<OutOfMemory> for Error {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

/// Where there are two operands, the source comes first. A number is a device address.
pub enum StructureCommand {
    Build(Vec<Build>),
    /// Also compacts, since a structure has no gaps.
    Copy(MemoryRange, MemoryRange),
    Serialise(MemoryRange, u64, Version),
    Deserialise(u64, MemoryRange, Version),
}

impl StructureCommand {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Build(_) => "vkCmdBuildAccelerationStructuresKHR",
            Self::Copy(..) => "vkCmdCopyAccelerationStructureKHR",
            Self::Serialise(..) => "vkCmdCopyAccelerationStructureToMemoryKHR",
            Self::Deserialise(..) => "vkCmdCopyMemoryToAccelerationStructureKHR",
        }
    }

    pub fn run(&self, context: Context<'_>) -> Result<(), Error> {
        match self {
            Self::Build(builds) => {
                let outcomes = context.pool.map(builds.len(), |index| builds[index].run(context));
                outcomes.into_iter().collect()
            }
            Self::Copy(from, to) => copy::copy(context, from, to),
            Self::Serialise(from, to, version) => copy::serialise(context, from, *to, version),
            Self::Deserialise(from, to, version) => copy::deserialise(context, *from, to, version),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// What a command runs with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub pool: &'a Pool,
    pub directory: &'a Directory,
    /// In check mode, is told the addresses that the command reaches.
    pub watcher: Option<&'a (dyn Fn(Access, Range<u64>) + Sync)>,
}

impl Context<'_> {
    /// The memory from an address on. `what` is for the message.
    fn memory_at(self, what: &'static str, address: u64) -> Result<MemoryRange, Error> {
        self.directory.memory_at(address).ok_or(Error::StrayAddress(what, address))
    }

    #[inline]
    fn note(self, access: Access, memory: &MemoryRange, offset: u64, size: u64) {
        if let Some(watcher) = self.watcher {
            watcher(access, memory.slice(offset, size).addresses());
        }
    }

    #[inline]
    fn read<T: Pod>(self, memory: &MemoryRange, offset: u64) -> T {
        self.note(Access::Read, memory, offset, size_of::<T>() as u64);
        memory.read(offset)
    }

    /// Before the first `needed` bytes of `memory` are written.
    fn claim(self, memory: &MemoryRange, needed: u64) -> Result<(), Error> {
        self.note(Access::Write, memory, 0, needed);
        let given = memory.size();
        if needed <= given { Ok(()) } else { Err(Error::TooSmall { needed, given }) }
    }
}

/// Like `vec![value; count]`, but a lack of memory is an error.
fn filled<T: Clone>(value: T, count: usize) -> Result<Vec<T>, Error> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| Error::OutOfMemory)?;
    items.resize(count, value);
    Ok(items)
}

/// Gives each of `items` to one call of `task`, side by side, and gives the results in order.
fn map_owned<T: Send, R: Send>(
    pool: &Pool,
    items: impl IntoIterator<Item = T>,
    task: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    use cranepipe_host::sync::Mutex;
    let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
    pool.map(items.len(), |index| task(items[index].lock().take().expect("each is taken once")))
}

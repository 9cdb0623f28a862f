//! Device memory and buffers.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_format::SPARSE_BLOCK_BYTES;
use cranepipe_host::SharedFile;
use cranepipe_memory::{ALLOCATION_SLACK, Allocation, MAX_ALLOCATION_SIZE, MemoryRange};
use cranepipe_queue::Engine;
use cranepipe_shader::check::{self, AddressRange};

use crate::physical::{BUFFER_ALIGNMENT, STRUCTURE_ALIGNMENT, heap_size};
use crate::registry::vk::MEMORY_ALLOCATE_ZERO_INITIALIZE_BIT_EXT;

const OUT_OF_MEMORY: vk::Result = vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;

static HEAP_USAGE: AtomicU64 = AtomicU64::new(0);

/// The bytes of device memory that this process has allocated.
pub fn heap_usage() -> u64 {
    HEAP_USAGE.load(Ordering::Relaxed)
}

pub struct DeviceMemory {
    allocation: Arc<Allocation>,
    has_device_addresses: bool,
    /// What the memory is exported as, if it can be.
    file: Option<SharedFile>,
    /// The bytes that a buffer may cover if it needs slack.
    buffer_limit: u64,
}

impl DeviceMemory {
    /// Ordinary memory, which nothing outside the engine's device can reach.
    pub fn new(size: u64, flags: vk::MemoryAllocateFlags, engine: &Engine) -> VkResult<Self> {
        let allocation = Allocation::new(size).map_err(|_| OUT_OF_MEMORY)?;
        let must_be_zero = flags.contains(MEMORY_ALLOCATE_ZERO_INITIALIZE_BIT_EXT);
        allocation.watch(engine.tracker.as_deref(), must_be_zero);
        Self::of(allocation, flags)
    }

    /// Counts `allocation` against the heap.
    pub fn of(allocation: Arc<Allocation>, flags: vk::MemoryAllocateFlags) -> VkResult<Self> {
        let size = allocation.size();
        let memory = Self {
            allocation,
            has_device_addresses: flags.contains(vk::MemoryAllocateFlags::DEVICE_ADDRESS),
            file: None,
            buffer_limit: size,
        };
        let usage = HEAP_USAGE.fetch_add(size, Ordering::Relaxed) + size;
        (usage <= heap_size()).then_some(memory).ok_or(OUT_OF_MEMORY)
    }

    pub fn in_file(file: SharedFile, flags: vk::MemoryAllocateFlags) -> VkResult<Self> {
        let mut memory = Self::of(Allocation::in_file(&file).map_err(|_| OUT_OF_MEMORY)?, flags)?;
        memory.file = Some(file);
        Ok(memory)
    }

    pub fn file(&self) -> Option<&SharedFile> {
        self.file.as_ref()
    }

    /// For memory with nothing readable after it, whose own last bytes have to be the slack.
    pub fn keep_slack_inside(&mut self) {
        self.buffer_limit = self.allocation.size().saturating_sub(ALLOCATION_SLACK as u64);
    }

    /// What a buffer that is bound at `offset` may cover.
    pub fn buffer_range(&self, buffer: &Buffer, offset: u64) -> MemoryRange {
        let limit =
            if buffer.shape.needs_slack { self.buffer_limit } else { self.allocation.size() };
        self.range(offset, limit.saturating_sub(offset))
    }

    pub fn range(&self, offset: u64, size: u64) -> MemoryRange {
        MemoryRange::new(self.allocation.clone()).slice(offset, size)
    }

    /// Called before the memory is freed, since submitted work may still hold its addresses.
    pub fn retire(&self, engine: &Engine) {
        if self.has_device_addresses {
            engine.keep_for_submitted_work(self.allocation.clone());
        }
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        HEAP_USAGE.fetch_sub(self.allocation.size(), Ordering::Relaxed);
        self.allocation.discard();
    }
}

/// What decides a buffer's need of memory.
#[derive(Clone, Copy)]
pub struct BufferShape {
    pub size: u64,
    pub is_sparse: bool,
    /// Whether it may hold vertices in the application's own memory. Fetching a vertex reads past it,
    /// and that memory has no slack.
    pub needs_slack: bool,
    pub holds_structures: bool,
}

impl BufferShape {
    /// The size and alignment of the buffer's memory.
    pub fn memory_requirements(self) -> (u64, u64) {
        let alignment = match self {
            Self { is_sparse: true, .. } => SPARSE_BLOCK_BYTES,
            Self { holds_structures: true, .. } => STRUCTURE_ALIGNMENT,
            _ => BUFFER_ALIGNMENT,
        };
        let slack = if self.needs_slack { ALLOCATION_SLACK as u64 } else { 0 };
        let size = self.size.saturating_add(slack);
        (size.checked_next_multiple_of(alignment).unwrap_or(size), alignment)
    }
}

/// A buffer's memory, once it has some.
type BoundMemory = Arc<OnceLock<MemoryRange>>;

/// The part of a buffer that an acceleration structure takes. The buffer may get its memory later.
pub struct Structure {
    buffer: BoundMemory,
    offset: u64,
    size: u64,
}

impl Structure {
    pub fn new(buffer: &Buffer, offset: u64, size: u64) -> Self {
        Self { buffer: buffer.memory.clone(), offset, size }
    }

    pub fn memory(&self) -> MemoryRange {
        self.buffer.get().map_or(MemoryRange::EMPTY, |memory| memory.slice(self.offset, self.size))
    }
}

/// Until it is bound, a buffer's ranges are empty.
pub struct Buffer {
    shape: BufferShape,
    /// The addresses of a sparse buffer, which are its own and not its memory's.
    reservation: Option<Arc<Allocation>>,
    memory: BoundMemory,
    /// In check mode, makes the device addresses valid once the application has asked for them.
    addresses: OnceLock<AddressRange>,
}

impl Buffer {
    pub fn new(shape: BufferShape) -> VkResult<Self> {
        if shape.size > MAX_ALLOCATION_SIZE {
            return Err(OUT_OF_MEMORY);
        }
        let reservation = shape.is_sparse.then(|| Allocation::sparse(shape.size));
        let reservation = reservation.transpose().map_err(|_| OUT_OF_MEMORY)?;
        let buffer =
            Self { shape, reservation, memory: BoundMemory::default(), addresses: OnceLock::new() };
        if let Some(reservation) = &buffer.reservation {
            buffer.bind(&MemoryRange::new(reservation.clone()));
        }
        Ok(buffer)
    }

    pub fn shape(&self) -> BufferShape {
        self.shape
    }

    pub fn size(&self) -> u64 {
        self.shape.size
    }

    /// Called before the buffer is destroyed, since submitted work may still hold its addresses.
    pub fn retire(&self, engine: &Engine) {
        if let Some(reservation) = &self.reservation {
            engine.keep_for_submitted_work(reservation.clone());
        }
    }

    pub fn bind(&self, memory: &MemoryRange) {
        self.memory.get_or_init(|| memory.slice(0, self.size())).expose();
    }

    pub fn device_address(&self) -> u64 {
        let Some(memory) = self.memory.get() else { return 0 };
        if check::enabled() {
            self.addresses.get_or_init(|| AddressRange::new(memory.address(), memory.size()));
        }
        memory.address()
    }

    pub fn memory(&self) -> MemoryRange {
        self.range(0, self.size())
    }

    pub fn range(&self, offset: u64, size: u64) -> MemoryRange {
        self.memory.get().map_or(MemoryRange::EMPTY, |memory| memory.slice(offset, size))
    }
}

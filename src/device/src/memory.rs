//! Device memory and buffers.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_memory::{Allocation, MAX_ALLOCATION_SIZE, MemoryRange};
use cranepipe_queue::Engine;
use cranepipe_shader::check::{self, AddressRange};

use crate::physical::{BUFFER_ALIGNMENT, heap_size};

const OUT_OF_MEMORY: vk::Result = vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;

static HEAP_USAGE: AtomicU64 = AtomicU64::new(0);

/// The bytes of device memory that this process has allocated.
pub fn heap_usage() -> u64 {
    HEAP_USAGE.load(Ordering::Relaxed)
}

pub struct DeviceMemory {
    allocation: Arc<Allocation>,
    has_device_addresses: bool,
}

impl DeviceMemory {
    pub fn new(size: u64, flags: vk::MemoryAllocateFlags) -> VkResult<Self> {
        let memory = Self {
            allocation: Allocation::new(size).map_err(|_| OUT_OF_MEMORY)?,
            has_device_addresses: flags.contains(vk::MemoryAllocateFlags::DEVICE_ADDRESS),
        };
        let usage = HEAP_USAGE.fetch_add(size, Ordering::Relaxed) + size;
        (usage <= heap_size()).then_some(memory).ok_or(OUT_OF_MEMORY)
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
        if Arc::strong_count(&self.allocation) > 1 {
            self.allocation.discard();
        }
    }
}

/// Until it is bound, a buffer's ranges are empty.
pub struct Buffer {
    size: u64,
    memory: OnceLock<MemoryRange>,
    /// In check mode, makes the device addresses valid once the application has asked for them.
    addresses: OnceLock<AddressRange>,
}

impl Buffer {
    pub fn new(size: u64) -> VkResult<Self> {
        (size <= MAX_ALLOCATION_SIZE)
            .then(|| Self { size, memory: OnceLock::new(), addresses: OnceLock::new() })
            .ok_or(OUT_OF_MEMORY)
    }

    /// The size and alignment of the memory for a buffer of `size` bytes.
    pub fn memory_requirements(size: u64) -> (u64, u64) {
        (size.checked_next_multiple_of(BUFFER_ALIGNMENT).unwrap_or(size), BUFFER_ALIGNMENT)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn bind(&self, memory: &MemoryRange) {
        self.memory.get_or_init(|| memory.slice(0, self.size));
    }

    pub fn device_address(&self) -> u64 {
        let Some(memory) = self.memory.get() else { return 0 };
        if check::enabled() {
            self.addresses.get_or_init(|| AddressRange::new(memory.address(), memory.size()));
        }
        memory.address()
    }

    pub fn memory(&self) -> MemoryRange {
        self.range(0, self.size)
    }

    pub fn range(&self, offset: u64, size: u64) -> MemoryRange {
        self.memory.get().map_or(MemoryRange::EMPTY, |memory| memory.slice(offset, size))
    }
}

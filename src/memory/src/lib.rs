//! Allocations, and the buffers, images and descriptor sets that view them.

mod allocation;

pub use allocation::{
    ALLOCATION_ALIGNMENT, ALLOCATION_SLACK, Allocation, MAX_ALLOCATION_SIZE, MemoryRange,
    OutOfMemory,
};

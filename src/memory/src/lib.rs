//! Allocations, and the buffers, images and descriptor sets that view them.

mod address_map;
mod allocation;
mod descriptor;
mod descriptor_set;
mod descriptor_table;
mod directory;
mod image;
mod sampler;
mod set_gate;
mod set_layout;
mod set_memory;
mod sparse;
mod sparse_image;
mod view;

pub use allocation::{
    ALLOCATION_ALIGNMENT, ALLOCATION_SLACK, Allocation, MAX_ALLOCATION_SIZE, MemoryRange,
    OutOfMemory,
};
pub use cranepipe_abi::{SealedDescriptor, TABLE_ENTRIES};
pub use descriptor::Descriptor;
pub use descriptor_set::{DescriptorSet, SetWriter};
pub use directory::{BufferedSet, Directory};
pub use image::{Image, Surface};
pub use sampler::{Sampler, YcbcrConversion};
pub use set_gate::{SetGate, SetReader, SetUpdates, SetUser};
pub use set_layout::{SetBinding, SetLayout};
pub use sparse::SparseBind;
pub use view::{BufferView, ImageView};

//! What a shader finds bound when it runs: descriptor sets, dynamic offsets and push constants.

use std::sync::atomic::AtomicU64;

use bytemuck::{Pod, Zeroable};

pub const MAX_BOUND_SETS: usize = 8;
pub const MAX_PUSH_CONSTANT_BYTES: usize = 256;
/// With room for a load to overhang the last element.
pub const READABLE_PUSH_CONSTANT_BYTES: usize = 2 * MAX_PUSH_CONSTANT_BYTES;
/// Dynamic uniform and storage buffers together, in one pipeline layout.
pub const MAX_DYNAMIC_BUFFERS: usize = 32;
/// Generated code relies on every checked range being no larger than this.
pub const MAX_RANGE_BYTES: u32 = i32::MAX as u32;
/// The size of every descriptor in a set. An inline uniform block is its plain bytes instead.
pub const DESCRIPTOR_BYTES: u32 = 16;

/// Memory that generated code checks every access against. All zeros is null, and safe to use.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct BufferSlot {
    pub address: u64,
    pub size: u32,
    /// For a dynamic buffer: the bytes from `address` to the buffer's end, which cap `size` once
    /// the dynamic offset is added.
    pub available: u32,
}

/// The descriptor of an image, a texel buffer or a sampler: the addresses of an image descriptor and
/// of a sampler descriptor, each zero when null.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct ImageSlot {
    pub image: u64,
    pub sampler: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
pub struct Descriptors {
    /// In the order of the pipeline layout's dynamic buffers: by set, binding and element.
    pub dynamic_offsets: [u32; MAX_DYNAMIC_BUFFERS],
    /// Each set's memory. A set that is unbound, or whose layout is not the pipeline's, must be null.
    pub sets: [BufferSlot; MAX_BOUND_SETS],
    /// The device's [`TableEntry`](crate::TableEntry)s, if any set lies in a descriptor buffer.
    pub table: BufferSlot,
}

/// The parts are apart because they change at different rates, and each change is recorded.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Bindings<'a> {
    pub descriptors: &'a Descriptors,
    pub push_constants: &'a [u8; READABLE_PUSH_CONSTANT_BYTES],
    /// In check mode, the address of what stands for the pipeline in reports; else zero.
    pub observer: u64,
    /// In check mode, the address of what is known of the running command; else zero.
    pub command: u64,
    pub addresses: &'a AddressBook,
}

/// How generated code finds the acceleration structures that it knows only by address. One for each device.
#[repr(C)]
#[derive(Debug)]
pub struct AddressBook {
    /// The address of the device's [`TableEntry`](crate::TableEntry)s, or zero until it has some.
    pub table: AtomicU64,
    pub find: FindMemory,
}

crate::shader_abi! {
    /// Gives how many bytes of a buffer's memory there are from `address` on, and keeps them for running work.
    pub type FindMemory = unsafe fn(book: *const AddressBook, address: u64) -> u64;
}

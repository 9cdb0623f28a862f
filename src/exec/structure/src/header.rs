//! A structure's first slot, and where its parts lie.
//!
//! After the details of its instances come the addresses of their structures, which only serialising reads.

use bytemuck::{Pod, Zeroable};
use cranepipe_ir::ray::slot::{MAGIC, ROOT};
use cranepipe_memory::MemoryRange;

use crate::bounds::Bounds;
use crate::topology::most_slots;
use crate::{Error, SLOT_BYTES};

pub const ADDRESS_BYTES: u64 = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    magic: u32,
    pub tree_end: u32,
    pub instances: u32,
    pub primitives: u32,
    pub bounds: Bounds,
    unused: [u32; 4],
}

impl Header {
    pub fn new(is_top: bool, tree_end: usize, primitives: u32) -> Self {
        Self {
            magic: MAGIC[usize::from(is_top)],
            tree_end: tree_end as u32,
            instances: if is_top { primitives } else { 0 },
            primitives,
            ..Self::zeroed()
        }
    }

    /// That of a structure which fits in `memory`.
    pub fn check(self, memory: &MemoryRange) -> Result<Self, Error> {
        let is_whole = self.tree_end > ROOT && self.size() <= memory.size();
        let error = Error::WrongSource("is no built structure");
        if MAGIC.contains(&self.magic) && is_whole { Ok(self) } else { Err(error) }
    }

    pub fn is_top(self) -> bool {
        self.magic == MAGIC[1]
    }

    pub fn details_offset(self, instance: u32) -> u64 {
        (u64::from(self.tree_end) + u64::from(instance)) * SLOT_BYTES
    }

    pub fn address_offset(self, instance: u32) -> u64 {
        self.details_offset(self.instances) + u64::from(instance) * ADDRESS_BYTES
    }

    pub fn size(self) -> u64 {
        self.address_offset(self.instances)
    }
}

/// No structure of this many primitives takes more bytes.
pub fn largest_size(primitives: u64, are_instances: bool) -> u64 {
    let for_each = if are_instances { SLOT_BYTES + ADDRESS_BYTES } else { 0 };
    most_slots(primitives)
        .saturating_mul(SLOT_BYTES)
        .saturating_add(primitives.saturating_mul(for_each))
}

//! Finds the buffers at a device address, and holds the table entries that are made from addresses.
//!
//! Buffers may overlap, and an address does not say which of them the program means. So a buffer
//! descriptor belongs to the allocation, and a texel buffer's view to every buffer that holds it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use ash::vk;

use crate::descriptor_table::Registration;
use crate::{MAX_ALLOCATION_SIZE, MemoryRange};

/// A texel buffer's address, size and format.
pub(crate) type TexelRange = (u64, u64, vk::Format);

/// An allocation in which some buffers have device addresses.
pub(crate) struct Block {
    pub memory: MemoryRange,
    /// Made for the first descriptor.
    pub registration: Option<Registration>,
    /// By address and identity.
    buffers: BTreeMap<(u64, u64), AddressedBuffer>,
    /// No buffer has been longer, which bounds the search among those that overlap.
    longest: u64,
}

pub(crate) struct AddressedBuffer {
    end: u64,
    pub texel_views: HashMap<TexelRange, Arc<Registration>>,
}

impl Block {
    /// What the block has from `address` on.
    pub fn rest(&self, address: u64) -> MemoryRange {
        self.memory.slice(address - self.memory.address(), vk::WHOLE_SIZE)
    }

    /// The buffers that hold `address`.
    pub fn buffers_at(&mut self, address: u64) -> impl Iterator<Item = &mut AddressedBuffer> {
        let nearby = (address.saturating_sub(self.longest), 0)..=(address, u64::MAX);
        let buffers = self.buffers.range_mut(nearby).map(|(_, buffer)| buffer);
        buffers.filter(move |buffer| address < buffer.end)
    }
}

/// A block's address and its end. Imported memory may overlap other memory.
type Span = (u64, u64);

#[derive(Default)]
pub(crate) struct AddressMap {
    blocks: BTreeMap<Span, Block>,
    /// Each buffer's block and address, by its identity.
    places: HashMap<u64, (Span, u64)>,
}

impl AddressMap {
    pub fn add(&mut self, identity: u64, buffer: &MemoryRange) {
        let memory = buffer.whole();
        let span = (memory.address(), memory.address() + memory.size());
        if buffer.is_empty() || self.places.insert(identity, (span, buffer.address())).is_some() {
            return;
        }
        let empty = Block { memory, registration: None, buffers: BTreeMap::new(), longest: 0 };
        let block = self.blocks.entry(span).or_insert(empty);
        block.longest = block.longest.max(buffer.size());
        let end = buffer.address() + buffer.size();
        let added = AddressedBuffer { end, texel_views: HashMap::new() };
        block.buffers.insert((buffer.address(), identity), added);
    }

    pub fn remove(&mut self, identity: u64) {
        if let Some((span, address)) = self.places.remove(&identity)
            && let Some(block) = self.blocks.get_mut(&span)
        {
            block.buffers.remove(&(address, identity));
            if block.buffers.is_empty() {
                self.blocks.remove(&span);
            }
        }
    }

    /// The block that holds `size` bytes at `address`, or failing that the first of them.
    pub fn block_at(&mut self, address: u64, size: u64) -> Option<&mut Block> {
        let nearby = (address.saturating_sub(MAX_ALLOCATION_SIZE), 0)..=(address, u64::MAX);
        let holder = |size: u64| {
            let mut spans = self.blocks.range(nearby.clone()).map(|(&span, _)| span);
            spans.rfind(|&(_, end)| end.saturating_sub(address) >= size)
        };
        let span = holder(size.max(1)).or_else(|| holder(1))?;
        self.blocks.get_mut(&span)
    }
}

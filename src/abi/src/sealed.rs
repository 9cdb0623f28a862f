//! The descriptors that lie in descriptor buffers, and the table that they index.
//!
//! The program can write anything to those bytes at any time, so they hold no address. They name an
//! entry of a table that only the driver writes, and count only if they repeat that entry's tag.

use bytemuck::{Pod, Zeroable};

/// What an entry's address is that of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    Memory = 1,
    /// An [`ImageDescriptor`](crate::ImageDescriptor).
    View = 2,
    /// A [`SamplerDescriptor`](crate::SamplerDescriptor).
    Sampler = 3,
}

impl EntryKind {
    /// The bits of a tag that hold its kind. No kind is zero, so nothing matches a vacant entry.
    pub const MASK: u32 = 3;
}

/// The first entry is always all zeros, and stands for null.
///
/// Read the tag first, and the rest only through an index that depends on it: whoever has seen a tag
/// finds the rest unchanged until its submission ends, but anyone else may find what was freed.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct TableEntry {
    /// A kind, under bits that change each time the entry is used again. Zero if it is vacant.
    pub tag: u32,
    /// Of memory, in bytes.
    pub size: u32,
    pub address: u64,
}

pub const TABLE_ENTRIES: u32 = 1 << 22;

/// Names one use of an entry. The default is null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EntryName {
    pub index: u32,
    pub tag: u32,
}

/// A descriptor of any type. All zeros is null.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct SealedDescriptor {
    /// The entry of its memory or view.
    pub index: u32,
    /// That entry's tag, mixed with the details, so that parts of two descriptors do not make a third.
    pub seal: u32,
    /// A buffer's offset and size in its memory, or the index and the tag of an image's sampler.
    pub details: [u32; 2],
}

impl SealedDescriptor {
    /// Odd, so that a change to either detail changes the seal. They are 2³² over the golden ratio,
    /// and over the square root of two.
    pub const MULTIPLIERS: [u32; 2] = [0x9e37_79b9, 0xb504_f333];

    pub fn new(entry: EntryName, details: [u32; 2]) -> Self {
        Self { index: entry.index, seal: entry.tag ^ Self::mix(details), details }
    }

    /// The memory or the view.
    pub fn entry(self) -> EntryName {
        EntryName { index: self.index, tag: self.seal ^ Self::mix(self.details) }
    }

    pub fn sampler(self) -> EntryName {
        let [index, tag] = self.details;
        EntryName { index, tag }
    }

    fn mix([first, second]: [u32; 2]) -> u32 {
        let [inner, outer] = Self::MULTIPLIERS;
        first.wrapping_mul(inner).wrapping_add(second).wrapping_mul(outer)
    }
}

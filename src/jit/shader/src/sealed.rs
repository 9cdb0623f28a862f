//! Turns the bytes of a descriptor buffer into the slots that a descriptor set would hold: once in
//! generated code, and once on the host, for choosing that code.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, Ordering};

use cranepipe_abi::{
    BufferSlot, EntryKind, EntryName, ImageSlot, MAX_RANGE_BYTES, SealedDescriptor, TABLE_ENTRIES,
    TableEntry,
};
use cranepipe_ir::{Int, Memory, Type};

const ENTRY_BYTES: u32 = size_of::<TableEntry>() as u32;

/// A [`SealedDescriptor`] in generated code. Each word is read once, since it may be changing.
pub(crate) struct Sealed<'b> {
    table: Memory<'b>,
    index: Int<'b>,
    seal: Int<'b>,
    details: [Int<'b>; 2],
}

impl<'b> Sealed<'b> {
    pub fn load(table: Memory<'b>, set: Memory<'b>, offset: Int<'b>) -> Self {
        let words = set.load(offset, Type::I32, 4);
        Self::new(table, [0, 1, 2, 3].map(|word| Int(offset.0, words[word])))
    }

    pub fn new(table: Memory<'b>, [index, seal, first, second]: [Int<'b>; 4]) -> Self {
        Self { table, index, seal, details: [first, second] }
    }

    /// The offset in the table of the entry that is so named, or else of the null one.
    fn find(&self, index: Int<'b>, tag: Int<'b>, kind: EntryKind) -> Int<'b> {
        let offset = index.min(TABLE_ENTRIES) * ENTRY_BYTES;
        let is_current = self.table.load_u32(offset + offset_of!(TableEntry, tag)).eq(tag);
        (is_current & (tag & EntryKind::MASK).eq(kind as u32)).select(offset, 0)
    }

    fn entry(&self, kind: EntryKind) -> Int<'b> {
        let [inner, outer] = SealedDescriptor::MULTIPLIERS;
        let [first, second] = self.details;
        self.find(self.index, self.seal ^ ((first * inner + second) * outer), kind)
    }

    fn address(&self, entry: Int<'b>) -> Int<'b> {
        self.table.load_u64(entry + offset_of!(TableEntry, address))
    }

    /// The address and the size.
    pub fn buffer(&self) -> (Int<'b>, Int<'b>) {
        let entry = self.entry(EntryKind::Memory);
        let available = self.table.load_u32(entry + offset_of!(TableEntry, size));
        let [offset, size] = self.details;
        let offset = offset.min(available) & !MISALIGNMENT;
        let size = size.min(available - offset).min(MAX_RANGE_BYTES);
        (self.address(entry) + offset.resize(Type::I64), size)
    }

    pub fn view(&self) -> Int<'b> {
        self.address(self.entry(EntryKind::View))
    }

    pub fn sampler(&self) -> Int<'b> {
        let [index, tag] = self.details;
        self.address(self.find(index, tag, EntryKind::Sampler))
    }
}

/// The bits of a buffer's offset that are ignored, since generated code relies on aligned words.
const MISALIGNMENT: u32 = 3;

/// # Safety
/// `table` is null or is a device's table, and the caller is part of a running submission.
unsafe fn find(table: BufferSlot, name: EntryName, kind: EntryKind) -> TableEntry {
    if name.index >= table.size / ENTRY_BYTES || name.tag & EntryKind::MASK != kind as u32 {
        return TableEntry::default();
    }
    // SAFETY: the entry lies in the table. Only its tag can change once that has been seen to match.
    unsafe {
        let entry = (table.address as *mut TableEntry).add(name.index as usize);
        if AtomicU32::from_ptr(&raw mut (*entry).tag).load(Ordering::Acquire) != name.tag {
            return TableEntry::default();
        }
        TableEntry { tag: name.tag, size: (*entry).size, address: (*entry).address }
    }
}

/// # Safety
/// As for [`find`].
pub(crate) unsafe fn buffer_slot(table: BufferSlot, descriptor: SealedDescriptor) -> BufferSlot {
    // SAFETY: the caller's promise.
    let entry = unsafe { find(table, descriptor.entry(), EntryKind::Memory) };
    let [offset, size] = descriptor.details;
    let offset = offset.min(entry.size) & !MISALIGNMENT;
    let available = entry.size - offset;
    let size = size.min(available).min(MAX_RANGE_BYTES);
    BufferSlot { address: entry.address + u64::from(offset), size, available }
}

/// # Safety
/// As for [`find`].
pub(crate) unsafe fn image_slot(table: BufferSlot, descriptor: SealedDescriptor) -> ImageSlot {
    // SAFETY: the caller's promise.
    unsafe {
        ImageSlot {
            image: find(table, descriptor.entry(), EntryKind::View).address,
            sampler: find(table, descriptor.sampler(), EntryKind::Sampler).address,
        }
    }
}

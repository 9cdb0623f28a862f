//! The table that the descriptors in descriptor buffers index, and the life of its entries.
//!
//! An entry loses its tag as soon as its resource is destroyed. The rest of it, and the resource, stay
//! until the submissions that were running then have ended, since those may have seen the tag.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use cranepipe_abi::{BufferSlot, EntryKind, EntryName, TABLE_ENTRIES, TableEntry};
use cranepipe_host::Pages;
use cranepipe_host::sync::Mutex;

use crate::set_gate::RunningWork;
use crate::{ALLOCATION_SLACK, BufferView, ImageView, MemoryRange, OutOfMemory, Sampler};

const TABLE_BYTES: usize = TABLE_ENTRIES as usize * size_of::<TableEntry>();

/// Odd, so that a tag repeats only after 2³⁰ others, and large, so that no small number is an early tag.
const TAG_STEP: u32 = 0x2545_f491;

/// A [`TableEntry`] that other threads may be reading.
#[repr(C)]
struct SharedEntry {
    tag: AtomicU32,
    size: AtomicU32,
    address: AtomicU64,
}

/// What an entry stands for.
pub(crate) enum Resource {
    Memory(MemoryRange),
    ImageView(Arc<ImageView>),
    BufferView(Arc<BufferView>),
    Sampler(Arc<Sampler>),
}

impl Resource {
    /// The kind, the address and the size.
    fn describe(&self) -> (EntryKind, u64, u32) {
        match self {
            Self::Memory(memory) => (EntryKind::Memory, memory.address(), memory.size() as u32),
            Self::ImageView(view) => (EntryKind::View, view.descriptor_address(), 0),
            Self::BufferView(view) => (EntryKind::View, view.descriptor_address(), 0),
            Self::Sampler(sampler) => (EntryKind::Sampler, sampler.descriptor_address(), 0),
        }
    }
}

pub(crate) struct DescriptorTable {
    /// Only the pages of entries that have been used cost memory.
    pages: Pages,
    vacancies: Mutex<Vacancies>,
    running_work: RunningWork,
}

#[derive(Default)]
struct Vacancies {
    /// The highest index that has been used.
    highest: u32,
    released: Vec<u32>,
    generation: u32,
}

impl DescriptorTable {
    pub fn new(running_work: RunningWork) -> Result<Self, OutOfMemory> {
        let pages = Pages::new(TABLE_BYTES + ALLOCATION_SLACK).ok_or(OutOfMemory)?;
        Ok(Self { pages, vacancies: Mutex::default(), running_work })
    }

    /// What goes in a shader's bindings.
    pub fn slot(&self) -> BufferSlot {
        let size = TABLE_BYTES as u32;
        BufferSlot { address: self.pages.start().as_ptr() as u64, size, available: size }
    }

    fn entry(&self, index: u32) -> &SharedEntry {
        assert!(index < TABLE_ENTRIES);
        // SAFETY: the entry lies in the pages, which are aligned, and any bits will do for atomics.
        unsafe { self.pages.start().cast::<SharedEntry>().add(index as usize).as_ref() }
    }

    /// Fails if the table is full.
    pub fn register(self: &Arc<Self>, resource: Resource) -> Result<Registration, OutOfMemory> {
        let mut vacancies = self.vacancies.lock();
        let index = match vacancies.released.pop() {
            Some(index) => index,
            None if vacancies.highest + 1 < TABLE_ENTRIES => {
                vacancies.highest += 1;
                vacancies.highest
            }
            None => return Err(OutOfMemory),
        };
        vacancies.generation = vacancies.generation.wrapping_add(TAG_STEP);
        let (kind, address, size) = resource.describe();
        let tag = vacancies.generation << EntryKind::MASK.count_ones() | kind as u32;
        drop(vacancies);

        let entry = self.entry(index);
        entry.address.store(address, Ordering::Relaxed);
        entry.size.store(size, Ordering::Relaxed);
        entry.tag.store(tag, Ordering::Release);
        let tenancy = Arc::new(Tenancy { table: self.clone(), index, _resource: resource });
        Ok(Registration { name: EntryName { index, tag }, tenancy })
    }
}

/// Keeps an entry from being used again, and its resource alive.
struct Tenancy {
    table: Arc<DescriptorTable>,
    index: u32,
    _resource: Resource,
}

impl Drop for Tenancy {
    fn drop(&mut self) {
        self.table.vacancies.lock().released.push(self.index);
    }
}

/// Descriptors that name its entry are valid for as long as this lives.
pub(crate) struct Registration {
    pub name: EntryName,
    tenancy: Arc<Tenancy>,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let table = &self.tenancy.table;
        table.entry(self.name.index).tag.store(0, Ordering::Release);
        table.running_work.keep(self.tenancy.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Allocation, SetGate, SetUser};

    struct NoSets;

    impl SetUser for NoSets {
        fn add_sets(&self, _: &mut std::collections::HashSet<usize>) {}
    }

    #[test]
    fn an_entry_loses_its_tag_at_once_and_the_rest_when_running_work_ends() {
        let gate = SetGate::default();
        let table = Arc::new(DescriptorTable::new(gate.directory.running_work.clone()).unwrap());
        let register = || {
            let allocation = Allocation::new(64).unwrap();
            let watcher = Arc::downgrade(&allocation);
            (table.register(Resource::Memory(MemoryRange::new(allocation))).unwrap(), watcher)
        };
        let (first, memory) = register();
        let name = first.name;
        let reader = gate.start_reading(&[Arc::new(NoSets)]).unwrap();
        drop(first);
        let _later_reader = gate.start_reading(&[Arc::new(NoSets)]).unwrap();
        let (second, _) = register();
        assert_eq!(table.entry(name.index).tag.load(Ordering::Relaxed), 0);
        assert_ne!(second.name.index, name.index);
        assert_eq!(memory.strong_count(), 1);

        drop(reader);
        let (third, _) = register();
        assert_eq!(memory.strong_count(), 0);
        assert_eq!(third.name.index, name.index);
        assert_ne!(third.name.tag, name.tag);
    }
}

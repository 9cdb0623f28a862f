//! Finds the memory at a device address, makes the descriptors that go in descriptor buffers and in
//! acceleration structures, and binds sets that lie in such buffers.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk::{self, DescriptorType as Type};
use cranepipe_abi::{
    AddressBook, BufferSlot, DESCRIPTOR_BYTES, EntryName, MAX_RANGE_BYTES, SealedDescriptor,
};
use cranepipe_host::sync::Mutex;

use crate::address_map::AddressMap;
use crate::descriptor_table::{DescriptorTable, Registration, Resource};
use crate::set_gate::RunningWork;
use crate::{BufferView, ImageView, MemoryRange, OutOfMemory, Sampler, SetLayout};

/// One for each device. Its methods fail if the table is full, or cannot be mapped.
#[repr(C)]
pub struct Directory {
    /// It comes first, so that its address is the directory's.
    pub address_book: AddressBook,
    pub(crate) running_work: RunningWork,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    table: LazyTable,
    addresses: AddressMap,
    /// Image views and samplers, by their own addresses.
    objects: HashMap<usize, Registration>,
    /// The storage images that can write a compressed image's blocks, by the index of their entries.
    block_views: HashMap<u32, (EntryName, Arc<ImageView>)>,
}

/// Most programs never need one.
#[derive(Default)]
struct LazyTable(Option<Arc<DescriptorTable>>);

impl LazyTable {
    fn get(&mut self, running_work: &RunningWork) -> Result<&Arc<DescriptorTable>, OutOfMemory> {
        match &mut self.0 {
            Some(table) => Ok(table),
            empty => Ok(empty.insert(Arc::new(DescriptorTable::new(running_work.clone())?))),
        }
    }
}

impl Directory {
    pub(crate) fn new(running_work: RunningWork) -> Self {
        let address_book = AddressBook { table: 0.into(), find: find_structure };
        Self { address_book, running_work, contents: Mutex::default() }
    }

    /// The memory from `address` on, if a buffer's memory is there.
    pub fn memory_at(&self, address: u64) -> Option<MemoryRange> {
        self.contents.lock().addresses.block_at(address, 1).map(|block| block.rest(address))
    }

    /// An address does not tell where its acceleration structure ends, so this reaches to the memory's end.
    pub fn describe_structure(&self, address: u64) -> Result<SealedDescriptor, OutOfMemory> {
        self.describe_buffer(address, vk::WHOLE_SIZE)
    }

    /// Makes a buffer's addresses known. `identity` is any number that no other live buffer has.
    pub fn add_buffer(&self, identity: u64, memory: &MemoryRange) {
        self.contents.lock().addresses.add(identity, memory);
    }

    pub fn forget_buffer(&self, identity: u64) {
        self.contents.lock().addresses.remove(identity);
    }

    /// Makes the view's descriptors read as null.
    pub fn forget_view(&self, view: &Arc<ImageView>) {
        let mut contents = self.contents.lock();
        for view in [view, view.seen_as(Type::STORAGE_IMAGE)] {
            if let Some(registration) = contents.objects.remove(&Arc::as_ptr(view).addr()) {
                contents.block_views.remove(&registration.name.index);
            }
        }
    }

    pub fn forget_sampler(&self, sampler: &Arc<Sampler>) {
        self.contents.lock().objects.remove(&Arc::as_ptr(sampler).addr());
    }

    /// Null if no buffer's memory is at `address`. The range stops where that memory does.
    pub fn describe_buffer(
        &self,
        address: u64,
        size: u64,
    ) -> Result<SealedDescriptor, OutOfMemory> {
        let Contents { table, addresses, .. } = &mut *self.contents.lock();
        let Some(block) = addresses.block_at(address, size) else {
            return Ok(SealedDescriptor::default());
        };
        let offset = address - block.memory.address();
        let size = size.min(block.memory.size() - offset);
        let registration = match &mut block.registration {
            Some(registration) => registration,
            empty => {
                let memory = Resource::Memory(block.memory.clone());
                let table = table.get(&self.running_work)?;
                self.address_book.table.store(table.slot().address, Ordering::Release);
                empty.insert(table.register(memory)?)
            }
        };
        Ok(SealedDescriptor::new(registration.name, [offset as u32, size as u32]))
    }

    /// Null if no buffer is at `address`, or no texel buffer can have the format.
    pub fn describe_texel_buffer(
        &self,
        address: u64,
        size: u64,
        format: vk::Format,
    ) -> Result<SealedDescriptor, OutOfMemory> {
        let null = Ok(SealedDescriptor::default());
        let Contents { table, addresses, .. } = &mut *self.contents.lock();
        let Some(block) = addresses.block_at(address, size) else { return null };
        let range = (address, size, format);
        let known =
            block.buffers_at(address).find_map(|buffer| buffer.texel_views.get(&range).cloned());
        let registration = match known {
            Some(registration) => registration,
            None => {
                let memory = block.rest(address).slice(0, size);
                let Ok(view) = BufferView::new(memory, format) else { return null };
                Arc::new(
                    table
                        .get(&self.running_work)?
                        .register(Resource::BufferView(Arc::new(view)))?,
                )
            }
        };
        for buffer in block.buffers_at(address) {
            buffer.texel_views.insert(range, registration.clone());
        }
        Ok(SealedDescriptor::new(registration.name, [0; 2]))
    }

    /// A descriptor of any type that has a view or a sampler.
    pub fn describe_image(
        &self,
        kind: Type,
        view: Option<&Arc<ImageView>>,
        sampler: Option<&Arc<Sampler>>,
    ) -> Result<SealedDescriptor, OutOfMemory> {
        let Contents { table, objects, block_views, .. } = &mut *self.contents.lock();
        let mut name_of = |address: usize, resource: Resource| match objects.entry(address) {
            Entry::Occupied(known) => Ok(known.get().name),
            Entry::Vacant(place) => {
                Ok(place.insert(table.get(&self.running_work)?.register(resource)?).name)
            }
        };
        let mut view_name = EntryName::default();
        if let Some(view) = view.map(|view| view.seen_as(kind)) {
            view_name = name_of(Arc::as_ptr(view).addr(), Resource::ImageView(view.clone()))?;
            if kind == Type::STORAGE_IMAGE && view.can_write_blocks() {
                block_views.insert(view_name.index, (view_name, view.clone()));
            }
        }
        let sampler_name = match sampler {
            Some(sampler) => {
                name_of(Arc::as_ptr(sampler).addr(), Resource::Sampler(sampler.clone()))?
            }
            None => EntryName::default(),
        };
        Ok(SealedDescriptor::new(view_name, [sampler_name.index, sampler_name.tag]))
    }
}

cranepipe_abi::shader_abi! {
    /// # Safety
    /// `book` is that of a live directory.
    unsafe fn find_structure(book: *const AddressBook, address: u64) -> u64 {
        // SAFETY: the caller's promise.
        let directory = unsafe { &*book.cast::<Directory>() };
        // The entry that this makes keeps the memory for running work.
        let [_, size] = directory.describe_structure(address).unwrap_or_default().details;
        size.min(MAX_RANGE_BYTES).into()
    }
}

/// A set whose descriptors lie in a descriptor buffer. It keeps that memory and the table alive.
pub struct BufferedSet {
    memory: MemoryRange,
    layout: Arc<SetLayout>,
    table: BufferSlot,
}

impl BufferedSet {
    /// `None` if the layout is not one for descriptor buffers, or if `address` is misaligned or is in no
    /// buffer's memory.
    pub fn new(layout: &Arc<SetLayout>, address: u64) -> Result<Option<Self>, OutOfMemory> {
        let Some(directory) = layout.directory() else { return Ok(None) };
        let mut contents = directory.contents.lock();
        let table = contents.table.get(&directory.running_work)?.slot();
        let is_aligned = address.is_multiple_of(DESCRIPTOR_BYTES.into());
        let block = contents.addresses.block_at(address, 1).filter(|_| is_aligned);
        let size = layout.size().min(MAX_RANGE_BYTES).into();
        let memory = block.map(|block| block.rest(address).slice(0, size));
        Ok(memory.map(|memory| Self { memory, layout: layout.clone(), table }))
    }

    /// What goes in a shader's bindings.
    pub fn slot(&self) -> BufferSlot {
        let size = self.memory.size() as u32;
        BufferSlot { address: self.memory.address(), size, available: size }
    }

    pub fn layout(&self) -> &SetLayout {
        &self.layout
    }

    /// The table that goes with it.
    pub fn table(&self) -> BufferSlot {
        self.table
    }

    pub fn may_have_block_views(&self) -> bool {
        self.layout
            .directory()
            .is_some_and(|directory| !directory.contents.lock().block_views.is_empty())
    }

    /// The storage images that are uncompressed views of compressed images.
    pub fn block_views(&self) -> Vec<Arc<ImageView>> {
        let Some(directory) = self.layout.directory() else { return Vec::new() };
        let contents = directory.contents.lock();

        let storage =
            self.layout.bindings().iter().filter(|(binding, _)| {
                matches!(binding.kind, Type::STORAGE_IMAGE | Type::MUTABLE_EXT)
            });
        let offsets = storage.flat_map(|&(ref binding, start)| {
            (0..binding.count).map(move |element| u64::from(start + element * DESCRIPTOR_BYTES))
        });
        let block_view = |offset| {
            let named = self.memory.read::<SealedDescriptor>(offset).entry();
            let (name, view) = contents.block_views.get(&named.index)?;
            (*name == named).then(|| view.clone())
        };
        offsets.take_while(|&offset| offset < self.memory.size()).filter_map(block_view).collect()
    }
}

//! Descriptor sets: the flat memory that shaders read, and the resources that it keeps alive.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk::DescriptorType as Type;
use cranepipe_abi::{BufferSlot, DESCRIPTOR_BYTES};
use cranepipe_host::sync::Mutex;

use crate::set_gate::PostponedSets;
use crate::set_layout::Place;
use crate::set_memory::SetMemory;
use crate::{Descriptor, ImageView, OutOfMemory, SetLayout};

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Descriptors,
    InlineBytes,
}

pub struct DescriptorSet {
    layout: Arc<SetLayout>,
    memory: SetMemory,
    slots: Mutex<Slots>,
    /// Whether `slots` has any block views, for asking without the lock.
    has_block_views: AtomicBool,
}

/// All by the index of the slot.
#[derive(Clone, Default)]
struct Slots {
    /// What was last written to each. It grows as far as the last slot written.
    descriptors: Vec<Descriptor>,
    /// Those whose latest write has yet to reach the memory, with what the memory still shows.
    outdated: BTreeMap<usize, (Descriptor, Type)>,
    /// Those through which a shader could write a compressed image's blocks.
    block_views: BTreeMap<usize, Arc<ImageView>>,
}

impl DescriptorSet {
    pub fn new(layout: Arc<SetLayout>, variable_count: u32) -> Result<Self, OutOfMemory> {
        // No valid program makes a set of a layout for descriptor buffers. It is empty, and so null.
        let size = if layout.is_in_buffers() { 0 } else { layout.set_size(variable_count) };
        let memory = SetMemory::new(size)?;
        let set = Self {
            layout,
            memory,
            slots: Mutex::default(),
            has_block_views: AtomicBool::new(false),
        };
        for (binding, _) in set.layout.bindings() {
            if !binding.immutable_samplers.is_empty() {
                let nulls = std::iter::repeat_n(Descriptor::Null, binding.count as usize);
                SetWriter::immediate(&set).write(binding.number, 0, nulls);
            }
        }
        Ok(set)
    }

    /// A set that starts out with the same contents.
    pub fn duplicate(&self) -> Result<Self, OutOfMemory> {
        let slots = self.slots.lock();
        let copy = Self {
            layout: self.layout.clone(),
            memory: self.memory.duplicate()?,
            slots: Mutex::new(slots.clone()),
            has_block_views: AtomicBool::new(self.has_block_views()),
        };
        if !slots.outdated.is_empty() {
            copy.publish(&mut Vec::new());
        }
        Ok(copy)
    }

    /// For a set that nothing else has seen yet. The others are written through their device's
    /// [`SetGate`](crate::SetGate).
    pub fn writer(&mut self) -> SetWriter<'_> {
        SetWriter::immediate(self)
    }

    pub fn layout(&self) -> &SetLayout {
        &self.layout
    }

    /// What goes in a shader's bindings.
    pub fn slot(&self) -> BufferSlot {
        let size = self.memory.size();
        BufferSlot { address: self.memory.address(), size, available: size }
    }

    pub fn has_block_views(&self) -> bool {
        self.has_block_views.load(Ordering::Relaxed)
    }

    /// The storage images that are uncompressed views of compressed images.
    pub fn block_views(&self) -> Vec<Arc<ImageView>> {
        self.slots.lock().block_views.values().cloned().collect()
    }

    /// Brings the memory up to date, and hands over the descriptors that it showed until now.
    pub(crate) fn publish(&self, replaced: &mut Vec<Descriptor>) {
        let mut slots = self.slots.lock();
        for (index, (shown, kind)) in std::mem::take(&mut slots.outdated) {
            show(&self.memory, index, kind, &slots.descriptors[index]);
            if !matches!(shown, Descriptor::Null) {
                replaced.push(shown);
            }
        }
    }

    /// The set as it will be once published. What is not outdated now stays alive through this set,
    /// for as long as a running submission names it.
    pub(crate) fn preview(&self) -> Result<SetPreview, OutOfMemory> {
        let slots = self.slots.lock();
        let memory = self.memory.duplicate()?;
        let mut descriptors = Vec::new();
        for (&index, &(_, kind)) in &slots.outdated {
            show(&memory, index, kind, &slots.descriptors[index]);
            descriptors.push(slots.descriptors[index].clone());
        }
        Ok(SetPreview { original: self.memory.address(), memory, _descriptors: descriptors })
    }

    /// The places from an element on, as far as they have such contents and lie within the set.
    fn places(
        &self,
        binding: u32,
        element: u32,
        contents: Contents,
    ) -> impl Iterator<Item = Place<'_>> {
        let inline = contents == Contents::InlineBytes;
        self.layout.places(binding, element).take_while(move |place| {
            place.binding.is_inline() == inline && place.offset < self.memory.size()
        })
    }
}

fn show(memory: &SetMemory, index: usize, kind: Type, descriptor: &Descriptor) {
    let offset = index as u32 * DESCRIPTOR_BYTES;
    let slot = descriptor.slot();
    match (kind, descriptor) {
        (Type::MUTABLE_EXT, Descriptor::Buffer { .. }) => {
            memory.write_slots(offset, &[slot, [0; 2]])
        }
        (Type::MUTABLE_EXT, _) => memory.write_slots(offset, &[[0; 2], slot]),
        _ => memory.write_slots(offset, &[slot]),
    }
}

/// A copy of a set's memory, with the updates that are still waiting to reach the original.
pub(crate) struct SetPreview {
    pub original: u64,
    pub memory: SetMemory,
    _descriptors: Vec<Descriptor>,
}

/// The right to update a set.
pub struct SetWriter<'a> {
    set: &'a DescriptorSet,
    /// If running work may be reading the set: the set again, and where to note that it is outdated.
    postponement: Option<(&'a Arc<DescriptorSet>, &'a PostponedSets)>,
}

impl<'a> SetWriter<'a> {
    pub(crate) fn immediate(set: &'a DescriptorSet) -> Self {
        Self { set, postponement: None }
    }

    pub(crate) fn postponing(set: &'a Arc<DescriptorSet>, postponed: &'a PostponedSets) -> Self {
        Self { set, postponement: Some((set, postponed)) }
    }

    /// Whether `binding` ignores the samplers of a write, which may then be any bits at all.
    pub fn has_immutable_samplers(&self, binding: u32, element: u32) -> bool {
        let place = self.set.layout.places(binding, element).next();
        place.is_some_and(|place| !place.binding.immutable_samplers.is_empty())
    }

    /// Writes consecutive descriptors. Those that fall outside the set are dropped.
    pub fn write(&self, binding: u32, element: u32, new: impl Iterator<Item = Descriptor>) {
        let set = self.set;
        let mut slots = set.slots.lock();
        let was_up_to_date = slots.outdated.is_empty();
        for (descriptor, place) in new.zip(set.places(binding, element, Contents::Descriptors)) {
            let descriptor = descriptor.fitted_to(&place);
            let kind = place.binding.kind;
            let index = place.slot_index();
            if index >= slots.descriptors.len() {
                slots.descriptors.resize(index + 1, Descriptor::Null);
            }
            if let Some(view) = descriptor.block_view(kind) {
                slots.block_views.insert(index, view.clone());
            } else if !slots.block_views.is_empty() {
                slots.block_views.remove(&index);
            }
            if self.postponement.is_some() {
                let previous = std::mem::replace(&mut slots.descriptors[index], descriptor);
                // No shader has seen any but the first that was replaced, so only that one is kept.
                slots.outdated.entry(index).or_insert((previous, kind));
            } else {
                show(&set.memory, index, kind, &descriptor);
                slots.descriptors[index] = descriptor;
            }
        }
        set.has_block_views.store(!slots.block_views.is_empty(), Ordering::Relaxed);
        if let Some((set, postponed)) = self.postponement
            && was_up_to_date
            && !slots.outdated.is_empty()
        {
            postponed.lock().push(set.clone());
        }
    }

    /// Writes to an inline uniform block. No shader takes these bytes for an address, so they never
    /// have to wait.
    pub fn write_bytes(&self, binding: u32, offset: u32, bytes: &[u8]) {
        for (&byte, place) in
            bytes.iter().zip(self.set.places(binding, offset, Contents::InlineBytes))
        {
            self.set.memory.write_byte(place.offset, byte);
        }
    }

    /// Copies `count` descriptors, or bytes of inline uniform blocks. Each end is a binding and an
    /// element.
    pub fn copy(&self, to: (u32, u32), source: &DescriptorSet, from: (u32, u32), count: u32) {
        let (to_binding, to_element) = to;
        let (from_binding, from_element) = from;
        let places =
            |contents| source.places(from_binding, from_element, contents).take(count as usize);

        // The binding holds either bytes or descriptors, so one of these two copies is empty.
        let read_byte = |place: Place<'_>| source.memory.read_byte(place.offset);
        let bytes: Vec<u8> = places(Contents::InlineBytes).map(read_byte).collect();
        self.write_bytes(to_binding, to_element, &bytes);

        // The source may be this very set, so its lock is let go before the write.
        let slots = source.slots.lock();
        let read = |place: Place<'_>| {
            slots.descriptors.get(place.slot_index()).cloned().unwrap_or_default()
        };
        let descriptors: Vec<_> = places(Contents::Descriptors).map(read).collect();
        drop(slots);
        self.write(to_binding, to_element, descriptors.into_iter());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Allocation, MemoryRange, SetBinding, SetGate, SetUser};

    fn set_of(bindings: &[(u32, Type, u32)]) -> DescriptorSet {
        let bindings = bindings.iter().map(|&(number, kind, count)| SetBinding {
            number,
            kind,
            count,
            has_variable_count: false,
            immutable_samplers: Vec::new(),
        });
        DescriptorSet::new(Arc::new(SetLayout::new(bindings.collect()).unwrap()), 0).unwrap()
    }

    fn buffers(ranges: std::ops::Range<u64>) -> impl Iterator<Item = Descriptor> {
        ranges.map(|range| Descriptor::Buffer { memory: MemoryRange::allocate(64).unwrap(), range })
    }

    fn sizes<const N: usize>(set: &DescriptorSet) -> [u32; N] {
        std::array::from_fn(|slot| set.memory.read_byte(slot as u32 * 16 + 8).into())
    }

    #[test]
    fn a_write_runs_over_into_the_next_binding_that_is_not_empty() {
        let storage = Type::STORAGE_BUFFER;
        let mut set = set_of(&[(5, storage, 2), (0, storage, 2), (1, storage, 0)]);
        set.writer().write(0, 1, buffers(1..9));
        assert_eq!(sizes(&set), [0, 1, 2, 3]);
    }

    #[test]
    fn a_descriptor_of_the_wrong_kind_is_null() {
        let mut set = set_of(&[(0, Type::SAMPLED_IMAGE, 1), (1, Type::UNIFORM_BUFFER, 1)]);
        set.writer().write(0, 0, buffers(1..2));
        set.writer().write_bytes(1, 0, &[0xff; 16]);
        assert!((0..32).all(|offset| set.memory.read_byte(offset) == 0));
    }

    #[test]
    fn a_mutable_descriptor_never_shows_a_buffer_as_an_image() {
        let mut set = set_of(&[(0, Type::MUTABLE_EXT, 2)]);
        set.writer().write(0, 0, buffers(1..3));
        set.writer().write(0, 0, [Descriptor::Null].into_iter());
        assert_eq!(sizes(&set), [0, 0, 2, 0]);
    }

    #[test]
    fn a_set_copies_within_itself() {
        let mut set = set_of(&[(0, Type::UNIFORM_BUFFER, 4)]);
        set.writer().write(0, 0, buffers(63..66));
        SetWriter::immediate(&set).copy((0, 2), &set, (0, 0), 2);
        assert_eq!(sizes(&set), [63, 64, 63, 64]);
    }

    struct Naming(Arc<DescriptorSet>);

    impl SetUser for Naming {
        fn add_sets(&self, addresses: &mut std::collections::HashSet<usize>) {
            addresses.insert(Arc::as_ptr(&self.0).addr());
        }
    }

    fn naming(set: &Arc<DescriptorSet>) -> Arc<Naming> {
        Arc::new(Naming(set.clone()))
    }

    /// Writes a new buffer of `range` bytes to the first slot, and gives a way to see if it lives.
    fn rewrite(
        gate: &SetGate,
        set: &Arc<DescriptorSet>,
        range: u64,
    ) -> std::sync::Weak<Allocation> {
        let allocation = Allocation::new(64).unwrap();
        let watcher = Arc::downgrade(&allocation);
        let buffer = Descriptor::Buffer { memory: MemoryRange::new(allocation), range };
        gate.start_updating().writer(set).write(0, 0, [buffer].into_iter());
        watcher
    }

    #[test]
    fn running_work_keeps_what_it_saw_and_none_of_the_writes_in_between() {
        let gate = SetGate::default();
        let set = Arc::new(set_of(&[(0, Type::UNIFORM_BUFFER, 2)]));

        let seen = rewrite(&gate, &set, 1);
        let reader = gate.start_reading(&[naming(&set)]).unwrap();
        let unseen = rewrite(&gate, &set, 2);
        rewrite(&gate, &set, 3);
        gate.start_updating().writer(&set).copy((0, 1), &set, (0, 0), 1);
        assert_eq!(sizes(&set), [1, 0]);
        assert_eq!([seen.strong_count(), unseen.strong_count()], [1, 0]);
        drop(reader);
        assert_eq!(sizes(&set), [3, 3]);
        assert_eq!(seen.strong_count(), 0);
    }

    #[test]
    fn a_second_reader_sees_the_update_in_a_copy_and_nothing_changes_for_the_first() {
        let gate = SetGate::default();
        let set = Arc::new(set_of(&[(0, Type::UNIFORM_BUFFER, 1)]));

        let old = rewrite(&gate, &set, 1);
        let first = gate.start_reading(&[naming(&set)]).unwrap();
        let new = rewrite(&gate, &set, 2);
        let second = gate.start_reading(&[naming(&set)]).unwrap();
        rewrite(&gate, &set, 3);
        let mut descriptors: cranepipe_abi::Descriptors = bytemuck::Zeroable::zeroed();
        descriptors.sets[1] = set.slot();
        let copy = second.redirect(&descriptors).unwrap().sets[1];
        // SAFETY: `second` keeps the copy alive, and it starts with a buffer's slot.
        let seen = unsafe { (copy.address as *const BufferSlot).read() };
        assert!(first.redirect(&descriptors).is_none());
        assert_eq!((sizes(&set), seen.size), ([1], 2));
        assert_eq!([old.strong_count(), new.strong_count()], [1, 1]);
        drop((first, second));
        assert_eq!(sizes(&set), [3]);
        assert_eq!([old.strong_count(), new.strong_count()], [0, 0]);
    }

    #[test]
    fn overlapping_readers_neither_change_nor_keep_each_others_sets() {
        let gate = SetGate::default();
        let [own, other] = [(); 2].map(|()| Arc::new(set_of(&[(0, Type::UNIFORM_BUFFER, 1)])));
        rewrite(&gate, &own, 1);
        let _endless = gate.start_reading(&[naming(&own)]).unwrap();
        rewrite(&gate, &own, 2);
        let frame = [naming(&other)];
        let mut previous = rewrite(&gate, &other, 1);
        for range in 2..10 {
            let current = rewrite(&gate, &other, range);
            let _reader = gate.start_reading(&frame).unwrap();
            assert_eq!([sizes(&own), sizes(&other)], [[1], [range as u32]]);
            assert_eq!(previous.strong_count(), 0);
            previous = current;
        }
    }

    #[test]
    fn a_set_that_no_command_names_is_written_at_once() {
        let gate = SetGate::default();
        let set = Arc::new(set_of(&[(0, Type::UNIFORM_BUFFER, 1)]));
        let _reader = gate.start_reading(&[naming(&Arc::new(set_of(&[])))]).unwrap();
        rewrite(&gate, &set, 5);
        assert_eq!(sizes(&set), [5]);
    }
}

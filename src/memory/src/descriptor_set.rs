//! Descriptor sets: the flat memory that shaders read, and the resources that it keeps alive.

use std::sync::Arc;

use ash::vk::DescriptorType as Type;
use cranepipe_abi::{BufferSlot, ImageSlot, MAX_RANGE_BYTES};
use cranepipe_host::sync::Mutex;

use crate::set_layout::Place;
use crate::set_memory::SetMemory;
use crate::{BufferView, ImageView, MemoryRange, OutOfMemory, Sampler, SetLayout};

#[derive(Clone, Debug, Default)]
pub enum Descriptor {
    #[default]
    Null,
    /// `memory` runs to the buffer's end, because a dynamic offset moves the range along it.
    Buffer {
        memory: MemoryRange,
        range: u64,
    },
    Image {
        view: Option<Arc<ImageView>>,
        sampler: Option<Arc<Sampler>>,
    },
    TexelBuffer(Arc<BufferView>),
}

impl Descriptor {
    /// What `place` holds once this is written to it. A descriptor of the wrong kind becomes null,
    /// so that generated code never takes a buffer's address for an image's.
    fn fitted_to(self, place: &Place<'_>) -> Self {
        let immutable = place.binding.immutable_samplers.get(place.element as usize).cloned();
        match (place.binding.kind, self) {
            (Type::MUTABLE_EXT, any) => any,
            (Type::UNIFORM_BUFFER | Type::STORAGE_BUFFER, buffer @ Self::Buffer { .. }) => buffer,
            (_, buffer @ Self::Buffer { .. }) if place.binding.is_dynamic() => buffer,
            (
                Type::UNIFORM_TEXEL_BUFFER | Type::STORAGE_TEXEL_BUFFER,
                view @ Self::TexelBuffer(_),
            ) => view,
            (
                Type::SAMPLER
                | Type::COMBINED_IMAGE_SAMPLER
                | Type::SAMPLED_IMAGE
                | Type::STORAGE_IMAGE
                | Type::INPUT_ATTACHMENT,
                Self::Image { view, sampler },
            ) => Self::Image { view, sampler: immutable.or(sampler) },
            _ => Self::Image { view: None, sampler: immutable },
        }
    }

    fn slot(&self) -> [u64; 2] {
        match self {
            Self::Null => [0; 2],
            Self::Buffer { memory, range } => {
                let available = memory.size().min(MAX_RANGE_BYTES.into());
                let size = available.min(*range) as u32;
                let available = available as u32;
                bytemuck::cast(BufferSlot { address: memory.address(), size, available })
            }
            Self::Image { view, sampler } => bytemuck::cast(ImageSlot {
                image: view.as_ref().map_or(0, |view| view.descriptor_address()),
                sampler: sampler.as_ref().map_or(0, |sampler| sampler.descriptor_address()),
            }),
            Self::TexelBuffer(view) => {
                bytemuck::cast(ImageSlot { image: view.descriptor_address(), sampler: 0 })
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Descriptors,
    InlineBytes,
}

#[derive(Debug)]
pub struct DescriptorSet {
    layout: Arc<SetLayout>,
    memory: SetMemory,
    /// What each slot names. It grows as far as the last slot written.
    descriptors: Mutex<Vec<Descriptor>>,
}

impl DescriptorSet {
    pub fn new(layout: Arc<SetLayout>, variable_count: u32) -> Result<Self, OutOfMemory> {
        let memory = SetMemory::new(layout.set_size(variable_count))?;
        let set = Self { layout, memory, descriptors: Mutex::default() };
        for (binding, _) in set.layout.bindings() {
            if !binding.immutable_samplers.is_empty() {
                let nulls = std::iter::repeat_n(Descriptor::Null, binding.count as usize);
                set.write(binding.number, 0, nulls);
            }
        }
        Ok(set)
    }

    /// A set that starts out with the same contents.
    pub fn duplicate(&self) -> Result<Self, OutOfMemory> {
        let memory = self.memory.duplicate()?;
        let descriptors = Mutex::new(self.descriptors.lock().clone());
        Ok(Self { layout: self.layout.clone(), memory, descriptors })
    }

    pub fn layout(&self) -> &SetLayout {
        &self.layout
    }

    /// What goes in a shader's bindings.
    pub fn slot(&self) -> BufferSlot {
        let size = self.memory.size();
        BufferSlot { address: self.memory.address(), size, available: size }
    }

    /// Whether `binding` ignores the samplers of a write, which may then be any bits at all.
    pub fn has_immutable_samplers(&self, binding: u32, element: u32) -> bool {
        let place = self.layout.places(binding, element).next();
        place.is_some_and(|place| !place.binding.immutable_samplers.is_empty())
    }

    /// Writes consecutive descriptors. Those that fall outside the set are dropped.
    pub fn write(&self, binding: u32, element: u32, new: impl Iterator<Item = Descriptor>) {
        let mut descriptors = self.descriptors.lock();
        for (descriptor, place) in new.zip(self.places(binding, element, Contents::Descriptors)) {
            let descriptor = descriptor.fitted_to(&place);
            let index = place.slot_index();
            if index >= descriptors.len() {
                descriptors.resize(index + 1, Descriptor::Null);
            }
            let slot = descriptor.slot();
            match (place.binding.kind, &descriptor) {
                (Type::MUTABLE_EXT, Descriptor::Buffer { .. }) => {
                    self.memory.write_slots(place.offset, &[slot, [0; 2]])
                }
                (Type::MUTABLE_EXT, _) => self.memory.write_slots(place.offset, &[[0; 2], slot]),
                _ => self.memory.write_slots(place.offset, &[slot]),
            }
            descriptors[index] = descriptor;
        }
    }

    /// Writes to an inline uniform block.
    pub fn write_bytes(&self, binding: u32, offset: u32, bytes: &[u8]) {
        for (&byte, place) in bytes.iter().zip(self.places(binding, offset, Contents::InlineBytes))
        {
            self.memory.write_byte(place.offset, byte);
        }
    }

    /// Copies `count` descriptors, or bytes of inline uniform blocks. Each end is a binding and an
    /// element.
    pub fn copy(&self, to: (u32, u32), source: &Self, from: (u32, u32), count: u32) {
        let (to_binding, to_element) = to;
        let (from_binding, from_element) = from;
        let places =
            |contents| source.places(from_binding, from_element, contents).take(count as usize);

        // The binding holds either bytes or descriptors, so one of these two copies is empty.
        let read_byte = |place: Place<'_>| source.memory.read_byte(place.offset);
        let bytes: Vec<u8> = places(Contents::InlineBytes).map(read_byte).collect();
        self.write_bytes(to_binding, to_element, &bytes);

        // The source may be this very set, so its lock is let go before the write.
        let held = source.descriptors.lock();
        let read = |place: Place<'_>| held.get(place.slot_index()).cloned().unwrap_or_default();
        let descriptors: Vec<_> = places(Contents::Descriptors).map(read).collect();
        drop(held);
        self.write(to_binding, to_element, descriptors.into_iter());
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SetBinding;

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
        let set = set_of(&[(5, storage, 2), (0, storage, 2), (1, storage, 0)]);
        set.write(0, 1, buffers(1..9));
        assert_eq!(sizes(&set), [0, 1, 2, 3]);
    }

    #[test]
    fn a_descriptor_of_the_wrong_kind_is_null() {
        let set = set_of(&[(0, Type::SAMPLED_IMAGE, 1), (1, Type::UNIFORM_BUFFER, 1)]);
        set.write(0, 0, buffers(1..2));
        set.write_bytes(1, 0, &[0xff; 16]);
        assert!((0..32).all(|offset| set.memory.read_byte(offset) == 0));
    }

    #[test]
    fn a_mutable_descriptor_never_shows_a_buffer_as_an_image() {
        let set = set_of(&[(0, Type::MUTABLE_EXT, 2)]);
        set.write(0, 0, buffers(1..3));
        set.write(0, 0, [Descriptor::Null].into_iter());
        assert_eq!(sizes(&set), [0, 0, 2, 0]);
    }

    #[test]
    fn a_set_copies_within_itself() {
        let set = set_of(&[(0, Type::UNIFORM_BUFFER, 4)]);
        set.write(0, 0, buffers(63..66));
        set.copy((0, 2), &set, (0, 0), 2);
        assert_eq!(sizes(&set), [63, 64, 63, 64]);
    }
}

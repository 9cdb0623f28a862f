//! Descriptor set layouts: where each binding lies in a set's memory.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use ash::vk;
use cranepipe_abi::DESCRIPTOR_BYTES;

use crate::{DescriptorSet, Directory, OutOfMemory, Sampler};

/// Far above the device's limits, and small enough for 32-bit offsets.
const MAX_SET_BYTES: u32 = 1 << 30;

#[derive(Clone, Debug)]
pub struct SetBinding {
    pub number: u32,
    pub kind: vk::DescriptorType,
    /// Descriptors, or bytes of an inline uniform block. The upper bound, if the count is variable.
    pub count: u32,
    pub has_variable_count: bool,
    /// Empty, or one for each descriptor.
    pub immutable_samplers: Vec<Arc<Sampler>>,
}

impl SetBinding {
    pub fn is_inline(&self) -> bool {
        self.kind == vk::DescriptorType::INLINE_UNIFORM_BLOCK
    }

    pub fn is_dynamic(&self) -> bool {
        use vk::DescriptorType as Type;
        matches!(self.kind, Type::UNIFORM_BUFFER_DYNAMIC | Type::STORAGE_BUFFER_DYNAMIC)
    }

    /// The bytes that one of `count` takes.
    fn stride(&self, is_in_buffer: bool) -> u32 {
        match self.kind {
            vk::DescriptorType::INLINE_UNIFORM_BLOCK => 1,
            // A buffer's slot, and then an image's.
            vk::DescriptorType::MUTABLE_EXT if !is_in_buffer => 2 * DESCRIPTOR_BYTES,
            _ => DESCRIPTOR_BYTES,
        }
    }
}

#[derive(Default)]
pub struct SetLayout {
    /// Those that are not empty, by number, each with its byte offset.
    bindings: Vec<(SetBinding, u32)>,
    dynamic_count: u32,
    signature: u64,
    /// The device's, if the descriptors lie in descriptor buffers.
    directory: Option<Arc<Directory>>,
    /// The one set, if the layout is of embedded immutable samplers.
    embedded: Option<Arc<DescriptorSet>>,
}

impl SetLayout {
    pub fn new(bindings: Vec<SetBinding>) -> Result<Self, OutOfMemory> {
        Self::lay_out(bindings, None)
    }

    /// A layout for descriptor buffers.
    pub fn in_buffers(
        bindings: Vec<SetBinding>,
        directory: Arc<Directory>,
    ) -> Result<Self, OutOfMemory> {
        Self::lay_out(bindings, Some(directory))
    }

    /// A layout of embedded immutable samplers. Shaders read them from an ordinary set.
    pub fn embedding(bindings: Vec<SetBinding>) -> Result<Self, OutOfMemory> {
        let set = DescriptorSet::new(Arc::new(Self::new(bindings.clone())?), 0)?;
        Ok(Self { embedded: Some(Arc::new(set)), ..Self::new(bindings)? })
    }

    fn lay_out(
        mut bindings: Vec<SetBinding>,
        directory: Option<Arc<Directory>>,
    ) -> Result<Self, OutOfMemory> {
        bindings.retain(|binding| binding.count > 0);
        bindings.sort_by_key(|binding| binding.number);
        let is_in_buffer = directory.is_some();
        let mut layout = Self { directory, ..Self::default() };
        let mut hasher = DefaultHasher::new();
        is_in_buffer.hash(&mut hasher);
        let mut end = 0;
        for binding in bindings {
            let size = u64::from(binding.count) * u64::from(binding.stride(is_in_buffer));
            let offset = end as u32;
            end += size.next_multiple_of(DESCRIPTOR_BYTES.into());
            if end > MAX_SET_BYTES.into() {
                return Err(OutOfMemory);
            }
            if binding.is_dynamic() {
                layout.dynamic_count += binding.count;
            }
            (binding.number, binding.kind, binding.count).hash(&mut hasher);
            layout.bindings.push((binding, offset));
        }
        layout.signature = hasher.finish();
        Ok(layout)
    }

    /// The bindings in order of number, each with its byte offset.
    pub fn bindings(&self) -> &[(SetBinding, u32)] {
        &self.bindings
    }

    /// Whether the program writes the descriptors' bytes, in a descriptor buffer.
    pub fn is_in_buffers(&self) -> bool {
        self.directory.is_some()
    }

    pub(crate) fn directory(&self) -> Option<&Directory> {
        self.directory.as_deref()
    }

    pub fn embedded_samplers(&self) -> Option<&Arc<DescriptorSet>> {
        self.embedded.as_ref()
    }

    /// The bytes of the largest set.
    pub fn size(&self) -> u32 {
        self.set_size(u32::MAX)
    }

    /// Where a binding starts, or would if it were not empty.
    pub fn offset_of(&self, binding: u32) -> u32 {
        let position = self.bindings.partition_point(|(found, _)| found.number < binding);
        let end = || self.size().next_multiple_of(DESCRIPTOR_BYTES);
        self.bindings.get(position).map_or_else(end, |&(_, offset)| offset)
    }

    /// How many dynamic offsets a set of this layout takes.
    pub fn dynamic_count(&self) -> u32 {
        self.dynamic_count
    }

    /// The same for any two layouts that have the same kinds of descriptor in the same places.
    pub fn signature(&self) -> u64 {
        self.signature
    }

    /// Whether the immutable samplers are the same too.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        fn samplers(layout: &SetLayout) -> impl Iterator<Item = *const Sampler> {
            layout
                .bindings
                .iter()
                .flat_map(|(binding, _)| &binding.immutable_samplers)
                .map(Arc::as_ptr)
        }
        self.signature == other.signature && samplers(self).eq(samplers(other))
    }

    /// The bytes of a set, given the count of its last binding if that is variable.
    pub(crate) fn set_size(&self, variable_count: u32) -> u32 {
        self.bindings.last().map_or(0, |(last, offset)| {
            let count = if last.has_variable_count { variable_count } else { last.count };
            offset + count.min(last.count) * last.stride(self.is_in_buffers())
        })
    }

    /// The elements from `element` of `binding` on. As an update does, they run over into the
    /// bindings that follow.
    pub(crate) fn places(&self, binding: u32, element: u32) -> impl Iterator<Item = Place<'_>> {
        let first = self.bindings.partition_point(|(found, _)| found.number < binding);
        let mut skip = element;
        self.bindings[first..].iter().flat_map(move |(binding, offset)| {
            let start = skip.min(binding.count);
            skip -= start;
            (start..binding.count).map(move |element| Place {
                binding,
                element,
                offset: offset + element * binding.stride(self.is_in_buffers()),
            })
        })
    }
}

/// One descriptor of a set, or one byte of an inline uniform block.
pub(crate) struct Place<'a> {
    pub binding: &'a SetBinding,
    pub element: u32,
    pub offset: u32,
}

impl Place<'_> {
    /// Which of the set's descriptor-sized slots the place starts in.
    pub fn slot_index(&self) -> usize {
        (self.offset / DESCRIPTOR_BYTES) as usize
    }
}

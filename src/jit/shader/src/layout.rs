//! Where a pipeline layout puts each binding, as far as generated code needs to know.

use std::collections::BTreeMap;

use cranepipe_abi::DESCRIPTOR_BYTES;
use cranepipe_ir::Binding;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DescriptorKind {
    Buffer,
    /// `first` is the index of the binding's first element among the layout's dynamic offsets.
    DynamicBuffer {
        first: u32,
    },
    InlineBlock,
    /// Any image, sampler, input attachment or texel buffer.
    Image,
    /// A buffer's descriptor and then an image's, one of them null. Sharing the bytes would let a
    /// shader take a buffer's address for an image's.
    Mutable,
    /// Any descriptor in a descriptor buffer, where each tells its own kind.
    Sealed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BindingLayout {
    pub kind: DescriptorKind,
    /// In bytes from the start of the set.
    pub offset: u32,
    /// Descriptors, or the bytes of an inline block.
    pub count: u32,
}

impl BindingLayout {
    /// The bytes from one element to the next.
    pub(crate) fn stride(self) -> u32 {
        if self.kind == DescriptorKind::Mutable { 2 * DESCRIPTOR_BYTES } else { DESCRIPTOR_BYTES }
    }

    /// Where in an element its descriptor of this kind is, if it has one.
    pub(crate) fn offset_of(self, kind: DescriptorKind) -> Option<u32> {
        match (self.kind, kind) {
            (DescriptorKind::Mutable, DescriptorKind::Buffer) => Some(0),
            (DescriptorKind::Mutable, DescriptorKind::Image) => Some(DESCRIPTOR_BYTES),
            (DescriptorKind::Sealed, _) => Some(0),
            _ => (self.kind == kind).then_some(0),
        }
    }
}

/// A binding that a shader names and its layout lacks reads as null.
pub type PipelineLayout = BTreeMap<Binding, BindingLayout>;

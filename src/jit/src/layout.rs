//! Where a pipeline layout puts each binding, as far as generated code needs to know.

use std::collections::BTreeMap;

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BindingLayout {
    pub kind: DescriptorKind,
    /// In bytes from the start of the set.
    pub offset: u32,
    /// Descriptors, or the bytes of an inline block.
    pub count: u32,
}

/// A binding that a shader names and its layout lacks reads as null.
pub type PipelineLayout = BTreeMap<Binding, BindingLayout>;

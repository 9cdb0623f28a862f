//! One descriptor: the resources that it keeps alive, and the words that shaders see of it.

use std::sync::Arc;

use ash::vk::DescriptorType as Type;
use cranepipe_abi::{BufferSlot, ImageSlot, MAX_RANGE_BYTES};

use crate::set_layout::Place;
use crate::{BufferView, ImageView, MemoryRange, Sampler};

#[derive(Clone, Debug, Default)]
pub enum Descriptor {
    #[default]
    Null,
    /// `memory` runs to the buffer's end, because a dynamic offset moves the range along it. An acceleration
    /// structure is a buffer too.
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
    pub(crate) fn fitted_to(self, place: &Place<'_>) -> Self {
        let immutable = place.binding.immutable_samplers.get(place.element as usize).cloned();
        match (place.binding.kind, self) {
            (Type::MUTABLE_EXT, any) => any,
            (
                Type::UNIFORM_BUFFER | Type::STORAGE_BUFFER | Type::ACCELERATION_STRUCTURE_KHR,
                buffer @ Self::Buffer { .. },
            ) => buffer,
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

    /// The view, if a shader could write a compressed image's blocks through this, in a binding of
    /// such a kind.
    pub(crate) fn block_view(&self, kind: Type) -> Option<&Arc<ImageView>> {
        let is_storage = matches!(kind, Type::STORAGE_IMAGE | Type::MUTABLE_EXT);
        match self {
            Self::Image { view: Some(view), .. } if is_storage && view.can_write_blocks() => {
                Some(view)
            }
            _ => None,
        }
    }

    pub(crate) fn slot(&self) -> [u64; 2] {
        match self {
            Self::Null => [0; 2],
            Self::Buffer { memory, range } => {
                // Only the range has to fit a signed word. A dynamic offset may move it to the very
                // end of the largest buffer.
                let available = memory.size() as u32;
                let size = memory.size().min(*range).min(MAX_RANGE_BYTES.into()) as u32;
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

//! What the bound descriptors say about a shader's textures, so that code can be specialised to them.

use bytemuck::Pod;
use cranepipe_abi::{
    Bindings, DESCRIPTOR_BYTES, ImageDescriptor, ImageSlot, SamplerDescriptor, SamplerKey,
    SealedDescriptor, ViewKey,
};
use cranepipe_ir::{Binding, Function, Op, ShaderOp};

use crate::{DescriptorKind, Shader, sealed};

/// An image or sampler descriptor that a shader names with a constant index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TextureUse {
    pub binding: Binding,
    pub element: u32,
}

impl TextureUse {
    /// In order, each once.
    pub fn all_in(function: &Function) -> Vec<Self> {
        let mut uses = Vec::new();
        function.body.for_each_instruction(&mut |instruction| {
            if let Op::Shader(ShaderOp::Image(binding) | ShaderOp::Sampler(binding)) =
                instruction.op
                && let Some(element) = function.constant(instruction.args[0])
            {
                uses.push(Self { binding, element: element as u32 });
            }
        });
        uses.sort_unstable();
        uses.dedup();
        uses
    }
}

/// The view and sampler keys of each texture that a shader names with a constant index. Code that was
/// specialised to a variant may run only with bindings that give the same variant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant(pub(crate) Vec<(ViewKey, SamplerKey)>);

impl Shader {
    /// Whether specialising to a [`Variant`] changes the code.
    pub fn has_variants(&self) -> bool {
        !self.textures.is_empty()
    }

    /// # Safety
    /// Each set in `bindings` is null, or is live and laid out as this shader's layout says. The table
    /// is null or a device's, and the caller is part of a running submission.
    pub unsafe fn variant(&self, bindings: &Bindings<'_>) -> Variant {
        let keys = self.textures.iter().map(|&texture| {
            // SAFETY: a live set holds live descriptors, or zeros, in its image slots.
            unsafe {
                let slot: ImageSlot = self.descriptor(
                    bindings,
                    texture.binding,
                    texture.element,
                    DescriptorKind::Image,
                );
                let view = (slot.image as *const ImageDescriptor).as_ref();
                let sampler = (slot.sampler as *const SamplerDescriptor).as_ref();
                (
                    view.map(|it| it.key).unwrap_or_default(),
                    sampler.map(|it| it.key).unwrap_or_default(),
                )
            }
        });
        Variant(keys.collect())
    }

    /// A descriptor as generated code would read it: all zeros where there is none of this kind.
    ///
    /// # Safety
    /// As for [`Self::variant`].
    pub unsafe fn descriptor<Slot: Pod>(
        &self,
        bindings: &Bindings<'_>,
        binding: Binding,
        element: u32,
        kind: DescriptorKind,
    ) -> Slot {
        let locate = || {
            let layout = self.layout.get(&binding).filter(|it| element < it.count)?;
            let set = bindings.descriptors.sets.get(binding.set as usize)?;
            let offset = layout.offset + element * layout.stride() + layout.offset_of(kind)?;
            let address = set.address + u64::from(offset);
            (offset + DESCRIPTOR_BYTES <= set.size).then_some((address, layout.kind))
        };
        let table = bindings.descriptors.table;
        match locate() {
            None => Slot::zeroed(),
            // SAFETY: the descriptor lies within a live set, and the caller vouches for the table.
            Some((address, DescriptorKind::Sealed)) => unsafe {
                let descriptor = (address as *const SealedDescriptor).read_volatile();
                match kind {
                    DescriptorKind::Image => bytemuck::cast(sealed::image_slot(table, descriptor)),
                    _ => bytemuck::cast(sealed::buffer_slot(table, descriptor)),
                }
            },
            // SAFETY: the slot lies within a live set.
            Some((address, _)) => unsafe { (address as *const Slot).read() },
        }
    }
}

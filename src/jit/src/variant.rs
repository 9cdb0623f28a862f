//! What the bound descriptors say about a shader's textures, so that code can be specialised to them.

use cranepipe_abi::{
    Bindings, DESCRIPTOR_BYTES, ImageDescriptor, ImageSlot, SamplerDescriptor, SamplerKey, ViewKey,
};
use cranepipe_ir::{Binding, Function, Op, ShaderOp};

use crate::{DescriptorKind, Shader};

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
    /// Each set in `bindings` is null, or is live and laid out as this shader's layout says.
    pub unsafe fn variant(&self, bindings: &Bindings) -> Variant {
        let keys = self.textures.iter().map(|&texture| {
            // SAFETY: a live set holds live descriptors, or zeros, in its image slots.
            unsafe {
                let slot = self.slot_address(bindings, texture).map(|slot| slot.read());
                let slot = slot.unwrap_or_default();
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

    fn slot_address(&self, bindings: &Bindings, texture: TextureUse) -> Option<*const ImageSlot> {
        let layout = self.layout.get(&texture.binding)?;
        if layout.kind != DescriptorKind::Image || texture.element >= layout.count {
            return None;
        }
        let set = bindings.sets.get(texture.binding.set as usize)?;
        let offset = layout.offset + texture.element * DESCRIPTOR_BYTES;
        (offset + DESCRIPTOR_BYTES <= set.size).then_some((set.address + u64::from(offset)) as _)
    }
}

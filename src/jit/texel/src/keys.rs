//! The keys of a view and a sampler, and which parts of them an instruction depends on.

use ash::vk;
use cranepipe_abi::{SamplerKey, ViewKey};
use cranepipe_format::Format;
use cranepipe_ir::{Dimension, ImageInstruction, ImageOp, LevelSelection};

/// All that shapes the code of an image operation, beyond the instruction itself. The default is null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ImageKeys {
    pub view: ViewKey,
    pub sampler: SamplerKey,
}

impl ImageKeys {
    /// Keys that give `instruction` the same results, without the differences that it cannot see.
    /// They are null if it cannot use these descriptors.
    pub fn for_instruction(self, instruction: &ImageInstruction) -> Self {
        let Some(format) =
            Format::from_index(self.view.format).filter(|format| self.suit(instruction, format))
        else {
            return Self::default();
        };
        let sampler = if instruction.uses_sampler() {
            self.effective_sampler(instruction, format)
        } else {
            SamplerKey::default()
        };
        Self { view: self.view, sampler }
    }

    fn suit(self, instruction: &ImageInstruction, format: &Format) -> bool {
        use vk::ImageViewType as View;
        let view_type = View::from_raw(self.view.view_type.into());
        let is_buffer = self.view.view_type == ViewKey::BUFFER;
        let has_shape = match instruction.dimension {
            Dimension::Buffer => is_buffer && !instruction.uses_sampler(),
            Dimension::Cube => matches!(view_type, View::CUBE | View::CUBE_ARRAY),
            _ => !is_buffer,
        };
        let has_format = match instruction.kind {
            ImageOp::QuerySize | ImageOp::QueryLevels | ImageOp::QuerySamples => return false,
            ImageOp::Sample if format.is_ycbcr() => {
                instruction.dimension == Dimension::Two && !instruction.has_reference
            }
            ImageOp::Gather { .. }
                if !matches!(instruction.dimension, Dimension::Two | Dimension::Cube) =>
            {
                false
            }
            ImageOp::QueryLod => true,
            ImageOp::Write => format.is_plain() && format.bytes.is_power_of_two(),
            _ => format.is_plain() && !(instruction.has_reference && format.is_integer()),
        };
        has_shape
            && has_format
            && (!instruction.uses_sampler() || self.sampler.has(SamplerKey::PRESENT))
    }

    fn effective_sampler(self, instruction: &ImageInstruction, format: &Format) -> SamplerKey {
        const LINEAR: u16 = SamplerKey::LINEAR_MAGNIFICATION | SamplerKey::LINEAR_MINIFICATION;
        const MINIFYING: u16 =
            SamplerKey::LINEAR_MINIFICATION | SamplerKey::LINEAR_MIPMAPS | SamplerKey::ANISOTROPIC;
        let mut key = self.sampler;
        let wrapped_axes = match instruction.dimension {
            Dimension::Cube if key.has(SamplerKey::NON_SEAMLESS) => 2,
            Dimension::Cube => 0,
            other => {
                key.flags &= !SamplerKey::NON_SEAMLESS;
                other.axes()
            }
        };
        key.address_modes[wrapped_axes..].fill(0);
        if !instruction.has_reference {
            key.compare = 0;
        }
        if format.is_integer() {
            key.flags &= !(LINEAR | MINIFYING);
        }
        if matches!(instruction.kind, ImageOp::Gather { .. }) {
            // A gather always reads the four texels of a linear filter, from the first level.
            key.flags &= SamplerKey::UNNORMALIZED | SamplerKey::NON_SEAMLESS;
            key.flags |= SamplerKey::PRESENT | LINEAR | SamplerKey::ONLY_MAGNIFIES;
            key.reduction = 0;
        } else if self.view.has(ViewKey::MIN_LOD) {
            // Even magnification then has a level to choose.
            key.flags &= !SamplerKey::ONLY_MAGNIFIES;
        }
        let has_footprint =
            !matches!(instruction.level, LevelSelection::Base | LevelSelection::Explicit);
        let can_be_anisotropic = has_footprint
            && instruction.dimension == Dimension::Two
            && key.reduction == 0
            && !format.is_ycbcr();
        if !can_be_anisotropic {
            key.flags &= !SamplerKey::ANISOTROPIC;
        }
        if !self.view.has(ViewKey::MIPMAPPED) {
            key.flags &= !SamplerKey::LINEAR_MIPMAPS;
        }
        let has_one_filter =
            key.has(SamplerKey::LINEAR_MAGNIFICATION) == key.has(SamplerKey::LINEAR_MINIFICATION);
        let ignores_lod = has_one_filter && !self.view.has(ViewKey::MIPMAPPED);
        if (ignores_lod || key.has(SamplerKey::ONLY_MAGNIFIES)) && !key.has(SamplerKey::ANISOTROPIC)
        {
            key.flags &= !MINIFYING;
            key.flags |= SamplerKey::ONLY_MAGNIFIES;
        }
        key
    }
}

//! Samplers and Y′CbCr conversions, reduced to the keys and data that generated code needs.

use ash::vk;
use cranepipe_abi::{SamplerDescriptor, SamplerKey, ViewKey};
use cranepipe_format::{MAX_SAMPLER_ANISOTROPY, Texel};

use crate::view::swizzle;

/// Keep it in an `Arc`: generated code holds the address of its descriptor.
#[derive(Debug)]
pub struct Sampler {
    descriptor: SamplerDescriptor,
}

/// A conversion takes effect through the view, which Vulkan requires to have the sampler's.
#[derive(Clone, Copy, Debug)]
pub struct YcbcrConversion {
    pub(crate) swizzle: [u8; 4],
    /// As [`ViewKey::conversion`].
    pub(crate) bits: u8,
}

impl YcbcrConversion {
    pub fn new(info: &vk::SamplerYcbcrConversionCreateInfo<'_>) -> Self {
        let mut bits = ViewKey::CONVERTED | (info.ycbcr_model.as_raw() as u8 & ViewKey::MODEL);
        if info.ycbcr_range == vk::SamplerYcbcrRange::ITU_NARROW {
            bits |= ViewKey::NARROW_RANGE;
        }
        for (offset, bit) in
            [info.x_chroma_offset, info.y_chroma_offset].into_iter().zip(ViewKey::MIDPOINT)
        {
            if offset == vk::ChromaLocation::MIDPOINT {
                bits |= bit;
            }
        }
        Self { swizzle: swizzle(info.components), bits }
    }
}

fn border_color(color: vk::BorderColor, custom: Texel) -> Texel {
    let one = 1f32.to_bits();
    match color {
        vk::BorderColor::FLOAT_OPAQUE_BLACK => [0, 0, 0, one],
        vk::BorderColor::INT_OPAQUE_BLACK => [0, 0, 0, 1],
        vk::BorderColor::FLOAT_OPAQUE_WHITE => [one; 4],
        vk::BorderColor::INT_OPAQUE_WHITE => [1; 4],
        vk::BorderColor::FLOAT_CUSTOM_EXT | vk::BorderColor::INT_CUSTOM_EXT => custom,
        _ => [0; 4],
    }
}

impl Sampler {
    /// `reduction` and `custom_border` come from the `pNext` chain; both default to zero.
    pub fn new(
        info: &vk::SamplerCreateInfo<'_>,
        reduction: vk::SamplerReductionMode,
        custom_border: Texel,
    ) -> Self {
        let is_anisotropic = info.anisotropy_enable != vk::FALSE && info.max_anisotropy > 1.0;
        let is_seamless = !info.flags.contains(vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT);
        let flags = [
            (SamplerKey::PRESENT, true),
            (SamplerKey::LINEAR_MAGNIFICATION, info.mag_filter == vk::Filter::LINEAR),
            (SamplerKey::LINEAR_MINIFICATION, info.min_filter == vk::Filter::LINEAR),
            (SamplerKey::LINEAR_MIPMAPS, info.mipmap_mode == vk::SamplerMipmapMode::LINEAR),
            (SamplerKey::UNNORMALIZED, info.unnormalized_coordinates != vk::FALSE),
            (SamplerKey::ANISOTROPIC, is_anisotropic),
            (SamplerKey::ONLY_MAGNIFIES, info.max_lod <= 0.0),
            (SamplerKey::NON_SEAMLESS, !is_seamless),
        ];
        let compare =
            if info.compare_enable == vk::FALSE { vk::CompareOp::NEVER } else { info.compare_op };
        let key = SamplerKey {
            address_modes: [info.address_mode_u, info.address_mode_v, info.address_mode_w]
                .map(|mode| mode.as_raw() as u8),
            compare: compare.as_raw() as u8,
            reduction: reduction.as_raw() as u8,
            reserved: 0,
            flags: flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum(),
        };
        let descriptor = SamplerDescriptor {
            key,
            border: border_color(info.border_color, custom_border),
            lod_bias: info.mip_lod_bias,
            min_lod: info.min_lod,
            max_lod: info.max_lod,
            max_anisotropy: if is_anisotropic {
                info.max_anisotropy.min(MAX_SAMPLER_ANISOTROPY)
            } else {
                1.0
            },
        };
        Self { descriptor }
    }

    /// What goes in a descriptor set.
    pub fn descriptor_address(&self) -> u64 {
        std::ptr::from_ref(&self.descriptor) as u64
    }

    pub fn descriptor(&self) -> &SamplerDescriptor {
        &self.descriptor
    }
}

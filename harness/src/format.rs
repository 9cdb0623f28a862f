//! What a client needs to know about formats to copy texels.

use ash::vk::{Format, ImageAspectFlags};

/// The colour aspect, or the depth and stencil aspects that the format has.
pub fn aspects(format: Format) -> ImageAspectFlags {
    match format {
        Format::D16_UNORM | Format::X8_D24_UNORM_PACK32 | Format::D32_SFLOAT => {
            ImageAspectFlags::DEPTH
        }
        Format::S8_UINT => ImageAspectFlags::STENCIL,
        Format::D16_UNORM_S8_UINT | Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT => {
            ImageAspectFlags::DEPTH | ImageAspectFlags::STENCIL
        }
        _ => ImageAspectFlags::COLOR,
    }
}

/// The bytes that one texel of an aspect takes in a buffer. Compressed and planar formats have none.
pub fn texel_size(format: Format, aspect: ImageAspectFlags) -> Option<usize> {
    /// The last format of each run of equal size, in the order of `VkFormat`.
    const RUNS: [(Format, usize); 22] = [
        (Format::R4G4_UNORM_PACK8, 1),
        (Format::A1R5G5B5_UNORM_PACK16, 2),
        (Format::R8_SRGB, 1),
        (Format::R8G8_SRGB, 2),
        (Format::B8G8R8_SRGB, 3),
        (Format::A2B10G10R10_SINT_PACK32, 4),
        (Format::R16_SFLOAT, 2),
        (Format::R16G16_SFLOAT, 4),
        (Format::R16G16B16_SFLOAT, 6),
        (Format::R16G16B16A16_SFLOAT, 8),
        (Format::R32_SFLOAT, 4),
        (Format::R32G32_SFLOAT, 8),
        (Format::R32G32B32_SFLOAT, 12),
        (Format::R32G32B32A32_SFLOAT, 16),
        (Format::R64_SFLOAT, 8),
        (Format::R64G64_SFLOAT, 16),
        (Format::R64G64B64_SFLOAT, 24),
        (Format::R64G64B64A64_SFLOAT, 32),
        (Format::E5B9G9R9_UFLOAT_PACK32, 4),
        (Format::D16_UNORM, 2),
        (Format::D32_SFLOAT, 4),
        (Format::D32_SFLOAT_S8_UINT, 4),
    ];
    match format {
        Format::UNDEFINED => None,
        _ if aspect == ImageAspectFlags::STENCIL => Some(1),
        Format::A8_UNORM_KHR => Some(1),
        Format::D16_UNORM_S8_UINT
        | Format::A4R4G4B4_UNORM_PACK16
        | Format::A4B4G4R4_UNORM_PACK16
        | Format::A1B5G5R5_UNORM_PACK16_KHR => Some(2),
        _ => RUNS.iter().find(|(last, _)| format <= *last).map(|&(_, size)| size),
    }
}

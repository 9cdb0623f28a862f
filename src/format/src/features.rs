//! What each format can be used for, derived from its description.

use ash::vk::{self, FormatFeatureFlags2 as Feature, ImageUsageFlags as Usage};

use crate::{Format, Kind, Numeric};

/// The largest width or height of an image.
pub const MAX_IMAGE_DIMENSION: u32 = 16384;
/// The largest width, height or depth of a 3D image.
pub const MAX_IMAGE_DIMENSION_3D: u32 = 2048;
pub const MAX_ARRAY_LAYERS: u32 = 2048;
/// Generated code addresses an image with signed 32-bit offsets.
pub const MAX_IMAGE_BYTES: u64 = 1 << 31;
/// Sixteen-byte texels then stay within signed 32-bit offsets too.
pub const MAX_TEXEL_BUFFER_ELEMENTS: u32 = (1 << 27) - 1;
pub const MAX_SAMPLER_ANISOTROPY: f32 = 16.0;
pub const MAX_SAMPLER_LOD_BIAS: f32 = 16.0;
/// The sample counts of attachments and of multisampled images that shaders read.
pub const SAMPLE_COUNTS: vk::SampleCountFlags = vk::SampleCountFlags::from_raw(1 | 2 | 4 | 8);

/// The features of a format, as `VkFormatProperties3` reports them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    pub linear: Feature,
    pub optimal: Feature,
    pub buffer: Feature,
}

impl Features {
    /// The features of `format`: none if the driver does not know it.
    pub fn of(format: vk::Format) -> Self {
        let Some(format) = Format::of(format) else {
            return Self::default();
        };
        let optimal = image_features(format);
        let is_host_addressable = format.kind == Kind::Color || format.is_ycbcr();
        Self {
            linear: only_if(is_host_addressable, optimal),
            optimal,
            buffer: buffer_features(format),
        }
    }

    /// The features that fit Vulkan 1.0's flags.
    pub fn properties(self) -> vk::FormatProperties {
        // The older flags end at bit 30.
        let narrow =
            |flags: Feature| vk::FormatFeatureFlags::from_raw(flags.as_raw() as u32 & 0x7fff_ffff);
        vk::FormatProperties {
            linear_tiling_features: narrow(self.linear),
            optimal_tiling_features: narrow(self.optimal),
            buffer_features: narrow(self.buffer),
        }
    }

    fn with_tiling(self, tiling: vk::ImageTiling) -> Feature {
        match tiling {
            vk::ImageTiling::LINEAR => self.linear,
            vk::ImageTiling::OPTIMAL => self.optimal,
            _ => Feature::empty(),
        }
    }
}

fn only_if(condition: bool, features: Feature) -> Feature {
    if condition { features } else { Feature::empty() }
}

fn is_scaled(format: &Format) -> bool {
    matches!(format.numeric, Numeric::Uscaled | Numeric::Sscaled)
}

fn is_padded(format: &Format) -> bool {
    let bits: u32 = format.channels.iter().flatten().map(|channel| channel.bits).sum();
    bits != format.bytes * 8 && format.numeric != Numeric::SharedExponent
}

/// Whether generated code can write the format.
fn is_writable(format: &Format) -> bool {
    // Four padded channels are for Y′CbCr conversions alone.
    let needs_conversion = is_padded(format) && format.channels[3].is_some();
    let has_encoder = !is_scaled(format) && format.numeric != Numeric::SharedExponent;
    format.has_writable_size() && !needs_conversion && has_encoder
}

fn is_storable(format: &Format) -> bool {
    // Optional, and the conformance suite stores values that a signed two-bit alpha cannot hold.
    let has_tiny_signed_alpha =
        format.numeric == Numeric::Sint && format.channels[3].is_some_and(|alpha| alpha.bits == 2);
    is_writable(format)
        && format.bytes.is_power_of_two()
        && format.numeric != Numeric::Srgb
        && !has_tiny_signed_alpha
}

fn is_atomic(format: &Format) -> bool {
    format.channels[1].is_none() && format.channels[0].is_some_and(|red| red.bits >= 32)
}

fn image_features(format: &Format) -> Feature {
    let transfer = Feature::TRANSFER_SRC | Feature::TRANSFER_DST | Feature::HOST_IMAGE_TRANSFER_EXT;
    let sampled = transfer | Feature::SAMPLED_IMAGE;
    let filtered = Feature::SAMPLED_IMAGE_FILTER_LINEAR | Feature::SAMPLED_IMAGE_FILTER_MINMAX;
    let storage = Feature::STORAGE_IMAGE
        | Feature::STORAGE_READ_WITHOUT_FORMAT
        | Feature::STORAGE_WRITE_WITHOUT_FORMAT;
    let blit = Feature::BLIT_SRC | Feature::BLIT_DST;
    match format.kind {
        Kind::Color if is_scaled(format) => Feature::empty(),
        Kind::Color if format.is_64_bit() => transfer | storage | Feature::STORAGE_IMAGE_ATOMIC,
        Kind::Color => {
            let is_float = !format.is_integer();
            let blend = only_if(is_float, Feature::COLOR_ATTACHMENT_BLEND);
            // Direct3D programs keep shadow maps in these.
            let is_like_depth = matches!(format.vk, vk::Format::R16_UNORM | vk::Format::R32_SFLOAT);
            sampled
                | blit
                | only_if(is_float, filtered)
                | only_if(is_like_depth, Feature::SAMPLED_IMAGE_DEPTH_COMPARISON)
                | only_if(is_writable(format), Feature::COLOR_ATTACHMENT | blend)
                | only_if(is_storable(format), storage)
                | only_if(is_atomic(format), Feature::STORAGE_IMAGE_ATOMIC)
        }
        Kind::Depth | Kind::Stencil | Kind::DepthStencil { .. } => {
            let depth = filtered | Feature::SAMPLED_IMAGE_DEPTH_COMPARISON;
            sampled | blit | Feature::DEPTH_STENCIL_ATTACHMENT | only_if(format.has_depth(), depth)
        }
        Kind::Compressed { .. } => sampled | filtered | Feature::BLIT_SRC,
        Kind::Interleaved { .. } | Kind::Planar { .. } => {
            sampled
                | Feature::SAMPLED_IMAGE_FILTER_LINEAR
                | Feature::MIDPOINT_CHROMA_SAMPLES
                | Feature::COSITED_CHROMA_SAMPLES
                | Feature::SAMPLED_IMAGE_YCBCR_CONVERSION_LINEAR_FILTER
                | only_if(format.plane_count() > 1, Feature::DISJOINT)
        }
    }
}

fn buffer_features(format: &Format) -> Feature {
    if format.kind != Kind::Color || is_padded(format) || format.is_64_bit() {
        return only_if(
            format.is_64_bit(),
            Feature::UNIFORM_TEXEL_BUFFER
                | Feature::STORAGE_TEXEL_BUFFER
                | Feature::STORAGE_TEXEL_BUFFER_ATOMIC
                | Feature::STORAGE_READ_WITHOUT_FORMAT
                | Feature::STORAGE_WRITE_WITHOUT_FORMAT,
        );
    }
    let is_linear = format.numeric != Numeric::Srgb;
    let has_narrow_channels =
        format.bytes <= 2 && format.channels[0].is_none_or(|red| red.bits < 8);
    let storage = Feature::STORAGE_TEXEL_BUFFER
        | Feature::STORAGE_READ_WITHOUT_FORMAT
        | Feature::STORAGE_WRITE_WITHOUT_FORMAT;
    let is_for_vertices = is_linear && !has_narrow_channels;
    let is_position = is_for_vertices && !format.is_integer() && format.channels[1].is_some();
    only_if(is_for_vertices, Feature::VERTEX_BUFFER)
        | only_if(is_position, Feature::ACCELERATION_STRUCTURE_VERTEX_BUFFER_KHR)
        | only_if(is_linear && !is_scaled(format), Feature::UNIFORM_TEXEL_BUFFER)
        | only_if(is_storable(format), storage)
        | only_if(is_atomic(format), Feature::STORAGE_TEXEL_BUFFER_ATOMIC)
}

/// The features that any view of an image of `format` may have.
fn features_of_views(
    format: &'static Format,
    tiling: vk::ImageTiling,
    flags: vk::ImageCreateFlags,
) -> Feature {
    let has_texel_views = flags.contains(vk::ImageCreateFlags::BLOCK_TEXEL_VIEW_COMPATIBLE);
    let is_compatible = |view: &Format| match format.kind {
        Kind::Color => view.kind == Kind::Color && view.bytes == format.bytes,
        Kind::Compressed { .. } => {
            has_texel_views && view.kind == Kind::Color && view.bytes == format.bytes
        }
        Kind::Planar { planes, .. } => {
            view.kind == Kind::Color
                && (0..planes).any(|plane| format.plane_format(plane).bytes == view.bytes)
        }
        _ => false,
    };
    Format::all()
        .iter()
        .filter(|view| is_compatible(view))
        .fold(Feature::empty(), |all, view| all | Features::of(view.vk).with_tiling(tiling))
}

/// Whether an image can have those of `flags` that make it sparse.
fn can_be_sparse(
    format: &'static Format,
    image_type: vk::ImageType,
    tiling: vk::ImageTiling,
    flags: vk::ImageCreateFlags,
) -> bool {
    use vk::ImageCreateFlags as Create;
    if !flags.contains(Create::SPARSE_RESIDENCY) {
        // No opaque bind can name a plane.
        return !flags.contains(Create::SPARSE_BINDING | Create::DISJOINT);
    }
    // Each such image has a decoded copy of its own, which a write through another would not reach.
    let aliases_blocks = format.is_compressed() && flags.contains(Create::SPARSE_ALIASED);
    // Optional, and the conformance suite expects a shader to carry their padding from image to image.
    let is_padded_color = format.kind == Kind::Color && is_padded(format);
    let is_volume = image_type == vk::ImageType::TYPE_3D;
    tiling == vk::ImageTiling::OPTIMAL
        && image_type != vk::ImageType::TYPE_1D
        && !aliases_blocks
        && !is_padded_color
        && !crate::sparse_format_properties(format, is_volume, 1).is_empty()
}

/// The answer to `vkGetPhysicalDeviceImageFormatProperties`, or `None` for an unsupported image.
/// `usage` includes the separate stencil usage, if there is one.
pub fn image_properties(
    format: vk::Format,
    image_type: vk::ImageType,
    tiling: vk::ImageTiling,
    usage: Usage,
    flags: vk::ImageCreateFlags,
) -> Option<vk::ImageFormatProperties> {
    use vk::ImageCreateFlags as Create;
    let format = Format::of(format)?;
    let features = Features::of(format.vk).with_tiling(tiling);
    let usable = if flags.contains(Create::EXTENDED_USAGE) {
        features | features_of_views(format, tiling, flags)
    } else {
        features
    };
    let attachment = Feature::COLOR_ATTACHMENT | Feature::DEPTH_STENCIL_ATTACHMENT;
    let lacks_a_feature = [
        (Usage::TRANSFER_SRC, Feature::TRANSFER_SRC),
        (Usage::TRANSFER_DST, Feature::TRANSFER_DST),
        (Usage::SAMPLED, Feature::SAMPLED_IMAGE),
        (Usage::STORAGE, Feature::STORAGE_IMAGE),
        (Usage::COLOR_ATTACHMENT, Feature::COLOR_ATTACHMENT),
        (Usage::DEPTH_STENCIL_ATTACHMENT, Feature::DEPTH_STENCIL_ATTACHMENT),
        (Usage::INPUT_ATTACHMENT | Usage::TRANSIENT_ATTACHMENT, attachment),
    ]
    .into_iter()
    .any(|(uses, needs)| usage.intersects(uses) && !usable.intersects(needs));
    let is_sparse_as_asked = can_be_sparse(format, image_type, tiling, flags);
    if features.is_empty()
        || lacks_a_feature
        || !is_sparse_as_asked
        || flags.contains(Create::PROTECTED)
    {
        return None;
    }

    let (width, height, depth, layers) = match image_type {
        vk::ImageType::TYPE_2D => (MAX_IMAGE_DIMENSION, MAX_IMAGE_DIMENSION, 1, MAX_ARRAY_LAYERS),
        _ if format.is_ycbcr() => return None,
        vk::ImageType::TYPE_1D if !format.is_compressed() => {
            (MAX_IMAGE_DIMENSION, 1, 1, MAX_ARRAY_LAYERS)
        }
        vk::ImageType::TYPE_3D => {
            (MAX_IMAGE_DIMENSION_3D, MAX_IMAGE_DIMENSION_3D, MAX_IMAGE_DIMENSION_3D, 1)
        }
        _ => return None,
    };
    let can_multisample = image_type == vk::ImageType::TYPE_2D
        && tiling == vk::ImageTiling::OPTIMAL
        && !flags.contains(Create::CUBE_COMPATIBLE)
        && features.intersects(attachment);
    Some(vk::ImageFormatProperties {
        max_extent: vk::Extent3D { width, height, depth },
        max_mip_levels: if format.is_ycbcr() { 1 } else { width.ilog2() + 1 },
        max_array_layers: layers,
        sample_counts: if can_multisample { SAMPLE_COUNTS } else { vk::SampleCountFlags::TYPE_1 },
        max_resource_size: MAX_IMAGE_BYTES,
    })
}

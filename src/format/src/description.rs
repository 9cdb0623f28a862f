//! What the table records about a format.

use ash::vk;

/// How the bits of a channel stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    /// As `Unorm`, with the sRGB transfer function on red, green and blue.
    Srgb,
    /// IEEE half or single precision.
    Sfloat,
    /// No sign, five bits of exponent, and the rest mantissa.
    Ufloat,
    /// Three mantissas that share the exponent in the top five bits.
    SharedExponent,
}

impl Numeric {
    /// Whether shaders see integers rather than floats.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Uint | Self::Sint)
    }

    /// Whether the stored bits are a two's complement number.
    pub fn is_twos_complement(self) -> bool {
        matches!(self, Self::Snorm | Self::Sscaled | Self::Sint)
    }

    /// Whether values are confined to [0, 1] or [-1, 1].
    pub fn is_normalized(self) -> bool {
        matches!(self, Self::Unorm | Self::Snorm | Self::Srgb)
    }
}

/// A run of bits in a texel that is read as one little-endian number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channel {
    pub offset: u32,
    pub bits: u32,
}

impl Channel {
    /// The low `bits` bits, up to 32 of them.
    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.bits.min(32))
    }
}

/// A block compression scheme. A format and its sRGB twin share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compression {
    Bc1 { alpha: bool },
    Bc2,
    Bc3,
    Bc4 { signed: bool },
    Bc5 { signed: bool },
    Bc6h { signed: bool },
    Bc7,
    Etc2Rgb,
    Etc2PunchThrough,
    Etc2Rgba,
    EacR { signed: bool },
    EacRg { signed: bool },
    Astc,
}

/// How a format's texels are spread over memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// One plane of colour texels.
    Color,
    /// One plane, with depth in the first channel.
    Depth,
    /// One plane, with stencil in the first channel.
    Stencil,
    /// A plane of format `depth`, and one of `S8_UINT`.
    DepthStencil { depth: vk::Format },
    /// Blocks, which are sampled through a copy of format `decoded`.
    Compressed { scheme: Compression, decoded: vk::Format },
    /// Blocks of two texels that share red and blue. `second_green` is the second texel's green.
    Interleaved { second_green: Channel },
    /// A plane of green, and blue and red in one or two planes shrunk by `2^chroma_shift`.
    Planar { luma: vk::Format, chroma: vk::Format, planes: usize, chroma_shift: [u32; 2] },
}

/// One row of the format table.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub vk: vk::Format,
    /// The row's number, which [`Format::from_index`] takes back. Never zero.
    pub index: u8,
    pub kind: Kind,
    pub numeric: Numeric,
    /// The size of a texel, or of a block of them.
    pub bytes: u32,
    /// The width and height of a block, in texels.
    pub block: [u32; 2],
    /// Red, green, blue and alpha. Empty for formats that are blocks or have several planes.
    pub channels: [Option<Channel>; 4],
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.vk == other.vk
    }
}

impl Eq for Format {}

impl std::hash::Hash for Format {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.vk.hash(state);
    }
}

impl Format {
    pub fn has_depth(&self) -> bool {
        matches!(self.kind, Kind::Depth | Kind::DepthStencil { .. })
    }

    pub fn has_stencil(&self) -> bool {
        matches!(self.kind, Kind::Stencil | Kind::DepthStencil { .. })
    }

    pub fn is_integer(&self) -> bool {
        self.numeric.is_integer()
    }

    pub fn is_compressed(&self) -> bool {
        matches!(self.kind, Kind::Compressed { .. })
    }

    /// Whether only a Y′CbCr conversion can sample the format.
    pub fn is_ycbcr(&self) -> bool {
        matches!(self.kind, Kind::Interleaved { .. } | Kind::Planar { .. })
    }

    /// Whether `channels` describes a whole texel, so that the codecs apply.
    pub fn is_plain(&self) -> bool {
        matches!(self.kind, Kind::Color | Kind::Depth | Kind::Stencil)
    }

    /// Whether the texel is one 64-bit integer.
    pub fn is_64_bit(&self) -> bool {
        self.channels[0].is_some_and(|channel| channel.bits == 64)
    }

    /// Whether a texel is a power of two in size, or a whole number of words, as an attachment's must be.
    pub fn has_writable_size(&self) -> bool {
        self.bytes.is_power_of_two() || self.bytes.is_multiple_of(4)
    }

    /// Whether every channel is a whole byte.
    pub fn has_byte_channels(&self) -> bool {
        self.is_plain() && self.channels.iter().flatten().all(|channel| channel.bits == 8)
    }

    /// How channel `index` is encoded: alpha is linear in sRGB formats.
    pub fn channel_numeric(&self, index: usize) -> Numeric {
        match self.numeric {
            Numeric::Srgb if index == 3 => Numeric::Unorm,
            numeric => numeric,
        }
    }

    /// The bits of one, as shaders see it.
    pub fn one(&self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    /// The aspects that name the whole of an image.
    pub fn aspects(&self) -> vk::ImageAspectFlags {
        match self.kind {
            Kind::Depth => vk::ImageAspectFlags::DEPTH,
            Kind::Stencil => vk::ImageAspectFlags::STENCIL,
            Kind::DepthStencil { .. } => {
                vk::ImageAspectFlags::DEPTH | vk::ImageAspectFlags::STENCIL
            }
            _ => vk::ImageAspectFlags::COLOR,
        }
    }

    pub fn plane_count(&self) -> usize {
        match self.kind {
            Kind::DepthStencil { .. } => 2,
            Kind::Planar { planes, .. } => planes,
            _ => 1,
        }
    }

    /// The plane that holds `aspect`, or the first that does.
    pub fn plane_of(&self, aspect: vk::ImageAspectFlags) -> usize {
        let plane = match aspect {
            vk::ImageAspectFlags::STENCIL | vk::ImageAspectFlags::PLANE_1 => 1,
            vk::ImageAspectFlags::PLANE_2 => 2,
            _ => 0,
        };
        plane.min(self.plane_count() - 1)
    }

    /// The format in which plane `plane` is stored.
    pub fn plane_format(&'static self, plane: usize) -> &'static Format {
        Format::known(match (self.kind, plane) {
            (Kind::DepthStencil { depth }, 0) => depth,
            (Kind::DepthStencil { .. }, _) => vk::Format::S8_UINT,
            (Kind::Planar { luma, .. }, 0) => luma,
            (Kind::Planar { chroma, .. }, _) => chroma,
            _ => return self,
        })
    }

    /// The format in which `aspect` is stored.
    pub fn aspect_format(&'static self, aspect: vk::ImageAspectFlags) -> &'static Format {
        self.plane_format(self.plane_of(aspect))
    }

    /// The base-two logarithm of how much smaller than the image plane `plane` is.
    pub fn plane_shift(&self, plane: usize) -> [u32; 2] {
        match self.kind {
            Kind::Planar { chroma_shift, .. } if plane > 0 => chroma_shift,
            _ => [0, 0],
        }
    }

    /// The format that sampling reads: the decoded one if this is compressed.
    pub fn decoded(&'static self) -> &'static Format {
        match self.kind {
            Kind::Compressed { decoded, .. } => Format::known(decoded),
            _ => self,
        }
    }
}

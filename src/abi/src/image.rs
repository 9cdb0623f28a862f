//! What generated code knows of an image view and of a sampler.
//!
//! Each descriptor opens with a key: the part that shapes the code. The rest is read as data.

use bytemuck::{Pod, Zeroable};

/// The length of a descriptor's per-level tables.
pub const MAX_LEVELS: usize = 16;

/// Residency codes. They are the bits of floats, so that a filter can combine them as it does texels.
pub const RESIDENT: u32 = 0f32.to_bits();
pub const NOT_RESIDENT: u32 = 1f32.to_bits();

/// All zeros is the null view.
#[repr(C, align(8))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct ViewKey {
    /// The index in the format table of what lies in memory.
    pub format: u8,
    /// A `VkImageViewType`, or [`Self::BUFFER`].
    pub view_type: u8,
    /// The source of each component: a channel's index, [`Self::ZERO`] or [`Self::ONE`].
    pub swizzle: [u8; 4],
    pub flags: u8,
    /// Zero without a Y′CbCr conversion; else the model in [`Self::MODEL`], and the bits below.
    pub conversion: u8,
}

impl ViewKey {
    pub const BUFFER: u8 = 7;

    pub const ZERO: u8 = 4;
    pub const ONE: u8 = 5;
    pub const IDENTITY: [u8; 4] = [0, 1, 2, 3];

    pub const MIPMAPPED: u8 = 1;
    pub const MULTISAMPLED: u8 = 2;
    /// [`ImageDescriptor::min_lod`] is above zero.
    pub const MIN_LOD: u8 = 4;
    /// [`ImageDescriptor::residency`] is set, and all but a buffer's texels lie in tiles.
    pub const SPARSE: u8 = 8;

    /// A `VkSamplerYcbcrModelConversion`.
    pub const MODEL: u8 = 7;
    pub const NARROW_RANGE: u8 = 8;
    /// For each axis, whether chroma samples lie midway between luma samples.
    pub const MIDPOINT: [u8; 2] = [16, 32];
    pub const CONVERTED: u8 = 128;

    pub fn has(self, flag: u8) -> bool {
        self.flags & flag != 0
    }
}

#[repr(C, align(8))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct SamplerKey {
    /// A `VkSamplerAddressMode` for each axis.
    pub address_modes: [u8; 3],
    /// A `VkCompareOp`.
    pub compare: u8,
    /// A `VkSamplerReductionMode`.
    pub reduction: u8,
    pub reserved: u8,
    pub flags: u16,
}

impl SamplerKey {
    /// Set in every sampler, so that all zeros is null.
    pub const PRESENT: u16 = 1;
    pub const LINEAR_MAGNIFICATION: u16 = 2;
    pub const LINEAR_MINIFICATION: u16 = 4;
    pub const LINEAR_MIPMAPS: u16 = 8;
    pub const UNNORMALIZED: u16 = 16;
    pub const ANISOTROPIC: u16 = 32;
    /// The largest level of detail is zero or less, so only magnification happens.
    pub const ONLY_MAGNIFIES: u16 = 64;
    /// Each face of a cube is sampled alone, under the address modes.
    pub const NON_SEAMLESS: u16 = 128;

    pub fn has(self, flag: u16) -> bool {
        self.flags & flag != 0
    }
}

/// An image view or a texel buffer. It never changes, and every texel that it describes is memory
/// that its owner keeps alive, followed by at least 64 readable bytes.
#[repr(C, align(64))]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct ImageDescriptor {
    pub key: ViewKey,
    /// The address of each plane. Only a multi-planar view has more than one, and then the tables
    /// below have an entry for each plane in place of each level.
    pub planes: [u64; 3],
    /// Of the first level, in texels. Only a texel buffer can be empty.
    pub extent: [u32; 3],
    /// A cube counts six.
    pub layers: u32,
    pub levels: u32,
    pub samples: u32,
    pub sample_pitch: u32,
    /// The bytes from the first plane's address to its end.
    pub size: u32,
    /// Of each level's first layer, from the plane's address.
    pub level_offsets: [u32; MAX_LEVELS],
    pub row_pitches: [u32; MAX_LEVELS],
    /// From one layer, or one step in depth, to the next.
    pub slice_pitches: [u32; MAX_LEVELS],
    /// The finest level that may be read, counted from the view's first.
    pub min_lod: f32,
    /// Of a sparse view, what to add to a slice's number.
    pub first_slice: u32,
    /// The address of a word for each tile from the first plane's address on: [`RESIDENT`] or
    /// [`NOT_RESIDENT`].
    pub residency: u64,
    /// The base-two logarithms of the bytes in a tile's row, of its height and of its depth. The row and
    /// slice pitches are from one tile to the next.
    pub tile_shifts: [u32; 3],
    /// That of a tile's bytes.
    pub tile_shift: u32,
    pub reserved: [u32; 8],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct SamplerDescriptor {
    pub key: SamplerKey,
    /// Floats or integers, as the view's format has.
    pub border: [u32; 4],
    pub lod_bias: f32,
    pub min_lod: f32,
    pub max_lod: f32,
    pub max_anisotropy: f32,
}

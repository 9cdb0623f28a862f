//! A shader's image operations, before they are expanded into addressing and filtering.

use crate::{AtomicOp, Value, Values};

/// The fixed part of an image operation; [`ImageOperands`] holds its values.
///
/// Sampling, fetching, gathering and reading give four `F32` or `I32` results (`I64` for a 64-bit
/// image), but a sample with a reference gives one `F32`. The front end has already divided projective
/// coordinates, and splits a gather with four offsets into four gathers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageInstruction {
    pub kind: ImageOp,
    pub dimension: Dimension,
    pub arrayed: bool,
    pub multisampled: bool,
    /// The `VkFormat` that the shader declares for a storage image, or zero.
    pub format: u16,
    /// Whether the shader declares components of 64 bits, each of which is then two words.
    pub has_long_components: bool,
    pub level: LevelSelection,
    pub has_reference: bool,
    pub has_offset: bool,
    pub has_min_lod: bool,
    /// Gives `I32` codes instead of the texels, which are zero if all that the instruction would read is
    /// resident: one for each texel of a gather, and else one.
    pub asks_residency: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOp {
    Sample,
    Gather {
        component: u8,
    },
    /// One texel of a sampled image or a uniform texel buffer.
    Fetch,
    /// One texel of a storage image, a storage texel buffer or an input attachment.
    Read,
    Write,
    /// Gives the old value.
    Atomic(AtomicOp),
    /// Gives an `I32` for each dimension (two for a cube), then the layers if arrayed.
    QuerySize,
    QueryLevels,
    QuerySamples,
    /// Gives two `F32`: the level that would be read, and the level of detail.
    QueryLod,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dimension {
    One,
    Two,
    Three,
    Cube,
    Buffer,
    /// An input attachment. Its two coordinates are offsets from the fragment's position; the
    /// fragment stage turns it into a read of a two-dimensional array.
    Subpass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LevelSelection {
    /// The view's first level.
    Base,
    /// From the coordinates' differences across the quad.
    Implicit,
    /// As `Implicit`, plus one `F32`.
    Bias,
    /// One `F32` when sampling; one `I32` otherwise.
    Explicit,
    /// An `F32` for each axis along x, then the same along y.
    Gradient,
}

impl Dimension {
    /// How many coordinates place a point within one layer.
    pub const fn axes(self) -> usize {
        match self {
            Self::One | Self::Buffer => 1,
            Self::Two | Self::Subpass => 2,
            Self::Three | Self::Cube => 3,
        }
    }
}

/// The values that an [`ImageInstruction`] takes. Those that it does not use are empty.
#[derive(Clone, Debug)]
pub struct ImageOperands {
    /// The `I64` result of [`crate::ShaderOp::Image`].
    pub image: Value,
    /// The `I64` result of [`crate::ShaderOp::Sampler`].
    pub sampler: Option<Value>,
    /// `F32` with a sampler and `I32` without. The layer comes last; a cube without a sampler has
    /// its face and layer together in the third.
    pub coordinates: Values,
    /// As [`LevelSelection`] says.
    pub level: Values,
    pub reference: Option<Value>,
    /// An `I32` for each axis.
    pub offset: Values,
    pub min_lod: Option<Value>,
    pub sample: Option<Value>,
    /// Four components to write, or an atomic's value and then its comparator.
    pub data: Values,
}

impl ImageOperands {
    pub fn new(image: Value) -> Self {
        Self {
            image,
            sampler: None,
            coordinates: Values::new(),
            level: Values::new(),
            reference: None,
            offset: Values::new(),
            min_lod: None,
            sample: None,
            data: Values::new(),
        }
    }

    /// The instruction's argument list.
    pub fn to_args(&self) -> Values {
        let mut args = Values::from_slice(&[self.image]);
        args.extend(self.sampler);
        args.extend_from_slice(&self.coordinates);
        args.extend_from_slice(&self.level);
        args.extend(self.reference);
        args.extend_from_slice(&self.offset);
        args.extend(self.min_lod);
        args.extend(self.sample);
        args.extend_from_slice(&self.data);
        args
    }
}

impl ImageInstruction {
    pub const fn uses_sampler(&self) -> bool {
        matches!(self.kind, ImageOp::Sample | ImageOp::Gather { .. } | ImageOp::QueryLod)
    }

    pub const fn coordinate_count(&self) -> usize {
        let axes = self.dimension.axes();
        match self.kind {
            ImageOp::QuerySize | ImageOp::QueryLevels | ImageOp::QuerySamples => 0,
            ImageOp::QueryLod => axes,
            _ if matches!(self.dimension, Dimension::Cube) && !self.uses_sampler() => axes,
            _ => axes + self.arrayed as usize,
        }
    }

    /// The inverse of [`ImageOperands::to_args`].
    pub fn operands(&self, args: &[Value]) -> ImageOperands {
        let mut rest = args[1..].iter().copied();
        let mut take = |count: usize| -> Values { rest.by_ref().take(count).collect() };
        let axes = self.dimension.axes();
        let coordinates = self.coordinate_count();
        ImageOperands {
            image: args[0],
            sampler: take(self.uses_sampler().into()).pop(),
            coordinates: take(coordinates),
            level: take(match self.level {
                LevelSelection::Base | LevelSelection::Implicit => 0,
                LevelSelection::Bias | LevelSelection::Explicit => 1,
                LevelSelection::Gradient => 2 * axes,
            }),
            reference: take(self.has_reference.into()).pop(),
            offset: take(if self.has_offset { axes } else { 0 }),
            min_lod: take(self.has_min_lod.into()).pop(),
            sample: take((self.multisampled && coordinates > 0).into()).pop(),
            data: take(4),
        }
    }
}

//! The level of detail, and the line along which an anisotropic filter samples.

use cranepipe_abi::SamplerKey;
use cranepipe_format::MAX_SAMPLER_LOD_BIAS;
use cranepipe_ir::{Float, LanePattern, LevelSelection, Typed};

use crate::cube::Face;
use crate::filter::Floats;
use crate::float_bits::{FLOAT_BIAS, FLOAT_FRACTION_BITS, FLOAT_SIGN};
use crate::operation::Operation;

/// `log2(1 + m)` is `m + m (1 - m) (a + b m)` on [0, 1] to within 0.001, by a minimax fit.
const LOG2_CORRECTION: [f32; 2] = [0.422_865, -0.159_22];

/// A footprint takes one sample for each time that its width goes into its length, rounded up. A
/// remainder smaller than this is ignored.
const ANISOTROPY_SLACK: f32 = 1.0 / 64.0;

pub(crate) struct Anisotropy<'b> {
    /// The footprint's long axis, in normalised coordinates.
    pub axis: [Float<'b>; 2],
    /// A whole number from 1 to the sampler's limit.
    pub samples: Float<'b>,
}

pub(crate) struct Lod<'b> {
    /// With the biases.
    pub unclamped: Float<'b>,
    pub clamped: Float<'b>,
    pub anisotropy: Option<Anisotropy<'b>>,
}

/// Exact at powers of two. Zero gives -127.
///
/// A float's bits, read as a number, are a straight line between those powers. A bow corrects it.
fn log2(value: Float<'_>) -> Float<'_> {
    const ONE: u32 = 1 << FLOAT_FRACTION_BITS;
    const STEP: f32 = 1.0 / ONE as f32;
    let bits = value.as_int() & !FLOAT_SIGN;
    let mantissa = (bits & (ONE - 1)).signed_to_f32() * STEP;
    let straight = (bits - FLOAT_BIAS * ONE).signed_to_f32() * STEP;
    let bow = mantissa.mul_add(-mantissa, mantissa);
    bow.mul_add(mantissa.mul_add(LOG2_CORRECTION[1], LOG2_CORRECTION[0]), straight)
}

impl<'b> Operation<'b, '_> {
    /// How the coordinates on the image change along x and along y.
    fn gradients(&self, face: Option<&Face<'b>>) -> [Floats<'b>; 2] {
        let axes = self.instruction.dimension.axes();
        [0, 1].map(|direction| {
            let change = |axis: usize| match self.instruction.level {
                LevelSelection::Gradient => {
                    self.float(self.operands.level[direction * axes + axis])
                }
                _ => {
                    let coordinate = self.float(self.operands.coordinates[axis]);
                    let at = |lane: u32| coordinate.permute(LanePattern::quad([lane; 4]));
                    at(1 + direction as u32) - at(0)
                }
            };
            match face {
                Some(face) => face.derivative([0, 1, 2].map(change)).into_iter().collect(),
                None => (0..axes).map(change).collect(),
            }
        })
    }

    fn lod_of_footprint(&self, face: Option<&Face<'b>>) -> (Float<'b>, Option<Anisotropy<'b>>) {
        let gradients = self.gradients(face);
        let extent = self.view.extent();
        let [along_x, along_y] = gradients.each_ref().map(|gradient| {
            let texels = |axis: usize| gradient[axis] * extent[axis].signed_to_f32();
            let first = texels(0);
            (1..gradient.len()).map(texels).fold(first * first, |sum, step| step.mul_add(step, sum))
        });
        let longest = along_x.max(along_y);
        if !self.keys.sampler.has(SamplerKey::ANISOTROPIC) {
            return (log2(longest) * 0.5, None);
        }
        // Lengths are squared here. Samples less than a texel apart would add nothing.
        let limit = self.sampler.max_anisotropy();
        let ratio = (longest / along_x.min(along_y).max(1.0)).clamp(1.0, (limit * limit).max(1.0));
        let anisotropy = Anisotropy {
            axis: [0, 1]
                .map(|axis| along_x.gt(along_y).select(gradients[0][axis], gradients[1][axis])),
            samples: (ratio.sqrt() - ANISOTROPY_SLACK).ceil(),
        };
        (log2(longest / ratio) * 0.5, Some(anisotropy))
    }

    pub fn lod(&self, face: Option<&Face<'b>>) -> Lod<'b> {
        let operand = || self.float(self.operands.level[0]);
        let (base, anisotropy) = match self.instruction.level {
            LevelSelection::Explicit => (operand(), None),
            LevelSelection::Base if self.instruction.kind != cranepipe_ir::ImageOp::QueryLod => {
                (self.builder.f32(0.0), None)
            }
            _ => self.lod_of_footprint(face),
        };
        let mut bias = self.sampler.lod_bias();
        if self.instruction.level == LevelSelection::Bias {
            bias = bias + operand();
        }
        let unclamped = base + bias.clamp(-MAX_SAMPLER_LOD_BIAS, MAX_SAMPLER_LOD_BIAS);
        let least = self.sampler.min_lod();
        let least = self.operands.min_lod.map_or(least, |min_lod| self.float(min_lod).max(least));
        Lod { unclamped, clamped: unclamped.clamp(least, self.sampler.max_lod()), anisotropy }
    }
}

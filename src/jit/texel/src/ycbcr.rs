//! Samples the planes of a Y′CbCr image, and converts its colour model and range.

use ash::vk::SamplerYcbcrModelConversion as Model;
use cranepipe_abi::ViewKey;
use cranepipe_format::{Format, Kind};
use cranepipe_ir::{Float, Values};

use crate::codec::default_texel;
use crate::filter::{Filter, Point};
use crate::operation::Operation;

/// Texels that are filtered together.
struct Source {
    plane: usize,
    format: Format,
    /// The base-two logarithm of how much smaller than the image it is.
    shift: [u32; 2],
    /// Pairs of one of its channels and the component that this gives.
    components: &'static [(usize, usize)],
}

/// Chroma that lies on the even luma samples is this many of its own texels from where it would lie
/// midway between them.
const COSITED_OFFSET: f32 = 0.25;

const RED: usize = 0;
const GREEN: usize = 1;
const BLUE: usize = 2;

fn sources(format: &'static Format) -> Vec<Source> {
    let Kind::Planar { planes, .. } = format.kind else {
        // Each half of an interleaved block has its green in the same place.
        let plain = Format { kind: Kind::Color, ..*format };
        let luma = Format {
            bytes: format.bytes / 2,
            channels: [format.channels[GREEN], None, None, None],
            ..plain
        };
        return vec![
            Source { plane: 0, format: luma, shift: [0, 0], components: &[(0, GREEN)] },
            Source {
                plane: 0,
                format: plain,
                shift: [1, 0],
                components: &[(RED, RED), (BLUE, BLUE)],
            },
        ];
    };
    let source = |plane| Source {
        plane,
        format: *format.plane_format(plane),
        shift: format.plane_shift(plane),
        components: match (plane, planes) {
            (0, _) => &[(0, GREEN)],
            (1, 2) => &[(0, BLUE), (1, RED)],
            (1, _) => &[(0, BLUE)],
            _ => &[(0, RED)],
        },
    };
    (0..planes).map(source).collect()
}

impl<'b> Operation<'b, '_> {
    /// Chroma is reconstructed implicitly: by filtering its planes as luma's is.
    pub fn sample_planes(&self, filter: &Filter<'b>, point: &Point<'b>) -> Values {
        let mut texel = default_texel(self.builder, self.format);
        for source in sources(self.format) {
            let mut level = self.view.plane(source.plane);
            let mut point = point.clone();
            point.offsets.clear();
            for (axis, shift) in source.shift.into_iter().enumerate() {
                level.extent[axis] = (level.extent[axis] + shift) >> shift;
                let is_midway = self.keys.view.conversion & ViewKey::MIDPOINT[axis] != 0;
                let offset = if shift > 0 && !is_midway { COSITED_OFFSET } else { 0.0 };
                point.offsets.push(self.builder.f32(offset));
            }
            let filter = Filter { format: source.format, ..*filter };
            let channels = filter.finish(filter.sample(&level, &point));
            for &(channel, component) in source.components {
                texel[component] = channels[channel];
            }
        }
        texel.into()
    }

    /// The width of the channel that component `index` comes from.
    fn component_bits(&self, index: usize) -> u32 {
        let stored = self.format.plane_format(0);
        let channel =
            if self.format.is_ycbcr() { 0 } else { usize::from(self.keys.view.swizzle[index]) };
        stored.channels.get(channel).copied().flatten().map_or(8, |channel| channel.bits)
    }

    /// Applies the view's conversion, if it has one, to a swizzled texel.
    pub fn convert_ycbcr(&self, mut texel: Values) -> Values {
        let conversion = self.keys.view.conversion;
        let model = Model::from_raw((conversion & ViewKey::MODEL).into());
        if model == Model::RGB_IDENTITY || self.format.is_integer() {
            return texel;
        }
        let [red_difference, luma, blue_difference] = [RED, GREEN, BLUE].map(|index| {
            let codes = f64::from(1u32 << self.component_bits(index));
            // Of 256 codes, the narrow range has luma from 16 to 235 and chroma from 16 to 240.
            let (zero, span) = match (conversion & ViewKey::NARROW_RANGE != 0, index) {
                (true, GREEN) => (codes * 16.0 / 256.0, codes * 219.0 / 256.0),
                (true, _) => (codes / 2.0, codes * 224.0 / 256.0),
                (false, GREEN) => (0.0, codes - 1.0),
                (false, _) => (codes / 2.0, codes - 1.0),
            };
            Float(self.builder, texel[index]).mul_add((codes - 1.0) / span, -zero / span)
        });
        // How much red and blue count towards luma in each standard.
        let weights = match model {
            Model::YCBCR_709 => Some((0.2126, 0.0722)),
            Model::YCBCR_601 => Some((0.299, 0.114)),
            Model::YCBCR_2020 => Some((0.2627, 0.0593)),
            _ => None,
        };
        let color =
            weights.map_or([red_difference, luma, blue_difference], |(red, blue): (f64, f64)| {
                let to_red = 2.0 - 2.0 * red;
                let to_blue = 2.0 - 2.0 * blue;
                let green = 1.0 - red - blue;
                [
                    red_difference.mul_add(to_red, luma),
                    red_difference.mul_add(
                        -to_red * red / green,
                        blue_difference.mul_add(-to_blue * blue / green, luma),
                    ),
                    blue_difference.mul_add(to_blue, luma),
                ]
            });
        texel[..3].copy_from_slice(&color.map(|component| component.1));
        texel
    }
}

//! The equations of `VK_EXT_blend_operation_advanced`.

use ash::vk::{BlendOp, BlendOverlapEXT};
use cranepipe_ir::{Float, Typed};

use crate::AdvancedBlend;
use crate::blend::Color;

type Rgb<'b> = [Float<'b>; 3];

/// The weights of red, green and blue in a colour's luminosity, as the specification gives them.
const LUMINOSITY_WEIGHTS: [f32; 3] = [0.30, 0.59, 0.11];

pub(crate) fn blend<'b>(
    op: BlendOp,
    mode: AdvancedBlend,
    source: Color<'b>,
    destination: Color<'b>,
) -> Color<'b> {
    let source = Operand { color: source, is_premultiplied: mode.source_is_premultiplied };
    let destination =
        Operand { color: destination, is_premultiplied: mode.destination_is_premultiplied };
    let (mut rgb, alpha) = if op >= BlendOp::PLUS_EXT {
        combine_premultiplied(op, source, destination)
    } else {
        combine_by_area(op, mode.overlap, source, destination)
    };
    if !mode.destination_is_premultiplied {
        rgb = without_alpha(rgb, alpha);
    }
    let result = [rgb[0], rgb[1], rgb[2], alpha];
    if mode.clamps_result { result.map(|channel| channel.clamp(0.0, 1.0)) } else { result }
}

#[derive(Clone, Copy)]
struct Operand<'b> {
    color: Color<'b>,
    is_premultiplied: bool,
}

impl<'b> Operand<'b> {
    fn alpha(self) -> Float<'b> {
        self.color[3]
    }

    fn base(self) -> Rgb<'b> {
        let [rgb @ .., alpha] = self.color;
        if self.is_premultiplied { without_alpha(rgb, alpha) } else { rgb }
    }

    fn premultiplied(self) -> Rgb<'b> {
        let [rgb @ .., alpha] = self.color;
        if self.is_premultiplied { rgb } else { rgb.map(|channel| channel * alpha) }
    }
}

fn without_alpha<'b>(rgb: Rgb<'b>, alpha: Float<'b>) -> Rgb<'b> {
    rgb.map(|channel| (!alpha.eq(0.0)).select(channel / alpha, 0.0))
}

/// Each alpha is taken as the share of the pixel that its colour covers. The result is the sum of
/// the area under both colours, that under the source alone, and that under the destination alone.
fn combine_by_area<'b>(
    op: BlendOp,
    overlap: BlendOverlapEXT,
    source: Operand<'b>,
    destination: Operand<'b>,
) -> (Rgb<'b>, Float<'b>) {
    let areas = areas(overlap, source.alpha(), destination.alpha());
    let colors = [mix(op, source.base(), destination.base()), source.base(), destination.base()];
    let zero = source.alpha().builder().f32(0.0);
    let mut rgb = [zero; 3];
    let mut alpha = zero;
    for part in (0..3).filter(|&part| kept_areas(op)[part]) {
        rgb = [0, 1, 2].map(|channel| colors[part][channel].mul_add(areas[part], rgb[channel]));
        alpha = alpha + areas[part];
    }
    (rgb, alpha)
}

fn areas<'b>(
    overlap: BlendOverlapEXT,
    source: Float<'b>,
    destination: Float<'b>,
) -> [Float<'b>; 3] {
    match overlap {
        BlendOverlapEXT::CONJOINT => [
            source.min(destination),
            (source - destination).max(0.0),
            (destination - source).max(0.0),
        ],
        BlendOverlapEXT::DISJOINT => [
            (source + destination - 1.0).max(0.0),
            source.min(1.0 - destination),
            destination.min(1.0 - source),
        ],
        _ => [source * destination, source * (1.0 - destination), destination * (1.0 - source)],
    }
}

/// The specification's X, Y and Z.
fn kept_areas(op: BlendOp) -> [bool; 3] {
    match op {
        BlendOp::ZERO_EXT => [false, false, false],
        BlendOp::SRC_IN_EXT | BlendOp::DST_IN_EXT => [true, false, false],
        BlendOp::SRC_OUT_EXT => [false, true, false],
        BlendOp::DST_OUT_EXT => [false, false, true],
        BlendOp::SRC_EXT | BlendOp::DST_ATOP_EXT => [true, true, false],
        BlendOp::DST_EXT | BlendOp::SRC_ATOP_EXT => [true, false, true],
        BlendOp::INVERT_EXT | BlendOp::INVERT_RGB_EXT => [true, false, true],
        BlendOp::XOR_EXT => [false, true, true],
        _ => [true, true, true],
    }
}

/// The colour of the area that both cover.
fn mix<'b>(op: BlendOp, source: Rgb<'b>, destination: Rgb<'b>) -> Rgb<'b> {
    match op {
        BlendOp::HSL_HUE_EXT => with_luminosity(with_saturation(source, destination), destination),
        BlendOp::HSL_SATURATION_EXT => {
            with_luminosity(with_saturation(destination, source), destination)
        }
        BlendOp::HSL_COLOR_EXT => with_luminosity(source, destination),
        BlendOp::HSL_LUMINOSITY_EXT => with_luminosity(destination, source),
        _ => [0, 1, 2].map(|channel| mix_channel(op, source[channel], destination[channel])),
    }
}

fn mix_channel<'b>(op: BlendOp, source: Float<'b>, destination: Float<'b>) -> Float<'b> {
    let zero = source.builder().f32(0.0);
    let one = source.builder().f32(1.0);
    let multiply_or_screen = |chooser: Float<'b>| {
        let screened = 1.0 - 2.0 * (1.0 - source) * (1.0 - destination);
        chooser.le(0.5).select(2.0 * source * destination, screened)
    };
    let dodge = |by: Float<'b>| by.lt(1.0).select((destination / (1.0 - by)).min(1.0), 1.0);
    let burn = |by: Float<'b>| by.gt(0.0).select(1.0 - ((1.0 - destination) / by).min(1.0), 0.0);
    let contrast = 2.0 * source - 1.0;
    match op {
        BlendOp::SRC_EXT | BlendOp::SRC_OVER_EXT | BlendOp::SRC_IN_EXT | BlendOp::SRC_ATOP_EXT => {
            source
        }
        BlendOp::DST_EXT | BlendOp::DST_OVER_EXT | BlendOp::DST_IN_EXT | BlendOp::DST_ATOP_EXT => {
            destination
        }
        BlendOp::MULTIPLY_EXT => source * destination,
        BlendOp::SCREEN_EXT => source + destination - source * destination,
        BlendOp::OVERLAY_EXT => multiply_or_screen(destination),
        BlendOp::HARDLIGHT_EXT => multiply_or_screen(source),
        BlendOp::DARKEN_EXT => source.min(destination),
        BlendOp::LIGHTEN_EXT => source.max(destination),
        BlendOp::COLORDODGE_EXT => destination.le(0.0).select(zero, dodge(source)),
        BlendOp::COLORBURN_EXT => destination.ge(1.0).select(one, burn(source)),
        BlendOp::SOFTLIGHT_EXT => {
            let near_black = destination * ((16.0 * destination - 12.0) * destination + 3.0);
            let lightening =
                destination.le(0.25).select(near_black, destination.sqrt() - destination);
            let darkening = destination * (1.0 - destination);
            destination + contrast * source.le(0.5).select(darkening, lightening)
        }
        BlendOp::DIFFERENCE_EXT => (destination - source).abs(),
        BlendOp::EXCLUSION_EXT => source + destination - 2.0 * source * destination,
        BlendOp::INVERT_EXT => 1.0 - destination,
        BlendOp::INVERT_RGB_EXT => source * (1.0 - destination),
        BlendOp::LINEARDODGE_EXT => (source + destination).min(1.0),
        BlendOp::LINEARBURN_EXT => (source + destination - 1.0).max(0.0),
        BlendOp::VIVIDLIGHT_EXT => source.lt(0.5).select(burn(2.0 * source), dodge(contrast)),
        BlendOp::LINEARLIGHT_EXT => (contrast + destination).clamp(0.0, 1.0),
        BlendOp::PINLIGHT_EXT => {
            contrast.gt(destination).select(contrast.max(0.0), (2.0 * source).min(destination))
        }
        BlendOp::HARDMIX_EXT => (source + destination).lt(1.0).select(zero, one),
        _ => zero,
    }
}

fn luminosity(rgb: Rgb<'_>) -> Float<'_> {
    let [red, green, blue] = LUMINOSITY_WEIGHTS;
    rgb[0] * red + rgb[1] * green + rgb[2] * blue
}

/// The least and the greatest channel.
fn extremes([red, green, blue]: Rgb<'_>) -> [Float<'_>; 2] {
    [red.min(green).min(blue), red.max(green).max(blue)]
}

fn with_saturation<'b>(rgb: Rgb<'b>, model: Rgb<'b>) -> Rgb<'b> {
    let [least, greatest] = extremes(rgb);
    let [model_least, model_greatest] = extremes(model);
    let saturation = greatest - least;
    let stretched = |channel: Float<'b>| (channel - least) * (model_greatest - model_least);
    rgb.map(|channel| saturation.gt(0.0).select(stretched(channel) / saturation, 0.0))
}

/// Channels that leave the range from zero to one are drawn towards grey until they fit.
fn with_luminosity<'b>(rgb: Rgb<'b>, model: Rgb<'b>) -> Rgb<'b> {
    let shift = luminosity(model) - luminosity(rgb);
    let rgb = rgb.map(|channel| channel + shift);
    let grey = luminosity(rgb);
    let [least, greatest] = extremes(rgb);
    rgb.map(|channel| {
        let raised = grey + (channel - grey) * grey / (grey - least);
        let channel = least.lt(0.0).select(raised, channel);
        let lowered = grey + (channel - grey) * (1.0 - grey) / (greatest - grey);
        greatest.gt(1.0).select(lowered, channel)
    })
}

/// The operations from `PLUS` on, which take no account of overlap.
fn combine_premultiplied<'b>(
    op: BlendOp,
    source: Operand<'b>,
    destination: Operand<'b>,
) -> (Rgb<'b>, Float<'b>) {
    let source_alpha = source.alpha();
    let destination_alpha = destination.alpha();
    let alpha = match op {
        BlendOp::PLUS_EXT => source_alpha + destination_alpha,
        BlendOp::PLUS_CLAMPED_EXT | BlendOp::PLUS_CLAMPED_ALPHA_EXT | BlendOp::PLUS_DARKER_EXT => {
            (source_alpha + destination_alpha).min(1.0)
        }
        BlendOp::MINUS_EXT => destination_alpha - source_alpha,
        BlendOp::MINUS_CLAMPED_EXT => (destination_alpha - source_alpha).max(0.0),
        BlendOp::INVERT_OVG_EXT => {
            source_alpha + destination_alpha - source_alpha * destination_alpha
        }
        _ => destination_alpha,
    };
    let rgb = [0, 1, 2].map(|channel| {
        let source = source.premultiplied()[channel];
        let destination = destination.premultiplied()[channel];
        match (op, channel) {
            (BlendOp::PLUS_EXT, _) => source + destination,
            (BlendOp::PLUS_CLAMPED_EXT, _) => (source + destination).min(1.0),
            (BlendOp::PLUS_CLAMPED_ALPHA_EXT, _) => (source + destination).min(alpha),
            (BlendOp::PLUS_DARKER_EXT, _) => {
                let darkness = (source_alpha - source) + (destination_alpha - destination);
                (alpha - darkness).max(0.0)
            }
            (BlendOp::MINUS_EXT, _) => destination - source,
            (BlendOp::MINUS_CLAMPED_EXT, _) => (destination - source).max(0.0),
            (BlendOp::CONTRAST_EXT, _) => {
                let middle = destination_alpha * 0.5;
                middle + 2.0 * (destination - middle) * (source - source_alpha * 0.5)
            }
            (BlendOp::INVERT_OVG_EXT, _) => {
                source_alpha * (1.0 - destination) + (1.0 - source_alpha) * destination
            }
            (BlendOp::RED_EXT, 0) | (BlendOp::GREEN_EXT, 1) | (BlendOp::BLUE_EXT, 2) => source,
            _ => destination,
        }
    });
    (rgb, alpha)
}

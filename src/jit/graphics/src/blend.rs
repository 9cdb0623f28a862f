//! Blends, or logically combines, a shader's colour with an attachment, and stores the result.

use std::mem::offset_of;

use ash::vk::{BlendFactor, BlendOp, LogicOp};
use cranepipe_abi::OutputConstants;
use cranepipe_format::{Channel, Numeric};
use cranepipe_ir::{Builder, Float, Int, Var};
use cranepipe_texel::{Words, decode, encode};

use crate::batch::{Batch, Sample, byte_of};
use crate::{ColorKey, Combine, Equation, advanced_blend};

/// Red, green, blue and alpha. Integers are carried as floats with the same bits.
pub(crate) type Color<'b> = [Float<'b>; 4];

/// `sources` has the second colour of dual-source blending too.
pub(crate) fn write_color<'b>(
    key: &ColorKey,
    batch: &Batch<'b>,
    samples: &[Sample<'b>],
    sources: [Color<'b>; 2],
) {
    let builder = batch.frame.builder;
    let word_count = key.format.bytes.div_ceil(4);
    let plane = |sample: &Sample<'b>, word: usize| {
        sample.index * word_count + (key.first_plane + word as u32)
    };
    if key.overwrites() {
        let words = encode(builder, key.format, sources[0].map(|channel| channel.1));
        for sample in samples {
            for (index, &word) in words.iter().enumerate() {
                batch.store(plane(sample, index), sample.is_covered, word, None);
            }
        }
        return;
    }

    let constant = |channel: usize| {
        batch.frame.constants().load_f32(offset_of!(OutputConstants, blend) + 4 * channel)
    };
    let clamp = |color: Color<'b>| match key.format.numeric {
        Numeric::Unorm | Numeric::Srgb => color.map(|channel| channel.clamp(0.0, 1.0)),
        Numeric::Snorm => color.map(|channel| channel.clamp(-1.0, 1.0)),
        _ => color,
    };
    let blender = Blender {
        builder,
        key,
        sources: sources.map(clamp),
        constant: clamp([0, 1, 2, 3].map(constant)),
    };
    let mut first: Option<(Words<'b>, Words<'b>)> = None;
    for sample in samples {
        let old: Words<'b> =
            (0..word_count as usize).map(|word| batch.load(plane(sample, word))).collect();
        let new = match &first {
            None => blender.combine(&old),
            // Away from edges all the samples of a pixel agree, and one result serves them all.
            Some((first_old, first_new)) => {
                let differences = first_old.iter().zip(&old).map(|(&left, &right)| left.ne(right));
                let differs = differences.fold(builder.bool(false), |any, differs| any | differs);
                let results: Vec<_> = first_new.iter().copied().map(Var::new).collect();
                builder.if_then((differs & sample.is_covered).any(), || {
                    for (result, word) in results.iter().zip(blender.combine(&old)) {
                        result.set(word);
                    }
                });
                results.into_iter().map(Var::get).collect()
            }
        };
        for (index, (&new, &old)) in new.iter().zip(&old).enumerate() {
            batch.store(plane(sample, index), sample.is_covered, new, Some(old));
        }
        first.get_or_insert((old, new));
    }
}

struct Blender<'a, 'b> {
    builder: &'b Builder,
    key: &'a ColorKey,
    sources: [Color<'b>; 2],
    constant: Color<'b>,
}

impl<'b> Blender<'_, 'b> {
    fn combine(&self, old: &[Int<'b>]) -> Words<'b> {
        let builder = self.builder;
        let format = self.key.format;
        let encoded = |color: Color<'b>| encode(builder, format, color.map(|channel| channel.1));
        let mut new = match self.key.combine {
            Combine::Replace => encoded(self.sources[0]),
            Combine::Logic(op) => encoded(self.sources[0])
                .into_iter()
                .zip(old)
                .map(|(new, &old)| logic(op, new, old))
                .collect(),
            Combine::Advanced(op, mode) => {
                let destination = decode(format, old).map(|value| Float(builder, value));
                encoded(advanced_blend::blend(op, mode, self.sources[0], destination))
            }
            Combine::Blend { color, alpha } => {
                let equations = [color, color, color, alpha];
                let destination = decode(format, old).map(|value| Float(builder, value));
                match format.numeric {
                    Numeric::Unorm => self.blend_codes(equations, destination, old),
                    _ => encoded([0, 1, 2, 3].map(|index| {
                        self.blend(equations[index], index, destination, destination[index], None)
                    })),
                }
            }
        };
        for (index, channel) in format.channels.iter().enumerate() {
            if let Some(channel) = channel.filter(|_| self.key.write_mask >> index & 1 == 0) {
                let word = channel.offset as usize / 32;
                let kept = channel.mask() << (channel.offset % 32);
                new[word] = (new[word] & !kept) | (old[word] & kept);
            }
        }
        new
    }

    /// Blends in the units that are stored, which saves scaling the destination down and up again.
    fn blend_codes(
        &self,
        equations: [Equation; 4],
        destination: Color<'b>,
        old: &[Int<'b>],
    ) -> Words<'b> {
        let mut words = Words::from_elem(self.builder.u32(0), old.len());
        for (index, channel) in self.key.format.channels.iter().enumerate() {
            let (Some(channel), equation) = (*channel, equations[index]) else { continue };
            let word = channel.offset as usize / 32;
            let largest = channel.mask() as f32;
            let stored = code_of(channel, old[word]).signed_to_f32();
            let mut code = self.blend(equation, index, destination, stored, Some(largest));
            let is_mix = (equation.source, equation.destination)
                == (BlendFactor::SRC_ALPHA, BlendFactor::ONE_MINUS_SRC_ALPHA);
            code = match equation.op {
                BlendOp::ADD if !is_mix => code.min(largest),
                BlendOp::SUBTRACT | BlendOp::REVERSE_SUBTRACT => code.max(0.0),
                _ => code,
            };
            words[word] = words[word] | code.round_to_word() << (channel.offset % 32);
        }
        words
    }

    /// `stored` and the result are `scale` times the channel's value.
    fn blend(
        &self,
        equation: Equation,
        index: usize,
        destination: Color<'b>,
        stored: Float<'b>,
        scale: Option<f32>,
    ) -> Float<'b> {
        let source = self.sources[0][index];
        let scaled = |value: Float<'b>| scale.map_or(value, |scale| value * scale);
        let kept = match equation.destination {
            BlendFactor::ZERO => self.builder.f32(0.0),
            BlendFactor::ONE => stored,
            factor => stored * self.factor(factor, index, destination),
        };
        let (source, kept) = match equation.op {
            BlendOp::MIN => return scaled(source).min(stored),
            BlendOp::MAX => return scaled(source).max(stored),
            BlendOp::SUBTRACT => (source, -kept),
            BlendOp::REVERSE_SUBTRACT => (-source, kept),
            _ => (source, kept),
        };
        match equation.source {
            BlendFactor::ZERO => kept,
            factor => source.mul_add(scaled(self.factor(factor, index, destination)), kept),
        }
    }

    /// One minus a negative value is left above one, as the conformance suite's reference has it.
    fn factor(&self, factor: BlendFactor, index: usize, destination: Color<'b>) -> Float<'b> {
        let [source, second] = self.sources;
        match factor {
            BlendFactor::SRC_COLOR => source[index],
            BlendFactor::ONE_MINUS_SRC_COLOR => 1.0 - source[index],
            BlendFactor::DST_COLOR => destination[index],
            BlendFactor::ONE_MINUS_DST_COLOR => 1.0 - destination[index],
            BlendFactor::SRC_ALPHA => source[3],
            BlendFactor::ONE_MINUS_SRC_ALPHA => 1.0 - source[3],
            BlendFactor::DST_ALPHA => destination[3],
            BlendFactor::ONE_MINUS_DST_ALPHA => 1.0 - destination[3],
            BlendFactor::CONSTANT_COLOR => self.constant[index],
            BlendFactor::ONE_MINUS_CONSTANT_COLOR => 1.0 - self.constant[index],
            BlendFactor::CONSTANT_ALPHA => self.constant[3],
            BlendFactor::ONE_MINUS_CONSTANT_ALPHA => 1.0 - self.constant[3],
            BlendFactor::SRC_ALPHA_SATURATE if index < 3 => source[3].min(1.0 - destination[3]),
            BlendFactor::SRC1_COLOR => second[index],
            BlendFactor::ONE_MINUS_SRC1_COLOR => 1.0 - second[index],
            BlendFactor::SRC1_ALPHA => second[3],
            BlendFactor::ONE_MINUS_SRC1_ALPHA => 1.0 - second[3],
            _ => self.builder.f32(1.0),
        }
    }
}

fn code_of(channel: Channel, word: Int<'_>) -> Int<'_> {
    let shift = channel.offset % 32;
    match channel.bits {
        8 if shift.is_multiple_of(8) => byte_of(word, shift / 8),
        _ => (word >> shift) & channel.mask(),
    }
}

fn logic<'b>(op: LogicOp, source: Int<'b>, destination: Int<'b>) -> Int<'b> {
    // The operation's number is its truth table.
    let terms = [
        source & destination,
        source & !destination,
        !source & destination,
        !source & !destination,
    ];
    let chosen = terms.into_iter().enumerate().filter(|(bit, _)| op.as_raw() >> bit & 1 != 0);
    chosen.fold(source.0.u32(0), |all, (_, term)| all | term)
}

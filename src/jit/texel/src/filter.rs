//! Reads and filters the texels around a point of one level.

use ash::vk;
use cranepipe_abi::SamplerKey;
use cranepipe_format::{Format, Numeric};
use cranepipe_ir::{Bool, Builder, Float, Int, Memory, Sharing, Type, Value, Values};
use smallvec::SmallVec;

use crate::blend::{self, Blend};
use crate::codec::{Words, decode};
use crate::cube::{cross_edge, crossings_of};
use crate::descriptor::{Level, Sampler, column};
use crate::wrap::{Axis, FRACTION_BITS, Index, Pair, fixed_position};

pub(crate) type Floats<'b> = SmallVec<[Float<'b>; 3]>;

/// Where each lane samples.
#[derive(Clone)]
pub(crate) struct Point<'b> {
    pub coordinates: Floats<'b>,
    /// In texels, for each axis or for none.
    pub offsets: Floats<'b>,
    /// In range. For a cube, the layer of its first face.
    pub layer: Option<Int<'b>>,
    pub face: Option<Int<'b>>,
}

/// Which texels a sample reads.
#[derive(Clone, Copy)]
pub(crate) enum Taps<'b> {
    Nearest,
    /// The lanes that are `nearest` give all the weight to one texel.
    Linear {
        nearest: Option<Bool<'b>>,
    },
}

/// Two texels, side by side in the image, that a linear filter reads.
struct Row<'b> {
    offsets: [Int<'b>; 2],
    is_border: [Option<Bool<'b>>; 2],
}

/// The texels that a linear filter reads.
struct Footprint<'b> {
    /// By y, then by z.
    rows: Vec<Row<'b>>,
    /// Along each axis.
    positions: SmallVec<[Int<'b>; 3]>,
    is_adjacent: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Filter<'b> {
    pub builder: &'b Builder,
    pub format: Format,
    pub key: SamplerKey,
    pub sampler: Sampler<'b>,
    pub reference: Option<Float<'b>>,
    pub taps: Taps<'b>,
}

fn either<'b>(first: Option<Bool<'b>>, second: Option<Bool<'b>>) -> Option<Bool<'b>> {
    first.into_iter().chain(second).reduce(|first, second| first | second)
}

/// `values`, or what `replace` makes if the uniform `condition` holds.
pub(crate) fn replace_if(
    condition: Bool<'_>,
    values: &[Value],
    replace: impl FnOnce() -> Values,
) -> Values {
    let builder = condition.0;
    builder.begin_if(condition.1);
    builder.begin_else(&replace());
    let results = builder.end(values);
    // A constant is a channel that the format lacks, which no branch changes.
    let keep_constant = |(&old, new)| if builder.constant_of(old).is_some() { old } else { new };
    values.iter().zip(results).map(keep_constant).collect()
}

impl<'b> Filter<'b> {
    fn address_mode(&self, axis: usize) -> vk::SamplerAddressMode {
        vk::SamplerAddressMode::from_raw(self.key.address_modes[axis].into())
    }

    pub fn blend(&self) -> Blend {
        let has_border =
            (0..3).any(|axis| self.address_mode(axis) == vk::SamplerAddressMode::CLAMP_TO_BORDER);
        let is_bytes = self.format.has_byte_channels() && self.format.numeric == Numeric::Unorm;
        match vk::SamplerReductionMode::from_raw(self.key.reduction.into()) {
            vk::SamplerReductionMode::MIN => Blend::Minimum,
            vk::SamplerReductionMode::MAX => Blend::Maximum,
            _ if self.reference.is_some() => Blend::Finite,
            _ if is_bytes && !has_border && matches!(self.taps, Taps::Linear { .. }) => {
                Blend::Packed
            }
            _ if self.format.numeric.is_normalized() => Blend::Finite,
            _ => Blend::Unbounded,
        }
    }

    /// The filtered value in the form that [`Self::blend`] mixes.
    pub fn sample(&self, level: &Level<'b>, point: &Point<'b>) -> Values {
        let Taps::Linear { nearest } = self.taps else {
            return self.nearest(level, point);
        };
        let blend = self.blend();
        let footprint = self.footprint(level, point, nearest, false);
        let mix_row = |(row, words): (&Row<'b>, [Words<'b>; 2])| {
            let [left, right] = [0, 1].map(|side| match blend {
                Blend::Packed => blend::unpack(&self.format, words[side][0]),
                _ => self.texel(&words[side], row.is_border[side]),
            });
            blend.mix_texels(&left, &right, footprint.positions[0])
        };
        let mut values: Vec<Values> =
            footprint.rows.iter().zip(self.load_rows(level, &footprint)).map(mix_row).collect();
        for &position in &footprint.positions[1..] {
            values = values.chunks(2).map(|pair| blend.mix(&pair[0], &pair[1], position)).collect();
        }
        values.swap_remove(0)
    }

    /// The four components that a value from [`Self::sample`] stands for.
    pub fn finish(&self, value: Values) -> Values {
        match self.blend() {
            Blend::Packed => blend::packed_to_floats(self.builder, &self.format, &value),
            _ => value,
        }
    }

    /// The four texels of a two-dimensional footprint, in the order of a gather's results.
    pub fn gather(&self, level: &Level<'b>, point: &Point<'b>) -> [Values; 4] {
        let footprint = self.footprint(level, point, None, true);
        let words = self.load_rows(level, &footprint);
        [(1, 0), (1, 1), (0, 1), (0, 0)]
            .map(|(row, side)| self.texel(&words[row][side], footprint.rows[row].is_border[side]))
    }

    fn axis(&self, level: &Level<'b>, point: &Point<'b>, axis: usize) -> Axis<'b> {
        Axis {
            mode: if point.face.is_some() {
                vk::SamplerAddressMode::CLAMP_TO_EDGE
            } else {
                self.address_mode(axis)
            },
            size: level.extent[axis],
            coordinate: point.coordinates[axis],
            is_normalized: !self.key.has(SamplerKey::UNNORMALIZED),
            offset: point.offsets.get(axis).copied(),
        }
    }

    fn nearest(&self, level: &Level<'b>, point: &Point<'b>) -> Values {
        let indices: SmallVec<[Index<'b>; 3]> = (0..point.coordinates.len())
            .map(|axis| self.axis(level, point, axis).nearest())
            .collect();
        let texel = |axis: usize| indices.get(axis).map(|index| index.texel);
        let layer = point.layer.into_iter().chain(point.face).reduce(|layer, face| layer + face);
        let offset =
            level.row(texel(1), texel(2).or(layer)) + column(indices[0].texel, &self.format);
        let is_border = indices.iter().fold(None, |any, index| either(any, index.is_border));
        self.texel(&load(level, offset, self.format.bytes), is_border)
    }

    fn footprint(
        &self,
        level: &Level<'b>,
        point: &Point<'b>,
        nearest: Option<Bool<'b>>,
        needs_all: bool,
    ) -> Footprint<'b> {
        if let Some(face) = point.face {
            return self.cube_footprint(level, point, face, nearest);
        }
        let pairs: SmallVec<[Pair<'b>; 3]> = (0..point.coordinates.len())
            .map(|axis| self.axis(level, point, axis).linear(nearest, needs_all))
            .collect();
        let columns = pairs[0].indices.map(|index| column(index.texel, &self.format));
        let row = |corner: usize| {
            let [y, z] = [1, 2]
                .map(|axis| pairs.get(axis).map(|pair| pair.indices[corner >> (axis - 1) & 1]));
            let start = level.row(y.map(|y| y.texel), z.map(|z| z.texel).or(point.layer));
            let is_border = either(y.and_then(|y| y.is_border), z.and_then(|z| z.is_border));
            Row {
                offsets: columns.map(|column| start + column),
                is_border: pairs[0].indices.map(|x| either(x.is_border, is_border)),
            }
        };
        Footprint {
            rows: (0..1 << (pairs.len() - 1)).map(row).collect(),
            positions: pairs.iter().map(|pair| pair.position).collect(),
            is_adjacent: pairs[0].is_adjacent,
        }
    }

    fn cube_footprint(
        &self,
        level: &Level<'b>,
        point: &Point<'b>,
        face: Int<'b>,
        nearest: Option<Bool<'b>>,
    ) -> Footprint<'b> {
        let (last, length) = (level.extent[0] - 1, level.extent[0].signed_to_f32());
        let positions = [0, 1].map(|axis| {
            let texels = point.coordinates[axis] * length;
            fixed_position(nearest.map_or(texels, |nearest| {
                nearest.select(texels.floor().min(length - 1.0) + 0.5, texels)
            }))
        });
        let [x, y] = positions.map(|position| position.signed_shr(FRACTION_BITS));
        let corners =
            [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(right, down)| [x + right, y + down, face]);
        let offset = |[x, y, face]: [Int<'b>; 3]| {
            let layer = point.layer.map_or(face, |layer| layer + face);
            (level.row(Some(y), Some(layer)) + column(x, &self.format)).1
        };
        // Lanes that are not active are not asked about the edge, but must stay inside too.
        let within = corners.map(|[x, y, face]| offset([x.min(last), y.min(last), face]));
        let offsets = replace_if(x.max(y).ge(last).any(), &within, || {
            let crossings = crossings_of(face);
            corners.into_iter().map(|corner| offset(cross_edge(corner, crossings, last))).collect()
        });
        let row = |pair: &[Value]| Row {
            offsets: [pair[0], pair[1]].map(|offset| Int(self.builder, offset)),
            is_border: [None; 2],
        };
        Footprint {
            rows: offsets.chunks(2).map(row).collect(),
            positions: positions.into_iter().collect(),
            is_adjacent: false,
        }
    }

    /// Gathers are slow, so one access reads both texels of a row unless they lie apart.
    fn load_rows(&self, level: &Level<'b>, footprint: &Footprint<'b>) -> Vec<[Words<'b>; 2]> {
        let bytes = self.format.bytes;
        let rows = footprint.rows.iter();
        if !matches!(bytes, 1 | 2 | 4 | 8) {
            return rows.map(|row| row.offsets.map(|offset| load(level, offset, bytes))).collect();
        }
        let load_pair = |row: &Row<'b>| {
            let words = load(level, row.offsets[0], 2 * bytes);
            match words[..] {
                [both] => [both, both >> (8 * bytes)].map(|word| Words::from_slice(&[word])),
                _ => [&words[..words.len() / 2], &words[words.len() / 2..]].map(Words::from_slice),
            }
        };
        let mut pairs: Vec<_> = rows.clone().map(load_pair).collect();
        let lie_apart = rows
            .clone()
            .map(|row| (row.offsets[1] - row.offsets[0]).ne(bytes))
            .reduce(|any, row| any | row);
        if let Some(lie_apart) = lie_apart.filter(|_| !footprint.is_adjacent) {
            let following: Values =
                pairs.iter().flat_map(|pair| &pair[1]).map(|word| word.1).collect();
            let reload = || {
                rows.flat_map(|row| load(level, row.offsets[1], bytes)).map(|word| word.1).collect()
            };
            let seconds = replace_if(lie_apart.any(), &following, reload);
            pairs
                .iter_mut()
                .flat_map(|pair| &mut pair[1])
                .zip(seconds)
                .for_each(|(word, second)| word.1 = second);
        }
        pairs
    }

    /// Decodes a texel, replaces it with the border and compares it with the reference.
    fn texel(&self, words: &[Int<'b>], is_border: Option<Bool<'b>>) -> Values {
        let mut texel = decode(&self.format, words);
        if let Some(is_border) = is_border {
            for index in (0..4).filter(|&index| self.format.channels[index].is_some()) {
                texel[index] = is_border
                    .select(Int(self.builder, self.border(index)), Int(self.builder, texel[index]))
                    .1;
            }
        }
        if let Some(reference) = self.reference {
            let passes = compare(
                vk::CompareOp::from_raw(self.key.compare.into()),
                reference,
                Float(self.builder, texel[0]),
            );
            texel[0] = passes.select(self.builder.f32(1.0), 0.0).1;
        }
        texel.into()
    }

    /// A channel of the border colour, within the range that the format can hold.
    fn border(&self, index: usize) -> Value {
        let bits = self.sampler.border(index);
        let largest = self.format.channels[index].map_or(u32::MAX, |channel| channel.mask());
        match self.format.numeric {
            Numeric::Uint => bits.min(largest).1,
            Numeric::Sint => bits.signed_min(largest >> 1).signed_max(!(largest >> 1)).1,
            Numeric::Unorm | Numeric::Srgb => bits.as_float().clamp(0.0, 1.0).1,
            Numeric::Snorm => bits.as_float().clamp(-1.0, 1.0).1,
            Numeric::Ufloat | Numeric::SharedExponent => bits.as_float().max(0.0).1,
            _ => bits.as_float().1,
        }
    }
}

/// Whole words that hold `bytes` bytes. An image's padding covers what they read beyond that.
fn load<'b>(level: &Level<'b>, offset: Int<'b>, bytes: u32) -> Words<'b> {
    let words = Memory::trusted(level.base, Sharing::Constant).load(
        offset,
        Type::I32,
        bytes.div_ceil(4) as usize,
    );
    words.into_iter().map(|word| Int(offset.0, word)).collect()
}

fn compare<'b>(op: vk::CompareOp, reference: Float<'b>, depth: Float<'b>) -> Bool<'b> {
    match op {
        vk::CompareOp::LESS => reference.lt(depth),
        vk::CompareOp::EQUAL => reference.eq(depth),
        vk::CompareOp::LESS_OR_EQUAL => reference.le(depth),
        vk::CompareOp::GREATER => reference.gt(depth),
        vk::CompareOp::NOT_EQUAL => !reference.eq(depth),
        vk::CompareOp::GREATER_OR_EQUAL => reference.ge(depth),
        other => reference.0.bool(other == vk::CompareOp::ALWAYS),
    }
}

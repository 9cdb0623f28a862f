//! Reads and filters the texels around a point of one level.

use ash::vk;
use cranepipe_abi::{RESIDENT, SamplerKey};
use cranepipe_format::{Format, Numeric};
use cranepipe_ir::{Bool, Builder, Float, Int, Value, Values};
use smallvec::SmallVec;

use crate::blend::{self, Blend};
use crate::codec::{Words, decode};
use crate::cube::{cross_edge, crossings_of};
use crate::descriptor::{Level, Sampler};
use crate::load::{gather_pairs, load, load_through, split_pair};
use crate::operation::Addressing;
use crate::window::Window;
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

/// The texels that a linear filter reads: rows of two, by y and then by z.
struct Footprint<'b> {
    words: Vec<[Words<'b>; 2]>,
    is_border: Vec<[Option<Bool<'b>>; 2]>,
    /// Along each axis.
    positions: SmallVec<[Int<'b>; 3]>,
}

#[derive(Clone, Copy)]
pub(crate) struct Filter<'b> {
    pub builder: &'b Builder,
    pub format: Format,
    pub key: SamplerKey,
    pub addressing: Addressing<'b>,
    pub sampler: Sampler<'b>,
    pub reference: Option<Float<'b>>,
    pub taps: Taps<'b>,
    /// Whether to spend code on reading through a [`Window`].
    pub tries_windows: bool,
    /// Whether residency codes stand in for the texels.
    pub asks_residency: bool,
}

fn either<'b>(first: Option<Bool<'b>>, second: Option<Bool<'b>>) -> Option<Bool<'b>> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first | second),
        _ => first.or(second),
    }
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
            _ if self.asks_residency => Blend::Maximum,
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
        let mix_row = |(words, is_border): (&[Words<'b>; 2], [Option<Bool<'b>>; 2])| {
            let [left, right] = [0, 1].map(|side| match blend {
                Blend::Packed => blend::unpack(&self.format, words[side][0]),
                _ => self.texel(&words[side], is_border[side]),
            });
            blend.mix_texels(&left, &right, footprint.positions[0])
        };
        let mut values: Vec<Values> =
            footprint.words.iter().zip(footprint.is_border).map(mix_row).collect();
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
        [(1, 0), (1, 1), (0, 1), (0, 0)].map(|(row, side)| {
            self.texel(&footprint.words[row][side], footprint.is_border[row][side])
        })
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
        let layer = match (point.layer, point.face) {
            (Some(layer), Some(face)) => Some(layer + face),
            (layer, face) => layer.or(face),
        };
        let gather = || {
            let row = self.addressing.row(level, texel(1), texel(2).or(layer));
            let memory = level.memory();
            let offset = row + self.addressing.column(indices[0].texel, &self.format);
            match self.addressing.residency.filter(|_| self.asks_residency) {
                Some(residency) => vec![Words::from_slice(&[residency.code_at(offset)])],
                None => vec![load(memory, offset, self.format.bytes)],
            }
        };
        let window = match indices[..] {
            [x, y] if self.tries_windows => Window::new(
                level,
                &self.format,
                layer,
                [x.texel, y.texel],
                1,
                self.builder.bool(true),
            ),
            _ => None,
        };
        let is_border = indices.iter().fold(None, |any, index| either(any, index.is_border));
        self.texel(&load_through(window, gather)[0], is_border)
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
        // The y and the z of each row. The bits of `corner` say which of each axis's two texels it has.
        let rows = (0..1 << (pairs.len() - 1)).map(|corner: usize| {
            [1, 2].map(|axis| pairs.get(axis).map(|pair| pair.indices[corner >> (axis - 1) & 1]))
        });
        let gather = || {
            let columns =
                pairs[0].indices.map(|index| self.addressing.column(index.texel, &self.format));
            let offsets = rows.clone().map(|[y, z]| {
                let start = self.addressing.row(
                    level,
                    y.map(|y| y.texel),
                    z.map(|z| z.texel).or(point.layer),
                );
                columns.map(|column| start + column)
            });
            self.load_pairs(level, &offsets.collect::<Vec<_>>(), pairs[0].is_adjacent)
        };
        let window = match pairs[..] {
            [x, y] if self.tries_windows => {
                let corner = [x, y].map(|pair| pair.indices[0].texel);
                Window::new(level, &self.format, point.layer, corner, 2, x.follows() & y.follows())
            }
            _ => None,
        };
        let is_border = |[y, z]: [Option<Index<'b>>; 2]| {
            let row = either(y.and_then(|y| y.is_border), z.and_then(|z| z.is_border));
            pairs[0].indices.map(|x| either(x.is_border, row))
        };
        Footprint {
            words: load_through(window, gather)
                .iter()
                .map(|row| split_pair(row, self.loaded_bytes()))
                .collect(),
            is_border: rows.map(is_border).collect(),
            positions: pairs.iter().map(|pair| pair.position).collect(),
        }
    }

    fn cube_footprint(
        &self,
        level: &Level<'b>,
        point: &Point<'b>,
        face: Int<'b>,
        nearest: Option<Bool<'b>>,
    ) -> Footprint<'b> {
        let last = level.extent[0] - 1;
        let length = level.extent[0].signed_to_f32();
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
            (self.addressing.row(level, Some(y), Some(layer))
                + self.addressing.column(x, &self.format))
            .1
        };
        // Only active lanes decide whether an edge is crossed, but all lanes load, so these are clamped.
        let within = corners.map(|[x, y, face]| offset([x.min(last), y.min(last), face]));
        let offsets = replace_if(x.max(y).ge(last).any(), &within, || {
            let crossings = crossings_of(face);
            corners.into_iter().map(|corner| offset(cross_edge(corner, crossings, last))).collect()
        });
        let rows = [[0, 1], [2, 3]].map(|row| row.map(|corner| Int(self.builder, offsets[corner])));
        let bytes = self.loaded_bytes();
        Footprint {
            words: self
                .load_pairs(level, &rows, false)
                .iter()
                .map(|row| split_pair(row, bytes))
                .collect(),
            is_border: vec![[None; 2]; 2],
            positions: positions.into_iter().collect(),
        }
    }

    /// The size of what is loaded for each texel.
    fn loaded_bytes(&self) -> u32 {
        if self.asks_residency { size_of::<u32>() as u32 } else { self.format.bytes }
    }

    /// As [`gather_pairs`]. Neighbours in a sparse view may lie in different tiles.
    fn load_pairs(
        &self,
        level: &Level<'b>,
        rows: &[[Int<'b>; 2]],
        is_adjacent: bool,
    ) -> Vec<Words<'b>> {
        match self.addressing.residency {
            Some(residency) if self.asks_residency => rows
                .iter()
                .map(|row| row.iter().map(|&offset| residency.code_at(offset)).collect())
                .collect(),
            _ => gather_pairs(
                level,
                rows,
                self.format.bytes,
                is_adjacent && !self.addressing.has_tiles(),
            ),
        }
    }

    /// Decodes a texel, replaces it with the border and compares it with the reference.
    fn texel(&self, words: &[Int<'b>], is_border: Option<Bool<'b>>) -> Values {
        if self.asks_residency {
            let code =
                is_border.map_or(words[0], |is_border| (!is_border).select(words[0], RESIDENT));
            return Values::from_elem(code.as_float().1, 4);
        }
        let mut texel = decode(&self.format, words);
        if let Some(is_border) = is_border {
            for index in (0..4).filter(|&index| self.format.channels[index].is_some()) {
                let border = Int(self.builder, self.border(index));
                texel[index] = is_border.select(border, Int(self.builder, texel[index])).1;
            }
        }
        if let Some(reference) = self.reference {
            let op = vk::CompareOp::from_raw(self.key.compare.into());
            let passes = compare(op, reference, Float(self.builder, texel[0]));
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

//! Operations with a sampler: choosing levels and filters, and combining what they read.

use cranepipe_abi::{SamplerKey, ViewKey};
use cranepipe_ir::{Dimension, Float, Int, Values};

use crate::codec::bits_of;
use crate::cube::{FACES, Face};
use crate::filter::{Filter, Floats, Point, Taps, replace_if};
use crate::lod::{Anisotropy, Lod};
use crate::operation::Operation;
use crate::wrap::{FRACTION_BITS, FRACTION_STEPS};

impl<'b> Operation<'b, '_> {
    fn face(&self) -> Option<Face<'b>> {
        let direction = || [0, 1, 2].map(|axis| self.float(self.operands.coordinates[axis]));
        (self.instruction.dimension == Dimension::Cube).then(|| Face::new(direction()))
    }

    fn point(&self, face: Option<&Face<'b>>) -> Point<'b> {
        let axes = self.instruction.dimension.axes();
        let given: Floats<'b> =
            self.operands.coordinates.iter().map(|&value| self.float(value)).collect();
        let layer = given.get(axes).map(|layer| {
            let faces: u32 = if face.is_some() { FACES } else { 1 };
            let last = (self.view.layers() / faces).max(1) - 1;
            layer.clamp(0.0, last.signed_to_f32()).round_to_word() * faces
        });
        let mut point = Point {
            coordinates: face
                .map_or_else(|| given[..axes].into(), |face| face.coordinates()[..].into()),
            offsets: self
                .operands
                .offset
                .iter()
                .map(|&offset| Int(self.builder, offset).signed_to_f32())
                .collect(),
            layer,
            face: face.map(Face::index),
        };
        if self.keys.sampler.has(SamplerKey::NON_SEAMLESS)
            && let Some(face) = point.face.take()
        {
            point.layer = Some(layer.map_or(face, |layer| layer + face));
        }
        point
    }

    fn filter(&self, lod: Option<&Lod<'b>>) -> Filter<'b> {
        let key = self.keys.sampler;
        let magnifies_linearly = key.has(SamplerKey::LINEAR_MAGNIFICATION);
        let taps = match lod {
            Some(lod) if magnifies_linearly != key.has(SamplerKey::LINEAR_MINIFICATION) => {
                let minifies = lod.clamped.gt(0.0);
                Taps::Linear {
                    nearest: Some(if magnifies_linearly { minifies } else { !minifies }),
                }
            }
            _ if magnifies_linearly => Taps::Linear { nearest: None },
            _ => Taps::Nearest,
        };
        let reference = self.operands.reference.map(|reference| {
            let reference = self.float(reference);
            if self.format.numeric.is_normalized() { reference.clamp(0.0, 1.0) } else { reference }
        });
        Filter {
            builder: self.builder,
            format: *self.format,
            key,
            sampler: self.sampler,
            reference,
            taps,
            addressing: self.addressing,
            asks_residency: self.instruction.asks_residency,
            tries_windows: self.is_hot
                && !self.format.is_ycbcr()
                && !self.addressing.has_tiles()
                && !self.keys.view.has(ViewKey::MIPMAPPED),
        }
    }

    /// The level that `lod` picks: a whole number unless levels are blended.
    fn level_position(&self, lod: &Lod<'b>) -> Float<'b> {
        let mut position = lod.clamped.clamp(0.0, self.view.last_level().signed_to_f32());
        if self.keys.view.has(ViewKey::MIN_LOD) {
            position = position.max(self.view.min_lod());
        }
        if self.keys.sampler.has(SamplerKey::LINEAR_MIPMAPS) {
            position
        } else {
            (position - 0.5).ceil()
        }
    }

    fn sample_levels(
        &self,
        filter: &Filter<'b>,
        point: &Point<'b>,
        lod: Option<&Lod<'b>>,
    ) -> Values {
        let Some(lod) = lod.filter(|_| self.keys.view.has(ViewKey::MIPMAPPED)) else {
            return filter.finish(filter.sample(&self.view.first_level(), point));
        };
        let sample = |level: Int<'b>| filter.sample(&self.view.level(level), point);
        let position = self.level_position(lod);
        if !self.keys.sampler.has(SamplerKey::LINEAR_MIPMAPS) {
            return filter.finish(sample(position.trunc_to_word()));
        }
        let position = (position * FRACTION_STEPS).round_to_word();
        let level = position >> FRACTION_BITS;
        let finer = sample(level);
        let lies_between = (position & ((1 << FRACTION_BITS) - 1)).ne(0);
        filter.finish(replace_if(lies_between.any(), &finer, || {
            filter.blend().mix(&finer, &sample(level + 1), position)
        }))
    }

    /// Averages samples that are spread evenly along the footprint's long axis.
    fn sample_line(
        &self,
        point: &Point<'b>,
        line: &Anisotropy<'b>,
        sample: impl FnOnce(&Point<'b>) -> Values,
    ) -> Values {
        let builder = self.builder;
        let share = 1.0 / line.samples;
        // The loop carries a total for each component, and then the sample's index.
        const COMPONENTS: usize = 4;
        let (label, carried) = builder.begin_loop(&[builder.f32(0.0).1; COMPONENTS + 1], true);
        let index = Float(builder, carried[COMPONENTS]);
        let distance = (index + 0.5).mul_add(share, -0.5);
        let is_single = line.samples.le(1.0);
        let mut moved = point.clone();
        for (coordinate, step) in moved.coordinates.iter_mut().zip(line.axis) {
            *coordinate = is_single.select(*coordinate, step.mul_add(distance, *coordinate));
        }
        let is_needed = index.lt(line.samples);
        let next = index + 1.0;
        let add = |(&total, value)| {
            is_needed.select(Float(builder, total) + Float(builder, value), Float(builder, total)).1
        };
        let mut totals: Values = carried.iter().zip(sample(&moved)).map(add).collect();
        builder.if_then(!next.lt(line.samples).any(), || builder.break_to(label, &totals));
        totals.push(next.1);
        let totals = builder.end(&totals);
        totals.into_iter().map(|total| (Float(builder, total) / line.samples).1).collect()
    }

    pub fn sample(&self) -> Values {
        let face = self.face();
        let point = self.point(face.as_ref());
        let needs_lod = !self.keys.sampler.has(SamplerKey::ONLY_MAGNIFIES)
            || self.keys.sampler.has(SamplerKey::ANISOTROPIC);
        let lod = needs_lod.then(|| self.lod(face.as_ref()));
        let filter = self.filter(lod.as_ref());
        let sample = |point: &Point<'b>| self.sample_levels(&filter, point, lod.as_ref());
        let texel = match lod.as_ref().and_then(|lod| lod.anisotropy.as_ref()) {
            _ if self.format.is_ycbcr() => self.sample_planes(&filter, &point),
            Some(line) => self.sample_line(&point, line, sample),
            None => sample(&point),
        };
        if self.instruction.asks_residency {
            texel
        } else {
            self.convert_ycbcr(self.swizzle(&texel))
        }
    }

    pub fn gather(&self, component: u8) -> Values {
        let point = self.point(self.face().as_ref());
        let component = if self.instruction.has_reference { 0 } else { usize::from(component & 3) };
        let mut texels = self.filter(None).gather(&self.view.first_level(), &point);
        if self.keys.view.has(ViewKey::MIN_LOD) {
            // A gather reads the first level, whose texels are zeros if the view hides it.
            let is_visible = self.view.min_lod().lt(1.0);
            for texel in &mut texels {
                for index in (0..4).filter(|&index| self.format.channels[index].is_some()) {
                    texel[index] = is_visible.select(bits_of(self.builder, texel[index]), 0).1;
                }
            }
        }
        texels.iter().map(|texel| self.swizzle(texel)[component]).collect()
    }

    pub fn query_lod(&self) -> Values {
        let lod = self.lod(self.face().as_ref());
        // Adding zero turns a negative zero into a positive one.
        let level = self.level_position(&lod) + 0.0;
        Values::from_slice(&[level.1, lod.unclamped.1])
    }
}

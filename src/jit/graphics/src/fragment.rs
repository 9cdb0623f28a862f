//! The fragment function: gives the shader its inputs, then runs the late tests and writes its colours.

use std::mem::offset_of;

use cranepipe_abi::{BlockPlace, FragmentCall, Setup};
use cranepipe_ir::{
    Alu, Bool, Builder, BuiltIn, BuiltInOutput, Float, Function, Int, LanePattern, Memory,
    Position, ShaderOp, Sharing, Slot, Type, Typed, Value, Values, Var,
};
use cranepipe_shader::{Shader, StageInterface, Variant};
use rustc_hash::FxHashMap;

use crate::batch::{Batch, Frame, Packing, Sample};
use crate::blend::{Color, write_color};
use crate::call::as_type;
use crate::interpolate::Interpolator;
use crate::traits::needs_idle_lanes_off;
use crate::{FragmentKey, Varying, depth_stencil, tile_input};

/// Everything that one fragment function is made from.
#[derive(Clone, Copy)]
pub(crate) struct Recipe<'a> {
    pub shader: &'a Shader,
    pub varyings: &'a [Varying],
    pub key: &'a FragmentKey,
    pub variant: Option<&'a Variant>,
    pub packing: Packing,
    pub lanes: u32,
}

/// What a shader has written.
#[derive(Default)]
struct Outputs(FxHashMap<ShaderOp, Value>);

impl Outputs {
    fn float<'b>(&self, builder: &'b Builder, output: ShaderOp) -> Option<Float<'b>> {
        self.0.get(&output).map(|&value| Float(builder, as_type(builder, value, Type::F32)))
    }

    fn built_in<'b>(
        &self,
        builder: &'b Builder,
        output: BuiltInOutput,
        index: u8,
    ) -> Option<Float<'b>> {
        self.float(builder, ShaderOp::BuiltInOutput(output, index))
    }
}

pub(crate) fn build(recipe: Recipe<'_>) -> Function {
    let specialised = if recipe.variant.is_some() { "_specialised" } else { "" };
    let packing = format!("{:?}", recipe.packing).to_lowercase();
    let builder =
        Builder::new(&format!("{}_{packing}{specialised}", recipe.shader.identity.symbol()));
    let frame = Frame {
        builder: &builder,
        packing: recipe.packing,
        lanes: recipe.lanes,
        samples: recipe.key.samples,
    };
    let (entries, size) = frame.entries(Sharing::Constant);
    let cursor = Var::new(builder.u32(0));
    builder.repeat(|finished| {
        let primitive = frame.primitive(entries, cursor.get());
        let interpolator = Interpolator::new(primitive, recipe.varyings);
        let shade_next = || {
            shade(recipe, &Batch::new(primitive, entries, cursor.get()), &interpolator);
            cursor.set(cursor.get() + frame.step());
            builder.break_if(cursor.get().ge(size), finished);
        };
        if recipe.packing == Packing::Quads {
            return shade_next();
        }
        let current_setup = || entries.load_u32(cursor.get() + offset_of!(BlockPlace, setup));
        let setup = current_setup();
        builder.repeat(|next_primitive| {
            shade_next();
            builder.break_if(current_setup().ne(setup), next_primitive);
        });
    });
    builder.finish()
}

fn shade<'b>(recipe: Recipe<'b>, batch: &Batch<'b>, interpolator: &Interpolator<'b>) {
    let builder = batch.frame.builder;
    let key = recipe.key;
    if key.shades_each_sample {
        builder.for_range(builder.u32(0), key.samples, 1, |index| {
            let sample = batch.sample(index);
            builder.if_then(sample.is_covered.any(), || {
                invoke(recipe, batch, interpolator, vec![sample])
            });
        });
    } else {
        let samples = (0..key.samples).map(|index| batch.sample(builder.u32(index)));
        invoke(recipe, batch, interpolator, samples.collect());
    }
}

fn invoke<'b>(
    recipe: Recipe<'b>,
    batch: &Batch<'b>,
    interpolator: &Interpolator<'b>,
    mut samples: Vec<Sample<'b>>,
) {
    let builder = batch.frame.builder;
    let key = recipe.key;
    let bit = |sample: &Sample<'b>| sample.is_covered.select(builder.u32(1) << sample.index, 0);
    let sample_mask = samples.iter().fold(builder.u32(0), |mask, sample| mask | bit(sample));
    if key.tests_first {
        test_and_count(key, batch, &mut samples, &Outputs::default());
    }
    let is_covered =
        samples.iter().fold(builder.bool(false), |any, sample| any | sample.is_covered);
    let centre = batch.centre();
    let point = if key.shades_each_sample {
        batch.frame.at_sample(centre, samples[0].index)
    } else {
        centre
    };
    let mut invocation = Invocation {
        builder,
        key,
        batch,
        interpolator,
        samples,
        sample_mask,
        is_covered,
        is_kept: Var::new(builder.bool(true)),
        centre,
        point,
        weights: [interpolator.linear_weights(point), interpolator.perspective_weights(point)],
        outputs: Outputs::default(),
    };
    let runs = if needs_idle_lanes_off(recipe.shader) {
        any_in_quad(is_covered)
    } else {
        builder.bool(true)
    };
    builder.if_then(runs, || {
        let bindings = batch.frame.call().load_u64(offset_of!(FragmentCall, bindings));
        recipe.shader.inline(bindings, recipe.variant, &mut invocation);
        invocation.finish();
    });
}

fn test_and_count<'b>(
    key: &FragmentKey,
    batch: &Batch<'b>,
    samples: &mut [Sample<'b>],
    outputs: &Outputs,
) {
    let builder = batch.frame.builder;
    if let Some(tests) = &key.late_tests {
        let depth = outputs.built_in(builder, BuiltInOutput::FragDepth, 0);
        let reference =
            outputs.built_in(builder, BuiltInOutput::FragStencilRef, 0).map(Float::as_int);
        let centre = batch.centre();
        for sample in &mut *samples {
            let depth = depth
                .unwrap_or_else(|| batch.depth_at(batch.frame.at_sample(centre, sample.index)));
            *sample = depth_stencil::test(tests, batch, *sample, depth, reference);
        }
    }
    if key.counts_samples {
        let counter = batch.frame.call().load_u64(offset_of!(FragmentCall, samples_passed));
        let counter = Memory::trusted(counter, Sharing::Worker);
        let passed = samples.iter().map(|sample| sample.is_covered.ballot().unary(Alu::PopCount));
        counter.store(0, &[passed.fold(counter.load_u32(0), |sum, count| sum + count).1]);
    }
}

fn any_in_quad(condition: Bool<'_>) -> Bool<'_> {
    let bits = condition.select(condition.0.u32(1), 0);
    let pair = bits | bits.permute(LanePattern::quad([1, 0, 3, 2]));
    (pair | pair.permute(LanePattern::quad([2, 3, 0, 1]))).ne(0)
}

struct Invocation<'a, 'b> {
    builder: &'b Builder,
    key: &'a FragmentKey,
    batch: &'a Batch<'b>,
    interpolator: &'a Interpolator<'b>,
    /// Those that it shades: all of them, or one.
    samples: Vec<Sample<'b>>,
    /// Before any test.
    sample_mask: Int<'b>,
    is_covered: Bool<'b>,
    /// False once it is demoted.
    is_kept: Var<'b, Bool<'b>>,
    /// The distances from the primitive's first vertex to the pixel's centre, and to the place shaded.
    centre: [Float<'b>; 2],
    point: [Float<'b>; 2],
    /// At `point`, without and with perspective.
    weights: [[Float<'b>; 2]; 2],
    outputs: Outputs,
}

impl StageInterface for Invocation<'_, '_> {
    fn expand(&mut self, op: ShaderOp, args: &[Value], types: &[Type]) -> Values {
        let builder = self.builder;
        let value = match (op, Varying::read_by(op)) {
            (ShaderOp::Output { .. } | ShaderOp::BuiltInOutput(..), _) => {
                self.outputs.0.insert(op, args[0]);
                None
            }
            (ShaderOp::Demote, _) => {
                self.is_kept.set(builder.bool(false));
                None
            }
            (ShaderOp::IsHelper, _) => Some((!self.is_live()).1),
            (ShaderOp::Input(.., position), Some(varying)) => self.input(varying, position, args),
            (_, Some(varying)) => self.input(varying, Position::Default, args),
            (ShaderOp::BuiltIn(built_in, component), _) => {
                self.built_in(built_in, component.into())
            }
            _ => None,
        };
        types
            .iter()
            .map(|&ty| value.map_or(builder.constant(ty, 0), |value| as_type(builder, value, ty)))
            .collect()
    }

    fn may_write(&mut self) -> Option<Value> {
        Some(self.is_live().1)
    }

    fn subpass_position(&mut self) -> Option<[Value; 3]> {
        let layer = self.batch.frame.call().load_u32(offset_of!(FragmentCall, layer));
        Some([self.pixel(0).1, self.pixel(1).1, layer.1])
    }

    fn newest_texel(&mut self, image: Value, sample: Option<Value>, texel: Values) -> Values {
        tile_input::read(&self.key.tile_inputs, self.batch, Int(self.builder, image), sample, texel)
    }
}

impl<'b> Invocation<'_, 'b> {
    fn is_live(&self) -> Bool<'b> {
        self.is_covered & self.is_kept.get()
    }

    fn pixel(&self, axis: usize) -> Int<'b> {
        let origin =
            self.batch.frame.call().load_u32(offset_of!(FragmentCall, tile_origin) + 4 * axis);
        self.batch.position[axis] + origin
    }

    /// The place shaded, from the pixel's corner.
    fn within_pixel(&self, axis: usize) -> Float<'b> {
        match self.key.shades_each_sample {
            true => self.batch.frame.sample_offset(self.samples[0].index)[axis] + 0.5,
            false => self.builder.f32(0.5),
        }
    }

    fn input(&self, varying: Varying, position: Position, args: &[Value]) -> Option<Value> {
        let builder = self.builder;
        let weights = |has_perspective: bool| {
            let point = match position {
                Position::Centroid if self.samples.len() > 1 => self.centroid(),
                Position::Sample => self.batch.frame.at_sample(self.centre, Int(builder, args[0])),
                Position::Offset => {
                    [0, 1].map(|axis| self.centre[axis] + Float(builder, args[axis]))
                }
                _ => return self.weights[usize::from(has_perspective)],
            };
            match has_perspective {
                true => self.interpolator.perspective_weights(point),
                false => self.interpolator.linear_weights(point),
            }
        };
        self.interpolator.value(varying, weights).map(Float::value)
    }

    /// The centre of a pixel that is wholly covered, and otherwise its first covered sample.
    fn centroid(&self) -> [Float<'b>; 2] {
        let is_whole = self
            .samples
            .iter()
            .fold(self.builder.bool(true), |all, sample| all & sample.is_covered);
        let first = self.samples.iter().rfold(self.centre, |later, sample| {
            let own = self.batch.frame.at_sample(self.centre, sample.index);
            [0, 1].map(|axis| sample.is_covered.select(own[axis], later[axis]))
        });
        [0, 1].map(|axis| is_whole.select(self.centre[axis], first[axis]))
    }

    fn built_in(&self, built_in: BuiltIn, component: usize) -> Option<Value> {
        let primitive = self.batch.primitive;
        Some(match (built_in, component) {
            (BuiltIn::FragCoord, 0 | 1) => {
                (self.pixel(component).signed_to_f32() + self.within_pixel(component)).1
            }
            (BuiltIn::FragCoord, 2) => self.batch.depth_at(self.point).1,
            (BuiltIn::FragCoord, _) => {
                let at_first_vertex = primitive.four(offset_of!(Setup, depth)).get(3);
                (self.interpolator.relative_inverse_w(self.point) * at_first_vertex).1
            }
            (BuiltIn::PointCoord, 0 | 1) => (self.weights[0][component] + 0.5).1,
            (BuiltIn::FrontFacing, _) => (!primitive.is_back_facing()).1,
            (BuiltIn::PrimitiveId, _) => primitive.word(offset_of!(Setup, primitive_id)).1,
            (BuiltIn::ViewIndex, _) => {
                self.batch.frame.call().load_u32(offset_of!(FragmentCall, view)).1
            }
            (BuiltIn::SampleId, _) => self.samples[0].index.1,
            (BuiltIn::SamplePosition, 0 | 1) => self.within_pixel(component).1,
            (BuiltIn::SampleMask, 0) => self.sample_mask.1,
            _ => return None,
        })
    }

    fn color(&self, location: u8, index: u8, is_integer: bool) -> Color<'b> {
        let one = if is_integer { self.builder.u32(1).as_float() } else { self.builder.f32(1.0) };
        [0, 1, 2, 3].map(|component| {
            let output = ShaderOp::Output { slot: Slot { location, component }, index };
            let unwritten = if component == 3 { one } else { self.builder.f32(0.0) };
            self.outputs.float(self.builder, output).unwrap_or(unwritten)
        })
    }

    /// The share of the pixel that a smooth line covers.
    fn line_coverage(&self) -> Float<'b> {
        let size = self.batch.primitive.four(offset_of!(Setup, depth_range));
        let half_length = size.get(2) * 0.5;
        let half_width = size.get(3);
        let [along, across] = self.interpolator.linear_weights(self.centre);
        let share =
            |distance: Float<'b>, reach: Float<'b>| (reach + 0.5 - distance.abs()).clamp(0.0, 1.0);
        share((along - 0.5) * size.get(2), half_length) * share(across, half_width)
    }

    /// The samples that the shader, its sample mask and its alpha leave covered.
    fn kept_samples(&self) -> Vec<Sample<'b>> {
        let builder = self.builder;
        let key = self.key;
        let mask = self.outputs.built_in(builder, BuiltInOutput::SampleMask, 0).map(Float::as_int);
        let alpha = ShaderOp::Output { slot: Slot { location: 0, component: 3 }, index: 0 };
        let is_float = |&value: &Value| builder.type_of(value) == Type::F32;
        let alpha =
            self.outputs.0.get(&alpha).copied().filter(is_float).filter(|_| key.alpha_to_coverage);
        let kept = |&Sample { index, is_covered }: &Sample<'b>| {
            let mut is_covered = is_covered & self.is_kept.get();
            if let Some(mask) = mask {
                is_covered = is_covered & (mask >> index & 1).ne(0);
            }
            if let Some(alpha) = alpha {
                let threshold = (index.signed_to_f32() + 0.5) * (1.0 / key.samples as f32);
                is_covered = is_covered & Float(builder, alpha).ge(threshold);
            }
            Sample { index, is_covered }
        };
        self.samples.iter().map(kept).collect()
    }

    fn finish(&self) {
        let builder = self.builder;
        let key = self.key;
        let batch = self.batch;
        let mut samples = self.kept_samples();
        if !key.tests_first {
            test_and_count(key, batch, &mut samples, &self.outputs);
        }
        for color in key.colors.iter().flatten() {
            let is_integer = color.format.is_integer();
            let mut sources = [0, 1].map(|index| self.color(color.location, index, is_integer));
            for [.., alpha] in &mut sources {
                if key.draws_smooth_lines && !is_integer {
                    *alpha = *alpha * self.line_coverage();
                }
                if key.alpha_to_one && !is_integer {
                    *alpha = builder.f32(1.0);
                }
            }
            write_color(color, batch, &samples, sources);
        }
    }
}

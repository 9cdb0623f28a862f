//! The vertex function: fetches attributes, runs the shader, then projects and classifies each vertex.

use std::mem::offset_of;

use cranepipe_abi::{
    AttributeStream, GUARD_BAND, MAX_CLIP_DISTANCES, Projection, SUBPIXEL_BITS, VERTEX_GROUP,
    Vertex, VertexCall, VertexGroup, outcode,
};
use cranepipe_format::Format;
use cranepipe_ir::{
    Alu, Bool, Builder, BuiltIn, BuiltInOutput, Float, Function, Int, Memory, ShaderOp, Sharing,
    Type, Value, Values,
};
use cranepipe_shader::StageInterface;
use rustc_hash::FxHashMap;

use crate::linkage::needs_idle_lanes_off;
use crate::{Linkage, Rate, VertexKey};

const WORD: usize = size_of::<u32>();

/// The same bits as a value of another 32-bit type.
pub(crate) fn as_type(builder: &Builder, value: Value, ty: Type) -> Value {
    if builder.type_of(value) == ty { value } else { builder.convert(Alu::Bitcast, value, ty) }
}

/// What a shader has written.
#[derive(Default)]
pub(crate) struct Outputs(pub FxHashMap<ShaderOp, Value>);

impl Outputs {
    pub fn float<'b>(&self, builder: &'b Builder, output: ShaderOp) -> Option<Float<'b>> {
        self.0.get(&output).map(|&value| Float(builder, as_type(builder, value, Type::F32)))
    }

    pub fn built_in<'b>(
        &self,
        builder: &'b Builder,
        output: BuiltInOutput,
        index: u8,
    ) -> Option<Float<'b>> {
        self.float(builder, ShaderOp::BuiltInOutput(output, index))
    }
}

pub(crate) fn build(linkage: &Linkage, key: &VertexKey, lanes: u32) -> Function {
    let builder = Builder::new(&format!("vertex_{:08x}", linkage.vertex.key as u32));
    let call = Memory::trusted(builder.parameter(0), Sharing::Constant);
    let count = call.load_u32(offset_of!(VertexCall, count));
    builder.for_range(builder.u32(0), count, lanes, |first| {
        let lane = builder.lane_index();
        let array = |field: usize| Memory::trusted(call.load_u64(field), Sharing::Constant);
        let own = (first + lane) * WORD;
        let instance = if key.mixes_instances { own } else { builder.u32(0) };
        let mut stage = Stage {
            builder: &builder,
            linkage,
            call,
            first,
            vertex_index: array(offset_of!(VertexCall, vertex_indices)).load_u32(own),
            instance_index: array(offset_of!(VertexCall, instance_indices)).load_u32(instance),
            attributes: Vec::new(),
            outputs: Outputs::default(),
        };
        let attributes = key.attributes.iter().enumerate();
        stage.attributes =
            attributes.map(|(index, &attribute)| stage.fetch(index, attribute)).collect();
        // Otherwise the lanes past the end repeat the last vertex, to no effect.
        let shader = &linkage.vertex;
        let is_guarded = shader.writes_memory || needs_idle_lanes_off(shader);
        builder.if_then(
            if is_guarded { (first + lane).lt(count) } else { builder.bool(true) },
            || {
                shader.inline(call.load_u64(offset_of!(VertexCall, bindings)), None, &mut stage);
                stage.store_outputs();
            },
        );
    });
    builder.finish()
}

struct Stage<'b> {
    builder: &'b Builder,
    linkage: &'b Linkage,
    call: Memory<'b>,
    /// The place of the first lane's vertex.
    first: Int<'b>,
    vertex_index: Int<'b>,
    instance_index: Int<'b>,
    attributes: Vec<[Value; 4]>,
    outputs: Outputs,
}

impl StageInterface for Stage<'_> {
    fn expand(&mut self, op: ShaderOp, args: &[Value], types: &[Type]) -> Values {
        let field = |offset: usize| self.call.load_u32(offset).1;
        let value = match op {
            ShaderOp::Output { .. } | ShaderOp::BuiltInOutput(..) => {
                self.outputs.0.insert(op, args[0]);
                return Values::new();
            }
            ShaderOp::Input(slot, ..) => {
                let index =
                    self.linkage.attributes.partition_point(|&location| location < slot.location);
                match self.attributes.get(index) {
                    Some(texel) => texel[usize::from(slot.component) % 4],
                    None => self.builder.constant(types[0], 0),
                }
            }
            ShaderOp::BuiltIn(BuiltIn::VertexIndex, _) => self.vertex_index.1,
            ShaderOp::BuiltIn(BuiltIn::InstanceIndex, _) => self.instance_index.1,
            ShaderOp::BuiltIn(BuiltIn::BaseVertex, _) => field(offset_of!(VertexCall, base_vertex)),
            ShaderOp::BuiltIn(BuiltIn::BaseInstance, _) => {
                field(offset_of!(VertexCall, base_instance))
            }
            ShaderOp::BuiltIn(BuiltIn::DrawIndex, _) => field(offset_of!(VertexCall, draw_index)),
            ShaderOp::BuiltIn(BuiltIn::ViewIndex, _) => field(offset_of!(VertexCall, view)),
            _ => return types.iter().map(|&ty| self.builder.constant(ty, 0)).collect(),
        };
        Values::from_slice(&[as_type(self.builder, value, types[0])])
    }
}

impl<'b> Stage<'b> {
    fn fetch(&self, index: usize, attribute: Option<(&Format, Rate)>) -> [Value; 4] {
        let builder = self.builder;
        let Some((format, rate)) = attribute else {
            return [0.0, 0.0, 0.0, 1.0].map(|component| builder.f32(component).1);
        };
        let streams = Memory::trusted(builder.parameter(1), Sharing::Constant);
        let at = |field: usize| index * size_of::<AttributeStream>() + field;
        let element = match rate {
            Rate::Vertex => self.vertex_index,
            Rate::Instance => self.instance_index,
            Rate::DividedInstance => {
                let base = self.call.load_u32(offset_of!(VertexCall, base_instance));
                base + (self.instance_index - base)
                    / streams.load_u32(at(offset_of!(AttributeStream, divisor)))
            }
        };
        let exists = element.lt(streams.load_u32(at(offset_of!(AttributeStream, count))));
        let offset =
            exists.select(element * streams.load_u32(at(offset_of!(AttributeStream, stride))), 0);
        let buffer = Memory::trusted(
            streams.load_u64(at(offset_of!(AttributeStream, address))),
            Sharing::Constant,
        );
        // Four words for each lane are a vector load and a transpose, which is quicker than gathering two.
        let words = (format.bytes as usize).div_ceil(WORD).min(4);
        let loaded = buffer.load(offset, Type::I32, if words == 1 { 1 } else { 4 });
        let words: Vec<_> =
            loaded[..words].iter().map(|&word| exists.select(Int(builder, word), 0)).collect();
        cranepipe_texel::decode(format, &words)
    }

    fn written(&self, field: usize) -> Memory<'b> {
        Memory::active_lanes(self.call.load_u64(field), Sharing::Worker)
    }

    fn projection(&self, field: usize, axis: usize) -> Float<'b> {
        self.call.load_f32(offset_of!(VertexCall, projection) + field + axis * WORD)
    }

    fn store_outputs(&self) {
        let builder = self.builder;
        let lane = self.builder.lane_index();
        let built_in = |output, index| self.outputs.built_in(builder, output, index);
        let position @ [x, y, z, w] = [0, 1, 2, 3]
            .map(|axis| built_in(BuiltInOutput::Position, axis).unwrap_or(builder.f32(0.0)));
        let inverse_w = 1.0 / w;
        let [screen_x, screen_y, depth] =
            [(0, x * inverse_w), (1, y * inverse_w), (2, z / w)].map(|(axis, value)| {
                value * self.projection(offset_of!(Projection, scale), axis)
                    + self.projection(offset_of!(Projection, offset), axis)
            });

        let varying = |varying: &crate::Varying| self.outputs.float(builder, varying.output());
        let mut words = vec![
            screen_x.round_to_word().as_float(),
            screen_y.round_to_word().as_float(),
            depth,
            inverse_w,
        ];
        words
            .extend(self.linkage.varyings.iter().map(|it| varying(it).unwrap_or(builder.f32(0.0))));
        words.resize(words.len().next_multiple_of(4), builder.f32(0.0));
        let offset = (self.first + lane) * (words.len() * WORD);
        for (index, four) in words.chunks(4).enumerate() {
            let four: Values = four.iter().map(|word| word.1).collect();
            self.written(offset_of!(VertexCall, vertices))
                .store(offset + index * size_of::<Vertex>(), &four);
        }

        let outcode = self.outcode(position, [screen_x, screen_y]);
        self.written(offset_of!(VertexCall, outcodes))
            .store((self.first + lane) * WORD, &[outcode.1]);

        let group = (self.first >> VERTEX_GROUP.ilog2()) * size_of::<VertexGroup>();
        let offset = group + (self.first & (VERTEX_GROUP - 1)) * WORD + lane * WORD;
        let store_row = |field: usize, row: usize, value: Option<Float<'_>>| {
            if let Some(value) = value {
                let offset = offset + (field + row * VERTEX_GROUP * WORD);
                self.written(offset_of!(VertexCall, groups)).store(offset, &[value.1]);
            }
        };
        for (axis, &coordinate) in position.iter().enumerate() {
            store_row(offset_of!(VertexGroup, position), axis, Some(coordinate));
        }
        store_row(offset_of!(VertexGroup, point_size), 0, built_in(BuiltInOutput::PointSize, 0));
        store_row(offset_of!(VertexGroup, layer), 0, built_in(BuiltInOutput::Layer, 0));
        store_row(offset_of!(VertexGroup, viewport), 0, built_in(BuiltInOutput::ViewportIndex, 0));
        for index in 0..MAX_CLIP_DISTANCES {
            store_row(
                offset_of!(VertexGroup, clip_distances),
                index,
                built_in(BuiltInOutput::ClipDistance, index as u8),
            );
        }
    }

    fn outcode(&self, [x, y, z, w]: [Float<'b>; 4], screen: [Float<'b>; 2]) -> Int<'b> {
        let builder = self.builder;
        let [low, high] = GUARD_BAND.map(|limit| limit * (1 << SUBPIXEL_BITS) as f32);
        let [fits_x, fits_y] =
            screen.map(|value| (value - (low + high) / 2.0).abs().le((high - low) / 2.0));
        let mut outside: Vec<(u32, Bool<'b>)> = vec![
            (1, x.lt(-w)),
            (2, x.gt(w)),
            (4, y.lt(-w)),
            (8, y.gt(w)),
            (outcode::NEAR, z.lt(w * self.projection(offset_of!(Projection, near), 0))),
            (outcode::FAR, z.gt(w)),
            (outcode::UNPROJECTED, !(fits_x & fits_y & w.gt(0.0))),
        ];
        let distances = [
            (BuiltInOutput::ClipDistance, outcode::FIRST_CLIP_DISTANCE),
            (BuiltInOutput::CullDistance, outcode::FIRST_CULL_DISTANCE),
        ];
        for (output, first_bit) in distances {
            for index in 0..MAX_CLIP_DISTANCES as u8 {
                let distance = self.outputs.built_in(builder, output, index);
                outside.extend(distance.map(|distance| (first_bit << index, distance.lt(0.0))));
            }
        }
        outside
            .into_iter()
            .fold(builder.u32(0), |code, (bit, is_outside)| is_outside.select(code | bit, code))
    }
}

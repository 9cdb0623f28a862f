//! The vertex function: fetches attributes, and runs the shader.

use std::mem::offset_of;

use cranepipe_abi::{AttributeStream, VertexInputs};
use cranepipe_format::Format;
use cranepipe_ir::{Builder, BuiltIn, Int, Memory, ShaderOp, Sharing, Type, Value, Values};
use cranepipe_shader::{Shader, StageInterface};

use crate::call::{Call, VertexValues, WORD, as_type};
use crate::interface::Interface;
use crate::sink::Sink;
use crate::{Rate, VertexKey};

pub(crate) fn build(builder: &Builder, shader: &Shader, key: &VertexKey, sink: &Sink, lanes: u32) {
    let call = Call::new(builder);
    let count = call.count();
    builder.for_range(builder.u32(0), count, lanes, |first| {
        let vertex = first + builder.lane_index();
        let instance = if key.mixes_instances { vertex } else { builder.u32(0) };
        let mut stage = Stage {
            call,
            locations: Interface::of(shader).attributes(),
            vertex_index: call
                .input_array(offset_of!(VertexInputs, vertex_indices))
                .load_u32(vertex * WORD),
            instance_index: call
                .input_array(offset_of!(VertexInputs, instance_indices))
                .load_u32(instance * WORD),
            attributes: Vec::new(),
            outputs: VertexValues::default(),
        };
        let attributes = key.attributes.iter().enumerate();
        stage.attributes =
            attributes.map(|(index, &attribute)| stage.fetch(index, attribute)).collect();
        call.run(shader, vertex.lt(count), &mut stage, |stage| {
            sink.store(call, first, &stage.outputs)
        });
    });
}

struct Stage<'b> {
    call: Call<'b>,
    /// Those of the attributes, in order.
    locations: Vec<u8>,
    vertex_index: Int<'b>,
    instance_index: Int<'b>,
    attributes: Vec<[Value; 4]>,
    outputs: VertexValues,
}

impl StageInterface for Stage<'_> {
    fn expand(&mut self, op: ShaderOp, args: &[Value], types: &[Type]) -> Values {
        if let Some(slot) = op.output_slot() {
            self.outputs.set(slot, args[0]);
            return Values::new();
        }
        let field = |offset: usize| self.call.inputs.load_u32(offset).1;
        let value = match op {
            ShaderOp::Input(slot, ..) => {
                let index = self.locations.partition_point(|&location| location < slot.location);
                self.attributes[index][usize::from(slot.component)]
            }
            ShaderOp::BuiltIn(BuiltIn::VertexIndex, _) => self.vertex_index.1,
            ShaderOp::BuiltIn(BuiltIn::InstanceIndex, _) => self.instance_index.1,
            ShaderOp::BuiltIn(BuiltIn::BaseVertex, _) => {
                field(offset_of!(VertexInputs, base_vertex))
            }
            ShaderOp::BuiltIn(BuiltIn::BaseInstance, _) => {
                field(offset_of!(VertexInputs, base_instance))
            }
            _ => return self.call.expand(op, types),
        };
        Values::from_slice(&[as_type(self.call.builder, value, types[0])])
    }
}

impl Stage<'_> {
    fn fetch(&self, index: usize, attribute: Option<(&Format, Rate)>) -> [Value; 4] {
        let builder = self.call.builder;
        let Some((format, rate)) = attribute else {
            return [0.0, 0.0, 0.0, 1.0].map(|component| builder.f32(component).1);
        };
        let streams = self.call.input_array(offset_of!(VertexInputs, streams));
        let at = |field: usize| index * size_of::<AttributeStream>() + field;
        let element = match rate {
            Rate::Vertex => self.vertex_index,
            Rate::Instance => self.instance_index,
            Rate::DividedInstance => {
                let base = self.call.inputs.load_u32(offset_of!(VertexInputs, base_instance));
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
}

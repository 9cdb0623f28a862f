//! The geometry function: runs the shader with a primitive in each lane, and stores what it emits.

use std::mem::offset_of;

use cranepipe_abi::{MARK_STREAM_BITS, PrimitiveInputs, VERTEX_GROUP};
use cranepipe_ir::{
    Builder, BuiltInOutput, Int, Locations, MAX_STREAMS, Memory, ShaderOp, Sharing, Type, Value,
    Values, Var,
};
use cranepipe_shader::{Shader, StageInterface};

use crate::call::{Call, VertexValues, WORD};
use crate::primitive::InputPrimitive;

/// Where a geometry function puts what it emits. Every invocation has room for all the vertices that
/// it may emit, and those of sixteen primitives alternate, so that lanes in step store side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EmissionLayout {
    pub vertex: Locations,
    pub invocations: u32,
    pub most_vertices: u32,
}

impl EmissionLayout {
    /// From the number of an invocation's vertex to that of its next.
    pub const VERTEX_STEP: u32 = VERTEX_GROUP as u32;

    /// The number of an invocation among the counts, and that of its first vertex among the records.
    pub fn place(&self, primitive: u32, invocation: u32) -> (u32, u32) {
        let row = primitive / Self::VERTEX_STEP * self.invocations + invocation;
        let lane = primitive % Self::VERTEX_STEP;
        (row * Self::VERTEX_STEP + lane, row * self.most_vertices * Self::VERTEX_STEP + lane)
    }

    /// The most vertices that one primitive can turn into.
    pub fn amplification(&self) -> u32 {
        self.invocations * self.most_vertices
    }
}

pub(crate) fn build(
    builder: &Builder,
    shader: &Shader,
    inputs: Locations,
    layout: EmissionLayout,
    lanes: u32,
) {
    const STEP: u32 = EmissionLayout::VERTEX_STEP;
    let call = Call::new(builder);
    let written = |field| Memory::active_lanes(call.inputs.load_u64(field), Sharing::Worker);
    builder.for_range(builder.u32(0), call.count(), lanes, |first| {
        builder.for_range(builder.u32(0), layout.invocations, 1, |invocation| {
            let number = first + builder.lane_index();
            // As in `EmissionLayout::place`.
            let row = first / STEP * layout.invocations + invocation;
            let lane = first % STEP + builder.lane_index();
            let corner_count = builder.u32(shader.ir.modes.input_vertices);
            let mut stage = Geometry {
                input: InputPrimitive { call, layout: inputs, number, corner_count, invocation },
                layout,
                first_vertex: row * (layout.most_vertices * STEP) + lane,
                marks: written(offset_of!(PrimitiveInputs, marks)),
                emitted: Var::new(builder.u32(0)),
                strip_lengths: [(); MAX_STREAMS].map(|()| Var::new(builder.u32(0))),
                outputs: VertexValues::default(),
            };
            call.run(shader, number.lt(call.count()), &mut stage, |stage| {
                let counts = written(offset_of!(PrimitiveInputs, emitted));
                counts.store((row * STEP + lane) * WORD, &[stage.emitted.get().1]);
            });
        });
    });
}

struct Geometry<'b> {
    input: InputPrimitive<'b>,
    layout: EmissionLayout,
    /// The number of the record for the invocation's first vertex.
    first_vertex: Int<'b>,
    marks: Memory<'b>,
    emitted: Var<'b, Int<'b>>,
    strip_lengths: [Var<'b, Int<'b>>; MAX_STREAMS],
    /// Those of the vertex that is about to be emitted.
    outputs: VertexValues,
}

impl StageInterface for Geometry<'_> {
    fn expand(&mut self, op: ShaderOp, args: &[Value], types: &[Type]) -> Values {
        match (op, op.output_slot()) {
            (_, Some(slot)) => self.outputs.set(slot, args[0]),
            (ShaderOp::EmitVertex(stream), _) => self.emit(stream),
            (ShaderOp::EndPrimitive(stream), _) => {
                self.strip_lengths[usize::from(stream)].set(self.input.call.builder.u32(0));
            }
            _ => return self.input.expand(op, args, types),
        }
        Values::new()
    }
}

impl Geometry<'_> {
    /// A vertex past the declared number is dropped.
    fn emit(&mut self, stream: u8) {
        let call = self.input.call;
        let mut outputs = std::mem::take(&mut self.outputs);
        if outputs.built_in(call.builder, BuiltInOutput::PrimitiveId, 0).is_none() {
            outputs.set(BuiltInOutput::PrimitiveId.slot(0), self.input.id().1);
        }
        let strip_length = self.strip_lengths[usize::from(stream)];
        let emitted = self.emitted.get();
        let has_room = emitted.lt(self.layout.most_vertices);
        call.builder.if_then(has_room, || {
            let vertex = self.first_vertex + emitted * EmissionLayout::VERTEX_STEP;
            outputs.store_record(call, self.layout.vertex, vertex);
            let mark = strip_length.get() << MARK_STREAM_BITS | u32::from(stream);
            self.marks.store(vertex * WORD, &[mark.1]);
        });
        self.emitted.set((emitted + 1).min(self.layout.most_vertices));
        strip_length.set(strip_length.get() + 1);
    }
}

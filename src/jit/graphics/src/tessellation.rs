//! The two tessellation functions.
//!
//! The control function has a patch in each lane, and a patch's invocations take turns at barriers as
//! a workgroup's batches do. The evaluation function has points of one patch in its lanes, so all that
//! it reads of the patch is uniform.

use std::mem::offset_of;

use cranepipe_abi::{PointInputs, PointRun, PrimitiveInputs, VERTEX_GROUP};
use cranepipe_ir::{
    Builder, BuiltIn, BuiltInOutput, Domain, Float, Int, Locations, Records, ShaderOp, Sharing,
    Type, Value, Values,
};
use cranepipe_shader::{Shader, StageInterface};

use crate::call::{Call, VertexValues, WORD};
use crate::primitive::InputPrimitive;
use crate::records::{GroupLayout, GroupRecords};
use crate::sink::Sink;

pub(crate) fn build_control(
    builder: &Builder,
    shader: &Shader,
    inputs: Locations,
    patch: GroupLayout,
    lanes: u32,
) {
    let call = Call::new(builder);
    let count = call.count();
    let padded_count = (count + (VERTEX_GROUP - 1)) & !(VERTEX_GROUP - 1);
    builder.for_range(builder.u32(0), count, lanes, |first| {
        let invocation = Int(builder, builder.begin_batches(patch.vertices));
        let number = first + builder.lane_index();
        let corner_count = call.inputs.load_u32(offset_of!(PrimitiveInputs, corner_count));
        let mut stage = Control {
            input: InputPrimitive { call, layout: inputs, number, corner_count, invocation },
            outputs: GroupRecords::each_lane(patch, call.outputs(), padded_count, number),
        };
        call.run(shader, number.lt(count), &mut stage, |_| {});
        builder.end(&[]);
    });
}

struct Control<'b> {
    input: InputPrimitive<'b>,
    outputs: GroupRecords<'b>,
}

impl StageInterface for Control<'_> {
    fn expand(&mut self, op: ShaderOp, args: &[Value], types: &[Type]) -> Values {
        match op {
            ShaderOp::LoadRecord(word) if word.records != Records::InputVertices => {
                self.outputs.load(word, args, types[0])
            }
            ShaderOp::StoreRecord(word) => self.outputs.store(word, args),
            _ => self.input.expand(op, args, types),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EvaluationKey {
    pub patch: GroupLayout,
    pub domain: Domain,
    pub sink: Sink,
}

pub(crate) fn build_evaluation(
    builder: &Builder,
    shader: &Shader,
    key: &EvaluationKey,
    lanes: u32,
) {
    let call = Call::new(builder);
    let runs = call.input_array(offset_of!(PointInputs, runs));
    let all_patches = call.inputs.load_u64(offset_of!(PointInputs, records));
    builder.for_range(builder.u32(0), call.count(), 1, |run| {
        let field = |field: usize| runs.load_u32(run * size_of::<PointRun>() + field);
        let patch = all_patches + field(offset_of!(PointRun, patch_offset)).resize(Type::I64);
        let patch_id = field(offset_of!(PointRun, patch_id));
        let end = field(offset_of!(PointRun, end));
        builder.for_range(field(offset_of!(PointRun, first)), end, lanes, |first| {
            let point = first + builder.lane_index();
            let [u, v] = [offset_of!(PointInputs, u), offset_of!(PointInputs, v)]
                .map(|axis| call.input_array(axis).load_f32(point * WORD));
            let w = if key.domain == Domain::Triangles { 1.0 - u - v } else { builder.f32(0.0) };
            let mut stage = Evaluation {
                call,
                patch: GroupRecords::common(key.patch, patch, Sharing::Constant),
                patch_id,
                patch_vertices: key.patch.vertices,
                coordinates: [u, v, w],
                outputs: VertexValues::default(),
            };
            stage.outputs.set(BuiltInOutput::PrimitiveId.slot(0), patch_id.1);
            call.run(shader, point.lt(end), &mut stage, |stage| {
                key.sink.store(call, first, &stage.outputs)
            });
        });
    });
}

struct Evaluation<'b> {
    call: Call<'b>,
    patch: GroupRecords<'b>,
    patch_id: Int<'b>,
    patch_vertices: u32,
    coordinates: [Float<'b>; 3],
    outputs: VertexValues,
}

impl StageInterface for Evaluation<'_> {
    fn expand(&mut self, op: ShaderOp, args: &[Value], types: &[Type]) -> Values {
        if let Some(slot) = op.output_slot() {
            self.outputs.set(slot, args[0]);
            return Values::new();
        }
        let value = match op {
            ShaderOp::LoadRecord(word) => return self.patch.load(word, args, types[0]),
            ShaderOp::BuiltIn(BuiltIn::TessCoord, axis @ 0..3) => {
                self.coordinates[usize::from(axis)].1
            }
            ShaderOp::BuiltIn(BuiltIn::PrimitiveId, _) => self.patch_id.1,
            ShaderOp::BuiltIn(BuiltIn::PatchVertices, _) => {
                self.call.builder.u32(self.patch_vertices).1
            }
            _ => return self.call.expand(op, types),
        };
        Values::from_slice(&[value])
    }
}

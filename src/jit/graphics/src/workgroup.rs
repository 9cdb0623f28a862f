//! The task and mesh functions, which run workgroups as a dispatch does.

use std::mem::offset_of;

use cranepipe_abi::{Workgroup, WorkgroupInputs};
use cranepipe_compute::{Invocation, run_workgroup};
use cranepipe_ir::{Builder, Int, ShaderOp, Sharing, Type, Value, Values};
use cranepipe_shader::{Shader, StageInterface};

use crate::call::{Call, WORD};
use crate::records::{GroupLayout, GroupRecords};

pub(crate) fn build(builder: &Builder, shader: &Shader, layout: GroupLayout, lanes: u32) {
    let call = Call::new(builder);
    let workgroups = call.input_array(offset_of!(WorkgroupInputs, workgroups));
    let payloads = call.inputs.load_u64(offset_of!(WorkgroupInputs, payloads));
    let memory = call.inputs.load_u64(offset_of!(WorkgroupInputs, workgroup_memory));
    builder.for_range(builder.u32(0), call.count(), 1, |number| {
        let field = |field: usize| workgroups.load_u32(number * size_of::<Workgroup>() + field);
        let [id, grid] = [offset_of!(Workgroup, id), offset_of!(Workgroup, grid)]
            .map(|first| [0, 1, 2].map(|axis| field(first + axis * WORD)));
        let payload = payloads + field(offset_of!(Workgroup, payload_offset)).resize(Type::I64);
        let outputs = call.outputs() + (number * layout.bytes()).resize(Type::I64);
        let outputs = GroupRecords::common(layout, outputs, Sharing::Worker);
        run_workgroup(shader, lanes, memory, grid, id, |invocation| {
            call.inline(shader, &mut Stage { call, invocation, payload, outputs });
        });
    });
}

struct Stage<'b> {
    call: Call<'b>,
    invocation: Invocation<'b>,
    payload: Int<'b>,
    outputs: GroupRecords<'b>,
}

impl StageInterface for Stage<'_> {
    fn expand(&mut self, op: ShaderOp, args: &[Value], types: &[Type]) -> Values {
        match (op, self.invocation.built_in(op)) {
            (_, Some(value)) => Values::from_slice(&[value.1]),
            (ShaderOp::Payload, _) => Values::from_slice(&[self.payload.1]),
            (ShaderOp::LoadRecord(word), _) => self.outputs.load(word, args, types[0]),
            (ShaderOp::StoreRecord(word), _) => self.outputs.store(word, args),
            _ => self.call.expand(op, types),
        }
    }
}

//! The inputs of a control or a geometry shader: a patch or a primitive in each lane.

use std::mem::offset_of;

use cranepipe_abi::PrimitiveInputs;
use cranepipe_ir::{BuiltIn, Int, Locations, RecordWord, Records, ShaderOp, Type, Value, Values};

use crate::call::{Call, WORD, as_type};

#[derive(Clone, Copy)]
pub(crate) struct InputPrimitive<'b> {
    pub call: Call<'b>,
    /// Of its vertices' records.
    pub layout: Locations,
    /// Of each lane's primitive, among the call's.
    pub number: Int<'b>,
    pub corner_count: Int<'b>,
    /// The same in all lanes, so that a shader's test of it is a real branch.
    pub invocation: Int<'b>,
}

impl<'b> InputPrimitive<'b> {
    pub fn id(&self) -> Int<'b> {
        self.call.input_array(offset_of!(PrimitiveInputs, ids)).load_u32(self.number * WORD)
    }

    pub fn expand(&self, op: ShaderOp, args: &[Value], types: &[Type]) -> Values {
        let value = match op {
            ShaderOp::LoadRecord(word @ RecordWord { records: Records::InputVertices, .. }) => {
                as_type(self.call.builder, self.load(word, args).1, types[0])
            }
            ShaderOp::BuiltIn(BuiltIn::PrimitiveId, _) => self.id().1,
            ShaderOp::BuiltIn(BuiltIn::InvocationId, _) => self.invocation.1,
            ShaderOp::BuiltIn(BuiltIn::PatchVertices, _) => self.corner_count.1,
            _ => return self.call.expand(op, types),
        };
        Values::from_slice(&[value])
    }

    /// Both indices are forced into range, so the loads need neither a mask nor a check.
    fn load(&self, word: RecordWord, args: &[Value]) -> Int<'b> {
        let Call { builder, inputs, .. } = self.call;
        let Some(within) = self.layout.offset_of(word.slot) else { return builder.u32(0) };
        let corner = Int(builder, args[0]);
        let exists = corner.lt(self.corner_count);
        let row =
            exists.select(corner, 0) * inputs.load_u32(offset_of!(PrimitiveInputs, row_bytes));
        let corners = self.call.input_array(offset_of!(PrimitiveInputs, corners));
        let record = corners.load_u32(row + self.number * WORD);
        let records = self.call.input_array(offset_of!(PrimitiveInputs, records));
        if word.reach > 0 {
            let further = Int(builder, args[1]).min(u32::from(word.reach));
            return exists.select(records.load_u32(record + further * WORD + within), 0);
        }
        // A whole location is a vector load and a transposition, which its other components share.
        let component = usize::from(word.slot.component);
        let location = records.load(record + (within as usize - component * WORD), Type::I32, 4);
        exists.select(Int(builder, location[component]), 0)
    }
}

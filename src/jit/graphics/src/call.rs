//! What all the functions before the rasteriser share: their two parameters, and their outputs.

use std::mem::offset_of;

use cranepipe_abi::StageCall;
use cranepipe_ir::{
    Alu, Bool, Builder, BuiltIn, BuiltInOutput, Float, Int, Locations, Memory, ShaderOp, Sharing,
    Slot, Type, Value, Values,
};
use cranepipe_shader::{Shader, StageInterface};
use rustc_hash::FxHashMap;

use crate::traits::needs_idle_lanes_off;

pub(crate) const WORD: usize = size_of::<u32>();

/// The same bits as a value of another 32-bit type.
pub(crate) fn as_type(builder: &Builder, value: Value, ty: Type) -> Value {
    if builder.type_of(value) == ty { value } else { builder.convert(Alu::Bitcast, value, ty) }
}

#[derive(Clone, Copy)]
pub(crate) struct Call<'b> {
    pub builder: &'b Builder,
    /// The [`StageCall`].
    pub common: Memory<'b>,
    /// The inputs of the stage's own kind.
    pub inputs: Memory<'b>,
}

impl<'b> Call<'b> {
    pub fn new(builder: &'b Builder) -> Self {
        let [common, inputs] =
            [0, 1].map(|index| Memory::trusted(builder.parameter(index), Sharing::Constant));
        Self { builder, common, inputs }
    }

    pub fn count(self) -> Int<'b> {
        self.common.load_u32(offset_of!(StageCall, count))
    }

    pub fn outputs(self) -> Int<'b> {
        self.common.load_u64(offset_of!(StageCall, outputs))
    }

    /// The array whose address is a field of the inputs.
    pub fn input_array(self, field: usize) -> Memory<'b> {
        Memory::trusted(self.inputs.load_u64(field), Sharing::Constant)
    }

    /// Builds the shader's body, and then `finish`, for the lanes in which an invocation `exists`.
    /// The other lanes run too if nothing could tell, which saves masking.
    pub fn run<Stage: StageInterface>(
        self,
        shader: &Shader,
        exists: Bool<'b>,
        stage: &mut Stage,
        finish: impl FnOnce(&mut Stage),
    ) {
        let is_guarded = shader.writes_memory || needs_idle_lanes_off(shader);
        self.builder.if_then(if is_guarded { exists } else { self.builder.bool(true) }, || {
            self.inline(shader, stage);
            finish(stage);
        });
    }

    pub fn inline(self, shader: &Shader, stage: &mut dyn StageInterface) {
        shader.inline(self.common.load_u64(offset_of!(StageCall, bindings)), None, stage);
    }

    /// Builds the built-ins that every stage has. Anything else gives zeros.
    pub fn expand(self, op: ShaderOp, types: &[Type]) -> Values {
        let field = match op {
            ShaderOp::BuiltIn(BuiltIn::DrawIndex, _) => offset_of!(StageCall, draw_index),
            ShaderOp::BuiltIn(BuiltIn::ViewIndex, _) => offset_of!(StageCall, view),
            _ => return types.iter().map(|&ty| self.builder.constant(ty, 0)).collect(),
        };
        self.common.load(field, Type::I32, 1)
    }
}

/// The outputs of the vertex in each lane.
#[derive(Default)]
pub(crate) struct VertexValues(FxHashMap<Slot, Value>);

impl VertexValues {
    pub fn set(&mut self, slot: Slot, value: Value) {
        self.0.insert(slot, value);
    }

    pub fn get<'b>(&self, builder: &'b Builder, slot: Slot) -> Option<Float<'b>> {
        self.0.get(&slot).map(|&value| Float(builder, as_type(builder, value, Type::F32)))
    }

    pub fn built_in<'b>(
        &self,
        builder: &'b Builder,
        output: BuiltInOutput,
        component: u8,
    ) -> Option<Float<'b>> {
        self.get(builder, output.slot(component))
    }

    /// Writes the record with this `number` among the function's outputs. What is unset is zero.
    pub fn store_record<'b>(&self, call: Call<'b>, layout: Locations, number: Int<'b>) {
        let builder = call.builder;
        let records = Memory::active_lanes(call.outputs(), Sharing::Worker);
        let offset = number * layout.bytes();
        for (index, location) in layout.iter().enumerate() {
            let word = |component| self.get(builder, Slot { location, component });
            let words = [0, 1, 2, 3].map(|component| word(component).unwrap_or(builder.f32(0.0)).1);
            records.store(offset + index * 4 * WORD, &words);
        }
    }
}

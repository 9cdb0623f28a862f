//! What one shader reads from the stage before it, and writes for the stage after it.

use std::collections::BTreeSet;

use cranepipe_ir::{Locations, Op, RecordWord, Records, ShaderOp, Slot};
use cranepipe_shader::Shader;

/// A shader's operations that meet its stage.
#[derive(Default)]
pub(crate) struct Interface(pub Vec<ShaderOp>);

impl Interface {
    pub fn of(shader: &Shader) -> Self {
        let mut ops = Vec::new();
        shader.ir.function.body.for_each_instruction(&mut |instruction| {
            if let Op::Shader(op) = instruction.op {
                ops.push(op);
            }
        });
        Self(ops)
    }

    /// The locations of a vertex shader's attributes, in order.
    pub fn attributes(&self) -> Vec<u8> {
        let slots = self.0.iter().filter_map(|op| match op {
            ShaderOp::Input(slot, ..) => Some(*slot),
            _ => None,
        });
        slots.collect::<Locations>().iter().collect()
    }

    /// What some records must hold for this shader's sake: all that it reads of them, and the whole of
    /// any array that it writes at a run-time index, so that the elements stay evenly spaced.
    pub fn needs(&self, records: Records) -> Locations {
        let words = self.0.iter().filter_map(|&op| match op {
            ShaderOp::LoadRecord(word) => Some(word),
            ShaderOp::StoreRecord(word) if word.reach > 0 => Some(word),
            _ => None,
        });
        words.filter(|word| word.records == records).flat_map(RecordWord::slots).collect()
    }

    /// The slots that it may write in some records. Plain outputs are those of a vertex.
    pub fn writes(&self, records: Records) -> BTreeSet<Slot> {
        let mut slots = BTreeSet::new();
        for &op in &self.0 {
            match op {
                ShaderOp::StoreRecord(word) if word.records == records => {
                    slots.extend(word.slots())
                }
                _ if records == Records::OutputVertices => slots.extend(op.output_slot()),
                _ => {}
            }
        }
        slots
    }
}

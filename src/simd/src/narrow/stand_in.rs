//! Gets NEON instructions that Cranelift cannot emit.
//!
//! Each is written as a saturating sum or difference that the lane builder has no other use for. That has
//! the same kinds of operand and no rewrite rule, so it reaches the machine code as one instruction with its
//! registers assigned, where only its opcode is then changed.

use cranelift_codegen::ir::types::{I16X8, I32X4};
use cranelift_codegen::ir::{InstBuilder, Opcode, Type, Value};

use super::Narrow;

#[derive(Clone, Copy)]
pub(super) enum Missing {
    /// Each lane shifts left by its own count, or right if that is negative.
    ShiftUnsigned,
    ShiftSigned,
    LeadingZeros,
    /// To nearest even, saturating.
    RoundToWord,
    /// The four halves in the low 64 bits, to floats.
    WidenHalves,
    NarrowToHalves,
}

struct StandIn {
    opcode: Opcode,
    ty: Type,
    /// The encodings with every register field zero.
    written: u32,
    meant: u32,
    /// The register fields that the real instruction has.
    registers: u32,
}

const TWO_REGISTERS: u32 = 0x3ff;
const THREE_REGISTERS: u32 = TWO_REGISTERS | 0x1f << 16;

impl Missing {
    const ALL: [Self; 6] = [
        Self::ShiftUnsigned,
        Self::ShiftSigned,
        Self::LeadingZeros,
        Self::RoundToWord,
        Self::WidenHalves,
        Self::NarrowToHalves,
    ];

    const fn stand_in(self) -> StandIn {
        let (opcode, ty, written, meant, registers) = match self {
            // UQADD becomes USHL, and SQADD becomes SSHL.
            Self::ShiftUnsigned => {
                (Opcode::UaddSat, I32X4, 0x6ea0_0c00, 0x6ea0_4400, THREE_REGISTERS)
            }
            Self::ShiftSigned => {
                (Opcode::SaddSat, I32X4, 0x4ea0_0c00, 0x4ea0_4400, THREE_REGISTERS)
            }
            // UQSUB becomes CLZ, and SQSUB becomes FCVTNS.
            Self::LeadingZeros => (Opcode::UsubSat, I32X4, 0x6ea0_2c00, 0x6ea0_4800, TWO_REGISTERS),
            Self::RoundToWord => (Opcode::SsubSat, I32X4, 0x4ea0_2c00, 0x4e21_a800, TWO_REGISTERS),
            // On 16-bit lanes, they become FCVTL and FCVTN.
            Self::WidenHalves => (Opcode::UsubSat, I16X8, 0x6e60_2c00, 0x0e21_7800, TWO_REGISTERS),
            Self::NarrowToHalves => {
                (Opcode::SsubSat, I16X8, 0x4e60_2c00, 0x0e21_6800, TWO_REGISTERS)
            }
        };
        StandIn { opcode, ty, written, meant, registers }
    }
}

impl Narrow<'_, '_> {
    /// Gives a register of words. An instruction with one operand takes it twice.
    pub(super) fn stand_in(&mut self, missing: Missing, first: Value, second: Value) -> Value {
        let StandIn { opcode, ty, .. } = missing.stand_in();
        let [first, second] = [first, second].map(|value| self.cast(value, ty));
        let (instruction, graph) = self.builder.ins().Binary(opcode, ty, first, second);
        let result = graph.first_result(instruction);
        self.cast(result, I32X4)
    }
}

/// Puts the real instructions into a function's AArch64 code, in place of their stand-ins.
pub fn replace_stand_ins(code: &mut [u8]) {
    let stand_ins = Missing::ALL.map(Missing::stand_in);
    let (words, _) = code.as_chunks_mut();
    // Constants lie among the instructions and may look like anything, but each follows a load of it.
    // The only other data are the offsets of jump tables, which are too small to look like either.
    let mut is_constant = vec![false; words.len()];
    for (index, bytes) in words.iter_mut().enumerate() {
        if is_constant[index] {
            continue;
        }
        let word = u32::from_le_bytes(*bytes);
        if let Some((distance, length)) = literal_of(word) {
            let start = index.wrapping_add_signed(distance);
            is_constant[start..][..length].fill(true);
        } else if let Some(found) =
            stand_ins.iter().find(|stand_in| stand_in.written == word & !THREE_REGISTERS)
        {
            *bytes = (found.meant | word & found.registers).to_le_bytes();
        }
    }
}

/// For an LDR of a literal, how many words away that is, and how many it has.
fn literal_of(instruction: u32) -> Option<(isize, usize)> {
    let length = match instruction.to_be_bytes()[0] {
        0x18 | 0x98 | 0x1c => 1,
        0x58 | 0x5c => 2,
        0x9c => 4,
        _ => return None,
    };
    // The signed distance is bits 5 to 23.
    Some((((instruction << 8) as i32 >> 13) as isize, length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_constant_that_looks_like_a_stand_in_is_left_alone() {
        // As assembled by binutils: `ldr q0, 1f; uqadd v1.4s, v2.4s, v3.4s; ret`, and then `ushl`.
        let [load, stand_in, leave, shift] = [0x9c00_0060, 0x6ea3_0c41, 0xd65f_03c0, 0x6ea3_4441];
        let function = |middle: u32| {
            [load, middle, leave, stand_in, load, stand_in, stand_in, middle].map(u32::to_le_bytes)
        };
        let mut code = function(stand_in);
        replace_stand_ins(code.as_flattened_mut());
        assert_eq!(code, function(shift));
    }
}

//! Reads instructions in place from a module's words.

use std::fmt;
use std::ops::Range;

use rspirv::spirv::Op;

use crate::error::{Error, Outcome, Problem};

pub const HEADER_WORDS: u32 = 5;

#[derive(Clone, Copy)]
pub struct Instruction<'m> {
    pub op: Op,
    pub offset: u32,
    pub operands: &'m [u32],
}

impl<'m> Instruction<'m> {
    pub fn read(words: &'m [u32], offset: u32) -> Result<Self, Error> {
        let start = offset as usize;
        let first = words.get(start).copied().unwrap_or(0);
        let error = |problem| error_at(words, offset, problem);
        // The first word holds the opcode in its low half, and the word count in its high half.
        let word_count = (first >> 16) as usize;
        let operands =
            words.get(start + 1..start + word_count).ok_or_else(|| error(Problem::Truncated))?;
        let op =
            Op::from_u32(first & 0xffff).ok_or_else(|| error(Problem::UnsupportedInstruction))?;
        Ok(Self { op, offset, operands })
    }

    /// The offset of the next instruction.
    pub fn end(self) -> u32 {
        self.offset + 1 + self.operands.len() as u32
    }

    pub fn error(self, problem: impl Into<Problem>) -> Error {
        Error::Instruction { opcode: self.op as u16, offset: self.offset, problem: problem.into() }
    }
}

pub fn error_at(words: &[u32], offset: u32, problem: impl Into<Problem>) -> Error {
    Error::Instruction {
        opcode: words.get(offset as usize).map_or(0, |&first| first as u16),
        offset,
        problem: problem.into(),
    }
}

/// The instructions that start in `range`, up to and including the first that cannot be read.
pub fn instructions(
    words: &[u32],
    mut range: Range<u32>,
) -> impl Iterator<Item = Result<Instruction<'_>, Error>> {
    std::iter::from_fn(move || {
        if range.is_empty() {
            return None;
        }
        let instruction = Instruction::read(words, range.start);
        range.start = instruction.as_ref().map_or(range.end, |read| read.end());
        Some(instruction)
    })
}

/// The first `N` operands.
pub fn take<const N: usize>(operands: &[u32]) -> Outcome<[u32; N]> {
    operands.first_chunk().copied().ok_or(Problem::MissingOperand)
}

/// The first `N` operands, and the rest.
pub fn split<const N: usize>(operands: &[u32]) -> Outcome<([u32; N], &[u32])> {
    Ok((take(operands)?, &operands[N..]))
}

/// A literal string, and the operands after it.
pub fn string(operands: &[u32]) -> Outcome<(String, &[u32])> {
    let bytes = operands.iter().flat_map(|word| word.to_le_bytes());
    let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
    let rest = operands
        .get(text.len() / 4 + 1..)
        .ok_or(Problem::Invalid("has a string that does not end"))?;
    Ok((String::from_utf8_lossy(&text).into(), rest))
}

/// Prints an opcode's name.
pub struct Opcode(pub u16);

impl fmt::Display for Opcode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Op::from_u32(self.0.into()) {
            Some(op) => write!(formatter, "Op{op:?}"),
            None => write!(formatter, "with opcode {}", self.0),
        }
    }
}

/// Whether it ends the invocation, however deep in calls that is.
pub fn ends_invocation(op: Op) -> bool {
    use Op::{EmitMeshTasksEXT, IgnoreIntersectionKHR, Kill, TerminateInvocation, TerminateRayKHR};
    matches!(
        op,
        Kill | TerminateInvocation | EmitMeshTasksEXT | IgnoreIntersectionKHR | TerminateRayKHR
    )
}

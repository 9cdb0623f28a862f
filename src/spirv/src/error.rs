//! Why a module is refused.

use cranepipe_ir::Stage;

use crate::instruction::Opcode;
use crate::limits::Limit;

/// Prints as one line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the SPIR-V module has {0} words, too few for its header")]
    NoHeader(usize),
    #[error("the SPIR-V module is byte-swapped; Vulkan takes words in the host's byte order")]
    ByteSwapped,
    #[error("the module is not SPIR-V: it starts with {0:#010x}, not 0x07230203")]
    NotSpirv(u32),
    #[error("SPIR-V version {0}.{1} is not supported; 1.0 to 1.6 are")]
    Version(u8, u8),
    #[error("the SPIR-V module exceeds {0}")]
    TooLarge(Limit),
    #[error("the SPIR-V module has no {stage:?} entry point named {name:?}")]
    NoEntryPoint { stage: Stage, name: String },
    /// `offset` counts words from the start of the module.
    #[error("SPIR-V instruction {} at word {offset} {problem}", Opcode(*.opcode))]
    Instruction { opcode: u16, offset: u32, problem: Problem },
}

/// What is wrong with an instruction. Each prints as the rest of a sentence about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("has a word count of zero, or runs past the end of the module")]
    Truncated,
    #[error("has too few operands")]
    MissingOperand,
    #[error("is not supported here")]
    UnsupportedInstruction,
    #[error("uses {0} {1}, which is not supported here")]
    Unsupported(&'static str, u32),
    #[error("uses %{0}, which is not defined")]
    Undefined(u32),
    #[error("needs %{0} to be {1}")]
    Expected(u32, &'static str),
    #[error("has a result type that does not fit its operands")]
    ResultType,
    #[error("{0}")]
    Invalid(&'static str),
    #[error("is part of control flow that is not structured")]
    Unstructured,
    #[error("exceeds {0}")]
    TooLarge(Limit),
}

impl From<Limit> for Problem {
    fn from(limit: Limit) -> Self {
        Self::TooLarge(limit)
    }
}

/// The result of work on one instruction, whose position the caller adds.
pub(crate) type Outcome<T = ()> = Result<T, Problem>;

pub(crate) fn require(holds: bool, otherwise: Problem) -> Outcome {
    if holds { Ok(()) } else { Err(otherwise) }
}

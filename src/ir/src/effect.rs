//! What the passes may do with each operation: drop, merge, move or speculate it.

use crate::{Access, Alu, Bounds, ImageOp, LaneOp, Math, Op, Records, ShaderOp, Sharing};

/// Every kind but `Writes` may be dropped when its results are unused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Depends only on its operands, and is safe wherever they are available.
    Movable,
    /// Depends only on its operands, but must not run in lanes that did not ask for it.
    Pinned,
    /// Also depends on which lanes are active.
    ReadsLanes,
    /// Also depends on memory that may change.
    ReadsMemory,
    Writes,
}

impl Op {
    #[inline]
    pub(crate) fn effect(self) -> Effect {
        match self {
            Self::Alu(_) | Self::Math(_) | Self::Parameter(_) | Self::Worker => Effect::Movable,
            Self::Table(_) | Self::CallHost { pure: true } => Effect::Movable,
            Self::Call { pure: true } => Effect::Pinned,
            Self::Lane(LaneOp::Index | LaneOp::Pattern(_)) => Effect::Movable,
            Self::Lane(LaneOp::Permute(_) | LaneOp::FromBallot) => Effect::Movable,
            Self::Lane(_) => Effect::ReadsLanes,
            Self::Load(Access { sharing: Sharing::Constant, bounds, .. }) => match bounds {
                Bounds::ActiveLanes => Effect::Pinned,
                Bounds::Checked | Bounds::Trusted => Effect::Movable,
            },
            Self::Load(_) | Self::LoadVariable(_) | Self::LoadPrivate(..) | Self::Argument(_) => {
                Effect::ReadsMemory
            }
            // It differs from one batch of a workgroup to the next.
            Self::PrivateAddress(_) => Effect::ReadsMemory,
            Self::Shader(op) => shader_effect(op),
            _ => Effect::Writes,
        }
    }

    /// Whether it stores or does an atomic where another workgroup or command could see.
    pub fn writes_device_memory(self) -> bool {
        match self {
            Self::Store(access) | Self::Atomic(_, access) => access.sharing == Sharing::Shared,
            Self::Shader(ShaderOp::ImageAccess(image)) => {
                matches!(image.kind, ImageOp::Write | ImageOp::Atomic(_))
            }
            _ => false,
        }
    }

    /// A rough price in simple instructions, for weighing code against a branch or a size budget.
    /// The figures are estimates, and only their order of size matters.
    pub(crate) fn cost(self) -> u32 {
        match self {
            // Counts merge when they are unrolled.
            Self::Alu(Alu::Bitcast) | Self::Shader(ShaderOp::Count(_)) => 0,
            Self::Math(Math::Unrounded) => 0,
            Self::Alu(Alu::UDiv | Alu::SDiv | Alu::URem | Alu::SRem) => 16,
            Self::Alu(Alu::FDiv | Alu::Sqrt | Alu::UMulHigh | Alu::SMulHigh) => 5,
            Self::Alu(Alu::FloatToU | Alu::FloatToS | Alu::PopCount | Alu::LeadingZeros) => 5,
            Self::Math(_) | Self::Atomic(..) | Self::Lane(LaneOp::Reduce { .. }) => 16,
            Self::Shader(ShaderOp::ImageAccess(_)) => 40,
            Self::Shader(ShaderOp::Traverse | ShaderOp::CallShader(_)) => 400,
            Self::Call { .. } | Self::CallHost { .. } => 32,
            Self::Load(_) | Self::Store(_) => 4,
            _ => 1,
        }
    }
}

fn shader_effect(op: ShaderOp) -> Effect {
    match op {
        ShaderOp::BuiltIn(..)
        | ShaderOp::Input(..)
        | ShaderOp::Buffer(_)
        | ShaderOp::PushConstants
        | ShaderOp::Observer
        | ShaderOp::Command
        | ShaderOp::WorkgroupMemory
        | ShaderOp::Staging
        | ShaderOp::Payload
        | ShaderOp::ReadSlot(_)
        | ShaderOp::ShaderRecord
        | ShaderOp::Image(_)
        | ShaderOp::Sampler(_) => Effect::Pinned,
        ShaderOp::LoadRecord(word) => match word.records {
            Records::InputVertices | Records::InputPatch => Effect::Pinned,
            _ => Effect::ReadsMemory,
        },
        ShaderOp::IsHelper | ShaderOp::LoadCallers(_) => Effect::ReadsMemory,
        ShaderOp::ImageAccess(access) => match access.kind {
            ImageOp::Write | ImageOp::Atomic(_) => Effect::Writes,
            ImageOp::Read => Effect::ReadsMemory,
            _ => Effect::Pinned,
        },
        _ => Effect::Writes,
    }
}

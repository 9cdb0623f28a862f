//! Derivatives, and the stages and modes that have the quads for them.

use cranepipe_ir::{DerivativeGroup, Float, LanePattern, Stage, Typed, Values};
use rspirv::spirv::Op;

use crate::error::{Outcome, Problem, require};
use crate::translator::Translator;

/// A difference between neighbours in a quad, whose lanes 0 and 1 are the upper row. A
/// coarse derivative uses one pair for the whole quad, and a fine one the lane's own row or column.
fn derivative(op: Op, value: Float<'_>) -> Float<'_> {
    let difference =
        |to, from| value.permute(LanePattern::quad(to)) - value.permute(LanePattern::quad(from));
    let coarse = matches!(op, Op::DPdxCoarse | Op::DPdyCoarse | Op::FwidthCoarse);
    let along_x =
        || if coarse { difference([1; 4], [0; 4]) } else { difference([1, 1, 3, 3], [0, 0, 2, 2]) };
    let along_y =
        || if coarse { difference([2; 4], [0; 4]) } else { difference([2, 3, 2, 3], [0, 1, 0, 1]) };
    match op {
        Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => along_x(),
        Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => along_y(),
        _ => along_x().abs() + along_y().abs(),
    }
}

impl Translator<'_> {
    pub fn has_derivatives(&self) -> bool {
        self.shader.stage == Stage::Fragment || self.shader.derivative_group.is_some()
    }

    pub fn require_derivatives(&self) -> Outcome {
        let problem = "needs a fragment shader, or a workgroup with a derivative group mode";
        require(self.has_derivatives(), Problem::Invalid(problem))
    }

    /// Checks that the workgroup consists of whole quads, if it has a derivative group mode.
    pub fn require_whole_quads(&self) -> Outcome {
        let [x, y, z] = self.shader.workgroup_size;
        let is_whole = match self.shader.derivative_group {
            None => true,
            Some(DerivativeGroup::Quads) => x.is_multiple_of(2) && y.is_multiple_of(2),
            Some(DerivativeGroup::Linear) => (x * y * z).is_multiple_of(4),
        };
        require(
            is_whole,
            Problem::Invalid("has a workgroup that its derivative groups do not fill"),
        )
    }

    pub fn derivatives(&self, op: Op, args: &[u32]) -> Outcome<Values> {
        self.require_derivatives()?;
        self.each_float(args, |[value]| derivative(op, value).value())
    }
}

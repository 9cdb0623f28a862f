//! What an entry point and its instructions ask of float arithmetic.
//!
//! Every pass but contraction keeps results exact, with their signed zeros, infinities and NaNs. So of
//! the fast-math flags, only the one that allows contraction changes any code.

use cranepipe_ir::Type;
use rspirv::spirv::{Decoration, FPFastMathMode};
use smallvec::SmallVec;

use crate::error::{Outcome, Problem};
use crate::instruction::take;
use crate::translator::{Operation, Translator};

#[derive(Default)]
pub struct FloatControls {
    /// Whether even exponentials and logarithms of singles must honour subnormals.
    pub preserves_subnormals: bool,
    /// The types whose `FPFastMathDefault` allows contraction. `None` if the entry point has no such
    /// mode, which allows it for every type.
    contractible: Option<SmallVec<[Type; 3]>>,
}

fn allows_contraction(flags: u32) -> bool {
    FPFastMathMode::from_bits_retain(flags)
        .intersects(FPFastMathMode::ALLOW_CONTRACT | FPFastMathMode::FAST)
}

impl Translator<'_> {
    pub fn set_fast_math_default(&mut self, operands: &[u32]) -> Outcome {
        let [target, flags] = take(operands)?;
        let ty = self.types[self.ty(target)?].component.filter(|ty| ty.is_float());
        let ty = ty.ok_or(Problem::Expected(target, "a float type"))?;
        let flags = self.literal(flags)? as u32;
        let contractible = self.float_controls.contractible.get_or_insert_default();
        if allows_contraction(flags) && !contractible.contains(&ty) {
            contractible.push(ty);
        }
        Ok(())
    }

    /// Whether the operation's products and sums may be fused, with each other or with other operations'.
    pub fn may_contract(&self, operation: Operation<'_>) -> bool {
        let decorations = self.module.decorations.of(operation.id);
        if decorations.has(Decoration::NoContraction) {
            return false;
        }
        match (decorations.get(Decoration::FPFastMathMode), &self.float_controls.contractible) {
            (Some(flags), _) => allows_contraction(flags),
            (None, Some(types)) => {
                self.types[operation.ty].component.is_some_and(|ty| types.contains(&ty))
            }
            (None, None) => true,
        }
    }
}

//! What an entry point and its instructions ask of float arithmetic.
//!
//! Every pass but contraction keeps results exact, with their signed zeros, infinities and NaNs. So the
//! flags only limit contraction, and ask more of a few functions at zeros and NaNs.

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
    /// The entry point's `FPFastMathDefault` for each type that has one.
    defaults: SmallVec<[(Type, FPFastMathMode); 3]>,
}

impl Translator<'_> {
    pub fn set_fast_math_default(&mut self, operands: &[u32]) -> Outcome {
        let [target, flags] = take(operands)?;
        let ty = self.types[self.ty(target)?].component.filter(|ty| ty.is_float());
        let ty = ty.ok_or(Problem::Expected(target, "a float type"))?;
        let flags = FPFastMathMode::from_bits_retain(self.literal(flags)? as u32);
        let defaults = &mut self.float_controls.defaults;
        defaults.retain(|default| default.0 != ty);
        defaults.push((ty, flags));
        Ok(())
    }

    /// An entry point that sets no default allows everything. One that does allows nothing for other types.
    pub fn allows(&self, operation: Operation<'_>, flag: FPFastMathMode) -> bool {
        let defaults = &self.float_controls.defaults;
        let flags = match self.module.decorations.of(operation.id).get(Decoration::FPFastMathMode) {
            Some(bits) => FPFastMathMode::from_bits_retain(bits),
            None if defaults.is_empty() => return true,
            None => {
                let ty = self.types[operation.ty].component;
                let default = defaults.iter().find(|default| Some(default.0) == ty);
                default.map_or(FPFastMathMode::NONE, |default| default.1)
            }
        };
        flags.intersects(flag | FPFastMathMode::FAST)
    }

    /// Whether the operation's products and sums may be fused, with each other or with other operations'.
    /// Halves that may be are also left unrounded, which hides an overflow as reordering them would.
    pub fn may_contract(&self, operation: Operation<'_>) -> bool {
        let allows = |flag| self.allows(operation, flag);
        let is_half = self.types[operation.ty].component == Some(Type::F16);
        let may_hide_overflow =
            || allows(FPFastMathMode::ALLOW_REASSOC) && allows(FPFastMathMode::NOT_INF);
        !self.module.decorations.of(operation.id).has(Decoration::NoContraction)
            && allows(FPFastMathMode::ALLOW_CONTRACT)
            && (!is_half || may_hide_overflow())
    }
}

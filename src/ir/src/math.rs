//! Operations that one pass expands into primitives, so that the folder, the interpreter and
//! generated code share one definition of each.

/// Operands and result share one float type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    /// A shader's arithmetic that may be contracted to a fused multiply-add.
    LooseAdd,
    LooseSub,
    LooseMul,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Exp,
    Exp2,
    Log,
    Log2,
    Pow,
    InverseSqrt,
}

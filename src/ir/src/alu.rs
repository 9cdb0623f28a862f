//! The one table of pure, per-lane operations. Every one is defined for all operands.

/// How an operation's operand and result types relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    /// Operands and result share one integer type.
    Integer,
    /// Operands and result share one integer type, or are all `Bool`.
    Logic,
    /// An integer and an `I32` count give that integer's type.
    Shift,
    /// Operands and result are `I32`.
    Word,
    /// Operands and result share one float type.
    Float,
    /// Two integers of one type give a `Bool`.
    IntegerCompare,
    /// Two floats of one type give a `Bool`.
    FloatCompare,
    /// A `Bool` and two values of the result's type.
    Select,
    /// One operand; the result's type is given separately.
    Convert,
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident: $typing:ident, $arity:literal, $commutes:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Alu {
            $($(#[$doc])* $name,)*
        }

        impl Alu {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            #[inline]
            pub const fn typing(self) -> Typing {
                match self { $(Self::$name => Typing::$typing,)* }
            }

            #[inline]
            pub const fn arity(self) -> usize {
                match self { $(Self::$name => $arity,)* }
            }

            /// Whether the first two operands may be swapped.
            #[inline]
            pub const fn commutes(self) -> bool {
                match self { $(Self::$name => $commutes,)* }
            }
        }
    };
}

operations! {
    Add: Integer, 2, true;
    Sub: Integer, 2, false;
    Mul: Integer, 2, true;
    /// The high half of the double-width product.
    UMulHigh: Integer, 2, true;
    SMulHigh: Integer, 2, true;
    /// Division by zero gives all ones.
    UDiv: Integer, 2, false;
    /// Division by zero gives all ones, and the most negative value divided by -1 gives itself.
    SDiv: Integer, 2, false;
    /// `a - UDiv(a, b) * b`, so a zero divisor gives `a`.
    URem: Integer, 2, false;
    /// `a - SDiv(a, b) * b`, so a zero divisor gives `a`.
    SRem: Integer, 2, false;
    UMin: Integer, 2, true;
    UMax: Integer, 2, true;
    SMin: Integer, 2, true;
    SMax: Integer, 2, true;
    PopCount: Word, 1, false;
    /// Zero gives 32.
    LeadingZeros: Word, 1, false;

    And: Logic, 2, true;
    Or: Logic, 2, true;
    Xor: Logic, 2, true;
    Not: Logic, 1, false;

    /// All shifts take the count modulo the width.
    Shl: Shift, 2, false;
    UShr: Shift, 2, false;
    SShr: Shift, 2, false;

    Equal: IntegerCompare, 2, true;
    NotEqual: IntegerCompare, 2, true;
    ULess: IntegerCompare, 2, false;
    ULessEqual: IntegerCompare, 2, false;
    SLess: IntegerCompare, 2, false;
    SLessEqual: IntegerCompare, 2, false;

    /// Float arithmetic is IEEE 754's, to nearest even, and keeps subnormals. It is never contracted.
    FAdd: Float, 2, true;
    FSub: Float, 2, false;
    FMul: Float, 2, true;
    FDiv: Float, 2, false;
    /// `a * b + c`, rounded once.
    Fma: Float, 3, true;
    FNeg: Float, 1, false;
    FAbs: Float, 1, false;
    Sqrt: Float, 1, false;
    /// `if a < b { a } else { b }`, so a NaN in either gives `b`.
    FMin: Float, 2, false;
    /// `if a > b { a } else { b }`, so a NaN in either gives `b`.
    FMax: Float, 2, false;
    Floor: Float, 1, false;
    Ceil: Float, 1, false;
    Trunc: Float, 1, false;
    RoundEven: Float, 1, false;

    /// Comparisons are false when an operand is a NaN; negate one for its unordered opposite.
    FEqual: FloatCompare, 2, true;
    FLess: FloatCompare, 2, false;
    FLessEqual: FloatCompare, 2, false;
    /// Whether either operand is a NaN.
    FUnordered: FloatCompare, 2, true;

    Select: Select, 3, false;

    /// Between types of one width.
    Bitcast: Convert, 1, false;
    /// Integer to integer: truncates, or extends with zeros.
    UConvert: Convert, 1, false;
    /// Integer to integer: truncates, or extends the sign.
    SConvert: Convert, 1, false;
    /// Float to float, to nearest even.
    FConvert: Convert, 1, false;
    UToFloat: Convert, 1, false;
    SToFloat: Convert, 1, false;
    /// Towards zero and saturating; a NaN gives zero.
    FloatToU: Convert, 1, false;
    FloatToS: Convert, 1, false;
    /// `F32` or `F64` to `I32` towards zero; a NaN or a value out of range gives `i32::MIN`.
    /// One instruction, for the driver's own code.
    TruncToWord: Convert, 1, false;
    /// `F32` to `I32` to nearest even; otherwise as `TruncToWord`.
    RoundToWord: Convert, 1, false;
    /// The low 16 bits of an `I32`, read as a half, to `F32`.
    HalfBitsToFloat: Convert, 1, false;
    /// `F32` to a half, to nearest even, in the low 16 bits of an `I32`.
    FloatToHalfBits: Convert, 1, false;
    /// The high word of an `I64`, as an `I32`.
    HighWord: Convert, 1, false;

    /// The `x2` operations treat a word as two 16-bit integers, and `x4` as four bytes.
    Add16x2: Word, 2, true;
    Sub16x2: Word, 2, false;
    Mul16x2: Word, 2, true;
    UMulHigh16x2: Word, 2, true;
    /// Signed `(a * b + 0x4000) >> 15`.
    MulRound16x2: Word, 2, true;
    /// Signed `a.low * b.low + a.high * b.high`, as one word.
    Dot16x2: Word, 2, true;
    /// Both halves shift by the second operand, which must be a constant below 16.
    Shl16x2: Word, 2, false;
    UShr16x2: Word, 2, false;
    UAddSaturate8x4: Word, 2, true;
    /// Byte `i` of the result is the first operand's byte that byte `i` of the second names: 0 to 3,
    /// or 0x80 for zero. The second operand must be a constant.
    ShuffleBytes: Word, 2, false;
}

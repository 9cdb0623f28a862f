//! Vector operations that Cranelift IR lacks, or has only in a slow form.
//!
//! At 256 and 512 bits each is a call to a declared function that the wide code generator expands in
//! place. At 128 bits [`crate::narrow`] spells it out.
//!
//! Below, `w` is a register of 32-bit integers, `f` of floats and `d` of doubles; `m` is a `w` whose
//! lanes are all ones or all zeros; `p` is an `i64` address. Memory need not be aligned.

use cranelift_codegen::ir::{self, UserExternalName, types};

use crate::Width;

macro_rules! intrinsics {
    ($($(#[$doc:meta])* $name:ident: $parameters:literal -> $result:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Intrinsic {
            $($(#[$doc])* $name,)*
        }

        impl Intrinsic {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            /// A letter for each parameter's type, and one for the result's, if any.
            pub const fn letters(self) -> (&'static str, &'static str) {
                match self { $(Self::$name => ($parameters, $result),)* }
            }
        }
    };
}

intrinsics! {
    /// `(mask, then, otherwise)`.
    Select: "mww" -> "w";
    /// Bit `i` of the `i32` is lane `i`.
    MaskToBits: "m" -> "i";
    /// Bits above the lane count are ignored.
    BitsToMask: "i" -> "m";
    /// Each lane has its own count, which is below 32.
    ShiftLeft: "ww" -> "w";
    ShiftRightUnsigned: "ww" -> "w";
    ShiftRightSigned: "ww" -> "w";
    MulHighUnsigned: "ww" -> "w";
    MulHighSigned: "ww" -> "w";
    PopCount: "w" -> "w";
    LeadingZeros: "w" -> "w";
    /// These four are the shader IR's operations of the same names.
    UMulHigh16x2: "ww" -> "w";
    MulRound16x2: "ww" -> "w";
    Dot16x2: "ww" -> "w";
    /// `(bytes, selectors)` within each 128 bits; a selector is below 16, or has its top bit set to give zero.
    ShuffleBytes: "ww" -> "w";
    /// `(a, indices)` gives `a[index % lanes]`. Indices are often a `vconst`.
    Permute: "ww" -> "w";
    /// `(a, b, indices)` gives `(a ++ b)[index % (2 * lanes)]`. Indices are often a `vconst`.
    Permute2: "www" -> "w";

    /// `if a < b { a } else { b }`.
    MinFloat: "ff" -> "f";
    /// `if a > b { a } else { b }`.
    MaxFloat: "ff" -> "f";
    MinDouble: "dd" -> "d";
    MaxDouble: "dd" -> "d";
    /// Towards zero; a NaN or a value out of range gives `i32::MIN`.
    TruncFloatToWord: "f" -> "w";
    /// To nearest even; otherwise as `TruncFloatToWord`.
    RoundFloatToWord: "f" -> "w";
    /// From the low 16 bits of each lane; the high bits are ignored.
    HalfBitsToFloat: "w" -> "f";
    /// To nearest even, in the low 16 bits of each lane; the high bits are zero.
    FloatToHalfBits: "f" -> "w";
    /// Widens the lower or upper half of the lanes.
    LowerFloatsToDoubles: "f" -> "d";
    UpperFloatsToDoubles: "f" -> "d";
    /// Signed.
    LowerWordsToDoubles: "w" -> "d";
    UpperWordsToDoubles: "w" -> "d";
    /// `(lower, upper)`.
    DoublesToFloats: "dd" -> "f";
    /// `(lower, upper)`, as `TruncFloatToWord`.
    TruncDoublesToWords: "dd" -> "w";
    /// `(a lower, a upper, b lower, b upper)`. False for a NaN, but for `DoublesUnordered`.
    DoublesEqual: "dddd" -> "m";
    DoublesLess: "dddd" -> "m";
    DoublesLessEqual: "dddd" -> "m";
    DoublesUnordered: "dddd" -> "m";

    /// Lanes that are off read as zero and touch no memory.
    MaskedLoad: "pm" -> "w";
    /// Lanes that are off touch no memory.
    MaskedStore: "pwm" -> "";
    /// `(base, signed byte offsets, mask)`. Lanes that are off read as zero and touch no memory. The
    /// mask is often a `vconst` of all ones.
    Gather: "pwm" -> "w";
    /// As `Gather`, but of 64 bits for each of the lower or upper half of the lanes.
    GatherLowerPairs: "pwm" -> "w";
    GatherUpperPairs: "pwm" -> "w";
    /// `(base, signed byte offsets, values, mask)`, from the lowest lane to the highest.
    Scatter: "pwwm" -> "";
    /// One byte or two for every lane, consecutive in memory, zero-extended or truncated.
    LoadBytes: "p" -> "w";
    LoadHalves: "p" -> "w";
    StoreBytes: "pw" -> "";
    StoreHalves: "pw" -> "";
    /// A register's halves from or to two addresses. Only at 256 and 512 bits.
    LoadTwoPieces: "pp" -> "w";
    StoreTwoPieces: "ppw" -> "";
    /// A register's quarters from or to four addresses. Only at 512 bits.
    LoadFourPieces: "pppp" -> "w";
    StoreFourPieces: "ppppw" -> "";
    /// Nothing at 128 bits, since Cranelift has no such instruction.
    Prefetch: "p" -> "";
}

/// The namespace of the external names that stand for intrinsics.
const NAMESPACE: u32 = 1;

impl Intrinsic {
    pub fn external_name(self) -> UserExternalName {
        UserExternalName::new(NAMESPACE, self as u32)
    }

    /// The intrinsic that a `call` instruction's callee stands for.
    pub fn called(function: &ir::Function, callee: ir::FuncRef) -> Option<Self> {
        let ir::ExternalName::User(name) = function.dfg.ext_funcs[callee].name else {
            return None;
        };
        let name = &function.params.user_named_funcs()[name];
        Self::ALL.get(name.index as usize).copied().filter(|_| name.namespace == NAMESPACE)
    }

    pub(crate) fn type_for(letter: char, width: Width) -> ir::Type {
        match letter {
            'f' => width.floats(),
            'd' => width.doubles(),
            'p' => types::I64,
            'i' => types::I32,
            _ => width.words(),
        }
    }

    pub fn signature(self, width: Width) -> ir::Signature {
        let parameter = |letter| ir::AbiParam::new(Self::type_for(letter, width));
        let (parameters, result) = self.letters();
        let mut signature = ir::Signature::new(cranelift_codegen::isa::CallConv::SystemV);
        signature.params.extend(parameters.chars().map(parameter));
        signature.returns.extend(result.chars().map(parameter));
        signature
    }
}

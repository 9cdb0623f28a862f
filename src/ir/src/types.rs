//! The scalar types. Integers have a width and no sign; the operation carries the sign.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Type {
    pub const ALL: [Self; 8] =
        [Self::Bool, Self::I8, Self::I16, Self::I32, Self::I64, Self::F16, Self::F32, Self::F64];

    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The bits of a `u64` that a value of this type uses. The rest are always zero.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    #[inline]
    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// Whether optimising widens values of this type to 32 bits.
    #[inline]
    pub const fn is_narrow(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::F16)
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub const fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The integer type of the same width.
    pub const fn as_integer(self) -> Self {
        match self {
            Self::F16 => Self::I16,
            Self::F32 => Self::I32,
            Self::F64 => Self::I64,
            other => other,
        }
    }

    /// The float type of the same width, where there is one.
    pub const fn as_float(self) -> Self {
        match self {
            Self::I16 => Self::F16,
            Self::I32 => Self::F32,
            Self::I64 => Self::F64,
            other => other,
        }
    }

    /// How many 32-bit words a value takes in a private array or a call's arguments.
    pub const fn words(self) -> u32 {
        self.bits().div_ceil(32)
    }
}

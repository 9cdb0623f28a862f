//! The vector shape that a function is lowered for.

use cranelift_codegen::ir::{Type, types};

/// The family of CPUs that code is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    AArch64,
}

impl Architecture {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::AArch64 } else { Self::X86_64 };
}

/// The size of one vector register, and with it the instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    /// Cranelift's own back end, for SSE4.1 or NEON.
    Bits128,
    /// AVX2, FMA, F16C, BMI 1 and 2.
    Bits256,
    /// AVX-512 F, BW, CD, DQ and VL.
    Bits512,
}

impl Width {
    pub const ALL: [Self; 3] = [Self::Bits128, Self::Bits256, Self::Bits512];

    pub const fn bytes(self) -> u32 {
        match self {
            Self::Bits128 => 16,
            Self::Bits256 => 32,
            Self::Bits512 => 64,
        }
    }

    /// How many 32-bit lanes one register holds.
    pub const fn lanes(self) -> u32 {
        self.bytes() / 4
    }

    /// How many vector registers there are.
    pub const fn registers(self) -> u32 {
        match (Architecture::HOST, self) {
            (Architecture::X86_64, Self::Bits128 | Self::Bits256) => 16,
            _ => 32,
        }
    }

    /// The Cranelift type of a whole register of this element.
    pub fn vector_of(self, element: Type) -> Type {
        element.by(self.bytes() / element.bytes()).expect("Cranelift has types up to 256 lanes")
    }

    pub fn words(self) -> Type {
        self.vector_of(types::I32)
    }

    pub fn floats(self) -> Type {
        self.vector_of(types::F32)
    }

    pub fn doubles(self) -> Type {
        self.vector_of(types::F64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub width: Width,
    /// The lanes in a batch: a power of two from `width.lanes()` to [`Target::MAX_LANES`].
    pub lanes: u32,
}

impl Target {
    pub const MAX_LANES: u32 = cranepipe_ir::MOST_LANES;

    /// How many registers a varying 32-bit value takes.
    pub const fn parts(self) -> usize {
        (self.lanes / self.width.lanes()) as usize
    }
}

//! How floats are laid out in bits.

pub(crate) const FLOAT_FRACTION_BITS: u32 = 23;
pub(crate) const FLOAT_BIAS: u32 = 127;
pub(crate) const FLOAT_SIGN: u32 = 1 << 31;

/// Half floats share their exponent with the unsigned floats of 10 and 11 bits.
pub(crate) const HALF_EXPONENT_BITS: u32 = 5;
pub(crate) const HALF_BIAS: u32 = 15;
/// All but the sign.
pub(crate) const HALF_MAGNITUDE_BITS: u32 = 15;

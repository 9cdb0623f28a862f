//! How wide this CPU's vectors are, and how much of that width is to be used.

use crate::sync::Lazy;
use crate::{arch, setting};

/// Says why no code can be generated for this CPU, if that is so.
pub fn check_cpu() -> Result<(), String> {
    match arch::missing_feature() {
        Some(feature) => Err(format!(
            "this CPU lacks {feature}, which the driver needs; under QEMU, pass `-cpu host` or `-cpu max`"
        )),
        None => Ok(()),
    }
}

/// The size of this CPU's widest vectors, whatever the settings say: 16, 32 or 64.
///
/// On x86-64, 32 promises AVX2, FMA, F16C, BMI 1 and 2, LZCNT and POPCNT. 64 promises those, and
/// AVX-512 F, BW, CD, DQ and VL.
pub fn cpu_vector_bytes() -> u32 {
    arch::widest_vector_bytes()
}

/// [`cpu_vector_bytes`], capped by `CRANEPIPE_SIMD`.
#[inline]
pub fn vector_bytes() -> u32 {
    static BYTES: Lazy<u32> = Lazy::new(|| {
        let parse = |text: &str| text.parse().ok().filter(|bits| [128, 256, 512].contains(bits));
        let most_bits = setting("CRANEPIPE_SIMD", "128, 256 or 512", parse).unwrap_or(u32::MAX);
        cpu_vector_bytes().min(most_bits / u8::BITS)
    });
    *BYTES
}

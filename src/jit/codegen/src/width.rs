//! The vector widths that code can be generated for on this CPU.

use cranepipe_simd::Width;

/// The widest vectors that this CPU has, whatever the settings say.
pub fn cpu_width() -> Width {
    width_of(cranepipe_host::cpu_vector_bytes())
}

/// The widest vectors that this CPU has, capped by `CRANEPIPE_SIMD`.
pub fn host_width() -> Width {
    width_of(cranepipe_host::vector_bytes())
}

fn width_of(bytes: u32) -> Width {
    Width::ALL.into_iter().rfind(|width| width.bytes() <= bytes).unwrap_or(Width::Bits128)
}

//! `CRANEPIPE_SIMD` and `CRANEPIPE_DEBUG`, and what this CPU can run.

use std::sync::OnceLock;

use cranepipe_host::setting;
use cranepipe_simd::Width;

/// The words of `CRANEPIPE_DEBUG`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DebugSettings {
    /// Print each function's shader IR, after the passes.
    pub ir: bool,
    /// Print each function's Cranelift IR.
    pub clif: bool,
    /// Print each function's machine code.
    pub asm: bool,
    /// Name generated code for Linux `perf`.
    pub perf: bool,
    /// Print where the time went, at exit.
    pub stats: bool,
}

impl DebugSettings {
    fn parse(text: &str) -> Option<Self> {
        let mut settings = Self::default();
        for word in text.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            match word.to_ascii_lowercase().as_str() {
                "ir" => settings.ir = true,
                "clif" => settings.clif = true,
                "asm" => settings.asm = true,
                "perf" => settings.perf = true,
                "stats" => settings.stats = true,
                _ => return None,
            }
        }
        Some(settings)
    }
}

pub fn debug_settings() -> DebugSettings {
    const VALID: &str = "a comma-separated list of ir, clif, asm, perf and stats";
    static SETTINGS: OnceLock<DebugSettings> = OnceLock::new();
    *SETTINGS
        .get_or_init(|| setting("CRANEPIPE_DEBUG", VALID, DebugSettings::parse).unwrap_or_default())
}

/// The widest vectors that this CPU has, whatever the settings say.
pub fn cpu_width() -> Width {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        if has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt") {
            let has_512 = has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
            return if has_512 { Width::Bits512 } else { Width::Bits256 };
        }
    }
    Width::Bits128
}

/// The widest vectors that this CPU has, capped by `CRANEPIPE_SIMD`.
pub fn host_width() -> Width {
    static WIDTH: OnceLock<Width> = OnceLock::new();
    *WIDTH.get_or_init(|| {
        let named =
            |text: &str| Width::ALL.into_iter().find(|width| text.parse() == Ok(width.bytes() * 8));
        let cap = setting("CRANEPIPE_SIMD", "128, 256 or 512", named);
        cpu_width().min(cap.unwrap_or(Width::Bits512))
    })
}

/// Reads the settings now, so that a bad one is reported at start-up. Each is reported once.
pub fn check_settings() {
    host_width();
    if debug_settings().stats {
        crate::stats::report_at_exit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_words_may_have_spaces_and_capitals() {
        let expected = DebugSettings { ir: true, asm: true, ..Default::default() };
        assert_eq!(DebugSettings::parse("ir, ASM,"), Some(expected));
        assert_eq!(DebugSettings::parse("ir,assembly"), None);
    }
}

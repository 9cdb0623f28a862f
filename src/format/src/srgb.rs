//! The sRGB transfer function for 8-bit channels, exactly, by table.

use cranepipe_host::sync::Lazy;

/// Buckets of linear values are narrower than the steepest step, 1 / (255 * 12.92).
const BUCKETS: usize = 4096;

pub struct Tables {
    linear: [f32; 256],
    /// The least linear value that encodes to more than the index.
    thresholds: [f32; 256],
    /// The encoding of each bucket's lower bound.
    buckets: [u8; BUCKETS + 1],
}

/// The linear value of an encoded one in [0, 1].
pub fn exact_to_linear(encoded: f64) -> f64 {
    if encoded <= 0.04045 { encoded / 12.92 } else { libm::pow((encoded + 0.055) / 1.055, 2.4) }
}

pub fn tables() -> &'static Tables {
    static TABLES: Lazy<Tables> = Lazy::new(|| {
        let at = |code: f64| exact_to_linear(code / 255.0) as f32;
        let thresholds: [f32; 256] = std::array::from_fn(|code| at(code as f64 + 0.5));
        let encode = |value: f32| thresholds.partition_point(|&threshold| threshold <= value) as u8;
        Tables {
            linear: std::array::from_fn(|code| at(code as f64)),
            thresholds,
            buckets: std::array::from_fn(|bucket| encode(bucket as f32 / BUCKETS as f32)),
        }
    });
    &TABLES
}

impl Tables {
    #[inline]
    pub fn to_linear(&self, code: u8) -> f32 {
        self.linear[usize::from(code)]
    }

    /// The nearest code to `value`. NaN gives zero.
    #[inline]
    pub fn to_code(&self, value: f32) -> u8 {
        let value = value.clamp(0.0, 1.0);
        let code = self.buckets[(value * BUCKETS as f32) as usize];
        code + u8::from(value >= self.thresholds[usize::from(code)])
    }
}

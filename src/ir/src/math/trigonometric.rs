//! The circular functions and their inverses, in single precision.

use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, PI};

use super::{confine, odd_series, with_sign_of};
use crate::{Float, Int, Operand};

/// For `odd_series` on [-1.62, 1.62], a little over a quarter turn; error 8.3e-9. The last is then
/// raised by 1e-9, so that the peaks reach exactly one.
const SINE: [f32; 4] = [-0.166_666_58, 0.008_333_011, -0.000_198_054_04, 2.597_3e-6];
/// For `odd_series` on [-1, 1]; error 7.3e-7.
const ARCTANGENT: [f32; 6] =
    [-0.333_284_9, 0.198_978_74, -0.135_445_76, 0.084_841_04, -0.037_796_72, 0.008_106_369];
/// For `odd_series` on [-0.5, 0.5]; error 8.9e-8.
const ARCSINE: [f32; 4] = [0.166_655_8, 0.075_405_315, 0.040_034_983, 0.049_953_12];

/// 1.5 * 2^23, where singles are one apart. Adding it rounds to an integer, which then sits in the low
/// bits of the sum.
const ROUNDER: f64 = 12_582_912.0;
/// The part of pi that a single holds. The rest is subtracted separately, for precision.
const PI_HIGH: f64 = PI as f32 as f64;

/// `sin(x - half_turns * pi)`, negated if `parity` is odd.
fn reduced_sine<'b>(x: Float<'b>, half_turns: Float<'b>, parity: Int<'b>) -> Float<'b> {
    let rest = half_turns.mul_add(PI_HIGH - PI, half_turns.mul_add(-PI_HIGH, x));
    let signed = (rest.as_int() ^ (parity << 31)).as_float();
    // Past about ten million the reduction fails, but the result must stay in range.
    confine(odd_series(signed, &SINE), -1.0, 1.0)
}

pub fn sin(x: Float<'_>) -> Float<'_> {
    let rounded = x.mul_add(FRAC_1_PI, ROUNDER);
    reduced_sine(x, rounded - ROUNDER, rounded.as_int())
}

pub fn cos(x: Float<'_>) -> Float<'_> {
    let rounded = x.mul_add(FRAC_1_PI, 0.5) + ROUNDER;
    reduced_sine(x, rounded - ROUNDER - 0.5, rounded.as_int())
}

/// `asin(|x|)` for `|x|` up to a half, and otherwise half of `acos(|x|)`.
fn arcsine_core(x: Float<'_>) -> Float<'_> {
    let size = x.abs();
    odd_series(size.le(0.5).select(size, size.mul_add(-0.5, 0.5).sqrt()), &ARCSINE)
}

pub fn asin(x: Float<'_>) -> Float<'_> {
    let core = arcsine_core(x);
    with_sign_of(x.abs().le(0.5).select(core, core.mul_add(-2.0, FRAC_PI_2)), x)
}

pub fn acos(x: Float<'_>) -> Float<'_> {
    let core = with_sign_of(arcsine_core(x), x);
    let near_an_end = core.mul_add(2.0, x.lt(0.0).select(PI.like(x), 0.0));
    x.abs().le(0.5).select(FRAC_PI_2 - core, near_an_end)
}

pub fn atan(x: Float<'_>) -> Float<'_> {
    let size = x.abs();
    let steep = size.gt(1.0);
    let angle = odd_series(steep.select(1.0 / size, size), &ARCTANGENT);
    with_sign_of(steep.select(FRAC_PI_2 - angle, angle), x)
}

pub fn atan2<'b>(y: Float<'b>, x: Float<'b>) -> Float<'b> {
    let rise = y.abs();
    let run = x.abs();
    let steep = rise.gt(run);
    let slope = steep.select(run, rise) / steep.select(rise, run);
    // Two zeros, or two infinities, have no quotient.
    let slope = rise.eq(run).select(rise.gt(0.0).select(1.0.like(x), 0.0), slope);
    let angle = odd_series(slope, &ARCTANGENT);
    let angle = steep.select(FRAC_PI_2 - angle, angle);
    with_sign_of(x.as_int().signed_lt(0).select(PI - angle, angle), y)
}

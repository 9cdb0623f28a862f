//! Exponentials, logarithms, powers and the hyperbolic functions, in single precision.
//!
//! As on GPUs, a subnormal result of `exp2` is zero, and a subnormal counts as zero in `log2`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::{confine, odd_series, polynomial, with_sign_of};
use crate::{Float, Operand, Typed};

/// `2^x` on [0, 1]; error 8.2e-8.
const POWER_OF_TWO: [f32; 6] =
    [1.0, 0.693_151_3, 0.240_164_44, 0.055_799_913, 0.009_017_031, 0.001_867_13];
/// `log2(1 + x) / x` for `1 + x` between the square roots of a half and of two; error 1.7e-7.
const LOGARITHM: [f32; 8] = [
    1.442_694_9,
    -0.721_352_8,
    0.480_923_24,
    -0.360_239_62,
    0.287_098_7,
    -0.248_876_87,
    0.234_042_35,
    -0.145_811_65,
];

// Taylor's series for `odd_series`, used where the closed forms would cancel.
const SINH: [f32; 4] = [1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0, 1.0 / 362_880.0];
const TANH: [f32; 3] = [-1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0];
const ASINH: [f32; 3] = [-1.0 / 6.0, 3.0 / 40.0, -5.0 / 112.0];
const ATANH: [f32; 4] = [1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0];
/// Below this, `tanh`, `asinh` and `atanh` use their series.
const SMALL: f64 = 0.2;
/// Beyond this, one is lost beside a square, and the square may soon overflow.
const HUGE: f64 = 1e9;

const FRACTION_BITS: u32 = 23;
const BIAS: i32 = 127;
/// Constant whole exponents up to this are multiplied out.
const LARGEST_MULTIPLIED_EXPONENT: f32 = 64.0;
/// Scaling by two to this power makes any subnormal single a normal one.
const SUBNORMAL_SHIFT: f64 = 32.0;
/// Two to this power is the smallest single that is not subnormal.
const LOWEST_NORMAL_EXPONENT: f64 = -126.0;

/// `whole` is an integer from -127, which gives zero, to 128, which gives infinity.
fn power_of_two<'b>(whole: Float<'b>, fraction: Float<'b>) -> Float<'b> {
    polynomial(fraction, &POWER_OF_TWO)
        * ((whole.trunc_to_word() + BIAS) << FRACTION_BITS).as_float()
}

pub fn exp2(x: Float<'_>) -> Float<'_> {
    let x = confine(x, -127.0, 128.0);
    power_of_two(x.floor(), x - x.floor())
}

pub fn exp(x: Float<'_>) -> Float<'_> {
    // These are just far enough to give zero and infinity.
    let x = confine(x, -88.0, 89.0);
    let whole = (x * LOG2_E).floor();
    power_of_two(whole, x.mul_add(LOG2_E, -whole))
}

pub fn log2(x: Float<'_>) -> Float<'_> {
    let bits = x.as_int();
    // Splits `x` into a power of two and a factor between the square roots of a half and of two.
    let exponent = (bits - (FRAC_1_SQRT_2 as f32).to_bits()).signed_shr(FRACTION_BITS);
    let excess = (bits - (exponent << FRACTION_BITS)).as_float() - 1.0;
    let ordinary = excess.mul_add(polynomial(excess, &LOGARITHM), exponent.signed_to_f32());

    let smallest = f32::MIN_POSITIVE.to_bits();
    let infinity = f32::INFINITY.to_bits();
    // Infinity and NaN give themselves, and a negative number gives all ones, which is a NaN.
    let special = x
        .abs()
        .lt(f32::MIN_POSITIVE)
        .select(f32::NEG_INFINITY.like(x), (bits | bits.signed_shr(31)).as_float());
    (bits - smallest).lt(infinity - smallest).select(ordinary, special)
}

pub fn log(x: Float<'_>) -> Float<'_> {
    log2(x) * LN_2
}

/// `exp2` whose result may be subnormal.
pub fn gradual_exp2(x: Float<'_>) -> Float<'_> {
    let shifted = exp2(x + SUBNORMAL_SHIFT) * (-SUBNORMAL_SHIFT).exp2();
    x.lt(LOWEST_NORMAL_EXPONENT).select(shifted, exp2(x))
}

/// `log2` whose operand may be subnormal.
pub fn gradual_log2(x: Float<'_>) -> Float<'_> {
    let shifted = log2(x * SUBNORMAL_SHIFT.exp2()) - SUBNORMAL_SHIFT;
    x.lt(f32::MIN_POSITIVE).select(shifted, log2(x))
}

pub fn pow<'b>(x: Float<'b>, y: Float<'b>) -> Float<'b> {
    match constant(y) {
        Some(0.5) => x.sqrt(),
        Some(exponent) if is_multiplied_out(exponent.abs()) => {
            let power = multiply_out(x, exponent.abs() as u32);
            if exponent < 0.0 { 1.0 / power } else { power }
        }
        _ => signed_power(x, y, |base| exp2(y * log2(base))),
    }
}

/// A negative exponent is not multiplied out here: where the result is subnormal, its reciprocal
/// overflows.
pub fn gradual_pow<'b>(x: Float<'b>, y: Float<'b>) -> Float<'b> {
    match constant(y) {
        Some(exponent) if is_multiplied_out(exponent) => multiply_out(x, exponent as u32),
        _ => signed_power(x, y, |base| gradual_exp2(y * gradual_log2(base))),
    }
}

fn constant(x: Float<'_>) -> Option<f32> {
    x.builder().constant_of(x.value()).map(|bits| f32::from_bits(bits as u32))
}

fn is_multiplied_out(exponent: f32) -> bool {
    (0.0..=LARGEST_MULTIPLIED_EXPONENT).contains(&exponent) && exponent.fract() == 0.0
}

/// Squares and multiplies, from the exponent's highest bit down.
fn multiply_out(x: Float<'_>, exponent: u32) -> Float<'_> {
    let Some(highest_bit) = exponent.checked_ilog2() else {
        return 1.0.like(x);
    };
    let mut power = x;
    for bit in (0..highest_bit).rev() {
        power = power * power;
        if (exponent >> bit) & 1 == 1 {
            power = power * x;
        }
    }
    power
}

/// Extends `power_of`, which raises a positive base to `y`, to a negative one if `y` is a constant
/// whole number.
fn signed_power<'b>(
    x: Float<'b>,
    y: Float<'b>,
    power_of: impl Fn(Float<'b>) -> Float<'b>,
) -> Float<'b> {
    match constant(y).map(|exponent| exponent.abs() % 2.0) {
        Some(0.0) => power_of(x.abs()),
        Some(1.0) => with_sign_of(power_of(x.abs()), x),
        _ => power_of(x),
    }
}

pub fn sinh(x: Float<'_>) -> Float<'_> {
    let growth = exp(x.abs());
    x.abs()
        .lt(1.0)
        .select(odd_series(x, &SINH), with_sign_of(growth.mul_add(0.5, -0.5 / growth), x))
}

pub fn cosh(x: Float<'_>) -> Float<'_> {
    let growth = exp(x.abs());
    growth.mul_add(0.5, 0.5 / growth)
}

pub fn tanh(x: Float<'_>) -> Float<'_> {
    let size = 1.0 - 2.0 / (exp2(x.abs() * (2.0 * LOG2_E)) + 1.0);
    x.abs().lt(SMALL).select(odd_series(x, &TANH), with_sign_of(size, x))
}

/// `log(x + sqrt(radicand))`, where the radicand is within one of the square of `x`.
fn area<'b>(x: Float<'b>, radicand: Float<'b>) -> Float<'b> {
    let huge = x.gt(HUGE);
    log2(huge.select(x, x + radicand.sqrt())).mul_add(LN_2, huge.select(LN_2.like(x), 0.0))
}

pub fn asinh(x: Float<'_>) -> Float<'_> {
    x.abs()
        .lt(SMALL)
        .select(odd_series(x, &ASINH), with_sign_of(area(x.abs(), x.mul_add(x, 1.0)), x))
}

pub fn acosh(x: Float<'_>) -> Float<'_> {
    area(x, x.mul_add(x, -1.0))
}

pub fn atanh(x: Float<'_>) -> Float<'_> {
    let size = log2((1.0 + x.abs()) / (1.0 - x.abs())) * (0.5 * LN_2);
    x.abs().lt(SMALL).select(odd_series(x, &ATANH), with_sign_of(size, x))
}

//! Each expansion against the standard library in double precision. The builder folds an expansion
//! whose operands are constants.

use std::f32::consts::{FRAC_PI_2, PI};

use super::{Math, expand};
use crate::{Builder, Type, Typed};

fn compute(function: Math, args: &[f32]) -> f32 {
    let builder = Builder::new("test");
    let args: Vec<_> = args.iter().map(|&arg| builder.f32(arg).value()).collect();
    let result = builder.constant_of(expand(&builder, function, &args));
    f32::from_bits(result.expect("the expansion folds") as u32)
}

/// Points spread evenly by value, and then by bit pattern so that every magnitude is met.
fn points(low: f32, high: f32) -> impl Iterator<Item = f32> {
    const COUNT: u32 = 2000;
    let even = (0..=COUNT).map(move |step| low + (high - low) * (step as f32 / COUNT as f32));
    let scattered = (0..COUNT).map(|step| f32::from_bits(step.wrapping_mul(0x9e37_79b9)));
    even.chain(scattered).filter(move |x| x.is_normal() && (low..=high).contains(x))
}

fn ulp(exact: f64) -> f64 {
    let rounded = (exact as f32).abs();
    f64::from(rounded.next_up() - rounded)
}

/// `allowed` gets the argument and the exact result, and gives the absolute error.
fn check(
    function: Math,
    reference: fn(f64) -> f64,
    (low, high): (f32, f32),
    allowed: impl Fn(f64, f64) -> f64,
) {
    for x in points(low, high) {
        let exact = reference(x.into());
        let actual = compute(function, &[x]);
        let error = (f64::from(actual) - exact).abs();
        assert!(
            error <= allowed(x.into(), exact),
            "{function:?}({x:e}) is {actual:e}, not {exact:e}"
        );
    }
}

fn ulps(count: f64) -> impl Fn(f64, f64) -> f64 {
    move |_, exact| count * ulp(exact)
}

#[test]
fn circular_functions_are_accurate_far_beyond_one_turn() {
    for range in [(-PI, PI), (-1e5, 1e5)] {
        check(Math::Sin, f64::sin, range, |_, _| 2e-7);
        check(Math::Cos, f64::cos, range, |_, _| 2e-7);
    }
    check(Math::Sin, f64::sin, (-3.0, 3.0), ulps(3.0));
    check(Math::Tan, f64::tan, (-10.0, 10.0), ulps(6.0));
    for x in points(-1e38, 1e38) {
        assert!(
            compute(Math::Sin, &[x]).abs() <= 1.0 && compute(Math::Cos, &[x]).abs() <= 1.0,
            "at {x:e}"
        );
    }
}

#[test]
fn inverse_circular_functions_are_accurate() {
    check(Math::Asin, f64::asin, (-1.0, 1.0), ulps(5.0));
    check(Math::Acos, f64::acos, (-1.0, 1.0), ulps(5.0));
    check(Math::Atan, f64::atan, (-4.0, 4.0), ulps(14.0));
    check(Math::Atan, f64::atan, (-1e38, 1e38), ulps(14.0));
    for (y, x) in points(-9.0, 9.0).zip(points(-50.0, 50.0).map(|x| 7.0 * x.cos())) {
        let exact = f64::from(y).atan2(x.into());
        let error = (f64::from(compute(Math::Atan2, &[y, x])) - exact).abs();
        assert!(error <= 16.0 * ulp(exact), "atan2({y:e}, {x:e})");
    }
}

#[test]
fn exponentials_and_logarithms_meet_vulkans_bounds() {
    let growing = |x: f64, exact| (3.0 + 2.0 * x.abs()) * ulp(exact);
    check(Math::Exp, f64::exp, (-87.0, 88.7), growing);
    check(Math::Exp, f64::exp, (-1.0, 1.0), growing);
    check(Math::Exp2, f64::exp2, (-126.0, 127.99), ulps(3.0));
    check(Math::InverseSqrt, |x| 1.0 / x.sqrt(), (0.0, f32::MAX), ulps(2.0));
    for range in [(0.0, 4.0), (0.0, f32::MAX)] {
        let bound =
            |x, exact| if (0.5..=2.0).contains(&x) { 2f64.powi(-21) } else { 3.0 * ulp(exact) };
        check(Math::Log, f64::ln, range, bound);
        check(Math::Log2, f64::log2, range, bound);
    }
    for y in [-3.5, 0.0, 1.0 / 2.4, 0.5, 1.0, 2.2, 5.0, 16.0] {
        for x in points(0.01, 100.0) {
            let exact = f64::from(x).powf(y.into());
            assert!(
                (f64::from(compute(Math::Pow, &[x, y])) / exact - 1.0).abs() < 3e-6,
                "pow({x:e}, {y})"
            );
        }
    }
}

#[test]
fn a_constant_whole_exponent_takes_a_negative_base() {
    for function in [Math::Pow, Math::GradualPow] {
        for exponent in (-130..=130).chain([-1001, 1000]) {
            for x in [-1.0625_f32, -1.0, -0.96875, 1.03125] {
                let exact = f64::from(x).powi(exponent);
                let actual = compute(function, &[x, exponent as f32]);
                assert!(
                    (f64::from(actual) / exact - 1.0).abs() < 2e-5,
                    "{function:?}({x}, {exponent}) is {actual}"
                );
            }
        }
        assert_eq!(compute(function, &[-1.0, 1e30]), 1.0);
        assert_eq!(compute(function, &[-0.0, -3.0]), f32::NEG_INFINITY);
        assert_eq!(compute(function, &[0.0, 0.0]), 1.0);
    }
}

#[test]
fn the_gradual_functions_take_and_give_subnormals() {
    // The smallest single is 2^-149.
    let subnormal = |exponent: i32| f32::from_bits(1 << (exponent + 149));
    assert_eq!(compute(Math::GradualExp2, &[-140.0]), subnormal(-140));
    assert_eq!(compute(Math::GradualLog2, &[subnormal(-140)]), -140.0);
    assert_eq!(compute(Math::GradualPow, &[-(2f32.powi(45)), -3.0]), -subnormal(-135));
    assert_eq!(compute(Math::GradualPow, &[-(2f32.powi(-70)), 2.0]), subnormal(-140));
}

#[test]
fn hyperbolic_functions_keep_their_precision_near_zero_and_far_from_it() {
    for range in [(-2.0, 2.0), (-88.0, 88.0)] {
        check(Math::Sinh, f64::sinh, range, ulps(24.0));
        check(Math::Cosh, f64::cosh, range, ulps(24.0));
    }
    for range in [(-3.0, 3.0), (-1e38, 1e38)] {
        check(Math::Tanh, f64::tanh, range, ulps(12.0));
        check(Math::Asinh, f64::asinh, range, ulps(12.0));
    }
    check(Math::Acosh, f64::acosh, (1.1, 9.0), ulps(8.0));
    check(Math::Acosh, f64::acosh, (9.0, 1e38), ulps(4.0));
    check(Math::Atanh, f64::atanh, (-0.999, 0.999), ulps(12.0));
}

#[test]
fn special_arguments_give_exact_results() {
    const INFINITY: f32 = f32::INFINITY;
    let cases: &[(Math, &[f32], f32)] = &[
        (Math::Sin, &[0.0], 0.0),
        (Math::Sin, &[FRAC_PI_2], 1.0),
        (Math::Cos, &[0.0], 1.0),
        (Math::Cos, &[PI], -1.0),
        (Math::Acos, &[1.0], 0.0),
        (Math::Acos, &[-1.0], PI),
        (Math::Asin, &[-1.0], -FRAC_PI_2),
        (Math::Atan, &[INFINITY], FRAC_PI_2),
        (Math::Atan2, &[0.0, 0.0], 0.0),
        (Math::Atan2, &[0.0, -1.0], PI),
        (Math::Atan2, &[-2.0, 0.0], -FRAC_PI_2),
        (Math::Exp, &[0.0], 1.0),
        (Math::Exp, &[-INFINITY], 0.0),
        (Math::Exp, &[89.0], INFINITY),
        (Math::Exp2, &[10.0], 1024.0),
        (Math::Exp2, &[-200.0], 0.0),
        (Math::Exp2, &[INFINITY], INFINITY),
        (Math::Log, &[1.0], 0.0),
        (Math::Log, &[-0.0], -INFINITY),
        (Math::Log2, &[0.125], -3.0),
        (Math::Log2, &[INFINITY], INFINITY),
        (Math::Pow, &[0.0, 2.2], 0.0),
        (Math::Pow, &[1.0, 2.2], 1.0),
        (Math::Pow, &[-3.0, 2.0], 9.0),
        (Math::Tanh, &[-INFINITY], -1.0),
        (Math::Sinh, &[-INFINITY], -INFINITY),
        (Math::Cosh, &[0.0], 1.0),
        (Math::Acosh, &[1.0], 0.0),
        (Math::Atanh, &[1.0], INFINITY),
    ];
    for &(function, args, expected) in cases {
        assert_eq!(compute(function, args), expected, "{function:?}{args:?}");
    }
}

#[test]
fn a_nan_or_an_argument_outside_the_domain_gives_a_nan() {
    use Math::*;
    for function in [
        Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Exp, Exp2,
        Log, Log2, Pow,
    ] {
        assert!(compute(function, &[f32::NAN, 1.5]).is_nan(), "{function:?}");
    }
    for (function, x) in
        [(Sin, f32::INFINITY), (Asin, 1.5), (Log, -1.0), (Acosh, 0.5), (Atanh, 2.0)]
    {
        assert!(compute(function, &[x]).is_nan(), "{function:?}({x})");
    }
}

#[test]
fn results_have_the_operands_type() {
    let builder = Builder::new("test");
    let root = |ty| {
        builder.constant_of(expand(&builder, Math::InverseSqrt, &[builder.float_constant(ty, 3.0)]))
    };
    assert_eq!(root(Type::F64), Some((1.0 / 3f64.sqrt()).to_bits()));
    assert_eq!(root(Type::F16), Some(half::f16::from_f64(1.0 / 3f64.sqrt()).to_bits().into()));
}

//! Every exactly defined float operation at every width, against Rust's arithmetic.

use cranepipe_tests::*;
use half::f16;

use super::table::{Operation, check, operation};

pub fn encode(bits: u32, value: f64) -> u64 {
    match bits {
        16 => f16::from_f32(value as f32).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

pub fn decode(bits: u32, value: u64) -> f64 {
    match bits {
        16 => f16::from_bits(value as u16).into(),
        32 => f32::from_bits(value as u32).into(),
        _ => f64::from_bits(value),
    }
}

fn edge_values(bits: u32) -> Vec<u64> {
    let infinity = f64::INFINITY;
    let numbers = [
        0.0,
        -0.0,
        1.0,
        -1.5,
        2.5,
        0.1,
        -7.75,
        255.5,
        -129.0,
        40_000.0,
        3e9,
        -1e19,
        infinity,
        -infinity,
        f64::NAN,
    ];
    let subnormal = 3;
    let largest = encode(bits, infinity) - 1;
    numbers.into_iter().map(|number| encode(bits, number)).chain([subnormal, largest]).collect()
}

/// A double has over twice the digits of the others, so rounding its result again is harmless.
fn number(bits: u32, text: &str, compute: impl Fn(f64, f64, f64) -> f64 + 'static) -> Operation {
    partial(bits, text, move |a, b, c| Some(encode(bits, compute(a, b, c))))
}

fn partial(
    bits: u32,
    text: &str,
    compute: impl Fn(f64, f64, f64) -> Option<u64> + 'static,
) -> Operation {
    operation(text, move |[a, b, c]| compute(decode(bits, a), decode(bits, b), decode(bits, c)))
}

fn arithmetic(bits: u32) -> Vec<Operation> {
    let round = move |value| decode(bits, encode(bits, value));
    let glsl = |name: &str, compute: fn(f64) -> f64| {
        number(bits, &format!("%r = OpExtInst %T %glsl {name} %a"), move |a, _, _| compute(a))
    };
    // Which of two zeros is the lesser is left open, and for the plain forms so is a NaN.
    let extreme = |name: &'static str, compute: fn(f64, f64) -> f64| {
        partial(bits, &format!("%r = OpExtInst %T %glsl {name} %a %b"), move |a, b, _| {
            let is_open =
                (a == 0.0 && b == 0.0) || (name.starts_with('F') && (a.is_nan() || b.is_nan()));
            (!is_open).then(|| encode(bits, compute(a, b)))
        })
    };
    // Counts doublings from the smallest double, which is 2^-1074.
    let exponent = |a: f64| {
        let doublings = std::iter::successors(Some(f64::from_bits(1)), |power| Some(power * 2.0));
        doublings.take_while(|&power| power <= a.abs()).count() as i64 - 1074
    };
    let split = |part: u32, ty: &str| {
        format!(
            "$parts = OpExtInst %split{bits} %glsl FrexpStruct %a; %r = OpCompositeExtract {ty} $parts {part}"
        )
    };
    vec![
        number(bits, "%r = OpFAdd %T %a %b", |a, b, _| a + b),
        number(bits, "%r = OpFSub %T %a %b", |a, b, _| a - b),
        number(bits, "%r = OpFMul %T %a %b", |a, b, _| a * b),
        number(bits, "%r = OpFDiv %T %a %b", |a, b, _| a / b),
        number(bits, "%r = OpFNegate %T %a", |a, _, _| -a),
        number(bits, "%r = OpFRem %T %a %b", move |a, b, _| a - round(b * round(a / b).trunc())),
        number(bits, "%r = OpFMod %T %a %b", move |a, b, _| a - round(b * round(a / b).floor())),
        number(bits, "%r = OpExtInst %T %glsl Fma %a %b %c", move |a, b, c| match bits {
            // The standard library would call MinGW's, which rounds twice.
            32 => libm::fmaf(a as f32, b as f32, c as f32).into(),
            _ => libm::fma(a, b, c),
        }),
        number(
            bits,
            "%r = OpExtInst %T %glsl Step %a %b",
            |edge, x, _| if x < edge { 0.0 } else { 1.0 },
        ),
        glsl("FAbs", f64::abs),
        glsl("Floor", f64::floor),
        glsl("Ceil", f64::ceil),
        glsl("Trunc", f64::trunc),
        glsl("RoundEven", f64::round_ties_even),
        glsl("Fract", |a| a - a.floor()),
        glsl("Sqrt", f64::sqrt),
        glsl("FSign", |a| if a == 0.0 { a } else { a.signum() }),
        extreme("FMin", f64::min),
        extreme("FMax", f64::max),
        extreme("NMin", f64::min),
        extreme("NMax", f64::max),
        partial(bits, &split(1, "%s32"), move |a, _, _| {
            a.is_finite().then(|| if a == 0.0 { 0 } else { exponent(a) as u64 })
        }),
        partial(
            bits,
            &format!(
                "{}; $e = OpCompositeExtract %s32 $parts 1; %r = OpExtInst %T %glsl Ldexp $m $e",
                split(0, "%T").replace("%r", "$m")
            ),
            move |a, _, _| Some(encode(bits, a)),
        ),
        number(bits, "%r = OpExtInst %T %glsl Ldexp %a %7", |a, _, _| a * 128.0),
    ]
}

fn comparisons(bits: u32) -> Vec<Operation> {
    type Relation = fn(&f64, &f64) -> bool;
    let relations: [(&str, Relation); 6] = [
        ("Equal", f64::eq),
        ("NotEqual", f64::ne),
        ("LessThan", f64::lt),
        ("LessThanEqual", f64::le),
        ("GreaterThan", f64::gt),
        ("GreaterThanEqual", f64::ge),
    ];
    let mut operations = vec![
        partial(bits, "%r = OpIsNan %bool %a", |a, _, _| Some(a.is_nan().into())),
        partial(bits, "%r = OpIsInf %bool %a", |a, _, _| Some(a.is_infinite().into())),
    ];
    for (name, holds) in relations {
        for (order, if_nan) in [("Ord", false), ("Unord", true)] {
            operations.push(partial(
                bits,
                &format!("%r = OpF{order}{name} %bool %a %b"),
                move |a, b, _| {
                    Some(if a.is_nan() || b.is_nan() { if_nan } else { holds(&a, &b) }.into())
                },
            ));
        }
    }
    operations
}

/// Conversions to integers saturate, and a NaN gives zero, as the driver documents.
fn conversions(bits: u32) -> Vec<Operation> {
    let mut operations = Vec::new();
    for to in [8, 16, 32, 64] {
        let half = 1_i128 << (to - 1);
        operations.push(partial(bits, &format!("%r = OpConvertFToU %u{to} %a"), move |a, _, _| {
            Some((a as i128).clamp(0, 2 * half - 1) as u64)
        }));
        operations.push(partial(bits, &format!("%r = OpConvertFToS %s{to} %a"), move |a, _, _| {
            Some((a as i128).clamp(-half, half - 1) as u64)
        }));
        if to != 8 && to != bits {
            operations.push(partial(
                bits,
                &format!("%r = OpFConvert %f{to} %a"),
                move |a, _, _| Some(encode(to, a)),
            ));
        }
    }
    if bits == 32 {
        operations.push(number(bits, "%r = OpQuantizeToF16 %T %a", |a, _, _| {
            let half = f16::from_f32(a as f32);
            if half.is_normal() || !half.is_finite() { half.into() } else { 0f64.copysign(a) }
        }));
    }
    operations
}

fn check_every_width(table: fn(u32) -> Vec<Operation>) {
    at_each_width(|| {
        let gpu = gpu();
        for bits in [16, 32, 64] {
            check(&gpu, 'f', bits, &edge_values(bits), &table(bits));
        }
    });
}

#[test]
fn arithmetic_is_correctly_rounded_at_every_width() {
    check_every_width(arithmetic);
}

#[test]
fn comparisons_and_conversions_are_right_at_every_width() {
    check_every_width(|bits| comparisons(bits).into_iter().chain(conversions(bits)).collect());
}

#[test]
fn elementary_functions_agree_with_the_standard_library() {
    type Reference = fn(f32) -> f32;
    let functions: [(&str, Reference); 21] = [
        ("sin(9.0 * x)", |x| (9.0 * x).sin()),
        ("cos(9.0 * x)", |x| (9.0 * x).cos()),
        ("tan(x)", f32::tan),
        ("asin(x)", f32::asin),
        ("acos(x)", f32::acos),
        ("atan(4.0 * x)", |x| (4.0 * x).atan()),
        ("atan(x, -0.25)", |x| x.atan2(-0.25)),
        ("sinh(4.0 * x)", |x| (4.0 * x).sinh()),
        ("cosh(4.0 * x)", |x| (4.0 * x).cosh()),
        ("tanh(4.0 * x)", |x| (4.0 * x).tanh()),
        ("asinh(4.0 * x)", |x| (4.0 * x).asinh()),
        ("acosh(x + 3.0)", |x| (x + 3.0).acosh()),
        ("atanh(x)", f32::atanh),
        ("exp(8.0 * x)", |x| (8.0 * x).exp()),
        ("exp2(8.0 * x)", |x| (8.0 * x).exp2()),
        ("log(x + 1.0)", f32::ln_1p),
        ("log2(x + 1.0)", |x| (x + 1.0).log2()),
        ("pow(x + 1.0, 2.2)", |x| (x + 1.0).powf(2.2)),
        ("inversesqrt(x + 1.0)", |x| (x + 1.0).sqrt().recip()),
        ("degrees(x)", f32::to_degrees),
        ("radians(x)", f32::to_radians),
    ];
    let stores = (1..)
        .zip(&functions)
        .map(|(row, (call, _))| format!("numbers[{row} * 64 + index] = {call};\n"));
    let source = format!(
        "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer Numbers {{ float numbers[]; }};
        void main() {{ uint index = gl_LocalInvocationIndex; float x = numbers[index]; {} }}",
        stores.collect::<String>()
    );
    assert_same_bits_everywhere(|| {
        let mut numbers: Vec<f32> = (0..64).map(|index| (index as f32 - 31.5) / 32.0).collect();
        numbers.resize(64 * (functions.len() + 1), 0.0);
        gpu().compute(&glsl(COMPUTE, &source), [1; 3], &mut [&mut numbers]);
        for ((call, reference), results) in functions.iter().zip(numbers.chunks(64).skip(1)) {
            for (&x, &actual) in numbers.iter().zip(results) {
                assert!((actual / reference(x) - 1.0).abs() < 4e-6, "{call} at {x} is {actual}");
            }
        }
        bytemuck::cast_slice(&numbers).to_vec()
    });
}

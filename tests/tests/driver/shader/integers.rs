//! Every integer operation at every width, against 128-bit arithmetic.

use cranepipe_tests::*;

use super::floats::encode;
use super::table::{Operation, check, operation};

fn edge_values(bits: u32) -> Vec<u64> {
    let all = u64::MAX >> (64 - bits);
    let top = 1 << (bits - 1);
    let width = u64::from(bits);
    let values = [0, 1, 2, 7, width - 1, width, 31, 32, 33, top - 1, top, top + 1, all - 6, all];
    values
        .into_iter()
        .chain([0x0123_4567_89ab_cdef & all, 0xfedc_ba98_7654_3210_u64 >> (64 - bits)])
        .collect()
}

fn extend(bits: u32, value: u64) -> i128 {
    ((value << (64 - bits)) as i64 >> (64 - bits)).into()
}

fn unsigned(text: &str, compute: impl Fn(u128, u128, u128) -> u128 + 'static) -> Operation {
    operation(text, move |[a, b, c]| Some(compute(a.into(), b.into(), c.into()) as u64))
}

fn signed(
    bits: u32,
    text: &str,
    compute: impl Fn(i128, i128, i128) -> i128 + 'static,
) -> Operation {
    operation(text, move |[a, b, c]| {
        Some(compute(extend(bits, a), extend(bits, b), extend(bits, c)) as u64)
    })
}

/// Division by zero and shifts past the width have the values that the driver documents.
fn arithmetic(bits: u32) -> Vec<Operation> {
    let width = u128::from(bits);
    let second =
        |op: &str| format!("$pair = {op} %pair{bits} %a %b; %r = OpCompositeExtract %T $pair 1");
    vec![
        unsigned("%r = OpIAdd %T %a %b", |a, b, _| a + b),
        unsigned("%r = OpISub %S %a %b", |a, b, _| a.wrapping_sub(b)),
        unsigned("%r = OpIMul %T %a %b", |a, b, _| a * b),
        unsigned("%r = OpUDiv %T %a %b", |a, b, _| a.checked_div(b).unwrap_or(u128::MAX)),
        unsigned("%r = OpUMod %T %a %b", |a, b, _| a.checked_rem(b).unwrap_or(a)),
        signed(bits, "%r = OpSDiv %S %a %b", |a, b, _| a.checked_div(b).unwrap_or(-1)),
        signed(bits, "%r = OpSRem %S %a %b", |a, b, _| a.checked_rem(b).unwrap_or(a)),
        signed(bits, "%r = OpSMod %S %a %b", |a, b, _| if b == 0 { a } else { (a % b + b) % b }),
        signed(bits, "%r = OpSNegate %S %a", |a, _, _| -a),
        unsigned(&second("OpIAddCarry"), move |a, b, _| (a + b) >> bits),
        unsigned(&second("OpISubBorrow"), |a, b, _| (a < b).into()),
        unsigned(&second("OpUMulExtended"), move |a, b, _| (a * b) >> bits),
        signed(bits, &second("OpSMulExtended"), move |a, b, _| (a * b) >> bits),
        unsigned("%r = OpBitwiseAnd %T %a %b", |a, b, _| a & b),
        unsigned("%r = OpBitwiseOr %T %a %b", |a, b, _| a | b),
        unsigned("%r = OpBitwiseXor %S %a %b", |a, b, _| a ^ b),
        unsigned("%r = OpNot %S %a", |a, _, _| !a),
        unsigned("%r = OpShiftLeftLogical %T %a %b", move |a, b, _| a << (b % width)),
        unsigned("%r = OpShiftRightLogical %T %a %b_bits", move |a, b, _| a >> (b % width)),
        signed(bits, "%r = OpShiftRightArithmetic %T %a %b", move |a, b, _| {
            a >> b.rem_euclid(bits.into())
        }),
        unsigned(
            "$back = OpSNegate %T %b; $high = OpShiftLeftLogical %T %a %b; \
             $low = OpShiftRightLogical %T %a $back; %r = OpBitwiseOr %T $high $low",
            move |a, b, _| (a << (b % width)) | (a >> (width - b % width)),
        ),
        signed(bits, "%r = OpExtInst %T %glsl SAbs %a", |a, _, _| a.abs()),
        signed(bits, "%r = OpExtInst %T %glsl SSign %a", |a, _, _| a.signum()),
        signed(bits, "%r = OpExtInst %T %glsl SMin %a %b", |a, b, _| a.min(b)),
        signed(bits, "%r = OpExtInst %T %glsl SMax %a %b", |a, b, _| a.max(b)),
        signed(bits, "%r = OpExtInst %T %glsl SClamp %a %b %c", |a, b, c| a.max(b).min(c)),
        unsigned("%r = OpExtInst %T %glsl UMin %a %b", |a, b, _| a.min(b)),
        unsigned("%r = OpExtInst %T %glsl UMax %a %b", |a, b, _| a.max(b)),
        unsigned("%r = OpExtInst %T %glsl UClamp %a %b %c", |a, b, c| a.max(b).min(c)),
    ]
}

fn comparisons(bits: u32) -> Vec<Operation> {
    let logical = |op: &str| {
        format!("$x = OpULessThan %bool %a %b; $y = OpULessThan %bool %a %c; %r = {op} %bool $x $y")
    };
    vec![
        unsigned("%r = OpIEqual %bool %a %b", |a, b, _| (a == b).into()),
        unsigned("%r = OpINotEqual %bool %a %b", |a, b, _| (a != b).into()),
        unsigned("%r = OpULessThan %bool %a %b", |a, b, _| (a < b).into()),
        unsigned("%r = OpULessThanEqual %bool %a %b", |a, b, _| (a <= b).into()),
        unsigned("%r = OpUGreaterThan %bool %a %b", |a, b, _| (a > b).into()),
        unsigned("%r = OpUGreaterThanEqual %bool %a %b", |a, b, _| (a >= b).into()),
        signed(bits, "%r = OpSLessThan %bool %a %b", |a, b, _| (a < b).into()),
        signed(bits, "%r = OpSLessThanEqual %bool %a %b", |a, b, _| (a <= b).into()),
        signed(bits, "%r = OpSGreaterThan %bool %a %b", |a, b, _| (a > b).into()),
        signed(bits, "%r = OpSGreaterThanEqual %bool %a %b", |a, b, _| (a >= b).into()),
        unsigned(&logical("OpLogicalAnd"), |a, b, c| (a < b && a < c).into()),
        unsigned(&logical("OpLogicalOr"), |a, b, c| (a < b || a < c).into()),
        unsigned(&logical("OpLogicalEqual"), |a, b, c| ((a < b) == (a < c)).into()),
        unsigned(&logical("OpLogicalNotEqual"), |a, b, c| ((a < b) != (a < c)).into()),
        unsigned(
            "$x = OpIEqual %bool %a %c; $y = OpLogicalNot %bool $x; %r = OpSelect %T $y %a %b",
            |a, b, c| if a == c { b } else { a },
        ),
    ]
}

fn conversions(bits: u32) -> Vec<Operation> {
    // Rounding a long integer through a double would round twice.
    let to_float = |to: u32, value: i128| {
        if to == 32 { (value as f32).to_bits().into() } else { encode(to, value as f64) }
    };
    let mut operations = Vec::new();
    for to in [8, 16, 32, 64] {
        if to != bits {
            operations.push(unsigned(&format!("%r = OpUConvert %u{to} %a"), |a, _, _| a));
            operations.push(signed(bits, &format!("%r = OpSConvert %s{to} %a"), |a, _, _| a));
        }
        if to > 8 {
            operations.push(unsigned(&format!("%r = OpConvertUToF %f{to} %a"), move |a, _, _| {
                to_float(to, a as i128).into()
            }));
            operations.push(signed(
                bits,
                &format!("%r = OpConvertSToF %f{to} %a"),
                move |a, _, _| to_float(to, a).into(),
            ));
        }
    }
    operations
}

fn bit_fields(bits: u32) -> Vec<Operation> {
    let field = move |text: &str, compute: fn(u128, u128, u32, u32) -> u128| {
        operation(text, move |[a, b, c]| {
            let fits = u128::from(b) + u128::from(c) <= bits.into();
            fits.then(|| compute(a.into(), (!a).into(), b as u32, c as u32) as u64)
        })
    };
    let highest = |value: u128| value.checked_ilog2().map_or(u128::MAX, u128::from);
    vec![
        field("%r = OpBitFieldUExtract %T %a %b %c", |a, _, offset, count| {
            (a >> offset) % (1 << count)
        }),
        field("%r = OpBitFieldSExtract %T %a %b %c", |a, _, offset, count| {
            let value = (a >> offset) % (1 << count);
            if 2 * value >= 1 << count { value.wrapping_sub(1 << count) } else { value }
        }),
        field(
            "$not = OpNot %T %a; %r = OpBitFieldInsert %T %a $not %b %c",
            |a, insert, offset, count| {
                a - (((a >> offset) % (1 << count)) << offset) + ((insert % (1 << count)) << offset)
            },
        ),
        unsigned("%r = OpBitCount %u32 %a", |a, _, _| a.count_ones().into()),
        unsigned("%r = OpBitReverse %T %a", move |a, _, _| a.reverse_bits() >> (128 - bits)),
        unsigned("%r = OpExtInst %T %glsl FindILsb %a", |a, _, _| {
            if a == 0 { u128::MAX } else { a.trailing_zeros().into() }
        }),
        unsigned("%r = OpExtInst %T %glsl FindUMsb %a", move |a, _, _| highest(a)),
        signed(bits, "%r = OpExtInst %T %glsl FindSMsb %a", move |a, _, _| {
            highest(a.max(!a) as u128) as i128
        }),
    ]
}

fn check_every_width(gpu: &TestGpu, table: fn(u32) -> Vec<Operation>) {
    for bits in [8, 16, 32, 64] {
        check(gpu, 'u', bits, &edge_values(bits), &table(bits));
    }
}

#[test]
fn arithmetic_and_shifts_are_right_at_every_width() {
    at_each_width(|| check_every_width(&gpu(), arithmetic));
}

#[test]
fn comparisons_and_conversions_are_right_at_every_width() {
    at_each_width(|| {
        check_every_width(&gpu(), |bits| {
            comparisons(bits).into_iter().chain(conversions(bits)).collect()
        })
    });
}

/// Vulkan 1.3 has these only at 32 bits, so the validation layer is off.
#[test]
fn bit_fields_and_counts_are_right_at_every_width() {
    at_each_width(|| check_every_width(&gpu_without_validation(), bit_fields));
}

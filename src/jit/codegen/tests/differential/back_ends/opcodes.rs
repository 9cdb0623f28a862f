//! Cranelift's own scalar and vector opcodes.

use cranelift_codegen::ir::Opcode::{self, *};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use fastrand::Rng;

use super::kernel::{Form, Kernel, edgy_word, run, widths, without_payloads};

fn signed(value: u64, bits: u32) -> i128 {
    i128::from((value << (64 - bits)) as i64 >> (64 - bits))
}

pub fn holds(condition: IntCC, left: u64, right: u64, bits: u32) -> bool {
    let order = if condition == condition.unsigned() {
        left.cmp(&right)
    } else {
        signed(left, bits).cmp(&signed(right, bits))
    };
    match condition.unsigned() {
        IntCC::Equal => order.is_eq(),
        IntCC::NotEqual => order.is_ne(),
        IntCC::UnsignedLessThan => order.is_lt(),
        IntCC::UnsignedLessThanOrEqual => order.is_le(),
        IntCC::UnsignedGreaterThan => order.is_gt(),
        _ => order.is_ge(),
    }
}

/// Gives nothing where the instruction traps.
fn integer(opcode: Opcode, bits: u32, left: u64, right: u64) -> Option<u64> {
    let ones = u64::MAX >> (64 - bits);
    let count = right as u32 % bits;
    let signed_left = signed(left, bits);
    let signed_right = signed(right, bits);
    let result = match opcode {
        Iadd => left.wrapping_add(right),
        Isub => left.wrapping_sub(right),
        Imul => left.wrapping_mul(right),
        UaddSat => (left + right).min(ones),
        Umulhi => ((u128::from(left) * u128::from(right)) >> bits) as u64,
        Smulhi => ((signed_left * signed_right) >> bits) as u64,
        Udiv => left.checked_div(right)?,
        Sdiv => signed_left
            .checked_div(signed_right)
            .filter(|&quotient| quotient < 1 << (bits - 1))? as u64,
        Band => left & right,
        Bor => left | right,
        Bxor => left ^ right,
        Ishl => left << count,
        Ushr => left >> count,
        Sshr => (signed_left >> count) as u64,
        Umin => left.min(right),
        Umax => left.max(right),
        Smin => signed_left.min(signed_right) as u64,
        Smax => signed_left.max(signed_right) as u64,
        Bnot => !left,
        Clz => (left.leading_zeros() - (64 - bits)).into(),
        Ctz => left.trailing_zeros().min(bits).into(),
        _ => left.count_ones().into(),
    };
    Some(result & ones)
}

macro_rules! float {
    ($ty:ty, $opcode:expr, $args:expr) => {{
        let [left, right, addend] = $args.map(|bits| <$ty>::from_bits(bits as _));
        let result = match $opcode {
            Fadd => left + right,
            Fsub => left - right,
            Fmul => left * right,
            Fdiv => left / right,
            Fma => libm::Libm::<$ty>::fma(left, right, addend),
            Sqrt => left.sqrt(),
            Fneg => -left,
            Fabs => left.abs(),
            Floor => left.floor(),
            Ceil => left.ceil(),
            Trunc => left.trunc(),
            _ => left.round_ties_even(),
        };
        u64::from(result.to_bits())
    }};
}

fn apply(
    kernel: &mut Kernel<'_>,
    opcode: Opcode,
    ty: Type,
    [left, right, addend]: [Value; 3],
) -> Value {
    let writer = kernel.builder.ins();
    let (instruction, graph) = match opcode {
        Bnot | Clz | Ctz | Popcnt | Sqrt | Fneg | Fabs | Floor | Ceil | Trunc | Nearest => {
            writer.Unary(opcode, ty, left)
        }
        Fma => writer.Ternary(opcode, ty, left, right, addend),
        _ => writer.Binary(opcode, ty, left, right),
    };
    graph.first_result(instruction)
}

fn elements(words: &[u32], bits: u32) -> Vec<u64> {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let element =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
    bytes.chunks(bits as usize / 8).map(element).collect()
}

fn scalar_words(random: &mut Rng, ty: Type) -> Vec<u32> {
    let low = edgy_word(random);
    let high = [0, u32::MAX, edgy_word(random)][random.usize(..3)];
    [low, high][..ty.bytes() as usize / 4].to_vec()
}

#[test]
fn scalar_opcodes_match_plain_rust() {
    let opcodes = [
        Iadd, Isub, Imul, Umulhi, Smulhi, Udiv, Sdiv, Band, Bor, Bxor, Ishl, Ushr, Sshr, Umin,
        Umax, Smin, Smax, Bnot, Clz, Ctz, Popcnt,
    ];
    let mut random = Rng::with_seed(4);
    for width in widths().flat_map(|width| [width; 40]) {
        for (opcode, ty) in opcodes.iter().flat_map(|&opcode| [(opcode, I32), (opcode, I64)]) {
            let words = [(); 2].map(|()| scalar_words(&mut random, ty));
            let [left, right] = words.each_ref().map(|words| elements(words, ty.bits())[0]);
            let bits = ty.bits();
            let Some(result) = integer(opcode, bits, left, right) else { continue };
            let condition = IntCC::all()[random.usize(..10)];
            let actual = run(width, |kernel| {
                let [left, right] = words
                    .each_ref()
                    .map(|words| kernel.operand(ty, words, Form::random(&mut random)));
                let result = apply(kernel, opcode, ty, [left, right, right]);
                let low =
                    if ty == I64 { kernel.builder.ins().ireduce(I32, result) } else { result };
                let long =
                    if ty == I64 { result } else { kernel.builder.ins().uextend(I64, result) };
                let extended = kernel.builder.ins().sextend(I64, low);
                let test = kernel.builder.ins().icmp(condition, result, right);
                let results = [
                    long,
                    kernel.builder.ins().uextend(I64, test),
                    kernel.builder.ins().select(test, long, extended),
                ];
                for value in results {
                    kernel.give(value);
                }
            });
            let test = holds(condition, result, right, bits);
            let expected = [result, test.into(), if test { result } else { result as i32 as u64 }];
            assert_eq!(
                elements(&actual, 64),
                expected,
                "{opcode} and {condition} of {left:#x} and {right:#x} at {width:?}"
            );
        }
    }
}

#[test]
fn vector_opcodes_match_plain_rust() {
    let integers =
        [Iadd, Isub, Imul, Band, Bor, Bxor, Bnot, Ishl, Ushr, Sshr, Umin, Umax, Smin, Smax];
    let floats = [Fadd, Fsub, Fmul, Fdiv, Fma, Sqrt, Fneg, Fabs, Floor, Ceil, Trunc, Nearest];
    let integers = integers.iter().flat_map(|&opcode| [(opcode, I16), (opcode, I32)]);
    let floats = floats.iter().flat_map(|&opcode| [(opcode, F32), (opcode, F64)]);
    let mut random = Rng::with_seed(5);
    for (opcode, element) in integers.chain(floats).chain([(UaddSat, I8)]) {
        for width in widths().flat_map(|width| [width; 25]) {
            let ty = width.vector_of(element);
            let bits = element.bits();
            let is_shift = matches!(opcode, Ishl | Ushr | Sshr);
            let words =
                [0, 1, 2].map(|index| match (index == 1 && is_shift) || random.u8(..4) == 0 {
                    true => vec![edgy_word(&mut random); width.lanes() as usize],
                    false => (0..width.lanes()).map(|_| edgy_word(&mut random)).collect(),
                });
            let actual = run(width, |kernel| {
                let mut args = words
                    .each_ref()
                    .map(|words| kernel.operand(ty, words, Form::random(&mut random)));
                if is_shift {
                    args[1] = kernel.operand(I32, &words[1][..1], Form::random(&mut random));
                }
                let result = apply(kernel, opcode, ty, args);
                kernel.give(result);
            });
            let [left, right, addend] = words.each_ref().map(|words| elements(words, bits));
            let expected = (0..left.len()).map(|lane| match element {
                F32 => float!(f32, opcode, [left[lane], right[lane], addend[lane]]),
                F64 => float!(f64, opcode, [left[lane], right[lane], addend[lane]]),
                _ => integer(opcode, bits, left[lane], right[if is_shift { 0 } else { lane }])
                    .unwrap(),
            });
            let bytes: Vec<u8> = expected
                .flat_map(|value| value.to_le_bytes().into_iter().take(bits as usize / 8))
                .collect();
            let expected: Vec<u32> =
                bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
            assert_eq!(
                without_payloads(ty, &actual),
                without_payloads(ty, &expected),
                "{opcode}.{ty} of {words:x?}"
            );
        }
    }
}

#[test]
fn every_lane_can_be_extracted_and_splatted() {
    for width in widths() {
        let words: Vec<u32> = (100..100 + width.lanes()).collect();
        let actual = run(width, |kernel| {
            let vector = kernel.operand(width.words(), &words, Form::Memory);
            for lane in 0..width.lanes() {
                let scalar = kernel.builder.ins().extractlane(vector, lane as u8);
                let repeated = kernel.builder.ins().splat(width.words(), scalar);
                kernel.give(scalar);
                kernel.give(repeated);
            }
        });
        let expected = words.iter().flat_map(|&word| vec![word; words.len() + 1]);
        assert_eq!(actual, Vec::from_iter(expected), "{width:?}");
    }
}

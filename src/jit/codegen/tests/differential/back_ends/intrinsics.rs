//! Every intrinsic, with operands from memory, registers and constants.

use cranelift_codegen::ir::InstBuilder;
use cranepipe_codegen::Width;
use cranepipe_simd::Intrinsic::{self, *};
use fastrand::Rng;
use half::f16;

use super::kernel::{
    Form, Kernel, double_words, doubles, edgy_word, mask, run, widths, without_payloads,
};

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn truncated(value: f64) -> u32 {
    if value.trunc().abs() < 2f64.powi(31) { value as i32 as u32 } else { 1 << 31 }
}

fn expected(intrinsic: Intrinsic, args: &[Vec<u32>], lanes: usize) -> Vec<u32> {
    let left = &args[0];
    let right = &args[args.len().min(2) - 1];
    let each = |lane: &dyn Fn(usize) -> u32| (0..lanes).map(lane).collect::<Vec<_>>();
    let words = |word: &dyn Fn(u32, u32) -> u32| each(&|lane| word(left[lane], right[lane]));
    let floats = |word: &dyn Fn(f32, f32) -> u32| {
        words(&|left, right| word(f32::from_bits(left), f32::from_bits(right)))
    };
    let halves = |half: &dyn Fn(u16, u16) -> u16| {
        words(&|left, right| {
            u32::from(half(left as u16, right as u16))
                | u32::from(half((left >> 16) as u16, (right >> 16) as u16)) << 16
        })
    };
    let product = |left: u16, right: u16| i32::from(left as i16) * i32::from(right as i16);
    let all =
        doubles(&args.iter().filter(|arg| arg.len() > 1).flatten().copied().collect::<Vec<_>>());
    let compare =
        |test: fn(f64, f64) -> bool| each(&|lane| mask(test(all[lane], all[lane + lanes])));
    let pick = |first: fn(f64, f64) -> bool| {
        double_words(
            all.iter()
                .zip(&all[lanes / 2..])
                .map(|(&left, &right)| if first(left, right) { left } else { right }),
        )
    };
    let widened = |half: usize, widen: fn(u32) -> f64| {
        double_words(left[half * lanes / 2..][..lanes / 2].iter().map(|&word| widen(word)))
    };
    match intrinsic {
        Select => each(&|lane| if left[lane] != 0 { right[lane] } else { args[2][lane] }),
        MaskToBits => vec![each(&|lane| left[lane] & 1 << lane).into_iter().sum()],
        BitsToMask => each(&|lane| mask(left[0] >> lane & 1 == 1)),
        ShiftLeft => words(&|left, right| left << right),
        ShiftRightUnsigned => words(&|left, right| left >> right),
        ShiftRightSigned => words(&|left, right| (left as i32 >> right) as u32),
        MulHighUnsigned => {
            words(&|left, right| ((u64::from(left) * u64::from(right)) >> 32) as u32)
        }
        MulHighSigned => {
            words(&|left, right| ((i64::from(left as i32) * i64::from(right as i32)) >> 32) as u32)
        }
        PopCount => words(&|left, _| left.count_ones()),
        LeadingZeros => words(&|left, _| left.leading_zeros()),
        UMulHigh16x2 => halves(&|left, right| ((u32::from(left) * u32::from(right)) >> 16) as u16),
        MulRound16x2 => halves(&|left, right| ((product(left, right) + 0x4000) >> 15) as u16),
        Dot16x2 => words(&|left, right| {
            product(left as u16, right as u16)
                .wrapping_add(product((left >> 16) as u16, (right >> 16) as u16)) as u32
        }),
        ShuffleBytes => each(&|lane| {
            let block = bytes(&left[lane / 4 * 4..][..4]);
            u32::from_le_bytes(
                right[lane]
                    .to_le_bytes()
                    .map(|at| if at < 128 { block[usize::from(at % 16)] } else { 0 }),
            )
        }),
        Permute => each(&|lane| left[right[lane] as usize % lanes]),
        Permute2 => {
            each(&|lane| args[args[2][lane] as usize / lanes % 2][args[2][lane] as usize % lanes])
        }
        MinFloat => floats(&|left, right| if left < right { left } else { right }.to_bits()),
        MaxFloat => floats(&|left, right| if left > right { left } else { right }.to_bits()),
        MinDouble => pick(|left, right| left < right),
        MaxDouble => pick(|left, right| left > right),
        TruncFloatToWord => floats(&|left, _| truncated(left.into())),
        RoundFloatToWord => floats(&|left, _| truncated(left.round_ties_even().into())),
        HalfBitsToFloat => words(&|left, _| f16::from_bits(left as u16).to_f32_const().to_bits()),
        FloatToHalfBits => floats(&|left, _| f16::from_f32_const(left).to_bits().into()),
        LowerFloatsToDoubles => widened(0, |word| f32::from_bits(word).into()),
        UpperFloatsToDoubles => widened(1, |word| f32::from_bits(word).into()),
        LowerWordsToDoubles => widened(0, |word| (word as i32).into()),
        UpperWordsToDoubles => widened(1, |word| (word as i32).into()),
        DoublesToFloats => each(&|lane| (all[lane] as f32).to_bits()),
        TruncDoublesToWords => each(&|lane| truncated(all[lane])),
        DoublesEqual => compare(|left, right| left == right),
        DoublesLess => compare(|left, right| left < right),
        DoublesLessEqual => compare(|left, right| left <= right),
        DoublesUnordered => compare(|left, right| left.is_nan() || right.is_nan()),
        _ => panic!("{intrinsic:?} has no model"),
    }
}

fn random_mask(random: &mut Rng, lanes: usize) -> Vec<u32> {
    let bits = [0, u32::MAX, random.u32(..), random.u32(..)][random.usize(..4)];
    (0..lanes).map(|lane| mask(bits >> lane & 1 == 1)).collect()
}

#[test]
fn arithmetic_intrinsics_match_plain_rust() {
    let mut random = Rng::with_seed(1);
    for &intrinsic in Intrinsic::ALL.iter().filter(|each| !each.letters().0.contains('p')) {
        for width in widths().flat_map(|width| [width; 60]) {
            let lanes = width.lanes() as usize;
            let signature = intrinsic.signature(width);
            let mut args: Vec<Vec<u32>> = (intrinsic.letters().0.chars())
                .map(|letter| match letter {
                    'm' => random_mask(&mut random, lanes),
                    'i' => vec![random.u32(..)],
                    _ if random.u8(..8) == 0 => vec![edgy_word(&mut random); lanes],
                    _ => (0..lanes).map(|_| edgy_word(&mut random)).collect(),
                })
                .collect();
            if matches!(intrinsic, ShiftLeft | ShiftRightUnsigned | ShiftRightSigned) {
                for count in &mut args[1] {
                    *count %= 32;
                }
            }
            if intrinsic == ShuffleBytes {
                args[1].iter_mut().for_each(|selectors| *selectors &= 0x8f8f_8f8f);
            }
            if args.len() == 4 && random.bool() {
                args[2] = args[0].clone();
            }
            let actual = run(width, |kernel| {
                let operands = args.iter().zip(&signature.params);
                let operands = operands.map(|(arg, parameter)| {
                    kernel.operand(parameter.value_type, arg, Form::random(&mut random))
                });
                let operands: Vec<_> = operands.collect();
                let result = kernel.intrinsic(intrinsic, &operands).unwrap();
                kernel.give(result);
            });
            let [actual, expected] = [actual, expected(intrinsic, &args, lanes)]
                .map(|words| without_payloads(signature.returns[0].value_type, &words));
            assert_eq!(actual, expected, "{intrinsic:?} at {width:?} of {args:x?}");
        }
    }
}

/// Indices that move each bit of the lane number somewhere, as transposes and swaps do.
fn regular_indices(random: &mut Rng, lanes: u32) -> Vec<u32> {
    let mut sources: Vec<u32> = (0..=lanes.ilog2()).collect();
    for _ in 0..random.u8(..3) {
        let count = sources.len();
        match random.u8(..3) {
            0 => sources.swap(random.usize(..count), random.usize(..count)),
            1 => sources[random.usize(..count)] = random.u32(..count as u32),
            _ => sources.rotate_right(1),
        }
    }
    if random.u8(..6) == 0 {
        sources = [1, 9].into_iter().chain(2..lanes.ilog2()).chain([0]).collect();
    }
    let flipped = random.u32(..) & random.u32(..);
    let index =
        |lane: u32| sources.iter().rev().fold(0, |index, source| index << 1 | lane >> source & 1);
    (0..lanes).map(|lane| index(lane) ^ flipped).collect()
}

#[test]
fn regular_permutations_move_each_lane_where_the_indices_say() {
    let mut random = Rng::with_seed(2);
    for width in widths().flat_map(|width| [width; 1500]) {
        let lanes = width.lanes();
        let indices = regular_indices(&mut random, lanes);
        let actual = run(width, |kernel| {
            let [left, right] = [0, lanes].map(|first| {
                kernel.operand(width.words(), &Vec::from_iter(first..first + lanes), Form::Memory)
            });
            let indices = kernel.operand(width.words(), &indices, Form::Constant);
            let results = [
                kernel.intrinsic(Permute, &[left, indices]),
                kernel.intrinsic(Permute2, &[left, right, indices]),
            ];
            for result in results {
                kernel.give(result.unwrap());
            }
        });
        let expected =
            [lanes, 2 * lanes].map(|count| indices.iter().map(move |index| index % count));
        assert_eq!(actual, Vec::from_iter(expected.into_iter().flatten()), "{width:?}");
    }
}

/// For each run of bytes that a memory intrinsic moves: its offset in memory and in the register,
/// and its length.
fn moves(
    intrinsic: Intrinsic,
    offsets: &[i32],
    mask: &[u32],
    pieces: usize,
) -> Vec<(i32, usize, usize)> {
    let lanes = mask.len();
    let one = |lane: usize| {
        let at = lane as i32;
        let piece = lanes * 4 / pieces;
        let is_on = mask[lane] != 0;
        let half = lane / (lanes / 2);
        match intrinsic {
            MaskedLoad | MaskedStore => is_on.then_some((at * 4, lane * 4, 4)),
            Gather | Scatter => is_on.then_some((offsets[lane], lane * 4, 4)),
            GatherLowerPairs => (is_on && half == 0).then_some((offsets[lane], lane * 8, 8)),
            GatherUpperPairs => {
                (is_on && half == 1).then_some((offsets[lane], lane * 8 % (lanes * 4), 8))
            }
            LoadBytes | StoreBytes => Some((at, lane * 4, 1)),
            LoadHalves | StoreHalves => Some((at * 2, lane * 4, 2)),
            _ => (lane < pieces).then_some((at * -33, lane * piece, piece)),
        }
    };
    (0..lanes).filter_map(one).collect()
}

#[test]
fn memory_intrinsics_move_only_the_bytes_of_their_lanes() {
    const MIDDLE: i32 = 129;
    let mut random = Rng::with_seed(3);
    for &intrinsic in
        Intrinsic::ALL.iter().filter(|&&each| each.letters().0.contains('p') && each != Prefetch)
    {
        let letters = intrinsic.letters().0;
        let is_load = !intrinsic.letters().1.is_empty();
        let pieces = letters.matches('p').count();
        let fits = |width: &Width| pieces * 16 <= width.bytes() as usize;
        for width in widths().filter(fits).flat_map(|width| [width; 40]) {
            let lanes = width.lanes() as usize;
            let mask = random_mask(&mut random, lanes);
            // A lane that is off would fault.
            let offsets =
                mask.iter().map(|&lane| if lane == 0 { i32::MIN } else { random.i32(-40..40) });
            let offsets: Vec<i32> = offsets.collect();
            let [memory, values] =
                [64, lanes].map(|count| Vec::from_iter((0..count).map(|_| random.u32(..))));
            let write = |kernel: &mut Kernel<'_>| {
                let (base, start) = match is_load {
                    true => (kernel.input, kernel.place(&memory)),
                    false => (kernel.output, kernel.reserve(memory.len())),
                };
                let address = |piece| {
                    kernel.builder.ins().iadd_imm_s(base, i64::from(start + MIDDLE - piece * 33))
                };
                let mut args: Vec<_> = (0..pieces as i32).map(address).collect();
                let has_offsets =
                    matches!(intrinsic, Gather | GatherLowerPairs | GatherUpperPairs | Scatter);
                let offsets = offsets.iter().map(|&offset| offset as u32).collect();
                for (words, is_taken) in
                    [(&offsets, has_offsets), (&values, !is_load), (&mask, letters.ends_with('m'))]
                {
                    args.extend(
                        is_taken.then(|| {
                            kernel.operand(width.words(), words, Form::random(&mut random))
                        }),
                    );
                }
                if let Some(result) = kernel.intrinsic(intrinsic, &args) {
                    kernel.give(result);
                }
            };
            let actual = bytes(&run(width, write));
            let mut expected = vec![0; actual.len()];
            for (offset, in_register, length) in moves(intrinsic, &offsets, &mask, pieces) {
                let in_memory = (MIDDLE + offset) as usize;
                let (source, from, to) = if is_load {
                    (&memory, in_memory, in_register)
                } else {
                    (&values, in_register, in_memory)
                };
                expected[to..][..length].copy_from_slice(&bytes(source)[from..][..length]);
            }
            assert_eq!(actual, expected, "{intrinsic:?} at {width:?}");
        }
    }
}

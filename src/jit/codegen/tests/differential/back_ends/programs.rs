//! Random loops of masks, selections and arithmetic, where one instruction folds in another and
//! registers run out.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{BlockArg, InstBuilder, Value};
use cranepipe_simd::Intrinsic;
use fastrand::Rng;

use super::kernel::{Form, Kernel, edgy_word, mask, run, widths};
use super::opcodes::holds;

const TRIPS: usize = 3;

/// Operands count back from the latest word, or from the latest mask.
#[derive(Clone, Copy)]
struct Step {
    kind: u8,
    variant: usize,
    operands: [usize; 3],
    constant: u32,
}

/// Words and masks.
type Values<T> = [Vec<T>; 2];

impl Step {
    fn random(random: &mut Rng) -> Self {
        let operands =
            [(); 3].map(|()| if random.bool() { random.usize(..2) } else { random.usize(..60) });
        Self {
            kind: random.u8(..17),
            variant: random.usize(..60),
            operands,
            constant: edgy_word(random),
        }
    }

    fn pick<T: Clone>(&self, values: &[T]) -> [T; 3] {
        self.operands.map(|back| values[values.len() - 1 - back % values.len()].clone())
    }

    /// Which of the two lists the result joins.
    fn list(&self) -> usize {
        usize::from(self.kind >= 10)
    }

    fn evaluate(&self, values: &Values<Vec<u32>>) -> Vec<u32> {
        let [left, right, third] = self.pick(&values[0]);
        let [mask_left, mask_right, mask_third] = self.pick(&values[1]);
        let logic = |left: u32, right: u32| {
            [left & right, left | right, left ^ right, !left, left & !right][self.variant % 5]
        };
        let signed =
            |word: u32, bit: usize| word as i32 as f32 * [1.0, -1.0][self.variant >> bit & 1];
        let lane = |lane: usize| {
            let [left, right, third] = [left[lane], right[lane], third[lane]];
            let all_lanes = mask(mask_left.iter().all(|&lane| lane != 0));
            let any_lane = mask(mask_left.iter().any(|&lane| lane != 0));
            let [mask_left, mask_right, mask_third] =
                [mask_left[lane], mask_right[lane], mask_third[lane]];
            let [float_left, float_right] = [left, right].map(f32::from_bits);
            match self.kind {
                0 => left.wrapping_add(right),
                1 | 2 => logic(left, right),
                3 => mask_left & left | !mask_left & right,
                4 => mask_left & left,
                5 | 6 => self.constant,
                7 => libm::fmaf(signed(left, 0), signed(right, 1), signed(third, 2)).to_bits(),
                8 => left.rotate_left(self.variant as u32 % 31 + 1),
                9 => {
                    [any_lane, all_lanes][self.variant % 2] & left
                        | ![any_lane, all_lanes][self.variant % 2] & right
                }
                10 | 11 => {
                    mask(holds(IntCC::all()[self.variant % 10], left.into(), right.into(), 32))
                }
                12 => mask(
                    [
                        float_left == float_right,
                        float_left < float_right,
                        float_left <= float_right,
                        float_left.is_nan() || float_right.is_nan(),
                    ][self.variant % 4],
                ),
                13 => mask_left & mask_right | !mask_left & mask_third,
                _ => logic(mask_left, mask_right),
            }
        };
        (0..left.len()).map(lane).collect()
    }

    fn write(&self, kernel: &mut Kernel<'_>, values: &Values<Value>) -> Value {
        let [left, right, third] = self.pick(&values[0]);
        let [mask_left, mask_right, mask_third] = self.pick(&values[1]);
        let words = kernel.width.words();
        let floats = kernel.width.floats();
        let builder = &mut kernel.builder;
        let mut logic = |left, right| match self.variant % 5 {
            0 => builder.ins().band(left, right),
            1 => builder.ins().bor(left, right),
            2 => builder.ins().bxor(left, right),
            3 => builder.ins().bnot(left),
            _ => builder.ins().band_not(left, right),
        };
        match self.kind {
            1 | 2 => logic(left, right),
            14.. => logic(mask_left, mask_right),
            0 => builder.ins().iadd(left, right),
            3 => kernel.intrinsic(Intrinsic::Select, &[mask_left, left, right]).unwrap(),
            4 => builder.ins().band(mask_left, left),
            5 | 6 => {
                let scalar = kernel.operand(
                    I32,
                    &[self.constant],
                    [Form::Memory, Form::Constant][self.variant % 2],
                );
                kernel.builder.ins().splat(words, scalar)
            }
            7 => {
                let [left, right, third] =
                    [(left, 0), (right, 1), (third, 2)].map(|(word, bit)| {
                        let float = builder.ins().fcvt_from_sint(floats, word);
                        if self.variant >> bit & 1 == 1 { builder.ins().fneg(float) } else { float }
                    });
                let result = builder.ins().fma(left, right, third);
                kernel.cast(result, words)
            }
            8 => {
                let count = self.variant as i64 % 31 + 1;
                let high = builder.ins().ishl_imm_u(left, count);
                let low = builder.ins().ushr_imm_u(left, 32 - count);
                builder.ins().bor(high, low)
            }
            9 => {
                let test = if self.variant % 2 == 1 {
                    builder.ins().vall_true(mask_left)
                } else {
                    builder.ins().vany_true(mask_left)
                };
                builder.ins().select(test, left, right)
            }
            10 | 11 => builder.ins().icmp(IntCC::all()[self.variant % 10], left, right),
            12 => {
                let conditions = [
                    FloatCC::Equal,
                    FloatCC::LessThan,
                    FloatCC::LessThanOrEqual,
                    FloatCC::Unordered,
                ];
                let [left, right] = [left, right].map(|word| kernel.cast(word, floats));
                kernel.builder.ins().fcmp(conditions[self.variant % 4], left, right)
            }
            _ => kernel.intrinsic(Intrinsic::Select, &[mask_left, mask_right, mask_third]).unwrap(),
        }
    }
}

/// The latest `count` words and masks.
fn latest<T: Clone>(values: &Values<T>, count: usize) -> Values<T> {
    values.each_ref().map(|list| list[list.len() - count..].to_vec())
}

fn write_loop(kernel: &mut Kernel<'_>, initial: &Values<Vec<u32>>, steps: &[Step]) {
    let ty = kernel.width.words();
    let count = initial[0].len();
    let trips = kernel.builder.ins().iconst(I32, TRIPS as i64);
    let loaded: Vec<_> =
        initial.iter().flatten().map(|words| kernel.operand(ty, words, Form::Memory)).collect();
    let args = |values: &[Value], trips| {
        Vec::from_iter(values.iter().chain([&trips]).map(|&value| BlockArg::from(value)))
    };
    let [head, end] = [(); 2].map(|()| kernel.builder.create_block());
    kernel.builder.ins().jump(head, &args(&loaded, trips));
    kernel.builder.switch_to_block(head);
    let mut values =
        [(); 2].map(|()| (0..count).map(|_| kernel.builder.append_block_param(head, ty)).collect());
    let trips = kernel.builder.append_block_param(head, I32);
    for step in steps {
        let value = step.write(kernel, &values);
        values[step.list()].push(value);
    }
    let kept = latest(&values, count).concat();
    let trips = kernel.builder.ins().iadd_imm_s(trips, -1);
    kernel.builder.ins().brif(trips, head, &args(&kept, trips), end, &[]);
    kernel.builder.switch_to_block(end);
    for value in kept {
        kernel.give(value);
    }
}

#[test]
fn random_loops_match_plain_rust() {
    for (seed, width) in (0..).zip(widths().flat_map(|width| [width; 300])) {
        let mut random = Rng::with_seed(seed);
        let (count, length) = match seed {
            // Enough for the fast register allocator.
            301 | 601 => (200, 100_000),
            _ if seed % 8 == 0 => (40, 300),
            _ => (3, random.usize(4..40)),
        };
        let steps: Vec<_> = (0..length).map(|_| Step::random(&mut random)).collect();
        let mut values: Values<Vec<u32>> = [false, true].map(|is_mask| {
            let mut lane =
                |_| if is_mask { mask(random.u8(..8) > 0) } else { edgy_word(&mut random) };
            (0..count).map(|_| (0..width.lanes()).map(&mut lane).collect()).collect()
        });
        let actual = run(width, |kernel| write_loop(kernel, &values, &steps));
        for _ in 0..TRIPS {
            for step in &steps {
                let value = step.evaluate(&values);
                values[step.list()].push(value);
            }
            values = latest(&values, count);
        }
        assert_eq!(actual, values.concat().concat(), "seed {seed} at {width:?}");
    }
}

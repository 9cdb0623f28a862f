//! Spells out each intrinsic for Cranelift's own 128-bit back end.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I16X8, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{
    Endianness, InstBuilder, InstructionData, MemFlagsData, Opcode, StackSlotData, StackSlotKey,
    StackSlotKind, Type, Value,
};
use cranelift_frontend::FunctionBuilder;

use crate::Intrinsic;

const MEMORY: MemFlagsData = MemFlagsData::new().with_notrap();
/// Marks the stack slot that lanes that are off read and write instead of memory.
const NOWHERE: u64 = 1;

const FLOAT_FRACTION_BITS: i64 = 23;
const FLOAT_BIAS: u32 = 127;
const FLOAT_QUIET_NAN: u32 = 0x7fc0_0000;
/// How many more bits of fraction a float has than a half, and how much larger its exponent's bias is.
const EXTRA_FRACTION_BITS: i64 = 13;
const EXTRA_BIAS: u32 = 112;
const HALF_SIGN: u32 = 0x8000;
const HALF_FRACTION: u32 = 0x3ff;
const HALF_INFINITY: u32 = 0x7c00;
const HALF_QUIET_NAN: u32 = 0x7e00;

/// Writes an intrinsic at the builder's position, and gives its result, if it has one.
pub(crate) fn expand(
    builder: &mut FunctionBuilder,
    intrinsic: Intrinsic,
    args: &[Value],
) -> Option<Value> {
    let mut narrow = Narrow { builder };
    let result = narrow.expand(intrinsic, args)?;
    let ty = match intrinsic.letters().1 {
        "i" => I32,
        "f" => F32X4,
        "d" => F64X2,
        _ => I32X4,
    };
    Some(narrow.cast(result, ty))
}

impl Intrinsic {
    /// Writes this intrinsic in Cranelift's own 128-bit instructions.
    pub fn spell_out(self, builder: &mut FunctionBuilder, args: &[Value]) -> Option<Value> {
        expand(builder, self, args)
    }
}

struct Narrow<'a, 'b> {
    builder: &'a mut FunctionBuilder<'b>,
}

/// Writes one instruction, whose arguments may write others first.
macro_rules! ins {
    ($narrow:ident.$opcode:ident($first:expr)) => {{
        let first = $first;
        $narrow.builder.ins().$opcode(first)
    }};
    ($narrow:ident.$opcode:ident($first:expr, $second:expr)) => {{
        let first = $first;
        let second = $second;
        $narrow.builder.ins().$opcode(first, second)
    }};
    ($narrow:ident.$opcode:ident($first:expr, $second:expr, $third:expr)) => {{
        let first = $first;
        let second = $second;
        let third = $third;
        $narrow.builder.ins().$opcode(first, second, third)
    }};
}

impl Narrow<'_, '_> {
    fn expand(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Option<Value> {
        use Intrinsic::*;
        let a = args[0];
        let b = args[args.len().min(2) - 1];
        Some(match intrinsic {
            Select => ins!(self.blendv(a, b, args[2])),
            MaskToBits => ins!(self.vhigh_bits(I32, a)),
            BitsToMask => {
                let own_bit = self.words([1, 2, 4, 8]);
                let isolated = ins!(self.band(ins!(self.splat(I32X4, a)), own_bit));
                ins!(self.icmp(IntCC::Equal, isolated, own_bit))
            }
            ShiftLeft => {
                // Multiplies by 2^count, which is made as a float by adding to the exponent of 1.0.
                let exponent =
                    ins!(self.iadd(ins!(self.ishl_imm_u(b, FLOAT_FRACTION_BITS)), self.float(1.0)));
                ins!(self.imul(a, ins!(self.x86_cvtt2dq(I32X4, self.cast(exponent, F32X4)))))
            }
            ShiftRightUnsigned | ShiftRightSigned => self.by_lane(I32X4, |this, lane| {
                let [value, count] = [a, b].map(|vector| ins!(this.extractlane(vector, lane)));
                match intrinsic {
                    ShiftRightSigned => ins!(this.sshr(value, count)),
                    _ => ins!(this.ushr(value, count)),
                }
            }),
            MulHighUnsigned | MulHighSigned => {
                let products = self.widened_products(a, b, intrinsic == MulHighSigned);
                self.shuffle(products, [1, 3, 5, 7])
            }
            PopCount => {
                let per_byte = ins!(self.popcnt(self.cast(a, I8X16)));
                // The product's top byte is the sum of the four bytes.
                let sums = ins!(self.imul(self.cast(per_byte, I32X4), self.word(0x0101_0101)));
                ins!(self.ushr_imm_u(sums, 24))
            }
            LeadingZeros => self.leading_zeros(a),
            UMulHigh16x2 => {
                let [a, b] = [a, b].map(|value| self.cast(value, I16X8));
                let products = self.widened_products(a, b, false);
                self.shuffle_bytes(products, |byte| byte / 2 * 4 + 2 + byte % 2)
            }
            MulRound16x2 => ins!(self.x86_pmulhrsw(self.cast(a, I16X8), self.cast(b, I16X8))),
            Dot16x2 => {
                let [a, b] = [a, b].map(|value| self.cast(value, I16X8));
                let [low, high] = self.widened_products(a, b, true);
                ins!(self.iadd_pairwise(low, high))
            }
            ShuffleBytes => ins!(self.x86_pshufb(self.cast(a, I8X16), self.cast(b, I8X16))),
            Permute => self.permute([a, a], b),
            Permute2 => self.permute([a, b], args[2]),

            MinFloat | MinDouble => self.first_if_less([a, b], [a, b]),
            MaxFloat | MaxDouble => self.first_if_less([a, b], [b, a]),
            TruncFloatToWord => ins!(self.x86_cvtt2dq(I32X4, a)),
            RoundFloatToWord => ins!(self.x86_cvtt2dq(I32X4, ins!(self.nearest(a)))),
            HalfBitsToFloat => self.half_to_float(a),
            FloatToHalfBits => self.float_to_half(a),
            LowerFloatsToDoubles => ins!(self.fvpromote_low(a)),
            UpperFloatsToDoubles => {
                let upper = self.shuffle([a, a], [2, 3, 2, 3]);
                ins!(self.fvpromote_low(self.cast(upper, F32X4)))
            }
            LowerWordsToDoubles => ins!(self.fcvt_from_sint(F64X2, ins!(self.swiden_low(a)))),
            UpperWordsToDoubles => {
                let upper = self.shuffle([a, a], [2, 3, 2, 3]);
                ins!(self.fcvt_from_sint(F64X2, ins!(self.swiden_low(upper))))
            }
            DoublesToFloats => {
                let halves = [a, b].map(|half| ins!(self.fvdemote(half)));
                self.shuffle(halves, [0, 1, 4, 5])
            }
            TruncDoublesToWords => self.truncate_doubles([a, b]),
            DoublesEqual => self.compare_doubles(FloatCC::Equal, args),
            DoublesLess => self.compare_doubles(FloatCC::LessThan, args),
            DoublesLessEqual => self.compare_doubles(FloatCC::LessThanOrEqual, args),
            DoublesUnordered => self.compare_doubles(FloatCC::Unordered, args),

            MaskedLoad | MaskedStore => {
                let offsets = self.words([0, 4, 8, 12]);
                return match *args {
                    [base, mask] => Some(self.gather(base, offsets, mask, I32X4, 0)),
                    _ => self.expand(Scatter, &[a, offsets, b, args[2]]),
                };
            }
            Gather => self.gather(a, b, args[2], I32X4, 0),
            GatherLowerPairs => self.gather(a, b, args[2], I64X2, 0),
            GatherUpperPairs => self.gather(a, b, args[2], I64X2, 2),
            Scatter => {
                for lane in 0..4 {
                    let address = self.lane_address(a, b, args[3], lane);
                    let value = ins!(self.extractlane(args[2], lane));
                    self.builder.ins().store(MEMORY, value, address, 0);
                }
                return None;
            }
            LoadBytes => {
                let bytes =
                    ins!(self.scalar_to_vector(I32X4, self.builder.ins().load(I32, MEMORY, a, 0)));
                ins!(self.uwiden_low(ins!(self.uwiden_low(self.cast(bytes, I8X16)))))
            }
            LoadHalves => ins!(self.uload16x4(MEMORY, a, 0)),
            StoreBytes | StoreHalves => {
                let (size, ty) = if intrinsic == StoreBytes { (1, I32X4) } else { (2, I64X2) };
                let packed = self.shuffle_bytes([b, b], |byte| byte / size % 4 * 4 + byte % size);
                let value = ins!(self.extractlane(self.cast(packed, ty), 0));
                self.builder.ins().store(MEMORY, value, a, 0);
                return None;
            }
            LoadTwoPieces | StoreTwoPieces | LoadFourPieces | StoreFourPieces => {
                unreachable!("a 128-bit register is one piece")
            }
        })
    }

    fn cast(&mut self, value: Value, ty: Type) -> Value {
        if self.builder.func.dfg.value_type(value) == ty {
            return value;
        }
        ins!(self.bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), value))
    }

    fn words(&mut self, words: [u32; 4]) -> Value {
        let bytes = words.map(u32::to_le_bytes);
        ins!(
            self.vconst(I32X4, self.builder.func.dfg.constants.insert(bytes.as_flattened().into()))
        )
    }

    fn word(&mut self, word: u32) -> Value {
        self.words([word; 4])
    }

    /// A float's bits.
    fn float(&mut self, float: f32) -> Value {
        self.word(float.to_bits())
    }

    fn double(&mut self, double: f64) -> Value {
        let [low, high] = [0, 32].map(|shift| (double.to_bits() >> shift) as u32);
        let words = self.words([low, high, low, high]);
        self.cast(words, F64X2)
    }

    fn known_words(&self, value: Value) -> Option<[u32; 4]> {
        let dfg = &self.builder.func.dfg;
        match dfg.insts[dfg.value_def(value).inst()?] {
            InstructionData::Unary { opcode: Opcode::Bitcast, arg } => self.known_words(arg),
            InstructionData::UnaryConst { constant_handle, .. } => {
                let (words, _) = dfg.constants.get(constant_handle).as_slice().as_chunks();
                Some(std::array::from_fn(|lane| u32::from_le_bytes(words[lane])))
            }
            _ => None,
        }
    }

    fn by_lane(&mut self, ty: Type, mut scalar: impl FnMut(&mut Self, u8) -> Value) -> Value {
        let first = ins!(self.scalar_to_vector(ty, scalar(self, 0)));
        (1..ty.lane_count() as u8)
            .fold(first, |so_far, lane| ins!(self.insertlane(so_far, scalar(self, lane), lane)))
    }

    fn shuffle_bytes(&mut self, values: [Value; 2], source: impl Fn(usize) -> usize) -> Value {
        let sources: [u8; 16] = std::array::from_fn(|byte| source(byte) as u8);
        let sources = self.builder.func.dfg.immediates.push(sources.as_slice().into());
        let bytes =
            ins!(self.shuffle(self.cast(values[0], I8X16), self.cast(values[1], I8X16), sources));
        self.cast(bytes, I32X4)
    }

    fn shuffle(&mut self, values: [Value; 2], sources: [u32; 4]) -> Value {
        self.shuffle_bytes(values, |byte| sources[byte / 4] as usize * 4 + byte % 4)
    }

    fn permute(&mut self, values: [Value; 2], indices: Value) -> Value {
        let has_one_source = values[0] == values[1];
        if let Some(indices) = self.known_words(indices) {
            return self
                .shuffle(values, indices.map(|index| index % if has_one_source { 4 } else { 8 }));
        }
        // Each index becomes the numbers of its word's four bytes.
        let starts =
            ins!(self.imul(ins!(self.band(indices, self.word(3))), self.word(0x0404_0404)));
        let selectors = ins!(self.iadd(starts, self.word(0x0302_0100)));
        let [first, second] = values.map(|value| {
            let bytes = ins!(self.x86_pshufb(self.cast(value, I8X16), self.cast(selectors, I8X16)));
            self.cast(bytes, I32X4)
        });
        if has_one_source {
            return first;
        }
        // Bit 2 of the index, copied to every bit.
        let picks_second = ins!(self.sshr_imm_u(ins!(self.ishl_imm_u(indices, 29)), 31));
        ins!(self.blendv(picks_second, second, first))
    }

    /// The double-length products of the lower and the upper lanes.
    fn widened_products(&mut self, a: Value, b: Value, is_signed: bool) -> [Value; 2] {
        [false, true].map(|is_upper| {
            let [a, b] = [a, b].map(|value| match (is_signed, is_upper) {
                (true, false) => ins!(self.swiden_low(value)),
                (true, true) => ins!(self.swiden_high(value)),
                (false, false) => ins!(self.uwiden_low(value)),
                (false, true) => ins!(self.uwiden_high(value)),
            });
            ins!(self.imul(a, b))
        })
    }

    /// Reads the exponent of the value as a float, having cleared a bit so that it cannot round up.
    fn leading_zeros(&mut self, value: Value) -> Value {
        let sparse = ins!(self.band_not(value, ins!(self.ushr_imm_u(value, 8))));
        let float = ins!(self.fcvt_from_sint(F32X4, sparse));
        let sign_and_exponent = ins!(self.ushr_imm_u(self.cast(float, I32X4), FLOAT_FRACTION_BITS));
        let zeros = ins!(self.isub(self.word(FLOAT_BIAS + 31), sign_and_exponent));
        ins!(self.smin(ins!(self.smax(zeros, self.word(0))), self.word(32)))
    }

    /// Cranelift makes one instruction of exactly this shape.
    fn first_if_less(&mut self, [first, second]: [Value; 2], [left, right]: [Value; 2]) -> Value {
        let is_less = ins!(self.fcmp(FloatCC::LessThan, left, right));
        ins!(self.bitselect(
            self.cast(is_less, self.builder.func.dfg.value_type(first)),
            first,
            second
        ))
    }

    fn where_greater(&mut self, value: Value, limit: u32, then: Value, otherwise: Value) -> Value {
        let is_greater = ins!(self.icmp(IntCC::SignedGreaterThan, value, self.word(limit)));
        ins!(self.blendv(is_greater, then, otherwise))
    }

    /// Multiplying by 2^112 moves the exponent's bias, and normalises a denormal.
    fn half_to_float(&mut self, half: Value) -> Value {
        let magnitude = ins!(self.band(half, self.word(HALF_SIGN - 1)));
        let shifted = ins!(self.ishl_imm_u(magnitude, EXTRA_FRACTION_BITS));
        let scale = self.word((FLOAT_BIAS + EXTRA_BIAS) << FLOAT_FRACTION_BITS);
        let finite = ins!(self.fmul(self.cast(shifted, F32X4), self.cast(scale, F32X4)));
        let finite = self.cast(finite, I32X4);
        let infinity = self.float(f32::INFINITY);
        let quiet_nan = ins!(self.bor(shifted, self.word(FLOAT_QUIET_NAN)));
        let number = self.where_greater(magnitude, HALF_INFINITY - 1, infinity, finite);
        let unsigned = self.where_greater(magnitude, HALF_INFINITY, quiet_nan, number);
        let sign = ins!(self.band(ins!(self.ishl_imm_u(half, 16)), self.float(-0.0)));
        ins!(self.bor(unsigned, sign))
    }

    fn float_to_half(&mut self, float: Value) -> Value {
        let bits = self.cast(float, I32X4);
        let magnitude = ins!(self.band(bits, self.word(0x7fff_ffff)));
        // The last place of a float near 0.5 is worth the same as that of a denormal half, so adding
        // 0.5 does the rounding.
        let one_half = self.float(0.5);
        let aligned = ins!(self.fadd(self.cast(magnitude, F32X4), self.cast(one_half, F32X4)));
        let denormal = ins!(self.isub(self.cast(aligned, I32X4), one_half));
        let truncated = ins!(self.ushr_imm_u(magnitude, EXTRA_FRACTION_BITS));
        let is_odd = ins!(self.band(truncated, self.word(1)));
        // Just under half of the last place, plus one if that place is odd, rounds ties to even.
        let under_half_place: u32 = (1 << (EXTRA_FRACTION_BITS - 1)) - 1;
        let adjustment = under_half_place.wrapping_sub(EXTRA_BIAS << FLOAT_FRACTION_BITS);
        let rebiased = ins!(self.iadd(magnitude, self.word(adjustment)));
        let normal = ins!(self.ushr_imm_u(ins!(self.iadd(rebiased, is_odd)), EXTRA_FRACTION_BITS));
        let normal = ins!(self.umin(normal, self.word(HALF_INFINITY)));
        let payload = ins!(self.band(truncated, self.word(HALF_FRACTION)));
        let quiet_nan = ins!(self.bor(payload, self.word(HALF_QUIET_NAN)));
        let smallest_normal = (EXTRA_BIAS + 1) << FLOAT_FRACTION_BITS;
        let number = self.where_greater(magnitude, smallest_normal - 1, normal, denormal);
        let unsigned = self.where_greater(magnitude, f32::INFINITY.to_bits(), quiet_nan, number);
        let sign = ins!(self.band(ins!(self.ushr_imm_u(bits, 16)), self.word(HALF_SIGN)));
        ins!(self.bor(unsigned, sign))
    }

    /// Adding 1.5 * 2^52 to a whole number leaves it in the low bits.
    fn truncate_doubles(&mut self, halves: [Value; 2]) -> Value {
        let limit = self.double(-f64::from(i32::MIN));
        let offset = self.double((3u64 << 51) as f64);
        let fits =
            halves.map(|half| ins!(self.fcmp(FloatCC::LessThan, ins!(self.fabs(half)), limit)));
        let words = halves.map(|half| ins!(self.fadd(ins!(self.trunc(half)), offset)));
        let [fits, words] = [fits, words].map(|pair| self.shuffle(pair, [0, 2, 4, 6]));
        ins!(self.blendv(fits, words, self.word(1 << 31)))
    }

    fn compare_doubles(&mut self, condition: FloatCC, args: &[Value]) -> Value {
        let halves = [0, 1].map(|half| ins!(self.fcmp(condition, args[half], args[half + 2])));
        self.shuffle(halves, [0, 2, 4, 6])
    }

    /// A lane that is off gets an address on the stack, which saves a branch.
    fn lane_address(&mut self, base: Value, offsets: Value, mask: Value, lane: u8) -> Value {
        let offset = match self.known_words(offsets) {
            Some(offsets) => ins!(self.iconst(I64, i64::from(offsets[usize::from(lane)] as i32))),
            None => ins!(self.sextend(I64, ins!(self.extractlane(offsets, lane)))),
        };
        let address = ins!(self.iadd(base, offset));
        if self.known_words(mask).is_some_and(|mask| mask[usize::from(lane)] != 0) {
            return address;
        }
        let key = StackSlotKey::new(NOWHERE);
        let found =
            self.builder.func.sized_stack_slots.iter().find(|(_, slot)| slot.key == Some(key));
        let slot = found.map(|(slot, _)| slot).unwrap_or_else(|| {
            // Room for the widest element, aligned to its size.
            let slot = StackSlotData::new_with_key(StackSlotKind::ExplicitSlot, 8, 3, key);
            self.builder.create_sized_stack_slot(slot)
        });
        let is_on = ins!(self.band_imm_u(ins!(self.vhigh_bits(I32, mask)), 1i64 << lane));
        ins!(self.select(is_on, address, ins!(self.stack_addr(I64, slot, 0))))
    }

    fn gather(&mut self, base: Value, offsets: Value, mask: Value, ty: Type, first: u8) -> Value {
        let loaded = self.by_lane(ty, |this, lane| {
            let address = this.lane_address(base, offsets, mask, first + lane);
            this.builder.ins().load(ty.lane_type(), MEMORY, address, 0)
        });
        if self.known_words(mask) == Some([u32::MAX; 4]) {
            return loaded;
        }
        let lanes = [0, 0, 1, 1].map(|lane| u32::from(first) + lane);
        let mask = if ty == I32X4 { mask } else { self.shuffle([mask, mask], lanes) };
        ins!(self.band(self.cast(loaded, I32X4), mask))
    }
}

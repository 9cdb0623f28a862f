//! Spells out each intrinsic for Cranelift's own 128-bit back end.

mod memory;
mod neon;
mod sse;
mod stand_in;

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32X4, F64X2, I8X16, I16X8, I32, I32X4};
use cranelift_codegen::ir::{
    Endianness, InstBuilder, InstructionData, MemFlagsData, Opcode, Type, Value,
};
use cranelift_frontend::FunctionBuilder;
pub use stand_in::replace_stand_ins;

use crate::{Architecture, Intrinsic};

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

use ins;

impl Narrow<'_, '_> {
    fn expand(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Option<Value> {
        use Intrinsic::*;
        let a = args[0];
        let b = args[args.len().min(2) - 1];
        Some(match intrinsic {
            Select => self.select(a, b, args[2]),
            MaskToBits => ins!(self.vhigh_bits(I32, a)),
            BitsToMask => {
                let own_bit = self.words([1, 2, 4, 8]);
                let isolated = ins!(self.band(ins!(self.splat(I32X4, a)), own_bit));
                ins!(self.icmp(IntCC::Equal, isolated, own_bit))
            }
            MulHighUnsigned | MulHighSigned => {
                let products = self.widened_products(a, b, intrinsic == MulHighSigned);
                self.shuffle(products, [1, 3, 5, 7])
            }
            UMulHigh16x2 => {
                let [a, b] = [a, b].map(|value| self.cast(value, I16X8));
                let products = self.widened_products(a, b, false);
                self.shuffle_bytes(products, |byte| byte / 2 * 4 + 2 + byte % 2)
            }
            Dot16x2 => {
                let [a, b] = [a, b].map(|value| self.cast(value, I16X8));
                let [low, high] = self.widened_products(a, b, true);
                ins!(self.iadd_pairwise(low, high))
            }
            ShuffleBytes => self.pick_bytes(a, b),
            Permute => self.permute([a, a], b),
            Permute2 => self.permute([a, b], args[2]),

            MinFloat | MinDouble => self.first_if_less([a, b], [a, b]),
            MaxFloat | MaxDouble => self.first_if_less([a, b], [b, a]),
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

            MaskedLoad | MaskedStore | Gather | GatherLowerPairs | GatherUpperPairs | Scatter
            | LoadBytes | LoadHalves | StoreBytes | StoreHalves => {
                return self.access_memory(intrinsic, args);
            }
            Prefetch => return None,
            LoadTwoPieces | StoreTwoPieces | LoadFourPieces | StoreFourPieces => {
                unreachable!("a 128-bit register is one piece")
            }

            ShiftLeft | ShiftRightUnsigned | ShiftRightSigned | PopCount | LeadingZeros
            | MulRound16x2 | TruncFloatToWord | RoundFloatToWord | HalfBitsToFloat
            | FloatToHalfBits => match Architecture::HOST {
                Architecture::X86_64 => self.with_sse(intrinsic, a, b),
                Architecture::AArch64 => self.with_neon(intrinsic, a, b),
            },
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

    fn select(&mut self, mask: Value, then: Value, otherwise: Value) -> Value {
        match Architecture::HOST {
            Architecture::X86_64 => ins!(self.blendv(mask, then, otherwise)),
            Architecture::AArch64 => ins!(self.bitselect(mask, then, otherwise)),
        }
    }

    /// Each selector is below 16, or has its top bit set to give zero.
    fn pick_bytes(&mut self, value: Value, selectors: Value) -> Value {
        let [value, selectors] = [value, selectors].map(|each| self.cast(each, I8X16));
        let bytes = match Architecture::HOST {
            Architecture::X86_64 => ins!(self.x86_pshufb(value, selectors)),
            Architecture::AArch64 => ins!(self.swizzle(value, selectors)),
        };
        self.cast(bytes, I32X4)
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
            let sources = indices.map(|index| index % if has_one_source { 4 } else { 8 });
            return match Architecture::HOST {
                Architecture::X86_64 => self.shuffle(values, sources),
                Architecture::AArch64 => self.shuffle_with_neon(values, sources),
            };
        }
        // Each index becomes the numbers of its word's four bytes.
        let starts =
            ins!(self.imul(ins!(self.band(indices, self.word(3))), self.word(0x0404_0404)));
        let selectors = ins!(self.iadd(starts, self.word(0x0302_0100)));
        let [first, second] = values.map(|value| self.pick_bytes(value, selectors));
        if has_one_source {
            return first;
        }
        // Bit 2 of the index, copied to every bit.
        let picks_second = ins!(self.sshr_imm_u(ins!(self.ishl_imm_u(indices, 29)), 31));
        self.select(picks_second, second, first)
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

    /// Cranelift makes one instruction of exactly this shape.
    fn first_if_less(&mut self, [first, second]: [Value; 2], [left, right]: [Value; 2]) -> Value {
        let is_less = ins!(self.fcmp(FloatCC::LessThan, left, right));
        ins!(self.bitselect(
            self.cast(is_less, self.builder.func.dfg.value_type(first)),
            first,
            second
        ))
    }

    /// Adding 1.5 * 2^52 to a whole number leaves it in the low bits.
    fn truncate_doubles(&mut self, halves: [Value; 2]) -> Value {
        let limit = self.double(-f64::from(i32::MIN));
        let offset = self.double((3u64 << 51) as f64);
        let fits =
            halves.map(|half| ins!(self.fcmp(FloatCC::LessThan, ins!(self.fabs(half)), limit)));
        let words = halves.map(|half| ins!(self.fadd(ins!(self.trunc(half)), offset)));
        let [fits, words] = [fits, words].map(|pair| self.shuffle(pair, [0, 2, 4, 6]));
        let out_of_range = self.word(1 << 31);
        self.select(fits, words, out_of_range)
    }

    fn compare_doubles(&mut self, condition: FloatCC, args: &[Value]) -> Value {
        let halves = [0, 1].map(|half| ins!(self.fcmp(condition, args[half], args[half + 2])));
        self.shuffle(halves, [0, 2, 4, 6])
    }
}

//! Builds the nodes for each intrinsic.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{Opcode, types};
use cranepipe_simd::Intrinsic;

use super::Importer;
use crate::graph::{Access, Graph, Id, Op};
use crate::table::Simple;

/// Where in its part of the frame an AVX2 scatter keeps its offsets and its values, and where the
/// lanes that are off store.
const SCATTER_LAYOUT: [i32; 3] = [0, 32, 64];
const SCATTER_SPACE_BYTES: u32 = 128;
/// `ShuffleBytes` selectors, which take the lowest byte or the lower half of each lane in 128 bits.
const LOW_BYTES: u32 = u32::from_le_bytes([0, 4, 8, 12]);
const LOW_HALVES: u64 = u64::from_le_bytes([0, 1, 4, 5, 8, 9, 12, 13]);
const FLOAT_FRACTION_BITS: u8 = 23;
const FLOAT_EXPONENT_BIAS: u32 = 127;

impl Importer<'_> {
    pub(super) fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Id]) -> Option<Id> {
        use Intrinsic::*;
        let graph = &mut self.graph;
        let first = args[0];
        let is_unmasked = graph.as_repeated(args[args.len() - 1]) == Some(u32::MAX);
        Some(match intrinsic {
            Select => graph.select(first, args[1], args[2]),
            MaskToBits => match graph.sign_bits_of(first) {
                Some(bits) => graph.integer(bits.into()),
                None => graph.push_once(Op::MaskToBits, args, false),
            },
            BitsToMask => graph.bits_to_mask(first),
            ShiftLeft => graph.simple(Simple::ShiftLeftEach, args),
            ShiftRightUnsigned => graph.simple(Simple::ShiftRightEach, args),
            ShiftRightSigned => graph.simple(Simple::ShiftSignedEach, args),
            MulHighUnsigned => graph.multiply_high(Simple::MultiplyEvenUnsigned, first, args[1]),
            MulHighSigned => graph.multiply_high(Simple::MultiplyEvenSigned, first, args[1]),
            PopCount => graph.population_count(first),
            LeadingZeros => graph.leading_zeros(first),
            UMulHigh16x2 => graph.simple(Simple::MultiplyHigh16, args),
            MulRound16x2 => graph.simple(Simple::MultiplyRound16, args),
            Dot16x2 => graph.simple(Simple::Dot16, args),
            ShuffleBytes => graph.simple(Simple::ShuffleBytes, args),
            Permute => graph.permute(first, args[1]),
            Permute2 => graph.permute_two(first, args[1], args[2]),

            MinFloat => graph.simple(Simple::MinFloat, args),
            MaxFloat => graph.simple(Simple::MaxFloat, args),
            MinDouble => graph.simple(Simple::MinDouble, args),
            MaxDouble => graph.simple(Simple::MaxDouble, args),
            TruncFloatToWord => graph.simple(Simple::TruncateFloat, args),
            RoundFloatToWord => graph.simple(Simple::NearestWord, args),
            HalfBitsToFloat => {
                let halves = graph.pack_halves(first);
                graph.simple(Simple::HalvesToFloats, &[halves])
            }
            FloatToHalfBits => {
                let halves = graph.simple(Simple::FloatsToHalves, args);
                graph.simple(Simple::WidenHalves, &[halves])
            }
            LowerFloatsToDoubles => graph.simple(Simple::FloatsToDoubles, args),
            LowerWordsToDoubles => graph.simple(Simple::WordsToDoubles, args),
            UpperFloatsToDoubles => graph.on_upper_half(Simple::FloatsToDoubles, first),
            UpperWordsToDoubles => graph.on_upper_half(Simple::WordsToDoubles, first),
            DoublesToFloats => graph.narrow_doubles(Simple::DoublesToFloats, args),
            TruncDoublesToWords => graph.narrow_doubles(Simple::TruncateDoubles, args),
            DoublesEqual => graph.compare_doubles(FloatCC::Equal, args),
            DoublesLess => graph.compare_doubles(FloatCC::LessThan, args),
            DoublesLessEqual => graph.compare_doubles(FloatCC::LessThanOrEqual, args),
            DoublesUnordered => graph.compare_doubles(FloatCC::Unordered, args),

            MaskedLoad if is_unmasked => graph.push(Op::Load(Access::Vector, 0), &args[..1]),
            MaskedLoad => graph.push(Op::Load(Access::Masked, 0), args),
            Prefetch => graph.push(Op::Prefetch, args),
            MaskedStore if is_unmasked => graph.push(Op::Store(Access::Vector, 0), &args[..2]),
            MaskedStore => graph.push(Op::Store(Access::Masked, 0), args),
            Gather => graph.push(Op::Gather { pairs: false }, args),
            GatherLowerPairs => graph.gather_pairs(args, 0),
            GatherUpperPairs => graph.gather_pairs(args, 1),
            Scatter if graph.has_avx512() => graph.push(Op::Scatter, args),
            Scatter => {
                let space =
                    *self.scatter_space.get_or_insert_with(|| graph.reserve(SCATTER_SPACE_BYTES));
                graph.scatter_by_lane(args, space, is_unmasked)?
            }
            LoadBytes => graph.push(Op::Load(Access::Bytes, 0), args),
            LoadHalves => graph.push(Op::Load(Access::Halves, 0), args),
            StoreBytes if graph.has_avx512() => graph.push(Op::Store(Access::Bytes, 0), args),
            StoreHalves if graph.has_avx512() => graph.push(Op::Store(Access::Halves, 0), args),
            StoreBytes => {
                let selectors = graph.repeated(LOW_BYTES);
                let blocks = graph.simple(Simple::ShuffleBytes, &[args[1], selectors]);
                let bytes = graph.shuffle_by([blocks; 2], |lane| (lane < 2).then_some(lane * 4));
                graph.push(Op::Store(Access::Piece { bytes: 8, index: 0 }, 0), &[first, bytes])
            }
            StoreHalves => {
                let halves = graph.pack_halves(args[1]);
                graph.push(Op::Store(Access::Piece { bytes: 16, index: 0 }, 0), &[first, halves])
            }
            LoadTwoPieces | LoadFourPieces => {
                let bytes = (graph.width.bytes() as usize / args.len()) as u8;
                let load = |index| Op::Load(Access::Piece { bytes, index }, 0);
                let mut so_far = graph.push(load(0), &[first]);
                for (&address, index) in args[1..].iter().zip(1..) {
                    so_far = graph.push(load(index), &[address, so_far]);
                }
                so_far
            }
            StoreTwoPieces | StoreFourPieces => {
                let (&value, addresses) = args.split_last()?;
                let bytes = (graph.width.bytes() as usize / addresses.len()) as u8;
                for (&address, index) in addresses.iter().zip(0..) {
                    graph.push(Op::Store(Access::Piece { bytes, index }, 0), &[address, value]);
                }
                value
            }
        })
    }
}

impl Graph {
    fn with_constant(&mut self, operation: Simple, value: Id, constant: u32) -> Id {
        let constant = self.repeated(constant);
        self.simple(operation, &[value, constant])
    }

    fn bits_to_mask(&mut self, bits: Id) -> Id {
        if let Some(known) = self.as_integer(bits) {
            return self.constant(|lane| (known as u32 >> lane & 1).wrapping_neg());
        }
        if self.has_avx512() {
            return self.push_once(Op::BitsToMask, &[bits], false);
        }
        let everywhere = self.splat(bits);
        let own_bit = self.constant(|lane| 1 << lane);
        let isolated = self.logic(Simple::And, everywhere, own_bit);
        self.compare_words(IntCC::Equal, isolated, own_bit)
    }

    /// x86 multiplies only the even lanes into 64 bits, so the odd ones are moved down for a second go.
    fn multiply_high(&mut self, multiply_even: Simple, left: Id, right: Id) -> Id {
        let even = self.simple(multiply_even, &[left, right]);
        let odd_lanes =
            [left, right].map(|value| self.shuffle_by([value; 2], |lane| Some(lane | 1)));
        let odd = self.simple(multiply_even, &odd_lanes);
        let count = self.lane_count();
        self.shuffle_by([even, odd], |lane| Some(lane % 2 * count + (lane | 1)))
    }

    /// Looks each four bits up in a table of counts, and then adds the eight counts of each lane.
    fn population_count(&mut self, value: Id) -> Id {
        let counts_of_nibbles = self.constant(|lane| {
            u32::from_le_bytes(std::array::from_fn(|byte| (lane % 4 * 4 + byte).count_ones() as u8))
        });
        let shifted = self.simple_with(Simple::ShiftRight32, &[value], 4);
        let counts = [value, shifted].map(|bits| {
            let nibbles = self.with_constant(Simple::And, bits, 0x0f0f_0f0f);
            self.simple(Simple::ShuffleBytes, &[counts_of_nibbles, nibbles])
        });
        let per_byte = self.simple(Simple::Add8, &counts);
        let per_half = self.with_constant(Simple::Dot8, per_byte, 0x0101_0101);
        self.with_constant(Simple::Dot16, per_half, 0x0001_0001)
    }

    /// AVX2 converts the value to a float, whose exponent tells where the highest bit is. Clearing
    /// the bit eight places below that one keeps the conversion from rounding up to the next power
    /// of two. With bit 31 set the float is negative, and its sign makes the subtraction give zero.
    fn leading_zeros(&mut self, value: Id) -> Id {
        if self.has_avx512() {
            return self.simple(Simple::LeadingZeros, &[value]);
        }
        let shifted = self.simple_with(Simple::ShiftRight32, &[value], 8);
        let sparse = self.simple(Simple::AndNot, &[shifted, value]);
        let float = self.simple(Simple::WordToFloat, &[sparse]);
        let exponent = self.simple_with(Simple::ShiftRight32, &[float], FLOAT_FRACTION_BITS);
        let largest = self.repeated(FLOAT_EXPONENT_BIAS + 31);
        let zeros = self.simple(Simple::SubtractSaturating16, &[largest, exponent]);
        self.with_constant(Simple::MinUnsigned32, zeros, 32)
    }

    /// The low 16 bits of each lane, in half a register.
    fn pack_halves(&mut self, value: Id) -> Id {
        if self[value].op == Op::Simple(Simple::WidenHalves, 0) {
            return self[value].args[0];
        }
        if self.has_avx512() {
            return self.simple(Simple::NarrowToHalves, &[value]);
        }
        let selectors = self.repeated_long(LOW_HALVES);
        let blocks = self.simple(Simple::ShuffleBytes, &[value, selectors]);
        self.shuffle_by([blocks; 2], |lane| (lane < 4).then_some(lane / 2 * 4 + lane % 2))
    }

    fn upper_half(&mut self, value: Id) -> Id {
        self.push_once(Op::Simple(Simple::ExtractHalf, 1), &[value], false)
    }

    fn on_upper_half(&mut self, operation: Simple, value: Id) -> Id {
        let upper = self.upper_half(value);
        self.simple(operation, &[upper])
    }

    fn narrow_doubles(&mut self, operation: Simple, doubles: &[Id]) -> Id {
        let halves = [doubles[0], doubles[1]].map(|half| self.simple(operation, &[half]));
        self.simple_with(Simple::InsertHalf, &halves, 1)
    }

    fn compare_doubles(&mut self, condition: FloatCC, args: &[Id]) -> Id {
        let op = Op::CompareFloats { is_double: true, condition };
        let halves = [0, 1].map(|half| self.push(op, &[args[half], args[half + 2]]));
        if self.has_avx512() {
            return self.push(Op::JoinMasks, &halves);
        }
        self.shuffle_by(halves, |lane| Some(lane * 2))
    }

    fn gather_pairs(&mut self, args: &[Id], half: usize) -> Id {
        let offsets = if half == 0 { args[1] } else { self.upper_half(args[1]) };
        let mask = if self.as_repeated(args[2]).is_some() || (self.has_avx512() && half == 0) {
            args[2]
        } else if self.has_avx512() {
            self.push(Op::UpperMask, &[args[2]])
        } else {
            self.shuffle_by([args[2]; 2], |lane| Some(half * 4 + lane / 2))
        };
        self.push(Op::Gather { pairs: true }, &[args[0], offsets, mask])
    }

    /// Lanes that are off store to the frame instead, which saves a branch for each.
    fn scatter_by_lane(&mut self, args: &[Id], space: i32, is_unmasked: bool) -> Option<Id> {
        let frame = self.push_sized(Op::FrameAddress(space), &[], true);
        let [offsets, values, unused] = SCATTER_LAYOUT;
        self.push(Op::Store(Access::Vector, offsets), &[frame, args[1]]);
        self.push(Op::Store(Access::Vector, values), &[frame, args[2]]);
        let nowhere = self.push_sized(Op::FrameAddress(space + unused), &[], true);
        let lanes_on = self.push(Op::MaskToBits, &[args[3]]);
        for lane in 0..8 {
            let offset = self.push(Op::Load(Access::Word, offsets + lane * 4), &[frame]);
            let offset = self.scalar(Opcode::Sextend, types::I64, types::I32, &[offset])?;
            let mut address = self.binary(Opcode::Iadd, args[0], offset, true);
            if !is_unmasked {
                let bit = self.integer(1 << lane);
                let is_on = self.binary(Opcode::Band, lanes_on, bit, false);
                address = self.choose(is_on, address, nowhere, true);
            }
            let value = self.push(Op::Load(Access::Word, values + lane * 4), &[frame]);
            self.push(Op::Store(Access::Word, 0), &[address, value]);
        }
        Some(frame)
    }
}

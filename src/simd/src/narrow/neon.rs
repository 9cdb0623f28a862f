//! The intrinsics that NEON does in ways of its own.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32X4, I8X16, I16X8, I32X4};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::stand_in::Missing;
use super::{Narrow, ins};
use crate::Intrinsic;

/// The shuffles of two registers that are one instruction: UZP, ZIP and TRN of words, ZIP of pairs, and EXT.
const NATIVE_SHUFFLES: [[u32; 4]; 11] = [
    [0, 2, 4, 6],
    [1, 3, 5, 7],
    [0, 4, 1, 5],
    [2, 6, 3, 7],
    [0, 4, 2, 6],
    [1, 5, 3, 7],
    [0, 1, 4, 5],
    [2, 3, 6, 7],
    [1, 2, 3, 4],
    [2, 3, 4, 5],
    [3, 4, 5, 6],
];

impl Narrow<'_, '_> {
    pub(super) fn with_neon(&mut self, intrinsic: Intrinsic, a: Value, b: Value) -> Value {
        use Intrinsic::*;
        match intrinsic {
            ShiftLeft => self.stand_in(Missing::ShiftUnsigned, a, b),
            ShiftRightUnsigned | ShiftRightSigned => {
                let is_signed = intrinsic == ShiftRightSigned;
                let shift = if is_signed { Missing::ShiftSigned } else { Missing::ShiftUnsigned };
                let leftwards = ins!(self.ineg(b));
                self.stand_in(shift, a, leftwards)
            }
            PopCount => {
                let per_byte = ins!(self.popcnt(self.cast(a, I8X16)));
                let per_half = self.add_neighbours(per_byte);
                self.add_neighbours(per_half)
            }
            LeadingZeros => self.stand_in(Missing::LeadingZeros, a, a),
            MulRound16x2 => {
                let [a, b] = [a, b].map(|value| self.cast(value, I16X8));
                // The instruction saturates the square of the most negative number, which has to wrap.
                let most_negative = self.word(0x8000_8000);
                let most_negative = self.cast(most_negative, I16X8);
                let saturates = ins!(self.icmp(IntCC::Equal, ins!(self.smax(a, b)), most_negative));
                ins!(self.bxor(ins!(self.sqmul_round_sat(a, b)), saturates))
            }
            TruncFloatToWord => {
                let saturated = ins!(self.fcvt_to_sint_sat(I32X4, a));
                self.unless_too_large(a, saturated)
            }
            RoundFloatToWord => {
                let saturated = self.stand_in(Missing::RoundToWord, a, a);
                self.unless_too_large(a, saturated)
            }
            HalfBitsToFloat => {
                let halves = self.shuffle_bytes([a, a], |byte| byte / 2 * 4 + byte % 2);
                self.stand_in(Missing::WidenHalves, halves, halves)
            }
            FloatToHalfBits => {
                let halves = self.stand_in(Missing::NarrowToHalves, a, a);
                ins!(self.uwiden_low(self.cast(halves, I16X8)))
            }
            _ => unreachable!("{intrinsic:?} is the same on every architecture"),
        }
    }

    /// Cranelift makes one UADDLP of this.
    fn add_neighbours(&mut self, value: Value) -> Value {
        ins!(self.iadd_pairwise(ins!(self.uwiden_low(value)), ins!(self.uwiden_high(value))))
    }

    /// Gives `i32::MIN` for a NaN and past the top of the range. Saturation has seen to the bottom.
    fn unless_too_large(&mut self, float: Value, saturated: Value) -> Value {
        let limit = self.float(-(i32::MIN as f32));
        let fits = ins!(self.fcmp(FloatCC::LessThan, float, self.cast(limit, F32X4)));
        let out_of_range = self.word(1 << 31);
        self.select(fits, saturated, out_of_range)
    }

    /// Cranelift's general shuffle first moves both sources into two fixed registers, so this avoids it.
    pub(super) fn shuffle_with_neon(&mut self, values: [Value; 2], sources: [u32; 4]) -> Value {
        let [first, second] = values.map(|value| self.cast(value, I32X4));
        let read = |source: u32| ([first, second][source as usize / 4], source % 4);
        let wanted = sources.map(read);
        for pair in [[first, second], [second, first], [first, first], [second, second]] {
            let gives = |pattern: &[u32; 4]| {
                pattern.map(|source| (pair[source as usize / 4], source % 4)) == wanted
            };
            let broadcasts = (0..4).map(|lane| [lane; 4]);
            if let Some(pattern) = NATIVE_SHUFFLES.into_iter().chain(broadcasts).find(gives) {
                return self.shuffle(pair, pattern);
            }
        }
        // One table look-up takes the lanes of the source that has more, and the rest are inserted.
        let from_first = wanted.iter().filter(|(value, _)| *value == first).count();
        let main = if from_first >= 2 { first } else { second };
        let is_in_place = |lane: usize| wanted[lane].0 != main || wanted[lane].1 == lane as u32;
        let mut result = main;
        if !(0..4).all(is_in_place) {
            let selectors = self.words(wanted.map(|(_, lane)| 0x0302_0100 + lane * 0x0404_0404));
            result = self.pick_bytes(main, selectors);
        }
        result = self.cast(result, F32X4);
        for (lane, (value, source)) in (0..).zip(wanted).filter(|(_, (value, _))| *value != main) {
            let word = ins!(self.extractlane(self.cast(value, F32X4), source as u8));
            result = ins!(self.insertlane(result, word, lane));
        }
        result
    }
}

//! The intrinsics that x86's 128-bit instructions do in ways of their own.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32X4, I8X16, I16X8, I32X4};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::{Narrow, ins};
use crate::Intrinsic;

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

impl Narrow<'_, '_> {
    pub(super) fn with_sse(&mut self, intrinsic: Intrinsic, a: Value, b: Value) -> Value {
        use Intrinsic::*;
        match intrinsic {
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
            PopCount => {
                let per_byte = ins!(self.popcnt(self.cast(a, I8X16)));
                // The product's top byte is the sum of the four bytes.
                let sums = ins!(self.imul(self.cast(per_byte, I32X4), self.word(0x0101_0101)));
                ins!(self.ushr_imm_u(sums, 24))
            }
            LeadingZeros => self.leading_zeros(a),
            MulRound16x2 => ins!(self.x86_pmulhrsw(self.cast(a, I16X8), self.cast(b, I16X8))),
            TruncFloatToWord => ins!(self.x86_cvtt2dq(I32X4, a)),
            RoundFloatToWord => ins!(self.x86_cvtt2dq(I32X4, ins!(self.nearest(a)))),
            HalfBitsToFloat => self.half_to_float(a),
            FloatToHalfBits => self.float_to_half(a),
            _ => unreachable!("{intrinsic:?} is the same on every architecture"),
        }
    }

    /// Reads the exponent of the value as a float, having cleared a bit so that it cannot round up.
    fn leading_zeros(&mut self, value: Value) -> Value {
        let sparse = ins!(self.band_not(value, ins!(self.ushr_imm_u(value, 8))));
        let float = ins!(self.fcvt_from_sint(F32X4, sparse));
        let sign_and_exponent = ins!(self.ushr_imm_u(self.cast(float, I32X4), FLOAT_FRACTION_BITS));
        let zeros = ins!(self.isub(self.word(FLOAT_BIAS + 31), sign_and_exponent));
        ins!(self.smin(ins!(self.smax(zeros, self.word(0))), self.word(32)))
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
}

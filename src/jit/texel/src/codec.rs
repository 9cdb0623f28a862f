//! Loads, decodes, encodes and stores one texel of a plain format, driven by the format table.

use cranepipe_format::{Channel, Format, Numeric, SHARED_EXPONENT_BIAS, SHARED_EXPONENT_OFFSET};
use cranepipe_ir::{Alu, Builder, Float, Int, Memory, Type, Typed, Value, Values};
use smallvec::SmallVec;

use crate::float_bits::{
    FLOAT_BIAS, FLOAT_FRACTION_BITS, HALF_BIAS, HALF_EXPONENT_BITS, HALF_MAGNITUDE_BITS,
};

/// A texel as it lies in memory: one to four `I32`. Bits past its end are zero.
pub type Words<'b> = SmallVec<[Int<'b>; 4]>;

/// Makes a `ShuffleBytes` selector byte give zero.
pub(crate) const ZERO_BYTE: u32 = 0x80;

/// The curved part of sRGB decoding, by rising power of the encoded value. A weighted minimax fit
/// over the codes from 11 up, through (1, 1); the error is below 9e-5 times the result's square root.
const SRGB_DECODING: [f64; 6] =
    [0.000_938_411, 0.032_126_283, 0.524_610_406, 0.650_324_117, -0.285_215_363, 0.077_216_145];
/// Near black, sRGB is a straight line with this slope, up to this linear value.
const SRGB_SLOPE: f32 = 12.92;
const SRGB_STRAIGHT_LINEAR: f32 = 0.003_130_8;
/// The last code on the straight part.
const SRGB_STRAIGHT_CODES: f32 = 10.0;
/// The curved part of sRGB encoding, by rising power of the linear value's fourth root. A minimax
/// fit through (1, 1); the error is below 0.01 of a code.
const SRGB_ENCODING: [f64; 5] =
    [-0.064_800_739, 0.197_811_813, 1.117_551_823, -0.329_038_513, 0.078_475_615];

/// Reads exactly the bytes of the texel at `offset`.
pub fn load_words<'b>(memory: Memory<'b>, offset: Int<'b>, format: &Format) -> Words<'b> {
    let whole = format.bytes / 4;
    let mut words = Words::new();
    if whole > 0 {
        let loaded = memory.load(offset, Type::I32, whole as usize);
        words.extend(loaded.into_iter().map(|word| Int(offset.0, word)));
    }
    match format.bytes % 4 {
        0 => {}
        3 => words.push(memory.load_narrow(offset, 2) | memory.load_narrow(offset + 2, 1) << 16),
        rest => words.push(memory.load_narrow(offset + 4 * whole, rest)),
    }
    words
}

/// Writes a texel whose size is a power of two or a whole number of words.
pub fn store_words<'b>(memory: Memory<'b>, offset: Int<'b>, format: &Format, words: &[Int<'b>]) {
    let values: Values = words.iter().map(|word| word.1).collect();
    memory.store_narrow(offset, format.bytes.min(4), &values);
}

/// What the channels that a format lacks read as: 0, 0, 0, 1.
pub fn default_texel(builder: &Builder, format: &Format) -> [Value; 4] {
    let ty = if format.is_integer() { Type::I32 } else { Type::F32 };
    [0, 0, 0, format.one()].map(|bits| builder.constant(ty, bits.into()))
}

/// Red, green, blue and alpha: `I32` for an integer format, else `F32`. A 64-bit channel takes the
/// first two. Bits past the end of the texel are ignored.
pub fn decode(format: &Format, words: &[Int<'_>]) -> [Value; 4] {
    let mut texel = default_texel(words[0].0, format);
    if format.is_64_bit() {
        return [words[0].1, words[1].1, texel[0], texel[0]];
    }
    for (index, channel) in format.channels.iter().enumerate() {
        if let Some(channel) = *channel {
            texel[index] = decode_channel(format.channel_numeric(index), channel, words);
        }
    }
    texel
}

/// Each selector names the byte of `word` that goes in its place, or is [`ZERO_BYTE`].
pub(crate) fn shuffle_bytes(word: Int<'_>, selectors: [u32; 4]) -> Int<'_> {
    word.binary(Alu::ShuffleBytes, u32::from_le_bytes(selectors.map(|byte| byte as u8)))
}

/// A channel's bits as an unsigned number.
pub(crate) fn field<'b>(channel: Channel, words: &[Int<'b>]) -> Int<'b> {
    let word = words[channel.offset as usize / 32];
    let shift = channel.offset % 32;
    if shift + channel.bits == 32 {
        word >> shift
    } else if channel.bits == 8 && shift > 0 {
        shuffle_bytes(word, [shift / 8, ZERO_BYTE, ZERO_BYTE, ZERO_BYTE])
    } else {
        (word >> shift) & channel.mask()
    }
}

fn signed_field<'b>(channel: Channel, words: &[Int<'b>]) -> Int<'b> {
    let word = words[channel.offset as usize / 32];
    (word << (32 - channel.offset % 32 - channel.bits)).signed_shr(32 - channel.bits)
}

/// Multiplying by the reciprocal is quicker than dividing. It is accurate enough for channels of up
/// to ten bits, so long as the largest code still gives exactly one.
fn normalize(value: Float<'_>, largest: u32) -> Float<'_> {
    let is_short = largest < 1 << 10;
    let largest = largest as f32;
    if is_short && largest * largest.recip() == 1.0 {
        value * largest.recip()
    } else {
        value / largest
    }
}

pub(crate) fn decode_channel(numeric: Numeric, channel: Channel, words: &[Int<'_>]) -> Value {
    let raw = if numeric.is_twos_complement() {
        signed_field(channel, words)
    } else {
        field(channel, words)
    };
    let value: Float<'_> = match numeric {
        Numeric::Uint | Numeric::Sint => return raw.1,
        Numeric::Unorm => normalize(raw.signed_to_f32(), channel.mask()),
        Numeric::Snorm => normalize(raw.signed_to_f32(), channel.mask() >> 1).max(-1.0),
        Numeric::Uscaled | Numeric::Sscaled => raw.signed_to_f32(),
        Numeric::Srgb => srgb_code_to_linear(raw.signed_to_f32()),
        Numeric::Sfloat if channel.bits == 32 => raw.as_float(),
        Numeric::Sfloat => (words[channel.offset as usize / 32] >> (channel.offset % 32))
            .convert(Alu::HalfBitsToFloat, Type::F32),
        // Its exponent is moved to where a half float has it.
        Numeric::Ufloat => {
            (raw << (HALF_MAGNITUDE_BITS - channel.bits)).convert(Alu::HalfBitsToFloat, Type::F32)
        }
        Numeric::SharedExponent => {
            let exponent =
                (words[0] >> SHARED_EXPONENT_OFFSET) + (FLOAT_BIAS - SHARED_EXPONENT_BIAS);
            raw.signed_to_f32() * (exponent << FLOAT_FRACTION_BITS).as_float()
        }
    };
    value.1
}

fn polynomial<'b>(x: Float<'b>, coefficients: &[f32]) -> Float<'b> {
    let mut falling = coefficients.iter().rev();
    let highest = x.0.f32(falling.next().copied().unwrap_or(0.0));
    falling.fold(highest, |sum, &coefficient| sum.mul_add(x, coefficient))
}

/// The linear value of an sRGB code from 0 to 255.
pub fn srgb_code_to_linear(code: Float<'_>) -> Float<'_> {
    // Each coefficient is divided by its power of 255, so that the polynomial takes the code itself.
    let mut scale = 255.0;
    let mut coefficients = SRGB_DECODING.map(|coefficient| {
        scale /= 255.0;
        (coefficient * scale) as f32
    });
    // The constant term absorbs the rounding, so that white is exactly one.
    let rest = coefficients[1..]
        .iter()
        .rfold(0.0, |sum: f32, &coefficient| sum.mul_add(255.0, coefficient));
    coefficients[0] = rest.mul_add(-255.0, 1.0);
    let straight = code * (1.0 / (255.0 * SRGB_SLOPE));
    code.le(SRGB_STRAIGHT_CODES).select(straight, polynomial(code, &coefficients))
}

/// The unrounded sRGB code, from 0 to 255, of a linear value in [0, 1].
pub fn linear_to_srgb_code(linear: Float<'_>) -> Float<'_> {
    let curved = polynomial(
        linear.sqrt().sqrt(),
        &SRGB_ENCODING.map(|coefficient| (coefficient * 255.0) as f32),
    );
    linear.le(SRGB_STRAIGHT_LINEAR).select(linear * (255.0 * SRGB_SLOPE), curved)
}

/// The inverse of [`decode`] for a writable format, clamping each channel to its range. Components
/// may be `F32` or `I32`, and are read as the format's kind of number.
pub fn encode<'b>(builder: &'b Builder, format: &Format, texel: [Value; 4]) -> Words<'b> {
    let texel = texel.map(|value| bits_of(builder, value));
    if format.is_64_bit() {
        return texel[..2].into();
    }
    let mut words = Words::from_elem(builder.u32(0), format.bytes.div_ceil(4) as usize);
    for (index, channel) in format.channels.iter().enumerate() {
        if let Some(channel) = *channel {
            let bits = encode_channel(format.channel_numeric(index), channel, texel[index]);
            let word = &mut words[channel.offset as usize / 32];
            *word = *word | bits << (channel.offset % 32);
        }
    }
    words
}

/// An `F32` or `I32` as an `I32`.
pub(crate) fn bits_of(builder: &Builder, value: Value) -> Int<'_> {
    if builder.type_of(value).is_float() {
        Float(builder, value).as_int()
    } else {
        Int(builder, value)
    }
}

fn encode_channel(numeric: Numeric, channel: Channel, bits: Int<'_>) -> Int<'_> {
    let value = bits.as_float();
    let largest = channel.mask() as f32;
    let largest_signed = (channel.mask() >> 1) as f32;
    match numeric {
        Numeric::Uint | Numeric::Sint if channel.bits == 32 => bits,
        Numeric::Uint => bits.min(channel.mask()),
        Numeric::Sint => {
            let highest = channel.mask() >> 1;
            bits.signed_min(highest).signed_max(!highest) & channel.mask()
        }
        Numeric::Unorm => (value.clamp(0.0, 1.0) * largest).round_to_word(),
        Numeric::Snorm => {
            let number = value.is_nan().select(bits.0.f32(0.0), value);
            (number.clamp(-1.0, 1.0) * largest_signed).round_to_word() & channel.mask()
        }
        Numeric::Uscaled => value.clamp(0.0, largest).round_to_word(),
        Numeric::Sscaled => {
            value.clamp(-largest_signed - 1.0, largest_signed).round_to_word() & channel.mask()
        }
        Numeric::Srgb => linear_to_srgb_code(value.clamp(0.0, 1.0)).round_to_word(),
        Numeric::Sfloat if channel.bits == 32 => bits,
        Numeric::Sfloat => value.convert(Alu::FloatToHalfBits, Type::I32),
        Numeric::Ufloat | Numeric::SharedExponent => {
            encode_unsigned_float(value, channel.bits - HALF_EXPONENT_BITS)
        }
    }
}

/// Rounds to the nearest; finite values stay finite, and negative ones become zero.
fn encode_unsigned_float(value: Float<'_>, mantissa_bits: u32) -> Int<'_> {
    let infinity = ((1 << HALF_EXPONENT_BITS) - 1) << mantissa_bits;
    let quiet_nan = infinity | 1 << (mantissa_bits - 1);
    let smallest_normal = 1.0 / (1u32 << (HALF_BIAS - 1)) as f32;
    let subnormal_steps = (1u32 << mantissa_bits) as f32 / smallest_normal;
    let dropped = FLOAT_FRACTION_BITS - mantissa_bits;

    let positive = value.max(0.0);
    let subnormal = (positive * subnormal_steps).round_to_word();
    let rebiased = positive.as_int() - ((FLOAT_BIAS - HALF_BIAS) << FLOAT_FRACTION_BITS);
    // Adding just under half a step, and one more to an odd number, rounds ties to even.
    let nudged = rebiased + ((1 << (dropped - 1)) - 1);
    let rounded = (nudged + (rebiased >> dropped & 1)) >> dropped;
    let finite = positive.lt(smallest_normal).select(subnormal, rounded.min(infinity - 1));
    let number = value.eq(f32::INFINITY).select(value.0.u32(infinity), finite);
    value.is_nan().select(value.0.u32(quiet_nan), number)
}

//! Decodes and encodes one texel of a plain format, on the host.

use half::f16;

use crate::{Channel, Format, Numeric, srgb};

/// Red, green, blue and alpha as shaders see them: the bits of floats, or integers. A 64-bit
/// channel takes the first two words. `VkClearColorValue` has the same form.
pub type Texel = [u32; 4];

const SINGLE_MANTISSA_BITS: u32 = 23;
const SINGLE_BIAS: i32 = 127;
/// Halves and the packed floats all have five bits of exponent, with this bias.
const SMALL_BIAS: i32 = 15;
const SMALL_EXPONENT_BITS: u32 = 5;
const SHARED_MANTISSA_BITS: u32 = 9;

/// The largest value of `E5B9G9R9`.
const SHARED_EXPONENT_MAX: f32 = 65408.0;
/// The exponent bias of `E5B9G9R9`, plus the width of its mantissas.
pub const SHARED_EXPONENT_BIAS: u32 = SMALL_BIAS as u32 + SHARED_MANTISSA_BITS;
/// Where the exponent of `E5B9G9R9` starts.
pub const SHARED_EXPONENT_OFFSET: u32 = 27;

impl Format {
    /// Decodes the texel at the start of `bytes`. Missing channels read as 0, 0, 0, 1.
    pub fn decode(&self, bytes: &[u8]) -> Texel {
        let mut padded = [0; 16];
        let size = self.bytes as usize;
        padded[..size].copy_from_slice(&bytes[..size]);
        let packed = u128::from_le_bytes(padded);
        if self.is_64_bit() {
            return [packed as u32, (packed >> 32) as u32, 0, 0];
        }
        let mut texel = [0, 0, 0, self.one()];
        for (index, channel) in self.channels.iter().enumerate() {
            let Some(channel) = *channel else { continue };
            let raw = (packed >> channel.offset) as u32 & channel.mask();
            texel[index] = decode_channel(self.channel_numeric(index), channel, raw, packed as u32);
        }
        texel
    }

    /// Encodes `texel` into the start of `bytes`, clamping each channel to its range.
    pub fn encode(&self, texel: Texel, bytes: &mut [u8]) {
        let size = self.bytes as usize;
        bytes[..size].copy_from_slice(&self.pack(texel).to_le_bytes()[..size]);
    }

    /// The encoding of `texel`, in the low bytes.
    pub fn pack(&self, texel: Texel) -> u128 {
        if self.is_64_bit() {
            return u128::from(texel[0]) | u128::from(texel[1]) << 32;
        }
        if self.numeric == Numeric::SharedExponent {
            return encode_shared_exponent(texel).into();
        }
        let mut packed = 0;
        for (index, channel) in self.channels.iter().enumerate() {
            let Some(channel) = *channel else { continue };
            let raw = encode_channel(self.channel_numeric(index), channel, texel[index]);
            packed |= u128::from(raw & channel.mask()) << channel.offset;
        }
        packed
    }
}

fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + SINGLE_BIAS) as u32) << SINGLE_MANTISSA_BITS)
}

fn decode_channel(numeric: Numeric, channel: Channel, raw: u32, first_word: u32) -> u32 {
    let unused = 32 - channel.bits;
    let signed = (raw << unused) as i32 >> unused;
    let value = match numeric {
        Numeric::Uint => return raw,
        Numeric::Sint => return signed as u32,
        Numeric::Sfloat if channel.bits == 32 => return raw,
        Numeric::Unorm => raw as f32 / channel.mask() as f32,
        Numeric::Snorm => (signed as f32 / (channel.mask() >> 1) as f32).max(-1.0),
        Numeric::Uscaled => raw as f32,
        Numeric::Sscaled => signed as f32,
        Numeric::Srgb => srgb::tables().to_linear(raw as u8),
        Numeric::Sfloat => f16::from_bits(raw as u16).to_f32(),
        // An unsigned float is a half without its sign and its lowest bits.
        Numeric::Ufloat => f16::from_bits((raw << (15 - channel.bits)) as u16).to_f32(),
        Numeric::SharedExponent => {
            let exponent = (first_word >> SHARED_EXPONENT_OFFSET) as i32;
            raw as f32 * power_of_two(exponent - SHARED_EXPONENT_BIAS as i32)
        }
    };
    value.to_bits()
}

fn encode_channel(numeric: Numeric, channel: Channel, word: u32) -> u32 {
    let value = f32::from_bits(word);
    let largest = channel.mask();
    let largest_signed = (largest >> 1) as i32;
    let clamp_signed = |value: i32| value.clamp(-largest_signed - 1, largest_signed) as u32;
    match numeric {
        Numeric::Uint => word.min(largest),
        Numeric::Sint => clamp_signed(word as i32),
        Numeric::Unorm => (value.clamp(0.0, 1.0) * largest as f32).round_ties_even() as u32,
        Numeric::Snorm => {
            (value.clamp(-1.0, 1.0) * largest_signed as f32).round_ties_even() as i32 as u32
        }
        Numeric::Uscaled => (value.round_ties_even() as u32).min(largest),
        Numeric::Sscaled => clamp_signed(value.round_ties_even() as i32),
        Numeric::Srgb => srgb::tables().to_code(value).into(),
        Numeric::Sfloat if channel.bits == 32 => word,
        Numeric::Sfloat => f16::from_f32(value).to_bits().into(),
        Numeric::Ufloat | Numeric::SharedExponent => {
            encode_unsigned_float(value, channel.bits - SMALL_EXPONENT_BITS)
        }
    }
}

/// Rounds to the nearest; finite values stay finite, and negative ones become zero.
fn encode_unsigned_float(value: f32, mantissa_bits: u32) -> u32 {
    let infinity = ((1 << SMALL_EXPONENT_BITS) - 1) << mantissa_bits;
    let dropped = SINGLE_MANTISSA_BITS - mantissa_bits;
    let lowest_normal_exponent = 1 - SMALL_BIAS;
    if value.is_nan() {
        infinity | 1 << (mantissa_bits - 1)
    } else if value == f32::INFINITY {
        infinity
    } else if value < power_of_two(lowest_normal_exponent) {
        (value * power_of_two(mantissa_bits as i32 - lowest_normal_exponent)).round_ties_even()
            as u32
    } else {
        let rebiased =
            value.to_bits() - (((SINGLE_BIAS - SMALL_BIAS) as u32) << SINGLE_MANTISSA_BITS);
        // Adding just under a half, and the lowest bit that is kept, sends a tie to the even side.
        let rounded = rebiased + (1 << (dropped - 1)) - 1 + (rebiased >> dropped & 1);
        (rounded >> dropped).min(infinity - 1)
    }
}

fn encode_shared_exponent(texel: Texel) -> u32 {
    let clamp = |value: f32| {
        if value > 0.0 { value.min(SHARED_EXPONENT_MAX) } else { 0.0 }
    };
    let [red, green, blue, _] = texel.map(f32::from_bits).map(clamp);
    let largest = red.max(green).max(blue);
    let mantissa = |value: f32, exponent: i32| {
        (f64::from(value * power_of_two(SHARED_EXPONENT_BIAS as i32 - exponent)) + 0.5) as u32
    };
    // These mantissas have no hidden leading one, so the exponent is one higher than a float's.
    let largest_exponent = (largest.to_bits() >> SINGLE_MANTISSA_BITS) as i32 - SINGLE_BIAS;
    let mut exponent = (largest_exponent + SMALL_BIAS + 1).max(0);
    if mantissa(largest, exponent) == 1 << SHARED_MANTISSA_BITS {
        exponent += 1;
    }
    mantissa(red, exponent)
        | mantissa(green, exponent) << SHARED_MANTISSA_BITS
        | mantissa(blue, exponent) << (2 * SHARED_MANTISSA_BITS)
        | (exponent as u32) << SHARED_EXPONENT_OFFSET
}

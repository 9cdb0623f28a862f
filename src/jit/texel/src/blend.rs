//! The arithmetic that combines texels: floats, minima and maxima, or pairs of 16-bit integers.

use cranepipe_format::Format;
use cranepipe_ir::{Alu, Builder, Float, Int, Typed, Value, Values};

use crate::codec::{ZERO_BYTE, default_texel, shuffle_bytes};
use crate::wrap::{FRACTION_BITS, FRACTION_STEPS};

/// Packed channels keep this many bits below a code's unit, and stay within a signed half word.
const PACKED_FRACTION_BITS: u32 = 7;
/// `MulRound16x2` takes its factor as a fraction with this many bits.
const ROUNDING_PRODUCT_BITS: u32 = 15;
const ONE_IN_EACH_HALF: i32 = 0x0001_0001;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Blend {
    /// Linear byte channels, two to a word.
    Packed,
    /// Floats that are known to be finite.
    Finite,
    /// Floats of which one without weight may be infinite, a NaN or padding.
    Unbounded,
    Minimum,
    Maximum,
}

/// The low byte of `position`, in both halves of a word.
fn packed_weight(position: Int<'_>) -> Int<'_> {
    shuffle_bytes(position, [0, ZERO_BYTE, 0, ZERO_BYTE])
}

/// Spreads the byte channels of a texel over half words: red and green, then blue and alpha.
pub(crate) fn unpack(format: &Format, word: Int<'_>) -> Values {
    let bytes =
        format.channels.map(|channel| channel.map_or(ZERO_BYTE, |channel| channel.offset / 8));
    let pairs = bytes.chunks(2).map(|pair| match pair {
        [ZERO_BYTE, ZERO_BYTE] => word.0.u32(0),
        _ => shuffle_bytes(word, [pair[0], ZERO_BYTE, pair[1], ZERO_BYTE]),
    });
    pairs.map(|pair| pair.1).collect()
}

/// The floats that blended, packed channels stand for.
pub(crate) fn packed_to_floats(builder: &Builder, format: &Format, pairs: &[Value]) -> Values {
    let defaults = default_texel(builder, format);
    let channel = |index: usize| {
        let pair = Int(builder, pairs[index / 2]);
        let half = if index.is_multiple_of(2) { pair & 0xffff } else { pair >> 16 };
        half.signed_to_f32() * (255f32.recip() / (1 << PACKED_FRACTION_BITS) as f32)
    };
    let component = |index: usize| match format.channels[index] {
        Some(_) => channel(index).1,
        None => defaults[index],
    };
    (0..4).map(component).collect()
}

impl Blend {
    /// As [`Self::mix`], for texels that have not been blended yet.
    pub fn mix_texels(self, first: &[Value], second: &[Value], position: Int<'_>) -> Values {
        if self != Self::Packed {
            return self.mix(first, second, position);
        }
        let weight = packed_weight(position);
        let rest = (ONE_IN_EACH_HALF << FRACTION_BITS) - weight;
        each(position.0, first, second, |first: Int<'_>, second| {
            let products: [Int<'_>; 2] =
                [first.binary(Alu::Mul16x2, rest), second.binary(Alu::Mul16x2, weight)];
            (products[0] + products[1]).binary(Alu::UShr16x2, FRACTION_BITS - PACKED_FRACTION_BITS)
        })
    }

    /// The low bits of `position` are the weight of `second`. A weight of zero gives exactly `first`.
    pub fn mix(self, first: &[Value], second: &[Value], position: Int<'_>) -> Values {
        let builder = position.0;
        if self == Self::Packed {
            let weight = packed_weight(position) << (ROUNDING_PRODUCT_BITS - FRACTION_BITS);
            return each(builder, first, second, |first: Int<'_>, second| {
                let difference: Int<'_> = second.binary(Alu::Sub16x2, first);
                first.binary(Alu::Add16x2, difference.binary::<Int<'_>>(Alu::MulRound16x2, weight))
            });
        }
        let steps = position & ((1 << FRACTION_BITS) - 1);
        let weight = steps.signed_to_f32() * FRACTION_STEPS.recip();
        if self == Self::Finite {
            return each(builder, first, second, |first: Float<'_>, second| {
                (second - first).mul_add(weight, first)
            });
        }
        let has_weight = steps.ne(0);
        let rest = 1.0 - weight;
        each(builder, first, second, |first: Float<'_>, second| {
            let mixed = match self {
                Self::Minimum => first.min(second),
                Self::Maximum => first.max(second),
                _ => second.mul_add(weight, first * rest),
            };
            has_weight.select(mixed, first)
        })
    }
}

/// Combines the components in which two texels can differ.
fn each<'b, T: Typed<'b>>(
    builder: &'b Builder,
    first: &[Value],
    second: &[Value],
    combine: impl Fn(T, T) -> T,
) -> Values {
    let component = |(&first, &second): (&Value, &Value)| {
        if first == second && builder.constant_of(first).is_some() {
            first
        } else {
            combine(T::new(builder, first), T::new(builder, second)).value()
        }
    };
    first.iter().zip(second).map(component).collect()
}

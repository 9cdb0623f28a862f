//! How the numbers of a data type or an image format lie in memory.

use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use ash::vk;
use half::f16;

/// A number in a script or a buffer. Integers keep all 64 bits, with either sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn parse(word: &str) -> Option<Self> {
        if let Some(digits) = word.strip_prefix("0x") {
            return Some(Self::Integer(u64::from_str_radix(digits, 16).ok()?.into()));
        }
        let integer = word.parse().map(Self::Integer);
        integer.or_else(|_| word.parse().map(Self::Float)).ok()
    }

    pub fn as_float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Integer(value) => write!(formatter, "{value}"),
            // The shortest text that names a single is not the one that names it as a double.
            Self::Float(value) if f64::from(value as f32) == value => {
                write!(formatter, "{:?}", value as f32)
            }
            Self::Float(value) => write!(formatter, "{value:?}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    Unorm,
    Snorm,
    Srgb,
}

/// One number within an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// The letter that a format's name gives it.
    pub channel: char,
    pub kind: Kind,
    pub bits: usize,
    pub first_bit: usize,
}

impl Field {
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    fn bytes(self) -> std::ops::Range<usize> {
        self.first_bit / 8..(self.first_bit + self.bits).div_ceil(8)
    }

    pub fn load(self, element: &[u8]) -> u64 {
        let bytes = element[self.bytes()].iter().rev();
        let word = bytes.fold(0, |word: u64, &byte| word << 8 | u64::from(byte));
        word >> (self.first_bit % 8) & self.mask()
    }

    /// Only for fields of whole bytes, which those that a script writes are.
    pub fn store(self, element: &mut [u8], bits: u64) {
        element[self.bytes()].copy_from_slice(&bits.to_le_bytes()[..self.bits / 8]);
    }

    /// An integer may be written with either sign, as long as its bits fit.
    pub fn encode(self, number: Number) -> Result<u64> {
        if self.kind == Kind::Float {
            let value = number.as_float();
            return Ok(match self.bits {
                16 => half_toward_zero(value as f32).into(),
                32 => (value as f32).to_bits().into(),
                _ => value.to_bits(),
            });
        }
        let value = match number {
            Number::Integer(value) => value,
            Number::Float(value) if value.fract() == 0.0 => value as i128,
            Number::Float(_) => bail!("{number} is not an integer, which this type needs"),
        };
        let least_signed = -(1 << (self.bits - 1));
        let most_unsigned = (1 << self.bits) - 1;
        ensure!(
            (least_signed..=most_unsigned).contains(&value),
            "{number} does not fit in {} bits",
            self.bits
        );
        Ok(value as u64 & self.mask())
    }

    /// The number as a script writes it: a normalised one is its integer.
    pub fn decode(self, bits: u64) -> Number {
        let spare = 64 - self.bits;
        match (self.kind, self.bits) {
            (Kind::Signed | Kind::Snorm, _) => {
                Number::Integer(((bits as i64) << spare >> spare).into())
            }
            (Kind::Float, 64) => Number::Float(f64::from_bits(bits)),
            (Kind::Float, 32) => Number::Float(f32::from_bits(bits as u32).into()),
            // The 10 and 11-bit floats are halves without the sign and the last digits.
            (Kind::Float, _) => {
                let half = bits << 15_usize.saturating_sub(self.bits);
                Number::Float(f16::from_bits(half as u16).to_f64())
            }
            _ => Number::Integer(bits.into()),
        }
    }

    pub fn read(self, element: &[u8]) -> Number {
        self.decode(self.load(element))
    }

    /// The value that a shader reads.
    pub fn normalised(self, element: &[u8]) -> f64 {
        let value = self.read(element).as_float();
        let fraction = value / self.mask() as f64;
        match self.kind {
            Kind::Srgb if self.channel != 'A' => srgb_to_linear(fraction),
            Kind::Srgb | Kind::Unorm => fraction,
            Kind::Snorm => (value / (self.mask() >> 1) as f64).max(-1.0),
            _ => value,
        }
    }
}

/// One element of a buffer, or one texel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The numbers that a script gives for an element. A packed format takes one integer.
    pub values: Vec<Field>,
    /// The same, but with a packed format taken apart.
    pub channels: Vec<Field>,
    pub stride: usize,
    /// Matrices have none.
    pub format: Option<vk::Format>,
}

/// std140 aligns the elements of an array, and the columns of a matrix, as a `vec4`.
const STD140_ALIGNMENT_BITS: usize = 128;

const SCALARS: [(&str, Kind, usize); 11] = [
    ("int8", Kind::Signed, 8),
    ("int16", Kind::Signed, 16),
    ("int32", Kind::Signed, 32),
    ("int64", Kind::Signed, 64),
    ("uint8", Kind::Unsigned, 8),
    ("uint16", Kind::Unsigned, 16),
    ("uint32", Kind::Unsigned, 32),
    ("uint64", Kind::Unsigned, 64),
    ("float16", Kind::Float, 16),
    ("float", Kind::Float, 32),
    ("double", Kind::Float, 64),
];

const NUMERIC_FORMATS: [(&str, Kind); 9] = [
    ("UINT", Kind::Unsigned),
    ("SINT", Kind::Signed),
    ("SFLOAT", Kind::Float),
    ("UFLOAT", Kind::Float),
    ("USCALED", Kind::Unsigned),
    ("SSCALED", Kind::Signed),
    ("UNORM", Kind::Unorm),
    ("SNORM", Kind::Snorm),
    ("SRGB", Kind::Srgb),
];

impl Layout {
    /// A scalar, vector or matrix type, an array of one, or a format.
    pub fn of_type(name: &str, std140: bool) -> Result<Self> {
        if name.starts_with(|letter: char| letter.is_ascii_uppercase()) {
            return Self::of_format(name);
        }
        Self::of_shader_type(name, std140).with_context(|| format!("`{name}` is not a data type"))
    }

    fn of_shader_type(name: &str, std140: bool) -> Option<Self> {
        let is_array = name.ends_with("[]");
        let name = name.strip_suffix("[]").unwrap_or(name);
        let size = |digit: &str| digit.parse().ok().filter(|size| (2..=4).contains(size));
        let (columns, rows, scalar): (usize, usize, _) = match name.split_once('<') {
            None => (1, 1, name),
            Some((shape, scalar)) => match shape.strip_prefix("vec") {
                Some(rows) => (1, size(rows)?, scalar.strip_suffix('>')?),
                None => {
                    let (columns, rows) = shape.strip_prefix("mat")?.split_once('x')?;
                    (size(columns)?, size(rows)?, scalar.strip_suffix('>')?)
                }
            },
        };
        let &(_, kind, bits) = SCALARS.iter().find(|&&(known, ..)| known == scalar)?;
        let mut column_bits = rows.next_power_of_two() * bits;
        if std140 && (is_array || columns > 1) {
            column_bits = column_bits.next_multiple_of(STD140_ALIGNMENT_BITS);
        }
        let field = |index: usize| Field {
            channel: ['R', 'G', 'B', 'A'][index % rows],
            kind,
            bits,
            first_bit: index / rows * column_bits + index % rows * bits,
        };
        let values: Vec<Field> = (0..columns * rows).map(field).collect();
        let letters = values.iter().map(|field| format!("{}{bits}", field.channel));
        let (numeric, _) = NUMERIC_FORMATS.iter().find(|&&(_, known)| known == kind)?;
        Some(Self {
            format: format_named(&format!("{}_{numeric}", letters.collect::<String>())),
            channels: values.clone(),
            values,
            stride: columns * column_bits / 8,
        })
    }

    /// Reads the layout out of the format's name.
    pub fn of_format(name: &str) -> Result<Self> {
        let format = format_named(name).with_context(|| format!("`{name}` is not a format"))?;
        let mut channels: Vec<Field> = Vec::new();
        let mut total_bits = 0;
        let mut typed = 0;
        for part in name.split('_').filter(|part| !part.starts_with("PACK")) {
            if let Some(&(_, kind)) = NUMERIC_FORMATS.iter().find(|&&(known, _)| known == part) {
                // A numeric format is that of all the channels since the last one.
                for channel in &mut channels[typed..] {
                    channel.kind = kind;
                }
                typed = channels.len();
                continue;
            }
            let widths = part.split(char::is_alphabetic).skip(1);
            for (channel, width) in part.chars().filter(|letter| letter.is_alphabetic()).zip(widths)
            {
                let bits = width.parse()?;
                channels.push(Field { channel, kind: Kind::Unsigned, bits, first_bit: total_bits });
                total_bits += bits;
            }
        }
        let mut values = channels.clone();
        if name.contains("_PACK") {
            // A packed format is named from its highest bits down.
            for channel in &mut channels {
                channel.first_bit = total_bits - channel.first_bit - channel.bits;
            }
            values =
                vec![Field { channel: 'R', kind: Kind::Unsigned, bits: total_bits, first_bit: 0 }];
        }
        Ok(Self { values, channels, stride: total_bits / 8, format: Some(format) })
    }

    pub fn channel(&self, letter: char) -> Option<Field> {
        self.channels.iter().copied().find(|field| field.channel == letter)
    }

    /// Lays numbers out as whole elements.
    pub fn pack(&self, numbers: &[Number]) -> Result<Vec<u8>> {
        let per_element = self.values.len();
        ensure!(
            numbers.len().is_multiple_of(per_element),
            "{} values do not make whole elements of {per_element}",
            numbers.len()
        );
        let mut bytes = vec![0; numbers.len() / per_element * self.stride];
        for (element, numbers) in bytes.chunks_mut(self.stride).zip(numbers.chunks(per_element)) {
            for (field, &number) in self.values.iter().zip(numbers) {
                field.store(element, field.encode(number)?);
            }
        }
        Ok(bytes)
    }
}

/// The transfer function of the sRGB standard.
fn srgb_to_linear(encoded: f64) -> f64 {
    if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }
}

/// Amber makes a half by cutting digits off a single, and the tolerances of existing scripts count on it.
fn half_toward_zero(value: f32) -> u16 {
    let nearest = f16::from_f32(value);
    nearest.to_bits() - u16::from(nearest.to_f32().abs() > value.abs())
}

/// The uncompressed formats of Vulkan 1.0, less the one whose channels share an exponent.
fn format_named(name: &str) -> Option<vk::Format> {
    (1..=vk::Format::D32_SFLOAT_S8_UINT.as_raw())
        .map(vk::Format::from_raw)
        .filter(|&format| format != vk::Format::E5B9G9R9_UFLOAT_PACK32)
        .find(|format| format!("{format:?}") == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(name: &str, std140: bool) -> (Vec<usize>, usize) {
        let layout = Layout::of_type(name, std140).unwrap();
        let offsets = layout.values.iter().map(|field| field.first_bit / 8);
        (offsets.collect(), layout.stride)
    }

    #[test]
    fn types_follow_the_std430_and_std140_rules() {
        assert_eq!(offsets("vec3<float>", false), (vec![0, 4, 8], 16));
        assert_eq!(offsets("float[]", false), (vec![0], 4));
        assert_eq!(offsets("float[]", true), (vec![0], 16));
        assert_eq!(offsets("mat2x2<float>", false), (vec![0, 4, 8, 12], 16));
        assert_eq!(offsets("mat2x2<float>", true), (vec![0, 4, 16, 20], 32));
        assert_eq!(offsets("vec3<double>[]", true), (vec![0, 8, 16], 32));
    }

    #[test]
    fn a_packed_format_takes_one_integer_and_gives_its_channels() {
        let read = |format: &str, word: u32| {
            let layout = Layout::of_format(format).unwrap();
            let texel = layout.pack(&[Number::Integer(word.into())]).unwrap();
            ['R', 'G', 'B'].map(|letter| layout.channel(letter).unwrap().normalised(&texel))
        };
        assert_eq!(read("R5G6B5_UNORM_PACK16", 0xf81f), [1.0, 0.0, 1.0]);
        assert_eq!(read("A2B10G10R10_SINT_PACK32", 0x17ff), [-1.0, 5.0, 0.0]);
        let floats = 15 << 6 | 16 << 17 | 14 << 27;
        assert_eq!(read("B10G11R11_UFLOAT_PACK32", floats), [1.0, 2.0, 0.5]);
    }

    #[test]
    fn a_half_is_cut_from_the_nearest_single() {
        let half = Layout::of_type("float16", false).unwrap().values[0];
        let bits = |value| half.encode(Number::Float(value)).unwrap();
        // Halves just above 1 are 1/1024, or 0.0009765625, apart.
        assert_eq!(bits(-1.0009), 0xbc00);
        assert_eq!(bits(1.000_976_562_499), 0x3c01);
        assert_eq!(bits(f64::INFINITY), 0x7c00);
    }

    #[test]
    fn every_format_has_the_size_that_vulkan_gives_it() {
        let formats = (1..vk::Format::E5B9G9R9_UFLOAT_PACK32.as_raw()).map(vk::Format::from_raw);
        for format in formats {
            let size = cranepipe_harness::format::texel_size(format, vk::ImageAspectFlags::COLOR);
            let layout = Layout::of_format(&format!("{format:?}")).unwrap();
            assert_eq!(Some(layout.stride), size, "{format:?}");
        }
    }
}

//! The GLSL.std.450 instructions that pack vectors into words, or take floats apart.

use cranepipe_ir::{Alu, Float, Int, Type, Typed, Values};
use rspirv::spirv::GlslStd450Op as Glsl;

use crate::conversion::reinterpret;
use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::operands::Class;
use crate::translator::{Operation, Translator};

#[derive(Clone, Copy)]
enum Encoding {
    Unorm,
    Snorm,
    Half,
}

impl Encoding {
    /// The integer that stands for one.
    fn scale(self, bits: u32) -> f64 {
        let magnitude_bits = if matches!(self, Self::Snorm) { bits - 1 } else { bits };
        f64::from((1 << magnitude_bits) - 1)
    }

    fn encode(self, value: Float<'_>, bits: u32) -> Int<'_> {
        match self {
            Self::Unorm => (value.clamp(0.0, 1.0) * self.scale(bits)).round_to_word(),
            Self::Snorm => {
                (value.clamp(-1.0, 1.0) * self.scale(bits)).round_to_word() & ((1 << bits) - 1)
            }
            Self::Half => value.convert(Alu::FloatToHalfBits, Type::I32),
        }
    }

    fn decode(self, word: Int<'_>, offset: u32, bits: u32) -> Float<'_> {
        match self {
            Self::Unorm => {
                ((word >> offset) & ((1 << bits) - 1)).signed_to_f32() / self.scale(bits)
            }
            Self::Snorm => {
                let field = (word << (32 - bits - offset)).signed_shr(32 - bits);
                (field.signed_to_f32() / self.scale(bits)).max(-1.0)
            }
            Self::Half => (word >> offset).convert(Alu::HalfBitsToFloat, Type::F32),
        }
    }
}

/// The bits of the fraction of an `F32` or an `F64`, and the bias of its exponent.
fn float_fields(ty: Type) -> (u32, i32) {
    if ty == Type::F64 { (52, 1023) } else { (23, 127) }
}

/// Halves are worked on as singles, which hold all their results exactly.
fn at_least_single(value: Float<'_>) -> Float<'_> {
    if value.ty() == Type::F16 { value.convert(Alu::FConvert, Type::F32) } else { value }
}

/// A significand in [0.5, 1) and an `I32` exponent. Zero, infinity and NaN give themselves and zero.
fn split_exponent(original: Float<'_>) -> (Float<'_>, Int<'_>) {
    let value = at_least_single(original);
    let (fraction_bits, bias) = float_fields(value.ty());
    // The bits that hold the exponent.
    let field = ((2 * bias + 1) as u64) << fraction_bits;
    let subnormal = (value.as_int() & field).eq(0);
    // A subnormal is first scaled into the normal range, and `shift` takes the scaling back.
    let bits = subnormal.select(value * (1u64 << fraction_bits) as f64, value).as_int();
    let shift = subnormal.select(value.builder().i32(bias - 1 + fraction_bits as i32), bias - 1);
    let exponent = ((bits & field) >> fraction_bits).resize(Type::I32) - shift;
    let significand = ((bits & !field) | ((bias as u64 - 1) << fraction_bits)).as_float();
    let ordinary = value.abs().gt(0.0) & value.abs().lt(f64::INFINITY);
    (
        ordinary.select(significand, value).convert(Alu::FConvert, original.ty()),
        ordinary.select(exponent, 0),
    )
}

/// Multiplies by three powers of two, the most extreme last, so that only one product is rounded.
fn scale_by_power<'b>(original: Float<'b>, exponent: Int<'b>) -> Float<'b> {
    let value = at_least_single(original);
    let (fraction_bits, bias) = float_fields(value.ty());
    let exponent =
        exponent.signed_resize(if exponent.ty() == Type::I64 { Type::I64 } else { Type::I32 });
    let step = |rest: Int<'b>| rest.signed_max(1 - bias).signed_min(bias);
    let last = step(exponent);
    let middle = step(exponent - last);
    let first = step(exponent - last - middle);
    let power =
        |step: Int<'b>| ((step + bias).resize(value.ty().as_integer()) << fraction_bits).as_float();
    (value * power(first) * power(middle) * power(last)).convert(Alu::FConvert, original.ty())
}

/// The fraction and the whole part, both with the value's sign.
fn split_fraction(value: Float<'_>) -> (Float<'_>, Float<'_>) {
    let whole = value.trunc();
    let sign = value.as_int() & (1_u64 << (value.ty().bits() - 1));
    let size = (!value.abs().eq(f64::INFINITY)).select((value - whole).abs(), 0.0);
    ((size.as_int() | sign).as_float(), whole)
}

impl Translator<'_> {
    pub fn packing_operation(&mut self, op: Glsl, operation: Operation<'_>) -> Outcome<Values> {
        let [id] = take(operation.args)?;
        match op {
            Glsl::PackUnorm4x8 => self.pack::<4>(id, Encoding::Unorm),
            Glsl::PackSnorm4x8 => self.pack::<4>(id, Encoding::Snorm),
            Glsl::PackUnorm2x16 => self.pack::<2>(id, Encoding::Unorm),
            Glsl::PackSnorm2x16 => self.pack::<2>(id, Encoding::Snorm),
            Glsl::PackHalf2x16 => self.pack::<2>(id, Encoding::Half),
            Glsl::UnpackUnorm4x8 => self.unpack(id, Encoding::Unorm, 8),
            Glsl::UnpackSnorm4x8 => self.unpack(id, Encoding::Snorm, 8),
            Glsl::UnpackUnorm2x16 => self.unpack(id, Encoding::Unorm, 16),
            Glsl::UnpackSnorm2x16 => self.unpack(id, Encoding::Snorm, 16),
            Glsl::UnpackHalf2x16 => self.unpack(id, Encoding::Half, 16),
            Glsl::PackDouble2x32 => {
                let words = self
                    .vector::<2>(id, Class::Integer)?
                    .map(|word| Int(self.builder, word).resize(Type::I32).value());
                Ok(reinterpret(self.builder, &words, Type::F64))
            }
            Glsl::UnpackDouble2x32 => {
                let double =
                    self.builder.convert(Alu::FConvert, self.scalar(id, Class::Float)?, Type::F64);
                Ok(reinterpret(self.builder, &[double], Type::I32))
            }
            Glsl::Ldexp => {
                let [_, exponent] = take(operation.args)?;
                let values = self.components(id, Class::Float)?;
                let exponents = self.components(exponent, Class::Integer)?;
                require(
                    values.len() == exponents.len(),
                    Problem::Expected(exponent, "as long as the first operand"),
                )?;
                let scale = |(value, exponent)| {
                    scale_by_power(Float(self.builder, value), Int(self.builder, exponent)).value()
                };
                Ok(values.into_iter().zip(exponents).map(scale).collect())
            }
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => {
                self.split_floats(op, operation, id)
            }
            _ => Err(Problem::Unsupported("GLSL.std.450 instruction", op as u32)),
        }
    }

    fn pack<const N: usize>(&self, id: u32, encoding: Encoding) -> Outcome<Values> {
        let bits = 32 / N as u32;
        let components = self.vector::<N>(id, Class::Float)?;
        let mut word = self.builder.u32(0);
        for (index, component) in (0_u32..).zip(components) {
            let single = Float(self.builder, component).convert(Alu::FConvert, Type::F32);
            word = word | (encoding.encode(single, bits) << (index * bits));
        }
        Ok(Values::from_slice(&[word.value()]))
    }

    fn unpack(&self, id: u32, encoding: Encoding, bits: u32) -> Outcome<Values> {
        let word = self.word(id)?;
        Ok((0..32 / bits).map(|index| encoding.decode(word, index * bits, bits).value()).collect())
    }

    /// The second part goes through a pointer, or into the result's second member.
    fn split_floats(&mut self, op: Glsl, operation: Operation<'_>, id: u32) -> Outcome<Values> {
        let target = match op {
            Glsl::Modf | Glsl::Frexp => Some(self.pointer(take::<2>(operation.args)?[1])?),
            _ => None,
        };
        let second_type = match target {
            Some(pointer) => pointer.pointee,
            None => self.types.part(operation.ty, 1)?.0,
        };
        let exponent_type =
            self.types[second_type].component.filter(|ty| ty.is_integer()).unwrap_or(Type::I32);
        let split = |value| match (op, Float(self.builder, value)) {
            (Glsl::Modf | Glsl::ModfStruct, value) => {
                let (fraction, whole) = split_fraction(value);
                (fraction.value(), whole.value())
            }
            (_, value) => {
                let (significand, exponent) = split_exponent(value);
                (significand.value(), exponent.signed_resize(exponent_type).value())
            }
        };
        let (mut first, second): (Values, Values) =
            self.components(id, Class::Float)?.into_iter().map(split).unzip();
        match target {
            Some(pointer) => {
                self.numbers_as(second_type, &second)?;
                self.store(pointer, &second)?;
            }
            None => first.extend(second),
        }
        Ok(first)
    }
}

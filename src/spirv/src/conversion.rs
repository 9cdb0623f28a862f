//! Conversions between numeric types and device addresses, and bit casts.

use cranepipe_ir::{Alu, Builder, Float, Int, Type, Typed, Value, Values};
use rspirv::spirv::{Decoration, FPRoundingMode, Op, StorageClass};

use crate::bits::halves;
use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::operands::Class;
use crate::translator::{Operation, Translator};
use crate::types::{Kind, TypeId};

/// The smallest positive half that is not subnormal.
const SMALLEST_NORMAL_HALF: f64 = 1.0 / 16384.0;

/// Converts a float or an integer to another width of its own kind.
pub fn resize(builder: &Builder, value: Value, ty: Type, signed: bool) -> Value {
    let op = match signed {
        _ if ty.is_float() => Alu::FConvert,
        true => Alu::SConvert,
        false => Alu::UConvert,
    };
    builder.convert(op, value, ty)
}

/// The same bits in components of another type, the lowest bits first. The sizes must agree.
pub fn reinterpret(builder: &Builder, values: &[Value], ty: Type) -> Values {
    let from = builder.type_of(values[0]);
    let bits =
        |&value: &Value| Int(builder, builder.convert(Alu::Bitcast, value, from.as_integer()));
    let integer = ty.as_integer();
    let mut results = Values::new();
    if from.bits() == 64 && ty.bits() == 32 {
        results.extend(values.iter().map(bits).flat_map(halves).map(|half| half.value()));
    } else if from.bits() >= ty.bits() {
        for whole in values.iter().map(bits) {
            let shifts = (0..from.bits()).step_by(ty.bits() as usize);
            for shift in shifts {
                let shifted = if shift == 0 { whole } else { whole >> shift };
                results.push(shifted.resize(integer).value());
            }
        }
    } else {
        for parts in values.chunks((ty.bits() / from.bits()) as usize) {
            let widened = parts.iter().map(|part| bits(part).resize(integer));
            let placed = (0_u32..).zip(widened).map(|(index, part)| part << (index * from.bits()));
            results.extend(placed.reduce(|low, high| low | high).map(|whole| whole.value()));
        }
    }
    results.iter().map(|&result| builder.convert(Alu::Bitcast, result, ty)).collect()
}

/// Rounds to nearest, and steps back where that moved away from zero.
fn convert_towards_zero(value: Float<'_>, ty: Type) -> Float<'_> {
    let nearest: Float<'_> = value.convert(Alu::FConvert, ty);
    let restored: Float<'_> = nearest.convert(Alu::FConvert, value.ty());
    restored.abs().gt(value.abs()).select((nearest.as_int() - 1).as_float(), nearest)
}

/// The nearest half, as a single. What would be a subnormal half becomes a zero of the same sign.
fn quantize_to_half(value: Float<'_>) -> Float<'_> {
    let half: Int<'_> = value.convert(Alu::FloatToHalfBits, Type::I32);
    let rounded: Float<'_> = half.convert(Alu::HalfBitsToFloat, Type::F32);
    let zero = (value.as_int() & Type::F32.sign_bit()).as_float();
    rounded.abs().lt(SMALLEST_NORMAL_HALF).select(zero, rounded)
}

impl Translator<'_> {
    pub fn conversion(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        let convert = |op, from, to| {
            let ty = self.result_component(operation, to)?;
            self.each(operation.args, from, &|[value]| self.builder.convert(op, value, ty))
        };
        match operation.op {
            Op::ConvertFToU => convert(Alu::FloatToU, Class::Float, Class::Integer),
            Op::ConvertFToS => convert(Alu::FloatToS, Class::Float, Class::Integer),
            Op::ConvertUToF => convert(Alu::UToFloat, Class::Integer, Class::Float),
            Op::ConvertSToF => convert(Alu::SToFloat, Class::Integer, Class::Float),
            Op::UConvert => convert(Alu::UConvert, Class::Integer, Class::Integer),
            Op::SConvert => convert(Alu::SConvert, Class::Integer, Class::Integer),
            Op::FConvert => {
                match self.module.decorations.of(operation.id).get(Decoration::FPRoundingMode) {
                    Some(mode) if mode == FPRoundingMode::RTZ as u32 => {
                        let ty = self.result_component(operation, Class::Float)?;
                        self.each_float(operation.args, |[value]| {
                            convert_towards_zero(value, ty).value()
                        })
                    }
                    Some(mode) if mode != FPRoundingMode::RTE as u32 => {
                        Err(Problem::Unsupported("rounding mode", mode))
                    }
                    _ => convert(Alu::FConvert, Class::Float, Class::Float),
                }
            }
            Op::QuantizeToF16 => self.each_float(operation.args, |[value]| {
                quantize_to_half(value.convert(Alu::FConvert, Type::F32)).value()
            }),
            Op::Bitcast | Op::ConvertPtrToU | Op::ConvertUToPtr => self.cast(operation),
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// The type of the components of a number, a vector or a device address.
    fn castable(&self, ty: TypeId) -> Option<Type> {
        match self.types[ty].kind {
            Kind::Pointer(StorageClass::PhysicalStorageBuffer, _) => Some(Type::I64),
            _ => self.types[ty].component.filter(|&component| component != Type::Bool),
        }
    }

    fn cast(&mut self, operation: Operation<'_>) -> Outcome<Values> {
        let [id] = take(operation.args)?;
        let source = self.data(id)?;
        let from =
            self.castable(source.ty).ok_or(Problem::Expected(id, "numeric or a device address"))?;
        let to = self.castable(operation.ty).ok_or(Problem::ResultType)?;
        let values = self.scalars_of(source);
        if operation.op == Op::Bitcast {
            let result_bits = to.bits() * self.types[operation.ty].scalars;
            require(from.bits() * values.len() as u32 == result_bits, Problem::ResultType)?;
            return Ok(reinterpret(self.builder, values, to));
        }
        require(from.is_integer() && to.is_integer(), Problem::ResultType)?;
        Ok(values.iter().map(|&value| resize(self.builder, value, to, false)).collect())
    }
}

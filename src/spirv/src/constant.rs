//! Constants, and their specialisation.

use cranepipe_ir::{Type, Typed, Value};
use rspirv::spirv::{BuiltIn, Decoration, Op};

use crate::error::{Outcome, Problem, require};
use crate::instruction::{split, take};
use crate::operands::Class;
use crate::translator::{Object, Operation, Translator};

impl Translator<'_> {
    pub fn declare_constant(&mut self, operation: Operation<'_>) -> Outcome {
        let decorations = self.module.decorations.of(operation.id);
        let specialised = decorations
            .get(Decoration::SpecId)
            .and_then(|id| self.specialisation.get(&id).copied());
        match operation.op {
            op @ (Op::ConstantTrue
            | Op::ConstantFalse
            | Op::SpecConstantTrue
            | Op::SpecConstantFalse) => {
                let default = matches!(op, Op::ConstantTrue | Op::SpecConstantTrue);
                let truth = specialised.map_or(default, |bits| bits != 0);
                self.define_numbers(operation, &[self.builder.bool(truth).value()])?;
            }
            Op::Constant | Op::SpecConstant => {
                let ty = self.result_component(operation, Class::Number)?;
                let default = match ty.bits() {
                    64 => take(operation.args)
                        .map(|[low, high]| u64::from(high) << 32 | u64::from(low))?,
                    _ => take::<1>(operation.args)?[0].into(),
                };
                self.define_numbers(
                    operation,
                    &[self.builder.constant(ty, specialised.unwrap_or(default))],
                )?;
            }
            Op::ConstantNull | Op::Undef => {
                let zeros = self.zeros(operation.ty)?;
                self.define(operation.id, Object::Data(zeros))?;
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                self.evaluate(Operation { op: Op::CompositeConstruct, ..operation })?;
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                self.evaluate(Operation { op: Op::CompositeConstructReplicateEXT, ..operation })?;
            }
            // The builder folds operations on constants.
            Op::SpecConstantOp => {
                let ([opcode], args) = split(operation.args)?;
                let op = Op::from_u32(opcode).filter(|&op| is_constant_operation(op));
                let op = op.ok_or(Problem::Unsupported("opcode", opcode))?;
                self.evaluate(Operation { op, args, ..operation })?;
            }
            _ => return Err(Problem::UnsupportedInstruction),
        }
        if decorations.get(Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32) {
            self.workgroup.size_constant = Some(self.constant_size(operation.id)?);
        }
        Ok(())
    }

    fn constant_size(&self, id: u32) -> Outcome<[u32; 3]> {
        let wrong = Problem::Expected(id, "three constant 32-bit integers");
        let sides: [Value; 3] =
            self.components(id, Class::Integer)?[..].try_into().map_err(|_| wrong)?;
        let mut size = [0; 3];
        for (length, side) in size.iter_mut().zip(sides) {
            require(self.builder.type_of(side) == Type::I32, wrong)?;
            *length = self.builder.constant_of(side).ok_or(wrong)? as u32;
        }
        Ok(size)
    }
}

/// The composite, conversion, arithmetic, relational and bit instructions, and the length of a matrix.
fn is_constant_operation(op: Op) -> bool {
    (Op::VectorExtractDynamic..=Op::Transpose).contains(&op)
        || (Op::ConvertFToU..=Op::BitCount).contains(&op)
        || op == Op::CooperativeMatrixLengthKHR
}

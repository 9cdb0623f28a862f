//! Moves the elements of a cooperative matrix to other places, through staging memory.

use cranepipe_ir::{Alu, Int, Type, Value, Values};

use super::{Distribution, Position, staging, unrounded};
use crate::conversion::resize;
use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::operands::Class;
use crate::translator::{Operation, Translator};
use crate::types::{Kind, TypeId};

impl<'a> Translator<'a> {
    /// The result may have another component type, to which each element is converted.
    pub(super) fn transpose_elements(&mut self, operation: Operation<'_>) -> Outcome<Values> {
        self.require_full_subgroups()?;
        let [matrix] = take(operation.args)?;
        let (from, components) = self.cooperative_operand(matrix)?;
        let from = from.without_padding()?;
        let (to, _) = self.cooperative(operation.ty).ok_or(Problem::ResultType)?;
        require(to.declared == [from.columns, from.rows], Problem::ResultType)?;
        let source_type = self.data(matrix)?.ty;
        let [from_signed, to_signed] =
            [source_type, operation.ty].map(|ty| self.has_signed_elements(ty));
        let ty = self.result_component(operation, Class::Number)?;
        let builder = self.builder;
        let convert = |&value: &Value| match (builder.type_of(value).is_float(), ty.is_float()) {
            _ if builder.type_of(value) == ty => value,
            (true, false) => {
                builder.convert(if to_signed { Alu::FloatToS } else { Alu::FloatToU }, value, ty)
            }
            (false, true) => {
                builder.convert(if from_signed { Alu::SToFloat } else { Alu::UToFloat }, value, ty)
            }
            _ => resize(builder, value, ty, from_signed),
        };
        let components: Values = components.iter().map(convert).collect();
        Ok(self.rearrange(&components, from, to, |at| Position { row: at.column, column: at.row }))
    }

    fn has_signed_elements(&self, ty: TypeId) -> bool {
        matches!(self.types[ty].kind, Kind::Cooperative(element, _) if self.types[element].signed)
    }

    /// The matrix whose element at each position is the one at its `source`, which must lie in `from`.
    pub(super) fn rearrange(
        &mut self,
        components: &[Value],
        from: Distribution,
        to: Distribution,
        source: impl Fn(Position<Int<'a>>) -> Position<Int<'a>>,
    ) -> Values {
        let builder = self.builder;
        let lane = self.subgroup().lane();
        let ty = builder.type_of(components[0]);
        let staged = if ty == Type::F16 { Type::F32 } else { ty };
        let (base, start) = self.staging_room(from.rows * from.columns * staged.bytes(), &mut 0);
        let offset =
            |at: Position<Int<'a>>| start + (at.row * from.columns + at.column) * staged.bytes();
        self.stores += components.len();
        // Invocations read what others wrote, here and in the last use of this memory.
        self.keep_order();
        for (at, &component) in from.elements_of(lane).zip(components) {
            staging(base).store(offset(at), &[unrounded(builder, component, staged)]);
        }
        self.keep_order();
        let load =
            |at| unrounded(builder, staging(base).load(offset(source(at)), staged, 1)[0], ty);
        let moved = to.elements_of(lane).map(load).collect();
        self.keep_order();
        moved
    }
}

//! Cooperative matrices: their type, and how one is spread over a subgroup.
//!
//! Consecutive invocations hold consecutive columns, and each one's consecutive components are
//! consecutive rows. So a component is a vector along a row, which suits both row-major memory and a
//! product that multiplies whole rows by single numbers. A subgroup that is longer than a row divides the
//! rows into bands, and one that is shorter holds the columns in several strips.

mod access;
mod product;

use cranepipe_ir::{Int, Stage, Type, Typed, Values};
use rspirv::spirv::{Op, Scope};

use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::operands::Class;
use crate::translator::{Operation, Translator};
use crate::types::{Kind, TypeId};

/// The rows and the columns that a matrix may have. The smallest has an element for each invocation of the
/// largest subgroup.
const SIDES: [u64; 3] = [8, 16, 32];

#[derive(Clone, Copy)]
pub struct Distribution {
    pub rows: u32,
    pub columns: u32,
    subgroup_size: u32,
}

/// An element's row and column, or a part of each.
#[derive(Clone, Copy)]
struct Position<T> {
    row: T,
    column: T,
}

impl Distribution {
    /// The components in each invocation.
    pub fn length(self) -> u32 {
        self.rows * self.columns / self.subgroup_size
    }

    /// How many consecutive rows an invocation holds.
    fn band_height(self) -> u32 {
        self.rows.min(self.length())
    }

    /// The element of this component in the subgroup's first invocation.
    fn of_component(self, component: u32) -> Position<u32> {
        let height = self.band_height();
        Position { row: component % height, column: component / height * self.subgroup_size }
    }

    /// What the invocation with this index adds to that.
    fn of_lane(self, lane: Int<'_>) -> Position<Int<'_>> {
        if self.subgroup_size <= self.columns {
            return Position { row: lane.builder().u32(0), column: lane };
        }
        Position { row: lane / self.columns * self.band_height(), column: lane % self.columns }
    }
}

impl Translator<'_> {
    /// Every use of a matrix has the same distribution, so the type's last operand does not matter.
    pub fn cooperative_type(&self, operands: &[u32]) -> Outcome<Kind> {
        let [component, scope, rows, columns] = take(operands)?;
        let element = self.ty(component)?;
        let is_number = matches!(self.types[element].kind, Kind::Scalar(ty) if ty != Type::Bool);
        require(is_number, Problem::Expected(component, "a numeric scalar type"))?;
        let scope = self.literal(scope)? as u32;
        require(scope == Scope::Subgroup as u32, Problem::Unsupported("scope", scope))?;
        let side = |id| {
            let side = self.literal(id)?;
            require(SIDES.contains(&side), Problem::Expected(id, "8, 16 or 32"))?;
            Ok::<_, Problem>(side as u32)
        };
        let subgroup_size = self.shader.subgroup_size;
        let distribution =
            Distribution { rows: side(rows)?, columns: side(columns)?, subgroup_size };
        Ok(Kind::Cooperative(element, distribution))
    }

    /// The distribution and the component type of a cooperative matrix type.
    fn cooperative(&self, ty: TypeId) -> Option<(Distribution, Type)> {
        match self.types[ty].kind {
            Kind::Cooperative(_, distribution) => Some((distribution, self.types[ty].component?)),
            _ => None,
        }
    }

    fn cooperative_operand(&mut self, id: u32) -> Outcome<(Distribution, Values)> {
        let data = self.data(id)?;
        let (distribution, _) =
            self.cooperative(data.ty).ok_or(Problem::Expected(id, "a cooperative matrix"))?;
        Ok((distribution, self.values(data)?))
    }

    /// For an instruction that needs all of a matrix, and so every invocation of a subgroup.
    fn require_full_subgroups(&mut self) -> Outcome {
        self.require_stage(Stage::Compute)?;
        self.shader.observes_subgroup = true;
        let invocations: u32 = self.shader.workgroup_size.iter().product();
        require(
            invocations.is_multiple_of(self.shader.subgroup_size),
            Problem::Invalid("needs a workgroup whose size is a multiple of the subgroup size"),
        )
    }

    /// Unlike any other matrix, a cooperative one may hold integers.
    fn scale_integers(&mut self, operation: Operation<'_>) -> Outcome<Values> {
        let [matrix, scalar] = take(operation.args)?;
        let components = self.values_like(matrix, operation.ty)?;
        let scale = self.integer(scalar)?;
        let fits = scale.ty() == self.builder.type_of(components[0]);
        require(fits, Problem::Expected(scalar, "of the first operand's component type"))?;
        Ok(components
            .iter()
            .map(|&component| (Int(self.builder, component) * scale).value())
            .collect())
    }

    pub fn cooperative_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        match operation.op {
            Op::CooperativeMatrixLoadKHR => self.cooperative_load(operation),
            Op::CooperativeMatrixMulAddKHR => self.cooperative_product(operation),
            Op::MatrixTimesScalar
                if self.cooperative(operation.ty).is_some_and(|(_, ty)| ty.is_integer()) =>
            {
                self.scale_integers(operation)
            }
            Op::CooperativeMatrixLengthKHR => {
                let [id] = take(operation.args)?;
                let matrix = self.cooperative(self.ty(id)?);
                let (distribution, _) =
                    matrix.ok_or(Problem::Expected(id, "a cooperative matrix type"))?;
                let ty = self.result_component(operation, Class::Integer)?;
                Ok(Values::from_slice(&[self.builder.constant(ty, distribution.length().into())]))
            }
            _ => return Ok(None),
        }
        .map(Some)
    }
}

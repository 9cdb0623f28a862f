//! Cooperative matrices: their type, and how one is spread over a subgroup.
//!
//! Consecutive invocations hold consecutive columns, and each one's consecutive components are
//! consecutive rows. So a component is a vector along a row, which suits both row-major memory and a
//! product that multiplies whole rows by single numbers. A subgroup that is longer than a row divides the
//! rows into bands, and one that is shorter holds the columns in several strips.

mod access;
mod elements;
mod product;
mod rearrange;

use cranepipe_ir::{
    self as ir, Builder, Int, Math, Memory, SUBGROUP_LANES, ShaderOp, Sharing, Stage, Type, Typed,
    Value, Values,
};
use rspirv::spirv::{Op, Scope};

use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::operands::Class;
use crate::translator::{Operation, Translator};
use crate::types::{Kind, TypeId};

/// A matrix's sides are multiples of this, so the smallest has an element for each invocation of the
/// largest subgroup.
const SIDE_STEP: u64 = 8;
const LONGEST_SIDE: u64 = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Distribution {
    /// Padded to a power of two, as the columns are.
    rows: u32,
    columns: u32,
    /// The rows and the columns without padding.
    pub declared: [u32; 2],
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

    fn is_padded(self) -> bool {
        self.declared != [self.rows, self.columns]
    }

    /// For an instruction in which padding would reach the other elements, or the shader's own code.
    fn without_padding(self) -> Outcome<Self> {
        require(!self.is_padded(), Problem::Invalid("needs matrices whose sides are 8, 16 or 32"))?;
        Ok(self)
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

    /// The element of each component in the invocation with this index.
    fn elements_of(self, lane: Int<'_>) -> impl Iterator<Item = Position<Int<'_>>> {
        let own = self.of_lane(lane);
        (0..self.length()).map(move |component| {
            let common = self.of_component(component);
            Position { row: own.row + common.row, column: own.column + common.column }
        })
    }
}

fn staging(base: Int<'_>) -> Memory<'_> {
    Memory::trusted(base, Sharing::Worker)
}

/// Converts between halves and singles within a chain of arithmetic, which rounds nothing.
fn unrounded(builder: &Builder, value: Value, ty: Type) -> Value {
    if builder.type_of(value) == ty {
        return value;
    }
    builder.emit_one(ir::Op::Math(Math::Unrounded), &[value], ty)
}

impl<'a> Translator<'a> {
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
            let is_allowed = side.is_multiple_of(SIDE_STEP) && (1..=LONGEST_SIDE).contains(&side);
            require(is_allowed, Problem::Expected(id, "a multiple of 8, from 8 to 48"))?;
            Ok::<_, Problem>(side as u32)
        };
        let subgroup_size = self.shader.subgroup_size;
        let declared = [side(rows)?, side(columns)?];
        let [rows, columns] = declared.map(u32::next_power_of_two);
        let distribution = Distribution { rows, columns, declared, subgroup_size };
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

    /// Takes `bytes` of staging memory for each subgroup of a batch, from `staged_bytes` on. Gives
    /// where that room starts, and the bytes from there to the invocation's own subgroup's share.
    fn staging_room(&mut self, bytes: u32, staged_bytes: &mut u32) -> (Int<'a>, Int<'a>) {
        let builder = self.builder;
        let all = builder.emit_one(ir::Op::Shader(ShaderOp::Staging), &[], Type::I64);
        let base = Int(builder, all) + *staged_bytes;
        let subgroup_size = self.shader.subgroup_size;
        *staged_bytes += bytes * SUBGROUP_LANES.div_ceil(subgroup_size);
        self.shader.staging_bytes = self.shader.staging_bytes.max(*staged_bytes);
        (base, builder.lane_index() / subgroup_size * bytes)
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
            Op::CooperativeMatrixTransposeNV => self.transpose_elements(operation),
            Op::CooperativeMatrixConvertNV => {
                let [matrix] = take(operation.args)?;
                self.values_like(matrix, operation.ty)
            }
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

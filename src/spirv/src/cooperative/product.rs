//! The product of cooperative matrices, as a register-blocked kernel.
//!
//! Both factors are first written to staging memory as rows of singles. A loop over the inner dimension
//! then keeps a block of the result's rows in registers, and adds to each a row of the right factor times
//! one number of the left, which is broadcast straight from memory. So no lane is ever shuffled.
//!
//! Each element's products are fused from zero in order of the inner index, and the addend comes last,
//! whatever the block's size, the subgroup's size or the vector width. Starting from the addend would tie
//! the loop's sums to values that live in memory, and the register allocator would keep them there too.

use cranepipe_ir::{self as ir, Builder, Float, Int, Type, Typed, Value, Values};
use rspirv::spirv::CooperativeMatrixOperands as Flags;

use super::{Distribution, Position, staging, unrounded};
use crate::arithmetic::saturating_add;
use crate::conversion::resize;
use crate::error::{Outcome, Problem, require};
use crate::instruction::split;
use crate::operands::Class;
use crate::translator::{Operation, Translator};

/// Enough independent sums to hide the latency of two FMA units, and half of AVX2's registers.
const BLOCK_REGISTERS: u32 = 8;
/// The terms that one turn of the loop adds to each sum. It divides every matrix's sides.
const TERMS_PER_TURN: u32 = 2;
const SINGLE_BYTES: u32 = 4;

/// A factor, and its place in staging memory.
struct Factor<'b> {
    distribution: Distribution,
    components: Values,
    is_signed: bool,
    base: Int<'b>,
    /// The bytes from `base` to the copy that belongs to the invocation's subgroup.
    start: Int<'b>,
}

impl<'b> Factor<'b> {
    fn row_bytes(&self) -> u32 {
        self.distribution.columns * SINGLE_BYTES
    }

    /// The offset of the element at the sum of the two positions.
    fn offset(&self, own: Position<Int<'b>>, common: Position<u32>) -> Int<'b> {
        let own = self.start + own.row * self.row_bytes() + own.column * SINGLE_BYTES;
        own + (common.row * self.row_bytes() + common.column * SINGLE_BYTES)
    }

    /// Writes the components whose positions are `wanted`.
    fn stage(&self, lane: Int<'b>, wanted: impl Fn(Position<u32>) -> bool) {
        let builder = lane.builder();
        let own = self.distribution.of_lane(lane);
        for (index, &component) in (0..).zip(&self.components) {
            let position = self.distribution.of_component(index);
            if wanted(position) {
                let single = to_single(builder, component, self.is_signed);
                staging(self.base).store(self.offset(own, position), &[single]);
            }
        }
    }
}

fn to_single(builder: &Builder, value: Value, is_signed: bool) -> Value {
    if builder.type_of(value).is_float() {
        return unrounded(builder, value, Type::F32);
    }
    Int(builder, resize(builder, value, Type::I32, is_signed)).signed_to_f32().value()
}

struct Product<'b> {
    left: Factor<'b>,
    right: Factor<'b>,
    result: Distribution,
    lane: Int<'b>,
}

impl<'b> Product<'b> {
    /// Combines each of `addends` with its component of the product, `block_length` components at a time.
    fn add_to(
        &self,
        addends: &[Value],
        block_length: usize,
        add: impl Fn(Float<'b>, Value) -> Value,
    ) -> Values {
        let builder = self.lane.builder();
        let positions: Vec<_> =
            (0..self.result.length()).map(|index| self.result.of_component(index)).collect();
        self.right.stage(self.lane, |_| true);
        // The left rows are staged as late as they can be, so that the stores overlap with arithmetic.
        let shared_height = self.left.distribution.band_height().min(self.result.band_height());
        let mut staged_rows = 0;
        let mut totals = Values::new();
        for (addends, positions) in addends.chunks(block_length).zip(positions.chunks(block_length))
        {
            let needed_rows = positions.iter().fold(staged_rows, |rows, at| rows.max(at.row + 1));
            let new_rows = staged_rows..needed_rows;
            self.left.stage(self.lane, |at| new_rows.contains(&(at.row % shared_height)));
            staged_rows = needed_rows;
            let sums = self.block(positions);
            totals.extend(
                sums.iter().zip(addends).map(|(&sum, &addend)| add(Float(builder, sum), addend)),
            );
        }
        totals
    }

    /// The product's components at these positions, as singles.
    fn block(&self, positions: &[Position<u32>]) -> Values {
        let Self { left, right, .. } = self;
        let builder = self.lane.builder();
        let own = self.result.of_lane(self.lane);
        let own_rows = Position { column: builder.u32(0), ..own };
        let own_columns = Position { row: builder.u32(0), ..own };
        let left_end = left.base + left.row_bytes();

        // Stepping the two bases leaves every access a constant displacement.
        let mut initial = vec![left.base.value(), right.base.value()];
        initial.extend(positions.iter().map(|_| builder.f32(0.0).value()));
        let (label, parameters) = builder.begin_loop(&initial, true);
        let left_base = Int(builder, parameters[0]);
        let right_base = Int(builder, parameters[1]);
        let mut sums = Values::from_slice(&parameters[2..]);
        for term in 0..TERMS_PER_TURN {
            for (sum, at) in sums.iter_mut().zip(positions) {
                let in_left = left.offset(own_rows, Position { row: at.row, column: term });
                let in_right = right.offset(own_columns, Position { row: term, column: at.column });
                let row = staging(right_base).load_f32(in_right);
                let scale = staging(left_base).load_f32(in_left);
                *sum = scale.mul_add(row, Float(builder, *sum)).value();
            }
            // Merged with this term's loads, the next term's would take up too many registers.
            builder.emit(ir::Op::KeepOrder, &[], &[]);
        }
        let next_left = left_base + TERMS_PER_TURN * SINGLE_BYTES;
        let next_right = right_base + TERMS_PER_TURN * right.row_bytes();
        builder.if_then(next_left.eq(left_end), || builder.break_to(label, &sums));
        builder.end(&[&[next_left.value(), next_right.value()], &sums[..]].concat())
    }
}

impl<'a> Translator<'a> {
    pub(super) fn cooperative_product(&mut self, operation: Operation<'_>) -> Outcome<Values> {
        self.require_full_subgroups()?;
        let builder = self.builder;
        let ([left_id, right_id, addend_id], rest) = split(operation.args)?;
        let flags = Flags::from_bits_retain(rest.first().copied().unwrap_or(0));
        let ty = self.result_component(operation, Class::Number)?;
        let mut staged_bytes = 0;
        let left_is_signed = flags.contains(Flags::MATRIX_A_SIGNED_COMPONENTS_KHR);
        let right_is_signed = flags.contains(Flags::MATRIX_B_SIGNED_COMPONENTS_KHR);
        let left = self.factor(left_id, ty, left_is_signed, &mut staged_bytes)?;
        let right = self.factor(right_id, ty, right_is_signed, &mut staged_bytes)?;
        let addends = self.values_like(addend_id, operation.ty)?;
        let (result, _) = self.cooperative(operation.ty).ok_or(Problem::ResultType)?;
        let result = result.without_padding()?;
        let sizes_match = left.distribution.rows == result.rows
            && left.distribution.columns == right.distribution.rows
            && right.distribution.columns == result.columns;
        require(sizes_match, Problem::Invalid("multiplies operands whose sizes do not match"))?;

        let batch_lanes = self.shader.workgroup_subgroup_lanes();
        let block_length = (BLOCK_REGISTERS * self.register_lanes / batch_lanes).max(1) as usize;
        let product = Product { left, right, result, lane: self.subgroup().lane() };
        let saturates = flags.contains(Flags::SATURATING_ACCUMULATION_KHR);
        let is_signed = flags.contains(Flags::MATRIX_RESULT_SIGNED_COMPONENTS_KHR);
        Ok(product.add_to(&addends, block_length, |sum, addend| {
            if ty.is_float() {
                let total = sum + Float(builder, unrounded(builder, addend, Type::F32));
                return unrounded(builder, total.value(), ty);
            }
            // A sum of 32 products of bytes is below 2^24, so the single holds it exactly.
            let sum = sum.trunc_to_word();
            let addend = Int(builder, addend);
            let total =
                if saturates { saturating_add(sum, addend, is_signed) } else { sum + addend };
            total.value()
        }))
    }

    /// Reads a factor of a product whose components are `result`, and gives it room after `staged_bytes`.
    fn factor(
        &mut self,
        id: u32,
        result: Type,
        is_signed: bool,
        staged_bytes: &mut u32,
    ) -> Outcome<Factor<'a>> {
        let builder = self.builder;
        let (distribution, components) = self.cooperative_operand(id)?;
        let distribution = distribution.without_padding()?;
        let is_supported = matches!(
            (builder.type_of(components[0]), result),
            (Type::F16 | Type::F32, Type::F16 | Type::F32) | (Type::I8, Type::I32)
        );
        let supported =
            "halves or singles for a result of those, or bytes for one of 32-bit integers";
        require(is_supported, Problem::Expected(id, supported))?;
        self.stores += components.len();
        let bytes = distribution.rows * distribution.columns * SINGLE_BYTES;
        let (base, start) = self.staging_room(bytes, staged_bytes);
        Ok(Factor { distribution, components, is_signed, base, start })
    }
}

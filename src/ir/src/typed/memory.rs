//! Typed loads and stores.

use super::{Float, Int, Operand, Typed};
use crate::{Access, AtomicOp, Bounds, Builder, Op, Sharing, Table, Type, Value, Values};

/// Lowering may read this many words past an element.
const TABLE_PADDING: usize = 8;

impl Builder {
    /// A table for [`Memory::table`].
    pub fn padded_table(&self, words: impl Iterator<Item = u32>) -> Table {
        self.table(words.chain([0; TABLE_PADDING]).collect())
    }
}

/// A region of memory, addressed by 32-bit byte offsets.
#[derive(Clone, Copy)]
pub struct Memory<'b> {
    pub base: Int<'b>,
    pub size: Int<'b>,
    pub bounds: Bounds,
    pub sharing: Sharing,
}

impl<'b> Memory<'b> {
    /// See [`Bounds::Checked`].
    pub fn checked(base: Int<'b>, size: Int<'b>, sharing: Sharing) -> Self {
        Self { base, size, bounds: Bounds::Checked, sharing }
    }

    /// See [`Bounds::Trusted`].
    pub fn trusted(base: Int<'b>, sharing: Sharing) -> Self {
        Self { base, size: base.builder().u32(0), bounds: Bounds::Trusted, sharing }
    }

    /// See [`Bounds::ActiveLanes`].
    pub fn active_lanes(base: Int<'b>, sharing: Sharing) -> Self {
        Self { bounds: Bounds::ActiveLanes, ..Self::trusted(base, sharing) }
    }

    /// A table that [`Builder::padded_table`] made from `words` words.
    pub fn table(builder: &'b Builder, table: Table, words: u32) -> Self {
        let base = Int(builder, builder.emit_one(Op::Table(table), &[], Type::I64));
        Self::checked(base, builder.u32(words * 4), Sharing::Constant)
    }

    fn access(self, bytes: u32) -> Access {
        Access { bytes: bytes as u8, bounds: self.bounds, sharing: self.sharing }
    }

    fn args(self, offset: impl Operand<'b, Int<'b>>, data: &[Value]) -> Values {
        let address = [self.base.value(), offset.like(self.size).value(), self.size.value()];
        address.iter().chain(data).copied().collect()
    }

    /// One to four consecutive elements, or up to 16 from each lane's own address. Prefer this to separate
    /// loads: it becomes fewer accesses.
    pub fn load(self, offset: impl Operand<'b, Int<'b>>, ty: Type, count: usize) -> Values {
        let op = Op::Load(self.access(ty.bytes()));
        self.base.builder().emit(op, &self.args(offset, &[]), &[ty; 16][..count])
    }

    /// An element of one or two bytes, zero-extended to an `I32`.
    pub fn load_narrow(self, offset: impl Operand<'b, Int<'b>>, bytes: u32) -> Int<'b> {
        let builder = self.base.builder();
        let args = self.args(offset, &[]);
        Int(builder, builder.emit_one(Op::Load(self.access(bytes)), &args, Type::I32))
    }

    pub fn load_u32(self, offset: impl Operand<'b, Int<'b>>) -> Int<'b> {
        Int(self.base.builder(), self.load(offset, Type::I32, 1)[0])
    }

    pub fn load_u64(self, offset: impl Operand<'b, Int<'b>>) -> Int<'b> {
        Int(self.base.builder(), self.load(offset, Type::I64, 1)[0])
    }

    pub fn load_f32(self, offset: impl Operand<'b, Int<'b>>) -> Float<'b> {
        Float(self.base.builder(), self.load(offset, Type::F32, 1)[0])
    }

    /// One to four consecutive elements of one type.
    pub fn store(self, offset: impl Operand<'b, Int<'b>>, elements: &[Value]) {
        self.store_narrow(offset, self.base.builder().type_of(elements[0]).bytes(), elements);
    }

    /// As [`Self::store`], keeping the low `bytes` of each element.
    pub fn store_narrow(self, offset: impl Operand<'b, Int<'b>>, bytes: u32, elements: &[Value]) {
        self.base.builder().emit(Op::Store(self.access(bytes)), &self.args(offset, elements), &[]);
    }

    /// `operands` is the value, then the comparator of a compare-exchange.
    pub fn atomic(self, op: AtomicOp, offset: Int<'b>, operands: &[Value]) -> Value {
        let ty = self.base.builder().type_of(operands[0]);
        let op = Op::Atomic(op, self.access(ty.bytes()));
        self.base.builder().emit_one(op, &self.args(offset, operands), ty)
    }
}

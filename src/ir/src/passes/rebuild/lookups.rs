//! Replaces a load from a constant offset in a table by what it holds.

use super::Rebuilder;
use crate::function::read_table;
use crate::{Access, Op, Table, Type, Value, Values};

impl Rebuilder<'_> {
    pub(super) fn table(&mut self, table: Table) -> Value {
        let address = self.builder.emit_one(Op::Table(table), &[], Type::I64);
        self.tables.insert(address, table);
        address
    }

    /// What a load gives, if it reads a table at a constant offset.
    pub(super) fn table_entries(
        &self,
        access: Access,
        args: &[Value],
        types: &[Type],
    ) -> Option<Values> {
        let words = &self.function.tables[self.tables.get(&args[0])?.index()];
        let offset = self.builder.constant_of(args[1])?;
        let size = self.builder.constant_of(args[2])?;
        let element = |(index, &ty): (u64, &Type)| {
            let start = offset + index * u64::from(access.bytes);
            let end = Some(start + u64::from(access.bytes)).filter(|&end| end <= size)?;
            Some(self.new_constant(ty, read_table(words, start as usize..end as usize)?))
        };
        (0..).zip(types).map(element).collect()
    }
}

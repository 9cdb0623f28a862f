//! Names a function's tables in Cranelift IR, as symbols whose addresses are filled in later.

use cranelift_codegen::ir::{
    self, ExternalName, GlobalValueData, InstBuilder, UserExternalName, types,
};
use cranelift_frontend::FunctionBuilder;
use cranepipe_ir::Table;

/// Sets these names apart from those of intrinsics.
const NAMESPACE: u32 = 2;

pub(crate) fn table_address(builder: &mut FunctionBuilder<'_>, table: Table) -> ir::Value {
    let name =
        builder.func.declare_imported_user_function(UserExternalName::new(NAMESPACE, table.0));
    let symbol = builder.create_global_value(GlobalValueData::Symbol {
        name: ExternalName::User(name),
        offset: 0.into(),
        colocated: false,
        tls: false,
    });
    builder.ins().symbol_value(types::I64, symbol)
}

/// The index of the table that a symbol's name stands for.
pub fn table_named(function: &ir::Function, name: &ExternalName) -> Option<u32> {
    let ExternalName::User(name) = *name else { return None };
    let name = &function.params.user_named_funcs()[name];
    (name.namespace == NAMESPACE).then_some(name.index)
}

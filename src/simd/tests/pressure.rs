//! What is handed to the register allocator stays in proportion to the function.

use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::ValueDef;
use cranepipe_ir::passes::optimise;
use cranepipe_ir::{Builder, Function, Memory, Sharing, Type};
use cranepipe_simd::{Lowered, Target, Width, lower};

/// Loads `count` values, and only then stores them.
fn lower_copy(count: u32) -> Lowered {
    let target = Target { width: Width::Bits256, lanes: 8 };
    let builder = Builder::new("copy");
    let memory = Memory::checked(
        builder.parameter(0),
        builder.parameter(1).resize(Type::I32),
        Sharing::Shared,
    );
    let offset = |index: u32| builder.lane_index() * 4 + index * 64;
    let values: Vec<_> = (0..count).map(|index| memory.load(offset(index), Type::I32, 1)).collect();
    for (index, value) in (count..).zip(&values) {
        memory.store(offset(index), value);
    }
    lower(&optimise(Function { lane_count: Some(target.lanes), ..builder.finish() }), target)
}

/// The sum, over all values, of the blocks from the definition to the last use.
fn allocator_work(Lowered { function, .. }: &Lowered) -> usize {
    let mut positions = SecondaryMap::new();
    let mut lifetimes = SecondaryMap::<_, usize>::new();
    for (position, block) in function.layout.blocks().enumerate() {
        positions[block] = position;
        for instruction in function.layout.block_insts(block) {
            for value in function.dfg.inst_values(instruction) {
                let home = match function.dfg.value_def(value) {
                    ValueDef::Result(source, _) => function.layout.inst_block(source).unwrap(),
                    definition => definition.unwrap_block(),
                };
                lifetimes[value] = position - positions[home];
            }
        }
    }
    lifetimes.values().sum()
}

#[test]
fn four_times_the_live_values_make_four_times_the_work() {
    let [small, large] = [1000, 4000].map(|count| allocator_work(&lower_copy(count)));
    assert!(large < 5 * small, "{small} grows to {large}");
}

#[test]
fn an_ordinary_function_keeps_nothing_in_scratch() {
    assert_eq!(lower_copy(200).scratch_bytes, 0);
}

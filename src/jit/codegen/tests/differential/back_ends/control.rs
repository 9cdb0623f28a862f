//! Calls, tables, atomic operations, frames and functions of unusual shape.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{
    AbiParam, AtomicRmwOp, BlockArg, InstBuilder, JumpTableData, Signature, StackSlotData,
    StackSlotKind,
};
use cranelift_codegen::isa::CallConv;

use super::kernel::{Form, MEMORY, run, widths};

#[test]
fn a_call_gets_its_arguments_and_spoils_no_value() {
    cranepipe_abi::shader_abi! {
        fn digits(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> u64 {
            [a, b, c, d, e, f].into_iter().fold(0, |number, digit| number * 10 + digit)
        }
    }
    for width in widths() {
        let words: Vec<u32> = (0..width.lanes()).collect();
        let actual = run(width, |kernel| {
            let vector = kernel.operand(width.words(), &words, Form::Register);
            let args =
                [1, 2, 3, 4, 5].map(|digit| kernel.operand(I64, &[digit, 0], Form::Register));
            let mut signature = Signature::new(CallConv::SystemV);
            (signature.params, signature.returns) =
                (vec![AbiParam::new(I64); 6], vec![AbiParam::new(I64)]);
            let signature = kernel.builder.import_signature(signature);
            let callee = kernel.builder.ins().iconst(I64, digits as *const () as i64);
            let call = kernel.builder.ins().call_indirect(
                signature,
                callee,
                &[&args[..], &args[..1]].concat(),
            );
            [kernel.builder.inst_results(call)[0], args[2], vector]
                .into_iter()
                .for_each(|value| kernel.give(value));
        });
        assert_eq!(actual, [&[123_451, 0, 3, 0], &words[..]].concat(), "{width:?}");
    }
}

/// The table enters a loop of two blocks at either, which makes it irreducible.
#[test]
fn a_branch_table_reaches_each_case_and_the_default() {
    for width in widths() {
        for (index, expected) in [(0, 191), (1, 383), (2, 127), (3, 7), (4, 9), (u32::MAX, 9)] {
            let actual = run(width, |kernel| {
                let index = kernel.operand(I32, &[index], Form::Memory);
                let builder = &mut kernel.builder;
                let [doubling, adding, end] = [(); 3].map(|()| builder.create_block());
                let [to_double, to_add, result] =
                    [doubling, adding, end].map(|block| builder.append_block_param(block, I32));
                let [default, cases @ ..] =
                    [(end, 9), (doubling, 2), (adding, 382), (doubling, 1), (end, 7)].map(
                        |(block, value)| {
                            let value = builder.ins().iconst(I32, value);
                            builder.func.dfg.block_call(block, &[value.into()])
                        },
                    );
                let table = builder.create_jump_table(JumpTableData::new(default, &cases));
                builder.ins().br_table(index, table);
                builder.switch_to_block(adding);
                let sum = builder.ins().iadd_imm_s(to_add, 1);
                let hundreds = builder.ins().udiv_imm_u(sum, 100);
                let args = [BlockArg::from(sum)];
                builder.ins().brif(hundreds, end, &args, doubling, &args);
                builder.set_cold_block(doubling);
                builder.switch_to_block(doubling);
                let doubled = builder.ins().iadd(to_double, to_double);
                builder.ins().jump(adding, &[doubled.into()]);
                builder.switch_to_block(end);
                kernel.give(result);
            });
            assert_eq!(actual, [expected], "case {index} at {width:?}");
        }
    }
}

#[test]
fn atomic_operations_give_the_old_value() {
    for (width, ty) in widths().flat_map(|width| [(width, I32), (width, I64)]) {
        let actual = run(width, |kernel| {
            kernel.reserve(ty.bytes() as usize / 4);
            let cell = kernel.output;
            let builder = &mut kernel.builder;
            let [five, seven, twelve] = [5, 7, 12].map(|value| builder.ins().iconst(ty, value));
            builder.ins().atomic_rmw(ty, MEMORY, AtomicRmwOp::Add, cell, five);
            builder.ins().fence();
            let olds = [
                builder.ins().atomic_rmw(ty, MEMORY, AtomicRmwOp::Add, cell, seven),
                builder.ins().atomic_cas(MEMORY, cell, five, seven),
                builder.ins().atomic_cas(MEMORY, cell, twelve, seven),
                builder.ins().atomic_rmw(ty, MEMORY, AtomicRmwOp::Xchg, cell, five),
            ];
            for old in olds {
                kernel.give(old);
            }
        });
        let actual: Vec<u32> = actual.into_iter().step_by(ty.bytes() as usize / 4).collect();
        assert_eq!(actual, [5, 5, 12, 12, 7], "{ty} at {width:?}");
    }
}

#[test]
fn a_frame_of_many_pages_holds_scaled_and_narrow_accesses() {
    for width in widths() {
        let actual = run(width, |kernel| {
            let [index, word] =
                [20_000, 0x1234_5678].map(|word| kernel.operand(I32, &[word], Form::Memory));
            let builder = &mut kernel.builder;
            let slot = builder.create_sized_stack_slot(StackSlotData::new(
                StackSlotKind::ExplicitSlot,
                100_000,
                4,
            ));
            let start = builder.ins().stack_addr(I64, slot, 8);
            let index = builder.ins().uextend(I64, index);
            let offset = builder.ins().imul_imm_s(index, 4);
            let address = builder.ins().iadd(offset, start);
            builder.ins().istore16(MEMORY, word, address, 0);
            builder.ins().istore8(MEMORY, word, address, 2);
            builder.ins().istore8(MEMORY, index, address, 3);
            let loaded = [
                builder.ins().load(I32, MEMORY, start, 80_000),
                builder.ins().uload8(I32, MEMORY, address, 1),
                builder.ins().uload16(I32, MEMORY, address, 2),
            ];
            for value in loaded {
                kernel.give(value);
            }
        });
        assert_eq!(actual, [0x2078_5678, 0x56, 0x2078], "{width:?}");
    }
}

#[test]
fn a_huge_function_compiles_and_runs() {
    const STEPS: u32 = 30_000;
    for width in widths() {
        let words: Vec<u32> = (0..width.lanes()).collect();
        let actual = run(width, |kernel| {
            let step = kernel.operand(width.words(), &words, Form::Memory);
            let mut value = step;
            for _ in 0..STEPS {
                let product = kernel.builder.ins().imul(value, step);
                value = kernel.builder.ins().iadd(product, step);
            }
            kernel.give(value);
        });
        let expected = words.iter().map(|&step| {
            (0..STEPS).fold(step, |value, _| value.wrapping_mul(step).wrapping_add(step))
        });
        assert_eq!(actual, Vec::from_iter(expected), "{width:?}");
    }
}

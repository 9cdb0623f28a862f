//! Addresses, bounds checks and the merging of accesses.

use cranepipe_ir::passes::optimise;
use cranepipe_ir::{Alu, Bounds, Builder, Function, Op, Type};

use crate::{build, count, depths, input, output, report, unknown};

/// The number of elements in each load and store.
fn widths(function: &Function) -> Vec<usize> {
    let mut widths = Vec::new();
    function.body.for_each_instruction(&mut |instruction| match instruction.op {
        Op::Load(_) => widths.push(instruction.results.len()),
        Op::Store(_) => widths.push(instruction.args.len() - 3),
        _ => {}
    });
    widths
}

#[test]
fn neighbouring_accesses_merge_and_share_their_arithmetic() {
    let function = optimise(build(|builder| {
        let first = unknown(builder, 0) * 3;
        for component in [2, 0, 1] {
            let offset = (first + component) * 4;
            output(builder).store(offset, &[input(builder).load_u32(offset).1]);
        }
    }));
    assert_eq!(widths(&function), [1, 3, 3], "{function}");
    assert_eq!(count(&function, Op::Alu(Alu::Add)), 0, "{function}");
}

fn loads_around(between: impl Fn(&Builder)) -> Vec<usize> {
    widths(&optimise(build(|builder| {
        let before = output(builder).load_u32(0);
        between(builder);
        report(builder, (before + output(builder).load_u32(0) * output(builder).load_u32(4)).1);
    })))
}

#[test]
fn loads_do_not_pass_a_store_or_an_ordering_point() {
    assert_eq!(loads_around(|_| {}), [2, 1]);
    assert_eq!(loads_around(|builder| report(builder, builder.u32(0).1)), [1, 1, 2, 1]);
    for op in [Op::KeepOrder, Op::Fence, Op::Barrier] {
        assert_eq!(loads_around(|builder| drop(builder.emit(op, &[], &[]))), [1, 2, 1]);
    }
}

#[test]
fn a_check_goes_only_when_the_last_element_is_in_range() {
    let checks = |rows: u32| {
        let function = optimise(build(|builder| {
            builder.for_range(builder.u32(0), rows, 1, |row| {
                report(builder, input(builder).load_u32((row * 16 + builder.lane_index()) * 4).1);
            });
        }));
        depths(&function, |op| matches!(op, Op::Load(access) if access.bounds == Bounds::Checked))
            .len()
    };
    assert_eq!([checks(16), checks(17)], [0, 1]);
}

#[test]
fn a_private_array_loses_its_check_only_when_the_last_word_is_in_range() {
    let checks = |words: u32| {
        let function = optimise(build(|builder| {
            let array = builder.private_array(words);
            builder.for_range(builder.u32(0), 100, 1, |row| {
                let word = (row * 2 + 1).1;
                builder.emit(Op::StorePrivate(array, Bounds::Checked), &[word, row.1], &[]);
                report(
                    builder,
                    builder.emit_one(Op::LoadPrivate(array, Bounds::Checked), &[word], Type::I64),
                );
            });
        }));
        let is_checked = |op| {
            matches!(op, Op::LoadPrivate(_, Bounds::Checked) | Op::StorePrivate(_, Bounds::Checked))
        };
        depths(&function, is_checked).len()
    };
    assert_eq!([201, 200, 199].map(checks), [0, 1, 2]);
}

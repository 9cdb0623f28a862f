//! Hoisting, control flow and arithmetic.

use cranepipe_ir::passes::optimise;
use cranepipe_ir::{Alu, Int, Memory, Node, Op, Sharing, Type, Typed, Var};

use crate::{build, constructs, count, depths, input, nodes, output, report, unknown};

#[test]
fn constant_loads_and_pure_host_calls_leave_loops_from_inside_ifs() {
    let function = optimise(build(|builder| {
        builder.for_range(builder.u32(0), 1000, 1, |_| {
            let batch = Int(builder, builder.begin_batches(4));
            builder.if_then((unknown(builder, 0) + batch).eq(7), || {
                let args = [builder.u64(0x1000).1, input(builder).load_u64(8).1];
                let address = builder.emit_one(Op::CallHost { pure: true }, &args, Type::I64);
                report(
                    builder,
                    Memory::trusted(Int(builder, address), Sharing::Constant).load_u32(0).1,
                );
            });
            builder.end(&[]);
        });
    }));
    assert_eq!(depths(&function, |op| matches!(op, Op::Load(_) | Op::CallHost { .. })), [0; 4]);
}

#[test]
fn loads_that_may_change_or_fault_stay_in_their_loop() {
    let function = optimise(build(|builder| {
        builder.for_range(builder.u32(0), 1000, 1, |_| {
            let device_address = Memory::active_lanes(builder.parameter(2), Sharing::Constant);
            report(builder, (device_address.load_u32(0) + output(builder).load_u32(0)).1);
        });
    }));
    assert_eq!(depths(&function, |op| matches!(op, Op::Load(_))), [1, 1]);
}

#[test]
fn an_early_return_becomes_a_select() {
    let function = optimise(build(|builder| {
        let result = Var::new(unknown(builder, 0));
        builder.scope(|label| {
            builder.break_if(result.get().lt(10), label);
            result.set(result.get() * 3);
        });
        report(builder, result.get().1);
    }));
    assert!(constructs(&function).is_empty(), "{function}");
    assert_eq!(count(&function, Op::Alu(Alu::Select)), 1);
}

#[test]
fn a_loop_keeps_only_the_parameters_that_change_and_matter() {
    let function = optimise(build(|builder| {
        let [unchanged, unused] = [0, 1].map(|row| Var::new(unknown(builder, row)));
        builder.for_range(builder.u32(0), 1000, 1, |step| {
            builder.if_then(step.eq(5), || unchanged.set(unchanged.get() + 0));
            unused.set(unused.get() * step);
            report(builder, unchanged.get().1);
        });
    }));
    let parameters = |(_, node): (u32, &Node)| match node {
        Node::Loop { parameters, .. } => Some(parameters.len()),
        _ => None,
    };
    assert_eq!(nodes(&function).into_iter().find_map(parameters), Some(1), "{function}");
}

#[test]
fn a_loop_that_may_not_end_stays_even_without_effects() {
    let function = optimise(build(|builder| {
        let (label, _) = builder.begin_loop(&[], false);
        builder.break_if(unknown(builder, 0).eq(0), label);
        builder.end(&[]);
    }));
    assert_eq!(constructs(&function), ["loop", "if"]);
}

#[test]
fn no_division_by_a_constant_or_an_invariant_stays_in_a_loop() {
    for op in [Alu::UDiv, Alu::SDiv, Alu::URem, Alu::SRem] {
        let function = optimise(build(|builder| {
            builder.for_range(builder.u32(0), 1000, 1, |step| {
                for divisor in [builder.u32(7), input(builder).load_u32(0)] {
                    report(builder, (unknown(builder, 1) + step).binary::<Int>(op, divisor).1);
                }
            });
        }));
        let divides = |op| matches!(op, Op::Alu(Alu::UDiv | Alu::SDiv | Alu::URem | Alu::SRem));
        assert_eq!(depths(&function, divides), [0], "{function}");
    }
}

#[test]
fn an_invocation_index_splits_back_into_batch_and_lane() {
    let function = optimise(build(|builder| {
        let index = Int(builder, builder.begin_batches(16)) * 16 + builder.lane_index();
        report(builder, (index % 16).1);
        report(builder, (index / 16).1);
        builder.end(&[]);
    }));
    assert_eq!(depths(&function, |op| matches!(op, Op::Alu(_))), [0], "{function}");
}

#[test]
fn a_ballot_is_not_shared_with_one_under_other_lanes() {
    let function = optimise(build(|builder| {
        let truth = unknown(builder, 0).lt(5);
        report(builder, (truth.ballot() + truth.ballot()).1);
        builder.if_then(unknown(builder, 1).lt(5), || report(builder, truth.ballot().1));
    }));
    assert_eq!(count(&function, Op::Lane(cranepipe_ir::LaneOp::Ballot)), 2, "{function}");
}

#[test]
fn a_gather_stays_behind_its_branch() {
    let function = optimise(build(|builder| {
        let word = Var::new(unknown(builder, 0));
        builder.if_then(word.get().eq(7), || word.set(input(builder).load_u32(word.get())));
        report(builder, word.get().1);
    }));
    assert_eq!(constructs(&function), ["if"]);
}

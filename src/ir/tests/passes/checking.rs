//! The oracle and the verifier themselves.

use cranepipe_ir::interpret::{Fault, Machine};
use cranepipe_ir::{
    Alu, Function, Int, LaneOp, Op, Reduction, Type, Var, VerifyError, evaluate, verify,
};

use crate::{build, output, report};

#[test]
fn operations_give_their_documented_values() {
    use Type::{F16, F32, F64, I8, I16, I32, I64};
    let single = |number: f32| u64::from(number.to_bits());
    let just_past_halfway = (1.0 + 2f64.powi(-11) + 2f64.powi(-40)).to_bits();
    let cases = [
        (Alu::UDiv, I16, I16, [5, 0, 0], 0xffff),
        (Alu::SDiv, I8, I8, [0x80, 0xff, 0], 0x80),
        (Alu::SRem, I8, I8, [0xf9, 2, 0], 0xff),
        (Alu::URem, I32, I32, [5, 0, 0], 5),
        (Alu::SMulHigh, I64, I64, [1 << 63, 2, 0], u64::MAX),
        (Alu::SShr, I16, I16, [0x8000, 17, 0], 0xc000),
        (Alu::FMin, F32, F32, [single(f32::NAN), single(2.0), 0], single(2.0)),
        (Alu::RoundEven, F32, F32, [single(2.5), 0, 0], single(2.0)),
        // (1 + 2^-12)^2 - 1, whose last term a rounded product would lose.
        (Alu::Fma, F32, F32, [0x3f80_0800, 0x3f80_0800, single(-1.0)], 0x3a00_0400),
        (Alu::FConvert, F64, F16, [just_past_halfway, 0, 0], 0x3c01),
        (Alu::UToFloat, I64, F32, [(1 << 60) + (1 << 36) + 1, 0, 0], 0x5d80_0001),
        (Alu::FloatToS, F32, I8, [single(-300.0), 0, 0], 0x80),
        (Alu::FloatToU, F32, I32, [single(f32::NAN), 0, 0], 0),
        (Alu::TruncToWord, F32, I32, [single(3e9), 0, 0], 0x8000_0000),
        (Alu::FloatToHalfBits, F32, I32, [single(65520.0), 0, 0], 0x7c00),
        (Alu::MulRound16x2, I32, I32, [0x4000_c000, 0x0003_0003, 0], 0x0002_ffff),
        (Alu::Dot16x2, I32, I32, [0xffff_0002, 0x0007_0003, 0], 0xffff_ffff),
        (Alu::UAddSaturate8x4, I32, I32, [0x01ff_8000, 0x0101_8000, 0], 0x02ff_ff00),
        (Alu::ShuffleBytes, I32, I32, [0x4433_2211, 0x0080_0103, 0], 0x1100_2244),
    ];
    for (op, operand, result, operands, expected) in cases {
        assert_eq!(evaluate(op, operand, result, operands), expected, "{op:?}");
    }
}

/// The first eight words of the output, after a run with four lanes.
fn run(function: &Function) -> Result<[u32; 8], Fault> {
    let mut bytes = [0; 32];
    Machine::new(4).map(0x1000, &mut bytes).run(function, [0, 0x1000, 0, 0])?;
    Ok(std::array::from_fn(|word| u32::from_le_bytes(bytes.as_chunks().0[word])))
}

#[test]
fn lanes_leave_a_loop_one_by_one() {
    let function = build(|builder| {
        let ballots = Var::new(builder.u32(0));
        let lane = builder.lane_index();
        builder.for_range(builder.u32(0), lane, 1, |_| {
            ballots.set(ballots.get() * 16 + builder.bool(true).ballot())
        });
        report(builder, ballots.get().1);
    });
    assert_eq!(run(&function), Ok([0, 0xe, 0xec, 0xec8, 0, 0, 0, 0]));
}

#[test]
fn a_scan_skips_inactive_lanes() {
    let function = build(|builder| {
        builder.if_then(builder.lane_index().ne(1), || {
            let scan = LaneOp::Reduce { op: Alu::Add, kind: Reduction::Exclusive, cluster: 16 };
            let args = [(builder.lane_index() + 10).1, builder.u32(0).1];
            report(builder, builder.emit_one(Op::Lane(scan), &args, Type::I32));
        });
    });
    assert_eq!(run(&function), Ok([0, 0, 10, 22, 0, 0, 0, 0]));
}

#[test]
fn batches_take_turns_at_barriers() {
    let function = build(|builder| {
        let id = Int(builder, builder.begin_batches(2)) * 4 + builder.lane_index();
        output(builder).store(id * 4, &[id.1]);
        builder.emit(Op::Barrier, &[], &[]);
        let mirrored = output(builder).load_u32((7 - id) * 4);
        builder.emit(Op::Barrier, &[], &[]);
        output(builder).store(id * 4, &[mirrored.1]);
        builder.end(&[]);
    });
    assert_eq!(run(&function), Ok([7, 6, 5, 4, 3, 2, 1, 0]));
}

#[test]
fn an_unchecked_access_outside_the_mapped_memory_is_a_fault() {
    let function = build(|builder| output(builder).store(30, &[builder.u32(1).1]));
    assert_eq!(run(&function), Err(Fault::Unmapped(0x1000 + 30)));
}

#[test]
fn the_verifier_names_what_is_wrong() {
    let escaping = build(|builder| {
        let mut inner = None;
        builder.scope(|_| inner = Some(builder.lane_index()));
        report(builder, inner.unwrap().1);
    });
    assert!(matches!(verify(&escaping), Err(VerifyError::NotVisible(_))));

    let mixed = build(|builder| {
        report(builder, builder.alu(Alu::Add, &[builder.u32(1).1, builder.f32(1.0).1]))
    });
    assert_eq!(
        verify(&mixed).unwrap_err().to_string(),
        "Add (source word 0) cannot take [I32, F32] and give [I32]"
    );

    let leaving_batches = build(|builder| {
        builder.scope(|label| {
            builder.begin_batches(2);
            builder.break_to(label, &[]);
            builder.end(&[]);
        });
    });
    assert!(matches!(verify(&leaving_batches), Err(VerifyError::StrayBreak(_))));
}

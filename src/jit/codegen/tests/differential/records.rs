//! Stores to part of each record in an array write those fields and nothing else.

use cranepipe_ir::{Builder, Function, Memory, Sharing, Type};

use crate::execute::{Case, compiled_ways};

const LANES: u32 = 16;
const RECORDS: u32 = 2 * LANES;
/// So one batch is whole, and the other is not.
const SKIPPED_RECORD: u32 = LANES + 5;
const UNTOUCHED: u8 = 0xff;

/// Copies the first `fields` elements of each record, or of each but one.
fn copy_fields(ty: Type, stride: u32, fields: u32, skips: bool) -> Function {
    let builder = Builder::new("records");
    let size = builder.u32(RECORDS * stride);
    let input = Memory::checked(builder.parameter(0), size, Sharing::Constant);
    let output = Memory::checked(builder.parameter(1), size, Sharing::Shared);
    builder.for_range(builder.u32(0), RECORDS, LANES, |start| {
        let record = start + builder.lane_index();
        let copy =
            || output.store(record * stride, &input.load(record * stride, ty, fields as usize));
        if skips { builder.if_then(record.ne(SKIPPED_RECORD), copy) } else { copy() }
    });
    builder.finish()
}

#[test]
fn the_gaps_between_stored_fields_are_left_alone() {
    for (ty, skips) in [Type::I32, Type::I64].into_iter().flat_map(|ty| [(ty, false), (ty, true)]) {
        for stride in (ty.bytes()..=40).step_by(ty.bytes() as usize) {
            for fields in 1..=(stride / ty.bytes()).min(4) {
                let input: Vec<u8> = (0..RECORDS * stride).map(|at| (at % 251) as u8).collect();
                let is_stored = |at: u32| {
                    at % stride < fields * ty.bytes() && !(skips && at / stride == SKIPPED_RECORD)
                };
                let expected: Vec<u8> = (0..)
                    .zip(&input)
                    .map(|(at, &byte)| if is_stored(at) { byte } else { UNTOUCHED })
                    .collect();
                let case = Case {
                    function: copy_fields(ty, stride, fields, skips),
                    routine: None,
                    lanes: LANES,
                    output: vec![UNTOUCHED; input.len()],
                    input,
                    number: 0,
                };
                for way in compiled_ways(LANES) {
                    let found = case.run(way).unwrap();
                    assert!(found == expected, "{way:?}: {fields} of {ty:?} every {stride} bytes");
                }
            }
        }
    }
}

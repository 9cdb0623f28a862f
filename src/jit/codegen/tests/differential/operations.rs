//! Each operation at each type on edge values, with varying, uniform and constant operands.

use cranepipe_ir::{Alu, Builder, Int, Memory, Sharing, Type, Value, evaluate};

use crate::edges::{self, Signature};
use crate::execute::{Case, Way, compiled_ways};

/// Each operand and each result has eight bytes.
const SLOT: u32 = 8;
const MOST_ROWS: usize = 1024;

/// How the operands reach the operation.
#[derive(Clone, Copy, Debug)]
enum Form {
    Varying,
    Uniform,
    /// The first operand varies, and the others are the same in a batch.
    Mixed,
    /// The second operand is this constant.
    Constant(u64),
}

/// Operand values, a multiple of `lanes` of them.
fn rows(signature: &Signature, lanes: u32) -> Vec<[u64; 3]> {
    let values: Vec<_> = signature.operands.iter().map(|&ty| edges::values(ty)).collect();
    let total: usize = values.iter().map(Vec::len).product();
    // A step that is coprime to every count spreads a sample evenly.
    let step = if total > 2 * MOST_ROWS { 1009 } else { 1 };
    let row = |index: usize| {
        let mut rest = index * step;
        std::array::from_fn(|operand| {
            let Some(values) = values.get(operand) else { return 0 };
            let value = values[rest % values.len()];
            rest /= values.len();
            value
        })
    };
    (0..total.min(2 * MOST_ROWS).next_multiple_of(lanes as usize)).map(row).collect()
}

fn load<'b>(input: Memory<'b>, row: Int<'b>, operand: usize, ty: Type) -> Value {
    let offset = (row * 3 + operand) * SLOT;
    match ty {
        Type::Bool => input.load_u32(offset).ne(0).1,
        _ => input.load(offset, ty, 1)[0],
    }
}

fn build(signature: &Signature, forms: &[(Form, usize)], lanes: u32) -> cranepipe_ir::Function {
    let builder = Builder::new("operation");
    let input = Memory::trusted(builder.parameter(0), Sharing::Constant);
    let output = Memory::trusted(builder.parameter(1), Sharing::Shared);
    let mut first_slot = 0;
    for &(form, count) in forms {
        let step = if let Form::Uniform = form { 1 } else { lanes };
        builder.for_range(builder.u32(0), count, step, |start| {
            let row = if let Form::Uniform = form { start } else { start + builder.lane_index() };
            let operand = |(index, &ty): (usize, &Type)| match (form, index) {
                (Form::Constant(bits), 1) => builder.constant(ty, bits),
                (Form::Mixed, 1..) => load(input, start, index, ty),
                _ => load(input, row, index, ty),
            };
            let args: Vec<Value> = signature.operands.iter().enumerate().map(operand).collect();
            let mut result =
                builder.emit_one(cranepipe_ir::Op::Alu(signature.op), &args, signature.result);
            if signature.result == Type::Bool {
                result = builder.alu(Alu::Select, &[result, builder.u32(1).1, builder.u32(0).1]);
            }
            output.store((row + first_slot) * SLOT, &[result]);
        });
        first_slot += count;
    }
    builder.finish()
}

fn is_same(signature: &Signature, found: u64, expected: u64) -> bool {
    let ty = if signature.op == Alu::FloatToHalfBits { Type::F16 } else { signature.result };
    let is_nan =
        |bits| bits <= ty.mask() && evaluate(Alu::FUnordered, ty, Type::Bool, [bits; 3]) != 0;
    found == expected || ty.is_float() && is_nan(found) && is_nan(expected)
}

/// Gives the first wrong result of each way.
fn check(signature: &Signature, lanes: u32, ways: &[Way]) -> Vec<String> {
    let rows = rows(signature, lanes);
    let required = edges::required_constants(signature.op);
    let mut forms = Vec::new();
    if required.is_none() {
        forms.extend([Form::Varying, Form::Uniform, Form::Mixed].map(|form| (form, rows.len())));
    }
    if let Some(&ty) = signature.operands.get(1) {
        // The first operand takes each of its values within this many rows.
        let count = edges::values(signature.operands[0]).len().next_multiple_of(lanes as usize);
        let constants = required.map_or_else(|| edges::values(ty), <[u64]>::to_vec);
        forms.extend(constants.into_iter().map(|bits| (Form::Constant(bits), count)));
    }
    let operands_at = |form, row: usize| match (form, rows[row], rows[row - row % lanes as usize]) {
        (Form::Constant(bits), [first, _, third], _) => [first, bits, third],
        (Form::Mixed, [first, ..], [_, second, third]) => [first, second, third],
        (_, operands, _) => operands,
    };
    let slots: Vec<_> = forms
        .iter()
        .flat_map(|&(form, count)| (0..count).map(move |row| (form, operands_at(form, row))))
        .collect();
    let case = Case {
        function: build(signature, &forms, lanes),
        routine: None,
        lanes,
        input: rows.iter().flatten().flat_map(|bits| bits.to_le_bytes()).collect(),
        output: vec![0; slots.len() * SLOT as usize],
        number: 0,
    };
    let first_fault = |way| {
        let output = match case.run(way) {
            Ok(output) => output,
            Err(error) => return Some(error),
        };
        output.as_chunks().0.iter().zip(&slots).find_map(|(&bytes, &(form, operands))| {
            let expected =
                evaluate(signature.op, signature.operands[0], signature.result, operands);
            let found = u64::from_le_bytes(bytes);
            let report = || format!("{form:x?} {operands:x?} gave {found:x}, not {expected:x}");
            (!is_same(signature, found, expected)).then(report)
        })
    };
    let report =
        |&way| Some(format!("{signature:?}, {lanes} lanes, {way:?}: {}", first_fault(way)?));
    ways.iter().filter_map(report).collect()
}

fn assert_none(faults: impl Iterator<Item = String>) {
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
}

#[test]
fn optimising_keeps_every_operation_on_edge_values() {
    assert_none(
        edges::signatures().iter().flat_map(|signature| check(signature, 8, &[Way::Optimised])),
    );
}

#[test]
fn every_width_computes_every_operation_on_edge_values() {
    let ways: Vec<Way> = compiled_ways(16).collect();
    assert_none(edges::signatures().iter().flat_map(|signature| check(signature, 16, &ways)));
}

//! Runs a table of scalar operations of one width on every pair of some edge values.

use std::fmt::Write;

use cranepipe_tests::*;

/// Assembly that defines `%r` from `%a`, `%b` and `%c`, which have type `%T`. A `$` makes an id
/// unique. `%U` is the unsigned integer of the same width, and `%S` the signed one.
pub struct Operation {
    text: String,
    expected: Box<dyn Fn([u64; 3]) -> Option<u64>>,
}

/// `expected` maps the operands' bits to the result's, or to `None` where any result will do.
pub fn operation(text: &str, expected: impl Fn([u64; 3]) -> Option<u64> + 'static) -> Operation {
    Operation { text: text.into(), expected: Box::new(expected) }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Lanes {
    Different,
    /// Every invocation of a workgroup has the same operands.
    Uniform,
    /// A third of the invocations skip the operations.
    Partial,
}

const GROUP: usize = 32;
const UNTOUCHED: u64 = 0x5a5a_5a5a_5a5a_5a5a;

fn type_name(kind: char, bits: u32) -> String {
    format!("%{kind}{bits}")
}

/// The kind and width of the type of `%r`.
fn result_type(text: &str) -> (char, u32) {
    let name = text.rsplit("%r = ").next().and_then(|line| line.split_whitespace().nth(1)).unwrap();
    (name.as_bytes()[1].into(), name[2..].parse().unwrap_or(1))
}

fn declarations() -> String {
    let mut text = String::from(
        "OpCapability Shader
        OpCapability Int8
        OpCapability Int16
        OpCapability Int64
        OpCapability Float16
        OpCapability Float64
        %glsl = OpExtInstImport \"GLSL.std.450\"
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\" %global_id %group_id
        OpExecutionMode %main LocalSize 32 1 1
        OpDecorate %global_id BuiltIn GlobalInvocationId
        OpDecorate %group_id BuiltIn WorkgroupId
        OpDecorate %array ArrayStride 8
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %inputs DescriptorSet 0
        OpDecorate %inputs Binding 0
        OpDecorate %outputs DescriptorSet 0
        OpDecorate %outputs Binding 1
        %void = OpTypeVoid
        %action = OpTypeFunction %void
        %bool = OpTypeBool\n",
    );
    for bits in [32, 8, 16, 64] {
        writeln!(text, "%u{bits} = OpTypeInt {bits} 0\n%s{bits} = OpTypeInt {bits} 1").unwrap();
        writeln!(text, "%pair{bits} = OpTypeStruct %u{bits} %u{bits}").unwrap();
        if bits > 8 {
            writeln!(
                text,
                "%f{bits} = OpTypeFloat {bits}\n%split{bits} = OpTypeStruct %f{bits} %s32"
            )
            .unwrap();
        }
    }
    text + "%u32x3 = OpTypeVector %u32 3
        %array = OpTypeRuntimeArray %u64
        %block = OpTypeStruct %array
        %block_pointer = OpTypePointer StorageBuffer %block
        %pointer = OpTypePointer StorageBuffer %u64
        %id_pointer = OpTypePointer Input %u32x3
        %inputs = OpVariable %block_pointer StorageBuffer
        %outputs = OpVariable %block_pointer StorageBuffer
        %global_id = OpVariable %id_pointer Input
        %group_id = OpVariable %id_pointer Input
        %false = OpConstant %u64 0
        %true = OpConstant %u64 1
        %0 = OpConstant %u32 0
        %1 = OpConstant %u32 1
        %3 = OpConstant %u32 3
        %7 = OpConstant %u32 7\n"
}

/// Makes `to`, of the given type, from `from`, a `%u64`; or the reverse.
fn resize(text: &mut String, from: &str, to: &str, (kind, bits): (char, u32), widen: bool) {
    let ty = type_name(kind, bits);
    let unsigned = type_name('u', bits);
    let convert = if bits == 64 { "OpCopyObject" } else { "OpUConvert" };
    let cast = if kind == 'u' { "OpCopyObject" } else { "OpBitcast" };
    match (kind, widen) {
        ('b', _) => writeln!(text, "{to} = OpSelect %u64 {from} %true %false"),
        (_, true) => {
            writeln!(text, "{to}_ = {cast} {unsigned} {from}\n{to} = {convert} %u64 {to}_")
        }
        (_, false) => {
            writeln!(text, "{to}_ = {convert} {unsigned} {from}\n{to} = {cast} {ty} {to}_")
        }
    }
    .unwrap();
}

fn source(ty: (char, u32), texts: &[String], count: usize, lanes: Lanes) -> String {
    let mut text = declarations();
    let id = if lanes == Lanes::Uniform { "%group_id" } else { "%global_id" };
    writeln!(
        text,
        "%count = OpConstant %u32 {count}
        %main = OpFunction %void None %action
        %entry = OpLabel
        %id = OpLoad %u32x3 {id}
        %at_0 = OpCompositeExtract %u32 %id 0"
    )
    .unwrap();
    for row in 1..texts.len().max(3) {
        writeln!(text, "%at_{row} = OpIAdd %u32 %at_{} %count", row - 1).unwrap();
    }
    for (row, name) in ["%a", "%b", "%c"].into_iter().enumerate() {
        writeln!(text, "{name}_in = OpAccessChain %pointer %inputs %0 %at_{row}\n{name}_bits = OpLoad %u64 {name}_in").unwrap();
        resize(&mut text, &format!("{name}_bits"), name, ty, false);
    }
    text += match lanes {
        Lanes::Partial => {
            "%third = OpUMod %u32 %at_0 %3
            %runs = OpINotEqual %bool %third %1
            OpSelectionMerge %end None
            OpBranchConditional %runs %body %end\n"
        }
        _ => "OpBranch %body\n",
    };
    text += "%body = OpLabel\n";
    for (row, operation) in texts.iter().enumerate() {
        let result = format!("%result{row}");
        writeln!(
            text,
            "{}",
            operation.replace("%r = ", &format!("{result} = ")).replace('$', &format!("%t{row}_"))
        )
        .unwrap();
        resize(&mut text, &result, &format!("%wide{row}"), result_type(operation), true);
        writeln!(
            text,
            "%out{row} = OpAccessChain %pointer %outputs %0 %at_{row}\nOpStore %out{row} %wide{row}"
        )
        .unwrap();
    }
    text + "OpBranch %end\n%end = OpLabel\nOpReturn\nOpFunctionEnd"
}

/// `kind` is `u` or `f`. `%a` and `%b` run through every pair of `values`.
pub fn check(gpu: &TestGpu, kind: char, bits: u32, values: &[u64], operations: &[Operation]) {
    let names =
        [("%T", type_name(kind, bits)), ("%U", type_name('u', bits)), ("%S", type_name('s', bits))];
    let spell = |text: &str| {
        names.iter().fold(text.replace("; ", "\n"), |text, (short, name)| text.replace(short, name))
    };
    let texts: Vec<String> = operations.iter().map(|operation| spell(&operation.text)).collect();
    let count = values.len().pow(2).next_multiple_of(GROUP);
    let operands = |index: usize| {
        [index, index / values.len(), index * 7 / 3].map(|pick| values[pick % values.len()])
    };
    let mut inputs: Vec<u64> =
        (0..3).flat_map(|row| (0..count).map(move |index| operands(index)[row])).collect();

    for lanes in [Lanes::Different, Lanes::Uniform, Lanes::Partial] {
        let shader = assembly(COMPUTE, &source((kind, bits), &texts, count, lanes));
        let groups = if lanes == Lanes::Uniform { count } else { count / GROUP };
        let mut outputs = vec![UNTOUCHED; count * operations.len()];
        gpu.compute(&shader, [groups as u32, 1, 1], &mut [&mut inputs, &mut outputs]);
        for ((operation, text), results) in operations.iter().zip(&texts).zip(outputs.chunks(count))
        {
            let (result_kind, result_bits) = result_type(text);
            let is_nan =
                |bits| result_kind == 'f' && super::floats::decode(result_bits, bits).is_nan();
            for (index, &actual) in results.iter().enumerate() {
                let expected = match lanes {
                    Lanes::Partial if index % 3 == 1 => Some(UNTOUCHED),
                    _ => (operation.expected)(operands(index))
                        .map(|bits| bits & (u64::MAX >> (64 - result_bits))),
                };
                assert!(
                    expected.is_none_or(
                        |expected| expected == actual || is_nan(expected) && is_nan(actual)
                    ),
                    "{text}\nof {:x?} with {lanes:?} lanes gives {actual:x}, not {expected:x?}",
                    operands(index)
                );
            }
        }
    }
}

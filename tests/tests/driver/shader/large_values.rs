//! Values of many kilobytes: they are moved correctly, by code that does not grow with their size.

use cranepipe_ir::Stage;
use cranepipe_ir::passes::{optimise, prepare_shader};
use cranepipe_spirv::Module;
use cranepipe_tests::*;

use super::{check_words, module};

const INVOCATIONS: u32 = 4;
/// Past the size at which loops take over, and no multiple of their step.
const LENGTH: u32 = 1027;

fn instruction_count(shader: &Shader) -> usize {
    let translated = Module::parse(&shader.spirv).unwrap().translate(Stage::Compute, "main", &[]);
    let function = optimise(prepare_shader(translated.unwrap().function));
    let mut count = 0;
    function.body.for_each_instruction(&mut |_| count += 1);
    count
}

#[track_caller]
fn assert_code_does_not_grow(name: &str, shader: impl Fn(u32) -> Shader) {
    // Both are too long for their loops' trips to be counted, and leave the same remainder.
    let [small, large] = [2003, 8003].map(|length| instruction_count(&shader(length)));
    assert!(large == small && small < 400, "{name}: {small} instructions grow to {large}");
}

/// A body for [`glsl_shader`], and the word that it leaves at each position of `outputs[i]`, given
/// the inputs as a function of the invocation and the position.
type Case = (&'static str, fn(&dyn Fn(u32, u32) -> u32, u32, u32) -> u32);

const CASES: [Case; 12] = [
    ("outputs[i] = inputs[i];", |input, i, at| input(i, at)),
    ("Big own = inputs[i]; own.words[i] = 5; outputs[i] = own;", |input, i, at| {
        if at == i + 1 { 5 } else { input(i, at) }
    }),
    (
        "global = inputs[i]; Big own = global; global.words[i] = 5; outputs[i] = own;",
        |input, i, at| input(i, at),
    ),
    ("if (i == 2) common_ = inputs[i]; barrier(); outputs[i] = common_;", |input, _, at| {
        input(2, at)
    }),
    ("outputs[i] = changed(inputs[i], i);", |input, i, at| input(i, at) + u32::from(at == i + 1)),
    ("outputs[i] = either(i);", |input, i, at| input(i / 2 * 3, at)),
    ("Big a = inputs[0], b = inputs[1]; outputs[i] = i < 3 ? a : b;", |input, i, at| {
        input(i / 3, at)
    }),
    ("Big own = inputs[i]; outputs[i] = Big(7, own.words, 9);", |input, i, at| match at {
        0 => 7,
        1..=LENGTH => input(i, at),
        _ => 9,
    }),
    (
        "Big a = inputs[0], b = inputs[1];
        for (uint turn = 0; turn < i; turn++) { Big old = a; a = b; b = old; }
        outputs[i] = a;",
        |input, i, at| input(i % 2, at),
    ),
    // The first argument is loaded before the second changes its source.
    ("global = inputs[i]; outputs[i] = first_of(global, spoil_global());", |input, i, at| {
        input(i, at)
    }),
    ("Big pair[2] = Big[](inputs[i], inputs[3 - i]); outputs[i] = pair[i & 1];", |input, i, at| {
        input(if i % 2 == 0 { i } else { 3 - i }, at)
    }),
    (
        "Big own = inputs[i]; Big none = {}; if (i == 1) own = none; outputs[i] = own;",
        |input, i, at| {
            if i == 1 { 0 } else { input(i, at) }
        },
    ),
];

fn glsl_shader(target: &str, length: u32, body: &str) -> Shader {
    let text = format!(
        "#version 450
        #extension GL_EXT_null_initializer : require
        layout(local_size_x = {INVOCATIONS}) in;
        struct Big {{ uint first; uint words[{length}]; uint last; }};
        layout(binding = 0) buffer Inputs {{ Big inputs[]; }};
        layout(binding = 1) buffer Outputs {{ Big outputs[]; }};
        Big global;
        shared Big common_;
        Big changed(Big value, uint at) {{ value.words[at]++; return value; }}
        Big either(uint i) {{ if (i < 2) return inputs[0]; return inputs[3]; }}
        Big first_of(const Big value, uint ignored) {{ return value; }}
        uint spoil_global() {{ global.words[9] = 0; return 0; }}
        void main() {{ uint i = gl_LocalInvocationIndex; {body} }}"
    );
    compile(Source::glsl(COMPUTE, &text).target(target))
}

/// All the cases in one shader.
pub fn every_case() -> Shader {
    let bodies = CASES.map(|(body, _)| format!("{{ {body} }}"));
    glsl_shader("vulkan1.3", LENGTH, &bodies.concat())
}

#[track_caller]
fn check_case(gpu: &TestGpu, target: &str, (body, expected): Case) {
    let words = LENGTH + 2;
    let input = |i: u32, at: u32| 100_000 * (i + 1) + at;
    let every = |word: &dyn Fn(u32, u32) -> u32| -> Vec<u32> {
        (0..INVOCATIONS * words).map(|index| word(index / words, index % words)).collect()
    };
    let mut outputs = every(&|_, _| 1);
    let shader = glsl_shader(target, LENGTH, body);
    gpu.compute(&shader, [1; 3], &mut [&mut every(&input), &mut outputs]);
    let wanted = every(&|i, at| expected(&input, i, at));
    let wrong = outputs.iter().zip(&wanted).position(|(actual, wanted)| actual != wanted);
    assert_eq!(wrong, None, "{body}");
}

#[test]
fn large_values_move_between_every_storage_class() {
    at_each_width(|| {
        let gpu = gpu();
        for case in CASES {
            check_case(&gpu, "vulkan1.3", case);
        }
    });
}

/// Without `OpCopyLogical`, glslang converts between layouts with an extraction for each element.
#[test]
fn a_large_value_can_be_taken_apart_element_by_element() {
    check_case(&gpu(), "vulkan1.1", CASES[1]);
}

#[test]
fn the_code_that_moves_a_value_does_not_grow_with_it() {
    for (body, _) in CASES {
        assert_code_does_not_grow(body, |length| glsl_shader("vulkan1.3", length, body));
    }
}

/// Two arrays in private memory and one in workgroup memory. `%counting` holds 1, 2, 3 and so on,
/// and `%tens` holds ten throughout. `%result` is stored in the invocation's word.
fn assembled(length: u32, body: &str) -> Shader {
    let numbers: String =
        (1..=length).map(|number| format!("%n{number} = OpConstant %uint {number}\n")).collect();
    let counting: String = (1..=length).map(|number| format!(" %n{number}")).collect();
    let tens = " %ten".repeat(length as usize);
    let declarations = format!(
        "{numbers}
        %array = OpTypeArray %uint %n{length}
        %counting = OpConstantComposite %array {counting}
        %tens = OpConstantComposite %array {tens}
        %null = OpConstantNull %array
        %private_array = OpTypePointer Private %array
        %private_word = OpTypePointer Private %uint
        %shared_array = OpTypePointer Workgroup %array
        %shared_word = OpTypePointer Workgroup %uint
        %first = OpVariable %private_array Private %counting
        %second = OpVariable %private_array Private %tens
        %shared = OpVariable %shared_array Workgroup
        %semantics = OpConstant %uint 0x108"
    );
    let body = format!(
        "%own_first = OpAccessChain %private_word %first %index
        %own_second = OpAccessChain %private_word %second %index
        %own_shared = OpAccessChain %shared_word %shared %index
        %small = OpULessThan %bool %input %ten
        {body}
        OpStore %slot %result"
    );
    assembly(COMPUTE, &module(&declarations, &body))
}

/// A body for [`assembled`], and its result for each input.
type AssembledCase = (&'static str, fn(u32) -> u32);

const ASSEMBLED_CASES: [AssembledCase; 7] = [
    // The initialisers of arrays that are changed afterwards.
    (
        "%one_first = OpAccessChain %private_word %first %one
        %one_second = OpAccessChain %private_word %second %two
        OpStore %one_first %input
        OpStore %one_second %input
        %left = OpLoad %uint %own_first
        %right = OpLoad %uint %own_second
        %result = OpIAdd %uint %left %right",
        |x| match x {
            1 => 1 + 10,
            2 => 3 + 2,
            _ => x + 1 + 10,
        },
    ),
    (
        "OpStore %own_first %input
        OpCopyMemory %second %first
        %result = OpLoad %uint %own_second",
        |x| x,
    ),
    (
        "%leader = OpIEqual %bool %index %zero
        OpSelectionMerge %filled None
        OpBranchConditional %leader %fill %filled
        %fill = OpLabel
        OpStore %shared %counting
        OpBranch %filled
        %filled = OpLabel
        OpControlBarrier %two %two %semantics
        %result = OpLoad %uint %own_shared",
        |x| x + 1,
    ),
    // A value outlives a change to the variable that it was loaded from.
    (
        "OpStore %own_first %input
        %value = OpLoad %array %first
        OpStore %first %null
        %result = OpCompositeExtract %uint %value 5",
        |x| if x == 5 { 5 } else { 6 },
    ),
    // The change comes later in the text, but a loop brings it before the use.
    (
        "OpStore %own_first %input
        %value = OpLoad %array %first
        OpBranch %loop
        %loop = OpLabel
        %turn = OpPhi %uint %zero %entry %next %loop
        %result = OpCompositeExtract %uint %value 5
        OpStore %first %tens
        %next = OpIAdd %uint %turn %one
        %again = OpULessThan %bool %turn %input
        OpLoopMerge %done %loop None
        OpBranchConditional %again %loop %done
        %done = OpLabel",
        |x| if x == 5 { 5 } else { 6 },
    ),
    // Two phis swap.
    (
        "OpBranch %loop
        %loop = OpLabel
        %a = OpPhi %array %counting %entry %b %loop
        %b = OpPhi %array %tens %entry %a %loop
        %turn = OpPhi %uint %zero %entry %next %loop
        %next = OpIAdd %uint %turn %one
        %again = OpULessThan %bool %turn %input
        OpLoopMerge %done %loop None
        OpBranchConditional %again %loop %done
        %done = OpLabel
        %result = OpCompositeExtract %uint %a 1000",
        |x| if x % 2 == 0 { 1001 } else { 10 },
    ),
    (
        "OpStore %own_first %input
        %value = OpLoad %array %first
        %once = OpCompositeInsert %array %ten %value 3
        %twice = OpCompositeInsert %array %two %once 4
        OpStore %first %twice
        %result = OpLoad %uint %own_first",
        |x| match x {
            3 => 10,
            4 => 2,
            _ => x,
        },
    ),
];

#[test]
fn large_constants_copies_phis_and_insertions_give_their_values() {
    at_each_width(|| {
        let gpu = gpu();
        for (body, expected) in ASSEMBLED_CASES {
            check_words(&gpu, &assembled(LENGTH, body), expected);
        }
    });
}

#[test]
fn the_code_for_large_constants_copies_phis_and_insertions_does_not_grow() {
    for (body, _) in ASSEMBLED_CASES {
        assert_code_does_not_grow(body, |length| assembled(length, body));
    }
}

#[test]
fn extracting_from_a_large_value_reads_only_that_part() {
    let shader = assembled(
        LENGTH,
        "%value = OpLoad %array %shared\n%result = OpCompositeExtract %uint %value 5",
    );
    let translated = Module::parse(&shader.spirv).unwrap().translate(Stage::Compute, "main", &[]);
    let function = prepare_shader(translated.unwrap().function);
    assert_eq!(function.private_arrays.iter().sum::<u32>(), 0, "{function}");
    assert!(function.body.nodes.iter().all(|node| node.blocks().next().is_none()), "{function}");
}

/// Matrices, padding and three widths of scalar, from one layout through private memory to another.
#[test]
fn a_large_copy_converts_between_layouts() {
    const RECORDS: usize = 101;
    let text = format!(
        "#version 450
        #extension GL_EXT_scalar_block_layout : require
        layout(local_size_x = 1) in;
        struct Record {{ float single; bool truth; double wide; mat2 matrix; }};
        struct Big {{ Record records[{RECORDS}]; }};
        layout(binding = 0, std140, row_major) buffer Padded {{ Big padded; }};
        layout(binding = 1, scalar) buffer Tight {{ Big tight; }};
        void main() {{ Big own = padded; tight = own; }}"
    );
    let shader = compile(Source::glsl(COMPUTE, &text).target("vulkan1.3"));
    // The words of a padded record that the tight one takes, in order.
    let taken = [0, 1, 2, 3, 4, 8, 5, 9];
    let padded_words = 12;
    let word = |record: usize, at: usize| {
        if at == 1 { record as u32 % 2 } else { (1 << 30) + (record * padded_words + at) as u32 }
    };
    at_each_width(|| {
        let mut padded: Vec<u32> = (0..RECORDS * padded_words)
            .map(|at| word(at / padded_words, at % padded_words))
            .collect();
        let mut tight = vec![7_u32; RECORDS * taken.len()];
        gpu().compute(&shader, [1; 3], &mut [&mut padded, &mut tight]);
        let expected: Vec<u32> =
            (0..RECORDS).flat_map(|record| taken.map(|at| word(record, at))).collect();
        assert_eq!(tight, expected);
    });
}

/// The source and the target are one buffer, and the target starts one word later.
#[test]
fn a_large_copy_between_overlapping_buffers_reads_before_it_writes() {
    let text = format!(
        "#version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) buffer Earlier {{ uint earlier[{LENGTH}]; }};
        layout(binding = 0) buffer Later {{ uint skipped; uint later[{LENGTH}]; }};
        void main() {{ later = earlier; }}"
    );
    let mut words: Vec<u32> = (0..=LENGTH).collect();
    gpu().compute(&glsl(COMPUTE, &text), [1; 3], &mut [&mut words]);
    assert_eq!(words, (0..=LENGTH).map(|at| at.saturating_sub(1)).collect::<Vec<_>>());
}

/// So many that the lane builder keeps them in memory, on both sides of a barrier and in a branch.
#[test]
fn a_thousand_values_can_be_alive_at_once() {
    const COUNT: u32 = 1000;
    const GROUP: u32 = 40;
    let loads = |name: &str, first: u32| -> String {
        (first..COUNT)
            .step_by(2)
            .map(|at| format!("uint {name}{at} = words[{at}][i] + {at};\n"))
            .collect()
    };
    let stores = |name: &str, first: u32| -> String {
        (first..COUNT)
            .step_by(2)
            .map(|at| format!("words[{}][i] = {name}{at};\n", COUNT - 1 - at))
            .collect()
    };
    let text = format!(
        "#version 450
        layout(local_size_x = {GROUP}) in;
        layout(binding = 0) buffer Words {{ uint words[][{GROUP}]; }};
        void main() {{ uint i = gl_LocalInvocationIndex; {} barrier(); {} if (i % 3 != 0) {{ {} {} }} }}",
        loads("even", 0),
        loads("odd", 1),
        stores("even", 0),
        stores("odd", 1),
    );
    let shader = glsl(COMPUTE, &text);
    at_each_width(|| {
        let mut words: Vec<u32> = (0..COUNT * GROUP).collect();
        gpu().compute(&shader, [1; 3], &mut [&mut words]);
        for (index, &actual) in (0..).zip(&words) {
            let i = index % GROUP;
            let from = COUNT - 1 - index / GROUP;
            assert_eq!(actual, if i.is_multiple_of(3) { index } else { from * GROUP + i + from });
        }
    });
}

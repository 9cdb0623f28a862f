//! Modules that are invalid or too large get an error that says where and why.

use std::fmt::Write;

use cranepipe_ir::Stage;
use cranepipe_spirv::Module;
use cranepipe_tests::*;

use super::{check_words, module};

fn words(declarations: &str, body: &str) -> Vec<u32> {
    assembly(COMPUTE, &module(declarations, body)).spirv
}

/// What the driver leaves the compiler, which recurses for each level of nesting. A test's thread has less.
const STACK_BYTES: usize = 6 << 20;

fn translate(words: &[u32]) -> Result<cranepipe_ir::Shader, String> {
    let work = || Module::parse(words)?.translate(Stage::Compute, "main", &[]);
    let shader = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, work).unwrap().join().unwrap()
    });
    shader.map_err(|error| error.to_string())
}

/// `parts` must all appear in the message.
#[track_caller]
fn assert_refused(words: &[u32], parts: &[&str]) {
    let Err(message) = translate(words) else { panic!("accepted, where {parts:?} was expected") };
    assert!(
        !message.contains('\n') && parts.iter().all(|part| message.contains(part)),
        "{message}"
    );
}

/// Functions that each call the next `fan_out` times.
fn call_chain(length: usize, fan_out: usize) -> Vec<u32> {
    let mut functions = String::new();
    for level in 0..length {
        writeln!(functions, "%f{level} = OpFunction %void None %action\n%start{level} = OpLabel")
            .unwrap();
        for call in (0..fan_out).filter(|_| level + 1 < length) {
            writeln!(functions, "%call{level}_{call} = OpFunctionCall %void %f{}", level + 1)
                .unwrap();
        }
        functions += "OpReturn\nOpFunctionEnd\n";
    }
    words(&functions, "%call = OpFunctionCall %void %f0")
}

fn nested_ifs(depth: usize) -> Vec<u32> {
    let mut body = String::from("%small = OpULessThan %bool %input %ten\n");
    for level in 0..depth {
        writeln!(body, "OpSelectionMerge %merge{level} None\nOpBranchConditional %small %then{level} %merge{level}\n%then{level} = OpLabel").unwrap();
    }
    body += "OpStore %slot %ten\n";
    for level in (0..depth).rev() {
        writeln!(body, "OpBranch %merge{level}\n%merge{level} = OpLabel").unwrap();
    }
    words("", &body)
}

#[test]
fn a_damaged_header_or_frame_is_named() {
    let good = words("", "");
    let with = |index: usize, word: u32| [&good[..index], &[word], &good[index + 1..]].concat();
    assert_refused(&good[..3], &["3 words"]);
    assert_refused(
        &good.iter().map(|word| word.swap_bytes()).collect::<Vec<_>>(),
        &["byte-swapped"],
    );
    assert_refused(&with(0, 0x7265_7623), &["not SPIR-V"]);
    assert_refused(&with(1, 0x0001_0700), &["version 1.7"]);
    assert_refused(&with(3, u32::MAX), &["4194303 ids"]);
    assert_refused(&with(3, 4), &["below the header's bound"]);
    assert_refused(&with(5, 17), &["OpCapability at word 5", "word count"]);
    assert_refused(&with(5, 0x0002_fffe), &["opcode 65534 at word 5"]);
    assert_refused(&good[..good.len() - 1], &["OpFunction at word", "no OpFunctionEnd"]);
    for length in 0..good.len() {
        assert!(translate(&good[..length]).is_err(), "cut to {length} words");
    }
    let missing = Module::parse(&good).unwrap().translate(Stage::Vertex, "main", &[]).unwrap_err();
    assert!(missing.to_string().contains("no Vertex entry point named \"main\""));
}

#[test]
fn an_ill_typed_instruction_is_named() {
    let cases = [
        ("%r = OpFAdd %float %input %input", "OpFAdd", "float scalar or vector"),
        ("%r = OpIAdd %uint %input %id", "OpIAdd", "same type"),
        ("%r = OpIAdd %float %input %input", "OpIAdd", "result type"),
        ("%r = OpIAdd %uint %input %nothing", "OpIAdd", "not defined"),
        ("%r = OpCompositeExtract %uint %id 3", "OpCompositeExtract", "index"),
        ("%r = OpLoad %uint %input", "OpLoad", "a pointer"),
        ("OpStore %slot %id", "OpStore", "type"),
        ("%r = OpAccessChain %word_pointer %buffer %index", "OpAccessChain", "a constant"),
        ("%r = OpBitcast %word_pointer %id", "OpBitcast", "result type"),
        ("%r = OpDPdx %float %input", "OpDPdx", "a fragment shader"),
        ("OpEmitVertex", "OpEmitVertex", "stage"),
        ("OpBeginInvocationInterlockEXT", "OpBeginInvocationInterlockEXT", "stage"),
        (
            "OpTraceNV %one %one %one %one %one %one %one %one %one %one %one",
            "OpTraceNV",
            "not supported",
        ),
        ("%r = OpFunctionCall %void %main", "OpFunctionCall", "recursive"),
        ("OpBranch %input\n%next = OpLabel", "OpBranch", "a label"),
    ];
    for (body, instruction, cause) in cases {
        assert_refused(&words("", body), &[&format!("{instruction} at word "), cause]);
    }
}

#[test]
fn unstructured_control_flow_is_refused() {
    let without_loop_merge =
        "OpBranch %top\n%top = OpLabel\nOpBranchConditional %small %top %end\n%end = OpLabel";
    let two_entrances = "OpBranchConditional %small %left %right
        %left = OpLabel\nOpBranch %right
        %right = OpLabel\nOpBranchConditional %small %left %end
        %end = OpLabel";
    for body in [without_loop_merge, two_entrances] {
        assert_refused(
            &words("", &format!("%small = OpULessThan %bool %input %ten\n{body}")),
            &["at word", "not structured"],
        );
    }
}

#[test]
fn each_limit_is_stated_when_it_is_passed() {
    let variable = |class: &str, length: u32, body: &str| {
        let declarations = format!(
            "%length = OpConstant %uint {length}\n%array = OpTypeArray %uint %length
            %pointer = OpTypePointer {class} %array\n%variable = OpVariable %pointer {class}
            %element = OpTypePointer {class} %uint"
        );
        words(&declarations, body)
    };
    let store = "%first = OpAccessChain %element %variable %zero\nOpStore %first %input";
    assert_refused(&variable("Private", u32::MAX, store), &["OpVariable", "4194304 bytes"]);
    assert_refused(
        &variable("Workgroup", 1 << 30, store),
        &["OpStore", "bytes of workgroup memory"],
    );
    assert_refused(
        &variable("Workgroup", 1 << 21, "%all = OpLoad %array %variable"),
        &["OpLoad", "scalars in one value"],
    );
    assert_refused(&call_chain(40, 2), &["after inlining"]);
    assert_refused(&call_chain(600, 1), &["512 levels"]);
    assert_refused(&nested_ifs(600), &["512 levels"]);
}

#[test]
fn the_deepest_nesting_runs() {
    check_words(&gpu_without_validation(), &Shader::new(COMPUTE, nested_ifs(500)), |x| x.max(10));
}

#[test]
fn half_a_million_instructions_are_within_the_limits() {
    let mut words = words("", "%sum = OpIAdd %uint %input %input");
    // The module ends with the addition's five words, a return and the function's end.
    let addition = words.len() - 7;
    let end = words.len() - 2;
    let [header, ty, mut last, input, _] = words[addition..end].try_into().unwrap();
    let ending = words.split_off(end);
    for id in (words[3]..).take(500_000) {
        words.extend([header, ty, id, std::mem::replace(&mut last, id), input]);
    }
    words[3] = last + 1;
    words.extend(ending);
    assert!(translate(&words).unwrap().function.values.len() > 500_000);
}

#[test]
fn the_device_reports_a_bad_module_and_goes_on_working() {
    let messages = in_child(Settings::default(), || {
        let gpu = gpu_without_validation();
        let bad = Shader::new(COMPUTE, words("", "%r = OpFAdd %float %input %input"));
        assert!(gpu.compute_pipeline(&bad, &[]).is_err());
        check_words(&gpu, &Shader::new(COMPUTE, words("", "OpStore %slot %ten")), |_| 10);
    });
    assert_eq!(
        messages.lines().filter(|line| line.contains("OpFAdd at word")).count(),
        1,
        "{messages}"
    );
}

#[test]
fn a_float_atomic_on_integer_memory_is_taken_as_other_drivers_take_it() {
    let body = "%number = OpConvertUToF %float %input
        %bits = OpBitcast %uint %number
        OpStore %slot %bits
        %old = OpAtomicFAddEXT %float %slot %one %zero %bits";
    let shader = assembly(COMPUTE, &module("", body));
    check_words(&gpu_without_validation(), &shader, |input| (2.0 * input as f32).to_bits());
}

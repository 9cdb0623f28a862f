//! SPIR-V's instructions, through the loader, and what becomes of modules that are not valid.

mod clock;
mod contraction;
mod control_flow;
mod cooperative_matrices;
mod derivatives;
mod fast_math;
mod floats;
mod halves;
mod integers;
mod large_values;
mod malformed;
mod matrix_elements;
mod mutation;
mod partitions;
mod powers;
mod programs;
mod quad_votes;
mod replication;
mod subnormals;
mod table;

use cranepipe_tests::*;

/// A compute module of 64 invocations around `body`, which follows the loading of `%index`, the
/// invocation's, and of `%input`, its word of buffer 0. `%slot` points to that word.
fn module(declarations: &str, body: &str) -> String {
    let (decorations, declarations): (Vec<_>, Vec<_>) = declarations
        .lines()
        .partition(|line| line.contains("Decorate") || line.contains("ExecutionMode"));
    format!(
        "OpCapability Shader
        OpCapability Int64
        OpCapability VariablePointers
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\" %global_id
        OpExecutionMode %main LocalSize 64 1 1
        OpDecorate %global_id BuiltIn GlobalInvocationId
        OpDecorate %words ArrayStride 4
        OpDecorate %word_pointer ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %buffer DescriptorSet 0
        OpDecorate %buffer Binding 0
        {}
        %void = OpTypeVoid
        %action = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %float = OpTypeFloat 32
        %uint3 = OpTypeVector %uint 3
        %words = OpTypeRuntimeArray %uint
        %block = OpTypeStruct %words
        %block_pointer = OpTypePointer StorageBuffer %block
        %word_pointer = OpTypePointer StorageBuffer %uint
        %id_pointer = OpTypePointer Input %uint3
        %buffer = OpVariable %block_pointer StorageBuffer
        %global_id = OpVariable %id_pointer Input
        %zero = OpConstant %uint 0
        %one = OpConstant %uint 1
        %two = OpConstant %uint 2
        %ten = OpConstant %uint 10
        {}
        %main = OpFunction %void None %action
        %entry = OpLabel
        %id = OpLoad %uint3 %global_id
        %index = OpCompositeExtract %uint %id 0
        %slot = OpAccessChain %word_pointer %buffer %zero %index
        %input = OpLoad %uint %slot
        {body}
        OpReturn
        OpFunctionEnd",
        decorations.join("\n"),
        declarations.join("\n"),
    )
}

/// Runs one workgroup of 64 on a buffer that holds 0 to 63, and compares each word afterwards.
#[track_caller]
fn check_words(gpu: &TestGpu, shader: &Shader, expected: impl Fn(u32) -> u32) {
    let mut words: Vec<u32> = (0..64).collect();
    gpu.compute(shader, [1; 3], &mut [&mut words]);
    assert_eq!(words, (0..64).map(expected).collect::<Vec<_>>());
}

//! Fast-math flags decide which products are fused. The validation layer is older than they are.

use cranepipe_tests::*;

use super::{check_words, module};

/// Whether `x * x - 1` is fused, under these modes and decorations.
fn check_fusing(controls: &str, is_fused: bool) {
    let declarations = format!(
        "{controls}
        %double = OpTypeFloat 64
        %contract = OpConstant %uint 0x10000
        %float_one = OpConstant %float 1
        %step = OpConstant %float 0x1p-13"
    );
    let body = "%number = OpConvertUToF %float %input
        %fraction = OpFMul %float %number %step
        %x = OpFAdd %float %fraction %float_one
        %product = OpFMul %float %x %x
        %difference = OpFSub %float %product %float_one
        %bits = OpBitcast %uint %difference
        OpStore %slot %bits";
    let shader = assembly(COMPUTE, &module(&declarations, body));
    check_words(&gpu_without_validation(), &shader, |input| {
        let x = 1.0 + input as f32 / 8192.0;
        if is_fused { libm::fmaf(x, x, -1.0) } else { x * x - 1.0 }.to_bits()
    });
}

#[test]
fn a_product_is_fused_only_if_both_instructions_allow_it() {
    check_fusing("", true);
    check_fusing("OpDecorate %product FPFastMathMode AllowContract", true);
    check_fusing("OpDecorate %product FPFastMathMode NotNaN|NotInf|NSZ", false);
    check_fusing("OpDecorate %difference FPFastMathMode None", false);
}

#[test]
fn the_entry_points_default_holds_for_its_type_where_no_decoration_overrides_it() {
    let default = |ty, flags| format!("OpExecutionModeId %main FPFastMathDefault {ty} {flags}\n");
    check_fusing(&default("%float", "%contract"), true);
    check_fusing(&default("%float", "%zero"), false);
    check_fusing(&default("%double", "%contract"), false);
    let overrides = "OpDecorate %product FPFastMathMode AllowContract
        OpDecorate %difference FPFastMathMode AllowContract";
    check_fusing(&(default("%float", "%zero") + overrides), true);
}

#[test]
fn a_sum_of_halves_overflows_unless_it_may_be_reordered_and_is_finite() {
    const NOT_INF: u32 = 0x2;
    const ALLOW_CONTRACT: u32 = 0x1_0000;
    const ALLOW_REASSOC: u32 = 0x2_0000;
    for (flags, result) in [
        (ALLOW_CONTRACT | NOT_INF, f32::INFINITY),
        (ALLOW_CONTRACT | ALLOW_REASSOC, f32::INFINITY),
        (ALLOW_CONTRACT | ALLOW_REASSOC | NOT_INF, 60_000.0),
    ] {
        let declarations = format!(
            "OpDecorate %sum FPFastMathMode !{flags}
            OpDecorate %rest FPFastMathMode !{flags}
            %half = OpTypeFloat 16
            %large = OpConstant %uint 60000"
        );
        // Halves of this size are 32 apart, so every input gives the same one.
        let body = "%low = OpBitwiseAnd %uint %input %one
            %number = OpIAdd %uint %large %low
            %x = OpConvertUToF %half %number
            %sum = OpFAdd %half %x %x
            %rest = OpFSub %half %sum %x
            %single = OpFConvert %float %rest
            %bits = OpBitcast %uint %single
            OpStore %slot %bits";
        let shader = assembly(COMPUTE, &module(&declarations, body));
        check_words(&gpu_without_validation(), &shader, |_| result.to_bits());
    }
}

/// A shader in which `%glsl` is GLSL.std.450.
fn with_functions(declarations: &str, body: &str) -> Shader {
    let import = "%glsl = OpExtInstImport \"GLSL.std.450\"\nOpMemoryModel";
    assembly(COMPUTE, &module(declarations, body).replace("OpMemoryModel", import))
}

#[test]
fn without_nsz_a_negative_zero_is_less_than_a_positive_one() {
    const SIGN: u32 = 1 << 31;
    let declarations = "OpDecorate %extreme FPFastMathMode None\n%top = OpConstant %uint 31";
    let gpu = gpu_without_validation();
    for name in ["FMin", "NMin", "FMax", "NMax"] {
        // The input's two lowest bits are the signs of the two zeros.
        let body = format!(
            "%half = OpShiftRightLogical %uint %input %one
            %first_bits = OpShiftLeftLogical %uint %input %top
            %second_bits = OpShiftLeftLogical %uint %half %top
            %first = OpBitcast %float %first_bits
            %second = OpBitcast %float %second_bits
            %extreme = OpExtInst %float %glsl {name} %first %second
            %bits = OpBitcast %uint %extreme
            OpStore %slot %bits"
        );
        check_words(&gpu, &with_functions(declarations, &body), |input| {
            let is_negative = if name.ends_with("Min") { input % 4 != 0 } else { input % 4 == 3 };
            if is_negative { SIGN } else { 0 }
        });
    }
}

#[test]
fn without_not_nan_the_sign_of_a_nan_is_zero() {
    let declarations = "OpDecorate %sign FPFastMathMode None\n%nan = OpConstant %uint 0x7fc00000";
    let body = "%nan_bits = OpBitwiseOr %uint %input %nan
        %x = OpBitcast %float %nan_bits
        %sign = OpExtInst %float %glsl FSign %x
        %bits = OpBitcast %uint %sign
        OpStore %slot %bits";
    check_words(&gpu_without_validation(), &with_functions(declarations, body), |_| 0);
}

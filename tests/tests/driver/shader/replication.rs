//! Composites of one repeated part, and debug information that refers forwards. The validation layer is
//! older than both.

use cranepipe_tests::*;

use super::{check_words, module};

#[test]
fn a_replicated_composite_has_its_part_in_every_place() {
    let declarations = "%array = OpTypeArray %uint3 %ten
        %pair = OpTypeStruct %uint3 %uint3
        %tens = OpConstantCompositeReplicateEXT %uint3 %ten
        %all_tens = OpSpecConstantCompositeReplicateEXT %array %tens";
    let body = "%inputs = OpCompositeConstructReplicateEXT %uint3 %input
        %both = OpCompositeConstructReplicateEXT %pair %inputs
        %left = OpCompositeExtract %uint %both 1 2
        %right = OpCompositeExtract %uint %all_tens 9 1
        %product = OpIMul %uint %left %right
        OpStore %slot %product";
    let shader = assembly(COMPUTE, &module(declarations, body));
    check_words(&gpu_without_validation(), &shader, |input| input * 10);
}

#[test]
fn a_non_semantic_instruction_may_name_a_later_one() {
    let declarations = "%first = OpExtInstWithForwardRefsKHR %void %notes 1 %second
        %second = OpExtInstWithForwardRefsKHR %void %notes 1 %first";
    let body = "%third = OpExtInstWithForwardRefsKHR %void %notes 1 %sum
        %sum = OpIAdd %uint %input %two
        OpStore %slot %sum";
    let import = "%notes = OpExtInstImport \"NonSemantic.Notes\"\nOpMemoryModel";
    let text = module(declarations, body).replace("OpMemoryModel", import);
    check_words(&gpu_without_validation(), &assembly(COMPUTE, &text), |input| input + 2);
}

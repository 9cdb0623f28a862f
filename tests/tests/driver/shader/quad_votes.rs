//! Votes within a quad. The validation layer is older than they are.

use cranepipe_tests::*;

use super::{check_words, module};

#[test]
fn a_quad_votes_among_its_active_invocations() {
    let declarations = "%three = OpConstant %uint 3\n%seven = OpConstant %uint 7";
    let body = "%third = OpUMod %uint %input %three
        %is_active = OpINotEqual %bool %third %zero
        OpSelectionMerge %end None
        OpBranchConditional %is_active %vote %end
        %vote = OpLabel
        %seventh = OpUMod %uint %input %seven
        %is_low = OpULessThan %bool %seventh %three
        %all = OpGroupNonUniformQuadAllKHR %bool %is_low
        %any = OpGroupNonUniformQuadAnyKHR %bool %is_low
        %some = OpSelect %uint %any %one %zero
        %result = OpSelect %uint %all %two %some
        OpStore %slot %result
        OpBranch %end
        %end = OpLabel";
    let shader = assembly(COMPUTE, &module(declarations, body));
    for size in [4, 16, 64] {
        let shader = Shader { required_subgroup_size: Some(size), ..shader.clone() };
        check_words(&gpu_without_validation(), &shader, |input| {
            let active = || (input & !3..=input | 3).filter(|id| id % 3 != 0);
            let is_low = |id| id % 7 < 3;
            let votes = u32::from(active().all(is_low)) + u32::from(active().any(is_low));
            if input % 3 == 0 { input } else { votes }
        });
    }
}

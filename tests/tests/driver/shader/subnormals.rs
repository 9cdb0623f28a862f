//! Where a test of equality takes a subnormal for zero.

use cranepipe_tests::*;

/// `DenormPreserve` for 32 bits, and its capability.
const PRESERVE: &str = "spirv_execution_mode(extensions = [\"SPV_KHR_float_controls\"], capabilities = [4464], 4459, 32);";

fn comparisons(stage: vk::ShaderStageFlags, mode: &str) -> [u32; 4] {
    let output = if stage == COMPUTE { "" } else { "layout(location = 0) out" };
    let source = format!(
        "#version 450
        #extension GL_EXT_spirv_intrinsics : require
        {mode}
        layout(binding = 0) buffer Inputs {{ float tiny, other, least_normal; }};
        layout(binding = 1) buffer Outputs {{ uvec4 results; }};
        {output} vec4 color;
        void main() {{
            results = uvec4(tiny == 0, tiny != other, least_normal == 0, tiny > 0);
            color = vec4(0);
        }}"
    );
    let gpu = gpu();
    let inputs = gpu.buffer_with(&[f32::from_bits(3), -f32::from_bits(9), f32::MIN_POSITIVE]);
    let outputs = gpu.buffer_with(&[[9u32; 4]]).unwrap();
    let bindings =
        [Binding::storage_buffer(0, &inputs.unwrap()), Binding::storage_buffer(1, &outputs)];
    match stage {
        COMPUTE => gpu.dispatch(&glsl(stage, &source), [1; 3], &bindings),
        _ => drop(gpu.shade(&glsl(stage, &source), [1, 1], &bindings)),
    }
    outputs.read()[0]
}

#[test]
fn only_a_graphics_stage_that_does_not_preserve_subnormals_equates_them() {
    assert_eq!(comparisons(FRAGMENT, ""), [1, 0, 0, 1]);
    assert_eq!(comparisons(FRAGMENT, PRESERVE), [0, 1, 0, 1]);
    assert_eq!(comparisons(COMPUTE, ""), [0, 1, 0, 1]);
}

//! Where a half is rounded, and where it keeps a single's precision.

use cranepipe_tests::*;

/// The value of `result` after `body`, where `big` is 2048, the least half that one cannot be added to.
fn evaluate(body: &str) -> f32 {
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_shader_16bit_storage : require
        layout(binding = 0) buffer Data {{ float result; int two; float inputs[2]; float16_t slot; }};
        void main() {{ float16_t big = float16_t(inputs[0]), one = float16_t(inputs[1]); {body} }}"
    );
    let mut data = [0.0, f32::from_bits(2), 2048.0, 1.0, 0.0];
    gpu().compute(&glsl(COMPUTE, &source), [1; 3], &mut [&mut data]);
    data[0]
}

#[test]
fn a_chain_of_arithmetic_is_rounded_only_at_its_end() {
    assert_eq!(evaluate("result = float(big + one - big);"), 1.0);
    assert_eq!(evaluate("result = float(big * big / big);"), 2048.0);
    let through_loop_and_array = "float16_t sums[2] = { big, big };
        for (int turn = 0; turn < two; turn++) sums[two - 1] += one;
        result = float(sums[1]);";
    assert_eq!(evaluate(through_loop_and_array), 2050.0);
}

#[test]
fn conversions_stores_and_comparisons_round_and_overflow() {
    assert_eq!(evaluate("result = float(big + one);"), 2048.0);
    assert_eq!(evaluate("result = float(big * big);"), f32::INFINITY);
    assert_eq!(evaluate("result = float(float16_t(inputs[0] + 1.0) - big);"), 0.0);
    assert_eq!(evaluate("slot = big + one; result = float(slot - big);"), 0.0);
    assert_eq!(evaluate("result = big + one == big ? 1.0 : 2.0;"), 1.0);
}

#[test]
fn precise_arithmetic_is_rounded_at_every_step() {
    assert_eq!(evaluate("precise float16_t rest = big + one - big; result = float(rest);"), 0.0);
}

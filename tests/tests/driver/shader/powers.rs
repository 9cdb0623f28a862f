//! `pow` where SPIR-V leaves it undefined: the values that the driver documents.

use cranepipe_tests::*;

const BASES: [f32; 4] = [-1.0, -1.125, -0.875, 1.25];

/// For each expression in `x`, its value at each base. `constant` is specialised to -3.
fn evaluate(bases: [f32; 4], preserves_subnormals: bool, expressions: &[&str]) -> Vec<[f32; 4]> {
    let stores: String = (1..)
        .zip(expressions)
        .map(|(row, expression)| format!("rows[{row}][lane] = float({expression});\n"))
        .collect();
    let mode = if preserves_subnormals {
        // `DenormPreserve` for 32 bits, and its capability.
        "spirv_execution_mode(extensions = [\"SPV_KHR_float_controls\"], capabilities = [4464], 4459, 32);"
    } else {
        ""
    };
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        #extension GL_EXT_spirv_intrinsics : require
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer Rows {{ float rows[][4]; }};
        layout(binding = 1) buffer Exponents {{ float minus_two, zero, two; }};
        layout(constant_id = 0) const float constant = 0.5;
        {mode}
        float raise(float base, float exponent) {{ return pow(base, exponent); }}
        void main() {{ uint lane = gl_LocalInvocationIndex; float x = rows[0][lane]; {stores} }}"
    );
    let shader = glsl(COMPUTE, &source).with_constant(0, -3.0_f32);
    let mut rows = vec![bases; expressions.len() + 1];
    gpu().compute(&shader, [1; 3], &mut [&mut rows, &mut [-2.0_f32, 0.0, 2.0]]);
    rows.split_off(1)
}

#[test]
fn every_constant_whole_exponent_takes_a_negative_base() {
    let cases = [
        ("pow(x, -2.0)", -2),
        ("pow(x, -1.0)", -1),
        ("pow(x, 0.0)", 0),
        ("pow(x, 3.0)", 3),
        ("pow(x, -64.0)", -64),
        ("pow(x, 65.0)", 65),
        ("pow(x, -100.0)", -100),
        ("pow(vec3(x), vec3(2.0, -5.0, 0.5)).y", -5),
        ("pow(float16_t(x), 2.0hf)", 2),
        ("pow(f16vec2(x), f16vec2(1.0, -3.0)).y", -3),
        ("pow(x, constant)", -3),
        ("pow(x, 1.0 - 2.0 * constant)", 7),
        ("raise(x, -7.0)", -7),
    ];
    at_each_width(|| {
        for preserves_subnormals in [false, true] {
            let rows = evaluate(BASES, preserves_subnormals, &cases.map(|(text, _)| text));
            for ((text, exponent), row) in cases.into_iter().zip(rows) {
                let tolerance = if text.contains("16") { 1e-3 } else { 1e-5 };
                for (x, actual) in BASES.into_iter().zip(row) {
                    let error = f64::from(actual) / f64::from(x).powi(exponent) - 1.0;
                    assert!(error.abs() < tolerance, "{text} at {x} is {actual}");
                }
            }
        }
    });
}

#[test]
fn any_other_exponent_gives_a_nan_for_a_negative_base() {
    let expressions = ["pow(x, two)", "pow(x, minus_two)", "pow(x, zero)", "pow(x, 2.5)"];
    at_each_width(|| {
        for preserves_subnormals in [false, true] {
            for row in evaluate(BASES, preserves_subnormals, &expressions) {
                assert_eq!(row.map(f32::is_nan), BASES.map(|x| x < 0.0));
            }
        }
    });
}

#[test]
fn powers_of_zero_have_their_documented_values() {
    let expressions = ["pow(x, -2.0)", "pow(x, minus_two)", "pow(x, 0.0)", "pow(x, zero)"];
    at_each_width(|| {
        let rows = evaluate([0.0; 4], false, &expressions);
        assert_eq!(rows[..3], [[f32::INFINITY; 4], [f32::INFINITY; 4], [1.0; 4]]);
        assert!(rows[3].iter().all(|power| power.is_nan()));
    });
}

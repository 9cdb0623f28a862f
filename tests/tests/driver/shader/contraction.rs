//! Which products are fused: none in a difference of products, and all those that speed depends on.

use cranepipe_ir::passes::prepare_shader;
use cranepipe_ir::{Alu, Op, Stage};
use cranepipe_spirv::Module;
use cranepipe_tests::*;
use fastrand::Rng;

use super::control_flow::with_phis;

const INVOCATIONS: usize = 64;

/// Stores one row of results for each expression. At run time `b` equals `a` and `minus_a` is its
/// negation, which the compiler cannot know.
fn shader(real: &str, expressions: &[&str]) -> Shader {
    let stores: String = (0..)
        .zip(expressions)
        .map(|(row, expression)| format!("results[{row}][lane] = float({expression});\n"))
        .collect();
    let vectors = if real == "double" {
        "#define vec2 dvec2\n#define vec3 dvec3\n#define vec4 dvec4"
    } else {
        ""
    };
    let source = format!(
        "#version 450
        #define real {real}
        {vectors}
        layout(local_size_x = {INVOCATIONS}) in;
        struct Operands {{ float a, b, minus_a, s, t, u; }};
        layout(binding = 0) buffer Inputs {{ Operands operands[]; }};
        layout(binding = 1) buffer Outputs {{ float results[][{INVOCATIONS}]; }};
        layout(constant_id = 0) const float minus_one = -1.0;
        real product(real x, real y) {{ return x * y; }}
        real precise_product(real x, real y) {{ precise real result = x * y; return result; }}
        real from_zero(real a, real b, real s) {{ real sum = 0.0; sum += a * s; sum -= b * s; return sum; }}
        real series(real x, real y) {{ real sum = 0.0; while (sum < y) sum += x * y; return sum; }}
        void main() {{
            uint lane = gl_LocalInvocationIndex;
            Operands given = operands[lane];
            // Dividing fills all the digits of a double, so that its products are rounded too.
            real a = real(given.a) / 3.0, b = real(given.b) / 3.0, minus_a = real(given.minus_a) / 3.0;
            real s = given.s, t = given.t, u = given.u;
            {stores}
        }}"
    );
    glsl(COMPUTE, &source)
}

#[test]
fn a_difference_of_equal_products_is_zero_in_every_spelling() {
    let expressions = [
        "a * s - b * s",
        "s * a - b * s",
        "a * s + (-b) * s",
        "a * s + b * (-s)",
        "a * s + -(b * s)",
        "-(a * s) + b * s",
        "-(a * s) - -(b * s)",
        "(-a) * (-s) - b * s",
        "a * s + (0.0 - b) * s",
        "a * 1.7 + b * -1.7",
        "a * s + b * s * -1.0",
        "a * s + b * s * minus_one",
        "a * s * t - b * s * t",
        "a * a - b * b",
        "a * s + minus_a * s",
        "a * s + (t > 0.0 ? -b : minus_a) * s",
        "product(a, s) - product(b, s)",
        "precise_product(a, s) - b * s",
        "from_zero(a, b, s)",
        "a * s - b * s + a * t - b * t",
        "(vec2(a, t) * s - vec2(b, t) * s).x",
        "distance(vec2(a, t) * s, vec2(b, t) * s)",
        "dot(vec2(a, s), vec2(-s, b))",
        "dot(vec2(a, s), vec2(s, minus_a))",
        "dot(vec3(a, t, s), vec3(-s, 0.0, b))",
        "dot(vec3(t, a, s), vec3(0.0, -s, b))",
        "dot(vec4(a, s, t, u), vec4(-s, b, -u, t))",
        "(mat2(s, -s, s, s) * vec2(a, b)).y",
        "(mat3(s, 0, 0, -s, 1, 0, 0, 0, 1) * vec3(a, b, t)).x",
        "length(cross(vec3(a, s, t), vec3(b, s, t)))",
        "determinant(mat2(a, s, b, s))",
        "determinant(mat3(t, a, b, u, s, s, s, t, t))",
        "determinant(mat3(t, u, s, a, s, t, b, s, t))",
    ];
    let mut rng = Rng::with_seed(1);
    let mut number = || rng.f32() * 100.0 + 1.0;
    let mut operands: Vec<[f32; 6]> = (0..INVOCATIONS)
        .map(|_| {
            let a = number();
            [a, a, -a, number(), number(), number()]
        })
        .collect();
    at_each_width(|| {
        let gpu = gpu();
        let singles = shader("float", &expressions);
        for shader in [with_phis(&singles), singles, shader("double", &expressions)] {
            let mut results = vec![1.0_f32; expressions.len() * INVOCATIONS];
            gpu.compute(&shader, [1; 3], &mut [&mut operands, &mut results]);
            for (expression, row) in expressions.iter().zip(results.chunks(INVOCATIONS)) {
                assert!(row.iter().all(|&result| result == 0.0), "{expression} gives {row:?}");
            }
        }
    });
}

#[test]
fn accumulations_and_matrix_products_stay_fused() {
    let cases = [
        ("a * s + t", 1),
        ("t - a * s", 1),
        ("t + a * s - b * u", 2),
        ("(a * s + t) * s + u", 2),
        ("series(a, s)", 1),
        ("a * s + b * t + s * u + t * u", 2),
        ("a * a + s * s", 1),
        ("length(vec2(a, -s))", 1),
        ("dot(vec3(a, b, s), vec3(s, t, u))", 2),
        ("dot(-vec3(a, b, s), vec3(s, t, u))", 2),
        ("(mat4(vec4(a), vec4(b), vec4(s), vec4(t)) * vec4(s, t, u, a)).x", 3),
        ("mix(a, b, t)", 1),
    ];
    for (expression, expected) in cases {
        let module = Module::parse(&shader("float", &[expression]).spirv).unwrap();
        let function =
            prepare_shader(module.translate(Stage::Compute, "main", &[]).unwrap().function);
        let mut fused = 0;
        function.body.for_each_instruction(&mut |instruction| {
            fused += u32::from(instruction.op == Op::Alu(Alu::Fma))
        });
        assert_eq!(fused, expected, "{expression}\n{function}");
    }
}

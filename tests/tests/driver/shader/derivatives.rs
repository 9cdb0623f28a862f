//! Derivatives and implicit levels of detail in workgroups. The validation layer is older than the
//! extension.

use cranepipe_tests::*;

const WIDTH: u32 = 6;
const HEIGHT: u32 = 4;
const INVOCATIONS: u32 = WIDTH * HEIGHT * 2;

fn shader(group: &str, rest: &str) -> Shader {
    let text = format!(
        "#version 450
        #extension GL_NV_compute_shader_derivatives : require
        layout(local_size_x = {WIDTH}, local_size_y = {HEIGHT}, local_size_z = 2) in;
        layout(derivative_group_{group}NV) in;
        {rest}"
    );
    glsl(COMPUTE, &text)
}

/// The local indices of the quad that holds this one.
fn quad(group: &str, index: u32) -> [u32; 4] {
    if group == "linear" {
        return [0, 1, 2, 3].map(|corner| (index & !3) + corner);
    }
    let first = ((index / WIDTH) & !1) * WIDTH + ((index % WIDTH) & !1);
    [first, first + 1, first + WIDTH, first + WIDTH + 1]
}

#[test]
fn a_derivative_is_a_difference_within_the_declared_group() {
    let rest = "layout(binding = 0) buffer Results { vec4 results[]; };
        void main() {
            uvec3 id = gl_LocalInvocationID;
            uint index = (id.z * gl_WorkGroupSize.y + id.y) * gl_WorkGroupSize.x + id.x;
            float value = float(index * index);
            results[gl_LocalInvocationIndex] =
                vec4(dFdxFine(value), dFdyFine(value), dFdxCoarse(value), dFdyCoarse(value));
        }";
    assert_same_bits_everywhere(|| {
        let gpu = gpu_without_validation();
        let mut bytes = Vec::new();
        for group in ["quads", "linear"] {
            let mut results = vec![[0f32; 4]; INVOCATIONS as usize];
            gpu.compute(&shader(group, rest), [1; 3], &mut [&mut results]);
            for (index, &result) in (0..).zip(&results) {
                let quad = quad(group, index);
                let own = quad.iter().position(|&member| member == index).unwrap();
                let values = quad.map(|member| (member * member) as f32);
                let along_x = |corner: usize| values[corner | 1] - values[corner & !1];
                let along_y = |corner: usize| values[corner | 2] - values[corner & !2];
                let expected = [along_x(own), along_y(own), along_x(0), along_y(0)];
                assert_eq!(result, expected, "{group}, index {index}");
            }
            bytes.extend(bytemuck::cast_slice::<_, u8>(&results));
        }
        bytes
    });
}

#[test]
fn a_compute_shader_finds_the_level_of_detail_from_its_quad() {
    // Neighbours are 4 texels apart in the first layer of the workgroup, and 8 in the second.
    let rest = "layout(binding = 0) buffer Results { float results[]; };
        layout(binding = 1) uniform sampler2D picture;
        void main() {
            vec2 at = vec2(gl_LocalInvocationID.xy << (2 + gl_LocalInvocationID.z)) / 64;
            results[gl_LocalInvocationIndex] = textureQueryLod(picture, at).y;
        }";
    let gpu = gpu_without_validation();
    let description = ImageDescription::new(vk::Format::R8_UNORM, 64, 64);
    let view = gpu.image(&description).unwrap().view().unwrap();
    let sampler = gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT).unwrap();
    let results = gpu.buffer_with(&[0f32; INVOCATIONS as usize]).unwrap();
    let bindings = [Binding::storage_buffer(0, &results), Binding::texture(1, &view, &sampler)];
    gpu.dispatch(&shader("quads", rest), [1; 3], &bindings);
    for (index, level) in (0..).zip(results.read::<f32>()) {
        let expected = (2 + index / (WIDTH * HEIGHT)) as f32;
        assert!((level - expected).abs() < 0.01, "index {index} has level {level}");
    }
}

//! The first things that any program does, and that the test support notices failures.

use std::time::Duration;

use cranepipe_tests::*;

const SQUARES: &str = "#version 450
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer Inputs { uint inputs[]; };
layout(binding = 1) writeonly buffer Outputs { uint outputs[]; };
void main() {
    uint index = gl_GlobalInvocationID.x;
    outputs[index] = inputs[index] * inputs[index];
}";

fn squares() -> Vec<u32> {
    let mut inputs: Vec<u32> = (0..40).collect();
    let mut outputs = vec![0u32; 40];
    gpu().compute(&glsl(COMPUTE, SQUARES), [5, 1, 1], &mut [&mut inputs, &mut outputs]);
    outputs
}

#[test]
fn a_dispatch_computes_at_each_width() {
    at_each_width(|| assert_eq!(squares(), (0..40).map(|n| n * n).collect::<Vec<_>>()));
}

#[test]
fn a_dispatch_gives_the_same_bits_everywhere() {
    assert_same_bits_everywhere(|| bytemuck::cast_slice(&squares()).to_vec());
}

#[test]
fn a_draw_samples_a_texture_at_pixel_centres() {
    let gpu = gpu();
    let texels: Vec<[u8; 4]> = (0..16).map(|index| [index * 17, 255 - index, 0, 255]).collect();
    let description = ImageDescription::new(vk::Format::R8G8B8A8_UNORM, 4, 4);
    let view = gpu.image_with(&description, &texels).unwrap().view().unwrap();
    let sampler = gpu.simple_sampler(vk::Filter::NEAREST, vk::SamplerAddressMode::REPEAT).unwrap();
    let fragment = glsl(
        FRAGMENT,
        "#version 450
        layout(binding = 0) uniform sampler2D picture;
        layout(location = 0) in vec2 uv;
        layout(location = 0) out vec4 color;
        void main() { color = texture(picture, uv); }",
    );
    let picture = gpu.shade(&fragment, [8, 8], &[Binding::texture(0, &view, &sampler)]);
    for (x, y, pixel) in picture.enumerate() {
        let expected = texels[(y / 2 * 4 + x / 2) as usize];
        assert_eq!(pixel.map(|value| (value * 255.0).round() as u8), expected, "at ({x}, {y})");
    }
}

#[test]
#[cfg_attr(windows, ignore = "the validation layer is optional there")]
#[should_panic(expected = "the validation layer raised")]
fn a_validation_message_fails_the_test() {
    let info = vk::SamplerCreateInfo::default().min_lod(2.0).max_lod(1.0);
    gpu().sampler(&info).unwrap();
}

#[test]
#[should_panic(expected = "ran past")]
fn a_child_that_hangs_fails_the_test() {
    let settings = Settings::default().time_limit(Duration::from_millis(100));
    in_child(settings, || std::thread::sleep(Duration::from_secs(60)));
}

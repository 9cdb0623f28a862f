//! Seeded random scenes give the same bytes at any thread count and vector width, and with and without
//! tuned code. `CRANEPIPE_TEST_SCENES` sets how many there are.

use std::hash::{DefaultHasher, Hash, Hasher};

use cranepipe_tests::*;
use fastrand::Rng;

use super::canvas::*;
use super::random_stages::add_random_stages;
use crate::tuning::*;

const BODIES: [&str; 5] = [
    "",
    "result *= texture(image, color.xy * 3.0);",
    "if (texture(image, color.zw).r < 0.4) discard;",
    "result.rg += abs(vec2(dFdx(color.r), dFdy(color.g))) * 20.0; gl_FragDepth = color.b;",
    "for (float f = color.r * 6.0; f > 1.0; f -= 1.0) result = fract(result * 1.7 + gl_FragCoord.w);",
];

fn random_layer(canvas: &Canvas, random: &mut Rng) -> Layer<'static> {
    let (count, reach) = [(12, 1.5), (60, 0.3), (3300, 0.02)][random.usize(..3)];
    let mut centre = [0.0; 2];
    let vertex = |index: usize| {
        if index.is_multiple_of(3) {
            centre = [(); 2].map(|()| random.f32() * 2.2 - 1.1);
        }
        let [x, y] = centre.map(|centre| centre + (random.f32() - 0.5) * 2.0 * reach);
        let w = if reach > 1.0 { random.f32() * 3.0 - 0.5 } else { random.f32() + 1.0 };
        let position = [x, y, random.f32() * 0.7 - 0.05, 1.0].map(|coordinate| coordinate * w);
        Vertex { position, color: [(); 4].map(|()| random.f32()) }
    };
    let mut layer = canvas.layer((0..count).map(vertex).collect());
    let qualifier = ["", "", "flat", "noperspective", "centroid", "sample"][random.usize(..6)];
    layer.shaders[1] = fragment(qualifier, BODIES[random.usize(..BODIES.len())]);
    if random.bool() {
        layer.state =
            layer.state.blend(vk::BlendFactor::SRC_ALPHA, vk::BlendFactor::ONE_MINUS_SRC_ALPHA);
    }
    layer.state.topology = vk::PrimitiveTopology::from_raw([0, 1, 3, 3, 3, 3][random.usize(..6)]);
    let compare = vk::CompareOp::from_raw(random.i32(1..8));
    let face = vk::StencilOpState::default()
        .compare_op(vk::CompareOp::GREATER)
        .reference(2)
        .compare_mask(0xff);
    let face = face.write_mask(0xff).pass_op(vk::StencilOp::INCREMENT_AND_CLAMP);
    let tests =
        layer.state.depth_stencil.depth_test_enable(random.bool()).depth_compare_op(compare);
    layer.state.depth_stencil =
        tests.stencil_test_enable(random.u8(..4) == 0).front(face).back(face);
    layer
}

#[test]
fn random_scenes_are_the_same_everywhere() {
    assert_tuning_keeps_the_bits(&[TUNED_QUADS, TUNED_BLOCKS], || {
        let scenes =
            std::env::var("CRANEPIPE_TEST_SCENES").map_or(12, |count| count.parse().unwrap());
        let targets = [
            (BYTES, 1),
            (vk::Format::B8G8R8A8_SRGB, 4),
            (vk::Format::R16G16B16A16_SFLOAT, 1),
            (BYTES, 8),
            (BYTES, 2),
        ];
        let canvases = targets.map(|(format, samples)| Canvas::new([200, 150], format, samples));
        let digest = |seed: u64| {
            let canvas = &canvases[seed as usize % canvases.len()];
            let mut random = Rng::with_seed(seed);
            let mut layers: Vec<_> = (0..4).map(|_| random_layer(canvas, &mut random)).collect();
            add_random_stages(&mut layers[seed as usize % 4], seed, &mut random);
            let mut hasher = DefaultHasher::new();
            canvas.draw::<u8>(&layers).pixels.hash(&mut hasher);
            hasher.finish().to_le_bytes()
        };
        (0..scenes).flat_map(digest).collect()
    });
}

#[test]
fn large_primitives_keep_their_bytes_in_tuned_code() {
    assert_tuning_keeps_the_bits(&[TUNED_BLOCKS], || {
        let mut bytes = Vec::new();
        for (samples, body) in [1, 4, 1, 4].into_iter().zip(&BODIES[1..]) {
            let canvas = Canvas::new([400, 300], BYTES, samples);
            let mut random = Rng::with_seed(4);
            let mut backdrop =
                canvas.additive(canvas.rectangle([0.0, 0.0, 400.0, 300.0], 0.2, [0.3; 4]));
            for vertex in &mut backdrop.vertices {
                vertex.color = [(); 4].map(|()| random.f32());
            }
            backdrop.shaders[1] = fragment("", body);
            backdrop.state.depth_stencil.depth_test_enable = vk::TRUE;
            let layers = [backdrop, random_layer(&canvas, &mut random)];
            let pixels = canvas.draw::<u8>(&layers).pixels;
            assert!(pixels.iter().any(|&byte| byte != 0));
            bytes.extend(pixels);
        }
        bytes
    });
}

//! Depth, stencil and blending, and the order in which fragments reach them.

use cranepipe_tests::*;

use super::canvas::*;

const WHOLE: [f32; 4] = [0.0, 0.0, 150.0, 101.0];

fn with_depth(mut layer: Layer, compare: vk::CompareOp) -> Layer {
    layer.state.depth_stencil =
        layer.state.depth_stencil.depth_test_enable(true).depth_compare_op(compare);
    layer
}

/// Three upright bands, each with a colour and a depth.
fn bands(canvas: &Canvas, bands: [([f32; 4], f32); 3]) -> Vec<Vertex> {
    let band = |(index, (color, depth))| {
        canvas.rectangle([index as f32 * 50.0, 0.0, (index + 1) as f32 * 50.0, 101.0], depth, color)
    };
    bands.into_iter().enumerate().flat_map(band).collect()
}

#[test]
fn each_depth_comparison_holds_before_and_after_the_shader() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let depths = [0.25, 0.5, 0.75];
    for body in ["", "gl_FragDepth = gl_FragCoord.z;", "if (color.r < 0.0) discard;"] {
        for op in 0..8 {
            let mut layer = canvas.layer(bands(&canvas, depths.map(|depth| ([1.0; 4], depth))));
            layer.shaders[1] = fragment("", body);
            let picture =
                canvas.draw::<[f32; 4]>(&[with_depth(layer, vk::CompareOp::from_raw(op))]);
            // An operation's bits say whether less, equal and greater pass.
            let passes = [0, 1, 2].map(|band| op >> band & 1 != 0);
            let stored = canvas.depth();
            for band in 0..3 {
                let found =
                    (picture.at(band as u32 * 50 + 9, 70)[0], stored.at(band as u32 * 50 + 9, 70));
                assert_eq!(
                    found,
                    if passes[band] { (1.0, depths[band]) } else { (0.0, 0.5) },
                    "{op} {body}"
                );
            }
        }
    }
}

#[test]
fn each_stencil_operation_respects_the_write_mask() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let stencilled = |vertices, op, reference, write_mask| {
        let mut layer = canvas.layer(vertices);
        let face = vk::StencilOpState::default().compare_op(vk::CompareOp::ALWAYS).pass_op(op);
        layer.state.depth_stencil.stencil_test_enable = vk::TRUE;
        layer.state.depth_stencil.back = face.reference(reference).write_mask(write_mask);
        layer
    };
    for old in [0u8, 0x5a, 0xff] {
        let results = [
            old,
            0,
            0x33,
            old.saturating_add(1),
            old.saturating_sub(1),
            !old,
            old.wrapping_add(1),
            old.wrapping_sub(1),
        ];
        for (op, new) in (0..).zip(results) {
            canvas.draw::<[f32; 4]>(&[
                stencilled(
                    canvas.rectangle(WHOLE, 0.0, [1.0; 4]),
                    vk::StencilOp::REPLACE,
                    old.into(),
                    0xff,
                ),
                stencilled(
                    canvas.rectangle([0.0, 0.0, 70.0, 101.0], 0.0, [1.0; 4]),
                    vk::StencilOp::from_raw(op),
                    0x33,
                    0x7d,
                ),
            ]);
            let stencil = canvas.stencil();
            assert_eq!(
                [stencil.at(69, 100), stencil.at(70, 100)],
                [new & 0x7d | old & !0x7d, old],
                "operation {op}"
            );
        }
    }
}

#[test]
fn blend_factors_and_operations_follow_their_formulas() {
    let source = [0.9, 0.3, 0.5, 0.4];
    let destination = [0.2, 0.6, 0.8, 0.8];
    let constant = [0.1, 0.7, 0.3, 0.5];
    let factor = |factor: i32, channel: usize| -> f32 {
        let bases = [
            0.0,
            source[channel],
            destination[channel],
            source[3],
            destination[3],
            constant[channel],
            constant[3],
        ];
        match bases.get(factor as usize / 2) {
            Some(&base) => {
                if factor % 2 == 0 {
                    base
                } else {
                    1.0 - base
                }
            }
            None if channel < 3 => f32::min(source[3], 1.0 - destination[3]),
            None => 1.0,
        }
    };
    let canvas = Canvas::new(SIZE, BYTES, 1);
    for case in 0..30 {
        let from = case % 15;
        let to = (case * 7 + 3) % 14;
        let op = if case < 15 { 0 } else { case % 4 + 1 };
        let mut layer = canvas.layer(canvas.rectangle(WHOLE, 0.0, source));
        layer.state =
            layer.state.blend(vk::BlendFactor::from_raw(from), vk::BlendFactor::from_raw(to));
        layer.state.blends[0] = layer.state.blends[0]
            .color_blend_op(vk::BlendOp::from_raw(op))
            .alpha_blend_op(vk::BlendOp::from_raw(op));
        layer.state.blend_constants = constant;
        let picture = canvas
            .draw::<[u8; 4]>(&[canvas.layer(canvas.rectangle(WHOLE, 0.0, destination)), layer]);
        for (channel, found) in picture.at(77, 33).into_iter().enumerate() {
            let new = source[channel];
            let old = destination[channel];
            let added = new * factor(from, channel);
            let kept = old * factor(to, channel);
            let expected =
                [added + kept, added - kept, kept - added, new.min(old), new.max(old)][op as usize];
            assert!(
                (f32::from(found) - expected.clamp(0.0, 1.0) * 255.0).abs() < 1.5,
                "case {case} gave {found}"
            );
        }
    }
}

#[test]
fn logic_operations_and_write_masks_work_on_the_stored_bits() {
    let canvas = Canvas::new(SIZE, BYTES, 1);
    let new = 0b0011_0101u8;
    let old = 0b0101_1100u8;
    let filled =
        |byte: u8| canvas.layer(canvas.rectangle(WHOLE, 0.0, [f32::from(byte) / 255.0; 4]));
    let cases = [
        (vk::LogicOp::XOR, new ^ old),
        (vk::LogicOp::AND_REVERSE, new & !old),
        (vk::LogicOp::OR_INVERTED, !new | old),
    ];
    for (op, expected) in cases {
        let mut layer = filled(new);
        layer.state.logic_op = Some(op);
        layer.state.blends[0].color_write_mask =
            vk::ColorComponentFlags::G | vk::ColorComponentFlags::A;
        assert_eq!(
            canvas.draw::<[u8; 4]>(&[filled(old), layer]).at(149, 100),
            [old, expected, old, expected]
        );
    }
}

#[test]
fn tiny_primitives_on_the_same_pixels_blend_in_order() {
    at_thread_counts(&[1, 3], || {
        let canvas = Canvas::new(SIZE, FLOATS, 1);
        let mut random = fastrand::Rng::with_seed(3);
        let mut expected = [[0.0f32; 6]; 6];
        let mut vertices = Vec::new();
        for _ in 0..4000 {
            let x = random.usize(..6);
            let y = random.usize(..6);
            let red = random.f32();
            let left = x as f32 + 61.0;
            let top = y as f32 + 61.0;
            vertices.extend(canvas.rectangle(
                [left, top, left + 1.0, top + 1.0],
                0.0,
                [red, 0.0, 0.0, -1.0],
            ));
            expected[y][x] = red - expected[y][x];
        }
        let mut layer = canvas.layer(vertices);
        layer.shaders[1] = fragment("flat", "");
        layer.state = layer.state.blend(vk::BlendFactor::ONE, vk::BlendFactor::SRC_ALPHA);
        assert_red(&canvas.draw(&[layer]), 0.0, |x, y| {
            Some(f64::from(
                *expected.get((y as usize).checked_sub(61)?)?.get((x as usize).checked_sub(61)?)?,
            ))
        });
    });
}

#[test]
fn what_is_drawn_later_hides_only_where_it_is_opaque_and_nearer() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let tested = |layer| with_depth(layer, vk::CompareOp::LESS);
    let mut holed = tested(canvas.layer(canvas.rectangle(WHOLE, 0.2, [8.0; 4])));
    holed.shaders[1] = fragment("", "if (gl_FragCoord.y > 30.0) discard;");
    let picture = canvas.draw(&[
        tested(canvas.layer(canvas.rectangle(WHOLE, 0.4, [1.0; 4]))),
        tested(canvas.additive(canvas.rectangle(WHOLE, 0.3, [2.0; 4]))),
        holed,
        tested(canvas.layer(bands(&canvas, [([4.0; 4], 0.1), ([5.0; 4], 0.25), ([6.0; 4], 0.35)]))),
    ]);
    assert_red(&picture, 0.0, |x, y| {
        Some(if x < 50.0 {
            4.0
        } else if y < 30.0 {
            8.0
        } else if x < 100.0 {
            5.0
        } else {
            3.0
        })
    });
}

#[test]
fn alpha_and_the_shaders_mask_limit_coverage() {
    let canvas = Canvas::new(SIZE, FLOATS, 4);
    let mut layer =
        canvas.layer(bands(&canvas, [0.0, 0.5, 1.0].map(|alpha| ([1.0, 0.0, 0.0, alpha], 0.0))));
    layer.state.multisample.alpha_to_coverage_enable = vk::TRUE;
    assert_red(&canvas.draw(&[layer]), 0.0, |x, _| Some((x / 50.0).floor() / 2.0));

    let mut layer = canvas.layer(canvas.rectangle(WHOLE, 0.0, [1.0; 4]));
    layer.shaders[1] = fragment("", "gl_SampleMask[0] = int(gl_FragCoord.x);");
    assert_red(&canvas.draw(&[layer]), 0.0, |x, _| {
        Some(f64::from((x as u32 & 15).count_ones()) / 4.0)
    });
}

#[test]
fn depth_bias_adds_the_slope_and_the_constant() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let corners = [([0.0, 0.0], 0.25), ([400.0, 0.0], 0.45), ([0.0, 400.0], 0.25)];
    let mut layer =
        canvas.layer(corners.map(|(at, depth)| canvas.vertex(at, depth, [1.0; 4])).into());
    layer.state.rasterization = layer
        .state
        .rasterization
        .depth_bias_enable(true)
        .depth_bias_slope_factor(10.0)
        .depth_bias_constant_factor(65536.0);
    canvas.draw::<[f32; 4]>(&[with_depth(layer, vk::CompareOp::ALWAYS)]);
    let expected = 0.25 + (20.5 + 10.0) * 0.2 / 400.0 + 65536.0 * 2f32.powi(-2 - 23);
    assert!((canvas.depth().at(20, 20) - expected).abs() < 1e-6);
}

#[test]
fn one_minus_a_negative_destination_exceeds_one() {
    let canvas = Canvas::new(SIZE, vk::Format::R8G8B8A8_SNORM, 1);
    let mut layer = canvas.layer(canvas.rectangle(WHOLE, 0.0, [0.25; 4]));
    layer.state = layer.state.blend(vk::BlendFactor::ONE_MINUS_DST_COLOR, vk::BlendFactor::ZERO);
    let picture =
        canvas.draw::<[i8; 4]>(&[canvas.layer(canvas.rectangle(WHOLE, 0.0, [-0.8; 4])), layer]);
    assert_eq!(picture.at(5, 5), [(0.25 * 1.8 * 127.0) as i8; 4]);
}

#[test]
fn the_input_sample_mask_ignores_early_tests() {
    let canvas = Canvas::new(SIZE, FLOATS, 4);
    // Its edge lies between the second and third samples of column 10.
    let blocker = canvas.layer(canvas.rectangle([0.0, 0.0, 10.5, 101.0], 0.1, [0.0; 4]));
    let mut layer = canvas.layer(canvas.rectangle([0.0, 0.0, 150.0, 101.0], 0.3, [1.0; 4]));
    layer.shaders[1] = glsl(
        FRAGMENT,
        "#version 450
        layout(early_fragment_tests) in;
        layout(location = 0) in vec4 color;
        layout(location = 0) out vec4 result;
        void main() { result = color * gl_SampleMaskIn[0]; }",
    );
    let picture = canvas
        .draw::<[f32; 4]>(&[blocker, layer].map(|layer| with_depth(layer, vk::CompareOp::LESS)));
    assert_eq!([9, 10, 11].map(|x| picture.at(x, 50)[0]), [0.0, 7.5, 15.0]);
}

#[test]
fn attachment_clears_take_their_turn_among_the_draws() {
    let canvas = Canvas::new(SIZE, FLOATS, 4);
    let layer = canvas.additive(canvas.rectangle(WHOLE, 0.0, [1.0; 4]));
    let picture = canvas.draw_with(&[layer], |commands, _| {
        let value = vk::ClearValue { color: vk::ClearColorValue { float32: [5.0; 4] } };
        let target = vk::ClearAttachment::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .clear_value(value);
        let rect = vk::Rect2D {
            offset: vk::Offset2D { x: 61, y: 0 },
            extent: vk::Extent2D { width: 70, height: 67 },
        };
        commands.draw(0..6, 0..1);
        let (device, buffer) = commands.raw();
        // SAFETY: the command buffer is recording a pass that holds the rectangle.
        unsafe {
            device.cmd_clear_attachments(
                buffer,
                &[target],
                &[vk::ClearRect::default().rect(rect).layer_count(1)],
            )
        };
        commands.draw(0..6, 0..1);
    });
    assert_red(&picture, 0.0, |x, y| {
        Some(if (61.0..131.0).contains(&x) && y < 67.0 { 6.0 } else { 2.0 })
    });
}

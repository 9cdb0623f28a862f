//! Advanced blend operations, on colours whose results are worked out by hand.

use cranepipe_tests::*;
use vk::{BlendOp, BlendOverlapEXT as Overlap};

use super::canvas::*;

fn blended(
    op: BlendOp,
    mut mode: vk::PipelineColorBlendAdvancedStateCreateInfoEXT<'_>,
    source: [f32; 4],
    destination: [f32; 4],
) -> [f32; 4] {
    let canvas = Canvas::new([8, 8], FLOATS, 1);
    let whole = |color| canvas.layer(canvas.rectangle([0.0, 0.0, 8.0, 8.0], 0.0, color));
    let mut over = whole(source);
    over.state.blends[0] =
        over.state.blends[0].blend_enable(true).color_blend_op(op).alpha_blend_op(op);
    over.state.blend_state = over.state.blend_state.push_next(&mut mode);
    canvas.draw(&[whole(destination), over]).pixels[0]
}

fn mode(is_premultiplied: bool) -> vk::PipelineColorBlendAdvancedStateCreateInfoEXT<'static> {
    vk::PipelineColorBlendAdvancedStateCreateInfoEXT::default()
        .src_premultiplied(is_premultiplied)
        .dst_premultiplied(is_premultiplied)
}

#[track_caller]
fn assert_near(found: [f32; 4], expected: [f32; 4], case: impl std::fmt::Debug) {
    let is_near =
        found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-5);
    assert!(is_near, "{case:?} gives {found:?}, not {expected:?}");
}

#[test]
fn opaque_colours_are_mixed_by_the_operation() {
    let source = [0.25, 0.5, 0.75, 1.0];
    let destination = [0.5, 0.75, 0.25, 1.0];
    for (op, [red, green, blue]) in [
        (BlendOp::MULTIPLY_EXT, [0.125, 0.375, 0.1875]),
        (BlendOp::OVERLAY_EXT, [0.25, 0.75, 0.375]),
        (BlendOp::COLORDODGE_EXT, [2.0 / 3.0, 1.0, 1.0]),
        (BlendOp::COLORBURN_EXT, [0.0, 0.5, 0.0]),
        (BlendOp::SOFTLIGHT_EXT, [0.375, 0.75, 0.375]),
        (BlendOp::VIVIDLIGHT_EXT, [0.0, 0.75, 0.5]),
        (BlendOp::PINLIGHT_EXT, [0.5, 0.75, 0.5]),
        // The luminosities are 0.4525 and 0.62.
        (BlendOp::HSL_COLOR_EXT, [0.4175, 0.6675, 0.9175]),
        (BlendOp::CONTRAST_EXT, [0.5, 0.5, 0.375]),
        (BlendOp::GREEN_EXT, [0.5, 0.5, 0.25]),
    ] {
        assert_near(blended(op, mode(true), source, destination), [red, green, blue, 1.0], op);
    }
}

#[test]
fn alphas_share_the_pixel_as_the_overlap_says() {
    // Exclusive-or keeps red where only the source is, and green where only the destination is.
    for (overlap, red, green) in [
        (Overlap::UNCORRELATED, 0.375, 0.125),
        (Overlap::CONJOINT, 0.25, 0.0),
        (Overlap::DISJOINT, 0.5, 0.25),
    ] {
        let alpha = red + green;
        let xor = |is_premultiplied, source, destination| {
            let mode = mode(is_premultiplied).blend_overlap(overlap);
            blended(BlendOp::XOR_EXT, mode, source, destination)
        };
        let premultiplied = xor(true, [0.75, 0.0, 0.0, 0.75], [0.0, 0.5, 0.0, 0.5]);
        assert_near(premultiplied, [red, green, 0.0, alpha], overlap);
        let plain = xor(false, [1.0, 0.0, 0.0, 0.75], [0.0, 1.0, 0.0, 0.5]);
        assert_near(plain, [red / alpha, green / alpha, 0.0, alpha], overlap);
    }
}

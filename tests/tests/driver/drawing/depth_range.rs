//! Depths outside the usual range, the units of a depth bias, and coverage after the depth test.

use cranepipe_tests::*;

use super::canvas::*;

const WHOLE: [f32; 4] = [0.0, 0.0, 8.0, 8.0];

/// What is stored for a rectangle at a depth of one quarter.
fn stored_depth(gpu: TestGpu, change: impl FnOnce(&mut Layer<'static>)) -> f32 {
    let canvas = Canvas::on(gpu, [8, 8], FLOATS, 1);
    let mut layer = canvas.layer(canvas.rectangle(WHOLE, 0.25, [0.0; 4]));
    layer.state.depth_stencil.depth_test_enable = vk::TRUE;
    layer.state.depth_stencil.depth_compare_op = vk::CompareOp::ALWAYS;
    change(&mut layer);
    canvas.draw::<[f32; 4]>(&[layer]);
    canvas.depth().pixels[0]
}

#[test]
fn depth_leaves_the_unit_range_only_on_a_device_that_asks() {
    let unrestricted = || {
        let extensions = vec![ash::ext::depth_range_unrestricted::NAME.into()];
        gpu_with(Options { validation: true, extensions, ..Options::default() })
    };
    let writes_three = |layer: &mut Layer| layer.shaders[1] = fragment("", "gl_FragDepth = 3.0;");
    assert_eq!(stored_depth(gpu(), writes_three), 1.0);
    assert_eq!(stored_depth(unrestricted(), writes_three), 3.0);
    let wide_viewport = |layer: &mut Layer| {
        layer.state.viewports[0] = layer.state.viewports[0].min_depth(-10.0).max_depth(2.0);
    };
    assert_eq!(stored_depth(unrestricted(), wide_viewport), -7.0);
    let clamped = |layer: &mut Layer| {
        writes_three(layer);
        wide_viewport(layer);
        layer.state.rasterization.depth_clamp_enable = vk::TRUE;
    };
    assert_eq!(stored_depth(unrestricted(), clamped), 2.0);
}

#[test]
fn a_constant_bias_counts_in_the_chosen_unit() {
    use vk::DepthBiasRepresentationEXT as Unit;
    for (unit, factor, is_exact) in [
        // Floats from one quarter on are 2^-25 apart.
        (Unit::LEAST_REPRESENTABLE_VALUE_FORMAT, 1 << 21),
        (Unit::LEAST_REPRESENTABLE_VALUE_FORCE_UNORM, 1 << 20),
    ]
    .map(|(unit, factor)| (unit, factor as f32))
    .into_iter()
    .chain([(Unit::FLOAT, 0.0625)])
    .flat_map(|(unit, factor)| [(unit, factor, true), (unit, factor, false)])
    {
        let representation = vk::DepthBiasRepresentationInfoEXT::default()
            .depth_bias_representation(unit)
            .depth_bias_exact(is_exact);
        // The validation layer is older than the extension.
        let depth = stored_depth(gpu_without_validation(), |layer| {
            let state = &mut layer.state.rasterization;
            *state = state.depth_bias_enable(true).depth_bias_constant_factor(factor);
            state.p_next = std::ptr::from_ref(&representation).cast();
        });
        assert_eq!(depth, 0.3125, "{unit:?}");
    }
}

#[test]
fn post_depth_coverage_leaves_out_the_samples_that_fail() {
    for (qualifier, samples_seen) in [("early_fragment_tests", 4.0), ("post_depth_coverage", 2.0)] {
        let canvas = Canvas::new([8, 8], FLOATS, 4);
        let tested = |sides, depth| {
            let mut layer = canvas.layer(canvas.rectangle(sides, depth, [0.0; 4]));
            layer.state.depth_stencil.depth_test_enable = vk::TRUE;
            layer
        };
        let source = format!(
            "#version 450
            #extension GL_ARB_post_depth_coverage : require
            layout({qualifier}) in;
            layout(location = 0) out vec4 result;
            void main() {{ result = vec4(bitCount(gl_SampleMaskIn[0])); }}"
        );
        let mut behind = tested([0.0, 0.0, 64.0, 64.0], 0.25);
        behind.shaders[1] = glsl(FRAGMENT, &source);
        // The nearer one covers the left half of the first pixel, and leaves it black.
        let picture = canvas.draw::<[f32; 4]>(&[tested([0.0, 0.0, 0.5, 8.0], 0.125), behind]);
        assert_eq!(picture.pixels[0][0], samples_seen / 2.0, "{qualifier}");
    }
}

//! Multisampled drawing to attachments that have one sample.

use cranepipe_tests::*;

use super::canvas::*;
use super::dynamic_pass::DynamicPass;

/// Its edge halves a column of pixels, and so their samples.
const EDGE: f32 = 70.5;

fn sides(pass: &DynamicPass, colors: [f32; 2]) -> [Layer<'static>; 2] {
    let height = SIZE[1] as f32;
    let side = |left, right, red| {
        let vertices = pass.canvas.rectangle([left, 0.0, right, height], 0.25, [red; 4]);
        pass.layer(vertices, "results[0] = color;")
    };
    [side(0.0, EDGE, colors[0]), side(EDGE, SIZE[0] as f32, colors[1])]
}

fn across_edge(left: f64, right: f64) -> impl Fn(f64, f64) -> Option<f64> {
    move |x, _| {
        let share_of_right = (x - f64::from(EDGE) + 0.5).clamp(0.0, 1.0);
        Some(left + (right - left) * share_of_right)
    }
}

#[test]
fn samples_outlast_a_barrier_and_are_resolved_once() {
    for samples in [2, 4, 8] {
        let mut pass = DynamicPass::new(1);
        pass.samples = vk::SampleCountFlags::from_raw(samples);
        let [left, right] = sides(&pass, [8.0, 16.0]);
        // Had the barrier resolved them, the edge's pixels would be the average of 4 and 16.
        assert_red(&pass.draw(&[&[left], &[right]]), 0.0, across_edge(8.0, 16.0));
    }
}

#[test]
fn every_sample_starts_as_its_loaded_pixel_and_depth_takes_its_own_resolve() {
    let mut pass = DynamicPass::new(1);
    pass.draw(&[&[pass.layer(pass.whole(0.0, [2.0; 4]), "results[0] = color;")]]);
    pass.samples = vk::SampleCountFlags::TYPE_4;
    pass.loads = true;
    let [mut left, _] = sides(&pass, [8.0, 0.0]);
    left.state.depth_stencil.depth_test_enable = vk::TRUE;
    assert_red(&pass.draw(&[&[left]]), 0.0, across_edge(8.0, 2.0));
    for (x, _, depth) in Picture::<f32>::read(&pass.depth).enumerate() {
        assert_eq!(depth, if (x as f32) < EDGE { 0.25 } else { 0.5 });
    }
}

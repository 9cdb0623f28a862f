//! Each number of samples, at the standard locations and at chosen ones.

use cranepipe_tests::*;

use super::canvas::*;

/// The specification's, in sixteenths of a pixel.
const STANDARD: [&[[u8; 2]]; 3] = [
    &[[12, 12], [4, 4]],
    &[[6, 2], [14, 6], [2, 10], [10, 14]],
    &[[9, 5], [7, 11], [13, 9], [5, 3], [3, 13], [1, 7], [11, 15], [15, 1]],
];
const CHOSEN: [[u8; 2]; 8] = [[0, 0], [15, 3], [8, 8], [1, 15], [4, 0], [0, 9], [12, 12], [15, 15]];

/// Draws the half of the canvas above a diagonal with `body`, and checks the average of `expected` over
/// each pixel's covered samples. That takes a sample's number, its place, and the pixel's coverage.
fn assert_samples(body: &str, expected: impl Fn(usize, [f64; 2], u32) -> f64) {
    for standard in STANDARD {
        for is_chosen in [false, true] {
            let count = standard.len();
            let locations = if is_chosen { &CHOSEN[..count] } else { standard };
            let fractions: Vec<_> =
                locations.iter().map(|place| place.map(|steps| f32::from(steps) / 16.0)).collect();
            let canvas = Canvas::new([128, 64], FLOATS, count as u32);

            let corners = [[-0.25, -1.0], [200.0, -1.0], [200.0, 99.125]];
            let vertices = corners.map(|[x, y]| canvas.vertex([x, y], 0.25, [x, y, 0.0, 0.0]));
            let mut layer = canvas.layer(vertices.into());
            layer.shaders[1] = fragment("", body);
            layer.state.sample_locations = is_chosen.then(|| SampleLocations::new(&fractions));
            assert_red(&canvas.draw(&[layer]), 2e-3, |x, y| {
                let place = |sample: usize| {
                    [
                        x - 0.5 + f64::from(fractions[sample][0]),
                        y - 0.5 + f64::from(fractions[sample][1]),
                    ]
                };
                // A sample on this edge, which is a left one, is covered.
                let is_covered =
                    |&sample: &usize| place(sample)[1] + 1.0 <= (place(sample)[0] + 0.25) / 2.0;
                let covered = || (0..count).filter(is_covered);
                let mask = covered().map(|sample| 1 << sample).sum();
                Some(
                    covered().map(|sample| expected(sample, place(sample), mask)).sum::<f64>()
                        / count as f64,
                )
            });
        }
    }
}

#[test]
fn a_pixel_is_shaded_once_with_all_its_covered_samples() {
    assert_samples("result.r = gl_SampleMaskIn[0];", |_, _, mask| mask.into());
}

#[test]
fn each_sample_is_shaded_at_its_own_location() {
    let body =
        "result.r = interpolateAtSample(color, gl_SampleID).x + gl_SamplePosition.y + gl_SampleID;";
    assert_samples(body, |sample, [x, y], _| x + y.fract() + sample as f64);
}

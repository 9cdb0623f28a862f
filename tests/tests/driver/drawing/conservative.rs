//! Conservative rasterisation, against the geometry of triangles and squares.

use cranepipe_tests::*;
use vk::ConservativeRasterizationModeEXT as Mode;

use super::canvas::{Canvas, FLOATS, SIZE};

type Triangle = [[f32; 2]; 3];

/// For each edge, how many corners of a square lie on the triangle's side of it.
fn corners_inside(triangle: Triangle, [left, top, right, bottom]: [f64; 4]) -> [usize; 3] {
    let points = triangle.map(|corner| corner.map(f64::from));
    [0, 1, 2].map(|edge| {
        let [from, to, other] = [0, 1, 2].map(|step| points[(edge + step) % 3]);
        let side = |[x, y]: [f64; 2]| {
            (to[0] - from[0]) * (y - from[1]) - (to[1] - from[1]) * (x - from[0])
        };
        let corners = [[left, top], [right, top], [left, bottom], [right, bottom]];
        corners.into_iter().filter(|&corner| side(corner) * side(other) >= 0.0).count()
    })
}

fn square(x: u32, y: u32, growth: f64) -> [f64; 4] {
    let [x, y] = [x, y].map(f64::from);
    [x - growth, y - growth, x + 1.0 + growth, y + 1.0 + growth]
}

/// Convex shapes meet unless an edge of one of them parts them.
fn touches(triangle: Triangle, square: [f64; 4]) -> bool {
    let overlaps = |axis: usize| {
        let places = triangle.map(|corner| f64::from(corner[axis]));
        places.iter().any(|&place| place >= square[axis])
            && places.iter().any(|&place| place <= square[axis + 2])
    };
    overlaps(0) && overlaps(1) && !corners_inside(triangle, square).contains(&0)
}

#[test]
fn pixels_are_covered_whole_if_a_triangle_touches_or_contains_them() {
    let triangles = [
        // Across tiles, and a quarter of a pixel short of more.
        [[3.25, 2.5], [127.75, 20.125], [40.5, 90.75]],
        // Between the samples, and the other way round.
        [[140.0625, 9.0625], [140.0625, 9.1875], [140.1875, 9.0625]],
        // A sliver, with corners on the pixels' own.
        [[90.0, 70.0], [149.0, 99.0], [90.0, 70.25]],
    ];
    for samples in [1, 8] {
        let extensions = vec![ash::ext::conservative_rasterization::NAME.into()];
        let gpu = gpu_with(Options { validation: true, extensions, ..Options::default() });
        let canvas = Canvas::on(gpu, SIZE, FLOATS, samples);
        for (mode, extra) in
            [(Mode::OVERESTIMATE, 0.0), (Mode::OVERESTIMATE, 0.5), (Mode::UNDERESTIMATE, 0.0)]
        {
            let mut settings = vk::PipelineRasterizationConservativeStateCreateInfoEXT::default()
                .conservative_rasterization_mode(mode)
                .extra_primitive_overestimation_size(extra);
            let corners = triangles.as_flattened().iter();
            let mut layer = canvas
                .additive(corners.map(|&corner| canvas.vertex(corner, 0.0, [1.0; 4])).collect());
            layer.state.rasterization = layer.state.rasterization.push_next(&mut settings);
            for (x, y, [red, ..]) in canvas.draw::<[f32; 4]>(&[layer]).enumerate() {
                let covers = |&&triangle: &&Triangle| match mode {
                    Mode::OVERESTIMATE => {
                        touches(triangle, square(x, y, f64::from(extra) + 1.0 / 256.0))
                    }
                    _ => corners_inside(triangle, square(x, y, 1.0 / 256.0)) == [4; 3],
                };
                let expected = triangles.iter().filter(covers).count() as f32;
                assert_eq!(red, expected, "({x}, {y}), {mode:?} by {extra}, {samples} samples");
            }
        }
    }
}

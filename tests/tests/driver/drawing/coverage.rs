//! Which samples triangles, lines and points cover, and what is interpolated there.

use cranepipe_tests::*;

use super::canvas::*;

const SAMPLE_LOCATIONS: [[f64; 2]; 4] =
    [[-0.125, -0.375], [0.375, -0.125], [-0.375, 0.125], [0.125, 0.375]];

/// The top-left rule, as moving the point a little right and a very little down.
fn covers(triangle: &[[f32; 2]; 3], x: f64, y: f64) -> bool {
    let x = x + 1e-5;
    let y = y + 1e-10;
    let sides = [0, 1, 2].map(|corner| {
        let [from, to] = [corner, (corner + 1) % 3].map(|corner| triangle[corner].map(f64::from));
        (to[0] - from[0]) * (y - from[1]) - (to[1] - from[1]) * (x - from[0])
    });
    sides.iter().all(|&side| side > 0.0) || sides.iter().all(|&side| side < 0.0)
}

/// Corners lie on eighths of a pixel, so that many samples fall exactly on an edge.
fn random_triangles() -> Vec<[[f32; 2]; 3]> {
    let mut random = fastrand::Rng::with_seed(2);
    let triangle = |index: usize| {
        let (reach, step) = [(12, 0.125), (6, 0.5), (30, 0.5), (200, 0.5)][index % 4];
        let centre = SIZE.map(|size| random.u32(..size) as f32);
        [(); 3].map(|()| centre.map(|centre| centre + random.i32(-reach..=reach) as f32 * step))
    };
    (0..120).map(triangle).collect()
}

#[test]
fn triangles_cover_the_samples_that_the_top_left_rule_gives() {
    at_each_width(|| {
        for locations in [&[[0.0; 2]][..], &SAMPLE_LOCATIONS] {
            let canvas = Canvas::new(SIZE, FLOATS, locations.len() as u32);
            let triangles = random_triangles();
            let vertices =
                triangles.as_flattened().iter().map(|&at| canvas.vertex(at, 0.0, [1.0; 4]));
            assert_red(&canvas.draw(&[canvas.additive(vertices.collect())]), 0.0, |x, y| {
                let count = |[dx, dy]: &[f64; 2]| {
                    triangles.iter().filter(|it| covers(it, x + dx, y + dy)).count()
                };
                Some(locations.iter().map(count).sum::<usize>() as f64 / locations.len() as f64)
            });
        }
    });
}

#[test]
fn a_fan_that_reaches_far_past_the_guard_band_covers_each_pixel_once() {
    let canvas = Canvas::new(SIZE, FLOATS, 4);
    let rim = (0..=12).map(|step| {
        let (sine, cosine) = ((step % 12) as f32 * std::f32::consts::TAU / 12.0 + 0.1).sin_cos();
        [sine, cosine].map(|direction| direction * if step % 3 == 0 { 2e3 } else { 3e7 })
    });
    let vertices = [[70.3, 44.9]].into_iter().chain(rim).map(|at| canvas.vertex(at, 0.0, [1.0; 4]));
    let mut layer = canvas.additive(vertices.collect());
    layer.state.topology = vk::PrimitiveTopology::TRIANGLE_FAN;
    assert_red(&canvas.draw(&[layer]), 0.0, |_, _| Some(1.0));
}

#[test]
fn a_floor_through_the_eye_is_clipped_and_interpolated_in_perspective() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    // The plane y = 1, whose red is the distance w. It is visible for w from 2 to 10.
    let corner = |x: f32, w: f32| Vertex { position: [x, 1.0, (w - 2.0) * 1.25, w], color: [w; 4] };
    let layer = canvas.layer(vec![corner(-900.0, -5.0), corner(900.0, -5.0), corner(0.0, 40.0)]);
    assert_red(&canvas.draw(&[layer]), 0.01, |_, y| {
        let w = 1.0 / (y * 2.0 / f64::from(SIZE[1]) - 1.0);
        Some(if (2.0..=10.0).contains(&w) { w } else { 0.0 })
    });
}

#[test]
fn clipping_keeps_flat_and_screen_space_inputs() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let corner = |x: f32, y: f32, z: f32, w: f32| Vertex {
        position: [x * w, y * w, z * w, w],
        color: [x; 4],
    };
    let vertices = vec![
        corner(5.0, -1.0, 2.0, 3.0),
        corner(-1.0, -1.0, -0.4, 1.0),
        corner(-1.0, 5.0, -0.4, 7.0),
    ];
    for qualifier in ["flat", "noperspective"] {
        let mut layer = canvas.layer(vertices.clone());
        layer.shaders[1] = fragment(qualifier, "");
        assert_red(&canvas.draw(&[layer]), 1e-3, |x, _| {
            let x = x * 2.0 / f64::from(SIZE[0]) - 1.0;
            Some(if x < 0.0 {
                0.0
            } else if qualifier == "flat" {
                5.0
            } else {
                x
            })
        });
    }
}

#[test]
fn clip_distances_cut_and_cull_distances_drop() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let mut vertices = canvas.rectangle([0.0, 0.0, 150.0, 50.0], 0.0, [1.0; 4]);
    vertices.extend(canvas.rectangle([0.0, 60.0, 150.0, 100.0], 0.0, [1.0; 4]));
    let mut layer = canvas.layer(vertices);
    layer.shaders[0] = glsl(
        VERTEX,
        "#version 450
        layout(location = 0) in vec4 position;
        layout(location = 1) in vec4 tint;
        layout(location = 0) out vec4 color;
        void main() {
            gl_Position = position;
            color = tint;
            gl_ClipDistance[0] = position.x + 0.6;
            gl_ClipDistance[1] = 0.2 - position.x;
            gl_CullDistance[0] = -0.5 - position.y;
        }",
    );
    assert_red(&canvas.draw(&[layer]), 0.0, |x, y| {
        Some(f64::from((30.0..90.0).contains(&x) && y < 50.0))
    });
}

#[test]
fn culling_and_the_scissor_remove_what_they_name() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let clockwise = canvas.rectangle([0.0, 0.0, 150.0, 101.0], 0.0, [1.0; 4]);
    let counter_clockwise = canvas.rectangle([150.0, 0.0, 0.0, 101.0], 0.0, [2.0; 4]);
    for (mode, sum) in [
        (vk::CullModeFlags::BACK, 2.0),
        (vk::CullModeFlags::FRONT, 1.0),
        (vk::CullModeFlags::NONE, 3.0),
    ] {
        let mut layer = canvas.additive([&clockwise[..], &counter_clockwise].concat());
        layer.state = layer.state.cull(mode);
        layer.state.scissors[0] = vk::Rect2D {
            offset: vk::Offset2D { x: 13, y: 7 },
            extent: vk::Extent2D { width: 70, height: 62 },
        };
        assert_red(&canvas.draw(&[layer]), 0.0, |x, y| {
            Some(if (13.0..83.0).contains(&x) && (7.0..69.0).contains(&y) { sum } else { 0.0 })
        });
    }
}

#[test]
fn a_point_is_a_square_with_its_own_coordinates() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let mut layer = canvas.layer(vec![canvas.vertex([60.25, 62.25], 0.0, [20.0; 4])]);
    layer.state.topology = vk::PrimitiveTopology::POINT_LIST;
    layer.shaders[1] = fragment("", "result.r = 1.0 + gl_PointCoord.x + 2.0 * gl_PointCoord.y;");
    assert_red(&canvas.draw(&[layer]), 1e-4, |x, y| {
        let [s, t] = [(x - 50.25) / 20.0, (y - 52.25) / 20.0];
        Some(if (0.0..1.0).contains(&s) && (0.0..1.0).contains(&t) {
            1.0 + s + 2.0 * t
        } else {
            0.0
        })
    });
}

#[test]
fn a_wide_line_is_a_rectangle_that_varies_along_its_length() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let ends = vec![
        canvas.vertex([20.0, 20.0], 0.0, [1.0; 4]),
        canvas.vertex([100.0, 80.0], 0.0, [2.0; 4]),
    ];
    let mut layer = canvas.layer(ends);
    layer.state.topology = vk::PrimitiveTopology::LINE_LIST;
    layer.state.rasterization.line_width = 9.0;
    assert_red(&canvas.draw(&[layer]), 1e-3, |x, y| {
        let [along, across] =
            [[0.8, 0.6], [-0.6, 0.8]].map(|[dx, dy]| (x - 20.0) * dx + (y - 20.0) * dy);
        let inside = (50.0 - (along - 50.0).abs()).min(4.5 - across.abs());
        (inside.abs() > 0.01).then_some(if inside > 0.0 { 1.0 + along / 100.0 } else { 0.0 })
    });
}

#[test]
fn a_wireframe_draws_the_edges_and_not_the_inside() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let corners = [[10.5, 10.5], [90.5, 10.5], [10.5, 90.5]];
    let mut layer = canvas.layer(corners.map(|at| canvas.vertex(at, 0.0, [1.0; 4])).into());
    layer.state.rasterization.polygon_mode = vk::PolygonMode::LINE;
    let picture = canvas.draw::<[f32; 4]>(&[layer]);
    let red = [(50, 10), (10, 50), (50, 50), (30, 30), (50, 11), (60, 60)]
        .map(|(x, y)| picture.at(x, y)[0]);
    assert_eq!(red, [1.0, 1.0, 1.0, 0.0, 0.0, 0.0]);
}

#[test]
fn sample_shading_runs_at_each_standard_location() {
    let canvas = Canvas::new(SIZE, FLOATS, 4);
    let mut layer = canvas.layer(canvas.rectangle([0.0, 0.0, 150.0, 101.0], 0.0, [1.0; 4]));
    layer.shaders[1] = fragment(
        "",
        "result.r = fract(gl_FragCoord.x) * gl_SampleID + gl_SamplePosition.y * gl_SampleMaskIn[0];",
    );
    let each = (0..)
        .zip(SAMPLE_LOCATIONS)
        .map(|(id, [x, y])| (x + 0.5) * f64::from(id) + (y + 0.5) * f64::from(1 << id));
    let mean = each.sum::<f64>() / 4.0;
    assert_red(&canvas.draw(&[layer]), 0.0, |_, _| Some(mean));
}

#[test]
fn a_centroid_stays_inside_its_primitive() {
    let canvas = Canvas::new(SIZE, FLOATS, 4);
    let corners = [([10.7, 5.0], 0.0), ([10.7, 95.0], 0.0), ([140.0, 50.0], 1.0)];
    let vertices = Vec::from(corners.map(|(at, red)| canvas.vertex(at, 0.0, [red; 4])));
    for (qualifier, share_outside) in [("", 0.25), ("centroid", 0.0)] {
        let mut layer = canvas.layer(vertices.clone());
        layer.shaders[1] = fragment(qualifier, "result.r = float(color.r < 0.0);");
        assert_eq!(canvas.draw::<[f32; 4]>(&[layer]).at(10, 50)[0], share_outside);
    }
}

#[test]
fn a_wide_line_stays_within_the_viewport() {
    let canvas = Canvas::new(SIZE, FLOATS, 1);
    let ends = [0.0, 150.0].map(|x| canvas.vertex([x, 50.0], 0.0, [1.0; 4]));
    let mut layer = canvas.layer(ends.into());
    layer.state.topology = vk::PrimitiveTopology::LINE_LIST;
    layer.state.rasterization.line_width = 100.0;
    layer.state.viewports[0] = layer.state.viewports[0].width(40.0).height(30.0);
    assert_red(&canvas.draw(&[layer]), 0.0, |x, y| Some(f64::from(x < 40.0 && y < 30.0)));
}

//! Tessellation: the points that it makes, control shaders' barriers, and patches that leave no crack.

use vk::QueryPipelineStatisticFlags as Statistic;

use super::*;

fn with_levels(vertices: u32, outer: &str, inner: &str) -> Shader {
    let text = format!(
        "layout(vertices = {vertices}) out;
        void main() {{ gl_TessLevelOuter = float[]({outer}); gl_TessLevelInner = float[]({inner}); }}"
    );
    shader(TESSELLATION_CONTROL, &text)
}

fn coordinates(
    target: &Target,
    control: Shader,
    modes: &str,
    origin: vk::TessellationDomainOrigin,
) -> Vec<[f32; 2]> {
    let evaluation = format!(
        "layout({modes}) in; layout(location = 0, xfb_offset = 0) out vec2 point;
        void main() {{ point = gl_TessCoord.xy; gl_PointSize = 1; }}"
    );
    let shaders =
        [shader(VERTEX, NUMBERED_VERTEX), control, shader(TESSELLATION_EVALUATION, &evaluation)];
    let state =
        GraphicsState { domain_origin: origin, ..GraphicsState::new(&target.pass).patches(1) };
    let words = target.capture(&shaders, &state, 1024, |commands| commands.draw(0..1, 0..1));
    bytemuck::cast_slice(&words).to_vec()
}

#[test]
fn point_mode_gives_each_point_of_the_domain_once() {
    let target = Target::new(1);
    let control = with_levels(1, "1, 2, 1, 1", "4, 2");
    let mut points = coordinates(
        &target,
        control,
        "quads, point_mode",
        vk::TessellationDomainOrigin::UPPER_LEFT,
    );
    points.sort_by(|left, right| left.partial_cmp(right).unwrap());
    let expected = [
        [0.0, 0.0],
        [0.0, 1.0],
        [0.25, 0.5],
        [0.5, 0.0],
        [0.5, 0.5],
        [0.75, 0.5],
        [1.0, 0.0],
        [1.0, 1.0],
    ];
    assert_eq!(points, expected);
}

#[test]
fn the_order_and_the_origin_decide_the_winding() {
    use vk::TessellationDomainOrigin as Origin;
    let target = Target::new(1);
    for (order, origin, sign) in [
        ("cw", Origin::UPPER_LEFT, 1.0),
        ("ccw", Origin::UPPER_LEFT, -1.0),
        ("cw", Origin::LOWER_LEFT, -1.0),
    ] {
        let control = with_levels(1, "2.5, 3, 4, 0", "3.7, 0");
        let points = coordinates(
            &target,
            control,
            &format!("triangles, fractional_odd_spacing, {order}"),
            origin,
        );
        let area = |&[[u0, v0], [u1, v1], [u2, v2]]: &[[f32; 2]; 3]| {
            sign * ((u1 - u0) * (v2 - v0) - (u2 - u0) * (v1 - v0))
        };
        let areas: Vec<f32> = points.as_chunks().0.iter().map(area).collect();
        assert!(areas.iter().all(|&area| area > 0.0));
        assert!((areas.iter().sum::<f32>() - 1.0).abs() < 1e-5);
    }
}

#[test]
fn a_barrier_shows_each_invocation_the_others_outputs_for_any_patch_size() {
    at_each_width(|| {
        let control = "layout(vertices = 5) out;
            layout(location = 0) in uint number[];
            layout(location = 0) out uint sum[];
            layout(location = 1) patch out uint rotated[5];
            void main() {
                uint total = 0;
                for (int i = 0; i < gl_PatchVerticesIn; i++) total += number[i];
                sum[gl_InvocationID] = total * (gl_InvocationID + 1);
                barrier();
                rotated[gl_InvocationID] = sum[(gl_InvocationID + 1) % 5];
                gl_TessLevelOuter[0] = gl_PrimitiveID % 3 == 1 ? 0 : 1;
                gl_TessLevelOuter[1] = 1;
            }";
        let evaluation = "layout(isolines, point_mode) in;
            layout(location = 1) patch in uint rotated[5];
            layout(location = 0, xfb_offset = 0) out uint word;
            void main() { word = rotated[(gl_PrimitiveID + int(gl_TessCoord.x)) % 5]; gl_PointSize = 1; }";
        let target = Target::new(1);
        let shaders = [
            shader(VERTEX, NUMBERED_VERTEX),
            shader(TESSELLATION_CONTROL, control),
            shader(TESSELLATION_EVALUATION, evaluation),
        ];
        let mut state = GraphicsState::new(&target.pass).patches(1);
        state.dynamic.push(vk::DynamicState::PATCH_CONTROL_POINTS_EXT);
        for size in [2, 32] {
            let patches = 2500;
            let words = target.capture(&shaders, &state, 2 * patches as usize, |commands| {
                commands.set_patch_control_points(size);
                commands.draw(0..patches * size + 1, 0..1);
            });
            let points = |patch: u32| {
                [0, 1].map(|u| {
                    (patch * size..(patch + 1) * size).sum::<u32>() * ((patch + u + 1) % 5 + 1)
                })
            };
            let expected: Vec<u32> =
                (0..patches).filter(|patch| patch % 3 != 1).flat_map(points).collect();
            assert!(words == expected);
        }
    });
}

/// A 4x4 grid of bent patches, whose edges take their levels from their own ends.
fn bent_grid(spacing: &str) -> [Shader; 3] {
    let control = "layout(vertices = 1) out;
        layout(location = 0) patch out vec2 corner;
        float level(vec2 middle) { return 1 + mod(dot(middle, vec2(7.3, 3.1)), 9); }
        void main() {
            vec2 own = vec2(gl_PrimitiveID % 4, gl_PrimitiveID / 4);
            corner = own;
            gl_TessLevelOuter = float[](level(own + vec2(0, 0.5)), level(own + vec2(0.5, 0)), level(own + vec2(1, 0.5)), level(own + vec2(0.5, 1)));
            gl_TessLevelInner = float[](9.5, 10.5);
        }";
    let evaluation = format!(
        "layout(quads, {spacing}) in;
        layout(location = 0) patch in vec2 corner;
        layout(location = 0) flat out uint word;
        void main() {{
            vec2 point = corner + gl_TessCoord.xy;
            point = (point + 0.04 * sin(point.yx * 5)) * 10 - 4;
            gl_Position = at(point.x, point.y);
            word = 1 + gl_ViewIndex;
        }}"
    );
    [
        shader(VERTEX, NUMBERED_VERTEX),
        shader(TESSELLATION_CONTROL, control),
        shader(TESSELLATION_EVALUATION, &evaluation),
    ]
}

#[test]
fn neighbouring_patches_leave_no_crack_in_any_view() {
    let target = Target::on(gpu(), 3, 0b101);
    for spacing in ["equal_spacing", "fractional_even_spacing", "fractional_odd_spacing"] {
        let mut shaders = bent_grid(spacing).to_vec();
        shaders.push(shader(FRAGMENT, WORD_FRAGMENT));
        let state = GraphicsState::new(&target.pass).patches(1);
        let views = target.draw(&shaders, &state, |commands| commands.draw(0..16, 0..1));
        assert_pixels(&views[0], |_, _| 1);
        assert_pixels(&views[2], |_, _| 3);
    }
}

#[test]
fn a_geometry_shader_takes_every_primitive_of_a_large_patch_and_each_stage_is_counted() {
    let evaluation = "layout(isolines) in; layout(location = 0) out vec2 point;
        void main() { point = gl_TessCoord.xy; }";
    let geometry = "layout(lines) in; layout(points, max_vertices = 100) out;
        layout(location = 0) in vec2 point[];
        layout(location = 0, xfb_offset = 0) out uint word;
        void main() {
            word = uint(32 * (point[0].x + 32 * point[1].y)) + 1024 * gl_PrimitiveIDIn;
            gl_PointSize = 1;
            EmitVertex();
        }";
    let target = Target::new(1);
    let shaders = [
        shader(VERTEX, NUMBERED_VERTEX),
        with_levels(1, "32, 32, 0, 0", "0, 0"),
        shader(TESSELLATION_EVALUATION, evaluation),
        shader(GEOMETRY, geometry),
    ];
    let counted = Statistic::INPUT_ASSEMBLY_PRIMITIVES
        | Statistic::GEOMETRY_SHADER_INVOCATIONS
        | Statistic::GEOMETRY_SHADER_PRIMITIVES
        | Statistic::TESSELLATION_CONTROL_SHADER_PATCHES
        | Statistic::TESSELLATION_EVALUATION_SHADER_INVOCATIONS;
    let query = target.gpu.query(QueryKind::Statistics(counted)).unwrap();
    let state = GraphicsState::new(&target.pass).patches(2);
    let words = target.capture(&shaders, &state, 4096, |commands| {
        commands.count(&query, |commands| commands.draw(0..6, 0..1))
    });
    assert!(words.into_iter().eq(0..3 * 1024));
    let counts = query.read().unwrap();
    assert_eq!(counts[..4], [3, 3 * 1024, 3 * 1024, 3]);
    // Vulkan lets a point be evaluated once, or again for each line that ends there.
    assert!((3 * 33 * 32..=3 * 2 * 1024).contains(&counts[4]));
}

#[test]
fn a_patch_and_its_vertices_may_each_use_every_location() {
    let control = "layout(vertices = 1) out;
        layout(location = 0) patch out uvec4 ofPatch[30];
        layout(location = 30) out uvec4 ofVertex[][30];
        void main() {
            for (int i = 0; i < 30; i++) { ofPatch[i] = uvec4(i); ofVertex[gl_InvocationID][i] = uvec4(100 * i); }
            gl_TessLevelOuter[0] = 1; gl_TessLevelOuter[1] = 1;
        }";
    let evaluation = "layout(isolines) in;
        layout(location = 0) patch in uvec4 ofPatch[30];
        layout(location = 30) in uvec4 ofVertex[][30];
        layout(location = 0, xfb_offset = 0) out uint word;
        void main() { int i = 28 + int(gl_TessCoord.x); word = ofPatch[i].w + ofVertex[0][i].w; }";
    // This is past the limits that the device reports.
    let target = Target::on(gpu_without_validation(), 1, 0);
    let shaders = [
        shader(VERTEX, NUMBERED_VERTEX),
        shader(TESSELLATION_CONTROL, control),
        shader(TESSELLATION_EVALUATION, evaluation),
    ];
    let state = GraphicsState::new(&target.pass).patches(1);
    let words = target.capture(&shaders, &state, 4, |commands| commands.draw(0..1, 0..1));
    assert_eq!(words, [2828, 2929]);
}

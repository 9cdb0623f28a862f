//! Stages that make too much: they stay in bounds, in bounded memory and time, and are reported.

use vk::PrimitiveTopology as Topology;

use super::*;

fn fragile_target() -> Target {
    Target::on(gpu_without_validation(), 1, 0)
}

/// Runs `body` in check mode, where it must raise one report for each phrase.
#[track_caller]
fn assert_reports(phrases: &[&str], body: impl FnOnce()) {
    let stderr = in_child(Settings::default().variable("CRANEPIPE_CHECK", 1), body);
    let reports: Vec<_> =
        stderr.lines().filter(|line| line.starts_with("cranepipe: check: ")).collect();
    assert_eq!(reports.len(), phrases.len(), "{stderr}");
    for phrase in phrases {
        assert!(
            reports.iter().any(|report| report.contains(phrase)),
            "no {phrase:?} in:\n{stderr}"
        );
    }
}

#[test]
fn a_geometry_shader_loses_its_extra_vertices_and_reads_zero_from_missing_ones() {
    let phrases = [
        "output of 3 vertices, where the shader declares at most 2",
        "read of input vertex 2, where there are 2",
    ];
    assert_reports(&phrases, || {
        let geometry = "layout(lines) in; layout(points, max_vertices = 2) out;
            layout(location = 0) in uint number[];
            layout(location = 0, xfb_offset = 0) out uint word;
            void main() { for (int i = 1; i < 9000; i++) { word = number[min(i, 2)]; EmitVertex(); } }";
        let target = fragile_target();
        let shaders = [shader(VERTEX, NUMBERED_VERTEX), shader(GEOMETRY, geometry)];
        let words = target.capture(&shaders, &target.state(Topology::LINE_LIST), 64, |commands| {
            commands.draw(0..4, 0..1)
        });
        assert_eq!(words, [1, 0, 3, 0]);
    });
}

#[test]
fn a_control_shader_cannot_write_past_an_array_into_its_neighbour() {
    assert_reports(&["write of an array in the patch"], || {
        let control = "layout(vertices = 1) out;
            layout(location = 0) patch out uint array[2];
            layout(location = 2) patch out uint neighbour;
            void main() { neighbour = 5; array[gl_PrimitiveID] = 6; gl_TessLevelOuter = float[](1, 1, 1, 1); }";
        let evaluation = "layout(isolines) in;
            layout(location = 0) patch in uint array[2];
            layout(location = 2) patch in uint neighbour;
            layout(location = 0, xfb_offset = 0) out uint word;
            void main() { word = 100 * array[0] + 10 * array[1] + neighbour; }";
        let target = fragile_target();
        let shaders = [
            shader(VERTEX, NUMBERED_VERTEX),
            shader(TESSELLATION_CONTROL, control),
            shader(TESSELLATION_EVALUATION, evaluation),
        ];
        let state = GraphicsState::new(&target.pass).patches(1);
        let words = target.capture(&shaders, &state, 64, |commands| commands.draw(0..3, 0..1));
        assert_eq!(words, [605, 605, 65, 65, 5, 5]);
    });
}

#[test]
fn a_mesh_keeps_only_what_it_declares_and_a_launch_past_the_limit_draws_nothing() {
    let phrases = [
        "output of 70 primitives",
        "write of output primitive",
        "corner 1, in a mesh of 1 vertices",
        "launch of 70000 x 1 x 1",
    ];
    assert_reports(&phrases, || {
        let task = "void main() { EmitMeshTasksEXT(gl_WorkGroupID.x == 0 ? 1 : 70000, 1, 1); }";
        let mesh = "layout(local_size_x = 70) in; layout(points, max_vertices = 1, max_primitives = 2) out;
            layout(location = 0) flat out uint word[];
            void main() {
                SetMeshOutputsEXT(1, 69 + gl_NumWorkGroups.y);
                gl_MeshVerticesEXT[0].gl_Position = at(0.5, 0.5);
                word[0] = gl_NumWorkGroups.x;
                gl_PrimitivePointIndicesEXT[gl_LocalInvocationIndex] = uint(gl_LocalInvocationIndex == 1);
            }";
        let target = fragile_target();
        let shaders = [shader(TASK, task), shader(MESH, mesh), shader(FRAGMENT, WORD_FRAGMENT)];
        let query = target.gpu.query(QueryKind::MeshPrimitivesGenerated).unwrap();
        let layers = target.draw(&shaders, &GraphicsState::new(&target.pass), |commands| {
            commands.count(&query, |commands| commands.draw_mesh_tasks([2, 1, 1]));
        });
        assert_pixels(&layers[0], |x, y| u32::from((x, y) == (0, 0)));
        assert_eq!(query.read().unwrap(), [1]);
    });
}

/// One patch of the highest level, each of whose 8,192 triangles becomes this many times 256 points.
fn amplifier(invocations: u32) -> [Shader; 5] {
    let control = "layout(vertices = 1) out;
        void main() { gl_TessLevelOuter = float[](64, 64, 64, 64); gl_TessLevelInner = float[](64, 64); }";
    let evaluation =
        "layout(quads) in; void main() { gl_Position = vec4(gl_TessCoord.xy * 1.9 - 0.95, 0, 1); }";
    let geometry = format!(
        "layout(triangles, invocations = {invocations}) in; layout(points, max_vertices = 256) out;
        layout(location = 0) flat out uint word;
        void main() {{
            for (int i = 0; i < 256; i++) {{ gl_Position = gl_in[0].gl_Position; word = i; EmitVertex(); }}
        }}"
    );
    [
        shader(VERTEX, NUMBERED_VERTEX),
        shader(TESSELLATION_CONTROL, control),
        shader(TESSELLATION_EVALUATION, evaluation),
        shader(GEOMETRY, &geometry),
        shader(FRAGMENT, WORD_FRAGMENT),
    ]
}

#[test]
fn four_million_points_from_one_patch_need_little_memory() {
    // Binned all at once, they would take over 500 MB.
    in_child(Settings::default().threads(2).memory_limit(300 << 20), || {
        let target = fragile_target();
        let state = GraphicsState::new(&target.pass).patches(1);
        let layers = target.draw(&amplifier(2), &state, |commands| commands.draw(0..1, 0..1));
        assert_eq!(layers[0].at(16, 16), 255);
    });
}

#[test]
fn endless_amplification_ends_at_the_time_out() {
    let stderr = in_child(Settings::default().variable("CRANEPIPE_TIMEOUT", 0.2), || {
        let task = "void main() { EmitMeshTasksEXT(2048, 2048, 1); }";
        let mesh = "layout(points, max_vertices = 1, max_primitives = 1) out; void main() { SetMeshOutputsEXT(0, 0); }";
        for shaders in [&amplifier(32)[..], &[shader(TASK, task), shader(MESH, mesh)]] {
            let Target { gpu, pass, .. } = &fragile_target();
            let pipeline = gpu
                .graphics_pipeline(pass, shaders, &[], &GraphicsState::new(pass).patches(1))
                .unwrap();
            let outcome = gpu.run(|commands| {
                commands.render(pass, |commands| {
                    commands.bind(&pipeline, &[]);
                    // Each pipeline ignores the draw of the other kind.
                    commands.draw(0..u32::MAX, 0..u32::MAX);
                    commands.draw_mesh_tasks([2048, 2048, 1]);
                })
            });
            assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&vk::Result::ERROR_DEVICE_LOST));
        }
    });
    assert_eq!(stderr.matches("CRANEPIPE_TIMEOUT").count(), 2, "{stderr}");
}

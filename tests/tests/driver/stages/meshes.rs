//! Task and mesh shaders.

use vk::QueryPipelineStatisticFlags as Statistic;

use super::*;

/// Each task has a row of pixels, and launches a mesh for each of its first `y` pairs of them.
const ROW_TASK: &str = "layout(local_size_x = 40) in;
    struct Payload { uint row; uint words[40]; };
    taskPayloadSharedEXT Payload payload;
    shared uint words[40];
    void main() {
        words[gl_LocalInvocationIndex] = 100 * gl_WorkGroupID.y + gl_LocalInvocationIndex + 10000 * gl_DrawID;
        barrier();
        payload.words[gl_LocalInvocationIndex] = words[39 - gl_LocalInvocationIndex];
        payload.row = gl_WorkGroupID.y;
        EmitMeshTasksEXT(min(gl_WorkGroupID.y, 16), 1, 1);
    }";

/// Two squares that share their vertices. Every fifth is culled.
const PAIR_MESH: &str = "layout(local_size_x = 6) in;
    layout(triangles, max_vertices = 8, max_primitives = 4) out;
    struct Payload { uint row; uint words[40]; };
    taskPayloadSharedEXT Payload payload;
    perprimitiveEXT out gl_MeshPerPrimitiveEXT { int gl_Layer; bool gl_CullPrimitiveEXT; } gl_MeshPrimitivesEXT[];
    layout(location = 0) out float across[];
    layout(location = 1) perprimitiveEXT out uint word[];
    void main() {
        uint own = gl_LocalInvocationIndex, left = 2 * gl_WorkGroupID.x;
        SetMeshOutputsEXT(6, 4);
        gl_MeshVerticesEXT[own].gl_Position = at(left + own / 2, payload.row + own % 2);
        across[own] = left + own / 2;
        if (own < 4) {
            gl_PrimitiveTriangleIndicesEXT[own] = uvec3(own, own + 1, own + 2);
            word[own] = payload.words[left + own / 2];
            gl_MeshPrimitivesEXT[own].gl_CullPrimitiveEXT = (left + own / 2) % 5 == 4;
            gl_MeshPrimitivesEXT[own].gl_Layer = int(payload.row % 2);
        }
    }";

const PAIR_FRAGMENT: &str = "layout(location = 0) in float across;
    layout(location = 1) perprimitiveEXT flat in uint word;
    layout(location = 0) out uint result;
    void main() { result = abs(across - gl_FragCoord.x) < 0.01 ? word : 1; }";

#[test]
fn tasks_launch_meshes_with_their_payloads_and_primitives_keep_their_own_outputs() {
    at_each_width(|| {
        let target = Target::new(2);
        let shaders =
            [shader(TASK, ROW_TASK), shader(MESH, PAIR_MESH), shader(FRAGMENT, PAIR_FRAGMENT)];
        let grids = target.gpu.buffer_with(&[[1_u32, 32, 1], [1, 4, 1], [1, 9, 1]]).unwrap();
        let count = target.gpu.buffer_with(&[2_u32]).unwrap();
        let layers = target.draw(&shaders, &GraphicsState::new(&target.pass), |commands| {
            commands.draw_mesh_tasks_indirect(&grids, Some(&count));
        });
        for (layer, picture) in (0..).zip(&layers) {
            assert_pixels(picture, |x, y| {
                let is_drawn = y % 2 == layer && x < 2 * y && x % 5 != 4;
                if is_drawn { 100 * y + 39 - x + 10_000 * u32::from(y < 4) } else { 0 }
            });
        }
    });
}

#[test]
fn meshes_without_a_task_draw_in_order_in_each_view_and_are_counted() {
    let mesh =
        "layout(local_size_x = 3) in; layout(points, max_vertices = 1, max_primitives = 1) out;
        layout(location = 0) flat out uint word[];
        void main() {
            uvec3 id = gl_WorkGroupID;
            SetMeshOutputsEXT(1, 1);
            gl_MeshVerticesEXT[0].gl_Position = at(id.x + 0.5, id.y + 0.5);
            gl_MeshVerticesEXT[0].gl_PointSize = 1;
            gl_PrimitivePointIndicesEXT[0] = 0;
            word[0] = id.z + 10 * gl_ViewIndex + 100 * gl_NumWorkGroups.y;
        }";
    let target = Target::on(gpu_without_validation(), 2, 0b11);
    let shaders = [shader(MESH, mesh), shader(FRAGMENT, WORD_FRAGMENT)];
    let state = GraphicsState::new(&target.pass);
    let pipeline = target.gpu.graphics_pipeline(&target.pass, &shaders, &[], &state).unwrap();
    let kinds = [
        QueryKind::MeshPrimitivesGenerated,
        QueryKind::Statistics(Statistic::MESH_SHADER_INVOCATIONS_EXT),
    ];
    let queries = kinds.map(|kind| target.gpu.query(kind).unwrap());
    let draw = |commands: &mut Commands| {
        commands.render(&target.pass, |commands| {
            commands.bind(&pipeline, &[]);
            commands.draw_mesh_tasks([32, 20, 5]);
        })
    };
    target
        .gpu
        .run(|commands| commands.count(&queries[0], |commands| commands.count(&queries[1], draw)))
        .unwrap();
    for (view, picture) in (0..).zip(&Picture::read_layers(&target.image)) {
        assert_pixels(picture, |_, y| if y < 20 { 2004 + 10 * view } else { 0 });
    }
    assert_eq!(queries.map(|query| query.read().unwrap()), [[2 * 3200], [2 * 3200 * 3]]);
}

#[test]
fn the_first_invocation_decides_how_much_a_workgroup_makes() {
    let task = "layout(local_size_x = 40) in;
        void main() { EmitMeshTasksEXT(gl_LocalInvocationIndex == 0 ? 3 : 1, 1, 1); }";
    let mesh =
        "layout(local_size_x = 20) in; layout(points, max_vertices = 20, max_primitives = 20) out;
        layout(location = 0) flat out uint word[];
        void main() {
            uint own = gl_LocalInvocationIndex, count = own == 0 ? 7 : 2;
            SetMeshOutputsEXT(count, count);
            if (own >= 7) return;
            gl_MeshVerticesEXT[own].gl_Position = at(own + 0.5, gl_WorkGroupID.x + 0.5);
            gl_MeshVerticesEXT[own].gl_PointSize = 1;
            gl_PrimitivePointIndicesEXT[own] = own;
            word[own] = 1;
        }";
    let target = Target::new(1);
    let shaders = [shader(TASK, task), shader(MESH, mesh), shader(FRAGMENT, WORD_FRAGMENT)];
    let state = GraphicsState::new(&target.pass);
    let layers = target.draw(&shaders, &state, |commands| commands.draw_mesh_tasks([1; 3]));
    assert_pixels(&layers[0], |x, y| u32::from(x < 7 && y < 3));
}

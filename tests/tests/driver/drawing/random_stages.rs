//! Gives a random scene's layer the stages that make more primitives than they take.

use cranepipe_tests::*;
use fastrand::Rng;

use super::canvas::Layer;

/// Successive seeds give a geometry shader, tessellation, both, and a task with a mesh shader.
pub fn add_random_stages(layer: &mut Layer, seed: u64, random: &mut Rng) {
    let kind = seed / 3 % 4;
    if kind == 3 {
        layer.shaders[0] = mesh(random);
        return layer.shaders.push(task());
    }
    layer.state.topology = vk::PrimitiveTopology::TRIANGLE_LIST;
    if kind != 0 {
        // Each patch becomes dozens of primitives.
        layer.vertices.truncate(300);
        layer.state = layer.state.clone().patches(3);
        layer.shaders.extend([control(), evaluation(random, kind == 2)]);
    }
    if kind != 1 {
        layer.shaders.push(geometry(random));
    }
}

fn geometry(random: &mut Rng) -> Shader {
    let output = ["points", "line_strip", "triangle_strip"][random.usize(..3)];
    let text = format!(
        "#version 450
        layout(triangles, invocations = 2) in;
        layout({output}, max_vertices = 6) out;
        layout(location = 0) in vec4 tint[];
        layout(location = 0) out vec4 color;
        void main() {{
            for (int i = 0; i < tint[0].r * 6; i++) {{
                vec4 corner = gl_in[(i + gl_InvocationID) % 3].gl_Position;
                gl_Position = corner + vec4(0.05 * sin(i + tint[1].xy * 9), 0, 0);
                gl_PointSize = 1 + i;
                color = tint[i % 3].gbar;
                EmitVertex();
                if (color.r > 0.8) EndPrimitive();
            }}
        }}"
    );
    glsl(GEOMETRY, &text)
}

fn control() -> Shader {
    let text = "#version 450
        layout(vertices = 3) out;
        layout(location = 0) in vec4 tint[];
        layout(location = 0) out vec4 color[];
        void main() {
            gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
            color[gl_InvocationID] = tint[gl_InvocationID];
            barrier();
            gl_TessLevelOuter[gl_InvocationID] = color[(gl_InvocationID + 1) % 3].g * 7 - 0.2;
            gl_TessLevelOuter[3] = 2.5;
            gl_TessLevelInner = float[](color[0].b * 6, color[2].b * 6);
        }";
    glsl(TESSELLATION_CONTROL, text)
}

fn evaluation(random: &mut Rng, makes_triangles: bool) -> Shader {
    let domains = ["triangles", "quads", "isolines", "quads, point_mode"];
    let domain = domains[random.usize(..if makes_triangles { 2 } else { domains.len() })];
    let spacing = ["equal", "fractional_even", "fractional_odd"][random.usize(..3)];
    let text = format!(
        "#version 450
        layout({domain}, {spacing}_spacing) in;
        layout(location = 0) in vec4 tint[];
        layout(location = 0) out vec4 color;
        void main() {{
            vec3 weights = vec3(gl_TessCoord.xy, 1 - gl_TessCoord.x - gl_TessCoord.y);
            color = mat3x4(tint[0], tint[1], tint[2]) * weights;
            gl_Position = mat3x4(gl_in[0].gl_Position, gl_in[1].gl_Position, gl_in[2].gl_Position) * weights;
            gl_Position.xy += 0.02 * cos(color.xy * 20);
            gl_PointSize = 2;
        }}"
    );
    glsl(TESSELLATION_EVALUATION, &text)
}

fn task() -> Shader {
    let text = "#version 450
        #extension GL_EXT_mesh_shader : require
        layout(local_size_x = 20) in;
        taskPayloadSharedEXT vec4 seeds[20];
        void main() {
            seeds[gl_LocalInvocationIndex] = fract(sin(gl_GlobalInvocationID.x * vec4(1.1, 2.3, 3.7, 4.3)) * 437.5);
            EmitMeshTasksEXT((gl_WorkGroupID.x + 3) % 4, 1, 1);
        }";
    glsl(TASK, text)
}

fn mesh(random: &mut Rng) -> Shader {
    let reach = [0.05, 0.4][random.usize(..2)];
    let text = format!(
        "#version 450
        #extension GL_EXT_mesh_shader : require
        layout(local_size_x = 20) in;
        layout(triangles, max_vertices = 20, max_primitives = 18) out;
        taskPayloadSharedEXT vec4 seeds[20];
        perprimitiveEXT out gl_MeshPerPrimitiveEXT {{ bool gl_CullPrimitiveEXT; }} gl_MeshPrimitivesEXT[];
        layout(location = 0) out vec4 color[];
        void main() {{
            uint own = gl_LocalInvocationIndex;
            vec4 centre = seeds[gl_WorkGroupID.x];
            SetMeshOutputsEXT(20, uint(centre.w * 18));
            gl_MeshVerticesEXT[own].gl_Position = vec4(centre.xy * 2 - 1 + {reach} * seeds[own].xy, seeds[own].z * 0.6, 1);
            color[own] = seeds[19 - own];
            if (own < uint(centre.w * 18)) {{
                gl_PrimitiveTriangleIndicesEXT[own] = own + uvec3(0, 1, 2);
                gl_MeshPrimitivesEXT[own].gl_CullPrimitiveEXT = seeds[own].w > 0.7;
            }}
        }}"
    );
    glsl(MESH, &text)
}

#version 450
// Instanced meshes.
#include "frame.glsl"
layout(location = 0) in vec3 inPosition;
layout(location = 1) in vec3 inNormal;
layout(location = 2) in vec2 inUv;
layout(location = 3) in mat4 model;
layout(location = 7) in vec4 inMaterial;
layout(location = 0) out vec3 position;
layout(location = 1) out vec3 normal;
layout(location = 2) out vec2 uv;
layout(location = 3) flat out vec4 material;

void main() {
    vec4 world = model * vec4(inPosition, 1.0);
    position = world.xyz;
    normal = mat3(model) * inNormal;
    uv = inUv;
    material = inMaterial;
    gl_Position = frame.viewProjection * world;
}

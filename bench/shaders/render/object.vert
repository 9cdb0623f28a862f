#version 450
// A mesh placed by push constants, one draw for each object.
layout(location = 0) in vec3 inPosition;
layout(location = 1) in vec3 inNormal;
layout(location = 2) in vec2 inUv;
layout(push_constant) uniform Object { mat4 transform; vec4 tint; vec4 sunDirection; };
layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 color;

void main() {
    uv = inUv;
    color = vec4(tint.rgb * (0.3 + 0.7 * max(dot(inNormal, sunDirection.xyz), 0.0)), tint.a);
    gl_Position = transform * vec4(inPosition, 1.0);
}

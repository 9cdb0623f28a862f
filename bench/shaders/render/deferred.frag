#version 450
// Lights each pixel from the stored properties of its surface.
#include "frame.glsl"
#include "lighting.glsl"
layout(set = 1, binding = 0) uniform sampler2D positions;
layout(set = 1, binding = 1) uniform sampler2D normals;
layout(set = 1, binding = 2) uniform sampler2D albedos;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

void main() {
    vec4 position = texture(positions, uv);
    if (position.w == 0.0) {
        outColor = vec4(0.3, 0.45, 0.7, 1.0);
        return;
    }
    vec4 normal = texture(normals, uv);
    outColor = vec4(shade(position.xyz, normal.xyz, texture(albedos, uv).rgb, normal.w, 1.0), 1.0);
}

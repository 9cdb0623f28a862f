#version 450
// A textured, lit surface.
#include "frame.glsl"
#include "lighting.glsl"
#include "surface.glsl"
layout(location = 0) out vec4 outColor;

void main() {
    vec3 albedo = texture(albedoMap, uv).rgb * material.rgb;
    outColor = vec4(shade(position, normalize(normal), albedo, material.a, 1.0), 1.0);
}

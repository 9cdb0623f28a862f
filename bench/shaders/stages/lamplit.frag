#version 450
// A textured surface under a point light, with four comparisons in its shadow cube.
#include "frame.glsl"
#include "lighting.glsl"
#include "surface.glsl"
#include "lamp.glsl"
layout(set = 2, binding = 0) uniform samplerCubeShadow shadowCube;
layout(location = 0) out vec4 outColor;

// The corners of a tetrahedron.
const vec3 TAPS[4] = vec3[](vec3(1, 1, 1), vec3(1, -1, -1), vec3(-1, 1, -1), vec3(-1, -1, 1));
const vec3 RADIANCE = vec3(520.0, 440.0, 330.0);

void main() {
    vec3 n = normalize(normal);
    vec3 fromLamp = position + n * 0.08 - lamp.position.xyz;
    float lit = 0.0;
    for (int i = 0; i < 4; i++) {
        vec3 tap = fromLamp + TAPS[i] * 0.02;
        float along = max(abs(tap.x), max(abs(tap.y), abs(tap.z)));
        lit += 0.25 * texture(shadowCube, vec4(tap, lamp.depthTerms.x + lamp.depthTerms.y / along));
    }
    vec3 albedo = texture(albedoMap, uv).rgb * material.rgb;
    vec3 v = normalize(frame.eye.xyz - position);
    vec3 light = RADIANCE * lit / (1.0 + dot(fromLamp, fromLamp));
    vec3 color = albedo * vec3(0.03, 0.04, 0.06) + reflectance(n, v, -normalize(fromLamp), albedo, material.a) * light;
    outColor = vec4(color / (1.0 + color), 1.0);
}

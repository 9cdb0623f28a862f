#version 450
// A textured, lit surface with a 3x3 percentage-closer shadow.
#include "frame.glsl"
#include "lighting.glsl"
#include "surface.glsl"
layout(set = 1, binding = 0) uniform sampler2DShadow shadowMap;
layout(location = 0) out vec4 outColor;

void main() {
    vec3 n = normalize(normal);
    vec4 projected = frame.sunProjection * vec4(position + n * 0.06, 1.0);
    vec3 lookup = vec3(projected.xy / projected.w * 0.5 + 0.5, projected.z / projected.w - 0.001);
    vec2 texel = 1.0 / vec2(textureSize(shadowMap, 0));
    float sunlight = 0.0;
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            sunlight += texture(shadowMap, lookup + vec3(vec2(x, y) * texel, 0.0));
        }
    }
    vec3 albedo = texture(albedoMap, uv).rgb * material.rgb;
    outColor = vec4(shade(position, n, albedo, material.a, sunlight / 9.0), 1.0);
}

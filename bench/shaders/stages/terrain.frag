#version 450
// Grass, rock and snow by slope and height, lit through a normal map and fading into the sky.
#include "frame.glsl"
#include "lighting.glsl"
#include "terrain.glsl"
layout(binding = 1) uniform sampler2D detailMap;
layout(set = 1, binding = 1) uniform sampler2D normalMap;
layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 position;
layout(location = 0) out vec4 outColor;

const vec3 GRASS = vec3(0.16, 0.36, 0.08), ROCK = vec3(0.42, 0.33, 0.26), SNOW = vec3(1.6);
const vec3 SKY = vec3(0.3, 0.45, 0.7);

void main() {
    vec3 n = normalize(texture(normalMap, uv).xyz * 2.0 - 1.0);
    vec3 cover = mix(ROCK, GRASS, smoothstep(0.75, 0.9, n.y));
    cover = mix(cover, SNOW, smoothstep(0.6, 0.7, position.y / peak) * smoothstep(0.6, 0.85, n.y));
    vec3 albedo = cover * (0.3 + 0.4 * texture(detailMap, uv * 48.0).rgb);
    float haze = smoothstep(30.0, 130.0, distance(position, frame.eye.xyz));
    outColor = vec4(mix(shade(position, n, albedo, 0.8, 1.0), SKY, haze), 1.0);
}

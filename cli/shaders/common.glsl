#version 450
// The camera, sky and air. This file is put in front of every shader of the demo.

layout(push_constant) uniform View {
    float aspect;
    // 1 for the scene, and -1 for its reflection in the lake.
    float mirror;
} view;

const float PI = 3.14159265;
const vec3 EYE = vec3(0.0, 1.5, 0.0);
const float FOCAL_LENGTH = 2.6;
// How far the horizon lies below the middle of the picture, in half heights.
const float HORIZON = 0.3;
const vec3 SUN = normalize(vec3(0.30, 0.046, -1.0));
const vec3 SUNLIGHT = vec3(1.0, 0.52, 0.22);

vec4 project(vec3 position) {
    vec3 p = position * vec3(1.0, view.mirror, 1.0) - EYE;
    return vec4(p.x * FOCAL_LENGTH / view.aspect, -p.y * FOCAL_LENGTH - p.z * HORIZON, -p.z - 0.5, -p.z);
}

vec3 rayThrough(vec2 uv) {
    vec2 clip = uv * 2.0 - 1.0;
    return normalize(vec3(clip.x * view.aspect, HORIZON - clip.y, -FOCAL_LENGTH));
}

vec3 rayTo(vec3 position) {
    return normalize(position - EYE * vec3(1.0, view.mirror, 1.0));
}

float random(ivec2 cell) {
    uint bits = uint(cell.x) * 0x9e3779b1u ^ uint(cell.y) * 0x85ebca6bu;
    bits = (bits ^ (bits >> 15)) * 0x2c1b3c6du;
    bits = (bits ^ (bits >> 13)) * 0x297a2d39u;
    return float(bits >> 8) / 16777216.0;
}

float noise(vec2 p) {
    ivec2 cell = ivec2(floor(p));
    vec2 f = smoothstep(0.0, 1.0, fract(p));
    return mix(mix(random(cell), random(cell + ivec2(1, 0)), f.x),
               mix(random(cell + ivec2(0, 1)), random(cell + 1), f.x), f.y);
}

float fractalNoise(vec2 p, int octaves) {
    float sum = 0.0, amplitude = 0.5;
    for (int i = 0; i < octaves; i++) {
        sum += amplitude * noise(p);
        p = mat2(1.6, 1.2, -1.2, 1.6) * p + 7.3;
        amplitude *= 0.5;
    }
    return sum;
}

// The evening sky without its sun or clouds.
vec3 clearSky(vec3 ray) {
    float height = abs(ray.y), sunward = max(dot(ray, SUN), 0.0);
    vec3 color = vec3(0.010, 0.032, 0.105);
    color = mix(color, vec3(0.13, 0.15, 0.36), exp(-height * 4.6));
    color = mix(color, vec3(0.95, 0.27, 0.20), exp(-height * 9.0) * (0.45 + 0.55 * pow(sunward, 3.0)));
    color += vec3(1.0, 0.50, 0.12) * exp(-height * 13.0) * (0.15 + 1.1 * pow(sunward, 8.0));
    return color + SUNLIGHT * (0.25 * pow(sunward, 60.0) + 1.1 * pow(sunward, 700.0));
}

vec3 throughHaze(vec3 color, vec3 position) {
    return mix(clearSky(rayTo(position)) * 0.6, color, exp(-max(length(position) - 16.0, 0.0) * 0.008));
}

// Prints the cranes' paper: overlapping fans in gold, on a different dye in each layer.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8) uniform writeonly image2DArray paper;

const vec3 DYES[4] = vec3[](vec3(0.70, 0.025, 0.03), vec3(0.95, 0.88, 0.80), vec3(0.03, 0.33, 0.45), vec3(0.95, 0.45, 0.42));
const vec3 GOLD = vec3(1.0, 0.70, 0.28);

// The distance to the centre of the fan that lies on top at `p`.
float fanRadius(vec2 p) {
    float radius = 1.0;
    for (int step = -2; step <= 0; step++) {
        float row = floor(p.y * 2.0) + float(step);
        float across = mod(p.x + row, 2.0) - 1.0;
        float candidate = length(vec2(across, p.y - row * 0.5));
        if (radius >= 1.0) radius = candidate;
    }
    return radius;
}

void main() {
    ivec3 texel = ivec3(gl_GlobalInvocationID);
    vec2 uv = (vec2(texel.xy) + 0.5) / vec2(imageSize(paper).xy);
    float ring = abs(fract(fanRadius(uv * 4.0) * 4.0 + 0.6) - 0.5);
    float foil = 1.0 - smoothstep(0.07, 0.12, ring);
    vec3 dye = DYES[texel.z] * (0.85 + 0.25 * fractalNoise(uv * 64.0, 3));
    imageStore(paper, texel, vec4(mix(dye, GOLD, foil * 0.85), foil));
}

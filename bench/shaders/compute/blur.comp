#version 450
// An image filter: a 5x5 binomial blur from one storage image to another.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0, rgba8) uniform readonly image2D source;
layout(binding = 1, rgba8) uniform writeonly image2D destination;
const float WEIGHTS[5] = float[](0.0625, 0.25, 0.375, 0.25, 0.0625);

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    ivec2 size = imageSize(source);
    if (any(greaterThanEqual(pixel, size))) return;
    vec4 sum = vec4(0.0);
    for (int y = -2; y <= 2; y++) {
        for (int x = -2; x <= 2; x++) {
            ivec2 tap = clamp(pixel + ivec2(x, y), ivec2(0), size - 1);
            sum += imageLoad(source, tap) * WEIGHTS[x + 2] * WEIGHTS[y + 2];
        }
    }
    imageStore(destination, pixel, sum);
}

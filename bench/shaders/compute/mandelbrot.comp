#version 450
// Divergent loops: neighbours leave after very different numbers of steps.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) writeonly buffer Result { uint steps[]; };
layout(push_constant) uniform Parameters { uint width; uint limit; vec2 corner; float pitch; };

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    vec2 c = corner + vec2(pixel) * pitch;
    vec2 z = vec2(0.0);
    uint n;
    for (n = 0; n < limit; n++) {
        z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
        if (dot(z, z) > 4.0) break;
    }
    steps[pixel.y * width + pixel.x] = n;
}

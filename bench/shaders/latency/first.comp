#version 450
// The least work that gives a result to check.
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Result { uint result[]; };

void main() {
    result[gl_GlobalInvocationID.x] = gl_GlobalInvocationID.x * 3u + 1u;
}

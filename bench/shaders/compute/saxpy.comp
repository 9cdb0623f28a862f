#version 450
// Streaming: two reads and a write for one multiply-add.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Y { float y[]; };
layout(binding = 2) writeonly buffer Result { float result[]; };
layout(push_constant) uniform Parameters { uint count; float a; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < count) {
        result[i] = a * x[i] + y[i];
    }
}

#version 450
// The textbook tiled matrix product: one result for each invocation.
#define TILE 16
layout(local_size_x = TILE, local_size_y = TILE) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Parameters { uint n; };
shared float tileA[TILE][TILE];
shared float tileB[TILE][TILE];

void main() {
    uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
    uint y = gl_LocalInvocationID.y, x = gl_LocalInvocationID.x;
    float sum = 0.0;
    for (uint t = 0; t < n; t += TILE) {
        tileA[y][x] = a[row * n + t + x];
        tileB[y][x] = b[(t + y) * n + column];
        barrier();
        for (uint k = 0; k < TILE; k++) {
            sum += tileA[y][k] * tileB[k][x];
        }
        barrier();
    }
    c[row * n + column] = sum;
}

#version 450
// A matrix product as inference engines write it: each invocation keeps a block of results in arrays.
#define TILE 64
#define DEPTH 16
#define BLOCK 4
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Parameters { uint n; };
shared float tileA[TILE][DEPTH + 1];
shared float tileB[DEPTH][TILE];

void main() {
    uvec2 origin = gl_WorkGroupID.xy * TILE;
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    float sums[BLOCK][BLOCK];
    for (uint i = 0; i < BLOCK; i++)
        for (uint j = 0; j < BLOCK; j++) sums[i][j] = 0.0;

    for (uint t = 0; t < n; t += DEPTH) {
        for (uint i = 0; i < BLOCK; i++) {
            tileA[y + 16 * i][x] = a[(origin.y + y + 16 * i) * n + t + x];
            tileB[y][x + 16 * i] = b[(t + y) * n + origin.x + x + 16 * i];
        }
        barrier();
        for (uint k = 0; k < DEPTH; k++) {
            float right[BLOCK];
            for (uint j = 0; j < BLOCK; j++) right[j] = tileB[k][x + 16 * j];
            for (uint i = 0; i < BLOCK; i++) {
                float left = tileA[y + 16 * i][k];
                for (uint j = 0; j < BLOCK; j++) sums[i][j] = fma(left, right[j], sums[i][j]);
            }
        }
        barrier();
    }
    for (uint i = 0; i < BLOCK; i++)
        for (uint j = 0; j < BLOCK; j++) c[(origin.y + y + 16 * i) * n + origin.x + x + 16 * j] = sums[i][j];
}

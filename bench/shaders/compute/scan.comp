#version 450
// An inclusive prefix sum of each workgroup's values, by doubling strides between barriers.
#define SIZE 256
layout(local_size_x = SIZE) in;
layout(binding = 0) readonly buffer Values { uint values[]; };
layout(binding = 1) writeonly buffer Sums { uint sums[]; };
shared uint partial[SIZE];

void main() {
    uint local = gl_LocalInvocationID.x;
    partial[local] = values[gl_GlobalInvocationID.x];
    barrier();
    for (uint stride = 1; stride < SIZE; stride <<= 1) {
        uint addend = 0;
        if (local >= stride) addend = partial[local - stride];
        barrier();
        partial[local] += addend;
        barrier();
    }
    sums[gl_GlobalInvocationID.x] = partial[local];
}

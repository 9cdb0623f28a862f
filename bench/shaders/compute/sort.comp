#version 450
// A bitonic sort of each workgroup's keys in shared memory.
#define SIZE 256
layout(local_size_x = SIZE) in;
layout(binding = 0) readonly buffer Unsorted { uint unsorted[]; };
layout(binding = 1) writeonly buffer Sorted { uint sorted[]; };
shared uint keys[SIZE];

void main() {
    uint local = gl_LocalInvocationID.x;
    keys[local] = unsorted[gl_GlobalInvocationID.x];
    barrier();
    for (uint run = 2; run <= SIZE; run <<= 1) {
        for (uint gap = run >> 1; gap > 0; gap >>= 1) {
            uint partner = local ^ gap;
            if (partner > local) {
                uint low = keys[local], high = keys[partner];
                if ((low > high) == ((local & run) == 0)) {
                    keys[local] = high;
                    keys[partner] = low;
                }
            }
            barrier();
        }
    }
    sorted[gl_GlobalInvocationID.x] = keys[local];
}

#version 450
// Atomics: a histogram of bytes in shared memory, merged into a global one.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Words { uint words[]; };
layout(binding = 1) buffer Histogram { uint histogram[256]; };
layout(push_constant) uniform Parameters { uint wordsPerInvocation; };
shared uint bins[256];

void main() {
    uint local = gl_LocalInvocationIndex;
    bins[local] = 0;
    barrier();
    uint base = gl_WorkGroupID.x * 256 * wordsPerInvocation;
    for (uint i = 0; i < wordsPerInvocation; i++) {
        uint word = words[base + i * 256 + local];
        for (int shift = 0; shift < 32; shift += 8) {
            atomicAdd(bins[bitfieldExtract(word, shift, 8)], 1u);
        }
    }
    barrier();
    if (bins[local] != 0) atomicAdd(histogram[local], bins[local]);
}

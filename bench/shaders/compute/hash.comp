#version 450
// Integer hashing: rounds of multiplies, rotates and shifts, reduced to a bucket.
layout(local_size_x = 64) in;
layout(binding = 0) writeonly buffer Buckets { uint buckets[]; };
layout(push_constant) uniform Parameters { uint rounds; uint bucketCount; };

uint rotateLeft(uint x, uint bits) { return (x << bits) | (x >> (32u - bits)); }

uint permute(uint state) {
    uint word = ((state >> ((state >> 28u) + 4u)) ^ state) * 277803737u;
    return (word >> 22u) ^ word;
}

void main() {
    uint key = gl_GlobalInvocationID.x;
    uint hash = 0x9747b28cu;
    for (uint i = 0; i < rounds; i++) {
        key = key * 747796405u + 2891336453u;
        hash ^= rotateLeft(permute(key) * 0xcc9e2d51u, 15u) * 0x1b873593u;
        hash = rotateLeft(hash, 13u) * 5u + 0xe6546b64u;
    }
    buckets[gl_GlobalInvocationID.x] = hash % bucketCount;
}

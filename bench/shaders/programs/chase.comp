#version 450
// Chains of dependent loads from random places, as in the search of a tree or a hash table.
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Links { uint links[]; };
layout(binding = 1) writeonly buffer Ends { uint ends[]; };
layout(push_constant) uniform Shape { uint mask, steps; };

void main() {
    uint at = gl_GlobalInvocationID.x;
    for (uint step = 0; step < steps; step++) {
        at = (links[at] + step) & mask;
    }
    ends[gl_GlobalInvocationID.x] = at;
}

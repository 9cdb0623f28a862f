#version 450
// A sum by a grid-stride loop, then subgroup additions, then one atomic for each workgroup.
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Values { uint values[]; };
layout(binding = 1) buffer Total { uint total; };
layout(push_constant) uniform Parameters { uint count; };
shared uint partial[256];

void main() {
    uint sum = 0;
    for (uint i = gl_GlobalInvocationID.x; i < count; i += gl_NumWorkGroups.x * gl_WorkGroupSize.x) {
        sum += values[i];
    }
    sum = subgroupAdd(sum);
    if (subgroupElect()) partial[gl_SubgroupID] = sum;
    barrier();
    if (gl_LocalInvocationIndex == 0) {
        uint groupSum = 0;
        for (uint i = 0; i < gl_NumSubgroups; i++) groupSum += partial[i];
        atomicAdd(total, groupSum);
    }
}

#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
// Subgroup operations, each scored by whether it is right for a subgroup of 16.
layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint words[]; };

uint bit = 1, score = 0;
void expect(bool holds) { score |= holds ? bit : 0; bit <<= 1; }

void main() {
    uint lane = gl_SubgroupInvocationID, x = words[gl_SubgroupID * 16 + lane], first = x - lane;
    expect(gl_SubgroupSize == 16 && gl_NumSubgroups == 4);
    expect(subgroupAdd(x) == first * 16 + 120);
    expect(subgroupInclusiveAdd(1.0) == float(lane + 1));
    expect(subgroupExclusiveMul(2u) == 1u << lane);
    expect(subgroupClusteredMax(x, 4) == (x | 3));
    expect(subgroupMin(-double(x)) == -double(first + 15));
    expect(subgroupShuffle(x, 15 - lane) == first + 15 - lane);
    expect(subgroupShuffleXor(uvec2(x, lane), 5) == uvec2(x ^ 5, lane ^ 5));
    uint before = subgroupShuffleUp(x, 1);
    expect(lane == 0 || before == x - 1);
    expect(subgroupBroadcast(x, 9) == first + 9);
    expect(subgroupQuadSwapDiagonal(x) == (x ^ 3) && subgroupQuadBroadcast(x, 2) == (x & ~3) + 2);
    expect(subgroupAllEqual(first) && !subgroupAllEqual(lane > 3) && subgroupAny(lane == 7) && !subgroupAll(lane != 7));
    expect((gl_SubgroupLtMask | gl_SubgroupGeMask) == uvec4(0xffff, 0, 0, 0) && gl_SubgroupEqMask.x == 1u << lane);
    bool partial = true;
    if (lane % 4 >= 2) {
        uvec4 ballot = subgroupBallot(true);
        bool elected = subgroupElect();
        partial = ballot == uvec4(0xcccc, 0, 0, 0) && subgroupBroadcastFirst(x) == first + 2
            && elected == (lane == 2) && subgroupBallotFindMSB(ballot) == 15
            && subgroupBallotExclusiveBitCount(ballot) == lane / 4 * 2 + lane % 2 && subgroupXor(true) == false;
    }
    expect(partial);
    words[x] = score;
}

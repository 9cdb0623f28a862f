//! Partitioned subgroup operations, at every subgroup size.

use cranepipe_harness::ash::nv;
use cranepipe_tests::*;

const INVOCATIONS: u32 = 128;

const SHADER: &str = "#version 450
#extension GL_NV_shader_subgroup_partitioned : require
layout(local_size_x = 128) in;
layout(binding = 0) buffer Results { uint results[][7]; };
void main() {
    uint id = gl_LocalInvocationIndex;
    if (id % 7 == 2) return;
    uvec4 peers = subgroupPartitionNV(uvec2(id % 3, id / 5 % 2));
    uvec4 alone = subgroupPartitionNV(uintBitsToFloat(0x7fc00000u + id % 2));
    results[id] = uint[](
        peers.x, peers.y, subgroupPartitionedAddNV(id, peers),
        subgroupPartitionedExclusiveAddNV(id, peers),
        uint(subgroupPartitionedInclusiveMinNV(200.0 - float(id), peers)),
        uint(subgroupPartitionedOrNV(id % 11 == 0, peers)), bitCount(alone.x) + bitCount(alone.y));
}";

fn expected(id: u32, size: u32) -> [u32; 7] {
    let is_active = |id: u32| id % 7 != 2;
    if !is_active(id) {
        return [0; 7];
    }
    let key = |id: u32| (id % 3, id / 5 % 2);
    let start = id - id % size;
    let peers = || (start..start + size).filter(|&peer| is_active(peer) && key(peer) == key(id));
    let ballot: u64 = peers().map(|peer| 1 << (peer - start)).sum();
    [
        ballot as u32,
        (ballot >> 32) as u32,
        peers().sum(),
        peers().filter(|&peer| peer < id).sum(),
        200 - id,
        peers().any(|peer| peer % 11 == 0).into(),
        1,
    ]
}

#[test]
fn invocations_with_equal_values_combine_only_with_each_other() {
    assert_same_bits_everywhere(|| {
        let extensions = vec![nv::shader_subgroup_partitioned::NAME.into()];
        let gpu = gpu_with(Options { validation: true, extensions, ..Options::default() });
        let mut bytes = Vec::new();
        for size in [4, 8, 16, 32, 64] {
            let shader = Shader { required_subgroup_size: Some(size), ..glsl(COMPUTE, SHADER) };
            let mut results = vec![[0u32; 7]; INVOCATIONS as usize];
            gpu.compute(&shader, [1; 3], &mut [&mut results]);
            for (id, &result) in (0..).zip(&results) {
                assert_eq!(result, expected(id, size), "size {size}, id {id}");
            }
            bytes.extend(bytemuck::cast_slice::<_, u8>(&results));
        }
        bytes
    });
}

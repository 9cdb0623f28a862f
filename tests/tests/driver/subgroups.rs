//! Subgroups of every size, in every stage, and the ways to choose the size.

use std::collections::BTreeMap;
use std::ffi::CStr;

use bytemuck::{Pod, Zeroable};
use cranepipe_tests::*;

use crate::tuning::*;

const SIZES: [u32; 5] = [4, 8, 16, 32, 64];
const SETTING: &str = "CRANEPIPE_SUBGROUP_SIZE";

/// `probe(id)` writes the invocation's [`Record`].
const PROBE: &str = "#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
struct Record {
    uint size, lane, leader, masks[4];
    uint ballot[4], first, sum, sum_before, quad_maximum, shuffled, shuffled_double, fourth;
    uint count_before, lowest, highest, votes;
    float inexact_sum;
};
layout(binding = 0) buffer Records { Record records[]; };

void probe(uint id) {
    uint size = gl_SubgroupSize, lane = gl_SubgroupInvocationID;
    records[id].size = size;
    records[id].lane = lane;
    records[id].leader = subgroupBroadcastFirst(id);
    records[id].masks = uint[](
        gl_SubgroupLtMask.x, gl_SubgroupLtMask.y, gl_SubgroupGtMask.x, gl_SubgroupGtMask.y);
    if (id * 2654435761u >> 29 < 3) return;

    uvec4 ballot = subgroupBallot(true);
    records[id].ballot = uint[](ballot.x, ballot.y, ballot.z, ballot.w);
    records[id].first = subgroupBroadcastFirst(id);
    records[id].sum = subgroupAdd(id);
    records[id].sum_before = subgroupExclusiveAdd(id);
    records[id].quad_maximum = subgroupClusteredMax(id, 4);
    records[id].shuffled = subgroupShuffle(id, (lane * 5 + 3) % size);
    records[id].shuffled_double = uint(subgroupShuffleXor(double(id), size / 2));
    records[id].fourth = subgroupBroadcast(id, 3);
    records[id].count_before = subgroupBallotExclusiveBitCount(ballot);
    records[id].lowest = subgroupBallotFindLSB(ballot);
    records[id].highest = subgroupBallotFindMSB(ballot);
    records[id].votes = uint(subgroupElect()) | uint(subgroupAny(id % 29 == 0)) << 1
        | uint(subgroupAll(id % 23 != 0)) << 2 | uint(subgroupAllEqual(id / 24)) << 3
        | uint(subgroupInverseBallot(ballot)) << 4
        | uint(subgroupBallotBitExtract(ballot, size - 1)) << 5;
    records[id].inexact_sum = subgroupAdd(1.0 / float(id + 3));
}";

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Record {
    size: u32,
    lane: u32,
    /// The id of the subgroup's first invocation.
    leader: u32,
    masks: [u32; 4],
    branch: Branch,
    inexact_sum: f32,
}

/// What the invocations that do not return early see of each other.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Branch {
    ballot: [u32; 4],
    first: u32,
    sum: u32,
    sum_before: u32,
    quad_maximum: u32,
    shuffled: u32,
    shuffled_double: u32,
    fourth: u32,
    count_before: u32,
    lowest: u32,
    highest: u32,
    votes: u32,
}

fn returns_early(id: u32) -> bool {
    id.wrapping_mul(2_654_435_761) >> 29 < 3
}

/// `active` gives the id in each lane that takes the branch.
fn expected_branch(active: &BTreeMap<u32, u32>, size: u32, lane: u32) -> Branch {
    let ballot: u64 = active.keys().map(|lane| 1 << lane).sum();
    let in_lane = |lane: u32| active.get(&lane).copied().unwrap_or(0);
    let lowest = ballot.trailing_zeros();
    let votes = [
        lane == lowest,
        active.values().any(|id| id % 29 == 0),
        active.values().all(|id| id % 23 != 0),
        active.values().all(|id| id / 24 == in_lane(lowest) / 24),
        true,
        active.contains_key(&(size - 1)),
    ];
    Branch {
        ballot: [ballot as u32, (ballot >> 32) as u32, 0, 0],
        first: in_lane(lowest),
        sum: active.values().sum(),
        sum_before: (0..lane).map(in_lane).sum(),
        quad_maximum: (lane & !3..=lane | 3).map(in_lane).max().unwrap(),
        shuffled: in_lane((lane * 5 + 3) % size),
        shuffled_double: in_lane(lane ^ (size / 2)),
        fourth: in_lane(3),
        count_before: active.range(..lane).count() as u32,
        lowest,
        highest: ballot.ilog2(),
        votes: (0..).zip(votes).map(|(bit, vote)| u32::from(vote) << bit).sum(),
    }
}

/// Checks every record against those of its subgroup, and gives the size of the fullest subgroup.
fn check(records: &[Record], size: u32) -> u32 {
    let mut subgroups: BTreeMap<u32, BTreeMap<u32, u32>> = BTreeMap::new();
    for (id, record) in (0..).zip(records) {
        assert!(record.size == size && record.lane < size, "size {size}, id {id}: {record:?}");
        let rival = subgroups.entry(record.leader).or_default().insert(record.lane, id);
        assert_eq!(rival, None, "size {size}: id {id} shares its lane");
    }
    for members in subgroups.values() {
        let mut active = members.clone();
        active.retain(|_, id| !returns_early(*id));
        for (&lane, &id) in members {
            let record = records[id as usize];
            let masks = [0..lane, lane + 1..size].map(|lanes| lanes.map(|lane| 1u64 << lane).sum());
            assert_eq!(record.masks, bytemuck::cast::<[u64; 2], [u32; 4]>(masks), "size {size}");
            if !returns_early(id) {
                assert_eq!(record.branch, expected_branch(&active, size, lane), "size {size}");
                let sum: f64 = active.values().map(|&id| 1.0 / f64::from(id + 3)).sum();
                assert!((f64::from(record.inexact_sum) / sum - 1.0).abs() < 1e-5, "size {size}");
            }
        }
    }
    subgroups.values().map(|members| members.len() as u32).max().unwrap()
}

fn probing(stage: vk::ShaderStageFlags, main: &str, required_size: Option<u32>) -> Shader {
    Shader { required_subgroup_size: required_size, ..glsl(stage, &format!("{PROBE}\n{main}")) }
}

/// Runs two workgroups, and checks that subgroups are full and in order of local index.
fn probe_compute(gpu: &TestGpu, invocations: u32, required_size: Option<u32>) -> Vec<Record> {
    let main = format!(
        "layout(local_size_x = {invocations}) in;
        layout(binding = 1) buffer Places {{ uvec2 places[]; }};
        void main() {{
            places[gl_GlobalInvocationID.x] = uvec2(gl_SubgroupID, gl_NumSubgroups);
            probe(gl_GlobalInvocationID.x);
        }}"
    );
    let mut records = vec![Record::zeroed(); 2 * invocations as usize];
    let mut places = vec![[0u32; 2]; records.len()];
    let shader = probing(COMPUTE, &main, required_size);
    gpu.compute(&shader, [2, 1, 1], &mut [&mut records, &mut places]);
    for (id, (record, place)) in (0..).zip(records.iter().zip(places)) {
        let index = id % invocations;
        assert_eq!(place, [index / record.size, invocations.div_ceil(record.size)]);
        assert_eq!([record.lane, record.leader], [index % record.size, id - index % record.size]);
    }
    records
}

/// The records of 96 vertices, and then of 96 fragments.
fn probe_graphics(gpu: &TestGpu, required_size: Option<u32>) -> [Vec<Record>; 2] {
    let vertex = "void main() { probe(gl_VertexIndex); gl_Position = vec4(0, 0, 0, 1); }";
    let plain =
        "#version 450\nlayout(location = 0) out vec4 color; void main() { color = vec4(1); }";
    let fragment = "layout(location = 0) out vec4 color;
        void main() { color = vec4(1); probe(uint(gl_FragCoord.y) * 12 + uint(gl_FragCoord.x)); }";
    let draws = [
        ([probing(VERTEX, vertex, required_size), glsl(FRAGMENT, plain)], 96),
        ([glsl(VERTEX, FULL_SCREEN_VERTEX), probing(FRAGMENT, fragment, required_size)], 3),
    ];
    draws.map(|(shaders, vertices)| {
        let records = gpu.buffer_with(&[Record::zeroed(); 96]).unwrap();
        let target = ImageDescription::new(vk::Format::R8G8B8A8_UNORM, 12, 8);
        gpu.draw::<u32>(
            &target,
            &shaders,
            &[Binding::storage_buffer(0, &records)],
            vertices,
            |_| {},
        );
        records.read()
    })
}

#[test]
fn compute_subgroups_of_each_required_size_are_full_and_the_same_everywhere() {
    assert_same_bits_everywhere(|| {
        let gpu = gpu();
        let mut bytes = Vec::new();
        // One workgroup ends part-way through a subgroup, and one is smaller than its only one.
        for (size, invocations) in SIZES.map(|size| (size, 150)).into_iter().chain([(64, 20)]) {
            let records = probe_compute(&gpu, invocations, Some(size));
            assert_eq!(check(&records, size), size.min(invocations));
            bytes.extend(bytemuck::cast_slice::<_, u8>(&records));
        }
        bytes
    });
}

#[test]
fn graphics_subgroups_of_each_required_size_are_the_same_everywhere() {
    assert_same_bits_everywhere(|| {
        let gpu = gpu();
        let mut bytes = Vec::new();
        for size in SIZES {
            for records in probe_graphics(&gpu, Some(size)) {
                assert_eq!(check(&records, size), size.min(16));
                bytes.extend(bytemuck::cast_slice::<_, u8>(&records));
            }
        }
        bytes
    });
}

#[test]
fn a_workgroup_sums_its_texels_through_subgroups_of_each_size() {
    let text = "#version 450
        #extension GL_KHR_shader_subgroup_arithmetic : require
        layout(local_size_x = 16, local_size_y = 12) in;
        layout(binding = 0) uniform sampler2D picture;
        layout(binding = 1) buffer Total { uint total; };
        shared uint sums[48];
        void main() {
            vec2 at = (vec2(gl_GlobalInvocationID.xy) + 0.5) / vec2(32, 12);
            uint sum = subgroupAdd(uint(round(textureLod(picture, at, 0).r * 255)));
            if (subgroupElect()) sums[gl_SubgroupID] = sum;
            barrier();
            uint index = gl_LocalInvocationIndex;
            if (index < gl_NumSubgroups) atomicAdd(total, sums[index]);
        }";
    assert_tuning_keeps_the_bits(&[PRIVATE_TALLIES], || {
        let gpu = gpu();
        let texels: Vec<u8> = (0..32 * 12).map(|index| (index * 37 % 251) as u8).collect();
        let description = ImageDescription::new(vk::Format::R8_UNORM, 32, 12);
        let view = gpu.image_with(&description, &texels).unwrap().view().unwrap();
        let sampler =
            gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT).unwrap();
        let totals = SIZES.map(|size| {
            let total = gpu.buffer_with(&[0u32]).unwrap();
            let bindings =
                [Binding::texture(0, &view, &sampler), Binding::storage_buffer(1, &total)];
            let shader = Shader { required_subgroup_size: Some(size), ..glsl(COMPUTE, text) };
            gpu.dispatch(&shader, [2, 1, 1], &bindings);
            total.read::<u32>()[0]
        });
        assert_eq!(totals, [texels.iter().copied().map(u32::from).sum::<u32>(); SIZES.len()]);
        bytemuck::cast_slice(&totals).to_vec()
    });
}

#[test]
fn the_setting_is_the_default_of_the_device_and_of_every_stage() {
    let settings = [8, 32].map(|size| Settings::default().variable(SETTING, size));
    in_children(&settings, || {
        let gpu = gpu();
        let size: u32 = std::env::var(SETTING).unwrap().parse().unwrap();
        let subgroups: vk::PhysicalDeviceSubgroupProperties = gpu.query_properties();
        let version_1_1: vk::PhysicalDeviceVulkan11Properties = gpu.query_properties();
        assert_eq!([subgroups.subgroup_size, version_1_1.subgroup_size], [size; 2]);
        check(&probe_compute(&gpu, 64, None), size);
        for records in probe_graphics(&gpu, None) {
            check(&records, size);
        }
        check(&probe_compute(&gpu, 64, Some(4)), 4);
        Vec::new()
    });
}

#[test]
fn full_subgroups_of_varying_size_have_the_default_size() {
    use vk::PipelineShaderStageCreateFlags as Flags;
    let gpu = gpu();
    let control: vk::PhysicalDeviceSubgroupSizeControlProperties = gpu.query_properties();
    assert_eq!([control.min_subgroup_size, control.max_subgroup_size], [4, 64]);
    let main = "layout(local_size_x = 64) in; void main() { probe(gl_GlobalInvocationID.x); }";
    let flags = Flags::ALLOW_VARYING_SUBGROUP_SIZE | Flags::REQUIRE_FULL_SUBGROUPS;
    let mut records = vec![Record::zeroed(); 64];
    gpu.compute(&Shader { flags, ..probing(COMPUTE, main, None) }, [1; 3], &mut [&mut records]);
    assert_eq!(check(&records, 16), 16);
}

#[test]
fn a_required_size_that_the_device_lacks_is_refused_by_name() {
    let message = in_child(Settings::default(), || {
        let shader = probing(COMPUTE, "void main() {}", Some(128));
        assert!(gpu_without_validation().compute_pipeline(&shader, &[]).is_err());
    });
    assert!(message.contains("subgroups of 128"), "{message}");
}

fn size_reported_to(application: &CStr) -> u8 {
    let about = vk::ApplicationInfo::default()
        .application_name(application)
        .api_version(vk::API_VERSION_1_1);
    let info = vk::InstanceCreateInfo::default().application_info(&about);
    let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
    // SAFETY: the instance is destroyed after its last use.
    unsafe {
        let instance = entry_for(manifest()).unwrap().create_instance(&info, None).unwrap();
        let device = instance.enumerate_physical_devices().unwrap()[0];
        instance.get_physical_device_properties2(device, &mut properties);
        instance.destroy_instance(None);
    }
    subgroups.subgroup_size as u8
}

#[test]
fn a_program_with_a_known_fault_gets_another_default_unless_the_user_chooses() {
    let settings = ["", "16", "12"].map(|size| Settings::default().variable(SETTING, size));
    let outcomes = in_children(&settings, || {
        // Opening a device points the loader at the driver under test.
        let _gpu = gpu_without_validation();
        [c"ggml-vulkan", c"ggml-vulkan-2", c""].map(size_reported_to).to_vec()
    });
    assert_eq!(outcomes[0].bytes, [32, 16, 16]);
    assert_eq!(outcomes[1].bytes, [16, 16, 16]);
    assert_eq!(outcomes[2].bytes, [32, 16, 16]);
    assert_eq!(outcomes[2].stderr.matches("it must be 4, 8, 16, 32 or 64").count(), 1);
}

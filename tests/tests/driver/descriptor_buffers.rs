//! Descriptor buffers: right bytes reach their resources, and all others read as null.

mod rig;

use cranepipe_tests::*;
use rig::{Descriptor, Rig, SET_OFFSET, open};
use vk::DescriptorType as Type;

use crate::tuning::{PRIVATE_TALLIES, TUNED_COMPUTE, assert_tuning_keeps_the_bits};

/// A view of one row of floats.
fn row(gpu: &Gpu, texels: &[f32]) -> ImageView {
    let description = ImageDescription::new(vk::Format::R32_SFLOAT, texels.len() as u32, 1);
    gpu.image_with(&description, texels).unwrap().view().unwrap()
}

fn nearest(gpu: &Gpu) -> Sampler {
    gpu.simple_sampler(vk::Filter::NEAREST, vk::SamplerAddressMode::CLAMP_TO_EDGE).unwrap()
}

fn read_every_type(gpu: &Gpu) -> Vec<u32> {
    let body = "
        layout(binding = 0) uniform Uniform { uint uniform_word; };
        layout(binding = 1) buffer Storage { uint stored[]; };
        layout(binding = 2) uniform usamplerBuffer uniform_texels;
        layout(binding = 3, r32ui) uniform uimageBuffer storage_texels;
        layout(binding = 4) uniform sampler2D combined;
        layout(binding = 5) uniform texture2D separate;
        layout(binding = 6) uniform sampler chosen;
        layout(binding = 7, r32f) uniform image2D storage_image;
        layout(binding = 8) uniform Inline { uvec4 inline_words; };
        void main() {
            results[0] = uniform_word;
            results[1] = stored[1] + 1000 * stored.length() + stored[stored.length()];
            results[2] = texelFetch(uniform_texels, 2).x + 1000 * textureSize(uniform_texels);
            results[3] = imageLoad(storage_texels, 15).x;
            results[4] = uint(textureLod(combined, vec2(0.9), 0).x);
            results[5] = uint(textureLod(sampler2D(separate, chosen), vec2(0), 0).x);
            results[6] = uint(textureLod(sampler2D(separate, embedded), vec2(0), 0).x);
            results[7] = uint(imageLoad(storage_image, ivec2(1, 0)).x);
            results[8] = inline_words.w;
        }";
    let bindings = [
        (Type::UNIFORM_BUFFER, 1),
        (Type::STORAGE_BUFFER, 1),
        (Type::UNIFORM_TEXEL_BUFFER, 1),
        (Type::STORAGE_TEXEL_BUFFER, 1),
        (Type::COMBINED_IMAGE_SAMPLER, 1),
        (Type::SAMPLED_IMAGE, 1),
        (Type::SAMPLER, 1),
        (Type::STORAGE_IMAGE, 1),
        (Type::INLINE_UNIFORM_BLOCK, 16),
    ];
    let rig = Rig::new(gpu, &bindings, 9, body);
    let words = gpu.buffer_with(&Vec::from_iter(100..116u32)).unwrap();
    let start = words.device_address();
    let view = row(gpu, &[20.0, 40.0]);
    let sampler = nearest(gpu);
    let descriptors = [
        rig.range(Type::UNIFORM_BUFFER, start + 16, 16),
        rig.range(Type::STORAGE_BUFFER, start + 32, 12),
        rig.range(Type::UNIFORM_TEXEL_BUFFER, start + 16, 20),
        rig.buffer(Type::STORAGE_TEXEL_BUFFER, &words),
        rig.image(Type::COMBINED_IMAGE_SAMPLER, &view, Some(&sampler)),
        rig.image(Type::SAMPLED_IMAGE, &view, None),
        rig.sampler(&sampler),
        rig.image(Type::STORAGE_IMAGE, &view, None),
        [1, 2, 3, 4],
    ];
    for (binding, descriptor) in (0..).zip(descriptors) {
        rig.put(binding, &[descriptor]);
    }
    rig.run(1);
    let results = rig.run(1);
    assert_eq!(results, [104, 3109, 5106, 115, 40, 20, 30, 40, 4]);
    results
}

#[test]
fn every_type_of_descriptor_reaches_its_resource() {
    read_every_type(&open(true));
}

#[test]
fn tuned_code_reads_the_same_descriptors() {
    let body = || bytemuck::cast_slice(&read_every_type(&open(false))).to_vec();
    assert_tuning_keeps_the_bits(&[TUNED_COMPUTE], body);
}

#[test]
fn a_counter_in_a_descriptor_buffer_gets_private_tallies() {
    assert_tuning_keeps_the_bits(&[PRIVATE_TALLIES], || {
        let gpu = open(false);
        let body = "layout(local_size_x = 50) in;
            layout(binding = 0) buffer Counts { uint counts[]; };
            void main() { atomicAdd(counts[gl_LocalInvocationIndex % 5], 1); }";
        let rig = Rig::new(&gpu, &[(Type::STORAGE_BUFFER, 1)], 1, body);
        let counts = gpu.buffer(20).unwrap();
        rig.put(0, &[rig.range(Type::STORAGE_BUFFER, counts.device_address(), 16)]);
        rig.run(100);
        rig.run(100);
        assert_eq!(counts.read::<u32>(), [2000, 2000, 2000, 2000, 0]);
        counts.read()
    });
}

/// Reads each of many descriptors as a buffer, as a texture and as a texel buffer.
struct Probe(Rig);

impl Probe {
    const GROUPS: u32 = 16;
    const COUNT: u32 = 64 * Self::GROUPS;

    fn new(gpu: &Gpu) -> Self {
        let body = "layout(local_size_x = 64) in;
            layout(binding = 0) buffer Storage { uint words[]; } buffers[];
            layout(binding = 1) uniform sampler2D textures[];
            layout(binding = 2) uniform usamplerBuffer texels[];
            void main() {
                uint index = gl_GlobalInvocationID.x;
                results[3 * index] = buffers[nonuniformEXT(index)].words[0];
                results[3 * index + 1] = uint(textureLod(textures[nonuniformEXT(index)], vec2(0), 0).x);
                results[3 * index + 2] = texelFetch(texels[nonuniformEXT(index)], 0).x;
            }";
        let types =
            [Type::STORAGE_BUFFER, Type::COMBINED_IMAGE_SAMPLER, Type::UNIFORM_TEXEL_BUFFER];
        Self(Rig::new(gpu, &types.map(|kind| (kind, Self::COUNT)), 3 * Self::COUNT as usize, body))
    }

    fn put(&self, descriptors: &[Descriptor]) {
        for binding in 0..3 {
            self.0.put(binding, descriptors);
        }
    }

    fn read(&self, descriptors: &[Descriptor]) -> Vec<[u32; 3]> {
        self.put(descriptors);
        self.0.run(Self::GROUPS).as_chunks().0[..descriptors.len()].to_vec()
    }
}

/// A buffer and a texture that hold one value.
struct Resources {
    buffer: Buffer,
    view: ImageView,
    sampler: Sampler,
}

impl Resources {
    fn new(gpu: &Gpu, value: u32) -> Self {
        // This much memory is unmapped when it is freed, so a stale address would fault.
        let buffer = gpu.buffer(128 << 10).unwrap();
        buffer.write(0, &[value; 16]);
        Self { buffer, view: row(gpu, &[value as f32]), sampler: nearest(gpu) }
    }

    fn descriptors(&self, Probe(rig): &Probe) -> [Descriptor; 3] {
        [
            rig.buffer(Type::STORAGE_BUFFER, &self.buffer),
            rig.image(Type::COMBINED_IMAGE_SAMPLER, &self.view, Some(&self.sampler)),
            rig.buffer(Type::UNIFORM_TEXEL_BUFFER, &self.buffer),
        ]
    }
}

/// What a probe gives for the descriptors of [`Resources`]. Read as any other type, each is null.
fn only_as_their_own_types(value: u32) -> [[u32; 3]; 3] {
    [[value, 0, 0], [0, value, 0], [0, 0, value]]
}

#[test]
fn random_damaged_and_torn_bytes_read_as_null() {
    at_each_width(|| {
        let gpu = open(false);
        let probe = Probe::new(&gpu);
        let resources = Resources::new(&gpu, 7);
        let good = resources.descriptors(&probe);
        assert_eq!(probe.read(&good), only_as_their_own_types(7));

        let mut bad = Vec::new();
        for descriptor in good {
            // A texture's damaged sampler, too, makes it null.
            for bit in 0..128 {
                let mut damaged = descriptor;
                damaged[bit / 32] ^= 1 << (bit % 32);
                bad.push(damaged);
            }
        }
        let address = resources.buffer.device_address();
        let other = probe.0.range(Type::STORAGE_BUFFER, address + 16, 16);
        for from_other in 1..15 {
            let source = |word: usize| if from_other >> word & 1 == 1 { other } else { good[0] };
            let torn = [0, 1, 2, 3].map(|word| source(word)[word]);
            bad.extend((torn != other && torn != good[0]).then_some(torn));
        }
        bad.push(bytemuck::cast([address, 64]));
        bad.push(probe.0.range(Type::STORAGE_BUFFER, 4096, 64));
        bad.push(probe.0.range(Type::UNIFORM_TEXEL_BUFFER, u64::MAX - 15, u64::MAX));
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..8 {
            // Small words are the likeliest to name an entry.
            let mut word = || random.u32(..) >> random.u32(..32);
            bad.resize_with(Probe::COUNT as usize, || [word(), word(), word(), word()]);
            for (descriptor, seen) in bad.iter().zip(probe.read(&bad)) {
                assert_eq!(seen, [0; 3], "{descriptor:x?}");
            }
            bad.clear();
        }
    });
}

#[test]
fn descriptors_of_destroyed_resources_read_as_null_whatever_is_made_next() {
    in_child(Settings::default(), || {
        let gpu = open(false);
        let probe = Probe::new(&gpu);
        let stale = Resources::new(&gpu, 1).descriptors(&probe);
        assert_eq!(probe.read(&stale), [[0; 3]; 3]);

        let mut fresh = Resources::new(&gpu, 2);
        let descriptors = fresh.descriptors(&probe);
        assert_eq!(probe.read(&stale), [[0; 3]; 3]);
        assert_eq!(probe.read(&descriptors), only_as_their_own_types(2));

        fresh.sampler = nearest(&gpu);
        assert_eq!(probe.read(&descriptors), [[2, 0, 0], [0; 3], [0, 0, 2]]);
    });
}

#[test]
fn a_descriptor_buffer_at_a_wrong_address_reads_as_null() {
    in_child(Settings::default(), || {
        let gpu = open(false);
        let probe = Probe::new(&gpu);
        let resources = Resources::new(&gpu, 7);
        probe.put(&resources.descriptors(&probe));
        let start = probe.0.descriptors.device_address();
        let freed = gpu.buffer(1 << 20).unwrap().device_address();
        for address in [0, 4096, u64::MAX - 15, start + 1, freed] {
            probe.0.results.write(0, &[9u32]);
            let dispatch = |commands: &mut Commands| {
                probe.0.bind(commands, address);
                commands.dispatch([Probe::GROUPS, 1, 1]);
            };
            gpu.run(dispatch).unwrap();
            assert!(probe.0.results.read::<u32>().iter().all(|&word| word == 0), "{address:#x}");
        }
    });
}

#[test]
fn resources_may_be_replaced_and_destroyed_under_a_running_shader() {
    // The index is always zero, but comes from memory, so each turn reads the descriptors again.
    let body = "layout(binding = 0) buffer Storage { uint words[]; } buffers[2];
        layout(binding = 1) uniform sampler2D textures[2];
        layout(binding = 2) uniform usamplerBuffer texels[2];
        const uint TURNS = 0, IS_RELEASED = 1, INDEX = 2, SEEN = 3;
        void main() {
            do {
                uint index = results[INDEX];
                results[SEEN] = buffers[index].words[0];
                results[SEEN + 1] = uint(textureLod(textures[index], vec2(0), 0).x);
                results[SEEN + 2] = texelFetch(texels[index], 0).x;
                results[TURNS] += 1;
            } while (results[IS_RELEASED] == 0);
        }";
    in_child(Settings::default(), || {
        let gpu = open(false);
        let types =
            [Type::STORAGE_BUFFER, Type::COMBINED_IMAGE_SAMPLER, Type::UNIFORM_TEXEL_BUFFER];
        let probe = Probe(Rig::new(&gpu, &types.map(|kind| (kind, 2)), 6, body));
        let rig = &probe.0;
        let all: Vec<_> = (1..=10).map(|value| (value, Resources::new(&gpu, value))).collect();
        let recording = gpu.record(|commands| rig.dispatch(commands, 1)).unwrap();
        let seen_after_a_whole_turn = || {
            let turns = || rig.results.read::<u32>()[0];
            let start = turns();
            while turns().wrapping_sub(start) < 2 {
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
            rig.results.read::<u32>().split_off(3)
        };
        let mut seen = Vec::new();
        let mut expected = Vec::new();
        std::thread::scope(|scope| {
            scope.spawn(|| recording.submit().unwrap());
            for (value, resources) in all {
                for (binding, descriptor) in (0..).zip(resources.descriptors(&probe)) {
                    rig.put(binding, &[descriptor]);
                }
                seen.push(seen_after_a_whole_turn());
                drop(resources);
                seen.push(seen_after_a_whole_turn());
                expected.extend([[value; 3], [0; 3]]);
            }
            rig.results.write(4, &[1u32]);
        });
        assert_eq!(seen, expected);
    });
}

#[test]
fn a_shader_may_write_the_descriptors_of_the_next() {
    let gpu = open(false);
    let body = format!(
        "layout(binding = 0) buffer Source {{ uint word; }};
        layout(binding = 1) buffer Own {{ uvec4 descriptors[]; }};
        layout(binding = 2) uniform Next {{ uvec4 next; }};
        void main() {{
            results[0] = 10 * results[0] + word;
            descriptors[{SET_OFFSET} / 16] = next;
        }}"
    );
    let storage = Type::STORAGE_BUFFER;
    let rig =
        Rig::new(&gpu, &[(storage, 1), (storage, 1), (Type::INLINE_UNIFORM_BLOCK, 16)], 1, &body);
    let [first, second] = [1u32, 2].map(|word| gpu.buffer_with(&[word]).unwrap());
    for (binding, buffer) in (0..).zip([&first, &rig.descriptors, &second]) {
        rig.put(binding, &[rig.buffer(storage, buffer)]);
    }
    gpu.run(|commands| {
        rig.dispatch(commands, 1);
        commands.barrier();
        commands.dispatch([1, 1, 1]);
    })
    .unwrap();
    assert_eq!(rig.results.read::<u32>(), [12]);
}

#[test]
fn a_descriptor_outlives_another_buffer_at_the_same_address() {
    let gpu = open(false);
    let probe = Probe::new(&gpu);
    let device = gpu.raw();
    let usage = vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS
        | vk::BufferUsageFlags::STORAGE_BUFFER
        | vk::BufferUsageFlags::UNIFORM_TEXEL_BUFFER;
    let mut flags =
        vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    let info = vk::MemoryAllocateInfo::default().allocation_size(256).push_next(&mut flags);
    // SAFETY: each handle is owned, and the memory is large enough and mappable.
    unsafe {
        let memory =
            gpu.own(device.allocate_memory(&info, None).unwrap(), ash::Device::free_memory);
        let bytes = device.map_memory(memory.raw(), 0, vk::WHOLE_SIZE, Default::default()).unwrap();
        bytes.cast::<u32>().write(5);
        let alias = || {
            let info = vk::BufferCreateInfo::default().size(256).usage(usage);
            let buffer =
                gpu.own(device.create_buffer(&info, None).unwrap(), ash::Device::destroy_buffer);
            device.bind_buffer_memory(buffer.raw(), memory.raw(), 0).unwrap();
            let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.raw());
            (device.get_buffer_device_address(&info), buffer)
        };
        for destroyed in 0..2 {
            let mut buffers = vec![alias(), alias()];
            let types = [Type::STORAGE_BUFFER, Type::UNIFORM_TEXEL_BUFFER];
            let descriptors = types.map(|kind| probe.0.range(kind, buffers[0].0, 64));
            buffers.remove(destroyed);
            assert_eq!(probe.read(&descriptors), [[5, 0, 0], [0, 0, 5]]);
        }
    }
}

#[test]
fn blocks_that_are_stored_through_a_descriptor_buffer_are_sampled_afterwards() {
    use vk::ImageCreateFlags as Create;
    let gpu = open(false);
    let description = ImageDescription {
        usage: vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::STORAGE,
        flags: Create::BLOCK_TEXEL_VIEW_COMPATIBLE
            | Create::MUTABLE_FORMAT
            | Create::EXTENDED_USAGE,
        ..ImageDescription::new(vk::Format::BC1_RGB_UNORM_BLOCK, 4, 4)
    };
    let image = gpu.image(&description).unwrap();
    let blocks = image.view_with(|info| info.format(vk::Format::R32G32_UINT)).unwrap();
    let texels = image.view().unwrap();
    // A block of zero indices has its first colour throughout, which here is pure red.
    let body = "layout(binding = 0, rg32ui) uniform uimage2D blocks;
        layout(binding = 1) uniform texture2D texels;
        void main() {
            results[0] = uint(texelFetch(sampler2D(texels, embedded), ivec2(2), 0).r);
            imageStore(blocks, ivec2(0), uvec4(0xf800, 0, 0, 0));
        }";
    let rig = Rig::new(&gpu, &[(Type::STORAGE_IMAGE, 1), (Type::SAMPLED_IMAGE, 1)], 1, body);
    rig.put(0, &[rig.image(Type::STORAGE_IMAGE, &blocks, None)]);
    rig.put(1, &[rig.image(Type::SAMPLED_IMAGE, &texels, None)]);
    assert_eq!([rig.run(1), rig.run(1)], [[0], [1]]);
}

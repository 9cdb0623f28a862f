//! Sparse buffers and images.

use vk::{BufferCreateFlags as BufferFlags, ImageAspectFlags as Aspect};

use super::*;

const BLOCK: u64 = 64 << 10;
const BLOCK_WORDS: usize = BLOCK as usize / 4;
const SPARSE_TYPE: u32 = 1;

fn memory(gpu: &Gpu, memory_type: u32, blocks: u64) -> Owned<vk::DeviceMemory> {
    let info = vk::MemoryAllocateInfo::default().allocation_size(blocks * BLOCK);
    // SAFETY: the handle is new, and this is its destructor.
    unsafe {
        let memory = gpu.raw().allocate_memory(&info.memory_type_index(memory_type), None);
        gpu.own(memory.unwrap(), ash::Device::free_memory)
    }
}

/// Fills each block with its number, counted from `first`.
fn number_blocks(gpu: &Gpu, memory: &Owned<vk::DeviceMemory>, first: u32, blocks: usize) {
    // SAFETY: the memory is mappable, idle, and has this many blocks.
    unsafe {
        let start = gpu.raw().map_memory(memory.raw(), 0, vk::WHOLE_SIZE, Default::default());
        let words = std::slice::from_raw_parts_mut(start.unwrap().cast(), blocks * BLOCK_WORDS);
        for (number, block) in (first..).zip(words.chunks_mut(BLOCK_WORDS)) {
            block.fill(number);
        }
    }
}

fn sparse_buffer(gpu: &Gpu, blocks: u64) -> Owned<vk::Buffer> {
    let info = vk::BufferCreateInfo::default()
        .flags(
            BufferFlags::SPARSE_BINDING
                | BufferFlags::SPARSE_RESIDENCY
                | BufferFlags::SPARSE_ALIASED,
        )
        .size(blocks * BLOCK)
        .usage(vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST);
    // SAFETY: the handle is new, and this is its destructor.
    unsafe {
        let buffer = gpu.raw().create_buffer(&info, None).unwrap();
        let needs = gpu.raw().get_buffer_memory_requirements(buffer);
        assert_eq!((needs.alignment, needs.memory_type_bits), (BLOCK, 1 << SPARSE_TYPE));
        gpu.own(buffer, ash::Device::destroy_buffer)
    }
}

/// Binds block `target` of a resource to block `source` of the memory.
fn block(target: u64, memory: vk::DeviceMemory, source: u64) -> vk::SparseMemoryBind {
    let bind = vk::SparseMemoryBind::default().resource_offset(target * BLOCK).size(BLOCK);
    bind.memory(memory).memory_offset(source * BLOCK)
}

fn bind(gpu: &Gpu, info: vk::BindSparseInfo<'_>) -> Result<(), vk::Result> {
    let done = fence(gpu);
    // SAFETY: the caller's objects outlive the wait.
    unsafe { gpu.raw().queue_bind_sparse(*gpu.queue(), &[info], done.raw())? };
    wait(gpu, &done, LONG)
}

fn bind_buffer(
    gpu: &Gpu,
    buffer: &Owned<vk::Buffer>,
    binds: &[vk::SparseMemoryBind],
) -> Result<(), vk::Result> {
    let buffers = [vk::SparseBufferMemoryBindInfo::default().buffer(buffer.raw()).binds(binds)];
    bind(gpu, vk::BindSparseInfo::default().buffer_binds(&buffers))
}

/// Copies the last word of each of the buffer's first blocks to `words`.
fn copy_last_words(commands: &mut Commands, buffer: &Owned<vk::Buffer>, words: &Buffer) {
    let region = |block| vk::BufferCopy {
        src_offset: (block + 1) * BLOCK - 4,
        dst_offset: block * 4,
        size: 4,
    };
    let regions: Vec<_> = (0..words.size() as u64 / 4).map(region).collect();
    let (device, handle) = commands.raw();
    // SAFETY: the regions lie in both buffers.
    unsafe { device.cmd_copy_buffer(handle, buffer.raw(), words.raw(), &regions) };
}

fn last_words(gpu: &Gpu, buffer: &Owned<vk::Buffer>, blocks: usize) -> Vec<u32> {
    let words = gpu.buffer(blocks * 4).unwrap();
    gpu.run(|commands| copy_last_words(commands, buffer, &words)).unwrap();
    words.read()
}

#[test]
fn a_buffers_blocks_can_be_bound_aliased_and_unbound() {
    let gpu = gpu();
    let memory = memory(&gpu, SPARSE_TYPE, 3);
    number_blocks(&gpu, &memory, 10, 3);
    let buffer = sparse_buffer(&gpu, 4);
    let binds =
        [(0, 2), (1, 0), (3, 2)].map(|(target, source)| block(target, memory.raw(), source));
    bind_buffer(&gpu, &buffer, &binds).unwrap();
    assert_eq!(last_words(&gpu, &buffer, 4), [12, 10, 0, 12]);

    gpu.run(|commands| {
        let (device, handle) = commands.raw();
        // SAFETY: the range lies in the buffer.
        unsafe { device.cmd_fill_buffer(handle, buffer.raw(), 0, BLOCK, 77) };
    })
    .unwrap();
    bind_buffer(&gpu, &buffer, &[block(0, vk::DeviceMemory::null(), 0)]).unwrap();
    assert_eq!(last_words(&gpu, &buffer, 4), [0, 10, 0, 77]);
}

#[test]
fn a_bind_waits_for_its_semaphore_and_later_work_for_the_bind() {
    let gpu = gpu();
    let memory = memory(&gpu, SPARSE_TYPE, 1);
    number_blocks(&gpu, &memory, 5, 1);
    let buffer = sparse_buffer(&gpu, 1);
    let words = gpu.buffer(4).unwrap();
    let copy = gpu.record(|commands| copy_last_words(commands, &buffer, &words)).unwrap();
    let gate = semaphore(&gpu, vk::SemaphoreType::TIMELINE);
    let done = fence(&gpu);
    let binds = [block(0, memory.raw(), 0)];
    let buffers = [vk::SparseBufferMemoryBindInfo::default().buffer(buffer.raw()).binds(&binds)];
    let waits = [gate.raw()];
    let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&[1]);
    let info = vk::BindSparseInfo::default().wait_semaphores(&waits).buffer_binds(&buffers);
    // SAFETY: everything outlives the submissions.
    unsafe {
        gpu.raw()
            .queue_bind_sparse(*gpu.queue(), &[info.push_next(&mut values)], vk::Fence::null())
            .unwrap();
        start(&gpu, &copy, &done);
        assert_eq!(wait(&gpu, &done, BRIEF), Err(vk::Result::TIMEOUT));
        let signal = vk::SemaphoreSignalInfo::default().semaphore(gate.raw()).value(1);
        gpu.raw().signal_semaphore(&signal).unwrap();
    }
    wait(&gpu, &done, LONG).unwrap();
    assert_eq!(words.read::<u32>(), [5]);
}

#[test]
fn memory_of_the_wrong_type_keeps_its_contents_and_freed_memory_stays_safe() {
    let gpu = gpu_without_validation();
    let memory = memory(&gpu, 0, 2);
    number_blocks(&gpu, &memory, 1, 2);
    let buffer = sparse_buffer(&gpu, 1);
    bind_buffer(&gpu, &buffer, &[block(0, memory.raw(), 1)]).unwrap();
    assert_eq!(last_words(&gpu, &buffer, 1), [2]);
    number_blocks(&gpu, &memory, 8, 2);
    assert_eq!(last_words(&gpu, &buffer, 1), [9]);
    drop(memory);
    assert_eq!(last_words(&gpu, &buffer, 1), [0]);
}

#[test]
fn a_bind_that_cannot_be_made_loses_the_device_and_says_why() {
    const MOST_BLOCKS: u64 = 1 << 15;
    let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count").unwrap();
    let can_reach_limit = limit.trim().parse::<u64>().unwrap() <= 2 * MOST_BLOCKS;
    let stderr = in_child(Settings::default(), || {
        let lost = Err(vk::Result::ERROR_DEVICE_LOST);
        let gpu = gpu_without_validation();
        let small = memory(&gpu, SPARSE_TYPE, 1);
        assert_eq!(bind_buffer(&gpu, &sparse_buffer(&gpu, 1), &[block(0, small.raw(), 1)]), lost);
        if can_reach_limit {
            let gpu = gpu_without_validation();
            let small = memory(&gpu, SPARSE_TYPE, 1);
            let binds: Vec<_> =
                (0..MOST_BLOCKS).map(|target| block(target, small.raw(), 0)).collect();
            let buffers = [(); 2].map(|()| sparse_buffer(&gpu, MOST_BLOCKS));
            assert_eq!(
                buffers.each_ref().map(|buffer| bind_buffer(&gpu, buffer, &binds)),
                [Ok(()), lost]
            );
        }
    });
    assert!(
        stderr.contains("a sparse bind failed: it runs past the end of the memory"),
        "{stderr}"
    );
    assert_eq!(stderr.contains("vm.max_map_count"), can_reach_limit, "{stderr}");
}

/// An image of two tiles by two, of which only the upper left and lower right are resident.
struct Chequer {
    image: Image,
    tile: vk::Extent3D,
    _memory: Owned<vk::DeviceMemory>,
}

impl Chequer {
    fn new(gpu: &Gpu, description: ImageDescription) -> Self {
        let flags = vk::ImageCreateFlags::SPARSE_BINDING | vk::ImageCreateFlags::SPARSE_RESIDENCY;
        let image = gpu.image(&ImageDescription { flags, ..description }).unwrap();
        // SAFETY: the image is alive.
        let needs = unsafe {
            assert_eq!(gpu.raw().get_image_memory_requirements(image.raw()).size, 4 * BLOCK);
            gpu.raw().get_image_sparse_memory_requirements(image.raw())
        };
        let tile = needs[0].format_properties.image_granularity;
        assert_eq!([2 * tile.width, 2 * tile.height, 1], description.extent);
        let chequer = Self { image, tile, _memory: memory(gpu, SPARSE_TYPE, 2) };
        chequer.bind(gpu, 0, chequer._memory.raw());
        chequer.bind(gpu, 1, chequer._memory.raw());
        chequer
    }

    /// Binds a tile of the diagonal.
    fn bind(&self, gpu: &Gpu, index: u32, memory: vk::DeviceMemory) {
        let [x, y] = [self.tile.width, self.tile.height].map(|side| (side * index) as i32);
        let binds = [vk::SparseImageMemoryBind::default()
            .subresource(vk::ImageSubresource::default().aspect_mask(Aspect::COLOR))
            .offset(vk::Offset3D { x, y, z: 0 })
            .extent(self.tile)
            .memory(memory)
            .memory_offset(u64::from(index) * BLOCK)];
        let images =
            [vk::SparseImageMemoryBindInfo::default().image(self.image.raw()).binds(&binds)];
        bind(gpu, vk::BindSparseInfo::default().image_binds(&images)).unwrap();
    }

    /// Each texel's number from one on, or zero where it is not resident.
    fn numbers(&self) -> Vec<u32> {
        let vk::Extent3D { width, height, .. } = self.tile;
        let is_resident = |index: u32| index % (2 * width) / width == index / (2 * width) / height;
        (0..4 * width * height)
            .map(|index| if is_resident(index) { index + 1 } else { 0 })
            .collect()
    }

    /// The red of a linear sample at each position in texels, or -1 unless it is all resident.
    fn sample(&self, gpu: &TestGpu, positions: &[[f32; 2]]) -> Vec<f32> {
        let text = "#version 450
            #extension GL_ARB_sparse_texture2 : require
            layout(binding = 0) buffer Positions { vec2 positions[]; };
            layout(binding = 1) buffer Results { float results[]; };
            layout(binding = 2) uniform sampler2D image;
            void main() {
                uint index = gl_GlobalInvocationID.x;
                vec4 texel;
                int code = sparseTextureLodARB(image, positions[index] / textureSize(image, 0), 0, texel);
                results[index] = sparseTexelsResidentARB(code) ? texel.r : -1 - texel.r;
            }";
        let sampler = gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::CLAMP_TO_EDGE);
        let results = gpu.buffer(positions.len() * 4).unwrap();
        let bindings = [
            Binding::storage_buffer(0, &gpu.buffer_with(positions).unwrap()),
            Binding::storage_buffer(1, &results),
            Binding::texture(2, &self.image.view().unwrap(), &sampler.unwrap()),
        ];
        gpu.dispatch(&glsl(COMPUTE, text), [positions.len() as u32, 1, 1], &bindings);
        results.read()
    }
}

#[test]
fn copies_and_shaders_write_only_resident_tiles() {
    at_each_width(|| {
        let gpu = gpu();
        let description = ImageDescription::new(vk::Format::R32_UINT, 256, 256);
        let copied = Chequer::new(&gpu, description);
        let numbers: Vec<u32> = (1..=256 * 256).collect();
        copied.image.write_level(Aspect::COLOR, 0, &numbers).unwrap();
        assert!(copied.image.read::<u32>().unwrap() == copied.numbers());

        let text = "#version 450
            #extension GL_ARB_sparse_texture2 : require
            layout(local_size_x = 64) in;
            layout(binding = 0, r32ui) coherent uniform uimage2D image;
            layout(binding = 1) buffer Seen { uint seen[]; };
            void main() {
                ivec2 at = ivec2(gl_GlobalInvocationID);
                uint index = at.y * 256 + at.x;
                imageStore(image, at, uvec4(index));
                imageAtomicAdd(image, at, 1);
                uvec4 texel;
                bool is_resident = sparseTexelsResidentARB(sparseImageLoadARB(image, at, texel));
                seen[index] = is_resident == (texel.r != 0) ? texel.r : ~0u;
            }";
        let stored = Chequer::new(&gpu, description);
        let seen = gpu.buffer(256 * 256 * 4).unwrap();
        let view = stored.image.view().unwrap();
        let bindings = [Binding::storage_image(0, &view), Binding::storage_buffer(1, &seen)];
        gpu.dispatch(&glsl(COMPUTE, text), [4, 256, 1], &bindings);
        assert!(seen.read::<u32>() == stored.numbers());
        assert!(stored.image.read::<u32>().unwrap() == stored.numbers());
    });
}

#[test]
fn a_sample_is_resident_only_if_all_that_it_weighs_is() {
    let gpu = gpu();
    let chequer = Chequer::new(&gpu, ImageDescription::new(vk::Format::R32_SFLOAT, 256, 256));
    let columns: Vec<f32> = (0..256 * 256).map(|index| (index % 256) as f32).collect();
    chequer.image.write_level(Aspect::COLOR, 0, &columns).unwrap();
    let positions = [[10.0, 10.0], [127.5, 10.0], [128.0, 10.0], [200.0, 10.0], [200.0, 200.0]];
    assert_eq!(chequer.sample(&gpu, &positions), [9.5, 127.0, -1.0 - 63.5, -1.0, 199.5]);
}

#[test]
fn a_compressed_image_forgets_the_tiles_that_are_unbound() {
    // A block of zero indices has its first colour throughout.
    const RED_BLOCK: u64 = 0xf800;
    let gpu = gpu_without_validation();
    let description = ImageDescription::new(vk::Format::BC1_RGB_UNORM_BLOCK, 1024, 512);
    let chequer = Chequer::new(&gpu, description);
    chequer.image.write_level(Aspect::COLOR, 0, &vec![RED_BLOCK; 256 * 128]).unwrap();
    let positions = [[500.0, 250.0], [600.0, 10.0], [1000.0, 500.0]];
    assert_eq!(chequer.sample(&gpu, &positions), [1.0, -1.0, 1.0]);
    chequer.bind(&gpu, 1, vk::DeviceMemory::null());
    assert_eq!(chequer.sample(&gpu, &positions), [1.0, -1.0, -1.0]);
}

#[test]
fn a_pass_draws_to_the_resident_tiles_of_any_number_of_samples() {
    let gpu = gpu();
    // With eight samples a tile is smaller than the rasteriser's.
    for (samples, width, height) in [(1, 256, 256), (8, 64, 128)] {
        let samples = vk::SampleCountFlags::from_raw(samples);
        let description = ImageDescription::new(vk::Format::R32_UINT, width, height);
        let chequer = Chequer::new(&gpu, ImageDescription { samples, ..description });
        let view = chequer.image.view().unwrap();
        let pass = gpu.pass(&[Attachment::clear(&view, [0.0; 4])], None).unwrap();
        let fragment = format!(
            "#version 450
            layout(location = 0) out uint number;
            void main() {{ number = uint(gl_FragCoord.y) * {width} + uint(gl_FragCoord.x) + 1; }}"
        );
        let shaders = [glsl(VERTEX, FULL_SCREEN_VERTEX), glsl(FRAGMENT, &fragment)];
        let pipeline =
            gpu.graphics_pipeline(&pass, &shaders, &[], &GraphicsState::new(&pass)).unwrap();
        let resolved = gpu.image(&description).unwrap();
        let is_multisampled = samples != vk::SampleCountFlags::TYPE_1;
        gpu.run(|commands| {
            commands.render(&pass, |commands| {
                commands.bind(&pipeline, &[]);
                commands.draw(0..3, 0..1);
            });
            if is_multisampled {
                let layers = description.level_layers(Aspect::COLOR, 0);
                let region =
                    vk::ImageResolve::default().src_subresource(layers).dst_subresource(layers);
                let regions = [region.extent(description.level_extent(0))];
                let from = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
                let to = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
                let uses = [(&chequer.image, 0..1, from), (&resolved, 0..1, to)];
                // SAFETY: the images have one size and format.
                commands.in_layouts(&uses, |device, handle| unsafe {
                    device.cmd_resolve_image(
                        handle,
                        chequer.image.raw(),
                        from,
                        resolved.raw(),
                        to,
                        &regions,
                    );
                });
            }
        })
        .unwrap();
        let result = if is_multisampled { &resolved } else { &chequer.image };
        assert!(result.read::<u32>().unwrap() == chequer.numbers(), "{samples:?}");
    }
}

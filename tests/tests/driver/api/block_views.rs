//! Compressed images whose blocks are written through uncompressed views.

use super::*;
use vk::{ImageCreateFlags as Create, ImageUsageFlags as Usage};

const FORMAT: vk::Format = vk::Format::BC1_RGB_UNORM_BLOCK;
const FLAGS: Create = Create::from_raw(
    Create::BLOCK_TEXEL_VIEW_COMPATIBLE.as_raw()
        | Create::MUTABLE_FORMAT.as_raw()
        | Create::EXTENDED_USAGE.as_raw(),
);

const SAMPLE: &str = "#version 450
layout(binding = 0) buffer Result { vec4 result; };
layout(binding = 1) uniform sampler2D image;
void main() { result = texelFetch(image, ivec2(5, 6), 0); }";

#[test]
fn blocks_from_a_dispatch_or_a_render_pass_are_sampled_after_it() {
    // The layer judges each view by all of its image's usages.
    let gpu = gpu_without_validation();
    let usage = Usage::SAMPLED | Usage::STORAGE | Usage::COLOR_ATTACHMENT;
    let description =
        ImageDescription { usage, flags: FLAGS, ..ImageDescription::new(FORMAT, 8, 8) };
    let image = gpu.image(&description).unwrap();
    let blocks = image.view_with(|info| info.format(vk::Format::R32G32_UINT)).unwrap();
    let sampler = gpu.simple_sampler(vk::Filter::NEAREST, vk::SamplerAddressMode::REPEAT).unwrap();
    let result = gpu.buffer(16).unwrap();
    let bindings = [
        Binding::storage_buffer(0, &result),
        Binding::texture(1, &image.view().unwrap(), &sampler),
    ];
    let sampled = gpu.descriptor_set(&bindings).unwrap();
    let sampling = gpu.compute_pipeline(&glsl(COMPUTE, SAMPLE), &[&sampled]).unwrap();
    let sample = |commands: &mut Commands| {
        commands.bind(&sampling, &[&sampled]);
        commands.dispatch([1, 1, 1]);
    };

    // A block of zero indices has its first colour throughout, which is in five, six and five bits.
    let text = "#version 450
        layout(push_constant) uniform Push { uint color; };
        layout(binding = 0, rg32ui) uniform uimage2D blocks;
        void main() { imageStore(blocks, ivec2(1), uvec4(color, 0, 0, 0)); }";
    let stored = gpu.descriptor_set(&[Binding::storage_image(0, &blocks)]).unwrap();
    let storing = gpu.compute_pipeline(&glsl(COMPUTE, text), &[&stored]).unwrap();
    let store = |commands: &mut Commands, color: u32| {
        commands.bind(&storing, &[&stored]);
        commands.push_constants(&[color]);
        commands.dispatch([1, 1, 1]);
    };
    gpu.run(|commands| {
        store(commands, 0xf800);
        commands.barrier();
        sample(commands);
    })
    .unwrap();
    assert_eq!(result.read::<f32>(), [1.0, 0.0, 0.0, 1.0]);

    gpu.run(|commands| store(commands, 0x07e0)).unwrap();
    gpu.run(sample).unwrap();
    assert_eq!(result.read::<f32>(), [0.0, 1.0, 0.0, 1.0]);

    let blue = Attachment::clear(&blocks, [0x001f, 0, 0, 0].map(f32::from_bits));
    let pass = gpu.pass(&[blue], None).unwrap();
    gpu.run(|commands| {
        commands.render(&pass, |_| {});
        sample(commands);
    })
    .unwrap();
    assert_eq!(result.read::<f32>(), [0.0, 0.0, 1.0, 1.0]);
}

#[test]
fn an_image_that_no_command_names_is_not_decoded() {
    const SIZE: usize = 64 << 10;
    const FILLER: u8 = 0x55;
    let gpu = gpu_without_validation();
    let adder = Adder::new(&gpu);
    let device = gpu.raw();
    let description = ImageDescription::new(FORMAT, 64, 64);
    let info = vk::ImageCreateInfo::default()
        .flags(FLAGS)
        .image_type(vk::ImageType::TYPE_2D)
        .format(FORMAT)
        .extent(description.level_extent(0))
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(Usage::SAMPLED | Usage::STORAGE);
    // SAFETY: each handle is owned to the end, and the memory is large enough and mappable.
    unsafe {
        let memory = vk::MemoryAllocateInfo::default().allocation_size(SIZE as u64);
        let memory =
            gpu.own(device.allocate_memory(&memory, None).unwrap(), ash::Device::free_memory);
        let image = gpu.own(device.create_image(&info, None).unwrap(), ash::Device::destroy_image);
        assert!(device.get_image_memory_requirements(image.raw()).size <= SIZE as u64);
        device.bind_image_memory(image.raw(), memory.raw(), 0).unwrap();
        let view = vk::ImageViewCreateInfo::default()
            .image(image.raw())
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(vk::Format::R32G32_UINT)
            .subresource_range(description.whole_range());
        let _view = gpu
            .own(device.create_image_view(&view, None).unwrap(), ash::Device::destroy_image_view);
        let bytes = device.map_memory(memory.raw(), 0, vk::WHOLE_SIZE, Default::default()).unwrap();
        bytes.write_bytes(FILLER, SIZE);
        gpu.run(|commands| {
            adder.add(commands, 1);
            commands.barrier();
        })
        .unwrap();
        // The decoded copy lies in the image's own memory.
        assert!(
            std::slice::from_raw_parts(bytes.cast::<u8>(), SIZE).iter().all(|&byte| byte == FILLER)
        );
    }
}

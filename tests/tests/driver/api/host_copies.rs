//! Copies to and from images on the host, and images that start out zeroed.
//!
//! The validation layer is older than both extensions, so these run without it.

use ash::ext::host_image_copy;
use vk::{ImageAspectFlags as Aspect, ImageUsageFlags as Usage};

use super::*;

const ZERO_INITIALIZED: vk::ImageLayout = vk::ImageLayout::from_raw(1_000_620_000);
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

struct Host {
    gpu: TestGpu,
    commands: host_image_copy::Device,
}

impl Host {
    fn new() -> Self {
        let extensions =
            vec![host_image_copy::NAME.into(), c"VK_EXT_zero_initialize_device_memory".into()];
        let gpu = gpu_with(Options { extensions, ..Options::default() });
        Self { commands: host_image_copy::Device::new(gpu.instance(), gpu.raw()), gpu }
    }

    fn image(&self, format: vk::Format, side: u32, layers: u32) -> Image {
        let description = ImageDescription {
            usage: Usage::HOST_TRANSFER_EXT | Usage::SAMPLED,
            layers,
            view_type: vk::ImageViewType::TYPE_2D_ARRAY,
            ..ImageDescription::new(format, side, side)
        };
        self.gpu.image(&description).unwrap()
    }

    /// Fills the image from rows that are `row_length` texels apart.
    fn write(&self, image: &Image, aspect: Aspect, bytes: &[u8], row_length: u32) {
        let regions = [vk::MemoryToImageCopyEXT::default()
            .host_pointer(bytes.as_ptr().cast())
            .memory_row_length(row_length)
            .image_subresource(image.description().level_layers(aspect, 0))
            .image_extent(image.description().level_extent(0))];
        let info = vk::CopyMemoryToImageInfoEXT::default().dst_image(image.raw()).regions(&regions);
        // SAFETY: each test passes enough bytes.
        unsafe { self.commands.copy_memory_to_image(&info.dst_image_layout(GENERAL)).unwrap() };
    }

    /// Every layer, in the form and the size that the driver chooses.
    fn save(&self, image: &Image, aspect: Aspect) -> Vec<u8> {
        let description = image.description();
        let subresource = vk::ImageSubresource2EXT::default()
            .image_subresource(vk::ImageSubresource::default().aspect_mask(aspect));
        let mut size = vk::SubresourceHostMemcpySizeEXT::default();
        let mut layout = vk::SubresourceLayout2EXT::default().push_next(&mut size);
        // SAFETY: the bytes have the size that the driver asks for.
        unsafe {
            self.commands.get_image_subresource_layout2(image.raw(), &subresource, &mut layout);
            let mut bytes = vec![0u8; size.size as usize * description.layers as usize];
            let regions = [vk::ImageToMemoryCopyEXT::default()
                .host_pointer(bytes.as_mut_ptr().cast())
                .image_subresource(description.level_layers(aspect, 0))
                .image_extent(description.level_extent(0))];
            let info = vk::CopyImageToMemoryInfoEXT::default()
                .flags(vk::HostImageCopyFlagsEXT::MEMCPY)
                .src_image(image.raw())
                .src_image_layout(GENERAL);
            self.commands.copy_image_to_memory(&info.regions(&regions)).unwrap();
            bytes
        }
    }

    fn first_texel(&self, image: &Image) -> Vec<f32> {
        let text = "#version 450
            layout(binding = 0) buffer Result { vec4 result; };
            layout(binding = 1) uniform sampler2DArray image;
            void main() { result = texelFetch(image, ivec3(0), 0); }";
        let address = vk::SamplerAddressMode::REPEAT;
        let sampler = self.gpu.simple_sampler(vk::Filter::NEAREST, address).unwrap();
        let result = self.gpu.buffer(16).unwrap();
        let texture = Binding::texture(1, &image.view().unwrap(), &sampler);
        let bindings = [Binding::storage_buffer(0, &result), texture];
        self.gpu.dispatch(&glsl(COMPUTE, text), [1; 3], &bindings);
        result.read()
    }
}

#[test]
fn padded_rows_reach_each_aspect_and_come_back_packed() {
    let host = Host::new();
    for (format, aspect, texel_bytes) in [
        (vk::Format::R8G8B8_UNORM, Aspect::COLOR, 3),
        (vk::Format::D16_UNORM, Aspect::DEPTH, 2),
        (vk::Format::D32_SFLOAT_S8_UINT, Aspect::STENCIL, 1),
    ] {
        let image = host.image(format, 5, 3);
        let padded: Vec<u8> = (0..7 * 5 * 3 * texel_bytes).map(|index| index as u8).collect();
        let rows = padded.chunks(7 * texel_bytes);
        let packed: Vec<u8> = rows.flat_map(|row| &row[..5 * texel_bytes]).copied().collect();
        host.write(&image, aspect, &padded, 7);
        assert_eq!(image.read_level::<u8>(aspect, 0).unwrap(), packed, "{format:?}");
        assert_eq!(host.save(&image, aspect), packed, "{format:?}");
    }
}

#[test]
fn blocks_that_the_host_copies_are_sampled() {
    // A block of zero indices has its first colour throughout.
    const RED_BLOCK: [u8; 8] = [0, 0xf8, 0, 0, 0, 0, 0, 0];
    let host = Host::new();
    let [first, second] = [(); 2].map(|()| host.image(vk::Format::BC1_RGB_UNORM_BLOCK, 4, 1));
    host.write(&first, Aspect::COLOR, &RED_BLOCK, 0);
    assert_eq!(host.first_texel(&first), [1.0, 0.0, 0.0, 1.0]);

    let layers = first.description().level_layers(Aspect::COLOR, 0);
    let region = vk::ImageCopy2::default().src_subresource(layers).dst_subresource(layers);
    let regions = [region.extent(first.description().level_extent(0))];
    let info = vk::CopyImageToImageInfoEXT::default()
        .src_image(first.raw())
        .src_image_layout(GENERAL)
        .dst_image(second.raw())
        .dst_image_layout(GENERAL);
    // SAFETY: the images are alive and idle.
    unsafe { host.commands.copy_image_to_image(&info.regions(&regions)).unwrap() };
    assert_eq!(host.first_texel(&second), [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(host.save(&second, Aspect::COLOR), RED_BLOCK);
}

#[test]
fn a_zeroed_compressed_image_holds_what_blocks_of_zeros_stand_for() {
    let host = Host::new();
    let [by_queue, by_host] = [(); 2].map(|()| host.image(vk::Format::BC1_RGBA_UNORM_BLOCK, 4, 1));
    let range = by_queue.description().whole_range();
    let barrier = vk::ImageMemoryBarrier2::default().image(by_queue.raw()).subresource_range(range);
    let barriers = [barrier.old_layout(ZERO_INITIALIZED).new_layout(GENERAL)];
    let dependency = vk::DependencyInfo::default().image_memory_barriers(&barriers);
    let transition = vk::HostImageLayoutTransitionInfoEXT::default()
        .image(by_host.raw())
        .subresource_range(range)
        .old_layout(ZERO_INITIALIZED)
        .new_layout(GENERAL);
    // SAFETY: the images are alive, and nothing has written to their memory.
    unsafe {
        host.commands.transition_image_layout(&[transition]).unwrap();
        let record = |commands: &mut Commands| {
            let (device, handle) = commands.raw();
            device.cmd_pipeline_barrier2(handle, &dependency);
        };
        host.gpu.run(record).unwrap();
    }
    for image in [by_queue, by_host] {
        assert_eq!(host.first_texel(&image), [0.0, 0.0, 0.0, 1.0]);
    }
}

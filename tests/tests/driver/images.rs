//! Storage images, texel buffers, and the commands that blit and clear images.

use cranepipe_tests::*;
use vk::Format;

const COLOR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;

fn shader(declarations: &str, body: &str) -> Shader {
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_image_load_formatted : require
        layout(local_size_x = 8, local_size_y = 4) in;
        {declarations}
        void main() {{ ivec2 at = ivec2(gl_GlobalInvocationID); {body} }}"
    );
    glsl(COMPUTE, &source)
}

#[test]
fn shaders_and_blits_convert_texels_alike() {
    let gpu = gpu();
    let copy = shader(
        "layout(binding = 0) readonly uniform image2D source;
        layout(binding = 1) writeonly uniform image2D destination;",
        "imageStore(destination, at, imageLoad(source, at));",
    );
    let mut random = fastrand::Rng::with_seed(5);
    let mut value = || (random.f32() * 2.2 - 1.0) * [1.0, 1.0, 1e-5, 3e4][random.usize(..4)];
    let values: Vec<f32> = (0..16 * 8 * 4).map(|_| value()).collect();
    let floats = ImageDescription::new(Format::R32G32B32A32_SFLOAT, 16, 8);
    let source = gpu.image_with(&floats, &values).unwrap();
    let convert = |source: &Image, description: &ImageDescription| {
        let [shaded, blitted] = [(); 2].map(|()| gpu.image(description).unwrap());
        let views = [source, &shaded].map(|image| image.view().unwrap());
        gpu.dispatch(
            &copy,
            [2, 2, 1],
            &[Binding::storage_image(0, &views[0]), Binding::storage_image(1, &views[1])],
        );
        gpu.run(|commands| commands.blit((source, 0), (&blitted, 0), vk::Filter::NEAREST)).unwrap();
        [shaded, blitted]
    };
    for format in [
        Format::R8_UNORM,
        Format::R8G8_SNORM,
        Format::B8G8R8A8_UNORM,
        Format::R5G6B5_UNORM_PACK16,
        Format::A2B10G10R10_UNORM_PACK32,
        Format::R16G16B16A16_SNORM,
        Format::R16G16_SFLOAT,
        Format::B10G11R11_UFLOAT_PACK32,
    ] {
        let [shaded, blitted] = convert(&source, &ImageDescription { format, ..floats });
        assert_eq!(shaded.read::<u8>().unwrap(), blitted.read::<u8>().unwrap(), "{format:?}");
        let [shaded, blitted] = convert(&shaded, &floats).map(|image| image.read::<f32>().unwrap());
        assert!(shaded.iter().zip(blitted).all(|(a, b)| (a - b).abs() <= 1.2e-7), "{format:?}");
    }
}

#[test]
fn texels_outside_a_view_read_as_zero_and_are_not_written() {
    at_each_width(|| {
        let gpu = gpu();
        let description = ImageDescription {
            view_type: vk::ImageViewType::TYPE_2D_ARRAY,
            layers: 3,
            ..ImageDescription::new(Format::R32_UINT, 3, 2)
        };
        let image = gpu.image_with(&description, &[1u32; 18]).unwrap();
        let middle = description.whole_range().base_array_layer(1).layer_count(1);
        let view = image.view_with(|info| info.subresource_range(middle)).unwrap();
        let total = gpu.buffer_with(&[0u32]).unwrap();
        let add_one = shader(
            "layout(binding = 0, r32ui) uniform uimage2DArray image;
            layout(binding = 1) buffer Total { uint total; };",
            "for (int layer = -1; layer <= 1; layer++) {
                ivec3 place = ivec3(at - 1, layer);
                uint old = imageLoad(image, place).r;
                imageStore(image, place, uvec4(old + 1));
                atomicAdd(total, old + imageAtomicAdd(image, place, 10));
            }",
        );
        gpu.dispatch(
            &add_one,
            [1; 3],
            &[Binding::storage_image(0, &view), Binding::storage_buffer(1, &total)],
        );
        assert_eq!(image.read::<u32>().unwrap(), [[1; 6], [12; 6], [1; 6]].concat());
        assert_eq!(total.read::<u32>(), [6 * (1 + 2)]);
    });
}

#[test]
fn a_texel_buffer_ends_where_its_view_does() {
    let gpu = gpu();
    let buffer = gpu.buffer_with(&[7u8; 256]).unwrap();
    let view = Resource::TexelBuffer(buffer.view_range(Format::R8_UINT, 0, 5).unwrap());
    let number = shader(
        "layout(binding = 0, r8ui) uniform uimageBuffer texels;",
        "if (at.y == 0) imageStore(texels, at.x, imageLoad(texels, at.x) + 10 * imageSize(texels) + at.x);",
    );
    gpu.dispatch(
        &number,
        [1; 3],
        &[Binding::new(0, vk::DescriptorType::STORAGE_TEXEL_BUFFER, view)],
    );
    assert_eq!(buffer.read::<u8>()[..8], [57, 58, 59, 60, 61, 7, 7, 7]);
}

#[test]
fn a_store_clamps_integers_to_their_channels() {
    let gpu = gpu();
    let image = gpu.image(&ImageDescription::new(Format::R8G8B8A8_SINT, 1, 1)).unwrap();
    let store = shader(
        "layout(binding = 0, rgba8i) uniform iimage2D image;",
        "imageStore(image, at, ivec4(128, -129, -5, 70000));",
    );
    gpu.dispatch(&store, [1; 3], &[Binding::storage_image(0, &image.view().unwrap())]);
    assert_eq!(image.read::<i8>().unwrap(), [127, -128, -5, 127]);
}

#[test]
fn mipmaps_average_their_four_texels() {
    let gpu = gpu();
    let mut random = fastrand::Rng::with_seed(9);
    for (format, size) in
        [(Format::R8_UNORM, 1), (Format::R8G8_UNORM, 2), (Format::B8G8R8A8_UNORM, 4)]
    {
        let (width, height) = (516, 260);
        let bytes: Vec<u8> = (0..width * height * size).map(|_| random.u8(..)).collect();
        let description = ImageDescription::new(format, width as u32, height as u32).mipmapped();
        let image = gpu.image_with(&description, &bytes).unwrap();
        gpu.run(|commands| commands.generate_mipmaps(&image)).unwrap();
        for (index, byte) in image.read_level::<u8>(COLOR, 1).unwrap().into_iter().enumerate() {
            let (texel, channel) = (index / size, index % size);
            let corner = texel / (width / 2) * 2 * width + texel % (width / 2) * 2;
            let sum: f32 = [0, 1, width, width + 1]
                .iter()
                .map(|step| f32::from(bytes[(corner + step) * size + channel]))
                .sum();
            assert!((f32::from(byte) - sum / 4.0).abs() <= 0.5, "{format:?} byte {index}");
        }
    }
}

#[test]
fn a_blit_filters_srgb_in_linear_light() {
    let gpu = gpu();
    let description = ImageDescription::new(Format::R8G8B8A8_SRGB, 2, 1).mipmapped();
    let image = gpu.image_with(&description, &[[0u8; 4], [255; 4]]).unwrap();
    gpu.run(|commands| commands.generate_mipmaps(&image)).unwrap();
    assert_eq!(image.read_level::<u8>(COLOR, 1).unwrap(), [188, 188, 188, 128]);
}

#[test]
fn a_clear_reaches_every_level_of_depth_and_stencil() {
    let gpu = gpu();
    let image =
        gpu.image(&ImageDescription::new(Format::D32_SFLOAT_S8_UINT, 900, 5).mipmapped()).unwrap();
    let depth_stencil = vk::ClearDepthStencilValue { depth: 0.25, stencil: 0x1a5 };
    gpu.run(|commands| commands.clear_image(&image, vk::ClearValue { depth_stencil })).unwrap();
    for (level, count) in [(0, 4500), (9, 1)] {
        assert_eq!(
            image.read_level::<f32>(vk::ImageAspectFlags::DEPTH, level).unwrap(),
            vec![0.25; count]
        );
        assert_eq!(
            image.read_level::<u8>(vk::ImageAspectFlags::STENCIL, level).unwrap(),
            vec![0xa5; count]
        );
    }
}

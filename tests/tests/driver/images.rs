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
fn a_32_bit_fetch_of_a_64_bit_texel_gives_its_low_word() {
    let gpu = gpu_without_validation();
    let buffer = gpu.buffer_with(&[0x5_0000_0007u64]).unwrap();
    let results = gpu.buffer_with(&[9u32; 8]).unwrap();
    let view = Resource::TexelBuffer(buffer.view_range(Format::R64_UINT, 0, 8).unwrap());
    let fetch = shader(
        "layout(binding = 0) uniform usamplerBuffer texels;
        layout(binding = 1) buffer Results { uvec4 results[]; };",
        "if (at.y == 0 && at.x < 2) results[at.x] = texelFetch(texels, at.x);",
    );
    let bindings = [
        Binding::new(0, vk::DescriptorType::UNIFORM_TEXEL_BUFFER, view),
        Binding::storage_buffer(1, &results),
    ];
    gpu.dispatch(&fetch, [1; 3], &bindings);
    assert_eq!(results.read::<u32>(), [7, 0, 0, 1, 0, 0, 0, 1]);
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

#[test]
fn null_descriptors_read_as_zero_and_have_no_size() {
    let gpu = gpu();
    let results = gpu.buffer_with(&[9u32; 6]).unwrap();
    let declarations = "layout(binding = 0) buffer Results { uint results[]; };
        layout(binding = 1) buffer Absent { uint absent[]; };
        layout(binding = 2, r32ui) uniform uimage2D image;
        layout(binding = 3) uniform usamplerBuffer texels;";
    let body = "if (at != ivec2(0)) return;
        absent[0] = 1;
        imageStore(image, at, uvec4(1));
        results[0] = absent[0];
        results[1] = absent.length();
        results[2] = imageLoad(image, at).r;
        results[3] = imageSize(image).x;
        results[4] = texelFetch(texels, 0).r;
        results[5] = textureSize(texels);";
    let bindings = [
        Binding::storage_buffer(0, &results),
        Binding::new(1, vk::DescriptorType::STORAGE_BUFFER, Resource::Null),
        Binding::new(2, vk::DescriptorType::STORAGE_IMAGE, Resource::Null),
        Binding::new(3, vk::DescriptorType::UNIFORM_TEXEL_BUFFER, Resource::Null),
    ];
    gpu.dispatch(&shader(declarations, body), [1; 3], &bindings);
    assert_eq!(results.read::<u32>(), [0; 6]);
}

#[test]
fn narrow_range_bt709_planes_are_converted_to_rgb() {
    let gpu = gpu();
    let format = Format::G8_B8_R8_3PLANE_444_UNORM;
    let description = ImageDescription {
        usage: vk::ImageUsageFlags::SAMPLED,
        ..ImageDescription::new(format, 8, 4)
    };
    let mut random = fastrand::Rng::with_seed(709);
    let planes = [(); 3].map(|()| [(); 32].map(|()| random.u8(16..=235)));
    let image = gpu.image(&description).unwrap();
    for (index, plane) in planes.iter().enumerate() {
        let aspect =
            vk::ImageAspectFlags::from_raw(vk::ImageAspectFlags::PLANE_0.as_raw() << index);
        image.write_level(aspect, 0, plane).unwrap();
    }
    let info = vk::SamplerYcbcrConversionCreateInfo::default()
        .format(format)
        .ycbcr_model(vk::SamplerYcbcrModelConversion::YCBCR_709)
        .ycbcr_range(vk::SamplerYcbcrRange::ITU_NARROW);
    // SAFETY: the handle is new, and this is its destructor.
    let conversion = unsafe {
        let handle = gpu.raw().create_sampler_ycbcr_conversion(&info, None).unwrap();
        gpu.own(handle, ash::Device::destroy_sampler_ycbcr_conversion)
    };
    let mut link = vk::SamplerYcbcrConversionInfo::default().conversion(conversion.raw());
    let view = image.view_with(|info| info.push_next(&mut link)).unwrap();
    let edge = vk::SamplerAddressMode::CLAMP_TO_EDGE;
    let info = vk::SamplerCreateInfo::default()
        .address_mode_u(edge)
        .address_mode_v(edge)
        .address_mode_w(edge);
    let sampler = gpu.sampler(&info.push_next(&mut link)).unwrap();
    let colors = gpu.buffer(32 * 16).unwrap();
    let texture = Binding {
        immutable_samplers: vec![sampler.clone()],
        ..Binding::texture(0, &view, &sampler)
    };
    let declarations = "layout(binding = 0) uniform sampler2D video;
        layout(binding = 1) buffer Colors { vec4 colors[]; };";
    let body = "colors[at.y * 8 + at.x] = textureLod(video, (at + 0.5) / vec2(8, 4), 0);";
    gpu.dispatch(
        &shader(declarations, body),
        [1; 3],
        &[texture, Binding::storage_buffer(1, &colors)],
    );
    for (index, color) in colors.read::<[f32; 4]>().into_iter().enumerate() {
        let luma = (f32::from(planes[0][index]) - 16.0) / 219.0;
        let [blue, red] = [1, 2].map(|plane| (f32::from(planes[plane][index]) - 128.0) / 224.0);
        let expected =
            [luma + 1.5748 * red, luma - 0.18732 * blue - 0.46812 * red, luma + 1.8556 * blue, 1.0];
        let is_near = color.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4);
        assert!(is_near, "{color:?} is not {expected:?}");
    }
}

#[test]
fn a_resolve_averages_the_samples_of_its_region_alone() {
    let gpu = gpu();
    let plain = ImageDescription::new(Format::R32_SFLOAT, 9, 7);
    let samples = vk::SampleCountFlags::TYPE_4;
    let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
    let source = gpu.image(&ImageDescription { samples, usage, ..plain }).unwrap();
    let pass = gpu.pass(&[Attachment::clear(&source.view().unwrap(), [0.0; 4])], None).unwrap();
    let text = "#version 450
        layout(location = 0) out float result;
        void main() { result = floor(gl_FragCoord.x) + 10 * floor(gl_FragCoord.y) + 100 * gl_SampleID; }";
    let shaders = [glsl(VERTEX, FULL_SCREEN_VERTEX), glsl(FRAGMENT, text)];
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], &GraphicsState::new(&pass)).unwrap();
    let target = gpu.image_with(&plain, &[-1.0f32; 9 * 7]).unwrap();
    let region = vk::ImageResolve {
        src_subresource: plain.level_layers(COLOR, 0),
        src_offset: vk::Offset3D { x: 3, y: 1, z: 0 },
        dst_subresource: plain.level_layers(COLOR, 0),
        dst_offset: vk::Offset3D { x: 1, y: 2, z: 0 },
        extent: vk::Extent3D { width: 5, height: 4, depth: 1 },
    };
    gpu.run(|commands| {
        commands.render(&pass, |commands| {
            commands.bind(&pipeline, &[]);
            commands.draw(0..3, 0..1);
        });
        let (from, to) =
            (vk::ImageLayout::TRANSFER_SRC_OPTIMAL, vk::ImageLayout::TRANSFER_DST_OPTIMAL);
        // SAFETY: the command buffer is recording, and both images outlive it.
        commands.in_layouts(
            &[(&source, 0..1, from), (&target, 0..1, to)],
            |device, handle| unsafe {
                device.cmd_resolve_image(handle, source.raw(), from, target.raw(), to, &[region])
            },
        );
    })
    .unwrap();
    for (x, y, value) in Picture::<f32>::read(&target).enumerate() {
        let is_inside = (1..6).contains(&x) && (2..6).contains(&y);
        let expected = if is_inside { (x + 2 + 10 * (y - 1) + 150) as f32 } else { -1.0 };
        assert_eq!(value, expected, "at ({x}, {y})");
    }
}

//! Views that hide levels or slices, cubes with seams, and attachments of three words.

use cranepipe_tests::*;

use crate::tuning::{TUNED_COMPUTE, assert_tuning_keeps_the_bits};

const FORMAT: vk::Format = vk::Format::R32_SFLOAT;

/// The first `count` of `results`, after a shader of these declarations and statements has run.
fn evaluate(gpu: &TestGpu, mut bindings: Vec<Binding>, count: usize, body: &str) -> Vec<f32> {
    let text =
        format!("#version 450\nlayout(binding = 9) buffer Results {{ float results[]; }};\n{body}");
    let results = gpu.buffer(4 * count).unwrap();
    bindings.push(Binding::storage_buffer(9, &results));
    for _ in 0..2 {
        gpu.dispatch(&glsl(COMPUTE, &text), [1; 3], &bindings);
    }
    results.read()
}

#[test]
fn a_view_hides_the_levels_below_its_minimum() {
    assert_tuning_keeps_the_bits(&[TUNED_COMPUTE], || {
        let gpu = gpu();
        let image = gpu.image(&ImageDescription::new(FORMAT, 16, 16).mipmapped()).unwrap();
        for level in 0..5 {
            let texels = vec![10.0 * level as f32; 256 >> (2 * level)];
            image.write_level(vk::ImageAspectFlags::COLOR, level, &texels).unwrap();
        }
        let mut clamp = vk::ImageViewMinLodCreateInfoEXT::default().min_lod(2.25);
        let whole = image.description().whole_range();
        let range = whole.base_mip_level(1).level_count(4);
        let view =
            image.view_with(|info| info.subresource_range(range).push_next(&mut clamp)).unwrap();
        let linear =
            gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT).unwrap();
        let magnifying = gpu.sampler(&vk::SamplerCreateInfo::default()).unwrap();
        let bindings =
            vec![Binding::texture(0, &view, &linear), Binding::texture(1, &view, &magnifying)];
        let body = "layout(binding = 0) uniform sampler2D linear;
            layout(binding = 1) uniform sampler2D magnifying;
            void main() {
                results[0] = textureLod(linear, vec2(0.5), 0).x;
                results[1] = textureLod(linear, vec2(0.5), 2.5).x;
                results[2] = textureLod(magnifying, vec2(0.5), 3).x;
                results[3] = texelFetch(linear, ivec2(0), 0).x;
                results[4] = texelFetch(linear, ivec2(0), 1).x;
                results[5] = textureGather(linear, vec2(0.5), 0).x;
                results[6] = textureGather(linear, vec2(0.5), 3).x;
            }";
        let results = evaluate(&gpu, bindings, 7, body);
        assert_eq!(results, [22.5, 35.0, 20.0, 0.0, 20.0, 0.0, 1.0]);
        bytemuck::cast_slice(&results).to_vec()
    });
}

#[test]
fn a_cube_with_seams_wraps_within_each_face() {
    use vk::SamplerAddressMode as Mode;
    let gpu = gpu();
    let description = ImageDescription {
        view_type: vk::ImageViewType::CUBE,
        layers: 6,
        ..ImageDescription::new(FORMAT, 2, 2)
    };
    // The columns of face n hold 100 n and 100 n + 20.
    let texels: Vec<f32> = (0..24).map(|index| (index / 4 * 100 + index % 2 * 20) as f32).collect();
    let view = gpu.image_with(&description, &texels).unwrap().view().unwrap();
    let body = "layout(binding = 0) uniform samplerCube cube;
        void main() { results[0] = textureLod(cube, vec3(1, 0, 1), 0).x; }";
    let sample = |flags, mode| {
        let info = vk::SamplerCreateInfo::default().flags(flags).mag_filter(vk::Filter::LINEAR);
        let sampler = gpu.sampler(&info.address_mode_u(mode)).unwrap();
        evaluate(&gpu, vec![Binding::texture(0, &view, &sampler)], 1, body)[0]
    };
    // The direction is at the right edge of +z, which meets the left edge of +x.
    let seams = vk::SamplerCreateFlags::NON_SEAMLESS_CUBE_MAP_EXT;
    assert_eq!(sample(vk::SamplerCreateFlags::empty(), Mode::REPEAT), (420.0 + 0.0) / 2.0);
    assert_eq!(sample(seams, Mode::REPEAT), (420.0 + 400.0) / 2.0);
    assert_eq!(sample(seams, Mode::CLAMP_TO_EDGE), 420.0);
}

#[test]
fn a_sliced_view_stores_to_its_slices_and_samples_the_whole_volume() {
    // The extension is newer than the layer.
    let extensions = vec![ash::ext::image_sliced_view_of_3d::NAME.into()];
    let gpu = gpu_with(Options { extensions, ..Options::default() });
    let description = ImageDescription {
        view_type: vk::ImageViewType::TYPE_3D,
        extent: [1, 1, 5],
        ..ImageDescription::new(FORMAT, 1, 1)
    };
    let image = gpu.image_with(&description, &[1.0f32, 2.0, 3.0, 4.0, 5.0]).unwrap();
    let mut slices = vk::ImageViewSlicedCreateInfoEXT::default().slice_offset(2).slice_count(2);
    let view = image.view_with(|info| info.push_next(&mut slices)).unwrap();
    let sampler = gpu.sampler(&vk::SamplerCreateInfo::default()).unwrap();
    let bindings = vec![Binding::storage_image(0, &view), Binding::texture(1, &view, &sampler)];
    let body = "layout(binding = 0, r32f) uniform image3D slices;
        layout(binding = 1) uniform sampler3D volume;
        void main() {
            results[0] = imageSize(slices).z;
            results[1] = textureSize(volume, 0).z;
            results[2] = texelFetch(volume, ivec3(0), 0).x;
            for (int z = -1; z < 3; z++) imageStore(slices, ivec3(0, 0, z), vec4(10 + z));
        }";
    assert_eq!(evaluate(&gpu, bindings, 3, body), [2.0, 5.0, 1.0]);
    assert_eq!(image.read::<f32>().unwrap(), [1.0, 2.0, 10.0, 11.0, 5.0]);
}

#[test]
fn three_words_are_blended_and_resolved() {
    // Wider than the run of texels that a resolve takes at a time.
    const WIDTH: u32 = 300;
    let gpu = gpu();
    let single = ImageDescription::new(vk::Format::R32G32B32_SFLOAT, WIDTH, 3);
    let samples =
        gpu.image(&ImageDescription { samples: vk::SampleCountFlags::TYPE_4, ..single }).unwrap();
    let [by_pass, by_command] = [(); 2].map(|()| gpu.image(&single).unwrap());
    let attachment = Attachment::clear(&samples.view().unwrap(), [1.0, 2.0, 3.0, 0.0]);
    let pass = gpu.pass(&[attachment.resolved_to(&by_pass.view().unwrap())], None).unwrap();
    let text = "#version 450
        layout(location = 0) out vec3 color;
        void main() {
            color = vec3(4 * floor(gl_FragCoord.xy), 8);
            gl_SampleMask[0] = 2;
        }";
    let shaders = [glsl(VERTEX, FULL_SCREEN_VERTEX), glsl(FRAGMENT, text)];
    let state = GraphicsState::new(&pass).blend(vk::BlendFactor::ONE, vk::BlendFactor::ONE);
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], &state).unwrap();
    let layers = single.level_layers(vk::ImageAspectFlags::COLOR, 0);
    let region = vk::ImageResolve::default()
        .src_subresource(layers)
        .dst_subresource(layers)
        .extent(single.level_extent(0));
    gpu.run(|commands| {
        commands.render(&pass, |commands| {
            commands.bind(&pipeline, &[]);
            commands.draw(0..3, 0..1);
        });
        let source = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
        let target = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
        let uses = [(&samples, 0..1, source), (&by_command, 0..1, target)];
        // SAFETY: the command buffer is recording, and the images outlive it.
        commands.in_layouts(&uses, |device, commands| unsafe {
            device.cmd_resolve_image(
                commands,
                samples.raw(),
                source,
                by_command.raw(),
                target,
                &[region],
            );
        });
    })
    .unwrap();
    for image in [by_pass, by_command] {
        for (x, y, pixel) in Picture::<[f32; 3]>::read(&image).enumerate() {
            assert_eq!(pixel, [1.0 + x as f32, 2.0 + y as f32, 5.0]);
        }
    }
}

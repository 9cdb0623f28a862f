//! Attachments whose texels are three words, which is no power of two.

use cranepipe_tests::*;

#[test]
fn three_floats_are_blended_stored_and_resolved_both_ways() {
    // Wider than a tile, and than one run of a resolve.
    const WIDTH: u32 = 201;
    let gpu = gpu();
    let plain = ImageDescription::new(vk::Format::R32G32B32_SFLOAT, WIDTH, 3);
    let samples = vk::SampleCountFlags::TYPE_4;
    let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT;
    let drawn = gpu.image(&ImageDescription { samples, usage, ..plain }).unwrap();
    let [by_pass, by_command] = [(); 2].map(|()| gpu.image(&plain).unwrap());
    let attachment = Attachment::clear(&drawn.view().unwrap(), [1000.0, 2000.0, 3000.0, 0.0]);
    let pass = gpu.pass(&[attachment.resolved_to(&by_pass.view().unwrap())], None).unwrap();
    let text = "#version 450
        layout(location = 0) out vec4 color;
        void main() { color = vec4(floor(gl_FragCoord.xy), gl_SampleID, 1); }";
    let shaders = [glsl(VERTEX, FULL_SCREEN_VERTEX), glsl(FRAGMENT, text)];
    let state = GraphicsState::new(&pass).blend(vk::BlendFactor::ONE, vk::BlendFactor::DST_ALPHA);
    let pipeline = gpu.graphics_pipeline(&pass, &shaders, &[], &state).unwrap();
    let layers = plain.level_layers(vk::ImageAspectFlags::COLOR, 0);
    let regions = [vk::ImageResolve::default()
        .src_subresource(layers)
        .dst_subresource(layers)
        .extent(plain.level_extent(0))];
    let record = |commands: &mut Commands| {
        commands.render(&pass, |commands| {
            commands.bind(&pipeline, &[]);
            commands.draw(0..3, 0..1);
        });
        let from = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
        let to = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
        commands.in_layouts(&[(&drawn, 0..1, from), (&by_command, 0..1, to)], |device, handle| {
            // SAFETY: the command buffer is recording, and both images outlive it.
            unsafe {
                device.cmd_resolve_image(handle, drawn.raw(), from, by_command.raw(), to, &regions)
            }
        });
    };
    gpu.run(record).unwrap();
    for image in [by_pass, by_command] {
        for (x, y, color) in Picture::<[f32; 3]>::read(&image).enumerate() {
            assert_eq!(color, [1000.0 + x as f32, 2000.0 + y as f32, 3001.5], "at ({x}, {y})");
        }
    }
}

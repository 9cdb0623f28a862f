//! Commands that touch the same memory with no barrier or semaphore between them.

use super::*;

const COPY: &str = "layout(local_size_x = 16) in;
layout(binding = 0) readonly buffer Source { uint words[]; } source;
layout(binding = 1) writeonly buffer Target { uint words[]; } target;
void main() {
    target.words[gl_LocalInvocationIndex] = source.words[gl_LocalInvocationIndex]; // FAULT
}";

fn buffers<const COUNT: usize>(gpu: &Gpu) -> [Buffer; COUNT] {
    std::array::from_fn(|_| gpu.buffer_with(&[1u32; 16]).unwrap())
}

fn copy_by_shader(gpu: &Gpu, commands: &mut Commands, source: &Buffer, target: &Buffer) {
    let bindings = [Binding::storage_buffer(0, source), Binding::storage_buffer(1, target)];
    let set = gpu.descriptor_set(&bindings).unwrap();
    commands.bind(&gpu.compute_pipeline(&with_lines(COMPUTE, COPY), &[&set]).unwrap(), &[&set]);
    commands.dispatch([1; 3]);
}

/// Records the commands with their barriers, which must raise nothing, and then without.
fn report_without_barriers(record: impl Fn(&TestGpu, &mut Commands)) -> String {
    let stderr = in_child(checked(), || {
        let gpu = fragile_gpu();
        gpu.run(|commands| record(&gpu, commands)).unwrap();
        eprintln!("WITHOUT");
        gpu.run(|commands| commands.without_barriers(|commands| record(&gpu, commands))).unwrap();
    });
    assert!(stderr.starts_with("WITHOUT"), "{stderr}");
    let [report] = reports(&stderr)[..] else { panic!("expected one report:\n{stderr}") };
    assert!(report.contains("missing barrier") && report.ends_with("[hazard]"), "{report}");
    report.into()
}

#[track_caller]
fn assert_has(report: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(report.contains(phrase), "{phrase:?} is missing from: {report}");
    }
}

#[test]
fn a_dispatch_that_reads_an_earlier_ones_result_needs_a_barrier() {
    let report = report_without_barriers(|gpu, commands| {
        let [first, second, third] = buffers(gpu);
        copy_by_shader(gpu, commands, &first, &second);
        copy_by_shader(gpu, commands, &second, &third);
    });
    assert!(report.starts_with(&format!("{FILE}:{}: ", planted_line(COPY))), "{report}");
    let phrases =
        ["read at byte 0 of `source`", "command 1) after a write by the dispatch", "command 0)"];
    assert_has(&report, &phrases);
}

#[test]
fn a_transfer_that_overwrites_what_a_dispatch_reads_needs_a_barrier() {
    let report = report_without_barriers(|gpu, commands| {
        let [source, target] = buffers(gpu);
        copy_by_shader(gpu, commands, &source, &target);
        commands.fill_buffer(&source, 0);
    });
    assert_has(&report, &["a write in vkCmdFillBuffer", "after a read by the dispatch"]);
}

#[test]
fn a_barrier_after_two_commands_does_not_part_them() {
    let stderr = in_child(checked(), || {
        let gpu = fragile_gpu();
        let [source, target] = buffers(&gpu);
        let record = |commands: &mut Commands| {
            commands.without_barriers(|commands| commands.fill_buffer(&source, 0));
            copy_by_shader(&gpu, commands, &source, &target);
        };
        gpu.run(record).unwrap();
    });
    assert_one_report(COPY, &stderr, &["missing barrier", "after a write by vkCmdFillBuffer"]);
}

fn cleared_target(gpu: &Gpu) -> (Image, Pass) {
    let image = gpu.image(&ImageDescription::new(vk::Format::R8G8B8A8_UNORM, 4, 4)).unwrap();
    let pass = gpu.pass(&[Attachment::clear(&image.view().unwrap(), [0.5; 4])], None).unwrap();
    (image, pass)
}

#[test]
fn a_read_back_needs_a_barrier_after_its_render_pass() {
    let report = report_without_barriers(|gpu, commands| {
        let (image, pass) = cleared_target(gpu);
        let [pixels] = buffers(gpu);
        commands.render(&pass, |_| {});
        commands.keep(&pixels);
        let layer = vk::ImageSubresourceLayers::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .layer_count(1);
        let regions = [vk::BufferImageCopy::default()
            .image_subresource(layer)
            .image_extent(pass.extent().into())];
        let layout = vk::ImageLayout::GENERAL;
        // The harness's own copy changes the layout, which is a barrier too.
        let (device, handle) = commands.raw();
        // SAFETY: the command buffer is recording, and keeps the buffer and the image.
        unsafe {
            device.cmd_copy_image_to_buffer(handle, image.raw(), layout, pixels.raw(), &regions)
        };
    });
    assert_has(&report, &["a read in vkCmdCopyImageToBuffer", "after a write by the render pass"]);
}

#[test]
fn sampling_what_was_just_drawn_needs_a_barrier() {
    let text = "layout(binding = 0) uniform sampler2D picture;
    layout(binding = 1) buffer Result { vec4 result; };
    void main() { result = textureLod(picture, vec2(0.5), 0.0); }";
    let report = report_without_barriers(|gpu, commands| {
        let (image, pass) = cleared_target(gpu);
        let [result] = buffers(gpu);
        let sampler =
            gpu.simple_sampler(vk::Filter::LINEAR, vk::SamplerAddressMode::REPEAT).unwrap();
        let texture = Binding::texture(0, &image.view().unwrap(), &sampler);
        let set = gpu.descriptor_set(&[texture, Binding::storage_buffer(1, &result)]).unwrap();
        commands.render(&pass, |_| {});
        commands.bind(&gpu.compute_pipeline(&with_lines(COMPUTE, text), &[&set]).unwrap(), &[&set]);
        commands.dispatch([1; 3]);
    });
    assert_has(&report, &["planted.glsl:3: ", "this sampling of `picture`", "by the render pass"]);
}

#[test]
fn commands_on_different_bytes_of_one_buffer_need_no_barrier() {
    let stderr = in_child(checked(), || {
        let gpu = fragile_gpu();
        let [source, target] = buffers(&gpu);
        let copy_each_byte = |commands: &mut Commands| {
            for offset in 0..16 {
                let region = vk::BufferCopy { src_offset: 0, dst_offset: 3 * offset, size: 3 };
                let (device, handle) = commands.raw();
                // SAFETY: the command buffer is recording, and the buffers outlive it.
                unsafe { device.cmd_copy_buffer(handle, source.raw(), target.raw(), &[region]) };
            }
        };
        gpu.run(copy_each_byte).unwrap();
    });
    assert_eq!(reports(&stderr), [""; 0]);
}

#[derive(Clone, Copy)]
enum Ordering {
    Semaphore,
    WaitOnHost,
    /// Only the barriers of each queue.
    Nothing,
}

/// Copies a buffer on one queue, and overwrites it on another.
fn use_two_queues(gpu: &Gpu, ordering: Ordering) {
    let [source, target] = buffers(gpu);
    let fill = gpu.record(|commands| commands.fill_buffer(&source, 5)).unwrap();
    let copy = gpu.record(|commands| commands.copy_buffer(&source, &target)).unwrap();
    let device = gpu.raw();
    let command_buffers = [[copy.raw()], [fill.raw()]];
    let [mut first, mut second] = command_buffers
        .each_ref()
        .map(|buffers| vk::SubmitInfo::default().command_buffers(buffers));
    // SAFETY: the driver hands out all its queues, and the work ends before anything is destroyed.
    unsafe {
        let queues = [0, 1].map(|index| device.get_device_queue(0, index));
        let semaphore = [device.create_semaphore(&Default::default(), None).unwrap()];
        let stages = [vk::PipelineStageFlags::ALL_COMMANDS];
        if let Ordering::Semaphore = ordering {
            first = first.signal_semaphores(&semaphore);
            second = second.wait_semaphores(&semaphore).wait_dst_stage_mask(&stages);
        }
        device.queue_submit(queues[0], &[first], vk::Fence::null()).unwrap();
        if let Ordering::WaitOnHost = ordering {
            device.queue_wait_idle(queues[0]).unwrap();
        }
        device.queue_submit(queues[1], &[second], vk::Fence::null()).unwrap();
        device.device_wait_idle().unwrap();
        device.destroy_semaphore(semaphore[0], None);
    }
}

#[test]
fn work_on_two_queues_needs_a_semaphore_or_a_wait_on_the_host() {
    let stderr = in_child(checked(), || {
        let gpu = fragile_gpu();
        use_two_queues(&gpu, Ordering::Semaphore);
        use_two_queues(&gpu, Ordering::WaitOnHost);
        eprintln!("WITHOUT");
        use_two_queues(&gpu, Ordering::Nothing);
    });
    assert!(stderr.starts_with("WITHOUT"), "{stderr}");
    assert_has(
        &stderr,
        &["missing semaphore", "vkCmdFillBuffer (queue 1,", "vkCmdCopyBuffer (queue 0,"],
    );
}

//! Render passes of several subpasses and views, which the driver lowers to dynamic rendering.

use super::*;

#[test]
fn each_view_is_cleared_by_the_first_subpass_that_uses_it_and_by_no_other() {
    let gpu = gpu();
    let device = gpu.raw();
    let format = vk::Format::R32_UINT;
    let view_type = vk::ImageViewType::TYPE_2D_ARRAY;
    let description =
        ImageDescription { view_type, layers: 3, ..ImageDescription::new(format, 1, 1) };
    let image = gpu.image_with(&description, &[9u32; 3]).unwrap();
    let view = image.view().unwrap();
    let general = vk::ImageLayout::GENERAL;
    let attachments = [vk::AttachmentDescription2::default()
        .format(format)
        .samples(vk::SampleCountFlags::TYPE_1)
        .load_op(vk::AttachmentLoadOp::CLEAR)
        .initial_layout(general)
        .final_layout(general)];
    let colors = [vk::AttachmentReference2::default().layout(general)];
    let subpasses = [0b001, 0b011]
        .map(|mask| vk::SubpassDescription2::default().view_mask(mask).color_attachments(&colors));
    let all = vk::PipelineStageFlags::ALL_GRAPHICS;
    let order =
        [vk::SubpassDependency2::default().dst_subpass(1).src_stage_mask(all).dst_stage_mask(all)];
    let value = |value| vk::ClearValue { color: vk::ClearColorValue { uint32: [value; 4] } };
    let area = vk::Rect2D::from(vk::Extent2D { width: 1, height: 1 });
    // SAFETY: each handle is owned until the work is done.
    unsafe {
        let info = vk::RenderPassCreateInfo2::default()
            .attachments(&attachments)
            .subpasses(&subpasses)
            .dependencies(&order);
        let pass = gpu.own(
            device.create_render_pass2(&info, None).unwrap(),
            ash::Device::destroy_render_pass,
        );
        let views = [view.raw()];
        let clear_values = [value(1)];
        let info = vk::FramebufferCreateInfo::default().render_pass(pass.raw()).attachments(&views);
        let framebuffer =
            device.create_framebuffer(&info.width(1).height(1).layers(1), None).unwrap();
        let framebuffer = gpu.own(framebuffer, ash::Device::destroy_framebuffer);
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(pass.raw())
            .framebuffer(framebuffer.raw());
        gpu.run(|commands| {
            let handle = commands.raw().1;
            let inline = vk::SubpassContents::INLINE;
            device.cmd_begin_render_pass(
                handle,
                &begin.render_area(area).clear_values(&clear_values),
                inline,
            );
            let clear = vk::ClearAttachment::default().aspect_mask(vk::ImageAspectFlags::COLOR);
            let rect = vk::ClearRect::default().rect(area).layer_count(1);
            device.cmd_clear_attachments(handle, &[clear.clear_value(value(2))], &[rect]);
            device.cmd_next_subpass(handle, inline);
            device.cmd_end_render_pass(handle);
            commands.barrier();
        })
        .unwrap();
    }
    assert_eq!(image.read::<u32>().unwrap(), [2, 1, 9]);
}

#[test]
fn the_render_area_of_the_device_overrides_the_common_one() {
    let gpu = gpu_without_validation();
    let device = gpu.raw();
    let description = ImageDescription::new(vk::Format::R32_UINT, 4, 1);
    let image = gpu.image_with(&description, &[9u32; 4]).unwrap();
    let view = image.view().unwrap();
    let pass = gpu.pass(&[Attachment::clear(&view, [0.0; 4])], None).unwrap();
    let pixel = |x| vk::Rect2D {
        offset: vk::Offset2D { x, y: 0 },
        extent: vk::Extent2D { width: 1, height: 1 },
    };
    let areas = [pixel(1), pixel(3)];
    let [mut first, mut second] = [&areas[..1], &areas[1..]].map(|area| {
        vk::DeviceGroupRenderPassBeginInfo::default().device_mask(1).device_render_areas(area)
    });
    let value = |value| vk::ClearValue { color: vk::ClearColorValue { uint32: [value; 4] } };
    let views = [view.raw()];
    let clear_values = [value(1)];
    let colors = [vk::RenderingAttachmentInfo::default()
        .image_view(view.raw())
        .image_layout(vk::ImageLayout::GENERAL)
        .load_op(vk::AttachmentLoadOp::CLEAR)
        .clear_value(value(2))];
    // SAFETY: each handle is owned until the work is done.
    unsafe {
        let info = vk::FramebufferCreateInfo::default().render_pass(pass.raw()).attachments(&views);
        let framebuffer = device.create_framebuffer(&info.width(4).height(1).layers(1), None);
        let framebuffer = gpu.own(framebuffer.unwrap(), ash::Device::destroy_framebuffer);
        let begin = vk::RenderPassBeginInfo::default()
            .render_pass(pass.raw())
            .framebuffer(framebuffer.raw())
            .render_area(pixel(0))
            .clear_values(&clear_values)
            .push_next(&mut first);
        let rendering = vk::RenderingInfo::default()
            .layer_count(1)
            .color_attachments(&colors)
            .push_next(&mut second);
        gpu.run(|commands| {
            let handle = commands.raw().1;
            device.cmd_begin_render_pass(handle, &begin, vk::SubpassContents::INLINE);
            device.cmd_end_render_pass(handle);
            device.cmd_begin_rendering(handle, &rendering);
            device.cmd_end_rendering(handle);
            commands.barrier();
        })
        .unwrap();
    }
    assert_eq!(image.read::<u32>().unwrap(), [9, 1, 9, 2]);
}

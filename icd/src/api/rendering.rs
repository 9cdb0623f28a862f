//! Records the beginning and end of render passes, and clears within them.

use std::ffi::c_void;

use ash::vk::{self, ImageAspectFlags as Aspect};
use cranepipe_device::{CommandBuffer, PassInstance, clear_value};
use cranepipe_draw::{
    Attachment, AttachmentClear, ClearTarget, ColorLocations, MAX_COLOR_ATTACHMENTS, Rendering,
};

use crate::boundary::AsIs;
use crate::handle::Handle;
use crate::pointers::{array, find};

/// An area that is given for the group's one device overrides the common one.
unsafe fn render_area(common: vk::Rect2D, next: *const c_void) -> vk::Rect2D {
    let Some(group) = find::<vk::DeviceGroupRenderPassBeginInfo>(next) else { return common };
    let areas = array(group.p_device_render_areas, group.device_render_area_count);
    areas.first().copied().unwrap_or(common)
}

/// As [`Rendering::implicit_samples`].
pub unsafe fn implicit_samples(next: *const c_void) -> u32 {
    find::<vk::MultisampledRenderToSingleSampledInfoEXT>(next)
        .filter(|info| info.multisampled_render_to_single_sampled_enable != vk::FALSE)
        .map_or(0, |info| info.rasterization_samples.as_raw())
}

pub unsafe fn color_locations(info: &vk::RenderingAttachmentLocationInfoKHR<'_>) -> ColorLocations {
    let mut locations = ColorLocations::default();
    let given = array(info.p_color_attachment_locations, info.color_attachment_count);
    for (location, &given) in locations.0.iter_mut().zip(given) {
        *location = (given < MAX_COLOR_ATTACHMENTS as u32).then_some(given as u8);
    }
    locations
}

/// A pipeline has the same locations of its own, so only shader objects go by these.
pub unsafe fn set_color_locations(
    commands: &mut CommandBuffer,
    info: &vk::RenderingAttachmentLocationInfoKHR<'_>,
) {
    commands.set_color_locations(color_locations(info));
}

/// Shaders find input attachments through their descriptors, so the indices are not needed.
pub fn set_input_indices(
    _: vk::CommandBuffer,
    _: *const vk::RenderingInputAttachmentIndexInfoKHR<'_>,
) {
}

pub unsafe fn begin_render_pass<Contents>(
    commands: &mut CommandBuffer,
    info: &vk::RenderPassBeginInfo<'_>,
    _: AsIs<Contents>,
) {
    let framebuffer = info.framebuffer.get();
    let views = match find::<vk::RenderPassAttachmentBeginInfo>(info.p_next) {
        Some(imageless) if imageless.attachment_count > 0 => {
            let views = array(imageless.p_attachments, imageless.attachment_count).iter();
            views.map(|view| view.try_get().cloned()).collect()
        }
        _ => framebuffer.views.clone(),
    };
    let pass = info.render_pass.get().clone();
    // The array may be any pointer at all where no attachment is cleared.
    let clear_values =
        array(info.p_clear_values, info.clear_value_count.min(pass.clear_value_count()));
    commands.begin_subpass(PassInstance {
        pass,
        views,
        clear_values: clear_values.iter().map(|value| value.color.uint32).collect(),
        area: render_area(info.render_area, info.p_next),
        layers: framebuffer.layers,
        subpass: 0,
    });
}

pub fn next_subpass(commands: &mut CommandBuffer, _: vk::SubpassContents) {
    commands.next_subpass();
}

pub fn next_subpass2(
    commands: &mut CommandBuffer,
    _: *const vk::SubpassBeginInfo<'_>,
    _: *const vk::SubpassEndInfo<'_>,
) {
    commands.next_subpass();
}

pub fn end_render_pass2(commands: &mut CommandBuffer, _: *const vk::SubpassEndInfo<'_>) {
    commands.end_render_pass();
}

/// A rendering that is suspended stores without resolving, and one that resumes loads.
pub unsafe fn begin_rendering(commands: &mut CommandBuffer, info: &vk::RenderingInfo<'_>) {
    let resumes = info.flags.contains(vk::RenderingFlags::RESUMING);
    let suspends = info.flags.contains(vk::RenderingFlags::SUSPENDING);
    let attachment = |info: &vk::RenderingAttachmentInfo<'_>, aspect| {
        let view = info.image_view.try_get()?.clone();
        let clears = !resumes && info.load_op == vk::AttachmentLoadOp::CLEAR;
        let resolves = !suspends && !info.resolve_mode.is_empty();
        let target = resolves.then(|| info.resolve_image_view.try_get()).flatten();
        Some(Attachment {
            view,
            clear: clears.then(|| clear_value(info.clear_value.color.uint32, aspect)),
            store: suspends || info.store_op != vk::AttachmentStoreOp::DONT_CARE,
            resolve: target.cloned(),
            resolve_mode: info.resolve_mode,
        })
    };
    let colors = array(info.p_color_attachments, info.color_attachment_count);
    commands.begin_rendering(Rendering {
        area: render_area(info.render_area, info.p_next),
        layers: info.layer_count,
        view_mask: info.view_mask,
        implicit_samples: implicit_samples(info.p_next),
        colors: colors.iter().map(|info| attachment(info, Aspect::COLOR)).collect(),
        depth: info.p_depth_attachment.as_ref().and_then(|info| attachment(info, Aspect::DEPTH)),
        stencil: info
            .p_stencil_attachment
            .as_ref()
            .and_then(|info| attachment(info, Aspect::STENCIL)),
    });
}

pub unsafe fn clear_attachments(
    commands: &mut CommandBuffer,
    count: u32,
    attachments: *const vk::ClearAttachment,
    rect_count: u32,
    rects: *const vk::ClearRect,
) {
    for attachment in array(attachments, count) {
        let targets = [
            (Aspect::COLOR, ClearTarget::Color(attachment.color_attachment)),
            (Aspect::DEPTH, ClearTarget::Depth),
            (Aspect::STENCIL, ClearTarget::Stencil),
        ];
        for (aspect, target) in
            targets.into_iter().filter(|(aspect, _)| attachment.aspect_mask.contains(*aspect))
        {
            let value = clear_value(attachment.clear_value.color.uint32, aspect);
            for &rect in array(rects, rect_count) {
                commands.clear_attachment(AttachmentClear { target, value, rect });
            }
        }
    }
}

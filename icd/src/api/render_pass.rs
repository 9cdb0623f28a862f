//! Creates render passes, in either of Vulkan's two forms, and framebuffers.

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::{Framebuffer, PassAttachment, RenderPass, Subpass};

use super::rendering::implicit_samples;
use super::{Allocator, hand_out};
use crate::boundary::AsIs;
use crate::handle::Handle;
use crate::pointers::{array, find};

/// The two forms of each structure have the same fields, under different types.
macro_rules! attachments {
    ($info:expr) => {
        array($info.p_attachments, $info.attachment_count).iter().map(|attachment| PassAttachment {
            format: attachment.format,
            load: attachment.load_op,
            store: attachment.store_op,
            stencil_load: attachment.stencil_load_op,
            stencil_store: attachment.stencil_store_op,
        })
    };
}

macro_rules! dependencies {
    ($info:expr) => {
        array($info.p_dependencies, $info.dependency_count)
            .iter()
            .map(|dependency| [dependency.src_subpass, dependency.dst_subpass])
            .collect::<Vec<_>>()
    };
}

macro_rules! subpass {
    ($info:expr) => {{
        let [inputs, colors, resolves] = [
            array($info.p_input_attachments, $info.input_attachment_count),
            array($info.p_color_attachments, $info.color_attachment_count),
            array($info.p_resolve_attachments, $info.color_attachment_count),
        ]
        .map(|references| references.iter().map(|reference| reference.attachment).collect());
        let depth_stencil = $info.p_depth_stencil_attachment.as_ref();
        Subpass {
            inputs,
            colors,
            resolves,
            depth_stencil: depth_stencil
                .map_or(vk::ATTACHMENT_UNUSED, |reference| reference.attachment),
            depth_stencil_resolve: vk::ATTACHMENT_UNUSED,
            ..Subpass::default()
        }
    }};
}

pub unsafe fn create(
    _: vk::Device,
    info: &vk::RenderPassCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::RenderPass,
) -> VkResult<()> {
    let multiview = find::<vk::RenderPassMultiviewCreateInfo>(info.p_next);
    let view_masks = multiview.map_or(&[][..], |info| array(info.p_view_masks, info.subpass_count));
    let subpasses =
        array(info.p_subpasses, info.subpass_count).iter().enumerate().map(|(index, info)| {
            Subpass { view_mask: view_masks.get(index).copied().unwrap_or(0), ..subpass!(info) }
        });
    hand_out(
        out,
        allocator,
        RenderPass::new(attachments!(info).collect(), subpasses.collect(), &dependencies!(info)),
    )
}

pub unsafe fn create2(
    _: vk::Device,
    info: &vk::RenderPassCreateInfo2<'_>,
    allocator: Allocator,
    out: &mut vk::RenderPass,
) -> VkResult<()> {
    let subpasses = array(info.p_subpasses, info.subpass_count).iter().map(|info| {
        let mut subpass = Subpass { view_mask: info.view_mask, ..subpass!(info) };
        subpass.implicit_samples = implicit_samples(info.p_next);
        if let Some(resolve) = find::<vk::SubpassDescriptionDepthStencilResolve>(info.p_next) {
            if let Some(reference) = resolve.p_depth_stencil_resolve_attachment.as_ref() {
                subpass.depth_stencil_resolve = reference.attachment;
            }
            subpass.depth_resolve_mode = resolve.depth_resolve_mode;
            subpass.stencil_resolve_mode = resolve.stencil_resolve_mode;
        }
        subpass
    });
    hand_out(
        out,
        allocator,
        RenderPass::new(attachments!(info).collect(), subpasses.collect(), &dependencies!(info)),
    )
}

pub unsafe fn create_framebuffer(
    _: vk::Device,
    info: &vk::FramebufferCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::Framebuffer,
) -> VkResult<()> {
    let is_imageless = info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS);
    let views = array(info.p_attachments, if is_imageless { 0 } else { info.attachment_count });
    let views = views.iter().map(|view| view.try_get().cloned()).collect();
    hand_out(out, allocator, Framebuffer { views, layers: info.layers })
}

/// Any render area is as fast as any other.
pub fn granularity<Pass>(_: vk::Device, _: AsIs<Pass>, out: &mut vk::Extent2D) {
    *out = vk::Extent2D { width: 1, height: 1 };
}

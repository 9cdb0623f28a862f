//! A render pass of one subpass, together with its framebuffer.

use anyhow::Result;
use ash::vk;

use crate::{Gpu, ImageView, Owned};

/// An image that a pass draws to.
#[derive(Clone)]
pub struct Attachment {
    pub view: ImageView,
    /// With none, the pass keeps the image's contents.
    pub clear: Option<vk::ClearValue>,
    /// Whether the contents are wanted after the pass.
    pub store: bool,
    /// Where a multisampled colour attachment is resolved to.
    pub resolve: Option<ImageView>,
}

impl Attachment {
    pub fn load(view: &ImageView) -> Self {
        Self { view: view.clone(), clear: None, store: true, resolve: None }
    }

    pub fn clear(view: &ImageView, float32: [f32; 4]) -> Self {
        Self {
            clear: Some(vk::ClearValue { color: vk::ClearColorValue { float32 } }),
            ..Self::load(view)
        }
    }

    pub fn clear_depth(view: &ImageView, depth: f32, stencil: u32) -> Self {
        let depth_stencil = vk::ClearDepthStencilValue { depth, stencil };
        Self { clear: Some(vk::ClearValue { depth_stencil }), ..Self::load(view) }
    }

    pub fn resolved_to(self, view: &ImageView) -> Self {
        Self { resolve: Some(view.clone()), ..self }
    }

    /// The contents are undefined after the pass.
    pub fn transient(self) -> Self {
        Self { store: false, ..self }
    }

    fn description(&self) -> vk::AttachmentDescription {
        let load = if self.clear.is_some() {
            vk::AttachmentLoadOp::CLEAR
        } else {
            vk::AttachmentLoadOp::LOAD
        };
        let store = if self.store {
            vk::AttachmentStoreOp::STORE
        } else {
            vk::AttachmentStoreOp::DONT_CARE
        };
        describe(&self.view, load, store)
    }
}

/// Colour attachments at locations 0, 1, 2..., and an optional depth and stencil attachment.
#[derive(Clone)]
pub struct Pass {
    pub(crate) framebuffer: Owned<vk::Framebuffer>,
    render_pass: Owned<vk::RenderPass>,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) color_count: usize,
    pub(crate) samples: vk::SampleCountFlags,
    extent: vk::Extent2D,
}

impl Pass {
    pub fn raw(&self) -> vk::RenderPass {
        self.render_pass.raw()
    }

    pub fn extent(&self) -> vk::Extent2D {
        self.extent
    }

    pub(crate) fn has_depth(&self) -> bool {
        self.attachments.len() > self.color_count
    }
}

impl Gpu {
    /// A pass over the area and layers that all its attachments share.
    pub fn pass(&self, colors: &[Attachment], depth: Option<Attachment>) -> Result<Pass> {
        let views = || colors.iter().chain(&depth).map(|attachment| &attachment.view);
        let extents = || {
            views().map(|view| view.image().description().level_extent(view.range().base_mip_level))
        };
        let size = [
            extents().map(|extent| extent.width).min(),
            extents().map(|extent| extent.height).min(),
            views().map(|view| view.range().layer_count).min(),
        ];
        self.pass_of_size(colors, depth.clone(), size.map(|size| size.unwrap_or(1)))
    }

    /// A pass with this width, height and number of layers. It need have no attachment.
    pub fn pass_of_size(
        &self,
        colors: &[Attachment],
        depth: Option<Attachment>,
        size: [u32; 3],
    ) -> Result<Pass> {
        let reference = |index: usize| vk::AttachmentReference {
            attachment: index as u32,
            layout: vk::ImageLayout::GENERAL,
        };
        let attachments: Vec<_> = colors.iter().cloned().chain(depth).collect();
        let mut descriptions: Vec<_> = attachments.iter().map(Attachment::description).collect();
        let mut views: Vec<_> =
            attachments.iter().map(|attachment| attachment.view.raw()).collect();
        let mut resolves = vec![reference(vk::ATTACHMENT_UNUSED as usize); colors.len()];
        for (color, resolve) in colors.iter().zip(&mut resolves) {
            if let Some(view) = &color.resolve {
                *resolve = reference(views.len());
                views.push(view.raw());
                descriptions.push(describe(
                    view,
                    vk::AttachmentLoadOp::DONT_CARE,
                    vk::AttachmentStoreOp::STORE,
                ));
            }
        }
        let color_references: Vec<_> = (0..colors.len()).map(reference).collect();
        let depth_reference = reference(colors.len());
        let mut subpass = vk::SubpassDescription::default().color_attachments(&color_references);
        if views.len() > attachments.len() {
            subpass = subpass.resolve_attachments(&resolves);
        }
        if attachments.len() > colors.len() {
            subpass = subpass.depth_stencil_attachment(&depth_reference);
        }
        let subpasses = [subpass];
        let info =
            vk::RenderPassCreateInfo::default().attachments(&descriptions).subpasses(&subpasses);
        let [width, height, layers] = size;
        // SAFETY: every reference names an attachment.
        let render_pass = unsafe {
            self.adopt(
                "vkCreateRenderPass",
                self.raw().create_render_pass(&info, None),
                ash::Device::destroy_render_pass,
            )
        }?;
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(render_pass.raw())
            .attachments(&views)
            .width(width)
            .height(height)
            .layers(layers);
        // SAFETY: the views are those that the render pass describes, and the pass keeps them alive.
        let framebuffer = unsafe {
            self.adopt(
                "vkCreateFramebuffer",
                self.raw().create_framebuffer(&info, None),
                ash::Device::destroy_framebuffer,
            )
        }?;
        Ok(Pass {
            framebuffer,
            render_pass,
            attachments,
            color_count: colors.len(),
            samples: descriptions
                .first()
                .map_or(vk::SampleCountFlags::TYPE_1, |first| first.samples),
            extent: vk::Extent2D { width, height },
        })
    }
}

fn describe(
    view: &ImageView,
    load: vk::AttachmentLoadOp,
    store: vk::AttachmentStoreOp,
) -> vk::AttachmentDescription {
    vk::AttachmentDescription::default()
        .format(view.format())
        .samples(view.image().description().samples)
        .load_op(load)
        .store_op(store)
        .stencil_load_op(load)
        .stencil_store_op(store)
        .initial_layout(vk::ImageLayout::GENERAL)
        .final_layout(vk::ImageLayout::GENERAL)
}

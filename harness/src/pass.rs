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

/// Where the samples lie in each pixel of a grid that repeats over the target.
#[derive(Clone, Debug)]
pub struct SampleLocations {
    pub samples: vk::SampleCountFlags,
    pub grid: vk::Extent2D,
    /// All the samples of one pixel, then those of the next, in rows. Each is in 0..1.
    pub locations: Vec<vk::SampleLocationEXT>,
}

impl SampleLocations {
    /// The same locations in every pixel, one for each sample.
    pub fn new(locations: &[[f32; 2]]) -> Self {
        Self {
            samples: vk::SampleCountFlags::from_raw(locations.len() as u32),
            grid: vk::Extent2D { width: 1, height: 1 },
            locations: locations.iter().map(|&[x, y]| vk::SampleLocationEXT { x, y }).collect(),
        }
    }

    pub(crate) fn info(&self) -> vk::SampleLocationsInfoEXT<'_> {
        vk::SampleLocationsInfoEXT::default()
            .sample_locations_per_pixel(self.samples)
            .sample_location_grid_size(self.grid)
            .sample_locations(&self.locations)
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
    pub(crate) sample_locations: Option<SampleLocations>,
    extent: vk::Extent2D,
}

impl Pass {
    pub fn raw(&self) -> vk::RenderPass {
        self.render_pass.raw()
    }

    pub fn extent(&self) -> vk::Extent2D {
        self.extent
    }

    /// Gives these locations to the pass, and to each [`crate::GraphicsState`] then made for it. A
    /// depth attachment needs the flag `SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_EXT`.
    pub fn with_sample_locations(self, locations: SampleLocations) -> Self {
        Self { sample_locations: Some(locations), ..self }
    }

    pub(crate) fn has_depth(&self) -> bool {
        self.attachments.len() > self.color_count
    }
}

impl Gpu {
    /// A pass over the area and layers that all its attachments share.
    pub fn pass(&self, colors: &[Attachment], depth: Option<Attachment>) -> Result<Pass> {
        let size = shared_size(colors, depth.as_ref());
        self.pass_of_size(colors, depth, size)
    }

    /// A pass that draws everything once for each bit of `view_mask`, to the layer of that number.
    pub fn multiview_pass(
        &self,
        colors: &[Attachment],
        depth: Option<Attachment>,
        view_mask: u32,
    ) -> Result<Pass> {
        let [width, height, _] = shared_size(colors, depth.as_ref());
        self.create_pass(colors, depth, [width, height, 1], view_mask)
    }

    /// A pass with this width, height and number of layers. It need have no attachment.
    pub fn pass_of_size(
        &self,
        colors: &[Attachment],
        depth: Option<Attachment>,
        size: [u32; 3],
    ) -> Result<Pass> {
        self.create_pass(colors, depth, size, 0)
    }

    fn create_pass(
        &self,
        colors: &[Attachment],
        depth: Option<Attachment>,
        size: [u32; 3],
        view_mask: u32,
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
        let mut info =
            vk::RenderPassCreateInfo::default().attachments(&descriptions).subpasses(&subpasses);
        let view_masks = [view_mask];
        let mut multiview = vk::RenderPassMultiviewCreateInfo::default().view_masks(&view_masks);
        if view_mask != 0 {
            info = info.push_next(&mut multiview);
        }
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
            sample_locations: None,
            extent: vk::Extent2D { width, height },
        })
    }
}

/// The width, height and number of layers that all the attachments have.
fn shared_size(colors: &[Attachment], depth: Option<&Attachment>) -> [u32; 3] {
    let size = |attachment: &Attachment| {
        let range = attachment.view.range();
        let extent = attachment.view.image().description().level_extent(range.base_mip_level);
        [extent.width, extent.height, range.layer_count]
    };
    let sizes: Vec<_> = colors.iter().chain(depth).map(size).collect();
    [0, 1, 2].map(|axis| sizes.iter().map(|size| size[axis]).min().unwrap_or(1))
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

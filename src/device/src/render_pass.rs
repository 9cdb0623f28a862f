//! Render passes, lowered to one dynamic rendering for each subpass.

use std::sync::Arc;

use ash::vk::{self, AttachmentLoadOp as Load, ImageAspectFlags as Aspect};
use cranepipe_draw::{Attachment, Rendering};
use cranepipe_format::Format;
use cranepipe_memory::ImageView;

use crate::AttachmentFormats;

pub struct PassAttachment {
    pub format: vk::Format,
    pub load: Load,
    pub store: vk::AttachmentStoreOp,
    pub stencil_load: Load,
    pub stencil_store: vk::AttachmentStoreOp,
}

impl PassAttachment {
    fn has(&self, aspect: Aspect) -> bool {
        Format::of(self.format).is_some_and(|format| format.aspects().contains(aspect))
    }

    fn operations(&self, aspect: Aspect) -> (Load, vk::AttachmentStoreOp) {
        if aspect == Aspect::STENCIL {
            (self.stencil_load, self.stencil_store)
        } else {
            (self.load, self.store)
        }
    }
}

/// Attachments by index, any of which may be `VK_ATTACHMENT_UNUSED`.
#[derive(Default)]
pub struct Subpass {
    pub view_mask: u32,
    /// As [`Rendering::implicit_samples`].
    pub implicit_samples: u32,
    pub inputs: Vec<u32>,
    pub colors: Vec<u32>,
    pub resolves: Vec<u32>,
    pub depth_stencil: u32,
    pub depth_stencil_resolve: u32,
    pub depth_resolve_mode: vk::ResolveModeFlags,
    pub stencil_resolve_mode: vk::ResolveModeFlags,
}

impl Subpass {
    /// Without multiview there is one view, which has all the layers.
    fn views(&self) -> u32 {
        self.view_mask.max(1)
    }

    fn draws_to(&self, attachment: u32) -> bool {
        self.depth_stencil == attachment || self.colors.contains(&attachment)
    }

    fn uses(&self, attachment: u32) -> bool {
        self.draws_to(attachment)
            || self.depth_stencil_resolve == attachment
            || self.inputs.contains(&attachment)
            || self.resolves.contains(&attachment)
    }
}

pub struct RenderPass {
    attachments: Vec<PassAttachment>,
    subpasses: Vec<Subpass>,
    /// For each attachment, where it is used.
    lifetimes: Vec<Lifetime>,
    pub(crate) follows_earlier_commands: bool,
    pub(crate) precedes_later_commands: bool,
}

#[derive(Default)]
struct Lifetime {
    /// Each subpass that is the first to use some views, with those views.
    first_uses: Vec<(usize, u32)>,
    last_subpass: usize,
}

impl RenderPass {
    /// Each of the `dependencies` is a source subpass and a destination.
    pub fn new(
        attachments: Vec<PassAttachment>,
        subpasses: Vec<Subpass>,
        dependencies: &[[u32; 2]],
    ) -> Self {
        let lifetime = |attachment| {
            let mut lifetime = Lifetime::default();
            let mut seen = 0;
            for (index, subpass) in
                subpasses.iter().enumerate().filter(|(_, each)| each.uses(attachment))
            {
                let new_views = subpass.views() & !seen;
                if new_views != 0 {
                    lifetime.first_uses.push((index, new_views));
                }
                seen |= subpass.views();
                lifetime.last_subpass = index;
            }
            lifetime
        };
        let lifetimes = (0..attachments.len() as u32).map(lifetime).collect();
        let [follows_earlier_commands, precedes_later_commands] =
            [0, 1].map(|side| dependencies.iter().any(|pair| pair[side] == vk::SUBPASS_EXTERNAL));
        Self {
            attachments,
            subpasses,
            lifetimes,
            follows_earlier_commands,
            precedes_later_commands,
        }
    }

    /// How many clear values the attachments use.
    pub fn clear_value_count(&self) -> u32 {
        let clears = |attachment: &PassAttachment| {
            [attachment.load, attachment.stencil_load].contains(&Load::CLEAR)
        };
        self.attachments.iter().rposition(clears).map_or(0, |last| last as u32 + 1)
    }

    pub fn formats(&self, subpass: u32) -> AttachmentFormats {
        let Some(subpass) = self.subpasses.get(subpass as usize) else {
            return AttachmentFormats::default();
        };
        let format = |index: u32, aspect| {
            let attachment = self.attachments.get(index as usize).filter(|each| each.has(aspect));
            attachment.map_or(vk::Format::UNDEFINED, |attachment| attachment.format)
        };
        AttachmentFormats {
            colors: subpass.colors.iter().map(|&index| format(index, Aspect::COLOR)).collect(),
            depth: format(subpass.depth_stencil, Aspect::DEPTH),
            stencil: format(subpass.depth_stencil, Aspect::STENCIL),
        }
    }
}

pub struct Framebuffer {
    /// Empty if the framebuffer is imageless.
    pub views: Vec<Option<Arc<ImageView>>>,
    pub layers: u32,
}

/// A render pass that is being recorded.
pub struct PassInstance {
    pub pass: Arc<RenderPass>,
    pub views: Vec<Option<Arc<ImageView>>>,
    /// The bits of each `VkClearValue`.
    pub clear_values: Vec<[u32; 4]>,
    pub area: vk::Rect2D,
    pub layers: u32,
    pub subpass: usize,
}

impl PassInstance {
    /// The renderings, with no draws, that must come before the subpass's own: they clear what is
    /// first used now but cannot be cleared along with it, such as only some of its views.
    pub(crate) fn separate_clears(&self) -> impl Iterator<Item = Rendering> {
        (0..self.pass.attachments.len() as u32).filter_map(|index| {
            let subpass = self.pass.subpasses.get(self.subpass)?;
            let views = self.new_views(index);
            if views == 0 || (views == subpass.views() && subpass.draws_to(index)) {
                return None;
            }
            let cleared = |aspect| {
                let attachment = self.attachment(index, aspect, true)?;
                attachment.clear.map(|_| Attachment { store: true, ..attachment })
            };
            let [color, depth, stencil] =
                [Aspect::COLOR, Aspect::DEPTH, Aspect::STENCIL].map(cleared);
            (color.is_some() || depth.is_some() || stencil.is_some()).then(|| Rendering {
                colors: color.into_iter().map(Some).collect(),
                depth,
                stencil,
                ..self.empty_rendering(views & subpass.view_mask)
            })
        })
    }

    /// The current subpass.
    pub(crate) fn rendering(&self) -> Option<Rendering> {
        let subpass = self.pass.subpasses.get(self.subpass)?;
        let attachment = |index, aspect, resolve: Option<&u32>, resolve_mode| {
            let attachment =
                self.attachment(index, aspect, self.new_views(index) == subpass.views())?;
            let target = resolve.and_then(|&index| self.attachment(index, aspect, false));
            let resolve = target.map(|target| target.view);
            let store = attachment.store || subpass.inputs.contains(&index);
            Some(Attachment { resolve, resolve_mode, store, ..attachment })
        };
        let color = |(location, &index): (usize, &u32)| {
            let is_integer = self.view(index)?.format.is_integer();
            let mode = if is_integer {
                vk::ResolveModeFlags::SAMPLE_ZERO
            } else {
                vk::ResolveModeFlags::AVERAGE
            };
            attachment(index, Aspect::COLOR, subpass.resolves.get(location), mode)
        };
        let depth_stencil = subpass.depth_stencil;
        let resolve = Some(&subpass.depth_stencil_resolve);
        Some(Rendering {
            colors: subpass.colors.iter().enumerate().map(color).collect(),
            depth: attachment(depth_stencil, Aspect::DEPTH, resolve, subpass.depth_resolve_mode),
            stencil: attachment(
                depth_stencil,
                Aspect::STENCIL,
                resolve,
                subpass.stencil_resolve_mode,
            ),
            implicit_samples: subpass.implicit_samples,
            ..self.empty_rendering(subpass.view_mask)
        })
    }

    fn empty_rendering(&self, view_mask: u32) -> Rendering {
        Rendering { area: self.area, layers: self.layers, view_mask, ..Rendering::default() }
    }

    fn view(&self, index: u32) -> Option<&Arc<ImageView>> {
        self.views.get(index as usize)?.as_ref()
    }

    /// The views of an attachment that no earlier subpass used, and this one does.
    fn new_views(&self, index: u32) -> u32 {
        let Some(lifetime) = self.pass.lifetimes.get(index as usize) else { return 0 };
        let first_use = lifetime.first_uses.iter().find(|(subpass, _)| *subpass == self.subpass);
        first_use.map_or(0, |&(_, views)| views)
    }

    fn attachment(&self, index: u32, aspect: Aspect, is_first_use: bool) -> Option<Attachment> {
        let description =
            self.pass.attachments.get(index as usize).filter(|each| each.has(aspect))?;
        let (load, store) = description.operations(aspect);
        let value = self.clear_values.get(index as usize).copied().unwrap_or_default();
        let is_used_later = self.pass.lifetimes[index as usize].last_subpass > self.subpass;
        Some(Attachment {
            view: self.view(index)?.clone(),
            clear: (is_first_use && load == Load::CLEAR).then(|| clear_value(value, aspect)),
            store: is_used_later || store != vk::AttachmentStoreOp::DONT_CARE,
            resolve: None,
            resolve_mode: vk::ResolveModeFlags::NONE,
        })
    }
}

/// The part of a `VkClearValue`'s bits that is for `aspect`.
pub fn clear_value(bits: [u32; 4], aspect: Aspect) -> [u32; 4] {
    match aspect {
        Aspect::DEPTH => [bits[0], 0, 0, 0],
        Aspect::STENCIL => [bits[1], 0, 0, 0],
        _ => bits,
    }
}

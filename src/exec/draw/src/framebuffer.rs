//! The attachments of a render pass, and the planes of a tile that each takes.

use ash::vk;
use cranepipe_abi::{
    DEPTH_PLANE, FIRST_COLOR_PLANE, MAX_COLOR_ATTACHMENTS, MAX_SAMPLES, STENCIL_PLANE,
};
use cranepipe_format::{Format, MAX_IMAGE_DIMENSION, Texel};
use cranepipe_memory::Surface;
use cranepipe_raster::{Grid, Rect};

use crate::{Attachment, Rendering};

/// Attachments are numbered with the colours first, and sets of them are bit masks.
pub(crate) const DEPTH: usize = MAX_COLOR_ATTACHMENTS;
pub(crate) const STENCIL: usize = DEPTH + 1;
pub(crate) const ATTACHMENTS: usize = STENCIL + 1;
/// The set of all colour attachments.
pub(crate) const COLORS: u32 = (1 << MAX_COLOR_ATTACHMENTS) - 1;

/// What a draw's code depends on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Formats {
    pub formats: [Option<&'static Format>; ATTACHMENTS],
    /// `None` without attachments.
    pub samples: Option<u32>,
}

impl Formats {
    /// With [`MAX_COLOR_ATTACHMENTS`], the number of planes.
    pub fn first_color_plane(&self, color: usize) -> u32 {
        let words: u32 =
            self.formats[..color].iter().flatten().map(|format| format.bytes.div_ceil(4)).sum();
        FIRST_COLOR_PLANE + words * self.samples.unwrap_or(1)
    }
}

pub(crate) struct Target {
    pub surface: Surface,
    pub first_plane: usize,
    pub clear: Option<Texel>,
    pub is_stored: bool,
    pub resolve: Option<(Surface, vk::ResolveModeFlags)>,
}

pub(crate) struct Framebuffer {
    pub targets: [Option<Target>; ATTACHMENTS],
    pub formats: Formats,
    /// Within every attachment.
    pub area: Rect,
    pub grid: Grid,
    pub view_mask: u32,
}

pub(crate) fn rect_of(rect: vk::Rect2D) -> Rect {
    let vk::Rect2D { offset: vk::Offset2D { x, y }, extent } = rect;
    Rect {
        start: [x, y],
        end: [x.saturating_add_unsigned(extent.width), y.saturating_add_unsigned(extent.height)],
    }
}

pub(crate) fn bounds_of(surface: &Surface) -> Rect {
    Rect { start: [0; 2], end: [surface.layout().width as i32, surface.layout().height as i32] }
}

impl Framebuffer {
    pub fn new(rendering: &Rendering) -> Self {
        let mut targets: [Option<Target>; ATTACHMENTS] = std::array::from_fn(|index| match index {
            DEPTH => target(rendering.depth.as_ref()?, vk::ImageAspectFlags::DEPTH),
            STENCIL => target(rendering.stencil.as_ref()?, vk::ImageAspectFlags::STENCIL),
            _ => target(rendering.colors.get(index)?.as_ref()?, vk::ImageAspectFlags::COLOR),
        });
        let surfaces = || targets.iter().flatten().map(|target| &target.surface);
        let formats = Formats {
            formats: targets.each_ref().map(|target| Some(target.as_ref()?.surface.format())),
            samples: surfaces().map(|surface| supported_samples(surface.layout().samples)).max(),
        };
        let largest = Rect { start: [0; 2], end: [MAX_IMAGE_DIMENSION as i32; 2] };
        let area = surfaces()
            .map(bounds_of)
            .fold(rect_of(rendering.area).intersection(largest), Rect::intersection);
        let slices = surfaces().map(|surface| surface.layout().slices).min();
        let layers = match rendering.view_mask {
            // Without attachments, layers need not be told apart.
            0 => rendering.layers.min(slices.unwrap_or(1)),
            mask => (mask.ilog2() + 1).min(slices.unwrap_or(u32::MAX)),
        };
        for (index, target) in targets.iter_mut().enumerate() {
            let Some(target) = target else { continue };
            target.first_plane = match index {
                DEPTH => DEPTH_PLANE,
                STENCIL => STENCIL_PLANE,
                _ => formats.first_color_plane(index),
            } as usize;
        }
        Self {
            targets,
            formats,
            area,
            grid: Grid::new(area, layers),
            view_mask: rendering.view_mask,
        }
    }

    pub fn uses_layer(&self, layer: u32) -> bool {
        self.view_mask == 0 || self.view_mask >> layer & 1 != 0
    }

    /// Without multiview there is one view, numbered zero.
    pub fn views(&self) -> impl Iterator<Item = u32> + use<> {
        bits_of(self.view_mask.max(1)).map(|view| view as u32)
    }
}

pub(crate) fn supported_samples(samples: u32) -> u32 {
    samples.clamp(1, MAX_SAMPLES as u32).next_power_of_two()
}

pub(crate) fn bits_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(bit)
    })
}

fn target(attachment: &Attachment, aspect: vk::ImageAspectFlags) -> Option<Target> {
    let surface = attachment
        .view
        .attachment(aspect)
        .filter(|surface| surface.format().bytes.is_power_of_two())?;
    let resolve = attachment
        .resolve
        .as_ref()
        .and_then(|(view, mode)| Some((view.attachment(aspect)?, *mode)));
    let resolve = resolve.filter(|(target, mode)| {
        target.format().bytes == surface.format().bytes && !mode.is_empty()
    });
    Some(Target {
        surface,
        first_plane: 0,
        clear: attachment.clear,
        is_stored: attachment.store,
        resolve,
    })
}

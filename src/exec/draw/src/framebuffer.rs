//! The attachments of a render pass, and the planes of a tile that each takes.

use ash::vk;
use cranepipe_abi::{
    DEPTH_PLANE, FIRST_COLOR_PLANE, MAX_ATTACHMENTS, MAX_COLOR_ATTACHMENTS, MAX_SAMPLES,
    STENCIL_PLANE,
};
use cranepipe_format::{Format, MAX_IMAGE_DIMENSION, Numeric, Texel};
use cranepipe_memory::Surface;
use cranepipe_raster::{Grid, Rect};

use crate::implicit_samples::ImplicitSamples;
use crate::{Attachment, Rendering};

/// Attachments are numbered with the colours first, and sets of them are bit masks.
pub(crate) const DEPTH: usize = MAX_COLOR_ATTACHMENTS;
pub(crate) const STENCIL: usize = DEPTH + 1;
pub(crate) const ATTACHMENTS: usize = MAX_ATTACHMENTS;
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
    pub fn first_plane(&self, attachment: usize) -> u32 {
        match attachment {
            DEPTH => DEPTH_PLANE,
            STENCIL => STENCIL_PLANE,
            color => self.planes_before(color),
        }
    }

    pub fn plane_count(&self) -> usize {
        self.planes_before(MAX_COLOR_ATTACHMENTS) as usize
    }

    fn planes_before(&self, color: usize) -> u32 {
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
    /// Set if the surface has one sample, and is drawn with more.
    pub implicit_samples: Option<ImplicitSamples>,
}

pub(crate) struct Framebuffer {
    pub targets: [Option<Target>; ATTACHMENTS],
    pub formats: Formats,
    /// Within every attachment.
    pub area: Rect,
    pub grid: Grid,
    pub view_mask: u32,
    /// Whether depth may leave the range from zero to one.
    pub has_unrestricted_depth: bool,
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
    pub fn new(rendering: &Rendering, allows_any_depth: bool) -> Self {
        let mut targets: [Option<Target>; ATTACHMENTS] = std::array::from_fn(|index| {
            let (attachment, aspect) = match index {
                DEPTH => (&rendering.depth, vk::ImageAspectFlags::DEPTH),
                STENCIL => (&rendering.stencil, vk::ImageAspectFlags::STENCIL),
                _ => (rendering.colors.get(index)?, vk::ImageAspectFlags::COLOR),
            };
            target(attachment.as_ref()?, aspect, rendering.implicit_samples)
        });
        let surfaces = || targets.iter().flatten().map(|target| &target.surface);
        let formats = Formats {
            formats: targets.each_ref().map(|target| Some(target.as_ref()?.surface.format())),
            samples: surfaces()
                .map(|surface| surface.layout().samples.max(rendering.implicit_samples))
                .map(supported_samples)
                .max(),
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
            target.first_plane = formats.first_plane(index) as usize;
        }
        let has_fixed_point_depth =
            formats.formats[DEPTH].is_some_and(|format| format.numeric == Numeric::Unorm);
        Self {
            targets,
            formats,
            area,
            grid: Grid::new(area, layers),
            view_mask: rendering.view_mask,
            has_unrestricted_depth: allows_any_depth && !has_fixed_point_depth,
        }
    }

    /// Of each attachment's first texel.
    pub fn addresses(&self) -> [u64; ATTACHMENTS] {
        let address = |target: &Target| target.surface.texel(0, 0, 0, 0) as u64;
        self.targets.each_ref().map(|target| target.as_ref().map_or(0, address))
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

fn target(
    attachment: &Attachment,
    aspect: vk::ImageAspectFlags,
    implicit_samples: u32,
) -> Option<Target> {
    let surface = attachment
        .view
        .attachment(aspect)
        .filter(|surface| surface.format().has_writable_size())?;
    let mode = attachment.resolve_mode;
    // Programs that turn subpasses into renderings name no mode for colours, which a subpass averages.
    let averages = mode.is_empty() && aspect == vk::ImageAspectFlags::COLOR;
    let implicit_mode = if averages { vk::ResolveModeFlags::AVERAGE } else { mode };
    let has_implicit_samples = implicit_samples > 1 && surface.layout().samples == 1;
    let resolve = attachment.resolve.as_ref().filter(|_| !has_implicit_samples);
    let resolve = resolve.and_then(|view| Some((view.attachment(aspect)?, mode)));
    let resolve = resolve.filter(|(target, mode)| {
        target.format().bytes == surface.format().bytes && !mode.is_empty()
    });
    Some(Target {
        surface,
        first_plane: 0,
        clear: attachment.clear,
        is_stored: attachment.store,
        resolve,
        implicit_samples: has_implicit_samples.then(|| ImplicitSamples::new(implicit_mode)),
    })
}

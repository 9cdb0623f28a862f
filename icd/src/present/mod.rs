//! Presentation: where a swapchain's images end up.
//!
//! A platform is one file, which implements [`Window`] and [`Output`].

mod frames;
pub mod headless;
mod pixels;
#[cfg(unix)]
mod shared_memory;
mod swapchain;
#[cfg(unix)]
pub mod wayland;
#[cfg(windows)]
pub mod win32;
#[cfg(unix)]
pub mod x11;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use ash::vk;
use cranepipe_memory::{MemoryRange, OutOfMemory};

use pixels::{PixelLayout, Shape};
#[cfg(unix)]
use shared_memory::shared_memory;
pub use swapchain::{Request, Swapchain};

pub type Surface = Arc<dyn Window>;

/// What a surface stands for.
pub trait Window: Send + Sync {
    fn describe(&self) -> Outcome<Description>;

    /// Prepares to show canvases of this shape, whose layout is one of the window's.
    fn open(&self, shape: Shape) -> Outcome<Box<dyn Output>>;
}

/// One swapchain's way into a window. A *canvas* is memory that the window system can read, and is
/// known by the number of those added before it.
pub trait Output: Send + Sync {
    fn add_canvas(&mut self, size: u64) -> Outcome<MemoryRange>;

    /// Whether [`Self::show`] must be called inside `vkQueuePresentKHR`, and not later by the queue.
    fn shows_in_call(&self) -> bool {
        false
    }

    fn show(&self, frame: &Frame) -> Outcome<Fit>;

    /// The first of `canvases` that the window system is not reading, if there is one in time.
    fn find_released(&self, canvases: &[usize], _timeout: Duration) -> Outcome<Option<usize>> {
        Ok(canvases.first().copied())
    }
}

pub struct Description {
    /// `None` if the swapchain decides it.
    pub extent: Option<vk::Extent2D>,
    /// The pixels that it takes, with the most usual first. Empty if nothing can be shown in it.
    pub layouts: Vec<PixelLayout>,
    pub min_image_count: u32,
}

#[cfg_attr(windows, expect(dead_code, reason = "only Wayland takes damage and paces frames"))]
pub struct Frame {
    pub canvas: usize,
    /// The parts that differ from the frame before. Empty if any part may.
    pub damage: Vec<vk::Rect2D>,
    /// Whether the frame before must be seen first.
    pub is_paced: bool,
}

/// Whether a frame had the window's size.
#[derive(Clone, Copy)]
pub enum Fit {
    Exact,
    Inexact,
}

pub type Outcome<T> = Result<T, Failure>;

pub struct Failure {
    pub result: vk::Result,
    pub message: String,
}

impl Failure {
    fn lost(cause: impl Display) -> Self {
        let message = format!("surface lost: {cause}");
        Self { result: vk::Result::ERROR_SURFACE_LOST_KHR, message }
    }

    fn refused(result: vk::Result, cause: impl Display) -> Self {
        Self { result, message: format!("cannot make a swapchain: {cause}") }
    }
}

impl From<OutOfMemory> for Failure {
    fn from(_: OutOfMemory) -> Self {
        Self::refused(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, "there is no memory for its images")
    }
}

/// One image to draw while another is shown.
const MIN_IMAGE_COUNT: u32 = 2;

/// Every surface takes these, since many programs assume one of them.
const COMMON_FORMATS: [vk::Format; 4] = [
    vk::Format::B8G8R8A8_SRGB,
    vk::Format::B8G8R8A8_UNORM,
    vk::Format::R8G8B8A8_SRGB,
    vk::Format::R8G8B8A8_UNORM,
];

/// A surface takes these if its window does.
const OTHER_FORMATS: [vk::Format; 5] = [
    vk::Format::A2R10G10B10_UNORM_PACK32,
    vk::Format::A2B10G10R10_UNORM_PACK32,
    vk::Format::R5G6B5_UNORM_PACK16,
    vk::Format::B5G6R5_UNORM_PACK16,
    vk::Format::A1R5G5B5_UNORM_PACK16,
];

impl Description {
    /// Those that need no conversion come first.
    pub fn formats(&self) -> Vec<vk::Format> {
        let is_native = |format: &vk::Format| {
            let own = PixelLayout::of_format(*format);
            own.is_some_and(|own| self.layouts.iter().any(|layout| layout.has_colors_of(&own)))
        };
        let mut formats = COMMON_FORMATS.to_vec();
        formats.extend(OTHER_FORMATS.into_iter().filter(is_native));
        formats.sort_by_key(|format| !is_native(format));
        formats
    }

    pub fn composite_alpha(&self) -> vk::CompositeAlphaFlagsKHR {
        use vk::CompositeAlphaFlagsKHR as Alpha;
        let has_alpha = self.layouts.iter().any(PixelLayout::has_alpha);
        let blended = if has_alpha { Alpha::PRE_MULTIPLIED } else { Alpha::empty() };
        Alpha::OPAQUE | Alpha::INHERIT | blended
    }

    /// The layout that best shows `wanted` pixels: one with the same use of alpha, and if possible
    /// one that needs no conversion.
    fn best_layout(&self, wanted: &PixelLayout) -> Option<PixelLayout> {
        let cost = |layout: &PixelLayout| {
            (layout.has_alpha() != wanted.has_alpha(), !layout.has_colors_of(wanted))
        };
        self.layouts.iter().copied().min_by_key(cost)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layout_is_chosen_for_its_alpha_and_then_for_its_colours() {
        let layout = |format| PixelLayout::of_format(format).unwrap();
        let bgra = layout(vk::Format::B8G8R8A8_UNORM);
        let rgba = layout(vk::Format::R8G8B8A8_UNORM);
        let layouts = vec![bgra.opaque(), bgra, rgba.opaque()];
        let description = Description { extent: None, layouts, min_image_count: 2 };
        assert_eq!(description.best_layout(&rgba.opaque()), Some(rgba.opaque()));
        assert_eq!(description.best_layout(&rgba), Some(bgra));
        let short = layout(vk::Format::R5G6B5_UNORM_PACK16);
        assert_eq!(description.best_layout(&short), Some(bgra.opaque()));
    }
}

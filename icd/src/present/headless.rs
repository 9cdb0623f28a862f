//! The surface that shows nothing.

use ash::vk;
use cranepipe_memory::MemoryRange;

use super::pixels::{PixelLayout, Shape};
use super::{COMMON_FORMATS, Description, Fit, Frame, MIN_IMAGE_COUNT, Outcome, Output, Window};

pub struct Headless;

impl Window for Headless {
    fn describe(&self) -> Outcome<Description> {
        let layout = |format: vk::Format| Some(PixelLayout::of_format(format)?.opaque());
        let layouts = COMMON_FORMATS.into_iter().filter_map(layout).collect();
        Ok(Description { extent: None, layouts, min_image_count: MIN_IMAGE_COUNT })
    }

    fn open(&self, _: Shape) -> Outcome<Box<dyn Output>> {
        Ok(Box::new(Self))
    }
}

impl Output for Headless {
    fn add_canvas(&mut self, size: u64) -> Outcome<MemoryRange> {
        Ok(MemoryRange::allocate(size)?)
    }

    fn show(&self, _: &Frame) -> Outcome<Fit> {
        Ok(Fit::Exact)
    }
}

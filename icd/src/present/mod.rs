//! Presentation: where a swapchain's images end up.

mod frames;
mod x11;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_memory::Image;

pub use x11::Window;

#[derive(Clone)]
pub enum Surface {
    Headless,
    Window(Window),
}

/// One image to draw while another is shown.
pub const MIN_IMAGE_COUNT: u32 = 2;
const OPAQUE_ALPHA: u32 = 0xff00_0000;

pub const FORMATS: [vk::Format; 4] = [
    vk::Format::B8G8R8A8_SRGB,
    vk::Format::B8G8R8A8_UNORM,
    vk::Format::R8G8B8A8_SRGB,
    vk::Format::R8G8B8A8_UNORM,
];

impl Surface {
    /// `None` if the swapchain decides it.
    pub fn extent(&self) -> VkResult<Option<vk::Extent2D>> {
        match self {
            Self::Headless => Ok(None),
            Self::Window(window) => window.geometry().map(|geometry| Some(geometry.extent)),
        }
    }

    pub fn is_presentable(&self) -> VkResult<bool> {
        match self {
            Self::Headless => Ok(true),
            Self::Window(window) => window.geometry().map(|geometry| geometry.is_true_color()),
        }
    }

    /// Shows an image, and saves it if the user asked for that frame. The error may be
    /// `VK_SUBOPTIMAL_KHR`.
    pub fn show(&self, image: &Image, alpha: Alpha) -> VkResult<()> {
        frames::save_if_chosen(|| Frame::read(image, Order::Rgba, Alpha::Opaque));
        match self {
            Self::Headless => Ok(()),
            Self::Window(window) => window.show(&Frame::read(image, Order::Bgra, alpha)),
        }
    }
}

/// What a window gets of an image's alpha. Only one that is 32 bits deep shows the difference.
#[derive(Clone, Copy, PartialEq)]
pub enum Alpha {
    Opaque,
    Kept,
}

#[derive(PartialEq)]
enum Order {
    Rgba,
    Bgra,
}

/// An image's pixels, in rows with no padding.
#[derive(Default)]
struct Frame {
    extent: vk::Extent2D,
    pixels: Vec<u32>,
}

impl Frame {
    fn read(image: &Image, order: Order, alpha: Alpha) -> Self {
        let Some(surface) = image.surface(vk::ImageAspectFlags::COLOR, 0) else {
            return Self::default();
        };
        let layout = surface.layout();
        let is_bgra =
            matches!(surface.format().vk, vk::Format::B8G8R8A8_SRGB | vk::Format::B8G8R8A8_UNORM);
        let mut pixels = vec![0u32; layout.width as usize * layout.height as usize];
        for (y, row) in (0..).zip(pixels.chunks_exact_mut(layout.width as usize)) {
            surface
                .memory()
                .read_bytes(layout.texel_offset(0, y, 0, 0) as u64, bytemuck::cast_slice_mut(row));
            if is_bgra != (order == Order::Bgra) {
                for pixel in row.iter_mut() {
                    // Reverses the three colours, and leaves the alpha on top.
                    *pixel = pixel.swap_bytes().rotate_right(u8::BITS);
                }
            }
            if alpha == Alpha::Opaque {
                for pixel in row.iter_mut() {
                    *pixel |= OPAQUE_ALPHA;
                }
            }
        }
        Self { extent: vk::Extent2D { width: layout.width, height: layout.height }, pixels }
    }
}

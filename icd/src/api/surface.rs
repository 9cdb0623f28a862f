//! Surfaces, and what they support.

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_format::MAX_IMAGE_DIMENSION;

use super::{Allocator, hand_out};
use crate::boundary::AsIs;
use crate::handle::{Handle, own_surface};
use crate::pointers::{enumerate, enumerate_into, find_mut};
use crate::present::{FORMATS, MIN_IMAGE_COUNT, Surface, Window};

pub fn create_headless(
    _: vk::Instance,
    _: *const vk::HeadlessSurfaceCreateInfoEXT<'_>,
    allocator: Allocator,
    out: &mut vk::SurfaceKHR,
) -> VkResult<()> {
    hand_out(out, allocator, Surface::Headless)
}

pub unsafe fn create_xcb(
    _: vk::Instance,
    info: &vk::XcbSurfaceCreateInfoKHR<'_>,
    allocator: Allocator,
    out: &mut vk::SurfaceKHR,
) -> VkResult<()> {
    hand_out(out, allocator, Surface::Window(Window::of_xcb(info.connection.cast(), info.window)))
}

pub unsafe fn create_xlib(
    _: vk::Instance,
    info: &vk::XlibSurfaceCreateInfoKHR<'_>,
    allocator: Allocator,
    out: &mut vk::SurfaceKHR,
) -> VkResult<()> {
    hand_out(out, allocator, Surface::Window(Window::of_xlib(info.dpy.cast(), info.window as u32)?))
}

pub unsafe fn destroy(_: vk::Instance, surface: vk::SurfaceKHR, allocator: Allocator) {
    if own_surface(surface).is_some() {
        surface.destroy_with(allocator);
    }
}

/// The surface, or the error for one of a platform that the driver lacks.
pub unsafe fn supported<'a>(handle: vk::SurfaceKHR) -> VkResult<&'a Surface> {
    own_surface(handle).ok_or(vk::Result::ERROR_SURFACE_LOST_KHR)
}

/// For queries whose answer is the same for all supported surfaces, and for none in particular.
pub unsafe fn require_support(handle: vk::SurfaceKHR) -> VkResult<()> {
    if handle == vk::SurfaceKHR::null() { Ok(()) } else { supported(handle).map(drop) }
}

/// The window's own depth is checked later, by [`support`].
pub fn x11_support<Display, Visual>(
    _: vk::PhysicalDevice,
    _: u32,
    _: AsIs<Display>,
    _: AsIs<Visual>,
) -> vk::Bool32 {
    vk::TRUE
}

pub unsafe fn support(
    _: vk::PhysicalDevice,
    _: u32,
    surface: vk::SurfaceKHR,
    out: &mut vk::Bool32,
) -> VkResult<()> {
    *out = own_surface(surface).map_or(Ok(false), Surface::is_presentable)?.into();
    Ok(())
}

const LARGEST: vk::Extent2D =
    vk::Extent2D { width: MAX_IMAGE_DIMENSION, height: MAX_IMAGE_DIMENSION };

pub unsafe fn capabilities(
    _: vk::PhysicalDevice,
    surface: vk::SurfaceKHR,
    out: &mut vk::SurfaceCapabilitiesKHR,
) -> VkResult<()> {
    use vk::ImageUsageFlags as Usage;
    let extent = supported(surface)?.extent()?;
    *out = vk::SurfaceCapabilitiesKHR {
        min_image_count: MIN_IMAGE_COUNT,
        max_image_count: 0,
        current_extent: extent.unwrap_or(vk::Extent2D { width: u32::MAX, height: u32::MAX }),
        min_image_extent: extent.unwrap_or(vk::Extent2D { width: 1, height: 1 }),
        max_image_extent: extent.unwrap_or(LARGEST),
        max_image_array_layers: 1,
        supported_transforms: vk::SurfaceTransformFlagsKHR::IDENTITY,
        current_transform: vk::SurfaceTransformFlagsKHR::IDENTITY,
        supported_composite_alpha: vk::CompositeAlphaFlagsKHR::OPAQUE
            | vk::CompositeAlphaFlagsKHR::INHERIT,
        supported_usage_flags: Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::SAMPLED
            | Usage::STORAGE
            | Usage::COLOR_ATTACHMENT
            | Usage::INPUT_ATTACHMENT,
    };
    Ok(())
}

pub unsafe fn capabilities2(
    device: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceSurfaceInfo2KHR<'_>,
    out: &mut vk::SurfaceCapabilities2KHR<'_>,
) -> VkResult<()> {
    if let Some(protected) = find_mut::<vk::SurfaceProtectedCapabilitiesKHR>(out.p_next) {
        protected.supports_protected = vk::FALSE;
    }
    capabilities(device, info.surface, &mut out.surface_capabilities)
}

fn surface_format(format: vk::Format) -> vk::SurfaceFormatKHR {
    vk::SurfaceFormatKHR { format, color_space: vk::ColorSpaceKHR::SRGB_NONLINEAR }
}

pub unsafe fn formats(
    _: vk::PhysicalDevice,
    surface: vk::SurfaceKHR,
    count: &mut u32,
    out: *mut vk::SurfaceFormatKHR,
) -> VkResult<()> {
    require_support(surface)?;
    enumerate(count, out, &FORMATS.map(surface_format)).result()
}

pub unsafe fn formats2(
    _: vk::PhysicalDevice,
    info: &vk::PhysicalDeviceSurfaceInfo2KHR<'_>,
    count: &mut u32,
    out: *mut vk::SurfaceFormat2KHR<'_>,
) -> VkResult<()> {
    require_support(info.surface)?;
    enumerate_into(count, out, &FORMATS, |slot, &format| {
        slot.surface_format = surface_format(format)
    })
    .result()
}

/// There is no vertical blank to wait for, so every mode shows each image as soon as it is ready.
pub unsafe fn present_modes(
    _: vk::PhysicalDevice,
    surface: vk::SurfaceKHR,
    count: &mut u32,
    out: *mut vk::PresentModeKHR,
) -> VkResult<()> {
    use vk::PresentModeKHR as Mode;
    require_support(surface)?;
    enumerate(count, out, &[Mode::IMMEDIATE, Mode::MAILBOX, Mode::FIFO, Mode::FIFO_RELAXED])
        .result()
}

pub unsafe fn present_rectangles(
    _: vk::PhysicalDevice,
    surface: vk::SurfaceKHR,
    count: &mut u32,
    out: *mut vk::Rect2D,
) -> VkResult<()> {
    let extent = supported(surface)?.extent()?;
    enumerate(count, out, &[extent.unwrap_or(LARGEST).into()]).result()
}

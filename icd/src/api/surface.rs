//! Surfaces, and what they support.

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_format::MAX_IMAGE_DIMENSION;

use super::{Allocator, hand_out};
use crate::boundary::AsIs;
use crate::handle::Handle;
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
    surface.destroy_with(allocator);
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

pub fn support(
    _: vk::PhysicalDevice,
    _: u32,
    surface: &Surface,
    out: &mut vk::Bool32,
) -> VkResult<()> {
    *out = surface.is_presentable()?.into();
    Ok(())
}

const LARGEST: vk::Extent2D =
    vk::Extent2D { width: MAX_IMAGE_DIMENSION, height: MAX_IMAGE_DIMENSION };

pub fn capabilities(
    _: vk::PhysicalDevice,
    surface: &Surface,
    out: &mut vk::SurfaceCapabilitiesKHR,
) -> VkResult<()> {
    use vk::ImageUsageFlags as Usage;
    let extent = surface.extent()?;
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
    capabilities(device, info.surface.get(), &mut out.surface_capabilities)
}

fn surface_format(format: vk::Format) -> vk::SurfaceFormatKHR {
    vk::SurfaceFormatKHR { format, color_space: vk::ColorSpaceKHR::SRGB_NONLINEAR }
}

pub unsafe fn formats(
    _: vk::PhysicalDevice,
    _: vk::SurfaceKHR,
    count: &mut u32,
    out: *mut vk::SurfaceFormatKHR,
) -> vk::Result {
    enumerate(count, out, &FORMATS.map(surface_format))
}

pub unsafe fn formats2(
    _: vk::PhysicalDevice,
    _: *const vk::PhysicalDeviceSurfaceInfo2KHR<'_>,
    count: &mut u32,
    out: *mut vk::SurfaceFormat2KHR<'_>,
) -> vk::Result {
    enumerate_into(count, out, &FORMATS, |slot, &format| {
        slot.surface_format = surface_format(format)
    })
}

/// There is no vertical blank to wait for, so every mode shows each image as soon as it is ready.
pub unsafe fn present_modes(
    _: vk::PhysicalDevice,
    _: vk::SurfaceKHR,
    count: &mut u32,
    out: *mut vk::PresentModeKHR,
) -> vk::Result {
    use vk::PresentModeKHR as Mode;
    enumerate(count, out, &[Mode::IMMEDIATE, Mode::MAILBOX, Mode::FIFO, Mode::FIFO_RELAXED])
}

pub unsafe fn present_rectangles(
    _: vk::PhysicalDevice,
    surface: &Surface,
    count: &mut u32,
    out: *mut vk::Rect2D,
) -> vk::Result {
    match surface.extent() {
        Ok(extent) => enumerate(count, out, &[extent.unwrap_or(LARGEST).into()]),
        Err(error) => error,
    }
}

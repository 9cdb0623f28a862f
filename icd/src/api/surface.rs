//! Surfaces, and what they support.

#[cfg(unix)]
pub mod linux;
#[cfg(windows)]
pub mod windows;

use std::sync::Arc;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_format::MAX_IMAGE_DIMENSION;

use super::debug::Messengers;
use super::instance::PhysicalDevice;
use super::{Allocator, hand_out};
use crate::handle::{Handle, own_surface};
use crate::pointers::{enumerate, enumerate_into, find, find_mut};
use crate::present::headless::Headless;
use crate::present::{Description, Outcome, Surface, Window};

/// Any of these can take another's place in a swapchain.
const PRESENT_MODES: [vk::PresentModeKHR; 4] = [
    vk::PresentModeKHR::IMMEDIATE,
    vk::PresentModeKHR::MAILBOX,
    vk::PresentModeKHR::FIFO,
    vk::PresentModeKHR::FIFO_RELAXED,
];

/// Tells the user the cause of a failure.
pub fn reported<T>(messengers: &Messengers, outcome: Outcome<T>) -> VkResult<T> {
    outcome.map_err(|failure| {
        messengers.report(&failure.message);
        failure.result
    })
}

fn hand_out_window(
    out: &mut vk::SurfaceKHR,
    allocator: Allocator,
    window: impl Window + 'static,
) -> VkResult<()> {
    hand_out(out, allocator, Arc::new(window) as Surface)
}

pub fn create_headless(
    _: vk::Instance,
    _: *const vk::HeadlessSurfaceCreateInfoEXT<'_>,
    allocator: Allocator,
    out: &mut vk::SurfaceKHR,
) -> VkResult<()> {
    hand_out_window(out, allocator, Headless)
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

unsafe fn describe(device: &PhysicalDevice, handle: vk::SurfaceKHR) -> VkResult<Description> {
    reported(&device.messengers, supported(handle)?.describe())
}

pub unsafe fn support(
    device: &PhysicalDevice,
    _: u32,
    surface: vk::SurfaceKHR,
    out: &mut vk::Bool32,
) -> VkResult<()> {
    let is_own = own_surface(surface).is_some();
    *out = (is_own && !describe(device, surface)?.layouts.is_empty()).into();
    Ok(())
}

const LARGEST: vk::Extent2D =
    vk::Extent2D { width: MAX_IMAGE_DIMENSION, height: MAX_IMAGE_DIMENSION };

pub unsafe fn capabilities(
    device: &PhysicalDevice,
    surface: vk::SurfaceKHR,
    out: &mut vk::SurfaceCapabilitiesKHR,
) -> VkResult<()> {
    use vk::ImageUsageFlags as Usage;
    let description = describe(device, surface)?;
    let extent = description.extent;
    *out = vk::SurfaceCapabilitiesKHR {
        min_image_count: description.min_image_count,
        max_image_count: 0,
        current_extent: extent.unwrap_or(vk::Extent2D { width: u32::MAX, height: u32::MAX }),
        min_image_extent: extent.unwrap_or(vk::Extent2D { width: 1, height: 1 }),
        max_image_extent: extent.unwrap_or(LARGEST),
        max_image_array_layers: 1,
        supported_transforms: vk::SurfaceTransformFlagsKHR::IDENTITY,
        current_transform: vk::SurfaceTransformFlagsKHR::IDENTITY,
        supported_composite_alpha: description.composite_alpha(),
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
    device: &PhysicalDevice,
    info: &vk::PhysicalDeviceSurfaceInfo2KHR<'_>,
    out: &mut vk::SurfaceCapabilities2KHR<'_>,
) -> VkResult<()> {
    if let Some(protected) = find_mut::<vk::SurfaceProtectedCapabilitiesKHR>(out.p_next) {
        protected.supports_protected = vk::FALSE;
    }
    capabilities(device, info.surface, &mut out.surface_capabilities)?;
    if let Some(scaling) = find_mut::<vk::SurfacePresentScalingCapabilitiesEXT>(out.p_next) {
        scaling.supported_present_scaling = vk::PresentScalingFlagsEXT::empty();
        scaling.supported_present_gravity_x = vk::PresentGravityFlagsEXT::empty();
        scaling.supported_present_gravity_y = vk::PresentGravityFlagsEXT::empty();
        scaling.min_scaled_image_extent = out.surface_capabilities.min_image_extent;
        scaling.max_scaled_image_extent = out.surface_capabilities.max_image_extent;
    }
    if let Some(compatible) = find_mut::<vk::SurfacePresentModeCompatibilityEXT>(out.p_next) {
        let asked = find::<vk::SurfacePresentModeEXT>(info.p_next).map(|info| info.present_mode);
        // A list that is cut short is no error here, but must hold the mode that was asked about.
        let mut modes = PRESENT_MODES;
        modes.sort_by_key(|&mode| Some(mode) != asked);
        let _ = enumerate(&mut compatible.present_mode_count, compatible.p_present_modes, &modes);
    }
    Ok(())
}

fn surface_format(format: vk::Format) -> vk::SurfaceFormatKHR {
    vk::SurfaceFormatKHR { format, color_space: vk::ColorSpaceKHR::SRGB_NONLINEAR }
}

pub unsafe fn formats(
    device: &PhysicalDevice,
    surface: vk::SurfaceKHR,
    count: &mut u32,
    out: *mut vk::SurfaceFormatKHR,
) -> VkResult<()> {
    let formats = describe(device, surface)?.formats();
    enumerate_into(count, out, &formats, |slot, &format| *slot = surface_format(format)).result()
}

pub unsafe fn formats2(
    device: &PhysicalDevice,
    info: &vk::PhysicalDeviceSurfaceInfo2KHR<'_>,
    count: &mut u32,
    out: *mut vk::SurfaceFormat2KHR<'_>,
) -> VkResult<()> {
    let formats = describe(device, info.surface)?.formats();
    enumerate_into(count, out, &formats, |slot, &format| {
        slot.surface_format = surface_format(format)
    })
    .result()
}

pub unsafe fn present_modes(
    _: vk::PhysicalDevice,
    surface: vk::SurfaceKHR,
    count: &mut u32,
    out: *mut vk::PresentModeKHR,
) -> VkResult<()> {
    require_support(surface)?;
    enumerate(count, out, &PRESENT_MODES).result()
}

pub unsafe fn present_rectangles(
    device: &PhysicalDevice,
    surface: vk::SurfaceKHR,
    count: &mut u32,
    out: *mut vk::Rect2D,
) -> VkResult<()> {
    let extent = describe(device, surface)?.extent;
    enumerate(count, out, &[extent.unwrap_or(LARGEST).into()]).result()
}

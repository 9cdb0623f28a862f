//! Swapchains, and the presentation of their images.

use std::time::Duration;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_memory::MemoryRange;
use cranepipe_queue::{Flag, Queue, Semaphore};

use super::device::Device;
use super::surface::{reported, require_support, supported};
use super::{Allocator, device_lost, hand_out};
use crate::children::Children;
use crate::handle::Handle;
use crate::pointers::{array, array_mut, enumerate, find};
use crate::present::{self, Request};

pub struct Swapchain {
    inner: present::Swapchain,
    images: Vec<vk::Image>,
    _handles: Children<vk::Image>,
}

impl Swapchain {
    pub fn memory(&self, index: u32) -> Option<MemoryRange> {
        self.inner.memory(index)
    }
}

/// An image's pages cost nothing until they are touched, so a request to defer them changes nothing.
pub unsafe fn create(
    device: &Device,
    info: &vk::SwapchainCreateInfoKHR<'_>,
    allocator: Allocator,
    out: &mut vk::SwapchainKHR,
) -> VkResult<()> {
    if let Some(old) = info.old_swapchain.try_get() {
        old.inner.retire();
    }
    let report = |_: &_| {
        device.messengers.report("only X11, Wayland and headless surfaces can be presented to")
    };
    let surface = supported(info.surface).inspect_err(report)?;
    let inner = present::Swapchain::new(device.engine.clone(), surface, info);
    let inner = reported(&device.messengers, inner)?;
    let mut handles = Children::new(allocator);
    let images = inner.images().map(|image| handles.add(image.clone())).collect::<VkResult<_>>()?;
    hand_out(out, allocator, Swapchain { inner, images, _handles: handles })
}

pub unsafe fn images(
    _: vk::Device,
    swapchain: &Swapchain,
    count: &mut u32,
    out: *mut vk::Image,
) -> vk::Result {
    enumerate(count, out, &swapchain.images)
}

pub fn acquire(
    device: &Device,
    swapchain: &Swapchain,
    timeout: u64,
    semaphore: Option<&Semaphore>,
    fence: Option<&Flag>,
    out: &mut u32,
) -> VkResult<()> {
    let engine = &device.engine;
    let none_free = if timeout == 0 { vk::Result::NOT_READY } else { vk::Result::TIMEOUT };
    *out = swapchain.inner.acquire(Duration::from_nanos(timeout))?.ok_or(none_free)? as u32;
    engine.host_sees_all_submitted();
    if let Some(semaphore) = semaphore {
        let point = semaphore.signal_point(0);
        engine.signal(&point.timeline, point.value);
    }
    if let Some(fence) = fence {
        fence.set(engine);
    }
    // The image is acquired, so an error that has just arisen is left for the next call.
    match swapchain.inner.status() {
        vk::Result::SUBOPTIMAL_KHR => Err(vk::Result::SUBOPTIMAL_KHR),
        _ => Ok(()),
    }
}

pub unsafe fn acquire2(
    device: &Device,
    info: &vk::AcquireNextImageInfoKHR<'_>,
    out: &mut u32,
) -> VkResult<()> {
    acquire(
        device,
        info.swapchain.get(),
        info.timeout,
        info.semaphore.try_get(),
        info.fence.try_get(),
        out,
    )
}

pub unsafe fn release(_: vk::Device, info: &vk::ReleaseSwapchainImagesInfoEXT<'_>) -> VkResult<()> {
    for &index in array(info.p_image_indices, info.image_index_count) {
        info.swapchain.get().inner.release(index as usize);
    }
    Ok(())
}

/// What a presentation asks of the swapchain at `position` in its list.
unsafe fn request_at(info: &vk::PresentInfoKHR<'_>, position: usize) -> Request {
    let regions = find::<vk::PresentRegionsKHR>(info.p_next).copied().unwrap_or_default();
    let region = array(regions.p_regions, regions.swapchain_count).get(position);
    let region = region.copied().unwrap_or_default();
    let damage = array(region.p_rectangles, region.rectangle_count).iter();
    let ids = find::<vk::PresentIdKHR>(info.p_next).copied().unwrap_or_default();
    Request {
        index: array(info.p_image_indices, info.swapchain_count)[position] as usize,
        damage: damage
            .map(|part| vk::Rect2D { offset: part.offset, extent: part.extent })
            .collect(),
        id: array(ids.p_present_ids, ids.swapchain_count).get(position).copied().unwrap_or(0),
    }
}

pub unsafe fn present(queue: &Queue, info: &vk::PresentInfoKHR<'_>) -> VkResult<()> {
    let modes = find::<vk::SwapchainPresentModeInfoEXT>(info.p_next).copied().unwrap_or_default();
    let modes = array(modes.p_present_modes, modes.swapchain_count);
    let fences = find::<vk::SwapchainPresentFenceInfoEXT>(info.p_next).copied().unwrap_or_default();
    let fences = array(fences.p_fences, fences.swapchain_count);
    let waits = array(info.p_wait_semaphores, info.wait_semaphore_count).iter();
    let mut waits = waits.map(|semaphore| semaphore.get().wait_point(0)).collect();
    let mut results = array_mut(info.p_results, info.swapchain_count).iter_mut();
    let mut worst = vk::Result::SUCCESS;
    for (position, swapchain) in array(info.p_swapchains, info.swapchain_count).iter().enumerate() {
        let swapchain = &swapchain.get().inner;
        if let Some(&mode) = modes.get(position) {
            swapchain.set_mode(mode);
        }
        let request = request_at(info, position);
        let mut submission = swapchain.submission(&request);
        submission.waits = std::mem::take(&mut waits);
        let fence = fences.get(position).and_then(|fence| fence.try_get());
        submission.signals.extend(fence.map(Flag::point));
        let status =
            queue.submit(submission).map_or_else(device_lost, |()| swapchain.finish(&request));
        if let Some(result) = results.next() {
            *result = status;
        }
        if worst == vk::Result::SUCCESS || status.as_raw() < 0 {
            worst = status;
        }
    }
    worst.result()
}

pub fn wait_for_present(
    _: vk::Device,
    swapchain: &Swapchain,
    id: u64,
    timeout: u64,
) -> VkResult<()> {
    swapchain.inner.wait_for_presentation(id, Duration::from_nanos(timeout))
}

/// The metadata is a hint to a display, and every surface has only the sRGB colour space.
pub fn set_hdr_metadata(
    _: vk::Device,
    _: u32,
    _: *const vk::SwapchainKHR,
    _: *const vk::HdrMetadataEXT<'_>,
) {
}

pub fn group_capabilities(
    _: vk::Device,
    out: &mut vk::DeviceGroupPresentCapabilitiesKHR<'_>,
) -> VkResult<()> {
    out.present_mask = std::array::from_fn(|device| (device == 0).into());
    out.modes = vk::DeviceGroupPresentModeFlagsKHR::LOCAL;
    Ok(())
}

pub unsafe fn group_present_modes(
    _: vk::Device,
    surface: vk::SurfaceKHR,
    out: &mut vk::DeviceGroupPresentModeFlagsKHR,
) -> VkResult<()> {
    require_support(surface)?;
    *out = vk::DeviceGroupPresentModeFlagsKHR::LOCAL;
    Ok(())
}

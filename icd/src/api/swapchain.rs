//! Swapchains: images that pass between the application and a surface.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering};
use std::time::Duration;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_memory::{Image, MemoryRange};
use cranepipe_queue::{Awaited, Engine, Flag, Queue, Semaphore, Submission};

use super::device::Device;
use super::surface::{require_support, supported};
use super::{Allocator, device_lost, hand_out};
use crate::children::Children;
use crate::handle::Handle;
use crate::pointers::{array, array_mut, enumerate_into};
use crate::present::{Alpha, MIN_IMAGE_COUNT, Surface};

pub struct Swapchain {
    engine: Arc<Engine>,
    surface: Surface,
    alpha: Alpha,
    slots: Vec<Slot>,
    _handles: Children<vk::Image>,
    /// Where the search for a free image starts, so that they take turns.
    next: AtomicUsize,
    /// The `VkResult` of the latest image shown.
    status: Arc<AtomicI32>,
}

struct Slot {
    handle: vk::Image,
    image: Arc<Image>,
    memory: MemoryRange,
    /// Reset from being acquired until it has been shown.
    is_free: Flag,
    /// Reset while it waits in a queue to be shown.
    is_idle: Flag,
}

impl Swapchain {
    pub fn memory(&self, index: u32) -> Option<MemoryRange> {
        self.slots.get(index as usize).map(|slot| slot.memory.clone())
    }

    fn status(&self) -> vk::Result {
        vk::Result::from_raw(self.status.load(Ordering::Relaxed))
    }

    fn find_free(&self) -> Option<usize> {
        let first = self.next.load(Ordering::Relaxed);
        let count = self.slots.len();
        (first..first + count)
            .map(|index| index % count)
            .find(|&index| self.slots[index].is_free.is_set())
    }

    /// The work of showing one image.
    fn presentation(&self, index: u32) -> Submission {
        let Some(slot) = self.slots.get(index as usize) else { return Submission::default() };
        let surface = self.surface.clone();
        let image = slot.image.clone();
        let status = self.status.clone();
        slot.is_idle.reset();
        let alpha = self.alpha;
        let show = move || {
            let result = surface.show(&image, alpha).err().unwrap_or(vk::Result::SUCCESS);
            status.store(result.as_raw(), Ordering::Relaxed);
        };
        let signals = [slot.is_idle.point(), slot.is_free.point()].into();
        Submission { callback: Some(Box::new(show)), signals, ..Default::default() }
    }
}

/// The application may close its display next, so no presentation may be left to use it.
impl Drop for Swapchain {
    fn drop(&mut self) {
        // A lost device presents nothing more, which serves as well.
        let _ = self
            .engine
            .wait_until(Awaited::Queue, || self.slots.iter().all(|slot| slot.is_idle.is_set()));
    }
}

pub unsafe fn create(
    device: &Device,
    info: &vk::SwapchainCreateInfoKHR<'_>,
    allocator: Allocator,
    out: &mut vk::SwapchainKHR,
) -> VkResult<()> {
    let report = |_: &_| {
        device.messengers.report("only X11 windows and headless surfaces can be presented to")
    };
    let surface = supported(info.surface).inspect_err(report)?.clone();
    if !surface.is_presentable()? {
        device.messengers.report("only windows that are 24 or 32 bits deep can be presented to");
        return Err(vk::Result::ERROR_INITIALIZATION_FAILED);
    }
    let image_info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(info.image_format)
        .extent(info.image_extent.into())
        .mip_levels(1)
        .array_layers(info.image_array_layers)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(info.image_usage);
    let mut handles = Children::new(allocator);
    let mut new_slot = || {
        let whole = vk::ImageAspectFlags::empty();
        let image = Arc::new(Image::new(&image_info, vk::ImageUsageFlags::empty())?);
        let memory = MemoryRange::allocate(image.memory_requirements(whole).0);
        let memory = memory.map_err(|_| vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        image.bind(whole, &memory);
        let handle = handles.add(image.clone())?;
        Ok(Slot { handle, image, memory, is_free: Flag::new(true), is_idle: Flag::new(true) })
    };
    let slots = (0..info.min_image_count.max(MIN_IMAGE_COUNT))
        .map(|_| new_slot())
        .collect::<VkResult<_>>()?;
    let engine = device.engine.clone();
    let next = AtomicUsize::new(0);
    let status = Arc::default();
    let inherits = info.composite_alpha == vk::CompositeAlphaFlagsKHR::INHERIT;
    let alpha = if inherits { Alpha::Kept } else { Alpha::Opaque };
    hand_out(
        out,
        allocator,
        Swapchain { engine, surface, alpha, slots, _handles: handles, next, status },
    )
}

pub unsafe fn images(
    _: vk::Device,
    swapchain: &Swapchain,
    count: &mut u32,
    out: *mut vk::Image,
) -> vk::Result {
    enumerate_into(count, out, &swapchain.slots, |handle, slot| *handle = slot.handle)
}

pub fn acquire(
    _: vk::Device,
    swapchain: &Swapchain,
    timeout: u64,
    semaphore: Option<&Semaphore>,
    fence: Option<&Flag>,
    out: &mut u32,
) -> VkResult<()> {
    let engine = &swapchain.engine;
    engine
        .wait_for(Awaited::SwapchainImage, Duration::from_nanos(timeout), || {
            swapchain.find_free().is_some()
        })
        .map_err(device_lost)?;
    let status = swapchain.status();
    if status.as_raw() < 0 {
        return Err(status);
    }
    let none_free = if timeout == 0 { vk::Result::NOT_READY } else { vk::Result::TIMEOUT };
    let index = swapchain.find_free().ok_or(none_free)?;
    swapchain.slots[index].is_free.reset();
    swapchain.next.store(index + 1, Ordering::Relaxed);
    *out = index as u32;
    if let Some(semaphore) = semaphore {
        let point = semaphore.signal_point(0);
        engine.signal(&point.timeline, point.value);
    }
    if let Some(fence) = fence {
        fence.set(engine);
    }
    status.result()
}

pub unsafe fn acquire2(
    device: vk::Device,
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

pub unsafe fn present(queue: &Queue, info: &vk::PresentInfoKHR<'_>) -> VkResult<()> {
    let waits = array(info.p_wait_semaphores, info.wait_semaphore_count).iter();
    let mut waits = waits.map(|semaphore| semaphore.get().wait_point(0)).collect();
    let count = info.swapchain_count;
    let mut results = array_mut(info.p_results, count).iter_mut();
    let mut worst = vk::Result::SUCCESS;
    for (swapchain, &index) in
        array(info.p_swapchains, count).iter().zip(array(info.p_image_indices, count))
    {
        let swapchain = swapchain.get();
        let submission =
            Submission { waits: std::mem::take(&mut waits), ..swapchain.presentation(index) };
        let status = queue.submit(submission).map_or_else(device_lost, |()| swapchain.status());
        if let Some(result) = results.next() {
            *result = status;
        }
        if worst == vk::Result::SUCCESS || status.as_raw() < 0 {
            worst = status;
        }
    }
    worst.result()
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

//! Fences, semaphores, events and barriers.

use std::time::Duration;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_device::CommandBuffer;
use cranepipe_device::registry::vk::IMAGE_LAYOUT_ZERO_INITIALIZED_EXT;
use cranepipe_queue::{Awaited, Flag, Semaphore, TimelinePoint, TimelinePoints, Transfer};

use super::device::Device;
use super::external::make_exportable;
use super::{Allocator, device_lost, hand_out};
use crate::boundary::AsIs;
use crate::handle::Handle;
use crate::pointers::{array, find};

/// Waits for all of the points, or for any one.
pub(super) fn wait(
    device: &Device,
    awaited: Awaited,
    timeout: u64,
    for_all: bool,
    points: impl IntoIterator<Item = TimelinePoint>,
) -> VkResult<()> {
    let points: TimelinePoints = points.into_iter().collect();
    let ready = || match for_all {
        true => points.iter().all(TimelinePoint::is_reached),
        false => points.iter().any(TimelinePoint::is_reached),
    };
    let timeout = Duration::from_nanos(timeout);
    let in_time =
        device.engine.wait_for_points(awaited, timeout, &points, ready).map_err(device_lost)?;
    for point in points.iter().filter(|point| point.is_reached()) {
        device.engine.host_sees(point);
    }
    in_time.then_some(()).ok_or(vk::Result::TIMEOUT)
}

/// A program that only polls must still see a time-out, and the death of a peer.
fn poll(device: &Device, point: TimelinePoint) -> VkResult<bool> {
    match wait(device, Awaited::Fence, 0, true, [point]) {
        Err(vk::Result::TIMEOUT) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

pub unsafe fn create_fence(
    device: &Device,
    info: &vk::FenceCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::Fence,
) -> VkResult<()> {
    let fence = Flag::new(info.flags.contains(vk::FenceCreateFlags::SIGNALED));
    if find::<vk::ExportFenceCreateInfo>(info.p_next)
        .is_some_and(|info| info.handle_types.contains(vk::ExternalFenceHandleTypeFlags::OPAQUE_FD))
    {
        make_exportable(device, fence.payload())?;
    }
    hand_out(out, allocator, fence)
}

pub unsafe fn reset_fences(_: vk::Device, count: u32, fences: *const vk::Fence) -> VkResult<()> {
    for fence in array(fences, count) {
        fence.get().reset();
    }
    Ok(())
}

pub fn fence_status(device: &Device, fence: &Flag) -> VkResult<()> {
    poll(device, fence.point())?.then_some(()).ok_or(vk::Result::NOT_READY)
}

pub unsafe fn wait_for_fences(
    device: &Device,
    count: u32,
    fences: *const vk::Fence,
    for_all: bool,
    timeout: u64,
) -> VkResult<()> {
    let points = array(fences, count).iter().map(|fence| fence.get().point());
    wait(device, Awaited::Fence, timeout, for_all, points)
}

pub unsafe fn create_semaphore(
    device: &Device,
    info: &vk::SemaphoreCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::Semaphore,
) -> VkResult<()> {
    let timeline = find::<vk::SemaphoreTypeCreateInfo>(info.p_next)
        .filter(|info| info.semaphore_type == vk::SemaphoreType::TIMELINE);
    let semaphore = timeline
        .map_or_else(Semaphore::binary, |info| Semaphore::with_timeline(info.initial_value));
    if find::<vk::ExportSemaphoreCreateInfo>(info.p_next).is_some_and(|info| {
        info.handle_types.contains(vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD)
    }) {
        make_exportable(device, semaphore.payload())?;
    }
    hand_out(out, allocator, semaphore)
}

pub fn semaphore_value(device: &Device, semaphore: &Semaphore, out: &mut u64) -> VkResult<()> {
    let timeline = semaphore.timeline();
    *out = timeline.value();
    device.engine.host_sees(&TimelinePoint { timeline: timeline.clone(), value: *out });
    poll(device, TimelinePoint { timeline, value: u64::MAX }).map(drop)
}

pub unsafe fn wait_for_semaphores(
    device: &Device,
    info: &vk::SemaphoreWaitInfo<'_>,
    timeout: u64,
) -> VkResult<()> {
    let count = info.semaphore_count;
    let semaphores = array(info.p_semaphores, count);
    let values = array(info.p_values, count);
    let for_all = !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
    let point = |(semaphore, &value): (&vk::Semaphore, &u64)| TimelinePoint {
        timeline: semaphore.get().timeline(),
        value,
    };
    wait(device, Awaited::Semaphore, timeout, for_all, semaphores.iter().zip(values).map(point))
}

pub unsafe fn signal_semaphore(
    device: &Device,
    info: &vk::SemaphoreSignalInfo<'_>,
) -> VkResult<()> {
    device.engine.signal(&info.semaphore.get().timeline(), info.value);
    Ok(())
}

pub fn create_event(
    _: vk::Device,
    _: *const vk::EventCreateInfo<'_>,
    allocator: Allocator,
    out: &mut vk::Event,
) -> VkResult<()> {
    hand_out(out, allocator, Flag::new(false))
}

pub fn event_status(device: &Device, event: &Flag) -> vk::Result {
    match poll(device, event.point()) {
        Ok(true) => vk::Result::EVENT_SET,
        Ok(false) => vk::Result::EVENT_RESET,
        Err(error) => error,
    }
}

pub fn set_event(device: &Device, event: &Flag) -> VkResult<()> {
    event.set(&device.engine);
    Ok(())
}

pub fn reset_event(_: vk::Device, event: &Flag) -> VkResult<()> {
    event.reset();
    Ok(())
}

/// The one change of layout that does anything is that of a compressed image out of zeroed memory.
macro_rules! change_layouts {
    ($commands:ident, $barriers:expr) => {
        for barrier in $barriers {
            if barrier.old_layout == IMAGE_LAYOUT_ZERO_INITIALIZED_EXT {
                let image = barrier.image.get().clone();
                $commands.transfer(Transfer::Decode(image, barrier.subresource_range));
            }
        }
    };
}

unsafe fn image_barriers<'a>(info: &vk::DependencyInfo<'a>) -> &'a [vk::ImageMemoryBarrier2<'a>] {
    array(info.p_image_memory_barriers, info.image_memory_barrier_count)
}

// Commands run one after another, so the stages and the memory that these name make no difference. Check
// mode too takes each as ordering everything.

pub fn cmd_set_event<Scope>(commands: &mut CommandBuffer, event: &Flag, _: AsIs<Scope>) {
    commands.set_event(event);
}

pub fn cmd_reset_event<Scope>(commands: &mut CommandBuffer, event: &Flag, _: AsIs<Scope>) {
    commands.reset_event(event);
}

pub unsafe fn cmd_wait_events(
    commands: &mut CommandBuffer,
    count: u32,
    events: *const vk::Event,
    _: vk::PipelineStageFlags,
    _: vk::PipelineStageFlags,
    _: u32,
    _: *const vk::MemoryBarrier<'_>,
    _: u32,
    _: *const vk::BufferMemoryBarrier<'_>,
    image_count: u32,
    images: *const vk::ImageMemoryBarrier<'_>,
) {
    cmd_wait_events2(commands, count, events, std::ptr::null());
    change_layouts!(commands, array(images, image_count));
}

pub unsafe fn cmd_wait_events2(
    commands: &mut CommandBuffer,
    count: u32,
    events: *const vk::Event,
    dependencies: *const vk::DependencyInfo<'_>,
) {
    for event in array(events, count) {
        commands.wait_for_event(event.get());
    }
    for dependency in array(dependencies, count) {
        change_layouts!(commands, image_barriers(dependency));
    }
}

pub unsafe fn cmd_barrier(
    commands: &mut CommandBuffer,
    _: vk::PipelineStageFlags,
    _: vk::PipelineStageFlags,
    _: vk::DependencyFlags,
    _: u32,
    _: *const vk::MemoryBarrier<'_>,
    _: u32,
    _: *const vk::BufferMemoryBarrier<'_>,
    image_count: u32,
    images: *const vk::ImageMemoryBarrier<'_>,
) {
    commands.barrier();
    change_layouts!(commands, array(images, image_count));
}

pub unsafe fn cmd_barrier2(commands: &mut CommandBuffer, dependency: &vk::DependencyInfo<'_>) {
    commands.barrier();
    change_layouts!(commands, image_barriers(dependency));
}

//! Submits work to a queue.

use std::ffi::c_void;

use ash::prelude::VkResult;
use ash::vk;
use cranepipe_queue::{Flag, Queue, Semaphore, Submission, TimelinePoint};

use super::device_lost;
use crate::handle::Handle;
use crate::pointers::{array, find};

/// Submits each batch, with the fence on the last. None is converted until those before it are submitted.
pub(super) fn submit_batches<Info>(
    queue: &Queue,
    infos: &[Info],
    fence: Option<&Flag>,
    convert: impl Fn(&Info) -> Submission,
) -> VkResult<()> {
    let mut last = None;
    for info in infos {
        if let Some(earlier) = last.take() {
            queue.submit(earlier).map_err(device_lost)?;
        }
        last = Some(convert(info));
    }
    let mut last = last.unwrap_or_default();
    last.signals.extend(fence.map(Flag::point));
    queue.submit(last).map_err(device_lost)
}

/// Pairs each semaphore with its value. Binary semaphores need none.
unsafe fn points<'a>(
    semaphores: &'a [vk::Semaphore],
    values: &'a [u64],
    point: fn(&Semaphore, u64) -> TimelinePoint,
) -> impl Iterator<Item = TimelinePoint> {
    let values = values.iter().copied().chain(std::iter::repeat(0));
    semaphores.iter().zip(values).map(move |(semaphore, value)| point(semaphore.get(), value))
}

/// A submission of only these waits and signals, whose values are in the chain `next`.
pub(super) unsafe fn semaphores_of(
    waits: &[vk::Semaphore],
    signals: &[vk::Semaphore],
    next: *const c_void,
) -> Submission {
    let values = find::<vk::TimelineSemaphoreSubmitInfo>(next).copied().unwrap_or_default();
    let wait_values = array(values.p_wait_semaphore_values, values.wait_semaphore_value_count);
    let signal_values =
        array(values.p_signal_semaphore_values, values.signal_semaphore_value_count);
    Submission {
        waits: points(waits, wait_values, Semaphore::wait_point).collect(),
        signals: points(signals, signal_values, Semaphore::signal_point).collect(),
        ..Submission::default()
    }
}

pub unsafe fn submit(
    queue: &Queue,
    count: u32,
    infos: *const vk::SubmitInfo<'_>,
    fence: Option<&Flag>,
) -> VkResult<()> {
    submit_batches(queue, array(infos, count), fence, |info| {
        let waits = array(info.p_wait_semaphores, info.wait_semaphore_count);
        let signals = array(info.p_signal_semaphores, info.signal_semaphore_count);
        let command_buffers = array(info.p_command_buffers, info.command_buffer_count).iter();
        Submission {
            command_lists: command_buffers.filter_map(|commands| commands.get().list()).collect(),
            ..semaphores_of(waits, signals, info.p_next)
        }
    })
}

pub unsafe fn submit2(
    queue: &Queue,
    count: u32,
    infos: *const vk::SubmitInfo2<'_>,
    fence: Option<&Flag>,
) -> VkResult<()> {
    submit_batches(queue, array(infos, count), fence, |info| {
        let waits = array(info.p_wait_semaphore_infos, info.wait_semaphore_info_count).iter();
        let signals = array(info.p_signal_semaphore_infos, info.signal_semaphore_info_count).iter();
        let commands = array(info.p_command_buffer_infos, info.command_buffer_info_count).iter();
        Submission {
            waits: waits.map(|wait| wait.semaphore.get().wait_point(wait.value)).collect(),
            command_lists: commands.filter_map(|info| info.command_buffer.get().list()).collect(),
            callback: None,
            signals: signals
                .map(|signal| signal.semaphore.get().signal_point(signal.value))
                .collect(),
        }
    })
}

pub fn wait_idle(queue: &Queue) -> VkResult<()> {
    queue.wait_idle().map_err(device_lost)
}

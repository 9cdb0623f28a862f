//! Records transform feedback.

use ash::vk;
use cranepipe_device::{Buffer, CommandBuffer};
use cranepipe_queue::{ByteCountDraw, FeedbackRanges};

use super::binding::ranges_of;

pub unsafe fn bind_buffers(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
    sizes: *const u64,
) {
    for (binding, range) in (first as usize..).zip(ranges_of(count, buffers, offsets, sizes)) {
        commands.bind_feedback_buffer(binding, range);
    }
}

/// Either array may be null, and so may any buffer.
unsafe fn counters(
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
) -> FeedbackRanges {
    let mut counters = FeedbackRanges::default();
    let given = ranges_of(count, buffers, offsets, std::ptr::null());
    for (counter, range) in counters.iter_mut().skip(first as usize).zip(given) {
        *counter = range;
    }
    counters
}

pub unsafe fn begin(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
) {
    commands.begin_feedback(counters(first, count, buffers, offsets));
}

pub unsafe fn end(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: *const vk::Buffer,
    offsets: *const u64,
) {
    commands.end_feedback(counters(first, count, buffers, offsets));
}

pub fn draw_byte_count(
    commands: &mut CommandBuffer,
    instance_count: u32,
    first_instance: u32,
    buffer: &Buffer,
    offset: u64,
    counter_offset: u32,
    stride: u32,
) {
    let counter = buffer.range(offset, vk::WHOLE_SIZE);
    commands.draw_byte_count(ByteCountDraw {
        counter,
        counter_offset,
        stride,
        first_instance,
        instance_count,
    });
}

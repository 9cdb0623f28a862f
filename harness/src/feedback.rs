//! Records transform feedback (`VK_EXT_transform_feedback`).

use std::ops::Range;

use ash::vk;

use crate::{Buffer, Commands};

/// A range of a buffer that captures vertices.
#[derive(Clone)]
pub struct FeedbackTarget {
    pub buffer: Buffer,
    pub offset: u64,
    /// In bytes, or `vk::WHOLE_SIZE`.
    pub size: u64,
    /// A buffer whose first word gets the position in the range where the capture ended, in bytes.
    pub counter: Option<Buffer>,
}

impl FeedbackTarget {
    /// The whole buffer, with no counter.
    pub fn new(buffer: &Buffer) -> Self {
        Self { buffer: buffer.clone(), offset: 0, size: vk::WHOLE_SIZE, counter: None }
    }

    pub fn counted_in(self, counter: &Buffer) -> Self {
        Self { counter: Some(counter.clone()), ..self }
    }
}

impl Commands {
    /// Captures the vertices of `draw` from the start of each target. The targets are numbered
    /// from 0. Call it inside a pass, with the pipeline already bound.
    pub fn capture(&mut self, targets: &[FeedbackTarget], draw: impl FnOnce(&mut Self)) {
        self.record_capture(targets, false, draw);
    }

    /// Like [`Self::capture`], but carries on from the counter of each target that has one.
    pub fn resume_capture(&mut self, targets: &[FeedbackTarget], draw: impl FnOnce(&mut Self)) {
        self.record_capture(targets, true, draw);
    }

    /// Draws as many vertices as fit in the bytes that the first word of `counter` gives.
    pub fn draw_byte_count(&mut self, counter: &Buffer, stride: u32, instances: Range<u32>) {
        self.keep(counter);
        let draw =
            self.gpu.extension_commands().transform_feedback.fp().cmd_draw_indirect_byte_count_ext;
        // SAFETY: the command buffer is recording, and keeps the counter.
        unsafe {
            draw(self.handle, instances.len() as u32, instances.start, counter.raw(), 0, 0, stride)
        };
    }

    fn record_capture(
        &mut self,
        targets: &[FeedbackTarget],
        resume: bool,
        draw: impl FnOnce(&mut Self),
    ) {
        self.keep(&targets.to_vec());
        let commands = self.gpu.extension_commands().transform_feedback.fp().clone();
        for (binding, target) in (0..).zip(targets) {
            // SAFETY: the command buffer is recording and keeps the buffer, and each of the three
            // arrays has the one element that is asked for.
            unsafe {
                (commands.cmd_bind_transform_feedback_buffers_ext)(
                    self.handle,
                    binding,
                    1,
                    &target.buffer.raw(),
                    &target.offset,
                    &target.size,
                )
            };
        }
        let counters: Vec<vk::Buffer> = (targets.iter())
            .map(|target| target.counter.as_ref().map_or(vk::Buffer::null(), Buffer::raw))
            .collect();
        let offsets = vec![0; counters.len()];
        let written = counters.len() as u32;
        let read = if resume { written } else { 0 };
        // SAFETY: the command buffer is recording and keeps the counters, and both arrays are long enough.
        unsafe {
            (commands.cmd_begin_transform_feedback_ext)(
                self.handle,
                0,
                read,
                counters.as_ptr(),
                offsets.as_ptr(),
            )
        };
        draw(self);
        // SAFETY: as above, where the capture was begun.
        unsafe {
            (commands.cmd_end_transform_feedback_ext)(
                self.handle,
                0,
                written,
                counters.as_ptr(),
                offsets.as_ptr(),
            )
        };
    }
}

//! The addresses that a render pass reaches without a shader, for check mode.

use ash::vk::{self, ImageAspectFlags as Aspect};
use cranepipe_transfer::footprint::{self, Visit};

use crate::{Attachment, Draw, Rendering};

/// The attachments that a pass's draws may have changed so far.
#[derive(Clone, Copy, Default)]
pub struct WrittenAttachments {
    /// A bit for each.
    colors: u32,
    depth: bool,
}

impl WrittenAttachments {
    pub fn add(&mut self, draw: &Draw<'_>) {
        let state = draw.state;
        if !state.rasterizer_discard {
            self.depth |= state.depth_test && state.depth_write;
            for (index, blend) in state.blend.iter().enumerate() {
                let is_written = !blend.color_write_mask.is_empty();
                self.colors |= (u32::from(is_written) << index) & state.color_write_enable;
            }
        }
    }

    /// Visits the render area of each attachment that is changed and stored, or resolved to.
    pub fn visit(self, rendering: &Rendering, visit: Visit<'_>) {
        let is_drawn = |slice: &u32| match rendering.view_mask {
            0 => *slice < rendering.layers,
            views => views.checked_shr(*slice).is_some_and(|rest| rest & 1 == 1),
        };
        let visit_attachment = |attachment: &Option<Attachment>, aspect, is_written: bool| {
            let Some(attachment) = attachment else { return };
            let is_stored = attachment.store && (is_written || attachment.clear.is_some());
            let is_resolved = !attachment.resolve_mode.is_empty();
            let stored = is_stored.then_some(&attachment.view);
            let views = stored.into_iter().chain(attachment.resolve.iter().filter(|_| is_resolved));
            for surface in views.filter_map(|view| view.attachment(aspect)) {
                for slice in (0..surface.layout().slices).filter(is_drawn) {
                    footprint::of_rect(&surface, rendering.area, slice, visit);
                }
            }
        };
        for (index, color) in rendering.colors.iter().enumerate() {
            visit_attachment(
                color,
                Aspect::COLOR,
                self.colors.unbounded_shr(index as u32) & 1 == 1,
            );
        }
        visit_attachment(&rendering.depth, Aspect::DEPTH, self.depth);
        visit_attachment(&rendering.stencil, Aspect::STENCIL, false);
    }
}

impl Draw<'_> {
    /// Visits the indices, and the attributes of the first vertex and of the last.
    pub fn visit_inputs(&self, visit_indices: Visit<'_>, visit_vertices: Visit<'_>) {
        let range = self.range;
        if range.count == 0 || range.instance_count == 0 {
            return;
        }
        let mut vertices = [Some(range.first), range.first.checked_add(range.count - 1)];
        if let Some((memory, index_type)) = self.indices {
            let bytes_each = u64::from(bytes_of_index(index_type));
            let indices = memory
                .slice(u64::from(range.first) * bytes_each, u64::from(range.count) * bytes_each);
            visit_indices(indices.addresses());
            let restart = u32::MAX >> (u32::BITS - u8::BITS * bytes_each as u32);
            vertices = [0, range.count - 1].map(|position| {
                let index: u32 =
                    indices.slice(u64::from(position) * bytes_each, bytes_each).read(0);
                (index != restart).then(|| index.wrapping_add_signed(range.vertex_offset))
            });
        }
        for (format, attribute, binding) in self.program.linked().attributes(self.state).flatten() {
            let Some(buffer) = self.vertex_buffers.get(attribute.binding as usize) else {
                continue;
            };
            let elements =
                binding.instance_divisor.map_or(vertices, |_| [Some(range.first_instance), None]);
            for element in elements.into_iter().flatten() {
                let offset =
                    u64::from(element) * u64::from(binding.stride) + u64::from(attribute.offset);
                visit_vertices(buffer.slice(offset, format.bytes.into()).addresses());
            }
        }
    }
}

pub(crate) fn bytes_of_index(index_type: vk::IndexType) -> u32 {
    match index_type {
        vk::IndexType::UINT8_KHR => 1,
        vk::IndexType::UINT16 => 2,
        _ => 4,
    }
}

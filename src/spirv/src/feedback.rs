//! Finds where transform feedback puts each output, from the decorations of variables and members.

use cranepipe_ir::{MAX_FEEDBACK_BUFFERS, MAX_STREAMS, Slot};
use rspirv::spirv::Decoration;

use crate::decorations::Decorations;
use crate::error::{Outcome, Problem, require};
use crate::ports::Port;
use crate::translator::Translator;
use crate::types::{Kind, TypeId};

/// What a variable hands down to its members.
#[derive(Clone, Copy, Default)]
struct Target {
    buffer: Option<u32>,
    stride: Option<u32>,
    stream: u32,
}

impl Target {
    fn decorated(self, decorations: &Decorations) -> Self {
        Self {
            buffer: decorations.get(Decoration::XfbBuffer).or(self.buffer),
            stride: decorations.get(Decoration::XfbStride).or(self.stride),
            stream: decorations.get(Decoration::Stream).unwrap_or(self.stream),
        }
    }
}

impl Translator<'_> {
    /// Notes what is captured of an output variable, whose scalars are `ports`.
    pub fn note_captures(&mut self, id: u32, ty: TypeId, ports: &[Port]) -> Outcome {
        let decorations = self.module.decorations.of(id);
        let target = Target::default().decorated(decorations);
        let block = self.types.innermost(ty);
        let block_id = self.types[block].id;
        if !self.module.decorations.of(block_id).has(Decoration::Block) {
            return self.capture(target, decorations.get(Decoration::Offset), ty, ports);
        }
        // Each element of an array of blocks has the next buffer.
        let scalars = self.types[block].scalars.max(1) as usize;
        for (element, ports) in (0..).zip(ports.chunks(scalars)) {
            for position in 0..self.types.part_count(block) {
                let member = self.types.members(block)[position];
                let decorations = self.module.decorations.of_member(block_id, position as u32);
                let mut target = target.decorated(decorations);
                target.buffer = target.buffer.map(|buffer| buffer.saturating_add(element));
                let ports = &ports[member.first_scalar as usize..];
                self.capture(target, decorations.get(Decoration::Offset), member.ty, ports)?;
            }
        }
        Ok(())
    }

    /// Captures a variable or a member if it has both a buffer and an offset.
    fn capture(
        &mut self,
        target: Target,
        offset: Option<u32>,
        ty: TypeId,
        ports: &[Port],
    ) -> Outcome {
        let Some(buffer) = target.buffer else { return Ok(()) };
        require(
            (buffer as usize) < MAX_FEEDBACK_BUFFERS,
            Problem::Unsupported("transform feedback buffer", buffer),
        )?;
        require(
            (target.stream as usize) < MAX_STREAMS,
            Problem::Unsupported("stream", target.stream),
        )?;
        let mut words = Vec::new();
        if let Some(offset) = offset {
            self.pack_captured(ty, offset, &mut ports.iter(), &mut words)?;
        }
        let buffer = &mut self.shader.feedback[buffer as usize];
        buffer.stride = target.stride.unwrap_or(buffer.stride);
        if !words.is_empty() {
            buffer.stream = target.stream as u8;
            buffer.words.append(&mut words);
        }
        Ok(())
    }

    /// Packs a value's scalars from `offset` on, and gives the offset after them. A scalar is aligned
    /// to its size, and a structure to its largest scalar's.
    fn pack_captured(
        &mut self,
        ty: TypeId,
        offset: u32,
        ports: &mut std::slice::Iter<'_, Port>,
        words: &mut Vec<(u32, Slot)>,
    ) -> Outcome<u32> {
        let info = self.types[ty];
        let align = |offset: u32| {
            offset.checked_next_multiple_of(info.alignment.max(4)).unwrap_or(u32::MAX)
        };
        let mut offset = align(offset);
        if let Kind::Array(..) | Kind::Struct { .. } = info.kind {
            for index in 0..self.types.part_count(ty) {
                let (part, _) = self.types.part(ty, index as u32)?;
                offset = self.pack_captured(part, offset, ports, words)?;
            }
            return Ok(align(offset));
        }
        for &port in ports.take(info.scalars as usize) {
            for slot in self.output_slots(port)? {
                words.push((offset, slot));
                offset = offset.saturating_add(4);
            }
        }
        Ok(offset)
    }
}

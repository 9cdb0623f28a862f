//! The first phase of a flush: assembles, shades and bins one piece after another.

use std::ops::Range;

use bytemuck::Zeroable;
use cranepipe_abi::{AttributeStream, VERTEX_GROUP, VertexCall, VertexGroup};
use cranepipe_host::Worker;
use cranepipe_host::stats::Activity;
use cranepipe_memory::MemoryRange;
use cranepipe_raster::{Assembler, Binner, Bins, ShadedVertices};

use crate::framebuffer::Framebuffer;
use crate::plan::Fetch;
use crate::work::{Item, Piece, QueuedDraw, Work, index_source};
use crate::{Counters, DrawError};

static NO_BUFFER: MemoryRange = MemoryRange::EMPTY;

#[derive(Default)]
pub(crate) struct GeometryWorker {
    pub bins: Bins,
    pub counters: Counters,
    assembler: Assembler,
    instance_indices: Vec<u32>,
    streams: Vec<AttributeStream>,
    outcodes: Vec<u32>,
    groups: Vec<VertexGroup>,
}

impl GeometryWorker {
    pub fn run_chunk(
        &mut self,
        worker: &mut Worker<'_>,
        framebuffer: &Framebuffer,
        work: &Work<'_>,
        chunk: usize,
    ) -> Result<(), DrawError> {
        for number in work.pieces_of(chunk) {
            let piece = &work.pieces[number as usize];
            match &work.items[piece.item as usize] {
                Item::Clear { rect, .. } => {
                    for layer in piece.instances.clone() {
                        self.bins.add_marker(number, *rect, layer);
                    }
                }
                Item::Draw(queued) => {
                    let view_layer = (framebuffer.view_mask != 0).then_some(piece.view);
                    queued.timed(Activity::VertexWork, || {
                        self.run_piece(worker, queued, piece, number, view_layer)
                    })?;
                }
            }
        }
        Ok(())
    }

    fn run_piece(
        &mut self,
        worker: &mut Worker<'_>,
        queued: &QueuedDraw<'_>,
        piece: &Piece,
        number: u32,
        view_layer: Option<u32>,
    ) -> Result<(), DrawError> {
        let QueuedDraw { draw, plan, .. } = queued;
        self.assembler.assemble(&index_source(draw, plan), piece.span);
        let vertices = self.assembler.vertex_indices.len();
        let instances = piece.instances.len();
        let primitives = (self.assembler.primitives.len() * instances) as u64;
        self.counters.input_vertices += u64::from(self.assembler.input_vertices) * instances as u64;
        self.counters.input_primitives += primitives;
        self.counters.vertex_invocations += (vertices * instances) as u64;
        self.counters.clipping_invocations +=
            if draw.state.rasterizer_discard { 0 } else { primitives };
        if vertices == 0 {
            return Ok(());
        }
        self.streams.clear();
        self.streams.extend(plan.attributes.iter().map(|fetch| stream(fetch, draw.vertex_buffers)));
        let together = if plan.mixes_instances { instances } else { 1 };
        let indices = &mut self.assembler.vertex_indices;
        for _ in 1..together {
            indices.extend_from_within(..vertices);
        }
        pad_to_whole_groups(indices);

        for first in piece.instances.clone().step_by(together) {
            let first_vertex = self.bins.vertices.len();
            let first_primitive = self.bins.primitives.len();
            if !self.shade(worker, queued, piece.view, vertices, first..first + together as u32)? {
                break;
            }
            if plan.rasterizes {
                let shaded = ShadedVertices {
                    first: first_vertex as u32,
                    outcodes: &self.outcodes,
                    groups: &self.groups,
                };
                let mut binner =
                    Binner::new(&mut self.bins, &plan.raster, shaded, number, view_layer);
                for instance in 0..together {
                    binner.bin(
                        plan.topology,
                        &self.assembler,
                        (instance * vertices) as u32,
                        piece.span.first_primitive,
                    );
                }
                self.counters.clipping_primitives += u64::from(binner.unclipped);
            }
            if self.bins.primitives.len() == first_primitive {
                self.bins.vertices.truncate(first_vertex);
            }
        }
        Ok(())
    }

    /// Appends the vertices of these instances to the bins. Gives false if it was cancelled.
    fn shade(
        &mut self,
        worker: &mut Worker<'_>,
        QueuedDraw { draw, plan, .. }: &QueuedDraw<'_>,
        view: u32,
        vertices: usize,
        instances: Range<u32>,
    ) -> Result<bool, DrawError> {
        let count = vertices * instances.len();
        let padded = count.next_multiple_of(VERTEX_GROUP);
        let stride = plan.raster.outputs.stride();
        self.instance_indices.clear();
        for instance in instances {
            let repeats = if plan.mixes_instances { vertices } else { 1 };
            self.instance_indices
                .extend(std::iter::repeat_n(draw.first_instance.wrapping_add(instance), repeats));
        }
        pad_to_whole_groups(&mut self.instance_indices);
        if self.outcodes.len() < padded {
            self.outcodes.resize(padded, 0);
            self.groups.resize(padded / VERTEX_GROUP, VertexGroup::zeroed());
        }
        self.bins.vertices.try_reserve(padded * stride).map_err(|_| DrawError::OutOfMemory)?;
        let call = VertexCall {
            bindings: &raw const draw.bindings as u64,
            vertex_indices: self.assembler.vertex_indices.as_ptr() as u64,
            instance_indices: self.instance_indices.as_ptr() as u64,
            vertices: self.bins.vertices.spare_capacity_mut().as_mut_ptr() as u64,
            outcodes: self.outcodes.as_mut_ptr() as u64,
            groups: self.groups.as_mut_ptr() as u64,
            count: count as u32,
            base_vertex: if draw.indices.is_some() {
                draw.vertex_offset as u32
            } else {
                draw.first
            },
            base_instance: draw.first_instance,
            draw_index: draw.draw_index,
            view,
            projection: plan.raster.viewports[0].projection,
        };
        let context = cranepipe_codegen::context(worker, plan.vertex.scratch_bytes())
            .ok_or(DrawError::OutOfMemory)?;
        // SAFETY: each array has room for whole groups, and the streams lie in the draw's buffers.
        unsafe {
            plan.vertex.call(&context, [&raw const call as u64, self.streams.as_ptr() as u64, 0, 0])
        };
        if worker.is_cancelled() {
            return Ok(false);
        }
        // SAFETY: the function ran to its end, so it wrote that many vertices.
        unsafe { self.bins.vertices.set_len(self.bins.vertices.len() + count * stride) };
        Ok(true)
    }
}

fn pad_to_whole_groups(indices: &mut Vec<u32>) {
    let last = indices.last().copied().unwrap_or(0);
    indices.resize(indices.len().next_multiple_of(VERTEX_GROUP), last);
}

/// A range has readable slack past its end, which covers the loads that overhang an element.
fn stream(fetch: &Fetch, buffers: &[MemoryRange]) -> AttributeStream {
    let buffer = buffers.get(fetch.binding).unwrap_or(&NO_BUFFER);
    let room = (buffer.size() as u32).checked_sub(fetch.offset.saturating_add(fetch.bytes));
    AttributeStream {
        address: buffer.address() + room.map_or(0, |_| fetch.offset.into()),
        stride: fetch.stride,
        count: room
            .map_or(0, |room| room.checked_div(fetch.stride).map_or(u32::MAX, |steps| steps + 1)),
        divisor: fetch.divisor,
        reserved: 0,
    }
}

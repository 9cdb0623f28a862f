//! The start of every draw that has a vertex shader: assembles a span, and shades its vertices.

use std::ops::Range;

use cranepipe_abi::{AttributeStream, VertexInputs};
use cranepipe_codegen::Code;
use cranepipe_ir::Locations;
use cranepipe_memory::MemoryRange;
use cranepipe_raster::{Assembler, Span};

use super::records::{RecordBuffer, pad_to_whole_groups, whole_groups};
use super::{GeometryWorker, Instances, Job};
use crate::plan::Fetch;
use crate::work::index_source;
use crate::{Counters, DrawError, Statistic};

static NO_BUFFER: MemoryRange = MemoryRange::EMPTY;

/// Some primitives of some instances.
#[derive(Clone)]
pub(crate) struct VertexPart {
    pub span: Span,
    /// Counted from the draw's first.
    pub instances: Range<u32>,
}

#[derive(Default)]
pub(super) struct VertexStage {
    pub assembler: Assembler,
    instance_indices: Vec<u32>,
    streams: Vec<AttributeStream>,
}

impl VertexStage {
    /// Counts what was just assembled, and readies its vertices to be shaded. Gives the instances
    /// that one call of the function shades.
    fn prepare(
        &mut self,
        job: &Job<'_, '_>,
        part: &VertexPart,
        counters: &mut Counters,
    ) -> Instances {
        let assembler = &mut self.assembler;
        let vertices = assembler.vertex_indices.len();
        let all = part.instances.len() as u64;
        counters.add(Statistic::InputVertices, u64::from(assembler.input_vertices) * all);
        counters.add(Statistic::InputPrimitives, u64::from(assembler.input_primitives) * all);
        counters.add(Statistic::VertexInvocations, vertices as u64 * all);

        let buffers = job.queued.draw.vertex_buffers;
        self.streams.clear();
        self.streams.extend(job.plan.attributes.iter().map(|fetch| stream(fetch, buffers)));
        let together = if job.plan.mixes_instances { all as u32 } else { 1 };
        for _ in 1..together {
            assembler.vertex_indices.extend_from_within(..vertices);
        }
        pad_to_whole_groups(&mut assembler.vertex_indices);
        Instances {
            count: together,
            vertices_each: vertices as u32,
            first_id: part.span.first_primitive,
        }
    }

    /// The function's inputs for the instances from `first` on.
    fn inputs(&mut self, job: &Job<'_, '_>, first: u32, instances: Instances) -> VertexInputs {
        let draw = &job.queued.draw;
        let repeats = if job.plan.mixes_instances { instances.vertices_each as usize } else { 1 };
        self.instance_indices.clear();
        for instance in first..first + instances.count {
            let index = draw.range.first_instance.wrapping_add(instance);
            self.instance_indices.extend(std::iter::repeat_n(index, repeats));
        }
        pad_to_whole_groups(&mut self.instance_indices);
        VertexInputs {
            vertex_indices: self.assembler.vertex_indices.as_ptr() as u64,
            instance_indices: self.instance_indices.as_ptr() as u64,
            streams: self.streams.as_ptr() as u64,
            base_vertex: if draw.indices.is_some() {
                draw.range.vertex_offset as u32
            } else {
                draw.range.first
            },
            base_instance: draw.range.first_instance,
        }
    }

    /// Shades what was just assembled into records. A plan whose vertices go there cuts its draws so
    /// that one call serves all of a part's instances.
    ///
    /// # Safety
    /// The plan's vertex function writes records with this `layout`.
    pub unsafe fn shade_to_records(
        &mut self,
        job: &mut Job<'_, '_>,
        part: &VertexPart,
        layout: Locations,
        records: &mut RecordBuffer,
        counters: &mut Counters,
    ) -> Result<Instances, DrawError> {
        let instances = self.prepare(job, part, counters);
        let count = (instances.count * instances.vertices_each) as usize;
        let outputs = records.make_room(whole_groups(count) * layout.bytes() as usize)?;
        let inputs = self.inputs(job, part.instances.start, instances);
        if let Some(code) = job.plan.chain.vertex.as_ref().filter(|_| count > 0) {
            // SAFETY: each array has room for whole groups, and the streams lie in the draw's buffers.
            unsafe { job.run(code, &job.call(count, outputs), &inputs) }?;
        }
        Ok(instances)
    }
}

impl GeometryWorker {
    /// Runs a part of a draw without tessellation.
    pub(super) fn run_vertices(
        &mut self,
        job: &mut Job<'_, '_>,
        part: &VertexPart,
    ) -> Result<(), DrawError> {
        let plan = job.plan;
        let source = index_source(&job.queued.draw, plan);
        if let Some(geometry) = &plan.linkage.geometry {
            self.vertices.assembler.assemble_whole(&source, part.span);
            // SAFETY: the vertex function feeds the geometry shader.
            unsafe {
                self.shade_whole_primitives(job, part, geometry.inputs, geometry.input_corners)
            }?;
            // SAFETY: the primitives were just made of records with the geometry shader's layout.
            return unsafe { self.run_geometry_shader(job, geometry) };
        }
        self.vertices.assembler.assemble(&source, part.span);
        match (&plan.chain.vertex, &plan.chain.projection) {
            (Some(code), None) => self.shade_and_bin(job, code, part),
            _ => self.shade_and_capture(job, part),
        }
    }

    /// Shades the whole primitives that were just assembled, as inputs for a later shader.
    ///
    /// # Safety
    /// As for [`VertexStage::shade_to_records`].
    pub(super) unsafe fn shade_whole_primitives(
        &mut self,
        job: &mut Job<'_, '_>,
        part: &VertexPart,
        layout: Locations,
        corner_count: u32,
    ) -> Result<(), DrawError> {
        let records = &mut self.earlier.records;
        let counters = &mut self.outlet.counters;
        // SAFETY: the caller promises the same.
        let instances =
            unsafe { self.vertices.shade_to_records(job, part, layout, records, counters) }?;
        let assembler = &self.vertices.assembler;
        let corners_each = job.plan.topology.whole_corners();
        self.primitives.number(assembler.input_primitives, instances);
        self.primitives.lay_out(
            &assembler.whole_corners,
            corners_each,
            instances,
            layout,
            corner_count,
        );
        Ok(())
    }

    /// `code` is a vertex function that projects its own vertices.
    fn shade_and_bin(
        &mut self,
        job: &mut Job<'_, '_>,
        code: &Code,
        part: &VertexPart,
    ) -> Result<(), DrawError> {
        let instances = self.vertices.prepare(job, part, &mut self.outlet.counters);
        let count = (instances.count * instances.vertices_each) as usize;
        if count == 0 {
            return Ok(());
        }
        for first in part.instances.clone().step_by(instances.count as usize) {
            let inputs = self.vertices.inputs(job, first, instances);
            // SAFETY: each array has room for whole groups, and the streams lie in the draw's buffers.
            let place = unsafe { self.outlet.project(job, code, count, count, &inputs) }?;
            let list = &self.vertices.assembler.primitives;
            self.outlet.count(job, 0, list, instances);
            self.outlet.bin(job, place, list, instances);
        }
        Ok(())
    }

    fn shade_and_capture(
        &mut self,
        job: &mut Job<'_, '_>,
        part: &VertexPart,
    ) -> Result<(), DrawError> {
        let layout = job.plan.linkage.last_layout;
        let made = &mut self.last;
        let counters = &mut self.outlet.counters;
        // SAFETY: the vertex shader is the last stage, and it does not project.
        let instances = unsafe {
            self.vertices.shade_to_records(job, part, layout, &mut made.records, counters)
        }?;
        made.reset(1, false);
        made.list_vertices((instances.count * instances.vertices_each) as usize, layout.bytes());
        std::mem::swap(&mut made.streams[0], &mut self.vertices.assembler.primitives);
        // SAFETY: those are the records that were just written.
        unsafe { self.outlet.take_records(job, made, instances) }
    }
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

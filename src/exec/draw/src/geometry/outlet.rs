//! The end of every chain of stages: counts, captures, projects and bins what the last one made.

use std::mem::MaybeUninit;

use bytemuck::Zeroable;
use cranepipe_abi::{ProjectionInputs, StageCall, VERTEX_GROUP, Vertex, VertexGroup};
use cranepipe_codegen::Code;
use cranepipe_raster::{Binner, Bins, PrimitiveList, ShadedVertices};

use super::records::{pad_to_whole_groups, whole_groups};
use super::{Job, Made};
use crate::{Counters, DrawError, Statistic};

/// Says that a list of primitives stands for several copies, each with its own run of vertices.
#[derive(Clone, Copy)]
pub(crate) struct Instances {
    pub count: u32,
    pub vertices_each: u32,
    /// Of each copy's first primitive, unless the vertices carry ids.
    pub first_id: u32,
}

impl Instances {
    pub const ONE: Self = Self { count: 1, vertices_each: 0, first_id: 0 };
}

#[derive(Default)]
pub(crate) struct Outlet {
    pub bins: Bins,
    pub counters: Counters,
    outcodes: Vec<u32>,
    groups: Vec<VertexGroup>,
}

impl Outlet {
    /// Makes room for so many more vertices, and gives it.
    pub(super) fn make_room(
        &mut self,
        job: &Job<'_, '_>,
        vertices: usize,
    ) -> Result<&mut [MaybeUninit<Vertex>], DrawError> {
        let padded = whole_groups(vertices);
        if self.outcodes.len() < padded {
            self.outcodes.resize(padded, 0);
            self.groups.resize(padded / VERTEX_GROUP, VertexGroup::zeroed());
        }
        let size = padded * job.plan.raster.outputs.stride();
        self.bins.vertices.try_reserve(size).map_err(|_| DrawError::OutOfMemory)?;
        Ok(self.bins.vertices.spare_capacity_mut())
    }

    /// Runs a function that projects its vertices, and appends them to the bins. Gives the place of
    /// the first. `count` is the call's.
    ///
    /// # Safety
    /// As for [`Job::run`], for the inputs. The function writes no more than `vertices`, in whole
    /// groups, and any of them that it skips have been written through [`Self::make_room`].
    pub(super) unsafe fn project<Inputs>(
        &mut self,
        job: &mut Job<'_, '_>,
        code: &Code,
        count: usize,
        vertices: usize,
        inputs: &Inputs,
    ) -> Result<usize, DrawError> {
        let room = self.make_room(job, vertices)?.as_mut_ptr() as u64;
        let call = StageCall {
            outcodes: self.outcodes.as_mut_ptr() as u64,
            groups: self.groups.as_mut_ptr() as u64,
            ..job.call(count, room)
        };
        let first = self.bins.vertices.len();
        // SAFETY: each array has room for whole groups. The function ran to its end, so with the
        // caller's help every vertex is written.
        unsafe {
            job.run(code, &call, inputs)?;
            self.bins.vertices.set_len(first + vertices * job.plan.raster.outputs.stride());
        }
        Ok(first)
    }

    /// Counts the primitives of a stream.
    pub(super) fn count(
        &mut self,
        job: &Job<'_, '_>,
        stream: usize,
        list: &PrimitiveList,
        instances: Instances,
    ) {
        let primitives = list.corners.len() as u64 * u64::from(instances.count);
        self.counters.generated[stream] += primitives;
        if job.plan.rasterized_stream == Some(stream) {
            self.counters.add(Statistic::ClippingInvocations, primitives);
        }
    }

    /// Bins primitives whose vertices were just projected to `first`.
    pub(super) fn bin(
        &mut self,
        job: &Job<'_, '_>,
        first: usize,
        list: &PrimitiveList,
        instances: Instances,
    ) {
        let binned_before = self.bins.primitives.len();
        if job.plan.rasterizes {
            let shaded = ShadedVertices {
                first: first as u32,
                outcodes: &self.outcodes,
                groups: &self.groups,
            };
            let mut binner =
                Binner::new(&mut self.bins, &job.plan.raster, shaded, job.piece, job.view_layer);
            for instance in 0..instances.count {
                binner.bin(list, instance * instances.vertices_each, instances.first_id);
            }
            self.counters.add(Statistic::ClippingPrimitives, binner.unclipped.into());
        }
        if self.bins.primitives.len() == binned_before {
            self.bins.vertices.truncate(first);
        }
    }

    /// Finishes a piece whose last stage wrote records.
    ///
    /// # Safety
    /// Each offset in `made` is that of a record there, with the layout of the plan's last stage.
    pub(super) unsafe fn take_records(
        &mut self,
        job: &mut Job<'_, '_>,
        made: &mut Made,
        instances: Instances,
    ) -> Result<(), DrawError> {
        let plan = job.plan;
        for (stream, list) in made.streams.iter().enumerate() {
            self.count(job, stream, list, instances);
        }
        if let Some((feedback, ticket)) = job.feedback {
            feedback.capture(
                ticket,
                &plan.linkage.captures,
                made,
                instances,
                &mut self.counters,
            )?;
        }
        let (Some(code), Some(stream)) = (&plan.chain.projection, plan.rasterized_stream) else {
            return Ok(());
        };
        if !plan.rasterizes || made.streams[stream].corners.is_empty() {
            return Ok(());
        }
        let vertices = made.vertex_offsets.len();
        pad_to_whole_groups(&mut made.vertex_offsets);
        pad_to_whole_groups(&mut made.primitive_offsets);
        let inputs = ProjectionInputs {
            records: made.records.address(),
            vertex_offsets: made.vertex_offsets.as_ptr() as u64,
            primitive_offsets: made.primitive_offsets.as_ptr() as u64,
        };
        // SAFETY: the offsets are padded, and the caller vouches for them.
        let first = unsafe { self.project(job, code, vertices, vertices, &inputs) }?;
        self.bin(job, first, &made.streams[stream], instances);
        Ok(())
    }
}

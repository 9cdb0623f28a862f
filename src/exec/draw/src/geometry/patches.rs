//! Tessellation, in two steps. The control shader runs as a draw is queued, because only its levels
//! tell how much each patch will become. The rest is then cut into pieces of an even size.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use cranepipe_abi::{PointInputs, PointRun, VERTEX_GROUP, Vertex};
use cranepipe_codegen::Code;
use cranepipe_graphics::{GroupLayout, Tessellation};
use cranepipe_ir::{BuiltInOutput, Locations};
use cranepipe_raster::{Levels, TessellationMode, Tessellator};
use rustc_hash::FxHashMap;

use super::records::{RecordBuffer, whole_groups};
use super::{GeometryWorker, Instances, Job, Made, VertexPart};
use crate::work::index_source;
use crate::{DrawError, Statistic};

/// What the control shader made of one part of a draw.
pub(crate) struct Patches {
    records: RecordBuffer,
    /// Only those that are not discarded.
    kept: Vec<Patch>,
}

struct Patch {
    /// In bytes, among the records.
    offset: u32,
    id: u32,
    levels: Levels,
}

/// Some whole patches, or some primitives of one.
pub(crate) struct PatchPart {
    source: Arc<Patches>,
    patches: Range<u32>,
    primitives: Range<u32>,
}

impl Patches {
    pub fn bytes(&self) -> usize {
        self.records.bytes().len() + size_of_val(&*self.kept)
    }

    /// Visits parts of about `size` primitives, each with its estimate. A larger patch stays whole
    /// unless `splits_patches` is set.
    pub fn cut(
        self: &Arc<Self>,
        size: u32,
        splits_patches: bool,
        mut visit: impl FnMut(PatchPart, u32) -> Result<(), DrawError>,
    ) -> Result<(), DrawError> {
        let part = |patches, primitives| PatchPart { source: self.clone(), patches, primitives };
        let mut first = 0;
        let mut gathered = 0;
        for (number, patch) in (0..).zip(&self.kept) {
            let primitives = patch.levels.most_primitives();
            if gathered > 0 && gathered + primitives > size {
                visit(part(first..number, 0..u32::MAX), gathered)?;
                first = number;
                gathered = 0;
            }
            if splits_patches && primitives > size {
                for start in (0..primitives).step_by(size as usize) {
                    visit(part(number..number + 1, start..start + size), size)?;
                }
                first = number + 1;
            } else {
                gathered += primitives;
            }
        }
        if gathered > 0 {
            visit(part(first..self.kept.len() as u32, 0..u32::MAX), gathered)?;
        }
        Ok(())
    }
}

/// The points of a part, as the evaluation function reads them.
#[derive(Default)]
pub(super) struct Points {
    u: Vec<f32>,
    v: Vec<f32>,
    runs: Vec<PointRun>,
}

impl Points {
    /// Adds the tessellator's points for `patch`, and lists its primitives that lie in `wanted`.
    fn add(
        &mut self,
        patch: &Patch,
        tessellator: &Tessellator,
        wanted: &Range<u32>,
        lanes: usize,
        made: &mut Made,
    ) {
        let first = self.u.len() as u32;
        let all = &tessellator.primitives;
        let [start, end] = [wanted.start, wanted.end].map(|number| all.len().min(number as usize));
        if end - start == all.len() {
            self.u.extend_from_slice(&tessellator.u);
            self.v.extend_from_slice(&tessellator.v);
            made.streams[0].extend(all.iter().map(|corners| corners.map(|point| first + point)));
        } else {
            let mut places = FxHashMap::default();
            let mut place_of = |point: u32| {
                *places.entry(point).or_insert_with(|| {
                    self.u.push(tessellator.u[point as usize]);
                    self.v.push(tessellator.v[point as usize]);
                    self.u.len() as u32 - 1
                })
            };
            made.streams[0]
                .extend(all[start..end].iter().map(|corners| corners.map(&mut place_of)));
        }
        let end = self.u.len();
        self.runs.push(PointRun {
            patch_offset: patch.offset,
            patch_id: patch.id,
            first,
            end: end as u32,
        });
        for axis in [&mut self.u, &mut self.v] {
            axis.resize(end.next_multiple_of(lanes), 0.0);
        }
    }

    fn inputs(&self, patches: &Patches) -> PointInputs {
        PointInputs {
            records: patches.records.address(),
            runs: self.runs.as_ptr() as u64,
            u: self.u.as_ptr() as u64,
            v: self.v.as_ptr() as u64,
        }
    }
}

fn levels_of(
    records: &RecordBuffer,
    offset: u32,
    layout: &GroupLayout,
    mode: TessellationMode,
) -> Option<Levels> {
    let read = |output: BuiltInOutput| {
        Some(records.location(offset + layout.own.offset_of(output.slot(0))?).map(f32::from_bits))
    };
    let [first, second, ..] = read(BuiltInOutput::TessLevelInner)?;
    Levels::new(mode, read(BuiltInOutput::TessLevelOuter)?, [first, second])
}

impl GeometryWorker {
    /// Takes a part of a draw through the vertex and control shaders.
    pub fn make_patches(
        &mut self,
        job: &mut Job<'_, '_>,
        part: &VertexPart,
    ) -> Result<Patches, DrawError> {
        let plan = job.plan;
        let mut patches = Patches { records: RecordBuffer::default(), kept: Vec::new() };
        let (Some(Tessellation { inputs, patch: layout, .. }), Some(mode), Some(code)) =
            (&plan.linkage.tessellation, plan.tessellation, &plan.chain.control)
        else {
            return Ok(patches);
        };
        self.vertices.assembler.assemble_whole(&index_source(&job.queued.draw, plan), part.span);
        // SAFETY: the vertex function feeds the control shader.
        unsafe {
            self.shade_whole_primitives(job, part, *inputs, plan.topology.whole_corners() as u32)
        }?;
        let (count, inputs) = self.primitives.finish(&self.earlier.records);
        let outputs = patches.records.make_zeros(whole_groups(count) * layout.bytes() as usize)?;
        // SAFETY: the corners are records that were just written, and every patch has its room.
        unsafe { job.run(code, &job.call(count, outputs), &inputs) }?;
        self.outlet.counters.add(Statistic::ControlPatches, count as u64);

        for (number, &id) in (0..count as u32).zip(&self.primitives.ids) {
            let offset = number * layout.bytes();
            if let Some(levels) = levels_of(&patches.records, offset, layout, mode) {
                patches.kept.push(Patch { offset, id, levels });
            }
        }
        Ok(patches)
    }

    /// Tessellates and evaluates some patches, and takes them through the later stages.
    pub(super) fn run_patches(
        &mut self,
        job: &mut Job<'_, '_>,
        part: &PatchPart,
    ) -> Result<(), DrawError> {
        let plan = job.plan;
        let (Some(mode), Some(code)) = (plan.tessellation, &plan.chain.evaluation) else {
            return Ok(());
        };
        let geometry = plan.linkage.geometry.as_ref();
        // A geometry shader takes the corners as they come.
        let provoking_last = plan.raster.provoking_vertex_last && geometry.is_none();
        self.earlier.reset(mode.corners(), provoking_last);
        self.tessellate(part, code.target().lanes as usize);
        let inputs = self.points.inputs(&part.source);

        if let Some(geometry) = geometry {
            // SAFETY: the evaluation function feeds the geometry shader.
            unsafe { self.evaluate_to_records(job, code, &inputs, geometry.inputs) }?;
            let corners = self.earlier.streams[0].corners.as_flattened();
            self.primitives.lay_out(
                corners,
                3,
                Instances::ONE,
                geometry.inputs,
                geometry.input_corners,
            );
            // SAFETY: the corners are the records that were just written.
            unsafe { self.run_geometry_shader(job, geometry) }
        } else if plan.chain.projection.is_some() {
            // SAFETY: the evaluation shader is the last stage, and it does not project.
            unsafe {
                self.evaluate_to_records(job, code, &inputs, plan.linkage.last_layout)?;
                self.outlet.take_records(job, &mut self.earlier, Instances::ONE)
            }
        } else {
            self.evaluate_and_bin(job, code, &inputs)
        }
    }

    /// Lists the part's points, its primitives, and for each of those the id of its patch.
    fn tessellate(&mut self, part: &PatchPart, lanes: usize) {
        debug_assert!(VERTEX_GROUP.is_multiple_of(lanes));
        self.points.u.clear();
        self.points.v.clear();
        self.points.runs.clear();
        self.primitives.ids.clear();
        for patch in &part.source.kept[part.patches.start as usize..part.patches.end as usize] {
            self.tessellator.tessellate(&patch.levels);
            self.points.add(patch, &self.tessellator, &part.primitives, lanes, &mut self.earlier);
            self.primitives.ids.resize(self.earlier.streams[0].corners.len(), patch.id);
        }
        let points = self.points.runs.iter().map(|run| u64::from(run.end - run.first)).sum();
        self.outlet.counters.add(Statistic::EvaluationInvocations, points);
    }

    /// # Safety
    /// `code` is the plan's evaluation function, and writes records with this `layout`.
    unsafe fn evaluate_to_records(
        &mut self,
        job: &mut Job<'_, '_>,
        code: &Code,
        inputs: &PointInputs,
        layout: Locations,
    ) -> Result<(), DrawError> {
        let points = self.points.u.len();
        let outputs = self.earlier.records.make_room(points * layout.bytes() as usize)?;
        self.earlier.list_vertices(points, layout.bytes());
        // SAFETY: each run is padded to whole batches, and names a patch of the source.
        unsafe { job.run(code, &job.call(self.points.runs.len(), outputs), inputs) }
    }

    /// `code` is an evaluation function that projects its own vertices.
    fn evaluate_and_bin(
        &mut self,
        job: &mut Job<'_, '_>,
        code: &Code,
        inputs: &PointInputs,
    ) -> Result<(), DrawError> {
        let Points { u, runs, .. } = &self.points;
        let lanes = code.target().lanes as usize;
        let stride = job.plan.raster.outputs.stride();
        let room = self.outlet.make_room(job, u.len())?;
        for run in runs {
            let end = run.end as usize;
            room[end * stride..end.next_multiple_of(lanes) * stride]
                .fill(MaybeUninit::new(Vertex::default()));
        }
        // SAFETY: each run is padded to whole batches, whose spare vertices were just written.
        let first = unsafe { self.outlet.project(job, code, runs.len(), u.len(), inputs) }?;
        let list = &self.earlier.streams[0];
        self.outlet.count(job, 0, list, Instances::ONE);
        self.outlet.bin(job, first, list, Instances::ONE);
        Ok(())
    }
}

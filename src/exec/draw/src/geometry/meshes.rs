//! Task and mesh shaders. Tasks run as a draw is queued, because only they can tell how many meshes
//! follow. The meshes are then cut into pieces of an even size.

use std::ops::Range;
use std::sync::Arc;

use cranepipe_abi::{
    MAX_MESH_WORKGROUP_COUNT, MAX_MESH_WORKGROUP_TOTAL, Workgroup, WorkgroupInputs,
};
use cranepipe_codegen::Code;
use cranepipe_graphics::{Meshes, workgroup_memory_bytes};
use cranepipe_ir::{BuiltInOutput, Stage};

use super::records::RecordBuffer;
use super::{GeometryWorker, Instances, Job, Made};
use crate::{DrawError, Statistic};

/// The grids of mesh workgroups that some task workgroups asked for.
#[derive(Default)]
pub(crate) struct Launches {
    /// None is empty.
    launches: Vec<Launch>,
    payloads: RecordBuffer,
}

struct Launch {
    grid: [u32; 3],
    payload_offset: u32,
    /// The workgroups of all the launches so far, this one included.
    end: u32,
}

/// Some mesh workgroups, numbered through all the launches.
pub(crate) struct MeshPart {
    pub source: Arc<Launches>,
    pub workgroups: Range<u32>,
}

impl Launches {
    /// The workgroups in a grid. One that is past the device's limits has none.
    pub fn grid_size(grid: [u32; 3]) -> u32 {
        if grid.iter().any(|&side| side > MAX_MESH_WORKGROUP_COUNT) {
            return 0;
        }
        let total: u64 = grid.map(u64::from).iter().product();
        if total > MAX_MESH_WORKGROUP_TOTAL.into() { 0 } else { total as u32 }
    }

    /// The one launch of a draw without a task shader, whose payload is zeros.
    pub fn direct(grid: [u32; 3], payload_bytes: u32) -> Result<Self, DrawError> {
        let mut launches = Self::default();
        launches.payloads.make_zeros(payload_bytes as usize)?;
        launches.add(grid, 0);
        Ok(launches)
    }

    fn add(&mut self, grid: [u32; 3], payload_offset: u32) {
        let size = Self::grid_size(grid);
        if size > 0 {
            self.launches.push(Launch { grid, payload_offset, end: self.workgroups() + size });
        }
    }

    pub fn workgroups(&self) -> u32 {
        self.launches.last().map_or(0, |launch| launch.end)
    }

    pub fn bytes(&self) -> usize {
        self.payloads.bytes().len() + size_of_val(&*self.launches)
    }

    fn workgroup(&self, number: u32) -> Workgroup {
        let launch = &self.launches[self.launches.partition_point(|launch| launch.end <= number)];
        let start = launch.end - Self::grid_size(launch.grid);
        workgroup_in(launch.grid, number - start, launch.payload_offset)
    }
}

fn workgroup_in(grid: [u32; 3], number: u32, payload_offset: u32) -> Workgroup {
    let [columns, rows, _] = grid;
    let id = [number % columns, number / columns % rows, number / columns / rows];
    Workgroup { id, grid, payload_offset }
}

/// The workgroups that a task or a mesh function is given.
#[derive(Default)]
pub(super) struct Workgroups {
    list: Vec<Workgroup>,
    memory: RecordBuffer,
}

impl Workgroups {
    /// Runs them all, and gives the number of their invocations.
    ///
    /// # Safety
    /// `code` is the plan's function for `stage`. `outputs` has room for what each workgroup writes,
    /// and each one's payload lies within `payloads`.
    unsafe fn run(
        &mut self,
        job: &mut Job<'_, '_>,
        stage: Stage,
        code: &Code,
        outputs: u64,
        payloads: u64,
    ) -> Result<u64, DrawError> {
        let Some(shader) = job.plan.linkage.shaders.get(stage) else { return Ok(0) };
        let inputs = WorkgroupInputs {
            workgroups: self.list.as_ptr() as u64,
            payloads,
            workgroup_memory: self.memory.make_room(workgroup_memory_bytes(shader))?,
        };
        // SAFETY: the caller vouches for all but the workgroup's memory.
        unsafe { job.run(code, &job.call(self.list.len(), outputs), &inputs) }?;
        Ok(self.list.len() as u64 * u64::from(shader.ir.workgroup_size.iter().product::<u32>()))
    }
}

impl GeometryWorker {
    /// Runs some of the task workgroups of `grid`.
    pub fn run_tasks(
        &mut self,
        job: &mut Job<'_, '_>,
        grid: [u32; 3],
        numbers: Range<u32>,
    ) -> Result<Launches, DrawError> {
        let mut launches = Launches::default();
        let (Some(meshes), Some(code)) = (&job.plan.linkage.meshes, &job.plan.chain.task) else {
            return Ok(launches);
        };
        let count = numbers.len();
        let workgroups = (0..).zip(numbers);
        self.workgroups.list.clear();
        self.workgroups.list.extend(
            workgroups
                .map(|(index, number)| workgroup_in(grid, number, index * meshes.payload_bytes)),
        );
        let payloads = launches.payloads.make_zeros(count * meshes.payload_bytes as usize)?;
        let outputs = self.last.records.make_zeros(count * meshes.launch.bytes() as usize)?;
        // SAFETY: room was just made for each workgroup.
        let invocations =
            unsafe { self.workgroups.run(job, Stage::Task, code, outputs, payloads) }?;
        self.outlet.counters.add(Statistic::TaskInvocations, invocations);
        for (index, workgroup) in (0..).zip(&self.workgroups.list) {
            let [x, y, z, _] = self.last.records.location(index * meshes.launch.bytes());
            launches.add([x, y, z], workgroup.payload_offset);
        }
        Ok(launches)
    }

    pub(super) fn run_meshes(
        &mut self,
        job: &mut Job<'_, '_>,
        part: &MeshPart,
    ) -> Result<(), DrawError> {
        let (Some(meshes), Some(code)) = (&job.plan.linkage.meshes, &job.plan.chain.mesh) else {
            return Ok(());
        };
        let count = part.workgroups.len() as u32;
        self.workgroups.list.clear();
        self.workgroups
            .list
            .extend(part.workgroups.clone().map(|number| part.source.workgroup(number)));
        let made = &mut self.last;
        let outputs = made.records.make_zeros((count * meshes.mesh.bytes()) as usize)?;
        let payloads = part.source.payloads.address();
        // SAFETY: room was just made for each workgroup, and each launch has a whole payload.
        let invocations =
            unsafe { self.workgroups.run(job, Stage::Mesh, code, outputs, payloads) }?;
        self.outlet.counters.add(Statistic::MeshInvocations, invocations);

        made.reset(meshes.output_corners, job.plan.raster.provoking_vertex_last);
        for index in 0..count {
            list_mesh(meshes, index * meshes.mesh.bytes(), made);
        }
        self.outlet.counters.mesh_primitives += made.streams[0].corners.len() as u64;
        // SAFETY: `list_mesh` names only records within each workgroup's room.
        unsafe { self.outlet.take_records(job, made, Instances::ONE) }
    }
}

/// Lists the vertices and the primitives of the workgroup whose records begin at `start`. Counts past
/// the declared ones are cut short, and a primitive with a corner that is not a vertex is dropped.
fn list_mesh(meshes: &Meshes, start: u32, made: &mut Made) {
    let layout = &meshes.mesh;
    let [vertices, primitives, ..] = made.records.location(start);
    let vertices = vertices.min(layout.vertices);
    let primitives = primitives.min(layout.primitives);
    let Some(indices) = layout.primitive.offset_of(BuiltInOutput::PrimitiveIndices.slot(0)) else {
        return;
    };
    if primitives == 0 {
        return;
    }
    let first_vertex = made.vertex_offsets.len() as u32;
    let vertex_start = start + layout.vertex_start();
    made.vertex_offsets
        .extend((0..vertices).map(|vertex| vertex_start + vertex * layout.vertex.bytes()));

    let primitive_start = start + layout.primitive_start();
    let list = &mut made.streams[0];
    let corner_count = list.corner_count;
    let provoking = if list.provoking_last { corner_count - 1 } else { 0 };
    if meshes.has_primitive_outputs {
        made.primitive_offsets.resize(made.vertex_offsets.len(), primitive_start);
    }
    let records =
        (0..primitives).map(|primitive| primitive_start + primitive * layout.primitive.bytes());
    list.extend(records.filter_map(|record| {
        let [first, second, third, is_culled] = made.records.location(record + indices);
        let corners = match corner_count {
            1 => [first; 3],
            2 => [first, second, first],
            _ => [first, second, third],
        };
        if is_culled != 0 || corners.iter().any(|&corner| corner >= vertices) {
            return None;
        }
        let mut corners = corners.map(|corner| first_vertex + corner);
        // The primitive's own outputs need a provoking vertex that no other primitive shares.
        if meshes.has_primitive_outputs {
            made.vertex_offsets.push(made.vertex_offsets[corners[provoking] as usize]);
            made.primitive_offsets.push(record);
            corners[provoking] = made.vertex_offsets.len() as u32 - 1;
        }
        Some(corners)
    }));
}

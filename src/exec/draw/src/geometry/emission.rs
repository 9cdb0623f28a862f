//! Runs a geometry shader, and assembles the strips that it emits.

use cranepipe_abi::{PrimitiveInputs, emission_mark};
use cranepipe_graphics::{EmissionLayout, Geometry};
use cranepipe_ir::{Locations, MAX_STREAMS};

use super::records::{RecordBuffer, pad_to_whole_groups, whole_groups};
use super::{GeometryWorker, Instances, Job, Made};
use crate::{DrawError, Statistic};

/// Primitives or patches, as a geometry or a control function reads them.
#[derive(Default)]
pub(super) struct InputPrimitives {
    /// One for each primitive.
    pub ids: Vec<u32>,
    corner_rows: Vec<u32>,
    corner_count: u32,
}

impl InputPrimitives {
    /// Numbers so many primitives afresh in each instance.
    pub fn number(&mut self, count: u32, instances: Instances) {
        self.ids.clear();
        for _ in 0..instances.count {
            self.ids.extend((0..count).map(|primitive| instances.first_id.wrapping_add(primitive)));
        }
    }

    /// Turns the vertex numbers of one primitive after another into a row of record offsets for each
    /// corner. A shader that expects more corners than there are is given the last one again.
    pub fn lay_out(
        &mut self,
        corners: &[u32],
        corners_each: usize,
        instances: Instances,
        layout: Locations,
        corner_count: u32,
    ) {
        self.corner_count = corner_count;
        self.corner_rows.clear();
        for corner in 0..corner_count as usize {
            let corner = corner.min(corners_each - 1);
            for instance in 0..instances.count {
                let first = instance * instances.vertices_each;
                let row = corners.chunks_exact(corners_each).map(|corners| first + corners[corner]);
                self.corner_rows.extend(row.map(|vertex| vertex * layout.bytes()));
            }
            pad_to_whole_groups(&mut self.corner_rows);
        }
    }

    /// Pads the ids, and gives the number of primitives and a function's inputs.
    pub fn finish(&mut self, records: &RecordBuffer) -> (usize, PrimitiveInputs) {
        let count = self.ids.len();
        pad_to_whole_groups(&mut self.ids);
        let inputs = PrimitiveInputs {
            records: records.address(),
            corners: self.corner_rows.as_ptr() as u64,
            ids: self.ids.as_ptr() as u64,
            marks: 0,
            emitted: 0,
            corner_count: self.corner_count,
            row_bytes: size_of_val(&*self.ids) as u32,
        };
        (count, inputs)
    }
}

/// What a geometry function writes beside its records.
#[derive(Default)]
pub(super) struct Emission {
    marks: RecordBuffer,
    emitted: RecordBuffer,
}

impl Emission {
    /// Lists the vertices and the primitives, by input primitive and then by invocation.
    fn assemble(&self, layout: EmissionLayout, primitives: u32, made: &mut Made) {
        let marks = self.marks.words();
        let record_bytes = layout.vertex.bytes();
        let mut recent = [[0; 3]; MAX_STREAMS];
        for primitive in 0..primitives {
            for invocation in 0..layout.invocations {
                let (number, first) = layout.place(primitive, invocation);
                let emitted = self.emitted.words()[number as usize].min(layout.most_vertices);
                for record in
                    (0..emitted).map(|vertex| first + vertex * EmissionLayout::VERTEX_STEP)
                {
                    let (stream, position) = emission_mark(marks[record as usize]);
                    let [_, second, third] = recent[stream];
                    recent[stream] = [second, third, made.vertex_offsets.len() as u32];
                    made.vertex_offsets.push(record * record_bytes);
                    made.streams[stream].extend_strip(recent[stream], position);
                }
            }
        }
    }
}

impl GeometryWorker {
    /// Takes the input primitives through the geometry shader, to the outlet.
    ///
    /// # Safety
    /// They are laid out for this shader, and their corners are records in `self.earlier`.
    pub(super) unsafe fn run_geometry_shader(
        &mut self,
        job: &mut Job<'_, '_>,
        geometry: &Geometry,
    ) -> Result<(), DrawError> {
        let layout = geometry.emission;
        let made = &mut self.last;
        made.reset(geometry.output_corners, job.plan.raster.provoking_vertex_last);
        let (count, inputs) = self.primitives.finish(&self.earlier.records);
        let invocations = whole_groups(count) * layout.invocations as usize;
        let vertices = invocations * layout.most_vertices as usize;
        let outputs = made.records.make_room(vertices * layout.vertex.bytes() as usize)?;
        let inputs = PrimitiveInputs {
            marks: self.emission.marks.make_room(vertices * size_of::<u32>())?,
            emitted: self.emission.emitted.make_room(invocations * size_of::<u32>())?,
            ..inputs
        };
        if let Some(code) = &job.plan.chain.geometry {
            // SAFETY: every invocation has room for all that it may emit, and the caller vouches
            // for the inputs.
            unsafe { job.run(code, &job.call(count, outputs), &inputs) }?;
        }
        self.emission.assemble(layout, count as u32, made);

        let counters = &mut self.outlet.counters;
        let primitives: usize = made.streams.iter().map(|list| list.corners.len()).sum();
        counters.add(Statistic::GeometryInvocations, count as u64 * u64::from(layout.invocations));
        counters.add(Statistic::GeometryPrimitives, primitives as u64);
        // SAFETY: the offsets lie within the room that was made above.
        unsafe { self.outlet.take_records(job, made, Instances::ONE) }
    }
}

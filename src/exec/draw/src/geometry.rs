//! The first phase of a flush: takes one piece after another through its draw's stages, and bins it.
//!
//! Each stage leaves what it made in a [`Made`] for the next. The last one ends in the [`Outlet`].

mod emission;
mod job;
mod meshes;
mod outlet;
mod patches;
mod records;
mod vertices;

use cranepipe_host::Worker;
use cranepipe_host::stats::Activity;
use cranepipe_raster::Tessellator;

pub(crate) use job::Job;
pub(crate) use meshes::{Launches, MeshPart};

pub(crate) use outlet::{Instances, Outlet};
pub(crate) use patches::PatchPart;
pub(crate) use records::Made;
pub(crate) use vertices::VertexPart;

use crate::DrawError;
use crate::framebuffer::Framebuffer;
use crate::work::{Item, Part, Work};

/// One thread's working memory. A piece bounds how large any of it grows.
#[derive(Default)]
pub(crate) struct GeometryWorker {
    pub outlet: Outlet,
    vertices: vertices::VertexStage,
    primitives: emission::InputPrimitives,
    tessellator: Tessellator,
    points: patches::Points,
    emission: emission::Emission,
    workgroups: meshes::Workgroups,
    /// What the stage before a control or a geometry shader made.
    earlier: Made,
    /// What the last stage made, if it does not project its vertices itself.
    last: Made,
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
            match (&work.items[piece.item as usize], &piece.part) {
                (Item::Clear { rect, .. }, Part::Layers(layers)) => {
                    for layer in layers.clone() {
                        self.outlet.bins.add_marker(number, *rect, layer);
                    }
                }
                (Item::Clear { .. }, _) => {}
                (Item::Draw(queued), part) => {
                    let mut job = Job {
                        piece: number,
                        view_layer: (framebuffer.view_mask != 0).then_some(piece.view),
                        feedback: work.feedback.as_ref().zip(piece.ticket),
                        ..Job::new(worker, queued, piece.view)
                    };
                    queued.timed(Activity::VertexWork, || self.run_part(&mut job, part))?;
                }
            }
        }
        Ok(())
    }

    fn run_part(&mut self, job: &mut Job<'_, '_>, part: &Part) -> Result<(), DrawError> {
        match part {
            Part::Vertices(part) => self.run_vertices(job, part),
            Part::Patches(part) => self.run_patches(job, part),
            Part::Meshes(part) => self.run_meshes(job, part),
            Part::Layers(_) => Ok(()),
        }
    }
}

//! Cuts draws into pieces. A piece's size depends on the draw alone, so results do not depend on the
//! number of threads, and it bounds what the piece can become, however much its stages amplify.

use std::ops::Range;
use std::sync::Arc;

use cranepipe_host::stats::{self, Activity};
use cranepipe_host::sync::Mutex;
use cranepipe_ir::Stage;
use cranepipe_raster::Span;

use super::{Reach, RenderPass, with_slots};
use crate::geometry::{GeometryWorker, Job, Launches, MeshPart, VertexPart};
use crate::plan::Plan;
use crate::work::{Item, PIECE_SIZE, Part, QueuedDraw, index_source};
use crate::{Draw, DrawError};

/// A stippled strip is cut only this often, since each piece starts the pattern afresh.
const STIPPLED_PIECE_SIZE: u32 = 32 * PIECE_SIZE;
/// The primitives in a piece of tessellated patches, or of meshes.
const PIECE_PRIMITIVES: u32 = 2048;
/// The vertices that a geometry shader may emit in a piece. Most emit far fewer than they may.
const PIECE_EMISSIONS: u32 = 2 * PIECE_SIZE;
/// Enough primitives, or patches, to fill the widest batch of lanes.
const FEWEST_IN_PIECE: u32 = 16;
const PIECE_PATCHES: u32 = 64;
const PIECE_TASK_INVOCATIONS: u32 = 1024;
const MOST_PIECE_WORKGROUPS: u32 = 32;
/// The pieces of patches or of tasks that run together before their results are queued.
const WAVE_PIECES: usize = 32;

impl Plan {
    /// The most vertices that a primitive can become after assembly or tessellation.
    fn amplification(&self) -> Option<u32> {
        self.linkage.geometry.as_ref().map(|geometry| geometry.emission.amplification().max(1))
    }

    /// The primitives in a piece that a geometry shader takes.
    fn amplified_primitives(&self) -> Option<u32> {
        let primitives = PIECE_EMISSIONS / self.amplification()?;
        Some((primitives - primitives % FEWEST_IN_PIECE).clamp(FEWEST_IN_PIECE, PIECE_PRIMITIVES))
    }

    /// The vertices or indices in a piece.
    fn span_size(&self) -> u32 {
        let primitives = if self.tessellation.is_some() {
            Some(PIECE_PATCHES)
        } else {
            self.amplified_primitives()
        };
        match primitives {
            Some(primitives) => (primitives * self.topology.step()).min(PIECE_SIZE),
            None => PIECE_SIZE,
        }
    }
}

/// Visits the parts of one view of a draw, in order.
#[inline(always)]
fn for_each_part(
    draw: &Draw<'_>,
    plan: &Plan,
    mut visit: impl FnMut(VertexPart) -> Result<(), DrawError>,
) -> Result<(), DrawError> {
    let source = index_source(draw, plan);
    let size = plan.span_size();
    // Vertices that go to records are shaded in one call, which holds one instance unless it mixes them.
    let is_one_call = plan.chain.projection.is_some() || plan.tessellation.is_some();
    let instances_each =
        if is_one_call && !plan.mixes_instances { 1 } else { (size / draw.range.count).max(1) };
    let is_stippled_strip = plan.raster.stipple.is_some()
        && !plan.topology.is_list()
        && plan.linkage.geometry.is_none();
    let size = if is_stippled_strip { STIPPLED_PIECE_SIZE } else { size };
    for first in (0..draw.range.instance_count).step_by(instances_each as usize) {
        let instances = first..first + instances_each.min(draw.range.instance_count - first);
        let mut span = Span::first(size.min(draw.range.count));
        loop {
            visit(VertexPart { span, instances: instances.clone() })?;
            if span.end == draw.range.count {
                break;
            }
            span = source.span_after(span, size.min(draw.range.count - span.end));
        }
    }
    Ok(())
}

/// Ranges of at most `size` that make up `0..count`.
fn ranges(count: u32, size: u32) -> impl Iterator<Item = Range<u32>> {
    (0..count).step_by(size as usize).map(move |start| start..count.min(start + size))
}

/// A draw while its pieces are being queued.
struct Queuing<'p, 'a> {
    pass: &'p mut RenderPass<'a>,
    queued: QueuedDraw<'a>,
    /// Whether the work has an item for the draw, which a flush takes away.
    has_item: bool,
}

impl<'a> RenderPass<'a> {
    /// # Safety
    /// Until the pass ends, each set in the draw's bindings is null, or is live and laid out as the
    /// program's layout says, and so is everything that its descriptors name. The observer is
    /// zero, or live.
    pub unsafe fn draw(&mut self, draw: &Draw<'a>) -> Result<(), DrawError> {
        if draw.range.count == 0 || draw.range.instance_count == 0 {
            return Ok(());
        }
        // SAFETY: the caller promises the same.
        let mut queuing = unsafe { self.start_queuing(draw) }?;
        let plan = queuing.queued.plan;
        if plan.chain.vertex.is_none() {
            return Ok(());
        }
        for view in queuing.pass.framebuffer.views() {
            if plan.tessellation.is_some() {
                queuing.patches(view)?;
                continue;
            }
            let growth =
                plan.amplification().map_or(1, |vertices| vertices.div_ceil(plan.topology.step()));
            for_each_part(draw, plan, |part| {
                let cost =
                    (part.span.length() * part.instances.len() as u32).saturating_mul(growth);
                queuing.add(Part::Vertices(part), view, cost)
            })?;
        }
        Ok(())
    }

    /// Draws a grid of task or mesh workgroups. The draw's vertex fields are ignored.
    ///
    /// # Safety
    /// As for [`Self::draw`].
    pub unsafe fn draw_meshes(&mut self, draw: &Draw<'a>, grid: [u32; 3]) -> Result<(), DrawError> {
        // SAFETY: the caller promises the same.
        let mut queuing = unsafe { self.start_queuing(draw) }?;
        let linkage = &queuing.queued.plan.linkage;
        let Some(meshes) = &linkage.meshes else { return Ok(()) };
        for view in queuing.pass.framebuffer.views() {
            let Some(task) = linkage.shaders.get(Stage::Task) else {
                queuing.meshes(Launches::direct(grid, meshes.payload_bytes)?, view)?;
                continue;
            };
            let invocations: u32 = task.ir.workgroup_size.iter().product();
            let size = (PIECE_TASK_INVOCATIONS / invocations).clamp(1, MOST_PIECE_WORKGROUPS);
            let mut parts = ranges(Launches::grid_size(grid), size).peekable();
            while parts.peek().is_some() {
                let wave: Vec<_> = parts.by_ref().take(WAVE_PIECES).collect();
                let results = queuing.run_wave(&wave, view, |geometry, job, numbers| {
                    geometry.run_tasks(job, grid, numbers.clone())
                })?;
                for launches in results {
                    queuing.meshes(launches, view)?;
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::draw`].
    #[inline(always)]
    unsafe fn start_queuing(&mut self, draw: &Draw<'a>) -> Result<Queuing<'_, 'a>, DrawError> {
        let plan = self.plans.get(&self.framebuffer, draw, self.work.feedback.is_some())?;
        // Only without attachments can one pass have draws of both kinds.
        if plan.has_wide_coverage() != self.has_wide_coverage {
            self.run(Reach::MakeRoom)?;
            self.has_wide_coverage = plan.has_wide_coverage();
        }
        // SAFETY: the caller promises the same.
        let queued = unsafe { QueuedDraw::new(*draw, plan) };
        Ok(Queuing { pass: self, queued, has_item: false })
    }
}

impl Queuing<'_, '_> {
    /// `cost` is in vertices.
    #[inline(always)]
    fn add(&mut self, part: Part, view: u32, cost: u32) -> Result<(), DrawError> {
        let pass = &mut *self.pass;
        if pass.work.is_full() {
            pass.run(Reach::MakeRoom)?;
            self.has_item = false;
        }
        if pass.pool.is_cancelled() {
            return Err(DrawError::Cancelled);
        }
        if !self.has_item {
            self.has_item = true;
            pass.work.items.push(Item::Draw(self.queued.again()));
            pass.work.reads_attachments |= self.queued.plan.linkage.traits.reads_attachments;
        }
        pass.work.add_piece(part, view, cost, self.queued.plan.captures);
        Ok(())
    }

    fn patches(&mut self, view: u32) -> Result<(), DrawError> {
        let QueuedDraw { draw, plan, .. } = self.queued;
        let mut wave = Vec::new();
        for_each_part(&draw, plan, |part| {
            wave.push(part);
            if wave.len() == WAVE_PIECES {
                self.control_wave(&std::mem::take(&mut wave), view)?;
            }
            Ok(())
        })?;
        self.control_wave(&wave, view)
    }

    fn control_wave(&mut self, wave: &[VertexPart], view: u32) -> Result<(), DrawError> {
        let amplified = self.queued.plan.amplified_primitives();
        let size = amplified.unwrap_or(PIECE_PRIMITIVES);
        for patches in self.run_wave(wave, view, GeometryWorker::make_patches)? {
            self.pass.work.held_bytes += patches.bytes();
            Arc::new(patches).cut(size, amplified.is_some(), |part, primitives| {
                self.add(Part::Patches(part), view, primitives * PIECE_SIZE / size)
            })?;
        }
        Ok(())
    }

    fn meshes(&mut self, launches: Launches, view: u32) -> Result<(), DrawError> {
        let Some(meshes) = &self.queued.plan.linkage.meshes else { return Ok(()) };
        let largest = meshes.mesh.primitives.max(meshes.mesh.vertices).max(1);
        let size = (PIECE_PRIMITIVES / largest).clamp(1, MOST_PIECE_WORKGROUPS);
        self.pass.work.held_bytes += launches.bytes();
        let source = Arc::new(launches);
        for workgroups in ranges(source.workgroups(), size) {
            let cost = workgroups.len() as u32 * PIECE_SIZE / size;
            self.add(Part::Meshes(MeshPart { source: source.clone(), workgroups }), view, cost)?;
        }
        Ok(())
    }

    /// Runs the early stages of some parts now, in parallel, and gives their results in order.
    fn run_wave<Input: Sync, Output: Send>(
        &mut self,
        wave: &[Input],
        view: u32,
        run: impl Fn(&mut GeometryWorker, &mut Job<'_, '_>, &Input) -> Result<Output, DrawError> + Sync,
    ) -> Result<Vec<Output>, DrawError> {
        let pool = self.pass.pool;
        let queued = self.queued.again();
        let results: Vec<_> = wave.iter().map(|_| Mutex::new(None)).collect();
        let remaining = Mutex::new(wave.iter().zip(&results));
        let workers = pool.threads().min(wave.len());
        with_slots(pool, &mut self.pass.renderer.geometry, workers, |worker, geometry| {
            let mut job = Job::new(worker, &queued, view);
            loop {
                let Some((input, result)) = remaining.lock().next() else { return Ok(()) };
                let output =
                    queued.timed(Activity::VertexWork, || run(geometry, &mut job, input))?;
                *result.lock() = Some(output);
            }
        })?;
        if stats::enabled() {
            queued.charge_pipeline();
        }
        results.iter().map(|result| result.lock().take().ok_or(DrawError::Cancelled)).collect()
    }
}

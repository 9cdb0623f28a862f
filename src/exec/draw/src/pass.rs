//! Queues a render pass's commands, and runs them in rounds: as much geometry as the bins may hold,
//! in parallel, and then the tiles, in parallel.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cranepipe_host::sync::Mutex;
use cranepipe_host::{Pool, Worker};
use cranepipe_raster::InstructionSet;
use cranepipe_raster::{Bins, Span};

use crate::framebuffer::{DEPTH, Framebuffer, STENCIL, rect_of};
use crate::geometry::GeometryWorker;
use crate::plan::{PlanArena, Plans};
use crate::tile::{Scene, TileWorker};
use crate::work::{Item, PIECE_SIZE, QueuedDraw, Work, index_source};
use crate::{AttachmentClear, ClearTarget, Counters, Draw, DrawError, Rendering};

/// A round takes no more chunks once the bins hold this many bytes.
const BIN_BUDGET: usize = 24 << 20;
/// A stippled strip is cut only this often, since each piece starts the pattern afresh.
const STIPPLED_PIECE_SIZE: u32 = 32 * PIECE_SIZE;

/// Keeps each worker's state off the others' cache lines.
#[repr(align(128))]
#[derive(Default)]
struct Slot<T>(Mutex<T>);

/// Working memory that render passes reuse. Keep one for each queue.
#[derive(Default)]
pub struct Renderer {
    geometry: Vec<Slot<GeometryWorker>>,
    tiles: Vec<Slot<TileWorker>>,
    /// For each tile, whether the pass's clears have yet to reach it.
    is_fresh: Vec<AtomicBool>,
    idle_work: Work<'static>,
}

impl Renderer {
    pub fn begin<'a>(
        &'a mut self,
        pool: &'a Pool,
        plans: &'a PlanArena,
        rendering: &Rendering,
    ) -> RenderPass<'a> {
        let framebuffer = Framebuffer::new(rendering);
        let clears = framebuffer.targets.iter().flatten().any(|target| target.clear.is_some());
        self.is_fresh.clear();
        self.is_fresh.resize_with(framebuffer.grid.tiles(), || AtomicBool::new(clears));
        let work = std::mem::take(&mut self.idle_work);
        RenderPass {
            renderer: self,
            pool,
            framebuffer,
            work,
            plans: Plans::new(plans),
            counters: Counters::default(),
            has_fresh_tiles: clears,
        }
    }
}

/// How far a flush takes the attachments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// Tiles that nothing was drawn in may keep their clears waiting.
    MakeRoom,
    Publish,
    EndPass,
}

/// One instance of dynamic rendering. Work is queued until it is flushed or the pass ends.
pub struct RenderPass<'a> {
    renderer: &'a mut Renderer,
    pool: &'a Pool,
    framebuffer: Framebuffer,
    work: Work<'a>,
    plans: Plans<'a>,
    counters: Counters,
    has_fresh_tiles: bool,
}

impl<'a> RenderPass<'a> {
    /// # Safety
    /// Until the pass ends, each set in the draw's bindings is null, or is live and laid out as the
    /// program's layout says, and so is everything that its descriptors name. The observer is
    /// zero, or live.
    pub fn draw(&mut self, draw: &Draw<'a>) -> Result<(), DrawError> {
        if draw.count == 0 || draw.instance_count == 0 {
            return Ok(());
        }
        let plan = self.plans.get(&self.framebuffer, draw)?;
        let source = index_source(draw, plan);
        let is_stippled_strip = plan.raster.stipple.is_some() && !plan.topology.is_list();
        let span_size = if is_stippled_strip { STIPPLED_PIECE_SIZE } else { PIECE_SIZE };
        let instances_each = (PIECE_SIZE / draw.count).max(1);
        let mut is_queued = false;
        for view in self.framebuffer.views() {
            for first in (0..draw.instance_count).step_by(instances_each as usize) {
                let instances = first..first + instances_each.min(draw.instance_count - first);
                let mut span = Span::first(span_size.min(draw.count));
                loop {
                    if self.work.is_full() {
                        self.run(Reach::MakeRoom)?;
                        is_queued = false;
                    }
                    if self.pool.is_cancelled() {
                        return Ok(());
                    }
                    if !is_queued {
                        is_queued = true;
                        // SAFETY: the caller promises the same.
                        let queued = unsafe { QueuedDraw::new(*draw, plan) };
                        self.work.items.push(Item::Draw(queued));
                        self.work.reads_attachments |=
                            draw.program.linkage.traits.reads_attachments;
                    }
                    self.work.add_piece(span, instances.clone(), view);
                    if span.end == draw.count {
                        break;
                    }
                    span = source.span_after(span, span_size.min(draw.count - span.end));
                }
            }
        }
        Ok(())
    }

    pub fn clear(&mut self, clear: &AttachmentClear) -> Result<(), DrawError> {
        let attachment = match clear.target {
            ClearTarget::Color(index) if (index as usize) < DEPTH => index as usize,
            ClearTarget::Color(_) => return Ok(()),
            ClearTarget::Depth => DEPTH,
            ClearTarget::Stencil => STENCIL,
        };
        if self.work.is_full() {
            self.run(Reach::MakeRoom)?;
        }
        let rect = rect_of(clear.rect.rect).intersection(self.framebuffer.area);
        self.work.items.push(Item::Clear { attachment, value: clear.value, rect });
        for view in self.framebuffer.views() {
            let (first, count) = match self.framebuffer.view_mask {
                0 => (clear.rect.base_array_layer, clear.rect.layer_count),
                _ => (view, 1),
            };
            let end = first.saturating_add(count).min(self.framebuffer.grid.layers);
            self.work.add_piece(Span::default(), first..end, view);
        }
        Ok(())
    }

    /// Finishes all queued work, and gives what was counted since the last flush.
    pub fn flush(&mut self) -> Result<Counters, DrawError> {
        self.run(Reach::Publish)?;
        Ok(std::mem::take(&mut self.counters))
    }

    /// Flushes, and resolves the attachments.
    pub fn end(mut self) -> Result<Counters, DrawError> {
        self.run(Reach::EndPass)?;
        self.renderer.idle_work = self.work.recycle();
        Ok(self.counters)
    }

    fn run(&mut self, reach: Reach) -> Result<(), DrawError> {
        let mut chunk = 0;
        loop {
            let binners = self.pool.threads().min(self.work.chunks() - chunk);
            chunk = self.bin(binners, chunk)?;
            let is_last = chunk == self.work.chunks() || self.pool.is_cancelled();
            self.draw_tiles(binners, if is_last { reach } else { Reach::MakeRoom })?;
            if is_last {
                break;
            }
        }
        self.work.clear();
        for slot in &mut self.renderer.geometry {
            self.counters += std::mem::take(&mut slot.0.get_mut().counters);
        }
        for slot in &mut self.renderer.tiles {
            self.counters += std::mem::take(&mut slot.0.get_mut().counters);
        }
        Ok(())
    }

    /// Bins chunks from `first` on until the budget is spent, and gives the first that is left.
    fn bin(&mut self, binners: usize, first: usize) -> Result<usize, DrawError> {
        let framebuffer = &self.framebuffer;
        let work = &self.work;
        let next = AtomicUsize::new(first);
        let bytes = AtomicUsize::new(0);
        with_slots(self.pool, &mut self.renderer.geometry, binners, |worker, geometry| {
            geometry.bins.reset(framebuffer.grid, BIN_BUDGET / binners, InstructionSet::host());
            while bytes.load(Ordering::Relaxed) < BIN_BUDGET && !worker.is_cancelled() {
                let chunk = next.fetch_add(1, Ordering::Relaxed);
                let before = geometry.bins.bytes();
                if chunk >= work.chunks() {
                    break;
                }
                geometry.run_chunk(worker, framebuffer, work, chunk)?;
                bytes.fetch_add(geometry.bins.bytes() - before, Ordering::Relaxed);
            }
            Ok(())
        })?;
        Ok(next.into_inner().min(work.chunks()))
    }

    fn draw_tiles(&mut self, binners: usize, reach: Reach) -> Result<(), DrawError> {
        let Renderer { geometry, tiles: slots, is_fresh, .. } = &mut *self.renderer;
        let bins: Vec<&Bins> =
            geometry[..binners].iter_mut().map(|slot| &slot.0.get_mut().bins).collect();
        let framebuffer = &self.framebuffer;
        let ends_pass = reach == Reach::EndPass;
        let resolves = ends_pass
            && framebuffer.targets.iter().flatten().any(|target| target.resolve.is_some());
        let clears = reach != Reach::MakeRoom && std::mem::take(&mut self.has_fresh_tiles);
        if !resolves && !clears && bins.iter().all(|bins| bins.primitives.is_empty()) {
            return Ok(());
        }
        let scene = Scene { framebuffer, work: &self.work, bins: &bins, ends_pass };
        let next = AtomicUsize::new(0);
        with_slots(self.pool, slots, self.pool.threads().min(is_fresh.len()), |worker, slot| {
            loop {
                let tile = next.fetch_add(1, Ordering::Relaxed);
                let Some(is_fresh) = is_fresh.get(tile).filter(|_| !worker.is_cancelled()) else {
                    return Ok(());
                };
                let is_drawn = bins.iter().any(|bins| !bins.tile(tile).is_empty());
                if is_drawn || resolves || (clears && is_fresh.load(Ordering::Relaxed)) {
                    slot.draw(worker, &scene, tile, is_fresh.swap(false, Ordering::Relaxed))?;
                }
            }
        })
    }
}

/// Runs `task` once on each of the first `count` slots, in parallel.
fn with_slots<T: Default + Send>(
    pool: &Pool,
    slots: &mut Vec<Slot<T>>,
    count: usize,
    task: impl Fn(&mut Worker<'_>, &mut T) -> Result<(), DrawError> + Sync,
) -> Result<(), DrawError> {
    if slots.len() < count {
        slots.resize_with(count, Slot::default);
    }
    let outcome = Mutex::new(Ok(()));
    pool.for_each(count, |worker, slot| {
        if let Err(error) = task(worker, &mut slots[slot].0.lock()) {
            *outcome.lock() = Err(error);
        }
    });
    outcome.into_inner()
}

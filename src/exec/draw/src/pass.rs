//! Queues a render pass's commands, and runs them in rounds: as much geometry as the bins may hold,
//! in parallel, and then the tiles, in parallel.

mod cut;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cranepipe_host::sync::Mutex;
use cranepipe_host::{Pool, Worker};

use cranepipe_abi::has_wide_coverage;
use cranepipe_ir::MAX_FEEDBACK_BUFFERS;
use cranepipe_memory::MemoryRange;
use cranepipe_raster::{Bins, Coverage, InstructionSet};

use crate::feedback::Feedback;
use crate::framebuffer::{DEPTH, Framebuffer, STENCIL, rect_of};
use crate::geometry::GeometryWorker;
use crate::plan::{PlanArena, Plans};
use crate::tile::{Scene, TileWorker};
use crate::work::{Item, Part, Work};
use crate::{AttachmentClear, ClearTarget, Counters, DrawError, FeedbackOffsets, Rendering};

/// A round takes no more chunks once the bins hold this many bytes.
const BIN_BUDGET: usize = 24 << 20;

/// Keeps each worker's state off the others' cache lines.
#[repr(align(128))]
#[derive(Default)]
struct Slot<T>(Mutex<T>);

/// Working memory that render passes reuse. Keep one for each queue.
#[derive(Default)]
pub struct Renderer {
    /// Whether the device has enabled `VK_EXT_depth_range_unrestricted`.
    allows_any_depth: bool,
    geometry: Vec<Slot<GeometryWorker>>,
    tiles: Vec<Slot<TileWorker<u64>>>,
    /// The same for more than four samples.
    wide_tiles: Vec<Slot<TileWorker<u128>>>,
    /// For each tile, whether the pass's clears have yet to reach it.
    is_fresh: Vec<AtomicBool>,
    idle_work: Work<'static>,
}

impl Renderer {
    pub fn new(allows_any_depth: bool) -> Self {
        Self { allows_any_depth, ..Self::default() }
    }

    pub fn begin<'a>(
        &'a mut self,
        pool: &'a Pool,
        plans: &'a PlanArena,
        rendering: &Rendering,
    ) -> RenderPass<'a> {
        let framebuffer = Framebuffer::new(rendering, self.allows_any_depth);
        let clears = framebuffer.targets.iter().flatten().any(|target| target.clear.is_some());
        self.is_fresh.clear();
        self.is_fresh.resize_with(framebuffer.grid.tiles(), || AtomicBool::new(clears));
        let work = std::mem::take(&mut self.idle_work);
        RenderPass {
            has_wide_coverage: framebuffer.formats.samples.is_some_and(has_wide_coverage),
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
    /// Of all the queued draws.
    has_wide_coverage: bool,
}

impl<'a> RenderPass<'a> {
    /// From now on, draws append their primitives to `buffers`, each from its offset on.
    pub fn begin_feedback(
        &mut self,
        buffers: [MemoryRange; MAX_FEEDBACK_BUFFERS],
        offsets: FeedbackOffsets,
    ) -> Result<(), DrawError> {
        self.end_feedback()?;
        self.work.feedback = Some(Feedback::new(buffers, offsets));
        Ok(())
    }

    /// Finishes what is to be captured, and gives where each buffer's data now ends. `None` if
    /// transform feedback was not active.
    pub fn end_feedback(&mut self) -> Result<Option<FeedbackOffsets>, DrawError> {
        if self.work.tickets > 0 {
            self.run(Reach::MakeRoom)?;
            self.work.tickets = 0;
        }
        Ok(self.work.feedback.take().map(|feedback| feedback.offsets()))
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
            self.work.add_piece(Part::Layers(first..end), view, 0, false);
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
            self.counters += std::mem::take(&mut slot.0.get_mut().outlet.counters);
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
            // However this worker fails, others must not wait for its pieces' turns.
            let failure = scopeguard::guard(work.feedback.as_ref(), |feedback| {
                if let Some(feedback) = feedback {
                    feedback.abandon();
                }
            });
            geometry.outlet.bins.reset(
                framebuffer.grid,
                BIN_BUDGET / binners,
                InstructionSet::host(),
            );
            while bytes.load(Ordering::Relaxed) < BIN_BUDGET && !worker.is_cancelled() {
                let chunk = next.fetch_add(1, Ordering::Relaxed);
                let before = geometry.outlet.bins.bytes();
                if chunk >= work.chunks() {
                    break;
                }
                geometry.run_chunk(worker, framebuffer, work, chunk)?;
                bytes.fetch_add(geometry.outlet.bins.bytes() - before, Ordering::Relaxed);
            }
            scopeguard::ScopeGuard::into_inner(failure);
            Ok(())
        })?;
        Ok(next.into_inner().min(work.chunks()))
    }

    fn draw_tiles(&mut self, binners: usize, reach: Reach) -> Result<(), DrawError> {
        let Renderer { geometry, tiles, wide_tiles, is_fresh, .. } = &mut *self.renderer;
        let bins: Vec<&Bins> =
            geometry[..binners].iter_mut().map(|slot| &slot.0.get_mut().outlet.bins).collect();
        let framebuffer = &self.framebuffer;
        let ends_pass = reach == Reach::EndPass;
        let resolves = ends_pass
            && framebuffer.targets.iter().flatten().any(|target| target.resolve.is_some());
        let clears = reach != Reach::MakeRoom && std::mem::take(&mut self.has_fresh_tiles);
        if !resolves && !clears && bins.iter().all(|bins| bins.primitives.is_empty()) {
            return Ok(());
        }
        let scene = Scene { framebuffer, work: &self.work, bins: &bins, ends_pass };
        let round = Round { scene, is_fresh, resolves, clears };
        self.counters += if self.has_wide_coverage {
            round.draw(self.pool, wide_tiles)
        } else {
            round.draw(self.pool, tiles)
        }?;
        Ok(())
    }
}

/// The tiles' half of one round.
struct Round<'a> {
    scene: Scene<'a>,
    is_fresh: &'a [AtomicBool],
    /// Whether tiles that nothing is drawn in must be resolved, or cleared.
    resolves: bool,
    clears: bool,
}

impl Round<'_> {
    fn draw<C: Coverage>(
        &self,
        pool: &Pool,
        slots: &mut Vec<Slot<TileWorker<C>>>,
    ) -> Result<Counters, DrawError> {
        let next = AtomicUsize::new(0);
        let workers = pool.threads().min(self.is_fresh.len());
        with_slots(pool, slots, workers, |worker, slot| {
            loop {
                let tile = next.fetch_add(1, Ordering::Relaxed);
                let Some(is_fresh) = self.is_fresh.get(tile).filter(|_| !worker.is_cancelled())
                else {
                    return Ok(());
                };
                let is_drawn = self.scene.bins.iter().any(|bins| !bins.tile(tile).is_empty());
                if is_drawn || self.resolves || (self.clears && is_fresh.load(Ordering::Relaxed)) {
                    slot.draw(worker, &self.scene, tile, is_fresh.swap(false, Ordering::Relaxed))?;
                }
            }
        })?;
        let mut counters = Counters::default();
        for slot in &mut slots[..workers] {
            counters += std::mem::take(&mut slot.0.get_mut().counters);
        }
        Ok(counters)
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
            // One failure cancels the other tasks, and it is the one to report.
            let mut outcome = outcome.lock();
            if matches!(*outcome, Ok(()) | Err(DrawError::Cancelled)) {
                *outcome = Err(error);
            }
        }
    });
    outcome.into_inner()
}

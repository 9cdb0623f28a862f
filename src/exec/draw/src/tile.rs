//! The second phase of a flush: draws one tile after another.
//!
//! Primitives are rasterised and put through the early tests in order, and their shading waits, so that
//! samples which a later primitive hides are never shaded.

use std::ops::Range;

use cranepipe_abi::{Block, FragmentCall};
use cranepipe_codegen::Code;
use cranepipe_graphics::{Packing, Workload};
use cranepipe_host::Worker;
use cranepipe_host::stats::{self, Activity};

use cranepipe_ir::Stage;
use cranepipe_raster::{Bins, Coverage, Fragments, InstructionSet, Rect, coverage_of_samples};
use smallvec::SmallVec;

use crate::framebuffer::{COLORS, Framebuffer};
use crate::packing::{Hidden, Packer, covered_pixels};
use crate::plan::Shading;
use crate::planes::Place;
use crate::tile_store::TileStore;
use crate::work::{Item, QueuedDraw, Work};
use crate::{Counters, DrawError, Statistic};

/// What all the tiles of one round share.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub framebuffer: &'a Framebuffer,
    pub work: &'a Work<'a>,
    pub bins: &'a [&'a Bins],
    pub ends_pass: bool,
}

impl<'a> Scene<'a> {
    fn shading_of(&self, waiting: &Waiting) -> Option<(&'a QueuedDraw<'a>, &'a Shading)> {
        let Item::Draw(queued) = &self.work.items[waiting.item as usize] else { return None };
        Some((queued, queued.plan.shading.as_ref()?))
    }
}

/// Blocks of one draw that have yet to be shaded.
struct Waiting {
    item: u32,
    blocks: Range<usize>,
    workload: Workload,
}

pub(crate) struct TileWorker<C> {
    pub counters: Counters,
    store: TileStore,
    fragments: Fragments<C>,
    waiting: Vec<Waiting>,
    /// Whether the last waiting draw uses depth or stencil as it is shaded. It must then be shaded
    /// before another draw's early tests run.
    uses_depth_late: bool,
    packer: Packer<C>,
}

impl<C: Coverage> Default for TileWorker<C> {
    fn default() -> Self {
        Self {
            counters: Counters::default(),
            store: TileStore::default(),
            fragments: Fragments::new(InstructionSet::host()),
            waiting: Vec::new(),
            uses_depth_late: false,
            packer: Packer::default(),
        }
    }
}

impl<C: Coverage> TileWorker<C> {
    /// `is_fresh` says that the pass's clears have yet to reach the tile.
    pub fn draw(
        &mut self,
        worker: &mut Worker<'_>,
        scene: &Scene<'_>,
        tile: usize,
        is_fresh: bool,
    ) -> Result<(), DrawError> {
        let Scene { framebuffer, work, .. } = *scene;
        let (origin, layer) = framebuffer.grid.place(tile);
        if !framebuffer.uses_layer(layer) {
            return Ok(());
        }
        let place =
            Place { origin, layer, rect: Rect::of_tile(origin).intersection(framebuffer.area) };
        self.store.begin(framebuffer, place, is_fresh, work.reads_attachments);
        self.forget_waiting();

        // Each worker's list is in order, so taking the earliest piece each time merges them.
        let lists = scene.bins.iter().map(|&bins| (bins, bins.tile(tile)));
        let mut lists: SmallVec<[_; 16]> = lists.filter(|(_, places)| !places.is_empty()).collect();
        let first_piece = |(bins, places): &(&Bins, &[u32])| {
            Some(bins.primitives[*places.first()? as usize].piece)
        };
        while let Some((piece, list)) =
            (0..lists.len()).filter_map(|list| Some((first_piece(&lists[list])?, list))).min()
        {
            if worker.is_cancelled() {
                return Ok(());
            }
            let (bins, places) = &mut lists[list];
            let item = work.pieces[piece as usize].item;
            let taken = match &work.items[item as usize] {
                Item::Draw(queued) => {
                    self.rasterize(worker, scene, (item, queued), bins, places)?
                }
                &Item::Clear { attachment, value, rect } => {
                    self.shade_waiting(worker, scene)?;
                    self.store.clear(framebuffer, attachment, value, rect);
                    1
                }
            };
            *places = &places[taken..];
        }
        self.shade_waiting(worker, scene)?;
        stats::timed(Activity::Rasterising, || self.store.finish(framebuffer, scene.ends_pass));
        Ok(())
    }

    /// Takes some of one piece's primitives from the start of `places`, and gives their number.
    fn rasterize(
        &mut self,
        worker: &mut Worker<'_>,
        scene: &Scene<'_>,
        (item, queued): (u32, &QueuedDraw<'_>),
        bins: &Bins,
        places: &[u32],
    ) -> Result<usize, DrawError> {
        let plan = queued.plan;
        let linkage = &plan.linkage;
        let continues = |waiting: &[Waiting]| waiting.last().is_some_and(|last| last.item == item);
        // Subgroups must not depend on where the work was flushed, so they start afresh with each piece.
        if self.fragments.is_full()
            || linkage.traits.observes_subgroup
            || (self.uses_depth_late && !continues(&self.waiting))
        {
            self.shade_waiting(worker, scene)?;
        }
        let start = self.fragments.blocks.len();
        let first_setup = self.fragments.setups.len();
        let taken = queued.timed(Activity::Rasterising, || {
            let taken =
                self.fragments.rasterize(bins, &plan.raster, places, self.store.place.origin);
            if let Some((code, uses)) =
                plan.early_tests.as_ref().filter(|_| self.fragments.blocks.len() > start)
            {
                self.store.prepare(scene.framebuffer, *uses);
                let call = self.call(scene, queued);
                let blocks = &mut self.fragments.blocks[start..];
                // SAFETY: the call and the blocks are this tile's, and the test is the plan's, which
                // was made for the formats that the store has just prepared.
                unsafe { run(worker, code, &call, blocks.as_mut_ptr(), blocks.len()) }?;
            }
            Ok::<_, DrawError>(taken)
        })?;
        if queued.draw.counted {
            self.count(
                start,
                plan.shading.as_ref(),
                linkage.shaders.get(Stage::Fragment).is_some(),
            );
        }
        let end = self.fragments.blocks.len();
        match (&plan.shading, continues(&self.waiting)) {
            (None, _) => {
                self.fragments.blocks.truncate(start);
                self.fragments.setups.truncate(first_setup);
            }
            (Some(_), true) => {
                if let Some(last) = self.waiting.last_mut() {
                    last.blocks.end = end;
                }
            }
            (Some(shading), false) => {
                self.waiting.push(Waiting {
                    item,
                    blocks: start..end,
                    workload: Workload::default(),
                });
                self.uses_depth_late = shading.uses_depth_late;
            }
        }
        Ok(taken)
    }

    /// Counts the blocks from `start` on, as the early tests left them.
    fn count(&mut self, start: usize, shading: Option<&Shading>, has_shader: bool) {
        let coverages = || self.fragments.blocks[start..].iter().map(|block| block.coverage);
        let samples: u32 = coverages().map(C::count).sum();
        if shading.is_none_or(|shading| !shading.counts_samples) {
            self.counters.samples_passed += u64::from(samples);
        }
        let invocations = match shading {
            Some(shading) if shading.shades_each_sample => samples,
            _ if has_shader => {
                coverages().map(|coverage| covered_pixels(coverage).count_ones()).sum()
            }
            _ => 0,
        };
        self.counters.add(Statistic::FragmentInvocations, invocations.into());
    }

    fn call(&mut self, scene: &Scene<'_>, queued: &QueuedDraw<'_>) -> FragmentCall {
        let Place { origin, layer, .. } = self.store.place;
        FragmentCall {
            bindings: &raw const queued.draw.bindings as u64,
            constants: &raw const queued.plan.constants as u64,
            setups: self.fragments.setups.as_ptr() as u64,
            planes: self.store.address(),
            samples_passed: 0,
            tile_origin: origin.map(|start| start as u32),
            layer,
            view: if scene.framebuffer.view_mask == 0 {
                0
            } else {
                queued.draw.state.view_index(Stage::Fragment, layer)
            },
        }
    }

    fn forget_waiting(&mut self) {
        self.waiting.clear();
        self.fragments.blocks.clear();
        self.fragments.setups.clear();
        self.uses_depth_late = false;
    }

    fn shade_waiting(
        &mut self,
        worker: &mut Worker<'_>,
        scene: &Scene<'_>,
    ) -> Result<(), DrawError> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let mut hidden = Hidden::default();
        for waiting in self.waiting.iter_mut().rev() {
            let Some((_, shading)) = scene.shading_of(waiting) else { continue };
            waiting.workload =
                hidden.remove_from(&mut self.fragments.blocks[waiting.blocks.clone()], shading);
        }
        let samples = scene.framebuffer.formats.samples.unwrap_or(1);
        let full = C::truncated(coverage_of_samples(u32::MAX, samples));
        let rows = (self.store.place.rect.end[1] - self.store.place.origin[1]) as usize;
        if hidden.fills(rows, full) {
            // Every colour is about to be replaced, so the old ones need not be loaded.
            self.store.mark_changed(COLORS);
        }
        for index in 0..self.waiting.len() {
            let waiting = &self.waiting[index];
            if let Some((queued, shading)) =
                scene.shading_of(waiting).filter(|_| waiting.workload.blocks > 0)
            {
                self.shade(worker, scene, index, queued, shading)?;
            }
        }
        self.forget_waiting();
        Ok(())
    }

    fn shade(
        &mut self,
        worker: &mut Worker<'_>,
        scene: &Scene<'_>,
        index: usize,
        queued: &QueuedDraw<'_>,
        shading: &Shading,
    ) -> Result<(), DrawError> {
        let workload = self.waiting[index].workload;
        let (code, packing) = shading.stage.choose(queued.variant(&shading.stage), workload)?;
        queued.timed(Activity::Shading, || {
            self.store.prepare(scene.framebuffer, shading.uses);
            let mut passed = 0u32;
            let call =
                FragmentCall { samples_passed: &raw mut passed as u64, ..self.call(scene, queued) };
            let blocks = &self.fragments.blocks[self.waiting[index].blocks.clone()];
            let per_batch = packing.entries_in(code.target().lanes) as usize;
            let entries = match packing {
                Packing::Blocks => self.packer.blocks(blocks, per_batch),
                Packing::Quads => self.packer.quads(blocks, per_batch, shading),
            };
            if !entries.is_empty() {
                // SAFETY: the packer made whole batches of this tile's blocks, the function is the
                // plan's, and a queued draw's bindings are live.
                unsafe { run(worker, code, &call, entries.as_ptr(), entries.len()) }?;
            }
            self.counters.samples_passed += u64::from(passed);
            Ok(())
        })
    }
}

/// Calls a fragment function, or a depth and stencil test.
///
/// # Safety
/// `blocks` are whole batches, whose setups are the call's and point into live bins. The call's
/// bindings are live, and its planes are those of the formats that `code` was made for.
unsafe fn run<C>(
    worker: &mut Worker<'_>,
    code: &Code,
    call: &FragmentCall,
    blocks: *const Block<C>,
    count: usize,
) -> Result<(), DrawError> {
    let context =
        cranepipe_codegen::context(worker, code.scratch_bytes()).ok_or(DrawError::OutOfMemory)?;
    let parameters =
        [std::ptr::from_ref(call) as u64, blocks as u64, (count * size_of::<Block<C>>()) as u64, 0];
    // SAFETY: the caller vouches for every address.
    unsafe { code.call(&context, parameters) };
    Ok(())
}

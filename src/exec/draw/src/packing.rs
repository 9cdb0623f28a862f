//! Drops the samples that later ones hide, and packs the rest into the batches that are shaded.

use cranepipe_abi::{
    BLOCK_PIXELS, Block, BlockPlace, SPARE_BLOCK_OFFSET, Setup, TILE_BLOCKS, TILE_SIZE,
};
use cranepipe_graphics::Workload;
use cranepipe_raster::Coverage;

use crate::plan::Shading;

const BLOCK_BYTES: usize = BLOCK_PIXELS as usize * size_of::<u32>();
/// The bits of a block's coverage that are its first quad's.
const FIRST_QUAD: u64 = 0x000f_000f_000f_000f;

/// The bits of a block's coverage that are its first pixel's.
const EACH_SAMPLE: u64 = 0x0001_0001_0001_0001;

/// How many blocks are looked at to estimate a workload's quads.
const SAMPLED_BLOCKS: usize = 16;

/// A bit for each pixel that has a covered sample.
pub(crate) fn covered_pixels(coverage: impl Coverage) -> u32 {
    let coverage = coverage.folded();
    let halves = coverage as u32 | (coverage >> 32) as u32;
    (halves | halves >> 16) & 0xffff
}

fn covered_quads(coverage: impl Coverage) -> u32 {
    let pixels = covered_pixels(coverage);
    // Adding seven to the low three bits of a quad carries into the fourth if any is set.
    let quads = (((pixels & 0x7777) + 0x7777) | pixels) & 0x8888;
    // The product adds those four bits up, in bits 15 to 17.
    (quads * 0x1111) >> 15 & 7
}

/// For each block of a tile, the samples that a later draw replaces outright. Earlier draws need not
/// shade those.
#[derive(Default)]
pub(crate) struct Hidden<C>(Option<[C; TILE_BLOCKS]>);

impl<C: Coverage> Hidden<C> {
    /// Takes the draws of a tile from last to first, and estimates what is left of this one.
    pub fn remove_from(&mut self, blocks: &mut [Block<C>], shading: &Shading) -> Workload {
        let [Some(first), Some(last)] = [blocks.first(), blocks.last()] else {
            return Workload::default();
        };
        let all = blocks.len() as u32;
        let primitives = (last.place.setup - first.place.setup) / size_of::<Setup>() as u32 + 1;
        let mut left = 0;
        if shading.sees_earlier_draws {
            self.0 = None;
        }
        if shading.hides_others || (shading.may_be_hidden && self.0.is_some()) {
            let hidden = self.0.get_or_insert([C::NONE; TILE_BLOCKS]);
            let [removable, hiding] = [shading.may_be_hidden, shading.hides_others]
                .map(|flag| if flag { !C::NONE } else { C::NONE });
            for block in blocks.iter_mut().rev() {
                let hidden =
                    &mut hidden[usize::from(block.place.offset) / BLOCK_BYTES % TILE_BLOCKS];
                let coverage = block.coverage & !(*hidden & removable);
                *hidden = *hidden | block.coverage & hiding;
                block.coverage = coverage;
                left += u32::from(!coverage.is_empty());
            }
        } else {
            left = blocks.iter().filter(|block| !block.coverage.is_empty()).count() as u32;
        }
        // An odd step keeps a regular pattern of blocks from skewing the estimate.
        let sampled = blocks.iter().step_by((blocks.len() / SAMPLED_BLOCKS) | 1);
        let (quads, seen) = sampled.fold((0, 0), |(quads, seen), block| {
            (quads + covered_quads(block.coverage), seen + u32::from(!block.coverage.is_empty()))
        });
        Workload {
            primitives: (primitives * left).div_ceil(all),
            blocks: left,
            quads: (quads * left / seen.max(1)).max(left),
        }
    }

    /// Whether every block in the tile's first `rows` rows of pixels has the coverage `full`.
    pub fn fills(&self, rows: usize, full: C) -> bool {
        let blocks = rows.div_ceil(4) * TILE_SIZE as usize / 4;
        self.0
            .as_ref()
            .is_some_and(|hidden| hidden[..blocks].iter().all(|&coverage| coverage == full))
    }
}

/// Builds the list that a fragment function takes.
#[derive(Default)]
pub(crate) struct Packer<C> {
    entries: Vec<Block<C>>,
}

/// Fills the last batch with copies of its last entry that cover nothing. Gives the new count.
fn pad<C: Coverage>(entries: &mut [Block<C>], mut count: usize, per_batch: usize) -> usize {
    while count & (per_batch - 1) != 0 {
        let place = BlockPlace { offset: SPARE_BLOCK_OFFSET, ..entries[count - 1].place };
        entries[count] = Block { place, coverage: C::NONE };
        count += 1;
    }
    count
}

#[inline(always)]
fn quad_of<C: Coverage>(block: &Block<C>, quad: u8) -> Block<C> {
    // No field carries into the next, so one addition moves them all.
    let step = BlockPlace {
        setup: 0,
        x: (quad & 1) * 2,
        y: quad & 2,
        offset: u16::from(quad) * (BLOCK_BYTES / 4) as u16,
    };
    let [place, step]: [u64; 2] = bytemuck::cast([block.place, step]);
    let coverage = block.coverage >> (4 * u32::from(quad)) & C::repeated(FIRST_QUAD);
    Block { place: bytemuck::cast(place + step), coverage }
}

impl<C: Coverage> Packer<C> {
    /// Room for each block to end a batch, and for the entry that functions read past the end.
    fn room(&mut self, blocks: usize, entries_each: usize, per_batch: usize) -> &mut [Block<C>] {
        let size = (blocks + 1) * (entries_each + per_batch - 1) + 1;
        if self.entries.len() < size {
            self.entries.resize(size, Block::default());
        }
        &mut self.entries
    }

    /// Each batch holds blocks of one primitive.
    pub fn blocks(&mut self, blocks: &[Block<C>], per_batch: usize) -> &[Block<C>] {
        let entries = self.room(blocks.len(), 1, per_batch);
        let mut count = 0;
        let mut setup = u32::MAX;
        for block in blocks {
            if per_batch > 1 && block.place.setup != setup {
                count = pad(entries, count, per_batch);
                setup = block.place.setup;
            }
            entries[count] = *block;
            count += usize::from(!block.coverage.is_empty());
        }
        count = pad(entries, count, per_batch);
        &entries[..count]
    }

    /// A batch reads the tile before it writes, so a sample that is read must not come twice in one.
    pub fn quads(
        &mut self,
        blocks: &[Block<C>],
        per_batch: usize,
        shading: &Shading,
    ) -> &[Block<C>] {
        let entries = self.room(blocks.len(), 4, per_batch);
        let mut count = 0;
        let keeps_apart = shading.reads_tile || shading.orders_pixels;
        for block in blocks {
            if keeps_apart {
                let claimed = match shading.orders_pixels {
                    true => C::repeated(u64::from(covered_pixels(block.coverage)) * EACH_SAMPLE),
                    false => block.coverage,
                };
                let overlaps = |quad: &Block<C>| {
                    let from_block =
                        usize::from(quad.place.offset.wrapping_sub(block.place.offset));
                    let first_pixel = (from_block % BLOCK_BYTES / size_of::<u32>()) as u32;
                    let shared = claimed >> first_pixel & quad.coverage;
                    (from_block < BLOCK_BYTES) & !shared.is_empty()
                };
                if entries[count & !(per_batch - 1)..count]
                    .iter()
                    .fold(false, |any, quad| any | overlaps(quad))
                {
                    count = pad(entries, count, per_batch);
                }
            }
            let room = &mut entries[count..count + 4];
            let mut added = 0;
            for quad in 0..4 {
                let quad = quad_of(block, quad);
                room[added % 4] = quad;
                added += usize::from(!quad.coverage.is_empty());
            }
            count += added;
        }
        count = pad(entries, count, per_batch);
        &entries[..count]
    }
}

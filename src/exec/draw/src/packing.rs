//! Drops the samples that later ones hide, and packs the rest into the batches that are shaded.

use cranepipe_abi::{BLOCK_PIXELS, Block, SPARE_BLOCK_OFFSET, TILE_BLOCKS};
use cranepipe_graphics::Workload;

use crate::plan::Shading;

const BLOCK_BYTES: usize = BLOCK_PIXELS as usize * size_of::<u32>();
/// The bits of a block's coverage that are its first quad's.
const FIRST_QUAD: u64 = 0x000f_000f_000f_000f;

/// The coverage, in each block of a tile, of what overwrites everything that came before.
pub(crate) type Hidden = [u64; TILE_BLOCKS];

/// A bit for each pixel that has a covered sample.
pub(crate) fn covered_pixels(coverage: u64) -> u32 {
    let halves = coverage as u32 | (coverage >> 32) as u32;
    (halves | halves >> 16) & 0xffff
}

fn covered_quads(coverage: u64) -> u32 {
    let pixels = covered_pixels(coverage);
    // Adding seven to the low three bits of a quad carries into the fourth if any is set.
    let quads = (((pixels & 0x7777) + 0x7777) | pixels) & 0x8888;
    (quads * 0x1111) >> 15 & 7
}

/// Takes the draws of a tile from last to first, and gives what is left of this one.
pub(crate) fn remove_hidden(
    blocks: &mut [Block],
    shading: &Shading,
    hidden: &mut Hidden,
) -> Workload {
    let [removable, hiding] =
        [shading.may_be_hidden, shading.hides_others].map(|flag| if flag { u64::MAX } else { 0 });
    let (mut workload, mut latest) = (Workload::default(), u32::MAX);
    for block in blocks.iter_mut().rev() {
        let hidden = &mut hidden[usize::from(block.offset) / BLOCK_BYTES % TILE_BLOCKS];
        let coverage = block.coverage & !(*hidden & removable);
        *hidden |= block.coverage & hiding;
        block.coverage = coverage;
        workload.blocks += u32::from(coverage != 0);
        workload.quads += covered_quads(coverage);
        workload.primitives += u32::from((coverage != 0) & (block.setup != latest));
        latest = std::hint::select_unpredictable(coverage != 0, block.setup, latest);
    }
    workload
}

/// Builds the list that a fragment function takes.
#[derive(Default)]
pub(crate) struct Packer {
    entries: Vec<Block>,
}

/// Fills the last batch with copies of its last entry that cover nothing. Gives the new count.
fn pad(entries: &mut [Block], mut count: usize, per_batch: usize) -> usize {
    while count & (per_batch - 1) != 0 {
        entries[count] = Block { coverage: 0, offset: SPARE_BLOCK_OFFSET, ..entries[count - 1] };
        count += 1;
    }
    count
}

#[inline(always)]
fn quad_of(block: &Block, quad: u8) -> Block {
    Block {
        setup: block.setup,
        x: block.x + (quad & 1) * 2,
        y: block.y + (quad & 2),
        offset: block.offset + u16::from(quad) * (BLOCK_BYTES / 4) as u16,
        coverage: block.coverage >> (4 * quad) & FIRST_QUAD,
    }
}

impl Packer {
    /// Room for each entry to take a batch of its own, and for the one that functions read past the end.
    fn room(&mut self, entries: u32, per_batch: usize) -> &mut [Block] {
        let size = entries as usize * per_batch + 1;
        if self.entries.len() < size {
            self.entries.resize(size, Block::default());
        }
        &mut self.entries
    }

    /// Each batch holds blocks of one primitive.
    pub fn blocks(&mut self, blocks: &[Block], workload: Workload, per_batch: usize) -> &[Block] {
        let (entries, mut count, mut setup) = (self.room(workload.blocks, per_batch), 0, u32::MAX);
        for block in blocks {
            if per_batch > 1 && block.setup != setup {
                (count, setup) = (pad(entries, count, per_batch), block.setup);
            }
            entries[count] = *block;
            count += usize::from(block.coverage != 0);
        }
        count = pad(entries, count, per_batch);
        &entries[..count]
    }

    /// With `keeps_apart`, no sample comes twice in one batch, which reads the tile before it writes.
    pub fn quads(
        &mut self,
        blocks: &[Block],
        workload: Workload,
        per_batch: usize,
        keeps_apart: bool,
    ) -> &[Block] {
        let (entries, mut count) = (self.room(workload.quads, per_batch), 0);
        for block in blocks {
            if keeps_apart {
                let overlaps = |quad: &Block| {
                    let from_block = usize::from(quad.offset.wrapping_sub(block.offset));
                    let shared = block.coverage.wrapping_shr(from_block as u32 / 4) & quad.coverage;
                    (from_block < BLOCK_BYTES) & (shared != 0)
                };
                if entries[count & !(per_batch - 1)..count]
                    .iter()
                    .fold(false, |any, quad| any | overlaps(quad))
                {
                    count = pad(entries, count, per_batch);
                }
            }
            for quad in 0..4 {
                entries[count] = quad_of(block, quad);
                count += usize::from(entries[count].coverage != 0);
            }
        }
        count = pad(entries, count, per_batch);
        &entries[..count]
    }
}

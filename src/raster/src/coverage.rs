//! Finds the samples of a tile that each primitive covers, a block at a time.

use std::mem::MaybeUninit;

use cranepipe_abi::{
    BLOCK_PIXELS, Block, SAMPLE_OFFSETS, SUBPIXEL_BITS, Setup, TILE_BLOCKS, TILE_SIZE,
    pixel_in_block,
};

use crate::bins::Kind;
use crate::lanes::{Lanes, Portable};
use crate::setup::Edge;
use crate::shapes::Shape;
use crate::{Bins, InstructionSet, LineMode, PIXEL, Primitive, RasterState, Rect, Stipple};

const BLOCK_CAPACITY: usize = 16 * TILE_BLOCKS;
const SETUP_CAPACITY: usize = 1024;
/// An edge function changes by less than this across a tile, so larger values need only their sign.
const EDGE_LIMIT: i64 = 1 << 30;
/// A primitive whose bounds have more blocks than this has each row of them classified first.
const FEW_BLOCKS: i32 = 9;
/// Spreads the sixteen bits of one sample's coverage over all four.
const EACH_SAMPLE: u64 = 0x0001_0001_0001_0001;

/// The coverage of a block in which every sample is covered.
pub fn full_coverage(is_multisampled: bool) -> u64 {
    if is_multisampled { u64::MAX } else { u16::MAX.into() }
}

const fn block_coordinates(axis: usize) -> [i32; 16] {
    let (mut coordinates, mut lane) = ([0; 16], 0);
    while lane < 16 {
        coordinates[lane] = pixel_in_block(lane as u32)[axis] as i32;
        lane += 1;
    }
    coordinates
}

/// For each set of a block's columns or rows, the coverage of their pixels.
const fn line_coverage(axis: usize) -> [u64; 16] {
    let (mut table, mut entry) = ([0; 16], 0);
    while entry < 16 * 16 {
        let (set, lane) = (entry / 16, entry % 16);
        table[set] |= (set as u64 >> block_coordinates(axis)[lane] & 1) * (EACH_SAMPLE << lane);
        entry += 1;
    }
    table
}

const BLOCK_COORDINATES: [[i32; 16]; 2] = [block_coordinates(0), block_coordinates(1)];
const BLOCK_COLUMNS: [i32; 16] = [0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60];
static LINE_COVERAGE: [[u64; 16]; 2] = [line_coverage(0), line_coverage(1)];

/// The covered blocks of some primitives in one tile, in order.
pub struct Fragments {
    pub blocks: Vec<Block>,
    /// Never moves, and points into the bins.
    pub setups: Vec<Setup>,
    instruction_set: InstructionSet,
}

struct Run<'a> {
    bins: &'a Bins,
    state: &'a RasterState,
    places: &'a [u32],
    tile: [i32; 2],
}

impl Fragments {
    /// # Safety
    /// The CPU has `instruction_set`.
    pub unsafe fn new(instruction_set: InstructionSet) -> Self {
        let blocks = Vec::with_capacity(BLOCK_CAPACITY);
        Self { blocks, setups: Vec::with_capacity(SETUP_CAPACITY), instruction_set }
    }

    /// Whether another primitive might not fit.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.blocks.len() + TILE_BLOCKS >= BLOCK_CAPACITY || self.setups.len() == SETUP_CAPACITY
    }

    /// Adds primitives from the start of `places` until it meets another piece's or is full, and
    /// gives how many it took. `tile` is the tile's first pixel.
    pub fn rasterize(
        &mut self,
        bins: &Bins,
        state: &RasterState,
        places: &[u32],
        tile: [i32; 2],
    ) -> usize {
        let run = Run { bins, state, places, tile };
        match self.instruction_set {
            // SAFETY: `new` was promised these instructions.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { self.rasterize_avx512(&run) },
            // SAFETY: `new` was promised these instructions.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { self.rasterize_avx2(&run) },
            _ => self.rasterize_with::<Portable>(&run),
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2")]
    fn rasterize_avx512(&mut self, run: &Run<'_>) -> usize {
        self.rasterize_with::<crate::lanes::Avx512>(run)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,bmi1,bmi2")]
    fn rasterize_avx2(&mut self, run: &Run<'_>) -> usize {
        self.rasterize_with::<crate::lanes::Avx2>(run)
    }

    #[inline(always)]
    fn rasterize_with<L: Lanes>(&mut self, &Run { bins, state, places, tile }: &Run<'_>) -> usize {
        let piece = bins.primitives[places[0] as usize].piece;
        for (taken, &place) in places.iter().enumerate() {
            let primitive = &bins.primitives[place as usize];
            if primitive.piece != piece || self.is_full() {
                return taken;
            }
            let start = self.blocks.len();
            if primitive.kind == Kind::Triangle {
                let edges = bins.triangle_edges(primitive);
                self.cover::<L, 3>(edges, primitive, state, tile, state.is_multisampled);
                if self.blocks.len() > start {
                    self.setups.push(bins.triangle_setup(primitive, state, tile));
                }
                continue;
            }
            if primitive.kind == Kind::Point && !state.is_multisampled {
                // Its bounds are exactly the pixels that it covers.
                self.cover::<L, 0>([], primitive, state, tile, false);
                self.setups.push(bins.shape_setup(primitive, state, tile));
                continue;
            }
            let mut edges = bins.shape_edges(primitive);
            let mode =
                if primitive.kind == Kind::Line { state.line_mode } else { LineMode::Rectangular };
            if mode == LineMode::Bresenham {
                edges[2..].fill(Edge::default());
            }
            let tests_samples = state.is_multisampled && mode == LineMode::Rectangular;
            self.cover::<L, 4>(edges, primitive, state, tile, tests_samples);
            if let Some(stipple) = state.stipple.filter(|_| primitive.kind == Kind::Line) {
                let shape = bins.shape(primitive.vertices[2]);
                for block in &mut self.blocks[start..] {
                    block.coverage &= stippled(block, shape, stipple, tile, tests_samples);
                }
            }
            if self.blocks.len() > start {
                self.setups.push(bins.shape_setup(primitive, state, tile));
            }
        }
        places.len()
    }

    /// Without `tests_samples`, a pixel's centre decides for all its samples.
    #[inline(always)]
    fn cover<L: Lanes, const EDGES: usize>(
        &mut self,
        edges: [Edge; EDGES],
        primitive: &Primitive,
        state: &RasterState,
        tile: [i32; 2],
        tests_samples: bool,
    ) {
        let bounds = primitive.bounds().intersection(Rect::of_tile(tile)).relative_to(tile);
        let (start, setup) = (self.blocks.len(), size_of_val(&*self.setups) as u32);
        let mut output = Output {
            blocks: self.blocks.spare_capacity_mut(),
            count: 0,
            setup,
            lines: [
                bit_range(bounds.start[0], bounds.end[0]),
                bit_range(bounds.start[1], bounds.end[1]),
            ],
            sample_mask: state.sample_mask,
        };
        if tests_samples {
            Functions::<L, EDGES, 4>::new(edges, tile).cover(bounds, &mut output);
        } else {
            Functions::<L, EDGES, 1>::new(edges, tile).cover(bounds, &mut output);
        }
        let count = output.count;
        // SAFETY: each block was written before the count passed it.
        unsafe { self.blocks.set_len(start + count) };
    }
}

/// The bits from `start` up to `end`, of which there is at least one.
#[inline(always)]
fn bit_range(start: i32, end: i32) -> u64 {
    (u64::MAX << start) & (u64::MAX >> (64 - end))
}

struct Output<'a> {
    blocks: &'a mut [MaybeUninit<Block>],
    count: usize,
    setup: u32,
    /// A bit for each column, and for each row, within the primitive's bounds.
    lines: [u64; 2],
    sample_mask: u64,
}

impl Output<'_> {
    /// What the bounds leave of the blocks that start at this column or row.
    #[inline(always)]
    fn allowed(&self, axis: usize, start: i32) -> u64 {
        LINE_COVERAGE[axis][(self.lines[axis] >> start) as usize & 15]
    }

    #[inline(always)]
    fn push(&mut self, x: i32, y: i32, coverage: u64) {
        let offset = ((y as u32 * TILE_SIZE + x as u32 * 4) * 4) as u16;
        self.blocks[self.count].write(Block {
            setup: self.setup,
            x: x as u8,
            y: y as u8,
            offset,
            coverage,
        });
        self.count += usize::from(coverage != 0);
    }
}

/// Edge functions of a pixel's position in the tile, which keep the exact functions' signs.
struct Functions<L, const EDGES: usize, const SAMPLES: usize> {
    slopes: [[i32; 2]; EDGES],
    at_origin: [i32; EDGES],
    /// What each sample adds.
    at_samples: [[i32; SAMPLES]; EDGES],
    /// The values in the tile's first block.
    first_block: [L; EDGES],
}

impl<L: Lanes, const EDGES: usize, const SAMPLES: usize> Functions<L, EDGES, SAMPLES> {
    #[inline(always)]
    fn new(edges: [Edge; EDGES], tile: [i32; 2]) -> Self {
        let mut functions = Self {
            slopes: [[0; 2]; EDGES],
            at_origin: [0; EDGES],
            at_samples: [[0; SAMPLES]; EDGES],
            first_block: [L::splat(0); EDGES],
        };
        let [columns, rows] =
            [L::from_array(BLOCK_COORDINATES[0]), L::from_array(BLOCK_COORDINATES[1])];
        for (index, edge) in edges.iter().enumerate() {
            let exact = edge.at([tile[0] * PIXEL + PIXEL / 2, tile[1] * PIXEL + PIXEL / 2]);
            let at_origin = (exact >> SUBPIXEL_BITS).clamp(-EDGE_LIMIT, EDGE_LIMIT) as i32;
            if SAMPLES > 1 {
                let fraction = exact as i32 & (PIXEL - 1);
                for (value, [x, y]) in functions.at_samples[index].iter_mut().zip(SAMPLE_OFFSETS) {
                    *value = (fraction + edge.slope[0] * x + edge.slope[1] * y) >> SUBPIXEL_BITS;
                }
            }
            let steps = columns
                .multiply(L::splat(edge.slope[0]))
                .add(rows.multiply(L::splat(edge.slope[1])));
            functions.first_block[index] = steps.add(L::splat(at_origin));
            (functions.slopes[index], functions.at_origin[index]) = (edge.slope, at_origin);
        }
        functions
    }

    #[inline(always)]
    fn block(&self, x: i32, y: i32) -> u64 {
        let mut values = self.first_block;
        for (value, slope) in values.iter_mut().zip(&self.slopes) {
            *value = value.add(L::splat(slope[0] * x + slope[1] * y));
        }
        let mut outside = 0;
        for sample in 0..SAMPLES {
            let mut signs = L::splat(0);
            for (value, at_samples) in values.iter().zip(&self.at_samples) {
                signs = signs.or(value.add(L::splat(at_samples[sample])));
            }
            outside |= u64::from(signs.signs()) << (sample as u32 * BLOCK_PIXELS);
        }
        !if SAMPLES == 1 { outside * EACH_SAMPLE } else { outside }
    }

    #[inline(always)]
    fn cover(&self, bounds: Rect, output: &mut Output<'_>) {
        let [left, top] = [bounds.start[0] & !3, bounds.start[1] & !3];
        let [columns, rows] = [(bounds.end[0] - left + 3) >> 2, (bounds.end[1] - top + 3) >> 2];
        if columns * rows > FEW_BLOCKS {
            return self.cover_rows(
                bit_range(left >> 2, (left >> 2) + columns) as u32,
                top,
                rows,
                output,
            );
        }
        let (mut x, mut y) = (left, top);
        for _ in 0..columns * rows {
            let allowed = output.allowed(0, x) & output.allowed(1, y) & output.sample_mask;
            output.push(x, y, self.block(x, y) & allowed);
            let wraps = x + 4 >= bounds.end[0];
            (x, y) = std::hint::select_unpredictable(wraps, (left, y + 4), (x + 4, y));
        }
    }

    /// Takes each row's sixteen blocks at once, to find those wholly outside and wholly inside.
    #[inline(always)]
    fn cover_rows(&self, columns: u32, top: i32, rows: i32, output: &mut Output<'_>) {
        let (mut highest, mut lowest) = ([L::splat(0); EDGES], [L::splat(0); EDGES]);
        for edge in 0..EDGES {
            let ([x, y], samples) = (self.slopes[edge], self.at_samples[edge]);
            let first = self.at_origin[edge] + y * top;
            let high =
                first + 3 * (x.max(0) + y.max(0)) + samples.into_iter().fold(i32::MIN, i32::max);
            let low =
                first + 3 * (x.min(0) + y.min(0)) + samples.into_iter().fold(i32::MAX, i32::min);
            let steps = L::from_array(BLOCK_COLUMNS).multiply(L::splat(x));
            (highest[edge], lowest[edge]) = (steps.add(L::splat(high)), steps.add(L::splat(low)));
        }
        for row in 0..rows {
            let (y, mut outside, mut partial) = (top + 4 * row, L::splat(0), L::splat(0));
            for edge in 0..EDGES {
                (outside, partial) = (outside.or(highest[edge]), partial.or(lowest[edge]));
                let step = L::splat(4 * self.slopes[edge][1]);
                (highest[edge], lowest[edge]) = (highest[edge].add(step), lowest[edge].add(step));
            }
            let touched = columns & !outside.signs();
            let (mut partial, mut whole) = (touched & partial.signs(), touched & !partial.signs());
            let allowed = output.allowed(1, y) & output.sample_mask;
            while partial != 0 {
                let x = 4 * partial.trailing_zeros() as i32;
                output.push(x, y, self.block(x, y) & allowed & output.allowed(0, x));
                partial &= partial - 1;
            }
            while whole != 0 {
                let x = 4 * whole.trailing_zeros() as i32;
                output.push(x, y, allowed & output.allowed(0, x));
                whole &= whole - 1;
            }
        }
    }
}

/// The samples of a block that fall on the stipple pattern's set bits.
#[inline(never)]
fn stippled(
    block: &Block,
    shape: &Shape,
    stipple: Stipple,
    tile: [i32; 2],
    tests_samples: bool,
) -> u64 {
    let (origin, corner) = (shape.stipple_origin(), [block.x, block.y]);
    let is_drawn = |&bit: &u32| {
        let (pixel, sample) = (pixel_in_block(bit % BLOCK_PIXELS), (bit / BLOCK_PIXELS) as usize);
        let part = |axis: usize| {
            let pixels = tile[axis] + i32::from(corner[axis]) + pixel[axis] as i32 - origin[axis];
            let offset = if tests_samples { SAMPLE_OFFSETS[sample][axis] } else { 0 };
            shape.stipple_gradient[axis] * (pixels as f32 + offset as f32 / PIXEL as f32)
        };
        let step = ((shape.stipple_distance + part(0) + part(1)) / stipple.factor) as u32;
        stipple.pattern >> (step % 16) & 1 != 0
    };
    (0..64).filter(|bit| block.coverage >> bit & 1 != 0).filter(is_drawn).map(|bit| 1 << bit).sum()
}

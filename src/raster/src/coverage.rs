//! Finds the samples of a tile that each primitive covers, a block at a time.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use cranepipe_abi::{
    BLOCK_PIXELS, Block, BlockPlace, MAX_SAMPLES, SUBPIXEL_BITS, Setup, TILE_BLOCKS, TILE_SIZE,
    pixel_in_block,
};

use crate::bins::Kind;
use crate::lanes::{Lanes, Task};
use crate::setup::{TileEdge, Triangles};
use crate::stipple::stippled;
use crate::{
    BATCH, Bins, Conservative, Coverage, InstructionSet, LineMode, Primitive, RasterState, Rect,
};

const BLOCK_CAPACITY: usize = 16 * TILE_BLOCKS;
const SETUP_CAPACITY: usize = 1024;
/// A primitive whose bounds have more blocks than this has each row of them classified first.
const FEW_BLOCKS: i32 = 9;
/// Spreads the sixteen bits of one sample's coverage over all four.
const EACH_SAMPLE: u64 = 0x0001_0001_0001_0001;

/// Each lane's column (axis 0) or row (axis 1) in a window of four that starts at `first`. A lane
/// keeps its place in a block, so the lanes before `first` stand for pixels of the next block.
const fn coordinates(axis: usize, first: i32) -> [i32; 16] {
    let mut coordinates = [0; 16];
    let mut lane = 0;
    while lane < 16 {
        coordinates[lane] = first + ((pixel_in_block(lane as u32)[axis] as i32 - first) & 3);
        lane += 1;
    }
    coordinates
}

const fn windows(axis: usize) -> [[i32; 16]; 4] {
    [coordinates(axis, 0), coordinates(axis, 1), coordinates(axis, 2), coordinates(axis, 3)]
}

/// For each set of a block's columns or rows, the coverage of their pixels.
const fn line_coverage(axis: usize) -> [u64; 16] {
    let mut table = [0; 16];
    let mut entry = 0;
    while entry < 16 * 16 {
        let set = entry / 16;
        let lane = entry % 16;
        table[set] |= (set as u64 >> coordinates(axis, 0)[lane] & 1) * (EACH_SAMPLE << lane);
        entry += 1;
    }
    table
}

static WINDOWS: [[[i32; 16]; 4]; 2] = [windows(0), windows(1)];
const BLOCK_COLUMNS: [i32; 16] = [0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60];
static LINE_COVERAGE: [[u64; 16]; 2] = [line_coverage(0), line_coverage(1)];

/// The covered blocks of some primitives in one tile, in order.
pub struct Fragments<C> {
    pub blocks: Vec<Block<C>>,
    /// Never moves, and points into the bins.
    pub setups: Vec<Setup>,
    triangles: Box<Triangles>,
    instruction_set: InstructionSet,
}

impl<C: Coverage> Fragments<C> {
    pub fn new(instruction_set: InstructionSet) -> Self {
        let blocks = Vec::with_capacity(BLOCK_CAPACITY);
        let setups = Vec::with_capacity(SETUP_CAPACITY);
        Self { blocks, setups, triangles: Box::default(), instruction_set }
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
        let instruction_set = self.instruction_set;
        let run = Run { fragments: self, bins, state, places, tile };
        // Where the scissor cuts no block, a triangle's edges alone decide what it covers.
        let cuts_blocks = state.viewports.iter().any(|viewport| {
            let Rect { start, end } = viewport.inner_scissor.intersection(Rect::of_tile(tile));
            (start[0] | start[1] | end[0] | end[1]) & 3 != 0
        });
        // A piece's primitives are all of one kind.
        match (
            bins.primitives[places[0] as usize].kind,
            state.samples.is_multisampled(),
            cuts_blocks,
        ) {
            (Kind::Triangle, ..) if let Some(mode) = state.conservative => {
                instruction_set.run(ConservativeRun(run, mode))
            }
            (Kind::Triangle, false, false) => {
                instruction_set.run(TriangleRun::<C, false, false>(run))
            }
            (Kind::Triangle, false, true) => {
                instruction_set.run(TriangleRun::<C, false, true>(run))
            }
            (Kind::Triangle, true, _) => instruction_set.run(TriangleRun::<C, true, true>(run)),
            _ => instruction_set.run(ShapeRun(run)),
        }
    }
}

struct Run<'a, C> {
    fragments: &'a mut Fragments<C>,
    bins: &'a Bins,
    state: &'a RasterState,
    places: &'a [u32],
    tile: [i32; 2],
}

struct TriangleRun<'a, C, const SAMPLED: bool, const BOUNDED: bool>(Run<'a, C>);

impl<C: Coverage, const SAMPLED: bool, const BOUNDED: bool> Task
    for TriangleRun<'_, C, SAMPLED, BOUNDED>
{
    type Output = usize;

    #[inline(always)]
    fn run<L: Lanes>(self) -> usize {
        let mut run = self.0;
        let Run { bins, state, places, tile, .. } = run;
        let piece = bins.primitives[places[0] as usize].piece;
        let mut taken = 0;
        for batch in places.chunks(BATCH) {
            let triangles = &mut *run.fragments.triangles;
            let mut count = 0;
            for (index, &place) in (0..BATCH).zip(batch) {
                let triangle = &bins.primitives[place as usize];
                if triangle.piece != piece {
                    break;
                }
                triangles.load(index, bins, triangle);
                count += 1;
            }
            triangles.set_up(tile);
            for (index, &place) in (0..BATCH).zip(&batch[..count]) {
                if run.fragments.is_full() {
                    return taken;
                }
                let triangle = &bins.primitives[place as usize];
                let edges = run.fragments.triangles.edges(index);
                if run.cover::<L, 3, SAMPLED, BOUNDED>(edges, triangle) > 0 {
                    let Fragments { setups, triangles, .. } = run.fragments;
                    // Built in place: `push` would copy it, and stall on the stores that built it.
                    let slot = &mut setups.spare_capacity_mut()[0];
                    slot.write(triangles.setup(index, bins, triangle, state));
                    // SAFETY: that slot was just written.
                    unsafe { setups.set_len(setups.len() + 1) };
                }
                taken += 1;
                bins.prefetch(places, taken);
            }
            if count < BATCH {
                break;
            }
        }
        taken
    }
}

struct ConservativeRun<'a, C>(Run<'a, C>, Conservative);

impl<C: Coverage> Task for ConservativeRun<'_, C> {
    type Output = usize;

    #[inline(always)]
    fn run<L: Lanes>(self) -> usize {
        let Self(mut run, Conservative { reach }) = self;
        let Run { bins, state, places, tile, .. } = run;
        let piece = bins.primitives[places[0] as usize].piece;
        for (taken, &place) in places.iter().enumerate() {
            let triangle = &bins.primitives[place as usize];
            if triangle.piece != piece || run.fragments.is_full() {
                return taken;
            }
            let edges = bins.outline(triangle).map(|edge| edge.moved_in_tile(tile, reach));
            // The moved edges meet far beyond a sharp corner, and the bounds cut that off.
            if run.cover::<L, 3, false, true>(edges, triangle) > 0 {
                run.fragments.setups.push(bins.triangle_setup(triangle, state, tile));
            }
        }
        places.len()
    }
}

struct ShapeRun<'a, C>(Run<'a, C>);

impl<C: Coverage> Task for ShapeRun<'_, C> {
    type Output = usize;

    #[inline(always)]
    fn run<L: Lanes>(self) -> usize {
        let mut run = self.0;
        let Run { bins, state, places, tile, .. } = run;
        let &Primitive { piece, kind, .. } = &bins.primitives[places[0] as usize];
        let mode = if kind == Kind::Line { state.line_mode } else { LineMode::Rectangular };
        let tests_samples = state.samples.is_multisampled() && mode == LineMode::Rectangular;
        for (taken, &place) in places.iter().enumerate() {
            let primitive = &bins.primitives[place as usize];
            if primitive.piece != piece || run.fragments.is_full() {
                return taken;
            }
            bins.prefetch(places, taken);
            bins.prefetch_shape(places, taken);
            let start = run.fragments.blocks.len();
            let edges = || {
                let mut edges = bins.shape_edges(primitive).map(|edge| edge.in_tile(tile));
                if mode == LineMode::Bresenham {
                    edges[2..].fill(TileEdge::default());
                }
                edges
            };
            let count = match (kind, tests_samples) {
                (_, true) => run.cover::<L, 4, true, true>(edges(), primitive),
                // A point's bounds are exactly the pixels that it covers.
                (Kind::Point, _) => run.cover::<L, 0, false, true>([], primitive),
                _ => run.cover::<L, 4, false, true>(edges(), primitive),
            };
            if let Some(stipple) = state.stipple.filter(|_| kind == Kind::Line) {
                let shape = bins.shape(primitive.vertices[2]);
                let offsets =
                    if tests_samples { state.samples.offsets } else { [[0; 2]; MAX_SAMPLES] };
                for block in &mut run.fragments.blocks[start..] {
                    block.coverage = stippled(block, shape, stipple, tile, &offsets);
                }
            }
            if count > 0 {
                run.fragments.setups.push(bins.shape_setup(primitive, state, tile));
            }
        }
        places.len()
    }
}

impl<C: Coverage> Run<'_, C> {
    /// Adds a primitive's blocks, and gives their number. Unless it is `SAMPLED`, a pixel's centre
    /// decides for all the samples of the pixel. `BOUNDED` also drops the pixels outside the
    /// primitive's bounds, which is needed where the edges alone would admit them.
    #[inline(always)]
    fn cover<L: Lanes, const EDGES: usize, const SAMPLED: bool, const BOUNDED: bool>(
        &mut self,
        edges: [TileEdge; EDGES],
        primitive: &Primitive,
    ) -> usize {
        let Fragments { blocks, setups, .. } = self.fragments;
        let bounds =
            primitive.bounds().intersection(Rect::of_tile(self.tile)).relative_to(self.tile);
        let start = blocks.len();
        let lines =
            [bit_range(bounds.start[0], bounds.end[0]), bit_range(bounds.start[1], bounds.end[1])];
        let mut output = Output {
            blocks: blocks.spare_capacity_mut(),
            count: 0,
            setup: size_of_val(&**setups) as u32,
            lines: BOUNDED.then_some(lines),
            sample_mask: C::truncated(self.state.sample_mask),
        };
        let offsets = &self.state.samples.offsets;
        if (bounds.end[0] - bounds.start[0]).max(bounds.end[1] - bounds.start[1]) <= 4 {
            Functions::<L, C, EDGES, SAMPLED>::new(edges, bounds.start, offsets)
                .cover_window(bounds, &mut output);
        } else {
            Functions::<L, C, EDGES, SAMPLED>::new(edges, [0; 2], offsets)
                .cover(bounds, &mut output);
        }
        let count = output.count;
        // SAFETY: each block was written before the count passed it.
        unsafe { blocks.set_len(start + count) };
        count
    }
}

/// The bits from `start` up to `end`, of which there is at least one.
#[inline(always)]
fn bit_range(start: i32, end: i32) -> u64 {
    (u64::MAX << start) & (u64::MAX >> (64 - end))
}

struct Output<'a, C> {
    blocks: &'a mut [MaybeUninit<Block<C>>],
    count: usize,
    setup: u32,
    /// A bit for each column, and for each row, within the primitive's bounds.
    lines: Option<[u64; 2]>,
    sample_mask: C,
}

impl<C: Coverage> Output<'_, C> {
    /// What the bounds leave of the blocks that start at this column or row.
    #[inline(always)]
    fn allowed(&self, axis: usize, start: i32) -> C {
        C::repeated(
            self.lines.map_or(u64::MAX, |lines| {
                LINE_COVERAGE[axis][(lines[axis] >> start) as usize & 15]
            }),
        )
    }

    #[inline(always)]
    fn push(&mut self, x: i32, y: i32, coverage: C) {
        // A block's `x`, `y` and `offset` share one word, and each is linear in the position. So
        // the word is the sum of so many steps to the right and so many steps down.
        let step = |x, y, pixels: u32| {
            let place = BlockPlace { setup: 0, x, y, offset: (pixels * 4) as u16 };
            bytemuck::cast::<_, [u32; 2]>(place)[1]
        };
        let place = x as u32 * step(1, 0, 4) + y as u32 * step(0, 1, TILE_SIZE);
        let place = bytemuck::cast(u64::from(self.setup) | u64::from(place) << u32::BITS);
        self.blocks[self.count].write(Block { place, coverage });
        self.count += usize::from(!coverage.is_empty());
    }
}

/// A primitive's edges, ready to be evaluated on blocks.
struct Functions<L, C, const EDGES: usize, const SAMPLED: bool> {
    coverage: PhantomData<C>,
    slopes: [[i32; 2]; EDGES],
    at_origin: [i32; EDGES],
    /// What each sample adds.
    at_samples: [[i32; MAX_SAMPLES]; EDGES],
    /// The values in the lanes' pixels.
    first_block: [L; EDGES],
}

impl<L: Lanes, C: Coverage, const EDGES: usize, const SAMPLED: bool>
    Functions<L, C, EDGES, SAMPLED>
{
    /// The points that are tested in each pixel. A pattern with fewer samples repeats them.
    const SAMPLES: usize = if SAMPLED { C::SAMPLES } else { 1 };

    /// The lanes are the four by four pixels from `corner` on, each where it is in its own block.
    #[inline(always)]
    fn new(edges: [TileEdge; EDGES], corner: [i32; 2], offsets: &[[i32; 2]; MAX_SAMPLES]) -> Self {
        let mut functions = Self {
            coverage: PhantomData,
            slopes: [[0; 2]; EDGES],
            at_origin: [0; EDGES],
            at_samples: [[0; MAX_SAMPLES]; EDGES],
            first_block: [L::splat(0); EDGES],
        };
        let columns =
            L::from_array(WINDOWS[0][corner[0] as usize & 3]).add(L::splat(corner[0] & !3));
        let rows = L::from_array(WINDOWS[1][corner[1] as usize & 3]).add(L::splat(corner[1] & !3));
        for (index, edge) in edges.iter().enumerate() {
            let TileEdge { at_origin, fraction, .. } = *edge;
            if SAMPLED {
                for (value, [x, y]) in
                    functions.at_samples[index][..Self::SAMPLES].iter_mut().zip(offsets)
                {
                    *value = (fraction + edge.slope[0] * x + edge.slope[1] * y) >> SUBPIXEL_BITS;
                }
            }
            let steps = columns
                .multiply(L::splat(edge.slope[0]))
                .add(rows.multiply(L::splat(edge.slope[1])));
            functions.first_block[index] = steps.add(L::splat(at_origin));
            functions.slopes[index] = edge.slope;
            functions.at_origin[index] = at_origin;
        }
        functions
    }

    #[inline(always)]
    fn block(&self, x: i32, y: i32) -> C {
        let mut values = self.first_block;
        for (value, slope) in values.iter_mut().zip(&self.slopes) {
            *value = value.add(L::splat(slope[0] * x + slope[1] * y));
        }
        let mut outside = C::NONE;
        for sample in 0..Self::SAMPLES {
            let mut signs = L::splat(0);
            for (value, at_samples) in values.iter().zip(&self.at_samples) {
                signs = signs.or(value.add(L::splat(at_samples[sample])));
            }
            outside = outside | C::from(signs.signs().into()) << (sample as u32 * BLOCK_PIXELS);
        }
        !if SAMPLED { outside } else { C::repeated(outside.folded() * EACH_SAMPLE) }
    }

    /// Bounds that fit the lanes are tested at once, and shared out among the four blocks they may touch.
    #[inline(always)]
    fn cover_window(&self, Rect { start, end }: Rect, output: &mut Output<'_, C>) {
        let halves = |axis: usize| {
            let lines = ((1 << (end[axis] - start[axis])) - 1) << (start[axis] & 3);
            [
                C::repeated(LINE_COVERAGE[axis][lines & 15]),
                C::repeated(LINE_COVERAGE[axis][lines >> 4 & 15]),
            ]
        };
        let [left, right] = halves(0);
        let [top, bottom] = halves(1);
        let x = start[0] & !3;
        let y = start[1] & !3;
        let covered = self.block(0, 0) & output.sample_mask;
        output.push(x, y, covered & left & top);
        output.push(x + 4, y, covered & right & top);
        output.push(x, y + 4, covered & left & bottom);
        output.push(x + 4, y + 4, covered & right & bottom);
    }

    #[inline(always)]
    fn cover(&self, bounds: Rect, output: &mut Output<'_, C>) {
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
        let mut x = left;
        let mut y = top;
        for _ in 0..columns * rows {
            let allowed = output.allowed(0, x) & output.allowed(1, y) & output.sample_mask;
            output.push(x, y, self.block(x, y) & allowed);
            let wraps = x + 4 >= bounds.end[0];
            (x, y) = std::hint::select_unpredictable(wraps, (left, y + 4), (x + 4, y));
        }
    }

    /// Takes each row's sixteen blocks at once, to find those wholly outside and wholly inside.
    #[inline(always)]
    fn cover_rows(&self, columns: u32, top: i32, rows: i32, output: &mut Output<'_, C>) {
        let mut highest = [L::splat(0); EDGES];
        let mut lowest = [L::splat(0); EDGES];
        for edge in 0..EDGES {
            let [x, y] = self.slopes[edge];
            let samples = &self.at_samples[edge][..Self::SAMPLES];
            let first = self.at_origin[edge] + y * top;
            let high = first
                + 3 * (x.max(0) + y.max(0))
                + samples.iter().copied().fold(i32::MIN, i32::max);
            let low = first
                + 3 * (x.min(0) + y.min(0))
                + samples.iter().copied().fold(i32::MAX, i32::min);
            let steps = L::from_array(BLOCK_COLUMNS).multiply(L::splat(x));
            highest[edge] = steps.add(L::splat(high));
            lowest[edge] = steps.add(L::splat(low));
        }
        for row in 0..rows {
            let y = top + 4 * row;
            let mut outside = L::splat(0);
            let mut partial = L::splat(0);
            for edge in 0..EDGES {
                outside = outside.or(highest[edge]);
                partial = partial.or(lowest[edge]);
                let step = L::splat(4 * self.slopes[edge][1]);
                highest[edge] = highest[edge].add(step);
                lowest[edge] = lowest[edge].add(step);
            }
            let touched = columns & !outside.signs();
            let mut whole = touched & !partial.signs();
            let mut partial = touched & partial.signs();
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

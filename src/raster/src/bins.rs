//! One worker's shaded vertices and primitives, with a list of primitives for each tile.

use cranepipe_abi::{TILE_SIZE, Vertex};

use crate::lanes::prefetch;
use crate::{BATCH, InstructionSet};

/// Pixels from `start` up to `end`, on each axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rect {
    pub start: [i32; 2],
    pub end: [i32; 2],
}

impl Rect {
    #[inline(always)]
    pub fn intersection(self, other: Self) -> Self {
        Self {
            start: [self.start[0].max(other.start[0]), self.start[1].max(other.start[1])],
            end: [self.end[0].min(other.end[0]), self.end[1].min(other.end[1])],
        }
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        (self.start[0] >= self.end[0]) | (self.start[1] >= self.end[1])
    }

    #[inline(always)]
    pub fn relative_to(self, [x, y]: [i32; 2]) -> Self {
        Self {
            start: [self.start[0] - x, self.start[1] - y],
            end: [self.end[0] - x, self.end[1] - y],
        }
    }

    #[inline(always)]
    pub fn of_tile(origin: [i32; 2]) -> Self {
        Self { start: origin, end: origin.map(|start| start + TILE_SIZE as i32) }
    }
}

/// The tiles of a render area, numbered by layer, row and column.
#[derive(Clone, Copy, Debug, Default)]
pub struct Grid {
    first: [u32; 2],
    columns: u32,
    rows: u32,
    pub layers: u32,
}

impl Grid {
    /// `area` has no negative coordinates.
    pub fn new(area: Rect, layers: u32) -> Self {
        if area.is_empty() {
            return Self::default();
        }
        let first = area.start.map(|start| start as u32 / TILE_SIZE);
        let [columns, rows] =
            [0, 1].map(|axis| (area.end[axis] as u32).div_ceil(TILE_SIZE) - first[axis]);
        Self { first, columns, rows, layers }
    }

    pub fn tiles(&self) -> usize {
        (self.columns * self.rows) as usize * self.layers as usize
    }

    /// A tile's first pixel and its layer.
    pub fn place(&self, tile: usize) -> ([i32; 2], u32) {
        let row = tile as u32 / self.columns;
        let column = tile as u32 % self.columns;
        let position = [self.first[0] + column, self.first[1] + row % self.rows];
        (position.map(|tiles| (tiles * TILE_SIZE) as i32), row / self.rows)
    }

    #[inline(always)]
    fn tile_at(&self, column: u32, row: u32, layer: u32) -> usize {
        ((layer * self.rows + row - self.first[1]) * self.columns + column - self.first[0]) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Its vertices run clockwise on the screen.
    Triangle,
    /// A line, whose third vertex is a [`crate::shapes::Shape`].
    Line,
    /// A point, whose third vertex is a [`crate::shapes::Shape`].
    Point,
    /// Only its bounds and its piece mean anything.
    Marker,
}

#[derive(Clone, Copy, Debug)]
pub struct Primitive {
    /// Places in [`Bins::vertices`].
    pub(crate) vertices: [u32; 3],
    /// The piece of work that made it. Pieces are drawn in rising order.
    pub piece: u32,
    pub(crate) id: u32,
    pub(crate) bounds: [u16; 4],
    pub(crate) kind: Kind,
    pub(crate) is_back_facing: bool,
    pub(crate) viewport: u8,
}

impl Primitive {
    #[inline(always)]
    pub(crate) fn bounds(&self) -> Rect {
        let [left, top, right, bottom] = self.bounds;
        Rect { start: [left.into(), top.into()], end: [right.into(), bottom.into()] }
    }
}

#[derive(Default)]
pub struct Bins {
    /// Whether the triangles that are being added cover pixels outside their outlines.
    pub(crate) triangles_overreach: bool,
    /// Vertices, each followed by its varyings, and the shapes of lines and points.
    pub vertices: Vec<Vertex>,
    pub primitives: Vec<Primitive>,
    pub(crate) grid: Grid,
    pub(crate) instruction_set: InstructionSet,
    tiles: Vec<Vec<u32>>,
    entries: usize,
    /// The entries that the lists past the grid's have room for, from earlier and larger passes.
    idle_capacity: usize,
}

impl Bins {
    /// Empties the bins, and gives back the memory of the tiles' lists if it has grown past `budget`.
    pub fn reset(&mut self, grid: Grid, budget: usize, instruction_set: InstructionSet) {
        // Only the lists of the last grid and of this one are visited, so that a large pass does not
        // slow those after it.
        let old = self.grid.tiles().min(self.tiles.len());
        let new = grid.tiles();
        if self.tiles.len() < new {
            self.tiles.resize_with(new, Vec::new);
        }
        let capacity = |lists: &[Vec<u32>]| lists.iter().map(Vec::capacity).sum::<usize>();
        if self.entries > 0 || old != new {
            let total = self.idle_capacity + capacity(&self.tiles[..old]);
            self.tiles[..old].iter_mut().for_each(Vec::clear);
            self.idle_capacity = total - capacity(&self.tiles[..new]);
            if total * size_of::<u32>() > budget {
                self.tiles = vec![Vec::new(); new];
                self.idle_capacity = 0;
            }
        }
        self.vertices.clear();
        self.primitives.clear();
        self.grid = grid;
        self.instruction_set = instruction_set;
        self.entries = 0;
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.vertices)
            + size_of_val(&*self.primitives)
            + self.entries * size_of::<u32>()
    }

    /// The places in [`Self::primitives`] of what may touch a tile, in order.
    pub fn tile(&self, tile: usize) -> &[u32] {
        self.tiles.get(tile).map_or(&[], Vec::as_slice)
    }

    /// Starts to fetch the primitives, and then their vertices, that come some way after `places[next]`.
    #[inline(always)]
    pub(crate) fn prefetch(&self, places: &[u32], next: usize) {
        let ahead =
            |batches: usize| self.primitives.get(*places.get(next + batches * BATCH)? as usize);
        if let Some(later) = ahead(2) {
            prefetch(later);
        }
        if let Some(sooner) = ahead(1) {
            for place in sooner.vertices {
                prefetch(self.vertices.as_ptr().wrapping_add(place as usize));
            }
        }
    }

    /// Has each tile under `bounds` meet `piece` in its turn.
    pub fn add_marker(&mut self, piece: u32, bounds: Rect, layer: u32) {
        let marker = Primitive {
            vertices: [0; 3],
            piece,
            id: 0,
            bounds: [0; 4],
            kind: Kind::Marker,
            is_back_facing: false,
            viewport: 0,
        };
        if !bounds.is_empty() && layer < self.grid.layers {
            self.add(marker, bounds, layer);
        }
    }

    /// `bounds` is not empty, and with `layer` it lies within the grid.
    #[inline(always)]
    pub(crate) fn add(&mut self, mut primitive: Primitive, bounds: Rect, layer: u32) {
        let Rect { start: [left, top], end: [right, bottom] } = bounds;
        primitive.bounds = [left as u16, top as u16, right as u16, bottom as u16];
        let place = self.primitives.len() as u32;
        self.primitives.push(primitive);
        let tile_of = |pixel: i32| pixel as u32 / TILE_SIZE;
        let tiles = [tile_of(left), tile_of(top), tile_of(right - 1), tile_of(bottom - 1)];
        if (tiles[0] == tiles[2]) & (tiles[1] == tiles[3]) {
            self.tiles[self.grid.tile_at(tiles[0], tiles[1], layer)].push(place);
            self.entries += 1;
        } else {
            self.add_to_many(place, tiles, layer);
        }
    }

    #[inline(never)]
    fn add_to_many(&mut self, place: u32, [left, top, right, bottom]: [u32; 4], layer: u32) {
        let primitive = &self.primitives[place as usize];
        let has_outline = primitive.kind != Kind::Marker && !self.triangles_overreach;
        let may_miss = right > left && bottom > top && has_outline;
        let outline = may_miss.then(|| self.outline(primitive));
        for row in top..=bottom {
            for column in left..=right {
                let origin = [column, row].map(|tiles| (tiles * TILE_SIZE) as i32);
                if outline.is_none_or(|edges| edges.iter().all(|edge| edge.admits_tile(origin))) {
                    self.tiles[self.grid.tile_at(column, row, layer)].push(place);
                    self.entries += 1;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn square(side: i32) -> Rect {
        Rect { start: [0, 0], end: [side, side] }
    }

    fn start_pass(bins: &mut Bins, side: i32) {
        bins.reset(Grid::new(square(side), 1), usize::MAX, InstructionSet::default());
    }

    #[test]
    fn a_small_pass_does_not_visit_the_lists_of_an_earlier_large_one() {
        let mut bins = Bins::default();
        start_pass(&mut bins, 4096);
        bins.add_marker(0, square(4096), 0);
        start_pass(&mut bins, 32);
        assert!(bins.tiles.iter().all(Vec::is_empty));

        // A visit would empty this list.
        bins.tiles[1].push(7);
        bins.add_marker(0, square(32), 0);
        start_pass(&mut bins, 32);
        assert_eq!(bins.tile(0), []);
        assert_eq!(bins.tile(1), [7]);
    }
}

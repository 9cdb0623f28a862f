//! The tessellator: turns a patch's levels into points of its domain, and primitives between them.
//!
//! Triangles and quads are built as nested rings. Each side of a ring is stitched to the same side
//! of the next, so an outer edge affects nothing but the strip beside it.

mod spacing;
#[cfg(test)]
mod tests;

use cranepipe_ir::{Domain, Spacing};

pub use spacing::MAX_TESSELLATION_LEVEL;
use spacing::{Level, ONE};

/// How a pipeline divides its patches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TessellationMode {
    pub domain: Domain,
    pub spacing: Spacing,
    /// Whether triangles have a negative area in (u, v), and not a positive one.
    pub is_reversed: bool,
    pub makes_points: bool,
}

impl TessellationMode {
    /// The corners of each primitive that it makes.
    pub fn corners(self) -> usize {
        match self.domain {
            _ if self.makes_points => 1,
            Domain::Isolines => 2,
            Domain::Triangles | Domain::Quads => 3,
        }
    }
}

/// A patch's levels, clamped and rounded. Those that its domain ignores are zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Levels {
    mode: TessellationMode,
    outer: [Level; 4],
    /// Zero segments if the patch is one triangle or one pair.
    inner: [Level; 2],
}

impl Levels {
    /// `None` if the patch is discarded.
    pub fn new(mode: TessellationMode, outer: [f32; 4], inner: [f32; 2]) -> Option<Self> {
        let (outer, inner) = match mode.domain {
            Domain::Isolines => (&outer[..2], &inner[..0]),
            Domain::Triangles => (&outer[..3], &inner[..1]),
            Domain::Quads => (&outer[..], &inner[..]),
        };
        if !outer.iter().all(|&level| level > 0.0) {
            return None;
        }
        let mut levels = Self { mode, outer: Default::default(), inner: Default::default() };
        for (rounded, &level) in levels.outer.iter_mut().zip(outer) {
            *rounded = Level::new(level, mode.spacing);
        }
        if mode.domain == Domain::Isolines {
            levels.outer[0] = Level::new(outer[0], Spacing::Equal);
        }
        let is_divided = |&level: &f32| Level::new(level, mode.spacing).segments > 1;
        if outer.iter().chain(inner).any(is_divided) {
            for (rounded, &level) in levels.inner.iter_mut().zip(inner) {
                *rounded = Level::new(level, mode.spacing).with_interior(mode.spacing);
            }
        }
        Some(levels)
    }

    /// At least the number of primitives that the patch makes, and not much more.
    pub fn most_primitives(&self) -> u32 {
        let outer = self.outer.map(|level| level.segments);
        let inner = self.inner.map(|level| level.segments);
        let border: u32 = outer.iter().sum();
        match self.mode.domain {
            Domain::Isolines => outer[0] * (outer[1] + 1),
            Domain::Triangles => border + 3 * inner[0] * inner[0] / 2,
            Domain::Quads => border + 2 * inner[0] * inner[1],
        }
    }
}

/// The points along one side of a ring, which are numbered in a regular way.
#[derive(Clone, Copy)]
struct Side<'a> {
    /// How far along the side each point is.
    positions: &'a [u32],
    first: u32,
    /// From one point's number to the next's.
    step: i32,
    /// The last point is the next side's first, which may break the pattern.
    last: u32,
}

impl Side<'_> {
    fn segments(&self) -> usize {
        self.positions.len() - 1
    }

    fn point(&self, index: usize) -> u32 {
        match index == self.segments() {
            true => self.last,
            false => self.first.wrapping_add_signed(self.step * index as i32),
        }
    }
}

/// Holds the result for the latest levels, which the next patch often shares.
#[derive(Default)]
pub struct Tessellator {
    levels: Option<Levels>,
    /// The coordinates of each point.
    pub u: Vec<f32>,
    pub v: Vec<f32>,
    /// The numbers of each primitive's points. A line or a point repeats its first.
    pub primitives: Vec<[u32; 3]>,
}

impl Tessellator {
    pub fn tessellate(&mut self, levels: &Levels) {
        if self.levels.replace(*levels) == Some(*levels) {
            return;
        }
        self.u.clear();
        self.v.clear();
        self.primitives.clear();
        match levels.mode.domain {
            Domain::Isolines => self.isolines(levels),
            Domain::Triangles => self.triangle(levels),
            Domain::Quads => self.quad(levels),
        }
        if levels.mode.makes_points {
            self.primitives.clear();
            self.primitives.extend((0..self.point_count()).map(|point| [point; 3]));
        } else if levels.mode.is_reversed && levels.mode.domain != Domain::Isolines {
            for corners in &mut self.primitives {
                corners.swap(1, 2);
            }
        }
    }

    fn point_count(&self) -> u32 {
        self.u.len() as u32
    }

    fn add_point(&mut self, [u, v]: [u32; 2]) {
        self.u.push(to_float(u));
        self.v.push(to_float(v));
    }

    /// Adds a point for each `u` on each row `v`.
    fn add_grid(&mut self, columns: &[u32], rows: &[u32]) {
        for &row in rows {
            self.u.extend(columns.iter().map(|&column| to_float(column)));
            self.v.extend(std::iter::repeat_n(to_float(row), columns.len()));
        }
    }

    /// Adds the points of a ring. `place` gives the point at a position along a side.
    fn add_ring<'a, const SIDES: usize>(
        &mut self,
        positions: [&'a [u32]; SIDES],
        place: impl Fn(usize, u32) -> [u32; 2],
    ) -> [Side<'a>; SIDES] {
        let start = self.point_count();
        std::array::from_fn(|side| {
            let positions = positions[side];
            let first = self.point_count();
            for &position in &positions[..positions.len() - 1] {
                self.add_point(place(side, position));
            }
            let last = if side + 1 == SIDES { start } else { self.point_count() };
            Side { positions, first, step: 1, last }
        })
    }

    /// Fills the strip between two sides, advancing along whichever has the nearer next segment. A tie
    /// goes to the inner one, which gives the diagonals that GPUs do.
    fn stitch(&mut self, outer: Side<'_>, inner: Side<'_>) {
        let twice_middle = |side: &Side<'_>, segment: usize| match side.positions[segment..] {
            [start, end, ..] => start + end,
            _ => u32::MAX,
        };
        let mut along_outer = 0;
        let mut along_inner = 0;
        for _ in 0..outer.segments() + inner.segments() {
            let from_outer = outer.point(along_outer);
            let from_inner = inner.point(along_inner);
            let next = if twice_middle(&outer, along_outer) < twice_middle(&inner, along_inner) {
                along_outer += 1;
                outer.point(along_outer)
            } else {
                along_inner += 1;
                inner.point(along_inner)
            };
            self.primitives.push([from_outer, next, from_inner]);
        }
    }

    fn isolines(&mut self, levels: &Levels) {
        let [lines, segments, ..] = levels.outer;
        self.add_grid(
            segments.divide().positions(),
            &lines.divide().positions()[..lines.segments as usize],
        );
        for line in 0..lines.segments {
            let first = line * (segments.segments + 1);
            let starts = first..first + segments.segments;
            self.primitives.extend(starts.map(|start| [start, start + 1, start]));
        }
    }

    fn triangle(&mut self, levels: &Levels) {
        // The sides run from (0, 0) to (1, 0) to (0, 1), which are the edges v, w and u = 0.
        let edges = [1, 2, 0].map(|edge| levels.outer[edge].divide());
        let positions = edges.each_ref().map(|edge| edge.positions());
        let mut ring = self.add_ring(positions, |side, position| in_triangle(side, position, 0));
        let inner = levels.inner[0];
        let division = inner.divide();
        for depth in 1..=inner.segments as usize / 2 {
            let positions = division.inset(depth);
            let next = self.add_ring([positions; 3], |side, position| {
                in_triangle(side, position, positions[0])
            });
            // A ring whose sides have no length is the centre alone.
            if positions.len() == 1 {
                self.add_point([ONE / 3; 2]);
            }
            for side in 0..3 {
                self.stitch(ring[side], next[side]);
            }
            ring = next;
        }
        if ring[0].segments() == 1 {
            self.primitives.push(ring.map(|side| side.first));
        }
    }

    fn quad(&mut self, levels: &Levels) {
        // The sides run from (0, 0) to (1, 0) to (1, 1) to (0, 1).
        let edges = [1, 2, 3, 0].map(|edge| levels.outer[edge].divide());
        let positions = edges.each_ref().map(|edge| edge.positions());
        let border = self.add_ring(positions, |side, position| match side {
            0 => [position, 0],
            1 => [ONE, position],
            2 => [ONE - position, ONE],
            _ => [0, ONE - position],
        });
        if levels.inner[0].segments == 0 {
            return self.primitives.extend([[0, 1, 3], [1, 2, 3]]);
        }
        let divisions = levels.inner.map(Level::divide);
        let [columns, rows] = divisions.each_ref().map(|division| division.inset(1));
        let origin = self.point_count();
        self.add_grid(columns, rows);

        let width = columns.len() as u32;
        let last = self.point_count() - 1;
        let corners = [origin, origin + width - 1, last, last + 1 - width];
        let steps = [1, width as i32, -1, -(width as i32)];
        for side in 0..4 {
            let inner = Side {
                positions: [columns, rows][side % 2],
                first: corners[side],
                step: steps[side],
                last: corners[(side + 1) % 4],
            };
            self.stitch(border[side], inner);
        }
        self.fill_grid(origin, width, rows.len() as u32);
    }

    /// Halves each cell of a grid of points along the diagonal that runs towards the middle. No triangle
    /// then cuts across the corner of a ring, and the pattern is the same from every corner.
    fn fill_grid(&mut self, origin: u32, columns: u32, rows: u32) {
        // A cell at the very middle is then halved as an undivided patch is.
        let middle = (columns - 1) / 2;
        for row in 0..rows - 1 {
            let is_upper = row < rows / 2;
            self.primitives.extend((0..columns - 1).flat_map(|column| {
                let corner = origin + row * columns + column;
                let below = corner + columns;
                match (column < middle) == is_upper {
                    true => [[corner, corner + 1, below + 1], [corner, below + 1, below]],
                    false => [[corner, corner + 1, below], [corner + 1, below + 1, below]],
                }
            }));
        }
    }
}

fn to_float(position: u32) -> f32 {
    position as i32 as f32 / ONE as f32
}

/// The point of a triangle's ring that lies square to `position` on the outer edge. The ring's
/// corner lies square to `corner`, which in an equilateral triangle puts it two thirds of that inside.
fn in_triangle(side: usize, position: u32, corner: u32) -> [u32; 2] {
    let third = corner / 3;
    let away = 2 * third;
    let towards_end = if position == corner { away } else { position - third };
    let towards_start = ONE - towards_end - away;
    match side {
        0 => [towards_end, away],
        1 => [towards_start, towards_end],
        _ => [away, towards_start],
    }
}

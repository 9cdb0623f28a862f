//! Parts a set of primitives in two, where the surface area heuristic expects rays to have the least work.

use crate::bounds::{Bounds, combine, greater, lesser};

const BINS: usize = 16;
/// Up to this many primitives are sorted, and every gap is tried.
const MOST_SORTED: usize = 16;
/// A plane is chosen by about this many primitives at most.
const MOST_SAMPLES: usize = 1024;

/// A primitive's box, with its number in the unused component.
#[derive(Clone, Copy)]
pub struct Reference(Bounds);

impl Reference {
    /// Makes the number a normal float, since arithmetic on others is slow.
    const EXPONENT: u32 = 1 << 30;
    pub const NONE: Self = Self(Bounds::EMPTY);

    #[inline]
    pub fn new(mut bounds: Bounds, number: u32) -> Self {
        bounds.low[3] = f32::from_bits(number | Self::EXPONENT);
        Self(bounds)
    }

    pub fn number(self) -> u32 {
        self.0.low[3].to_bits() ^ Self::EXPONENT
    }
}

#[derive(Default)]
pub struct Part<'a> {
    pub references: &'a mut [Reference],
    pub area: f32,
    /// The low and the high corner around the centres.
    centres: [[f32; 4]; 2],
}

impl<'a> Part<'a> {
    #[inline]
    pub fn new(references: &'a mut [Reference]) -> Self {
        let (mut bounds, mut centres) = (Bounds::EMPTY, Bounds::EMPTY);
        for reference in &*references {
            bounds = bounds.union(reference.0);
            centres = centres.with_point(reference.0.centre());
        }
        Self { references, area: bounds.area(), centres: [centres.low, centres.high] }
    }

    pub fn len(&self) -> usize {
        self.references.len()
    }

    fn centres(&self) -> Bounds {
        Bounds { low: self.centres[0], high: self.centres[1] }
    }

    /// Orders the primitives along their longest axis, which it gives.
    pub fn sort(&mut self) -> usize {
        let axis = self.centres().longest_axis();
        let key = |reference: &Reference| reference.0.low[axis] + reference.0.high[axis];
        self.references.sort_by(|first, second| key(first).total_cmp(&key(second)));
        axis
    }

    /// Gives the axis along which the two parts, neither empty, are in order.
    pub fn split(mut self, must_halve: bool) -> (usize, [Self; 2]) {
        let (axis, count) = if must_halve {
            (self.sort(), self.len() / 2)
        } else if self.len() <= MOST_SORTED {
            (self.sort(), best_gap(self.references))
        } else {
            // Without a plane the centres are all alike, and any half will do.
            self.partition().unwrap_or((0, self.len() / 2))
        };
        let (first, second) = self.references.split_at_mut(count);
        (axis, [Self::new(first), Self::new(second)])
    }

    /// Moves the primitives before the best plane to the front, and gives its axis and their number.
    fn partition(&mut self) -> Option<(usize, usize)> {
        let binning = Binning::new(self.centres());
        // An odd step does not fall in with the pairs of triangles that meshes have.
        let step = (self.len() / MOST_SAMPLES) | 1;
        let (axis, plane) = binning
            .best_plane(self.references, step)
            .or_else(|| binning.best_plane(self.references, 1))?;
        let (start, scale) = (binning.start[axis], binning.scale[axis]);
        let mut count = 0;
        for index in 0..self.len() {
            let Bounds { low, high } = &self.references[index].0;
            let is_before = (low[axis] + high[axis] - start) * scale < plane as f32;
            // Swapping always is faster than a branch that cannot be foreseen.
            self.references.swap(index, count);
            count += usize::from(is_before);
        }
        // Binning rounds a little differently.
        (1..self.len()).contains(&count).then_some((axis, count))
    }
}

/// How many of the sorted primitives go in the first part.
fn best_gap(references: &[Reference]) -> usize {
    let cost = |bounds: Bounds, count: usize| bounds.area() * count as f32;
    let mut later_costs = [0.0; MOST_SORTED];
    let mut bounds = Bounds::EMPTY;
    for (gap, reference) in references.iter().enumerate().skip(1).rev() {
        bounds = bounds.union(reference.0);
        later_costs[gap] = cost(bounds, references.len() - gap);
    }
    let mut best = (f32::INFINITY, 1);
    bounds = Bounds::EMPTY;
    for gap in 1..references.len() {
        bounds = bounds.union(references[gap - 1].0);
        let total = cost(bounds, gap) + later_costs[gap];
        if total < best.0 {
            best = (total, gap);
        }
    }
    best.1
}

/// Divides each axis of the centres' box into equal bins.
struct Binning {
    start: [f32; 4],
    scale: [f32; 4],
}

impl Binning {
    fn new(centres: Bounds) -> Self {
        const THINNEST: f32 = 1e-30;
        let scale = centres.extent().map(|extent| BINS as f32 / greater(extent, THINNEST));
        Self { start: centres.low, scale }
    }

    #[inline]
    fn bins_of(&self, bounds: Bounds) -> [u32; 4] {
        /// Adding this leaves a small number's whole part and its first 8 binary places in the low bits.
        const SHIFTER: f32 = (1 << 15) as f32;
        let offset = combine(bounds.centre(), self.start, |centre, start| centre - start);
        let place =
            combine(offset, self.scale, |offset, scale| lesser(offset * scale, BINS as f32 - 0.5));
        place.map(|place| (place + SHIFTER).to_bits() >> 8 & (BINS as u32 - 1))
    }

    /// The axis and the first bin after the plane, if some of every `step`th primitive lie on each side.
    fn best_plane(&self, references: &[Reference], step: usize) -> Option<(usize, usize)> {
        let mut boxes = [[Bounds::EMPTY; BINS]; 3];
        let mut counts = [[0u32; BINS]; 3];
        for reference in references.iter().step_by(step) {
            let bins = self.bins_of(reference.0);
            for axis in 0..3 {
                let bin = bins[axis] as usize;
                boxes[axis][bin] = boxes[axis][bin].union(reference.0);
                counts[axis][bin] += 1;
            }
        }
        let mut best = (f32::INFINITY, None);
        for (axis, (boxes, counts)) in boxes.iter().zip(&counts).enumerate() {
            let mut later_costs = [f32::INFINITY; BINS];
            let (mut bounds, mut count) = (Bounds::EMPTY, 0);
            for plane in (1..BINS).rev() {
                (bounds, count) = (bounds.union(boxes[plane]), count + counts[plane]);
                if count > 0 {
                    later_costs[plane] = bounds.area() * count as f32;
                }
            }
            (bounds, count) = (Bounds::EMPTY, 0);
            for plane in 1..BINS {
                (bounds, count) = (bounds.union(boxes[plane - 1]), count + counts[plane - 1]);
                let total = bounds.area() * count as f32 + later_costs[plane];
                if count > 0 && total < best.0 {
                    best = (total, Some((axis, plane)));
                }
            }
        }
        best.1
    }
}

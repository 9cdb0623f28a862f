//! Boxes along the axes. Their corners have a fourth, unused component, so that they fit vector registers.

use bytemuck::{Pod, Zeroable};

pub type Point = [f32; 4];

/// Boxes stop here, so that sums and areas stay finite.
const FARTHEST: f32 = (1u64 << 60) as f32;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Bounds {
    pub low: Point,
    pub high: Point,
}

#[inline]
pub fn combine(first: Point, second: Point, operation: impl Fn(f32, f32) -> f32) -> Point {
    std::array::from_fn(|axis| operation(first[axis], second[axis]))
}

// Unlike the standard library's, these are one instruction, and treat the signs of zeros alike on every CPU.
#[inline]
pub fn lesser(first: f32, second: f32) -> f32 {
    if first < second { first } else { second }
}

#[inline]
pub fn greater(first: f32, second: f32) -> f32 {
    if first > second { first } else { second }
}

impl Bounds {
    pub const EMPTY: Self = Self { low: [4.0 * FARTHEST; 4], high: [-4.0 * FARTHEST; 4] };

    /// `None` if a point is not finite.
    #[inline]
    pub fn around<const N: usize>(points: [Point; N]) -> Option<Self> {
        let mut bounds = Self::EMPTY;
        // Only a finite number gives zero when multiplied by it.
        let mut probe = [0.0; 4];
        for point in points {
            probe = combine(probe, point, |probe, component| probe * component);
            bounds = bounds.with_point(point.map(|it| lesser(greater(it, -FARTHEST), FARTHEST)));
        }
        (probe == [0.0; 4]).then_some(bounds)
    }

    #[inline]
    pub fn with_point(self, point: Point) -> Self {
        self.union(Self { low: point, high: point })
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self {
            low: combine(self.low, other.low, lesser),
            high: combine(self.high, other.high, greater),
        }
    }

    pub fn is_empty(self) -> bool {
        self.low[0] > self.high[0]
    }

    /// Twice the centre.
    #[inline]
    pub fn centre(self) -> Point {
        combine(self.low, self.high, |low, high| low + high)
    }

    #[inline]
    pub fn extent(self) -> Point {
        combine(self.low, self.high, |low, high| greater(high - low, 0.0))
    }

    /// Half the surface's.
    #[inline]
    pub fn area(self) -> f32 {
        let [x, y, z, _] = self.extent();
        x * (y + z) + y * z
    }

    pub fn longest_axis(self) -> usize {
        let [x, y, z, _] = self.extent();
        if x >= y && x >= z { 0 } else { 1 + usize::from(z > y) }
    }
}

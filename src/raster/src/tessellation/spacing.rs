//! Divides one edge of a patch into segments.
//!
//! Positions are fixed-point numbers that single precision holds exactly. So are `1 - x` and
//! `1 - u - v`, which is what lets two patches agree on a shared edge whichever way each runs along it.

use cranepipe_ir::Spacing;

pub const MAX_TESSELLATION_LEVEL: u32 = 64;

/// The length of an edge.
pub(super) const ONE: u32 = 1 << 23;
/// No segment of a level above one is shorter, so that no two of its points coincide.
const SHORTEST_SEGMENT: u32 = ONE >> 16;

/// A tessellation level after clamping, and the number of segments that it asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Level {
    /// At most `segments`, and within two of it.
    amount: f32,
    pub segments: u32,
}

impl Level {
    /// A NaN counts as the lowest level.
    pub fn new(level: f32, spacing: Spacing) -> Self {
        let most = MAX_TESSELLATION_LEVEL as f32;
        let (lowest, highest) = match spacing {
            Spacing::Equal => (1.0, most),
            Spacing::FractionalEven => (2.0, most),
            Spacing::FractionalOdd => (1.0, most - 1.0),
        };
        let amount = if level > lowest { level.min(highest) } else { lowest };
        let whole = amount.ceil() as u32;
        match spacing {
            Spacing::Equal => Self { amount: whole as f32, segments: whole },
            Spacing::FractionalEven => Self { amount, segments: whole.next_multiple_of(2) },
            Spacing::FractionalOdd => Self { amount, segments: whole | 1 },
        }
    }

    /// What an inner level becomes when the patch is divided at all: one counts as just above one.
    /// With odd spacing the two new segments have no length. The interior must not depend on the outer
    /// levels, and a patch whose levels are all one has none.
    pub fn with_interior(self, spacing: Spacing) -> Self {
        match spacing {
            _ if self.segments > 1 => self,
            Spacing::FractionalOdd => Self { amount: 1.0, segments: 3 },
            Spacing::Equal | Spacing::FractionalEven => Self::new(2.0, spacing),
        }
    }

    /// How much of the edge a segment of full length takes. As in Direct3D, which GPUs follow, the two
    /// short ones grow evenly with the level.
    fn full_share(self) -> f64 {
        let segments = f64::from(self.segments);
        let full_segments = segments - 2.0;
        if self.segments <= 2 {
            return 1.0 / segments;
        }
        let both_short = (f64::from(self.amount) - full_segments) / segments;
        (1.0 - both_short) / full_segments
    }

    /// The two short segments of fractional spacing lie by the middle, so that as the level rises new
    /// points grow out of old ones.
    pub fn divide(self) -> Division {
        let mut positions = [0; MAX_TESSELLATION_LEVEL as usize + 1];
        let segments = self.segments as usize;
        let middle = segments / 2;
        let full_length = f64::from(ONE) * self.full_share();
        // For an odd count, the segment across the middle has the full length.
        let end_of_short = (f64::from(ONE) - full_length * (segments % 2) as f64) / 2.0;
        let shortest = if self.amount > 1.0 { SHORTEST_SEGMENT } else { 0 };
        positions[middle] = ((end_of_short + 0.5) as u32).max(shortest);
        for point in 1..middle {
            let position = (full_length * point as f64 + 0.5) as u32;
            positions[point] = position.min(positions[middle] - SHORTEST_SEGMENT);
        }
        for point in middle + 1..=segments {
            positions[point] = ONE - positions[segments - point];
        }
        Division { positions, segments }
    }
}

/// The points along an edge, from zero to [`ONE`], symmetrical about its middle.
pub(super) struct Division {
    positions: [u32; MAX_TESSELLATION_LEVEL as usize + 1],
    segments: usize,
}

impl Division {
    pub fn positions(&self) -> &[u32] {
        &self.positions[..=self.segments]
    }

    /// Without the first and the last `depth` points.
    pub fn inset(&self, depth: usize) -> &[u32] {
        &self.positions[depth..=self.segments - depth]
    }
}

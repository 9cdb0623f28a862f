//! Primitive assembly, clipping, set-up, binning and coverage.

mod assembly;
mod binner;
mod bins;
mod clip;
mod coverage;
mod lanes;
mod setup;
mod shapes;
mod state;

pub use assembly::{Assembler, IndexSource, Indices, Span, Topology};
pub use binner::{Binner, ShadedVertices};
pub use bins::{Bins, Grid, Primitive, Rect};
pub use coverage::{Fragments, full_coverage};
pub use lanes::InstructionSet;
pub use state::*;

/// How many triangles are culled, or set up, at a time.
const BATCH: usize = 16;

//! Primitive assembly, tessellation, clipping, set-up, binning and coverage.

mod assembly;
mod binner;
mod bins;
mod clip;
mod coverage;
mod indices;
mod lanes;
mod primitives;
mod samples;
mod setup;
mod shapes;
mod state;
mod stipple;
mod tessellation;
mod topology;

pub use assembly::Assembler;
pub use binner::{Binner, ShadedVertices};
pub use bins::{Bins, Grid, Primitive, Rect};
pub use coverage::Fragments;
pub use indices::{IndexSource, Indices, Span};
pub use lanes::InstructionSet;
pub use primitives::PrimitiveList;
pub use samples::*;
pub use state::*;
pub use tessellation::{Levels, MAX_TESSELLATION_LEVEL, TessellationMode, Tessellator};
pub use topology::Topology;

/// How many triangles are culled, or set up, at a time.
const BATCH: usize = 16;

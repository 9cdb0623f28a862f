//! Generates the vertex, fragment and output stages.

mod batch;
mod blend;
mod depth_stencil;
mod fragment;
mod interpolate;
mod key;
mod linkage;
mod stages;
mod vertex;

pub use batch::Packing;
pub use key::*;
pub use linkage::{FragmentTraits, Linkage, Varying};
pub use stages::{FragmentStage, Workload, depth_stencil_test, vertex_stage};

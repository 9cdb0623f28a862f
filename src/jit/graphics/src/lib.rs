//! Generates the graphics stages: a chain that ends in projected vertices, and the fragment stage.

mod advanced_blend;
mod batch;
mod blend;
mod call;
mod capture;
mod chain;
mod depth_stencil;
mod fragment;
mod geometry;
mod interface;
mod interpolate;
mod key;
mod linkage;
mod primitive;
mod projection;
mod records;
mod sink;
mod stages;
mod tessellation;
mod tile_input;
mod traits;
mod varying;
mod vertex;
mod workgroup;

pub use batch::Packing;
pub use capture::{Capture, CapturedRun};
pub use chain::Chain;
pub use cranepipe_compute::workgroup_memory_bytes;
pub use geometry::EmissionLayout;
pub use key::*;
pub use linkage::{Geometry, Linkage, Meshes, Shaders, Tessellation};
pub use records::GroupLayout;
pub use stages::{FragmentStage, Workload, depth_stencil_test};
pub use traits::FragmentTraits;
pub use varying::Varying;

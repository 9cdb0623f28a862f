//! Support for testing the driver through the Vulkan loader, as an application would.
//!
//! Tests use the driver that Cargo has just built, or the manifest in `CRANEPIPE_TEST_ICD`.
//! Everything here panics on failure. The whole harness is re-exported.

#![deny(unsafe_code)]

mod child;
mod device;
mod picture;
mod shaders;

pub use child::{
    Outcome, Settings, assert_same_bits_everywhere, assert_same_bytes, at_each_width,
    at_thread_counts, in_child, in_children, widths, widths_and_threads,
};
pub use cranepipe_harness::*;
pub use device::{Data, TestGpu, gpu, gpu_with, gpu_without_validation, manifest};
pub use picture::Picture;
pub use shaders::{
    COMPUTE, FRAGMENT, FULL_SCREEN_VERTEX, GEOMETRY, MESH, TASK, TESSELLATION_CONTROL,
    TESSELLATION_EVALUATION, VERTEX, assembly, compile, glsl,
};

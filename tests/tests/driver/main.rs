//! Tests of the driver through the Vulkan loader, one module for each area.

mod api;
mod check_mode;
mod descriptor_buffers;
mod drawing;
mod first_use;
mod images;
mod rays;
mod sampling;
mod shader;
mod stages;
mod subgroups;
mod sums;
mod tallies;
mod tuning;
mod view_options;
mod wgpu;

//! Tests of the driver through the Vulkan loader, one module for each area.

mod api;
mod drawing;
mod first_use;
mod images;
mod sampling;
mod shader;
mod check_mode;
mod tallies;

//! Copies, blits, clears and resolves.
//!
//! Each function takes one region and clamps it to its resources, so a bad one touches nothing else.

mod blit;
mod bytes;
mod clear;
mod copy;
mod decompress;
pub mod footprint;
mod halve;
mod host;
mod place;
mod resolve;
mod resolve_planes;
mod rows;

pub use blit::blit_image;
pub use bytes::Stores;
pub use clear::{clear_color_image, clear_depth_stencil_image, clear_rect, fill_buffer};
pub use copy::{copy_buffer, copy_buffer_to_image, copy_image, copy_image_to_buffer};
pub use decompress::{decode_range, refresh_decoded};
pub use host::{copy_host_to_image, copy_image_to_host};
pub use resolve::resolve_image;
pub use resolve_planes::{PIXEL_GROUP, SamplePlanes, resolve_planes};

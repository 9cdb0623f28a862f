//! The format table, texel codecs, and image layout and addressing.

#![deny(unsafe_code)]

mod astc;
mod blocks;
mod codec;
mod description;
mod features;
mod layout;
mod rows;
pub mod srgb;
mod table;
mod tiling;

pub use blocks::DecodedBlock;
pub use codec::{SHARED_EXPONENT_BIAS, SHARED_EXPONENT_OFFSET, Texel};
pub use description::{Channel, Compression, Format, Kind, Numeric};
pub use features::*;
pub use layout::*;
pub use tiling::{MipTail, SPARSE_BLOCK_BYTES, Tiling, sparse_format_properties};

#[cfg(test)]
mod tests;

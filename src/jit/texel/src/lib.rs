//! Generates texel decoding, encoding and filtering.

mod access;
mod blend;
mod codec;
mod cube;
mod descriptor;
mod expand;
mod filter;
mod float_bits;
mod keys;
mod load;
mod lod;
mod operation;
mod routines;
mod sample;
mod window;
mod wrap;
mod ycbcr;

pub use codec::{
    Words, decode, default_texel, encode, linear_to_srgb_code, load_words, srgb_code_to_linear,
    store_words,
};
pub use descriptor::first_texel_address;
pub use expand::expand;
use keys::ImageKeys;

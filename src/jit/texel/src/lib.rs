//! Generates texel decoding, encoding and filtering.

mod codec;

pub use codec::{
    Words, decode, default_texel, encode, linear_to_srgb_code, load_words, srgb_code_to_linear,
    store_words,
};

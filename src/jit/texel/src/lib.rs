//! Generates texel decoding, encoding and filtering.

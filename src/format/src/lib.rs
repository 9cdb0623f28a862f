//! The format table, texel codecs, and image layout and addressing.

#![deny(unsafe_code)]

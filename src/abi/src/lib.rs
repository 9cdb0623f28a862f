//! Data layouts shared with generated code.

#![deny(unsafe_code)]

mod bindings;
mod image;
mod worker;

pub use bindings::*;
pub use image::*;
pub use worker::*;

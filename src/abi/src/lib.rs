//! Data layouts shared with generated code.

#![deny(unsafe_code)]

mod bindings;
mod draw;
mod image;
mod sealed;
mod stages;
mod worker;

pub use bindings::*;
pub use draw::*;
pub use image::*;
pub use sealed::*;
pub use stages::*;
pub use worker::*;

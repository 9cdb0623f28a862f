//! Translates SPIR-V to the shader IR.
//!
//! [`Module::parse`] indexes a module once. [`Module::translate`] then walks one entry point,
//! specialising, inlining and scalarising as it goes. Nothing in a module is trusted: whatever is
//! accepted gives well-formed IR, and the rest gives an [`Error`].

#![deny(unsafe_code)]
#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod arithmetic;
mod atomic;
mod bits;
mod built_in;
mod bulk;
mod composite;
mod constant;
mod control;
mod conversion;
mod cooperative;
mod copy;
mod counting;
mod decorations;
mod derivative;
mod descriptor;
mod error;
mod feedback;
mod float_controls;
mod glsl;
mod identity;
mod image;
mod indexing;
mod instruction;
mod interface;
pub mod limits;
mod local;
mod location;
mod matrix;
mod memory;
mod module;
mod operands;
mod packing;
mod pointer;
mod ports;
mod primitives;
mod probes;
mod ray;
mod real;
mod records;
mod structure;
mod subgroup;
mod translator;
mod types;
mod visibility;

pub use error::{Error, Problem};
pub use identity::{ModuleHash, OneLine, ShaderIdentity};
pub use location::{Location, SourceLine};
pub use module::{Marks, Module, Widths};
pub use probes::{Branch, Probes, Stretch};

//! Translates SPIR-V to the shader IR.

#![deny(unsafe_code)]

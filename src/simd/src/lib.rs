//! Lowers the shader IR to Cranelift IR that runs many lanes at a time.

#![deny(unsafe_code)]

//! Selects AVX2 and AVX-512 instructions for Cranelift IR with wide vectors.

#![deny(unsafe_code)]

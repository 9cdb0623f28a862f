//! The shader IR, with its builder, passes, verifier, printer and interpreter.

#![deny(unsafe_code)]

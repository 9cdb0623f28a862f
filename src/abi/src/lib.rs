//! Data layouts shared with generated code.

#![deny(unsafe_code)]

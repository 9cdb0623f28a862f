//! Spells out each intrinsic for Cranelift's own 128-bit back end.

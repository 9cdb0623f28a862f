//! Checks that the passes and every code generator give the interpreter's bits.
//!
//! `CRANEPIPE_SEEDS=0..100000` sets which random programs are run.

mod back_ends;
mod edges;
mod execute;
mod generate;
mod operations;
mod overhang;
mod random;
mod records;
mod widths;

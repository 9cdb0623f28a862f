//! The three ways to walk a tree, and what they share.

pub mod apart;
pub mod packet;
pub mod single;

use cranepipe_ir::{Bool, Float, Int, Var};

use crate::ray::Ray;
use crate::stack::Stack;
use crate::tree::{Quad, Tree};

#[derive(Clone, Copy)]
pub struct Walk<'b> {
    pub tree: Tree<'b>,
    pub ray: Ray<'b>,
    pub t_max: Var<'b, Float<'b>>,
    pub stack: Stack<'b>,
}

/// A leaf that some lanes have reached.
pub struct Visit<'b> {
    pub lanes: Bool<'b>,
    pub address: Int<'b>,
    pub quads: [Quad<'b>; 4],
}

/// The lanes that may have more to visit. Their stacks are ready for that.
pub struct Outcome<'b> {
    /// At a leaf.
    pub stopped: Bool<'b>,
    /// Because this way of walking no longer suits them.
    pub unfinished: Bool<'b>,
}

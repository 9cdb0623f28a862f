//! What the lane builder learns about a function before it lowers it.

mod placement;
mod pressure;
mod shape;
mod uniformity;

use cranepipe_ir::{Function, Label, Node, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use shape::{Shape, runs_on_scalars};

/// Facts about an if, a scope, a loop or a run of batches.
#[derive(Clone, Default)]
pub struct Construct {
    /// Whether lanes that enter together may reach its end at different times.
    pub is_divergent: bool,
    pub has_barrier: bool,
    /// The enclosing labels that a break inside it names.
    pub escapes: SmallVec<[Label; 2]>,
}

pub struct Analysis {
    shapes: Vec<Shape>,
    /// By the node's address.
    constructs: FxHashMap<usize, Construct>,
    /// Grouped values whose vectors are best made where they are defined.
    is_spread_early: Vec<bool>,
    /// Values that are used on the far side of a barrier.
    crosses_barrier: Vec<bool>,
    /// Values that are kept in memory between their uses, in order.
    parked: Vec<Value>,
}

impl Analysis {
    pub fn of(function: &Function, lanes: u32) -> Self {
        let flags = vec![false; function.values.len()];
        let (shapes, constructs) = uniformity::analyse(function, lanes);
        let mut analysis = Self {
            shapes,
            constructs,
            is_spread_early: flags.clone(),
            crosses_barrier: flags,
            parked: pressure::find_parked(function),
        };
        analysis.is_spread_early = placement::find_early_vectors(function, &analysis, lanes);
        if function.body.nodes.iter().any(|node| analysis.has_barrier(node)) {
            analysis.crosses_barrier = placement::find_barrier_crossings(function, &analysis);
        }
        analysis
    }

    pub fn shape(&self, value: Value) -> Shape {
        self.shapes[value.index()]
    }

    pub fn construct(&self, node: &Node) -> &Construct {
        &self.constructs[&key(node)]
    }

    pub fn has_barrier(&self, node: &Node) -> bool {
        !matches!(node, Node::Instruction(_)) && self.construct(node).has_barrier
    }

    pub fn is_spread_early(&self, value: Value) -> bool {
        self.is_spread_early[value.index()]
    }

    pub fn parked(&self) -> &[Value] {
        &self.parked
    }

    pub fn is_parked(&self, value: Value) -> bool {
        self.parked.binary_search(&value).is_ok()
    }

    pub fn crosses_barrier(&self, value: Value) -> bool {
        self.crosses_barrier[value.index()]
    }
}

fn key(node: &Node) -> usize {
    std::ptr::from_ref(node).addr()
}

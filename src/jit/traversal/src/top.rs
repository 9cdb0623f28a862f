//! The search for a ray's next instance.

use cranepipe_ir::ray::query::{self, hit};
use cranepipe_ir::ray::slot;
use cranepipe_ir::{Bool, Var};

use crate::ray::Ray;
use crate::rows::Rows;
use crate::stack::Stack;
use crate::tree::Tree;
use crate::walk::{Visit, Walk};

pub struct Scene<'b> {
    rows: Rows<'b>,
    tree: Tree<'b>,
    ray: Ray<'b>,
    /// The lanes that have both a structure and a ray.
    pub exists: Bool<'b>,
}

impl<'b> Scene<'b> {
    pub fn stack(rows: Rows<'b>) -> Stack<'b> {
        Stack { rows, newest_word: query::TOP_STACK }
    }

    pub fn open(rows: Rows<'b>, lanes: Bool<'b>) -> Self {
        let memory = (rows.address(query::STRUCTURE), rows.load(query::STRUCTURE_BYTES));
        let tree = Tree::open(rows, lanes, memory, true);
        let ray = Ray::new(
            rows.vector(query::ORIGIN),
            rows.vector(query::DIRECTION),
            rows.float(query::T_MIN),
        );
        Self { rows, tree, ray, exists: tree.exists & ray.is_valid }
    }

    /// The walk up to what has been committed so far.
    pub fn walk(&self) -> Walk<'b> {
        let t_max = Var::new(self.rows.float(query::COMMITTED + hit::DISTANCE));
        Walk { tree: self.tree, ray: self.ray, t_max, stack: Self::stack(self.rows) }
    }

    /// Makes an instance the candidate's in the lanes that can see it, and gives those.
    pub fn meet(&self, visit: &Visit<'b>) -> Bool<'b> {
        let Self { rows, tree, .. } = self;
        let instance = visit.quads[0];
        let mask = instance[0] >> slot::MASK_SHIFT & rows.load(query::CULL_MASK);
        let is_visible = visit.lanes & mask.ne(0);
        let details = tree.address_of(tree.header[slot::TREE_END] + instance[slot::INDEX]);
        rows.set_address(is_visible, query::CANDIDATE + hit::INSTANCE, visit.address);
        rows.set_address(is_visible, query::CANDIDATE + hit::DETAILS, details);
        is_visible
    }
}

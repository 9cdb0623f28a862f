//! The search for a ray's next instance.

use cranepipe_ir::ray::query::{self, hit};
use cranepipe_ir::ray::slot;
use cranepipe_ir::{Bool, Var};

use crate::ray::Ray;
use crate::rows::Rows;
use crate::tree::{Tree, read_often_alike};
use crate::walk::{Stack, Walk};

pub struct Scene<'b> {
    rows: Rows<'b>,
    tree: Tree<'b>,
    ray: Ray<'b>,
    /// The lanes that have both a structure and a ray.
    pub exists: Bool<'b>,
}

impl<'b> Scene<'b> {
    pub fn open(rows: Rows<'b>, lanes: Bool<'b>, is_fresh: Bool<'b>) -> Self {
        let memory = (rows.address(query::STRUCTURE), rows.load(query::STRUCTURE_BYTES));
        let tree = Tree::open(lanes, memory, true);
        let ray = Ray::new(
            rows.vector(query::ORIGIN),
            rows.vector(query::DIRECTION),
            rows.float(query::T_MIN),
        );
        let scene = Self { rows, tree, ray, exists: tree.exists & ray.is_valid };
        scene.stack().start_at_root(lanes & is_fresh);
        scene
    }

    fn stack(&self) -> Stack<'b> {
        Stack { rows: self.rows, first_word: query::TOP_STACK }
    }

    /// Makes the next instance that each ray may meet the candidate's, and gives the lanes that have one.
    pub fn find_instance(&self, lanes: Bool<'b>) -> Bool<'b> {
        let Self { rows, tree, ray, .. } = self;
        let t_max = Var::new(rows.float(query::COMMITTED + hit::DISTANCE));
        let read = |lanes, address| read_often_alike(lanes, address, 0);
        Walk { tree, ray, t_max, stack: self.stack() }.run(lanes, read, |visit| {
            let instance = visit.quads[0];
            let mask = instance[0] >> slot::MASK_SHIFT & rows.load(query::CULL_MASK);
            let is_visible = visit.lanes & mask.ne(0);
            let details = tree.address_of(tree.header[slot::TREE_END] + instance[slot::INDEX]);
            rows.set_address(is_visible, query::CANDIDATE + hit::INSTANCE, visit.address);
            rows.set_address(is_visible, query::CANDIDATE + hit::DETAILS, details);
            is_visible
        })
    }
}

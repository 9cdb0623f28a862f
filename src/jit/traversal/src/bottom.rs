//! The search within one instance for each ray: culling, committing opaque triangles, and stopping at the rest.

use cranepipe_ir::ray::query::{self, hit, phase};
use cranepipe_ir::ray::{Transform, flags, slot};
use cranepipe_ir::{Bool, Float, Int, Type, Var};

use crate::primitive::{Meeting, Shear, pass_triangle, passes_box};
use crate::ray::Ray;
use crate::rows::Rows;
use crate::stack::Stack;
use crate::tree::{Quad, Tree, floats, nowhere, point, read_often_alike};
use crate::walk::{Visit, Walk};
use crate::{ADDRESS_BOOK, MORE_FLAGS, Unseal};

pub struct Instance<'b> {
    rows: Rows<'b>,
    /// Its ray is in the instance's own space.
    pub walk: Walk<'b>,
    shear: Shear<'b>,
    /// The first word of its slot.
    own_flags: Int<'b>,
    ray_flags: Int<'b>,
}

fn has(word: Int<'_>, flags: u32) -> Bool<'_> {
    (word & flags).ne(0)
}

impl<'b> Instance<'b> {
    pub fn stack(rows: Rows<'b>) -> Stack<'b> {
        Stack { rows, newest_word: query::BOTTOM_STACK }
    }

    /// Enters the candidate's instance.
    pub fn enter(rows: Rows<'b>, lanes: Bool<'b>, unseal: Unseal) -> Self {
        let builder = lanes.0;
        let address = |word| lanes.select(rows.address(query::CANDIDATE + word), nowhere(builder));
        let [first, matrix @ ..]: [Quad<'b>; 4] =
            read_often_alike(rows, lanes, address(hit::INSTANCE), 0);
        let [descriptor] =
            read_often_alike(rows, lanes, address(hit::DETAILS), slot::DESCRIPTOR_QUAD);
        let to_object = Transform(matrix.map(floats));
        let ray = Ray::new(
            to_object.point(rows.vector(query::ORIGIN)),
            to_object.direction(rows.vector(query::DIRECTION)),
            rows.float(query::T_MIN),
        );
        let memory = unseal(builder.parameter(ADDRESS_BOOK), descriptor);
        let walk = Walk {
            tree: Tree::open(rows, lanes & ray.is_valid, memory, false),
            ray,
            t_max: Var::new(rows.float(query::COMMITTED + hit::DISTANCE)),
            stack: Self::stack(rows),
        };
        let ray_flags = rows.load(query::FLAGS) | builder.parameter(MORE_FLAGS).resize(Type::I32);
        Self { rows, walk, shear: Shear::new(&ray), own_flags: first[0], ray_flags }
    }

    /// Tests a primitive, and gives the lanes that stop at it.
    pub fn meet(&self, visit: &Visit<'b>) -> Bool<'b> {
        let Walk { ray, t_max, .. } = &self.walk;
        let builder = visit.lanes.0;
        let [first, corners @ ..] = visit.quads;
        let corners = corners.map(point);
        let is_box = has(first[0], slot::IS_BOX);
        let passage = pass_triangle(visit.lanes & !is_box, corners, ray, &self.shear);
        let is_met = Var::new(passage.is_inside);
        let at_boxes = visit.lanes & is_box;
        builder.if_then(at_boxes.any(), || {
            let passes = passes_box([corners[0], corners[1]], ray, t_max.get());
            is_met.set(is_met.get() | (at_boxes & passes));
        });
        let stops = Var::new(builder.bool(false));
        builder.if_then(is_met.get().any(), || {
            let mut meeting = passage.meeting();
            meeting.is_front = meeting.is_front ^ has(self.own_flags, slot::IS_FLIPPED);
            let is_on_ray = meeting.distance.gt(ray.t_min) & meeting.distance.lt(t_max.get());
            let is_opaque = self.is_opaque(first[0]);
            let is_culled = self.is_culled(is_box, is_opaque, meeting.is_front);
            let counts = is_met.get() & (is_box | is_on_ray) & !is_culled;

            let commits = counts & is_opaque & !is_box;
            builder.if_then(commits.any(), || self.commit(commits, visit, &meeting));
            let waits = counts & !commits;
            builder.if_then(waits.any(), || self.offer(waits, visit, &meeting, is_box, is_opaque));
            stops.set(waits | (commits & has(self.ray_flags, flags::TERMINATE_ON_FIRST_HIT)));
        });
        stops.get()
    }

    /// The ray overrides the instance, and the instance the geometry.
    fn is_opaque(&self, primitive: Int<'b>) -> Bool<'b> {
        let by_instance = has(self.own_flags, slot::FORCES_OPAQUE)
            | (has(primitive, slot::IS_OPAQUE) & !has(self.own_flags, slot::FORCES_NO_OPAQUE));
        has(self.ray_flags, flags::OPAQUE) | (by_instance & !has(self.ray_flags, flags::NO_OPAQUE))
    }

    fn is_culled(&self, is_box: Bool<'b>, is_opaque: Bool<'b>, is_front: Bool<'b>) -> Bool<'b> {
        let either = |which: Bool<'b>, then, otherwise| which.select(which.0.u32(then), otherwise);
        let by_face = either(is_front, flags::CULL_FRONT_FACING, flags::CULL_BACK_FACING);
        let has_face = !is_box & !has(self.own_flags, slot::IS_NEVER_CULLED);
        let culling = either(is_box, flags::SKIP_BOXES, flags::SKIP_TRIANGLES)
            | either(is_opaque, flags::CULL_OPAQUE, flags::CULL_NO_OPAQUE)
            | has_face.select(by_face, 0);
        (self.ray_flags & culling).ne(0)
    }

    fn write_hit(&self, lanes: Bool<'b>, hit: u32, visit: &Visit<'b>, meeting: &Meeting<'b>) {
        let rows = self.rows;
        let face = meeting.is_front.select(lanes.0.u32(hit::FRONT_FACING), hit::BACK_FACING);
        rows.set(lanes, hit + hit::DISTANCE, meeting.distance.as_int());
        for (word, weight) in (hit + hit::BARYCENTRICS..).zip(meeting.barycentrics) {
            rows.set(lanes, word, weight.as_int());
        }
        rows.set(lanes, hit + hit::HIT_KIND, face);
        rows.set_address(lanes, hit + hit::PRIMITIVE, visit.address);
    }

    fn commit(&self, lanes: Bool<'b>, visit: &Visit<'b>, meeting: &Meeting<'b>) {
        let rows = self.rows;
        self.walk.t_max.set(lanes.select(meeting.distance, self.walk.t_max.get()));
        self.write_hit(lanes, query::COMMITTED, visit, meeting);
        rows.set(lanes, query::COMMITTED + hit::KIND, lanes.0.u32(hit::TRIANGLE));
        for word in hit::INSTANCE..hit::WORDS {
            rows.set(lanes, query::COMMITTED + word, rows.load(query::CANDIDATE + word));
        }
    }

    fn offer(
        &self,
        lanes: Bool<'b>,
        visit: &Visit<'b>,
        meeting: &Meeting<'b>,
        is_box: Bool<'b>,
        is_opaque: Bool<'b>,
    ) {
        let builder = lanes.0;
        // What a box leaves undefined must not depend on the lanes beside it.
        let unless_box = |value: Float<'b>| (!is_box).select(value, 0.0);
        let meeting = Meeting {
            distance: unless_box(meeting.distance),
            barycentrics: meeting.barycentrics.map(unless_box),
            is_front: meeting.is_front & !is_box,
        };
        self.write_hit(lanes, query::CANDIDATE, visit, &meeting);
        let kind = is_box.select(builder.u32(hit::BOX), hit::TRIANGLE);
        self.rows.set(lanes, query::CANDIDATE + hit::KIND, kind);
        self.rows.set(
            lanes,
            query::CANDIDATE + hit::IS_OPAQUE,
            is_opaque.select(builder.u32(1), 0),
        );
        self.rows.set(lanes, query::PHASE, builder.u32(phase::WAITING));
    }
}

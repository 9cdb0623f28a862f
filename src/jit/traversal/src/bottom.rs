//! The search within one instance for each ray: culling, committing opaque triangles, and stopping at the rest.

use cranepipe_ir::ray::query::{self, hit, phase};
use cranepipe_ir::ray::{Transform, flags, slot};
use cranepipe_ir::{Bool, Float, Int, Var};

use crate::primitive::{Meeting, Shear, pass_triangle, passes_box};
use crate::ray::Ray;
use crate::rows::Rows;
use crate::tree::{Quad, Tree, floats, nowhere, point, read, read_often_alike};
use crate::walk::{Stack, Visit, Walk};
use crate::{agreed, packet};

pub struct Instance<'b> {
    rows: Rows<'b>,
    tree: Tree<'b>,
    /// In the instance's own space.
    ray: Ray<'b>,
    shear: Shear<'b>,
    t_max: Var<'b, Float<'b>>,
    /// The first word of its slot.
    own_flags: Int<'b>,
    ray_flags: Int<'b>,
}

fn has(word: Int<'_>, flags: u32) -> Bool<'_> {
    (word & flags).ne(0)
}

impl<'b> Instance<'b> {
    /// Enters the candidate's instance.
    pub fn enter(
        rows: Rows<'b>,
        lanes: Bool<'b>,
        more_flags: Int<'b>,
        unseal: impl FnOnce(Quad<'b>) -> (Int<'b>, Int<'b>),
    ) -> Self {
        let address = |word| lanes.select(rows.address(query::CANDIDATE + word), nowhere(lanes.0));
        let [first, matrix @ ..]: [Quad<'b>; 4] =
            read_often_alike(lanes, address(hit::INSTANCE), 0);
        let [descriptor] = read_often_alike(lanes, address(hit::DETAILS), slot::DESCRIPTOR_QUAD);
        let to_object = Transform(matrix.map(floats));
        let ray = Ray::new(
            to_object.point(rows.vector(query::ORIGIN)),
            to_object.direction(rows.vector(query::DIRECTION)),
            rows.float(query::T_MIN),
        );
        Self {
            rows,
            tree: Tree::open(lanes & ray.is_valid, unseal(descriptor), false),
            ray,
            shear: Shear::new(&ray),
            t_max: Var::new(rows.float(query::COMMITTED + hit::DISTANCE)),
            own_flags: first[0],
            ray_flags: rows.load(query::FLAGS) | more_flags,
        }
    }

    /// Gives the lanes that have stopped at a candidate, or for good. The others have left the instance.
    pub fn search(&self, is_fresh: Bool<'b>) -> Bool<'b> {
        let builder = is_fresh.0;
        let Self { tree, ray, t_max, .. } = self;
        let lanes = tree.exists;
        let stack = Stack { rows: self.rows, first_word: query::BOTTOM_STACK };
        let alone = Var::new(lanes);
        let stopped = Var::new(builder.bool(false));

        let (has_one_base, base) = agreed(lanes, tree.base);
        let (has_one_size, last_slot) = agreed(lanes, tree.last_slot);
        let (has_one_octant, octant) = agreed(lanes, ray.octant);
        let starts_together = lanes.any() & (!lanes | is_fresh).all();
        builder.if_else(
            starts_together & has_one_base & has_one_size & has_one_octant,
            || {
                let tree = &Tree { base, last_slot, ..*tree };
                let walk = Walk { tree, ray: &Ray { octant, ..*ray }, t_max: *t_max, stack };
                let [stops, leavers] = packet::run(&walk, lanes, |visit| self.meet(visit));
                stopped.set(stops);
                alone.set(leavers);
            },
            || stack.start_at_root(lanes & is_fresh),
        );
        builder.if_then(alone.get().any(), || {
            let walk = Walk { tree, ray, t_max: *t_max, stack };
            let read = |_, address| read(address, 0);
            stopped.set(stopped.get() | walk.run(alone.get(), read, |visit| self.meet(visit)));
        });
        stopped.get()
    }

    /// Tests a primitive, and gives the lanes that stop at it.
    fn meet(&self, visit: &Visit<'b>) -> Bool<'b> {
        let builder = visit.lanes.0;
        let [first, corners @ ..] = visit.quads;
        let corners = corners.map(point);
        let is_box = has(first[0], slot::IS_BOX);
        let passage = pass_triangle(visit.lanes & !is_box, corners, &self.ray, &self.shear);
        let is_met = Var::new(passage.is_inside);
        let at_boxes = visit.lanes & is_box;
        builder.if_then(at_boxes.any(), || {
            let passes = passes_box([corners[0], corners[1]], &self.ray, self.t_max.get());
            is_met.set(is_met.get() | (at_boxes & passes));
        });
        let stops = Var::new(builder.bool(false));
        builder.if_then(is_met.get().any(), || {
            let mut meeting = passage.meeting();
            meeting.is_front = meeting.is_front ^ has(self.own_flags, slot::IS_FLIPPED);
            let is_on_ray =
                meeting.distance.gt(self.ray.t_min) & meeting.distance.lt(self.t_max.get());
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
        self.t_max.set(lanes.select(meeting.distance, self.t_max.get()));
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

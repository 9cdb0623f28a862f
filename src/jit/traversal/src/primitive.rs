//! Where a ray meets a triangle or a box.
//!
//! A triangle's vertices are sheared so that the ray is the z axis, as Woop, Benthin and Wald describe in
//! "Watertight Ray/Triangle Intersection". Both triangles of an edge then find the same value for it, with
//! opposite signs. A ray exactly on an edge or a vertex counts as moved aside, so it meets just one triangle.

use cranepipe_ir::ray::Vector;
use cranepipe_ir::{Bool, Float, Var};

use crate::ray::Ray;

/// The rows of the shear.
#[derive(Clone, Copy)]
pub struct Shear<'b> {
    rows: [Vector<'b>; 3],
    /// Whether it turns clockwise into anticlockwise.
    mirrors: Bool<'b>,
}

impl<'b> Shear<'b> {
    pub fn new(ray: &Ray<'b>) -> Self {
        let builder = ray.t_min.0;
        let [x, y, z] = ray.direction.map(Float::abs);
        let is_x = x.ge(y) & x.ge(z);
        let is_y = !is_x & y.ge(z);
        let is_main = [is_x, is_y, !is_x & !is_y];
        // The component that comes this many after the largest.
        let after_main = |vector: Vector<'b>, steps: usize| {
            is_x.select(
                vector[steps],
                is_y.select(vector[(steps + 1) % 3], vector[(steps + 2) % 3]),
            )
        };
        let scale = after_main(ray.inverse, 0);
        let across = |steps: usize| {
            let slope = -(after_main(ray.direction, steps) * scale);
            let kept = |axis: usize| is_main[(axis + 3 - steps) % 3].select(builder.f32(1.0), 0.0);
            [0, 1, 2].map(|axis| is_main[axis].select(slope, kept(axis)))
        };
        let along = is_main.map(|is_main| is_main.select(scale, 0.0));
        Self { rows: [across(1), across(2), along], mirrors: scale.lt(0.0) }
    }

    fn apply(&self, ray: &Ray<'b>, vertex: Vector<'b>) -> Vector<'b> {
        let [x, y, z] = [0, 1, 2].map(|axis| vertex[axis] - ray.origin[axis]);
        self.rows.map(|row| x.mul_add(row[0], y.mul_add(row[1], z * row[2])))
    }
}

/// How a ray's line passes a triangle.
pub struct Passage<'b> {
    pub is_inside: Bool<'b>,
    /// Each vertex's weight, times twice the area.
    weights: [Float<'b>; 3],
    depths: [Float<'b>; 3],
    mirrors: Bool<'b>,
}

pub struct Meeting<'b> {
    pub distance: Float<'b>,
    pub barycentrics: [Float<'b>; 2],
    pub is_front: Bool<'b>,
}

/// `is_inside` is false outside `lanes`.
pub fn pass_triangle<'b>(
    lanes: Bool<'b>,
    vertices: [Vector<'b>; 3],
    ray: &Ray<'b>,
    shear: &Shear<'b>,
) -> Passage<'b> {
    let [a, b, c] = vertices.map(|vertex| shear.apply(ray, vertex));
    let edges = [(b, c), (c, a), (a, b)];
    let agree = |[u, v, w]: [Float<'b>; 3]| {
        (u.gt(0.0) & v.gt(0.0) & w.gt(0.0)) | (u.lt(0.0) & v.lt(0.0) & w.lt(0.0))
    };
    // Rounding the products can make a weight zero, but cannot give it the wrong sign.
    let rough = edges.map(|(from, to)| from[0] * to[1] - from[1] * to[0]);
    let weights = rough.map(Var::new);
    let is_inside = Var::new(agree(rough));
    let is_close = rough[0].eq(0.0) | rough[1].eq(0.0) | rough[2].eq(0.0);
    lanes.0.if_then((lanes & is_close).any(), || {
        let sides = [0, 1, 2].map(|edge| {
            let (from, to) = edges[edge];
            let lost = |left: Float<'b>, right| left.mul_add(right, -(left * right));
            let unless_zero = |value: Float<'b>, next| value.eq(0.0).select(next, value);
            let weight = unless_zero(rough[edge], lost(from[0], to[1]) - lost(from[1], to[0]));
            weights[edge].set(weight);
            // The sign for a ray that is moved a little along x, and far less along y.
            unless_zero(weight, unless_zero(from[1] - to[1], to[0] - from[0]))
        });
        is_inside.set(agree(sides));
    });
    Passage {
        is_inside: lanes & is_inside.get(),
        weights: weights.map(Var::get),
        depths: [a[2], b[2], c[2]],
        mirrors: shear.mirrors,
    }
}

impl<'b> Passage<'b> {
    /// The distance is a NaN for a triangle that is seen edge on.
    pub fn meeting(&self) -> Meeting<'b> {
        let [first, second, third] = self.weights;
        let area = first + second + third;
        let [u, v] = [second / area, third / area];
        let [a, b, c] = self.depths;
        Meeting {
            distance: u.mul_add(b - a, v.mul_add(c - a, a)),
            barycentrics: [u, v],
            is_front: area.lt(0.0) ^ self.mirrors,
        }
    }
}

pub fn passes_box<'b>(corners: [Vector<'b>; 2], ray: &Ray<'b>, t_max: Float<'b>) -> Bool<'b> {
    let [low, high] = corners.map(|corner| ray.crossings(corner));
    let span = |axis: usize| [low[axis][0].min(high[axis][0]), low[axis][1].max(high[axis][1])];
    ray.passes([0, 1, 2].map(span), t_max)
}

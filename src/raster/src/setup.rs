//! Works out a primitive's edge functions, and how values vary across it.

use cranepipe_abi::{Setup, TILE_SIZE, Vertex};

use crate::binner::doubled_area;
use crate::bins::Kind;
use crate::{Bins, PIXEL, Primitive, RasterState};

/// A function of a point in subpixels that is negative outside a primitive. The default admits all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Edge {
    pub slope: [i32; 2],
    through: [i32; 2],
    /// Excludes the points on an edge, unless it is a top or a left one.
    bias: i32,
}

impl Edge {
    /// The inside is to the right, so that it is that of a clockwise outline.
    #[inline(always)]
    pub fn between(from: [i32; 2], to: [i32; 2]) -> Self {
        let slope = [from[1] - to[1], to[0] - from[0]];
        let is_top_or_left = slope[0] + i32::from(slope[1] > 0) > 0;
        Self { slope, through: from, bias: i32::from(is_top_or_left) - 1 }
    }

    #[inline(always)]
    pub fn at(&self, point: [i32; 2]) -> i64 {
        let part =
            |axis: usize| i64::from(self.slope[axis]) * i64::from(point[axis] - self.through[axis]);
        part(0) + part(1) + i64::from(self.bias)
    }

    pub fn admits_tile(&self, origin: [i32; 2]) -> bool {
        let innermost =
            |axis: usize| origin[axis] + if self.slope[axis] > 0 { TILE_SIZE as i32 } else { 0 };
        self.at([innermost(0) * PIXEL, innermost(1) * PIXEL]) >= 0
    }
}

/// The gradients of the second and third corners' weights, per pixel.
#[inline(always)]
pub(crate) fn weight_gradients(corners @ [a, b, c]: [[i32; 2]; 3]) -> [[f32; 2]; 2] {
    let scale = PIXEL as f32 / doubled_area(corners) as f32;
    let slope = |subpixels: i32| subpixels as f32 * scale;
    [[slope(c[1] - a[1]), slope(a[0] - c[0])], [slope(a[1] - b[1]), slope(b[0] - a[0])]]
}

impl Bins {
    #[inline(always)]
    pub(crate) fn corners(&self, triangle: &Primitive) -> [&Vertex; 3] {
        let [a, b, c] = triangle.vertices;
        [&self.vertices[a as usize], &self.vertices[b as usize], &self.vertices[c as usize]]
    }

    #[inline(always)]
    pub(crate) fn triangle_edges(&self, triangle: &Primitive) -> [Edge; 3] {
        let [a, b, c] = self.corners(triangle);
        let (a, b, c) = (a.position, b.position, c.position);
        [Edge::between(a, b), Edge::between(b, c), Edge::between(c, a)]
    }

    /// The long sides of a line or a point, and then its ends.
    pub(crate) fn shape_edges(&self, primitive: &Primitive) -> [Edge; 4] {
        let [a, b, c, d] = self.shape(primitive.vertices[2]).outline();
        [Edge::between(a, b), Edge::between(c, d), Edge::between(b, c), Edge::between(d, a)]
    }

    /// Edges that nothing of the primitive lies outside.
    pub(crate) fn outline(&self, primitive: &Primitive) -> [Edge; 3] {
        if primitive.kind == Kind::Triangle {
            return self.triangle_edges(primitive);
        }
        let [one_side, other_side, ..] = self.shape_edges(primitive);
        [one_side, other_side, Edge::default()]
    }

    #[inline(always)]
    pub(crate) fn triangle_setup(
        &self,
        triangle: &Primitive,
        state: &RasterState,
        tile: [i32; 2],
    ) -> Setup {
        let corners @ [a, b, c] = self.corners(triangle);
        let gradients = weight_gradients([a.position, b.position, c.position]);
        let mut setup = interpolation(triangle, corners, gradients, state, tile);
        if let Some(bias) = &state.depth_bias {
            setup.depth += bias.of(setup.depth_gradient, [a.depth, b.depth, c.depth]);
        }
        setup
    }

    /// Nothing varies towards the third vertex, since it is the first again.
    pub(crate) fn shape_setup(
        &self,
        primitive: &Primitive,
        state: &RasterState,
        tile: [i32; 2],
    ) -> Setup {
        let [start, end, _] = self.corners(primitive);
        let shape = self.shape(primitive.vertices[2]);
        let setup =
            interpolation(primitive, [start, end, start], shape.linear_gradients, state, tile);
        Setup { depth: setup.depth + shape.depth_bias, line_size: shape.line_size, ..setup }
    }
}

#[inline(always)]
fn interpolation(
    primitive: &Primitive,
    [a, b, c]: [&Vertex; 3],
    gradients @ [second, third]: [[f32; 2]; 2],
    state: &RasterState,
    tile: [i32; 2],
) -> Setup {
    let origin =
        |axis: usize| (tile[axis] * PIXEL + PIXEL / 2 - a.position[axis]) as f32 / PIXEL as f32;
    let gradient_of = |to_second: f32, to_third: f32| {
        [second[0] * to_second + third[0] * to_third, second[1] * to_second + third[1] * to_third]
    };
    let ratios = [b.inverse_w / a.inverse_w, c.inverse_w / a.inverse_w];
    let address = |vertex: &Vertex| std::ptr::from_ref(vertex) as u64;
    Setup {
        origin: [origin(0), origin(1)],
        inverse_w_gradient: gradient_of(ratios[0] - 1.0, ratios[1] - 1.0),
        perspective_gradients: [
            [second[0] * ratios[0], second[1] * ratios[0]],
            [third[0] * ratios[1], third[1] * ratios[1]],
        ],
        linear_gradients: gradients,
        depth: a.depth,
        depth_gradient: gradient_of(b.depth - a.depth, c.depth - a.depth),
        inverse_w: a.inverse_w,
        depth_range: state.viewports[usize::from(primitive.viewport)].depth_range,
        line_size: [0.0; 2],
        is_back_facing: primitive.is_back_facing.into(),
        primitive_id: primitive.id,
        vertices: [address(a), address(b), address(c)],
    }
}

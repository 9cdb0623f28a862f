//! Works out a primitive's edge functions, and how values vary across it.

use cranepipe_abi::{SUBPIXEL_BITS, Setup, TILE_SIZE, Vertex};

use crate::binner::doubled_area;
use crate::bins::Kind;
use crate::{BATCH, Bins, PIXEL, Primitive, RasterState};

/// An edge function changes by less than this across a tile, so larger values need only their sign.
const EDGE_LIMIT: i64 = 1 << 30;

/// A function of a point in subpixels that is negative outside a primitive. The default admits all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Edge {
    slope: [i32; 2],
    through: [i32; 2],
    /// Excludes the points on an edge, unless it is a top or a left one.
    bias: i32,
}

/// An edge as a function of a pixel's position in a tile, which has the exact function's sign.
#[derive(Clone, Copy, Default)]
pub(crate) struct TileEdge {
    pub slope: [i32; 2],
    pub at_origin: i32,
    /// The low bits that `at_origin` lacks, which matter away from a pixel's centre.
    pub fraction: i32,
}

impl Edge {
    /// The inside is to the right, so that it is that of a clockwise outline.
    #[inline(always)]
    fn between(from: [i32; 2], to: [i32; 2]) -> Self {
        let slope = [from[1] - to[1], to[0] - from[0]];
        let is_top_or_left = slope[0] + i32::from(slope[1] > 0) > 0;
        Self { slope, through: from, bias: i32::from(is_top_or_left) - 1 }
    }

    #[inline(always)]
    fn at(&self, [x, y]: [i32; 2]) -> i64 {
        i64::from(self.slope[0]) * i64::from(x - self.through[0])
            + i64::from(self.slope[1]) * i64::from(y - self.through[1])
            + i64::from(self.bias)
    }

    pub fn admits_tile(&self, origin: [i32; 2]) -> bool {
        let innermost =
            |axis: usize| origin[axis] + if self.slope[axis] > 0 { TILE_SIZE as i32 } else { 0 };
        self.at([innermost(0) * PIXEL, innermost(1) * PIXEL]) >= 0
    }

    #[inline(always)]
    pub fn in_tile(&self, tile: [i32; 2]) -> TileEdge {
        self.with_origin(self.at(first_centre(tile)))
    }

    /// As [`Self::in_tile`], moved outwards by `reach` subpixels along both axes, and with no tie-break.
    pub fn moved_in_tile(&self, tile: [i32; 2], reach: i32) -> TileEdge {
        let steepness = i64::from(self.slope[0]).abs() + i64::from(self.slope[1]).abs();
        let unbiased = self.at(first_centre(tile)) - i64::from(self.bias);
        self.with_origin(unbiased + steepness * i64::from(reach))
    }

    #[inline(always)]
    fn with_origin(&self, exact: i64) -> TileEdge {
        let at_origin = (exact >> SUBPIXEL_BITS).clamp(-EDGE_LIMIT, EDGE_LIMIT) as i32;
        TileEdge { slope: self.slope, at_origin, fraction: exact as i32 & (PIXEL - 1) }
    }
}

#[inline(always)]
fn first_centre(tile: [i32; 2]) -> [i32; 2] {
    [tile[0] * PIXEL + PIXEL / 2, tile[1] * PIXEL + PIXEL / 2]
}

#[inline(always)]
fn triangle_edges([a, b, c]: [[i32; 2]; 3]) -> [Edge; 3] {
    [Edge::between(a, b), Edge::between(b, c), Edge::between(c, a)]
}

/// The gradients of the second and third corners' weights, per pixel.
#[inline(always)]
pub(crate) fn weight_gradients(corners @ [a, b, c]: [[i32; 2]; 3]) -> [[f32; 2]; 2] {
    let scale = PIXEL as f32 / doubled_area(corners) as f32;
    let slope = |subpixels: i32| subpixels as f32 * scale;
    [[slope(c[1] - a[1]), slope(a[0] - c[0])], [slope(a[1] - b[1]), slope(b[0] - a[0])]]
}

/// The sixteen floats that a [`Setup`] starts with, in its order.
type Planes = [f32; 16];

#[inline(always)]
fn planes([a, b, c]: [Vertex; 3], [second, third]: [[f32; 2]; 2], tile: [i32; 2]) -> Planes {
    let origin = |axis: usize| (first_centre(tile)[axis] - a.position[axis]) as f32 / PIXEL as f32;
    let slope = |axis: usize, steps: [f32; 2]| second[axis] * steps[0] + third[axis] * steps[1];
    let ratios = [b.inverse_w / a.inverse_w, c.inverse_w / a.inverse_w];
    let w_steps = [ratios[0] - 1.0, ratios[1] - 1.0];
    let depth_steps = [b.depth - a.depth, c.depth - a.depth];
    bytemuck::cast([
        [origin(0), origin(1), slope(0, w_steps), slope(1, w_steps)],
        [second[0] * ratios[0], second[1] * ratios[0], third[0] * ratios[1], third[1] * ratios[1]],
        [second[0], second[1], third[0], third[1]],
        [a.depth, slope(0, depth_steps), slope(1, depth_steps), a.inverse_w],
    ])
}

impl Bins {
    /// The long sides of a line or a point, and then its ends.
    pub(crate) fn shape_edges(&self, primitive: &Primitive) -> [Edge; 4] {
        let [a, b, c, d] = self.shape(primitive.vertices[2]).outline();
        [Edge::between(a, b), Edge::between(c, d), Edge::between(b, c), Edge::between(d, a)]
    }

    /// Edges that nothing of the primitive lies outside.
    pub(crate) fn outline(&self, primitive: &Primitive) -> [Edge; 3] {
        if primitive.kind == Kind::Triangle {
            return triangle_edges(
                primitive.vertices.map(|place| self.vertices[place as usize].position),
            );
        }
        let [one_side, other_side, ..] = self.shape_edges(primitive);
        [one_side, other_side, Edge::default()]
    }

    /// What [`Triangles`] works out for a batch.
    pub(crate) fn triangle_setup(
        &self,
        triangle: &Primitive,
        state: &RasterState,
        tile: [i32; 2],
    ) -> Setup {
        let corners = triangle.vertices.map(|place| self.vertices[place as usize]);
        let planes = planes(corners, weight_gradients(corners.map(|corner| corner.position)), tile);
        let mut setup = self.setup(triangle, triangle.vertices, planes, state);
        if let Some(bias) = &state.depth_bias {
            setup.depth += bias.of(setup.depth_gradient, corners.map(|corner| corner.depth));
        }
        setup
    }

    /// A line or a point is set up as a triangle whose third vertex is its first again, so that the
    /// third weight has no effect on what is interpolated.
    pub(crate) fn shape_setup(
        &self,
        primitive: &Primitive,
        state: &RasterState,
        tile: [i32; 2],
    ) -> Setup {
        let [start, end, shape] = primitive.vertices;
        let places = [start, end, start];
        let shape = self.shape(shape);
        let planes =
            planes(places.map(|place| self.vertices[place as usize]), shape.linear_gradients, tile);
        let setup = self.setup(primitive, places, planes, state);
        Setup { depth: setup.depth + shape.depth_bias, line_size: shape.line_size, ..setup }
    }

    #[inline(always)]
    fn setup(
        &self,
        primitive: &Primitive,
        [a, b, c]: [u32; 3],
        planes: Planes,
        state: &RasterState,
    ) -> Setup {
        let address = |place: u32| self.vertices.as_ptr().wrapping_add(place as usize) as u64;
        Setup {
            origin: [planes[0], planes[1]],
            inverse_w_gradient: [planes[2], planes[3]],
            perspective_gradients: [[planes[4], planes[5]], [planes[6], planes[7]]],
            linear_gradients: [[planes[8], planes[9]], [planes[10], planes[11]]],
            depth: planes[12],
            depth_gradient: [planes[13], planes[14]],
            inverse_w: planes[15],
            depth_range: state.viewports[usize::from(primitive.viewport)].depth_range,
            line_size: [0.0; 2],
            is_back_facing: primitive.is_back_facing.into(),
            primitive_id: primitive.id,
            vertices: [address(a), address(b), address(c)],
        }
    }
}

/// Sets up several triangles at once. Each row has a place for each, so that the compiler turns the
/// arithmetic into vector code.
#[repr(align(64))]
#[derive(Default)]
pub(crate) struct Triangles {
    /// The words of each corner's [`Vertex`].
    corners: [[[u32; BATCH]; 4]; 3],
    /// The words of each [`TileEdge`].
    edges: [[[i32; BATCH]; 4]; 3],
    planes: [[f32; BATCH]; 16],
}

impl Triangles {
    #[inline(always)]
    pub fn load(&mut self, index: usize, bins: &Bins, triangle: &Primitive) {
        for corner in 0..3 {
            let words: [u32; 4] = bytemuck::cast(bins.vertices[triangle.vertices[corner] as usize]);
            let [x, y, depth, inverse_w] = &mut self.corners[corner];
            [x[index], y[index], depth[index], inverse_w[index]] = words;
        }
    }

    #[inline(always)]
    fn corner(&self, corner: usize, index: usize) -> Vertex {
        let [x, y, depth, inverse_w] = &self.corners[corner];
        Vertex {
            position: [x[index] as i32, y[index] as i32],
            depth: f32::from_bits(depth[index]),
            inverse_w: f32::from_bits(inverse_w[index]),
        }
    }

    #[inline(always)]
    pub fn set_up(&mut self, tile: [i32; 2]) {
        for edge in 0..3 {
            for index in 0..BATCH {
                let [from, to] = [self.corner(edge, index), self.corner((edge + 1) % 3, index)];
                let found = Edge::between(from.position, to.position).in_tile(tile);
                let [x, y, at_origin, fraction] = &mut self.edges[edge];
                [x[index], y[index]] = found.slope;
                at_origin[index] = found.at_origin;
                fraction[index] = found.fraction;
            }
        }
        for index in 0..BATCH {
            let corners @ [a, b, c] =
                [self.corner(0, index), self.corner(1, index), self.corner(2, index)];
            let planes =
                planes(corners, weight_gradients([a.position, b.position, c.position]), tile);
            for (row, word) in self.planes.iter_mut().zip(&planes) {
                row[index] = *word;
            }
        }
    }

    #[inline(always)]
    pub fn edges(&self, index: usize) -> [TileEdge; 3] {
        let edge = |[x, y, at_origin, fraction]: &[[i32; BATCH]; 4]| TileEdge {
            slope: [x[index], y[index]],
            at_origin: at_origin[index],
            fraction: fraction[index],
        };
        [edge(&self.edges[0]), edge(&self.edges[1]), edge(&self.edges[2])]
    }

    #[inline(always)]
    pub fn setup(
        &self,
        index: usize,
        bins: &Bins,
        triangle: &Primitive,
        state: &RasterState,
    ) -> Setup {
        let mut planes = Planes::default();
        for (word, row) in planes.iter_mut().zip(&self.planes) {
            *word = row[index];
        }
        if let Some(bias) = &state.depth_bias {
            let depth = |corner| self.corner(corner, index).depth;
            let [.., at_first, x_slope, y_slope, _] = &mut planes;
            *at_first += bias.of([*x_slope, *y_slope], [depth(0), depth(1), depth(2)]);
        }
        bins.setup(triangle, triangle.vertices, planes, state)
    }
}

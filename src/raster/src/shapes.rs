//! Gives lines and points the parallelograms that they cover.

use bytemuck::{Pod, Zeroable};
use cranepipe_abi::{SUBPIXEL_BITS, Vertex};

use crate::binner::{Destination, doubled_area, pixels_between};
use crate::bins::Kind;
use crate::lanes::prefetch;
use crate::{BATCH, Binner, Bins, LineMode, PIXEL, POINT_SIZE_RANGE, Rect};

/// A parallelogram, kept among the vertices.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(crate) struct Shape {
    /// Three corners in subpixels, clockwise, starting along the line.
    pub corners: [[i32; 2]; 3],
    /// Those of a line's or a point's [`cranepipe_abi::Setup`].
    pub linear_gradients: [[f32; 2]; 2],
    pub line_size: [f32; 2],
    /// The distance along the strip at the centre of the pixel that holds the first corner.
    pub stipple_distance: f32,
    pub stipple_gradient: [f32; 2],
    pub depth_bias: f32,
}

/// What the edges and the corners of a polygon take from it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Face {
    pub is_back_facing: bool,
    pub depth_bias: f32,
}

/// The sample margin of a line that tests only the pixel's centre.
const CENTRE_MARGIN: i32 = PIXEL / 2;
const SHAPE_SIZE: usize = size_of::<Shape>() / size_of::<Vertex>();

impl Shape {
    pub fn outline(&self) -> [[i32; 2]; 4] {
        let [a, b, c] = self.corners;
        [a, b, c, [0, 1].map(|axis| a[axis] + c[axis] - b[axis])]
    }

    fn bounds(&self, sample_margin: i32) -> Rect {
        let [a, b, c, d] = self.outline();
        let low = |axis: usize| a[axis].min(b[axis]).min(c[axis]).min(d[axis]);
        let high = |axis: usize| a[axis].max(b[axis]).max(c[axis]).max(d[axis]);
        pixels_between([low(0), low(1)], [high(0), high(1)], sample_margin)
    }

    pub fn stipple_origin(&self) -> [i32; 2] {
        self.corners[0].map(|subpixels| subpixels >> SUBPIXEL_BITS)
    }

    /// The band from `start` to `end` that reaches `reach` to either side.
    fn band(start: [i32; 2], end: [i32; 2], reach: [i32; 2]) -> Self {
        let beside =
            |point: [i32; 2], side: i32| [point[0] + side * reach[0], point[1] + side * reach[1]];
        let corners = |side: i32| [beside(start, -side), beside(end, -side), beside(end, side)];
        Self {
            corners: corners(if doubled_area(corners(1)) > 0.0 { 1 } else { -1 }),
            ..Self::default()
        }
    }
}

impl Bins {
    pub(crate) fn shape(&self, place: u32) -> &Shape {
        &bytemuck::cast_slice(&self.vertices[place as usize..][..SHAPE_SIZE])[0]
    }

    /// Adds to [`Self::prefetch`] the end of the shape, which may be in another cache line.
    #[inline(always)]
    pub(crate) fn prefetch_shape(&self, places: &[u32], next: usize) {
        if let Some(&place) = places.get(next + BATCH) {
            let shape = self.primitives[place as usize].vertices[2] as usize;
            prefetch(self.vertices.as_ptr().wrapping_add(shape + SHAPE_SIZE - 1));
        }
    }
}

fn to_subpixels(pixels: f32) -> i32 {
    (pixels * PIXEL as f32).round_ties_even() as i32
}

fn to_pixels(subpixels: i32) -> f32 {
    subpixels as f32 / PIXEL as f32
}

/// Where a Bresenham line that starts or ends at `point` does so along its major axis, as a boundary
/// between pixels: it draws a pixel when it leaves the diamond around that pixel's centre.
fn diamond_boundary(point: [i32; 2], major: usize, is_rising: bool) -> i32 {
    let [x, y] = point.map(|subpixels| (subpixels & (PIXEL - 1)) - PIXEL / 2);
    // On the diamond's edge, the point counts as if it were slightly to the left.
    if x.abs() + y.abs() < PIXEL / 2 + i32::from(x > 0) {
        (point[major] >> SUBPIXEL_BITS) + i32::from(!is_rising)
    } else {
        (point[major] + PIXEL / 2 - 1) >> SUBPIXEL_BITS
    }
}

impl Binner<'_> {
    pub(crate) fn add_point(
        &mut self,
        place: u32,
        size: f32,
        face: Option<Face>,
        destination: Destination,
    ) {
        let [smallest, largest] = POINT_SIZE_RANGE;
        let size = if size > smallest { size.min(largest) } else { smallest };
        let [x, y] = self.position(place);
        let half = to_subpixels(size / 2.0);
        let shape = Shape {
            linear_gradients: [[size.recip(), 0.0], [0.0, size.recip()]],
            ..Shape::band([x - half, y], [x + half, y], [0, half])
        };
        let bounds = shape.bounds(self.state.samples.margin);
        self.add_shape(Kind::Point, [place; 2], shape, bounds, face, destination);
    }

    pub(crate) fn add_line(
        &mut self,
        mut places: [u32; 2],
        face: Option<Face>,
        destination: Destination,
    ) {
        let [start, end] = places.map(|place| self.position(place));
        if start == end {
            return;
        }
        let (mut shape, bounds) = match self.state.line_mode {
            LineMode::Bresenham => self.bresenham_line(start, end),
            _ => self.rectangular_line(start, end),
        };
        if self.state.provoking_vertex_last {
            places.reverse();
            shape.linear_gradients[0] = shape.linear_gradients[0].map(|slope| -slope);
        }
        self.add_shape(Kind::Line, places, shape, bounds, face, destination);
    }

    fn rectangular_line(&mut self, start: [i32; 2], end: [i32; 2]) -> (Shape, Rect) {
        let step = [0, 1].map(|axis| to_pixels(end[axis] - start[axis]));
        let length = (step[0] * step[0] + step[1] * step[1]).sqrt();
        let along = step.map(|distance| distance / length);
        let across = [-along[1], along[0]];
        let is_smooth = self.state.line_mode == LineMode::Smooth;
        // A smooth line fades out over the half pixel around it.
        let fringe = if is_smooth { 0.5 } else { 0.0 };
        let half_width = self.state.line_width / 2.0;
        let extended = |point: [i32; 2], by: f32| {
            [0, 1].map(|axis| point[axis] + to_subpixels(along[axis] * by))
        };
        let reach = across.map(|direction| to_subpixels(direction * (half_width + fringe)));
        let mut shape = Shape::band(extended(start, -fringe), extended(end, fringe), reach);
        shape.linear_gradients = [along.map(|direction| direction / length), across];
        shape.line_size = [length, half_width];
        self.stipple(&mut shape, start, along, length);
        (shape, shape.bounds(if is_smooth { CENTRE_MARGIN } else { self.state.samples.margin }))
    }

    /// The band gives the long sides, and the bounds give the ends.
    fn bresenham_line(&mut self, start: [i32; 2], end: [i32; 2]) -> (Shape, Rect) {
        let step = [0, 1].map(|axis| to_pixels(end[axis] - start[axis]));
        let major = usize::from(step[0].abs() < step[1].abs());
        let minor = 1 - major;
        let is_rising = step[major] > 0.0;
        let width = (self.state.line_width.round() as i32).max(1);
        let mut reach = [0; 2];
        let mut along = [0.0; 2];
        reach[minor] = width * PIXEL / 2;
        along[major] = step[major].signum();
        let mut shape = Shape::band(start, end, reach);
        shape.linear_gradients[0] = match width {
            1 => step.map(|distance| distance / (step[0] * step[0] + step[1] * step[1])),
            _ => along.map(|direction| direction / step[major].abs()),
        };
        let [first, last] = [start, end].map(|mut point| {
            point[minor] -= (width - 1) * PIXEL / 2;
            diamond_boundary(point, major, is_rising)
        });
        let mut bounds = shape.bounds(CENTRE_MARGIN);
        (bounds.start[major], bounds.end[major]) =
            if is_rising { (first, last) } else { (last, first) };
        // The first and last pixels may lie a little beyond the end points.
        bounds.start[minor] -= 1;
        bounds.end[minor] += 1;
        self.stipple(&mut shape, [first * PIXEL; 2], along, (last - first).abs() as f32);
        (shape, bounds)
    }

    fn stipple(&mut self, shape: &mut Shape, start: [i32; 2], along: [f32; 2], length: f32) {
        let Some(stipple) = self.state.stipple else { return };
        let origin = shape.stipple_origin();
        let part =
            |axis: usize| along[axis] * to_pixels(origin[axis] * PIXEL + PIXEL / 2 - start[axis]);
        shape.stipple_distance = self.stipple_distance + part(0) + part(1);
        shape.stipple_gradient = along;
        self.stipple_distance =
            (self.stipple_distance + length) % (u16::BITS as f32 * stipple.factor);
    }

    fn add_shape(
        &mut self,
        kind: Kind,
        [first, second]: [u32; 2],
        mut shape: Shape,
        bounds: Rect,
        face: Option<Face>,
        destination: Destination,
    ) {
        let viewport = self.viewport(destination);
        let scissor = if kind == Kind::Point { viewport.scissor } else { viewport.inner_scissor };
        let bounds = bounds.intersection(scissor);
        if bounds.is_empty() || doubled_area(shape.corners) <= 0.0 {
            return;
        }
        let face = face.unwrap_or_default();
        shape.depth_bias = face.depth_bias;
        let place = self.bins.vertices.len() as u32;
        self.bins.vertices.extend_from_slice(bytemuck::cast_slice(&[shape]));
        self.add(kind, [first, second, place], face.is_back_facing, bounds, destination);
    }
}

//! Clips a primitive in homogeneous coordinates, and makes new vertices for what is left.

use cranepipe_abi::{GUARD_BAND, MAX_CLIP_DISTANCES, Projection, Vertex, outcode};
use smallvec::SmallVec;

use crate::binner::{Destination, doubled_area};
use crate::setup::weight_gradients;
use crate::shapes::Face;
use crate::{Binner, PIXEL, PolygonMode, Variation};

/// The nearest to the eye that a vertex may be when no near plane keeps it away.
const SMALLEST_W: f64 = 1e-30;

#[derive(Clone, Copy)]
struct Corner {
    position: [f64; 4],
    /// The share of each of the primitive's own vertices.
    weights: [f64; 3],
}

type Polygon = SmallVec<[Corner; 12]>;

/// A boundary, as a function of a corner that is negative outside it.
#[derive(Clone, Copy)]
enum Plane {
    Fixed([f64; 4], f64),
    /// A clip distance, at each of the primitive's own vertices.
    Shaded([f64; 3]),
}

impl Plane {
    fn distance(&self, corner: &Corner) -> f64 {
        let dot =
            |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(a, b)| a * b).sum::<f64>();
        match self {
            Self::Fixed(normal, offset) => dot(normal, &corner.position) + offset,
            Self::Shaded(distances) => dot(distances, &corner.weights),
        }
    }

    /// Always measured from the inside, so that neighbours find the same point on a shared edge.
    fn crossing(&self, inside: &Corner, outside: &Corner) -> Corner {
        let near = self.distance(inside);
        let far = self.distance(outside);
        let share = near / (near - far);
        let mix = |from: f64, to: f64| from + (to - from) * share;
        Corner {
            position: std::array::from_fn(|axis| {
                mix(inside.position[axis], outside.position[axis])
            }),
            weights: std::array::from_fn(|vertex| {
                mix(inside.weights[vertex], outside.weights[vertex])
            }),
        }
    }

    fn cut(&self, polygon: &mut Polygon, is_closed: bool) {
        let is_inside = |corner: &Corner| self.distance(corner) >= 0.0;
        if polygon.iter().all(is_inside) {
            return;
        }
        let mut kept = Polygon::new();
        for (index, corner) in polygon.iter().enumerate() {
            if is_inside(corner) {
                kept.push(*corner);
            }
            match polygon.get(index + 1).or(polygon.first().filter(|_| is_closed)) {
                Some(next) if is_inside(corner) && !is_inside(next) => {
                    kept.push(self.crossing(corner, next))
                }
                Some(next) if !is_inside(corner) && is_inside(next) => {
                    kept.push(self.crossing(next, corner))
                }
                _ => {}
            }
        }
        *polygon = kept;
    }
}

impl Binner<'_> {
    /// `outside` has each outcode bit that any of the `vertices` has.
    pub(crate) fn clip(
        &mut self,
        vertices: &[u32],
        provoking: u32,
        outside: u32,
        destination: Destination,
    ) {
        let corners = vertices.iter().enumerate().map(|(index, &vertex)| Corner {
            position: [0, 1, 2, 3]
                .map(|axis| self.shaded.output(vertex, |group| &group.position[axis]).into()),
            weights: [0, 1, 2].map(|other| f64::from(other == index)),
        });
        let own: Polygon = corners.collect();
        if !own.iter().flat_map(|corner| corner.position).all(f64::is_finite) {
            return;
        }
        let projection = &self.viewport(destination).projection;
        let is_filled = vertices.len() == 3 && self.state.polygon_mode == PolygonMode::Fill;
        let mut polygon = own.clone();
        for plane in self.planes(vertices, outside, projection, is_filled) {
            plane.cut(&mut polygon, vertices.len() == 3);
        }
        if polygon.len() < vertices.len() {
            return;
        }
        self.unclipped += 1;
        let places: SmallVec<[u32; 12]> = polygon
            .iter()
            .map(|corner| self.new_vertex(corner, &own, vertices, provoking, projection))
            .collect();
        match vertices.len() {
            1 => self.add_point(places[0], self.point_size(provoking), None, destination),
            2 => self.add_line([places[0], places[1]], None, destination),
            _ => self.add_polygon(&places, &polygon, vertices, destination),
        }
    }

    fn planes(
        &self,
        vertices: &[u32],
        outside: u32,
        projection: &Projection,
        is_filled: bool,
    ) -> SmallVec<[Plane; 12]> {
        let mut planes = SmallVec::new();
        let mut keep_between = |axis: usize, scale: f32, low: f32, high: f32| {
            for (sign, limit) in [(1.0, -low), (-1.0, high)] {
                let mut normal = [0.0, 0.0, 0.0, f64::from(limit)];
                normal[axis] = sign * f64::from(scale);
                planes.push(Plane::Fixed(normal, 0.0));
            }
        };
        if self.state.clips_depth {
            keep_between(2, 1.0, projection.near, 1.0);
        }
        for axis in 0..2 {
            if !is_filled {
                keep_between(axis, 1.0, -1.0, 1.0);
            }
            let [low, high] =
                GUARD_BAND.map(|limit| limit * PIXEL as f32 - projection.offset[axis]);
            keep_between(axis, projection.scale[axis], low, high);
        }
        planes.push(Plane::Fixed([0.0, 0.0, 0.0, 1.0], -SMALLEST_W));
        for index in (0..MAX_CLIP_DISTANCES)
            .filter(|index| outside & outcode::FIRST_CLIP_DISTANCE << index != 0)
        {
            let distance =
                |&vertex| self.shaded.output(vertex, |group| &group.clip_distances[index]).into();
            planes.push(Plane::Shaded(
                [0, 1, 2].map(|corner| vertices.get(corner).map_or(0.0, distance)),
            ));
        }
        planes
    }

    fn new_vertex(
        &mut self,
        corner: &Corner,
        own: &[Corner],
        vertices: &[u32],
        provoking: u32,
        projection: &Projection,
    ) -> u32 {
        let place_of = |vertex: u32| (self.shaded.first + vertex * self.stride) as usize;
        let place = self.bins.vertices.len();
        let stride = self.stride as usize;
        self.bins.vertices.extend_from_within(place_of(provoking)..place_of(provoking) + stride);
        self.bins.vertices[place] = project(corner.position, projection, self.state.clips_depth);
        let screen_weight = |index: usize| {
            own.get(index)
                .map_or(0.0, |own| corner.weights[index] * own.position[3] / corner.position[3])
        };
        let screen_weights = [0, 1, 2].map(screen_weight);
        let words: &mut [u32] = bytemuck::cast_slice_mut(&mut self.bins.vertices);
        for (word, variation) in (4..).zip(&self.state.outputs.varyings) {
            let weights = match variation {
                Variation::Flat => continue,
                Variation::Perspective => corner.weights,
                Variation::Linear => screen_weights,
            };
            let value = |vertex: u32| f64::from(f32::from_bits(words[4 * place_of(vertex) + word]));
            let shares = vertices.iter().zip(weights).filter(|&(_, weight)| weight != 0.0);
            let mixed: f64 = shares.map(|(&vertex, weight)| value(vertex) * weight).sum();
            words[4 * place + word] = (mixed as f32).to_bits();
        }
        place as u32
    }

    fn add_polygon(
        &mut self,
        places: &[u32],
        polygon: &[Corner],
        vertices: &[u32],
        destination: Destination,
    ) {
        let fan = || places[1..].windows(2).map(|pair| [places[0], pair[0], pair[1]]);
        let area_of = |triangle: [u32; 3]| doubled_area(triangle.map(|place| self.position(place)));
        let area: f64 = fan().map(area_of).sum();
        if self.state.polygon_mode == PolygonMode::Fill {
            for triangle in fan() {
                self.add_triangle(triangle, Some(area > 0.0), destination);
            }
            return;
        }
        let is_back_facing = area == 0.0 || (area > 0.0) != self.state.front_is_clockwise;
        if self.state.culls[usize::from(is_back_facing)] {
            return;
        }
        let largest = fan().max_by_key(|&triangle| area_of(triangle).abs() as u64);
        let face = Some(Face {
            is_back_facing,
            depth_bias: largest.map_or(0.0, |it| self.depth_bias(it)),
        });
        for (index, &place) in places.iter().enumerate() {
            if self.state.polygon_mode == PolygonMode::Line {
                self.add_line([place, places[(index + 1) % places.len()]], face, destination);
            } else if let Some(own) =
                polygon[index].weights.iter().position(|&weight| weight == 1.0)
            {
                self.add_point(place, self.point_size(vertices[own]), face, destination);
            }
        }
    }

    fn depth_bias(&self, triangle: [u32; 3]) -> f32 {
        let Some(bias) = &self.state.depth_bias else { return 0.0 };
        let [a, b, c] = triangle.map(|place| self.bins.vertices[place as usize]);
        let corners = [a.position, b.position, c.position];
        let weights =
            if doubled_area(corners) == 0.0 { [[0.0; 2]; 2] } else { weight_gradients(corners) };
        let slope = |axis: usize| {
            weights[0][axis] * (b.depth - a.depth) + weights[1][axis] * (c.depth - a.depth)
        };
        bias.of([slope(0), slope(1)], [a.depth, b.depth, c.depth])
    }
}

/// The same arithmetic as the vertex stage's, so that an unmoved vertex lands where it did there.
fn project(position: [f64; 4], projection: &Projection, clips_depth: bool) -> Vertex {
    let [x, y, z, w] = position.map(|coordinate| coordinate as f32);
    let inverse_w = 1.0 / w;
    let transform = |axis: usize, normalised: f32| {
        normalised * projection.scale[axis] + projection.offset[axis]
    };
    let [low, high] = GUARD_BAND.map(|limit| limit * PIXEL as f32);
    let snap = |axis, value: f32| {
        transform(axis, value * inverse_w).clamp(low, high).round_ties_even() as i32
    };
    let depth = if clips_depth { (z / w).clamp(projection.near, 1.0) } else { z / w };
    Vertex { position: [snap(0, x), snap(1, y)], depth: transform(2, depth), inverse_w }
}

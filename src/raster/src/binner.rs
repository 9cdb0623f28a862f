//! Culls assembled primitives and puts them in bins, handing the few that need it to the clipper.

use cranepipe_abi::{SUBPIXEL_BITS, VERTEX_GROUP, VertexGroup, outcode};

use crate::bins::Kind;
use crate::{
    BATCH, Bins, PIXEL, PolygonMode, Primitive, PrimitiveList, RasterState, Rect, Viewport,
};

/// What the last stage gave for one piece of a draw.
#[derive(Clone, Copy)]
pub struct ShadedVertices<'a> {
    /// The place of the first in [`Bins::vertices`].
    pub first: u32,
    pub outcodes: &'a [u32],
    pub groups: &'a [VertexGroup],
}

impl ShadedVertices<'_> {
    pub(crate) fn output<T: Copy>(
        &self,
        vertex: u32,
        row: impl Fn(&VertexGroup) -> &[T; VERTEX_GROUP],
    ) -> T {
        row(&self.groups[vertex as usize / VERTEX_GROUP])[vertex as usize % VERTEX_GROUP]
    }
}

pub struct Binner<'a> {
    pub(crate) bins: &'a mut Bins,
    pub(crate) state: &'a RasterState,
    pub(crate) shaded: ShadedVertices<'a>,
    pub(crate) stride: u32,
    piece: u32,
    /// The layer that a view draws to, whatever the shader says.
    view_layer: Option<u32>,
    /// The outcode bits that are in force.
    pub(crate) boundaries: u32,
    /// How far along its strip the next line starts, in pixels.
    pub(crate) stipple_distance: f32,
    /// The primitives that clipping left, in whole or in part.
    pub unclipped: u32,
}

/// What all the parts of one primitive share.
#[derive(Clone, Copy)]
pub(crate) struct Destination {
    pub id: u32,
    pub layer: u32,
    pub viewport: u8,
}

impl<'a> Binner<'a> {
    pub fn new(
        bins: &'a mut Bins,
        state: &'a RasterState,
        shaded: ShadedVertices<'a>,
        piece: u32,
        view_layer: Option<u32>,
    ) -> Self {
        bins.triangles_overreach = state.triangle_margin < 0;
        let ignored = if state.clips_depth { 0 } else { outcode::NEAR | outcode::FAR };
        Self {
            bins,
            state,
            shaded,
            stride: state.outputs.stride() as u32,
            piece,
            view_layer,
            boundaries: !ignored,
            stipple_distance: 0.0,
            unclipped: 0,
        }
    }

    /// Bins one instance of the primitives, whose vertices start at `first_vertex`.
    pub fn bin(&mut self, list: &PrimitiveList, first_vertex: u32, first_id: u32) {
        let state = self.state;
        if list.corner_count == 3
            && state.viewports.len() == 1
            && state.polygon_mode == PolygonMode::Fill
        {
            let outputs = &state.outputs;
            let triangles = &list.corners;
            let instruction_set = self.bins.instruction_set;
            return if outputs.has_layer || outputs.has_primitive_id {
                instruction_set.vectorise(
                    #[inline(always)]
                    || self.bin_filled_triangles::<true>(triangles, first_vertex, first_id),
                )
            } else {
                instruction_set.vectorise(
                    #[inline(always)]
                    || self.bin_filled_triangles::<false>(triangles, first_vertex, first_id),
                )
            };
        }
        for (index, corners) in list.corners.iter().enumerate() {
            let corners = corners.map(|corner| corner + first_vertex);
            if list.starts_strip.get(index) != Some(&false) {
                self.stipple_distance = 0.0;
            }
            self.bin_any(&corners[..list.corner_count], first_id.wrapping_add(index as u32));
        }
    }

    /// `ROUTED` says that the vertices choose a triangle's layer or id.
    /// Classifies a batch at a time in vector code, so that what is dropped costs no branch.
    #[inline(always)]
    fn bin_filled_triangles<const ROUTED: bool>(
        &mut self,
        triangles: &[[u32; 3]],
        first_vertex: u32,
        first_id: u32,
    ) {
        let layer = self.view_layer.unwrap_or(0);
        if layer >= self.bins.grid.layers {
            return;
        }
        let state = self.state;
        let unusual_bits = self.boundaries & !outcode::SIDES;
        let scissor = state.viewports[0].inner_scissor;
        let outcodes = &self.shaded.outcodes[first_vertex as usize..];
        let first_place = self.shaded.first + first_vertex * self.stride;
        let stride = self.stride;
        let mut positions = [[[0; BATCH]; 2]; 3];
        let mut codes = [[0; BATCH]; 3];
        for (first_id, triangles) in (first_id..).step_by(BATCH).zip(triangles.chunks(BATCH)) {
            for (index, corners) in (0..BATCH).zip(triangles) {
                for corner in 0..3 {
                    let [x, y] = &mut positions[corner];
                    [x[index], y[index]] = self.position(first_place + corners[corner] * stride);
                    codes[corner][index] = outcodes[corners[corner] as usize];
                }
            }
            let mut bounds = [[0; BATCH]; 4];
            let mut clockwise = 0u32;
            let mut kept = 0u32;
            let mut unusual = 0u32;
            let mut inside = 0u32;
            for index in 0..BATCH {
                let [a, b, c] = [codes[0][index], codes[1][index], codes[2][index]];
                let is_unusual = (a | b | c) & unusual_bits != 0;
                let is_inside = !is_unusual & (a & b & c & outcode::SIDES == 0);
                // An unprojected vertex's position could overflow.
                let valid = -i32::from(is_inside);
                let corner = |corner: usize| {
                    [positions[corner][0][index] & valid, positions[corner][1][index] & valid]
                };
                let (found, is_clockwise, is_kept) =
                    classify([corner(0), corner(1), corner(2)], state, scissor);
                let [left, top, right, bottom] = &mut bounds;
                [left[index], top[index]] = found.start;
                [right[index], bottom[index]] = found.end;
                clockwise |= u32::from(is_clockwise) << index;
                kept |= u32::from(is_kept) << index;
                unusual |= u32::from(is_unusual) << index;
                inside |= u32::from(is_inside) << index;
            }
            let present = (1 << triangles.len()) - 1;
            self.unclipped += (inside & present).count_ones();
            let mut remaining = (kept | unusual) & present;
            while remaining != 0 {
                let index = remaining.trailing_zeros() as usize % BATCH;
                let [a, b, c] = triangles[index];
                let id = first_id + index as u32;
                remaining &= remaining - 1;
                if unusual >> index & 1 != 0 {
                    self.bin_any(&[first_vertex + a, first_vertex + b, first_vertex + c], id);
                    continue;
                }
                let places =
                    [first_place + a * stride, first_place + b * stride, first_place + c * stride];
                let [left, top, right, bottom] = &bounds;
                let bounds =
                    Rect { start: [left[index], top[index]], end: [right[index], bottom[index]] };
                let fixed = Some(Destination { id, layer, viewport: 0 });
                if let Some(destination) =
                    if ROUTED { self.destination(first_vertex + a, id) } else { fixed }
                {
                    self.add_classified(places, clockwise >> index & 1 != 0, bounds, destination);
                }
            }
        }
    }

    #[inline(never)]
    fn bin_any(&mut self, corners: &[u32], id: u32) {
        let codes =
            corners.iter().map(|&corner| self.shaded.outcodes[corner as usize] & self.boundaries);
        let (all, any) = codes.fold((!0, 0), |(all, any), code| (all & code, any | code));
        if all & !outcode::UNPROJECTED != 0 {
            return;
        }
        let is_reversed = corners.len() == 2 && self.state.provoking_vertex_last;
        let provoking = corners[usize::from(is_reversed)];
        let Some(destination) = self.destination(provoking, id) else { return };
        let harmless =
            outcode::CULL_DISTANCES | if corners.len() == 3 { outcode::SIDES } else { 0 };
        let is_outline = corners.len() == 3 && self.state.polygon_mode != PolygonMode::Fill;
        // The last stage projects through the first viewport.
        if any & !harmless != 0 || destination.viewport != 0 || is_outline {
            return self.clip(corners, provoking, any, destination);
        }
        self.unclipped += 1;
        let place = |corner: usize| self.shaded.first + corners[corner] * self.stride;
        match corners.len() {
            1 => self.add_point(place(0), self.point_size(provoking), None, destination),
            2 => self.add_line([place(0), place(1)], None, destination),
            _ => self.add_triangle([place(0), place(1), place(2)], None, destination),
        }
    }

    fn destination(&self, provoking: u32, id: u32) -> Option<Destination> {
        let outputs = &self.state.outputs;
        let layer = (outputs.has_layer && self.state.has_layers)
            .then(|| self.shaded.output(provoking, |group| &group.layer));
        let layer = self.view_layer.or(layer).unwrap_or(0);
        let viewport =
            outputs.has_viewport.then(|| self.shaded.output(provoking, |group| &group.viewport));
        let viewport = viewport.filter(|&index| (index as usize) < self.state.viewports.len());
        let id = if outputs.has_primitive_id {
            self.shaded.output(provoking, |group| &group.primitive_id)
        } else {
            id
        };
        (layer < self.bins.grid.layers).then_some(Destination {
            id,
            layer,
            viewport: viewport.unwrap_or(0) as u8,
        })
    }

    pub(crate) fn viewport(&self, destination: Destination) -> &'a Viewport {
        &self.state.viewports[usize::from(destination.viewport)]
    }

    pub(crate) fn point_size(&self, vertex: u32) -> f32 {
        match self.state.outputs.has_point_size {
            true => self.shaded.output(vertex, |group| &group.point_size),
            false => 1.0,
        }
    }

    #[inline(always)]
    pub(crate) fn position(&self, place: u32) -> [i32; 2] {
        self.bins.vertices[place as usize].position
    }

    /// A part of a clipped polygon gives the polygon's direction, and is dropped if snapping turned it.
    pub(crate) fn add_triangle(
        &mut self,
        places: [u32; 3],
        expects_clockwise: Option<bool>,
        destination: Destination,
    ) {
        let corners = places.map(|place| self.position(place));
        let scissor = self.viewport(destination).inner_scissor;
        let (bounds, is_clockwise, is_kept) = classify(corners, self.state, scissor);
        if is_kept && expects_clockwise != Some(!is_clockwise) {
            self.add_classified(places, is_clockwise, bounds, destination);
        }
    }

    #[inline(always)]
    fn add_classified(
        &mut self,
        [a, b, c]: [u32; 3],
        is_clockwise: bool,
        bounds: Rect,
        destination: Destination,
    ) {
        let (b, c) = std::hint::select_unpredictable(is_clockwise, (b, c), (c, b));
        self.add(
            Kind::Triangle,
            [a, b, c],
            is_clockwise != self.state.front_is_clockwise,
            bounds,
            destination,
        );
    }

    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        kind: Kind,
        vertices: [u32; 3],
        is_back_facing: bool,
        bounds: Rect,
        Destination { id, layer, viewport }: Destination,
    ) {
        let primitive = Primitive {
            vertices,
            piece: self.piece,
            id,
            bounds: [0; 4],
            kind,
            is_back_facing,
            viewport,
        };
        self.bins.add(primitive, bounds, layer);
    }
}

/// The pixels that have a sample from `low` up to `high`, in subpixels. `margin` is how near a pixel's
/// edge its outermost sample is.
#[inline(always)]
pub(crate) fn pixels_between(low: [i32; 2], high: [i32; 2], margin: i32) -> Rect {
    let start = |low: i32| (low + margin - 1) >> SUBPIXEL_BITS;
    let end = |high: i32| (high + PIXEL - 1 - margin) >> SUBPIXEL_BITS;
    Rect { start: [start(low[0]), start(low[1])], end: [end(high[0]), end(high[1])] }
}

/// A triangle's bounds, whether it runs clockwise, and whether it might cover anything.
#[inline(always)]
fn classify(
    corners @ [a, b, c]: [[i32; 2]; 3],
    state: &RasterState,
    scissor: Rect,
) -> (Rect, bool, bool) {
    let low = |axis: usize| a[axis].min(b[axis]).min(c[axis]);
    let high = |axis: usize| a[axis].max(b[axis]).max(c[axis]);
    let bounds = pixels_between([low(0), low(1)], [high(0), high(1)], state.triangle_margin)
        .intersection(scissor);
    let area = doubled_area(corners);
    let is_back_facing = (area > 0.0) != state.front_is_clockwise;
    let is_culled = (is_back_facing & state.culls[1]) | (!is_back_facing & state.culls[0]);
    (bounds, area > 0.0, (area != 0.0) & !is_culled & !bounds.is_empty())
}

/// Positive for a triangle that runs clockwise on the screen. Within the guard band it is exact.
#[inline(always)]
pub(crate) fn doubled_area([a, b, c]: [[i32; 2]; 3]) -> f64 {
    f64::from(b[0] - a[0]) * f64::from(c[1] - a[1])
        - f64::from(c[0] - a[0]) * f64::from(b[1] - a[1])
}

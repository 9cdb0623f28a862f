//! Culls assembled primitives and puts them in bins, handing the few that need it to the clipper.

use cranepipe_abi::{SUBPIXEL_BITS, VERTEX_GROUP, VertexGroup, outcode};

use crate::bins::Kind;
use crate::{
    Assembler, Bins, PIXEL, PolygonMode, Primitive, RasterState, Rect, Topology, Viewport,
};

/// How near a pixel's edge its outermost sample is, in subpixels, with one sample and with four.
const SAMPLE_MARGINS: [i32; 2] = [PIXEL / 2, PIXEL / 8];

/// What the vertex stage gave for one piece of a draw.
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

    /// Bins one instance of the assembled primitives, whose vertices start at `first_vertex`.
    pub fn bin(
        &mut self,
        topology: Topology,
        assembled: &Assembler,
        first_vertex: u32,
        first_id: u32,
    ) {
        let outputs = &self.state.outputs;
        let is_plain = !outputs.has_layer && !outputs.has_viewport;
        let primitives = (first_id..).zip(&assembled.primitives);
        let primitives =
            primitives.map(|(id, corners)| (id, corners.map(|corner| corner + first_vertex)));
        if topology.corners() == 3 && is_plain && self.state.polygon_mode == PolygonMode::Fill {
            return self.bin_plain_triangles(primitives);
        }
        for (id, corners) in primitives {
            if assembled.starts_run.get((id - first_id) as usize) != Some(&false) {
                self.stipple_distance = 0.0;
            }
            self.bin_any(&corners[..topology.corners()], id);
        }
    }

    fn bin_plain_triangles(&mut self, triangles: impl Iterator<Item = (u32, [u32; 3])>) {
        let layer = self.view_layer.unwrap_or(0);
        if layer >= self.bins.grid.layers {
            return;
        }
        let scissor = self.state.viewports[0].inner_scissor;
        let unusual = self.boundaries & !outcode::SIDES;
        let (outcodes, first, stride) = (self.shaded.outcodes, self.shaded.first, self.stride);
        for (id, [a, b, c]) in triangles {
            let codes = [outcodes[a as usize], outcodes[b as usize], outcodes[c as usize]];
            if (codes[0] | codes[1] | codes[2]) & unusual != 0 {
                self.bin_any(&[a, b, c], id);
            } else if codes[0] & codes[1] & codes[2] & outcode::SIDES == 0 {
                self.unclipped += 1;
                let places = [first + a * stride, first + b * stride, first + c * stride];
                self.add_triangle(places, None, scissor, Destination { id, layer, viewport: 0 });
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
        // The vertex stage projects through the first viewport.
        if any & !harmless != 0 || destination.viewport != 0 || is_outline {
            return self.clip(corners, provoking, any, destination);
        }
        self.unclipped += 1;
        let place = |corner: usize| self.shaded.first + corners[corner] * self.stride;
        match corners.len() {
            1 => self.add_point(place(0), self.point_size(provoking), None, destination),
            2 => self.add_line([place(0), place(1)], None, destination),
            _ => {
                let scissor = self.viewport(destination).inner_scissor;
                self.add_triangle([place(0), place(1), place(2)], None, scissor, destination);
            }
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

    /// The pixels that have a sample from `low` up to `high`, in subpixels.
    #[inline(always)]
    pub(crate) fn pixels_between(
        &self,
        low: [i32; 2],
        high: [i32; 2],
        is_multisampled: bool,
    ) -> Rect {
        let margin = SAMPLE_MARGINS[usize::from(is_multisampled)];
        let start = |low: i32| (low + margin - 1) >> SUBPIXEL_BITS;
        let end = |high: i32| (high + PIXEL - 1 - margin) >> SUBPIXEL_BITS;
        Rect { start: [start(low[0]), start(low[1])], end: [end(high[0]), end(high[1])] }
    }

    /// A part of a clipped polygon gives the polygon's direction, and is dropped if snapping turned it.
    #[inline(always)]
    pub(crate) fn add_triangle(
        &mut self,
        [a, b, c]: [u32; 3],
        expects_clockwise: Option<bool>,
        scissor: Rect,
        destination: Destination,
    ) {
        let corners = [self.position(a), self.position(b), self.position(c)];
        let low = |axis: usize| corners[0][axis].min(corners[1][axis]).min(corners[2][axis]);
        let high = |axis: usize| corners[0][axis].max(corners[1][axis]).max(corners[2][axis]);
        let bounds =
            self.pixels_between([low(0), low(1)], [high(0), high(1)], self.state.is_multisampled);
        let bounds = bounds.intersection(scissor);
        let area = doubled_area(corners);
        let is_clockwise = area > 0;
        let is_back_facing = is_clockwise != self.state.front_is_clockwise;
        let is_dropped = (area == 0) | (expects_clockwise == Some(!is_clockwise));
        if is_dropped | self.state.culls[usize::from(is_back_facing)] | bounds.is_empty() {
            return;
        }
        let (b, c) = std::hint::select_unpredictable(is_clockwise, (b, c), (c, b));
        self.add(Kind::Triangle, [a, b, c], is_back_facing, bounds, destination);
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

/// Positive for a triangle that runs clockwise on the screen.
#[inline(always)]
pub(crate) fn doubled_area([a, b, c]: [[i32; 2]; 3]) -> i64 {
    i64::from(b[0] - a[0]) * i64::from(c[1] - a[1])
        - i64::from(c[0] - a[0]) * i64::from(b[1] - a[1])
}

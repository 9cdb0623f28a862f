//! Where a stage's vertices go: into records for the next stage, or projected and classified for the
//! rasteriser.

use std::mem::offset_of;
use std::sync::Arc;

use cranepipe_abi::{
    GUARD_BAND, MAX_CLIP_DISTANCES, Projection, SUBPIXEL_BITS, StageCall, VERTEX_GROUP, Vertex,
    VertexGroup, outcode,
};
use cranepipe_ir::{Bool, BuiltInOutput, Float, Int, Locations, Memory, Sharing, Values};

use crate::Varying;
use crate::call::{Call, VertexValues, WORD};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sink {
    Records(Locations),
    /// With the varyings that the fragment shader reads. The rest are never computed.
    Rasteriser(Arc<[Varying]>),
}

impl Sink {
    /// Stores a batch of vertices, of which the first has the number `first`.
    pub fn store<'b>(&self, call: Call<'b>, first: Int<'b>, values: &VertexValues) {
        let number = first + call.builder.lane_index();
        match self {
            Self::Records(layout) => values.store_record(call, *layout, number),
            Self::Rasteriser(varyings) => Projector { call, first, number, values }.store(varyings),
        }
    }
}

struct Projector<'a, 'b> {
    call: Call<'b>,
    first: Int<'b>,
    /// Of each lane's vertex.
    number: Int<'b>,
    values: &'a VertexValues,
}

impl<'b> Projector<'_, 'b> {
    fn written(&self, field: usize) -> Memory<'b> {
        Memory::active_lanes(self.call.common.load_u64(field), Sharing::Worker)
    }

    fn projection(&self, field: usize, axis: usize) -> Float<'b> {
        self.call.common.load_f32(offset_of!(StageCall, projection) + field + axis * WORD)
    }

    fn built_in(&self, output: BuiltInOutput, component: usize) -> Option<Float<'b>> {
        self.values.built_in(self.call.builder, output, component as u8)
    }

    fn store(&self, varyings: &[Varying]) {
        let builder = self.call.builder;
        let zero = builder.f32(0.0);
        let position @ [x, y, z, w] =
            [0, 1, 2, 3].map(|axis| self.built_in(BuiltInOutput::Position, axis).unwrap_or(zero));
        let inverse_w = 1.0 / w;
        let [screen_x, screen_y, depth] =
            [(0, x * inverse_w), (1, y * inverse_w), (2, z / w)].map(|(axis, value)| {
                value * self.projection(offset_of!(Projection, scale), axis)
                    + self.projection(offset_of!(Projection, offset), axis)
            });

        let mut words = vec![
            screen_x.round_to_word().as_float(),
            screen_y.round_to_word().as_float(),
            depth,
            inverse_w,
        ];
        words.extend(
            varyings.iter().map(|varying| self.values.get(builder, varying.slot()).unwrap_or(zero)),
        );
        words.resize(words.len().next_multiple_of(4), zero);
        let offset = self.number * (words.len() * WORD);
        for (index, four) in words.chunks(4).enumerate() {
            let four: Values = four.iter().map(|word| word.1).collect();
            self.written(offset_of!(StageCall, outputs))
                .store(offset + index * size_of::<Vertex>(), &four);
        }

        let outcode = self.outcode(position, [screen_x, screen_y]);
        self.written(offset_of!(StageCall, outcodes)).store(self.number * WORD, &[outcode.1]);
        self.store_group(position);
    }

    /// Stores what only clipping and binning need.
    fn store_group(&self, position: [Float<'b>; 4]) {
        let lane = self.call.builder.lane_index();
        let group = (self.first >> VERTEX_GROUP.ilog2()) * size_of::<VertexGroup>();
        let offset = group + (self.first & (VERTEX_GROUP - 1)) * WORD + lane * WORD;
        let store_row = |field: usize, row: usize, value: Option<Float<'_>>| {
            if let Some(value) = value {
                let offset = offset + (field + row * VERTEX_GROUP * WORD);
                self.written(offset_of!(StageCall, groups)).store(offset, &[value.1]);
            }
        };
        for (axis, &coordinate) in position.iter().enumerate() {
            store_row(offset_of!(VertexGroup, position), axis, Some(coordinate));
        }
        for (field, output) in [
            (offset_of!(VertexGroup, point_size), BuiltInOutput::PointSize),
            (offset_of!(VertexGroup, layer), BuiltInOutput::Layer),
            (offset_of!(VertexGroup, viewport), BuiltInOutput::ViewportIndex),
            (offset_of!(VertexGroup, primitive_id), BuiltInOutput::PrimitiveId),
        ] {
            store_row(field, 0, self.built_in(output, 0));
        }
        for index in 0..MAX_CLIP_DISTANCES {
            let distance = self.built_in(BuiltInOutput::ClipDistance, index);
            store_row(offset_of!(VertexGroup, clip_distances), index, distance);
        }
    }

    fn outcode(&self, [x, y, z, w]: [Float<'b>; 4], screen: [Float<'b>; 2]) -> Int<'b> {
        let [low, high] = GUARD_BAND.map(|limit| limit * (1 << SUBPIXEL_BITS) as f32);
        let [fits_x, fits_y] =
            screen.map(|value| (value - (low + high) / 2.0).abs().le((high - low) / 2.0));
        let mut outside: Vec<(u32, Bool<'b>)> = vec![
            (outcode::LEFT, x.lt(-w)),
            (outcode::RIGHT, x.gt(w)),
            (outcode::TOP, y.lt(-w)),
            (outcode::BOTTOM, y.gt(w)),
            (outcode::NEAR, z.lt(w * self.projection(offset_of!(Projection, near), 0))),
            (outcode::FAR, z.gt(w)),
            (outcode::UNPROJECTED, !(fits_x & fits_y & w.gt(0.0))),
        ];
        let distances = [
            (BuiltInOutput::ClipDistance, outcode::FIRST_CLIP_DISTANCE),
            (BuiltInOutput::CullDistance, outcode::FIRST_CULL_DISTANCE),
        ];
        for (output, first_bit) in distances {
            for index in 0..MAX_CLIP_DISTANCES {
                if let Some(distance) = self.built_in(output, index) {
                    outside.push((first_bit << index, distance.lt(0.0)));
                }
            }
        }
        let none = self.call.builder.u32(0);
        outside
            .into_iter()
            .fold(none, |code, (bit, is_outside)| is_outside.select(code | bit, code))
    }
}

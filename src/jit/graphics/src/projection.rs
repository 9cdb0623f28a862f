//! The function that readies records for the rasteriser. It follows the stages that cannot do that
//! themselves: those that make vertices in no fixed order, and those whose vertices are captured.

use std::mem::offset_of;
use std::sync::Arc;

use cranepipe_abi::ProjectionInputs;
use cranepipe_ir::{Builder, Function, Locations, Slot, Type};

use crate::Varying;
use crate::call::{Call, VertexValues, WORD};
use crate::sink::Sink;

/// Some slots, and the layout of the records that hold them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Supply {
    pub layout: Locations,
    pub slots: Vec<Slot>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProjectionKey {
    pub vertex: Supply,
    /// A primitive's outputs travel as flat varyings of its provoking vertex.
    pub primitive: Supply,
    pub varyings: Arc<[Varying]>,
}

pub(crate) fn build(key: &ProjectionKey, lanes: u32) -> Function {
    let builder = Builder::new("projection");
    let call = Call::new(&builder);
    let records = call.input_array(offset_of!(ProjectionInputs, records));
    builder.for_range(builder.u32(0), call.count(), lanes, |first| {
        let mut values = VertexValues::default();
        for (supply, offsets) in [
            (&key.vertex, offset_of!(ProjectionInputs, vertex_offsets)),
            (&key.primitive, offset_of!(ProjectionInputs, primitive_offsets)),
        ] {
            for slots in supply.slots.chunk_by(|left, right| left.location == right.location) {
                let Some(within) = supply.layout.offset_of(Slot { component: 0, ..slots[0] })
                else {
                    continue;
                };
                let record =
                    call.input_array(offsets).load_u32((first + builder.lane_index()) * WORD);
                let words = records.load(record + within, Type::F32, 4);
                for &slot in slots {
                    values.set(slot, words[usize::from(slot.component)]);
                }
            }
        }
        Sink::Rasteriser(key.varyings.clone()).store(call, first, &values);
    });
    builder.finish()
}

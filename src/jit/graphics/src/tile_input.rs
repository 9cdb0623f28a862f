//! Input attachments that are read in rasterisation order.
//!
//! What earlier primitives drew is still in the tile's planes, and not yet in the image. A descriptor
//! is known to show an attachment of the pass when both start at the same address.

use std::mem::offset_of;

use cranepipe_abi::OutputConstants;
use cranepipe_ir::{Int, Type, Value, Values};
use cranepipe_texel::{Words, decode, first_texel_address};

use crate::TileInput;
use crate::batch::Batch;
use crate::call::as_type;

/// `texel` is what was read from the image.
pub(crate) fn read<'b>(
    inputs: &[TileInput],
    batch: &Batch<'b>,
    image: Int<'b>,
    sample: Option<Value>,
    mut texel: Values,
) -> Values {
    let builder = batch.frame.builder;
    let types: Vec<Type> = texel.iter().map(|&value| builder.type_of(value)).collect();
    let sample = sample.map_or(builder.u32(0), |sample| Int(builder, sample));
    let sample = sample & (batch.frame.samples - 1);
    let address = first_texel_address(image);
    let has_shaders_type = |input: &&TileInput| {
        types.first() == Some(if input.format.is_integer() { &Type::I32 } else { &Type::F32 })
    };
    for input in inputs.iter().filter(has_shaders_type) {
        let entry = offset_of!(OutputConstants, attachments) + input.attachment * size_of::<u64>();
        builder.begin_if(address.eq(batch.frame.constants().load_u64(entry)).1);
        let word_count = input.format.bytes.div_ceil(4);
        let first_plane = sample * word_count + input.first_plane;
        let words: Words<'b> = (0..word_count).map(|word| batch.load(first_plane + word)).collect();
        let channels = decode(input.format, &words).into_iter().zip(&types);
        let newer: Values = channels.map(|(channel, &ty)| as_type(builder, channel, ty)).collect();
        builder.begin_else(&newer);
        texel = builder.end(&texel);
    }
    texel
}

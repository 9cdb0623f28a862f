//! Replaces a shader's image instruction with code that carries it out.

use cranepipe_abi::{SamplerKey, ViewKey};
use cranepipe_ir::{
    Builder, Dimension, ImageInstruction, ImageOp, ImageOperands, Int, Type, Values,
};

use crate::access::{join_words, split_words};
use crate::codec::{Words, bits_of};
use crate::cube::FACES;
use crate::descriptor::{Sampler, View};
use crate::{ImageKeys, operation, routines};

/// Expands `instruction`, whose descriptors must be uniform, and gives results of these types.
///
/// With `known` keys the code is emitted in place, and treats any other view as empty. Without, it
/// calls a routine for whatever is bound. Both give the same bits.
pub fn expand(
    builder: &Builder,
    instruction: &ImageInstruction,
    operands: &ImageOperands,
    result_types: &[Type],
    known: Option<(ViewKey, SamplerKey)>,
) -> Values {
    let mut operands = operands.clone();
    let keys = known.map(|(view, sampler)| ImageKeys { view, sampler });
    let view = View::new(Int(builder, operands.image));
    let sampler =
        Sampler::new(operands.sampler.map_or(builder.u64(0), |sampler| Int(builder, sampler)));
    let data = operands.data.iter().flat_map(|&value| split_words(bits_of(builder, value)));
    operands.data = data.take(4).map(|word| word.1).collect();

    let words = match (instruction.kind, keys) {
        (ImageOp::QuerySize, _) => query_size(instruction, &operands, view),
        (ImageOp::QueryLevels, _) => Words::from_slice(&[view.levels()]),
        (ImageOp::QuerySamples, _) => Words::from_slice(&[view.samples()]),
        (_, Some(keys)) => {
            operation::emit(instruction, &operands, keys, view.expecting(keys.view), sampler, true)
        }
        (_, None) => {
            let result_words = result_types.iter().map(|ty| ty.words() as usize).sum();
            routines::call(instruction, &operands, result_words, view, sampler)
        }
    };

    let mut words = words.into_iter().chain(std::iter::repeat(builder.u32(0)));
    let result = |(index, &ty): (usize, &Type)| {
        // A 64-bit format has only red, so its alpha is one.
        if ty == Type::I64 && index == 3 {
            return view.levels().min(1).resize(ty).1;
        }
        let bits = join_words(&words.by_ref().take(ty.words() as usize).collect::<Words<'_>>());
        if ty.is_float() { bits.as_float().1 } else { bits.1 }
    };
    result_types.iter().enumerate().map(result).collect()
}

fn query_size<'b>(
    instruction: &ImageInstruction,
    operands: &ImageOperands,
    view: View<'b>,
) -> Words<'b> {
    let is_cube = instruction.dimension == Dimension::Cube;
    let axes = if is_cube { 2 } else { instruction.dimension.axes() };
    let at_level = |size: Int<'b>| match operands.level.first() {
        // A null view's size stays zero.
        Some(&level) => (size >> Int(size.0, level)).max(size.min(1)),
        None => size,
    };
    let mut sizes: Words<'b> = view.extent().into_iter().take(axes).map(at_level).collect();
    sizes.push(if is_cube { view.layers() / FACES } else { view.layers() });
    sizes
}

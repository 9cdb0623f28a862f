//! An image operation whose keys are known. Both forms of expansion emit this same code.

mod addressing;

use cranepipe_abi::ViewKey;
use cranepipe_format::Format;
use cranepipe_ir::{Builder, Float, ImageInstruction, ImageOp, ImageOperands, Value, Values};

use crate::ImageKeys;
use crate::codec::{Words, bits_of, default_texel};
use crate::descriptor::{Sampler, View};

pub(crate) use addressing::{Addressing, Residency};

pub(crate) struct Operation<'b, 'a> {
    pub builder: &'b Builder,
    pub instruction: &'a ImageInstruction,
    /// All but the descriptors are `I32`: floats as their bits, and 64-bit data as two words.
    pub operands: &'a ImageOperands,
    pub keys: ImageKeys,
    pub format: &'static Format,
    pub view: View<'b>,
    pub addressing: Addressing<'b>,
    pub sampler: Sampler<'b>,
    /// Whether speed matters more than the time to compile.
    pub is_hot: bool,
}

/// Emits the operation for a view that has these keys or is empty, and gives its results as words.
/// Results that are left out are zero.
pub(crate) fn emit<'b>(
    instruction: &ImageInstruction,
    operands: &ImageOperands,
    keys: ImageKeys,
    view: View<'b>,
    sampler: Sampler<'b>,
    is_hot: bool,
) -> Words<'b> {
    let keys = keys.for_instruction(instruction);
    let Some(format) = Format::from_index(keys.view.format) else {
        return Words::new();
    };
    if instruction.asks_residency && !keys.view.has(ViewKey::SPARSE) {
        return Words::new();
    }
    let addressing = Addressing::of(view, keys.view);
    let builder = view.address().0;
    let operation = Operation {
        builder,
        instruction,
        operands,
        keys,
        format,
        view,
        addressing,
        sampler,
        is_hot,
    };
    let results = match instruction.kind {
        ImageOp::Sample => operation.sample(),
        ImageOp::Gather { component } => operation.gather(component),
        ImageOp::QueryLod => operation.query_lod(),
        ImageOp::Fetch | ImageOp::Read => operation.read(),
        ImageOp::Atomic(op) => operation.atomic(op),
        ImageOp::Write => {
            operation.write();
            Values::new()
        }
        ImageOp::QuerySize | ImageOp::QueryLevels | ImageOp::QuerySamples => Values::new(),
    };
    results.into_iter().map(|result| bits_of(builder, result)).collect()
}

impl<'b> Operation<'b, '_> {
    /// An operand that is a float.
    pub fn float(&self, operand: Value) -> Float<'b> {
        bits_of(self.builder, operand).as_float()
    }

    pub fn swizzle(&self, texel: &[Value]) -> Values {
        if self.instruction.asks_residency {
            return texel.into();
        }
        let [zero, _, _, one] = default_texel(self.builder, self.format);
        let component = |source| match source {
            ViewKey::ONE => one,
            channel => texel.get(usize::from(channel)).copied().unwrap_or(zero),
        };
        self.keys.view.swizzle.map(component).into()
    }
}

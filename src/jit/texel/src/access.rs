//! Operations on one texel, named by integers: fetches, reads, writes and atomics.
//!
//! A texel outside the view reads as zero bits and is not written.

use cranepipe_abi::{RESIDENT, ViewKey};
use cranepipe_ir::{
    AtomicOp, Bool, Dimension, ImageOp, Int, LevelSelection, Memory, Sharing, Type, Typed, Values,
};
use smallvec::SmallVec;

use crate::codec::{Words, bits_of, decode, default_texel, encode, load_words, store_words};
use crate::operation::{Operation, Residency};

struct Location<'b> {
    memory: Memory<'b>,
    /// Left unclamped, so that it is affine in the lane wherever the coordinates are.
    offset: Int<'b>,
    is_inside: Bool<'b>,
}

impl<'b> Operation<'b, '_> {
    fn locate(&self) -> Location<'b> {
        let instruction = self.instruction;
        let view = self.view;
        let int = |&value| Int(self.builder, value);
        let mut coordinates: SmallVec<[Int<'b>; 4]> =
            self.operands.coordinates.iter().map(int).collect();
        for (coordinate, offset) in coordinates.iter_mut().zip(&self.operands.offset) {
            *coordinate = *coordinate + int(offset);
        }
        let index = match instruction.level {
            LevelSelection::Explicit => int(&self.operands.level[0]),
            _ => self.builder.u32(0),
        };
        let is_first =
            !self.keys.view.has(ViewKey::MIPMAPPED) || self.builder.constant_of(index.1) == Some(0);
        let level = if is_first { view.first_level() } else { view.level(index) };
        let extent = if is_first { view.extent() } else { level.extent };

        let axes =
            if instruction.dimension == Dimension::Cube { 2 } else { instruction.dimension.axes() };
        let limit = |axis: usize| if axis < axes { extent[axis] } else { view.layers() };
        let mut is_inside = index.lt(view.levels());
        if self.keys.view.has(ViewKey::MIN_LOD) {
            is_inside = is_inside & index.ge(view.min_lod().trunc_to_word());
        }
        for (axis, coordinate) in coordinates.iter().enumerate().rev() {
            is_inside = is_inside & coordinate.lt(limit(axis));
        }
        let y = (axes > 1).then(|| coordinates[1]);
        let mut row = self.addressing.row(&level, y, coordinates.get(axes.min(2)).copied());
        if let Some(sample) = self.operands.sample.as_ref().map(int) {
            is_inside = is_inside & sample.lt(view.samples());
            row = row + sample * view.sample_pitch();
        }
        let sharing =
            if instruction.kind == ImageOp::Fetch { Sharing::Constant } else { Sharing::Shared };
        Location {
            memory: Memory::active_lanes(level.base, sharing),
            offset: row + self.addressing.column(coordinates[0], self.format),
            is_inside,
        }
    }

    /// The `I32` results of `access` in the lanes that are inside, and zeros in the others.
    fn where_inside(
        &self,
        location: &Location<'b>,
        access: impl FnOnce() -> Words<'b>,
    ) -> Words<'b> {
        let builder = self.builder;
        builder.begin_if(location.is_inside.1);
        let results: Values = access().iter().map(|word| word.1).collect();
        builder.begin_else(&results);
        let zeros = Values::from_elem(builder.u32(0).1, results.len());
        builder.end(&zeros).into_iter().map(|word| Int(builder, word)).collect()
    }

    /// The place of a texel that is to be changed, which it is not unless it is resident.
    fn locate_resident(&self) -> Location<'b> {
        let mut location = self.locate();
        if let Some(residency) = self.addressing.residency {
            location.is_inside =
                location.is_inside & self.code_of(&location, residency).eq(RESIDENT);
        }
        location
    }

    fn code_of(&self, location: &Location<'b>, residency: Residency<'b>) -> Int<'b> {
        self.where_inside(location, || Words::from_slice(&[residency.code_at(location.offset)]))[0]
    }

    pub fn read(&self) -> Values {
        let location = self.locate();
        if let Some(residency) =
            self.addressing.residency.filter(|_| self.instruction.asks_residency)
        {
            return Values::from_slice(&[self.code_of(&location, residency).1]);
        }
        let words = self
            .where_inside(&location, || load_words(location.memory, location.offset, self.format));
        let texel = decode(self.format, &words);
        if !self.format.is_64_bit() {
            return self.swizzle(&texel);
        }
        if self.instruction.has_long_components {
            return texel.into();
        }
        // GLSL can only declare 32 bits for a uniform texel buffer, which then gives the low word.
        let [_, green, blue, alpha] = default_texel(self.builder, self.format);
        self.swizzle(&[texel[0], green, blue, alpha])
    }

    pub fn write(&self) {
        let location = self.locate_resident();
        let component =
            |index: usize| self.operands.data.get(index).copied().unwrap_or(self.builder.u32(0).1);
        let words = encode(self.builder, self.format, [0, 1, 2, 3].map(component));
        self.builder.if_then(location.is_inside, || {
            store_words(location.memory, location.offset, self.format, &words)
        });
    }

    /// Operands and results are words, two to a 64-bit value.
    pub fn atomic(&self, op: AtomicOp) -> Values {
        let builder = self.builder;
        let words = self.format.bytes as usize / 4;
        let operand_count = if op == AtomicOp::CompareExchange { 2 } else { 1 };
        if !matches!(self.format.bytes, 4 | 8) || self.operands.data.len() != words * operand_count
        {
            return Values::new();
        }
        let is_float = matches!(op, AtomicOp::FAdd | AtomicOp::FMin | AtomicOp::FMax);
        let operand = |words: &[_]| {
            let bits = join_words(
                &words.iter().map(|&word| bits_of(builder, word)).collect::<Words<'b>>(),
            );
            if is_float { bits.as_float().1 } else { bits.1 }
        };
        let operands: Values = self.operands.data.chunks(words).map(operand).collect();
        let location = self.locate_resident();
        let old = self.where_inside(&location, || {
            split_words(bits_of(builder, location.memory.atomic(op, location.offset, &operands)))
        });
        old.iter().map(|word| word.1).collect()
    }
}

/// One word as it is, or two as an `I64`.
pub(crate) fn join_words<'b>(words: &[Int<'b>]) -> Int<'b> {
    match *words {
        [low, high] => low.resize(Type::I64) | high.resize(Type::I64) << 32,
        _ => words[0],
    }
}

/// The inverse of [`join_words`].
pub(crate) fn split_words(value: Int<'_>) -> Words<'_> {
    let mut words = Words::from_slice(&[value.resize(Type::I32)]);
    if value.ty() == Type::I64 {
        words.push(value.convert(cranepipe_ir::Alu::HighWord, Type::I32));
    }
    words
}

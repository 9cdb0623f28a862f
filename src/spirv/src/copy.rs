//! Copies and fills large arrays with loops, so that the code does not grow with their length.

use cranepipe_ir::passes::MOST_PROMOTED_WORDS;
use cranepipe_ir::{Int, Memory, Type, Typed, Value, Values};
use smallvec::SmallVec;

use crate::error::Outcome;
use crate::pointer::{Place, Pointer};
use crate::translator::Translator;
use crate::types::TypeId;

/// A loop moves this many scalars at a time, which become one access where they are neighbours.
const SCALARS_IN_A_STEP: u32 = 4;

/// What is being stored.
#[derive(Clone, Copy)]
pub enum Source<'a, 'v> {
    /// It must not partly overlap the target.
    Place(Pointer),
    /// All the scalars or, inside the loop over an array, those of the element that it repeats.
    Scalars(&'v [Value]),
    /// Constants from this word of a table on, laid out as in a private array.
    Table { memory: Memory<'a>, word: Int<'a> },
}

impl<'a> Translator<'a> {
    /// A smaller variable may end up in registers, which a loop over it would prevent.
    pub fn is_large(&self, ty: TypeId) -> bool {
        self.types[ty].words > MOST_PROMOTED_WORDS && !self.types[ty].opaque
    }

    pub fn is_copied_by_loops(&self, pointer: Pointer) -> bool {
        self.is_large(pointer.pointee)
            && matches!(pointer.place, Place::Local(_) | Place::Memory(_))
    }

    /// As [`Self::store`], with loops where the values allow.
    pub fn store_scalars(&mut self, target: Pointer, values: &[Value]) -> Outcome {
        if !self.is_large(target.pointee) {
            return self.store(target, values);
        }
        self.copy(Pointer { place: self.open_buffer(target), ..target }, Source::Scalars(values))
    }

    pub fn copy(&mut self, target: Pointer, source: Source<'a, '_>) -> Outcome {
        let ty = target.pointee;
        self.spend(1)?;
        if !self.is_copied_by_loops(target) {
            let values = self.read_source(source, ty)?;
            return self.store(target, &values);
        }
        if let (Place::Local(place), Source::Scalars(values)) = (target.place, source)
            && self.is_stored_for_free(place, values)
        {
            return self.store(target, values);
        }
        let Some((element, length)) = self.types[ty].kind.elements() else {
            return self.copy_members(target, source);
        };
        let Source::Scalars(values) = source else {
            return self.copy_elements(target, source, element, length);
        };
        self.spend(values.len())?;
        let first = &values[..self.types[element].scalars as usize];
        if values.chunks(first.len()).all(|other| other == first) {
            return self.copy_elements(target, Source::Scalars(first), element, length);
        }
        match self.table_of(values) {
            Some(table) => self.copy_elements(target, table, element, length),
            // Each value took an instruction to make, so a store for each is in proportion.
            None => self.store(target, values),
        }
    }

    fn copy_members(&mut self, target: Pointer, source: Source<'a, '_>) -> Outcome {
        for position in 0..self.types.part_count(target.pointee) {
            let member = self.types.members(target.pointee)[position];
            let part = match source {
                Source::Place(pointer) => Source::Place(self.member_pointer(pointer, position)?),
                Source::Scalars(values) => {
                    let count = self.types[member.ty].scalars as usize;
                    Source::Scalars(&values[member.first_scalar as usize..][..count])
                }
                Source::Table { memory, word } => {
                    Source::Table { memory, word: word + member.first_word }
                }
            };
            let target = self.member_pointer(target, position)?;
            self.copy(target, part)?;
        }
        Ok(())
    }

    fn copy_elements(
        &mut self,
        target: Pointer,
        source: Source<'a, '_>,
        element: TypeId,
        length: u32,
    ) -> Outcome {
        let builder = self.builder;
        let step = (SCALARS_IN_A_STEP / self.types[element].scalars).max(1);
        let looped = length - length % step;
        let mut outcome = Ok(());
        builder.for_range(builder.u32(0), looped, step, |first| {
            outcome = self.copy_run(target, source, element, first, step);
        });
        outcome?;
        self.copy_run(target, source, element, builder.u32(looped), length - looped)
    }

    /// Copies `count` elements from index `first` on.
    fn copy_run(
        &mut self,
        target: Pointer,
        source: Source<'a, '_>,
        element: TypeId,
        first: Int<'a>,
        count: u32,
    ) -> Outcome {
        // All the loads come before the stores, since accesses merge only with others of their kind.
        let mut pending: SmallVec<[(Pointer, Values); 4]> = SmallVec::new();
        for further in 0..count {
            let index = first + further;
            let part = match source {
                Source::Place(pointer) => Source::Place(self.element_pointer(pointer, index)?),
                Source::Scalars(_) => source,
                Source::Table { memory, word } => {
                    Source::Table { memory, word: word + index * self.types[element].words }
                }
            };
            let target = self.element_pointer(target, index)?;
            if self.is_large(element) {
                self.copy(target, part)?;
            } else {
                pending.push((target, self.read_source(part, element)?));
            }
        }
        for (target, values) in pending {
            self.store(target, &values)?;
        }
        Ok(())
    }

    fn read_source(&mut self, source: Source<'a, '_>, ty: TypeId) -> Outcome<Values> {
        let (memory, mut word) = match source {
            Source::Place(pointer) => return self.load(pointer, false),
            Source::Scalars(values) => return Ok(Values::from_slice(values)),
            Source::Table { memory, word } => (memory, word),
        };
        let mut values = Values::new();
        for &leaf in self.types.leaves(ty)?.iter() {
            values.push(match leaf {
                Type::Bool => memory.load_u32(word * 4).ne(0).value(),
                _ => memory.load(word * 4, leaf, 1)[0],
            });
            word = word + leaf.words();
        }
        Ok(values)
    }

    /// `None` unless all the values are constants.
    fn table_of(&self, values: &[Value]) -> Option<Source<'a, 'static>> {
        let builder = self.builder;
        let mut words = Vec::with_capacity(values.len());
        for &value in values {
            let bits = builder.constant_of(value)?;
            words.extend(
                (0..builder.type_of(value).words()).map(|word| (bits >> (32 * word)) as u32),
            );
        }
        let memory =
            Memory::table(builder, builder.padded_table(words.iter().copied()), words.len() as u32);
        Some(Source::Table { memory, word: builder.u32(0) })
    }
}

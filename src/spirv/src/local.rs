//! Variables that belong to one invocation: those of functions, and private, input and output ones.

use cranepipe_ir::{
    self as ir, Alu, Int, PrivateArray, ShaderOp, Stage, Type, Typed, Value, Values, Variable,
};
use rspirv::spirv::{BuiltIn, Decoration, StorageClass};
use smallvec::{SmallVec, smallvec};

use crate::bulk::Time;
use crate::error::{Outcome, Problem};
use crate::limits;
use crate::pointer::{Place, Pointer};
use crate::translator::{Operation, Translator};
use crate::types::{Kind, TypeId};

/// A larger part is an array even if every index is constant.
const MOST_SEPARATE_SCALARS: u32 = 256;
/// Up to this many scalars, choosing among variables is cheaper than indexing an array in each lane.
const MOST_SELECTED_SCALARS: usize = 4;
/// The offset that an index out of range gives: beyond any variable, and far from wrapping round.
const OUT_OF_RANGE: u32 = 1 << 30;

pub struct Local {
    pub ty: TypeId,
    /// In order. A structure is split, so that an array in it does not pull its other members out
    /// of registers.
    parts: Parts,
    /// For an output: whether each word is stored to anywhere in the shader.
    pub written: Vec<bool>,
    pub written_at: Time,
    /// Whether the module stores anything but constants in it.
    varies: bool,
}

type Parts = SmallVec<[Part; 1]>;

#[derive(Clone, Copy)]
struct Part {
    ty: TypeId,
    start: u32,
    end: u32,
    storage: Storage,
}

#[derive(Clone, Copy)]
enum Storage {
    /// One IR variable for each word, from `first` on. They are `selectable` at run time if they are
    /// few and of one type.
    Separate {
        first: u32,
        selectable: bool,
    },
    Array(PrivateArray),
    /// `HelperInvocation`, which changes when the invocation is demoted.
    Helper,
}

/// A word within a variable, at `dynamic + constant`. Both lie in the same part.
#[derive(Clone, Copy)]
pub struct LocalPlace {
    pub local: usize,
    pub constant: u32,
    pub dynamic: Option<Value>,
}

impl LocalPlace {
    pub fn after(self, words: u32) -> Self {
        Self { constant: self.constant + words, ..self }
    }
}

impl Part {
    fn variable(self, first: u32, word: u32) -> Variable {
        Variable(first + word - self.start)
    }
}

impl<'a> Translator<'a> {
    pub fn declare_local(
        &mut self,
        operation: Operation<'_>,
        ty: TypeId,
        class: StorageClass,
    ) -> Outcome<LocalPlace> {
        let info = self.types[ty];
        limits::PRIVATE_BYTES.check(info.words as usize * 4)?;
        let built_in = self.module.decorations.of(operation.id).get(Decoration::BuiltIn);
        let mut parts = Parts::new();
        if built_in == Some(BuiltIn::HelperInvocation as u32)
            && matches!(info.kind, Kind::Scalar(Type::Bool))
        {
            self.require_stage(Stage::Fragment)?;
            parts.push(Part { ty, start: 0, end: 1, storage: Storage::Helper });
        } else {
            self.allocate(
                ty,
                self.module.variable_uses.indexed.contains(&operation.id),
                &mut parts,
            )?;
        }
        let written =
            vec![false; if class == StorageClass::Output { info.words as usize } else { 0 }];
        self.spend(written.len())?;
        let place = LocalPlace { local: self.locals.len(), constant: 0, dynamic: None };
        let varies = self.module.variable_uses.varying.contains(&operation.id);
        self.locals.push(Local { ty, parts: parts.clone(), written, written_at: 0, varies });

        if let Some(&initialiser) = operation.args.get(1) {
            let pointer = Pointer { ty: operation.ty, pointee: ty, place: Place::Local(place) };
            self.store_object(pointer, initialiser)?;
            return Ok(place);
        }
        for part in parts {
            match part.storage {
                Storage::Array(array) => {
                    self.builder.emit(ir::Op::ClearPrivate(array), &[], &[]);
                }
                // A variable starts as zero without a store. But a call may lie in a loop, where a
                // callee's variable would otherwise keep its value from the call before.
                Storage::Separate { .. } if self.call_stack.len() > 1 => {
                    let zeros = self.zeros(part.ty).and_then(|zeros| self.values(zeros))?;
                    self.store_local(place.after(part.start), &zeros)?;
                }
                _ => {}
            }
        }
        Ok(place)
    }

    /// A variable that is one array whatever its type, so that none of it takes up registers.
    pub fn declare_temporary(&mut self, ty: TypeId) -> LocalPlace {
        let words = self.types[ty].words;
        let storage = Storage::Array(self.builder.private_array(words));
        let parts = smallvec![Part { ty, start: 0, end: words, storage }];
        self.locals.push(Local { ty, parts, written: Vec::new(), written_at: 0, varies: true });
        LocalPlace { local: self.locals.len() - 1, constant: 0, dynamic: None }
    }

    pub fn clear_arrays(&self, local: usize) {
        for part in &self.locals[local].parts {
            if let Storage::Array(array) = part.storage {
                self.builder.emit(ir::Op::ClearPrivate(array), &[], &[]);
            }
        }
    }

    /// Appends the parts that hold a value of type `ty`. `indexed` says that some index into the
    /// variable is known only at run time.
    fn allocate(&mut self, ty: TypeId, indexed: bool, parts: &mut Parts) -> Outcome {
        let info = self.types[ty];
        self.spend(1)?;
        if info.words == 0 {
            return Ok(());
        }
        // The traversal reaches a ray query by its address.
        let is_small = info.scalars <= MOST_SEPARATE_SCALARS && !info.holds_query;
        if matches!(info.kind, Kind::Struct { .. }) && (indexed || !is_small) {
            for index in 0..self.types.part_count(ty) {
                self.allocate(self.types.members(ty)[index].ty, indexed, parts)?;
            }
            return Ok(());
        }
        let leaves = if is_small { self.types.leaves(ty)? } else { [].into() };
        let selectable =
            leaves.len() <= MOST_SELECTED_SCALARS && leaves.iter().all(|&leaf| leaf == leaves[0]);
        let storage = if is_small && (selectable || !indexed) {
            self.spend(leaves.len())?;
            let words =
                leaves.iter().flat_map(|&leaf| std::iter::repeat_n(leaf, leaf.words() as usize));
            let first = self.consecutive_variables(words);
            Storage::Separate { first, selectable }
        } else {
            self.private_words += info.words as usize;
            limits::PRIVATE_BYTES.check(self.private_words * 4)?;
            Storage::Array(self.builder.private_array(info.words))
        };
        let start = parts.last().map_or(0, |part| part.end);
        parts.push(Part { ty, start, end: start + info.words, storage });
        Ok(())
    }

    /// There is none only for an object of no size at a variable's end.
    fn part_at(&self, place: LocalPlace) -> Option<Part> {
        let parts = &self.locals[place.local].parts;
        parts.get(parts.partition_point(|part| part.end <= place.constant)).copied()
    }

    /// The array that holds `place`, and the word in it.
    pub fn array_at(&self, place: LocalPlace) -> Option<(PrivateArray, Int<'a>)> {
        let part = self.part_at(place)?;
        let Storage::Array(array) = part.storage else { return None };
        Some((array, Int(self.builder, self.word_index(place, part))))
    }

    pub fn local_element(
        &self,
        place: LocalPlace,
        parent: TypeId,
        element: TypeId,
        length: u32,
        index: Int<'a>,
    ) -> LocalPlace {
        let builder = self.builder;
        let stride = self.types[element].words;
        let index = index.signed_resize(Type::I32);
        match builder.constant_of(index.value()) {
            Some(position) if position < length.into() => {
                return place.after(position as u32 * stride);
            }
            Some(_) => {
                return LocalPlace { dynamic: Some(builder.u32(OUT_OF_RANGE).value()), ..place };
            }
            None => {}
        }
        let mut offset =
            index * stride + place.dynamic.map_or(builder.u32(0), |dynamic| Int(builder, dynamic));
        // Every access is checked against the bounds of its part, so the outermost index needs no
        // check of its own. It gets one where the part holds handles or pointers: an offset that
        // wrapped round could land between elements, and make a handle out of other words.
        if self.part_at(place).is_none_or(|part| part.ty != parent) || self.types[parent].opaque {
            offset = index.lt(length).select(offset, OUT_OF_RANGE);
        }
        LocalPlace { dynamic: Some(offset.value()), ..place }
    }

    /// The words that a scalar at `place` may turn out to be, each with the condition for it.
    pub fn candidates(
        &self,
        place: LocalPlace,
        ty: Type,
    ) -> impl Iterator<Item = (u32, Value)> + use<'a> {
        let builder = self.builder;
        let end =
            place.dynamic.and(self.part_at(place)).map_or(place.constant + 1, |part| part.end);
        (place.constant..end).step_by(ty.words() as usize).map(move |word| {
            let is_chosen = |dynamic| Int(builder, dynamic).eq(word - place.constant);
            (word, place.dynamic.map_or(builder.bool(true), is_chosen).value())
        })
    }

    /// The part that holds the scalar at `place`, or `None` if that is known to be out of range.
    fn holder(&self, place: LocalPlace) -> Outcome<Option<Part>> {
        match (self.part_at(place), place.dynamic) {
            (
                Some(Part { storage: Storage::Separate { selectable: false, .. }, .. }),
                Some(dynamic),
            ) => {
                let untraced = Problem::Invalid(
                    "indexes a variable through a pointer that cannot be traced to it",
                );
                self.builder.constant_of(dynamic).map(|_| None).ok_or(untraced)
            }
            (part, _) => Ok(part),
        }
    }

    fn word_index(&self, place: LocalPlace, part: Part) -> Value {
        let constant = self.builder.u32(place.constant - part.start);
        place.dynamic.map_or(constant, |dynamic| Int(self.builder, dynamic) + constant).value()
    }

    fn mark_index(&self, place: LocalPlace, part: Part, is_write: bool) {
        if self.marks.checks {
            let args =
                [self.word_index(place, part), self.builder.u32(part.end - part.start).value()];
            self.builder.emit(ir::Op::Shader(ShaderOp::IndexVariables { is_write }), &args, &[]);
        }
    }

    pub fn load_local(&mut self, mut place: LocalPlace, leaves: &[Type]) -> Outcome<Values> {
        let mut values = Values::with_capacity(leaves.len());
        for &ty in leaves {
            values.push(match self.holder(place)? {
                Some(part) => self.load_scalar(place, part, ty),
                None => self.builder.constant(ty, 0),
            });
            place = place.after(ty.words());
        }
        Ok(values)
    }

    fn load_scalar(&self, place: LocalPlace, part: Part, ty: Type) -> Value {
        let builder = self.builder;
        match part.storage {
            Storage::Separate { first, .. } if place.dynamic.is_none() => {
                builder.load_variable(part.variable(first, place.constant))
            }
            Storage::Separate { first, .. } => {
                self.mark_index(place, part, false);
                let mut chosen = builder.constant(ty, 0);
                for (word, condition) in self.candidates(place, ty) {
                    let candidate = builder.load_variable(part.variable(first, word));
                    chosen = builder.alu(Alu::Select, &[condition, candidate, chosen]);
                }
                chosen
            }
            Storage::Array(array) => builder.emit_one(
                ir::Op::LoadPrivate(array, ir::Bounds::Checked),
                &[self.word_index(place, part)],
                ty,
            ),
            Storage::Helper => {
                builder.emit_one(ir::Op::Shader(ShaderOp::IsHelper), &[], Type::Bool)
            }
        }
    }

    pub fn store_local(&mut self, mut place: LocalPlace, mut values: &[Value]) -> Outcome {
        let builder = self.builder;
        self.locals[place.local].written_at = self.bulks.tick();
        let start = place.constant as usize;
        let mut end = start;
        while let Some(&value) = values.first() {
            let mut scalars = 1;
            let mut words = builder.type_of(value).words();
            match self.holder(place)? {
                Some(part @ Part { storage: Storage::Array(array), .. })
                    if self.clears(place, part, values) =>
                {
                    builder.emit(ir::Op::ClearPrivate(array), &[], &[]);
                    scalars = self.types[part.ty].scalars as usize;
                    words = part.end - part.start;
                }
                Some(part) => {
                    self.stores += 1;
                    self.store_scalar(place, part, value);
                }
                None => {}
            }
            // With a run-time index, any word up to the part's end may be the one written.
            let indexed_part = place.dynamic.and(self.part_at(place));
            end = indexed_part.map_or(place.constant + words, |part| part.end) as usize;
            place = place.after(words);
            values = &values[scalars..];
        }
        let written = self.locals[place.local].written.get_mut(start..end).unwrap_or_default();
        written.fill(true);
        let count = written.len();
        self.spend(count)
    }

    /// Whether storing `values` one by one leaves no store for each in the end. Zeros that fill an array
    /// become one clear, and the passes make a table of an array that only ever holds constants.
    pub fn is_stored_for_free(&self, place: LocalPlace, values: &[Value]) -> bool {
        if self.are_zeros(values) {
            let is_all = |part: Part| {
                self.types[part.ty].scalars as usize == values.len()
                    && self.clears(place, part, values)
            };
            return self.part_at(place).is_some_and(is_all);
        }
        !self.locals[place.local].varies
            && place.dynamic.is_none()
            && values.iter().all(|&value| self.builder.constant_of(value).is_some())
    }

    /// Whether storing `values` from `place` on starts by filling all of `part` with zeros.
    fn clears(&self, place: LocalPlace, part: Part, values: &[Value]) -> bool {
        let covering = values.get(..self.types[part.ty].scalars as usize);
        place.dynamic.is_none()
            && place.constant == part.start
            && covering.is_some_and(|values| self.are_zeros(values))
    }

    pub fn are_zeros(&self, values: &[Value]) -> bool {
        values.iter().all(|&value| self.builder.constant_of(value) == Some(0))
    }

    fn store_scalar(&self, place: LocalPlace, part: Part, value: Value) {
        let builder = self.builder;
        match part.storage {
            Storage::Separate { first, .. } if place.dynamic.is_none() => {
                builder.store_variable(part.variable(first, place.constant), value)
            }
            Storage::Separate { first, .. } => {
                self.mark_index(place, part, true);
                for (word, condition) in self.candidates(place, builder.type_of(value)) {
                    let variable = part.variable(first, word);
                    let old = builder.load_variable(variable);
                    builder.store_variable(
                        variable,
                        builder.alu(Alu::Select, &[condition, value, old]),
                    );
                }
            }
            Storage::Array(array) => {
                let word = self.word_index(place, part);
                builder.emit(ir::Op::StorePrivate(array, ir::Bounds::Checked), &[word, value], &[]);
            }
            Storage::Helper => {}
        }
    }
}

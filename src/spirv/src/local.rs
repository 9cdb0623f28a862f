//! Variables that belong to one invocation: those of functions, and private, input and output ones.

use cranepipe_ir::{
    self as ir, Alu, Int, PrivateArray, ShaderOp, Stage, Type, Value, Values, Variable,
};
use rspirv::spirv::{BuiltIn, Decoration, StorageClass};

use crate::error::{Outcome, Problem};
use crate::limits;
use crate::translator::{Operation, Translator};
use crate::types::TypeId;

/// A larger variable is an array even if every index is constant.
const MOST_SEPARATE_SCALARS: u32 = 256;
/// Up to this many scalars, choosing among variables is cheaper than indexing an array in each lane.
const MOST_SELECTED_SCALARS: usize = 4;
/// The offset that an index out of range gives: beyond any variable, and far from wrapping round.
const OUT_OF_RANGE: u32 = 1 << 30;

pub struct Local {
    pub ty: TypeId,
    storage: Storage,
    /// For an output: whether each word is stored to anywhere in the shader.
    pub written: Vec<bool>,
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

/// A word within a variable, at `dynamic + constant`.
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

impl<'a> Translator<'a> {
    pub fn declare_local(
        &mut self,
        operation: Operation<'_>,
        ty: TypeId,
        class: StorageClass,
    ) -> Outcome<LocalPlace> {
        let info = self.types[ty];
        limits::PRIVATE_BYTES.check(info.words as usize * 4)?;
        let is_helper = self.module.decorations.of(operation.id).get(Decoration::BuiltIn)
            == Some(BuiltIn::HelperInvocation as u32);
        let storage = if is_helper && info.scalars == 1 && info.component == Some(Type::Bool) {
            self.require_stage(Stage::Fragment)?;
            Storage::Helper
        } else {
            self.allocate(ty, self.module.indexed.contains(&operation.id))?
        };
        let written =
            vec![false; if class == StorageClass::Output { info.words as usize } else { 0 }];
        self.spend(written.len())?;
        let place = LocalPlace { local: self.locals.len(), constant: 0, dynamic: None };
        self.locals.push(Local { ty, storage, written });

        let initial = match operation.args.get(1) {
            Some(&id) => self.values_like(id, ty)?,
            None => Values::new(),
        };
        let is_zero = initial.iter().all(|&value| self.builder.constant_of(value) == Some(0));
        match storage {
            Storage::Array(array)
                if is_zero && (initial.is_empty() || class != StorageClass::Output) =>
            {
                self.builder.emit(ir::Op::ClearPrivate(array), &[], &[]);
            }
            // Each call starts afresh, so nothing is carried round a loop that holds the call.
            Storage::Separate { .. } if initial.is_empty() && self.call_stack.len() > 1 => {
                let zeros = self.zeros(ty).and_then(|zeros| self.values(zeros))?;
                self.store_local(place, &zeros)?;
            }
            _ => self.store_local(place, &initial)?,
        }
        Ok(place)
    }

    fn allocate(&mut self, ty: TypeId, indexed: bool) -> Outcome<Storage> {
        let info = self.types[ty];
        if info.scalars <= MOST_SEPARATE_SCALARS {
            let leaves = self.types.leaves(ty)?;
            let selectable = leaves.len() <= MOST_SELECTED_SCALARS
                && leaves.iter().all(|&leaf| leaf == leaves[0]);
            if selectable || !indexed {
                self.spend(leaves.len())?;
                let words = leaves
                    .iter()
                    .flat_map(|&leaf| std::iter::repeat_n(leaf, leaf.words() as usize));
                let first = words.map(|leaf| self.builder.variable(leaf).0).min().unwrap_or(0);
                return Ok(Storage::Separate { first, selectable });
            }
        }
        self.private_words += info.words as usize;
        limits::PRIVATE_BYTES.check(self.private_words * 4)?;
        Ok(Storage::Array(self.builder.private_array(info.words)))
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
        match builder.constant_of(index.1) {
            Some(position) if position < length.into() => {
                return place.after(position as u32 * stride);
            }
            Some(_) => return LocalPlace { dynamic: Some(builder.u32(OUT_OF_RANGE).1), ..place },
            None => {}
        }
        let mut offset =
            index * stride + place.dynamic.map_or(builder.u32(0), |dynamic| Int(builder, dynamic));
        // The variable's own bounds are enough for its outermost index, unless an offset that
        // wraps round could make a handle out of other words.
        let whole = self.locals[place.local].ty;
        if parent != whole || self.types[whole].opaque {
            offset = index.lt(length).select(offset, OUT_OF_RANGE);
        }
        LocalPlace { dynamic: Some(offset.1), ..place }
    }

    /// The words that a scalar at `place` may turn out to be, each with the condition for it.
    pub fn candidates(
        &self,
        place: LocalPlace,
        ty: Type,
    ) -> impl Iterator<Item = (u32, Value)> + use<'a> {
        let builder = self.builder;
        let end = match place.dynamic {
            Some(_) => self.types[self.locals[place.local].ty].words,
            None => place.constant + 1,
        };
        (place.constant..end).step_by(ty.words() as usize).map(move |word| {
            let is_chosen = |dynamic| Int(builder, dynamic).eq(word - place.constant);
            (word, place.dynamic.map_or(builder.bool(true), is_chosen).1)
        })
    }

    /// Whether a place in separate variables is in range. An error if it would need an array.
    fn is_addressable(&self, place: LocalPlace, selectable: bool) -> Outcome<bool> {
        match place.dynamic {
            Some(dynamic) if !selectable => match self.builder.constant_of(dynamic) {
                Some(_) => Ok(false),
                None => Err(Problem::Invalid(
                    "indexes a variable through a pointer that cannot be traced to it",
                )),
            },
            _ => Ok(true),
        }
    }

    fn word_index(&self, place: LocalPlace) -> Value {
        let constant = self.builder.u32(place.constant);
        place.dynamic.map_or(constant, |dynamic| Int(self.builder, dynamic) + constant).1
    }

    pub fn load_local(&mut self, mut place: LocalPlace, leaves: &[Type]) -> Outcome<Values> {
        let builder = self.builder;
        let mut values = Values::with_capacity(leaves.len());
        for &ty in leaves {
            values.push(match self.locals[place.local].storage {
                Storage::Separate { first, .. } if place.dynamic.is_none() => {
                    builder.load_variable(Variable(first + place.constant))
                }
                Storage::Separate { first, selectable }
                    if self.is_addressable(place, selectable)? =>
                {
                    self.candidates(place, ty).fold(
                        builder.constant(ty, 0),
                        |chosen, (word, condition)| {
                            builder.alu(
                                Alu::Select,
                                &[condition, builder.load_variable(Variable(first + word)), chosen],
                            )
                        },
                    )
                }
                Storage::Separate { .. } => builder.constant(ty, 0),
                Storage::Array(array) => {
                    builder.emit_one(ir::Op::LoadPrivate(array), &[self.word_index(place)], ty)
                }
                Storage::Helper => {
                    builder.emit_one(ir::Op::Shader(ShaderOp::IsHelper), &[], Type::Bool)
                }
            });
            place = place.after(ty.words());
        }
        Ok(values)
    }

    pub fn store_local(&mut self, mut place: LocalPlace, values: &[Value]) -> Outcome {
        let builder = self.builder;
        let start = place.constant as usize;
        for &value in values {
            let ty = builder.type_of(value);
            match self.locals[place.local].storage {
                Storage::Separate { first, .. } if place.dynamic.is_none() => {
                    builder.store_variable(Variable(first + place.constant), value)
                }
                Storage::Separate { first, selectable }
                    if self.is_addressable(place, selectable)? =>
                {
                    for (word, condition) in self.candidates(place, ty) {
                        let variable = Variable(first + word);
                        let old = builder.load_variable(variable);
                        builder.store_variable(
                            variable,
                            builder.alu(Alu::Select, &[condition, value, old]),
                        );
                    }
                }
                Storage::Array(array) => {
                    _ = builder.emit(
                        ir::Op::StorePrivate(array),
                        &[self.word_index(place), value],
                        &[],
                    )
                }
                Storage::Separate { .. } | Storage::Helper => {}
            }
            place = place.after(ty.words());
        }
        let written = &mut self.locals[place.local].written;
        let end = if place.dynamic.is_some() { written.len() } else { place.constant as usize };
        let words = written.get_mut(start..end).unwrap_or_default();
        words.fill(true);
        let count = words.len();
        self.spend(count)
    }
}

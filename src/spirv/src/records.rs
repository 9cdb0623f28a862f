//! Inputs and outputs that live in records: the vertices that a geometry or tessellation shader is
//! given, and all that a control or mesh shader writes. Any invocation may index any of them.

use cranepipe_ir::{
    self as ir, BuiltInOutput, Int, RecordWord, Records, ShaderOp, Slot, Stage, Type, Typed, Value,
    Values,
};
use rspirv::spirv::{BuiltIn, Decoration, StorageClass};
use smallvec::SmallVec;

use crate::error::{Outcome, Problem, require};
use crate::limits;
use crate::ports::{LOCATION_WORDS, Port, Qualifiers};
use crate::translator::Translator;
use crate::types::{Kind, NO_SUCH_PART, TypeId};

/// An index that no record has, which is what any index out of range turns into.
const NO_RECORD: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct RecordPlace {
    records: Records,
    /// `None` while the place is the whole array of records.
    index: Option<Value>,
    qualifiers: Qualifiers,
    /// The words that run-time indices add, and the most that they can.
    further: Value,
    reach: u32,
}

impl<'a> Translator<'a> {
    /// `None` if the variable belongs to its invocation alone.
    pub fn declare_in_records(
        &self,
        id: u32,
        class: StorageClass,
        ty: TypeId,
    ) -> Option<RecordPlace> {
        use BuiltIn::*;
        let decorations = self.module.decorations.of(id);
        let block = self.types[self.types.innermost(ty)].id;
        let has = |wanted| {
            decorations.has(wanted) || self.module.decorations.of_member(block, 0).has(wanted)
        };
        let built_in = decorations.get(Decoration::BuiltIn).and_then(BuiltIn::from_u32);
        let is_of_patch =
            has(Decoration::Patch) || matches!(built_in, Some(TessLevelOuter | TessLevelInner));
        let is_of_vertex =
            matches!(built_in, None | Some(Position | PointSize | ClipDistance | CullDistance));
        let is_input = class == StorageClass::Input;
        let records = match self.shader.stage {
            Stage::TessellationControl if !is_input && is_of_patch => Records::OutputGroup,
            Stage::TessellationControl if !is_input => Records::OutputVertices,
            Stage::TessellationEvaluation
                if is_input
                    && (matches!(built_in, Some(TessLevelOuter | TessLevelInner))
                        || (is_of_vertex && is_of_patch)) =>
            {
                Records::InputPatch
            }
            Stage::TessellationControl | Stage::TessellationEvaluation | Stage::Geometry
                if is_input && is_of_vertex =>
            {
                Records::InputVertices
            }
            Stage::Mesh
                if !is_input
                    && is_of_vertex
                    && !has(Decoration::PerPrimitiveEXT)
                    && !self.is_primitive_block(block) =>
            {
                Records::OutputVertices
            }
            Stage::Mesh if !is_input => Records::OutputPrimitives,
            _ => return None,
        };
        let zero = self.builder.u32(0).value();
        let is_single = matches!(records, Records::InputPatch | Records::OutputGroup);
        let qualifiers = Qualifiers::NONE.decorated(decorations);
        Some(RecordPlace {
            records,
            index: is_single.then_some(zero),
            qualifiers,
            further: zero,
            reach: 0,
        })
    }

    /// Whether a block holds the built-ins of a primitive, which some compilers leave undecorated.
    fn is_primitive_block(&self, block: u32) -> bool {
        use BuiltIn::*;
        let first = self.module.decorations.of_member(block, 0).get(Decoration::BuiltIn);
        matches!(
            first.and_then(BuiltIn::from_u32),
            Some(PrimitiveId | Layer | ViewportIndex | CullPrimitiveEXT)
        )
    }

    pub fn record_element(
        &mut self,
        place: RecordPlace,
        parent: TypeId,
        index: Int<'a>,
    ) -> Outcome<RecordPlace> {
        let builder = self.builder;
        let index = index.signed_resize(Type::I32);
        let Some(record) = place.index else {
            return Ok(RecordPlace { index: Some(index.value()), ..place });
        };
        let (element, length) = self.types[parent].kind.elements().ok_or(NO_SUCH_PART)?;
        let mut qualifiers = place.qualifiers;
        let is_in_location =
            qualifiers.built_in.is_some() || matches!(self.types[parent].kind, Kind::Vector(..));
        let stride = match is_in_location {
            true => self.types[element].words,
            false => {
                LOCATION_WORDS * self.collect_ports(element, Qualifiers::NONE, &mut Vec::new())?
            }
        };
        let reach = stride.saturating_mul(length.saturating_sub(1));
        limits::LOCATIONS.check((place.reach.saturating_add(reach) / LOCATION_WORDS) as usize)?;
        let exists = index.lt(length);
        let record = Some(exists.select(Int(builder, record), NO_RECORD).value());
        let offset = exists.select(index * stride, 0);
        let Some(words) = builder.constant_of(offset.value()) else {
            let further = (Int(builder, place.further) + offset).value();
            return Ok(RecordPlace { index: record, further, reach: place.reach + reach, ..place });
        };
        if is_in_location {
            qualifiers.component = qualifiers.component.saturating_add(words as u32);
        } else {
            qualifiers.location = qualifiers.location.saturating_add(words as u32 / LOCATION_WORDS);
        }
        Ok(RecordPlace { index: record, qualifiers, ..place })
    }

    pub fn record_member(
        &mut self,
        place: RecordPlace,
        parent: TypeId,
        position: usize,
    ) -> Outcome<RecordPlace> {
        require(place.index.is_some(), NOT_AN_ARRAY)?;
        let structure = self.types[parent].id;
        let module = self.module;
        let mut outer = place.qualifiers;
        let of_member = |outer: Qualifiers, member: usize| {
            outer.decorated(module.decorations.of_member(structure, member as u32))
        };
        for earlier in 0..position {
            let ty = self.types.members(parent)[earlier].ty;
            outer.location = self.collect_ports(ty, of_member(outer, earlier), &mut Vec::new())?;
        }
        Ok(RecordPlace { qualifiers: of_member(outer, position), ..place })
    }

    /// Lists the scalars at a place, each with its record's index.
    fn record_ports(&mut self, place: RecordPlace, ty: TypeId) -> Outcome<Vec<(Value, Port)>> {
        let mut ports = Vec::new();
        if let Some(index) = place.index {
            self.collect_ports(ty, place.qualifiers, &mut ports)?;
            return Ok(ports.into_iter().map(|port| (index, port)).collect());
        }
        let Kind::Array(element, length) = self.types[ty].kind else { return Err(NOT_AN_ARRAY) };
        self.collect_ports(element, place.qualifiers, &mut ports)?;
        self.spend(ports.len().saturating_mul(length as usize))?;
        let indices = (0..length).map(|index| self.builder.u32(index).value());
        Ok(indices.flat_map(|index| ports.iter().map(move |&port| (index, port))).collect())
    }

    /// The words that carry a scalar.
    fn record_words(
        &mut self,
        place: RecordPlace,
        port: Port,
    ) -> Outcome<SmallVec<[RecordWord; 2]>> {
        let slots: SmallVec<[Slot; 2]> = match port.qualifiers.built_in {
            Some(built_in) => {
                let first = port.qualifiers.component;
                let (output, _) =
                    self.built_in_output(built_in, first.saturating_add(place.reach), port.ty)?;
                [output.slot(first as u8)].into_iter().collect()
            }
            None => port.slots(place.reach, limits::RECORD_LOCATIONS)?.collect(),
        };
        let word = |slot| RecordWord { records: place.records, slot, reach: place.reach as u8 };
        Ok(slots.into_iter().map(word).collect())
    }

    pub fn load_records(&mut self, place: RecordPlace, ty: TypeId) -> Outcome<Values> {
        let builder = self.builder;
        let mut values = Values::new();
        for (index, port) in self.record_ports(place, ty)? {
            let load = |word| {
                builder.emit_one(
                    ir::Op::Shader(ShaderOp::LoadRecord(word)),
                    &[index, place.further],
                    port.carrier(),
                )
            };
            let words: Values = self.record_words(place, port)?.into_iter().map(load).collect();
            values.push(port.value_from(builder, &words));
        }
        Ok(values)
    }

    pub fn store_records(&mut self, place: RecordPlace, ty: TypeId, values: &[Value]) -> Outcome {
        let is_input = matches!(place.records, Records::InputVertices | Records::InputPatch);
        require(!is_input, Problem::Invalid("writes to an input"))?;
        for ((index, port), &value) in self.record_ports(place, ty)?.into_iter().zip(values) {
            let words = self.record_words(place, port)?;
            for (word, bits) in words.into_iter().zip(port.words_of(self.builder, value)) {
                self.stores += 1;
                self.builder.emit(
                    ir::Op::Shader(ShaderOp::StoreRecord(word)),
                    &[index, place.further, bits],
                    &[],
                );
            }
        }
        Ok(())
    }

    /// Records start as zeros. Every invocation stores any other value, and none goes on until all have.
    pub fn initialise_records(
        &mut self,
        place: RecordPlace,
        ty: TypeId,
        initialiser: u32,
    ) -> Outcome {
        let values = self.values_like(initialiser, ty)?;
        if !self.are_zeros(&values) {
            self.store_records(place, ty, &values)?;
            self.builder.emit(ir::Op::Barrier, &[], &[]);
        }
        Ok(())
    }

    /// Writes a built-in of the workgroup's own record. Only the first invocation's operands count.
    pub fn store_in_group(&mut self, output: BuiltInOutput, ids: &[u32]) -> Outcome {
        let builder = self.builder;
        let values: Values =
            ids.iter().map(|&id| Ok(self.word(id)?.value())).collect::<Outcome<_>>()?;
        let index = self.read_built_in(BuiltIn::LocalInvocationIndex as u32, 0, Type::I32)?;
        let zero = builder.u32(0).value();
        builder.if_then(Int(builder, index).eq(0), || {
            for (component, &value) in (0..).zip(&values) {
                let slot = output.slot(component);
                let word = RecordWord { records: Records::OutputGroup, slot, reach: 0 };
                builder.emit(
                    ir::Op::Shader(ShaderOp::StoreRecord(word)),
                    &[zero, zero, value],
                    &[],
                );
            }
        });
        Ok(())
    }
}

const NOT_AN_ARRAY: Problem =
    Problem::Invalid("uses a vertex's or a primitive's variable that is not an array");

//! Builds, takes apart, copies and selects values of any type.

use cranepipe_ir::{Alu, Bool, Typed, Values};
use rspirv::spirv::Op;

use crate::error::{Outcome, Problem, require};
use crate::instruction::{split, take};
use crate::operands::Class;
use crate::translator::{Data, Object, Operation, Translator};
use crate::types::{Kind, NO_SUCH_PART, TypeId};

/// A shuffle's index for a component that is left undefined.
const UNDEFINED_COMPONENT: u32 = u32::MAX;

impl Translator<'_> {
    pub fn composite_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Object>> {
        let Operation { op, ty, args, .. } = operation;
        if let Some(result) = self.bulk_operation(operation)? {
            return Ok(Some(result));
        }
        let data = match op {
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => {
                return self.copy_object(take::<1>(args)?[0], ty).map(Some);
            }
            Op::Undef => self.zeros(ty)?,
            Op::CompositeConstruct => self.construct(ty, args)?,
            Op::CompositeConstructReplicateEXT => {
                let [part] = take(args)?;
                let count = match self.types[ty].kind {
                    Kind::Cooperative(..) => 1,
                    _ => self.types.part_count(ty),
                };
                self.spend(count)?;
                self.construct(ty, &vec![part; count])?
            }
            Op::CompositeExtract => {
                let ([composite], indices) = split(args)?;
                let composite = self.data(composite)?;
                let (part, first) = self.descend(composite.ty, indices)?;
                require(self.types.same_shape(part, ty), Problem::ResultType)?;
                Data { ty, start: composite.start + first }
            }
            Op::CompositeInsert => {
                let ([object, composite], indices) = split(args)?;
                let mut values = self.values_like(composite, ty)?;
                let (part, first) = self.descend(ty, indices)?;
                let part = self.values_like(object, part)?;
                values[first as usize..][..part.len()].copy_from_slice(&part);
                self.new_data(ty, &values)?
            }
            Op::VectorShuffle | Op::VectorExtractDynamic | Op::VectorInsertDynamic => {
                let values = self.rearrange_vector(operation)?;
                self.numbers_as(ty, &values)?
            }
            Op::Select => self.select(ty, take(args)?)?,
            Op::SampledImage | Op::Image => self.regroup_handles(operation)?,
            _ => return Ok(None),
        };
        Ok(Some(Object::Data(data)))
    }

    /// `None` unless the operation works on a value that is too large to be scalars.
    fn bulk_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Object>> {
        let Operation { op, ty, args, .. } = operation;
        match (op, args) {
            (Op::CompositeExtract, [composite, indices @ ..]) => match self.object(*composite)? {
                Object::Bulk(bulk) => self.extract_from_bulk(bulk, indices, ty).map(Some),
                _ => Ok(None),
            },
            (Op::CompositeInsert, [part, composite, indices @ ..]) => {
                self.insert_into_bulk(ty, [*part, *composite], indices)
            }
            (Op::CompositeConstruct, parts) => self.construct_bulk(ty, parts),
            // Outside a function this is a specialisation constant's select, which must fold.
            (Op::Select, &[condition, then, otherwise])
                if self.is_large(ty) && !self.call_stack.is_empty() =>
            {
                let condition = Bool(self.builder, self.scalar(condition, Class::Bool)?);
                self.select_bulk(ty, condition, [then, otherwise]).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The object `id`, with type `ty`. A pointer keeps what is known about its target.
    pub fn copy_object(&mut self, id: u32, ty: TypeId) -> Outcome<Object> {
        match self.object(id)? {
            Object::Pointer(pointer) => self.retype_pointer(pointer, ty).map(Object::Pointer),
            _ if let Some(bulk) = self.bulk_like(id, ty)? => Ok(Object::Bulk(bulk)),
            _ => self.data_like(id, ty).map(Object::Data),
        }
    }

    /// The type of the part that `indices` name, and the index of its first scalar.
    fn descend(&self, ty: TypeId, indices: &[u32]) -> Outcome<(TypeId, u32)> {
        let mut part = ty;
        let mut first_scalar = 0_u32;
        for &index in indices {
            let (inner, offset) = self.types.part(part, index)?;
            part = inner;
            first_scalar = first_scalar.saturating_add(offset);
        }
        Ok((part, first_scalar))
    }

    fn construct(&mut self, ty: TypeId, parts: &[u32]) -> Outcome<Data> {
        let mut values = Values::new();
        if let Kind::Vector(..) = self.types[ty].kind {
            for &part in parts {
                values.extend(self.components(part, Class::Any)?);
            }
            return self.numbers_as(ty, &values);
        }
        if let Kind::Cooperative(_, distribution) = self.types[ty].kind {
            let fill = self.scalar(take::<1>(parts)?[0], Class::Number)?;
            return self.numbers_as(ty, &vec![fill; distribution.length() as usize]);
        }
        let is_composite =
            matches!(self.types[ty].kind, Kind::Matrix(..) | Kind::Array(..) | Kind::Struct { .. });
        require(is_composite && parts.len() == self.types.part_count(ty), Problem::ResultType)?;
        for (index, &part) in (0..).zip(parts) {
            values.extend(self.values_like(part, self.types.part(ty, index)?.0)?);
        }
        self.new_data(ty, &values)
    }

    /// An index out of range extracts zero and inserts nothing.
    fn rearrange_vector(&self, operation: Operation<'_>) -> Outcome<Values> {
        let builder = self.builder;
        let ([vector, second], rest) = split(operation.args)?;
        let mut components = self.components(vector, Class::Any)?;
        let ty = builder.type_of(components[0]);
        let zero = builder.constant(ty, 0);
        match operation.op {
            Op::VectorShuffle => {
                components.extend(self.components(second, Class::Any)?);
                let pick = |&index: &u32| match index {
                    UNDEFINED_COMPONENT => Ok(zero),
                    _ => components.get(index as usize).copied().ok_or(NO_SUCH_PART),
                };
                rest.iter().map(pick).collect()
            }
            Op::VectorExtractDynamic => {
                let index = self.integer(second)?;
                let mut chosen = zero;
                for (position, component) in (0_u32..).zip(components) {
                    chosen =
                        builder.alu(Alu::Select, &[index.eq(position).value(), component, chosen]);
                }
                Ok(Values::from_slice(&[chosen]))
            }
            _ => {
                let new = self.scalar(second, Class::Any)?;
                let index = self.integer(take::<1>(rest)?[0])?;
                require(
                    builder.type_of(new) == ty,
                    Problem::Expected(second, "of the vector's component type"),
                )?;
                let insert = |(position, old)| {
                    builder.alu(Alu::Select, &[index.eq(position).value(), new, old])
                };
                Ok((0_u32..).zip(components).map(insert).collect())
            }
        }
    }

    fn select(&mut self, ty: TypeId, [condition, then, otherwise]: [u32; 3]) -> Outcome<Data> {
        let conditions = self.components(condition, Class::Bool)?;
        let then = self.values_like(then, ty)?;
        let otherwise = self.values_like(otherwise, ty)?;
        let info = self.types[ty];
        let fits =
            conditions.len() == 1 || (info.component.is_some() && conditions.len() == then.len());
        require(fits, Problem::Expected(condition, "a scalar, or as long as the result"))?;
        let choose = |index: usize| {
            self.builder.alu(
                Alu::Select,
                &[conditions[index % conditions.len()], then[index], otherwise[index]],
            )
        };
        let values: Values = (0..then.len()).map(choose).collect();
        let data = self.new_data(ty, &values)?;
        if !info.opaque {
            return Ok(data);
        }
        // An invalid module may use the result where the select has not run, and values read as
        // zero there. A size that had folded to a constant would not, and would let accesses through
        // a base of zero pass their bounds check. Going through variables makes the size zero too.
        let carrier = self.variables_for(ty)?;
        self.put(carrier, data)?;
        self.get(carrier)
    }

    /// Pairs an image with a sampler, or takes the image out of such a pair.
    fn regroup_handles(&mut self, operation: Operation<'_>) -> Outcome<Data> {
        let [image] = take(operation.args)?;
        let mut handles = Values::from_slice(&[self.image_handles(image)?.image]);
        match (operation.op, self.types[operation.ty].kind) {
            (Op::Image, Kind::Image(_)) => {}
            (Op::SampledImage, Kind::SampledImage(_)) => {
                let [_, id] = take(operation.args)?;
                let sampler = self.data(id)?;
                require(
                    matches!(self.types[sampler.ty].kind, Kind::Sampler),
                    Problem::Expected(id, "a sampler"),
                )?;
                handles.extend_from_slice(self.scalars_of(sampler));
            }
            _ => return Err(Problem::ResultType),
        }
        self.new_data(operation.ty, &handles)
    }
}

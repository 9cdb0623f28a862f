//! The instructions of ray queries.

use cranepipe_ir::ray::flags;
use cranepipe_ir::ray::query::{self, hit, phase};
use cranepipe_ir::{self as ir, Bool, Float, ShaderOp, Type, Value, Values};
use rspirv::spirv::{Op, RayQueryIntersection};

use super::NewRay;
use super::words::{Fact, Words};
use crate::error::{Outcome, Problem};
use crate::instruction::{split, take};
use crate::pointer::Place;
use crate::translator::{Operation, Translator};
use crate::types::Kind;

/// What an instruction asks, if a ray stage could ask it too.
fn fact_of(op: Op) -> Option<Fact> {
    Some(match op {
        Op::RayQueryGetRayFlagsKHR => Fact::Flags,
        Op::RayQueryGetRayTMinKHR => Fact::TMin,
        Op::RayQueryGetWorldRayOriginKHR => Fact::WorldOrigin,
        Op::RayQueryGetWorldRayDirectionKHR => Fact::WorldDirection,
        Op::RayQueryGetIntersectionTKHR => Fact::Distance,
        Op::RayQueryGetIntersectionBarycentricsKHR => Fact::Barycentrics,
        Op::RayQueryGetIntersectionInstanceIdKHR => Fact::InstanceIndex,
        Op::RayQueryGetIntersectionInstanceCustomIndexKHR => Fact::CustomIndex,
        Op::RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR => {
            Fact::HitTableOffset
        }
        Op::RayQueryGetIntersectionGeometryIndexKHR => Fact::GeometryIndex,
        Op::RayQueryGetIntersectionPrimitiveIndexKHR => Fact::PrimitiveIndex,
        Op::RayQueryGetIntersectionObjectRayOriginKHR => Fact::ObjectOrigin,
        Op::RayQueryGetIntersectionObjectRayDirectionKHR => Fact::ObjectDirection,
        Op::RayQueryGetIntersectionWorldToObjectKHR => Fact::WorldToObject,
        Op::RayQueryGetIntersectionObjectToWorldKHR => Fact::ObjectToWorld,
        Op::RayQueryGetIntersectionTriangleVertexPositionsKHR => Fact::Vertices,
        _ => return None,
    })
}

impl<'a> Translator<'a> {
    /// The words of the query that the first operand points to, and the other operands.
    fn query<'o>(&mut self, operands: &'o [u32]) -> Outcome<(Words<'a>, &'o [u32])> {
        let ([id], rest) = split(operands)?;
        let pointer = self.pointer(id)?;
        if let (Kind::RayQuery, Place::Local(place)) =
            (self.types[pointer.pointee].kind, pointer.place)
            && let Some((array, first)) = self.array_at(place)
        {
            return Ok((Words::Own(array, first), rest));
        }
        Err(Problem::Expected(id, "a pointer to a ray query"))
    }

    pub fn query_instruction(&mut self, op: Op, operands: &[u32]) -> Outcome {
        let builder = self.builder;
        let (words, operands) = self.query(operands)?;
        let candidate_is = |kind| words.load(query::CANDIDATE + hit::KIND).eq(kind);
        match op {
            Op::RayQueryInitializeKHR => {
                let [structure, flags, cull_mask, origin, t_min, direction, t_max] =
                    take(operands)?;
                let ray = NewRay { structure, flags, cull_mask, origin, t_min, direction, t_max };
                self.start_ray(words, &ray)?;
            }
            Op::RayQueryConfirmIntersectionKHR => {
                let distance = words.float(query::CANDIDATE + hit::DISTANCE);
                commit_if(candidate_is(hit::TRIANGLE), words, distance);
            }
            Op::RayQueryGenerateIntersectionKHR => {
                let [distance] = self.singles(take::<1>(operands)?[0])?;
                commit_if(candidate_is(hit::BOX), words, Float(builder, distance));
            }
            _ => words.store(query::PHASE, builder.u32(phase::DONE)),
        }
        Ok(())
    }

    pub fn query_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        let fact = fact_of(operation.op);
        let is_own = matches!(
            operation.op,
            Op::RayQueryProceedKHR
                | Op::RayQueryGetIntersectionTypeKHR
                | Op::RayQueryGetIntersectionFrontFaceKHR
                | Op::RayQueryGetIntersectionCandidateAABBOpaqueKHR
        );
        if fact.is_none() && !is_own {
            return Ok(None);
        }
        let (words, operands) = self.query(operation.args)?;
        let committed = RayQueryIntersection::RayQueryCommittedIntersectionKHR as u64;
        let is_committed =
            operands.first().map(|&id| self.literal(id)).transpose()? == Some(committed);
        let hit = if is_committed { query::COMMITTED } else { query::CANDIDATE };
        if let Some(fact) = fact {
            return Ok(Some(words.read(fact, hit)));
        }
        let value = match operation.op {
            Op::RayQueryProceedKHR => self.proceed(words),
            Op::RayQueryGetIntersectionTypeKHR if is_committed => words.load(hit + hit::KIND).1,
            Op::RayQueryGetIntersectionTypeKHR => {
                words.load(hit + hit::KIND).eq(hit::BOX).select(self.builder.u32(1), 0).1
            }
            Op::RayQueryGetIntersectionFrontFaceKHR => {
                words.load(hit + hit::HIT_KIND).eq(hit::FRONT_FACING).1
            }
            _ => words.load(hit + hit::IS_OPAQUE).ne(0).1,
        };
        Ok(Some(Values::from_slice(&[value])))
    }

    fn proceed(&self, words: Words<'a>) -> Value {
        let builder = self.builder;
        let traverse = |words: Words<'a>| {
            builder.emit(ir::Op::Shader(ShaderOp::Traverse), &[words.address().1], &[]);
        };
        let Words::Own(array, first) = words else { return builder.bool(false).1 };
        // A constant that is out of range is far beyond every array.
        if builder.constant_of(first.1).is_some_and(|first| first < self.private_words as u64) {
            traverse(words);
        } else {
            // Each lane may have chosen another query of an array, or none.
            let own = builder.private_array(query::WORDS);
            let copy = |from, from_word, to, to_word| {
                builder.for_range(builder.u32(0), query::WORDS, 1, |word| {
                    let value = builder.emit_one(
                        ir::Op::LoadPrivate(from, ir::Bounds::Checked),
                        &[(word + from_word).1],
                        Type::I32,
                    );
                    builder.emit(
                        ir::Op::StorePrivate(to, ir::Bounds::Checked),
                        &[(word + to_word).1, value],
                        &[],
                    );
                });
            };
            copy(array, first, own, builder.u32(0));
            traverse(Words::Own(own, builder.u32(0)));
            copy(own, builder.u32(0), array, first);
        }
        words.load(query::PHASE).eq(phase::WAITING).1
    }
}

/// Makes the candidate the committed hit, at `distance`.
fn commit_if<'b>(is_right_kind: Bool<'b>, words: Words<'b>, distance: Float<'b>) {
    let builder = is_right_kind.0;
    builder.if_then(is_right_kind & words.reaches(distance), || {
        for word in 0..hit::WORDS {
            let value = if word == hit::DISTANCE {
                distance.as_int()
            } else {
                words.load(query::CANDIDATE + word)
            };
            words.store(query::COMMITTED + word, value);
        }
        let is_last = (words.load(query::FLAGS) & flags::TERMINATE_ON_FIRST_HIT).ne(0);
        words.store(
            query::PHASE,
            is_last.select(builder.u32(phase::DONE), words.load(query::PHASE)),
        );
    });
}

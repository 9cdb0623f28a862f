//! The variables, built-ins and instructions of the stages of ray-tracing pipelines.
//!
//! Payloads and attributes are ordinary variables, which are copied to and from the words of a call.

use cranepipe_ir::ray::call::{self, ShaderCall, fault, verdict};
use cranepipe_ir::ray::query::{self, hit, phase};
use cranepipe_ir::{self as ir, Bool, Float, Int, ShaderOp, Stage, Type, Value, Values, Var};
use rspirv::spirv::{BuiltIn, Op, StorageClass};

use super::NewRay;
use super::words::{Fact, Words};
use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::local::LocalPlace;
use crate::memory::{MemoryPlace, Region};
use crate::pointer::{Permissions, Place, Pointer};
use crate::translator::{Operation, Translator};
use crate::types::TypeId;

const WRONG_STAGE: Problem = Problem::Invalid("is not allowed in this stage");
/// A report writes at least this many words, so that a shader which declares more reads zeros.
const USUAL_ATTRIBUTE_WORDS: u32 = call::ATTRIBUTE_BYTES / 4;
/// Only the low bits of these operands count.
const HIT_TERM_MASK: u32 = 0xf;
const MISS_INDEX_MASK: u32 = 0xffff;

#[derive(Default)]
pub struct RayInterface {
    incoming: Option<Pointer>,
    /// Of an intersection shader.
    attributes: Option<Pointer>,
    /// The `RayTmax` variables, which an accepted report changes.
    far_ends: Vec<LocalPlace>,
}

pub fn is_of_ray_stages(class: StorageClass) -> bool {
    use StorageClass::*;
    matches!(
        class,
        RayPayloadKHR
            | IncomingRayPayloadKHR
            | CallableDataKHR
            | IncomingCallableDataKHR
            | HitAttributeKHR
            | ShaderRecordBufferKHR
    )
}

/// What a built-in asks, if the stage has it.
fn fact_of(stage: Stage, built_in: BuiltIn) -> Option<Fact> {
    let has_hit = matches!(stage, Stage::Intersection | Stage::AnyHit | Stage::ClosestHit);
    Some(match built_in {
        _ if !has_hit && stage != Stage::Miss => return None,
        BuiltIn::IncomingRayFlagsKHR => Fact::Flags,
        BuiltIn::CullMaskKHR => Fact::CullMask,
        BuiltIn::RayTminKHR => Fact::TMin,
        BuiltIn::RayTmaxKHR => Fact::Distance,
        BuiltIn::WorldRayOriginKHR => Fact::WorldOrigin,
        BuiltIn::WorldRayDirectionKHR => Fact::WorldDirection,
        _ if !has_hit => return None,
        BuiltIn::HitKindKHR => Fact::HitKind,
        BuiltIn::InstanceId => Fact::InstanceIndex,
        BuiltIn::InstanceCustomIndexKHR => Fact::CustomIndex,
        BuiltIn::RayGeometryIndexKHR => Fact::GeometryIndex,
        BuiltIn::PrimitiveId => Fact::PrimitiveIndex,
        BuiltIn::ObjectRayOriginKHR => Fact::ObjectOrigin,
        BuiltIn::ObjectRayDirectionKHR => Fact::ObjectDirection,
        BuiltIn::WorldToObjectKHR => Fact::WorldToObject,
        BuiltIn::ObjectToWorldKHR => Fact::ObjectToWorld,
        BuiltIn::HitTriangleVertexPositionsKHR => Fact::Vertices,
        _ => return None,
    })
}

impl<'a> Translator<'a> {
    fn callers(&self) -> Words<'a> {
        Words::Callers(self.builder)
    }

    /// Where the hit that this stage is about starts, and its attributes.
    fn own_hit(&self) -> (u32, u32) {
        match self.shader.stage {
            Stage::Intersection | Stage::AnyHit => (query::CANDIDATE, call::CANDIDATE_ATTRIBUTES),
            _ => (query::COMMITTED, call::COMMITTED_ATTRIBUTES),
        }
    }

    pub fn declare_ray_variable(
        &mut self,
        operation: Operation<'_>,
        pointee: TypeId,
        class: StorageClass,
    ) -> Outcome<Place> {
        let builder = self.builder;
        if class == StorageClass::ShaderRecordBufferKHR {
            let table =
                builder.emit(ir::Op::Shader(ShaderOp::ShaderRecord), &[], &[Type::I64, Type::I32]);
            let region = Region::Checked { base: table[0], size: table[1] };
            let place = MemoryPlace::new(region, Permissions::READ_ONLY);
            return Ok(Place::Memory(place.plus(builder, self.callers().load(call::RECORD).1)));
        }
        let place = Place::Local(self.declare_local(operation, pointee, class)?);
        let pointer = Pointer { ty: operation.ty, pointee, place };
        match (class, self.shader.stage) {
            (StorageClass::IncomingRayPayloadKHR | StorageClass::IncomingCallableDataKHR, _) => {
                self.rays.incoming = Some(pointer);
                self.copy_from_words(pointer, self.callers(), call::PAYLOAD)?;
            }
            (StorageClass::HitAttributeKHR, stage) => {
                let fits = self.types[pointee].words <= call::ATTRIBUTE_BYTES;
                require(fits, Problem::Invalid("has more hit attributes than the device allows"))?;
                if stage == Stage::Intersection {
                    self.rays.attributes = Some(pointer);
                } else {
                    self.copy_from_words(pointer, self.callers(), self.own_hit().1)?;
                }
            }
            _ => {}
        }
        Ok(place)
    }

    /// Another shader may give the words any type, so they must not stand for handles.
    fn require_plain(&self, pointer: Pointer) -> Outcome {
        let problem = Problem::Invalid("passes a resource or a logical pointer to another shader");
        require(!self.types[pointer.pointee].opaque, problem)
    }

    fn copy_from_words(&mut self, pointer: Pointer, words: Words<'a>, first: u32) -> Outcome {
        self.require_plain(pointer)?;
        let leaves = self.types.leaves(pointer.pointee)?;
        self.spend(leaves.len())?;
        self.store(pointer, &words.load_all(first, &leaves))
    }

    fn copy_to_words(&mut self, pointer: Pointer, words: Words<'a>, first: u32) -> Outcome {
        self.require_plain(pointer)?;
        let values = self.load(pointer, false)?;
        self.stores += values.len();
        words.store_all(first, &values);
        Ok(())
    }

    pub fn return_payload(&mut self) -> Outcome {
        self.rays
            .incoming
            .map_or(Ok(()), |pointer| self.copy_to_words(pointer, self.callers(), call::PAYLOAD))
    }

    /// One word of the variable at `place`. `None` if the built-in is not about this stage's ray.
    pub fn ray_built_in(
        &mut self,
        number: u32,
        place: LocalPlace,
        word: u32,
        ty: Type,
    ) -> Outcome<Option<Value>> {
        let stage = self.shader.stage;
        let Some(fact) = BuiltIn::from_u32(number).and_then(|built_in| fact_of(stage, built_in))
        else {
            return Ok(None);
        };
        let mut hit = self.own_hit().0;
        if matches!((fact, stage), (Fact::Distance, Stage::Intersection)) {
            hit = query::COMMITTED;
            self.rays.far_ends.push(place);
        }
        let value = self.callers().read(fact, hit).get(word as usize).copied();
        let value = value.filter(|&value| self.builder.type_of(value) == ty);
        value.map(Some).ok_or(Problem::Invalid("gives a built-in the wrong type"))
    }

    pub fn trace_ray(&mut self, operands: &[u32]) -> Outcome {
        let may_trace =
            matches!(self.shader.stage, Stage::RayGeneration | Stage::ClosestHit | Stage::Miss);
        require(may_trace, WRONG_STAGE)?;
        let [
            structure,
            flags,
            cull_mask,
            offset,
            stride,
            miss,
            origin,
            t_min,
            direction,
            t_max,
            payload,
        ] = take(operands)?;
        self.call_with(payload, ShaderCall::Trace, |this, words| {
            words.store(call::HIT_OFFSET, this.word(offset)? & HIT_TERM_MASK);
            words.store(call::HIT_STRIDE, this.word(stride)? & HIT_TERM_MASK);
            words.store(call::INDEX, this.word(miss)? & MISS_INDEX_MASK);
            this.start_ray(
                words,
                &NewRay { structure, flags, cull_mask, origin, t_min, direction, t_max },
            )
        })
    }

    pub fn execute_callable(&mut self, operands: &[u32]) -> Outcome {
        let stage = self.shader.stage;
        require(
            stage.is_for_rays() && !matches!(stage, Stage::Intersection | Stage::AnyHit),
            WRONG_STAGE,
        )?;
        let [index, data] = take(operands)?;
        self.call_with(data, ShaderCall::Callable, |this, words| {
            words.store(call::INDEX, this.word(index)?);
            Ok(())
        })
    }

    fn call_with(
        &mut self,
        payload: u32,
        kind: ShaderCall,
        prepare: impl FnOnce(&mut Self, Words<'a>) -> Outcome,
    ) -> Outcome {
        let builder = self.builder;
        let payload = self.pointer(payload)?;
        let count = call::PAYLOAD.saturating_add(self.types[payload.pointee].words);
        self.private_words += count as usize;
        crate::limits::PRIVATE_BYTES.check(self.private_words * size_of::<u32>())?;
        let words = Words::new_array(builder, count);
        prepare(self, words)?;
        self.copy_to_words(payload, words, call::PAYLOAD)?;
        if self.marks.checks {
            words.store(call::FAULT, builder.u32(fault::NONE));
        }
        self.call_shader(kind, words, count);
        if self.marks.checks {
            let found = words.load_all(call::FAULT, &[Type::I32; 3]);
            builder.emit(ir::Op::Shader(ShaderOp::CheckCall), &found, &[]);
        }
        self.copy_from_words(payload, words, call::PAYLOAD)
    }

    fn call_shader(&mut self, kind: ShaderCall, words: Words<'a>, count: u32) {
        self.bulks.note_memory_change();
        let args = [words.address().1, self.builder.u32(count).1];
        self.builder.emit(ir::Op::Shader(ShaderOp::CallShader(kind)), &args, &[]);
    }

    pub fn end_any_hit(&self, op: Op) -> Outcome {
        self.require_stage(Stage::AnyHit)?;
        let verdict =
            if op == Op::TerminateRayKHR { verdict::ACCEPT_AND_END } else { verdict::IGNORE };
        self.callers().store(call::VERDICT, self.builder.u32(verdict));
        Ok(())
    }

    pub fn report_intersection(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        if operation.op != Op::ReportIntersectionKHR {
            return Ok(None);
        }
        self.require_stage(Stage::Intersection)?;
        let builder = self.builder;
        let words = self.callers();
        let [distance, hit_kind] = take(operation.args)?;
        let distance = Float(builder, self.singles::<1>(distance)?[0]);
        let hit_kind: Int<'a> = self.word(hit_kind)?;
        let is_accepted: Var<'a, Bool<'a>> = Var::new(builder.bool(false));

        builder.begin_if(words.reaches(distance).1);
        words.store(query::CANDIDATE + hit::DISTANCE, distance.as_int());
        words.store(query::CANDIDATE + hit::HIT_KIND, hit_kind);
        let mut count = 0;
        if let Some(attributes) = self.rays.attributes {
            self.copy_to_words(attributes, words, call::CANDIDATE_ATTRIBUTES)?;
            count = self.types[attributes.pointee].words;
        }
        for word in count..USUAL_ATTRIBUTE_WORDS {
            words.store(call::CANDIDATE_ATTRIBUTES + word, builder.u32(0));
        }
        self.call_shader(ShaderCall::Report, words, count.max(USUAL_ATTRIBUTE_WORDS));
        is_accepted.set(words.load(call::VERDICT).ne(verdict::IGNORE));
        builder.end(&[]);

        if let Some(body) = self.body {
            builder.break_if(words.load(query::PHASE).eq(phase::DONE), body);
        }
        let far_end = words.read(Fact::Distance, query::COMMITTED);
        for place in self.rays.far_ends.clone() {
            self.store_local(place, &far_end)?;
        }
        Ok(Some(Values::from_slice(&[is_accepted.get().1])))
    }
}

//! Ray queries, and the stages of ray-tracing pipelines.
//!
//! Both rest on the same words: a traced ray is a query, which the pipeline advances and its shaders read.

mod queries;
mod stages;
mod usage;
mod words;

use cranepipe_ir::ray::query::{self, hit, phase};
use cranepipe_ir::ray::slot;
use cranepipe_ir::{self as ir, Int, Memory, ShaderOp, Sharing, Type, Value, Values};
pub use stages::{RayInterface, is_of_ray_stages};
pub use usage::pointers_used_from;
use words::Words;

use crate::conversion::reinterpret;
use crate::error::{Outcome, Problem, require};
use crate::instruction::take;
use crate::operands::Class;
use crate::translator::{Object, Operation, Translator};
use crate::types::Kind;

/// The ids of what a new ray is made of.
struct NewRay {
    structure: u32,
    flags: u32,
    cull_mask: u32,
    origin: u32,
    t_min: u32,
    direction: u32,
    t_max: u32,
}

impl<'a> Translator<'a> {
    pub fn structure_at_address(&mut self, operation: Operation<'_>) -> Outcome<Object> {
        let is_structure = matches!(self.types[operation.ty].kind, Kind::AccelerationStructure);
        require(is_structure, Problem::ResultType)?;
        let [id] = take(operation.args)?;
        let parts = self.components(id, Class::Integer)?;
        let bits = parts.len() as u32 * self.builder.type_of(parts[0]).bits();
        require(bits == u64::BITS, Problem::Expected(id, "an address of 64 bits"))?;
        let address = Int(self.builder, reinterpret(self.builder, &parts, Type::I64)[0]);
        let find = ir::Op::Shader(ShaderOp::FindStructure);
        let size = Int(self.builder, self.builder.emit_one(find, &[address.1], Type::I32));
        let base = size.ne(0).select(address, 0);
        self.new_data(operation.ty, &[base.1, size.1]).map(Object::Data)
    }

    fn singles<const N: usize>(&self, id: u32) -> Outcome<[Value; N]> {
        let values = self.vector::<N>(id, Class::Float)?;
        let is_single = self.builder.type_of(values[0]) == Type::F32;
        require(is_single, Problem::Expected(id, "of 32-bit floats"))?;
        Ok(values)
    }

    fn start_ray(&mut self, words: Words<'a>, ray: &NewRay) -> Outcome {
        let builder = self.builder;
        let structure = self.data(ray.structure)?;
        let (Kind::AccelerationStructure, &[base, size]) =
            (self.types[structure.ty].kind, self.scalars_of(structure))
        else {
            return Err(Problem::Expected(ray.structure, "an acceleration structure"));
        };
        let flags = self.word(ray.flags)?;
        let origin = self.singles::<3>(ray.origin)?;
        let direction = self.singles::<3>(ray.direction)?;
        let [t_min] = self.singles(ray.t_min)?;
        let [t_max] = self.singles(ray.t_max)?;
        if self.marks.checks {
            // This load shows check mode that the ray depends on the structure's build.
            let memory = Memory::checked(Int(builder, base), Int(builder, size), Sharing::Constant);
            let mut args = Values::from_slice(&[flags.1]);
            args.extend(origin.into_iter().chain(direction));
            // A null structure is allowed, and is as good as one with nothing in it.
            builder.begin_if(Int(builder, base).ne(0).1);
            builder.begin_else(&[memory.load_u32(0).1]);
            let magic = builder.end(&[builder.u32(slot::MAGIC[1]).1]);
            args.extend([t_min, t_max, magic[0]]);
            builder.emit(ir::Op::Shader(ShaderOp::CheckRay), &args, &[]);
        }
        words.store_all(query::STRUCTURE, &[base]);
        words.store_all(query::STRUCTURE_BYTES, &[size]);
        words.store(query::FLAGS, flags);
        words.store(query::CULL_MASK, self.word(ray.cull_mask)? & u32::from(u8::MAX));
        words.store_all(query::ORIGIN, &origin);
        words.store_all(query::DIRECTION, &direction);
        words.store_all(query::T_MIN, &[t_min]);
        words.store(query::PHASE, builder.u32(phase::FRESH));
        words.store(query::COMMITTED + hit::KIND, builder.u32(hit::NONE));
        words.store_all(query::COMMITTED + hit::DISTANCE, &[t_max]);
        Ok(())
    }
}

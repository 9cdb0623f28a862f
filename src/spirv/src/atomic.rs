//! Atomics and barriers.
//!
//! An atomic load or store is a plain one that keeps its place. Where its semantics order other accesses as
//! another thread sees them, a fence goes before it to release, and after it to acquire.

use cranepipe_ir::{self as ir, AtomicOp, Int, Stage, Type, Typed, Values};
use rspirv::spirv::{MemorySemantics, Op, Scope, StorageClass};

use crate::conversion::reinterpret;
use crate::error::{Outcome, Problem, require};
use crate::instruction::{split, take};
use crate::operands::Class;
use crate::pointer::{Place, Pointer};
use crate::translator::{Operation, Translator};
use crate::types::Kind;

const BOTH_WAYS: MemorySemantics =
    MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::SEQUENTIALLY_CONSISTENT);
const ACQUIRING: MemorySemantics = MemorySemantics::ACQUIRE.union(BOTH_WAYS);
const RELEASING: MemorySemantics = MemorySemantics::RELEASE.union(BOTH_WAYS);

impl Translator<'_> {
    pub fn atomic_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        let (atomic, class) = match operation.op {
            Op::AtomicLoad | Op::AtomicExchange => (AtomicOp::Exchange, Class::Number),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                (AtomicOp::CompareExchange, Class::Integer)
            }
            Op::AtomicIAdd | Op::AtomicISub | Op::AtomicIIncrement | Op::AtomicIDecrement => {
                (AtomicOp::Add, Class::Integer)
            }
            Op::AtomicSMin => (AtomicOp::SMin, Class::Integer),
            Op::AtomicSMax => (AtomicOp::SMax, Class::Integer),
            Op::AtomicUMin => (AtomicOp::UMin, Class::Integer),
            Op::AtomicUMax => (AtomicOp::UMax, Class::Integer),
            Op::AtomicAnd => (AtomicOp::And, Class::Integer),
            Op::AtomicOr => (AtomicOp::Or, Class::Integer),
            Op::AtomicXor => (AtomicOp::Xor, Class::Integer),
            Op::AtomicFAddEXT => (AtomicOp::FAdd, Class::Float),
            Op::AtomicFMinEXT => (AtomicOp::FMin, Class::Float),
            Op::AtomicFMaxEXT => (AtomicOp::FMax, Class::Float),
            _ => return Ok(None),
        };
        let [_pointer, scope, semantics] = take(operation.args)?;
        self.order_for_others(scope, semantics, RELEASING);
        let old = self.atomic_access(operation, atomic, class)?;
        self.order_for_others(scope, semantics, ACQUIRING);
        Ok(Some(old))
    }

    fn atomic_access(
        &mut self,
        operation: Operation<'_>,
        atomic: AtomicOp,
        class: Class,
    ) -> Outcome<Values> {
        let ([id, _scope, semantics], rest) = split(operation.args)?;
        let pointer = self.pointer(id)?;
        self.note_atomic(pointer, semantics, operation.op == Op::AtomicLoad);
        let pointee = self.types[pointer.pointee];
        // Some compilers keep all memory as integers, and apply float atomics to it. That is not valid,
        // but other drivers take it, so the result's type decides.
        let result = self.types[operation.ty].component;
        let ty = pointee.component.and_then(|stored| {
            let is_reinterpreted =
                |result: &Type| matches!(class, Class::Float) && result.bits() == stored.bits();
            let ty = result.filter(is_reinterpreted).unwrap_or(stored);
            (pointee.scalars == 1 && class.admits(ty) && ty.bits() >= 32).then_some(ty)
        });
        let ty = ty
            .ok_or(Problem::Expected(id, "a pointer to a 32 or 64-bit number of the right kind"))?;
        let builder = self.builder;
        let operands = match operation.op {
            Op::AtomicLoad => return self.load(pointer, true),
            Op::AtomicIIncrement => Values::from_slice(&[builder.constant(ty, 1)]),
            Op::AtomicIDecrement => Values::from_slice(&[builder.constant(ty, u64::MAX)]),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                let [_unequal_semantics, value, comparator] = take(rest)?;
                let mut operands = self.values_like(value, pointer.pointee)?;
                operands.extend(self.values_like(comparator, pointer.pointee)?);
                operands
            }
            op => {
                let operand = self.values_like(take::<1>(rest)?[0], pointer.pointee)?;
                let mut operands = reinterpret(builder, &operand, ty);
                if op == Op::AtomicISub {
                    operands[0] = (-Int(builder, operands[0])).value();
                }
                operands
            }
        };
        let old = match pointer.place {
            Place::Memory(place) => {
                let (memory, offset) = self.address(place.for_writing()?, 0)?;
                memory.atomic(atomic, offset, &operands)
            }
            Place::Texel(texel) => self.texel_atomic(texel, atomic, operands),
            _ => {
                return Err(Problem::Expected(
                    id,
                    "a pointer into a buffer, an image or workgroup memory",
                ));
            }
        };
        Ok(Values::from_slice(&[old]))
    }

    pub fn atomic_store(&mut self, operands: &[u32]) -> Outcome {
        let [pointer, scope, semantics, value] = take(operands)?;
        let target = self.pointer(pointer)?;
        self.note_atomic(target, semantics, true);
        self.order_for_others(scope, semantics, RELEASING);
        self.keep_order();
        self.store_instruction(&[pointer, value])?;
        self.keep_order();
        Ok(())
    }

    /// Tells check mode whether the shader may use atomics to order its other accesses. `is_plain`
    /// says that the atomic becomes an ordinary load or store.
    fn note_atomic(&mut self, pointer: Pointer, semantics: u32, is_plain: bool) {
        self.bulks.note_memory_change();
        let in_workgroup =
            matches!(self.types[pointer.ty].kind, Kind::Pointer(StorageClass::Workgroup, _));
        let orders = self.has_semantics(semantics, ACQUIRING | RELEASING);
        self.shader.synchronises_by_atomics |= orders || (is_plain && in_workgroup);
    }

    fn has_semantics(&self, semantics: u32, any_of: MemorySemantics) -> bool {
        self.literal(semantics).is_ok_and(|bits| bits as u32 & any_of.bits() != 0)
    }

    /// One thread runs a whole workgroup, so within it the program's order is enough.
    fn spans_threads(&self, scope: u32) -> bool {
        let one_thread = [Scope::Workgroup, Scope::Subgroup, Scope::Invocation];
        !self.literal(scope).is_ok_and(|scope| one_thread.map(|each| each as u64).contains(&scope))
    }

    fn order_for_others(&self, scope: u32, semantics: u32, any_of: MemorySemantics) {
        if self.spans_threads(scope) && self.has_semantics(semantics, any_of) {
            self.builder.emit(ir::Op::AcquireRelease, &[], &[]);
        }
    }

    /// Stops the passes from merging accesses across this point.
    pub fn keep_order(&self) {
        self.builder.emit(ir::Op::KeepOrder, &[], &[]);
    }

    pub fn control_barrier(&mut self, operands: &[u32]) -> Outcome {
        let ([execution], memory) = split(operands)?;
        self.memory_barrier(memory)?;
        let scope = self.literal(execution)? as u32;
        let has_peers =
            self.shader.stage.has_workgroups() || self.shader.stage == Stage::TessellationControl;
        if scope == Scope::Subgroup as u32 {
            // A subgroup that is one batch is always in step.
            self.shader.observes_subgroup = true;
        } else if has_peers && scope != Scope::Invocation as u32 {
            require(
                scope == Scope::Workgroup as u32,
                Problem::Unsupported("execution scope", scope),
            )?;
            self.builder.emit(ir::Op::Barrier, &[], &[]);
        }
        Ok(())
    }

    pub fn memory_barrier(&mut self, operands: &[u32]) -> Outcome {
        let [scope, semantics] = take(operands)?;
        self.bulks.note_memory_change();
        let flags = MemorySemantics::from_bits_retain(self.literal(semantics)? as u32);
        let sequential = flags.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT);
        let device_memory = MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY;
        self.shader.fences_device_memory |= flags.intersects(device_memory);
        if sequential && self.spans_threads(scope) {
            self.builder.emit(ir::Op::Fence, &[], &[]);
        } else {
            self.order_for_others(scope, semantics, ACQUIRING | RELEASING);
            self.keep_order();
        }
        Ok(())
    }
}

//! Atomic operations. Lanes take their turns in order, and memory that one worker owns needs no lock.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, MemFlagsData, Value};
use cranepipe_ir::{Alu, AtomicOp, Reduction, Sharing, Type};
use smallvec::smallvec;

use super::{Location, Pattern};
use crate::analysis::Shape;
use crate::emit::Pointer;
use crate::value::{Lanes, Parts, scalar_type};

/// The rows of the spill area that hold each lane's operands and result, with room for 64 bits.
const VALUE: u32 = 1;
const COMPARATOR: u32 = 3;
const RESULT: u32 = 5;

/// The integer operation, with the value that leaves any other unchanged.
fn associative(op: AtomicOp, ty: Type) -> Option<(Alu, u64)> {
    Some(match op {
        AtomicOp::Add => (Alu::Add, 0),
        AtomicOp::And => (Alu::And, ty.mask()),
        AtomicOp::Or => (Alu::Or, 0),
        AtomicOp::Xor => (Alu::Xor, 0),
        AtomicOp::UMin => (Alu::UMin, ty.mask()),
        AtomicOp::UMax => (Alu::UMax, 0),
        AtomicOp::SMin => (Alu::SMin, ty.mask() >> 1),
        AtomicOp::SMax => (Alu::SMax, 1 << (ty.bits() - 1)),
        _ => return None,
    })
}

impl Location<'_, '_> {
    pub fn atomic(&self, op: AtomicOp, operands: &[Lanes]) -> Lanes {
        let emitter = self.emitter;
        let ty = operands[0].ty;
        let has_one_address = matches!(
            self.pattern(),
            Some(Pattern { group, stride: 0 }) if group == emitter.target.lanes
        );
        if op == AtomicOp::FAccumulate {
            self.accumulate(&operands[0], has_one_address);
            return emitter.constant(ty, 0);
        }
        if has_one_address && let Some(combining) = associative(op, ty) {
            return self.combined_atomic(op, combining, &operands[0]);
        }
        for (row, operand) in [VALUE, COMPARATOR].into_iter().zip(operands) {
            emitter.spill(row, operand);
        }
        emitter.spill(RESULT, &emitter.constant(ty, 0));
        self.lane_by_lane(0, |pointer, lane| {
            let comparator = (operands.len() > 1).then(|| emitter.load_lane(lane, COMPARATOR, ty));
            let old = self.update(op, ty, pointer, emitter.load_lane(lane, VALUE, ty), comparator);
            emitter.store_lane(lane, RESULT, old);
        });
        let rows = emitter.spill_area(0);
        let words: Vec<Value> =
            (0..ty.words()).flat_map(|word| emitter.load_row(rows, RESULT + word)).collect();
        Lanes::varying(ty, emitter.parts_from_rows(ty, &words))
    }

    fn accumulate(&self, value: &Lanes, has_one_address: bool) {
        let emitter = self.emitter;
        let add = |pointer, term| _ = self.update(AtomicOp::FAdd, Type::F32, pointer, term, None);
        if !has_one_address {
            emitter.spill(VALUE, value);
            return self.lane_by_lane(0, |pointer, lane| {
                add(pointer, emitter.load_lane(lane, VALUE, Type::F32))
            });
        }
        let lanes = emitter.target.lanes;
        let identity = emitter.constant(Type::F32, (-0.0_f32).to_bits().into());
        let total = emitter.reduce(Alu::FAdd, Reduction::Total, lanes, value, &identity, self.mask);
        let total = emitter.first_bits(Type::F32, total.parts[0]);
        add(self.guarded(lanes, 0, || emitter.spill_area(1).address)[0], total);
    }

    /// All lanes name one address, so one update serves, and a scan gives what each would have seen.
    fn combined_atomic(&self, op: AtomicOp, (alu, identity): (Alu, u64), value: &Lanes) -> Lanes {
        let emitter = self.emitter;
        let ty = value.ty;
        let lanes = self.emitter.target.lanes;
        let reduce = |kind| {
            emitter
                .reduce(alu, kind, lanes, value, &emitter.constant(ty, identity), self.mask)
                .parts
        };
        let total = emitter.first_bits(ty, reduce(Reduction::Total)[0]);
        let pointer = self.guarded(lanes, 0, || emitter.spill_area(1).address)[0];
        let old = emitter.splat_part(ty, self.update(op, ty, pointer, total, None));
        let in_bounds = self.in_bounds(&self.offsets(0), self.bytes());
        let mut seen = Parts::new();
        for (earlier, in_bounds) in reduce(Reduction::Exclusive).into_iter().zip(in_bounds) {
            let after_earlier = emitter.vector_operation(alu, ty, ty, &[old, earlier]);
            seen.push(emitter.select_part(ty, in_bounds, after_earlier, [emitter.vector(0); 2]));
        }
        Lanes::varying(ty, seen)
    }

    /// One lane's update, on scalars that hold the values' bits. Gives the old value.
    fn update(
        &self,
        op: AtomicOp,
        ty: Type,
        pointer: Pointer,
        value: Value,
        comparator: Option<Value>,
    ) -> Value {
        let emitter = self.emitter;
        let scalar = scalar_type(ty);
        let flags = MemFlagsData::trusted();
        if self.access.sharing != Sharing::Shared {
            let old = emitter.load(scalar, pointer);
            let new = match comparator {
                Some(comparator) => {
                    emitter.choose(emitter.compare(IntCC::Equal, old, comparator), value, old)
                }
                None => self.combine(op, ty, old, value),
            };
            emitter.store(new, pointer);
            return old;
        }
        let address = emitter.address_of(pointer);
        let swap = |expected, new| {
            emitter.with(|builder| builder.ins().atomic_cas(flags, address, expected, new))
        };
        let modify = |op| {
            emitter.with(|builder| builder.ins().atomic_rmw(scalar, flags, op, address, value))
        };
        match (op, comparator) {
            (_, Some(comparator)) => swap(comparator, value),
            (AtomicOp::Add, _) => modify(AtomicRmwOp::Add),
            (AtomicOp::Exchange, _) => modify(AtomicRmwOp::Xchg),
            _ => emitter.repeat(&[emitter.load(scalar, pointer)], |expected| {
                let new = self.combine(op, ty, expected[0], value);
                // Most minimums and maximums change nothing, and need not take the cache line.
                let unchanged = emitter.block([scalar]);
                emitter.require(
                    emitter.compare(IntCC::NotEqual, new, expected[0]),
                    unchanged,
                    expected,
                );
                emitter.jump(unchanged, &[swap(expected[0], new)]);
                let found = emitter.enter(unchanged)[0];
                (emitter.compare(IntCC::NotEqual, found, expected[0]), smallvec![found])
            })[0],
        }
    }

    fn combine(&self, op: AtomicOp, ty: Type, old: Value, value: Value) -> Value {
        let emitter = self.emitter;
        if let Some((alu, _)) = associative(op, ty) {
            return emitter.scalar_operation(alu, ty, ty, &[old, value]);
        }
        let part = |bits| emitter.uniform(ty, Shape::VARYING, bits).parts[0];
        let result = match op {
            AtomicOp::FAdd => emitter.float_operation(Alu::FAdd, ty, &[part(old), part(value)]),
            AtomicOp::FMin | AtomicOp::FMax => {
                let old = part(old);
                let value = part(value);
                let pick = if op == AtomicOp::FMin { Alu::FMin } else { Alu::FMax };
                let chosen = emitter.float_operation(pick, ty, &[value, old]);
                let old_is_nan = emitter.float_operation(Alu::FUnordered, ty, &[old, old])[0];
                emitter.select_part(ty, old_is_nan, value, chosen)
            }
            _ => return value,
        };
        emitter.first_bits(ty, result)
    }
}

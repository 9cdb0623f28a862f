//! Atomic operations. Lanes take their turns in order, and memory that one worker owns needs no lock.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AtomicRmwOp, InstBuilder, MemFlagsData, Value};
use cranepipe_ir::{Alu, AtomicOp, Reduction, Sharing, Type};
use smallvec::smallvec;

use super::{Location, Pattern};
use crate::analysis::Shape;
use crate::emit::Pointer;
use crate::value::{Lanes, scalar_type};

/// The rows of the spill area that hold each lane's operands and result.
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
        let (e, ty) = (self.e, operands[0].ty);
        if let Some(Pattern { group, stride: 0 }) = self.pattern()
            && group == e.target.lanes
            && let Some(combining) = associative(op, ty)
        {
            return self.combined_atomic(op, combining, &operands[0]);
        }
        (VALUE..).step_by(2).zip(operands).for_each(|(row, operand)| e.spill(row, operand));
        e.spill(RESULT, &e.constant(ty, 0));
        self.lane_by_lane(0, |pointer, lane| {
            let comparator = (operands.len() > 1).then(|| e.load_lane(lane, COMPARATOR, ty));
            let old = self.update(op, ty, pointer, e.load_lane(lane, VALUE, ty), comparator);
            e.store_lane(lane, RESULT, old);
        });
        let rows = e.spill_area(0);
        let words: Vec<Value> =
            (0..ty.words()).flat_map(|word| e.load_row(rows, RESULT + word)).collect();
        Lanes::varying(ty, e.parts_from_rows(ty, &words))
    }

    /// All lanes name one address, so one update serves, and a scan gives what each would have seen.
    fn combined_atomic(&self, op: AtomicOp, (alu, identity): (Alu, u64), value: &Lanes) -> Lanes {
        let (e, ty, lanes) = (self.e, value.ty, self.e.target.lanes);
        let reduce =
            |kind| e.reduce(alu, kind, lanes, value, &e.constant(ty, identity), self.mask).parts;
        let total = e.first_bits(ty, reduce(Reduction::Total)[0]);
        let pointer = self.guarded(lanes, 0, || e.spill_area(1).0)[0];
        let old = e.splat_part(ty, self.update(op, ty, pointer, total, None));
        let in_bounds = self.in_bounds(&self.offsets(0), self.bytes());
        let seen =
            reduce(Reduction::Exclusive).into_iter().zip(in_bounds).map(|(earlier, in_bounds)| {
                e.select_part(
                    ty,
                    in_bounds,
                    e.vector_operation(alu, ty, ty, &[old, earlier]),
                    [e.vector(0); 2],
                )
            });
        Lanes::varying(ty, seen.collect())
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
        let e = self.e;
        let (scalar, flags) = (scalar_type(ty), MemFlagsData::trusted());
        if self.access.sharing != Sharing::Shared {
            let old = e.load(scalar, pointer);
            let new = match comparator {
                Some(comparator) => e.choose(e.compare(IntCC::Equal, old, comparator), value, old),
                None => self.combine(op, ty, old, value),
            };
            e.store(new, pointer);
            return old;
        }
        let address = e.address_of(pointer);
        let swap = |expected, new| {
            e.with(|builder| builder.ins().atomic_cas(flags, address, expected, new))
        };
        let modify =
            |op| e.with(|builder| builder.ins().atomic_rmw(scalar, flags, op, address, value));
        match (op, comparator) {
            (_, Some(comparator)) => swap(comparator, value),
            (AtomicOp::Add, _) => modify(AtomicRmwOp::Add),
            (AtomicOp::Exchange, _) => modify(AtomicRmwOp::Xchg),
            _ => e.repeat(&[e.load(scalar, pointer)], |expected| {
                let new = self.combine(op, ty, expected[0], value);
                // Most minimums and maximums change nothing, and need not take the cache line.
                let unchanged = e.block([scalar]);
                e.require(e.compare(IntCC::NotEqual, new, expected[0]), unchanged, expected);
                e.jump(unchanged, &[swap(expected[0], new)]);
                let found = e.enter(unchanged)[0];
                (e.compare(IntCC::NotEqual, found, expected[0]), smallvec![found])
            })[0],
        }
    }

    fn combine(&self, op: AtomicOp, ty: Type, old: Value, value: Value) -> Value {
        let e = self.e;
        if let Some((alu, _)) = associative(op, ty) {
            return e.scalar_operation(alu, ty, ty, &[old, value]);
        }
        let part = |bits| e.uniform(ty, Shape::VARYING, bits).parts[0];
        let result = match op {
            AtomicOp::FAdd => e.float_operation(Alu::FAdd, ty, &[part(old), part(value)]),
            AtomicOp::FMin | AtomicOp::FMax => {
                let (old, value) = (part(old), part(value));
                let chosen = e.float_operation(
                    if op == AtomicOp::FMin { Alu::FMin } else { Alu::FMax },
                    ty,
                    &[value, old],
                );
                e.select_part(
                    ty,
                    e.float_operation(Alu::FUnordered, ty, &[old, old])[0],
                    value,
                    chosen,
                )
            }
            _ => return value,
        };
        e.first_bits(ty, result)
    }
}

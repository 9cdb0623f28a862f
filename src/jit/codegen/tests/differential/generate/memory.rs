//! Random loads, stores and atomics. The output is cut into regions, each used in one race-free way.

use cranepipe_ir::{Alu, AtomicOp, Bounds, Int, MOST_LANES, Memory, Op, Sharing, Type, Value};
use fastrand::Rng;

use super::{EDGES, Generator, MOST_BATCHES, Place, pick};

const INVOCATIONS: u32 = MOST_BATCHES * MOST_LANES;
/// The input has a table for each type, and then a word for each lane, all equal.
const TABLE_BYTES: u32 = 2048;
const EQUAL_WORDS: u32 = TABLE_BYTES * Type::ALL.len() as u32;

const REGION_BYTES: u32 = 8192;
/// In each of the first regions every invocation owns a slot of this size.
const SLOT_BYTES: [u32; 17] = [1, 2, 4, 8, 12, 16, 20, 32, 4, 16, 8, 4, 28, 1, 2, 1, 2];
const WORKGROUP_REGION: u32 = SLOT_BYTES.len() as u32;
/// Lanes collide here, but only while converged, so that their order is defined.
const COLLISION_REGION: u32 = WORKGROUP_REGION + 1;
/// Each commuting atomic has its own table, and its results are not used.
const ATOMIC_REGION: u32 = COLLISION_REGION + 1;
const REPORT_REGION: u32 = ATOMIC_REGION + 1;
pub const OUTPUT_BYTES: u32 = (REPORT_REGION + 4) * REGION_BYTES;

const COMMUTING: [AtomicOp; 8] = {
    use AtomicOp::*;
    [Add, And, Or, Xor, UMin, UMax, SMin, SMax]
};

pub fn input(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for ty in Type::ALL {
        for _ in 0..TABLE_BYTES / ty.bytes() {
            let bits = match rng.u32(0..8) {
                0 => pick(rng, &EDGES[ty as usize]),
                1..=2 => rng.u64(..),
                _ if ty.is_float() => cranepipe_ir::evaluate(
                    Alu::FConvert,
                    Type::F64,
                    ty,
                    [(rng.f64() * 16.0 - 8.0).to_bits(), 0, 0],
                ),
                _ => rng.u64(0..40),
            };
            bytes.extend(&bits.to_le_bytes()[..ty.bytes() as usize]);
        }
    }
    bytes.extend(rng.u32(0..4).to_le_bytes().repeat(MOST_LANES as usize));
    bytes
}

impl<'b> Generator<'b> {
    fn table(&self, ty: Type, size: Int<'b>) -> Memory<'b> {
        Memory::checked(
            self.builder.parameter(0) + ty as u32 * TABLE_BYTES,
            size,
            Sharing::Constant,
        )
    }

    fn region(&self, region: u32, size: Int<'b>, sharing: Sharing) -> Memory<'b> {
        Memory::checked(self.builder.parameter(1) + region * REGION_BYTES, size, sharing)
    }

    /// A number below four that every invocation agrees on, though the compiler may not see that.
    pub(super) fn common(&self, rng: &mut Rng) -> Int<'b> {
        let builder = self.builder;
        if rng.u32(0..3) == 0 {
            Memory::trusted(builder.parameter(0), Sharing::Constant)
                .load_u32(builder.lane_index() * 4 + EQUAL_WORDS)
        } else {
            (builder.parameter(3) >> rng.u32(0..60)).resize(Type::I32) & 3
        }
    }

    fn element(&self, memory: Memory<'b>, offset: Int<'b>, ty: Type) -> Value {
        match ty {
            Type::Bool => (memory.load_narrow(offset, 1) & 1).eq(0).1,
            _ => memory.load(offset, ty, 1)[0],
        }
    }

    /// Data from a plain address.
    pub(super) fn input(&self, rng: &mut Rng, place: &Place<'b>, ty: Type, uniform: bool) -> Value {
        let index = if uniform { self.builder.u32(0) } else { self.id(place) } + rng.u32(0..16);
        self.element(self.table(ty, self.builder.u32(TABLE_BYTES)), index * ty.bytes(), ty)
    }

    /// Data from a uniform, affine, per-group or scattered address, perhaps partly out of bounds.
    pub(super) fn gather(
        &self,
        rng: &mut Rng,
        place: &Place<'b>,
        ty: Type,
        uniform: bool,
        depth: u32,
    ) -> Value {
        let builder = self.builder;
        let any = |rng: &mut Rng, uniform| {
            Int(builder, self.expression(rng, place, Type::I32, uniform, depth))
        };
        let id = self.id(place);
        let index = match rng.u32(0..7) {
            _ if uniform => any(rng, true),
            0 => id * rng.u32(1..6) + self.common(rng),
            1 => id + any(rng, true),
            2 => (id >> rng.u32(1..5)) * rng.u32(1..9),
            3 => (id & ((2 << rng.u32(0..4)) - 1)) + self.common(rng) * 8,
            4 => (id & 3) + (id >> 2) * (self.common(rng) + 4),
            5 => any(rng, false) & pick(rng, &[15, 63, 255]),
            _ => any(rng, false),
        } + rng.i32(-4..8);
        let size = builder.u32(pick(rng, &[TABLE_BYTES, TABLE_BYTES, 256, 64, 38, 0]));
        let mut table = self.table(ty, if rng.bool() { size } else { size.max(self.common(rng)) });
        let index = match rng.u32(0..6) {
            kind @ 0..=1 => {
                table.bounds = [Bounds::Trusted, Bounds::ActiveLanes][kind as usize];
                table.size = builder.u32(pick(rng, &[0, 67 * ty.bytes()]));
                index & 63
            }
            _ => index,
        };
        if !uniform && table.bounds == Bounds::ActiveLanes && rng.bool() {
            table.base = table.base + ((id & 7) * 8).resize(Type::I64);
        }
        let offset = index * ty.bytes();
        let count = rng.usize(1..=4);
        let elements: Vec<Value> = match rng.u32(0..3) {
            0 if ty != Type::Bool => table.load(offset, ty, count).to_vec(),
            1 if ty == Type::I32 => return table.load_narrow(offset, rng.u32(1..=2)).1,
            _ => (0..count as u32)
                .map(|at| self.element(table, offset + at * ty.bytes(), ty))
                .collect(),
        };
        let op = if ty.is_float() { Alu::FSub } else { Alu::Xor };
        let used = &elements[rng.usize(0..count) * usize::from(rng.bool())..];
        used[1..].iter().fold(used[0], |total, &element| builder.alu(op, &[total, element]))
    }

    fn storable(&self, value: Value) -> Value {
        let builder = self.builder;
        match builder.type_of(value) {
            Type::Bool => builder.alu(Alu::Select, &[value, builder.u32(1).1, builder.u32(2).1]),
            _ => self.without_nan(value),
        }
    }

    pub(super) fn report(&self, place: &Place<'b>, row: u32, value: Value) {
        let output = Memory::trusted(self.builder.parameter(1), Sharing::Shared);
        let value = self.storable(value);
        let start = REPORT_REGION * REGION_BYTES + row * INVOCATIONS * 8;
        output.store(self.id(place) * self.builder.type_of(value).bytes() + start, &[value]);
    }

    pub(super) fn access(&self, rng: &mut Rng, place: &Place<'b>) {
        let builder = self.builder;
        let sharing = pick(rng, &[Sharing::Worker, Sharing::Shared]);
        let word = |rng: &mut Rng, ty| {
            let uniform = rng.u32(0..3) == 0;
            self.expression(rng, place, ty, uniform, 2)
        };
        let ty = pick(rng, &[Type::I32, Type::I32, Type::I64]);
        // Three entries of sixteen are out of bounds.
        let entry = |rng: &mut Rng| (Int(builder, word(rng, Type::I32)) & 15) * ty.bytes();
        let size = builder.u32(13 * ty.bytes());
        match rng.u32(0..8) {
            0 => {
                let which = rng.usize(..COMMUTING.len());
                let mut table = self.region(ATOMIC_REGION, size, sharing);
                table.base = table.base + (which as u32 * 2 + ty.words() - 1) * 128;
                table.atomic(COMMUTING[which], entry(rng), &[word(rng, ty)]);
            }
            1 if place.converged => {
                let mut table = self.region(COLLISION_REGION, size, sharing);
                table.base = table.base + (place.batch * 128).resize(Type::I64);
                let offset = entry(rng);
                let value = word(rng, ty);
                match pick(
                    rng,
                    &[None, Some(AtomicOp::Add), Some(AtomicOp::Exchange), Some(AtomicOp::UMax)],
                ) {
                    Some(op) => self.keep(rng, table.atomic(op, offset, &[value])),
                    None => table.store(offset, &[value]),
                }
            }
            _ => self.access_own_slot(rng, place),
        }
    }

    fn access_own_slot(&self, rng: &mut Rng, place: &Place<'b>) {
        let builder = self.builder;
        let ty = pick(rng, &self.types);
        let ty = if ty == Type::Bool { Type::I32 } else { ty };
        let fits = |region: &u32| SLOT_BYTES[*region as usize].is_multiple_of(ty.bytes());
        let regions: Vec<u32> = (0..WORKGROUP_REGION).filter(fits).collect();
        let region = pick(rng, &regions);
        let id = self.id(place);
        let slot_bytes = SLOT_BYTES[region as usize];
        let slot = match region {
            8 | 9 => id - 3,
            10 | 12 => id ^ 5,
            11 => INVOCATIONS as i32 - id,
            // Runs that are shorter than a register, and change places.
            13 | 14 => (id & 3) + ((id >> 2) ^ 1) * 4,
            15 | 16 => (id & 7) + ((id >> 3) ^ 1) * 8,
            _ => id,
        };
        let size = pick(
            rng,
            &[REGION_BYTES, REGION_BYTES, self.lanes * slot_bytes, 5 * slot_bytes + 4, 0],
        );
        let size = if rng.bool() { builder.u32(size) } else { self.common(rng).max(size) };
        let sharing = if region.is_multiple_of(2) { Sharing::Shared } else { Sharing::Worker };
        let mut memory = self.region(region, size, sharing);
        if !matches!(region, 8 | 9) {
            memory.bounds = pick(
                rng,
                &[Bounds::Checked, Bounds::Checked, Bounds::Trusted, Bounds::ActiveLanes],
            );
        }
        if memory.bounds != Bounds::Checked {
            memory.size = builder.u32(0);
        }
        let capacity = slot_bytes / ty.bytes();
        let count = rng.u32(1..=capacity.min(4));
        let offset = slot * slot_bytes + rng.u32(0..=capacity - count) * ty.bytes();
        let value = |rng: &mut Rng| {
            let uniform = rng.u32(0..6) == 0;
            self.without_nan(self.expression(rng, place, ty, uniform, 2))
        };
        match rng.u32(0..7) {
            0 => memory
                .load(offset, ty, count as usize)
                .iter()
                .for_each(|&element| self.keep(rng, element)),
            1 => (0..count)
                .for_each(|at| self.keep(rng, memory.load(offset + at * ty.bytes(), ty, 1)[0])),
            2 if matches!(ty, Type::I32 | Type::I64) => {
                let any = pick(rng, &COMMUTING);
                let operands = [value(rng), value(rng)];
                let op = pick(rng, &[any, AtomicOp::Exchange, AtomicOp::CompareExchange]);
                let old = memory.atomic(
                    op,
                    offset,
                    &operands[..1 + usize::from(op == AtomicOp::CompareExchange)],
                );
                self.keep(rng, old);
            }
            2 if matches!(ty, Type::F32 | Type::F64) => {
                // Finite operands, so that no NaN is made.
                let [first, second] =
                    [(); 2].map(|()| builder.convert(Alu::SToFloat, (id - rng.u32(0..9)).1, ty));
                memory.atomic(AtomicOp::Exchange, offset, &[first]);
                let op = pick(rng, &[AtomicOp::FAdd, AtomicOp::FMin, AtomicOp::FMax]);
                self.keep(rng, memory.atomic(op, offset, &[second]));
            }
            3 => memory.store(offset, &(0..count).map(|_| value(rng)).collect::<Vec<_>>()),
            4 if ty == Type::I32 => {
                let values: Vec<Value> = (0..count).map(|_| value(rng)).collect();
                memory.store_narrow(offset, rng.u32(1..=2), &values);
            }
            _ => {
                for at in 0..count {
                    memory.store(offset + at * ty.bytes(), &[value(rng)]);
                }
            }
        }
    }

    /// Each invocation publishes a word and reads another's, between barriers.
    pub(super) fn exchange(&self, rng: &mut Rng, place: &Place<'b>) {
        let builder = self.builder;
        let shared = self.region(WORKGROUP_REGION, builder.u32(INVOCATIONS * 4), Sharing::Worker);
        let id = self.id(place);
        shared.store(id * 4, &[self.expression(rng, place, Type::I32, false, 2)]);
        builder.emit(Op::Barrier, &[], &[]);
        let other = match rng.u32(0..3) {
            0 => id + rng.i32(-8..=8),
            1 => id ^ rng.u32(0..32),
            _ => Int(builder, self.expression(rng, place, Type::I32, false, 1)) & 63,
        };
        self.keep(rng, shared.load_u32(other * 4).1);
        builder.emit(Op::Barrier, &[], &[]);
    }
}

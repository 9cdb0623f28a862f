//! Checks on workgroup memory and barriers.
//!
//! After the shader's own workgroup memory come two shadows of it, with a stamp for each element: one
//! of the last write and one of the first read since a barrier. A stamp names the invocation and how
//! many barriers it had passed. After the shadows comes a count of arrivals for each barrier.

use cranepipe_ir::{
    Access, Alu, AtomicOp, Bool, Bounds, Builder, BuiltIn, Int, Memory, Op, Shader, ShaderOp,
    Sharing, Type, Value, Var,
};
use rustc_hash::FxHashSet;

use crate::Kind;
use crate::checker::Checker;
use crate::instrument::ADDRESS_OPERANDS;
use crate::intervals::accesses_near_writes;
use crate::site::{Fault, UNKNOWN_INVOCATION, Verb};

// A stamp holds, from its low bits up: the invocation, whether the access was atomic, and the epoch,
// which is the number of barriers passed.
const INVOCATION_BITS: u32 = 0x3ff;
const ATOMIC: u32 = 1 << 10;
const EPOCH_SHIFT: u32 = 11;
/// Set in every stamp, so that zero means untouched.
const TOUCHED: u32 = 1 << 31;
const ALIGNMENT: u32 = 64;
/// The size of a stamp, and of a count of arrivals.
const WORD_BYTES: u32 = 4;

/// Whether memory differs from what a store's `args` hold.
pub fn differs_from_stored<'b>(builder: &'b Builder, access: Access, args: &[Value]) -> Bool<'b> {
    let (address, elements) = args.split_at(ADDRESS_OPERANDS);
    let ty = builder.type_of(elements[0]).as_integer();
    let held = builder.emit(Op::Load(access), address, &[ty; 4][..elements.len()]);
    let mut differs = builder.bool(false);
    for (&held, &stored) in held.iter().zip(elements) {
        let stored = Int(builder, builder.convert(Alu::Bitcast, stored, ty));
        differs = differs | Int(builder, held).ne(stored);
    }
    differs
}

pub struct WorkgroupChecks<'b> {
    /// The shader's own bytes.
    bytes: u32,
    /// The bytes that one stamp stands for: the narrowest element that the shader accesses.
    granule: u32,
    barriers: u32,
    invocations: u32,
    finds_uninitialised: bool,
    may_race: FxHashSet<u32>,
    stamp: Var<'b, Int<'b>>,
}

impl<'b> WorkgroupChecks<'b> {
    pub fn new(builder: &'b Builder, shader: &Shader) -> Self {
        let mut granule = WORD_BYTES;
        shader.function.body.for_each_instruction(&mut |instruction| {
            if let Op::Load(access) | Op::Store(access) = instruction.op
                && access.sharing == Sharing::Worker
            {
                granule = granule.min(access.bytes.into());
            }
        });
        // Lanes of a subgroup may synchronise without a barrier, so there only subgroups are told apart.
        let unit = if shader.observes_subgroup {
            BuiltIn::SubgroupId
        } else {
            BuiltIn::LocalInvocationIndex
        };
        let unit =
            Int(builder, builder.emit_one(Op::Shader(ShaderOp::BuiltIn(unit, 0)), &[], Type::I32));
        Self {
            bytes: shader.workgroup_memory_bytes.next_multiple_of(ALIGNMENT),
            granule,
            barriers: 0,
            invocations: shader.workgroup_size.iter().product(),
            finds_uninitialised: !shader.initialises_workgroup_memory,
            may_race: if shader.synchronises_by_atomics || !Kind::Race.is_on() {
                FxHashSet::default()
            } else {
                accesses_near_writes(&shader.function)
            },
            stamp: Var::new(unit + TOUCHED),
        }
    }

    /// How many times larger a shadow is than the memory that it stands for.
    fn scale(&self) -> u32 {
        WORD_BYTES / self.granule
    }

    /// With the shadows and the counts.
    pub fn total_bytes(&self) -> u32 {
        self.bytes * (1 + 2 * self.scale()) + WORD_BYTES * self.barriers
    }

    fn start(builder: &'b Builder) -> Int<'b> {
        Int(builder, builder.emit_one(Op::Shader(ShaderOp::WorkgroupMemory), &[], Type::I64))
    }

    /// The stamps of the writes and of the reads of a variable.
    fn shadows(&self, base: Int<'b>, size: Int<'b>) -> [Memory<'b>; 2] {
        let scale = self.scale();
        let start = Self::start(base.0);
        let scaled = if scale == 1 { base } else { start + (base - start) * scale };
        [0, 1].map(|which| {
            Memory::checked(
                scaled + self.bytes * (1 + which * scale),
                size * scale,
                Sharing::Worker,
            )
        })
    }

    /// Before an access that is in bounds where `is_inside` holds.
    pub fn access(
        &self,
        checker: &mut Checker<'b>,
        verb: Verb,
        args: &[Value],
        bytes: u32,
        is_inside: Bool<'b>,
    ) {
        let builder = is_inside.0;
        let [base, first, size] = [0, 1, 2].map(|index| Int(builder, args[index]));
        let [writes, reads] = self.shadows(base, size);
        let own = self.stamp.get();
        let may_race = self.may_race.contains(&builder.source());
        // In this epoch.
        let is_recent = |stamp: Int<'b>| (stamp ^ own).lt(1u32 << EPOCH_SHIFT);
        let is_rival = |stamp: Int<'b>| is_recent(stamp) & ((stamp ^ own) & INVOCATION_BITS).ne(0);
        let mut is_fresh = builder.bool(false);
        let mut is_race = builder.bool(false);
        let mut rival = builder.u32(0);
        let mut note = |is_new: Bool<'b>, stamp| {
            is_race = is_race | is_new;
            rival = is_new.select(stamp, rival);
        };
        for step in (0..bytes).step_by(self.granule as usize) {
            let offset = (first + step) * self.scale();
            let written = writes.load_u32(offset);
            is_fresh = is_fresh | written.eq(0);
            if may_race {
                let read = reads.load_u32(offset);
                match verb {
                    Verb::Read => {
                        note(is_rival(written), written);
                        reads.store(offset, &[is_recent(read).select(read, own).1]);
                    }
                    Verb::Write => {
                        // The comparison may be a gather, and is seldom needed.
                        builder.begin_if(is_rival(written).1);
                        builder.begin_else(&[Self::changes(builder, args, bytes).1]);
                        note(Bool(builder, builder.end(&[builder.bool(false).1])[0]), written)
                    }
                    Verb::Update => note(is_rival(written) & (written & ATOMIC).eq(0), written),
                }
                if verb != Verb::Read {
                    note(is_rival(read), read);
                }
            }
            if verb != Verb::Read {
                writes.store(offset, &[(own + if verb == Verb::Update { ATOMIC } else { 0 }).1]);
            }
        }
        if verb != Verb::Write && self.finds_uninitialised {
            checker.report(is_fresh & is_inside, Fault::Uninitialised, &[first]);
        }
        checker.report(is_race & is_inside, Fault::Race(verb), &[first, rival & INVOCATION_BITS]);
    }

    /// Writes of one value do no harm.
    fn changes(builder: &'b Builder, args: &[Value], bytes: u32) -> Bool<'b> {
        let bytes = (bytes / (args.len() - ADDRESS_OPERANDS) as u32) as u8;
        let access = Access { bytes, bounds: Bounds::Checked, sharing: Sharing::Worker };
        differs_from_stored(builder, access, args)
    }

    /// Finds lanes of one batch that stored different values in one place.
    pub fn after_store(
        &self,
        checker: &mut Checker<'b>,
        args: &[Value],
        bytes: u32,
        is_inside: Bool<'b>,
    ) {
        let builder = is_inside.0;
        builder.emit(Op::KeepOrder, &[], &[]);
        let words = [Int(builder, args[1]), builder.u32(UNKNOWN_INVOCATION)];
        checker.report(
            Self::changes(builder, args, bytes) & is_inside,
            Fault::Race(Verb::Write),
            &words,
        );
    }

    /// Builds a barrier. When a batch resumes, all others have had their turn to arrive.
    pub fn barrier(&mut self, checker: &mut Checker<'b>) {
        let builder = checker.builder;
        let count = Memory::trusted(Self::start(builder) + self.total_bytes(), Sharing::Worker);
        self.barriers += 1;
        let zero = builder.u32(0);
        let passes = builder.variable(Type::I32);
        count.atomic(AtomicOp::Add, zero, &[builder.u32(1).1]);
        builder.emit(Op::Barrier, &[], &[]);
        let earlier = Int(builder, builder.load_variable(passes));
        builder.store_variable(passes, (earlier + self.invocations).1);
        let arrived = count.load_u32(zero) - earlier;
        let total = builder.u32(self.invocations);
        checker.report(
            arrived.signed_lt(total),
            Fault::PartialBarrier,
            &[arrived.signed_max(1), total],
        );
        self.stamp.set((self.stamp.get() + (1u32 << EPOCH_SHIFT)) | TOUCHED);
    }
}

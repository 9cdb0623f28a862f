//! How subgroups of each size lie in a batch of lanes, and the few operations that depend on that.
//!
//! The IR's lane operations see the whole batch. Where a batch holds several subgroups, each lane picks
//! its own subgroup's share out of their results. See [`SUBGROUP_LANES`] for the batches that can occur.

use cranepipe_ir::{
    Alu, Bool, Builder, Float, Int, LaneOp, Op, Reduction, SUBGROUP_LANES, Type, Typed, Value,
};

use crate::bits::{halves, lowest_bit};

#[derive(Clone, Copy)]
pub struct Subgroup<'b> {
    pub builder: &'b Builder,
    pub size: u32,
}

/// A ballot as the four words that SPIR-V has for it.
pub fn ballot_words(ballot: Int<'_>) -> [Value; 4] {
    let zero = ballot.builder().u32(0);
    let [low, high] = if ballot.ty() == Type::I64 { halves(ballot) } else { [ballot, zero] };
    [low, high, zero, zero].map(Int::value)
}

impl<'b> Subgroup<'b> {
    fn shares_batch(self) -> bool {
        self.size < SUBGROUP_LANES
    }

    /// The invocation's index in its subgroup.
    pub fn lane(self) -> Int<'b> {
        let index = self.builder.lane_index();
        if self.shares_batch() { index & (self.size - 1) } else { index }
    }

    /// Where in a shared batch the invocation's subgroup starts.
    fn start(self) -> Int<'b> {
        self.builder.lane_index() & !(self.size - 1)
    }

    fn ballot_type(self) -> Type {
        if self.size > u32::BITS { Type::I64 } else { Type::I32 }
    }

    /// The bits of a ballot that stand for invocations.
    pub fn all_lanes(self) -> u64 {
        u64::MAX >> (u64::BITS - self.size)
    }

    /// The ballot of `bits` shifted up by the invocation's index.
    pub fn bit_at_lane(self, bits: u64) -> Int<'b> {
        Int::new(self.builder, self.builder.constant(self.ballot_type(), bits)) << self.lane()
    }

    /// The inverse of [`ballot_words`]. Bits that stand for no invocation are dropped.
    pub fn ballot_from(self, words: [Value; 4]) -> Int<'b> {
        let word = |index: usize| Int::new(self.builder, words[index]).resize(Type::I32);
        match self.ballot_type() {
            Type::I64 => (word(1).resize(Type::I64) << u32::BITS) | word(0).resize(Type::I64),
            _ => word(0) & self.all_lanes(),
        }
    }

    pub fn ballot(self, predicate: Bool<'b>) -> Int<'b> {
        let batch: Int<'b> = predicate.across_lanes(LaneOp::Ballot, self.ballot_type());
        if self.shares_batch() { (batch >> self.start()) & self.all_lanes() } else { batch }
    }

    pub fn any(self, predicate: Bool<'b>) -> Bool<'b> {
        if self.shares_batch() { self.ballot(predicate).ne(0) } else { predicate.any() }
    }

    pub fn all(self, predicate: Bool<'b>) -> Bool<'b> {
        if self.shares_batch() { !self.any(!predicate) } else { predicate.all() }
    }

    /// Over the active invocations of the invocation's quad.
    pub fn any_in_quad(self, predicate: Bool<'b>) -> Bool<'b> {
        let builder = self.builder;
        let reduce = LaneOp::Reduce { op: Alu::Or, kind: Reduction::Total, cluster: 4 };
        let operands = [self.truth_word(predicate), builder.u32(0)].map(Int::value);
        Int::new(builder, builder.emit_one(Op::Lane(reduce), &operands, Type::I32)).ne(0)
    }

    fn truth_word(self, truth: Bool<'b>) -> Int<'b> {
        truth.select(self.builder.i32(-1), 0)
    }

    /// The index of the subgroup's lowest active invocation.
    pub fn first_lane(self) -> Int<'b> {
        if self.shares_batch() {
            lowest_bit(self.ballot(self.builder.bool(true)))
        } else {
            self.lane().first()
        }
    }

    /// `value` in the subgroup's lowest active invocation.
    pub fn first(self, value: Value) -> Value {
        if self.shares_batch() {
            return self.shuffle(value, self.first_lane());
        }
        self.builder.emit_one(Op::Lane(LaneOp::First), &[value], self.builder.type_of(value))
    }

    /// A value on which all of a subgroup must agree, in a form that shows it to be uniform if it can be.
    pub fn agreed(self, value: Int<'b>) -> Int<'b> {
        if self.shares_batch() { value } else { value.first() }
    }

    pub fn is_first(self) -> Bool<'b> {
        self.lane().eq(self.first_lane())
    }

    /// Whether each component equals that of the lowest active invocation. A NaN equals nothing.
    pub fn equals_first(self, components: &[Value]) -> Bool<'b> {
        let builder = self.builder;
        let same_integer = |own: Int<'b>| own.eq(Int::new(builder, self.first(own.value())));
        let is_same = |&value: &Value| match builder.type_of(value) {
            Type::Bool => same_integer(self.truth_word(Bool::new(builder, value))),
            ty if ty.is_float() => {
                Float::new(builder, value).eq(Float::new(builder, self.first(value)))
            }
            _ => same_integer(Int::new(builder, value)),
        };
        components.iter().map(is_same).fold(builder.bool(true), |all, same| all & same)
    }

    /// `value` in invocation `source`, modulo the size, or zero if that one is not active.
    pub fn shuffle(self, value: Value, source: Int<'b>) -> Value {
        let builder = self.builder;
        let ty = builder.type_of(value);
        let from_lane =
            |lane: Int<'b>| builder.emit_one(Op::Lane(LaneOp::Shuffle), &[value, lane.value()], ty);
        if self.size == SUBGROUP_LANES {
            return from_lane(source);
        }
        let source = source & (self.size - 1);
        if self.shares_batch() {
            return from_lane(self.start() | source);
        }
        // The batch may end before the subgroup does, and the IR's shuffle would then wrap round.
        let is_in_batch = source.lt(builder.batch_lanes());
        builder.alu(Alu::Select, &[is_in_batch.value(), from_lane(source), builder.constant(ty, 0)])
    }
}

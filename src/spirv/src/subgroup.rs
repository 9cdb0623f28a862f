//! Subgroup operations: votes, ballots, shuffles, reductions and scans.

mod layout;
mod partition;

use cranepipe_ir::{
    self as ir, Alu, Bool, Int, LaneOp, LanePattern, Reduction, Type, Typed, Value, Values,
};
use rspirv::spirv::{GroupOperation, Op};

use crate::bits::{count_ones, highest_bit, lowest_bit};
use crate::error::{Outcome, Problem};
use crate::instruction::{split, take};
use crate::operands::Class;
use crate::translator::{Operation, Translator};
use layout::Subgroup;
pub use layout::ballot_words;

fn combining_operation(op: Op) -> Option<(Alu, Class)> {
    Some(match op {
        Op::GroupNonUniformIAdd => (Alu::Add, Class::Integer),
        Op::GroupNonUniformIMul => (Alu::Mul, Class::Integer),
        Op::GroupNonUniformSMin => (Alu::SMin, Class::Integer),
        Op::GroupNonUniformSMax => (Alu::SMax, Class::Integer),
        Op::GroupNonUniformUMin => (Alu::UMin, Class::Integer),
        Op::GroupNonUniformUMax => (Alu::UMax, Class::Integer),
        Op::GroupNonUniformBitwiseAnd => (Alu::And, Class::Integer),
        Op::GroupNonUniformBitwiseOr => (Alu::Or, Class::Integer),
        Op::GroupNonUniformBitwiseXor => (Alu::Xor, Class::Integer),
        Op::GroupNonUniformFAdd => (Alu::FAdd, Class::Float),
        Op::GroupNonUniformFMul => (Alu::FMul, Class::Float),
        Op::GroupNonUniformFMin => (Alu::FMin, Class::Float),
        Op::GroupNonUniformFMax => (Alu::FMax, Class::Float),
        Op::GroupNonUniformLogicalAnd => (Alu::And, Class::Bool),
        Op::GroupNonUniformLogicalOr => (Alu::Or, Class::Bool),
        Op::GroupNonUniformLogicalXor => (Alu::Xor, Class::Bool),
        _ => return None,
    })
}

fn identity(builder: &ir::Builder, op: Alu, ty: Type) -> Value {
    match op {
        Alu::Mul => builder.constant(ty, 1),
        Alu::And | Alu::UMin => builder.constant(ty, u64::MAX),
        Alu::SMin => builder.constant(ty, ty.mask() >> 1),
        Alu::SMax => builder.constant(ty, !(ty.mask() >> 1)),
        Alu::FMul => builder.float_constant(ty, 1.0),
        Alu::FMin => builder.float_constant(ty, f64::INFINITY),
        Alu::FMax => builder.float_constant(ty, f64::NEG_INFINITY),
        _ => builder.constant(ty, 0),
    }
}

impl<'a> Translator<'a> {
    pub fn subgroup(&self) -> Subgroup<'a> {
        Subgroup { builder: self.builder, size: self.shader.subgroup_size }
    }

    pub fn subgroup_operation(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        let Operation { op, args, .. } = operation;
        // The instructions of the older extensions have no scope operand.
        let (op, args) = match op {
            Op::SubgroupBallotKHR => (Op::GroupNonUniformBallot, args),
            Op::SubgroupFirstInvocationKHR => (Op::GroupNonUniformBroadcastFirst, args),
            Op::SubgroupReadInvocationKHR => (Op::GroupNonUniformBroadcast, args),
            Op::SubgroupAllKHR => (Op::GroupNonUniformAll, args),
            Op::SubgroupAnyKHR => (Op::GroupNonUniformAny, args),
            Op::SubgroupAllEqualKHR => (Op::GroupNonUniformAllEqual, args),
            Op::GroupNonUniformQuadAllKHR
            | Op::GroupNonUniformQuadAnyKHR
            | Op::GroupNonUniformPartitionEXT => (op, args),
            Op::GroupNonUniformRotateKHR => (op, split::<1>(args)?.1),
            _ if (Op::GroupNonUniformElect..=Op::GroupNonUniformQuadSwap).contains(&op) => {
                (op, split::<1>(args)?.1)
            }
            _ => return Ok(None),
        };
        self.shader.observes_subgroup = true;
        match combining_operation(op) {
            Some((alu, class)) => self.combine(alu, class, args),
            None => self.vote(op, args, operation),
        }
        .map(Some)
    }

    /// Applies `exchange` to each component, as a word if it is a Boolean.
    fn each_across_lanes(
        &self,
        id: u32,
        class: Class,
        exchange: impl Fn(Value, Type) -> Value,
    ) -> Outcome<Values> {
        let builder = self.builder;
        self.each(&[id], class, &|[value]| match builder.type_of(value) {
            Type::Bool => {
                let word = Bool::new(builder, value).select(builder.i32(-1), 0);
                Int::new(builder, exchange(word.value(), Type::I32)).ne(0).value()
            }
            ty => exchange(value, ty),
        })
    }

    fn cluster_size(&self, id: Option<&u32>) -> Outcome<u32> {
        let whole = u64::from(self.shader.subgroup_size);
        let size = id.map_or(Ok(whole), |&id| self.literal(id))?;
        if !size.is_power_of_two() {
            return Err(Problem::Invalid("has a cluster size that is not a power of two"));
        }
        Ok(size.min(whole) as u32)
    }

    fn combine(&self, op: Alu, class: Class, args: &[u32]) -> Outcome<Values> {
        let builder = self.builder;
        let ([group_operation, value], rest) = split(args)?;
        let ballot = || take::<1>(rest).map(|[id]| Some(id));
        let (kind, cluster, partition) = match GroupOperation::from_u32(group_operation) {
            Some(GroupOperation::Reduce) => (Reduction::Total, None, None),
            Some(GroupOperation::ClusteredReduce) => (Reduction::Total, rest.first(), None),
            Some(GroupOperation::InclusiveScan) => (Reduction::Inclusive, None, None),
            Some(GroupOperation::ExclusiveScan) => (Reduction::Exclusive, None, None),
            Some(GroupOperation::PartitionedReduceEXT) => (Reduction::Total, None, ballot()?),
            Some(GroupOperation::PartitionedInclusiveScanEXT) => {
                (Reduction::Inclusive, None, ballot()?)
            }
            Some(GroupOperation::PartitionedExclusiveScanEXT) => {
                (Reduction::Exclusive, None, ballot()?)
            }
            _ => return Err(Problem::Unsupported("group operation", group_operation)),
        };
        let reduce =
            ir::Op::Lane(LaneOp::Reduce { op, kind, cluster: self.cluster_size(cluster)? as u8 });
        let among = |takes_part: Bool<'a>| {
            self.each_across_lanes(value, class, |value, ty| {
                let identity = identity(builder, op, ty);
                let mut value = builder.alu(Alu::Select, &[takes_part.value(), value, identity]);
                if matches!(op, Alu::FMin | Alu::FMax) {
                    // A NaN loses to any number.
                    value = builder.alu(op, &[value, identity]);
                }
                builder.emit_one(reduce, &[value, identity], ty)
            })
        };
        match partition {
            Some(ballot) => self.for_each_subset_of(ballot, among),
            None => among(builder.bool(true)),
        }
    }

    fn vote(&self, op: Op, args: &[u32], operation: Operation<'_>) -> Outcome<Values> {
        let builder = self.builder;
        let subgroup = self.subgroup();
        let predicate = || Ok(Bool::new(builder, self.scalar(take::<1>(args)?[0], Class::Bool)?));
        let ballot = |position: usize| -> Outcome<Int<'a>> {
            let &id = args.get(position).ok_or(Problem::MissingOperand)?;
            Ok(subgroup.ballot_from(self.vector::<4>(id, Class::Integer)?))
        };
        let number = |word: Int<'a>| {
            Ok(word.signed_resize(self.result_component(operation, Class::Integer)?).value())
        };
        let result: Outcome<Value> = match op {
            Op::GroupNonUniformElect => Ok(subgroup.is_first().value()),
            Op::GroupNonUniformAll => predicate().map(|predicate| subgroup.all(predicate).value()),
            Op::GroupNonUniformAny => predicate().map(|predicate| subgroup.any(predicate).value()),
            Op::GroupNonUniformQuadAllKHR => {
                predicate().map(|predicate| (!subgroup.any_in_quad(!predicate)).value())
            }
            Op::GroupNonUniformQuadAnyKHR => {
                predicate().map(|predicate| subgroup.any_in_quad(predicate).value())
            }
            Op::GroupNonUniformAllEqual => {
                let components = self.components(take::<1>(args)?[0], Class::Any)?;
                Ok(subgroup.all(subgroup.equals_first(&components)).value())
            }
            Op::GroupNonUniformPartitionEXT => return self.partition(take::<1>(args)?[0]),
            Op::GroupNonUniformBallot => {
                return Ok(Values::from_slice(&ballot_words(subgroup.ballot(predicate()?))));
            }
            Op::GroupNonUniformInverseBallot => {
                Ok(((ballot(0)? >> subgroup.lane()) & 1).ne(0).value())
            }
            Op::GroupNonUniformBallotBitExtract => {
                let index = self.word(take::<2>(args)?[1])?;
                Ok((((ballot(0)? >> index) & 1).ne(0) & index.lt(subgroup.size)).value())
            }
            Op::GroupNonUniformBallotFindLSB => number(lowest_bit(ballot(0)?)),
            Op::GroupNonUniformBallotFindMSB => number(highest_bit(ballot(0)?)),
            Op::GroupNonUniformBallotBitCount => {
                let [group_operation] = take(args)?;
                let lanes_below = || subgroup.bit_at_lane(1) - 1;
                let lanes_up_to_own = || subgroup.bit_at_lane(2) - 1;
                number(count_ones(match GroupOperation::from_u32(group_operation) {
                    Some(GroupOperation::Reduce) => ballot(1)?,
                    Some(GroupOperation::InclusiveScan) => ballot(1)? & lanes_up_to_own(),
                    Some(GroupOperation::ExclusiveScan) => ballot(1)? & lanes_below(),
                    _ => return Err(Problem::Unsupported("group operation", group_operation)),
                }))
            }
            _ => return self.exchange(op, args),
        };
        Ok(Values::from_slice(&[result?]))
    }

    fn exchange(&self, op: Op, args: &[u32]) -> Outcome<Values> {
        let builder = self.builder;
        let ([value], rest) = split(args)?;
        let subgroup = self.subgroup();
        let each_component = |exchange: &dyn Fn(Value, Type) -> Value| {
            self.each_across_lanes(value, Class::Any, exchange)
        };
        if op == Op::GroupNonUniformBroadcastFirst {
            return each_component(&|value, _| subgroup.first(value));
        }
        let lane = subgroup.lane();
        let operand = self.word(take::<1>(rest)?[0])?;
        let source = match op {
            Op::GroupNonUniformShuffleXor => lane ^ operand,
            Op::GroupNonUniformShuffleUp => lane - operand,
            Op::GroupNonUniformShuffleDown => lane + operand,
            Op::GroupNonUniformRotateKHR => {
                let within = self.cluster_size(rest.get(1))? - 1;
                (lane & !within) | ((lane + operand) & within)
            }
            Op::GroupNonUniformQuadBroadcast => (lane & !3) | (operand & 3),
            Op::GroupNonUniformQuadSwap => {
                // Horizontal, vertical and diagonal swaps flip bit 0, bit 1 and both.
                let flipped = self.literal(rest[0])? as u32 % 3 + 1;
                let swap =
                    ir::Op::Lane(LaneOp::Permute(LanePattern::from_fn(|lane| lane ^ flipped)));
                return each_component(&|value, ty| builder.emit_one(swap, &[value], ty));
            }
            // Every lane names the same one, so the result is uniform.
            Op::GroupNonUniformBroadcast => {
                return each_component(&|value, _| {
                    subgroup.first(subgroup.shuffle(value, operand))
                });
            }
            _ => operand,
        };
        each_component(&|value, _| subgroup.shuffle(value, source))
    }
}

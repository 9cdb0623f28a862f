//! Builds the nodes that give scalars.

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{Opcode, Type, types};

use crate::graph::{Graph, Id, Op};
use crate::table::Simple;

impl Graph {
    /// `source` is the type of the first argument.
    pub(super) fn scalar(
        &mut self,
        opcode: Opcode,
        ty: Type,
        source: Type,
        args: &[Id],
    ) -> Option<Id> {
        use Opcode::*;
        let is_long = ty == types::I64;
        Some(match (opcode, args) {
            (Uextend, &[value]) => value,
            (Sextend, &[value]) if self.is_boolean(value) => value,
            (Sextend, &[value]) if source == types::I32 => match self.as_integer(value) {
                Some(known) => self.integer(known as i32 as u64),
                None => self.push_once(Op::Scalar(Sextend), args, true),
            },
            (Ireduce, &[value]) if ty == types::I32 => self.low_word(value),
            (VanyTrue | VallTrue, &[mask]) => self.test_lanes(mask, opcode == VallTrue),
            (Select, &[condition, then, otherwise]) => {
                self.choose(condition, then, otherwise, is_long)
            }
            (Band | Bor | Bxor, &[left, right]) => self.binary(opcode, left, right, is_long),
            _ if ty.bits() < 32 => return None,
            (Bnot | Ineg | Clz | Ctz | Popcnt, _) => {
                self.push_sized(Op::Scalar(opcode), args, is_long)
            }
            (
                Iadd | Isub | Imul | Ishl | Ushr | Sshr | Umulhi | Smulhi | Udiv | Sdiv | Urem
                | Srem,
                _,
            ) => self.binary(opcode, args[0], args[1], is_long),
            (Umin | Umax | Smin | Smax, &[left, right]) => {
                let condition = match opcode {
                    Umin => IntCC::UnsignedLessThan,
                    Umax => IntCC::UnsignedGreaterThan,
                    Smin => IntCC::SignedLessThan,
                    _ => IntCC::SignedGreaterThan,
                };
                let picks_left = self.compare(condition, left, right, is_long);
                self.choose(picks_left, left, right, is_long)
            }
            _ => return None,
        })
    }

    pub(super) fn binary(&mut self, opcode: Opcode, left: Id, right: Id, is_long: bool) -> Id {
        use Opcode::*;
        let is_commutative = matches!(opcode, Iadd | Imul | Band | Bor | Bxor);
        let swaps = is_commutative && self.as_integer(left).is_some();
        let (left, right) = if swaps { (right, left) } else { (left, right) };
        let ones = if is_long { u64::MAX } else { u32::MAX.into() };
        let count_mask = if is_long { 63 } else { 31 };
        match (opcode, self.as_integer(left), self.as_integer(right)) {
            (Iadd, Some(left), Some(right)) => self.integer(left.wrapping_add(right) & ones),
            (Isub, Some(left), Some(right)) => self.integer(left.wrapping_sub(right) & ones),
            (Imul, Some(left), Some(right)) => self.integer(left.wrapping_mul(right) & ones),
            (Band, Some(left), Some(right)) => self.integer(left & right),
            (Ishl, Some(left), Some(right)) => self.integer(left << (right & count_mask) & ones),
            (Ushr, Some(left), Some(right)) => self.integer(left >> (right & count_mask)),
            (Iadd | Isub | Bor | Bxor | Ishl | Ushr | Sshr, _, Some(0)) => left,
            (Imul | Band, _, Some(0)) => right,
            (Band, _, Some(mask)) if mask == ones || (mask & 1 == 1 && self.is_boolean(left)) => {
                left
            }
            (Isub, _, Some(amount)) => {
                let negated = self.integer(amount.wrapping_neg() & ones);
                self.binary(Iadd, left, negated, is_long)
            }
            (Isub, Some(0), _) => self.push_once(Op::Scalar(Ineg), &[right], is_long),
            (Imul, _, Some(factor)) if factor == ones => {
                self.push_once(Op::Scalar(Ineg), &[left], is_long)
            }
            (Imul | Udiv, _, Some(factor)) if factor.is_power_of_two() => {
                let count = self.integer(factor.ilog2().into());
                self.binary(if opcode == Imul { Ishl } else { Ushr }, left, count, is_long)
            }
            (Bxor, _, Some(1)) if self.is_boolean(left) => self.is_zero(left),
            _ => self.push_once(Op::Scalar(opcode), &[left, right], is_long),
        }
    }

    pub(super) fn low_word(&mut self, value: Id) -> Id {
        match self.as_integer(value) {
            Some(known) => self.integer(u64::from(known as u32)),
            None if !self[value].is_long => value,
            None => self.push_once(Op::Scalar(Opcode::Ireduce), &[value], false),
        }
    }

    pub(super) fn compare(&mut self, condition: IntCC, left: Id, right: Id, is_long: bool) -> Id {
        if left == right {
            let holds = matches!(
                condition.unsigned(),
                IntCC::Equal | IntCC::UnsignedLessThanOrEqual | IntCC::UnsignedGreaterThanOrEqual
            );
            return self.integer(holds.into());
        }
        if self.as_integer(left).is_some() {
            return self.push_sized(Op::Compare(condition.swap_args()), &[right, left], is_long);
        }
        if condition == IntCC::NotEqual
            && self.as_integer(right) == Some(0)
            && self.is_boolean(left)
        {
            return left;
        }
        self.push_sized(Op::Compare(condition), &[left, right], is_long)
    }

    fn is_zero(&mut self, value: Id) -> Id {
        let zero = self.integer(0);
        self.compare(IntCC::Equal, value, zero, false)
    }

    pub(super) fn choose(&mut self, condition: Id, then: Id, otherwise: Id, is_long: bool) -> Id {
        match (self.as_integer(condition), self.as_integer(then), self.as_integer(otherwise)) {
            (Some(0), ..) => otherwise,
            (Some(_), ..) => then,
            (_, Some(1), Some(0)) if self.is_boolean(condition) => condition,
            _ => {
                self.push_sized(Op::Scalar(Opcode::Select), &[condition, then, otherwise], is_long)
            }
        }
    }

    fn test_lanes(&mut self, mask: Id, wants_all: bool) -> Id {
        if let Some(lane) = self.as_repeated(mask) {
            return self.integer(u64::from(lane != 0));
        }
        if let Some(inverse) = self.as_not(mask) {
            let opposite = self.test_lanes(inverse, !wants_all);
            return self.is_zero(opposite);
        }
        self.push(if wants_all { Op::AllLanes } else { Op::AnyLane }, &[mask])
    }

    pub(super) fn extract(&mut self, vector: Id, lane: u8) -> Id {
        if let Some(lanes) = self.as_lanes(vector) {
            return self.integer(lanes[usize::from(lane)].into());
        }
        let block = match lane / 4 {
            _ if self[vector].op == Op::Splat => return self[vector].args[0],
            0 => vector,
            block => self.push_once(Op::Simple(Simple::Extract128, block), &[vector], false),
        };
        self.push_once(Op::Extract(lane % 4), &[block], false)
    }
}

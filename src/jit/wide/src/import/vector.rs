//! Builds the nodes for Cranelift's own vector operations.

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{Opcode, Type};

use crate::graph::{Graph, Id, Op};
use crate::table::Simple;

/// In a rounding instruction's immediate: report no inexact result. The low two bits are the direction.
const QUIET: u8 = 8;

/// Those of one double, or of two floats.
fn sign_bits(is_double: bool) -> u64 {
    if is_double { 1 << 63 } else { 1 << 63 | 1 << 31 }
}

fn one_instruction(opcode: Opcode, lane_bits: u32) -> Option<(Simple, u8)> {
    use {Opcode::*, Simple::*};
    let round = if lane_bits == 64 { RoundDouble } else { RoundFloat };
    let operation = match (opcode, lane_bits) {
        (Nearest, _) => return Some((round, QUIET)),
        (Floor, _) => return Some((round, QUIET | 1)),
        (Ceil, _) => return Some((round, QUIET | 2)),
        (Trunc, _) => return Some((round, QUIET | 3)),
        (Iadd, 8) => Add8,
        (Iadd, 16) => Add16,
        (Iadd, 32) => Add32,
        (Iadd, 64) => Add64,
        (Isub, 8) => Subtract8,
        (Isub, 16) => Subtract16,
        (Isub, 32) => Subtract32,
        (Isub, 64) => Subtract64,
        (Imul, 16) => Multiply16,
        (Imul, 32) => Multiply32,
        (Iabs, 32) => Absolute32,
        (UaddSat, 8) => AddSaturating8,
        (UaddSat, 16) => AddSaturating16,
        (UsubSat, 8) => SubtractSaturating8,
        (UsubSat, 16) => SubtractSaturating16,
        (Umin, 8) => MinUnsigned8,
        (Umin, 16) => MinUnsigned16,
        (Umin, 32) => MinUnsigned32,
        (Umax, 8) => MaxUnsigned8,
        (Umax, 16) => MaxUnsigned16,
        (Umax, 32) => MaxUnsigned32,
        (Smin, 16) => MinSigned16,
        (Smin, 32) => MinSigned32,
        (Smax, 16) => MaxSigned16,
        (Smax, 32) => MaxSigned32,
        (Fadd, 32) => AddFloat,
        (Fadd, 64) => AddDouble,
        (Fsub, 32) => SubtractFloat,
        (Fsub, 64) => SubtractDouble,
        (Fmul, 32) => MultiplyFloat,
        (Fmul, 64) => MultiplyDouble,
        (Fdiv, 32) => DivideFloat,
        (Fdiv, 64) => DivideDouble,
        (Sqrt, 32) => SqrtFloat,
        (Sqrt, 64) => SqrtDouble,
        (FcvtFromSint, 32) => WordToFloat,
        _ => return None,
    };
    Some((operation, 0))
}

impl Graph {
    pub(super) fn vector(&mut self, opcode: Opcode, ty: Type, args: &[Id]) -> Option<Id> {
        use Opcode::*;
        let bits = ty.lane_bits();
        let is_double = ty.lane_bits() == 64;
        Some(match (opcode, args) {
            (Splat, &[scalar]) => match self.as_integer(scalar) {
                Some(known) => {
                    let largest = u64::MAX >> (u64::BITS - bits);
                    let one_in_each_lane = u64::MAX / largest;
                    self.repeated_long(known * one_in_each_lane)
                }
                None if bits == 32 => self.splat(scalar),
                None => return None,
            },
            (Band, &[left, right]) => self.logic(Simple::And, left, right),
            (Bor, &[left, right]) => self.logic(Simple::Or, left, right),
            (Bxor, &[left, right]) => self.logic(Simple::Xor, left, right),
            (Bnot, &[value]) => self.not(value),
            (Fneg, &[value]) => {
                let sign = self.repeated_long(sign_bits(is_double));
                self.logic(Simple::Xor, value, sign)
            }
            (Fabs, &[value]) => {
                let magnitude = self.repeated_long(!sign_bits(is_double));
                self.logic(Simple::And, value, magnitude)
            }
            (Ineg, &[value]) => {
                let zero = self.repeated(0);
                self.vector(Isub, ty, &[zero, value])?
            }
            (Fma, &[left, right, addend]) => {
                let (left, negates_left) = self.signed(left, is_double);
                let (right, negates_right) = self.signed(right, is_double);
                let (addend, negates_addend) = self.signed(addend, is_double);
                let negates_product = negates_left != negates_right;
                let op = Op::Fma { is_double, negates_product, negates_addend };
                self.push(op, &[left, right, addend])
            }
            (Select, &[condition, then, otherwise]) => {
                let mask = self.condition_to_mask(condition);
                self.select(mask, then, otherwise)
            }
            (Ishl | Ushr | Sshr, &[value, count]) => self.shift(opcode, bits, value, count)?,
            (Iadd | Isub, &[value, zero]) if self.as_repeated(zero) == Some(0) => value,
            _ => {
                let (operation, immediate) = one_instruction(opcode, bits)?;
                self.simple_with(operation, args, immediate)
            }
        })
    }

    /// A float without its negation, and whether it had one.
    fn signed(&self, id: Id, is_double: bool) -> (Id, bool) {
        let [value, sign, ..] = self[id].args;
        let is_negation = self[id].op == Op::Simple(Simple::Xor, 0)
            && self.as_repeated_long(sign) == Some(sign_bits(is_double));
        if is_negation { (value, true) } else { (id, false) }
    }

    pub(super) fn splat(&mut self, scalar: Id) -> Id {
        let node = self[scalar];
        match node.op {
            Op::Integer(known) => self.repeated(known as u32),
            Op::Extract(0) => {
                self.push_once(Op::Simple(Simple::BroadcastFirst, 0), node.args(), false)
            }
            _ if self.has_avx512() && self.is_all_or_nothing(scalar) => {
                self.push_once(Op::BitsToMask, &[scalar], false)
            }
            _ => self.push_once(Op::Splat, &[scalar], false),
        }
    }

    /// Whether a scalar's 32 bits are known to be alike.
    fn is_all_or_nothing(&self, id: Id) -> bool {
        let [first, second, third, _] = self[id].args;
        let is_alike = |arm| matches!(self.as_integer(arm), Some(0 | 0xffff_ffff));
        match self[id].op {
            Op::Scalar(Opcode::Ineg) => self.is_boolean(first),
            Op::Scalar(Opcode::Select) => is_alike(second) && is_alike(third),
            _ => false,
        }
    }

    fn condition_to_mask(&mut self, condition: Id) -> Id {
        let zero = self.integer(0);
        let boolean = self.compare(IntCC::NotEqual, condition, zero, true);
        let boolean = if self.is_boolean(condition) { condition } else { boolean };
        let bits = self.binary(Opcode::Isub, zero, boolean, false);
        self.splat(bits)
    }

    pub(super) fn not(&mut self, value: Id) -> Id {
        if let Some(&lanes) = self.as_lanes(value) {
            return self.constant(|lane| !lanes[lane]);
        }
        self.as_not(value).unwrap_or_else(|| self.push(Op::Not, &[value]))
    }

    /// Leaves a constant on the right.
    pub(super) fn logic(&mut self, operation: Simple, left: Id, right: Id) -> Id {
        let (left, right) =
            if self.as_lanes(left).is_some() { (right, left) } else { (left, right) };
        match (operation, self.as_repeated(right)) {
            (Simple::And, Some(u32::MAX)) | (Simple::Or | Simple::Xor, Some(0)) => left,
            (Simple::And, Some(0)) | (Simple::Or, Some(u32::MAX)) => right,
            (Simple::Xor, Some(u32::MAX)) => self.not(left),
            (Simple::And | Simple::Or, _) if left == right => left,
            (Simple::Or | Simple::Xor, None) if self.has_avx512() => {
                let rotation = self.rotation(left, right).or_else(|| self.rotation(right, left));
                rotation.unwrap_or_else(|| self.simple(operation, &[left, right]))
            }
            _ => self.simple(operation, &[left, right]),
        }
    }

    fn rotation(&mut self, high: Id, low: Id) -> Option<Id> {
        let value = self[high].args[0];
        match (self[high].op, self[low].op) {
            (Op::Simple(Simple::ShiftLeft32, left), Op::Simple(Simple::ShiftRight32, right))
                if left + right == 32 && self[low].args[0] == value =>
            {
                Some(self.simple_with(Simple::RotateLeft32, &[value], left))
            }
            _ => None,
        }
    }

    pub(super) fn select(&mut self, mask: Id, then: Id, otherwise: Id) -> Id {
        if let Some(inverse) = self.as_not(mask) {
            return self.select(inverse, otherwise, then);
        }
        match (self.as_repeated(mask), self.as_repeated(then), self.as_repeated(otherwise)) {
            _ if then == otherwise => then,
            (Some(0), ..) => otherwise,
            (Some(_), ..) => then,
            (_, Some(u32::MAX), Some(0)) => mask,
            (_, Some(0), Some(u32::MAX)) => self.not(mask),
            _ if self.has_avx512() => self.push(Op::Select, &[mask, then, otherwise]),
            (_, _, Some(0)) => self.logic(Simple::And, mask, then),
            (_, Some(u32::MAX), _) => self.logic(Simple::Or, mask, otherwise),
            (_, Some(0), _) => self.simple(Simple::AndNot, &[mask, otherwise]),
            _ => match self.sign_bits_of(mask) {
                Some(bits) => self.simple_with(Simple::Blend, &[otherwise, then], bits as u8),
                None => self.push(Op::Select, &[mask, then, otherwise]),
            },
        }
    }

    /// Bit `i` is the sign of a constant's lane `i`.
    pub fn sign_bits_of(&self, id: Id) -> Option<u32> {
        let lanes = &self.as_lanes(id)?[..self.lane_count()];
        Some(lanes.iter().rev().fold(0, |bits, lane| bits << 1 | lane >> 31))
    }

    pub(super) fn shift(&mut self, opcode: Opcode, bits: u32, value: Id, count: Id) -> Option<Id> {
        use Simple::*;
        let (by_immediate, by_register) = match (opcode, bits) {
            (Opcode::Ishl, 32) => (ShiftLeft32, ShiftLeftEach),
            (Opcode::Ushr, 32) => (ShiftRight32, ShiftRightEach),
            (Opcode::Sshr, 32) => (ShiftSigned32, ShiftSignedEach),
            (Opcode::Ishl, 16) => (ShiftLeft16, ShiftLeftAll16),
            (Opcode::Ushr, 16) => (ShiftRight16, ShiftRightAll16),
            (Opcode::Sshr, 16) => (ShiftSigned16, ShiftSignedAll16),
            _ => return None,
        };
        let count = self.low_word(count);
        let largest = self.integer(u64::from(bits - 1));
        let count = self.binary(Opcode::Band, count, largest, false);
        let counts = match self.as_integer(count) {
            Some(0) => return Some(value),
            Some(count) => return Some(self.simple_with(by_immediate, &[value], count as u8)),
            None if bits == 32 => self.splat(count),
            None => self.push_once(Op::FirstLane, &[count], false),
        };
        Some(self.simple(by_register, &[value, counts]))
    }

    /// AVX2 has only "equal" and "signed greater". The complements that this leaves tend to be
    /// absorbed by their users.
    pub(super) fn compare_words(&mut self, condition: IntCC, left: Id, right: Id) -> Id {
        use IntCC::*;
        if self.has_avx512() {
            return self.push(Op::CompareWords(condition), &[left, right]);
        }
        if self.as_lanes(left).is_some() && self.as_lanes(right).is_none() {
            return self.compare_words(condition.swap_args(), right, left);
        }
        match (condition, self.as_repeated(right)) {
            (Equal, _) => self.simple(Simple::Equal32, &[left, right]),
            (SignedGreaterThan, _) => self.simple(Simple::Greater32, &[left, right]),
            (SignedLessThan, _) => self.simple(Simple::Greater32, &[right, left]),
            (UnsignedLessThanOrEqual | UnsignedGreaterThanOrEqual, _) => {
                let is_less = condition == UnsignedLessThanOrEqual;
                let clamp = if is_less { Simple::MinUnsigned32 } else { Simple::MaxUnsigned32 };
                let clamped = self.simple(clamp, &[left, right]);
                self.simple(Simple::Equal32, &[clamped, left])
            }
            (UnsignedLessThan, Some(limit @ 1..)) => {
                let largest = self.repeated(limit - 1);
                self.compare_words(UnsignedLessThanOrEqual, left, largest)
            }
            _ => {
                let opposite = self.compare_words(condition.complement(), left, right);
                self.not(opposite)
            }
        }
    }
}

//! Selects comparisons, the instructions that write mask registers, and tests of masks.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use iced_x86::Code::{self, *};
use regalloc2::VReg;

use super::Selector;
use super::memory::pool_element;
use crate::graph::{Id, Op};
use crate::machine::{Arg, Kind, MASK, View};
use crate::table::{Broadcast, Simple};

/// The condition that reads the carry flag.
const CARRY: IntCC = IntCC::UnsignedLessThan;

/// The immediate of `vpcmpd` and `vpcmpud`.
fn word_predicate(condition: IntCC) -> u8 {
    match condition.unsigned() {
        IntCC::Equal => 0,
        IntCC::UnsignedLessThan => 1,
        IntCC::UnsignedLessThanOrEqual => 2,
        IntCC::NotEqual => 4,
        IntCC::UnsignedGreaterThanOrEqual => 5,
        _ => 6,
    }
}

/// The immediate of `vcmpps` and `vcmppd`.
fn float_predicate(condition: FloatCC) -> u8 {
    match condition {
        FloatCC::Equal => 0,
        FloatCC::LessThan => 1,
        FloatCC::LessThanOrEqual => 2,
        FloatCC::Unordered => 3,
        FloatCC::NotEqual => 4,
        FloatCC::UnorderedOrGreaterThanOrEqual => 5,
        FloatCC::UnorderedOrGreaterThan => 6,
        FloatCC::Ordered => 7,
        FloatCC::UnorderedOrEqual => 8,
        FloatCC::UnorderedOrLessThan => 9,
        FloatCC::UnorderedOrLessThanOrEqual => 10,
        FloatCC::OrderedNotEqual => 12,
        FloatCC::GreaterThanOrEqual => 13,
        FloatCC::GreaterThan => 14,
    }
}

/// `condition` for operands that may have changed places, or its opposite.
fn adjusted<C: CondCode>(condition: C, swaps: bool, inverts: bool) -> C {
    let condition = if swaps { condition.swap_args() } else { condition };
    if inverts { condition.complement() } else { condition }
}

impl Selector<'_> {
    pub(super) fn mask_view(&self) -> View {
        if self.has_avx512 { View::K } else { View::Ymm }
    }

    fn read_mask(&mut self, id: Id) -> Arg {
        Arg::Read(self.mask(id), self.mask_view())
    }

    pub(super) fn constant_mask(&mut self, bits: u32, result: VReg) {
        let written = Arg::Write(result, View::K);
        let code = match bits {
            0 => VEX_Kxorw_kr_kr_kr,
            0xffff => VEX_Kxnorw_kr_kr_kr,
            _ => {
                let source =
                    Arg::Memory(pool_element(&mut self.program.pool_elements, bits.into()));
                return self.emit(VEX_Kmovw_kr_km16, &[written, source]);
            }
        };
        self.program.push(Kind::Plain(code), &[written, Arg::ScratchMask, Arg::ScratchMask]);
    }

    pub(super) fn compare(&mut self, id: Id, inverts: bool, result: Arg, predicate: Arg) {
        let op = self.graph[id].op;
        let [left, right, ..] = self.graph[id].args;
        let broadcast =
            Broadcast::of_float(matches!(op, Op::CompareFloats { is_double: true, .. }));
        let emit = |this: &mut Self, code, [left, right]: [Id; 2], immediate| {
            let args = [
                result,
                this.read(left),
                this.source(right, this.whole, broadcast),
                immediate,
                predicate,
            ];
            this.emit(code, &args);
        };
        // Comparing with zero is a test of bits, which takes in an `and` for nothing.
        if let Op::CompareWords(condition @ (IntCC::Equal | IntCC::NotEqual)) = op
            && self.graph.as_repeated(right) == Some(0)
        {
            let is_and = self.graph[left].op == Op::Simple(Simple::And, 0) && self.can_fold(left);
            let bits = if is_and {
                [self.graph[left].args[0], self.graph[left].args[1]]
            } else {
                [left, self.graph.all_ones]
            };
            let code = match adjusted(condition, false, inverts) {
                IntCC::Equal => EVEX_Vptestnmd_kr_k1_zmm_zmmm512b32,
                _ => EVEX_Vptestmd_kr_k1_zmm_zmmm512b32,
            };
            return emit(self, code, bits, Arg::None);
        }
        let swaps = self.memory_rank(left, broadcast) > self.memory_rank(right, broadcast);
        let (code, immediate) = match op {
            Op::CompareWords(condition) => {
                let code = match condition == condition.unsigned() {
                    true => EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8,
                    false => EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8,
                };
                (code, word_predicate(adjusted(condition, swaps, inverts)))
            }
            Op::CompareFloats { is_double, condition } => {
                let codes = match is_double {
                    true => {
                        [VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae]
                    }
                    false => {
                        [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae]
                    }
                };
                (self.for_width(codes), float_predicate(adjusted(condition, swaps, inverts)))
            }
            _ => unreachable!("{op:?} is no comparison"),
        };
        emit(self, code, if swaps { [right, left] } else { [left, right] }, Arg::Byte(immediate));
    }

    /// A comparison that can be made at the root, and whether the node is its opposite.
    fn foldable_comparison(&self, id: Id) -> Option<(Id, bool)> {
        let comparison = self.graph.as_not(id).unwrap_or(id);
        let is_comparison =
            matches!(self.graph[comparison].op, Op::CompareWords(_) | Op::CompareFloats { .. });
        let can_fold = (id == self.root || self.can_fold(id)) && self.can_fold(comparison);
        (is_comparison && can_fold).then_some((comparison, comparison != id))
    }

    fn mask_logic(&mut self, code: Code, result: VReg, left: Id, right: Id) {
        let args = [Arg::Write(result, View::K), self.read_mask(left), self.read_mask(right)];
        self.emit(code, &args);
    }

    pub(super) fn define_mask(&mut self, id: Id, result: VReg) {
        let [first, second, third, _] = self.graph[id].args;
        let written = Arg::Write(result, View::K);
        match self.graph[id].op {
            Op::Not if let Some((comparison, _)) = self.foldable_comparison(id) => {
                self.compare(comparison, true, written, Arg::None);
            }
            Op::Not => {
                let source = self.read_mask(first);
                self.emit(VEX_Knotw_kr_kr, &[written, source]);
            }
            Op::Simple(Simple::And, _) => {
                self.mask_and(first.min(second), first.max(second), result)
            }
            Op::Simple(Simple::Or, _) => self.mask_logic(VEX_Korw_kr_kr_kr, result, first, second),
            Op::Simple(..) => self.mask_logic(VEX_Kxorw_kr_kr_kr, result, first, second),
            Op::Select => {
                let then = self.fresh(MASK);
                let otherwise = self.fresh(MASK);
                self.mask_logic(VEX_Kandw_kr_kr_kr, then, first, second);
                self.mask_logic(VEX_Kandnw_kr_kr_kr, otherwise, first, third);
                self.emit(
                    VEX_Korw_kr_kr_kr,
                    &[written, Arg::Read(then, View::K), Arg::Read(otherwise, View::K)],
                );
            }
            Op::JoinMasks => self.mask_logic(VEX_Kunpckbw_kr_kr_kr, result, second, first),
            Op::UpperMask => {
                let source = self.read_mask(first);
                self.emit(VEX_Kshiftrw_kr_kr_imm8, &[written, source, Arg::Byte(8)]);
            }
            Op::BitsToMask => {
                let source = self.scalar_source(first, false);
                self.emit(VEX_Kmovw_kr_r32, &[written, source]);
            }
            _ => self.compare(id, false, written, Arg::None),
        }
    }

    fn mask_and(&mut self, older: Id, newer: Id, result: VReg) {
        for (mask, other) in [(older, newer), (newer, older)] {
            if let Some((comparison, inverts)) = self.foldable_comparison(other) {
                let predicate = Arg::Predicate { mask: self.mask(mask), zeroes: false };
                return self.compare(comparison, inverts, Arg::Write(result, View::K), predicate);
            }
        }
        match (self.graph.as_not(older), self.graph.as_not(newer)) {
            (_, Some(inverse)) => self.mask_logic(VEX_Kandnw_kr_kr_kr, result, inverse, older),
            (Some(inverse), _) => self.mask_logic(VEX_Kandnw_kr_kr_kr, result, inverse, newer),
            _ => self.mask_logic(VEX_Kandw_kr_kr_kr, result, older, newer),
        }
    }

    /// Sets the flags, and gives the condition under which any lane is on, or all are.
    pub(super) fn test_lanes(&mut self, mask: Id, wants_all: bool) -> IntCC {
        let op = self.graph[mask].op;
        let [left, right, ..] = self.graph[mask].args;
        let is = |operation| op == Op::Simple(operation, 0) && self.can_fold(mask);
        // `test a, b` sets the zero flag if `a & b` is empty, and the carry flag if `!a & b` is.
        // `kortest a, b` sets the zero flag if `a | b` is empty, and the carry flag if it is full.
        let test = self.for_width([VEX_Vtestps_ymm_ymmm256, VEX_Ktestw_kr_kr]);
        let nonzero = if wants_all { CARRY } else { IntCC::NotEqual };
        let (code, left, right, condition) =
            match (self.graph.as_not(left), self.graph.as_not(right)) {
                _ if is(Simple::Or) && self.has_avx512 => {
                    (VEX_Kortestw_kr_kr, left, right, nonzero)
                }
                (_, Some(inverse)) if is(Simple::And) && !wants_all => {
                    (test, inverse, left, CARRY.complement())
                }
                (Some(inverse), _) if is(Simple::And) && !wants_all => {
                    (test, inverse, right, CARRY.complement())
                }
                _ if is(Simple::And) && !wants_all => (test, left, right, nonzero),
                _ if self.has_avx512 => (VEX_Kortestw_kr_kr, mask, mask, nonzero),
                _ if wants_all => {
                    let args = [
                        self.read(mask),
                        self.source(self.graph.all_ones, View::Ymm, Broadcast::None),
                    ];
                    self.emit(test, &args);
                    return CARRY;
                }
                _ => (test, mask, mask, nonzero),
            };
        let args = [self.read_mask(left), self.read_mask(right)];
        self.emit(code, &args);
        condition
    }
}

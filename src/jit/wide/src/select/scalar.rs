//! Selects scalar arithmetic, and the instructions that set the flags.

use cranelift_codegen::ir::Opcode;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use iced_x86::Code::{self, *};
use regalloc2::VReg;

use super::Selector;
use crate::graph::{Access, Id, Op};
use crate::machine::{Address, Arg, Base, Kind, RAX, RDX, SCALAR, View};

/// The instructions that obey one condition.
struct Conditional {
    jump: Code,
    set: Code,
    /// Of 32 and of 64 bits.
    moves: [Code; 2],
}

fn conditional(condition: IntCC) -> Conditional {
    let [jump, set, move_word, move_long] = match condition {
        IntCC::Equal => [Je_rel32_64, Sete_rm8, Cmove_r32_rm32, Cmove_r64_rm64],
        IntCC::NotEqual => [Jne_rel32_64, Setne_rm8, Cmovne_r32_rm32, Cmovne_r64_rm64],
        IntCC::SignedLessThan => [Jl_rel32_64, Setl_rm8, Cmovl_r32_rm32, Cmovl_r64_rm64],
        IntCC::SignedGreaterThanOrEqual => {
            [Jge_rel32_64, Setge_rm8, Cmovge_r32_rm32, Cmovge_r64_rm64]
        }
        IntCC::SignedGreaterThan => [Jg_rel32_64, Setg_rm8, Cmovg_r32_rm32, Cmovg_r64_rm64],
        IntCC::SignedLessThanOrEqual => [Jle_rel32_64, Setle_rm8, Cmovle_r32_rm32, Cmovle_r64_rm64],
        IntCC::UnsignedLessThan => [Jb_rel32_64, Setb_rm8, Cmovb_r32_rm32, Cmovb_r64_rm64],
        IntCC::UnsignedGreaterThanOrEqual => {
            [Jae_rel32_64, Setae_rm8, Cmovae_r32_rm32, Cmovae_r64_rm64]
        }
        IntCC::UnsignedGreaterThan => [Ja_rel32_64, Seta_rm8, Cmova_r32_rm32, Cmova_r64_rm64],
        IntCC::UnsignedLessThanOrEqual => {
            [Jbe_rel32_64, Setbe_rm8, Cmovbe_r32_rm32, Cmovbe_r64_rm64]
        }
    };
    Conditional { jump, set, moves: [move_word, move_long] }
}

pub(super) fn branch(condition: IntCC) -> Kind {
    Kind::Branch(conditional(condition).jump, conditional(condition.complement()).jump)
}

pub(super) fn view(is_long: bool) -> View {
    if is_long { View::Qword } else { View::Dword }
}

/// Picks from the 32 and 64-bit forms.
pub(super) fn sized(is_long: bool, codes: [Code; 2]) -> Code {
    codes[usize::from(is_long)]
}

impl Selector<'_> {
    pub(super) fn immediate(&self, id: Id, is_long: bool) -> Option<Arg> {
        let value = self.graph.as_integer(id)?;
        if !is_long {
            return Some(Arg::Dword(value as u32));
        }
        i32::try_from(value as i64).ok().map(Arg::SignedDword)
    }

    /// An operand that may be in memory.
    pub(super) fn scalar_source(&mut self, id: Id, is_long: bool) -> Arg {
        match (self.graph[id].op, is_long) {
            (Op::Load(Access::Long, offset), true) | (Op::Load(Access::Word, offset), false)
                if self.can_move_load(id) =>
            {
                Arg::Memory(self.address(self.graph[id].args[0], offset))
            }
            _ => Arg::ReadAnywhere(self.scalar(id), view(is_long)),
        }
    }

    pub(super) fn define_scalar(&mut self, id: Id, result: VReg) {
        let node = &self.graph[id];
        let word = Arg::Write(result, View::Dword);
        match node.op {
            Op::Scalar(opcode) => self.arithmetic(id, opcode, result),
            Op::Load(access, offset) => {
                let code = match access {
                    Access::Byte => Movzx_r32_rm8,
                    Access::Half => Movzx_r32_rm16,
                    _ => sized(node.is_long, [Mov_r32_rm32, Mov_r64_rm64]),
                };
                let source = Arg::Memory(self.address(node.args[0], offset));
                self.emit(code, &[Arg::Write(result, view(node.is_long)), source]);
            }
            Op::MaskToBits => {
                let source = Arg::Read(self.mask(node.args[0]), self.mask_view());
                self.emit(
                    self.for_width([VEX_Vmovmskps_r32_ymm, VEX_Kmovw_r32_kr]),
                    &[word, source],
                );
            }
            Op::Extract(lane) => {
                let source = Arg::Read(self.vector(node.args[0]), View::Xmm);
                let (codes, lane) = match lane {
                    0 => ([VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm], Arg::None),
                    _ => ([VEX_Vpextrd_rm32_xmm_imm8, EVEX_Vpextrd_rm32_xmm_imm8], Arg::Byte(lane)),
                };
                self.emit(self.for_width(codes), &[word, source, lane]);
            }
            _ => {
                let condition = self.test(id);
                let low = self.fresh(SCALAR);
                self.emit(conditional(condition).set, &[Arg::Write(low, View::Byte)]);
                self.emit(Movzx_r32_rm8, &[word, Arg::Read(low, View::Byte)]);
            }
        }
    }

    fn arithmetic(&mut self, id: Id, opcode: Opcode, result: VReg) {
        let node = &self.graph[id];
        let is_long = node.is_long;
        let [left, right, third, _] = node.args;
        let view = view(is_long);
        let sized = |codes| sized(is_long, codes);
        let written = Arg::Write(result, view);
        let mut unary = |code, source_is_long| {
            let source = self.scalar_source(left, source_is_long);
            self.emit(code, &[written, source]);
        };
        match opcode {
            Opcode::Ireduce => unary(Mov_r32_rm32, false),
            Opcode::Sextend => unary(Movsxd_r64_rm32, false),
            Opcode::Clz => unary(sized([Lzcnt_r32_rm32, Lzcnt_r64_rm64]), is_long),
            Opcode::Ctz => unary(sized([Tzcnt_r32_rm32, Tzcnt_r64_rm64]), is_long),
            Opcode::Popcnt => unary(sized([Popcnt_r32_rm32, Popcnt_r64_rm64]), is_long),
            Opcode::Bnot | Opcode::Ineg => {
                let codes = if opcode == Opcode::Bnot {
                    [Not_rm32, Not_rm64]
                } else {
                    [Neg_rm32, Neg_rm64]
                };
                let old = self.scalar(left);
                self.emit(sized(codes), &[Arg::Modify(result, old, view)]);
            }
            Opcode::Select => {
                let then = self.scalar(right);
                let otherwise = self.scalar(third);
                let code = sized(conditional(self.flags(left)).moves);
                self.emit(
                    code,
                    &[Arg::Modify(result, otherwise, view), Arg::ReadAnywhere(then, view)],
                );
            }
            Opcode::Ishl | Opcode::Ushr | Opcode::Sshr => self.scalar_shift(id, opcode, result),
            Opcode::Umulhi
            | Opcode::Smulhi
            | Opcode::Udiv
            | Opcode::Sdiv
            | Opcode::Urem
            | Opcode::Srem => {
                self.double_length(id, opcode, result);
            }
            Opcode::Iadd if self.adds_as_address(id) => {
                let sum = Arg::Memory(self.sum(id));
                self.emit(sized([Lea_r32_m, Lea_r64_m]), &[written, sum]);
            }
            Opcode::Imul if let Some(factor) = self.immediate(right, is_long) => {
                let source = self.scalar_source(left, is_long);
                self.emit(
                    sized([Imul_r32_rm32_imm32, Imul_r64_rm64_imm32]),
                    &[written, source, factor],
                );
            }
            _ => self.two_address(id, opcode, result),
        }
    }

    /// `lea` overwrites neither source and can scale one, but `add` can read memory.
    fn adds_as_address(&self, id: Id) -> bool {
        let is_long = self.graph[id].is_long;
        let [left, right, ..] = self.graph[id].args;
        if self.graph.as_integer(right).is_some() {
            return self.immediate(right, is_long).is_some();
        }
        let is_scaled = |term| self.is_scaled(term, is_long);
        is_scaled(left) || is_scaled(right) || !(self.dies_here(left) || self.dies_here(right))
    }

    fn sum(&mut self, id: Id) -> Address {
        let is_long = self.graph[id].is_long;
        let [left, right, ..] = self.graph[id].args;
        match self.graph.as_integer(right) {
            Some(amount) if is_long => self.address(left, amount as i32),
            Some(amount) => Address::new(Base::Register(self.scalar(left)), amount as i32),
            None => self.indexed(left, right, 0, is_long),
        }
    }

    fn two_address(&mut self, id: Id, opcode: Opcode, result: VReg) {
        let is_long = self.graph[id].is_long;
        let [mut left, mut right, ..] = self.graph[id].args;
        let (with_source, with_immediate) = match opcode {
            Opcode::Iadd => ([Add_r32_rm32, Add_r64_rm64], [Add_rm32_imm32, Add_rm64_imm32]),
            Opcode::Isub => ([Sub_r32_rm32, Sub_r64_rm64], [Sub_rm32_imm32, Sub_rm64_imm32]),
            Opcode::Band => ([And_r32_rm32, And_r64_rm64], [And_rm32_imm32, And_rm64_imm32]),
            Opcode::Bor => ([Or_r32_rm32, Or_r64_rm64], [Or_rm32_imm32, Or_rm64_imm32]),
            Opcode::Bxor => ([Xor_r32_rm32, Xor_r64_rm64], [Xor_rm32_imm32, Xor_rm64_imm32]),
            _ => ([Imul_r32_rm32, Imul_r64_rm64], [INVALID; 2]),
        };
        let (codes, source) = match self.immediate(right, is_long) {
            Some(immediate) => (with_immediate, immediate),
            None => {
                if opcode != Opcode::Isub && !self.dies_here(left) {
                    std::mem::swap(&mut left, &mut right);
                }
                (with_source, self.scalar_source(right, is_long))
            }
        };
        let old = self.scalar(left);
        self.emit(sized(is_long, codes), &[Arg::Modify(result, old, view(is_long)), source]);
    }

    fn scalar_shift(&mut self, id: Id, opcode: Opcode, result: VReg) {
        let is_long = self.graph[id].is_long;
        let [value, count, ..] = self.graph[id].args;
        let (by_immediate, by_register) = match opcode {
            Opcode::Ishl => {
                ([Shl_rm32_imm8, Shl_rm64_imm8], [VEX_Shlx_r32_rm32_r32, VEX_Shlx_r64_rm64_r64])
            }
            Opcode::Ushr => {
                ([Shr_rm32_imm8, Shr_rm64_imm8], [VEX_Shrx_r32_rm32_r32, VEX_Shrx_r64_rm64_r64])
            }
            _ => ([Sar_rm32_imm8, Sar_rm64_imm8], [VEX_Sarx_r32_rm32_r32, VEX_Sarx_r64_rm64_r64]),
        };
        let view = view(is_long);
        if let Some(count) = self.graph.as_integer(count) {
            let args = [Arg::Modify(result, self.scalar(value), view), Arg::Byte(count as u8)];
            self.emit(sized(is_long, by_immediate), &args);
        } else {
            let source = self.scalar_source(value, is_long);
            let args = [Arg::Write(result, view), source, Arg::Read(self.scalar(count), view)];
            self.emit(sized(is_long, by_register), &args);
        }
    }

    /// The multiplications and divisions that work in `rdx:rax`.
    fn double_length(&mut self, id: Id, opcode: Opcode, result: VReg) {
        let is_long = self.graph[id].is_long;
        let [left, right, ..] = self.graph[id].args;
        let low = self.scalar(left);
        let high = self.fresh(SCALAR);
        let unused = self.fresh(SCALAR);
        let source = self.scalar_source(right, is_long);
        let (codes, high) = match opcode {
            Opcode::Umulhi => ([Mul_rm32, Mul_rm64], Arg::None),
            Opcode::Smulhi => ([Imul_rm32, Imul_rm64], Arg::None),
            Opcode::Udiv | Opcode::Urem => {
                self.emit(Mov_r32_imm32, &[Arg::Write(high, View::Dword), Arg::Dword(0)]);
                ([Div_rm32, Div_rm64], Arg::ReadFixed(high, RDX))
            }
            _ => {
                self.emit(
                    sized(is_long, [Cdq, Cqo]),
                    &[Arg::ReadFixed(low, RAX), Arg::WriteFixed(high, RDX)],
                );
                ([Idiv_rm32, Idiv_rm64], Arg::ReadFixed(high, RDX))
            }
        };
        let is_quotient = matches!(opcode, Opcode::Udiv | Opcode::Sdiv);
        let (in_rax, in_rdx) = if is_quotient { (result, unused) } else { (unused, result) };
        let results = [Arg::WriteFixed(in_rax, RAX), Arg::WriteFixed(in_rdx, RDX)];
        self.emit(
            sized(is_long, codes),
            &[source, Arg::ReadFixed(low, RAX), high, results[0], results[1]],
        );
    }

    /// Sets the flags, and gives the condition under which the scalar is not zero.
    pub(super) fn flags(&mut self, id: Id) -> IntCC {
        let node = &self.graph[id];
        let is_test = matches!(node.op, Op::Compare(_) | Op::AnyLane | Op::AllLanes);
        if is_test && node.block == self.graph[self.root].block {
            return self.test(id);
        }
        let (left, right, is_long) = match node.op {
            Op::Scalar(Opcode::Band) if self.can_fold(id) => {
                (node.args[0], node.args[1], node.is_long)
            }
            _ => (id, id, true),
        };
        let (codes, right) = match self.immediate(right, is_long) {
            Some(immediate) => ([Test_rm32_imm32, Test_rm64_imm32], immediate),
            None => ([Test_rm32_r32, Test_rm64_r64], Arg::Read(self.scalar(right), view(is_long))),
        };
        let left = Arg::ReadAnywhere(self.scalar(left), view(is_long));
        self.emit(sized(is_long, codes), &[left, right]);
        IntCC::NotEqual
    }

    /// Sets the flags by a comparison, and gives the condition under which it holds. Each user makes
    /// the comparison again, so one with several users must not fold its loads in.
    fn test(&mut self, id: Id) -> IntCC {
        let node = &self.graph[id];
        let is_long = node.is_long;
        let [left, right, ..] = node.args;
        let Op::Compare(condition) = node.op else {
            return self.test_lanes(left, node.op == Op::AllLanes);
        };
        let may_read_memory = node.uses == 1;
        let is_load = matches!(self.graph[left].op, Op::Load(..));
        match (condition, self.graph.as_integer(right)) {
            (IntCC::Equal, Some(0)) if !is_load && node.uses == 1 => {
                return self.flags(left).complement();
            }
            (IntCC::NotEqual, Some(0)) if !is_load && node.uses == 1 => return self.flags(left),
            _ => {}
        }
        let source = |this: &mut Self, id| match may_read_memory {
            true => this.scalar_source(id, is_long),
            false => Arg::ReadAnywhere(this.scalar(id), view(is_long)),
        };
        let (codes, args) = match self.immediate(right, is_long) {
            Some(immediate) => ([Cmp_rm32_imm32, Cmp_rm64_imm32], [source(self, left), immediate]),
            None => {
                let left = Arg::Read(self.scalar(left), view(is_long));
                ([Cmp_r32_rm32, Cmp_r64_rm64], [left, source(self, right)])
            }
        };
        self.emit(sized(is_long, codes), &args);
        condition
    }
}

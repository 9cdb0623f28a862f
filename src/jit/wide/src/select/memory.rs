//! Selects addresses, loads, stores and atomic operations.

use cranelift_codegen::ir::Opcode;
use iced_x86::Code::{self, *};
use regalloc2::VReg;

use super::Selector;
use super::scalar::{sized, view};
use crate::graph::{Access, Id, Op};
use crate::machine::{Address, Arg, Base, RAX, SCALAR, View};
use crate::table::Broadcast;

pub(super) const LOAD_VECTOR: [Code; 2] = [VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_zmm_k1z_zmmm512];

impl Selector<'_> {
    pub(super) fn address(&mut self, id: Id, offset: i32) -> Address {
        let (id, offset) = self.without_constant(id, offset, 1);
        let node = &self.graph[id];
        match node.op {
            // A sum from another block stays whole: folding it in would keep both its terms in
            // registers all the way here, in place of one.
            Op::Scalar(Opcode::Iadd)
                if node.is_long && node.block == self.graph[self.root].block =>
            {
                self.indexed(node.args[0], node.args[1], offset, true)
            }
            _ => self.based_on(id, offset),
        }
    }

    pub(super) fn based_on(&mut self, id: Id, offset: i32) -> Address {
        match self.graph[id].op {
            Op::FrameAddress(start) if let Some(offset) = start.checked_add(offset) => {
                Address::new(Base::Frame, offset)
            }
            _ => Address::new(Base::Register(self.scalar(id)), offset),
        }
    }

    /// Moves the constant terms of a 64-bit sum, times `scale`, into the displacement.
    pub(super) fn without_constant(&self, mut id: Id, mut offset: i32, scale: u8) -> (Id, i32) {
        while self.graph[id].op == Op::Scalar(Opcode::Iadd)
            && self.graph[id].is_long
            && let Some(term) = self.graph.as_integer(self.graph[id].args[1])
            && let Ok(term) = i32::try_from(term as i64)
            && let Ok(sum) = i32::try_from(i64::from(offset) + i64::from(term) * i64::from(scale))
        {
            id = self.graph[id].args[0];
            offset = sum;
        }
        (id, offset)
    }

    /// A term as an index and a scale. An address can scale its index by 2, 4 or 8.
    pub(super) fn scaled(&self, id: Id, is_long: bool) -> (Id, u8) {
        let node = &self.graph[id];
        let is_near = node.is_long == is_long && node.block == self.graph[self.root].block;
        match (node.op, self.graph.as_integer(node.args[1])) {
            (Op::Scalar(Opcode::Ishl), Some(count @ 1..=3)) if is_near => {
                (node.args[0], 1 << count)
            }
            _ => (id, 1),
        }
    }

    pub(super) fn is_scaled(&self, id: Id, is_long: bool) -> bool {
        let (_, scale) = self.scaled(id, is_long);
        scale > 1
    }

    pub(super) fn indexed(&mut self, left: Id, right: Id, offset: i32, is_long: bool) -> Address {
        let swaps =
            self.is_scaled(left, is_long) || matches!(self.graph[right].op, Op::FrameAddress(_));
        let (base, index) = if swaps { (right, left) } else { (left, right) };
        let (index, scale) = self.scaled(index, is_long);
        let (base, offset) = self.without_constant(base, offset, 1);
        let (index, offset) = self.without_constant(index, offset, scale);
        Address {
            index: Some((self.scalar(index), View::Qword)),
            scale,
            ..self.based_on(base, offset)
        }
    }

    pub(super) fn load_vector(&mut self, id: Id, access: Access, offset: i32, result: VReg) {
        let [address, second, ..] = self.graph[id].args;
        let source = Arg::Memory(self.address(address, offset));
        let written = Arg::Write(result, self.whole);
        let (codes, args) = match access {
            Access::Bytes => (
                [VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128],
                [written, source, Arg::None, Arg::None],
            ),
            Access::Halves => (
                [VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256],
                [written, source, Arg::None, Arg::None],
            ),
            Access::Piece { bytes, index: 0 } => {
                let (codes, view) = match bytes {
                    16 => ([VEX_Vmovups_xmm_xmmm128, EVEX_Vmovups_xmm_k1z_xmmm128], View::Xmm),
                    _ => ([INVALID, EVEX_Vmovups_ymm_k1z_ymmm256], View::Ymm),
                };
                (codes, [Arg::Write(result, view), source, Arg::None, Arg::None])
            }
            Access::Piece { bytes, index } => {
                let codes = match bytes {
                    16 => [
                        VEX_Vinsertf128_ymm_ymm_xmmm128_imm8,
                        EVEX_Vinsertf32x4_zmm_k1z_zmm_xmmm128_imm8,
                    ],
                    _ => [INVALID, EVEX_Vinsertf64x4_zmm_k1z_zmm_ymmm256_imm8],
                };
                (
                    codes,
                    [written, Arg::Read(self.vector(second), self.whole), source, Arg::Byte(index)],
                )
            }
            Access::Masked => {
                let codes = [VEX_Vmaskmovps_ymm_ymm_m256, LOAD_VECTOR[1]];
                (codes, [written, self.memory_mask(second, true), source, Arg::None])
            }
            _ => (LOAD_VECTOR, [written, source, Arg::None, Arg::None]),
        };
        self.emit(self.for_width(codes), &args);
    }

    fn memory_mask(&mut self, id: Id, zeroes: bool) -> Arg {
        let mask = self.mask(id);
        if self.has_avx512 { Arg::Predicate { mask, zeroes } } else { Arg::Read(mask, View::Ymm) }
    }

    pub(super) fn store(&mut self, id: Id, access: Access, offset: i32) {
        let [address, value, mask, _] = self.graph[id].args;
        let target = Arg::Memory(self.address(address, offset));
        let is_long = access == Access::Long;
        if matches!(access, Access::Word | Access::Long)
            && let Some(immediate) = self.immediate(value, is_long)
        {
            return self
                .emit(sized(is_long, [Mov_rm32_imm32, Mov_rm64_imm32]), &[target, immediate]);
        }
        let mut before = Arg::None;
        let mut after = Arg::None;
        let (codes, view) = match access {
            Access::Byte => ([Mov_rm8_r8; 2], View::Byte),
            Access::Half => ([Mov_rm16_r16; 2], View::Word),
            Access::Word => ([Mov_rm32_r32; 2], View::Dword),
            Access::Long => ([Mov_rm64_r64; 2], View::Qword),
            Access::Vector => ([VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_zmmm512_k1z_zmm], self.whole),
            Access::Bytes => ([INVALID, EVEX_Vpmovdb_xmmm128_k1z_zmm], self.whole),
            Access::Halves => ([INVALID, EVEX_Vpmovdw_ymmm256_k1z_zmm], self.whole),
            Access::Piece { bytes: 8, .. } => ([VEX_Vmovq_xmmm64_xmm, INVALID], View::Xmm),
            Access::Piece { bytes: 16, index: 0 } => {
                ([VEX_Vmovups_xmmm128_xmm, EVEX_Vmovups_xmmm128_k1z_xmm], View::Xmm)
            }
            Access::Piece { index: 0, .. } => ([INVALID, EVEX_Vmovups_ymmm256_k1z_ymm], View::Ymm),
            Access::Piece { bytes, index } => {
                after = Arg::Byte(index);
                let codes = match bytes {
                    16 => {
                        [VEX_Vextractf128_xmmm128_ymm_imm8, EVEX_Vextractf32x4_xmmm128_k1z_zmm_imm8]
                    }
                    _ => [INVALID, EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8],
                };
                (codes, self.whole)
            }
            Access::Masked => {
                before = self.memory_mask(mask, false);
                ([VEX_Vmaskmovps_m256_ymm_ymm, EVEX_Vmovups_zmmm512_k1z_zmm], self.whole)
            }
        };
        let is_vector = matches!(view, View::Xmm | View::Ymm | View::Zmm);
        let value = if is_vector { self.vector(value) } else { self.scalar(value) };
        self.emit(self.for_width(codes), &[target, before, Arg::Read(value, view), after]);
    }

    pub(super) fn prefetch(&mut self, id: Id) {
        let address = Arg::Memory(self.address(self.graph[id].args[0], 0));
        self.emit(Prefetcht0_m8, &[address]);
    }

    pub(super) fn atomic(&mut self, id: Id) {
        let node = &self.graph[id];
        if node.op == Op::Fence {
            // Any locked instruction orders ordinary memory, and costs less than `mfence`.
            let below_frame = Arg::Memory(Address::new(Base::Frame, -8));
            return self.emit(Or_rm32_imm32, &[Arg::Lock, below_frame, Arg::Dword(0)]);
        }
        let is_long = node.is_long;
        let view = view(node.is_long);
        let target = Arg::Memory(self.address(node.args[0], 0));
        let first = self.scalar(node.args[1]);
        let old = self.ask_for(id, SCALAR);
        let (codes, operand) = match node.op {
            Op::AtomicAdd if node.uses == 0 => {
                ([Add_rm32_r32, Add_rm64_r64], Arg::Read(first, view))
            }
            Op::AtomicAdd => ([Xadd_rm32_r32, Xadd_rm64_r64], Arg::Modify(old, first, view)),
            Op::AtomicExchange => ([Xchg_rm32_r32, Xchg_rm64_r64], Arg::Modify(old, first, view)),
            _ => {
                let replacement = Arg::Read(self.scalar(node.args[2]), view);
                let args = [
                    Arg::Lock,
                    target,
                    replacement,
                    Arg::ReadFixed(first, RAX),
                    Arg::WriteFixed(old, RAX),
                ];
                return self.emit(sized(is_long, [Cmpxchg_rm32_r32, Cmpxchg_rm64_r64]), &args);
            }
        };
        self.emit(sized(is_long, codes), &[Arg::Lock, target, operand]);
    }

    /// A constant's place in the pool: as one element if that can be broadcast, or else whole.
    pub(super) fn pooled(&mut self, id: Id, broadcast: Broadcast) -> Address {
        let Op::Constant(index) = self.graph[id].op else {
            unreachable!("only constants are pooled")
        };
        let element = match broadcast {
            Broadcast::Word => self.graph.as_repeated(id).and(self.graph.as_repeated_long(id)),
            Broadcast::Long => self.graph.as_repeated_long(id),
            Broadcast::None => None,
        };
        let graph = self.graph;
        let program = &mut self.program;
        *self.pooled[index as usize][usize::from(element.is_some())].get_or_insert_with(|| {
            match element {
                Some(element) => Address {
                    is_broadcast: true,
                    ..pool_element(&mut program.pool_elements, element)
                },
                None => {
                    let offset = size_of_val(&program.pool_vectors[..]);
                    let address = Address::new(Base::Vectors, offset as i32);
                    program
                        .pool_vectors
                        .extend(&graph.constants[index as usize][..graph.lane_count()]);
                    address
                }
            }
        })
    }
}

pub(super) fn pool_element(pool: &mut Vec<u64>, element: u64) -> Address {
    let offset = size_of_val(&pool[..]);
    pool.push(element);
    Address::new(Base::Elements, offset as i32)
}

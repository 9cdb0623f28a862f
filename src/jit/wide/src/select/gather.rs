//! Selects gathers and scatters.

use iced_x86::Code::*;
use regalloc2::VReg;

use super::Selector;
use crate::graph::{Id, Op};
use crate::machine::{Address, Arg, Base, Kind, MASK, SCALAR, VECTOR, View};
use crate::table::{Simple, Span};

impl Selector<'_> {
    fn indexed_by_lanes(&mut self, base: Id, offsets: Id, view: View) -> Arg {
        let (base, offset) = self.without_constant(base, 0, 1);
        let index = Some((self.vector(offsets), view));
        Arg::Memory(Address { index, ..self.based_on(base, offset) })
    }

    /// On Zen 5 the instruction is microcode that holds up the arithmetic around it, and textured
    /// drawing is about a tenth faster without it. It remains for masked and rare accesses.
    pub(super) fn gather(&mut self, id: Id, pairs: bool, result: VReg) {
        let [base, offsets, mask, _] = self.graph[id].args;
        let is_hot = !self.graph.places[self.graph[id].block as usize].is_cold;

        if is_hot && self.graph.as_repeated(mask) == Some(u32::MAX) {
            return self.gather_by_lane(base, offsets, pairs, result);
        }
        let (codes, span) = match pairs {
            true => ([VEX_Vpgatherdq_ymm_vm32x_ymm, EVEX_Vpgatherdq_zmm_k1_vm32y], Span::Half),
            false => ([VEX_Vpgatherdd_ymm_vm32y_ymm, EVEX_Vpgatherdd_zmm_k1_vm32z], Span::Whole),
        };
        let source = self.indexed_by_lanes(base, offsets, self.view_of(span));
        let mask = match self.graph.as_repeated(mask) {
            Some(u32::MAX) => Arg::None,
            _ => Arg::Read(self.mask(mask), self.mask_view()),
        };
        let spare = self.fresh(if self.has_avx512 { MASK } else { VECTOR });
        let written =
            [Arg::WriteEarly(result, self.whole), Arg::WriteEarly(spare, self.mask_view())];
        self.program
            .push(Kind::Gather(self.for_width(codes)), &[written[0], written[1], source, mask]);
    }

    pub(super) fn scatter(&mut self, id: Id) {
        let [base, offsets, values, mask] = self.graph[id].args;
        let target = self.indexed_by_lanes(base, offsets, View::Zmm);
        let values = Arg::Read(self.vector(values), View::Zmm);
        let mask = Arg::SpentPredicate(self.fresh(MASK), self.mask(mask));
        self.emit(EVEX_Vpscatterdd_vm32z_k1_zmm, &[target, values, mask]);
    }

    /// Passes the offsets through the frame, and loads each element into its place.
    fn gather_by_lane(&mut self, base: Id, offsets: Id, pairs: bool, result: VReg) {
        let space = self.store_offsets(offsets, pairs);
        let (base, displacement) = self.without_constant(base, 0, 1);
        let base = self.based_on(base, displacement);
        let (block_count, per_block) = (self.graph.lane_count() / 4, if pairs { 2 } else { 4 });
        let mut blocks = Vec::new();
        for block in 0..block_count {
            let mut so_far = Arg::None;
            let mut next = VReg::invalid();
            for lane in 0..per_block {
                let index;
                (index, next) = if lane % 2 == 0 {
                    self.two_offsets(space + (block * per_block + lane) as i32 * 4)
                } else {
                    (next, next)
                };
                let source = Arg::Memory(Address { index: Some((index, View::Qword)), ..base });
                let (codes, position) = match (pairs, lane) {
                    (true, 0) => ([VEX_Vmovq_xmm_xmmm64, EVEX_Vmovq_xmm_xmmm64], Arg::None),
                    (true, _) => ([VEX_Vmovhps_xmm_xmm_m64, EVEX_Vmovhps_xmm_xmm_m64], Arg::None),
                    (false, 0) => ([VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32], Arg::None),
                    (false, _) => (
                        [VEX_Vinsertps_xmm_xmm_xmmm32_imm8, EVEX_Vinsertps_xmm_xmm_xmmm32_imm8],
                        Arg::Byte((lane as u8) << 4),
                    ),
                };
                let filled = self.fresh(VECTOR);
                self.emit(
                    self.for_width(codes),
                    &[Arg::Write(filled, View::Xmm), so_far, source, position],
                );
                so_far = Arg::Read(filled, View::Xmm);
                blocks.extend((lane == per_block - 1).then_some(filled));
            }
            if let [.., low, high] = blocks[..]
                && block % 2 == 1
            {
                let both = if self.has_avx512 { self.fresh(VECTOR) } else { result };
                let code = self.for_width([
                    VEX_Vinserti128_ymm_ymm_xmmm128_imm8,
                    EVEX_Vinserti32x4_ymm_k1z_ymm_xmmm128_imm8,
                ]);
                self.emit(
                    code,
                    &[
                        Arg::Write(both, View::Ymm),
                        Arg::Read(low, View::Ymm),
                        Arg::Read(high, View::Xmm),
                        Arg::Byte(1),
                    ],
                );
                blocks.splice(blocks.len() - 2.., [both]);
            }
        }
        if let [low, high] = blocks[..] {
            let args = [
                Arg::Write(result, View::Zmm),
                Arg::Read(low, View::Zmm),
                Arg::Read(high, View::Ymm),
                Arg::Byte(1),
            ];
            self.emit(EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8, &args);
        }
    }

    /// Gives their place in the frame.
    fn store_offsets(&mut self, offsets: Id, pairs: bool) -> i32 {
        let space = *self.offsets_space.get_or_insert_with(|| {
            let start = self.program.frame_bytes.next_multiple_of(64);
            self.program.frame_bytes = start + 64;
            start as i32
        });
        let target = Arg::Memory(Address::new(Base::Frame, space));
        let view = self.view_of(if pairs { Span::Half } else { Span::Whole });
        let code = match view {
            View::Zmm => EVEX_Vmovups_zmmm512_k1z_zmm,
            View::Ymm => self.for_width([VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_ymmm256_k1z_ymm]),
            _ => VEX_Vmovups_xmmm128_xmm,
        };
        if self.graph[offsets].op == Op::Simple(Simple::ExtractHalf, 1) {
            let source = self.read(self.graph[offsets].args[0]);
            self.emit(
                self.for_width(Simple::ExtractHalf.row().codes),
                &[target, source, Arg::Byte(1)],
            );
        } else {
            let source = Arg::Read(self.vector(offsets), view);
            self.emit(code, &[target, source]);
        }
        space
    }

    /// One load serves two lanes, since loads are what a gather runs out of.
    fn two_offsets(&mut self, place: i32) -> (VReg, VReg) {
        let [both, low, high] = [(); 3].map(|()| self.fresh(SCALAR));
        self.emit(
            Mov_r64_rm64,
            &[Arg::Write(both, View::Qword), Arg::Memory(Address::new(Base::Frame, place))],
        );
        self.emit(Movsxd_r64_rm32, &[Arg::Write(low, View::Qword), Arg::Read(both, View::Dword)]);
        self.emit(Sar_rm64_imm8, &[Arg::Modify(high, both, View::Qword), Arg::Byte(32)]);
        (low, high)
    }
}

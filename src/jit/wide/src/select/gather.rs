//! Selects gathers and scatters.

use cranepipe_simd::Width;
use iced_x86::Code::*;
use regalloc2::VReg;
use smallvec::SmallVec;

use super::Selector;
use crate::graph::{Id, Op};
use crate::machine::{Address, Arg, Base, Kind, MASK, SCALAR, VECTOR, View};
use crate::table::{Broadcast, Simple, Span};

/// Past this, gathers use the instruction, which bounds the frame and the code.
const MOST_STORED_OFFSETS: usize = 256;
/// Where the immediate of `vinsertps` names the lane to write.
const INSERTED_LANE_SHIFT: u8 = 4;

impl Selector<'_> {
    fn indexed_by_lanes(&mut self, base: Id, offsets: Id, view: View) -> Arg {
        let (base, offset) = self.without_constant(base, 0, 1);
        let index = Some((self.vector(offsets), view));
        Arg::Memory(Address { index, ..self.based_on(base, offset) })
    }

    pub(super) fn scatter(&mut self, id: Id) {
        let [base, offsets, values, mask] = self.graph[id].args;
        let target = self.indexed_by_lanes(base, offsets, View::Zmm);
        let values = Arg::Read(self.vector(values), View::Zmm);
        let mask = Arg::SpentPredicate(self.fresh(MASK), self.mask(mask));
        self.emit(EVEX_Vpscatterdd_vm32z_k1_zmm, &[target, values, mask]);
    }

    /// On Zen 5 the instruction is microcode that holds up the arithmetic around it, and textured
    /// drawing is faster without it. It remains for masked and rare accesses.
    pub(super) fn gather(&mut self, id: Id, pairs: bool, result: VReg) {
        let [base, offsets, mask, _] = self.graph[id].args;
        let is_unmasked = self.graph.as_repeated(mask) == Some(u32::MAX);
        let is_hot = !self.graph.places[self.graph[id].block as usize].is_cold;
        if is_unmasked
            && is_hot
            && let Some(place) = self.place_of_offsets(offsets)
        {
            return self.gather_by_lane(base, place, pairs, result);
        }
        let (codes, span) = match pairs {
            true => ([VEX_Vpgatherdq_ymm_vm32x_ymm, EVEX_Vpgatherdq_zmm_k1_vm32y], Span::Half),
            false => ([VEX_Vpgatherdd_ymm_vm32y_ymm, EVEX_Vpgatherdd_zmm_k1_vm32z], Span::Whole),
        };
        let source = self.indexed_by_lanes(base, offsets, self.view_of(span));
        let mask =
            if is_unmasked { Arg::None } else { Arg::Read(self.mask(mask), self.mask_view()) };
        let spare = self.fresh(if self.has_avx512 { MASK } else { VECTOR });
        let args = [
            Arg::WriteEarly(result, self.whole),
            Arg::WriteEarly(spare, self.mask_view()),
            source,
            mask,
        ];
        self.program.push(Kind::Gather(self.for_width(codes)), &args);
    }

    /// Has a vector of offsets stored as soon as it is made, so that the store is long done when
    /// its lanes are read back.
    fn place_of_offsets(&mut self, offsets: Id) -> Option<Address> {
        let bytes = self.graph.width.bytes();
        let (offsets, start) = match self.graph[offsets].op {
            Op::Simple(Simple::ExtractHalf, 1) => (self.graph[offsets].args[0], bytes as i32 / 2),
            _ => (offsets, 0),
        };
        if self.graph.as_lanes(offsets).is_some() {
            let pooled = self.pooled(offsets, Broadcast::None);
            return Some(Address::new(pooled.base, pooled.displacement + start));
        }
        if self.stored_offsets.len() >= MOST_STORED_OFFSETS {
            return None;
        }
        // Asking for the register has the offsets computed, and `store_if_offsets` stores them.
        self.vector(offsets);
        let frame_bytes = &mut self.program.frame_bytes;
        let place = *self.stored_offsets.entry(offsets).or_insert_with(|| {
            let place = frame_bytes.next_multiple_of(bytes);
            *frame_bytes = place + bytes;
            place as i32
        });
        Some(Address::new(Base::Frame, place + start))
    }

    /// Stores a vector that has just been made, if a gather will read its lanes from the frame.
    pub(super) fn store_if_offsets(&mut self, id: Id) {
        if let Some(&place) = self.stored_offsets.get(&id) {
            let args = [Arg::Memory(Address::new(Base::Frame, place)), self.read(id)];
            self.emit(
                self.for_width([VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_zmmm512_k1z_zmm]),
                &args,
            );
        }
    }

    fn gather_by_lane(&mut self, base: Id, mut offsets: Address, pairs: bool, result: VReg) {
        let (base, displacement) = self.without_constant(base, 0, 1);
        let base = self.based_on(base, displacement);
        let mut halves = SmallVec::<[VReg; 2]>::new();
        for _ in 0..self.graph.lane_count() / Width::Bits256.lanes() as usize {
            let [low, high] = [(); 2].map(|()| self.gather_128_bits(base, &mut offsets, pairs));
            let both = if self.has_avx512 { self.fresh(VECTOR) } else { result };
            let codes =
                [VEX_Vinserti128_ymm_ymm_xmmm128_imm8, EVEX_Vinserti32x4_ymm_k1z_ymm_xmmm128_imm8];
            let args = [
                Arg::Write(both, View::Ymm),
                Arg::Read(low, View::Ymm),
                Arg::Read(high, View::Xmm),
                Arg::Byte(1),
            ];
            self.emit(self.for_width(codes), &args);
            halves.push(both);
        }
        if let [low, high] = halves[..] {
            let args = [
                Arg::Write(result, View::Zmm),
                Arg::Read(low, View::Zmm),
                Arg::Read(high, View::Ymm),
                Arg::Byte(1),
            ];
            self.emit(EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8, &args);
        }
    }

    fn gather_128_bits(&mut self, base: Address, offsets: &mut Address, pairs: bool) -> VReg {
        let mut filled = VReg::invalid();
        let mut indices = [VReg::invalid(); 2];
        for lane in 0..if pairs { 2 } else { 4 } {
            if lane % 2 == 0 {
                indices = self.next_two_offsets(offsets);
            }
            let source = Arg::Memory(Address {
                index: Some((indices[usize::from(lane % 2)], View::Qword)),
                ..base
            });
            let (codes, position) = match (pairs, lane) {
                (true, 0) => ([VEX_Vmovq_xmm_xmmm64, EVEX_Vmovq_xmm_xmmm64], Arg::None),
                (true, _) => ([VEX_Vmovhps_xmm_xmm_m64, EVEX_Vmovhps_xmm_xmm_m64], Arg::None),
                (false, 0) => ([VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32], Arg::None),
                (false, _) => (
                    [VEX_Vinsertps_xmm_xmm_xmmm32_imm8, EVEX_Vinsertps_xmm_xmm_xmmm32_imm8],
                    Arg::Byte(lane << INSERTED_LANE_SHIFT),
                ),
            };
            let so_far = if lane == 0 { Arg::None } else { Arg::Read(filled, View::Xmm) };
            filled = self.fresh(VECTOR);
            self.emit(
                self.for_width(codes),
                &[Arg::Write(filled, View::Xmm), so_far, source, position],
            );
        }
        filled
    }

    /// One load serves two lanes, since a gather's speed is limited by how many loads it makes.
    fn next_two_offsets(&mut self, offsets: &mut Address) -> [VReg; 2] {
        let [both, low, high] = [(); 3].map(|()| self.fresh(SCALAR));
        self.emit(Mov_r64_rm64, &[Arg::Write(both, View::Qword), Arg::Memory(*offsets)]);
        self.emit(Movsxd_r64_rm32, &[Arg::Write(low, View::Qword), Arg::Read(both, View::Dword)]);
        self.emit(Sar_rm64_imm8, &[Arg::Modify(high, both, View::Qword), Arg::Byte(32)]);
        offsets.displacement += size_of::<[i32; 2]>() as i32;
        [low, high]
    }
}

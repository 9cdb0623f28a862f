//! Selects the instructions that write vector registers.

use iced_x86::Code::{self, *};
use regalloc2::VReg;
use smallvec::SmallVec;

use super::Selector;
use super::memory::LOAD_VECTOR;
use crate::fma::{FMA, form_for};
use crate::graph::{Access, Id, Op};
use crate::machine::{Address, Arg, Kind, VECTOR, View};
use crate::table::{Broadcast, Simple, Span};

/// What AVX-512 does with the lanes that a mask leaves off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Masking {
    None,
    Zero { mask: Id },
    Merge { mask: Id, otherwise: Id },
}

/// How good a source is as the one that an instruction overwrites, from worst to best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Merit {
    /// It would have to be loaded, where it could have been read in place.
    OnlyOneInMemory,
    /// It would have to be copied.
    StillNeeded,
    Dead,
    /// Only one source can be read in place, so another has to be loaded anyway.
    OneOfSeveralInMemory,
    /// It is in the register in which the result is passed round the loop.
    AtDestination,
    /// It holds the lanes that the mask leaves off.
    MergedInto,
}

const BROADCAST: [Code; 2] = [VEX_Vbroadcastss_ymm_m32, EVEX_Vbroadcastss_zmm_k1z_xmmm32];
/// The rank of an operand that is in memory already.
const IN_MEMORY: u32 = u32::MAX;
/// The truth tables of ternary logic's three sources.
const TRUTH_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];

impl Selector<'_> {
    pub(super) fn view_of(&self, span: Span) -> View {
        match span {
            Span::Whole => self.whole,
            Span::Half if self.has_avx512 => View::Ymm,
            _ => View::Xmm,
        }
    }

    /// The address and offset of a load that an instruction can make itself, and whether it is of one
    /// element to be broadcast.
    fn foldable_load(&self, id: Id, broadcast: Broadcast) -> Option<(Id, i32, bool)> {
        let node = &self.graph[id];
        match node.op {
            Op::Load(Access::Vector, offset) if self.can_move_load(id) => {
                Some((node.args[0], offset, false))
            }
            Op::Splat if self.has_avx512 && broadcast == Broadcast::Word && node.uses == 1 => {
                self.movable_word(node.args[0]).map(|(address, offset)| (address, offset, true))
            }
            _ => None,
        }
    }

    fn movable_word(&self, id: Id) -> Option<(Id, i32)> {
        let Op::Load(Access::Word, offset) = self.graph[id].op else { return None };
        self.can_move_load(id).then(|| (self.graph[id].args[0], offset))
    }

    /// How well a value suits the one operand that may be in memory. The older it is, the likelier
    /// it is to have been spilled.
    pub(super) fn memory_rank(&self, id: Id, broadcast: Broadcast) -> u32 {
        let is_constant = matches!(self.graph[id].op, Op::Constant(_));
        if is_constant || self.foldable_load(id, broadcast).is_some() {
            IN_MEMORY
        } else {
            IN_MEMORY - 1 - id.0
        }
    }

    /// An operand that may be in memory.
    pub(super) fn source(&mut self, id: Id, view: View, broadcast: Broadcast) -> Arg {
        if matches!(self.graph[id].op, Op::Constant(_)) {
            return Arg::Memory(
                self.pooled(id, if self.has_avx512 { broadcast } else { Broadcast::None }),
            );
        }
        match self.foldable_load(id, broadcast) {
            Some((address, offset, is_broadcast)) => {
                Arg::Memory(Address { is_broadcast, ..self.address(address, offset) })
            }
            None => Arg::ReadAnywhere(self.vector(id), view),
        }
    }

    pub(super) fn read(&mut self, id: Id) -> Arg {
        Arg::Read(self.vector(id), self.whole)
    }

    fn predicate(&mut self, masking: Masking) -> Arg {
        match masking {
            Masking::None => Arg::None,
            Masking::Zero { mask } => Arg::Predicate { mask: self.mask(mask), zeroes: true },
            Masking::Merge { mask, .. } => Arg::Predicate { mask: self.mask(mask), zeroes: false },
        }
    }

    fn emit_masked(
        &mut self,
        code: Code,
        result: VReg,
        view: View,
        masking: Masking,
        sources: [Arg; 3],
    ) {
        let target = match masking {
            Masking::Merge { otherwise, .. } => {
                Arg::Modify(result, self.overwritten(otherwise), view)
            }
            _ => Arg::Write(result, view),
        };
        let predicate = self.predicate(masking);
        self.emit(code, &[target, sources[0], sources[1], sources[2], predicate]);
    }

    /// Only constants and what [`Self::takes_masking`] accepts may be masked.
    pub(super) fn define_vector(&mut self, id: Id, result: VReg, masking: Masking) {
        let node = &self.graph[id];
        let [first, second, third, _] = node.args;
        match node.op {
            Op::Constant(_) => self.constant(id, result, masking),
            op if op.is_logic() => self.logic(id, result, masking),
            Op::Simple(operation, immediate) => {
                self.simple(operation, node.args(), immediate, result, masking)
            }
            Op::Fma { .. } => self.fma(id, result, masking),
            Op::Select => self.blend(first, second, third, result),
            Op::Splat => self.splat(first, result, masking),
            Op::FirstLane => self.first_lane(first, result),
            Op::PermuteTwo => {
                let sources = [self.read(second), self.source(third, View::Zmm, Broadcast::Word)];
                let indices = Arg::Modify(result, self.vector(first), View::Zmm);
                self.emit(EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32, &[indices, sources[0], sources[1]]);
            }
            Op::CompareFloats { .. } => {
                self.compare(id, false, Arg::Write(result, View::Ymm), Arg::None)
            }
            Op::Load(access, offset) => self.load_vector(id, access, offset, result),
            Op::Gather { pairs } => self.gather(id, pairs, result),
            op => unreachable!("{op:?} gives no vector"),
        }
    }

    fn constant(&mut self, id: Id, result: VReg, masking: Masking) {
        match (self.graph.as_repeated(id), masking) {
            (Some(0), Masking::None) => {
                let code =
                    self.for_width([VEX_Vpxor_xmm_xmm_xmmm128, EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32]);
                self.program.push(Kind::Idiom(code), &[Arg::Write(result, View::Xmm)]);
            }
            _ => {
                let address = self.pooled(id, Broadcast::Word);
                let code =
                    self.for_width(if address.is_broadcast { BROADCAST } else { LOAD_VECTOR });
                let source = Arg::Memory(Address { is_broadcast: false, ..address });
                self.emit_masked(code, result, self.whole, masking, [source, Arg::None, Arg::None]);
            }
        }
    }

    fn simple(
        &mut self,
        operation: Simple,
        args: &[Id],
        immediate: u8,
        result: VReg,
        masking: Masking,
    ) {
        let row = operation.row();
        let mut first = args[0];
        let mut last = args[args.len() - 1];
        if row.is_commutative
            && self.memory_rank(first, row.broadcast) > self.memory_rank(last, row.broadcast)
        {
            std::mem::swap(&mut first, &mut last);
        }
        let first = if args.len() == 2 { self.read(first) } else { Arg::None };
        let last = match row.reads_memory[usize::from(self.has_avx512)] {
            true => self.source(last, self.view_of(row.last_source), row.broadcast),
            false => self.read(last),
        };
        let immediate = if row.has_immediate { Arg::Byte(immediate) } else { Arg::None };
        let code = self.for_width(row.codes);
        let view = self.view_of(row.result);
        self.emit_masked(code, result, view, masking, [first, last, immediate]);
    }

    /// Which of three interchangeable sources to overwrite, to read, and to allow in memory.
    fn arrange(&self, sources: [Id; 3], broadcast: Broadcast, masking: Masking) -> [usize; 3] {
        let ranks = sources.map(|id| self.memory_rank(id, broadcast));
        let in_memory = ranks.iter().filter(|&&rank| rank == IN_MEMORY).count();
        let merit = |&index: &usize| match sources[index] {
            id if matches!(masking, Masking::Merge { otherwise, .. } if otherwise == id) => {
                Merit::MergedInto
            }
            _ if ranks[index] == IN_MEMORY && in_memory > 1 => Merit::OneOfSeveralInMemory,
            _ if ranks[index] == IN_MEMORY => Merit::OnlyOneInMemory,
            id if !self.dies_here(id) => Merit::StillNeeded,
            id if self.destined[self.root.0 as usize] == id => Merit::AtDestination,
            _ => Merit::Dead,
        };
        let target = (0..3).max_by_key(merit).unwrap_or_default();
        let read = (target + 1) % 3;
        let last = (target + 2) % 3;
        if ranks[read] > ranks[last] { [target, last, read] } else { [target, read, last] }
    }

    fn emit_three(
        &mut self,
        code: Code,
        sources: [Id; 3],
        broadcast: Broadcast,
        result: VReg,
        masking: Masking,
        last: Arg,
    ) {
        let target = Arg::Modify(result, self.overwritten(sources[0]), self.whole);
        let args = [
            target,
            self.read(sources[1]),
            self.source(sources[2], self.whole, broadcast),
            last,
            self.predicate(masking),
        ];
        self.emit(code, &args);
    }

    fn fma(&mut self, id: Id, result: VReg, masking: Masking) {
        let Op::Fma { is_double, negates_product, negates_addend } = self.graph[id].op else {
            return;
        };
        let [left, right, addend, _] = self.graph[id].args;
        let sources = [left, right, addend];
        let broadcast = Broadcast::of_float(is_double);
        let order = self.arrange(sources, broadcast, masking);
        const ADDEND: usize = 2;
        let form = form_for(order, ADDEND);
        let family = usize::from(is_double) * 4
            + usize::from(negates_product) * 2
            + usize::from(negates_addend);
        let code = self.for_width(FMA[family][form]);
        self.emit_three(
            code,
            order.map(|index| sources[index]),
            broadcast,
            result,
            masking,
            Arg::None,
        );
    }

    fn logic(&mut self, id: Id, result: VReg, masking: Masking) {
        let [left, right, ..] = self.graph[id].args;
        let operation =
            if let Op::Simple(operation, _) = self.graph[id].op { Some(operation) } else { None };
        if operation == Some(Simple::And) && masking == Masking::None {
            for (mask, value) in [(left, right), (right, left)] {
                if self.lives_in_mask(mask) {
                    return self.masked(value, result, Masking::Zero { mask });
                }
            }
        }
        if self.has_avx512
            && !matches!(masking, Masking::Merge { .. })
            && self.ternary_logic(id, result, masking)
        {
            return;
        }
        let inverse_of = |id| self.graph.as_not(id).filter(|_| !self.lives_in_mask(id));
        match (operation, inverse_of(left), inverse_of(right)) {
            (None, ..) => {
                self.simple(Simple::Xor, &[left, self.graph.all_ones], 0, result, masking)
            }
            (Some(Simple::And), Some(inverse), _) => {
                self.simple(Simple::AndNot, &[inverse, right], 0, result, masking)
            }
            (Some(Simple::And), _, Some(inverse)) => {
                self.simple(Simple::AndNot, &[inverse, left], 0, result, masking)
            }
            (Some(operation), ..) => self.simple(operation, &[left, right], 0, result, masking),
        }
    }

    /// Takes in as much of a tree of logic as has three leaves, if that saves an instruction.
    fn ternary_logic(&mut self, id: Id, result: VReg, masking: Masking) -> bool {
        let graph = self.graph;
        let mut leaves: SmallVec<[Id; 4]> = SmallVec::from_slice(graph[id].args());
        let is_inner = |leaf: Id| {
            graph[leaf].op.is_logic() && self.can_fold(leaf) && !self.lives_in_mask(leaf)
        };
        // The leaves with `inner` replaced by its own operands, if they are still few enough.
        let opened = |leaves: &[Id], inner: Id| {
            let mut more: SmallVec<[Id; 4]> =
                leaves.iter().chain(graph[inner].args()).copied().collect();
            more.retain(|leaf| *leaf != inner);
            more.sort_unstable();
            more.dedup();
            let needs_mask = graph[inner].args().iter().any(|&arg| self.lives_in_mask(arg));
            (more.len() <= TRUTH_TABLES.len() && !needs_mask).then_some(more)
        };
        while let Some(more) =
            leaves.iter().filter(|&&leaf| is_inner(leaf)).find_map(|&leaf| opened(&leaves, leaf))
        {
            leaves = more;
        }
        let &[first, second, third] = leaves.as_slice() else { return false };
        let sources = self
            .arrange([first, second, third], Broadcast::Word, masking)
            .map(|index| leaves[index]);
        let table = Arg::Byte(self.truth_table(id, sources));
        self.emit_three(
            EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8,
            sources,
            Broadcast::Word,
            result,
            masking,
            table,
        );
        true
    }

    fn truth_table(&self, id: Id, sources: [Id; 3]) -> u8 {
        if let Some(position) = sources.iter().position(|&source| source == id) {
            return TRUTH_TABLES[position];
        }
        let arg = |index: usize| self.truth_table(self.graph[id].args[index], sources);
        match self.graph[id].op {
            Op::Simple(Simple::And, _) => arg(0) & arg(1),
            Op::Simple(Simple::Or, _) => arg(0) | arg(1),
            Op::Simple(Simple::Xor, _) => arg(0) ^ arg(1),
            _ => !arg(0),
        }
    }

    /// Whether the instruction that computes a value can apply the mask too.
    fn takes_masking(&self, id: Id, masking: Masking) -> bool {
        let node = &self.graph[id];
        let merges_into =
            if let Masking::Merge { otherwise, .. } = masking { Some(otherwise) } else { None };
        let is_able = match node.op {
            Op::Constant(_) => return true,
            Op::Simple(operation, _) => operation.row().is_maskable,
            Op::Fma { is_double, .. } => {
                !is_double && merges_into.is_none_or(|old| node.args().contains(&old))
            }
            Op::Splat => true,
            _ => false,
        };
        is_able && self.can_fold(id) && !self.lives_in_mask(id)
    }

    fn masked(&mut self, value: Id, result: VReg, masking: Masking) {
        if self.takes_masking(value, masking) {
            return self.define_vector(value, result, masking);
        }
        let source = self.source(value, View::Zmm, Broadcast::None);
        self.emit_masked(
            LOAD_VECTOR[1],
            result,
            View::Zmm,
            masking,
            [source, Arg::None, Arg::None],
        );
    }

    fn blend(&mut self, mask: Id, then: Id, otherwise: Id, result: VReg) {
        let written = Arg::Write(result, self.whole);
        if !self.has_avx512 {
            let args = [
                written,
                self.read(otherwise),
                self.source(then, View::Ymm, Broadcast::None),
                self.read(mask),
            ];
            return self.emit(VEX_Vblendvps_ymm_ymm_ymmm256_ymm, &args);
        }
        if self.graph.as_repeated(otherwise) == Some(0) {
            return self.masked(then, result, Masking::Zero { mask });
        }
        let merge = Masking::Merge { mask, otherwise };
        if self.graph.as_lanes(then).is_none() && self.takes_masking(then, merge) {
            return self.define_vector(then, result, merge);
        }
        let args = [
            written,
            self.read(otherwise),
            self.source(then, View::Zmm, Broadcast::Word),
            self.predicate(merge),
        ];
        self.emit(EVEX_Vpblendmd_zmm_k1z_zmm_zmmm512b32, &args);
    }

    fn splat(&mut self, scalar: Id, result: VReg, masking: Masking) {
        let (code, source) = if let Some((address, offset)) = self.movable_word(scalar) {
            (self.for_width(BROADCAST), Arg::Memory(self.address(address, offset)))
        } else if self.has_avx512 {
            (EVEX_Vpbroadcastd_zmm_k1z_r32, Arg::ReadAnywhere(self.scalar(scalar), View::Dword))
        } else {
            let low = self.fresh(VECTOR);
            self.first_lane(scalar, low);
            (VEX_Vpbroadcastd_ymm_xmmm32, Arg::Read(low, View::Xmm))
        };
        self.emit_masked(code, result, self.whole, masking, [source, Arg::None, Arg::None]);
    }

    fn first_lane(&mut self, scalar: Id, result: VReg) {
        let args = [Arg::Write(result, View::Xmm), self.scalar_source(scalar, false)];
        self.emit(self.for_width([VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32]), &args);
    }
}

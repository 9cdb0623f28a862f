//! Lays out the allocated function: its constants, its frame, its blocks and their jumps.

use std::mem::offset_of;

use cranepipe_abi::Worker;
use cranepipe_simd::Width;
use iced_x86::Code::{self, *};
use iced_x86::{OpKind, Register};
use regalloc2::{Allocation, Block, Edit, Inst, InstOrEdit, Output, PReg, PRegSet};

use crate::encode::{Allocations, Assembler, Physical, instruction, register};
use crate::machine::{
    Arg, CALLEE_SAVED, Kind, MASK, Program, SCALAR, SPILL_BASE, SPILL_SLOT_BYTES, View, span,
};
use crate::order::Origin;
use crate::{Error, MachineCode};

const CACHE_LINE: u32 = 64;
const LOOP_ALIGNMENT: usize = 32;
/// In instructions.
const LONGEST_REPEATED_TEST: usize = 4;
const PAGE: u32 = 4096;
const POINTER_BYTES: u32 = 8;
/// A jump ends in the distance from its own end to its target.
const JUMP_DISTANCE_BYTES: usize = 4;
/// The most that the three instructions in front of a jump table take.
const TABLE_DISPATCH_BYTES: usize = 16;
/// A jump table holds jumps of five bytes, this far apart.
const TABLE_STRIDE: u8 = 8;
/// Instructions that do nothing, by length.
const NO_OPERATIONS: [&[u8]; 9] = [
    &[],
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0],
    &[0x0f, 0x1f, 0x40, 0],
    &[0x0f, 0x1f, 0x44, 0, 0],
    &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
    &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
    &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
];
const STACK_POINTER: Physical = Physical::Register(Register::RSP);
/// Free at entry, since no argument is in them.
const SPARES: [Register; 2] = [Register::RAX, Register::R11];

struct Emitter<'a> {
    program: &'a Program,
    output: &'a Output,
    assembler: Assembler,
    saved: Vec<Register>,
    /// Zero if there is no frame. Its last eight bytes hold the caller's stack pointer.
    frame_bytes: u32,
    is_empty: Vec<bool>,
    /// The end of each jump, and the block that it goes to.
    jumps: Vec<(usize, usize)>,
}

pub(crate) fn emit(
    program: &Program,
    output: &Output,
    mut scratch_bytes: usize,
) -> Result<MachineCode, Error> {
    // Only a guess, which spares the buffer most of its growing.
    let likely_bytes = program.instructions.len() * 8 + 1024;
    let mut assembler = Assembler::new(likely_bytes);
    for word in &program.pool_vectors {
        assembler.bytes(&word.to_le_bytes());
    }
    assembler.elements_start = assembler.position;
    for long in &program.pool_elements {
        assembler.bytes(&long.to_le_bytes());
    }

    let spill_bytes = program.slot_bytes + output.num_spillslots as u32 * SPILL_SLOT_BYTES;
    let mut used = program.frame_bytes.next_multiple_of(CACHE_LINE);
    let mut saved = saved_registers(output);
    let spills_in_scratch = scratch_bytes.next_multiple_of(CACHE_LINE as usize);
    if program.is_huge() {
        assembler.spill_base = register(SPILL_BASE.into(), View::Qword);
        saved.push(assembler.spill_base);
        scratch_bytes = spills_in_scratch + spill_bytes as usize;
    } else {
        assembler.slots_offset = used;
        used += spill_bytes;
    }
    assembler.spill_offset = assembler.slots_offset + program.slot_bytes;
    let has_frame = used > 0 || program.instructions.iter().any(|each| each.kind == Kind::Call);
    let mut emitter = Emitter {
        program,
        output,
        assembler,
        saved,
        frame_bytes: if has_frame {
            (used + POINTER_BYTES).next_multiple_of(CACHE_LINE)
        } else {
            0
        },
        is_empty: (0..program.blocks.len()).map(|block| is_empty(program, output, block)).collect(),
        jumps: Vec::new(),
    };
    emitter.align(CACHE_LINE as usize);
    let entry = emitter.assembler.position;
    emitter.prologue();
    if program.is_huge() {
        emitter.find_spills(spills_in_scratch);
    }
    let starts = emitter.blocks();
    let table_uses = std::mem::take(&mut emitter.assembler.table_uses);
    let mut bytes = emitter.assembler.finish()?;
    for (end, block) in emitter.jumps {
        let distance = starts[block].wrapping_sub(end) as u32;
        bytes[end - JUMP_DISTANCE_BYTES..end].copy_from_slice(&distance.to_le_bytes());
    }
    Ok(MachineCode { bytes, entry, scratch_bytes, table_uses })
}

/// The registers that the function uses and must hand back unchanged.
fn saved_registers(output: &Output) -> Vec<Register> {
    let moved = output.edits.iter().map(|(_, Edit::Move { to, .. })| to);
    let written = output.allocs.iter().chain(moved).filter_map(|allocation| allocation.as_reg());
    let used: PRegSet = written.collect();
    let is_used = |&number: &u8| used.contains(PReg::new(number.into(), SCALAR));
    let saved = CALLEE_SAVED.into_iter().filter(is_used);
    saved.map(|number| register(number.into(), View::Qword)).collect()
}

/// Whether a block is only a jump, so that jumps to it can go straight to its target. One that jumps
/// backwards does not count, or following an endless empty loop would never end.
fn is_empty(program: &Program, output: &Output, block: usize) -> bool {
    let place = &program.places[block];
    let instructions = &program.blocks[block].instructions;
    instructions.len() == 1
        && program.instructions[instructions.start].kind == Kind::Jump
        && (matches!(place.origin, Origin::Edge(_)) || place.successors[0].index() > block)
        && output.block_insts_and_edits(program, Block::new(block)).count() == 1
}

/// The parts of the finished function, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Hot,
    /// The moves of edges, and the ways out of loops, that would part hot blocks from each other.
    Aside,
    Cold,
}

/// Among the blocks that are put at one hot block's place, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Itself,
    EdgeBackwards,
    /// It comes last, so that it falls into the next hot block.
    EdgeOnwards,
}

impl Emitter<'_> {
    /// Where a jump to `block` ends up, past any empty blocks.
    fn resolve(&self, mut block: Block) -> usize {
        while self.is_empty[block.index()] {
            block = self.program.places[block.index()].successors[0];
        }
        block.index()
    }

    /// The order in which the blocks are written.
    fn layout(&self) -> Vec<usize> {
        let places = &self.program.places;
        let mut sort_keys = Vec::with_capacity(places.len());
        let mut next_hot = usize::MAX;
        for (block, place) in places.iter().enumerate().rev() {
            if self.is_empty[block] {
                continue;
            }
            let is_edge = matches!(place.origin, Origin::Edge(_));
            let in_section = |section| (section, block, Rank::Itself);
            let after_source = |rank| (Section::Hot, place.predecessors[0].index(), rank);
            let target = place.successors.first().map(|&target| self.resolve(target));
            let position = match target {
                _ if place.is_cold && block > 0 => in_section(Section::Cold),
                Some(target) if is_edge && target < block => after_source(Rank::EdgeBackwards),
                Some(target) if is_edge && target == next_hot => after_source(Rank::EdgeOnwards),
                _ if is_edge => in_section(Section::Aside),
                Some(target) if place.successors.len() == 1 && target > place.loop_end => {
                    in_section(Section::Aside)
                }
                _ => {
                    next_hot = block;
                    in_section(Section::Hot)
                }
            };
            sort_keys.push((position, block));
        }
        sort_keys.sort_unstable();
        sort_keys.into_iter().map(|(_, block)| block).collect()
    }

    /// Gives the position of each block.
    fn blocks(&mut self) -> Vec<usize> {
        let program = self.program;
        let layout = self.layout();
        let mut starts = vec![0; program.blocks.len()];
        for (position, &block) in layout.iter().enumerate() {
            if program.places[block].is_loop_head && !program.places[block].is_cold {
                self.align(LOOP_ALIGNMENT);
            }
            starts[block] = self.assembler.position;
            self.block(block, layout.get(position + 1).copied());
        }
        starts
    }

    fn block(&mut self, block: usize, next: Option<usize>) {
        for item in self.output.block_insts_and_edits(self.program, Block::new(block)) {
            match item {
                InstOrEdit::Inst(index) => self.instruction(index, block, next),
                InstOrEdit::Edit(&Edit::Move { from, to }) => self.copy(from, to),
            }
        }
    }

    /// Whether a block is only a loop's test, which is cheaper to repeat than to jump back to.
    fn is_short_test(&self, block: usize) -> bool {
        let place = &self.program.places[block];
        let mut items = self.output.block_insts_and_edits(self.program, Block::new(block));
        place.is_loop_head
            && place.destinations.len() == 2
            && items.nth(LONGEST_REPEATED_TEST).is_none()
    }

    fn align(&mut self, alignment: usize) {
        while let missing @ 1.. = self.assembler.position.wrapping_neg() % alignment {
            self.assembler.bytes(NO_OPERATIONS[missing.min(NO_OPERATIONS.len() - 1)]);
        }
    }

    fn saved_stack_pointer(&self) -> Physical {
        Physical::at(Register::RSP, i64::from(self.frame_bytes - POINTER_BYTES))
    }

    fn prologue(&mut self) {
        for &saved in &self.saved {
            self.assembler.put(Push_r64, &[Physical::Register(saved)]);
        }
        if self.frame_bytes == 0 {
            return;
        }
        let [original, limit] = SPARES.map(Physical::Register);
        let saved_stack_pointer = self.saved_stack_pointer();
        let assembler = &mut self.assembler;
        assembler.put(Mov_r64_rm64, &[original, STACK_POINTER]);
        assembler.put(And_rm64_imm32, &[STACK_POINTER, Physical::signed(-i64::from(CACHE_LINE))]);
        if self.frame_bytes >= PAGE {
            // Touching each page in turn cannot step over the guard page.
            let pages = Physical::at(Register::RSP, -i64::from(self.frame_bytes / PAGE * PAGE));
            assembler.put(Lea_r64_m, &[limit, pages]);
            let again = assembler.position;
            assembler.put(Sub_rm64_imm32, &[STACK_POINTER, Physical::signed(PAGE.into())]);
            assembler.put(Mov_rm64_r64, &[Physical::at(Register::RSP, 0), original]);
            assembler.put(Cmp_r64_rm64, &[STACK_POINTER, limit]);
            jump_to(assembler, Jne_rel32_64, again);
        }
        assembler.put(
            Sub_rm64_imm32,
            &[STACK_POINTER, Physical::signed((self.frame_bytes % PAGE).into())],
        );
        assembler.put(Mov_rm64_r64, &[saved_stack_pointer, original]);
    }

    /// The worker is the function's first argument.
    fn find_spills(&mut self, offset_in_scratch: usize) {
        let base = Physical::Register(self.assembler.spill_base);
        let scratch = Physical::at(Register::RDI, offset_of!(Worker, scratch) as i64);
        self.assembler.put(
            Mov_r64_imm64,
            &[base, Physical::Immediate(OpKind::Immediate64, offset_in_scratch as u64)],
        );
        self.assembler.put(Add_r64_rm64, &[base, scratch]);
    }

    fn epilogue(&mut self) {
        if self.frame_bytes > 0 {
            self.assembler.put(Mov_r64_rm64, &[STACK_POINTER, self.saved_stack_pointer()]);
        }
        for &saved in self.saved.iter().rev() {
            self.assembler.put(Pop_r64, &[Physical::Register(saved)]);
        }
        self.assembler.put(VEX_Vzeroupper, &[]);
        self.assembler.put(Retnq, &[]);
    }

    fn jump(&mut self, code: Code, target: usize) {
        jump_to(&mut self.assembler, code, 0);
        self.jumps.push((self.assembler.position, target));
    }

    fn copy(&mut self, from: Allocation, to: Allocation) {
        let class = from.as_reg().or(to.as_reg()).expect("no move is between two slots").class();
        let (view, codes) = match class {
            SCALAR => (View::Qword, [Mov_r64_rm64, Mov_rm64_r64]),
            MASK => (View::K, [VEX_Kmovw_kr_km16, VEX_Kmovw_m16_kr]),
            _ if self.program.width == Width::Bits512 => {
                (View::Zmm, [EVEX_Vmovaps_zmm_k1z_zmmm512, EVEX_Vmovaps_zmmm512_k1z_zmm])
            }
            _ => (View::Ymm, [VEX_Vmovaps_ymm_ymmm256, VEX_Vmovaps_ymmm256_ymm]),
        };
        let operands = [to, from].map(|allocation| self.assembler.locate(allocation, view));
        self.assembler.put(codes[usize::from(to.is_stack())], &operands);
    }

    fn instruction(&mut self, index: Inst, block: usize, next: Option<usize>) {
        let program = self.program;
        let place = &self.program.places[block];
        let instruction = &program.instructions[index.index()];
        let args = &program.args[span(&instruction.args)];
        let mut allocations = Allocations(self.output.inst_allocs(index));
        let continues_at = match instruction.kind {
            Kind::Entry => return,
            Kind::Plain(code) => return self.assembler.put_allocated(code, args, allocations),
            Kind::Idiom(code) => {
                return self
                    .assembler
                    .put(code, &[Physical::Register(allocations.register(View::Xmm)); 3]);
            }
            Kind::Gather(code) => return self.gather(code, args, allocations),
            Kind::Call => {
                self.assembler.put(VEX_Vzeroupper, &[]);
                return self.assembler.put_allocated(Call_rm64, args, allocations);
            }
            Kind::Return => return self.epilogue(),
            Kind::BranchTable => return self.jump_table(block, allocations),
            Kind::Jump => self.resolve(place.destinations[0]),
            Kind::Branch(if_so, if_not) => self.branch(block, next, [if_so, if_not]),
        };
        if next == Some(continues_at) {
            return;
        }
        if continues_at < block && self.is_short_test(continues_at) && !self.is_short_test(block) {
            self.block(continues_at, next);
        } else {
            self.jump(Jmp_rel32_64, continues_at);
        }
    }

    /// Writes the conditional jump to one side, and gives the other side, at which the block goes on.
    fn branch(&mut self, block: usize, next: Option<usize>, [if_so, if_not]: [Code; 2]) -> usize {
        let places = &self.program.places;
        let [then, otherwise] = [0, 1].map(|side| self.resolve(places[block].destinations[side]));
        let rarity = |block: usize| (places[block].is_cold, block);
        let then_is_likelier = rarity(then) < rarity(otherwise);
        let likelier = if then_is_likelier { then } else { otherwise };
        // If neither side comes next, the likelier takes the conditional jump, which spares it a
        // second one. But a short test is copied in here instead, and then needs no jump at all.
        let goes_on_to_likelier = self.is_short_test(likelier) && !self.is_short_test(block);
        let goes_on_to_then = then_is_likelier == goes_on_to_likelier;
        if next == Some(then) || (next != Some(otherwise) && goes_on_to_then) {
            self.jump(if_not, otherwise);
            then
        } else {
            self.jump(if_so, then);
            otherwise
        }
    }

    /// A gather merges into its result and clears its mask, so it gets a zeroed result, which waits
    /// for no earlier instruction, and a copy of the mask.
    fn gather(&mut self, code: Code, args: &[Arg], mut allocations: Allocations<'_>) {
        let &[
            Arg::WriteEarly(_, view),
            Arg::WriteEarly(_, mask_view),
            Arg::Memory(address),
            ref mask @ ..,
        ] = args
        else {
            unreachable!("a gather has two results and an address")
        };
        let result = allocations.take();
        let spare = allocations.register(mask_view);
        let assembler = &mut self.assembler;
        let own_mask = Physical::Register(spare);
        let source = assembler.memory(address, &mut allocations);
        let mask = mask.first().map(|_| Physical::Register(allocations.register(mask_view)));
        let [low, result] = [View::Xmm, view].map(|view| assembler.locate(result, view));
        if mask_view == View::K {
            let scratch = Physical::Register(Register::K0);
            assembler.put(EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32, &[low; 3]);
            match mask {
                Some(mask) => assembler.put(VEX_Kmovw_kr_km16, &[own_mask, mask]),
                None => assembler.put(VEX_Kxnorw_kr_kr_kr, &[own_mask, scratch, scratch]),
            }
            let mut gather = instruction(code, &[result, source]);
            gather.set_op_mask(spare);
            assembler.encode(&gather);
        } else {
            assembler.put(VEX_Vpxor_xmm_xmm_xmmm128, &[low; 3]);
            match mask {
                Some(mask) => assembler.put(VEX_Vmovaps_ymm_ymmm256, &[own_mask, mask]),
                None => assembler.put(VEX_Vpcmpeqd_ymm_ymm_ymmm256, &[own_mask; 3]),
            }
            assembler.put(code, &[result, source, own_mask]);
        }
    }

    fn jump_table(&mut self, block: usize, mut allocations: Allocations<'_>) {
        let base = allocations.register(View::Qword);
        let index = allocations.register(View::Qword);
        let spare = Physical::Register(base);
        let table =
            (self.assembler.position + TABLE_DISPATCH_BYTES).next_multiple_of(TABLE_STRIDE.into());
        self.assembler.put(Lea_r64_m, &[spare, Physical::at(Register::RIP, table as i64)]);
        self.assembler.put(
            Lea_r64_m,
            &[spare, Physical::Memory { base, index, scale: TABLE_STRIDE, displacement: 0 }],
        );
        self.assembler.put(Jmp_rm64, &[spare]);
        while self.assembler.position < table {
            self.assembler.bytes(NO_OPERATIONS[1]);
        }
        // Cranelift lists the default first.
        let (default, cases) = self.program.places[block].destinations.split_at(1);
        for &target in cases.iter().chain(default) {
            self.jump(Jmp_rel32_64, self.resolve(target));
            self.align(TABLE_STRIDE.into());
        }
    }
}

fn jump_to(assembler: &mut Assembler, code: Code, position: usize) {
    let mut jump = instruction(code, &[]);
    jump.set_op0_kind(OpKind::NearBranch64);
    jump.set_near_branch64(position as u64);
    assembler.encode(&jump);
}

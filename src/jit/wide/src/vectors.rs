//! Gives vectors their real registers with AVX2, and leaves only scalars to regalloc2.
//!
//! A shader has far more vectors alive than the sixteen registers hold. regalloc2 then spills a value
//! for its whole life, even between two neighbouring instructions, which puts memory on the longest
//! chain of dependencies. This walks each block once and gives up the register whose value is needed
//! last, after Braun and Hack's "Register Spilling and Live-Range Splitting for SSA-Form Programs".

mod edges;
mod liveness;
mod slots;
mod sources;

use iced_x86::Code::{VEX_Vmovaps_ymm_ymmm256, VEX_Vmovaps_ymmm256_ymm};
use regalloc2::{OperandKind, VReg};
use smallvec::SmallVec;

use crate::machine::{Address, Arg, Base, Instruction, Kind, Program, VECTOR, View, span};
use liveness::{Liveness, NEVER};
use slots::Slots;

const REGISTERS: usize = 16;

/// A bit for each register.
type RegisterSet = u16;
type Args = SmallVec<[Arg; 6]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Held {
    value: VReg,
    /// Whether its slot holds it too, so that giving up the register takes no store.
    is_saved: bool,
}

/// What each register holds. Every other live value is in its slot.
#[derive(Clone, Copy, Default)]
struct File([Option<Held>; REGISTERS]);

impl File {
    fn find(&self, value: VReg) -> Option<usize> {
        self.0.iter().position(|held| held.is_some_and(|held| held.value == value))
    }

    fn is_saved(&self, value: VReg) -> bool {
        self.0.iter().flatten().all(|held| held.value != value || held.is_saved)
    }

    fn set_of(&self, is_member: impl Fn(Option<Held>) -> bool) -> RegisterSet {
        (0..REGISTERS)
            .map(|register| RegisterSet::from(is_member(self.0[register])) << register)
            .sum()
    }

    fn free(&self) -> RegisterSet {
        self.set_of(|held| held.is_none())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Location {
    Register(usize),
    /// Numbered by [`Slots`].
    Slot(u32),
}

/// Once vectors are assigned, the number of a virtual register is that of the real one.
fn real(register: usize) -> VReg {
    VReg::new(register, VECTOR)
}

fn in_slot(slot: u32) -> Arg {
    Arg::Memory(Address::new(Base::Slots, slot as i32))
}

fn is_vector(value: VReg) -> bool {
    value.class() == VECTOR
}

fn lowest(set: RegisterSet) -> Option<usize> {
    (set != 0).then(|| set.trailing_zeros() as usize)
}

struct Assigner<'a> {
    source: &'a Program,
    liveness: &'a Liveness,
    slots: Slots,
    /// The instructions so far, without the jumps that end blocks.
    output: Program,
    file: File,
    /// For each value, the position of its next use.
    next_use: Vec<u32>,
    /// For each slot, the register that one of its values had last. Using it again saves a move.
    hints: Vec<RegisterSet>,
    /// The registers in which the current loop carries values, which other values had better avoid.
    carriers: RegisterSet,
    at_entry: Vec<File>,
    at_exit: Vec<File>,
}

pub(crate) fn assign(mut source: Program) -> Program {
    let liveness = Liveness::of(&source);
    let slots = Slots::of(&source, &liveness);
    let mut assigner = Assigner {
        source: &source,
        liveness: &liveness,
        output: source.without_code(),
        file: File::default(),
        next_use: vec![NEVER; source.register_count],
        hints: vec![0; slots.count()],
        slots,
        carriers: 0,
        at_entry: Vec::with_capacity(source.blocks.len()),
        at_exit: Vec::with_capacity(source.blocks.len()),
    };
    let bodies: Vec<_> = (0..source.blocks.len()).map(|block| assigner.block(block)).collect();
    // What a jump has to move is known only once its target has chosen its registers.
    let mut unordered = Vec::new();
    for (block, body) in bodies.into_iter().enumerate() {
        let start = assigner.output.instructions.len();
        assigner.finish_block(block);
        unordered.push([body, start..assigner.output.instructions.len()]);
    }
    let Assigner { mut output, slots, .. } = assigner;
    let written = std::mem::take(&mut output.instructions);
    for (block, ranges) in source.blocks.iter().zip(unordered) {
        let start = output.instructions.len();
        output.instructions.extend(ranges.into_iter().flat_map(|range| written[range].to_vec()));
        output.push_block(start, &source, block);
    }
    slots.place(&mut output);
    output.places = std::mem::take(&mut source.places);
    output.pool_vectors = source.pool_vectors;
    output.pool_elements = source.pool_elements;
    output
}

impl Assigner<'_> {
    /// Gives the range of the instructions that it wrote.
    fn block(&mut self, block: usize) -> std::ops::Range<usize> {
        let source = self.source;
        self.file = self.choose_entry(block);
        self.at_entry.push(self.file);
        let head = source.places[block].loop_head;
        let carried = source.parameters(head);
        self.carriers = self.at_entry[head]
            .set_of(|held| held.is_some_and(|held| carried.contains(&held.value)));
        let instructions = source.blocks[block].instructions.clone();
        for &(value, distance) in &self.liveness.at_entry[block] {
            self.next_use[value.vreg()] = instructions.start as u32 + distance;
        }
        let start = self.output.instructions.len();
        for index in instructions.start..instructions.end - 1 {
            self.instruction(index);
        }
        self.at_exit.push(self.file);
        start..self.output.instructions.len()
    }

    /// Writes the instruction that ends a block, which names no vector.
    fn finish_block(&mut self, block: usize) {
        let last = &self.source.instructions[self.source.blocks[block].instructions.end - 1];
        if last.kind == Kind::Jump {
            self.move_to_successor(block);
        }
        self.output.push(last.kind, &self.source.args[span(&last.args)]);
    }

    fn instruction(&mut self, index: usize) {
        let source = self.source;
        let Instruction { mut kind, args, operands } = source.instructions[index].clone();
        let mut args = Args::from_slice(&source.args[span(&args)]);
        let vectors =
            || span(&operands).filter(|&operand| is_vector(source.operands[operand].vreg()));
        let mut read = SmallVec::<[VReg; 4]>::new();
        for operand in vectors() {
            let value = source.operands[operand].vreg();
            self.next_use[value.vreg()] = self.liveness.next_use[operand];
            if source.operands[operand].kind() == OperandKind::Use {
                read.push(value);
            }
        }
        if kind == Kind::Call {
            (0..REGISTERS).for_each(|register| self.evict(register));
        }
        if vectors().next().is_some() {
            kind = self.arrange_sources(kind, &mut args);
            let busy = self.assign_sources(&mut args, &read, index);
            self.assign_results(&mut args, busy, index);
        }
        self.output.push(kind, &args);
        self.release_dead();
    }

    fn dies(&self, value: VReg) -> bool {
        self.next_use[value.vreg()] == NEVER
    }

    fn release_dead(&mut self) {
        for register in 0..REGISTERS {
            if self.file.0[register].is_some_and(|held| self.dies(held.value)) {
                self.file.0[register] = None;
            }
        }
    }

    /// Gives the registers that the instruction reads.
    fn assign_sources(&mut self, args: &mut [Arg], read: &[VReg], now: usize) -> RegisterSet {
        let mut busy = self.file.set_of(|held| held.is_some_and(|held| read.contains(&held.value)));
        for arg in args.iter_mut() {
            if let Arg::Read(value, _) | Arg::Memory(Address { index: Some((value, _)), .. }) = arg
                && is_vector(*value)
            {
                let register = self.load(*value, busy, now);
                busy |= 1 << register;
                *value = real(register);
            }
        }
        for arg in args {
            if let Arg::ReadAnywhere(value, view) = *arg
                && is_vector(value)
            {
                *arg = match self.location(&self.file, value) {
                    Location::Register(register) => Arg::Read(real(register), view),
                    Location::Slot(slot) => in_slot(slot),
                };
            }
        }
        busy
    }

    fn assign_results(&mut self, args: &mut [Arg], mut busy: RegisterSet, now: usize) {
        for arg in args {
            match *arg {
                Arg::Write(value, view) if is_vector(value) => {
                    // The sources are read first, so any of their registers will do.
                    self.release_dead();
                    let register = self.make_room(value, 0, now);
                    self.hold(register, value, false);
                    *arg = Arg::Write(real(register), view);
                }
                Arg::WriteEarly(value, view) if is_vector(value) => {
                    let register = self.make_room(value, busy, now);
                    self.hold(register, value, false);
                    busy |= 1 << register;
                    *arg = Arg::WriteEarly(real(register), view);
                }
                Arg::Modify(new, old, view) if is_vector(new) => {
                    let from = self.location(&self.file, old);
                    let register = match from {
                        Location::Register(own) if self.dies(old) => own,
                        Location::Register(own) => self.make_room(new, busy & !(1 << own), now),
                        Location::Slot(_) => self.make_room(new, busy, now),
                    };
                    self.copy(from, Location::Register(register));
                    self.hold(register, new, false);
                    *arg = Arg::Write(real(register), view);
                }
                _ => {}
            }
        }
    }

    fn location(&self, file: &File, value: VReg) -> Location {
        file.find(value).map_or(Location::Slot(self.slots.of_value(value)), Location::Register)
    }

    fn hold(&mut self, register: usize, value: VReg, is_saved: bool) {
        self.file.0[register] = Some(Held { value, is_saved });
        self.hints[self.slots.of_value(value) as usize] = 1 << register;
    }

    fn load(&mut self, value: VReg, busy: RegisterSet, now: usize) -> usize {
        match self.location(&self.file, value) {
            Location::Register(register) => register,
            slot => {
                let register = self.make_room(value, busy, now);
                self.copy(slot, Location::Register(register));
                self.hold(register, value, true);
                register
            }
        }
    }

    /// An empty register for `value`, which is not among `busy`.
    fn make_room(&mut self, value: VReg, busy: RegisterSet, now: usize) -> usize {
        let free = self.file.free() & !busy;
        let hint = self.hints[self.slots.of_value(value) as usize];
        if let Some(register) =
            [free & hint, free & !self.carriers, free].into_iter().find_map(lowest)
        {
            return register;
        }
        // A saved value costs a load to give up, and any other a store as well.
        let idleness = |&register: &usize| {
            self.file.0[register].map(|held| {
                u64::from(self.next_use[held.value.vreg()] - now as u32) << u32::from(held.is_saved)
            })
        };
        let candidates = (0..REGISTERS).filter(|register| busy >> register & 1 == 0);
        let victim = candidates.max_by_key(idleness).expect("no instruction names every register");
        self.evict(victim);
        victim
    }

    fn evict(&mut self, register: usize) {
        if let Some(Held { value, is_saved: false }) = self.file.0[register].take() {
            self.copy(Location::Register(register), Location::Slot(self.slots.of_value(value)));
        }
    }

    /// At most one of the two is a slot.
    fn copy(&mut self, from: Location, to: Location) {
        let source = match from {
            _ if from == to => return,
            Location::Register(register) => Arg::Read(real(register), View::Ymm),
            Location::Slot(slot) => in_slot(slot),
        };
        let (code, target) = match to {
            Location::Register(register) => {
                (VEX_Vmovaps_ymm_ymmm256, Arg::Write(real(register), View::Ymm))
            }
            Location::Slot(slot) => (VEX_Vmovaps_ymmm256_ymm, in_slot(slot)),
        };
        self.output.push(Kind::Plain(code), &[target, source]);
    }
}

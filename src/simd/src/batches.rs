//! Runs a workgroup's batches in turn on one thread, and lays out the scratch memory that they use.
//!
//! At a barrier a batch notes where to resume, and the next batch goes on from its own note. A value
//! that is needed after a barrier is stored in the batch's frame where it is defined and loaded where
//! it is next used, so a barrier itself saves only the masks of divergent control flow around it.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, InstructionData, JumpTableData, Opcode, types};
use cranepipe_abi::{SCRATCH_ALIGNMENT, Worker};
use cranepipe_ir::{Block, Function, Node, PrivateArray, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::analysis::{Analysis, Shape};
use crate::emit::{Emitter, Pointer, Registers};
use crate::lower::Lowering;
use crate::memory::PrivateMemory;
use crate::value::Lanes;

/// A frame starts with where its batch resumes, the batch's index, and the address of the next frame.
const RESUME: u32 = 0;
const INDEX: u32 = 4;
const NEXT: u32 = 8;
const HEADER_BYTES: usize = 16;
/// A resume point that is past the end of the table, so that the batch's turn is skipped.
const FINISHED: u32 = u32::MAX;
/// Every scalar in a frame gets room for the widest.
const SCALAR_BYTES: usize = 8;

/// The worker's scratch is a frame for code outside barriers' reach, and then one for each batch of a
/// workgroup with barriers. Every frame has the private arrays at the same offsets. The first also holds the
/// parked values that no barrier interrupts, which one batch is done with before the next begins.
pub struct Scratch {
    pub bytes: usize,
    base: ir::Value,
    array_offsets: Vec<usize>,
    arrays_end: usize,
    /// Where in the first frame each parked value's registers start.
    parking: FxHashMap<Value, u32>,
    first_frame_bytes: usize,
    turns: Option<Turns>,
}

/// The batches that are taking turns.
struct Turns {
    /// The address of the current batch's frame.
    frame: ir::Value,
    frame_bytes: usize,
    /// Where the next scalar goes, if the last cache line that was given to scalars has room.
    next_scalar: usize,
    /// Where in the frame each saved value's registers are.
    homes: FxHashMap<Value, Vec<u32>>,
    /// The length of the history when the batches began. What is older survives a barrier.
    history_mark: usize,
    /// Takes the frame of the batch whose turn is next.
    dispatch: ir::Block,
    resume_points: Vec<ir::Block>,
}

impl Scratch {
    pub fn new(
        emitter: &Emitter<'_>,
        function: &Function,
        analysis: &Analysis,
        worker: ir::Value,
    ) -> Self {
        let mut end = SCRATCH_ALIGNMENT;
        let mut array_offsets = Vec::new();
        for &words in &function.private_arrays {
            array_offsets.push(end);
            end += PrivateMemory::bytes(words, emitter.target.lanes)
                .next_multiple_of(SCRATCH_ALIGNMENT);
        }
        let arrays_end = end;
        let mut parking = FxHashMap::default();
        for &value in analysis.parked().iter().filter(|&&value| !analysis.crosses_barrier(value)) {
            let registers = emitter.carrier_types(function.type_of(value), analysis.shape(value));
            let bytes: usize = registers.map(|ty| ty.bytes() as usize).sum();
            end = end.next_multiple_of(bytes.next_power_of_two().min(SCRATCH_ALIGNMENT));
            parking.insert(value, end as u32);
            end += bytes;
        }
        let first_frame_bytes = end.next_multiple_of(SCRATCH_ALIGNMENT);
        Self {
            bytes: if array_offsets.is_empty() && parking.is_empty() {
                0
            } else {
                first_frame_bytes
            },
            base: emitter
                .load(types::I64, Pointer::to(worker).plus(offset_of!(Worker, scratch) as u32)),
            array_offsets,
            arrays_end,
            parking,
            first_frame_bytes,
            turns: None,
        }
    }
}

impl Turns {
    /// Finds room in the frame for a register of this type.
    fn reserve(&mut self, ty: ir::Type) -> u32 {
        if !ty.is_vector() && !self.next_scalar.is_multiple_of(SCRATCH_ALIGNMENT) {
            let offset = self.next_scalar;
            self.next_scalar += SCALAR_BYTES;
            return offset as u32;
        }
        let bytes = if ty.is_vector() { ty.bytes() as usize } else { SCRATCH_ALIGNMENT };
        let offset = self.frame_bytes.next_multiple_of(bytes);
        self.frame_bytes = offset + bytes;
        if !ty.is_vector() {
            self.next_scalar = offset + SCALAR_BYTES;
        }
        offset as u32
    }

    fn at(&self, offset: u32) -> Pointer {
        Pointer::to(self.frame).plus(offset)
    }
}

impl<'a, 'f> Lowering<'a, 'f> {
    pub fn private_array(&self, array: PrivateArray) -> PrivateMemory<'a, 'f> {
        let frame = self.scratch.turns.as_ref().map_or(self.scratch.base, |turns| turns.frame);
        let offset = self.scratch.array_offsets[array.index()];
        let start = self.emitter.scalar_with(Opcode::Iadd, frame, offset as u64);
        PrivateMemory {
            emitter: self.emitter,
            start,
            words: self.function.private_arrays[array.index()],
        }
    }

    /// Where the registers of a parked value are, one after another.
    fn parking_places(&self, value: Value) -> Option<Vec<Pointer>> {
        let mut offset = *self.scratch.parking.get(&value)?;
        let mut places = Vec::new();
        for ty in
            self.emitter.carrier_types(self.function.type_of(value), self.analysis.shape(value))
        {
            places.push(Pointer::to(self.scratch.base).plus(offset));
            offset += ty.bytes();
        }
        Some(places)
    }

    /// Stores a value that is parked or crosses a barrier.
    pub fn save(&mut self, value: Value, lanes: &Lanes) {
        let mut registers = Registers::new();
        self.emitter.carry(lanes, lanes.shape, &mut registers);
        if let Some(places) = self.parking_places(value) {
            for (register, place) in registers.into_iter().zip(places) {
                self.emitter.store(register, place);
            }
            return;
        }
        let turns = self.scratch.turns.as_mut().expect("only a value in batches crosses a barrier");
        let mut store = |register| {
            let offset = turns.reserve(self.emitter.type_of(register));
            self.emitter.store(register, turns.at(offset));
            offset
        };
        let offsets = registers.into_iter().map(&mut store).collect();
        turns.homes.insert(value, offsets);
    }

    pub fn restore(&self, value: Value) -> Lanes {
        let emitter = self.emitter;
        let places = self.parking_places(value).unwrap_or_else(|| {
            let turns = self.scratch.turns.as_ref().expect("a value is defined before its use");
            turns.homes[&value].iter().map(|&offset| turns.at(offset)).collect()
        });
        let ty = self.function.type_of(value);
        let shape = self.analysis.shape(value);
        let load = |(register_type, place): (ir::Type, Pointer)| {
            let register = emitter.load(register_type, place);
            if ty == Type::Bool && register_type.is_vector() {
                emitter.is_set(register)
            } else {
                register
            }
        };
        emitter.receive(ty, shape, &mut emitter.carrier_types(ty, shape).zip(places).map(load))
    }

    /// Forgets the batch's values where control may have come through a barrier.
    pub fn cut_stretch(&mut self, has_barrier: bool) {
        if let Some(turns) = self.scratch.turns.as_ref().filter(|_| has_barrier) {
            self.forget_since(turns.history_mark);
        }
    }

    pub fn barrier(&mut self) {
        let emitter = self.emitter;
        let Some(turns) = &mut self.scratch.turns else { return };
        // A constant is written again after the barrier, and needs no saving.
        let saved = |register: &&mut ir::Value| emitter.word_of(**register).is_none();
        let mut homes = Vec::new();
        for register in self.control.iter_mut().filter(saved) {
            let offset = turns.reserve(emitter.target.width.words());
            emitter.store(*register, turns.at(offset));
            homes.push((register, offset));
        }
        emitter.store(emitter.word(turns.resume_points.len() as u32), turns.at(RESUME));
        emitter.jump(turns.dispatch, &[emitter.load(types::I64, turns.at(NEXT))]);

        let resume = emitter.block([]);
        turns.resume_points.push(resume);
        emitter.enter(resume);
        for (register, offset) in homes {
            *register = emitter.load(emitter.target.width.words(), turns.at(offset));
        }
        // The dispatcher jumps straight here, past the instructions that made the constants.
        for register in &mut self.control {
            if let Some(word) = emitter.word_of(*register) {
                *register = emitter.vector(word);
            }
        }
        self.cut_stretch(true);
    }

    pub fn batches(&mut self, node: &Node, count: u32, index: Value, body: &Block) {
        let emitter = self.emitter;
        let mask = self.mask();
        let mark = self.history.len();
        let run = |lowering: &mut Self, batch: ir::Value| {
            lowering.define(index, emitter.uniform(Type::I32, Shape::VARYING, batch));
            if lowering.block(body).is_none() {
                emitter.enter(emitter.block([]));
            }
        };
        match count {
            0 => {}
            1 => run(self, emitter.word(0)),
            _ if self.analysis.has_barrier(node) => self.take_turns(count, run),
            _ => {
                emitter.repeat(&[emitter.word(0)], |batch| {
                    run(self, batch[0]);
                    let next = emitter.scalar_with(Opcode::Iadd, batch[0], 1);
                    (
                        emitter.compare_with(IntCC::UnsignedLessThan, next, count.into()),
                        smallvec![next],
                    )
                });
            }
        }
        self.forget_since(mark);
        self.set_mask(&mask);
    }

    fn take_turns(&mut self, count: u32, run: impl FnOnce(&mut Self, ir::Value)) {
        let emitter = self.emitter;
        let control = std::mem::replace(&mut self.control, emitter.all_on().into_vec());
        let frames = std::mem::take(&mut self.frames);
        let first = emitter.scalar_with(
            Opcode::Iadd,
            self.scratch.base,
            self.scratch.first_frame_bytes as u64,
        );
        // The frame's size is known only once the body has been lowered.
        let frame_bytes = emitter.integer(types::I64, 1);
        let unfinished = Pointer::to(self.scratch.base);
        emitter.store(emitter.word(count), unfinished);
        // Link the frames into a ring, with every batch at its start.
        emitter.repeat(&[emitter.word(0), first], |state| {
            let frame = Pointer::to(state[1]);
            let index = emitter.scalar_with(Opcode::Iadd, state[0], 1);
            let is_last = || emitter.compare_with(IntCC::Equal, index, count.into());
            let next = emitter.choose(
                is_last(),
                first,
                emitter.binary(Opcode::Iadd, frame.address, frame_bytes),
            );
            emitter.store(emitter.word(0), frame.plus(RESUME));
            emitter.store(state[0], frame.plus(INDEX));
            emitter.store(next, frame.plus(NEXT));
            (emitter.compare_with(IntCC::NotEqual, index, count.into()), smallvec![index, next])
        });
        let dispatch = emitter.block([types::I64]);
        let start = emitter.block([]);
        let skip = emitter.block([]);
        let end = emitter.block([]);
        emitter.jump(dispatch, &[first]);

        // Every path to a resume point goes through the dispatcher, so its parameter is the frame throughout.
        let frame = emitter.with(|builder| builder.block_params(dispatch)[0]);
        self.scratch.turns = Some(Turns {
            frame,
            frame_bytes: self.scratch.arrays_end,
            next_scalar: HEADER_BYTES,
            homes: FxHashMap::default(),
            history_mark: self.history.len(),
            dispatch,
            resume_points: vec![start],
        });
        emitter.enter(start);
        let frame = Pointer::to(frame);
        run(self, emitter.load(types::I32, frame.plus(INDEX)));
        emitter.store(emitter.word(FINISHED), frame.plus(RESUME));
        let left = emitter.scalar_with(Opcode::Isub, emitter.load(types::I32, unfinished), 1);
        emitter.store(left, unfinished);
        emitter.branch(emitter.compare_with(IntCC::NotEqual, left, 0), (skip, &[]), (end, &[]));
        emitter.enter(skip);
        emitter.jump(dispatch, &[emitter.load(types::I64, frame.plus(NEXT))]);

        let turns = self.scratch.turns.take().expect("it was set above");
        emitter.enter(dispatch);
        let resume = emitter.load(types::I32, frame.plus(RESUME));
        // An odd number of cache lines keeps the frames' hot words out of one cache set.
        let bytes = (turns.frame_bytes.div_ceil(SCRATCH_ALIGNMENT) | 1) * SCRATCH_ALIGNMENT;
        emitter.with(|builder| {
            let mut call = |block| builder.func.dfg.block_call(block, &[]);
            let targets: Vec<_> = turns.resume_points.into_iter().map(&mut call).collect();
            let table = JumpTableData::new(call(skip), &targets);
            let table = builder.create_jump_table(table);
            builder.ins().br_table(resume, table);
            let placeholder = builder.func.dfg.value_def(frame_bytes).unwrap_inst();
            builder.func.dfg.insts[placeholder] =
                InstructionData::UnaryImm { opcode: Opcode::Iconst, imm: (bytes as i64).into() };
        });
        self.scratch.bytes =
            self.scratch.bytes.max(self.scratch.first_frame_bytes + bytes * count as usize);
        emitter.enter(end);
        self.control = control;
        self.frames = frames;
    }
}

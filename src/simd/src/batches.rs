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

use crate::analysis::Shape;
use crate::emit::{Emitter, Pointer, Registers};
use crate::lower::Lowering;
use crate::memory::PrivateMemory;
use crate::value::Lanes;

/// A frame starts with where its batch resumes, the batch's index, and the address of the next frame.
const RESUME: u32 = 0;
const INDEX: u32 = 4;
const NEXT: u32 = 8;
const HEADER_BYTES: usize = 16;
const FINISHED: u32 = u32::MAX;

/// The worker's scratch is a frame for code outside barriers' reach, and then one for each batch of a
/// workgroup with barriers. Every frame has the private arrays at the same offsets.
pub struct Scratch {
    pub bytes: usize,
    base: ir::Value,
    array_offsets: Vec<usize>,
    arrays_end: usize,
    turns: Option<Turns>,
}

/// The batches that are taking turns.
struct Turns {
    /// The address of the current batch's frame.
    frame: ir::Value,
    frame_bytes: usize,
    /// Where the next scalar goes, if the last cache line that was given to scalars has room.
    next_scalar: usize,
    homes: FxHashMap<Value, Vec<u32>>,
    history_mark: usize,
    /// Takes the frame of the batch whose turn is next.
    dispatch: ir::Block,
    resume_points: Vec<ir::Block>,
}

impl Scratch {
    pub fn new(e: &Emitter<'_>, function: &Function, worker: ir::Value) -> Self {
        let mut end = SCRATCH_ALIGNMENT;
        let mut place = |&words: &u32| {
            let offset = end;
            end += PrivateMemory::bytes(words, e.target.lanes).next_multiple_of(SCRATCH_ALIGNMENT);
            offset
        };
        let array_offsets: Vec<usize> = function.private_arrays.iter().map(&mut place).collect();
        Self {
            bytes: if array_offsets.is_empty() { 0 } else { end },
            base: e.load(types::I64, Pointer(worker, offset_of!(Worker, scratch) as i32)),
            array_offsets,
            arrays_end: end,
            turns: None,
        }
    }
}

impl Turns {
    /// Finds room in the frame for a register of this type.
    fn reserve(&mut self, ty: ir::Type) -> u32 {
        if !ty.is_vector() && !self.next_scalar.is_multiple_of(SCRATCH_ALIGNMENT) {
            self.next_scalar += 8;
            return self.next_scalar as u32 - 8;
        }
        let bytes = if ty.is_vector() { ty.bytes() as usize } else { SCRATCH_ALIGNMENT };
        let offset = self.frame_bytes.next_multiple_of(bytes);
        self.frame_bytes = offset + bytes;
        if !ty.is_vector() {
            self.next_scalar = offset + 8;
        }
        offset as u32
    }

    fn at(&self, offset: u32) -> Pointer {
        Pointer(self.frame, 0).plus(offset)
    }
}

impl<'a, 'f> Lowering<'a, 'f> {
    pub fn private_array(&self, array: PrivateArray) -> PrivateMemory<'a, 'f> {
        let frame = self.scratch.turns.as_ref().map_or(self.scratch.base, |turns| turns.frame);
        let offset = self.scratch.array_offsets[array.index()];
        let start = self.e.scalar_with(Opcode::Iadd, frame, offset as u64);
        PrivateMemory { e: self.e, start, words: self.function.private_arrays[array.index()] }
    }

    pub fn save(&mut self, value: Value, lanes: &Lanes) {
        let turns = self.scratch.turns.as_mut().expect("only a value in batches crosses a barrier");
        let mut registers = Registers::new();
        self.e.carry(lanes, lanes.shape, &mut registers);
        let mut store = |register| {
            let offset = turns.reserve(self.e.type_of(register));
            self.e.store(register, turns.at(offset));
            offset
        };
        let offsets = registers.into_iter().map(&mut store).collect();
        turns.homes.insert(value, offsets);
    }

    pub fn restore(&self, value: Value) -> Lanes {
        let e = self.e;
        let turns = self.scratch.turns.as_ref().expect("a value is defined before its use");
        let (ty, shape) = (self.function.type_of(value), self.analysis.shape(value));
        let load = |(register_type, &offset): (ir::Type, &u32)| {
            let register = e.load(register_type, turns.at(offset));
            if ty == Type::Bool && register_type.is_vector() {
                e.is_set(register)
            } else {
                register
            }
        };
        e.receive(ty, shape, &mut e.carrier_types(ty, shape).zip(&turns.homes[&value]).map(load))
    }

    /// Forgets the batch's values where control may have come through a barrier.
    pub fn cut_stretch(&mut self, has_barrier: bool) {
        if let Some(turns) = self.scratch.turns.as_ref().filter(|_| has_barrier) {
            self.forget_since(turns.history_mark);
        }
    }

    pub fn barrier(&mut self) {
        let e = self.e;
        let Some(turns) = &mut self.scratch.turns else { return };
        let saved = |register: &&mut ir::Value| e.word_of(**register).is_none();
        let mut homes = Vec::new();
        for register in self.control.iter_mut().filter(saved) {
            let offset = turns.reserve(e.target.width.words());
            e.store(*register, turns.at(offset));
            homes.push((register, offset));
        }
        e.store(e.word(turns.resume_points.len() as u32), turns.at(RESUME));
        e.jump(turns.dispatch, &[e.load(types::I64, turns.at(NEXT))]);

        let resume = e.block([]);
        turns.resume_points.push(resume);
        e.enter(resume);
        for (register, offset) in homes {
            *register = e.load(e.target.width.words(), turns.at(offset));
        }
        // A constant from before the barrier does not dominate what follows it.
        for register in &mut self.control {
            if let Some(word) = e.word_of(*register) {
                *register = e.vector(word);
            }
        }
        self.cut_stretch(true);
    }

    pub fn batches(&mut self, node: &Node, count: u32, index: Value, body: &Block) {
        let e = self.e;
        let mask = self.mask();
        let mark = self.history.len();
        let run = |lowering: &mut Self, batch: ir::Value| {
            lowering.define(index, e.uniform(Type::I32, Shape::VARYING, batch));
            if lowering.block(body).is_none() {
                e.enter(e.block([]));
            }
        };
        match count {
            0 => {}
            1 => run(self, e.word(0)),
            _ if self.analysis.has_barrier(node) => self.take_turns(count, run),
            _ => drop(e.repeat(&[e.word(0)], |batch| {
                run(self, batch[0]);
                let next = e.scalar_with(Opcode::Iadd, batch[0], 1);
                (e.compare_with(IntCC::UnsignedLessThan, next, count.into()), smallvec![next])
            })),
        }
        self.forget_since(mark);
        self.set_mask(&mask);
    }

    fn take_turns(&mut self, count: u32, run: impl FnOnce(&mut Self, ir::Value)) {
        let e = self.e;
        let control = std::mem::replace(&mut self.control, e.all_on().into_vec());
        let frames = std::mem::take(&mut self.frames);
        let first = e.scalar_with(Opcode::Iadd, self.scratch.base, self.scratch.arrays_end as u64);
        // The frame's size is known only once the body has been lowered.
        let frame_bytes = e.integer(types::I64, 1);
        let unfinished = Pointer(self.scratch.base, 0);
        e.store(e.word(count), unfinished);
        e.repeat(&[e.word(0), first], |state| {
            let frame = Pointer(state[1], 0);
            let index = e.scalar_with(Opcode::Iadd, state[0], 1);
            let is_last = || e.compare_with(IntCC::Equal, index, count.into());
            let next = e.choose(is_last(), first, e.binary(Opcode::Iadd, frame.0, frame_bytes));
            e.store(e.word(0), frame.plus(RESUME));
            e.store(state[0], frame.plus(INDEX));
            e.store(next, frame.plus(NEXT));
            (e.compare_with(IntCC::NotEqual, index, count.into()), smallvec![index, next])
        });
        let (dispatch, start, skip, end) =
            (e.block([types::I64]), e.block([]), e.block([]), e.block([]));
        e.jump(dispatch, &[first]);

        // The dispatcher dominates every resume point, so its parameter is the frame throughout.
        let frame = e.with(|builder| builder.block_params(dispatch)[0]);
        self.scratch.turns = Some(Turns {
            frame,
            frame_bytes: self.scratch.arrays_end,
            next_scalar: HEADER_BYTES,
            homes: FxHashMap::default(),
            history_mark: self.history.len(),
            dispatch,
            resume_points: vec![start],
        });
        e.enter(start);
        let frame = Pointer(frame, 0);
        run(self, e.load(types::I32, frame.plus(INDEX)));
        e.store(e.word(FINISHED), frame.plus(RESUME));
        let left = e.scalar_with(Opcode::Isub, e.load(types::I32, unfinished), 1);
        e.store(left, unfinished);
        e.branch(e.compare_with(IntCC::NotEqual, left, 0), (skip, &[]), (end, &[]));
        e.enter(skip);
        e.jump(dispatch, &[e.load(types::I64, frame.plus(NEXT))]);

        let turns = self.scratch.turns.take().expect("it was set above");
        e.enter(dispatch);
        let resume = e.load(types::I32, frame.plus(RESUME));
        // An odd number of cache lines keeps the frames' hot words out of one cache set.
        let bytes = (turns.frame_bytes.div_ceil(SCRATCH_ALIGNMENT) | 1) * SCRATCH_ALIGNMENT;
        e.with(|builder| {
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
            self.scratch.bytes.max(self.scratch.arrays_end + bytes * count as usize);
        e.enter(end);
        (self.control, self.frames) = (control, frames);
    }
}

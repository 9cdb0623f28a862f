//! Chooses instructions, from the end of the function to its start.
//!
//! A node gets instructions only if a later one has asked for its register, so whatever its user
//! folds in costs nothing more. Constants never get a register of their own: each use makes one.

mod gather;
mod mask;
mod memory;
mod scalar;
mod vector;

use iced_x86::Code;
use regalloc2::{RegClass, VReg};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Id, Op};
use crate::machine::{
    ARGUMENT_REGISTERS, Address, Arg, Base, Kind, MASK, MachineBlock, Program, RAX, SCALAR, VECTOR,
    View,
};
use vector::Masking;

/// How many nodes an operation may move down to join its user. Its sources live that much longer.
const FOLD_DISTANCE: u32 = 40;

struct Selector<'a> {
    graph: &'a Graph,
    program: Program,
    /// For each node, the scalar or vector register that has been asked for, and the mask register.
    registers: Vec<VReg>,
    masks: Vec<VReg>,
    /// Where each constant is in the pool, whole or as one element.
    pooled: Vec<[Option<Address>; 2]>,
    /// For each node, the block parameter that it is passed to, if any. Computing it in that
    /// parameter's register saves a move.
    destined: Vec<Id>,
    /// The node whose instructions are being written.
    root: Id,
    /// Where in the frame gathers read each vector of offsets from.
    stored_offsets: FxHashMap<Id, i32>,
    has_avx512: bool,
    /// The view of a whole vector register.
    whole: View,
}

pub(crate) fn select(mut graph: Graph) -> Program {
    let size = graph.nodes.len();
    let program = Program {
        blocks: graph.blocks.iter().map(|_| MachineBlock::default()).collect(),
        ..Program::new(graph.width, graph.frame_bytes, size)
    };
    let mut selector = Selector {
        graph: &graph,
        program,
        registers: vec![VReg::invalid(); size],
        masks: vec![VReg::invalid(); size],
        pooled: vec![[None; 2]; graph.constants.len()],
        destined: vec![Id::default(); size],
        root: Id::default(),
        stored_offsets: FxHashMap::default(),
        has_avx512: graph.has_avx512(),
        whole: if graph.has_avx512() { View::Zmm } else { View::Ymm },
    };
    for block in (0..graph.blocks.len()).rev() {
        selector.block(block);
    }
    let mut program = selector.program;
    // Instructions were chosen last first.
    program.instructions.reverse();
    let total = program.instructions.len();
    for block in &mut program.blocks {
        block.instructions = total - block.instructions.end..total - block.instructions.start;
    }
    program.places = std::mem::take(&mut graph.places);
    program
}

impl Selector<'_> {
    fn block(&mut self, index: usize) {
        let graph = self.graph;
        let block = &graph.blocks[index];
        let first_instruction = self.program.instructions.len();
        for id in block.nodes.clone().rev().map(Id) {
            let start = self.program.instructions.len();
            self.root = id;
            self.node(id);
            self.store_if_offsets(id);
            self.program.instructions[start..].reverse();
        }
        let parameters = (block.nodes.start..block.nodes.start + block.parameter_count).map(Id);
        let parameters = parameters.zip(0..).filter(|&(id, _)| graph[id].uses > 0);
        let first_parameter = self.program.passed.len();
        if index == 0 {
            let mut args = Vec::new();
            for (id, position) in parameters {
                args.push(Arg::WriteFixed(self.scalar(id), ARGUMENT_REGISTERS[position]));
            }
            self.program.push(Kind::Entry, &args);
        } else {
            for (id, _) in parameters {
                let register = self.as_passed_to(id, id);
                self.program.passed.push(register);
            }
        }
        let machine_block = &mut self.program.blocks[index];
        machine_block.parameters = first_parameter..self.program.passed.len();
        machine_block.instructions = first_instruction..self.program.instructions.len();
    }

    fn node(&mut self, id: Id) {
        let node = &self.graph[id];
        if node.op.has_effect() {
            return self.effect(id);
        }
        let asked = |register: VReg| (register != VReg::invalid()).then_some(register);
        let register = asked(self.registers[id.0 as usize]);
        let mask = asked(self.masks[id.0 as usize]);
        let is_parameter = matches!(node.op, Op::Parameter { .. });
        match (register, mask) {
            (None, None) => {}
            (Some(_), None) if is_parameter && !self.lives_in_mask(id) => {}
            (Some(register), _) if register.class() == SCALAR => self.define_scalar(id, register),
            _ if self.lives_in_mask(id) || (register.is_none() && node.op.is_logic()) => {
                let mask = self.mask(id);
                if !is_parameter {
                    self.define_mask(id, mask);
                }
                if let Some(register) = register {
                    let args = [Arg::Write(register, View::Zmm), Arg::Read(mask, View::K)];
                    self.emit(Code::EVEX_Vpmovm2d_zmm_kr, &args);
                }
            }
            _ => {
                let register = self.vector(id);
                if !is_parameter {
                    self.define_vector(id, register, Masking::None);
                }
                if let Some(mask) = mask {
                    let args = [Arg::Write(mask, View::K), Arg::Read(register, View::Zmm)];
                    self.emit(Code::EVEX_Vpmovd2m_kr_zmm, &args);
                }
            }
        }
    }

    fn effect(&mut self, id: Id) {
        let node = &self.graph[id];
        match node.op {
            Op::Jump => self.jump(node.block as usize),
            Op::Branch => {
                let condition = self.flags(node.args[0]);
                self.program.push(scalar::branch(condition), &[]);
            }
            Op::BranchTable => {
                let spare = self.fresh(SCALAR);
                let index = self.scalar(node.args[0]);
                let args = [Arg::WriteEarly(spare, View::Qword), Arg::Read(index, View::Qword)];
                self.program.push(Kind::BranchTable, &args);
            }
            Op::Return => self.program.push(Kind::Return, &[]),
            Op::Call => {
                let callee = Arg::ReadAnywhere(self.scalar(node.args[0]), View::Qword);
                let mut args = vec![callee, Arg::WriteFixed(self.scalar(id), RAX)];
                let graph = self.graph;
                let values = node.args()[1..].iter().flat_map(|&list| graph[list].args());
                for (&value, register) in values.zip(ARGUMENT_REGISTERS) {
                    args.push(Arg::ReadFixed(self.scalar(value), register));
                }
                self.program.push(Kind::Call, &args);
            }
            Op::Store(access, offset) => self.store(id, access, offset),
            Op::Prefetch => self.prefetch(id),
            Op::Scatter => self.scatter(id),
            _ => self.atomic(id),
        }
    }

    fn jump(&mut self, block: usize) {
        let graph = self.graph;
        let target = &graph.blocks[graph.places[block].successors[0].index()];
        let parameters = (target.nodes.start..target.nodes.start + target.parameter_count).map(Id);
        let first = self.program.passed.len();
        for (parameter, &arg) in
            parameters.zip(&graph.jump_args[graph.blocks[block].jump_args.clone()])
        {
            if graph[parameter].uses > 0 {
                self.destined[arg.0 as usize] = parameter;
                let register = self.as_passed_to(parameter, arg);
                self.program.passed.push(register);
            }
        }
        self.program.blocks[block].jump_args = first..self.program.passed.len();
        self.program.push(Kind::Jump, &[]);
    }

    /// A value in the kind of register that a parameter lives in.
    fn as_passed_to(&mut self, parameter: Id, value: Id) -> VReg {
        match self.graph[parameter].op {
            Op::Parameter { is_vector: false } => self.scalar(value),
            _ if self.lives_in_mask(parameter) => self.mask(value),
            _ => self.vector(value),
        }
    }

    fn emit(&mut self, code: Code, args: &[Arg]) {
        self.program.push(Kind::Plain(code), args);
    }

    /// Picks from the AVX2 and AVX-512 forms.
    fn for_width(&self, codes: [Code; 2]) -> Code {
        codes[usize::from(self.has_avx512)]
    }

    fn fresh(&mut self, class: RegClass) -> VReg {
        self.program.register_count += 1;
        VReg::new(self.program.register_count - 1, class)
    }

    /// Makes sure that the node, when the walk reaches it, is computed into the register given here.
    fn ask_for(&mut self, id: Id, class: RegClass) -> VReg {
        let table = if class == MASK { &mut self.masks } else { &mut self.registers };
        let register = &mut table[id.0 as usize];
        if *register == VReg::invalid() {
            *register = VReg::new(self.program.register_count, class);
            self.program.register_count += 1;
        }
        *register
    }

    /// The register that holds a scalar. A constant is made here and now, by an instruction that
    /// leaves the CPU's flags alone, since it may come between a comparison and its use.
    fn scalar(&mut self, id: Id) -> VReg {
        let (code, view, source) = match self.graph[id].op {
            Op::Integer(value) => match u32::try_from(value) {
                Ok(word) => (Code::Mov_r32_imm32, View::Dword, Arg::Dword(word)),
                Err(_) => (Code::Mov_r64_imm64, View::Qword, Arg::Qword(value)),
            },
            Op::TableAddress(table) => (Code::Mov_r64_imm64, View::Qword, Arg::TableAddress(table)),
            Op::FrameAddress(offset) => {
                (Code::Lea_r64_m, View::Qword, Arg::Memory(Address::new(Base::Frame, offset)))
            }
            _ => return self.ask_for(id, SCALAR),
        };
        let register = self.fresh(SCALAR);
        self.emit(code, &[Arg::Write(register, view), source]);
        register
    }

    fn vector(&mut self, id: Id) -> VReg {
        if !matches!(self.graph[id].op, Op::Constant(_)) {
            return self.ask_for(id, VECTOR);
        }
        let register = self.fresh(VECTOR);
        self.define_vector(id, register, Masking::None);
        register
    }

    /// The sign of each lane: in a mask register with AVX-512, and as the vector itself without.
    fn mask(&mut self, id: Id) -> VReg {
        if !self.has_avx512 {
            return self.vector(id);
        }
        let Some(bits) = self.graph.sign_bits_of(id) else { return self.ask_for(id, MASK) };
        let register = self.fresh(MASK);
        self.constant_mask(bits, register);
        register
    }

    /// Whether the node is computed in a mask register, with the vector made from that if needed.
    fn lives_in_mask(&self, id: Id) -> bool {
        let node = &self.graph[id];
        let is_mask_operation = node.op.is_logic()
            || matches!(
                node.op,
                Op::Parameter { .. } | Op::Select | Op::BitsToMask | Op::JoinMasks
            )
            || matches!(node.op, Op::UpperMask | Op::CompareWords(_) | Op::CompareFloats { .. });
        self.has_avx512 && node.is_mask && is_mask_operation
    }

    /// Whether a node has no other user, and is close enough to become part of the root.
    fn can_fold(&self, id: Id) -> bool {
        let node = &self.graph[id];
        node.uses == 1
            && node.block == self.graph[self.root].block
            && self.root.0 - id.0 <= FOLD_DISTANCE
    }

    /// Whether a load has no other user, and would read the same at the root.
    fn can_move_load(&self, id: Id) -> bool {
        self.graph[id].uses == 1 && self.graph[id].epoch == self.graph[self.root].epoch
    }

    /// The old value of a register that the root overwrites.
    fn overwritten(&mut self, id: Id) -> VReg {
        self.destined[id.0 as usize] = self.destined[self.root.0 as usize];
        self.vector(id)
    }

    /// Whether the root may overwrite a value's register without a copy. Later uses have been seen
    /// by now, except those of the next trip round a loop.
    fn dies_here(&self, id: Id) -> bool {
        if self.destined[self.root.0 as usize] == id && id != Id::default() {
            return true;
        }
        let loop_head = self.graph.places[self.graph[self.root].block as usize].loop_head;
        self.registers[id.0 as usize] == VReg::invalid()
            && self.graph[id].block as usize >= loop_head
    }
}

//! Machine instructions on virtual registers, as the register allocator sees them.

use std::ops::Range;

use cranepipe_simd::Width;
use iced_x86::Code;
use regalloc2::{Block, Inst, InstRange, MachineEnv, Operand, PReg, PRegSet, RegClass, VReg};

use crate::order::Place;

// regalloc2 has three classes of register, and their names mean nothing to it.
pub(crate) const SCALAR: RegClass = RegClass::Int;
pub(crate) const VECTOR: RegClass = RegClass::Float;
pub(crate) const MASK: RegClass = RegClass::Vector;

pub(crate) const RAX: u8 = 0;
pub(crate) const RDX: u8 = 2;
/// System V: `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`.
pub(crate) const ARGUMENT_REGISTERS: [u8; 6] = [7, 6, 2, 1, 8, 9];
/// `rax`, `rcx`, `rdx`, `rsi`, `rdi` and `r8` to `r11`, which a call may overwrite.
const CALLER_SAVED: [u8; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];
/// `rbx`, `rbp` and `r12` to `r15`, which a call leaves as they were.
pub(crate) const CALLEE_SAVED: [u8; 6] = [3, 5, 12, 13, 14, 15];
pub(crate) const SPILL_SLOT_BYTES: u32 = 8;
/// `rbp` points to a huge function's spill slots.
pub(crate) const SPILL_BASE: u8 = 5;
/// Above this many instructions, the backtracking allocator takes more than linear time.
const HUGE_FUNCTION: usize = 50_000;

/// Which of a register's names an operand uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum View {
    Byte,
    Word,
    Dword,
    Qword,
    Xmm,
    Ymm,
    Zmm,
    K,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Base {
    Register(VReg),
    Frame,
    /// Where `vectors` keeps those that have no register.
    Slots,
    /// The constant pool's whole registers, and its single elements.
    Vectors,
    Elements,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub base: Base,
    pub index: Option<(VReg, View)>,
    pub scale: u8,
    pub displacement: i32,
    pub is_broadcast: bool,
}

impl Address {
    pub fn new(base: Base, displacement: i32) -> Self {
        Self { base, index: None, scale: 1, displacement, is_broadcast: false }
    }
}

/// One operand of an instruction, and what the instruction does with it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Arg {
    None,
    Write(VReg, View),
    /// In a register that no source has.
    WriteEarly(VReg, View),
    Read(VReg, View),
    /// From a register, or straight from its spill slot.
    ReadAnywhere(VReg, View),
    /// `(new, old)` in one register.
    Modify(VReg, VReg, View),
    /// Operands that the instruction does not name.
    ReadFixed(VReg, u8),
    WriteFixed(VReg, u8),
    /// `k0`, which is never allocated.
    ScratchMask,
    Predicate {
        mask: VReg,
        zeroes: bool,
    },
    /// A predicate that the instruction clears, as `(new, old)`.
    SpentPredicate(VReg, VReg),
    Memory(Address),
    Byte(u8),
    Dword(u32),
    SignedDword(i32),
    Qword(u64),
    /// The last operand: a 64-bit immediate that is filled in when the code is installed.
    TableAddress(u32),
    Lock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain(Code),
    /// Sets a register by combining it with itself, whatever it held.
    Idiom(Code),
    /// `(result, spare mask, address, mask or none)`: clears the result and fills the spare mask first.
    Gather(Code),
    /// Receives the function's arguments.
    Entry,
    Call,
    Jump,
    /// The jumps for the condition and for its opposite.
    Branch(Code, Code),
    /// `(spare register, index)`.
    BranchTable,
    Return,
}

#[derive(Clone)]
pub(crate) struct Instruction {
    pub kind: Kind,
    pub args: Range<u32>,
    pub operands: Range<u32>,
}

#[derive(Default)]
pub(crate) struct MachineBlock {
    pub instructions: Range<usize>,
    pub parameters: Range<usize>,
    pub jump_args: Range<usize>,
}

pub(crate) struct Program {
    pub width: Width,
    pub places: Vec<Place>,
    pub blocks: Vec<MachineBlock>,
    pub instructions: Vec<Instruction>,
    pub args: Vec<Arg>,
    pub operands: Vec<Operand>,
    /// The blocks' parameters and jump arguments.
    pub passed: Vec<VReg>,
    pub register_count: usize,
    pub frame_bytes: u32,
    /// Whether the number of each virtual vector register is that of a real one.
    pub has_assigned_vectors: bool,
    pub slot_bytes: u32,
    pub pool_vectors: Vec<u32>,
    pub pool_elements: Vec<u64>,
}

pub(crate) fn span(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

fn registers(class: RegClass, numbers: impl IntoIterator<Item = u8>) -> PRegSet {
    numbers.into_iter().map(|number| PReg::new(number.into(), class)).collect()
}

impl Program {
    /// `size` is about how many instructions it will have.
    pub fn new(width: Width, frame_bytes: u32, size: usize) -> Self {
        Self {
            width,
            places: Vec::new(),
            blocks: Vec::new(),
            instructions: Vec::with_capacity(size),
            args: Vec::with_capacity(size * 3),
            operands: Vec::with_capacity(size * 3),
            passed: Vec::new(),
            register_count: 0,
            frame_bytes,
            has_assigned_vectors: false,
            slot_bytes: 0,
            pool_vectors: Vec::new(),
            pool_elements: Vec::new(),
        }
    }

    pub fn push(&mut self, kind: Kind, args: &[Arg]) {
        let first_arg = self.args.len() as u32;
        let first_operand = self.operands.len();
        let operands = &mut self.operands;
        let fixed = |number: u8| PReg::new(number.into(), SCALAR);
        for arg in args {
            match *arg {
                Arg::None => continue,
                Arg::Write(new, _) => operands.push(Operand::reg_def(new)),
                Arg::WriteEarly(new, _) => operands.push(Operand::reg_def_at_start(new)),
                Arg::Read(old, _) | Arg::Predicate { mask: old, .. } => {
                    operands.push(Operand::reg_use(old))
                }
                Arg::ReadAnywhere(old, _) => operands.push(Operand::any_use(old)),
                Arg::Modify(new, old, _) | Arg::SpentPredicate(new, old) => {
                    let reused = operands.len() - first_operand;
                    operands.extend([Operand::reg_use(old), Operand::reg_reuse_def(new, reused)]);
                }
                Arg::ReadFixed(old, number) => {
                    operands.push(Operand::reg_fixed_use(old, fixed(number)))
                }
                Arg::WriteFixed(new, number) => {
                    operands.push(Operand::reg_fixed_def(new, fixed(number)))
                }
                Arg::Memory(address) => {
                    if let Base::Register(base) = address.base {
                        operands.push(Operand::reg_use(base));
                    }
                    operands.extend(address.index.map(|(index, _)| Operand::reg_use(index)));
                }
                _ => {}
            }
            self.args.push(*arg);
        }
        if self.has_assigned_vectors {
            for operand in operands[first_operand..].iter_mut().filter(|it| it.class() == VECTOR) {
                *operand = Operand::fixed_nonallocatable(PReg::new(operand.vreg().vreg(), VECTOR));
            }
        }
        let operands = first_operand as u32..operands.len() as u32;
        self.instructions.push(Instruction {
            kind,
            args: first_arg..self.args.len() as u32,
            operands,
        });
    }

    /// The start of a copy in which vectors have real registers.
    pub fn without_code(&self) -> Self {
        Self {
            register_count: self.register_count,
            has_assigned_vectors: true,
            ..Self::new(self.width, self.frame_bytes, self.instructions.len())
        }
    }

    /// Makes the instructions from `start` on a block, which passes the scalars that `model` does.
    pub fn push_block(&mut self, start: usize, source: &Self, model: &MachineBlock) {
        let [parameters, jump_args] = [&model.parameters, &model.jump_args].map(|range| {
            let first = self.passed.len();
            let values = source.passed[range.clone()].iter();
            self.passed.extend(values.filter(|value| value.class() != VECTOR));
            first..self.passed.len()
        });
        let instructions = start..self.instructions.len();
        self.blocks.push(MachineBlock { instructions, parameters, jump_args });
    }

    pub fn parameters(&self, block: usize) -> &[VReg] {
        &self.passed[self.blocks[block].parameters.clone()]
    }

    pub fn jump_args(&self, block: usize) -> &[VReg] {
        &self.passed[self.blocks[block].jump_args.clone()]
    }

    /// What a value of the block `to` is called at the end of its predecessor `from`.
    pub fn passed_as(&self, from: usize, to: usize, value: VReg) -> VReg {
        let position = self.parameters(to).iter().position(|&parameter| parameter == value);
        position.map_or(value, |position| self.jump_args(from)[position])
    }

    fn vector_and_mask_registers(&self) -> [PRegSet; 2] {
        match self.width {
            _ if self.has_assigned_vectors => [PRegSet::empty(); 2],
            Width::Bits512 => [registers(VECTOR, 0..32), registers(MASK, 1..8)],
            _ => [registers(VECTOR, 0..16), PRegSet::empty()],
        }
    }

    pub fn is_huge(&self) -> bool {
        self.instructions.len() > HUGE_FUNCTION
    }

    pub fn environment(&self) -> MachineEnv {
        let callee_saved =
            CALLEE_SAVED.into_iter().filter(|&number| number != SPILL_BASE || !self.is_huge());
        let [vectors, masks] = self.vector_and_mask_registers();
        let none = PRegSet::empty();
        MachineEnv {
            preferred_regs_by_class: [registers(SCALAR, CALLER_SAVED), vectors, masks],
            non_preferred_regs_by_class: [registers(SCALAR, callee_saved), none, none],
            scratch_by_class: [None, None, Some(PReg::new(0, MASK))],
            fixed_stack_slots: Vec::new(),
        }
    }
}

impl regalloc2::Function for Program {
    fn num_insts(&self) -> usize {
        self.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let range = &self.blocks[block.index()].instructions;
        InstRange::new(Inst::new(range.start), Inst::new(range.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.places[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.places[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        self.parameters(block.index())
    }

    fn is_ret(&self, instruction: Inst) -> bool {
        self.instructions[instruction.index()].kind == Kind::Return
    }

    fn is_branch(&self, instruction: Inst) -> bool {
        let kind = self.instructions[instruction.index()].kind;
        matches!(kind, Kind::Jump | Kind::Branch(..) | Kind::BranchTable)
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        self.jump_args(block.index())
    }

    fn inst_operands(&self, instruction: Inst) -> &[Operand] {
        &self.operands[span(&self.instructions[instruction.index()].operands)]
    }

    /// A call always writes `rax` as an operand.
    fn inst_clobbers(&self, instruction: Inst) -> PRegSet {
        if self.instructions[instruction.index()].kind != Kind::Call {
            return PRegSet::empty();
        }
        let [vectors, masks] = self.vector_and_mask_registers();
        registers(SCALAR, CALLER_SAVED.into_iter().filter(|&number| number != RAX))
            | vectors
            | masks
    }

    fn num_vregs(&self) -> usize {
        self.register_count
    }

    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == VECTOR { (self.width.bytes() / SPILL_SLOT_BYTES) as usize } else { 1 }
    }

    fn is_block_cold(&self, block: Block) -> bool {
        self.places[block.index()].is_cold
    }
}

//! Encodes single instructions, once their registers are known.

use iced_x86::Code::{self, *};
use iced_x86::{Encoder, Instruction, OpKind, Register};
use regalloc2::Allocation;

use crate::machine::{Address, Arg, Base, SPILL_SLOT_BYTES, View};
use crate::{Error, TableUse};

/// The CPU's mode, in iced's terms.
pub(crate) const BITNESS: u32 = 64;

/// An operand, as iced takes it.
#[derive(Clone, Copy)]
pub(crate) enum Physical {
    Register(Register),
    Memory { base: Register, index: Register, scale: u8, displacement: i64 },
    Immediate(OpKind, u64),
}

impl Physical {
    pub fn at(base: Register, displacement: i64) -> Self {
        Self::Memory { base, index: Register::None, scale: 1, displacement }
    }

    pub fn signed(value: i64) -> Self {
        Self::Immediate(OpKind::Immediate32to64, value as u64)
    }
}

pub(crate) fn register(number: usize, view: View) -> Register {
    let first = match view {
        // iced lists `ah` to `bh` after the first four byte registers, so the rest lie four further on.
        View::Byte if number >= 4 => Register::AH,
        View::Byte => Register::AL,
        View::Word => Register::AX,
        View::Dword => Register::EAX,
        View::Qword => Register::RAX,
        View::Xmm => Register::XMM0,
        View::Ymm => Register::YMM0,
        View::Zmm => Register::ZMM0,
        View::K => Register::K0,
    };
    first + number as u32
}

fn add_operand(instruction: &mut Instruction, position: u32, operand: Physical) {
    match operand {
        Physical::Register(register) => instruction.set_op_register(position, register),
        Physical::Memory { base, index, scale, displacement } => {
            instruction.set_op_kind(position, OpKind::Memory);
            instruction.set_memory_base(base);
            instruction.set_memory_index(index);
            instruction.set_memory_index_scale(scale.into());
            instruction.set_memory_displacement64(displacement as u64);
            // To iced, 8 means a full address to be made relative, and 1 the shortest form that fits.
            let size = if base == Register::RIP { 8 } else { u32::from(displacement != 0) };
            instruction.set_memory_displ_size(size);
            // These take a general register, and their twins take memory.
            match instruction.code() {
                EVEX_Vpbroadcastd_zmm_k1z_r32 => {
                    instruction.set_code(EVEX_Vpbroadcastd_zmm_k1z_xmmm32)
                }
                VEX_Kmovw_kr_r32 => instruction.set_code(VEX_Kmovw_kr_km16),
                _ => {}
            }
        }
        Physical::Immediate(kind, value) => {
            instruction.set_op_kind(position, kind);
            instruction.set_immediate_u64(position, value);
        }
    }
}

pub(crate) fn instruction(code: Code, operands: &[Physical]) -> Instruction {
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    for (position, &operand) in (0..).zip(operands) {
        add_operand(&mut instruction, position, operand);
    }
    instruction
}

/// The bytes so far, which start with the constant pool.
pub(crate) struct Assembler {
    encoder: Encoder,
    pub position: usize,
    /// Where the pool's single elements start.
    pub elements_start: usize,
    /// The slots of assigned vectors, and regalloc2's, start at these offsets from this register.
    pub slots_offset: u32,
    pub spill_offset: u32,
    pub spill_base: Register,
    pub table_uses: Vec<TableUse>,
    /// The last error, which `finish` reports so that no caller before it need check.
    error: Option<Error>,
}

impl Assembler {
    pub fn new(capacity: usize) -> Self {
        let mut encoder = Encoder::new(BITNESS);
        encoder.set_buffer(Vec::with_capacity(capacity));
        Self {
            encoder,
            position: 0,
            elements_start: 0,
            slots_offset: 0,
            spill_offset: 0,
            spill_base: Register::RSP,
            table_uses: Vec::new(),
            error: None,
        }
    }

    pub fn finish(mut self) -> Result<Vec<u8>, Error> {
        match self.error {
            Some(error) => Err(error),
            None => Ok(self.encoder.take_buffer()),
        }
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.encoder.write_u8(byte);
        }
        self.position += bytes.len();
    }

    pub fn encode(&mut self, instruction: &Instruction) {
        match self.encoder.encode(instruction, self.position as u64) {
            Ok(length) => self.position += length,
            Err(error) => self.error = Some(Error::Encoding(instruction.code(), error.to_string())),
        }
    }

    pub fn put(&mut self, code: Code, operands: &[Physical]) {
        self.encode(&instruction(code, operands));
    }

    pub fn locate(&self, allocation: Allocation, view: View) -> Physical {
        match allocation.as_reg() {
            Some(real) => Physical::Register(register(real.hw_enc(), view)),
            None => {
                let offset = self.spill_offset + allocation.index() as u32 * SPILL_SLOT_BYTES;
                Physical::at(self.spill_base, offset.into())
            }
        }
    }

    pub fn memory(&self, address: Address, allocations: &mut Allocations<'_>) -> Physical {
        let (base, start) = match address.base {
            Base::Register(_) => (allocations.register(View::Qword), 0),
            Base::Frame => (Register::RSP, 0),
            Base::Slots => (self.spill_base, self.slots_offset.into()),
            Base::Vectors => (Register::RIP, 0),
            Base::Elements => (Register::RIP, self.elements_start as i64),
        };
        let index = address.index.map_or(Register::None, |(_, view)| allocations.register(view));
        let displacement = start + i64::from(address.displacement);
        Physical::Memory { base, index, scale: address.scale, displacement }
    }

    pub fn put_allocated(&mut self, code: Code, args: &[Arg], mut allocations: Allocations<'_>) {
        let mut instruction = instruction(code, &[]);
        let mut position = 0;
        for arg in args {
            let operand = match *arg {
                Arg::Write(_, view)
                | Arg::WriteEarly(_, view)
                | Arg::Read(_, view)
                | Arg::ReadAnywhere(_, view) => self.locate(allocations.take(), view),
                Arg::Modify(_, _, view) => {
                    // The old and the new value have an allocation each, which is the same.
                    allocations.take();
                    self.locate(allocations.take(), view)
                }
                Arg::Memory(address) => {
                    instruction.set_is_broadcast(address.is_broadcast);
                    self.memory(address, &mut allocations)
                }
                Arg::ScratchMask => Physical::Register(Register::K0),
                Arg::Byte(value) => Physical::Immediate(OpKind::Immediate8, value.into()),
                Arg::Dword(value) => Physical::Immediate(OpKind::Immediate32, value.into()),
                Arg::SignedDword(value) => Physical::signed(value.into()),
                Arg::Qword(value) => Physical::Immediate(OpKind::Immediate64, value),
                Arg::TableAddress(_) => Physical::Immediate(OpKind::Immediate64, 0),
                _ => {
                    modify(&mut instruction, *arg, &mut allocations);
                    continue;
                }
            };
            add_operand(&mut instruction, position, operand);
            position += 1;
        }
        self.encode(&instruction);
        if let Some(&Arg::TableAddress(table)) = args.last() {
            let offset = self.position.saturating_sub(size_of::<u64>()) as u32;
            self.table_uses.push(TableUse { offset, table });
        }
    }
}

/// Applies an argument that is not one of the instruction's numbered operands.
fn modify(instruction: &mut Instruction, arg: Arg, allocations: &mut Allocations<'_>) {
    match arg {
        Arg::Predicate { zeroes, .. } => {
            instruction.set_op_mask(allocations.register(View::K));
            instruction.set_zeroing_masking(zeroes);
        }
        Arg::SpentPredicate(..) => {
            allocations.take();
            instruction.set_op_mask(allocations.register(View::K));
        }
        Arg::ReadFixed(..) | Arg::WriteFixed(..) => _ = allocations.take(),
        Arg::Lock => instruction.set_has_lock_prefix(true),
        _ => {}
    }
}

/// Where one instruction's operands are, in order.
pub(crate) struct Allocations<'a>(pub &'a [Allocation]);

impl Allocations<'_> {
    pub fn take(&mut self) -> Allocation {
        *self.0.split_off_first().expect("each operand has an allocation")
    }

    pub fn register(&mut self, view: View) -> Register {
        register(self.take().as_reg().expect("the operand asked for a register").hw_enc(), view)
    }
}

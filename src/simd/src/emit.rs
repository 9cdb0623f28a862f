//! Writes Cranelift instructions: constants, scalars, blocks and calls to intrinsics.
//!
//! Methods take `&self`, so that calls nest as a formula does.

use std::cell::{Cell, RefCell};

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self, Block, BlockArg, Constant, FuncRef, InstBuilder, InstructionData, MemFlagsData, Opcode,
    StackSlot, StackSlotData, StackSlotKind, Type, Value, types,
};
use cranelift_frontend::FunctionBuilder;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Intrinsic, Target, Width, narrow};

pub type Registers = SmallVec<[Value; 4]>;

pub const NO_TRAP: MemFlagsData = MemFlagsData::new().with_notrap();

pub struct Emitter<'f> {
    pub target: Target,
    builder: RefCell<FunctionBuilder<'f>>,
    intrinsics: RefCell<Vec<Option<FuncRef>>>,
    repeated_words: RefCell<RepeatedWords>,
    /// Address sums that were already made in the current block.
    addresses: RefCell<FxHashMap<(Value, Value, Opcode), Value>>,
    spill_area: StackSlot,
    spill_rows: Cell<u32>,
    zeros: StackSlot,
}

/// The constant registers that have one word in every lane, indexed both ways.
#[derive(Default)]
struct RepeatedWords {
    constants: FxHashMap<u32, Constant>,
    words: FxHashMap<Constant, u32>,
}

/// An address with a constant displacement, as a load or store takes it.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: Value,
    pub displacement: i32,
}

impl Pointer {
    pub fn to(address: Value) -> Self {
        Self { address, displacement: 0 }
    }

    pub fn plus(self, bytes: u32) -> Self {
        Self { displacement: self.displacement.wrapping_add_unsigned(bytes), ..self }
    }
}

/// How often the second arm of [`Emitter::either`] runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Otherwise {
    Rare,
    Common,
}

impl<'f> Emitter<'f> {
    pub fn new(mut builder: FunctionBuilder<'f>, target: Target) -> Self {
        let mut stack_slot = |bytes, alignment: u32| {
            let slot =
                StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, alignment.ilog2() as u8);
            builder.create_sized_stack_slot(slot)
        };
        // `finish` sets its size.
        let spill_area = stack_slot(0, target.width.bytes());
        let zeros = stack_slot(8, 8);
        Self {
            target,
            zeros,
            builder: RefCell::new(builder),
            intrinsics: RefCell::new(vec![None; Intrinsic::ALL.len()]),
            repeated_words: RefCell::default(),
            addresses: RefCell::default(),
            spill_area,
            spill_rows: Cell::new(0),
        }
    }

    pub fn finish(self) {
        let bytes = self.spill_rows.get() * self.target.lanes * 4;
        let mut builder = self.builder.into_inner();
        builder.func.sized_stack_slots[self.spill_area].size = bytes;
        builder.seal_all_blocks();
    }

    pub fn with<R>(&self, write: impl FnOnce(&mut FunctionBuilder<'f>) -> R) -> R {
        write(&mut self.builder.borrow_mut())
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.builder.borrow().func.dfg.value_type(value)
    }

    /// The instruction that defines a value.
    pub fn definition(&self, value: Value) -> Option<InstructionData> {
        let graph = &self.builder.borrow().func.dfg;
        Some(graph.insts[graph.value_def(value).inst()?])
    }

    pub fn unary(&self, opcode: Opcode, value: Value) -> Value {
        self.unary_to(opcode, self.type_of(value), value)
    }

    pub fn unary_to(&self, opcode: Opcode, ty: Type, value: Value) -> Value {
        self.with(|builder| {
            let (instruction, graph) = builder.ins().Unary(opcode, ty, value);
            graph.first_result(instruction)
        })
    }

    pub fn binary(&self, opcode: Opcode, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        self.with(|builder| {
            let (instruction, graph) = builder.ins().Binary(opcode, ty, a, b);
            graph.first_result(instruction)
        })
    }

    pub fn compare(&self, condition: IntCC, a: Value, b: Value) -> Value {
        self.with(|builder| builder.ins().icmp(condition, a, b))
    }

    pub fn integer(&self, ty: Type, bits: u64) -> Value {
        let bits = if ty == types::I32 { bits & u64::from(u32::MAX) } else { bits };
        self.with(|builder| builder.ins().iconst(ty, bits as i64))
    }

    pub fn word(&self, bits: u32) -> Value {
        self.integer(types::I32, bits.into())
    }

    pub fn integer_of(&self, scalar: Value) -> Option<u64> {
        match self.definition(scalar)? {
            InstructionData::UnaryImm { imm, .. } => Some(imm.bits() as u64),
            _ => None,
        }
    }

    /// A scalar operation. Constants fold, since splitting the lane index into groups makes many.
    pub fn scalar(&self, opcode: Opcode, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        let count = |bits: u64| bits as u32 % ty.bits();
        let folded = match (opcode, self.integer_of(a), self.integer_of(b)) {
            (Opcode::Iadd, Some(a), Some(b)) => a.wrapping_add(b),
            (Opcode::Isub, Some(a), Some(b)) => a.wrapping_sub(b),
            (Opcode::Imul, Some(a), Some(b)) => a.wrapping_mul(b),
            (Opcode::Band, Some(a), Some(b)) => a & b,
            (Opcode::Ishl, Some(a), Some(b)) => a << count(b),
            (Opcode::Ushr, Some(a), Some(b)) => a >> count(b),
            (Opcode::Iadd | Opcode::Isub | Opcode::Ishl | Opcode::Ushr, _, Some(0)) => return a,
            (Opcode::Iadd, Some(0), _) => return b,
            _ => return self.binary(opcode, a, b),
        };
        self.integer(ty, folded)
    }

    pub fn scalar_with(&self, opcode: Opcode, a: Value, constant: u64) -> Value {
        self.scalar(opcode, a, self.integer(self.type_of(a), constant))
    }

    pub fn compare_with(&self, condition: IntCC, a: Value, constant: u64) -> Value {
        self.compare(condition, a, self.integer(self.type_of(a), constant))
    }

    pub fn choose(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.with(|builder| builder.ins().select(condition, then, otherwise))
    }

    /// `Uextend` or `Sextend`, from 32 bits to 64.
    pub fn extend(&self, opcode: Opcode, word: Value) -> Value {
        match self.integer_of(word) {
            Some(bits) if opcode == Opcode::Sextend => self.integer(types::I64, bits as i32 as u64),
            Some(bits) => self.integer(types::I64, bits),
            None => self.unary_to(opcode, types::I64, word),
        }
    }

    /// A scalar as an `i32` or an `i64`: truncated, or extended with zeros.
    pub fn resize(&self, scalar: Value, ty: Type) -> Value {
        match self.integer_of(scalar) {
            _ if self.type_of(scalar) == ty => scalar,
            Some(bits) => self.integer(ty, bits),
            None if ty == types::I64 => self.unary_to(Opcode::Uextend, ty, scalar),
            None => self.unary_to(Opcode::Ireduce, ty, scalar),
        }
    }

    /// `base` plus the extended `offset`.
    pub fn address(&self, base: Value, extension: Opcode, offset: Value) -> Value {
        let key = (base, offset, extension);
        if let Some(&address) = self.addresses.borrow().get(&key) {
            return address;
        }
        let address = self.scalar(Opcode::Iadd, base, self.extend(extension, offset));
        self.addresses.borrow_mut().insert(key, address);
        address
    }

    pub fn address_of(&self, pointer: Pointer) -> Value {
        self.scalar_with(Opcode::Iadd, pointer.address, pointer.displacement as u64)
    }

    pub fn load(&self, ty: Type, pointer: Pointer) -> Value {
        self.with(|builder| builder.ins().load(ty, NO_TRAP, pointer.address, pointer.displacement))
    }

    pub fn store(&self, value: Value, pointer: Pointer) {
        self.with(|builder| {
            builder.ins().store(NO_TRAP, value, pointer.address, pointer.displacement)
        });
    }

    /// The start of `rows` rows of stack memory, each a word for every lane. All uses share it, so
    /// its contents last only while one instruction is lowered.
    pub fn spill_area(&self, rows: u32) -> Pointer {
        self.spill_rows.set(self.spill_rows.get().max(rows));
        Pointer::to(self.with(|builder| builder.ins().stack_addr(types::I64, self.spill_area, 0)))
    }

    /// The address of eight zero bytes, which a load that is out of bounds reads instead. They are on
    /// the stack because code may be saved for another process, and so cannot name a static.
    pub fn zeros(&self) -> Value {
        self.with(|builder| builder.ins().stack_addr(types::I64, self.zeros, 0))
    }

    fn pool_constant(&self, word: impl Fn(u32) -> u32) -> Constant {
        let words = (0..self.target.width.lanes()).map(word);
        let bytes: Vec<u8> = words.flat_map(u32::to_le_bytes).collect();
        self.with(|builder| builder.func.dfg.constants.insert(bytes.into()))
    }

    /// A constant register, from each lane's word.
    pub fn vector_from(&self, word: impl Fn(u32) -> u32) -> Value {
        let constant = self.pool_constant(word);
        self.with(|builder| builder.ins().vconst(self.target.width.words(), constant))
    }

    /// A constant register with this word in every lane.
    pub fn vector(&self, word: u32) -> Value {
        let RepeatedWords { constants, words } = &mut *self.repeated_words.borrow_mut();
        let constant = *constants.entry(word).or_insert_with(|| {
            let constant = self.pool_constant(|_| word);
            words.insert(constant, word);
            constant
        });
        self.with(|builder| builder.ins().vconst(self.target.width.words(), constant))
    }

    /// The word in every lane of a register, if it is such a constant.
    pub fn word_of(&self, vector: Value) -> Option<u32> {
        match self.definition(vector)? {
            InstructionData::UnaryConst { constant_handle, .. } => {
                self.repeated_words.borrow().words.get(&constant_handle).copied()
            }
            _ => None,
        }
    }

    /// The same register as another vector type. A scalar is left alone.
    pub fn cast(&self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty {
            return value;
        }
        if let Some(InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. }) =
            self.definition(value)
        {
            return self.cast(arg, ty);
        }
        let flags = MemFlagsData::new().with_endianness(ir::Endianness::Little);
        self.with(|builder| builder.ins().bitcast(ty, flags, value))
    }

    pub fn intrinsic(&self, intrinsic: Intrinsic, args: &[Value]) -> Value {
        self.call_intrinsic(intrinsic, args).expect("the intrinsic has a result")
    }

    pub fn call_intrinsic(&self, intrinsic: Intrinsic, args: &[Value]) -> Option<Value> {
        let width = self.target.width;
        let cast = |(&arg, letter)| self.cast(arg, Intrinsic::type_for(letter, width));
        let args: Registers = args.iter().zip(intrinsic.letters().0.chars()).map(cast).collect();
        let builder = &mut *self.builder.borrow_mut();
        if width == Width::Bits128 {
            return narrow::expand(builder, intrinsic, &args);
        }
        let callee = *self.intrinsics.borrow_mut()[intrinsic as usize].get_or_insert_with(|| {
            let name = builder.func.declare_imported_user_function(intrinsic.external_name());
            let signature = builder.import_signature(intrinsic.signature(width));
            let name = ir::ExternalName::User(name);
            builder.import_function(ir::ExtFuncData {
                name,
                signature,
                colocated: true,
                patchable: false,
            })
        });
        let call = builder.ins().call(callee, &args);
        builder.inst_results(call).first().copied()
    }

    pub fn block(&self, parameters: impl IntoIterator<Item = Type>) -> Block {
        let block = self.with(|builder| builder.create_block());
        for ty in parameters {
            self.with(|builder| builder.append_block_param(block, ty));
        }
        block
    }

    /// A block whose parameters have the types of these values.
    pub fn block_like(&self, values: &[Value]) -> Block {
        self.block(values.iter().map(|&value| self.type_of(value)))
    }

    /// Continues in `block`, and gives its parameters.
    pub fn enter(&self, block: Block) -> Registers {
        self.addresses.borrow_mut().clear();
        self.with(|builder| {
            builder.switch_to_block(block);
            builder.block_params(block).into()
        })
    }

    fn arguments(&self, block: Block, values: &[Value]) -> SmallVec<[BlockArg; 8]> {
        let parameters: Registers = self.with(|builder| builder.block_params(block).into());
        debug_assert_eq!(parameters.len(), values.len());
        let cast = |(&value, parameter)| BlockArg::from(self.cast(value, self.type_of(parameter)));
        values.iter().zip(parameters).map(cast).collect()
    }

    pub fn jump(&self, block: Block, values: &[Value]) {
        let arguments = self.arguments(block, values);
        self.with(|builder| builder.ins().jump(block, &arguments));
    }

    pub fn branch(&self, condition: Value, then: (Block, &[Value]), otherwise: (Block, &[Value])) {
        let taken = self.arguments(then.0, then.1);
        let not_taken = self.arguments(otherwise.0, otherwise.1);
        self.with(|builder| builder.ins().brif(condition, then.0, &taken, otherwise.0, &not_taken));
    }

    /// Goes on if `condition` holds, and else leaves for `otherwise`.
    pub fn require(&self, condition: Value, otherwise: Block, values: &[Value]) {
        let next = self.block([]);
        self.branch(condition, (next, &[]), (otherwise, values));
        // Not `enter`: the only way here is through the branch, so the address sums stay usable.
        self.with(|builder| builder.switch_to_block(next));
    }

    /// Runs `first`, which may give up part-way by passing the block that it gets to
    /// [`Self::require`], and then `second` runs in its place.
    pub fn either(
        &self,
        otherwise: Otherwise,
        first: impl FnOnce(&dyn Fn() -> Block) -> Registers,
        second: impl FnOnce() -> Registers,
    ) -> Registers {
        let fallback = std::cell::OnceCell::new();
        let results = first(&|| *fallback.get_or_init(|| self.block([])));
        let Some(fallback) = fallback.into_inner() else { return results };
        let end = self.block_like(&results);
        self.jump(end, &results);
        if otherwise == Otherwise::Rare {
            self.with(|builder| builder.set_cold_block(fallback));
        }
        self.enter(fallback);
        self.jump(end, &second());
        self.enter(end)
    }

    /// Runs `body` at least once. It gives whether to go on, and the values for the next run or,
    /// after the last, for the caller.
    pub fn repeat(
        &self,
        initial: &[Value],
        body: impl FnOnce(&[Value]) -> (Value, Registers),
    ) -> Registers {
        let head = self.block_like(initial);
        let end = self.block([]);
        self.jump(head, initial);
        let (again, next) = body(&self.enter(head));
        self.branch(again, (head, &next), (end, &[]));
        self.enter(end);
        next
    }

    pub fn leave_function(&self) {
        self.with(|builder| builder.ins().return_(&[]));
    }
}

//! Lowers a function: keeps each value's registers, and hands each instruction to its family.

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, Signature, UserFuncName, types};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranepipe_ir::{Alu, Function, Instruction, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::analysis::{Analysis, Shape, runs_on_scalars};
use crate::batches::Scratch;
use crate::control::Frame;
use crate::emit::{Emitter, Pointer, Registers};
use crate::memory::{ADDRESS_OPERANDS, Location};
use crate::table::table_address;
use crate::value::{Lanes, Part, has_scalars};
use crate::{Architecture, Target};

/// The parameters of [`cranepipe_abi::Entry`]: the worker, a routine's rows, and the function's own four.
const ENTRY_PARAMETERS: usize = 6;
const WORKER_PARAMETER: usize = 0;
const ROWS_PARAMETER: usize = 1;
const FIRST_OWN_PARAMETER: usize = 2;
/// A call's operands start with the routine and its four parameters, which are uniform.
pub const CALL_SCALARS: usize = 5;
/// A routine's rows hold the mask, and then its arguments or its results.
const MASK_ROW: u32 = 0;
const FIRST_VALUE_ROW: u32 = 1;

pub struct Lowered {
    pub function: ir::Function,
    /// How much of the worker's scratch the function uses.
    pub scratch_bytes: usize,
}

/// The function must have been through `cranepipe_ir::passes::optimise`.
pub fn lower(function: &Function, target: Target) -> Lowered {
    let mut lowered = ir::Function::with_name_signature(
        UserFuncName::default(),
        signature(ENTRY_PARAMETERS, false),
    );
    let mut context = FunctionBuilderContext::new();
    let emitter = Emitter::new(FunctionBuilder::new(&mut lowered, &mut context), target);
    let analysis = Analysis::of(function, target.lanes);
    let parameters = emitter.enter(emitter.block([types::I64; ENTRY_PARAMETERS]));
    emitter.store(emitter.integer(types::I64, 0), Pointer::to(emitter.zeros()));
    let mut lowering = Lowering {
        emitter: &emitter,
        function,
        analysis: &analysis,
        values: vec![None; function.values.len()],
        history: Vec::new(),
        control: emitter.all_on().into_vec(),
        frames: Vec::new(),
        scratch: Scratch::new(&emitter, function, &analysis, parameters[WORKER_PARAMETER]),
        parameters,
    };
    if function.is_routine {
        let mask = emitter.load_row(lowering.routine_rows(), MASK_ROW);
        lowering.control = mask.iter().map(|&part| emitter.is_set(part)).collect();
    }
    if lowering.block(&function.body).is_some() {
        emitter.leave_function();
    }
    let scratch_bytes = lowering.scratch.bytes;
    emitter.finish();
    Lowered { function: lowered, scratch_bytes }
}

fn signature(parameters: usize, has_result: bool) -> Signature {
    let mut signature = Signature::new(CallConv::SystemV);
    signature.params = vec![AbiParam::new(types::I64); parameters];
    if has_result {
        signature.returns.push(AbiParam::new(types::I64));
    }
    signature
}

pub type Results = SmallVec<[Lanes; 1]>;

pub struct Lowering<'a, 'f> {
    pub emitter: &'a Emitter<'f>,
    pub function: &'a Function,
    pub analysis: &'a Analysis,
    /// Those of [`cranepipe_abi::Entry`].
    parameters: Registers,
    /// What is in registers here. The rest is a constant, or is in scratch.
    values: Vec<Option<Lanes>>,
    /// Each change to `values` with what it replaced, so that leaving a block can undo it.
    pub history: Vec<(Value, Option<Lanes>)>,
    /// The execution mask, and then the registers of the open divergent constructs.
    pub control: Vec<ir::Value>,
    pub frames: Vec<Frame>,
    pub scratch: Scratch,
}

impl Lowering<'_, '_> {
    pub fn mask(&self) -> Registers {
        self.control[..self.emitter.target.parts()].into()
    }

    pub fn set_mask(&mut self, mask: &[ir::Value]) {
        for (register, &part) in self.control.iter_mut().zip(mask) {
            // A constant is written afresh: a batch that resumes after a barrier skips the old one.
            *register = self.emitter.word_of(part).map_or(part, |word| self.emitter.vector(word));
        }
    }

    fn remember(&mut self, value: Value, lanes: Lanes) {
        if self.analysis.is_parked(value) {
            return;
        }
        let replaced = self.values[value.index()].replace(lanes);
        self.history.push((value, replaced));
    }

    pub fn forget_since(&mut self, mark: usize) {
        for (value, replaced) in self.history.drain(mark.min(self.history.len())..).rev() {
            self.values[value.index()] = replaced;
        }
    }

    pub fn define(&mut self, value: Value, mut lanes: Lanes) {
        lanes.shape = self.analysis.shape(value);
        if self.analysis.crosses_barrier(value) || self.analysis.is_parked(value) {
            self.save(value, &lanes);
        }
        if self.analysis.is_spread_early(value) {
            lanes.parts = self.emitter.vectors(&lanes);
        }
        self.remember(value, lanes);
    }

    pub fn get(&mut self, value: Value) -> Lanes {
        if let Some(lanes) = &self.values[value.index()] {
            return lanes.clone();
        }
        if let Some(bits) = self.function.constant(value) {
            return self.emitter.constant(self.function.type_of(value), bits);
        }
        let lanes = self.restore(value);
        self.remember(value, lanes.clone());
        lanes
    }

    /// The value with its vectors made.
    pub fn get_spread(&mut self, value: Value) -> Lanes {
        let mut lanes = self.get(value);
        if lanes.parts.is_empty() {
            lanes.parts = self.emitter.spread(&lanes);
            if self.function.constant(value).is_none() {
                self.remember(value, lanes.clone());
            }
        }
        lanes
    }

    /// The scalar of a value that is the same in all active lanes, though that may not be provable.
    fn get_uniform(&mut self, value: Value) -> ir::Value {
        let lanes = self.get(value);
        self.emitter.first_active(&lanes, &self.mask()).scalars[0]
    }

    fn get_all(&mut self, values: &[Value]) -> SmallVec<[Lanes; 3]> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    pub fn worker(&self) -> Pointer {
        Pointer::to(self.parameters[WORKER_PARAMETER])
    }

    fn routine_rows(&self) -> Pointer {
        Pointer::to(self.parameters[ROWS_PARAMETER])
    }

    pub fn instruction(&mut self, instruction: &Instruction) {
        let emitter = self.emitter;
        let Instruction { op, ref args, ref results, .. } = *instruction;
        let first = results.first();
        let ty = first.map_or(Type::I32, |&result| self.function.type_of(result));
        let shape = first.map_or(Shape::VARYING, |&result| self.analysis.shape(result));
        let wants_vectors = results.iter().any(|&result| self.analysis.is_spread_early(result));
        let one = |lanes: Lanes| -> Results { smallvec![lanes] };
        let lowered = match op {
            Op::Alu(op) => one(self.alu(op, ty, shape, args, wants_vectors)),
            Op::Lane(op) => {
                one(emitter.lane_operation(op, ty, shape, &self.get_all(args), &self.mask()))
            }
            Op::Load(access) => {
                let operands = self.get_all(args);
                let mask = self.mask();
                let location = Location::new(emitter, access, &operands, &mask);
                location.load(ty, shape, results.len() as u32, wants_vectors)
            }
            Op::Atomic(op, access) => {
                let operands = self.get_all(args);
                let mask = self.mask();
                let location = Location::new(emitter, access, &operands, &mask);
                one(location.atomic(op, &operands[ADDRESS_OPERANDS..]))
            }
            Op::LoadPrivate(array, bounds) => {
                let index = self.get(args[0]);
                one(self.private_array(array).load(ty, &index, bounds, &self.mask()))
            }
            Op::Parameter(index) => one(emitter.uniform(
                ty,
                shape,
                self.parameters[FIRST_OWN_PARAMETER + usize::from(index)],
            )),
            Op::PrivateAddress(array) => {
                one(emitter.uniform(ty, shape, self.private_array(array).start))
            }
            Op::Worker => one(emitter.uniform(ty, shape, self.worker().address)),
            Op::Table(table) => one(emitter.uniform(
                ty,
                shape,
                emitter.with(|builder| table_address(builder, table)),
            )),
            Op::Argument(index) => one(self.read_row(self.routine_rows(), u32::from(index), ty)),
            Op::Call { .. } => self.call_routine(args, results),
            Op::CallHost { .. } => {
                let scalars: Registers = args.iter().map(|&arg| self.get_uniform(arg)).collect();
                let result = self.call(scalars[0], &scalars[1..], true);
                result.map(|result| emitter.uniform(ty, shape, result)).into_iter().collect()
            }
            _ => return self.effect(op, args),
        };
        for (&result, lanes) in results.iter().zip(lowered) {
            self.define(result, lanes);
        }
    }

    /// An instruction without results.
    fn effect(&mut self, op: Op, args: &[Value]) {
        let emitter = self.emitter;
        let operands = self.get_all(args);
        let mask = self.mask();
        match op {
            Op::Store(access) => Location::new(emitter, access, &operands, &mask)
                .store(&operands[ADDRESS_OPERANDS..]),
            Op::StorePrivate(array, bounds) => {
                self.private_array(array).store(&operands[0], &operands[1], bounds, &mask)
            }
            Op::ClearPrivate(array) => self.private_array(array).clear(&mask),
            Op::Return(index) => {
                let row = FIRST_VALUE_ROW + u32::from(index);
                let registers = emitter.row(&operands[0]);
                if self.frames.is_empty() {
                    emitter.store_row(self.routine_rows(), row, &registers);
                } else {
                    emitter.blend_row(self.routine_rows(), row, &registers, &mask);
                }
            }
            Op::AcquireRelease if Architecture::HOST == Architecture::X86_64 => {}
            Op::Fence | Op::AcquireRelease => {
                emitter.with(|builder| builder.ins().fence());
            }
            Op::Prefetch(lines) => emitter.prefetch(&operands[0], lines.into()),
            Op::Barrier => self.barrier(),
            _ => unreachable!("{op:?} should have been expanded before lowering"),
        }
    }

    fn alu(
        &mut self,
        op: Alu,
        ty: Type,
        shape: Shape,
        args: &[Value],
        wants_vectors: bool,
    ) -> Lanes {
        let emitter = self.emitter;
        // A select's first operand is its condition, and every other operation's is of the working type.
        let operand_type = self.function.type_of(args[0]);
        let mut scalars = Registers::new();
        if has_scalars(ty, shape) && runs_on_scalars(op, ty, operand_type) {
            let operands: SmallVec<[Registers; 3]> =
                args.iter().map(|&arg| emitter.regroup(&self.get(arg), shape.group)).collect();
            let apply = |group| {
                let operands: Registers = operands.iter().map(|scalars| scalars[group]).collect();
                emitter.scalar_operation(op, ty, operand_type, &operands)
            };
            scalars = (0..operands[0].len()).map(apply).collect();
            if scalars.len() == 1 || !wants_vectors {
                return Lanes::from_scalars(ty, shape, scalars);
            }
        }
        let operands: SmallVec<[Lanes; 3]> = args.iter().map(|&arg| self.get_spread(arg)).collect();
        let apply = |part| {
            let operands: SmallVec<[Part; 3]> =
                operands.iter().map(|lanes| lanes.part(part)).collect();
            emitter.vector_operation(op, ty, operand_type, &operands)
        };
        let parts = (0..emitter.part_count(shape)).map(apply).collect();
        if scalars.is_empty() {
            emitter.lanes_from(ty, shape, parts)
        } else {
            Lanes { ty, shape, scalars, parts }
        }
    }

    /// A routine's argument or result.
    fn read_row(&self, rows: Pointer, index: u32, ty: Type) -> Lanes {
        Lanes::varying(
            ty,
            self.emitter.parts_from_rows(ty, &self.emitter.load_row(rows, FIRST_VALUE_ROW + index)),
        )
    }

    fn call_routine(&mut self, args: &[Value], results: &[Value]) -> Results {
        let emitter = self.emitter;
        let (scalars, arguments) = args.split_at(CALL_SCALARS);
        let scalars: Registers = scalars.iter().map(|&arg| self.get_uniform(arg)).collect();
        let rows = emitter.spill_area(FIRST_VALUE_ROW + results.len().max(arguments.len()) as u32);
        emitter.store_row(rows, MASK_ROW, &self.mask());
        for (row, &arg) in (FIRST_VALUE_ROW..).zip(arguments) {
            emitter.store_row(rows, row, &emitter.row(&self.get_spread(arg)));
        }
        let parameters = [&[self.worker().address, rows.address], &scalars[1..]].concat();
        self.call(scalars[0], &parameters, false);
        let rows = emitter.spill_area(0);
        (0..)
            .zip(results)
            .map(|(index, &result)| self.read_row(rows, index, self.function.type_of(result)))
            .collect()
    }

    fn call(&self, callee: ir::Value, args: &[ir::Value], has_result: bool) -> Option<ir::Value> {
        self.emitter.with(|builder| {
            let signature = builder.import_signature(signature(args.len(), has_result));
            let call = builder.ins().call_indirect(signature, callee, args);
            builder.inst_results(call).first().copied()
        })
    }
}

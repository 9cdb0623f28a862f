//! Lowers a function: keeps each value's registers, and hands each instruction to its family.

use cranelift_codegen::ir::{self, AbiParam, InstBuilder, Signature, UserFuncName, types};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranepipe_ir::{Alu, Function, Instruction, Op, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::Target;
use crate::analysis::{Analysis, Shape, runs_on_scalars};
use crate::batches::Scratch;
use crate::control::Frame;
use crate::emit::{Emitter, Pointer, Registers};
use crate::memory::Location;
use crate::value::{Lanes, Part, has_scalars};

pub struct Lowered {
    pub function: ir::Function,
    /// How much of the worker's scratch the function uses.
    pub scratch_bytes: usize,
}

/// The function must have been through `cranepipe_ir::passes::optimise`.
pub fn lower(function: &Function, target: Target) -> Lowered {
    let mut lowered =
        ir::Function::with_name_signature(UserFuncName::default(), signature(6, false));
    let mut context = FunctionBuilderContext::new();
    let emitter = Emitter::new(FunctionBuilder::new(&mut lowered, &mut context), target);
    let analysis = Analysis::of(function, target.lanes);
    let parameters = emitter.enter(emitter.block([types::I64; 6]));
    emitter.store(emitter.integer(types::I64, 0), Pointer(emitter.zeros(), 0));
    let mut lowering = Lowering {
        e: &emitter,
        function,
        analysis: &analysis,
        values: vec![None; function.values.len()],
        history: Vec::new(),
        control: emitter.all_on().into_vec(),
        frames: Vec::new(),
        scratch: Scratch::new(&emitter, function, parameters[0]),
        parameters,
    };
    if function.is_routine {
        let mask = emitter.load_row(lowering.routine_rows(), 0);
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
    signature.returns.extend(has_result.then(|| AbiParam::new(types::I64)));
    signature
}

pub type Results = SmallVec<[Lanes; 1]>;

pub struct Lowering<'a, 'f> {
    pub e: &'a Emitter<'f>,
    pub function: &'a Function,
    pub analysis: &'a Analysis,
    /// Those of [`cranepipe_abi::Entry`].
    pub parameters: Registers,
    /// What is in registers here. The rest is a constant, or is in the batch's scratch.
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
        self.control[..self.e.target.parts()].into()
    }

    pub fn set_mask(&mut self, mask: &[ir::Value]) {
        for (register, &part) in self.control.iter_mut().zip(mask) {
            // A constant from before a barrier would not dominate what follows it.
            *register = self.e.word_of(part).map_or(part, |word| self.e.vector(word));
        }
    }

    fn remember(&mut self, value: Value, lanes: Lanes) {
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
        if self.analysis.crosses_barrier(value) {
            self.save(value, &lanes);
        }
        if self.analysis.is_spread_early(value) {
            lanes.parts = self.e.vectors(&lanes);
        }
        self.remember(value, lanes);
    }

    pub fn get(&mut self, value: Value) -> Lanes {
        if let Some(lanes) = &self.values[value.index()] {
            return lanes.clone();
        }
        if let Some(bits) = self.function.constant(value) {
            return self.e.constant(self.function.type_of(value), bits);
        }
        let lanes = self.restore(value);
        self.remember(value, lanes.clone());
        lanes
    }

    /// The value with its vectors made.
    pub fn get_spread(&mut self, value: Value) -> Lanes {
        let mut lanes = self.get(value);
        if lanes.parts.is_empty() {
            lanes.parts = self.e.spread(&lanes);
            if self.function.constant(value).is_none() {
                self.remember(value, lanes.clone());
            }
        }
        lanes
    }

    /// The scalar of a value that is the same in all active lanes, though that may not be provable.
    fn get_uniform(&mut self, value: Value) -> ir::Value {
        let lanes = self.get(value);
        self.e.first_active(&lanes, &self.mask()).scalars[0]
    }

    fn get_all(&mut self, values: &[Value]) -> SmallVec<[Lanes; 3]> {
        values.iter().map(|&value| self.get(value)).collect()
    }

    fn routine_rows(&self) -> Pointer {
        Pointer(self.parameters[1], 0)
    }

    pub fn instruction(&mut self, instruction: &Instruction) {
        let e = self.e;
        let Instruction { op, ref args, ref results, .. } = *instruction;
        let first = results.first();
        let ty = first.map_or(Type::I32, |&result| self.function.type_of(result));
        let shape = first.map_or(Shape::VARYING, |&result| self.analysis.shape(result));
        let wants_vectors = results.iter().any(|&result| self.analysis.is_spread_early(result));
        let one = |lanes: Lanes| -> Results { smallvec![lanes] };
        let lowered = match op {
            Op::Alu(op) => one(self.alu(op, ty, shape, args, wants_vectors)),
            Op::Lane(op) => one(e.lane_operation(op, ty, shape, &self.get_all(args), &self.mask())),
            Op::Load(access) => {
                let operands = self.get_all(args);
                Location::new(e, access, &operands, &self.mask()).load(
                    ty,
                    shape,
                    results.len() as u32,
                    wants_vectors,
                )
            }
            Op::Atomic(op, access) => {
                let operands = self.get_all(args);
                one(Location::new(e, access, &operands, &self.mask()).atomic(op, &operands[3..]))
            }
            Op::LoadPrivate(array) => {
                let index = self.get(args[0]);
                one(self.private_array(array).load(ty, &index, &self.mask()))
            }
            Op::Parameter(index) => {
                one(e.uniform(ty, shape, self.parameters[2 + usize::from(index)]))
            }
            Op::Worker => one(e.uniform(ty, shape, self.parameters[0])),
            Op::Argument(index) => one(self.read_row(self.routine_rows(), u32::from(index), ty)),
            Op::Call { .. } => self.call_routine(args, results),
            Op::CallHost { .. } => {
                let scalars: Registers = args.iter().map(|&arg| self.get_uniform(arg)).collect();
                let result = self.call(scalars[0], &scalars[1..], true);
                result.map(|result| e.uniform(ty, shape, result)).into_iter().collect()
            }
            _ => return self.effect(op, args),
        };
        for (&result, lanes) in results.iter().zip(lowered) {
            self.define(result, lanes);
        }
    }

    /// An instruction without results.
    fn effect(&mut self, op: Op, args: &[Value]) {
        let e = self.e;
        let (operands, mask) = (self.get_all(args), self.mask());
        match op {
            Op::Store(access) => Location::new(e, access, &operands, &mask).store(&operands[3..]),
            Op::StorePrivate(array) => {
                self.private_array(array).store(&operands[0], &operands[1], &mask)
            }
            Op::ClearPrivate(array) => self.private_array(array).clear(&mask),
            Op::Return(index) if self.frames.is_empty() => {
                e.store_row(self.routine_rows(), 1 + u32::from(index), &e.row(&operands[0]));
            }
            Op::Return(index) => {
                e.blend_row(self.routine_rows(), 1 + u32::from(index), &e.row(&operands[0]), &mask)
            }
            Op::Fence => drop(e.with(|builder| builder.ins().fence())),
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
        let e = self.e;
        // A select's first operand is its condition, and every other operation's is of the working type.
        let operand_type = self.function.type_of(args[0]);
        let mut scalars = Registers::new();
        if has_scalars(ty, shape) && runs_on_scalars(op, ty, operand_type) {
            let operands: SmallVec<[Registers; 3]> =
                args.iter().map(|&arg| e.regroup(&self.get(arg), shape.group)).collect();
            let apply = |group| {
                let operands: Registers = operands.iter().map(|scalars| scalars[group]).collect();
                e.scalar_operation(op, ty, operand_type, &operands)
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
            e.vector_operation(op, ty, operand_type, &operands)
        };
        let parts = (0..e.part_count(shape)).map(apply).collect();
        if scalars.is_empty() {
            e.lanes_from(ty, shape, parts)
        } else {
            Lanes { ty, shape, scalars, parts }
        }
    }

    /// A routine's argument or result.
    fn read_row(&self, rows: Pointer, index: u32, ty: Type) -> Lanes {
        Lanes::varying(ty, self.e.parts_from_rows(ty, &self.e.load_row(rows, 1 + index)))
    }

    fn call_routine(&mut self, args: &[Value], results: &[Value]) -> Results {
        let e = self.e;
        let scalars: Registers = args[..5].iter().map(|&arg| self.get_uniform(arg)).collect();
        let rows = e.spill_area(1 + results.len().max(args.len() - 5) as u32);
        e.store_row(rows, 0, &self.mask());
        for (row, &arg) in (1..).zip(&args[5..]) {
            e.store_row(rows, row, &e.row(&self.get_spread(arg)));
        }
        self.call(scalars[0], &[&[self.parameters[0], rows.0], &scalars[1..]].concat(), false);
        let rows = e.spill_area(0);
        (0..)
            .zip(results)
            .map(|(index, &result)| self.read_row(rows, index, self.function.type_of(result)))
            .collect()
    }

    fn call(&self, callee: ir::Value, args: &[ir::Value], has_result: bool) -> Option<ir::Value> {
        self.e.with(|builder| {
            let signature = builder.import_signature(signature(args.len(), has_result));
            let call = builder.ins().call_indirect(signature, callee, args);
            builder.inst_results(call).first().copied()
        })
    }
}

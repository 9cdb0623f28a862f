//! The state of one translation, its overall order, and the dispatch of instructions to their families.

use std::rc::Rc;

use cranepipe_ir::{
    self as ir, Binding, Builder, DerivativeGroup, Function, Label, Shader, ShaderOp, Stage, Type,
    Value, Values,
};
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{ExecutionMode, Op};
use rustc_hash::FxHashMap;

use crate::bulk::{Bulk, Bulks};
use crate::conversion::reinterpret;
use crate::error::{Error, Outcome, Problem, require};
use crate::float_controls::FloatControls;
use crate::instruction::{Instruction, error_at, split, string, take};
use crate::interface::Interface;
use crate::local::Local;
use crate::memory::WorkgroupLayout;
use crate::module::{EntryPoint, InstructionSet, Marks, Module, Widths};
use crate::operands::Class;
use crate::pointer::Pointer;
use crate::ray::RayInterface;
use crate::structure::Plan;
use crate::types::{TypeId, Types};
use crate::{limits, visibility};

/// What an id stands for.
#[derive(Clone, Copy)]
pub enum Object {
    Type(TypeId),
    Data(Data),
    Bulk(Bulk),
    Pointer(Pointer),
}

/// A value, flattened to a run of [`Translator::scalars`] with the types of its type's leaves.
#[derive(Clone, Copy)]
pub struct Data {
    pub ty: TypeId,
    pub start: u32,
}

/// An instruction that has a result.
#[derive(Clone, Copy)]
pub struct Operation<'o> {
    pub op: Op,
    pub ty: TypeId,
    pub id: u32,
    pub args: &'o [u32],
}

pub struct Translator<'a> {
    pub module: &'a Module,
    pub builder: &'a Builder,
    pub specialisation: FxHashMap<u32, u64>,
    /// Everything but the function, filled in along the way.
    pub shader: Shader,
    /// See [`Widths::register_lanes`].
    pub register_lanes: u32,
    pub marks: Marks,
    pub types: Types,
    /// For each id, one more than its index in `objects`; zero while it is undefined. Inlining a
    /// function again redefines its ids.
    slots: Vec<u32>,
    objects: Vec<Object>,
    pub scalars: Vec<Value>,
    pub bulks: Bulks,
    /// The arrays of storage buffers, among which a variable pointer may choose.
    pub buffer_arrays: Vec<Binding>,
    pub locals: Vec<Local>,
    /// The total size of the private arrays so far.
    pub private_words: usize,
    pub workgroup: WorkgroupLayout,
    pub interface: Interface,
    pub rays: RayInterface,
    pub plans: FxHashMap<u32, Rc<Plan>>,
    /// The functions that are being inlined, the entry point first.
    pub call_stack: Vec<u32>,
    /// How deeply control flow and calls are nested here.
    pub depth: usize,
    /// The scope around the shader's body, which a discard leaves, as do a task's launch and the end
    /// of a ray.
    pub body: Option<Label>,
    pub float_controls: FloatControls,
    /// What [`Self::spend`] has counted.
    work: usize,
    /// Scalar stores, which are operations that make no value.
    pub stores: usize,
}

pub fn translate(
    module: &Module,
    stage: Stage,
    entry: &EntryPoint,
    specialisation: &[(u32, u64)],
    Widths { subgroup_size, register_lanes }: Widths,
    marks: Marks,
) -> Result<Shader, Error> {
    let builder = Builder::new(&entry.name);
    let mut translator = Translator {
        module,
        builder: &builder,
        specialisation: specialisation.iter().copied().collect(),
        shader: Shader { subgroup_size, ..Shader::new(stage, Function::default()) },
        register_lanes,
        marks,
        types: Types::default(),
        slots: vec![0; module.id_bound as usize],
        objects: Vec::new(),
        scalars: Vec::new(),
        bulks: Bulks::default(),
        buffer_arrays: Vec::new(),
        locals: Vec::new(),
        private_words: 0,
        workgroup: WorkgroupLayout::default(),
        interface: Interface::new(module, entry),
        rays: RayInterface::default(),
        plans: FxHashMap::default(),
        call_stack: Vec::new(),
        depth: 0,
        body: None,
        float_controls: FloatControls::default(),
        work: 0,
        stores: 0,
    };
    translator.translate_entry_point(entry)?;
    let Translator { mut shader, interface, .. } = translator;
    shader.function = builder.finish();
    visibility::carry_values_out_of_blocks(&mut shader.function);
    ir::passes::keep_halves_in_singles(&mut shader.function);
    if stage == Stage::Geometry {
        shader.function = interface.without_unstored_outputs(&shader.function);
    }
    Ok(shader)
}

/// Gives an operation's components, or `None` if it belongs to another family.
type Family<'a> = fn(&mut Translator<'a>, Operation<'_>) -> Outcome<Option<Values>>;

impl<'a> Translator<'a> {
    fn translate_entry_point(&mut self, entry: &EntryPoint) -> Result<(), Error> {
        let module = self.module;
        let at_entry = |problem| error_at(&module.words, entry.offset, problem);
        self.for_each_at(&module.declarations, Self::declare)?;
        self.for_each_at(&module.modes, |this, mode| this.apply_mode(entry, mode))?;
        self.settle_workgroup_size().map_err(at_entry)?;
        self.require_whole_quads().map_err(at_entry)?;
        self.require_primitive_modes().map_err(at_entry)?;
        self.read_inputs()?;
        use Stage::{AnyHit, Fragment, Intersection, Task};
        if matches!(self.shader.stage, Fragment | Task | AnyHit | Intersection) {
            self.body = Some(self.builder.begin_scope());
        }
        self.inline(entry.offset, entry.function, &[])?;
        if self.body.is_some() {
            self.builder.end(&[]);
        }
        self.return_payload().map_err(at_entry)?;
        self.write_outputs()
    }

    fn for_each_at(
        &mut self,
        offsets: &[u32],
        visit: impl Fn(&mut Self, Instruction<'_>) -> Outcome,
    ) -> Result<(), Error> {
        for &offset in offsets {
            let instruction = Instruction::read(&self.module.words, offset)?;
            self.builder.set_source(offset);
            self.spend(instruction.operands.len())
                .and_then(|()| visit(self, instruction))
                .map_err(|problem| instruction.error(problem))?;
        }
        Ok(())
    }

    fn declare(&mut self, instruction: Instruction<'_>) -> Outcome {
        if self.declare_type(instruction)? {
            return Ok(());
        }
        let operation = self.operation(instruction)?;
        match operation.op {
            Op::Variable => self.declare_global_variable(operation, instruction.offset),
            _ => self.declare_constant(operation),
        }
    }

    fn apply_mode(&mut self, entry: &EntryPoint, instruction: Instruction<'_>) -> Outcome {
        let ([function, mode], operands) = split(instruction.operands)?;
        if function != entry.function {
            return Ok(());
        }
        match ExecutionMode::from_u32(mode) {
            Some(ExecutionMode::LocalSize) => self.shader.workgroup_size = take(operands)?,
            Some(ExecutionMode::LocalSizeId) => {
                for (axis, id) in take::<3>(operands)?.into_iter().enumerate() {
                    self.shader.workgroup_size[axis] =
                        u32::try_from(self.literal(id)?).unwrap_or(u32::MAX);
                }
            }
            Some(ExecutionMode::PostDepthCoverage) => self.shader.post_depth_coverage = true,
            Some(ExecutionMode::EarlyFragmentTests) => self.shader.early_fragment_tests = true,
            Some(ExecutionMode::DenormPreserve) => {
                self.float_controls.preserves_subnormals |= operands == [32]
            }
            Some(ExecutionMode::FPFastMathDefault) => self.set_fast_math_default(operands)?,
            Some(ExecutionMode::DerivativeGroupQuadsKHR) => {
                self.shader.derivative_group = Some(DerivativeGroup::Quads)
            }
            Some(ExecutionMode::DerivativeGroupLinearKHR) => {
                self.shader.derivative_group = Some(DerivativeGroup::Linear)
            }
            Some(ExecutionMode::DenormFlushToZero | ExecutionMode::RoundingModeRTZ) => {
                return Err(Problem::Unsupported("execution mode", mode));
            }
            // The other modes are promises, or ask for what generated code always does.
            Some(mode) => self.apply_primitive_mode(mode, operands)?,
            None => {}
        }
        Ok(())
    }

    fn settle_workgroup_size(&mut self) -> Outcome {
        let size = &mut self.shader.workgroup_size;
        *size = match self.shader.stage {
            stage if stage.has_workgroups() => self.workgroup.size_constant.unwrap_or(*size),
            _ => [1; 3],
        };
        let invocations =
            size.iter().fold(1_usize, |product, &side| product.saturating_mul(side as usize));
        require(invocations > 0, Problem::Invalid("has a workgroup size of zero"))?;
        Ok(limits::WORKGROUP_INVOCATIONS.check(invocations)?)
    }

    /// Accounts for work that grows with inlining or with the size of a type.
    pub fn spend(&mut self, amount: usize) -> Outcome {
        self.work += amount;
        limits::INLINED_WORDS.check(self.work)?;
        Ok(limits::INLINED_OPERATIONS.check(self.builder.value_count() + self.stores)?)
    }

    pub fn require_stage(&self, stage: Stage) -> Outcome {
        require(self.shader.stage == stage, Problem::Invalid("is not allowed in this stage"))
    }

    pub fn object(&self, id: u32) -> Outcome<Object> {
        match self.slots.get(id as usize) {
            Some(&slot) if slot > 0 => Ok(self.objects[slot as usize - 1]),
            _ => Err(Problem::Undefined(id)),
        }
    }

    pub fn define(&mut self, id: u32, object: Object) -> Outcome {
        match self.slots.get_mut(id as usize) {
            None => return Err(Problem::Expected(id, "below the header's bound")),
            Some(slot @ 0) => {
                self.objects.push(object);
                *slot = self.objects.len() as u32;
            }
            Some(slot) => self.objects[*slot as usize - 1] = object,
        }
        Ok(())
    }

    pub fn operation<'o>(&self, instruction: Instruction<'o>) -> Outcome<Operation<'o>> {
        let read = split(instruction.operands).and_then(|([ty, id], args)| {
            Ok(Operation { op: instruction.op, ty: self.ty(ty)?, id, args })
        });
        // An instruction that has no result is not malformed, but one that is not supported.
        read.map_err(|problem| {
            let grammar = INSTRUCTION_TABLE.lookup_opcode(instruction.op as u32);
            match grammar.and_then(|grammar| grammar.operands.first()) {
                Some(first) if first.kind == OperandKind::IdResultType => problem,
                _ => Problem::UnsupportedInstruction,
            }
        })
    }

    /// Translates an instruction of a block that does not affect control flow.
    #[inline(never)]
    pub fn translate_instruction(&mut self, instruction: Instruction<'_>) -> Outcome {
        let operands = instruction.operands;
        match instruction.op {
            Op::Nop | Op::Line | Op::NoLine | Op::AssumeTrueKHR | Op::ExtInstWithForwardRefsKHR => {
                Ok(())
            }
            Op::Store => self.store_instruction(operands),
            Op::CopyMemory => self.copy_memory(operands),
            Op::AtomicStore => self.atomic_store(operands),
            Op::CooperativeMatrixStoreKHR => self.cooperative_store(operands),
            Op::ImageWrite => self.image_write(operands),
            Op::ControlBarrier => self.control_barrier(operands),
            Op::MemoryBarrier => self.memory_barrier(operands),
            Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT => {
                // The stage runs whole invocations in order, which is more than any mode asks.
                self.shader.interlocks = true;
                self.bulks.note_memory_change();
                self.keep_order();
                self.require_stage(Stage::Fragment)
            }
            Op::DemoteToHelperInvocation => self.demote(),
            Op::EmitVertex | Op::EmitStreamVertex | Op::EndPrimitive | Op::EndStreamPrimitive => {
                self.geometry_instruction(instruction.op, operands)
            }
            Op::SetMeshOutputsEXT => self.set_mesh_outputs(operands),
            Op::RayQueryInitializeKHR
            | Op::RayQueryTerminateKHR
            | Op::RayQueryConfirmIntersectionKHR
            | Op::RayQueryGenerateIntersectionKHR => {
                self.query_instruction(instruction.op, operands)
            }
            Op::TraceRayKHR => self.trace_ray(operands),
            Op::ExecuteCallableKHR => self.execute_callable(operands),
            Op::ExtInst => {
                let ([ty, id, set, number], args) = split(operands)?;
                match self.module.instruction_sets.get(&set) {
                    Some(InstructionSet::Glsl) => {
                        let operation = Operation { op: Op::ExtInst, ty: self.ty(ty)?, id, args };
                        let values = self.glsl(number, operation)?;
                        self.define_numbers(operation, &values)
                    }
                    Some(InstructionSet::Printf) => self.print(args),
                    Some(_) => Ok(()),
                    None => Err(Problem::Expected(
                        set,
                        "GLSL.std.450 or a non-semantic instruction set",
                    )),
                }
            }
            _ => self.evaluate(self.operation(instruction)?),
        }
    }

    fn print(&mut self, args: &[u32]) -> Outcome {
        let ([format], args) = split(args)?;
        let mut components = Values::new();
        for &id in args {
            let data = self.data(id)?;
            components.extend(self.values(data)?);
        }
        let &offset =
            self.module.strings.get(&format).ok_or(Problem::Expected(format, "a string"))?;
        let operands =
            Instruction::read(&self.module.words, offset).map_or(&[][..], |string| string.operands);
        self.spend(operands.len())?;
        let ([_id], literal) = split(operands)?;
        let (text, _) = string(literal)?;
        let op = ShaderOp::Print(self.shader.print_formats.len() as u32);
        self.shader.print_formats.push(text);
        self.builder.emit(ir::Op::Shader(op), &components, &[]);
        Ok(())
    }

    /// Every scope reads the device's clock.
    fn read_clock(&mut self, operation: Operation<'_>) -> Outcome<Option<Values>> {
        if operation.op != Op::ReadClockKHR {
            return Ok(None);
        }
        let ty = self.result_component(operation, Class::Integer)?;
        let time = self.builder.emit(ir::Op::Shader(ShaderOp::Clock), &[], &[Type::I64]);
        Ok(Some(reinterpret(self.builder, &time, ty)))
    }

    pub fn evaluate(&mut self, operation: Operation<'_>) -> Outcome {
        if let Some(object) = self.pointer_operation(operation)? {
            return self.define(operation.id, object);
        }
        if let Some(object) = self.composite_operation(operation)? {
            return self.define(operation.id, object);
        }
        let families: [Family<'a>; 13] = [
            Self::float_operation,
            Self::integer_operation,
            Self::bit_operation,
            Self::conversion,
            Self::cooperative_operation,
            Self::matrix_operation,
            Self::image_operation,
            Self::atomic_operation,
            Self::subgroup_operation,
            Self::pointer_query,
            Self::read_clock,
            Self::query_operation,
            Self::report_intersection,
        ];
        for family in families {
            if let Some(values) = family(self, operation)? {
                return self.define_numbers(operation, &values);
            }
        }
        Err(Problem::UnsupportedInstruction)
    }
}

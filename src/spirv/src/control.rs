//! Emits a function's plan: control flow, phis, and calls, which are always inlined.
//!
//! Emitting recurses once for each level of nesting. Functions with large frames are marked
//! `#[inline(never)]`, which keeps those frames out of the recursion.

use std::rc::Rc;

use cranepipe_ir::{self as ir, Bool, Label, ShaderOp, Stage, Typed, Values, Variable};
use rspirv::spirv::Op;

use crate::error::{Error, Outcome, Problem, require};
use crate::instruction::{Instruction, ends_invocation, error_at, instructions, split, take};
use crate::limits;
use crate::operands::Class;
use crate::pointer::Pointer;
use crate::structure::{Plan, Step, Target, Test};
use crate::translator::{Data, Object, Translator};
use crate::types::TypeId;

/// Consecutive IR variables, one for each scalar of a type.
#[derive(Clone, Copy)]
pub struct Variables {
    ty: TypeId,
    first: u32,
}

/// Carries a value from one block to another, as for a phi.
#[derive(Clone, Copy)]
enum Carrier {
    Variables(Variables),
    /// For a large value.
    Temporary(Pointer),
}

/// What a call passes for a parameter.
#[derive(Clone, Copy)]
pub enum Argument {
    Id(u32),
    /// A number that has no id, such as an element of a matrix.
    Number(ir::Value),
}

/// One inlined copy of a function.
struct Frame<'p> {
    plan: &'p Plan,
    /// The label of each target whose scope is open.
    labels: Vec<Option<Label>>,
    phis: Vec<Carrier>,
    result_type: TypeId,
    /// Holds the result where more than one instruction returns.
    result_carrier: Option<Carrier>,
    result: Option<Object>,
    /// The offset of the latest instruction, for errors in the structure around it.
    offset: u32,
}

impl<'a> Translator<'a> {
    fn carrier(&mut self, ty: TypeId) -> Outcome<Carrier> {
        if self.is_large(ty) {
            self.cleared_temporary(ty).map(Carrier::Temporary)
        } else {
            self.variables_for(ty).map(Carrier::Variables)
        }
    }

    fn send(&mut self, carrier: Carrier, id: u32) -> Outcome {
        match carrier {
            Carrier::Variables(variables) => {
                let data = self.data_like(id, variables.ty)?;
                self.put(variables, data)
            }
            Carrier::Temporary(pointer) => self.store_object(pointer, id),
        }
    }

    fn receive(&mut self, carrier: Carrier) -> Outcome<Object> {
        match carrier {
            Carrier::Variables(variables) => self.get(variables).map(Object::Data),
            Carrier::Temporary(pointer) => self.load_object(pointer, pointer.pointee, false),
        }
    }

    pub fn variables_for(&mut self, ty: TypeId) -> Outcome<Variables> {
        let leaves = self.types.leaves(ty)?;
        self.spend(leaves.len() + 1)?;
        Ok(Variables { ty, first: self.consecutive_variables(leaves.iter().copied()) })
    }

    /// Makes a variable of each type, and gives the number of the first.
    pub fn consecutive_variables(&self, types: impl Iterator<Item = ir::Type>) -> u32 {
        let mut first = None;
        for ty in types {
            let Variable(number) = self.builder.variable(ty);
            first.get_or_insert(number);
        }
        first.unwrap_or(0)
    }

    pub fn put(&mut self, variables: Variables, data: Data) -> Outcome {
        for (variable, value) in (variables.first..).zip(self.values(data)?) {
            self.stores += 1;
            self.builder.store_variable(Variable(variable), value);
        }
        Ok(())
    }

    pub fn get(&mut self, Variables { ty, first }: Variables) -> Outcome<Data> {
        let variables = (first..).take(self.types[ty].scalars as usize);
        let values: Values =
            variables.map(|variable| self.builder.load_variable(Variable(variable))).collect();
        self.new_data(ty, &values)
    }

    pub fn demote(&mut self) -> Outcome {
        self.require_stage(Stage::Fragment)?;
        self.builder.emit(ir::Op::Shader(ShaderOp::Demote), &[], &[]);
        Ok(())
    }

    fn error(&self, offset: u32, problem: impl Into<Problem>) -> Error {
        error_at(&self.module.words, offset, problem)
    }

    /// Inlines a function for the instruction at `offset`, and gives its result.
    pub fn inline(
        &mut self,
        offset: u32,
        function: u32,
        arguments: &[Argument],
    ) -> Result<Object, Error> {
        if self.call_stack.contains(&function) {
            return Err(self.error(offset, Problem::Invalid("is recursive")));
        }
        let plan = self.plan(offset, function)?;
        self.bind_parameters(&plan, arguments).map_err(|problem| self.error(offset, problem))?;
        let mut frame = self.frame(&plan)?;
        self.call_stack.push(function);
        self.emit_steps(&mut frame, &plan.steps)?;
        self.call_stack.pop();
        let result = match (frame.result_carrier, frame.result) {
            (Some(carrier), _) => self.receive(carrier),
            (None, Some(result)) => return Ok(result),
            (None, None) => self.zeros(frame.result_type).map(Object::Data),
        };
        result.map_err(|problem| self.error(offset, problem))
    }

    #[inline(never)]
    fn plan(&mut self, offset: u32, function: u32) -> Result<Rc<Plan>, Error> {
        if let Some(plan) = self.plans.get(&function) {
            return Ok(plan.clone());
        }
        let range = self.module.functions.get(&function);
        let range =
            range.ok_or_else(|| self.error(offset, Problem::Expected(function, "a function")))?;
        let plan = Rc::new(Plan::new(self.module, range.clone())?);
        self.plans.insert(function, plan.clone());
        Ok(plan)
    }

    #[inline(never)]
    fn bind_parameters(&mut self, plan: &Plan, arguments: &[Argument]) -> Outcome {
        let parameters = &plan.graph.parameters;
        require(
            parameters.len() == arguments.len(),
            Problem::Invalid("has the wrong number of arguments"),
        )?;
        for (&[ty, id], &argument) in parameters.iter().zip(arguments) {
            let ty = self.ty(ty)?;
            let object = match argument {
                Argument::Id(argument) => self.copy_object(argument, ty)?,
                Argument::Number(number) => Object::Data(self.numbers_as(ty, &[number]).map_err(
                    |problem| match problem {
                        Problem::ResultType => Problem::Expected(id, "of its argument's type"),
                        other => other,
                    },
                )?),
            };
            self.define(id, object)?;
        }
        self.spend(plan.target_count)
    }

    #[inline(never)]
    fn frame<'p>(&mut self, plan: &'p Plan) -> Result<Frame<'p>, Error> {
        let words = &self.module.words;
        let at_function = |problem| error_at(words, plan.offset, problem);
        let mut phis = Vec::with_capacity(plan.graph.phis.len());
        for phi in &plan.graph.phis {
            let carrier = self.ty(phi.ty).and_then(|ty| self.carrier(ty));
            phis.push(carrier.map_err(|problem| error_at(words, phi.offset, problem))?);
        }
        let result_type = self.ty(plan.graph.result_type).map_err(at_function)?;
        let result_carrier = (plan.graph.returns > 1).then(|| self.carrier(result_type));
        Ok(Frame {
            plan,
            labels: vec![None; plan.target_count],
            phis,
            result_type,
            result_carrier: result_carrier.transpose().map_err(at_function)?,
            result: None,
            offset: plan.offset,
        })
    }

    fn emit_steps(&mut self, frame: &mut Frame<'_>, steps: &[Step]) -> Result<(), Error> {
        self.depth += 1;
        limits::NESTING.check(self.depth).map_err(|limit| self.error(frame.offset, limit))?;
        // The condition of the last if, which a switch's next case includes to be fallen into.
        let mut previous = self.builder.bool(false);
        for step in steps {
            if !self.builder.is_reachable() {
                break;
            }
            match step {
                Step::Block(block) => self.emit_block(frame, *block)?,
                Step::If { offset, test, then, otherwise } => {
                    previous = self
                        .test(*offset, test, previous)
                        .map_err(|problem| self.error(*offset, problem))?;
                    self.emit_if(frame, previous, then, otherwise)?;
                }
                Step::Scope(target, body) => {
                    self.emit_labelled(frame, Some(*target), self.builder.begin_scope(), body)?
                }
                Step::Loop(target, body) => {
                    self.bulks.note_loop();
                    let (label, _) = self.builder.begin_loop(&[], false);
                    self.emit_labelled(frame, *target, label, body)?
                }
                Step::Break(target) => {
                    let label = frame.labels[target.0]
                        .ok_or_else(|| self.error(frame.offset, Problem::Unstructured))?;
                    self.builder.break_to(label, &[]);
                }
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn emit_labelled(
        &mut self,
        frame: &mut Frame<'_>,
        target: Option<Target>,
        label: Label,
        body: &[Step],
    ) -> Result<(), Error> {
        let outer = target.and_then(|target| frame.labels[target.0].replace(label));
        self.emit_steps(frame, body)?;
        if let Some(target) = target {
            frame.labels[target.0] = outer;
        }
        self.builder.end(&[]);
        Ok(())
    }

    fn emit_if(
        &mut self,
        frame: &mut Frame<'_>,
        condition: Bool<'_>,
        then: &[Step],
        otherwise: &[Step],
    ) -> Result<(), Error> {
        if let Some(truth) = self.builder.constant_of(condition.value()) {
            return self.emit_steps(frame, if truth == 0 { otherwise } else { then });
        }
        let (condition, then, otherwise) = if then.is_empty() {
            (!condition, otherwise, then)
        } else {
            (condition, then, otherwise)
        };
        self.builder.begin_if(condition.value());
        self.emit_steps(frame, then)?;
        if !otherwise.is_empty() {
            self.builder.begin_else(&[]);
            self.emit_steps(frame, otherwise)?;
        }
        self.builder.end(&[]);
        Ok(())
    }

    #[inline(never)]
    fn test(&mut self, offset: u32, test: &Test, previous: Bool<'a>) -> Outcome<Bool<'a>> {
        self.builder.set_source(offset);
        Ok(match *test {
            Test::Condition(id) => Bool(self.builder, self.scalar(id, Class::Bool)?),
            Test::Among { selector, ref ranges, or_previous } => {
                let among = self.among(selector, ranges)?;
                if or_previous { previous | among } else { among }
            }
            Test::NotAmong { selector, ref ranges } => !self.among(selector, ranges)?,
            // The literals of a narrow signed selector are extended to 32 bits, which keeps their order.
            Test::Below { selector, pivot } => self.integer(selector)?.lt(pivot),
        })
    }

    /// Whether the selector lies in any of these inclusive ranges.
    pub fn among(&mut self, selector: u32, ranges: &[(u64, u64)]) -> Outcome<Bool<'a>> {
        self.spend(ranges.len())?;
        let selector = self.integer(selector)?;
        let tests = ranges.iter().map(|&(low, high)| match high - low {
            0 => selector.eq(low),
            span => (selector - low).le(span.min(selector.ty().mask())),
        });
        Ok(tests.reduce(|any, test| any | test).unwrap_or(self.builder.bool(false)))
    }

    fn emit_block(&mut self, frame: &mut Frame<'_>, index: usize) -> Result<(), Error> {
        let graph = &frame.plan.graph;
        let block = &graph.blocks[index];
        for instruction in instructions(&self.module.words, block.body.clone()) {
            let instruction = instruction?;
            frame.offset = instruction.offset;
            self.builder.set_source(instruction.offset);
            self.spend(instruction.operands.len() + 1)
                .map_err(|problem| instruction.error(problem))?;
            if self.marks.counts {
                self.count(instruction.offset, &block.choice)
                    .map_err(|problem| instruction.error(problem))?;
            }
            match instruction.op {
                Op::FunctionCall => self.call(instruction)?,
                Op::CooperativeMatrixPerElementOpNV => self.map_elements(instruction)?,
                Op::CooperativeMatrixReduceNV => self.reduce_elements(instruction)?,
                _ => {
                    self.emit_instruction(frame, instruction)
                        .map_err(|problem| instruction.error(problem))?;
                    continue;
                }
            }
            if !self.builder.is_reachable() {
                return Ok(());
            }
        }
        // A phi reads its variables on entry, so they can be set for every successor at once.
        for &(phi, value) in &block.phi_values {
            self.spend(1)
                .and_then(|()| self.send(frame.phis[phi], value))
                .map_err(|problem| self.error(graph.phis[phi].offset, problem))?;
        }
        Ok(())
    }

    fn call(&mut self, instruction: Instruction<'_>) -> Result<(), Error> {
        let here = |problem| instruction.error(problem);
        let ([ty, id, function], arguments) = split(instruction.operands).map_err(here)?;
        let arguments: Vec<_> = arguments.iter().copied().map(Argument::Id).collect();
        let result = self.inline(instruction.offset, function, &arguments)?;
        // Copying the result onto itself checks it against the call's type.
        self.define(id, result)
            .and_then(|()| self.copy_object(id, self.ty(ty)?))
            .and_then(|result| self.define(id, result))
            .map_err(here)
    }

    #[inline(never)]
    fn emit_instruction(&mut self, frame: &mut Frame<'_>, instruction: Instruction<'_>) -> Outcome {
        match instruction.op {
            Op::SelectionMerge
            | Op::LoopMerge
            | Op::Branch
            | Op::BranchConditional
            | Op::Switch
            | Op::Return
            | Op::Unreachable => {}
            Op::Phi => {
                let [_, id] = take(instruction.operands)?;
                let phi =
                    frame.plan.graph.phis.partition_point(|phi| phi.offset < instruction.offset);
                let object = self.receive(frame.phis[phi])?;
                self.define(id, object)?;
            }
            Op::ReturnValue => {
                let [id] = take(instruction.operands)?;
                match frame.result_carrier {
                    Some(carrier) => self.send(carrier, id)?,
                    None => frame.result = Some(self.copy_object(id, frame.result_type)?),
                }
            }
            op if ends_invocation(op) => {
                match instruction.op {
                    Op::EmitMeshTasksEXT => self.emit_mesh_tasks(instruction.operands)?,
                    Op::IgnoreIntersectionKHR | Op::TerminateRayKHR => self.end_any_hit(op)?,
                    _ => self.demote()?,
                }
                if let Some(body) = self.body {
                    self.builder.break_to(body, &[]);
                }
            }
            _ => self.translate_instruction(instruction)?,
        }
        Ok(())
    }
}

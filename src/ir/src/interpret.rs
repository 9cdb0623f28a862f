//! Runs a function on one batch of lanes, as plainly as possible: the oracle for the passes and the
//! code generators.

mod lanes;
mod memory;

use thiserror::Error;

use crate::{
    Block, Exit, Function, Instruction, Node, Op, Type, Value, Values, evaluate, math, rewrite,
};
use memory::Regions;

const MOST_LANES: usize = crate::MOST_LANES as usize;
const DEFAULT_STEPS: u64 = 1 << 32;

/// A value's bits in each lane.
type Lanes = [u64; MOST_LANES];
/// A bit for each lane.
type Mask = u64;
type HostFunction<'m> = Box<dyn FnMut(&[u64]) -> u64 + 'm>;

#[derive(Clone, Debug, Error, PartialEq, Eq)]
pub enum Fault {
    #[error("nothing is mapped at {0:#x}")]
    Unmapped(u64),
    #[error("{0} cannot be interpreted")]
    Unsupported(Op),
    #[error("an operand of {0} differs between lanes")]
    NotUniform(Op),
    #[error("an unreachable point was reached")]
    Unreachable,
    #[error("the function did not end within its steps")]
    OutOfSteps,
}

/// The memory, routines and host functions that a function can reach, at addresses that the caller
/// chooses.
pub struct Machine<'m> {
    lanes: usize,
    regions: Regions<'m>,
    routines: Vec<(u64, std::rc::Rc<Function>)>,
    host_functions: Vec<(u64, HostFunction<'m>)>,
    /// What [`Op::Worker`] gives.
    pub worker: u64,
    /// How many more nodes and block ends may run.
    pub steps: u64,
}

impl<'m> Machine<'m> {
    pub fn new(lanes: u32) -> Self {
        assert!(lanes.is_power_of_two() && lanes as usize <= MOST_LANES);
        Self {
            lanes: lanes as usize,
            regions: Regions::default(),
            routines: Vec::new(),
            host_functions: Vec::new(),
            worker: 0,
            steps: DEFAULT_STEPS,
        }
    }

    pub fn map(&mut self, base: u64, bytes: &'m mut [u8]) -> &mut Self {
        self.regions.map(base, bytes);
        self
    }

    pub fn map_routine(&mut self, address: u64, routine: &Function) -> &mut Self {
        self.routines.push((address, without_math(routine).into()));
        self
    }

    pub fn map_host_function(
        &mut self,
        address: u64,
        function: impl FnMut(&[u64]) -> u64 + 'm,
    ) -> &mut Self {
        self.host_functions.push((address, Box::new(function)));
        self
    }

    pub fn run(&mut self, function: &Function, parameters: [u64; 4]) -> Result<(), Fault> {
        let function = without_math(function);
        Run::new(&function, parameters, self.all_lanes()).finish(self)
    }

    fn all_lanes(&self) -> Mask {
        Mask::MAX >> (MOST_LANES - self.lanes)
    }
}

/// Copies only if it must, so that the oracle normally owes nothing to the builder.
fn without_math(function: &Function) -> Function {
    let mut has_math = false;
    function
        .body
        .for_each_instruction(&mut |instruction| has_math |= matches!(instruction.op, Op::Math(_)));
    if !has_math {
        return function.clone();
    }
    rewrite(function, |builder, op, args, _| match op {
        Op::Math(op) => Some(Values::from_slice(&[math::expand(builder, op, args)])),
        _ => None,
    })
}

/// The lanes whose bits are set.
fn each(mask: Mask) -> impl Iterator<Item = usize> {
    (0..MOST_LANES).filter(move |lane| mask >> lane & 1 != 0)
}

/// A block that is running.
#[derive(Clone)]
struct Frame<'f> {
    /// `None` for the body of a function or of batches.
    construct: Option<&'f Node>,
    block: &'f Block,
    next: usize,
    /// The lanes that have yet to run an if's second arm.
    waiting: Mask,
    /// The lanes that have finished the construct.
    finished: Mask,
}

impl<'f> Frame<'f> {
    fn new(construct: Option<&'f Node>, block: &'f Block) -> Self {
        Self { construct, block, next: 0, waiting: 0, finished: 0 }
    }
}

/// One batch's progress. The frames are explicit so that it can pause at a barrier.
#[derive(Clone)]
struct Run<'f> {
    function: &'f Function,
    parameters: [u64; 4],
    values: Vec<Lanes>,
    variables: Vec<Lanes>,
    /// Each private array, a word at a time.
    arrays: Vec<Vec<[u32; MOST_LANES]>>,
    /// A routine's arguments and results.
    slots: Vec<Lanes>,
    active: Mask,
    frames: Vec<Frame<'f>>,
}

impl<'f> Run<'f> {
    fn new(function: &'f Function, parameters: [u64; 4], active: Mask) -> Self {
        Self {
            function,
            parameters,
            values: function
                .values
                .iter()
                .map(|data| [data.constant.unwrap_or(0); MOST_LANES])
                .collect(),
            variables: vec![[0; MOST_LANES]; function.variables.len()],
            arrays: function
                .private_arrays
                .iter()
                .map(|&words| vec![[0; MOST_LANES]; words as usize])
                .collect(),
            slots: Vec::new(),
            active,
            frames: vec![Frame::new(None, &function.body)],
        }
    }

    fn finish(&mut self, machine: &mut Machine<'_>) -> Result<(), Fault> {
        while !self.frames.is_empty() {
            self.run_to_barrier(machine)?;
        }
        Ok(())
    }

    fn run_to_barrier(&mut self, machine: &mut Machine<'_>) -> Result<(), Fault> {
        while let Some(frame) = self.frames.last_mut() {
            machine.steps = machine.steps.checked_sub(1).ok_or(Fault::OutOfSteps)?;
            let node = frame.block.nodes.get(frame.next).filter(|_| self.active != 0);
            frame.next += 1;
            match node {
                Some(Node::Instruction(instruction)) if instruction.op == Op::Barrier => break,
                Some(node) => self.node(node, machine)?,
                None => self.end_block()?,
            }
        }
        Ok(())
    }

    /// Copies all values at once. A loop's parameters are set in every lane, as arithmetic is done.
    fn assign(&mut self, targets: &[Value], sources: &[Value], lanes: Mask) {
        let sources: Vec<Lanes> =
            sources.iter().map(|source| self.values[source.index()]).collect();
        for (target, source) in targets.iter().zip(sources) {
            for lane in each(lanes) {
                self.values[target.index()][lane] = source[lane];
            }
        }
    }

    fn node(&mut self, node: &'f Node, machine: &mut Machine<'_>) -> Result<(), Fault> {
        match node {
            Node::Instruction(instruction) => return self.instruction(instruction, machine),
            Node::If { condition, then, .. } => {
                let taken = lanes::ballot(&self.values[condition.index()], self.active);
                self.frames
                    .push(Frame { waiting: self.active & !taken, ..Frame::new(Some(node), then) });
                self.active = taken;
            }
            Node::Scope { body, .. } => self.frames.push(Frame::new(Some(node), body)),
            Node::Loop { parameters, initial, body, .. } => {
                self.assign(parameters, initial, Mask::MAX);
                self.frames.push(Frame::new(Some(node), body));
            }
            Node::Batches { count, index, body } => {
                let start = |batch: u32| {
                    let mut run = Run { frames: vec![Frame::new(None, body)], ..self.clone() };
                    run.values[index.index()] = [batch.into(); MOST_LANES];
                    run
                };
                let mut runs: Vec<Run<'f>> = (0..*count).map(start).collect();
                while runs.iter().any(|run| !run.frames.is_empty()) {
                    runs.iter_mut().try_for_each(|run| run.run_to_barrier(machine))?;
                }
            }
        }
        Ok(())
    }

    fn end_block(&mut self) -> Result<(), Fault> {
        let mut frame = self.frames.pop().expect("a block is running");
        let results = frame.construct.map_or(&[][..], Node::results);
        match (&frame.block.exit, frame.construct) {
            _ if self.active == 0 => {}
            (Exit::Unreachable, _) => return Err(Fault::Unreachable),
            (Exit::Yield(values), Some(Node::Loop { parameters, .. })) => {
                self.assign(parameters, values, Mask::MAX);
                self.frames.push(Frame { next: 0, ..frame });
                return Ok(());
            }
            (Exit::Yield(values), _) => {
                self.assign(results, values, self.active);
                frame.finished |= self.active;
            }
            (Exit::Break(to, values), _) => {
                let is_target = |frame: &&mut Frame<'f>| match frame.construct {
                    Some(Node::Scope { label, .. } | Node::Loop { label, .. }) => label == to,
                    _ => false,
                };
                let target = self
                    .frames
                    .iter_mut()
                    .chain([&mut frame])
                    .rfind(is_target)
                    .ok_or(Fault::Unreachable)?;
                target.finished |= self.active;
                let results = target.construct.map_or(&[][..], Node::results);
                self.assign(results, values, self.active);
            }
        }
        self.active = frame.finished;
        if let Some(Node::If { otherwise, .. }) = frame.construct
            && frame.waiting != 0
        {
            self.active = frame.waiting;
            self.frames.push(Frame { block: otherwise, next: 0, waiting: 0, ..frame });
        }
        Ok(())
    }

    fn uniform(&self, op: Op, args: &[Value]) -> Result<Vec<u64>, Fault> {
        let one = |arg: &Value| {
            let mut bits = each(self.active).map(|lane| self.values[arg.index()][lane]);
            let first = bits.next().unwrap_or(0);
            bits.all(|other| other == first).then_some(first).ok_or(Fault::NotUniform(op))
        };
        args.iter().map(one).collect()
    }

    fn instruction(
        &mut self,
        instruction: &Instruction,
        machine: &mut Machine<'_>,
    ) -> Result<(), Fault> {
        let Instruction { op, args, results, .. } = instruction;
        let type_of =
            |value: Option<&Value>| value.map_or(Type::I32, |&value| self.function.type_of(value));
        let arg = |index: usize| {
            args.get(index).map_or(&[0; MOST_LANES], |arg| &self.values[arg.index()])
        };
        let ty = type_of(results.first());
        let mut result = [0; MOST_LANES];
        match *op {
            Op::Alu(op) => {
                let operand = type_of(args.first());
                let operands = [arg(0), arg(1), arg(2)];
                for (lane, result) in result.iter_mut().enumerate().take(machine.lanes) {
                    *result = evaluate(op, operand, ty, operands.map(|operand| operand[lane]));
                }
            }
            Op::Lane(op) => {
                result = lanes::apply(op, ty, [arg(0), arg(1)], self.active, machine.lanes)
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => {
                return self.access(instruction, machine);
            }
            Op::Fence | Op::AcquireRelease | Op::KeepOrder | Op::Barrier | Op::Prefetch(_) => {}
            Op::LoadVariable(variable) => result = self.variables[variable.index()],
            Op::StoreVariable(variable) => {
                for lane in each(self.active) {
                    self.variables[variable.index()][lane] = arg(0)[lane];
                }
            }
            Op::LoadPrivate(array, _) => {
                for lane in each(self.active) {
                    let start = arg(0)[lane] as usize;
                    let words = self.arrays[array.index()]
                        .get(start..start + ty.words() as usize)
                        .unwrap_or(&[]);
                    result[lane] =
                        words.iter().rfold(0, |bits, word| bits << 32 | u64::from(word[lane]))
                            & ty.mask();
                }
            }
            Op::StorePrivate(array, _) => {
                for lane in each(self.active) {
                    let start = arg(0)[lane] as usize;
                    let count = type_of(args.get(1)).words() as usize;
                    let words =
                        self.arrays[array.index()].get_mut(start..start + count).unwrap_or(&mut []);
                    for (index, word) in words.iter_mut().enumerate() {
                        word[lane] = (arg(1)[lane] >> (32 * index)) as u32;
                    }
                }
            }
            Op::ClearPrivate(array) => {
                for word in &mut self.arrays[array.index()] {
                    for lane in each(self.active) {
                        word[lane] = 0;
                    }
                }
            }
            Op::Parameter(index) => result.fill(self.parameters[usize::from(index)]),
            Op::Table(table) => result.fill(self.function.tables[table.index()].address()),
            Op::Worker => result.fill(machine.worker),
            Op::Argument(index) => result = self.slots[usize::from(index)],
            Op::Return(index) => {
                for lane in each(self.active) {
                    self.slots[usize::from(index)][lane] = arg(0)[lane];
                }
            }
            Op::Call { .. } => return self.call(instruction, machine),
            Op::CallHost { .. } => {
                let operands = self.uniform(*op, args)?;
                let found =
                    machine.host_functions.iter_mut().find(|(address, _)| *address == operands[0]);
                let (_, function) = found.ok_or(Fault::Unmapped(operands[0]))?;
                result.fill(function(&operands[1..]));
            }
            Op::Math(_) | Op::PrivateAddress(_) | Op::Shader(_) => {
                return Err(Fault::Unsupported(*op));
            }
        }
        if let Some(target) = results.first() {
            self.values[target.index()] = result;
        }
        Ok(())
    }

    fn call(&mut self, instruction: &Instruction, machine: &mut Machine<'_>) -> Result<(), Fault> {
        // The routine's address and its four parameters come first.
        let (fixed, arguments) = instruction.args.split_at(5);
        let fixed = self.uniform(instruction.op, fixed)?;
        let found = machine.routines.iter().find(|(address, _)| *address == fixed[0]);
        let (_, routine) = found.ok_or(Fault::Unmapped(fixed[0]))?.clone();
        let mut run = Run::new(&routine, [fixed[1], fixed[2], fixed[3], fixed[4]], self.active);
        run.slots = arguments.iter().map(|argument| self.values[argument.index()]).collect();
        run.slots.resize(usize::from(u8::MAX) + 1, [0; MOST_LANES]);
        run.finish(machine)?;
        for (result, slot) in instruction.results.iter().zip(run.slots) {
            self.values[result.index()] = slot;
        }
        Ok(())
    }
}

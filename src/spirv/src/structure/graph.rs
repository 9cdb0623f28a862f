//! Reads a function's blocks, edges and phis.

use std::ops::Range;

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::error::{Error, Outcome, Problem, require};
use crate::instruction::{Instruction, ends_invocation, error_at, instructions, split, take};
use crate::module::Module;

pub struct Block {
    /// From after the label up to and including the terminator.
    pub body: Range<u32>,
    /// The offset of the terminator.
    pub terminator: u32,
    /// The index of a phi, and the id that it takes when control comes from this block.
    pub phi_values: Vec<(usize, u32)>,
    pub merge: Option<usize>,
    /// Present in a loop's header.
    pub continue_target: Option<usize>,
    /// A switch's default comes first, followed by one entry for each literal.
    pub successors: SmallVec<[usize; 2]>,
    pub choice: Choice,
}

/// How a block picks its successor.
pub enum Choice {
    None,
    Condition(u32),
    Switch { selector: u32, literals: Vec<u64> },
}

#[derive(Clone, Copy)]
pub struct Phi {
    pub offset: u32,
    pub ty: u32,
}

#[derive(Default)]
pub struct Graph {
    pub result_type: u32,
    /// The type and id of each parameter.
    pub parameters: Vec<[u32; 2]>,
    pub blocks: Vec<Block>,
    /// In the order of their offsets.
    pub phis: Vec<Phi>,
    /// How many instructions return from the function or end it in an undefined way.
    pub returns: usize,
}

struct Reader<'m> {
    module: &'m Module,
    graph: Graph,
    labels: FxHashMap<u32, usize>,
    /// The block that is being read.
    current: Option<usize>,
}

impl Graph {
    pub fn read(module: &Module, function: Range<u32>) -> Result<Self, Error> {
        let mut reader =
            Reader { module, graph: Self::default(), labels: FxHashMap::default(), current: None };
        let mut last = function.start;
        for pass in [Reader::declare_block, Reader::read] {
            for instruction in instructions(&module.words, function.clone()) {
                let instruction = instruction?;
                last = instruction.offset;
                pass(&mut reader, instruction).map_err(|problem| instruction.error(problem))?;
            }
        }
        if reader.current.is_some() || reader.graph.blocks.is_empty() {
            let problem = Problem::Invalid("ends a function without a branch or a return");
            return Err(error_at(&module.words, last, problem));
        }
        Ok(reader.graph)
    }

    /// How many edges from reachable blocks enter each block, not counting loops' back edges.
    pub fn count_predecessors(&self) -> Vec<u32> {
        let mut counts = vec![0; self.blocks.len()];
        let mut on_path = vec![false; self.blocks.len()];
        // A depth-first walk: each block on the path, with the next of its edges to follow.
        let mut path = vec![(0, 0)];
        counts[0] = 1;
        on_path[0] = true;
        while let Some((block, edge)) = path.pop() {
            let Some(&next) = self.blocks[block].successors.get(edge) else {
                on_path[block] = false;
                continue;
            };
            path.push((block, edge + 1));
            if on_path[next] && self.blocks[next].continue_target.is_some() {
                continue;
            }
            counts[next] += 1;
            if counts[next] == 1 {
                on_path[next] = true;
                path.push((next, 0));
            }
        }
        counts
    }
}

impl Reader<'_> {
    fn declare_block(&mut self, instruction: Instruction<'_>) -> Outcome {
        if instruction.op == Op::Label {
            let [id] = take(instruction.operands)?;
            let earlier = self.labels.insert(id, self.graph.blocks.len());
            require(earlier.is_none(), Problem::Invalid("repeats another label's id"))?;
            self.graph.blocks.push(Block {
                body: instruction.end()..instruction.end(),
                terminator: instruction.offset,
                phi_values: Vec::new(),
                merge: None,
                continue_target: None,
                successors: SmallVec::new(),
                choice: Choice::None,
            });
        }
        Ok(())
    }

    fn block(&self, label: u32) -> Outcome<usize> {
        let found = self.labels.get(&label).copied();
        found.ok_or(Problem::Expected(label, "a label of the same function"))
    }

    fn read(&mut self, instruction: Instruction<'_>) -> Outcome {
        let operands = instruction.operands;
        let Some(current) = self.current else {
            match instruction.op {
                Op::Function => [self.graph.result_type] = take(operands)?,
                Op::FunctionParameter => self.graph.parameters.push(take(operands)?),
                Op::Label => self.current = Some(self.block(take::<1>(operands)?[0])?),
                Op::Line | Op::NoLine | Op::Nop | Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {}
                _ => return Err(Problem::Invalid("is outside any block")),
            }
            return Ok(());
        };
        match instruction.op {
            Op::Label => return Err(Problem::Invalid("follows a block that has not ended")),
            Op::Phi => {
                let ([ty, _], sources) = split(operands)?;
                for source in sources.chunks_exact(2) {
                    let parent = self.block(source[1])?;
                    let phi = self.graph.phis.len();
                    self.graph.blocks[parent].phi_values.push((phi, source[0]));
                }
                self.graph.phis.push(Phi { offset: instruction.offset, ty });
            }
            Op::SelectionMerge | Op::LoopMerge => {
                let [merge, target] = take(operands)?;
                self.graph.blocks[current].merge = Some(self.block(merge)?);
                if instruction.op == Op::LoopMerge {
                    self.graph.blocks[current].continue_target = Some(self.block(target)?);
                }
            }
            Op::Branch
            | Op::BranchConditional
            | Op::Switch
            | Op::Return
            | Op::ReturnValue
            | Op::Unreachable
            | Op::Kill
            | Op::EmitMeshTasksEXT
            | Op::IgnoreIntersectionKHR
            | Op::TerminateRayKHR
            | Op::TerminateInvocation => {
                let (choice, successors) = self.read_terminator(instruction)?;
                let block = &mut self.graph.blocks[current];
                block.choice = choice;
                block.successors = successors;
                block.terminator = instruction.offset;
                block.body.end = instruction.end();
                self.current = None;
            }
            _ => {}
        }
        Ok(())
    }

    fn read_terminator(
        &mut self,
        instruction: Instruction<'_>,
    ) -> Outcome<(Choice, SmallVec<[usize; 2]>)> {
        let operands = instruction.operands;
        Ok(match instruction.op {
            Op::Branch => (Choice::None, smallvec![self.block(take::<1>(operands)?[0])?]),
            Op::BranchConditional => match take(operands)? {
                [_, then, otherwise] if then == otherwise => {
                    (Choice::None, smallvec![self.block(then)?])
                }
                [condition, then, otherwise] => (
                    Choice::Condition(condition),
                    smallvec![self.block(then)?, self.block(otherwise)?],
                ),
            },
            Op::Switch => {
                let ([selector, default], cases) = split(operands)?;
                // Each case is a literal of one or two words, and then a label.
                let width = 1 + usize::from(self.module.long_values.contains(&selector));
                require(cases.len().is_multiple_of(width + 1), Problem::MissingOperand)?;
                let mut successors = smallvec![self.block(default)?];
                let mut literals = Vec::new();
                for case in cases.chunks_exact(width + 1) {
                    let words = case[..width].iter().rev();
                    literals.push(words.fold(0, |high, &low| high << 32 | u64::from(low)));
                    successors.push(self.block(case[width])?);
                }
                (Choice::Switch { selector, literals }, successors)
            }
            op => {
                self.graph.returns += usize::from(!ends_invocation(op));
                (Choice::None, SmallVec::new())
            }
        })
    }
}

//! The places in a module where executions are counted, and the source lines that each stands for.

use std::ops::Range;

use rspirv::spirv::Op;

use crate::instruction::{Instruction, Opcode, ends_invocation, instructions};
use crate::location::SourceLine;
use crate::module::Module;

/// Both lists are in the module's order.
#[derive(Debug, Default)]
pub struct Probes {
    pub stretches: Vec<Stretch>,
    pub branches: Vec<Branch>,
    pub counters: usize,
}

/// Instructions that always run together: a block, or its part up to or after a call.
#[derive(Debug)]
pub struct Stretch {
    pub words: Range<u32>,
    /// The id of the block.
    pub label: u32,
    pub counter: usize,
    pub lines: Vec<SourceLine>,
}

#[derive(Debug)]
pub struct Branch {
    pub offset: u32,
    pub line: Option<SourceLine>,
    /// Those of true and false, or of each case and then the default. Running code counts every arrival in the
    /// last, which costs nothing, and the reader takes the others away.
    pub counters: Range<usize>,
}

impl Probes {
    pub(crate) fn stretch_from(&self, offset: u32) -> Option<&Stretch> {
        let index = self.stretches.binary_search_by_key(&offset, |it| it.words.start).ok()?;
        Some(&self.stretches[index])
    }

    pub(crate) fn branch_at(&self, offset: u32) -> Option<&Branch> {
        Some(&self.branches[self.branches.binary_search_by_key(&offset, |it| it.offset).ok()?])
    }

    fn take_counters(&mut self, count: usize) -> Range<usize> {
        self.counters += count;
        self.counters - count..self.counters
    }
}

impl Module {
    pub fn probes(&self) -> &Probes {
        self.probes.get_or_init(|| self.find_probes())
    }

    /// The opcodes of a stretch, less those that only describe it.
    pub fn opcodes_in(&self, stretch: &Stretch) -> Vec<String> {
        let all = instructions(&self.words, stretch.words.clone()).flatten();
        let running = all.filter(|&instruction| self.runs(instruction));
        running.map(|instruction| Opcode(instruction.op as u16).to_string()).collect()
    }

    fn runs(&self, instruction: Instruction<'_>) -> bool {
        let describes = matches!(
            instruction.op,
            Op::Line | Op::NoLine | Op::SelectionMerge | Op::LoopMerge | Op::Unreachable
        );
        !describes && self.debug_info(instruction).is_none()
    }

    fn outcomes_of(&self, instruction: Instruction<'_>) -> usize {
        match (instruction.op, instruction.operands) {
            (Op::BranchConditional, [_, then, otherwise, ..]) if then != otherwise => 2,
            // Compilers wrap a body in a switch without cases, to break out of it.
            (Op::Switch, [selector, _default, cases @ ..]) if !cases.is_empty() => {
                1 + cases.len() / if self.long_values.contains(selector) { 3 } else { 2 }
            }
            _ => 0,
        }
    }

    fn find_probes(&self) -> Probes {
        let mut probes = Probes::default();
        let mut current_line = None;
        // Compilers let a line run on into the next block, which is then not that line's work. So
        // only a stretch that states a line has it.
        let mut stated_line = None;
        // A function's first line counts its calls.
        let mut heading = None;
        let mut is_in_block = false;
        for (instruction, change) in self.with_line_changes() {
            if let Some(line) = change {
                current_line.clone_from(&line);
                stated_line = line;
            }
            if let Some(stretch) = probes.stretches.last_mut().filter(|_| is_in_block) {
                stretch.words.end = instruction.end();
                let is_work = self.runs(instruction) && instruction.op != Op::Label;
                if let Some(line) = stated_line.take_if(|_| is_work)
                    && !stretch.lines.contains(&line)
                {
                    stretch.lines.push(line);
                }
            }
            let outcomes = self.outcomes_of(instruction);
            if outcomes > 0 {
                let counters = probes.take_counters(outcomes);
                let line = current_line.clone();
                probes.branches.push(Branch { offset: instruction.offset, line, counters });
            }
            let label = match (instruction.op, instruction.operands) {
                (Op::Label, &[label, ..]) => Some(label),
                (Op::FunctionCall, _) => probes.stretches.last().map(|stretch| stretch.label),
                _ => None,
            };
            if instruction.op == Op::Function {
                heading = stated_line.take();
            }
            if let Some(label) = label {
                let counter = probes.take_counters(1).start;
                let words = instruction.end()..instruction.end();
                let lines = Vec::from_iter(heading.take());
                probes.stretches.push(Stretch { words, label, counter, lines });
            }
            is_in_block = label.is_some() || (is_in_block && !ends_block(instruction.op));
        }
        probes
    }
}

fn ends_block(op: Op) -> bool {
    rspirv::grammar::reflect::is_block_terminator(op) || ends_invocation(op)
}

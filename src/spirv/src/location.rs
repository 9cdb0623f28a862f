//! Turns word offsets and bindings back into the names that a shader's author knows.

use std::fmt;
use std::sync::Arc;

use cranepipe_ir::Binding;
use rspirv::spirv::{Decoration, NonsemanticShaderDebuginfo100Op as DebugOp, Op, StorageClass};

use rustc_hash::FxHashMap;

use crate::instruction::{HEADER_WORDS, Instruction, Opcode, instructions, string, take};
use crate::module::{InstructionSet, Module};

/// Where an instruction is. It prints as `file:line` if the module says, or else as the instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub opcode: u16,
    pub offset: u32,
    pub file_and_line: Option<(String, u32)>,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file_and_line {
            Some((file, line)) => write!(formatter, "{file}:{line}"),
            None => write!(formatter, "{} at word {}", Opcode(self.opcode), self.offset),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub number: u32,
}

impl Module {
    /// Describes the instruction at a word offset, such as an IR instruction's source. This reads
    /// the whole module, so it is for diagnostics only.
    pub fn locate(&self, offset: u32) -> Location {
        let earlier = self.with_line_changes().take_while(|(it, _)| it.offset < offset);
        let line = earlier.filter_map(|(_, change)| change).last().flatten();
        Location {
            opcode: self.words.get(offset as usize).map_or(0, |&first| first as u16),
            offset,
            file_and_line: line.map(|line| (line.file.to_string(), line.number)),
        }
    }

    /// Each instruction, with the line of those after it if it changes that.
    pub(crate) fn with_line_changes(
        &self,
    ) -> impl Iterator<Item = (Instruction<'_>, Option<Option<SourceLine>>)> {
        // By the id of an `OpString` or of a `DebugSource`.
        let mut files = FxHashMap::<u32, Option<Arc<str>>>::default();
        let mut constants = FxHashMap::default();
        self.all().map(move |instruction| {
            let mut line_of = |file: u32, number: Option<u32>| {
                let file = files.entry(file).or_insert_with(|| self.file_name(file)).clone()?;
                // Compilers give line zero to code that has no line.
                Some(SourceLine { file, number: number.filter(|&number| number > 0)? })
            };
            let change =
                match (instruction.op, instruction.operands, self.debug_info(instruction)) {
                    (Op::Constant, &[_, id, value], _) => {
                        constants.insert(id, value);
                        None
                    }
                    (Op::Line, &[file, number, ..], _) => Some(line_of(file, Some(number))),
                    (_, _, Some((DebugOp::DebugLine, &[source, number, ..]))) => {
                        Some(line_of(source, constants.get(&number).copied()))
                    }
                    (Op::NoLine | Op::FunctionEnd, ..)
                    | (_, _, Some((DebugOp::DebugNoLine, _))) => Some(None),
                    _ => None,
                };
            (instruction, change)
        })
    }

    fn file_name(&self, id: u32) -> Option<Arc<str>> {
        let name = self.text(Op::String, id).or_else(|| {
            let [_set, _instruction, name] = take(self.find(Op::ExtInst, 1, id)?).ok()?;
            self.text(Op::String, name)
        });
        name.map(Arc::from)
    }

    /// The text of each source file that the module carries, by the file's name.
    pub fn source_texts(&self) -> Vec<(String, String)> {
        let mut sources: Vec<(String, String)> = Vec::new();
        let literal = |words| string(words).ok().map(|(text, _)| text);
        let named = |id| self.text(Op::String, id);
        for instruction in self.all() {
            let (start, more) =
                match (instruction.op, instruction.operands, self.debug_info(instruction)) {
                    (Op::Source, [_, _, file, text @ ..], _) => {
                        (named(*file).zip(literal(text)), None)
                    }
                    (Op::SourceContinued, text, _) => (None, literal(text)),
                    (_, _, Some((DebugOp::DebugSource, &[file, text]))) => {
                        (named(file).zip(named(text)), None)
                    }
                    (_, _, Some((DebugOp::DebugSourceContinued, &[text]))) => (None, named(text)),
                    _ => continue,
                };
            sources.extend(start);
            if let Some(((_, text), more)) = sources.last_mut().zip(more) {
                *text += &more;
            }
        }
        sources
    }

    /// The name of the variable at a binding, or of its block if the variable has none.
    pub fn binding_name(&self, binding: Binding) -> Option<String> {
        let variable = self.variable_at(binding)?;
        let name = |id| self.text(Op::Name, id).filter(|name| !name.is_empty());
        let [pointer_type, id] = take(variable.operands).ok()?;
        name(id).or_else(|| {
            let [_storage_class, block] =
                take(self.find(Op::TypePointer, 0, pointer_type)?).ok()?;
            name(block)
        })
    }

    /// Whether the shader declares a uniform buffer there, as against a storage buffer or an image.
    pub fn is_uniform_buffer(&self, binding: Binding) -> bool {
        let uniform_block = || {
            let [pointer_type, _id] = take(self.variable_at(binding)?.operands).ok()?;
            let [storage_class, pointee] =
                take(self.find(Op::TypePointer, 0, pointer_type)?).ok()?;
            let array = self.find(Op::TypeArray, 0, pointee);
            let block = match array.or_else(|| self.find(Op::TypeRuntimeArray, 0, pointee)) {
                Some(operands) => *operands.first()?,
                None => pointee,
            };
            (storage_class == StorageClass::Uniform as u32).then_some(block)
        };
        // Older modules put storage buffers in the same storage class, and mark their blocks.
        uniform_block()
            .is_some_and(|block| !self.decorations.of(block).has(Decoration::BufferBlock))
    }

    fn variable_at(&self, binding: Binding) -> Option<Instruction<'_>> {
        self.all().find(|instruction| {
            let (Op::Variable, &[_, id, ..]) = (instruction.op, instruction.operands) else {
                return false;
            };
            let decorations = self.decorations.of(id);
            decorations.get(Decoration::Binding) == Some(binding.binding)
                && decorations.get(Decoration::DescriptorSet).unwrap_or(0) == binding.set
        })
    }

    fn all(&self) -> impl Iterator<Item = Instruction<'_>> {
        instructions(&self.words, HEADER_WORDS..self.words.len() as u32).flatten()
    }

    pub(crate) fn debug_info<'m>(
        &self,
        instruction: Instruction<'m>,
    ) -> Option<(DebugOp, &'m [u32])> {
        let (Op::ExtInst, [_, _, set, number, operands @ ..]) =
            (instruction.op, instruction.operands)
        else {
            return None;
        };
        let is_debug_info =
            self.instruction_sets.get(set) == Some(&InstructionSet::ShaderDebugInfo);
        Some((DebugOp::from_u32(*number).filter(|_| is_debug_info)?, operands))
    }

    /// The operands after `id` in the first `op` that has it at `position`.
    fn find(&self, op: Op, position: usize, id: u32) -> Option<&[u32]> {
        self.all()
            .find(|instruction| {
                instruction.op == op && instruction.operands.get(position) == Some(&id)
            })
            .map(|instruction| &instruction.operands[position + 1..])
    }

    fn text(&self, op: Op, id: u32) -> Option<String> {
        Some(string(self.find(op, 0, id)?).ok()?.0)
    }
}

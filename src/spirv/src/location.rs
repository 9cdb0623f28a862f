//! Turns word offsets and bindings back into the names that a shader's author knows.

use std::fmt;

use cranepipe_ir::Binding;
use rspirv::spirv::{Decoration, NonsemanticShaderDebuginfo100Op as DebugOp, Op, StorageClass};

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

#[derive(Clone, Copy)]
enum Line {
    /// An `OpString` and a number.
    Core(u32, u32),
    /// A `DebugSource` and a constant.
    DebugInfo(u32, u32),
}

impl Module {
    /// Describes the instruction at a word offset, such as an IR instruction's source. This reads
    /// the whole module, so it is for diagnostics only.
    pub fn locate(&self, offset: u32) -> Location {
        let mut line = None;
        for instruction in self.all().take_while(|instruction| instruction.offset < offset) {
            line = match (instruction.op, instruction.operands, self.debug_info(instruction)) {
                (Op::Line, &[file, number, ..], _) => Some(Line::Core(file, number)),
                (_, _, Some((DebugOp::DebugLine, &[source, number, ..]))) => {
                    Some(Line::DebugInfo(source, number))
                }
                (Op::NoLine | Op::FunctionEnd, ..) | (_, _, Some((DebugOp::DebugNoLine, _))) => {
                    None
                }
                _ => line,
            };
        }
        Location {
            opcode: self.words.get(offset as usize).map_or(0, |&first| first as u16),
            offset,
            file_and_line: line.and_then(|line| self.resolve(line)),
        }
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

    fn debug_info<'m>(&self, instruction: Instruction<'m>) -> Option<(DebugOp, &'m [u32])> {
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

    fn resolve(&self, line: Line) -> Option<(String, u32)> {
        let (file, number) = match line {
            Line::Core(file, number) => (file, number),
            Line::DebugInfo(source, number) => {
                let [_set, _instruction, file] = take(self.find(Op::ExtInst, 1, source)?).ok()?;
                let [number] = take(self.find(Op::Constant, 1, number)?).ok()?;
                (file, number)
            }
        };
        Some((self.text(Op::String, file)?, number))
    }
}

//! Checks a module's framing and indexes it, once for all its entry points and specialisations.

use std::ops::Range;
use std::sync::OnceLock;

use cranepipe_ir::{DEFAULT_SUBGROUP_SIZE, Shader, Stage};
use rspirv::spirv::{AddressingModel, ExecutionModel, MAGIC_NUMBER, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::decorations::DecorationTable;
use crate::error::{Error, Outcome, Problem, require};
use crate::indexing::{IndexingScan, VariableUses};
use crate::instruction::{HEADER_WORDS, Instruction, error_at, instructions, split, string, take};
use crate::probes::Probes;
use crate::{limits, translator};

/// A parsed module, from which any of its entry points can be translated.
#[derive(Debug, Default)]
pub struct Module {
    pub(crate) words: Box<[u32]>,
    pub(crate) minor_version: u8,
    pub(crate) id_bound: u32,
    pub(crate) has_device_addresses: bool,
    pub(crate) entry_points: Vec<EntryPoint>,
    /// The offsets of the execution modes.
    pub(crate) modes: Vec<u32>,
    /// The offsets of the types, constants and variables outside functions.
    pub(crate) declarations: Vec<u32>,
    /// Each function, from its `OpFunction` up to its `OpFunctionEnd`.
    pub(crate) functions: FxHashMap<u32, Range<u32>>,
    pub(crate) instruction_sets: FxHashMap<u32, InstructionSet>,
    /// The offset of each `OpString`.
    pub(crate) strings: FxHashMap<u32, u32>,
    pub(crate) decorations: DecorationTable,
    pub(crate) variable_uses: VariableUses,
    /// The 64-bit integer types and values. A switch on one has literals of two words.
    pub(crate) long_types: FxHashSet<u32>,
    pub(crate) long_values: FxHashSet<u32>,
    pub(crate) probes: OnceLock<Probes>,
}

/// The groups of lanes that a translation is for.
#[derive(Clone, Copy, Debug)]
pub struct Widths {
    /// One of [`cranepipe_ir::SUBGROUP_SIZES`].
    pub subgroup_size: u32,
    /// The singles in a vector register. It sizes the blocks of matrix products, and changes no result.
    pub register_lanes: u32,
}

/// What a translation marks in the IR, for a tool that then replaces the marks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Marks {
    /// A [`cranepipe_ir::ShaderOp::Count`] for each of the module's probes.
    pub counts: bool,
    /// [`cranepipe_ir::ShaderOp::IndexVariables`], and the like for rays.
    pub checks: bool,
}

impl Default for Widths {
    fn default() -> Self {
        Self { subgroup_size: DEFAULT_SUBGROUP_SIZE, register_lanes: 8 }
    }
}

#[derive(Debug)]
pub(crate) struct EntryPoint {
    pub offset: u32,
    pub stage: Option<Stage>,
    pub function: u32,
    pub name: String,
    pub interface: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InstructionSet {
    Glsl,
    ShaderDebugInfo,
    Printf,
    /// Any other set whose instructions can be left out.
    NonSemantic,
}

impl Module {
    pub fn parse(words: &[u32]) -> Result<Self, Error> {
        let mut module = Self::from_header(words)?;
        let mut indexing = IndexingScan::new(module.id_bound);
        let mut function = None;
        for instruction in instructions(words, HEADER_WORDS..words.len() as u32) {
            let instruction = instruction?;
            indexing.visit(instruction);
            module
                .record(instruction, &mut function)
                .map_err(|problem| instruction.error(problem))?;
        }
        if let Some((_, start)) = function {
            return Err(error_at(words, start, Problem::Invalid("has no OpFunctionEnd")));
        }
        module.variable_uses = indexing.finish();
        Ok(module)
    }

    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// The stage and name of each entry point that can be translated.
    pub fn entry_points(&self) -> impl Iterator<Item = (Stage, &str)> {
        let entries = self.entry_points.iter();
        entries.filter_map(|entry| Some((entry.stage?, entry.name.as_str())))
    }

    /// As [`Self::translate_for`], with subgroups of the default size and 256-bit registers.
    pub fn translate(
        &self,
        stage: Stage,
        entry_point: &str,
        specialisation: &[(u32, u64)],
    ) -> Result<Shader, Error> {
        self.translate_for(stage, entry_point, specialisation, Widths::default(), Marks::default())
    }

    /// `specialisation` pairs a constant's id with its bits, extended with zeros.
    pub fn translate_for(
        &self,
        stage: Stage,
        entry_point: &str,
        specialisation: &[(u32, u64)],
        widths: Widths,
        marks: Marks,
    ) -> Result<Shader, Error> {
        let entry = self
            .entry_points
            .iter()
            .find(|entry| entry.stage == Some(stage) && entry.name == entry_point)
            .ok_or_else(|| Error::NoEntryPoint { stage, name: entry_point.into() })?;
        translator::translate(self, stage, entry, specialisation, widths, marks)
    }

    fn from_header(words: &[u32]) -> Result<Self, Error> {
        let &[magic, version, _generator, id_bound, _reserved, ..] = words else {
            return Err(Error::NoHeader(words.len()));
        };
        match magic {
            MAGIC_NUMBER => {}
            _ if magic.swap_bytes() == MAGIC_NUMBER => return Err(Error::ByteSwapped),
            _ => return Err(Error::NotSpirv(magic)),
        }
        let [_, major, minor, _] = version.to_be_bytes();
        if major != 1 || minor > 6 {
            return Err(Error::Version(major, minor));
        }
        limits::MODULE_WORDS.check(words.len()).map_err(Error::TooLarge)?;
        limits::IDS.check(id_bound as usize).map_err(Error::TooLarge)?;
        Ok(Self { words: words.into(), minor_version: minor, id_bound, ..Self::default() })
    }

    /// `function` holds the id and offset of the function that is open.
    fn record(
        &mut self,
        instruction: Instruction<'_>,
        function: &mut Option<(u32, u32)>,
    ) -> Outcome {
        let Instruction { op, offset, operands } = instruction;
        match (op, operands) {
            (Op::TypeInt, &[id, 64, _]) => {
                self.long_types.insert(id);
            }
            (_, [ty, id, ..]) if self.long_types.contains(ty) => {
                self.long_values.insert(*id);
            }
            _ => {}
        }
        match (op, *function) {
            (Op::Function, None) => {
                let [_result_type, id, _control, _function_type] = take(operands)?;
                *function = Some((id, offset));
            }
            (Op::FunctionEnd, Some((id, start))) => {
                self.functions.insert(id, start..offset);
                *function = None;
            }
            (Op::Function, Some(_)) => return Err(Problem::Invalid("is inside another function")),
            (_, Some(_)) => {}
            (_, None) => self.record_global(instruction)?,
        }
        Ok(())
    }

    fn record_global(&mut self, instruction: Instruction<'_>) -> Outcome {
        let operands = instruction.operands;
        match instruction.op {
            Op::Decorate | Op::MemberDecorate | Op::GroupDecorate | Op::GroupMemberDecorate => {
                self.decorations.record(instruction)?;
            }
            Op::ExecutionMode | Op::ExecutionModeId => self.modes.push(instruction.offset),
            Op::String => {
                let [id] = take(operands)?;
                self.strings.insert(id, instruction.offset);
            }
            Op::EntryPoint => {
                let ([model, function], rest) = split(operands)?;
                let (name, interface) = string(rest)?;
                self.entry_points.push(EntryPoint {
                    offset: instruction.offset,
                    stage: match ExecutionModel::from_u32(model) {
                        Some(ExecutionModel::Vertex) => Some(Stage::Vertex),
                        Some(ExecutionModel::TessellationControl) => {
                            Some(Stage::TessellationControl)
                        }
                        Some(ExecutionModel::TessellationEvaluation) => {
                            Some(Stage::TessellationEvaluation)
                        }
                        Some(ExecutionModel::Geometry) => Some(Stage::Geometry),
                        Some(ExecutionModel::TaskEXT) => Some(Stage::Task),
                        Some(ExecutionModel::MeshEXT) => Some(Stage::Mesh),
                        Some(ExecutionModel::Fragment) => Some(Stage::Fragment),
                        Some(ExecutionModel::GLCompute) => Some(Stage::Compute),
                        Some(ExecutionModel::RayGenerationKHR) => Some(Stage::RayGeneration),
                        Some(ExecutionModel::IntersectionKHR) => Some(Stage::Intersection),
                        Some(ExecutionModel::AnyHitKHR) => Some(Stage::AnyHit),
                        Some(ExecutionModel::ClosestHitKHR) => Some(Stage::ClosestHit),
                        Some(ExecutionModel::MissKHR) => Some(Stage::Miss),
                        Some(ExecutionModel::CallableKHR) => Some(Stage::Callable),
                        _ => None,
                    },
                    function,
                    name,
                    interface: interface.into(),
                });
            }
            Op::MemoryModel => {
                let [addressing] = take(operands)?;
                self.has_device_addresses =
                    addressing == AddressingModel::PhysicalStorageBuffer64 as u32;
                let logical = addressing == AddressingModel::Logical as u32;
                require(
                    logical || self.has_device_addresses,
                    Problem::Unsupported("addressing model", addressing),
                )?;
            }
            Op::ExtInstImport => {
                let ([id], rest) = split(operands)?;
                let set = match string(rest)?.0.as_str() {
                    "GLSL.std.450" => InstructionSet::Glsl,
                    "NonSemantic.Shader.DebugInfo.100" => InstructionSet::ShaderDebugInfo,
                    "NonSemantic.DebugPrintf" => InstructionSet::Printf,
                    "OpenCL.DebugInfo.100" | "DebugInfo" => InstructionSet::NonSemantic,
                    name if name.starts_with("NonSemantic.") => InstructionSet::NonSemantic,
                    // Only using one of its instructions is an error.
                    _ => return Ok(()),
                };
                self.instruction_sets.insert(id, set);
            }
            Op::Capability
            | Op::Extension
            | Op::DecorationGroup
            | Op::DecorateId
            | Op::DecorateString
            | Op::MemberDecorateString
            | Op::Nop
            | Op::Source
            | Op::SourceContinued
            | Op::SourceExtension
            | Op::Name
            | Op::MemberName
            | Op::Line
            | Op::NoLine
            | Op::ModuleProcessed
            | Op::ExtInst
            | Op::ExtInstWithForwardRefsKHR => {}
            _ => self.declarations.push(instruction.offset),
        }
        Ok(())
    }
}

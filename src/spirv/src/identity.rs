//! What reports, statistics and listings call a shader, since most programs name nothing.

use std::fmt;
use std::sync::Arc;

use cranepipe_ir::Stage;
use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use crate::instruction::{HEADER_WORDS, Instruction, instructions, string};
use crate::module::Module;

/// The XXH128 of a module's file. It prints as the first digits that `xxhsum -H2` shows.
///
/// Users keep these in suppressions files, so the definition must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleHash(u128);

impl ModuleHash {
    /// Among ten thousand modules, two share this many digits once in five million programs.
    pub const DIGITS: usize = 12;

    pub fn of(words: &[u32]) -> Self {
        Self(xxh3_128(bytemuck::cast_slice(words)))
    }
}

impl fmt::Display for ModuleHash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{:032x}", self.0)[..Self::DIGITS])
    }
}

/// One entry point of a module, as a pipeline specialised it.
///
/// It prints as `compute shader 3fa9c2d41b07 (main in blur.comp)`, on one line.
#[derive(Debug)]
pub struct ShaderIdentity {
    pub module: Arc<Module>,
    pub hash: ModuleHash,
    pub stage: Stage,
    pub entry_point: String,
    /// The entry point's source file, if the module says.
    pub file: Option<String>,
    /// In the stages that have workgroups.
    pub workgroup_size: Option<[u32; 3]>,
    /// The id and bits of each constant that the pipeline set.
    specialisation: Vec<(u32, u64)>,
}

impl ShaderIdentity {
    /// `shader` is the translation of that entry point.
    pub fn new(
        module: Arc<Module>,
        hash: ModuleHash,
        entry_point: &str,
        specialisation: &[(u32, u64)],
        shader: &cranepipe_ir::Shader,
    ) -> Self {
        let stage = shader.stage;
        Self {
            file: module.file_of_entry_point(stage, entry_point),
            module,
            hash,
            stage,
            entry_point: entry_point.into(),
            workgroup_size: stage.has_workgroups().then_some(shader.workgroup_size),
            specialisation: specialisation.into(),
        }
    }

    /// The start of the names of its generated functions, such as `compute_3fa9c2d41b07_main_blur.comp`.
    pub fn symbol(&self) -> String {
        let mut symbol = format!("{}_{}_{}", self.stage.name(), self.hash, self.entry_point);
        if let Some(name) = self.file.as_ref().and_then(|path| path.rsplit(['/', '\\']).next()) {
            symbol = format!("{symbol}_{name}");
        }
        symbol.replace(|letter: char| !letter.is_alphanumeric() && !".-".contains(letter), "_")
    }

    /// The name, or else the id, and the value of each constant that the pipeline set and the module
    /// declares, in the order of their ids.
    pub fn constants(&self) -> Vec<(String, String)> {
        let given: FxHashMap<u32, u64> = self.specialisation.iter().copied().collect();
        let mut names = FxHashMap::default();
        let mut types = FxHashMap::default();
        let mut constants = Vec::new();
        for instruction in self.module.preamble() {
            match (instruction.op, instruction.operands) {
                (Op::Name, [id, name @ ..]) => {
                    names.insert(*id, name);
                }
                (Op::TypeInt | Op::TypeFloat, [id, ..]) => {
                    types.insert(*id, instruction);
                }
                (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, [ty, id, ..]) => {
                    let constant_id = self.module.decorations.of(*id).get(Decoration::SpecId);
                    let Some((&constant_id, &bits)) =
                        constant_id.and_then(|constant_id| given.get_key_value(&constant_id))
                    else {
                        continue;
                    };
                    let name = names.get(id).and_then(|name| text(name));
                    let name = name.unwrap_or_else(|| format!("#{constant_id}"));
                    constants.push((constant_id, name, format_constant(types.get(ty), bits)));
                }
                _ => {}
            }
        }
        constants.sort_by_key(|&(constant_id, ..)| constant_id);
        constants.dedup_by_key(|&mut (constant_id, ..)| constant_id);
        constants.into_iter().map(|(_, name, value)| (name, value)).collect()
    }

    /// As it prints, and then the workgroup size and the constants.
    pub fn in_full(&self) -> String {
        let mut description = self.to_string();
        if let Some([x, y, z]) = self.workgroup_size {
            description += &format!(", workgroup {x}x{y}x{z}");
        }
        let assign = |(name, value): &(String, String)| format!("{}={value}", OneLine(name));
        let constants: Vec<_> = self.constants().iter().map(assign).collect();
        if !constants.is_empty() {
            description += &format!(", constants {}", constants.join(" "));
        }
        description
    }
}

impl fmt::Display for ShaderIdentity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry_point = OneLine(&self.entry_point);
        write!(formatter, "{} shader {} ({entry_point}", self.stage.name(), self.hash)?;
        if let Some(file) = &self.file {
            write!(formatter, " in {}", OneLine(file))?;
        }
        formatter.write_str(")")
    }
}

/// Prints text that came from a program with its control characters escaped, so that it can neither
/// end a line of a log nor drive a terminal.
pub struct OneLine<'a>(pub &'a str);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LINE_AND_PARAGRAPH_SEPARATORS: [char; 2] = ['\u{2028}', '\u{2029}'];
        self.0.chars().try_for_each(|letter| {
            if letter.is_control() || LINE_AND_PARAGRAPH_SEPARATORS.contains(&letter) {
                write!(formatter, "{}", letter.escape_default())
            } else {
                write!(formatter, "{letter}")
            }
        })
    }
}

/// `ty` declares a type of number, or is `None` for a Boolean.
fn format_constant(ty: Option<&Instruction<'_>>, bits: u64) -> String {
    const SIGNED: u32 = 1;
    match ty.map(|ty| (ty.op, ty.operands)) {
        None => (bits != 0).to_string(),
        Some((Op::TypeInt, &[_, width @ 1..=64, SIGNED])) => {
            let unused_bits = u64::BITS - width;
            ((bits << unused_bits).cast_signed() >> unused_bits).to_string()
        }
        Some((Op::TypeFloat, [_, 16])) => format!("{:?}", half::f16::from_bits(bits as u16)),
        Some((Op::TypeFloat, [_, 32])) => format!("{:?}", f32::from_bits(bits as u32)),
        Some((Op::TypeFloat, [_, 64])) => format!("{:?}", f64::from_bits(bits)),
        Some(_) => bits.to_string(),
    }
}

/// A literal string that is not empty.
fn text(literal: &[u32]) -> Option<String> {
    string(literal).ok().map(|(text, _)| text).filter(|text| !text.is_empty())
}

impl Module {
    /// The instructions before the first function.
    fn preamble(&self) -> impl Iterator<Item = Instruction<'_>> {
        let all = instructions(&self.words, HEADER_WORDS..self.words.len() as u32).flatten();
        all.take_while(|instruction| instruction.op != Op::Function)
    }

    /// The file in which the entry point's function starts or ends, or else the module's own. What lies
    /// between may have been inlined from anywhere.
    fn file_of_entry_point(&self, stage: Stage, name: &str) -> Option<String> {
        if self.strings.is_empty() {
            return None;
        }
        let mut entries = self.entry_points.iter();
        let entry = entries.find(|entry| entry.stage == Some(stage) && entry.name == name)?;
        let function = self.functions.get(&entry.function)?;
        let file_at = |offset| {
            let (file, _line) = self.locate(offset).file_and_line?;
            (!file.is_empty()).then_some(file)
        };
        let declared_file = |instruction: Instruction<'_>| {
            let (Op::Source, [_language, _version, file, ..]) =
                (instruction.op, instruction.operands)
            else {
                return None;
            };
            let string = Instruction::read(&self.words, *self.strings.get(file)?).ok()?;
            text(string.operands.get(1..)?)
        };
        file_at(function.start)
            .or_else(|| file_at(function.end))
            .or_else(|| self.preamble().find_map(declared_file))
    }
}

//! Parses AmberScript. This file has the top level, the requirements and the shaders.

mod command;
mod pipeline;
mod resource;
mod state;
mod words;

use std::ffi::CString;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ash::vk::ShaderStageFlags as Stage;

use super::layout::Number;
use super::script::{Language, Requirement, Script, Shader, ShaderSource};
use words::Words;

const PASS_THROUGH: &str = "#version 450
layout(location = 0) in vec4 position;
void main() { gl_Position = position; }
";

const STAGES: [(&str, Stage); 6] = [
    ("vertex", Stage::VERTEX),
    ("tessellation_control", Stage::TESSELLATION_CONTROL),
    ("tessellation_evaluation", Stage::TESSELLATION_EVALUATION),
    ("geometry", Stage::GEOMETRY),
    ("fragment", Stage::FRAGMENT),
    ("compute", Stage::COMPUTE),
];

/// Whether the text is in the older format, whose sections have names in brackets.
pub fn is_vkscript(text: &str) -> bool {
    let is_section = |line: &str| {
        matches!(line, "[test]" | "[require]") || line.starts_with('[') && line.contains(" shader")
    };
    !has_signature(text) && text.lines().map(str::trim).any(is_section)
}

fn has_signature(text: &str) -> bool {
    (text.lines().map(str::trim))
        .take_while(|line| line.is_empty() || line.starts_with('#'))
        .any(|line| line.starts_with("#!amber"))
}

/// Parses a script. An error has its `Line` as context.
pub fn parse(text: &str) -> Result<Script> {
    let mut parser =
        Parser { words: Words::new(text), script: Script::default(), attached: Vec::new() };
    (parser.whole_script(text)).with_context(|| parser.words.line())?;
    Ok(parser.script)
}

/// Parses the numbers of a data file.
pub fn parse_numbers(text: &str) -> Result<Vec<Number>> {
    let mut words = Words::new(text);
    let mut numbers = Vec::new();
    while let Some(word) = words.next_anywhere().filter(|&word| word != "END") {
        numbers.push(words::number(word).with_context(|| words.line().to_string())?);
    }
    Ok(numbers)
}

struct Parser<'a> {
    words: Words<'a>,
    script: Script,
    /// The buffers whose size a pipeline has fixed.
    attached: Vec<usize>,
}

fn not_implemented(what: &str, word: &str) -> anyhow::Error {
    anyhow!("`{word}` is not {what} that cts-runner implements")
}

impl Parser<'_> {
    fn whole_script(&mut self, text: &str) -> Result<()> {
        ensure!(has_signature(text), "a script must begin with `#!amber`");
        while let Some(word) = self.words.next_anywhere() {
            self.statement(word)?;
            self.words.end_statement()?;
        }
        ensure!(
            !self.script.commands.is_empty() || !self.script.shaders.is_empty(),
            "the script has no shader and no command, so it tests nothing"
        );
        Ok(())
    }

    fn statement(&mut self, word: &str) -> Result<()> {
        let line = self.words.line();
        let requirement = match word {
            "DEVICE_FEATURE" | "DEVICE_PROPERTY" => {
                Requirement::Capability(self.words.word("a name")?.to_owned())
            }
            "DEVICE_EXTENSION" => Requirement::DeviceExtension(self.c_string("an extension")?),
            "INSTANCE_EXTENSION" => Requirement::InstanceExtension(self.c_string("an extension")?),
            "SET" => {
                // The time limit of the whole script stands in for that of one fence.
                let setting = self.words.keyword("ENGINE_DATA")?;
                return setting.keyword("fence_timeout_ms")?.integer::<u32>().map(drop);
            }
            "VIRTUAL_FILE" => return self.virtual_file(),
            "SHADER" => return self.shader(),
            "BUFFER" => return self.buffer(),
            "IMAGE" => return self.image(),
            "SAMPLER" => return self.sampler(),
            "PIPELINE" => return self.pipeline(),
            "DERIVE_PIPELINE" => return self.derived_pipeline(),
            _ => {
                let command = self.command(word)?;
                self.script.commands.push((line, command));
                return Ok(());
            }
        };
        self.script.requirements.push((line, requirement));
        Ok(())
    }

    fn c_string(&mut self, what: &str) -> Result<CString> {
        Ok(CString::new(self.words.word(what)?)?)
    }

    fn names(&self, kind: Kind) -> Vec<&str> {
        let script = &self.script;
        match kind {
            Kind::Shader => script.shaders.iter().map(|it| &*it.name).collect(),
            Kind::Buffer => script.buffers.iter().map(|it| &*it.name).collect(),
            Kind::Sampler => script.samplers.iter().map(|it| &*it.name).collect(),
            Kind::Pipeline => script.pipelines.iter().map(|it| &*it.name).collect(),
        }
    }

    /// Reads the name of something new.
    fn declare(&mut self, kind: Kind) -> Result<String> {
        let name = self.words.word("a name")?;
        ensure!(
            !self.names(kind).contains(&name),
            "there is already a {} named `{name}`",
            kind.noun()
        );
        Ok(name.to_owned())
    }

    /// Reads the name of something declared, and returns its index.
    fn find(&mut self, kind: Kind) -> Result<usize> {
        let noun = kind.noun();
        let name = self.words.word(&format!("the name of a {noun}"))?;
        (self.names(kind).iter().position(|&known| known == name))
            .with_context(|| format!("there is no {noun} named `{name}`"))
    }

    fn virtual_file(&mut self) -> Result<()> {
        let path = self.words.word("a path")?.to_owned();
        ensure!(
            self.script.virtual_files.iter().all(|file| file.0 != path),
            "there is already a virtual file named `{path}`"
        );
        let text = self.words.text_block("VIRTUAL_FILE")?;
        self.script.virtual_files.push((path, text));
        Ok(())
    }

    fn shader(&mut self) -> Result<()> {
        let line = self.words.line();
        let stage = match self.words.accept("multi") {
            true => None,
            false => Some(self.stage()?),
        };
        let name = self.declare(Kind::Shader)?;
        let format = self.words.word("a shader format")?;
        let language = match format {
            "GLSL" | "PASSTHROUGH" => Language::Glsl,
            "HLSL" => Language::Hlsl,
            "SPIRV-ASM" => Language::Assembly,
            "SPIRV-HEX" => Language::Hex,
            "SPIRV-BIN" => Language::Binary,
            other => return Err(not_implemented("a shader format", other)),
        };
        ensure!(
            stage.is_some() || !matches!(language, Language::Glsl | Language::Hlsl),
            "a `multi` shader must be SPIR-V"
        );
        let mut target = None;
        if self.words.accept("TARGET_ENV") {
            let name = self.words.word("a target environment")?;
            super::shaders::spirv_version(name)?;
            target = Some(name.to_owned());
        }
        let source = if format == "PASSTHROUGH" {
            ensure!(stage == Some(Stage::VERTEX), "PASSTHROUGH is for vertex shaders");
            ShaderSource::Inline(PASS_THROUGH.to_owned())
        } else if self.words.accept("FILE") {
            ShaderSource::File(self.words.word("a path")?.to_owned())
        } else if language == Language::Binary {
            bail!("SPIRV-BIN needs a FILE");
        } else if self.words.accept("VIRTUAL_FILE") {
            let path = self.words.word("a path")?;
            let file = self.script.virtual_files.iter().find(|file| file.0 == path);
            let (_, text) = file.with_context(|| format!("there is no virtual file `{path}`"))?;
            ShaderSource::Inline(text.clone())
        } else {
            let first_line = self.words.line().0;
            let text = self.words.text_block("SHADER")?;
            // Blank lines in front make the compiler count lines as the script does. GLSL for
            // OpenGL ES may have nothing before its version.
            let is_es = |line: &str| line.contains("#version") && line.contains(" es");
            ShaderSource::Inline(match text.lines().any(is_es) {
                true => text.trim_start().to_owned(),
                false => "\n".repeat(first_line) + &text,
            })
        };
        self.script.shaders.push(Shader { name, line, stage, language, target, source });
        Ok(())
    }

    fn stage(&mut self) -> Result<Stage> {
        (self.words).choice("a shader stage that cts-runner implements", &STAGES)
    }
}

/// Each kind of thing has names of its own.
#[derive(Clone, Copy)]
enum Kind {
    Shader,
    Buffer,
    Sampler,
    Pipeline,
}

impl Kind {
    fn noun(self) -> &'static str {
        match self {
            Self::Shader => "shader",
            Self::Buffer => "buffer",
            Self::Sampler => "sampler",
            Self::Pipeline => "pipeline",
        }
    }
}

//! Parses `SHADER` and `VIRTUAL_FILE`.

use anyhow::{Context, Result, bail, ensure};
use ash::vk::ShaderStageFlags as Stage;

use super::parser::{Kind, Parser, not_implemented};
use crate::amber::script::{Language, Line, Shader, ShaderSource};
use crate::amber::settings::spirv_version;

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

impl Parser<'_> {
    pub(super) fn virtual_file(&mut self) -> Result<()> {
        let path = self.words.word("a path")?.to_owned();
        ensure!(
            self.script.virtual_files.iter().all(|(name, _)| *name != path),
            "there is already a virtual file named `{path}`"
        );
        let text = self.words.text_block("VIRTUAL_FILE")?;
        self.script.virtual_files.push((path, text));
        Ok(())
    }

    pub(super) fn shader(&mut self) -> Result<()> {
        let line = self.words.line();
        let stage = if self.words.accept("multi") { None } else { Some(self.stage()?) };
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
            spirv_version(name)?;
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
            let file = self.script.virtual_files.iter().find(|(name, _)| name == path);
            let (_, text) = file.with_context(|| format!("there is no virtual file `{path}`"))?;
            ShaderSource::Inline(text.clone())
        } else {
            let Line(first_line) = self.words.line();
            let text = self.words.text_block("SHADER")?;
            // Blank lines in front make the compiler count lines as the script does. GLSL for
            // OpenGL ES may have nothing before its version.
            let is_es = |line: &str| line.contains("#version") && line.contains(" es");
            ShaderSource::Inline(if text.lines().any(is_es) {
                text.trim_start().to_owned()
            } else {
                "\n".repeat(first_line) + &text
            })
        };
        self.script.shaders.push(Shader { name, line, stage, language, target, source });
        Ok(())
    }

    pub(super) fn stage(&mut self) -> Result<Stage> {
        (self.words).choice("a shader stage that cts-runner implements", &STAGES)
    }
}

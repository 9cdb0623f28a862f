//! Parses AmberScript. This file has the top level and the requirements.

mod command;
mod parser;
mod pipeline;
mod resource;
mod shader;
mod state;
mod words;

use anyhow::{Context, Result, ensure};

use super::layout::Number;
use super::script::{Requirement, Script};
use parser::Parser;
use words::Words;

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
}

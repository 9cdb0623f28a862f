//! Collects how often shaders ran in every process of a program, for coverage and the profile.

mod lcov;
mod page;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use cranepipe_check::counting::{COUNTS_SETTING, Count, CountedShader, read_folder};
use cranepipe_spirv::{Module, SourceLine};
use tempfile::TempDir;

use crate::run::require_writable;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Writes how often each line and branch of the shaders ran to this file, as LCOV
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,
    /// Writes each shader's time, and each line's executions and active lanes, to this HTML page
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
}

pub struct Counting<'a> {
    arguments: &'a Arguments,
    folder: TempDir,
}

impl<'a> Counting<'a> {
    /// Turns counting on for the command, if the arguments ask for it.
    pub fn attach(arguments: &'a Arguments, command: &mut Command) -> Result<Option<Self>> {
        let outputs = Vec::from_iter(arguments.coverage.iter().chain(&arguments.profile));
        if outputs.is_empty() {
            return Ok(None);
        }
        outputs.into_iter().try_for_each(|path| require_writable(path))?;
        let folder = TempDir::new().context("cannot create a folder for the counts")?;
        command.env(COUNTS_SETTING, folder.path());
        Ok(Some(Self { arguments, folder }))
    }

    pub fn conclude(self) -> Result<()> {
        let shaders = read_folder(self.folder.path()).context("cannot read the counts")?;
        if shaders.is_empty() {
            eprintln!("cranepipe: nothing was counted, since no process made a pipeline");
        }
        let without_lines = shaders.iter().filter(|shader| !has_lines(&shader.module));
        let modules: BTreeMap<_, _> = without_lines.map(|shader| (&shader.hash, shader)).collect();
        for CountedShader { name, module, .. } in modules.into_values() {
            eprintln!("cranepipe: {name} has no line information: {}", how_to_add_lines(module));
        }
        let write = |path: &PathBuf, text: String| {
            std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        };
        if let Some(path) = &self.arguments.coverage {
            write(path, lcov::tracefile(&shaders))?;
        }
        if let Some(path) = &self.arguments.profile {
            write(path, page::profile(&shaders))?;
        }
        Ok(())
    }
}

fn has_lines(module: &Module) -> bool {
    module.probes().stretches.iter().any(|stretch| !stretch.lines.is_empty())
}

/// By the number that SPIR-V's registry gives the module's generator.
fn how_to_add_lines(module: &Module) -> &'static str {
    const GENERATOR_WORD: usize = 2;
    match module.words()[GENERATOR_WORD] >> 16 {
        8 => "give glslang -g",
        13 => "give glslc -g",
        14 => "give dxc -Zi",
        28 => "give naga -g, or wgpu its DEBUG instance flag",
        40 => "give slangc -g",
        _ => "compile it with -g (glslang, glslc, slangc, naga) or -Zi (dxc)",
    }
}

/// A line ran as often as the part of it that ran most.
fn count_lines<'m>(module: &'m Module, counts: &[Count]) -> BTreeMap<&'m SourceLine, Count> {
    let mut lines = BTreeMap::<_, Count>::new();
    for stretch in &module.probes().stretches {
        let count = counts[stretch.counter];
        for line in &stretch.lines {
            let known = lines.entry(line).or_default();
            *known = std::cmp::max_by_key(*known, count, |count| count.executions);
        }
    }
    lines
}

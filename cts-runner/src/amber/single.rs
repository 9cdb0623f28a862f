//! Runs one script in this process, and leaves its outcome in a file for the runner.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::engine::Engine;
use super::parse;
use super::requirements::{self, Unsupported};
use super::script::Line;
use super::shaders::MissingTool;
use crate::options::{RunScriptOptions, ScriptOptions};
use crate::record::Picture;
use crate::{Verdict, lists};

#[derive(Serialize, Deserialize)]
pub enum Outcome {
    Pass,
    Skip(String),
    Fail {
        messages: Vec<String>,
        pictures: Vec<Picture>,
    },
    /// This machine lacks something that is no fault of the script or the driver.
    CannotRun(String),
}

/// What went wrong in a script that may still be running.
#[derive(Default)]
pub struct Failures {
    pub errors: Vec<anyhow::Error>,
    pub pictures: Vec<Picture>,
}

pub fn run(options: &RunScriptOptions) -> Result<Verdict> {
    let outcome = outcome(&options.script_file, &options.script);
    std::fs::write(&options.outcome_file, serde_json::to_vec(&outcome)?)?;
    Ok(Verdict::AsExpected)
}

fn outcome(path: &Path, options: &ScriptOptions) -> Outcome {
    let mut failures = Failures::default();
    if let Err(error) = execute(path, options, &mut failures) {
        if error.is::<MissingTool>() {
            return Outcome::CannotRun(causes(&error));
        } else if error.is::<Unsupported>() && failures.errors.is_empty() {
            return Outcome::Skip(causes(&error));
        }
        failures.errors.push(error);
    }
    if failures.errors.is_empty() {
        return Outcome::Pass;
    }
    let describe = |error: &anyhow::Error| match error.downcast_ref() {
        Some(Line(line)) => format!("{}:{line}: {}", path.display(), causes(error)),
        None => format!("{}: {}", path.display(), causes(error)),
    };
    let messages = failures.errors.iter().map(describe).collect();
    Outcome::Fail { messages, pictures: failures.pictures }
}

/// The error without its line.
fn causes(error: &anyhow::Error) -> String {
    let causes = error.chain().skip(error.is::<Line>().into());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn execute(path: &Path, options: &ScriptOptions, failures: &mut Failures) -> Result<()> {
    let text = lists::read_text(path)?;
    if parse::is_vkscript(&text) {
        return Err(Unsupported::because("it is in the older VkScript format"));
    }
    let script = parse::parse(&text)?;
    let gpu = requirements::open_device(&script, options.validation)?;
    let messages = gpu.messages();
    let folder = path.parent().unwrap_or(Path::new(""));
    let result = Engine::new(gpu, &script, folder, options)
        .and_then(|mut engine| engine.run(&script.commands, failures));
    failures.errors.extend(messages.take().into_iter().map(anyhow::Error::msg));
    result
}
